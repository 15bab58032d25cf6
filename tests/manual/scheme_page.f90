!> The fragments of docs/coupling.md.
program scheme_page
  use checks, only: check, wiggles
  use neurtran, only: adam, dense, gaussian_noise, input, network
  implicit none(type, external)
  type(network) :: net

  call net%init([input([2]), dense(2, init=0), gaussian_noise(0.1)])
  call through_the_solver()
  call far_outside()
  call in_two_blocks()

contains

  subroutine through_the_solver()
    integer, parameter :: steps = 5
    real, parameter :: dt = 0.1
    real :: u(2, 8, 0:steps), observed(2, 8), tendency(2, 8), du(2, 8), dx(2, 8)
    integer :: iteration, step

    u(:, :, 0) = reshape(real(wiggles(16)), [2, 8])
    observed = u(:, :, 0)*(1 - dt/2)**steps
    include "coupling-5.f90"
    call check(all(abs(u(:, :, steps) - observed) < 0.02), "the solver reaches the observations")
    call net%adapt(u(:, :, 0))
  end subroutine through_the_solver

  subroutine far_outside()
    real :: x(2), y(2), distance

    x = [0, 5]
    include "coupling-3.f90"
    call check(all(y == -x), "the physics takes over")
  end subroutine far_outside

  subroutine physics(x, y)
    real, intent(in) :: x(2)
    real, intent(out) :: y(2)

    y = -x
  end subroutine physics

  subroutine in_two_blocks()
    integer, parameter :: global_number(4) = [7, 8, 9, 7], step = 3, member = 12
    real :: x(2, 4), y(2, 4)
    integer :: first, last

    x = 1
    do first = 1, 3, 2
      last = first + 1
      include "coupling-4.f90"
    end do
    call check(all(y(:, 1) == y(:, 4)) .and. all(y(:, 1) /= y(:, 3)), "a column's number decides")
  end subroutine in_two_blocks

end program scheme_page
