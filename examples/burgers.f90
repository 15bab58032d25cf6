!> A physics-informed network solves Burgers' equation, u_t + u u_x = nu u_xx, from u = -sin(pi x) and with u = 0 at both
!> ends of -1 < x < 1. It sees no solution, only the residual. Cole and Hopf's exact solution then checks it.
!> If you name a file, it gets a table of x, t and both solutions.
program burgers
  use, intrinsic :: iso_fortran_env, only: real64
  use neurtran, only: adam, dense, input, layer_graph, layer_node, lbfgs, network, neurtran_copies, &
    neurtran_set_verbosity, rate_schedule
  use neurtran_expressions, only: component, derivative, sin
  implicit none(type, external)

  real(real64), parameter :: pi = acos(-1.0_real64), nu = 0.01_real64/pi
  integer, parameter :: count = 4096
  type(layer_graph) :: g
  type(layer_node) :: point, free, x, t, u, u_x
  type(network) :: net
  type(neurtran_copies) :: inputs, targets, outputs
  real(real64) :: points(2, count), found(count), loss, exact(count), error
  character(4096) :: path
  integer :: i, unit

  point = g%add(input([2], name="point"))
  free = g%add([(dense(20, activation="tanh"), i=1, 5), dense(1)], point)
  x = component(point, 1)
  t = component(point, 2)
  u = g%add(t*(1 - x**2)*free - sin(pi*x))  ! This meets the initial and the boundary conditions, whatever the weights.
  u_x = derivative(u, point, 1)
  call g%output(u, "u")
  call g%output(derivative(u, point, 2) + u*u_x - nu*derivative(u_x, point, 1), "residual")
  call net%init(g, dtype=real64, seed=1)

  ! The points crowd round x = 0, where the front forms.
  call spread_evenly(points)
  points(1, :) = 0.1_real64*points(1, :) + 0.9_real64*points(1, :)**3
  call inputs%put("point", points)
  call targets%put("residual", spread(0.0_real64, 1, count))
  call neurtran_set_verbosity(1)
  call net%compile("mse", adam(5e-3), schedule=rate_schedule("cosine", steps=6400))
  call net%fit(inputs, targets, epochs=200, batch_size=128)
  call net%compile("mse", lbfgs(history=50))
  do i = 1, 150
    call net%train_step(inputs, targets, loss)
    if (mod(i, 25) == 0) print "(a, i4, a, es8.2)", "L-BFGS update ", i, ": mean squared residual ", loss
  end do

  call spread_evenly(points)
  found = 0
  call inputs%put("point", points)
  call outputs%put("u", found)
  call net%predict(inputs, outputs)
  call outputs%get("u", found)
  exact = solution(points(1, :), points(2, :))
  error = norm2(found - exact)/norm2(exact)
  print "(a, f5.3, a)", "The relative L2 error is ", 100*error, "%"
  if (.not. error <= 0.01) error stop "It should be within 1%"

  if (command_argument_count() == 1) then
    points(1, :) = [(2*modulo(i, count/4)/(count/4 - 1.0_real64) - 1, i=0, count - 1)]
    points(2, :) = [(0.25_real64*(1 + floor(4.0*i/count)), i=0, count - 1)]
    call inputs%put("point", points)
    call net%predict(inputs, outputs)
    call outputs%get("u", found)
    call get_command_argument(1, path)
    open (newunit=unit, file=path, action="write", status="new")
    write (unit, "(4f12.6)") (points(:, i), found(i), solution(points(1, i), points(2, i)), i=1, count)
    close (unit)
  end if

contains

  subroutine spread_evenly(points)
    real(real64), intent(out) :: points(2, count)
    integer :: i

    points(1, :) = [(2*modulo(i*(sqrt(5.0_real64) - 1)/2, 1.0_real64) - 1, i=1, count)]
    points(2, :) = [((i - 0.5_real64)/count, i=1, count)]
  end subroutine spread_evenly

  !> A mean of the initial values round x, with the weights of the heat kernel and the transformed initial state.
  elemental real(real64) function solution(x, t)
    real(real64), intent(in) :: x, t
    real(real64) :: z(801), origins(801), weights(801)
    integer :: i

    z = [(i/40.0_real64, i=-400, 400)]
    origins = x - sqrt(4*nu*t)*z
    weights = exp(-z**2 - cos(pi*origins)/(2*pi*nu))
    solution = -sum(weights*sin(pi*origins))/sum(weights)
  end function solution

end program burgers
