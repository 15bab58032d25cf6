!> FTorch's calls for inference, on top of neurtran. docs/migrating.md says how a host moves over.
module ftorch
  use ftorch_devices, only: torch_kCPU, torch_kCUDA, torch_kHIP, torch_kMPS, torch_kXPU
  use ftorch_model, only: torch_model, torch_model_delete, torch_model_forward, torch_model_is_training, torch_model_load, &
    torch_model_print_parameters
  use ftorch_tensor, only: assignment(=), torch_tensor, torch_tensor_array_delete, torch_tensor_delete, torch_tensor_empty, &
    torch_tensor_from_array, torch_tensor_from_blob, torch_tensor_get_device_index, torch_tensor_get_device_type, &
    torch_tensor_get_dtype, torch_tensor_get_rank, torch_tensor_get_shape, torch_tensor_get_stride, torch_tensor_ones, &
    torch_tensor_print, torch_tensor_requires_grad, torch_tensor_to, torch_tensor_zero, torch_tensor_zeros
  use ftorch_types, only: ftorch_int, torch_kFloat16, torch_kFloat32, torch_kFloat64, torch_kInt16, torch_kInt32, torch_kInt64, &
    torch_kInt8, torch_kUInt8
  implicit none(type, external)
  public

  !> For a model, a tensor or an array of tensors.
  interface torch_delete
    module procedure torch_model_delete, torch_tensor_delete
  end interface torch_delete
end module ftorch
