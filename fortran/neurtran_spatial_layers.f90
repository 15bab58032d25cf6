!> The layers for fields. Options for each axis are in Fortran's order, and one number serves all the axes.
!>
!> `padding` is "valid" (the default), "same", "same_upper", "same_lower", or a number of cells at both ends of each
!> axis. `padding_after` gives the trailing ends their own numbers. `edges` says what lies in the padding: "zero",
!> "periodic", "reflect" or "replicate", for all the axes or for each, as in "periodic zero".
module neurtran_spatial_layers
  use, intrinsic :: iso_fortran_env, only: real64
  use neurtran_descriptions, only: description, read_per_axis, set_numbers, set_per_axis, set_scalar, set_text
  use neurtran_layers, only: description_of, layer_from, named, neurtran_layer, set_edges, set_weights, windowed
  implicit none(type, external)
  private
  public :: conv1d, conv2d, conv3d, conv_transpose1d, conv_transpose2d, conv_transpose3d, locally_connected
  public :: upsample_layer, pad_layer, reshape_layer, permute_layer

contains

  !> Convolutions. The stride is 1 unless given.
  recursive function conv1d(filters, kernel, stride, padding, padding_after, dilation, activation, use_bias, groups, edges, &
                            init, bias_init, name) result(layer)
    class(*), intent(in) :: filters, kernel(..)
    class(*), intent(in), optional :: stride(..), padding(..), padding_after(..), dilation(..), use_bias, groups, init, bias_init
    character(*), intent(in), optional :: activation, edges, name
    type(neurtran_layer) :: layer

    layer = windowed("Conv", 1, kernel, stride, padding, padding_after, dilation, name)
    layer = convolution(layer, 1, filters, activation, use_bias, groups, init, bias_init, edges)
  end function conv1d

  recursive function conv2d(filters, kernel, stride, padding, padding_after, dilation, activation, use_bias, groups, edges, &
                            init, bias_init, name) result(layer)
    class(*), intent(in) :: filters, kernel(..)
    class(*), intent(in), optional :: stride(..), padding(..), padding_after(..), dilation(..), use_bias, groups, init, bias_init
    character(*), intent(in), optional :: activation, edges, name
    type(neurtran_layer) :: layer

    layer = windowed("Conv", 2, kernel, stride, padding, padding_after, dilation, name)
    layer = convolution(layer, 2, filters, activation, use_bias, groups, init, bias_init, edges)
  end function conv2d

  recursive function conv3d(filters, kernel, stride, padding, padding_after, dilation, activation, use_bias, groups, edges, &
                            init, bias_init, name) result(layer)
    class(*), intent(in) :: filters, kernel(..)
    class(*), intent(in), optional :: stride(..), padding(..), padding_after(..), dilation(..), use_bias, groups, init, bias_init
    character(*), intent(in), optional :: activation, edges, name
    type(neurtran_layer) :: layer

    layer = windowed("Conv", 3, kernel, stride, padding, padding_after, dilation, name)
    layer = convolution(layer, 3, filters, activation, use_bias, groups, init, bias_init, edges)
  end function conv3d

  !> The transposes of the convolutions with the same options. `output_padding` adds cells at the trailing ends.
  recursive function conv_transpose1d(filters, kernel, stride, padding, padding_after, dilation, activation, use_bias, groups, &
                                      output_padding, init, bias_init, name) result(layer)
    class(*), intent(in) :: filters, kernel(..)
    class(*), intent(in), optional :: stride(..), padding(..), padding_after(..), dilation(..), output_padding(..)
    class(*), intent(in), optional :: use_bias, groups, init, bias_init
    character(*), intent(in), optional :: activation, name
    type(neurtran_layer) :: layer

    layer = windowed("ConvTranspose", 1, kernel, stride, padding, padding_after, dilation, name)
    layer = convolution(layer, 1, filters, activation, use_bias, groups, init, bias_init, output_padding=output_padding)
  end function conv_transpose1d

  recursive function conv_transpose2d(filters, kernel, stride, padding, padding_after, dilation, activation, use_bias, groups, &
                                      output_padding, init, bias_init, name) result(layer)
    class(*), intent(in) :: filters, kernel(..)
    class(*), intent(in), optional :: stride(..), padding(..), padding_after(..), dilation(..), output_padding(..)
    class(*), intent(in), optional :: use_bias, groups, init, bias_init
    character(*), intent(in), optional :: activation, name
    type(neurtran_layer) :: layer

    layer = windowed("ConvTranspose", 2, kernel, stride, padding, padding_after, dilation, name)
    layer = convolution(layer, 2, filters, activation, use_bias, groups, init, bias_init, output_padding=output_padding)
  end function conv_transpose2d

  recursive function conv_transpose3d(filters, kernel, stride, padding, padding_after, dilation, activation, use_bias, groups, &
                                      output_padding, init, bias_init, name) result(layer)
    class(*), intent(in) :: filters, kernel(..)
    class(*), intent(in), optional :: stride(..), padding(..), padding_after(..), dilation(..), output_padding(..)
    class(*), intent(in), optional :: use_bias, groups, init, bias_init
    character(*), intent(in), optional :: activation, name
    type(neurtran_layer) :: layer

    layer = windowed("ConvTranspose", 3, kernel, stride, padding, padding_after, dilation, name)
    layer = convolution(layer, 3, filters, activation, use_bias, groups, init, bias_init, output_padding=output_padding)
  end function conv_transpose3d

  !> A convolution without padding in which each cell of the result has weights and biases of its own.
  recursive function locally_connected(filters, kernel, stride, dilation, activation, use_bias, init, bias_init, &
                                       name) result(layer)
    class(*), intent(in) :: filters, kernel(..)
    class(*), intent(in), optional :: stride(..), dilation(..), use_bias, init, bias_init
    character(*), intent(in), optional :: activation, name
    type(neurtran_layer) :: layer
    type(description) :: built

    built = description_of(named("LocallyConnected", name))
    call set_axes(built, "kernel_shape", kernel)
    call set_axes(built, "strides", stride)
    call set_axes(built, "dilations", dilation)
    call set_weights(built, "out_channels", filters, activation, use_bias, init, bias_init)
    layer = layer_from(built)
  end function locally_connected

  !> Makes the spatial axes a whole `factor` times as long. `mode` is "nearest" (the default) or "linear".
  recursive function upsample_layer(factor, mode, align_corners, name) result(layer)
    class(*), intent(in) :: factor(..)
    character(*), intent(in), optional :: mode, name
    class(*), intent(in), optional :: align_corners
    type(neurtran_layer) :: layer
    type(description) :: built

    built = description_of(named("Upsampling", name))
    call set_axes(built, "factors", factor)
    call set_text(built, "mode", mode)
    call set_scalar(built, "align_corners", align_corners)
    layer = layer_from(built)
  end function upsample_layer

  !> Adds cells at both ends of the spatial axes. With the edges "constant", the default, they hold `fill` or 0.
  recursive function pad_layer(padding, padding_after, edges, fill, name) result(layer)
    class(*), intent(in) :: padding(..)
    class(*), intent(in), optional :: padding_after(..), fill
    character(*), intent(in), optional :: edges, name
    type(neurtran_layer) :: layer
    type(description) :: built

    built = description_of(named("Padding", name))
    call set_axes(built, "pads", padding)
    call set_axes(built, "pads_after", padding_after)
    if (.not. present(padding_after)) call set_axes(built, "pads_after", padding)
    call set_edges(built, edges)
    call set_scalar(built, "fill", fill)
    layer = layer_from(built)
  end function pad_layer

  !> Gives each sample this shape, as the intrinsic `reshape` does. One extent may be -1, for whatever is left.
  recursive function reshape_layer(shape, layout, name) result(layer)
    class(*), intent(in) :: shape(..)
    character(*), intent(in), optional :: layout, name
    type(neurtran_layer) :: layer
    type(description) :: built

    built = description_of(named("Reshaping", name))
    call set_axes(built, "shape", shape)
    call set_text(built, "layout", layout)
    layer = layer_from(built)
  end function reshape_layer

  !> Axis `i` of each sample of the result is axis `order(i)` of the input.
  recursive function permute_layer(order, layout, name) result(layer)
    class(*), intent(in) :: order(..)
    character(*), intent(in), optional :: layout, name
    type(neurtran_layer) :: layer
    type(description) :: built
    real(real64), allocatable :: axes(:)  ! gfortran 12 crashes on the automatic array.

    allocate (axes(size(order)))
    built = description_of(named("Permutation", name))
    call read_per_axis(built, "order", order, axes)
    call set_numbers(built, "order", size(axes) - axes)
    call set_text(built, "layout", layout)
    layer = layer_from(built)
  end function permute_layer

  recursive function convolution(window, axes, filters, activation, use_bias, groups, init, bias_init, edges, &
                                 output_padding) result(layer)
    type(neurtran_layer), intent(in) :: window
    integer, intent(in) :: axes
    class(*), intent(in) :: filters
    character(*), intent(in), optional :: activation, edges
    class(*), intent(in), optional :: use_bias, groups, init, bias_init, output_padding(..)
    type(neurtran_layer) :: layer
    type(description) :: built

    built = description_of(window)
    call set_weights(built, "out_channels", filters, activation, use_bias, init, bias_init)
    call set_scalar(built, "group", groups)
    call set_edges(built, edges)
    call set_per_axis(built, "output_padding", axes, output_padding)
    layer = layer_from(built)
  end function convolution

  !> For a layer that learns from its input how many axes there are.
  recursive subroutine set_axes(built, name, option)
    type(description), intent(inout) :: built
    character(*), intent(in) :: name
    class(*), intent(in), optional :: option(..)

    if (present(option)) call set_per_axis(built, name, size(option), option)
  end subroutine set_axes

end module neurtran_spatial_layers
