!> The arrays and datasets of a call that trains, on their way to the core.
module neurtran_examples
  use, intrinsic :: iso_c_binding, only: c_loc, c_size_t
  use, intrinsic :: iso_fortran_env, only: int32
  use neurtran_abi, only: c_attribute, c_data, c_description, c_list, c_samples, c_view
  use neurtran_arrays, only: call_stream, dataset_of, is_dataset, is_refused_views, is_refused_stream, neurtran_array, &
    take_names, views_of
  use neurtran_descriptions, only: is_refused, max_attributes, to_c
  implicit none(type, external)
  private
  public :: examples, gather, complaint_length

  integer, parameter :: complaint_length = 240

  type :: array_list
    type(neurtran_array), allocatable :: arrays(:)
    type(c_view), allocatable :: views(:)
    type(c_samples), allocatable :: entries(:)
    type(c_description), allocatable :: datasets(:)
    type(c_attribute), allocatable :: attributes(:, :)
    integer(int32), allocatable :: truths(:)
  end type array_list

  !> `c` points into the lists, so a variable of this type must be a target, and stay where it is.
  type :: examples
    type(c_data) :: c
    type(array_list) :: x, y, weights, mask, outputs
    type(call_stream) :: stream
    character(complaint_length) :: complaint = ""
  end type examples

contains

  !> Each argument after `batch_first` is one array or a list. What is wrong with them goes into `self%complaint`.
  recursive subroutine gather(self, batch_first, x, y, weights, mask, outputs)
    type(examples), intent(inout), target :: self
    class(*), intent(in), optional :: batch_first
    type(neurtran_array), intent(in), optional :: x(..), y(..), weights(..), mask(..), outputs(..)
    type(c_list) :: unused

    if (present(x)) call take(self%x, x, batch_first, self%c%x, self%stream, self%complaint)
    if (present(y)) call take(self%y, y, batch_first, self%c%y, self%stream, self%complaint)
    if (present(weights)) call take(self%weights, weights, batch_first, self%c%weights, self%stream, self%complaint)
    if (present(mask)) call take(self%mask, mask, batch_first, self%c%mask, self%stream, self%complaint)
    if (present(outputs)) then
      call take(self%outputs, outputs, batch_first, unused, self%stream, self%complaint, are_results=.true.)
      if (any(is_dataset(self%outputs%arrays))) self%complaint = "outputs cannot be datasets"
    else
      allocate (self%outputs%views(0))
    end if
  end subroutine gather

  recursive subroutine take(list, given, batch_first, c, stream, complaint, are_results)
    type(array_list), intent(inout), target :: list
    type(neurtran_array), intent(in) :: given(..)
    class(*), intent(in), optional :: batch_first
    type(c_list), intent(inout) :: c
    type(call_stream), intent(inout) :: stream
    character(*), intent(inout) :: complaint
    logical, intent(in), optional :: are_results
    integer :: i, length, stat

    length = merge(size(given), 0, rank(given) <= 1)
    allocate (list%arrays(length), list%views(length), list%entries(length))
    select rank (given)
    rank (0)
      list%arrays(1) = given
    rank (1)
      list%arrays(:) = given
    rank default
      complaint = "a list of neurtran_array must have one axis"
    end select
    if (present(are_results)) then
      call views_of(list%arrays, list%views)
    else
      call views_of(list%arrays, list%views, list%truths)
    end if
    if (is_refused_stream(list%arrays, stream, stat, complaint)) return
    if (is_refused_views(list%views, batch_first, stat, complaint)) return
    if (any(is_dataset(list%arrays))) allocate (list%datasets(length), list%attributes(max_attributes, length))
    do i = 1, length
      if (is_dataset(list%arrays(i))) then
        if (is_refused(dataset_of(list%arrays(i)), "neurtran_dataset", stat, complaint)) return
        list%datasets(i) = to_c(dataset_of(list%arrays(i)), list%attributes(:, i))
        list%entries(i)%path = list%datasets(i)%name
        call take_names(list%arrays(i), list%entries(i))
        list%entries(i)%options = c_loc(list%datasets(i))
      else
        list%entries(i)%array = c_loc(list%views(i))
      end if
    end do
    if (length > 0) c%entries = c_loc(list%entries)
    c%count = int(length, c_size_t)
  end subroutine take

end module neurtran_examples
