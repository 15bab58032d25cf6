  !> Returns the names of the trainable arrays, as "LAYER.ARRAY", in their order in the vector of all the parameters.
  recursive function parameter_names(self, stat, errmsg) result(names)
    class(network), intent(in) :: self
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: names(:)

    call list_names(neurtran_network_parameter_name, self%handle, names, stat, errmsg)
  end function parameter_names

  !> Returns the shape of the parameter array `name`.
  recursive function parameter_shape(self, name, stat, errmsg) result(extents)
    class(network), intent(in) :: self
    character(*), intent(in) :: name
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer, allocatable :: extents(:)

    call shape_of_parameter(self%handle, name, extents, stat, errmsg)
  end function parameter_shape

  !> Writes a table of the layers, by default to `output_unit`.
  recursive subroutine summary(self, unit, stat, errmsg)
    class(network), intent(in) :: self
    class(*), intent(in), optional :: unit
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call write_summary(self%handle, unit, stat, errmsg)
  end subroutine summary

#define SUFFIX r32
#define ELEMENT real(real32)
#include "parameter_array.inc"

#define SUFFIX r64
#define ELEMENT real(real64)
#include "parameter_array.inc"
