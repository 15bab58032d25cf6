!> The type of a layer, the plainest layers, and what the constructors of the others share.
!>
!> `activation` is a name such as "relu", "tanh" or "softmax". `init` and `bias_init` name a rule for the first weights,
!> such as "he_normal", or give a number. docs/layers.md lists both.
module neurtran_layers
  use, intrinsic :: iso_fortran_env, only: real64
  use neurtran_descriptions, only: described, description, number_in, read_per_axis, set_numbers, set_per_axis, &
    set_scalar, set_text
  implicit none(type, external)
  private
  public :: neurtran_layer, description_of, layer_from, named, windowed, set_edges, set_weights, set_init
  public :: input, dense, flatten, activation

  !> The description of a layer. It is a plain value, which owns nothing.
  type :: neurtran_layer
    private
    type(description) :: is
  end type neurtran_layer

contains

  elemental function description_of(layer)
    type(neurtran_layer), intent(in) :: layer
    type(description) :: description_of

    description_of = layer%is
  end function description_of

  recursive function layer_from(given) result(layer)
    type(description), intent(in) :: given
    type(neurtran_layer) :: layer

    layer%is = given
  end function layer_from

  !> Starts a network. `shape` is that of one sample: [width, height, channels] in the default layout "nchw", and
  !> [channels, width, height] in "nhwc".
  recursive function input(shape, layout, name) result(layer)
    class(*), intent(in) :: shape(..)
    character(*), intent(in), optional :: layout, name
    type(neurtran_layer) :: layer

    layer = named("Input", name)
    call set_per_axis(layer%is, "shape", size(shape), shape)
    call set_text(layer%is, "layout", layout)
  end function input

  !> A fully connected layer, on a vector for each sample, or on each vector along the first axis of a sample.
  recursive function dense(units, activation, use_bias, init, bias_init, name) result(layer)
    class(*), intent(in) :: units
    character(*), intent(in), optional :: activation, name
    class(*), intent(in), optional :: use_bias, init, bias_init
    type(neurtran_layer) :: layer

    layer = named("Gemm", name)
    call set_scalar(layer%is, "transB", 1)
    call set_weights(layer%is, "out_features", units, activation, use_bias, init, bias_init)
  end function dense

  !> Makes each sample a vector, in the order of memory.
  recursive function flatten(name) result(layer)
    character(*), intent(in), optional :: name
    type(neurtran_layer) :: layer

    layer = named("Flatten", name)
  end function flatten

  !> An activation on its own, with its parameters if it has any. A softmax works over the channels.
  recursive function activation(which, alpha, beta, name) result(layer)
    character(*), intent(in) :: which
    class(*), intent(in), optional :: alpha, beta
    character(*), intent(in), optional :: name
    type(neurtran_layer) :: layer

    layer = named("Identity", name)
    call set_text(layer%is, "activation", which)
    call set_scalar(layer%is, "activation_alpha", alpha)
    call set_scalar(layer%is, "activation_beta", beta)
  end function activation

  recursive function named(op_type, name) result(layer)
    character(*), intent(in) :: op_type
    character(*), intent(in), optional :: name
    type(neurtran_layer) :: layer

    layer%is = described(op_type)
    call set_text(layer%is, "name", name)
  end function named

  recursive function windowed(op_type, axes, kernel, stride, padding, padding_after, dilation, name) result(layer)
    character(*), intent(in) :: op_type
    integer, intent(in) :: axes
    class(*), intent(in) :: kernel(..)
    class(*), intent(in), optional :: stride(..), padding(..), padding_after(..), dilation(..)
    character(*), intent(in), optional :: name
    type(neurtran_layer) :: layer
    real(real64) :: pads(2*axes)

    layer = named(op_type, name)
    call set_per_axis(layer%is, "kernel_shape", axes, kernel)
    call set_per_axis(layer%is, "strides", axes, stride)
    call set_per_axis(layer%is, "dilations", axes, dilation)

    pads = 0
    if (present(padding)) then
      if (is_text(padding)) then
        select rank (padding)
        rank (0)
          call set_scalar(layer%is, "padding", padding)
        end select
      else
        call read_per_axis(layer%is, "padding", padding, pads(:axes))
      end if
    end if
    pads(axes + 1:) = pads(:axes)
    if (present(padding_after)) call read_per_axis(layer%is, "padding_after", padding_after, pads(axes + 1:))
    call set_numbers(layer%is, "pads", pads)
  end function windowed

  recursive logical function is_text(option)
    class(*), intent(in) :: option(..)

    is_text = .false.
    select rank (option)
    rank (0)
      select type (option)
      type is (character(*))
        is_text = .true.
      end select
    end select
  end function is_text

  recursive subroutine set_edges(is, edges)
    type(description), intent(inout) :: is
    character(*), intent(in), optional :: edges

    if (present(edges)) call set_text(is, "edges", words_reversed(edges))
  end subroutine set_edges

  !> From Fortran's order of the axes to the core's.
  pure recursive function words_reversed(text) result(reversed)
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

  recursive subroutine set_weights(is, size_name, outputs, activation, use_bias, init, bias_init)
    type(description), intent(inout) :: is
    character(*), intent(in) :: size_name
    class(*), intent(in) :: outputs
    character(*), intent(in), optional :: activation
    class(*), intent(in), optional :: use_bias, init, bias_init

    call set_scalar(is, size_name, outputs)
    call set_text(is, "activation", activation)
    call set_scalar(is, "use_bias", use_bias)
    call set_init(is, "init", init)
    call set_init(is, "bias_init", bias_init)
  end subroutine set_weights

  !> Sets the option `name`, such as "init" or "bias_init", to the name of a rule for initial weights or to a number.
  recursive subroutine set_init(is, name, option)
    type(description), intent(inout) :: is
    character(*), intent(in) :: name
    class(*), intent(in), optional :: option
    character(32) :: digits

    if (.not. present(option)) return
    select type (option)
    type is (character(*))
      call set_text(is, name, option)
    class default
      write (digits, "(es25.17e3)") number_in(is, name, option)
      call set_text(is, name, adjustl(digits))
    end select
  end subroutine set_init

end module neurtran_layers
