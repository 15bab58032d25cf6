!> The manual's lines that train on the files of examples/column_model.f90.
program parameterisation_page
  use checks, only: check
  use neurtran, only: adam, dense, destandardize, input, network, neurtran_dataset, standardize
  implicit none(type, external)
  real :: r2(40)

  include "parameterisation-1.f90"
  call net%evaluate(neurtran_dataset("held*.nc", skip_missing=.true.), neurtran_dataset("held*.nc"), metrics="r2", scores=r2, &
                    per_element=.true.)
  call check(all(r2 > 0.95), "every level is learned")
end program parameterisation_page
