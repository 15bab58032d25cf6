!> The kinds of devices, with FTorch's numbers. A model runs on the first two.
module ftorch_devices
  use, intrinsic :: iso_c_binding, only: c_int
  implicit none(type, external)
  private

  integer(c_int), parameter, public :: torch_kCPU = 0, torch_kCUDA = 1, torch_kHIP = 1, torch_kXPU = 12, torch_kMPS = 13
end module ftorch_devices
