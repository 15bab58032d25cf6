program consumer_ftorch
  use, intrinsic :: iso_fortran_env, only: real32
  use ftorch, only: assignment(=), torch_delete, torch_kCPU, torch_model, torch_tensor, torch_tensor_from_array
  implicit none(type, external)
  real(real32), target :: x(2, 2) = reshape([1, 2, 3, 4], [2, 2]), y(2, 2)
  type(torch_tensor) :: a, b
  type(torch_model) :: model

  call torch_tensor_from_array(a, x, [2, 1], torch_kCPU)
  call torch_tensor_from_array(b, y, torch_kCPU)
  b = a
  if (any(y /= transpose(x))) error stop "the tensor is not the transpose"
  call torch_delete(model)
end program consumer_ftorch
