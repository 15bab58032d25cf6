!> The pooling layers. Their options for each axis are as for the other layers, and the stride is the kernel unless
!> given. In a network, the layout is that of the layer before.
!>
!> `mode` is "max", "average", "sum", "lp" or "rms", and `p` is the exponent of "lp", 2 by default. An average counts the
!> padding only if `count_include_pad` is true. `edges` says what lies in the padding: "none", "periodic", "reflect" or
!> "replicate", for all the axes or for each, as in "periodic none".
module neurtran_pooling_layers
  use neurtran_descriptions, only: complain, description, set_per_axis, set_scalar, set_text
  use neurtran_layers, only: description_of, layer_from, named, neurtran_layer, set_edges, windowed
  implicit none(type, external)
  private
  public :: maxpool1d, maxpool2d, maxpool3d, avgpool1d, avgpool2d, avgpool3d, window_pool, adaptive_pool, global_pool
  public :: onnx_pool, quantized_pool, max_unpool

contains

  recursive function maxpool1d(kernel, stride, padding, padding_after, dilation, ceil_mode, edges, layout, name) result(layer)
    class(*), intent(in) :: kernel(..)
    class(*), intent(in), optional :: stride(..), padding(..), padding_after(..), dilation(..), ceil_mode
    character(*), intent(in), optional :: edges, layout, name
    type(neurtran_layer) :: layer

    layer = pooling("max", 1, kernel, stride, padding, padding_after, dilation, ceil_mode, edges, layout, name)
  end function maxpool1d

  recursive function maxpool2d(kernel, stride, padding, padding_after, dilation, ceil_mode, edges, layout, name) result(layer)
    class(*), intent(in) :: kernel(..)
    class(*), intent(in), optional :: stride(..), padding(..), padding_after(..), dilation(..), ceil_mode
    character(*), intent(in), optional :: edges, layout, name
    type(neurtran_layer) :: layer

    layer = pooling("max", 2, kernel, stride, padding, padding_after, dilation, ceil_mode, edges, layout, name)
  end function maxpool2d

  recursive function maxpool3d(kernel, stride, padding, padding_after, dilation, ceil_mode, edges, layout, name) result(layer)
    class(*), intent(in) :: kernel(..)
    class(*), intent(in), optional :: stride(..), padding(..), padding_after(..), dilation(..), ceil_mode
    character(*), intent(in), optional :: edges, layout, name
    type(neurtran_layer) :: layer

    layer = pooling("max", 3, kernel, stride, padding, padding_after, dilation, ceil_mode, edges, layout, name)
  end function maxpool3d

  recursive function avgpool1d(kernel, stride, padding, padding_after, dilation, ceil_mode, count_include_pad, edges, layout, &
                               name) result(layer)
    class(*), intent(in) :: kernel(..)
    class(*), intent(in), optional :: stride(..), padding(..), padding_after(..), dilation(..), ceil_mode, count_include_pad
    character(*), intent(in), optional :: edges, layout, name
    type(neurtran_layer) :: layer

    layer = pooling("average", 1, kernel, stride, padding, padding_after, dilation, ceil_mode, edges, layout, name, &
                    count_include_pad)
  end function avgpool1d

  recursive function avgpool2d(kernel, stride, padding, padding_after, dilation, ceil_mode, count_include_pad, edges, layout, &
                               name) result(layer)
    class(*), intent(in) :: kernel(..)
    class(*), intent(in), optional :: stride(..), padding(..), padding_after(..), dilation(..), ceil_mode, count_include_pad
    character(*), intent(in), optional :: edges, layout, name
    type(neurtran_layer) :: layer

    layer = pooling("average", 2, kernel, stride, padding, padding_after, dilation, ceil_mode, edges, layout, name, &
                    count_include_pad)
  end function avgpool2d

  recursive function avgpool3d(kernel, stride, padding, padding_after, dilation, ceil_mode, count_include_pad, edges, layout, &
                               name) result(layer)
    class(*), intent(in) :: kernel(..)
    class(*), intent(in), optional :: stride(..), padding(..), padding_after(..), dilation(..), ceil_mode, count_include_pad
    character(*), intent(in), optional :: edges, layout, name
    type(neurtran_layer) :: layer

    layer = pooling("average", 3, kernel, stride, padding, padding_after, dilation, ceil_mode, edges, layout, name, &
                    count_include_pad)
  end function avgpool3d

  !> A pooling with as many axes as `kernel` has numbers.
  recursive function window_pool(mode, kernel, stride, padding, padding_after, dilation, ceil_mode, count_include_pad, edges, &
                                 p, layout, name) result(layer)
    character(*), intent(in) :: mode
    class(*), intent(in) :: kernel(..)
    class(*), intent(in), optional :: stride(..), padding(..), padding_after(..), dilation(..), ceil_mode, count_include_pad, p
    character(*), intent(in), optional :: edges, layout, name
    type(neurtran_layer) :: layer

    layer = layer_from(finished(pooling(mode, size(kernel), kernel, stride, padding, padding_after, dilation, ceil_mode, edges, &
                                        layout, name, count_include_pad), p=p))
  end function window_pool

  !> Divides the spatial axes as evenly as it can into windows, so that the output has the given spatial extents.
  recursive function adaptive_pool(mode, output_shape, p, layout, name) result(layer)
    character(*), intent(in) :: mode
    class(*), intent(in) :: output_shape(..)
    class(*), intent(in), optional :: p
    character(*), intent(in), optional :: layout, name
    type(neurtran_layer) :: layer
    type(description) :: built

    built = finished(named(op_type_of(mode), name), layout, p)
    call set_per_axis(built, "output_shape", size(output_shape), output_shape)
    layer = layer_from(built)
  end function adaptive_pool

  !> Pools every spatial axis to the extent 1. On its own too, it takes an array to have an axis of channels and one of
  !> samples. For a field that lacks them, use `adaptive_pool(mode, [1, 1])`.
  recursive function global_pool(mode, p, layout, name) result(layer)
    character(*), intent(in) :: mode
    class(*), intent(in), optional :: p
    character(*), intent(in), optional :: layout, name
    type(neurtran_layer) :: layer

    layer = layer_from(finished(named("Global"//op_type_of(mode), name), layout, p))
  end function global_pool

  !> A pooling from an ONNX node: its operator, and its attributes as `names` with `texts`, such as "kernel_shape" with
  !> "3 3 2". The texts keep ONNX's order of the axes. Left out, the kernel is 2, the stride 1 and the pads 0. Pooling has
  !> no use for `initializers`, and warns of them.
  recursive function onnx_pool(op_type, names, texts, initializers, layout, name) result(layer)
    character(*), intent(in) :: op_type
    character(*), intent(in), optional :: names(:), texts(:), initializers(:), layout, name
    type(neurtran_layer) :: layer
    type(description) :: built
    character(:), allocatable :: list
    integer :: i

    built = finished(named(trim(adjustl(op_type)), name), layout)
    if (length(names) /= length(texts)) call complain(built, "names and texts must have the same size")
    do i = 1, min(length(names), length(texts))
      call set_text(built, names(i), texts(i))
    end do
    list = ""
    do i = 1, length(initializers)
      list = list//", "//trim(initializers(i))
    end do
    if (list /= "") call set_text(built, "initializers", list(3:))
    layer = layer_from(built)
  end function onnx_pool

  !> `pooling` for uint8 or int8, where `q` stands for `scale*(q - zero_point)`. Left out, the input has 1 and 0, and the
  !> output the same as the input.
  recursive function quantized_pool(pooling, x_scale, x_zero_point, y_scale, y_zero_point) result(layer)
    type(neurtran_layer), intent(in) :: pooling
    class(*), intent(in), optional :: x_scale, x_zero_point, y_scale, y_zero_point
    type(neurtran_layer) :: layer
    type(description) :: built

    built = description_of(pooling)
    call set_scalar(built, "x_scale", x_scale)
    call set_scalar(built, "x_zero_point", x_zero_point)
    call set_scalar(built, "y_scale", y_scale)
    call set_scalar(built, "y_zero_point", y_zero_point)
    layer = layer_from(built)
  end function quantized_pool

  !> Puts each value where the max pooling of the name `pooling` found its maximum, and zeros elsewhere.
  recursive function max_unpool(pooling, name) result(layer)
    character(*), intent(in) :: pooling
    character(*), intent(in), optional :: name
    type(neurtran_layer) :: layer
    type(description) :: built

    built = description_of(named("MaxUnpool", name))
    call set_text(built, "pooling", pooling)
    layer = layer_from(built)
  end function max_unpool

  recursive function pooling(mode, axes, kernel, stride, padding, padding_after, dilation, ceil_mode, edges, layout, name, &
                             count_include_pad) result(layer)
    character(*), intent(in) :: mode
    integer, intent(in) :: axes
    class(*), intent(in) :: kernel(..)
    class(*), intent(in), optional :: stride(..), padding(..), padding_after(..), dilation(..), ceil_mode, count_include_pad
    character(*), intent(in), optional :: edges, layout, name
    type(neurtran_layer) :: layer
    type(description) :: built

    built = finished(windowed(op_type_of(mode), axes, kernel, stride, padding, padding_after, dilation, name), layout)
    if (.not. present(stride)) call set_per_axis(built, "strides", axes, kernel)
    call set_scalar(built, "ceil_mode", ceil_mode)
    call set_scalar(built, "count_include_pad", count_include_pad)
    call set_edges(built, edges)
    layer = layer_from(built)
  end function pooling

  recursive function finished(layer, layout, p) result(built)
    type(neurtran_layer), intent(in) :: layer
    character(*), intent(in), optional :: layout
    class(*), intent(in), optional :: p
    type(description) :: built

    built = description_of(layer)
    call set_text(built, "layout", layout)
    call set_scalar(built, "p", p)
  end function finished

  !> The case of an operator's name does not matter.
  pure recursive function op_type_of(mode) result(op_type)
    character(*), intent(in) :: mode
    character(len_trim(adjustl(mode)) + 4) :: op_type

    op_type = trim(adjustl(mode))//"Pool"
  end function op_type_of

  pure recursive integer function length(list)
    character(*), intent(in), optional :: list(:)

    length = 0
    if (present(list)) length = size(list)
  end function length

end module neurtran_pooling_layers
