!> FTorch's models, as networks of the core.
module ftorch_model
  use, intrinsic :: iso_c_binding, only: c_associated, c_int, c_int32_t, c_int64_t, c_loc, c_null_char, c_null_ptr, c_ptr, &
    c_size_t
  use, intrinsic :: iso_fortran_env, only: output_unit
  use ftorch_devices, only: torch_kCPU, torch_kCUDA
  use ftorch_errors, only: abandon, require_success
  use ftorch_tensor, only: copy_broadcast, torch_tensor, torch_tensor_zeros, view_of_tensor
  use ftorch_types, only: torch_kFloat64
  use neurtran_abi, only: c_attribute, c_view, neurtran_network_destroy, neurtran_network_get_parameters, &
    neurtran_network_load, neurtran_network_output_name, neurtran_network_output_shape_for, neurtran_network_parameter_name, &
    neurtran_network_parameter_shape, neurtran_network_predict_many
  use neurtran_descriptions, only: described, description, max_attributes, set_text, to_c
  use neurtran_results, only: text_at
  implicit none(type, external)
  private
  public :: torch_model, torch_model_load, torch_model_forward, torch_model_print_parameters, torch_model_is_training
  public :: torch_model_delete

  !> An assignment makes an alias, which frees nothing when its variable ends.
  type :: torch_model
    private
    integer(c_int64_t) :: handle = 0
    type(c_ptr) :: owner = c_null_ptr  ! The address of the one variable whose end frees the handle.
  contains
    procedure :: print_parameters => torch_model_print_parameters, is_training => torch_model_is_training
    final :: finalize
  end type torch_model

