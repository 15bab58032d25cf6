!> The layers that differ in training, or that take statistics from the data.
module neurtran_training_layers
  use neurtran_descriptions, only: description, set_scalar
  use neurtran_layers, only: description_of, layer_from, named, neurtran_layer, set_init
  implicit none(type, external)
  private
  public :: batch_norm, dropout, drop_block, standardize

contains

  !> In training it normalises each channel over the batch, and its running statistics keep the part `momentum`, by
  !> default 0.9, of their old values. Otherwise, and while it is frozen, it uses those. `epsilon` is 1e-5 by default.
  recursive function batch_norm(momentum, epsilon, name, init, bias_init) result(layer)
    class(*), intent(in), optional :: momentum, epsilon, init, bias_init
    character(*), intent(in), optional :: name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = description_of(named("BatchNormalization", name))
    call set_init(is, "init", init)
    call set_init(is, "bias_init", bias_init)
    layer = layer_from(is)
    if (.not. present(epsilon)) call set(layer, "epsilon", "1e-5")
    call set(layer, "epsilon", epsilon)
    call set(layer, "momentum", momentum)
  end function batch_norm

  !> In training it clears each element, or each whole channel, with the chance `rate`, and scales up the rest.
  recursive function dropout(rate, per_channel, name) result(layer)
    class(*), intent(in) :: rate
    class(*), intent(in), optional :: per_channel
    character(*), intent(in), optional :: name
    type(neurtran_layer) :: layer

    layer = named("Dropout", name)
    call set(layer, "rate", rate)
    call set(layer, "per_channel", per_channel)
  end function dropout

  !> The same for blocks of `block_size` cells along each spatial axis.
  recursive function drop_block(rate, block_size, name) result(layer)
    class(*), intent(in) :: rate, block_size
    character(*), intent(in), optional :: name
    type(neurtran_layer) :: layer

    layer = named("DropBlock", name)
    call set(layer, "rate", rate)
    call set(layer, "block_size", block_size)
  end function drop_block

  !> Subtracts the mean of each channel, or of each element, and divides by its standard deviation. `adapt` finds
  !> those, or else the first call that trains.
  recursive function standardize(per_element, name) result(layer)
    class(*), intent(in), optional :: per_element
    character(*), intent(in), optional :: name
    type(neurtran_layer) :: layer

    layer = named("Standardize", name)
    call set(layer, "per_element", per_element)
  end function standardize

  recursive subroutine set(layer, name, option)
    type(neurtran_layer), intent(inout) :: layer
    character(*), intent(in) :: name
    class(*), intent(in), optional :: option
    type(description) :: changed

    changed = description_of(layer)
    call set_scalar(changed, name, option)
    layer = layer_from(changed)
  end subroutine set

end module neurtran_training_layers
