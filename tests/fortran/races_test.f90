!> Threads that call one network at once, each with arrays of its own, get what one thread gets.
!> The module itself is compiled without OpenMP, and without any flag that would keep its variables on the stack.
program races_test
  use checks, only: check, wiggles
  use neurtran, only: dense, input, network, neurtran_array, neurtran_copies, neurtran_linearization
  implicit none(type, external)

  integer, parameter :: columns = 61, forms = 8, rounds = 150
  type(network) :: net
  real :: x(3, columns), expected(3, forms, columns)
  integer :: column, turn, wrong

  call net%init([input([3], name="x"), dense(4, activation="tanh"), dense(3, name="y")], seed=1)
  x = reshape(real(wiggles(size(x))), shape(x))
  do column = 1, columns
    expected(:, :, column) = results(x(:, column))
  end do
  call check(all(expected(:, 2:4, :) == spread(expected(:, 1, :), 2, 3)), "every form of predict gives the same")
  call check(all(abs(expected(1, 1, 2:) - expected(1, 1, :columns - 1)) > 0), "the columns differ")

  wrong = 0
  !$omp parallel do num_threads(4) schedule(static, 1) reduction(+:wrong) private(column)
  do turn = 0, rounds*columns - 1
    column = mod(turn, columns) + 1
    if (any(results(x(:, column)) /= expected(:, :, column))) wrong = wrong + 1
  end do
  call check(wrong == 0, "threads share no variable of the module")

contains

  recursive function results(given)
    real, intent(in) :: given(3)
    real :: results(3, forms)
    real, target :: own(3), found(3, forms)
    type(neurtran_copies) :: inputs, outputs
    type(neurtran_linearization) :: point

    own = given
    found = 0
    call net%predict(own, found(:, 1))
    call net%predict(reshape(own, [3, 1]), found(:, 2:2))
    call net%predict([neurtran_array("x", own)], [neurtran_array("y", found(:, 3))])
    call inputs%put("x", own)
    call outputs%put("y", found(:, 4))
    call net%predict(inputs, outputs)
    call outputs%get("y", found(:, 4))
    call net%tangent(own, own, found(:, 5))
    call net%adjoint(neurtran_array(own), neurtran_array(own), neurtran_array(found(:, 6)))
    call net%linearize(own, point)
    call net%tangent(point, own, found(:, 7))
    call net%adjoint(point, own, found(:, 8))
    results = found
  end function results

end program races_test
