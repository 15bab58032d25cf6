  ! The procedures of `neurtran_networks` that tell what a network is like.

  !> Returns the names of the inputs, in the order in which arrays are matched by position.
  recursive function input_names(self, stat, errmsg) result(names)
    class(network), intent(in) :: self
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: names(:)

    call list_names(neurtran_network_input_name, self%handle, names, stat, errmsg)
  end function input_names

  !> Returns the names of the outputs, in the order in which arrays are matched by position.
  recursive function output_names(self, stat, errmsg) result(names)
    class(network), intent(in) :: self
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: names(:)

    call list_names(neurtran_network_output_name, self%handle, names, stat, errmsg)
  end function output_names

  !> Returns the shape of one sample of the input `name`, by default the first. A free extent is -1.
  recursive function input_shape(self, name, stat, errmsg) result(extents)
    class(network), intent(in) :: self
    character(*), intent(in), optional :: name
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer, allocatable :: extents(:)

    call shape_of_input(self%handle, name, extents, stat, errmsg)
  end function input_shape

  !> Returns the shape of one sample of the output `name`, by default the first. Given the shape `for_shape` of the only input
  !> array, or the inputs `for_inputs` or `for_copies`, it returns the shape of the array that `predict` fills for them.
  recursive function output_shape(self, name, for_shape, for_inputs, batch_first, stat, errmsg, for_copies) result(extents)
    class(network), intent(in) :: self
    character(*), intent(in), optional :: name
    class(*), intent(in), optional :: for_shape(..), batch_first
    type(neurtran_array), intent(in), optional, target :: for_inputs(:)
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(neurtran_copies), intent(in), optional, target :: for_copies
    integer, allocatable :: extents(:)

    if (.not. present(for_copies)) then
      call shape_of_output(self%handle, name, for_shape, for_inputs, batch_first, extents, stat, errmsg)
    else if (present(for_shape) .or. present(for_inputs)) then
      allocate (extents(0))
      call refuse("output_shape: for_copies cannot be given with for_shape or for_inputs", stat, errmsg)
    else
      call shape_of_output(self%handle, name, for_shape, arrays_in(for_copies), batch_first, extents, stat, errmsg)
    end if
  end function output_shape

  !> Returns the length of the vector of all the parameters.
  recursive function parameter_count(self, stat, errmsg) result(count)
    class(network), intent(in) :: self
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(int64) :: count

    count = 0
    call report(neurtran_network_parameter_count(self%handle, count), stat, errmsg)
  end function parameter_count

  !> Returns the name of the network's device, such as "cpu" or "cuda:0".
  recursive function device_name(self, stat, errmsg) result(name)
    class(network), intent(in) :: self
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: name

    call read_device(self%handle, name, stat, errmsg)
  end function device_name

  !> Finds the halo that the network needs on a field of the extents `field`, for a host that exchanges its own halos. Along
  !> each axis, a subdomain needs `halo` cells on each side, and its boundaries must lie at multiples of `multiple`.
  recursive subroutine reach(self, field, halo, multiple, stat, errmsg)
    class(network), intent(in) :: self
    class(*), intent(in) :: field(:)
    class(*), intent(inout) :: halo(:)
    class(*), intent(inout), optional :: multiple(:), stat
    character(*), intent(inout), optional :: errmsg

    call find_reach(self%handle, field, halo, multiple, stat, errmsg)
  end subroutine reach
