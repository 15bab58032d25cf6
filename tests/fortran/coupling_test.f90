!> The calls of docs/coupling.md, and the scale and the scores of the targets.
program coupling_test
  use, intrinsic :: iso_fortran_env, only: int64, real32, real64
  use checks, only: check, check_error, wiggles
  use neurtran, only: dense, destandardize, dropout, gaussian_noise, input, network, neurtran_array, neurtran_copies, &
    neurtran_set_verbosity, sgd, standardize
  implicit none(type, external)

  integer, parameter :: invalid_argument = 1, samples = 40
  real(real64), target :: x(3, samples), y(2, samples)
  character(300) :: errmsg
  integer :: stat

  call neurtran_set_verbosity(1)
  x = reshape(wiggles(size(x)), shape(x))
  y = 1e-8_real64*(x(1:2, :)*x(2:3, :) + 3)
  call adapt_accumulates_and_scores_come_for_each_element()
  call scores_come_along_an_axis()
  call a_column_draws_the_same_on_any_thread()
  call adjoints_add_up()

contains

  subroutine adapt_accumulates_and_scores_come_for_each_element()
    type(network) :: net
    real(real64) :: found(2, samples), scores(2, 2), loss
    real(real32) :: distances(samples), distance
    integer :: i

    call net%init([input([3]), standardize(), dense(2, init=0), destandardize()], dtype=real64)
    call net%adapt(x(:, :10), y(:, :10))
    call net%extrapolation(x, distances)
    call check(all(distances(:10) == 0) .and. any(distances(11:) > 0), "later samples lie outside")
    call net%adapt(neurtran_array(x(:, 11:30)), neurtran_array(y(:, 11:30)), accumulate=.true.)
    call net%adapt(transpose(x(:, 31:)), transpose(y(:, 31:)), batch_first=.true., accumulate=.true.)
    call net%predict(x, found)
    call check(all(abs(found(:, 1) - sum(y, dim=2)/samples) < 1e-20_real64), "it predicts the mean of all the targets")
    call net%extrapolation([x(1:2, 1), 2*maxval(x(3, :)) - minval(x(3, :))], distance)
    call check(abs(distance - 1) < 1e-6, "one width beyond the range")

    call net%evaluate(x, y, metrics="r2, mae", scores=scores, per_element=.true.)
    call check(all(abs(scores(:, 1)) < 1e-12_real64), "the mean has an R2 of 0")
    call check(all([(abs(scores(i, 2) - sum(abs(y(i, :) - found(i, :)))/samples) < 1e-20_real64, i=1, 2)]), "mae")
    call net%evaluate(x, y, metrics="r2", scores=scores, per_element=.true., stat=stat, errmsg=errmsg)
    call check_error(stat, invalid_argument, errmsg, "2 reals for each name")
    call net%evaluate(x, y, loss, metrics="r2", scores=scores(:, 1), per_element=.true., stat=stat, errmsg=errmsg)
    call check_error(stat, invalid_argument, errmsg, "no loss")
  end subroutine adapt_accumulates_and_scores_come_for_each_element

  subroutine scores_come_along_an_axis()
    type(network) :: net
    real(real64) :: field(3, 4, 10), bias(4)

    field = reshape(x, shape(field))
    call net%init([input([3, 4]), dense(3, init=0)], dtype=real64)
    call net%evaluate(field, field, metrics="bias", scores=bias, axis=2)
    call check(all(abs(bias + sum(sum(field, dim=3), dim=1)/30) < 1e-14_real64), "the axes count as in Fortran")
  end subroutine scores_come_along_an_axis

  subroutine a_column_draws_the_same_on_any_thread()
    type(network) :: net
    type(neurtran_copies) :: inputs, outputs
    real(real64) :: whole(2, samples), apart(2, samples), turned(samples, 2)
    integer :: i

    call net%init([input([3]), dense(16), dropout(0.2), dense(2), gaussian_noise(0.1)], seed=7, dtype=real64)
    call net%sample(x, whole, step=3, columns=[(100 + i, i=1, samples)])
    !$omp parallel do num_threads(3)
    do i = 1, samples
      call net%sample(x(:, i), apart(:, i), 3_int64, 100_int64 + i, seed=7)
    end do
    call check(all(apart == whole), "one column at a time")
    call net%sample(transpose(x), turned, 3, [(100 + i, i=1, samples)], batch_first=.true.)
    call check(all(transpose(turned) == whole), "with the columns first")
    call inputs%put(1, x)
    call outputs%put(1, apart)
    call net%sample(inputs, outputs, 4, [(100 + i, i=1, samples)])
    call outputs%get(1, apart)
    call check(all(apart /= whole), "another step")
    call net%sample(x, whole, 3, [1.5], stat=stat, errmsg=errmsg)
    call check_error(stat, invalid_argument, errmsg, "columns must be an integer")
  end subroutine a_column_draws_the_same_on_any_thread

  subroutine adjoints_add_up()
    type(network) :: net
    real(real64) :: before(3, 2), after(3, 2), dx(3, 20)

    call net%init([input([3]), dense(2, use_bias=.false., name="it")], dtype=real64)
    call net%compile("adjoint", sgd(0.5_real64))
    call net%get_parameters(before, "it.weight")
    call net%accumulate_gradients(x(:, :20), x(1:2, 21:), dx)
    call net%accumulate_gradients(x(:, 21:), x(1:2, :20))
    call net%apply_gradients()
    call net%get_parameters(after, "it.weight")
    call check(all(abs(dx - matmul(before, x(1:2, 21:))) < 1e-14_real64), "the adjoint of the input")
    call check(all(abs(before - after - matmul(x, transpose(cshift(x(1:2, :), 20, dim=2)))/2) < 1e-13_real64), "the update")
  end subroutine adjoints_add_up

end program coupling_test
