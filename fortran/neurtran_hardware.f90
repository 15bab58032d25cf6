!> The devices that networks and poolings can run on, and their names.
module neurtran_hardware
  use, intrinsic :: iso_c_binding, only: c_char, c_f_pointer, c_int32_t, c_int64_t, c_null_char, c_null_ptr, c_ptr, c_size_t
  use, intrinsic :: iso_fortran_env, only: int64
  use neurtran_abi, only: c_device, neurtran_network_device, neurtran_opencl_device
  use neurtran_results, only: report, text_at
  implicit none(type, external)
  private
  public :: neurtran_device, neurtran_devices, opencl_device, read_device

  integer, parameter :: name_length = 64

  !> Describes a device that `neurtran_devices` has found.
  type :: neurtran_device
    character(name_length) :: name = ""  !< The name to pass as `device=`, such as "cuda:0".
    character(128) :: model = ""  !< The manufacturer's name for the device.
    logical :: is_gpu = .false., has_float64 = .false.
    integer(int64) :: memory_bytes = 0
  end type neurtran_device

  interface
    integer(c_int32_t) function list_devices(found, count) bind(c, name="neurtran_devices")
      import :: c_int32_t, c_ptr, c_size_t
      implicit none(type, external)
      type(c_ptr), intent(inout) :: found
      integer(c_size_t), intent(inout) :: count
    end function list_devices
  end interface

contains

  !> Returns the CUDA devices and then the OpenCL devices, of which the GPUs come first. A missing plug-in or driver adds none,
  !> and "cpu" is not listed.
  recursive function neurtran_devices(stat, errmsg) result(devices)
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(neurtran_device), allocatable :: devices(:)
    type(c_device), pointer :: found(:)
    character(:), allocatable :: name, model
    type(c_ptr) :: address
    integer(c_size_t) :: length, i

    address = c_null_ptr
    length = 0
    call report(list_devices(address, length), stat, errmsg)
    allocate (devices(length))
    if (length == 0) return
    call c_f_pointer(address, found, [length])
    do i = 1, length
      call text_at(found(i)%name, name)
      call text_at(found(i)%model, model)
      devices(i)%name = name
      devices(i)%model = model
      devices(i)%is_gpu = found(i)%is_gpu /= 0
      devices(i)%has_float64 = found(i)%has_float64 /= 0
      devices(i)%memory_bytes = found(i)%memory_bytes
    end do
  end function neurtran_devices

  !> Returns the name of a device that shares the context of the host's own `cl_command_queue`, and so can use its buffers.
  recursive function opencl_device(queue, stat, errmsg) result(name)
    type(c_ptr), intent(in) :: queue
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: name
    character(name_length, c_char) :: room

    room = c_null_char
    call report(neurtran_opencl_device(queue, room, len(room, c_size_t)), stat, errmsg)
    name = room(:index(room, c_null_char) - 1)
  end function opencl_device

  recursive subroutine read_device(handle, name, stat, errmsg)
    integer(c_int64_t), intent(in) :: handle
    character(:), allocatable, intent(out) :: name
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(name_length, c_char) :: room

    room = c_null_char
    call report(neurtran_network_device(handle, room, len(room, c_size_t)), stat, errmsg)
    name = room(:index(room, c_null_char) - 1)
  end subroutine read_device

end module neurtran_hardware
