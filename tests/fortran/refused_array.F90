!> It compiles only if ARGUMENT is something that a `neurtran_array` can refer to.
program refused_array
  use neurtran, only: neurtran_array
  implicit none(type, external)
  type(neurtran_array) :: array
  real, target :: x(3)
  real :: no_target(3)
  integer :: deep(2)

  x = 1
  no_target = 1
  deep = [3, 1]
  array = neurtran_array(ARGUMENT)
end program refused_array
