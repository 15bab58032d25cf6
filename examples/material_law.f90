!> Learns a material law from tests, and writes it as the module `material`, which material_newton.f90 uses.
program material_law
  use, intrinsic :: iso_fortran_env, only: real64
  use neurtran, only: dense, input, lbfgs, network
  implicit none(type, external)

  integer, parameter :: side = 21
  type(network) :: law
  real(real64) :: strain(2, side**2), stress(2, side**2), shear
  integer :: i, j

  ! The two principal strains, in units of the yield strain. The material is linear in volume, and softens in shear.
  strain = reshape([((i, j, i=0, side - 1), j=0, side - 1)], shape(strain))*2.0_real64/(side - 1) - 1
  do i = 1, size(strain, 2)
    shear = strain(1, i) - strain(2, i)
    stress(:, i) = sum(strain(:, i)) + [1, -1]*(0.7_real64*tanh(shear) + 0.3_real64*shear)
  end do

  call law%init([input([2]), dense(16, activation="tanh"), dense(2)], dtype=real64, seed=1)
  call law%compile("mse", lbfgs(change_tolerance=0))
  do i = 1, 100
    call law%train_step(strain, stress)
  end do
  call law%save("material.f90")
end program material_law
