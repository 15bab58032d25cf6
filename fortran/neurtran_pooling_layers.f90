!> The constructors of poolings that the table of layers cannot describe.
module neurtran_pooling_layers
  use neurtran_descriptions, only: complain, described, description, set_scalar, set_text
  use neurtran_layer_options, only: description_of, layer_from, neurtran_layer
  implicit none(type, external)
  private
  public :: onnx_pool, quantized_pool

contains

  !> Returns the pooling layer for an ONNX node, given its operator and its attributes as `names` with `texts`, such as
  !> "kernel_shape" with "3 3 2". The texts keep ONNX's order of the axes. By default the kernel is 2, the stride 1 and the pads
  !> 0. Any `initializers` are ignored with a warning.
  recursive function onnx_pool(op_type, names, texts, initializers, layout, name) result(layer)
    character(*), intent(in) :: op_type
    character(*), intent(in), optional :: names(:), texts(:), initializers(:), layout, name
    type(neurtran_layer) :: layer
    type(description) :: built
    character(:), allocatable :: list
    integer :: i

    built = described(trim(adjustl(op_type)))
    call set_text(built, "name", name)
    call set_text(built, "layout", layout)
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

  !> Returns `pooling` for uint8 or int8 data, where `q` represents `scale*(q - zero_point)`. By default the input has scale 1
  !> and zero point 0, and the output has the input's scale and zero point.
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

  pure recursive integer function length(list)
    character(*), intent(in), optional :: list(:)

    length = 0
    if (present(list)) length = size(list)
  end function length

end module neurtran_pooling_layers
