!> Newton's method finds the strain at which a learned material carries a load, at many points side by side.
!> It needs no library: `gfortran material.f90 material_newton.f90`, with the module that material_law.f90 writes.
program material_newton
  use, intrinsic :: iso_fortran_env, only: real64
  use material, only: material_jacobian, material_predict, material_self_test
  implicit none(type, external)

  integer, parameter :: points = 1000
  real(real64) :: load(2, points), strain(2, points), shear(points), misfit
  integer :: steps(points), i

  if (.not. material_self_test()) error stop "The module computes something else here"
  call random_number(load)
  load = 2*load - 1
  do concurrent(i=1:points)
    call solve(load(:, i), strain(:, i), steps(i))
  end do

  shear = strain(1, :) - strain(2, :)
  misfit = maxval(abs(sum(strain, dim=1) + 0.7_real64*tanh(shear) + 0.3_real64*shear - load(1, :)))
  print "(a, i0, a, es8.1)", "At most ", maxval(steps), " steps. The true law misses the load by at most ", misfit
  if (maxval(steps) > 7 .or. .not. misfit < 0.01) error stop "It should take 7 steps, and come within 0.01"

contains

  pure subroutine solve(wanted, x, count)
    real(real64), intent(in) :: wanted(2)
    real(real64), intent(out) :: x(2)
    integer, intent(out) :: count
    real(real64) :: stress(2), r(2), k(2, 2)

    x = 0
    do count = 0, 20
      call material_predict(x, stress)
      r = wanted - stress
      if (norm2(r) < 1e-12_real64) return
      call material_jacobian(x, k)  ! The tangent stiffness.
      x = x + [k(2, 2)*r(1) - k(1, 2)*r(2), k(1, 1)*r(2) - k(2, 1)*r(1)]/(k(1, 1)*k(2, 2) - k(1, 2)*k(2, 1))
    end do
  end subroutine solve

end program material_newton
