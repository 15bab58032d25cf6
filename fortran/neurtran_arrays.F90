!> The arrays of a network's calls: their names, where their samples lie, and the shapes that they need.
module neurtran_arrays
  use, intrinsic :: iso_c_binding, only: c_associated, c_char, c_int32_t, c_int64_t, c_intptr_t, c_loc, c_null_char, &
    c_null_ptr, c_ptr, c_size_t
  use, intrinsic :: iso_fortran_env, only: int32, int64, real32, real64
  use neurtran_abi, only: c_samples, c_view, in_cuda, in_host, in_opencl, max_rank, neurtran_copy, neurtran_keep_text, &
    neurtran_network_input_name, neurtran_network_input_shape, neurtran_network_output_name, neurtran_network_output_shape, &
    neurtran_network_output_shape_for, type_int32, type_names
  use neurtran_descriptions, only: complain, described, description, is_refused, number_in, read_numbers, read_per_axis, &
    set_scalar, set_text
  use neurtran_results, only: refuse, report, text_at
  use neurtran_views, only: is_refused_view, lasting, shape_in, view_of
  implicit none(type, external)
  private
  public :: neurtran_array, neurtran_dataset, device_array, array_in, view_in, views_of, is_dataset, dataset_of, take_names
  public :: call_stream, is_refused_arrays, is_refused_stream, is_refused_views, shape_of_input, shape_of_output
  public :: max_name_length

  integer, parameter :: max_name_length = 255

  !> Refers to an array for an input or output of a network, which is matched by name or, without one, by position in its list.
  !> It copies nothing, so the array must be a `target`, or a plain section of one; `neurtran_copies` takes any other array.
  !> Integers that a model takes as indices count from 0, as in the model. Class labels and the ids of an embedding count from
  !> 1.
  type :: neurtran_array
    private
    type(c_view) :: view
    character(max_name_length + 1, c_char) :: name = c_null_char
    logical :: in_file = .false., is_logical = .false.
    type(description) :: dataset  ! Its path, with its options; or what is wrong with an array on a device.
    type(c_ptr) :: stream = c_null_ptr, paths = c_null_ptr, variables = c_null_ptr
  end type neurtran_array

  !> The one stream or queue of a call's arrays on a device.
  type :: call_stream
    type(c_ptr) :: handle = c_null_ptr
    logical :: is_known = .false.
    integer(c_int64_t) :: network = 0  !< As in `refuse`.
  end type call_stream

  !> Returns a reference to `array`, for the input or output `name`. Without a name, the array is matched by position.
  interface neurtran_array
    module procedure named_r32, named_r64, named_i32, named_i64, named_l32, named_l64
    module procedure unnamed_r32, unnamed_r64, unnamed_i32, unnamed_i64, unnamed_l32, unnamed_l64
  end interface neurtran_array

  !> Returns a `neurtran_array` for a dense array in the host's own device memory: a CUDA pointer, with its `stream` if that is
  !> not the default one, or an OpenCL buffer with its `queue`. `dtype` is "float32", "float64", "int32", "int64", "uint8",
  !> "int8", "float16" or "bfloat16". A call puts its work into the stream, and may return before the work has ended.
  interface device_array
    module procedure on_stream, on_numbered_stream
  end interface device_array

  !> Returns a `neurtran_array` for variables of NetCDF or HDF5 files, which are read a part at a time. `path` is a file, a
  !> pattern such as "day*.nc", or a list of those. `variable` is one name, or several to join; it defaults to the variables
  !> that the network was trained on. `sample_dims` names the dimensions that count samples, and `skip_missing` leaves out the
  !> samples with a missing input. It takes `count` samples, starting at `first`, which counts from 1. `fill` replaces missing
  !> values. Class labels count from `origin`, by default 0.
  interface neurtran_dataset
    module procedure dataset_in_file, dataset_in_files
  end interface neurtran_dataset

