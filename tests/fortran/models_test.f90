!> Imported models from Fortran: names, free extents, the samples first, freezing and exporting.
!> Its argument is the root of the source tree.
program models_test
  use, intrinsic :: iso_fortran_env, only: int64, real32, real64
  use checks, only: check, check_error, wiggles
  use neurtran, only: adam, conv2d, dense, input, network, neurtran_array
  implicit none(type, external)

  character(1024) :: root
  character(300) :: errmsg
  integer :: stat

  call get_command_argument(1, root)
  call samples_first()
  call names()
  call free_extents()
  call freezing_and_exporting()

contains

  subroutine samples_first()
    type(network) :: net, twin
    real(real64) :: x(7, 300), y(3, 300), dx(7, 300), held(310, 9), result(300, 3), pulled(300, 7), loss, twin_loss
    real(real32) :: narrow(300, 3)

    call net%load(trim(root)//"/tests/data/torch/mlp_script.onnx")
    x = reshape(wiggles(size(x)), shape(x))
    held(6:305, 2:8) = transpose(x)
    call net%predict(x, y)
    call net%predict(transpose(x), result, batch_first=.true.)
    call check(all(result == transpose(y)), "the samples may come first")
    call net%predict(real(held(6:305, 2:8), real32), narrow, batch_first=.true.)
    call check(all(narrow == transpose(y)), "in either precision")
    result = 0
    call net%predict(held(305:6:-2, 2:8), result(:150, :), batch_first=.true.)
    call check(all(result(:150, :) == transpose(y(:, 300:1:-2))) .and. all(result(151:, :) == 0), "in sections too")
    call net%adjoint(x, y, dx)
    call net%adjoint(held(6:305, 2:8), transpose(y), pulled, batch_first=.true.)
    call check(all(pulled == transpose(dx)), "and for the adjoint")
    call net%predict(x, y, stat, errmsg, batch_first=.true.)
    call check_error(stat, 1, errmsg, "x must have the shape (samples, 7), but has the shape (7, 300)")
    call check_error(stat, 1, errmsg, "so leave out batch_first")
    call net%predict(transpose(x), y, stat, errmsg)
    call check_error(stat, 1, errmsg, "its samples seem to lie along its first axis, so pass batch_first=.true.")

    call net%freeze("*")  ! The older exporter does not say that its scalings are buffers.
    call net%compile("mse", adam())
    twin = net
    call net%fit(x, 2*y, loss=loss)
    call twin%fit(held(6:305, 2:8), 2*transpose(y), loss=twin_loss, batch_first=.true.)
    call check(loss == twin_loss, "and for training")
  end subroutine samples_first

  subroutine names()
    type(network) :: net
    real(real64), target :: x(3, 6), y(2, 6), alone(2)
    integer, target :: kinds(2, 6)
    integer :: i

    call net%load(trim(root)//"/tests/data/torch/embedding_script.onnx")
    x = reshape(wiggles(size(x)), shape(x))
    kinds = reshape([(mod(i, 11), i=1, size(kinds))], shape(kinds))
    call check(all(net%input_names() == ["x0", "x1"]), "the inputs have the file's names")
    call check(all(net%output_names() == ["y0"]), "so has the output")
    call check(all(net%input_shape("x1") == [2]), "an input's shape goes by its name")
    call check(all(net%output_shape(for_inputs=[neurtran_array("x0", x), neurtran_array("x1", kinds)]) == [2, 6]), &
               "an output's by the arrays")
    call net%predict([neurtran_array("x1", kinds), neurtran_array("x0", x)], [neurtran_array("y0", y)])
    call net%predict([neurtran_array("x0", x(:, 4)), neurtran_array("x1", kinds(:, 4))], [neurtran_array("y0", alone)])
    call check(all(alone == y(:, 4)) .and. any(abs(alone - y(:, 3)) > 0), "arrays go by name, in any order")
    y = 0
    call net%predict([neurtran_array("x0", x(:, 2::2)), neurtran_array("x1", kinds(:, 2::2))], [neurtran_array("y0", y(:, 2::2))])
    call check(all(alone == y(:, 4)) .and. all(y(:, 1::2) == 0), "sections too")
    call net%predict([neurtran_array("q", x)], [neurtran_array("y0", y)], stat, errmsg)
    call check_error(stat, 1, errmsg, "no input 'q', but only 'x0', 'x1'")
    call check(size(net%output_shape("q", stat=stat, errmsg=errmsg)) == 0, "an unknown name has no shape")
    call check_error(stat, 1, errmsg, "no output 'q', but only 'y0'")
  end subroutine names

  logical function has_line(path, wanted)
    character(*), intent(in) :: path, wanted
    character(132) :: line
    integer :: unit, status

    has_line = .false.
    open (newunit=unit, file=path, action="read", status="old")
    do while (.not. has_line)
      read (unit, "(a)", iostat=status) line
      if (status /= 0) exit
      has_line = adjustl(line) == wanted
    end do
    close (unit, status="delete")
  end function has_line

  subroutine free_extents()
    type(network) :: free, fixed
    real(real32) :: x(9, 6, 2), y(7, 4, 3), expected(7, 4, 3)

    call free%load(trim(root)//"/tests/data/torch/unet_dynamo.onnx")
    call check(all(free%input_shape() == [-1, -1, 2]), "free extents are -1")
    call check(all(free%output_shape(for_shape=[10, 6, 2, 5]) == [10, 6, 1, 5]), "the output follows the input")
    call check(size(free%output_shape(stat=stat, errmsg=errmsg)) == 0, "and has no shape without it")
    call check_error(stat, 1, errmsg, "depends on its inputs")
    call free%load(trim(root)//"/tests/data/torch/unet_dynamo.onnx", sample_axis=4)
    call check(all(free%input_shape() == [-1, -1, 2]), "sample_axis counts in Fortran's order")
    call free%load(trim(root)//"/tests/data/torch/unet_dynamo.onnx", sample_axis=5, stat=stat, errmsg=errmsg)
    call check_error(stat, 1, errmsg, "sample_axis names no axis")

    call free%init([input([-1, -1, 2]), conv2d(3, 3)], seed=0)
    call fixed%init([input(shape(x)), conv2d(3, 3)], seed=0)
    call free%save("free_extents.f90", stat, errmsg)
    call check_error(stat, 1, errmsg, "input_shapes")
    call free%save("free_extents.f90", input_shapes=[shape(x), -1])
    call check(has_line("free_extents.f90", "real(sp), intent(out) :: y(7, 4, 3)"), "source has the shapes that it is given")
    x = reshape(real(wiggles(size(x)), real32), shape(x))
    call free%predict(x, y)
    call fixed%predict(x, expected)
    call check(all(y == expected), "a network that is built here can have free extents too")
  end subroutine free_extents

  subroutine freezing_and_exporting()
    type(network) :: net, loaded
    real(real32) :: x(4, 8), y(2, 8), again(2, 8)

    x = reshape(real(wiggles(size(x)), real32), shape(x))
    call net%init([input([4]), dense(5, activation="tanh", name="hidden"), dense(2, name="head")])
    call net%compile("mse", adam())
    call net%freeze("hidden")
    call net%freeze("head")
    call net%train_step(x, x(:2, :), stat=stat, errmsg=errmsg)
    call check_error(stat, 1, errmsg, "frozen")
    call net%unfreeze("head")
    call net%train_step(x, x(:2, :))
    call net%save("exported.onnx")
    call loaded%load("exported.onnx")
    call net%predict(x, y)
    call loaded%predict(x, again)
    call check(all(y == again), "an export loads as the same network")
    call check(loaded%parameter_count() == 37_int64, "an export has the same parameters")
  end subroutine freezing_and_exporting

end program models_test
