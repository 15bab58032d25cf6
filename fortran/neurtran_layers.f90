! Generated from src/nn/layers/layers.toml by ./run generate. Do not edit.
!> The constructors of the layers. Options for each axis are in Fortran's order, and one number serves all.
module neurtran_layers
  use, intrinsic :: iso_fortran_env, only: real64
  use neurtran_descriptions, only: described, description, set_per_axis, set_scalar, set_text
  use neurtran_layer_options, only: layer_from, neurtran_layer, set_axis, set_edges, set_init, set_order, set_padding
  implicit none(type, external)
  private
  public :: input, dense, conv1d, conv2d, conv3d, conv_transpose1d, conv_transpose2d, conv_transpose3d, locally_connected, &
      upsample_layer, pad_layer, maxpool1d, maxpool2d, maxpool3d, avgpool1d, avgpool2d, avgpool3d, window_pool, adaptive_pool, &
      global_pool, max_unpool, flatten, reshape_layer, permute_layer, activation, add_layer, multiply_layer, concatenate_layer, &
      expression_layer, parameter_layer, batch_norm, dropout, gaussian_noise, drop_block, standardize, destandardize, embedding, &
      rnn, lstm, gru, last_state, multi_head_attention, layer_norm, group_norm, instance_norm, node_input, edge_input, &
      edge_list, node_graphs, graph_gather, graph_scatter, kipf_conv, duvenaud_conv, message_passing, graph_kernel, &
      fourier_operator, deeponet, mean_field_operator, cosine_filter, laplace_operator, orthogonal_attention