contains

  recursive function on_stream(pointer, shape, dtype, stream, queue, name) result(array)
    type(c_ptr), intent(in) :: pointer
    class(*), intent(in) :: shape(..)
    character(*), intent(in) :: dtype
    type(c_ptr), intent(in), optional :: stream, queue
    character(*), intent(in), optional :: name
    type(neurtran_array) :: array
    real(real64), allocatable :: extents(:)
    integer :: axes

    allocate (extents(size(shape)))
    call read_per_axis(array%dataset, "shape", shape, extents)
    axes = min(size(shape), max_rank)  ! The core refuses more.
    array%view%data = pointer
    array%view%rank = int(size(shape), c_int32_t)
    array%view%extents(:axes) = int(min(extents(:axes), 2.0_real64**62), c_int64_t)
    array%view%element_type = findloc(type_names == adjustl(dtype), .true., dim=1, kind=c_int32_t)
    array%view%device = merge(in_opencl, in_cuda, present(queue))
    if (array%view%element_type == 0) call complain(array%dataset, "there is no dtype '"//trim(dtype)//"'")
    if (present(stream) .and. present(queue)) call complain(array%dataset, "stream is for CUDA and queue for OpenCL: give one")
    if (present(stream)) array%stream = stream
    if (present(queue)) array%stream = queue
    if (present(name)) array%name = trim(name)//c_null_char
    array%name(len(array%name):) = c_null_char
  end function on_stream

  recursive function on_numbered_stream(pointer, shape, dtype, stream, name) result(array)
    type(c_ptr), intent(in) :: pointer
    class(*), intent(in) :: shape(..)
    character(*), intent(in) :: dtype
    integer(c_intptr_t), intent(in) :: stream
    character(*), intent(in), optional :: name
    type(neurtran_array) :: array

    array = on_stream(pointer, shape, dtype, transfer(stream, c_null_ptr), name=name)
  end function on_numbered_stream

  recursive function dataset_in_files(path, variable, name, fill, first, count, origin, sample_dims, skip_missing) result(samples)
    character(*), intent(in) :: path(:)
    character(*), intent(in), optional :: variable, name, sample_dims
    class(*), intent(in), optional :: fill, first, count, origin, skip_missing
    type(neurtran_array) :: samples
    character(:), allocatable :: lines
    integer :: i

    lines = ""
    do i = 1, size(path)
      if (path(i) /= "") lines = lines//trim(path(i))//new_line("a")
    end do
    samples = dataset_in_file("", variable, name, fill, first, count, origin, sample_dims, skip_missing)
    if (lines == "") call complain(samples%dataset, "the list of files is empty")
    call keep(lines, samples%paths, samples%dataset)
  end function dataset_in_files

  !> The core holds what is too long for a `neurtran_array`, which has a fixed size.
  recursive subroutine keep(text, address, dataset)
    character(*), intent(in) :: text
    type(c_ptr), intent(inout) :: address
    type(description), intent(inout) :: dataset

    if (neurtran_keep_text(text//c_null_char, address) /= 0) call complain(dataset, "there is no memory for its names")
  end subroutine keep

  recursive function dataset_in_file(path, variable, name, fill, first, count, origin, sample_dims, skip_missing) result(samples)
    character(*), intent(in) :: path
    character(*), intent(in), optional :: variable, name, sample_dims
    class(*), intent(in), optional :: fill, first, count, origin, skip_missing
    type(neurtran_array) :: samples
    real(real64) :: place

    samples%in_file = .true.
    samples%dataset = described(path)
    if (present(variable)) call keep(trim(variable), samples%variables, samples%dataset)
    call set_text(samples%dataset, "sample_dims", sample_dims)
    call set_scalar(samples%dataset, "skip_missing", skip_missing)
    call set_text(samples%dataset, "name", name)
    call set_scalar(samples%dataset, "fill", fill)
    call set_scalar(samples%dataset, "count", count)
    call set_scalar(samples%dataset, "origin", origin)
    if (.not. present(first)) return
    place = number_in(samples%dataset, "first", first)
    if (place < 1) call complain(samples%dataset, "first counts from 1")
    call set_scalar(samples%dataset, "first", place - 1)
  end function dataset_in_file

  recursive function array_in(view, name, is_logical) result(array)
    type(c_view), intent(in) :: view
    character(*), intent(in), optional :: name
    logical, intent(in), optional :: is_logical
    type(neurtran_array) :: array

    array%view = view
    if (present(name)) array%name = trim(name)//c_null_char
    array%name(len(array%name):) = c_null_char
    if (present(is_logical)) array%is_logical = is_logical
    if (array%is_logical) array%view%origin = 0
  end function array_in

  !> Without the name.
  recursive type(c_view) function view_in(array)
    type(neurtran_array), intent(in) :: array

    view_in = array%view
  end function view_in

  elemental logical function is_dataset(array)
    type(neurtran_array), intent(in) :: array

    is_dataset = array%in_file
  end function is_dataset

  recursive function dataset_of(array) result(dataset)
    type(neurtran_array), intent(in), target :: array
    type(description), pointer :: dataset

    dataset => array%dataset
  end function dataset_of

  !> Puts the names of a dataset's variables into `entry`, and those of its files if it has a list of them.
  recursive subroutine take_names(array, entry)
    type(neurtran_array), intent(in), target :: array
    type(c_samples), intent(inout) :: entry

    entry%variable = c_loc(array%name(1:1))
    if (c_associated(array%variables)) entry%variable = array%variables
    if (c_associated(array%paths)) entry%path = array%paths
  end subroutine take_names

  !> Notes the stream of those arrays that lie on a device, unless one of them is ill made or has another.
  recursive logical function is_refused_stream(arrays, stream, stat, errmsg)
    type(neurtran_array), intent(in) :: arrays(:)
    type(call_stream), intent(inout) :: stream
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer :: i

    is_refused_stream = .true.
    do i = 1, size(arrays)
      if (arrays(i)%view%device == in_host) cycle
      if (is_refused(arrays(i)%dataset, "device_array", stat, errmsg, stream%network)) return
      if (stream%is_known .and. transfer(stream%handle, 0_c_intptr_t) /= transfer(arrays(i)%stream, 0_c_intptr_t)) then
        call refuse("the device arrays of a call must have one stream or queue", stat, errmsg, stream%network)
        return
      end if
      stream%handle = arrays(i)%stream
      stream%is_known = .true.
    end do
    is_refused_stream = .false.
  end function is_refused_stream

  !> The same for a call that takes no dataset.
  recursive logical function is_refused_arrays(arrays, stream, stat, errmsg)
    type(neurtran_array), intent(in) :: arrays(:)
    type(call_stream), intent(inout) :: stream
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg

    is_refused_arrays = any(arrays%in_file)
    if (is_refused_arrays) then
      call refuse("this call needs arrays in memory, but has a neurtran_dataset", stat, errmsg, stream%network)
    else
      is_refused_arrays = is_refused_stream(arrays, stream, stat, errmsg)
    end if
  end function is_refused_arrays

  !> The views point to the names in `arrays`. For arrays that a call reads as numbers, they may also point into `truths`.
  recursive subroutine views_of(arrays, views, truths)
    type(neurtran_array), intent(in), target :: arrays(:)
    type(c_view), intent(out) :: views(:)
    integer(int32), allocatable, intent(out), optional, target :: truths(:)
    integer :: i

    do i = 1, size(arrays)
      views(i) = arrays(i)%view
      views(i)%name = c_loc(arrays(i)%name(1:1))
    end do
    if (transfer(.true._int32, 0_int32) == 1 .or. .not. present(truths)) return
    if (any(arrays%is_logical)) call copy_truths(views, arrays%is_logical, truths)
  end subroutine views_of

  !> Intel's compiler stores true as -1, where a target or a weight needs 1. This points the views that `are_logical` at
  !> copies that hold 0 and 1.
  recursive subroutine copy_truths(views, are_logical, truths)
    type(c_view), intent(inout) :: views(:)
    logical, intent(in) :: are_logical(:)
    integer(int32), allocatable, intent(out), target :: truths(:)
    type(c_view) :: dense
    integer(int64) :: sizes(size(views))
    integer :: i

    do i = 1, size(views)
      sizes(i) = merge(product(max(0_int64, views(i)%extents(:min(views(i)%rank, max_rank)))), 0_int64, are_logical(i))
    end do
    allocate (truths(sum(sizes)), source=0_int32)
    do i = 1, size(views)
      if (sizes(i) == 0) cycle
      dense = views(i)
      dense%data = c_loc(truths(sum(sizes(:i - 1)) + 1))
      dense%element_type = type_int32
      dense%strides = 0
      if (neurtran_copy(views(i), dense) == 0) views(i) = dense  ! Otherwise the call reports what is wrong with the array.
    end do
    truths(:) = iand(truths, 1_int32)
  end subroutine copy_truths

  !> Passes the option `batch_first` on to the views, unless it is no logical or an array cannot be reached.
  recursive logical function is_refused_views(views, batch_first, stat, errmsg, network)
    type(c_view), intent(inout) :: views(:)
    class(*), intent(in), optional :: batch_first
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int64_t), intent(in), optional :: network

    is_refused_views = is_refused_view(views, stat, errmsg, network)
    if (is_refused_views .or. .not. present(batch_first)) return
    select type (batch_first)
    type is (logical(int32))
      views%samples_last = merge(1_c_int32_t, 0_c_int32_t, batch_first)
    type is (logical(int64))
      views%samples_last = merge(1_c_int32_t, 0_c_int32_t, batch_first)
    class default
      is_refused_views = .true.
      call refuse("batch_first must be a logical", stat, errmsg, network)
    end select
  end function is_refused_views

  !> Finds the place of an input or output, or reports that there is none.
  recursive logical function is_found(handle, is_input, name, place, stat, errmsg)
    integer(c_int64_t), intent(in) :: handle
    logical, intent(in) :: is_input
    character(*), intent(in), optional :: name
    integer(c_size_t), intent(out) :: place
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: text, names
    type(c_ptr) :: address
    integer(c_int32_t) :: status

    place = 0
    is_found = .true.
    if (.not. present(name)) return
    names = ""
    do
      address = c_null_ptr
      if (is_input) then
        status = neurtran_network_input_name(handle, place, address)
      else
        status = neurtran_network_output_name(handle, place, address)
      end if
      if (status /= 0) return  ! The call for the shape fails in the same way.
      if (.not. c_associated(address)) exit
      call text_at(address, text)
      if (text == name) return
      names = names//", '"//text//"'"
      place = place + 1
    end do
    is_found = .false.
    call refuse("the network has no "//trim(merge("input ", "output", is_input))//" '"//trim(name)//"', but only"//names(2:), &
                stat, errmsg)
  end function is_found

  recursive subroutine shape_of_input(handle, name, extents, stat, errmsg)
    integer(c_int64_t), intent(in) :: handle
    character(*), intent(in), optional :: name
    integer, allocatable, intent(out) :: extents(:)
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_view) :: sample
    integer(c_size_t) :: place

    if (is_found(handle, .true., name, place, stat, errmsg)) then
      call report(neurtran_network_input_shape(handle, place, sample), stat, errmsg)
    end if
    extents = shape_in(sample)
  end subroutine shape_of_input

  recursive subroutine shape_of_output(handle, name, for_shape, for_inputs, batch_first, extents, stat, errmsg)
    integer(c_int64_t), intent(in) :: handle
    character(*), intent(in), optional :: name
    class(*), intent(in), optional :: for_shape(..), batch_first
    type(neurtran_array), intent(in), optional, target :: for_inputs(:)
    integer, allocatable, intent(out) :: extents(:)
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_view), allocatable :: views(:)
    type(c_view) :: found
    type(call_stream) :: stream
    type(description) :: options
    real(real64), allocatable :: given(:)
    integer(c_size_t) :: place
    integer :: axis

    allocate (extents(0))
    if (.not. is_found(handle, .false., name, place, stat, errmsg)) return
    options = described("options")
    if (present(for_inputs)) then
      if (present(for_shape)) call complain(options, "for_shape and for_inputs cannot be given together")
      if (is_refused_arrays(for_inputs, stream, stat, errmsg)) return
      allocate (views(size(for_inputs)))
      call views_of(for_inputs, views)
    else if (present(for_shape)) then
      allocate (views(1))
      views(1)%rank = int(size(for_shape), c_int32_t)
      call read_numbers(options, "for_shape", for_shape, given)
      do axis = 1, min(max_rank, size(given))
        views(1)%extents(axis) = int(given(size(given) + 1 - axis), c_int64_t)
      end do
    end if
    if (is_refused(options, "output_shape", stat, errmsg)) return
    if (allocated(views)) then
      if (is_refused_views(views, batch_first, stat, errmsg)) return
      call report(neurtran_network_output_shape_for(handle, views, size(views, kind=c_size_t), place, found, stream%handle), &
                  stat, errmsg)
    else
      call report(neurtran_network_output_shape(handle, place, found), stat, errmsg)
    end if
    extents = shape_in(found)
  end subroutine shape_of_output

  ! A pointer that is `intent(in)` takes any array that is a target, and the compiler refuses any other.
#define PROCEDURES "named_array.inc"
#include "element_kinds.inc"

end module neurtran_arrays
