!> A two-scale Lorenz-96 model learns its closure online: while it runs, a network learns what the small scales do to
!> the large ones. A model of the large scales alone then forecasts with that closure, and without.
!> If you name a file, it gets a table of the large variables, the true pull on each, and the closure's.
program lorenz96
  use, intrinsic :: iso_fortran_env, only: real64
  use neurtran, only: adam, dense, input, network, rate_schedule, standardize
  implicit none(type, external)

  integer, parameter :: large = 8, small = 32  ! Each large variable has so many small ones.
  real(real64), parameter :: forcing = 20, amplitude_ratio = 10, speed_ratio = 10, dt = 0.002_real64
  integer, parameter :: updates = 3000, forecasts = 40, lead = 250
  integer, parameter :: both_scales = 1, learned_closure = 2, no_closure = 3
  type(network) :: closure
  real(real64) :: truth(large + large*small), with(large), without(large), loss, errors(2), learned(1, large)
  character(4096) :: path
  integer :: i, k, unit

  call closure%init([input([1]), standardize(), dense(16, activation="tanh"), dense(1)], dtype=real64, seed=1)
  call closure%compile("mse", adam(3e-2), schedule=rate_schedule("cosine", steps=updates))

  truth = [(0.1_real64*sin(real(i, real64)**2), i=1, size(truth))]
  call advance(truth, both_scales, 1000)

  ! Each large variable is a sample, with its value as the input and the pull of its small ones as the target.
  do i = 1, updates
    call advance(truth, both_scales, 5)
    call closure%train_step(reshape(truth(:large), [1, large]), reshape(coupling(truth), [1, large]), loss)
    if (i == 1 .or. mod(i, 1000) == 0) print "(a, i4, a, f7.3)", "Update ", i, ": loss ", loss
  end do

  errors = 0
  do i = 1, forecasts
    with = truth(:large)
    without = truth(:large)
    call advance(with, learned_closure, lead)
    call advance(without, no_closure, lead)
    call advance(truth, both_scales, lead)
    errors = errors + [sum((with - truth(:large))**2), sum((without - truth(:large))**2)]
  end do
  errors = sqrt(errors/(large*forecasts))
  print "(a, i0, a, f3.1, a)", "The root-mean-square error of ", forecasts, " forecasts, ", lead*dt, " time units ahead:"
  print "(a, f6.3)", "  with the learned closure ", errors(1), "  with no closure          ", errors(2)
  if (.not. errors(1) <= errors(2)/2) error stop "The closure should at least halve the error"

  if (command_argument_count() == 1) then
    call get_command_argument(1, path)
    open (newunit=unit, file=path, action="write", status="new")
    do i = 1, 100
      call advance(truth, both_scales, 50)
      call closure%predict(reshape(truth(:large), [1, large]), learned)
      associate (exact => coupling(truth))
        write (unit, "(3f12.6)") (truth(k), exact(k), learned(1, k), k=1, large)
      end associate
    end do
    close (unit)
  end if

contains

  function coupling(state)
    real(real64), intent(in) :: state(:)
    real(real64) :: coupling(large)

    coupling = -speed_ratio/amplitude_ratio*sum(reshape(state(large + 1:), [small, large]), dim=1)
  end function coupling

  function tendency(state, model) result(rate)
    real(real64), intent(in) :: state(:)
    integer, intent(in) :: model
    real(real64) :: rate(size(state)), x(large), y(size(state) - large), pull(1, large)

    x = state(:large)
    y = state(large + 1:)
    rate(:large) = cshift(x, -1)*(cshift(x, 1) - cshift(x, -2)) - x + forcing
    if (model == both_scales) then
      rate(:large) = rate(:large) + coupling(state)
      rate(large + 1:) = speed_ratio*(amplitude_ratio*cshift(y, 1)*(cshift(y, -1) - cshift(y, 2)) - y &
                                      + [spread(x, 1, small)]/amplitude_ratio)
    else if (model == learned_closure) then
      call closure%predict(reshape(x, [1, large]), pull)
      rate = rate + pull(1, :)
    end if
  end function tendency

  !> By the classical Runge-Kutta method.
  subroutine advance(state, model, steps)
    real(real64), intent(inout) :: state(:)
    integer, intent(in) :: model, steps
    real(real64), dimension(size(state)) :: k1, k2, k3, k4
    integer :: step

    do step = 1, steps
      k1 = tendency(state, model)
      k2 = tendency(state + dt/2*k1, model)
      k3 = tendency(state + dt/2*k2, model)
      k4 = tendency(state + dt*k3, model)
      state = state + dt/6*(k1 + 2*k2 + 2*k3 + k4)
    end do
  end subroutine advance

end program lorenz96
