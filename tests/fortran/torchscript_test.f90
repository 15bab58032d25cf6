!> The options of `load` for PyTorch's files, networks that take their shapes from each call, and `load_weights`.
program torchscript_test
  use, intrinsic :: iso_fortran_env, only: int64, real64
  use checks, only: check, check_error, wiggles
  use neurtran, only: network, neurtran_array, neurtran_shape
  implicit none(type, external)

  real(real64), parameter :: mix(2, 2) = reshape([1, 3, 2, 4], [2, 2]), table(2, 0:3) = reshape([0, 1, 2, 3, 4, 5, 6, 7], [2, 4])
  real(real64), parameter :: shift(2, 3) = spread([10, 20], 2, 3)
  real(real64), target :: x(2, 3), d(2, 3), y(2, 3)
  integer, target :: ids(3) = [3, 0, 2]
  type(network) :: net
  character(1000) :: root
  character(300) :: errmsg
  integer :: stat

  call get_command_argument(1, root)
  root = trim(root)//"/tests/data"
  x = reshape(wiggles(6), shape(x))
  d = x(2:1:-1, :)

  call net%load(trim(root)//"/torch_lookup.pt")
  call check(size(net%input_shape(stat=stat, errmsg=errmsg)) == 0, "there is no shape")
  call check_error(stat, 1, errmsg, "takes its shape from each call")
  call every_call_works()

  call net%load(trim(root)//"/torch_lookup.pt", input_shapes=[neurtran_shape([2, -1]), neurtran_shape([-1_int64])])
  call check(all(net%input_shape() == [2]), "the shapes are in Fortran's order")
  call every_call_works()
  call net%load_weights(trim(root)//"/torch_lookup_state.pt", stat, errmsg, names="mix=other"//repeat(" ", 2000)//"table=table")
  call check_error(stat, 1, errmsg, "it lacks 'mix.weight' (as 'other.weight')")
  call net%load_weights(trim(root)//"/torch_lookup_state.pt", transposed=.false.)
  call net%predict([neurtran_array(x), neurtran_array(ids)], [neurtran_array(y)])
  call check(all(abs(y - 4*matmul(mix, x)*table(:, ids) + 2*shift) < 1e-4_real64), "the state dictionary has come in")

  call net%load(trim(root)//"/torch_noisy.pt", input_shapes=[2, -1], random_inputs=.true.)
  call net%predict([neurtran_array(x), neurtran_array(d)], [neurtran_array(y)])
  call check(all(abs(y - x - 2*d) < 1e-6_real64), "a draw is an input")
  call net%load(trim(root)//"/torch_noisy.pt", input_shapes=[2.0, -1.0], stat=stat, errmsg=errmsg)
  call check_error(stat, 1, errmsg, "input_shapes must be a list of integers")
  call net%load(trim(root)//"/torch_noisy.pt")
  call check(all(net%output_shape(for_shape=[4, 5, 6]) == [4, 5, 6]), "the output's shape follows from the input's")

contains

  subroutine every_call_works()
    type(neurtran_array) :: inputs(2)

    inputs = [neurtran_array(x), neurtran_array(ids)]
    call check(all(net%output_shape(for_inputs=inputs) == shape(y)), "output_shape")
    call net%predict(inputs, [neurtran_array(y)])
    call check(all(abs(y - matmul(mix, x)*table(:, ids) - shift) < 1e-4_real64), "predict")
    call net%tangent(inputs, [neurtran_array("x", d)], [neurtran_array(y)])
    call check(all(abs(y - matmul(mix, d)*table(:, ids)) < 1e-4_real64), "tangent")
    call net%adjoint(inputs, [neurtran_array(d)], [neurtran_array("x", y)])
    call check(all(abs(y - matmul(transpose(mix), d*table(:, ids))) < 1e-4_real64), "adjoint")
    call net%summary()
  end subroutine every_call_works

end program torchscript_test
