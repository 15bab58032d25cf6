!> The pooling layers. Their options for each axis are as for the other layers, and the stride is the kernel unless
!> given. In a network, the layout is that of the layer before.
!>
!> `mode` is "max", "average" or "sum". An average counts the padding only if `count_include_pad` is true. `edges` says
!> what lies in the padding: "none", "periodic", "reflect" or "replicate", for all the axes or for each, as in
!> "periodic none".
module neurtran_pooling_layers
  use neurtran_descriptions, only: complain, description, set_per_axis, set_scalar, set_text
  use neurtran_layers, only: description_of, layer_from, named, neurtran_layer, windowed
  implicit none(type, external)
  private
  public :: maxpool1d, maxpool2d, maxpool3d, avgpool1d, avgpool2d, avgpool3d, window_pool, adaptive_pool, global_pool

contains

  function maxpool1d(kernel, stride, padding, padding_after, dilation, ceil_mode, edges, layout, name) result(layer)
    class(*), intent(in) :: kernel(..)
    class(*), intent(in), optional :: stride(..), padding(..), padding_after(..), dilation(..), ceil_mode
    character(*), intent(in), optional :: edges, layout, name
    type(neurtran_layer) :: layer

    layer = pooling("max", 1, kernel, stride, padding, padding_after, dilation, ceil_mode, edges, layout, name)
  end function maxpool1d

  function maxpool2d(kernel, stride, padding, padding_after, dilation, ceil_mode, edges, layout, name) result(layer)
    class(*), intent(in) :: kernel(..)
    class(*), intent(in), optional :: stride(..), padding(..), padding_after(..), dilation(..), ceil_mode
    character(*), intent(in), optional :: edges, layout, name
    type(neurtran_layer) :: layer

    layer = pooling("max", 2, kernel, stride, padding, padding_after, dilation, ceil_mode, edges, layout, name)
  end function maxpool2d

  function maxpool3d(kernel, stride, padding, padding_after, dilation, ceil_mode, edges, layout, name) result(layer)
    class(*), intent(in) :: kernel(..)
    class(*), intent(in), optional :: stride(..), padding(..), padding_after(..), dilation(..), ceil_mode
    character(*), intent(in), optional :: edges, layout, name
    type(neurtran_layer) :: layer

    layer = pooling("max", 3, kernel, stride, padding, padding_after, dilation, ceil_mode, edges, layout, name)
  end function maxpool3d

  function avgpool1d(kernel, stride, padding, padding_after, dilation, ceil_mode, count_include_pad, edges, layout, name) &
    result(layer)
    class(*), intent(in) :: kernel(..)
    class(*), intent(in), optional :: stride(..), padding(..), padding_after(..), dilation(..), ceil_mode, count_include_pad
    character(*), intent(in), optional :: edges, layout, name
    type(neurtran_layer) :: layer

    layer = pooling("average", 1, kernel, stride, padding, padding_after, dilation, ceil_mode, edges, layout, name, &
                    count_include_pad)
  end function avgpool1d

  function avgpool2d(kernel, stride, padding, padding_after, dilation, ceil_mode, count_include_pad, edges, layout, name) &
    result(layer)
    class(*), intent(in) :: kernel(..)
    class(*), intent(in), optional :: stride(..), padding(..), padding_after(..), dilation(..), ceil_mode, count_include_pad
    character(*), intent(in), optional :: edges, layout, name
    type(neurtran_layer) :: layer

    layer = pooling("average", 2, kernel, stride, padding, padding_after, dilation, ceil_mode, edges, layout, name, &
                    count_include_pad)
  end function avgpool2d

  function avgpool3d(kernel, stride, padding, padding_after, dilation, ceil_mode, count_include_pad, edges, layout, name) &
    result(layer)
    class(*), intent(in) :: kernel(..)
    class(*), intent(in), optional :: stride(..), padding(..), padding_after(..), dilation(..), ceil_mode, count_include_pad
    character(*), intent(in), optional :: edges, layout, name
    type(neurtran_layer) :: layer

    layer = pooling("average", 3, kernel, stride, padding, padding_after, dilation, ceil_mode, edges, layout, name, &
                    count_include_pad)
  end function avgpool3d

  !> A pooling with as many axes as `kernel` has numbers.
  function window_pool(mode, kernel, stride, padding, padding_after, dilation, ceil_mode, count_include_pad, edges, layout, &
                       name) result(layer)
    character(*), intent(in) :: mode
    class(*), intent(in) :: kernel(..)
    class(*), intent(in), optional :: stride(..), padding(..), padding_after(..), dilation(..), ceil_mode, count_include_pad
    character(*), intent(in), optional :: edges, layout, name
    type(neurtran_layer) :: layer

    layer = pooling(mode, size(kernel), kernel, stride, padding, padding_after, dilation, ceil_mode, edges, layout, name, &
                    count_include_pad)
  end function window_pool

  !> Divides the spatial axes as evenly as it can into windows, so that the output has the given spatial extents.
  function adaptive_pool(mode, output_shape, layout, name) result(layer)
    character(*), intent(in) :: mode
    class(*), intent(in) :: output_shape(..)
    character(*), intent(in), optional :: layout, name
    type(neurtran_layer) :: layer
    type(description) :: built

    built = finished(named(op_type_of(mode), name), mode, layout)
    call set_per_axis(built, "output_shape", size(output_shape), output_shape)
    layer = layer_from(built)
  end function adaptive_pool

  !> Pools every spatial axis to the extent 1.
  function global_pool(mode, layout, name) result(layer)
    character(*), intent(in) :: mode
    character(*), intent(in), optional :: layout, name
    type(neurtran_layer) :: layer

    layer = layer_from(finished(named("Global"//op_type_of(mode), name), mode, layout))
  end function global_pool

  function pooling(mode, axes, kernel, stride, padding, padding_after, dilation, ceil_mode, edges, layout, name, &
                   count_include_pad) result(layer)
    character(*), intent(in) :: mode
    integer, intent(in) :: axes
    class(*), intent(in) :: kernel(..)
    class(*), intent(in), optional :: stride(..), padding(..), padding_after(..), dilation(..), ceil_mode, count_include_pad
    character(*), intent(in), optional :: edges, layout, name
    type(neurtran_layer) :: layer
    type(description) :: built

    built = finished(windowed(op_type_of(mode), axes, kernel, stride, padding, padding_after, dilation, name), mode, layout)
    if (.not. present(stride)) call set_per_axis(built, "strides", axes, kernel)
    call set_scalar(built, "ceil_mode", ceil_mode)
    call set_scalar(built, "count_include_pad", count_include_pad)
    if (present(edges)) call set_text(built, "edges", words_reversed(edges))
    layer = layer_from(built)
  end function pooling

  function finished(layer, mode, layout) result(built)
    type(neurtran_layer), intent(in) :: layer
    character(*), intent(in) :: mode
    character(*), intent(in), optional :: layout
    type(description) :: built

    built = description_of(layer)
    if (op_type_of(mode) == "") call complain(built, "the mode must be max, average or sum, but is '"//trim(mode)//"'")
    call set_text(built, "layout", layout)
  end function finished

  !> Blank for a mode that does not exist.
  pure function op_type_of(mode) result(op_type)
    character(*), intent(in) :: mode
    character(11) :: op_type

    select case (adjustl(mode))
    case ("max", "Max", "MAX")
      op_type = "MaxPool"
    case ("average", "Average", "AVERAGE")
      op_type = "AveragePool"
    case ("sum", "Sum", "SUM")
      op_type = "SumPool"
    case default
      op_type = ""
    end select
  end function op_type_of

  !> From Fortran's order of the axes to the core's.
  pure function words_reversed(text) result(reversed)
    character(*), intent(in) :: text
    character(len(text)) :: reversed
    integer :: first, last

    reversed = ""
    last = len(text)
    do while (last > 0)
      first = scan(text(:last), " ,"//achar(9), back=.true.) + 1
      reversed(len(text) - last + 1:len(text) - first + 1) = text(first:last)
      last = first - 2
    end do
  end function words_reversed

end module neurtran_pooling_layers
