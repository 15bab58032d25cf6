!> `neurtran_copies` takes any array, in every call that takes lists.
program copies_test
  use, intrinsic :: iso_fortran_env, only: int64, real64
  use checks, only: check, check_error
  use hosts, only: build_identity, build_sums, cell, check_cells, fresh_cells, is_explained, point_at, q_values
  use neurtran, only: dense, embedding, input, network, neurtran_copies, neurtran_linearization, neurtran_set_verbosity, sgd, &
    standardize
  implicit none(type, external)

  type(network) :: net
  type(cell), target :: cells(2, 3)
  character(300) :: errmsg
  integer :: stat

  call neurtran_set_verbosity(1)
  call any_array_goes_in()
  call a_list_owns_its_values()
  call derivatives()
  call training()
  call mistakes()

contains

  function halved(array)
    real, intent(in) :: array(:, :)
    real, allocatable :: halved(:, :)

    halved = array/2
  end function halved

  subroutine any_array_goes_in()
    type(neurtran_copies) :: x, y, ids, rows
    real, pointer :: q(:, :), rain(:, :)
    real :: from_zero(0:1, 0:2), heating(2, 3), table(2, 4), picked(2, 3)
    integer :: deep(3)

    call build_sums(net)
    cells = fresh_cells()
    deep = [3, 1, 2]
    from_zero = q_values
    call x%put("q", cells%q)
    call x%put("t", from_zero(:, deep - 1))
    call y%put("rain", cells%rain)
    call y%put("heating", cells%rain)
    call net%predict(x, y)
    call y%get("rain", cells%rain)
    call y%get("heating", heating)
    call check_cells(cells, q_values, "a component")
    call check(all(heating == q_values + q_values(:, deep)), "a vector subscript")
    call check(all(net%output_shape("rain", for_copies=x) == [2, 3]), "the shape of an output")

    associate (sums => cells%q + 1, to => cells%rain)
      call x%put("t", halved(from_zero))
      call x%put("q", sums)
      call net%predict(x, y)
      call y%get("heating", to, stat, errmsg)
    end associate
    if (.not. is_explained(stat, errmsg)) call check_cells(cells, 1.5*q_values + 1, "expressions and associate names")

    call point_at(cells, q, rain)
    call x%put("q", q(:, 3:1:-1), stat, errmsg)
    if (is_explained(stat, errmsg)) call x%put("q", (q(:, 3:1:-1)))
    call net%predict(x, y)
    call y%get("rain", rain, stat, errmsg)
    if (is_explained(stat, errmsg)) call y%get("rain", cells%rain)
    call check_cells(cells, q_values(:, 3:1:-1), "pointers to components")

    call net%init([input([3]), embedding(4, 2, name="table")])
    table = reshape([1, 2, 3, 4, 5, 6, 7, 8], shape(table))
    call net%set_parameters([table])
    call ids%put(1, int(deep, int64) + 1)
    call rows%put(1, cells%rain)
    call net%predict(ids, rows)
    call rows%get(1, picked)
    call check(all(picked == table(:, deep + 1)), "ids count from 1, and a key may be a place")
  end subroutine any_array_goes_in

  subroutine a_list_owns_its_values()
    type(neurtran_copies) :: x, y, kept
    real(real64) :: values(3, 2), none(0, 2), number
    logical :: flags(2, 3)

    call build_identity(net)
    values = transpose(q_values)
    call x%put("x", values)
    call y%put("y", 0*values)
    values = 0
    kept = x
    call x%put("x", none)
    call net%predict(kept, y, batch_first=.true.)
    call y%get(1, values)
    call check(all(values == transpose(q_values)), "neither the array nor the original list reaches a copy")
    call y%put(1, none)
    call net%predict(x, y, batch_first=.true.)
    call y%get("y", none)

    cells = fresh_cells()
    call x%put("flags", cells%is_wet)
    call x%put("number", 0.1_real64*3)
    call x%get("flags", flags)
    call x%get("number", number)
    call check(all(flags .eqv. q_values > 2) .and. number == 0.1_real64*3, "logicals and a scalar come back")
  end subroutine a_list_owns_its_values

  subroutine derivatives()
    type(neurtran_copies) :: x, dx, dy, results, matrices, design, fixed
    type(neurtran_linearization) :: point
    real :: found(2, 3), by_weights(6), jacobians(2, 2, 3)

    call build_sums(net)
    cells = fresh_cells()
    call x%put("t", cells%t)
    call x%put("q", cells%q)
    call dx%put("t", 2*cells%q)
    call dy%put("heating", cells%rain)
    call net%tangent(x, dx, dy)
    call dy%get("heating", found)
    call check(all(found == 2*q_values), "tangent")

    by_weights = -1
    call dy%put("rain", cells%rain)
    call results%put("q", cells%rain)
    call results%put("parameters", by_weights)
    call net%adjoint(x, dy, results)
    call results%get("q", found)
    call results%get("parameters", by_weights)
    call check(all(found == 2*q_values - 1) .and. all(by_weights == [-9, -12, -9, -12, -3, -3]), "adjoint")
    call net%hessian_product(x, dy, dx, results)
    call results%get("q", found)
    call check(all(found == 0), "hessian_product")

    call net%linearize(x, point, dy)
    call dy%get("heating", found)
    call check(all(found == 300 + q_values), "linearize")
    call net%tangent(point, dx, dy)
    call net%adjoint(point, dy, x)
    call x%get("q", found)
    call check(all(found == 2*q_values), "a kept linearisation")

    jacobians = -1
    call matrices%put(1, jacobians)
    call net%jacobian(x, matrices, output="rain", input="q")
    call matrices%get(1, jacobians)
    call check(all(jacobians == spread(reshape([1, 0, 0, 1], [2, 2]), 3, 3)), "jacobian")

    call design%put("t", cells%rain)
    call fixed%put("q", cells%q)
    call dy%put("heating", cells%t)
    call dy%put("rain", cells%q)
    call net%optimize_input(design, dy, "mse", sgd(3), 1, fixed=fixed)
    call design%get("t", found)
    call check(all(abs(found + q_values - 300) < 1e-3), "optimize_input")
    call net%optimize_input(x, dy, "mse", sgd(), 1, stat=stat, errmsg=errmsg)
    call check_error(stat, 1, errmsg, "x must be one array")
  end subroutine derivatives

  subroutine training()
    type(neurtran_copies) :: x, y, weights, mask, outputs
    real :: loss, found(2, 3)

    call build_identity(net)
    call net%compile("mse", sgd(0))
    cells = fresh_cells()
    call x%put(1, cells%q)
    call y%put(1, cells%rain + 1)
    call mask%put(1, cells%is_wet)
    call weights%put(1, cells(1, :)%q)
    call outputs%put(1, cells%rain)
    call net%evaluate(x, y, loss, mask=mask)
    call check(abs(loss - 86.0/4) < 1e-5, "evaluate, with a mask")
    call net%compute_gradients(x, y, loss, weights=weights)
    call check(abs(loss - (5 + 3*25 + 5*61)/18.0) < 1e-5, "compute_gradients, with weights")
    call net%train_step(x, y, loss, outputs=outputs)
    call outputs%get(1, cells%rain)
    call check_cells(cells, q_values, "the outputs of a step")
    call net%fit(x, y, loss=loss, validation_x=x, validation_y=y, validation_mask=mask)
    call check(abs(sum(net%history("val_loss")) - 86.0/4) < 1e-5 .and. abs(loss - 91.0/6) < 1e-5, "fit, with validation")
    call net%evaluate(x, mask, loss)
    call check(abs(loss - 59.0/6) < 1e-5, "true counts as 1")

    call net%init([input([2]), standardize(), dense(2, init="identity")])
    call net%adapt(x)
    call net%predict(q_values, found)
    call check(all(abs(found - spread([-1, 0, 1]*sqrt(1.5), 1, 2)) < 1e-5), "adapt")
  end subroutine training

  subroutine mistakes()
    type(neurtran_copies) :: x, y
    real :: small(2, 2), whole(2, 3)
    integer :: numbers(2, 3)

    call build_sums(net)
    call x%put("t", q_values)
    call x%get("q", whole, stat, errmsg)
    call check_error(stat, 1, errmsg, "under the name 'q'")
    call x%get(2, whole, stat, errmsg)
    call check_error(stat, 1, errmsg, "no place 2")
    call x%put(3, q_values, stat, errmsg)
    call check_error(stat, 1, errmsg, "no place 3")
    call x%put(1.0, q_values, stat, errmsg)
    call check_error(stat, 1, errmsg, "a name, or a place")
    call x%put(repeat("t", 256), q_values, stat, errmsg)
    call check_error(stat, 1, errmsg, "255 characters")
    call x%get("t", small, stat, errmsg)
    call check_error(stat, 1, errmsg, "the shape (2, 3), but has the shape (2, 2)")
    call x%get("t", numbers, stat, errmsg)
    call check_error(stat, 1, errmsg, "type and kind")
    call y%put("rain", 0*q_values)
    call net%predict(x, y, stat, errmsg)
    call check_error(stat, 1, errmsg, "no array for the input 'q'")
    call x%get("t", whole)
    call check(all(whole == q_values), "a call that fails leaves the list as it was")
  end subroutine mistakes

end program copies_test