contains

  !> Takes any file that neurtran's own `load` does.
  recursive subroutine torch_model_load(model, filename, device_type, device_index, requires_grad, is_training)
    type(torch_model), intent(out), target :: model
    character(*), intent(in) :: filename
    integer(c_int), intent(in) :: device_type
    integer(c_int), intent(in), optional :: device_index
    logical, intent(in), optional :: requires_grad, is_training
    type(description), target :: options
    type(c_attribute), target :: attributes(max_attributes)
    character(20) :: device

    if (present(requires_grad)) continue  ! It changes no result, and this module has no call that would need it.
    if (present(is_training)) then
      if (is_training) call abandon("is_training is not supported here; train with the module neurtran")
    end if
    if (device_type /= torch_kCPU .and. device_type /= torch_kCUDA) then
      call abandon("device_type must be torch_kCPU or torch_kCUDA; the module neurtran reaches other GPUs through OpenCL")
    end if
    device = merge("cpu ", "cuda", device_type == torch_kCPU)
    if (device_type == torch_kCUDA .and. present(device_index)) then
      if (device_index /= -1) write (device, "(a, i0)") "cuda:", device_index
    end if
    options = described("options")
    call set_text(options, "device", device)
    call require_success(neurtran_network_load(trim(adjustl(filename))//c_null_char, to_c(options, attributes), model%handle))
    model%owner = c_loc(model%handle)
  end subroutine torch_model_load

  !> Fills the arrays behind `output_tensors` with the model's first results. Any number of threads may call it at once.
  recursive subroutine torch_model_forward(model, input_tensors, output_tensors, requires_grad)
    type(torch_model), intent(in) :: model
    type(torch_tensor), intent(in), target :: input_tensors(:), output_tensors(:)
    logical, intent(in), optional :: requires_grad
    type(c_view) :: x(size(input_tensors)), y(size(output_tensors))
    integer :: i

    if (present(requires_grad)) continue  ! As in `torch_model_load`.
    call require_model(model)
    do i = 1, size(x)
      x(i) = view_of_tensor(input_tensors(i))
    end do
    do i = 1, size(y)  ! Only outputs with names can be left out.
      y(i) = view_of_tensor(output_tensors(i))
      call require_success(neurtran_network_output_name(model%handle, int(i - 1, c_size_t), y(i)%name))
      if (.not. c_associated(y(i)%name)) call abandon("there are more output tensors than the model has results")
    end do
    if (.not. any([(is_among(y(i), x), i=1, size(y))])) then
      if (predicted(model, x, y) == 0) return
    end if
    call forward_through_copies(model, x, y, output_tensors)
  end subroutine torch_model_forward

  !> FTorch copies each result when all are known. So an output may share its array with an input, or have a shape to which the
  !> result broadcasts. The core takes neither, and says here what else is wrong.
  recursive subroutine forward_through_copies(model, x, y, output_tensors)
    type(torch_model), intent(in) :: model
    type(c_view), intent(in) :: x(:), y(:)
    type(torch_tensor), intent(in) :: output_tensors(:)
    type(torch_tensor), target :: results(size(y))
    type(c_view) :: views(size(y))
    integer :: i

    do i = 1, size(y)
      call require_success(neurtran_network_output_shape_for(model%handle, x, size(x, kind=c_size_t), int(i - 1, c_size_t), &
                                                             views(i), c_null_ptr))
      call torch_tensor_zeros(results(i), views(i)%rank, views(i)%extents, output_tensors(i)%get_dtype(), torch_kCPU)
      views(i) = view_of_tensor(results(i))
      views(i)%name = y(i)%name
    end do
    call require_success(predicted(model, x, views))
    do i = 1, size(y)
      if (.not. broadcasts(views(i), y(i))) call require_success(predicted(model, x, y))
      call copy_broadcast(views(i), y(i))
    end do
  end subroutine forward_through_copies

  recursive logical function is_among(view, others)
    type(c_view), intent(in) :: view, others(:)
    integer :: i

    is_among = any([(c_associated(view%data, others(i)%data), i=1, size(others))])
  end function is_among

  recursive logical function broadcasts(from, to)
    type(c_view), intent(in) :: from, to

    broadcasts = from%rank <= to%rank
    if (broadcasts) then
      broadcasts = all(from%extents(:from%rank) == 1 .or. from%extents(:from%rank) == to%extents(to%rank - from%rank + 1:to%rank))
    end if
  end function broadcasts

  recursive integer(c_int32_t) function predicted(model, x, y)
    type(torch_model), intent(in) :: model
    type(c_view), intent(in) :: x(:), y(:)

    predicted = neurtran_network_predict_many(model%handle, x, size(x, kind=c_size_t), y, size(y, kind=c_size_t), c_null_ptr)
  end function predicted

  recursive subroutine torch_model_print_parameters(self)
    class(torch_model), intent(in) :: self
    type(torch_tensor), target :: values
    character(:), allocatable :: name
    type(c_view) :: found
    type(c_ptr) :: address
    integer(c_size_t) :: place

    call require_model(self)
    place = 0
    do
      address = c_null_ptr
      call require_success(neurtran_network_parameter_name(self%handle, place, address))
      if (.not. c_associated(address)) return
      call text_at(address, name)
      call require_success(neurtran_network_parameter_shape(self%handle, name//c_null_char, found))
      call torch_tensor_zeros(values, found%rank, found%extents, torch_kFloat64, torch_kCPU)
      call require_success(neurtran_network_get_parameters(self%handle, view_of_tensor(values), name//c_null_char, c_null_ptr))
      write (output_unit, "(2a)") name, ":"
      call values%print()
      place = place + 1
    end do
  end subroutine torch_model_print_parameters

  recursive logical function torch_model_is_training(self)
    class(torch_model), intent(in) :: self

    call require_model(self)
    torch_model_is_training = .false.
  end function torch_model_is_training

  !> It may be called twice, and on an alias.
  recursive subroutine torch_model_delete(model)
    type(torch_model), intent(inout) :: model

    call neurtran_network_destroy(model%handle)
    model%handle = 0
  end subroutine torch_model_delete

  impure elemental subroutine finalize(model)
    type(torch_model), intent(inout), target :: model

    if (c_associated(model%owner, c_loc(model%handle))) call torch_model_delete(model)
  end subroutine finalize

  recursive subroutine require_model(model)
    type(torch_model), intent(in) :: model

    if (model%handle == 0) call abandon("a model is used that has not been loaded, or has been deleted")
  end subroutine require_model

end module ftorch_model
