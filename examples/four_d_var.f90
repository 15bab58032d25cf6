!> Incremental 4D-Var on a Lorenz-96 model with a learned closure. From noisy observations of every other variable it finds
!> the initial state, which is known here. Each outer loop linearises the closure once along the trajectory, and its
!> conjugate gradients then apply the tangent and the adjoint many times.
program four_d_var
  use, intrinsic :: iso_fortran_env, only: real64
  use neurtran, only: dense, input, lbfgs, network, neurtran_linearization, standardize
  implicit none(type, external)

  integer, parameter :: n = 40, steps = 80
  real(real64), parameter :: forcing = 10, dt = 0.005_real64, noise = 0.1_real64, background_error = 1
  type(network) :: closure
  type(neurtran_linearization) :: along(steps)
  real(real64), dimension(1, n) :: truth, background, analysis, increment, residual, direction, curvature
  real(real64), dimension(1, n, 0:steps) :: path, observed, weight
  real(real64) :: samples(1, 200), length, last
  integer :: i, outer

  samples(1, :) = [(-12 + 0.14_real64*i, i=1, size(samples))]
  call closure%init([input([1]), standardize(), dense(12, activation="tanh"), dense(1)], dtype=real64, seed=1)
  call closure%compile("mse", lbfgs())
  do i = 1, 20
    call closure%train_step(samples, small_scales(samples))
  end do

  truth = forcing + errors()
  do i = 1, 2000
    truth = truth + dt*(large_scales(truth) + small_scales(truth))
  end do
  observed(:, :, 0) = truth
  do i = 1, steps
    observed(:, :, i) = observed(:, :, i - 1) + dt*(large_scales(observed(:, :, i - 1)) + small_scales(observed(:, :, i - 1)))
  end do
  observed = observed + noise*reshape([(errors(), i=0, steps)], shape(observed))
  weight = 0
  weight(:, ::2, ::10) = (background_error/noise)**2
  background = truth + background_error*errors()

  analysis = background
  do outer = 1, 5
    call run_and_linearize(analysis)
    residual = background - analysis + adjoint(weight*(observed - path))
    direction = residual
    increment = 0
    do i = 1, 40
      curvature = direction + adjoint(weight*tangent(direction))
      last = sum(residual**2)
      length = last/sum(direction*curvature)
      increment = increment + length*direction
      residual = residual - length*curvature
      direction = residual + sum(residual**2)/last*direction
    end do
    analysis = analysis + increment
  end do
  print "(a, f6.3)", "The error of the background is ", norm2(background - truth)/sqrt(real(n)), &
    "The error of the analysis is   ", norm2(analysis - truth)/sqrt(real(n))
  if (.not. norm2(analysis - truth)/sqrt(real(n)) <= 2*noise) error stop "The analysis should be about as good as an observation"

contains

  !> What the closure stands for.
  elemental real(real64) function small_scales(x)
    real(real64), intent(in) :: x

    small_scales = -0.3_real64*x - 2*tanh(x/3)
  end function small_scales

  function large_scales(x)
    real(real64), intent(in) :: x(1, n)
    real(real64) :: large_scales(1, n)

    large_scales = at(x, -1)*(at(x, 1) - at(x, -2)) - x + forcing
  end function large_scales

  function at(x, offset)
    real(real64), intent(in) :: x(1, n)
    integer, intent(in) :: offset
    real(real64) :: at(1, n)

    at = cshift(x, offset, dim=2)
  end function at

  subroutine run_and_linearize(start)
    real(real64), intent(in) :: start(1, n)
    real(real64) :: pull(1, n)
    integer :: k

    path(:, :, 0) = start
    do k = 1, steps
      call closure%predict(path(:, :, k - 1), pull)
      call closure%linearize(path(:, :, k - 1), along(k))
      path(:, :, k) = path(:, :, k - 1) + dt*(large_scales(path(:, :, k - 1)) + pull)
    end do
  end subroutine run_and_linearize

  function tangent(start) result(change)
    real(real64), intent(in) :: start(1, n)
    real(real64) :: change(1, n, 0:steps), pull(1, n)
    integer :: k

    change(:, :, 0) = start
    do k = 1, steps
      associate (x => path(:, :, k - 1), dx => change(:, :, k - 1))
        call closure%tangent(along(k), dx, pull)
        change(:, :, k) = dx + dt*(at(dx, -1)*(at(x, 1) - at(x, -2)) + at(x, -1)*(at(dx, 1) - at(dx, -2)) - dx + pull)
      end associate
    end do
  end function tangent

  function adjoint(misfit) result(a)
    real(real64), intent(in) :: misfit(1, n, 0:steps)
    real(real64) :: a(1, n), pull(1, n)
    integer :: k

    a = misfit(:, :, steps)
    do k = steps, 1, -1
      associate (x => path(:, :, k - 1))
        call closure%adjoint(along(k), a, pull)
        a = a + dt*(at(a*(at(x, 1) - at(x, -2)), 1) + at(a*at(x, -1), -1) - at(a*at(x, -1), 2) - a + pull) + misfit(:, :, k - 1)
      end associate
    end do
  end function adjoint

  !> The next of a sequence of numbers with the variance 1, which is the same in every run.
  function errors()
    real(real64) :: errors(1, n)
    integer, save :: drawn = 0
    integer :: k

    errors(1, :) = [(sqrt(2.0_real64)*sin(real(drawn + k, real64)**2), k=1, n)]
    drawn = drawn + n
  end function errors

end program four_d_var