contains

  !> Starts a network. `shape` is that of one sample, and -1 leaves an extent free.
  recursive function input(shape, layout, name) result(layer)
    class(*), intent(in) :: shape(..)
    character(*), intent(in), optional :: layout, name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("Input")
    call set_per_axis(is, "shape", shape)
    call set_text(is, "layout", layout)
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function input

  !> Computes `W x + b` along the innermost axis: on a vector, on each step of a sequence, or on each cell of a field with its
  !> channels last.
  recursive function dense(units, activation, use_bias, init, bias_init, name) result(layer)
    class(*), intent(in) :: units
    character(*), intent(in), optional :: activation, name
    class(*), intent(in), optional :: use_bias, init, bias_init
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("Gemm")
    call set_scalar(is, "transB", 1)
    call set_scalar(is, "out_features", units)
    call set_text(is, "activation", activation)
    call set_scalar(is, "use_bias", use_bias)
    call set_init(is, "init", init)
    call set_init(is, "bias_init", bias_init)
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function dense

  !> A cross-correlation. The stride is 1 by default. The channels fall into `groups` that do not mix.
  recursive function conv1d(filters, kernel, stride, padding, padding_after, dilation, activation, use_bias, groups, edges, &
      init, bias_init, name) result(layer)
    class(*), intent(in) :: filters, kernel(..)
    class(*), intent(in), optional :: stride(..), padding(..), padding_after(..), dilation(..), use_bias, groups, init, &
        bias_init
    character(*), intent(in), optional :: activation, edges, name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("Conv")
    call set_scalar(is, "out_channels", filters)
    call set_per_axis(is, "kernel_shape", kernel, 1)
    call set_per_axis(is, "strides", stride, 1)
    call set_padding(is, padding, 1)
    call set_per_axis(is, "pads_after", padding_after, 1)
    call set_per_axis(is, "dilations", dilation, 1)
    call set_text(is, "activation", activation)
    call set_scalar(is, "use_bias", use_bias)
    call set_scalar(is, "group", groups)
    call set_edges(is, edges)
    call set_init(is, "init", init)
    call set_init(is, "bias_init", bias_init)
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function conv1d

  !> A cross-correlation. The stride is 1 by default. The channels fall into `groups` that do not mix.
  recursive function conv2d(filters, kernel, stride, padding, padding_after, dilation, activation, use_bias, groups, edges, &
      init, bias_init, name) result(layer)
    class(*), intent(in) :: filters, kernel(..)
    class(*), intent(in), optional :: stride(..), padding(..), padding_after(..), dilation(..), use_bias, groups, init, &
        bias_init
    character(*), intent(in), optional :: activation, edges, name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("Conv")
    call set_scalar(is, "out_channels", filters)
    call set_per_axis(is, "kernel_shape", kernel, 2)
    call set_per_axis(is, "strides", stride, 2)
    call set_padding(is, padding, 2)
    call set_per_axis(is, "pads_after", padding_after, 2)
    call set_per_axis(is, "dilations", dilation, 2)
    call set_text(is, "activation", activation)
    call set_scalar(is, "use_bias", use_bias)
    call set_scalar(is, "group", groups)
    call set_edges(is, edges)
    call set_init(is, "init", init)
    call set_init(is, "bias_init", bias_init)
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function conv2d

  !> A cross-correlation. The stride is 1 by default. The channels fall into `groups` that do not mix.
  recursive function conv3d(filters, kernel, stride, padding, padding_after, dilation, activation, use_bias, groups, edges, &
      init, bias_init, name) result(layer)
    class(*), intent(in) :: filters, kernel(..)
    class(*), intent(in), optional :: stride(..), padding(..), padding_after(..), dilation(..), use_bias, groups, init, &
        bias_init
    character(*), intent(in), optional :: activation, edges, name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("Conv")
    call set_scalar(is, "out_channels", filters)
    call set_per_axis(is, "kernel_shape", kernel, 3)
    call set_per_axis(is, "strides", stride, 3)
    call set_padding(is, padding, 3)
    call set_per_axis(is, "pads_after", padding_after, 3)
    call set_per_axis(is, "dilations", dilation, 3)
    call set_text(is, "activation", activation)
    call set_scalar(is, "use_bias", use_bias)
    call set_scalar(is, "group", groups)
    call set_edges(is, edges)
    call set_init(is, "init", init)
    call set_init(is, "bias_init", bias_init)
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function conv3d

  !> The transpose of the convolution with the same options. `output_padding`, which is less than the stride, adds cells at the
  !> trailing ends. With the padding "same", each extent grows by its stride.
  recursive function conv_transpose1d(filters, kernel, stride, padding, padding_after, dilation, activation, use_bias, groups, &
      output_padding, init, bias_init, name) result(layer)
    class(*), intent(in) :: filters, kernel(..)
    class(*), intent(in), optional :: stride(..), padding(..), padding_after(..), dilation(..), use_bias, groups, &
        output_padding(..), init, bias_init
    character(*), intent(in), optional :: activation, name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("ConvTranspose")
    call set_scalar(is, "out_channels", filters)
    call set_per_axis(is, "kernel_shape", kernel, 1)
    call set_per_axis(is, "strides", stride, 1)
    call set_padding(is, padding, 1)
    call set_per_axis(is, "pads_after", padding_after, 1)
    call set_per_axis(is, "dilations", dilation, 1)
    call set_text(is, "activation", activation)
    call set_scalar(is, "use_bias", use_bias)
    call set_scalar(is, "group", groups)
    call set_per_axis(is, "output_padding", output_padding, 1)
    call set_init(is, "init", init)
    call set_init(is, "bias_init", bias_init)
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function conv_transpose1d

  !> The transpose of the convolution with the same options. `output_padding`, which is less than the stride, adds cells at the
  !> trailing ends. With the padding "same", each extent grows by its stride.
  recursive function conv_transpose2d(filters, kernel, stride, padding, padding_after, dilation, activation, use_bias, groups, &
      output_padding, init, bias_init, name) result(layer)
    class(*), intent(in) :: filters, kernel(..)
    class(*), intent(in), optional :: stride(..), padding(..), padding_after(..), dilation(..), use_bias, groups, &
        output_padding(..), init, bias_init
    character(*), intent(in), optional :: activation, name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("ConvTranspose")
    call set_scalar(is, "out_channels", filters)
    call set_per_axis(is, "kernel_shape", kernel, 2)
    call set_per_axis(is, "strides", stride, 2)
    call set_padding(is, padding, 2)
    call set_per_axis(is, "pads_after", padding_after, 2)
    call set_per_axis(is, "dilations", dilation, 2)
    call set_text(is, "activation", activation)
    call set_scalar(is, "use_bias", use_bias)
    call set_scalar(is, "group", groups)
    call set_per_axis(is, "output_padding", output_padding, 2)
    call set_init(is, "init", init)
    call set_init(is, "bias_init", bias_init)
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function conv_transpose2d

  !> The transpose of the convolution with the same options. `output_padding`, which is less than the stride, adds cells at the
  !> trailing ends. With the padding "same", each extent grows by its stride.
  recursive function conv_transpose3d(filters, kernel, stride, padding, padding_after, dilation, activation, use_bias, groups, &
      output_padding, init, bias_init, name) result(layer)
    class(*), intent(in) :: filters, kernel(..)
    class(*), intent(in), optional :: stride(..), padding(..), padding_after(..), dilation(..), use_bias, groups, &
        output_padding(..), init, bias_init
    character(*), intent(in), optional :: activation, name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("ConvTranspose")
    call set_scalar(is, "out_channels", filters)
    call set_per_axis(is, "kernel_shape", kernel, 3)
    call set_per_axis(is, "strides", stride, 3)
    call set_padding(is, padding, 3)
    call set_per_axis(is, "pads_after", padding_after, 3)
    call set_per_axis(is, "dilations", dilation, 3)
    call set_text(is, "activation", activation)
    call set_scalar(is, "use_bias", use_bias)
    call set_scalar(is, "group", groups)
    call set_per_axis(is, "output_padding", output_padding, 3)
    call set_init(is, "init", init)
    call set_init(is, "bias_init", bias_init)
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function conv_transpose3d

  !> A convolution without padding, in 1 to 3 dimensions, in which each cell of the result has its own weights and biases.
  recursive function locally_connected(filters, kernel, stride, dilation, activation, use_bias, init, bias_init, name) &
      result(layer)
    class(*), intent(in) :: filters, kernel(..)
    class(*), intent(in), optional :: stride(..), dilation(..), use_bias, init, bias_init
    character(*), intent(in), optional :: activation, name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("LocallyConnected")
    call set_scalar(is, "out_channels", filters)
    call set_per_axis(is, "kernel_shape", kernel)
    call set_per_axis(is, "strides", stride)
    call set_per_axis(is, "dilations", dilation)
    call set_text(is, "activation", activation)
    call set_scalar(is, "use_bias", use_bias)
    call set_init(is, "init", init)
    call set_init(is, "bias_init", bias_init)
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function locally_connected

  !> Makes each spatial axis a whole `factor` times as long. `mode` is "nearest" or "linear". The latter keeps the outer edges of
  !> the field in place or, with `align_corners`, the centres of its corner cells.
  recursive function upsample_layer(factor, mode, align_corners, name) result(layer)
    class(*), intent(in) :: factor(..)
    character(*), intent(in), optional :: mode, name
    class(*), intent(in), optional :: align_corners
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("Upsampling")
    call set_per_axis(is, "factors", factor)
    call set_text(is, "mode", mode)
    if (.not. present(mode)) call set_text(is, "mode", "nearest")
    call set_scalar(is, "align_corners", align_corners)
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function upsample_layer

  !> Adds cells round the spatial axes. With the default edges they hold `fill`.
  recursive function pad_layer(padding, padding_after, edges, fill, name) result(layer)
    class(*), intent(in) :: padding(..)
    class(*), intent(in), optional :: padding_after(..), fill
    character(*), intent(in), optional :: edges, name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("Padding")
    call set_per_axis(is, "pads", padding)
    call set_per_axis(is, "pads_after", padding_after)
    if (.not. present(padding_after)) call set_per_axis(is, "pads_after", padding)
    call set_edges(is, edges)
    call set_scalar(is, "fill", fill)
    if (.not. present(fill)) call set_scalar(is, "fill", 0)
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function pad_layer

  !> The maximum of each window. The stride is the kernel by default.
  recursive function maxpool1d(kernel, stride, padding, padding_after, dilation, ceil_mode, edges, layout, name) result(layer)
    class(*), intent(in) :: kernel(..)
    class(*), intent(in), optional :: stride(..), padding(..), padding_after(..), dilation(..), ceil_mode
    character(*), intent(in), optional :: edges, layout, name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("MaxPool")
    call set_per_axis(is, "kernel_shape", kernel, 1)
    call set_per_axis(is, "strides", stride, 1)
    if (.not. present(stride)) call set_per_axis(is, "strides", kernel, 1)
    call set_padding(is, padding, 1)
    call set_per_axis(is, "pads_after", padding_after, 1)
    call set_per_axis(is, "dilations", dilation, 1)
    call set_scalar(is, "ceil_mode", ceil_mode)
    call set_edges(is, edges)
    call set_text(is, "layout", layout)
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function maxpool1d

  !> The maximum of each window. The stride is the kernel by default.
  recursive function maxpool2d(kernel, stride, padding, padding_after, dilation, ceil_mode, edges, layout, name) result(layer)
    class(*), intent(in) :: kernel(..)
    class(*), intent(in), optional :: stride(..), padding(..), padding_after(..), dilation(..), ceil_mode
    character(*), intent(in), optional :: edges, layout, name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("MaxPool")
    call set_per_axis(is, "kernel_shape", kernel, 2)
    call set_per_axis(is, "strides", stride, 2)
    if (.not. present(stride)) call set_per_axis(is, "strides", kernel, 2)
    call set_padding(is, padding, 2)
    call set_per_axis(is, "pads_after", padding_after, 2)
    call set_per_axis(is, "dilations", dilation, 2)
    call set_scalar(is, "ceil_mode", ceil_mode)
    call set_edges(is, edges)
    call set_text(is, "layout", layout)
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function maxpool2d

  !> The maximum of each window. The stride is the kernel by default.
  recursive function maxpool3d(kernel, stride, padding, padding_after, dilation, ceil_mode, edges, layout, name) result(layer)
    class(*), intent(in) :: kernel(..)
    class(*), intent(in), optional :: stride(..), padding(..), padding_after(..), dilation(..), ceil_mode
    character(*), intent(in), optional :: edges, layout, name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("MaxPool")
    call set_per_axis(is, "kernel_shape", kernel, 3)
    call set_per_axis(is, "strides", stride, 3)
    if (.not. present(stride)) call set_per_axis(is, "strides", kernel, 3)
    call set_padding(is, padding, 3)
    call set_per_axis(is, "pads_after", padding_after, 3)
    call set_per_axis(is, "dilations", dilation, 3)
    call set_scalar(is, "ceil_mode", ceil_mode)
    call set_edges(is, edges)
    call set_text(is, "layout", layout)
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function maxpool3d

  !> The mean of each window, which counts the padding only with `count_include_pad`. The stride is the kernel by default.
  recursive function avgpool1d(kernel, stride, padding, padding_after, dilation, ceil_mode, count_include_pad, edges, layout, &
      name) result(layer)
    class(*), intent(in) :: kernel(..)
    class(*), intent(in), optional :: stride(..), padding(..), padding_after(..), dilation(..), ceil_mode, count_include_pad
    character(*), intent(in), optional :: edges, layout, name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("AveragePool")
    call set_per_axis(is, "kernel_shape", kernel, 1)
    call set_per_axis(is, "strides", stride, 1)
    if (.not. present(stride)) call set_per_axis(is, "strides", kernel, 1)
    call set_padding(is, padding, 1)
    call set_per_axis(is, "pads_after", padding_after, 1)
    call set_per_axis(is, "dilations", dilation, 1)
    call set_scalar(is, "ceil_mode", ceil_mode)
    call set_scalar(is, "count_include_pad", count_include_pad)
    call set_edges(is, edges)
    call set_text(is, "layout", layout)
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function avgpool1d

  !> The mean of each window, which counts the padding only with `count_include_pad`. The stride is the kernel by default.
  recursive function avgpool2d(kernel, stride, padding, padding_after, dilation, ceil_mode, count_include_pad, edges, layout, &
      name) result(layer)
    class(*), intent(in) :: kernel(..)
    class(*), intent(in), optional :: stride(..), padding(..), padding_after(..), dilation(..), ceil_mode, count_include_pad
    character(*), intent(in), optional :: edges, layout, name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("AveragePool")
    call set_per_axis(is, "kernel_shape", kernel, 2)
    call set_per_axis(is, "strides", stride, 2)
    if (.not. present(stride)) call set_per_axis(is, "strides", kernel, 2)
    call set_padding(is, padding, 2)
    call set_per_axis(is, "pads_after", padding_after, 2)
    call set_per_axis(is, "dilations", dilation, 2)
    call set_scalar(is, "ceil_mode", ceil_mode)
    call set_scalar(is, "count_include_pad", count_include_pad)
    call set_edges(is, edges)
    call set_text(is, "layout", layout)
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function avgpool2d

  !> The mean of each window, which counts the padding only with `count_include_pad`. The stride is the kernel by default.
  recursive function avgpool3d(kernel, stride, padding, padding_after, dilation, ceil_mode, count_include_pad, edges, layout, &
      name) result(layer)
    class(*), intent(in) :: kernel(..)
    class(*), intent(in), optional :: stride(..), padding(..), padding_after(..), dilation(..), ceil_mode, count_include_pad
    character(*), intent(in), optional :: edges, layout, name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("AveragePool")
    call set_per_axis(is, "kernel_shape", kernel, 3)
    call set_per_axis(is, "strides", stride, 3)
    if (.not. present(stride)) call set_per_axis(is, "strides", kernel, 3)
    call set_padding(is, padding, 3)
    call set_per_axis(is, "pads_after", padding_after, 3)
    call set_per_axis(is, "dilations", dilation, 3)
    call set_scalar(is, "ceil_mode", ceil_mode)
    call set_scalar(is, "count_include_pad", count_include_pad)
    call set_edges(is, edges)
    call set_text(is, "layout", layout)
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function avgpool3d

  !> A pooling with as many axes as `kernel` has numbers. `mode` is "max", "average", "sum", "lp" (with the exponent `p`, by
  !> default 2) or "rms".
  recursive function window_pool(mode, kernel, stride, padding, padding_after, dilation, ceil_mode, count_include_pad, edges, p, &
      layout, name) result(layer)
    character(*), intent(in) :: mode
    class(*), intent(in) :: kernel(..)
    class(*), intent(in), optional :: stride(..), padding(..), padding_after(..), dilation(..), ceil_mode, count_include_pad, p
    character(*), intent(in), optional :: edges, layout, name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described(trim(adjustl(mode))//"Pool")
    call set_per_axis(is, "kernel_shape", kernel, size(kernel))
    call set_per_axis(is, "strides", stride, size(kernel))
    if (.not. present(stride)) call set_per_axis(is, "strides", kernel, size(kernel))
    call set_padding(is, padding, size(kernel))
    call set_per_axis(is, "pads_after", padding_after, size(kernel))
    call set_per_axis(is, "dilations", dilation, size(kernel))
    call set_scalar(is, "ceil_mode", ceil_mode)
    call set_scalar(is, "count_include_pad", count_include_pad)
    call set_edges(is, edges)
    call set_scalar(is, "p", p)
    call set_text(is, "layout", layout)
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function window_pool

  !> Divides the spatial axes as evenly as it can into windows, so that the result has the given spatial extents.
  recursive function adaptive_pool(mode, output_shape, p, layout, name) result(layer)
    character(*), intent(in) :: mode
    class(*), intent(in) :: output_shape(..)
    class(*), intent(in), optional :: p
    character(*), intent(in), optional :: layout, name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described(trim(adjustl(mode))//"Pool")
    call set_per_axis(is, "output_shape", output_shape)
    call set_scalar(is, "p", p)
    call set_text(is, "layout", layout)
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function adaptive_pool

  !> Pools every spatial axis to the extent 1. On its own too, it takes an array to have an axis of samples and one of channels.
  !> For a field that lacks them, use `adaptive_pool`.
  recursive function global_pool(mode, p, layout, name) result(layer)
    character(*), intent(in) :: mode
    class(*), intent(in), optional :: p
    character(*), intent(in), optional :: layout, name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("Global"//trim(adjustl(mode))//"Pool")
    call set_scalar(is, "p", p)
    call set_text(is, "layout", layout)
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function global_pool

  !> Puts each value where the max pooling of that name found its maximum, and zeros elsewhere.
  recursive function max_unpool(pooling, name) result(layer)
    character(*), intent(in) :: pooling
    character(*), intent(in), optional :: name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("MaxUnpool")
    call set_text(is, "pooling", pooling)
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function max_unpool

  !> Makes each sample a vector, in the order of memory.
  recursive function flatten(name) result(layer)
    character(*), intent(in), optional :: name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("Flatten")
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function flatten

  !> Gives each sample this shape, in the order of memory. One extent may be -1, for whatever is left.
  recursive function reshape_layer(shape, layout, name) result(layer)
    class(*), intent(in) :: shape(..)
    character(*), intent(in), optional :: layout, name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("Reshaping")
    call set_per_axis(is, "shape", shape)
    call set_text(is, "layout", layout)
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function reshape_layer

  !> The axes of each sample of the result are those of the input, in this `order`. They count from 1 in Fortran, and else from 0.
  recursive function permute_layer(order, layout, name) result(layer)
    class(*), intent(in) :: order(..)
    character(*), intent(in), optional :: layout, name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("Permutation")
    call set_order(is, "order", order)
    call set_text(is, "layout", layout)
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function permute_layer

  !> An activation on its own, with its parameters if it has any.
  recursive function activation(which, alpha, beta, name) result(layer)
    character(*), intent(in) :: which
    class(*), intent(in), optional :: alpha, beta
    character(*), intent(in), optional :: name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("Identity")
    call set_text(is, "activation", which)
    call set_scalar(is, "activation_alpha", alpha)
    call set_scalar(is, "activation_beta", beta)
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function activation

  !> The sum of any number of inputs. An extent of 1 is repeated, and so is an input with fewer axes: it lines up with the
  !> channels, and then with the innermost spatial axes.
  recursive function add_layer(name) result(layer)
    character(*), intent(in), optional :: name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("Sum")
    call set_scalar(is, "per_sample", 1)
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function add_layer

  !> The product of any number of inputs, element by element. They line up as for `add_layer`.
  recursive function multiply_layer(name) result(layer)
    character(*), intent(in), optional :: name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("Mul")
    call set_scalar(is, "per_sample", 1)
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function multiply_layer

  !> Joins its inputs along the channels, or along that `axis` of a sample. It counts from 1 in Fortran, and else from 0, or from
  !> the end if it is negative.
  recursive function concatenate_layer(axis, name) result(layer)
    class(*), intent(in), optional :: axis
    character(*), intent(in), optional :: name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("Concat")
    call set_axis(is, "axis", axis, "axis")
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function concatenate_layer

  !> A formula in its inputs x1, x2 and so on, as in "a = parameter(1); x + sin(a*x)**2 / a".
  recursive function expression_layer(formula, name) result(layer)
    character(*), intent(in) :: formula
    character(*), intent(in), optional :: name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("Expression")
    call set_text(is, "formula", formula)
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function expression_layer

  !> An array that trains, and takes no input. It starts at `init`, by default as zeros.
  recursive function parameter_layer(shape, init, name) result(layer)
    class(*), intent(in), optional :: shape(..), init
    character(*), intent(in), optional :: name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("Constant")
    call set_per_axis(is, "shape", shape)
    if (.not. present(shape)) call set_per_axis(is, "shape", 1)
    call set_init(is, "init", init)
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function parameter_layer

  !> In training it normalises each channel over the batch, and its running statistics keep the part `momentum` of their old
  !> values. Otherwise, and while it is frozen, it uses those.
  recursive function batch_norm(momentum, epsilon, name, init, bias_init) result(layer)
    class(*), intent(in), optional :: momentum, epsilon, init, bias_init
    character(*), intent(in), optional :: name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("BatchNormalization")
    call set_scalar(is, "momentum", momentum)
    if (.not. present(momentum)) call set_scalar(is, "momentum", 0.9_real64)
    call set_scalar(is, "epsilon", epsilon)
    if (.not. present(epsilon)) call set_scalar(is, "epsilon", 1e-05_real64)
    call set_text(is, "name", name)
    call set_init(is, "init", init)
    call set_init(is, "bias_init", bias_init)
    layer = layer_from(is)
  end function batch_norm

  !> In training it clears each element, or each whole channel, with the chance `rate`, and scales up the rest.
  recursive function dropout(rate, per_channel, name) result(layer)
    class(*), intent(in) :: rate
    class(*), intent(in), optional :: per_channel
    character(*), intent(in), optional :: name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("Dropout")
    call set_scalar(is, "rate", rate)
    call set_scalar(is, "per_channel", per_channel)
    if (.not. present(per_channel)) call set_scalar(is, "per_channel", .false.)
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function dropout

  !> In training and in `sample`, it adds normal numbers with this standard deviation.
  recursive function gaussian_noise(deviation, name) result(layer)
    class(*), intent(in) :: deviation
    character(*), intent(in), optional :: name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("GaussianNoise")
    call set_scalar(is, "deviation", deviation)
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function gaussian_noise

  !> A dropout of blocks of `block_size` cells along each spatial axis.
  recursive function drop_block(rate, block_size, name) result(layer)
    class(*), intent(in) :: rate, block_size
    character(*), intent(in), optional :: name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("DropBlock")
    call set_scalar(is, "rate", rate)
    call set_scalar(is, "block_size", block_size)
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function drop_block

  !> Subtracts the mean of each channel, or of each element, and divides by its standard deviation. `adapt` finds those, or else
  !> the first call that trains.
  recursive function standardize(per_element, name) result(layer)
    class(*), intent(in), optional :: per_element
    character(*), intent(in), optional :: name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("Standardize")
    call set_scalar(is, "per_element", per_element)
    if (.not. present(per_element)) call set_scalar(is, "per_element", .false.)
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function standardize

  !> Ends a network. It multiplies each element, or each channel, by the standard deviation of its targets, and adds their mean.
  !> The loss is taken in its units. `adapt` finds those, or else the first call that trains.
  recursive function destandardize(per_element, name) result(layer)
    class(*), intent(in), optional :: per_element
    character(*), intent(in), optional :: name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("Destandardize")
    call set_scalar(is, "per_element", per_element)
    if (.not. present(per_element)) call set_scalar(is, "per_element", .true.)
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function destandardize

  !> A vector of `features` numbers for each id. Ids count from 1 in Fortran, and else from 0. It comes straight after an input.
  recursive function embedding(id_count, features, init, name) result(layer)
    class(*), intent(in) :: id_count, features
    class(*), intent(in), optional :: init
    character(*), intent(in), optional :: name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("Embedding")
    call set_scalar(is, "id_count", id_count)
    call set_scalar(is, "out_features", features)
    call set_init(is, "init", init)
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function embedding

  !> A plain recurrent layer, whose `activation` is "tanh" or "relu". It gives the output of the last step or, with
  !> `return_sequences`, of every step. `state` gives the network an input of that name for the first state, and an output with
  !> "next_" in front for the last. In a graph, a second input is the first state.
  recursive function rnn(units, activation, return_sequences, bidirectional, state, use_bias, init, recurrent_init, bias_init, &
      name) result(layer)
    class(*), intent(in) :: units
    character(*), intent(in), optional :: activation, state, name
    class(*), intent(in), optional :: return_sequences, bidirectional, use_bias, init, recurrent_init, bias_init
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("Recurrent")
    call set_scalar(is, "hidden_size", units)
    if (present(activation)) call set_text(is, "cell", "rnn_"//adjustl(activation))
    if (.not. present(activation)) call set_text(is, "cell", "rnn_"//adjustl("tanh"))
    call set_scalar(is, "return_sequences", return_sequences)
    if (.not. present(return_sequences)) call set_scalar(is, "return_sequences", .false.)
    call set_scalar(is, "bidirectional", bidirectional)
    if (.not. present(bidirectional)) call set_scalar(is, "bidirectional", .false.)
    call set_text(is, "state", state)
    call set_scalar(is, "use_bias", use_bias)
    call set_init(is, "init", init)
    call set_init(is, "recurrent_init", recurrent_init)
    call set_init(is, "bias_init", bias_init)
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function rnn

  !> A long short-term memory, with the options of `rnn`.
  recursive function lstm(units, return_sequences, bidirectional, state, use_bias, init, recurrent_init, bias_init, name) &
      result(layer)
    class(*), intent(in) :: units
    class(*), intent(in), optional :: return_sequences, bidirectional, use_bias, init, recurrent_init, bias_init
    character(*), intent(in), optional :: state, name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("Recurrent")
    call set_scalar(is, "cell", "lstm")
    call set_scalar(is, "hidden_size", units)
    call set_scalar(is, "return_sequences", return_sequences)
    if (.not. present(return_sequences)) call set_scalar(is, "return_sequences", .false.)
    call set_scalar(is, "bidirectional", bidirectional)
    if (.not. present(bidirectional)) call set_scalar(is, "bidirectional", .false.)
    call set_text(is, "state", state)
    call set_scalar(is, "use_bias", use_bias)
    call set_init(is, "init", init)
    call set_init(is, "recurrent_init", recurrent_init)
    call set_init(is, "bias_init", bias_init)
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function lstm

  !> A gated recurrent unit, with the options of `rnn`.
  recursive function gru(units, return_sequences, bidirectional, state, use_bias, init, recurrent_init, bias_init, name) &
      result(layer)
    class(*), intent(in) :: units
    class(*), intent(in), optional :: return_sequences, bidirectional, use_bias, init, recurrent_init, bias_init
    character(*), intent(in), optional :: state, name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("Recurrent")
    call set_scalar(is, "cell", "gru")
    call set_scalar(is, "hidden_size", units)
    call set_scalar(is, "return_sequences", return_sequences)
    if (.not. present(return_sequences)) call set_scalar(is, "return_sequences", .false.)
    call set_scalar(is, "bidirectional", bidirectional)
    if (.not. present(bidirectional)) call set_scalar(is, "bidirectional", .false.)
    call set_text(is, "state", state)
    call set_scalar(is, "use_bias", use_bias)
    call set_init(is, "init", init)
    call set_init(is, "recurrent_init", recurrent_init)
    call set_init(is, "bias_init", bias_init)
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function gru

  !> The state in which the recurrent layer that it is applied to ends.
  recursive function last_state(name) result(layer)
    character(*), intent(in), optional :: name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("Result")
    call set_scalar(is, "index", 1)
    call set_scalar(is, "of", "Recurrent")
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function last_state

  !> Self-attention. In a graph, a second input gives the keys and the values, or a third the values. If it is `causal`, no step
  !> sees a later one.
  recursive function multi_head_attention(heads, causal, use_bias, init, bias_init, name) result(layer)
    class(*), intent(in) :: heads
    class(*), intent(in), optional :: causal, use_bias, init, bias_init
    character(*), intent(in), optional :: name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("MultiHeadAttention")
    call set_scalar(is, "num_heads", heads)
    call set_scalar(is, "causal", causal)
    if (.not. present(causal)) call set_scalar(is, "causal", .false.)
    call set_scalar(is, "use_bias", use_bias)
    call set_init(is, "init", init)
    call set_init(is, "bias_init", bias_init)
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function multi_head_attention

  !> Normalises over the innermost `axis_count` axes. If it is `affine`, it learns a scale and a bias.
  recursive function layer_norm(axis_count, epsilon, affine, name) result(layer)
    class(*), intent(in), optional :: axis_count, epsilon, affine
    character(*), intent(in), optional :: name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("LayerNormalization")
    call set_axis(is, "axis", axis_count, "axis_count")
    call set_scalar(is, "epsilon", epsilon)
    if (.not. present(epsilon)) call set_scalar(is, "epsilon", 1e-05_real64)
    call set_scalar(is, "affine", affine)
    if (.not. present(affine)) call set_scalar(is, "affine", .true.)
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function layer_norm

  !> Normalises over the cells of each group of channels.
  recursive function group_norm(groups, epsilon, affine, name) result(layer)
    class(*), intent(in) :: groups
    class(*), intent(in), optional :: epsilon, affine
    character(*), intent(in), optional :: name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("GroupNormalization")
    call set_scalar(is, "num_groups", groups)
    call set_scalar(is, "epsilon", epsilon)
    if (.not. present(epsilon)) call set_scalar(is, "epsilon", 1e-05_real64)
    call set_scalar(is, "affine", affine)
    if (.not. present(affine)) call set_scalar(is, "affine", .true.)
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function group_norm

  !> Normalises over the cells of each channel.
  recursive function instance_norm(epsilon, affine, name) result(layer)
    class(*), intent(in), optional :: epsilon, affine
    character(*), intent(in), optional :: name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("InstanceNormalization")
    call set_scalar(is, "epsilon", epsilon)
    if (.not. present(epsilon)) call set_scalar(is, "epsilon", 1e-05_real64)
    call set_scalar(is, "affine", affine)
    if (.not. present(affine)) call set_scalar(is, "affine", .true.)
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function instance_norm

  !> An input with an entry of this shape for each node.
  recursive function node_input(shape, name) result(layer)
    class(*), intent(in) :: shape(..)
    character(*), intent(in), optional :: name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("Input")
    call set_scalar(is, "graph_part", "nodes")
    call set_per_axis(is, "shape", shape)
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function node_input

  !> An input with an entry of this shape for each edge.
  recursive function edge_input(shape, name) result(layer)
    class(*), intent(in) :: shape(..)
    character(*), intent(in), optional :: name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("Input")
    call set_scalar(is, "graph_part", "edges")
    call set_per_axis(is, "shape", shape)
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function edge_input

  !> The input with two integers for each edge: the node that it comes from, and the one that it goes to.
  recursive function edge_list(name) result(layer)
    character(*), intent(in), optional :: name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("Input")
    call set_scalar(is, "graph_part", "edge_list")
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function edge_list

  !> The input with the graph of each node. A network without it takes one graph.
  recursive function node_graphs(name) result(layer)
    character(*), intent(in), optional :: name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("Input")
    call set_scalar(is, "graph_part", "node_graphs")
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function node_graphs

  !> With the `edge_list` as its second input, it gives each edge the entry of the node at its `end`, "from" or "to". With the
  !> `node_graphs`, it gives each node that of its graph.
  recursive function graph_gather(end, name) result(layer)
    character(*), intent(in), optional :: end, name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("GraphGather")
    call set_text(is, "end", end)
    if (.not. present(end)) call set_text(is, "end", "from")
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function graph_gather

  !> The "sum", "mean" or "max" of each graph's nodes, or of the edges whose `end` is a node.
  recursive function graph_scatter(aggregate, end, name) result(layer)
    character(*), intent(in), optional :: aggregate, end, name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("GraphScatter")
    call set_text(is, "aggregate", aggregate)
    if (.not. present(aggregate)) call set_text(is, "aggregate", "sum")
    call set_text(is, "end", end)
    if (.not. present(end)) call set_text(is, "end", "to")
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function graph_scatter

  !> The graph convolution of Kipf and Welling, on the nodes' features and the `edge_list`.
  recursive function kipf_conv(features, activation, use_bias, init, bias_init, name) result(layer)
    class(*), intent(in) :: features
    character(*), intent(in), optional :: activation, name
    class(*), intent(in), optional :: use_bias, init, bias_init
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("KipfConv")
    call set_scalar(is, "out_features", features)
    call set_text(is, "activation", activation)
    call set_scalar(is, "use_bias", use_bias)
    call set_init(is, "init", init)
    call set_init(is, "bias_init", bias_init)
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function kipf_conv

  !> A graph convolution with weights for each degree, on the nodes' features, the `edge_list` and perhaps the edges' features.
  recursive function duvenaud_conv(features, max_degree, activation, use_bias, init, bias_init, name) result(layer)
    class(*), intent(in) :: features, max_degree
    character(*), intent(in), optional :: activation, name
    class(*), intent(in), optional :: use_bias, init, bias_init
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("DuvenaudConv")
    call set_scalar(is, "out_features", features)
    call set_scalar(is, "max_degree", max_degree)
    call set_text(is, "activation", activation)
    call set_scalar(is, "use_bias", use_bias)
    call set_init(is, "init", init)
    call set_init(is, "bias_init", bias_init)
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function duvenaud_conv

  !> Passes the messages of a small network of the width `hidden`, by default `features`, along the edges.
  recursive function message_passing(features, hidden, aggregate, activation, use_bias, init, bias_init, name) result(layer)
    class(*), intent(in) :: features
    class(*), intent(in), optional :: hidden, use_bias, init, bias_init
    character(*), intent(in), optional :: aggregate, activation, name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("MessagePassing")
    call set_scalar(is, "out_features", features)
    call set_scalar(is, "hidden_size", hidden)
    call set_text(is, "aggregate", aggregate)
    if (.not. present(aggregate)) call set_text(is, "aggregate", "sum")
    call set_text(is, "activation", activation)
    call set_scalar(is, "use_bias", use_bias)
    call set_init(is, "init", init)
    call set_init(is, "bias_init", bias_init)
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function message_passing

  !> A convolution whose matrix for each edge comes from a small network on the edge's features.
  recursive function graph_kernel(features, hidden, aggregate, activation, use_bias, init, bias_init, name) result(layer)
    class(*), intent(in) :: features
    class(*), intent(in), optional :: hidden, use_bias, init, bias_init
    character(*), intent(in), optional :: aggregate, activation, name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("GraphKernel")
    call set_scalar(is, "out_features", features)
    call set_scalar(is, "hidden_size", hidden)
    call set_text(is, "aggregate", aggregate)
    if (.not. present(aggregate)) call set_text(is, "aggregate", "sum")
    call set_text(is, "activation", activation)
    call set_scalar(is, "use_bias", use_bias)
    call set_init(is, "init", init)
    call set_init(is, "bias_init", bias_init)
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function graph_kernel

  !> A layer of a Fourier neural operator, with a number of modes for each of one to three spatial axes.
  recursive function fourier_operator(channels, modes, activation, use_bias, init, bias_init, name) result(layer)
    class(*), intent(in) :: channels, modes(..)
    character(*), intent(in), optional :: activation, name
    class(*), intent(in), optional :: use_bias, init, bias_init
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("Fourier")
    call set_scalar(is, "out_features", channels)
    call set_per_axis(is, "modes", modes)
    call set_text(is, "activation", activation)
    call set_scalar(is, "use_bias", use_bias)
    call set_init(is, "init", init)
    call set_init(is, "bias_init", bias_init)
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function fourier_operator

  !> Joins the results of a branch and of a trunk.
  recursive function deeponet(outputs, activation, use_bias, init, bias_init, name) result(layer)
    class(*), intent(in), optional :: outputs, use_bias, init, bias_init
    character(*), intent(in), optional :: activation, name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("DeepONet")
    call set_scalar(is, "out_features", outputs)
    if (.not. present(outputs)) call set_scalar(is, "out_features", 1)
    call set_text(is, "activation", activation)
    call set_scalar(is, "use_bias", use_bias)
    call set_init(is, "init", init)
    call set_init(is, "bias_init", bias_init)
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function deeponet

  !> Takes a function's values along the innermost axis to as many `points`, through a dense layer and through their mean.
  recursive function mean_field_operator(points, activation, use_bias, init, bias_init, name) result(layer)
    class(*), intent(in) :: points
    character(*), intent(in), optional :: activation, name
    class(*), intent(in), optional :: use_bias, init, bias_init
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("MeanField")
    call set_scalar(is, "out_features", points)
    call set_text(is, "activation", activation)
    call set_scalar(is, "use_bias", use_bias)
    call set_init(is, "init", init)
    call set_init(is, "bias_init", bias_init)
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function mean_field_operator

  !> As `mean_field_operator`, but through a filter of cosine modes.
  recursive function cosine_filter(points, modes, activation, use_bias, init, bias_init, name) result(layer)
    class(*), intent(in) :: points, modes
    character(*), intent(in), optional :: activation, name
    class(*), intent(in), optional :: use_bias, init, bias_init
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("CosineFilter")
    call set_scalar(is, "out_features", points)
    call set_scalar(is, "modes", modes)
    call set_text(is, "activation", activation)
    call set_scalar(is, "use_bias", use_bias)
    call set_init(is, "init", init)
    call set_init(is, "bias_init", bias_init)
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function cosine_filter

  !> As `mean_field_operator`, but through decaying exponentials.
  recursive function laplace_operator(points, modes, learn_poles, activation, use_bias, init, bias_init, name) result(layer)
    class(*), intent(in) :: points, modes
    class(*), intent(in), optional :: learn_poles, use_bias, init, bias_init
    character(*), intent(in), optional :: activation, name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("Laplace")
    call set_scalar(is, "out_features", points)
    call set_scalar(is, "modes", modes)
    call set_scalar(is, "learn_poles", learn_poles)
    if (.not. present(learn_poles)) call set_scalar(is, "learn_poles", .true.)
    call set_text(is, "activation", activation)
    call set_scalar(is, "use_bias", use_bias)
    call set_init(is, "init", init)
    call set_init(is, "bias_init", bias_init)
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function laplace_operator

  !> As `mean_field_operator`, but through attention on an orthonormal basis that trains.
  recursive function orthogonal_attention(points, modes, activation, use_bias, init, bias_init, name) result(layer)
    class(*), intent(in) :: points, modes
    character(*), intent(in), optional :: activation, name
    class(*), intent(in), optional :: use_bias, init, bias_init
    type(neurtran_layer) :: layer
    type(description) :: is

    is = described("OrthogonalAttention")
    call set_scalar(is, "out_features", points)
    call set_scalar(is, "modes", modes)
    call set_text(is, "activation", activation)
    call set_scalar(is, "use_bias", use_bias)
    call set_init(is, "init", init)
    call set_init(is, "bias_init", bias_init)
    call set_text(is, "name", name)
    layer = layer_from(is)
  end function orthogonal_attention

end module neurtran_layers
