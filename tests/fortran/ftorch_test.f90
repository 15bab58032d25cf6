!> The module ftorch. With a second argument it makes that mistake, which must end the program.
program ftorch_test
  use, intrinsic :: iso_c_binding, only: c_int64_t, c_loc
  use, intrinsic :: iso_fortran_env, only: int32, real32, real64
  use checks, only: check, wiggles
  use ftorch, only: assignment(=), torch_delete, torch_kCPU, torch_kCUDA, torch_kFloat32, torch_kFloat64, torch_kInt32, &
    torch_kMPS, torch_model, torch_model_forward, torch_model_load, torch_tensor, torch_tensor_from_array, &
    torch_tensor_from_blob, torch_tensor_ones, torch_tensor_to, torch_tensor_zeros
  use ftorch_test_utils, only: allclose, assert_allclose, isclose
  use neurtran, only: dense, input, layer_graph, layer_node, network
  implicit none(type, external)

  type(torch_model) :: model
  real(real64) :: w(3, 3), v(3, 2)
  character(20) :: mistake
  character(:), allocatable :: path

  call get_command_argument(2, mistake)
  path = "model"//trim(mistake)//".h5"
  call write_model()
  call torch_model_load(model, path//"  ", torch_kCPU)
  if (mistake /= "") call go_wrong()
  call check(.not. model%is_training(), "a model is loaded for inference")
  call indices_agree_with_fortran()
  call a_layout_orders_the_axes_in_memory()
  call results_are_copied_as_in_pytorch()
  call tensors_own_memory()
  call threads_share_a_model()
  call comparisons_can_fail()
  call torch_delete(model)
  call torch_delete(model)
  deallocate(path)

contains

  !> Its results are `matmul(x, w)` and `matmul(x, v)`.
  subroutine write_model()
    type(layer_graph) :: graph
    type(layer_node) :: x
    type(network) :: net

    w = reshape(wiggles(9), shape(w))
    v = reshape(wiggles(6), shape(v))
    x = graph%add(input([3]))
    call graph%output(graph%add(dense(3, use_bias=.false., name="w"), x), "first")
    call graph%output(graph%add(dense(2, use_bias=.false., name="v"), x), "second")
    call net%init(graph, dtype=real64)
    call net%set_parameters(w, "w.weight")
    call net%set_parameters(v, "v.weight")
    call net%save(path)
  end subroutine write_model

  subroutine indices_agree_with_fortran()
    real(real64), target :: x(8, 3), y(4, 3)
    real(real32), target :: z(4, 2)
    type(torch_tensor) :: inputs(1), outputs(2)

    call torch_tensor_from_array(inputs(1), x(8:1:-2, :), torch_kCPU)
    call torch_tensor_from_array(outputs(1), y, [1, 2], torch_kCPU)
    call torch_tensor_from_array(outputs(2), z, device_type=torch_kCPU, requires_grad=.true.)
    x = reshape(wiggles(24), shape(x))
    call torch_model_forward(model, inputs, outputs)
    call check(all(abs(y - matmul(x(8:1:-2, :), w)) < 1e-14_real64), "a tensor sees the later values of a section")
    call check(all(abs(z - matmul(x(8:1:-2, :), v)) < 1e-6_real64), "the second result is converted")
    call check(outputs(2)%get_rank() == 2, "a tensor has its array's rank")
    call check(all(outputs(2)%get_shape() == [4, 2]), "and its shape")
    call check(all(outputs(2)%get_stride() == [1, 4]), "and its strides")
    call check(all([outputs(2)%get_dtype() == torch_kFloat32, outputs(2)%requires_grad()]), "and its type")
    call check(all([outputs(2)%get_device_type() == torch_kCPU, outputs(2)%get_device_index() == -1]), "and its device")
    y = 0
    call torch_model_forward(model, inputs, outputs(:1))
    call check(all(abs(y - matmul(x(8:1:-2, :), w)) < 1e-14_real64), "later results may be left out")
    call torch_delete(inputs)
    call torch_delete(outputs(1))
  end subroutine indices_agree_with_fortran

  subroutine a_layout_orders_the_axes_in_memory()
    real(real64), target :: x(3, 5), y(3, 5), field(2, 3, 4), seen(2, 3, 4)
    type(torch_tensor) :: inputs(1), outputs(1)

    x = reshape(wiggles(15), shape(x))
    call torch_tensor_from_blob(inputs(1), c_loc(x), 2, [5_c_int64_t, 3_c_int64_t], [2, 1], torch_kFloat64, torch_kCPU)
    call torch_tensor_from_blob(outputs(1), c_loc(y), 2, [5_c_int64_t, 3_c_int64_t], [2, 1], torch_kFloat64, torch_kCPU)
    call torch_model_forward(model, inputs, outputs)
    call check(all(abs(y - matmul(transpose(w), x)) < 1e-14_real64), "the layout [2, 1] is that of C")
    field = reshape(wiggles(24), shape(field))
    call torch_tensor_from_array(inputs(1), field, [3, 1, 2], torch_kCPU)
    call torch_tensor_from_array(outputs(1), seen, torch_kCPU)
    outputs(1) = inputs(1)
    call check(all(seen == reshape(field, shape(field), order=[3, 1, 2])), "a layout is as the order of reshape")
  end subroutine a_layout_orders_the_axes_in_memory

  subroutine results_are_copied_as_in_pytorch()
    real(real64), target :: x(3), rows(4, 3)
    type(torch_tensor) :: inputs(1), outputs(1)

    x = wiggles(3)
    call torch_tensor_from_array(inputs(1), x, torch_kCPU)
    call torch_tensor_from_array(outputs(1), rows, torch_kCPU)
    call torch_model_forward(model, inputs, outputs)
    call check(all(abs(rows - spread(matmul(x, w), 1, 4)) < 1e-14_real64), "a result is broadcast")
    call torch_model_forward(model, inputs, inputs)
    call check(all(x == rows(1, :)), "a result may replace its input")
  end subroutine results_are_copied_as_in_pytorch

  subroutine tensors_own_memory()
    integer(int32), target :: whole(2, 3)
    real(real64), target :: y(2, 3)
    type(torch_tensor) :: inputs(1), outputs(1), copy, seen

    call torch_tensor_ones(inputs(1), 2, [2_c_int64_t, 3_c_int64_t], torch_kFloat32, torch_kCPU)
    call torch_tensor_zeros(outputs(1), 2, [2_c_int64_t, 3_c_int64_t], torch_kFloat64, torch_kCUDA)
    call check(all(inputs(1)%get_stride() == [3, 1]), "a new tensor is row-major")
    call check(outputs(1)%get_device_index() == 0, "it has the device that it was given")
    call torch_model_forward(model, inputs, outputs)
    copy = outputs(1)
    call outputs(1)%zero()
    call torch_tensor_from_array(seen, y, torch_kCPU)
    call torch_tensor_to(copy, seen)
    call check(all(abs(y - spread(sum(w, 1), 1, 2)) < 1e-14_real64), "a copy has its own values")
    seen = outputs(1)
    call check(all(y == 0), "zero clears a tensor")
    call torch_tensor_from_array(seen, whole, torch_kCPU)
    seen = inputs(1)
    call check(all([all(whole == 1), seen%get_dtype() == torch_kInt32]), "an assignment converts")
  end subroutine tensors_own_memory

  subroutine threads_share_a_model()
    real(real64), target :: x(200, 3), y(200, 3)
    integer :: i

    x = reshape(wiggles(600), shape(x))
    !$omp parallel do num_threads(3)
    do i = 1, size(x, 1)
      call one_column(x(i, :), y(i, :))
    end do
    call check(all(abs(y - matmul(x, w)) < 1e-14_real64), "each thread has its own tensors")
  end subroutine threads_share_a_model

  recursive subroutine one_column(x, y)
    real(real64), intent(in), target :: x(:)
    real(real64), intent(out), target :: y(:)
    type(torch_tensor) :: inputs(1), outputs(1)

    call torch_tensor_from_array(inputs(1), x, torch_kCPU)
    call torch_tensor_from_array(outputs(1), y, torch_kCPU)
    call torch_model_forward(model, inputs, outputs)
  end subroutine one_column

  subroutine comparisons_can_fail()
    call check(allclose(w, w*(1 + 9e-6_real64), "close"), "the tolerance is relative")
    call check(.not. assert_allclose(w, w*(1 + 2e-5_real64), "apart", print_result=.false.), "and 1e-5")
    call check(.not. allclose(w, v, "shapes", print_result=.false.), "shapes must agree")
    call check(isclose(1.0_real32, 1.5_real32, "rough", rtol=0.4_real32), "rtol counts")
  end subroutine comparisons_can_fail

  subroutine go_wrong()
    real(real32), target :: x(3, 4), y(4, 3)
    type(torch_tensor) :: inputs(1), outputs(1)

    x = 1
    y = 1
    call torch_tensor_from_array(outputs(1), y, torch_kCPU)
    if (mistake == "file") call torch_model_load(model, "missing.pt", torch_kCPU)
    if (mistake == "device") call torch_model_load(model, path, torch_kMPS)
    if (mistake == "layout") call torch_tensor_from_array(inputs(1), x, [1, 1], torch_kCPU)
    if (mistake == "input") call torch_tensor_from_array(inputs(1), x, torch_kCPU)
    if (mistake == "output") call torch_tensor_from_array(inputs(1), y(:2, :), torch_kCPU)
    call torch_model_forward(model, inputs, outputs)
    stop
  end subroutine go_wrong

end program ftorch_test
