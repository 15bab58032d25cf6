!> An input or an output of one number for each sample needs no axis for that number.
program scalars_test
  use checks, only: check, check_error
  use neurtran, only: add_layer, dense, global_pool, flatten, input, layer_graph, network, neurtran_array, neurtran_copies, &
    neurtran_linearization, neurtran_set_verbosity, sgd
  implicit none(type, external)

  real, target :: x(3, 4), ps(6), y(4)
  character(200) :: errmsg
  integer :: i, stat

  call neurtran_set_verbosity(1)
  x = reshape([(i, i=1, 12)], shape(x))
  ps = [(10*i, i=1, 6)]
  call one_output()
  call one_input()
  call beside_an_input(3)
  call beside_an_input(-1)
  call a_free_extent_is_no_batch()

contains

  subroutine one_output()
    type(network) :: net
    type(neurtran_linearization) :: point
    real :: alone, dx(3, 4)

    call net%init([input([3]), dense(1, init="ones")])
    call net%predict(x, y)
    call check(all(y == sum(x, 1)), "predict")
    call net%predict(transpose(x(:, 4:1:-1)), y, batch_first=.true.)
    call check(all(y(4:1:-1) == sum(x, 1)), "with the samples first")
    call net%predict(x(:, 2), alone)
    call check(alone == 15, "a scalar for one sample")
    call net%tangent(x, 2*x, y)
    call check(all(y == 2*sum(x, 1)), "tangent")
    call net%linearize(x, point)
    call net%adjoint(point, ps(::2), dx, stat, errmsg)
    call check_error(stat, 1, errmsg, "as many samples")
    call net%adjoint(point, ps(:4), dx)
    call check(all(dx == spread(ps(:4), 1, 3)), "adjoint")
    call net%predict(x(:, 1), y, stat, errmsg)
    call check_error(stat, 1, errmsg, "as many samples")
  end subroutine one_output

  subroutine one_input()
    type(network) :: net
    real :: found(3, 3), matrices(3, 1, 3), by_ps(3), loss

    call net%init([input([1]), dense(3, init="ones")])
    call net%predict(ps(::2), found)
    call check(all(found == spread(ps(::2), 1, 3)), "predict")
    call check(all(net%output_shape(for_shape=[5]) == [3, 5]), "the shape of the output")
    call net%adjoint(ps(:3), x(:, :3), by_ps)
    call check(all(by_ps == sum(x(:, :3), 1)), "adjoint")
    call net%jacobian(ps(:3), matrices)
    call check(all(matrices == 1), "jacobian")
    call net%compile("mse", sgd())
    call net%fit(ps(::2), found + 2, loss=loss)
    call check(loss == 4, "fit")
    call net%predict(ps(:3), by_ps, stat, errmsg)
    call check_error(stat, 1, errmsg, "as many samples")
  end subroutine one_input

  !> y = ps + the largest of x, which has that many `levels`.
  subroutine beside_an_input(levels)
    integer, intent(in) :: levels
    type(layer_graph) :: g
    type(network) :: net
    type(neurtran_copies) :: inputs, outputs
    real :: loss
    integer :: columns

    associate (surface => g%add(input([1], name="ps")), profile => g%add(input([levels, 1], name="x")))
      call g%output(g%add(add_layer(), [surface, g%add([global_pool("max"), flatten(), dense(1, init="ones")], profile)]), "y")
    end associate
    call net%init(g)
    call net%compile("mse", sgd(0))
    do columns = 4, 1, -1
      call inputs%put("ps", ps(:columns))
      call inputs%put("x", reshape(x, [3, 1, columns]))
      call outputs%put("y", ps(:columns))
      call net%evaluate(inputs, outputs, loss)
      call check(abs(loss - sum(x(3, :columns)**2)/columns) < 1e-4, "evaluate")
      call net%predict(inputs, outputs)
      call outputs%get("y", y(:columns))
      call check(all(y(:columns) == ps(:columns) + x(3, :columns)), "predict, for any number of columns")
      call check(all(net%output_shape(for_copies=inputs) == [1, columns]), "one column is a batch too")
    end do
    call net%predict([neurtran_array("ps", ps(:3)), neurtran_array("x", x(:, 1:1))], [neurtran_array(y(:3))], stat, errmsg)
    call check_error(stat, 1, errmsg, "as many samples")
  end subroutine beside_an_input

  subroutine a_free_extent_is_no_batch()
    type(network) :: net

    call net%init([input([-1])])
    call check(all(net%output_shape(for_shape=[1, 4]) == [1, 4]), "four samples of one number")
    call check(all(net%output_shape(for_shape=[4]) == [4]), "one sample of four numbers, after that")
  end subroutine a_free_extent_is_no_batch

end program scalars_test
