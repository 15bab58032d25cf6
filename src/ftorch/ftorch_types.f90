!> The types of a tensor's elements, with FTorch's numbers, and the kind of a layout.
module ftorch_types
  use, intrinsic :: iso_c_binding, only: c_int
  use, intrinsic :: iso_fortran_env, only: int32
  implicit none(type, external)
  private

  integer, parameter, public :: ftorch_int = int32
  integer(c_int), parameter, public :: torch_kUInt8 = 0, torch_kInt8 = 1, torch_kInt16 = 2, torch_kInt32 = 3, torch_kInt64 = 4
  integer(c_int), parameter, public :: torch_kFloat16 = 5, torch_kFloat32 = 6, torch_kFloat64 = 7
end module ftorch_types
