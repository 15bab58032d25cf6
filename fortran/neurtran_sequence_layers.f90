!> The layers for sequences, which are `x(features, time, n)`, and the normalisations that keep to one sample.
module neurtran_sequence_layers
  use, intrinsic :: iso_fortran_env, only: real64
  use neurtran_descriptions, only: complain, description, number_in, set_numbers, set_scalar, set_text
  use neurtran_layers, only: description_of, layer_from, named, neurtran_layer, set_init
  implicit none(type, external)
  private
  public :: embedding, rnn, lstm, gru, last_state, multi_head_attention, layer_norm, group_norm, instance_norm
  public :: set_axis_from_end

contains

  !> A vector of `features` numbers for each id, from 1 to `id_count`. It comes straight after an input.
  recursive function embedding(id_count, features, init, name) result(layer)
    class(*), intent(in) :: id_count, features
    class(*), intent(in), optional :: init
    character(*), intent(in), optional :: name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = description_of(named("Embedding", name))
    call set_scalar(is, "id_count", id_count)
    call set_scalar(is, "out_features", features)
    call set_init(is, "init", init)
    layer = layer_from(is)
  end function embedding

  !> The recurrent layers give the output of the last step or, with `return_sequences`, of every step. `state` gives the
  !> network an input of that name for the first state, and an output with "next_" in front for the last. In a graph, a
  !> second input is the first state. `activation` is "tanh" (the default) or "relu".
  recursive function rnn(units, activation, return_sequences, bidirectional, state, use_bias, init, recurrent_init, bias_init, &
                         name) result(layer)
    class(*), intent(in) :: units
    class(*), intent(in), optional :: return_sequences, bidirectional, use_bias, init, recurrent_init, bias_init
    character(*), intent(in), optional :: activation, state, name
    type(neurtran_layer) :: layer
    type(description) :: is
    character(64) :: cell

    cell = "rnn_tanh"
    if (present(activation)) cell = "rnn_"//adjustl(activation)
    layer = recurrent(cell, units, return_sequences, bidirectional, state, use_bias, init, recurrent_init, bias_init, name)
    if (cell == "rnn_tanh" .or. cell == "rnn_relu") return
    is = description_of(layer)
    call complain(is, 'the activation of an rnn must be "tanh" or "relu"')
    layer = layer_from(is)
  end function rnn

  recursive function lstm(units, return_sequences, bidirectional, state, use_bias, init, recurrent_init, bias_init, &
                          name) result(layer)
    class(*), intent(in) :: units
    class(*), intent(in), optional :: return_sequences, bidirectional, use_bias, init, recurrent_init, bias_init
    character(*), intent(in), optional :: state, name
    type(neurtran_layer) :: layer

    layer = recurrent("lstm", units, return_sequences, bidirectional, state, use_bias, init, recurrent_init, bias_init, name)
  end function lstm

  recursive function gru(units, return_sequences, bidirectional, state, use_bias, init, recurrent_init, bias_init, &
                         name) result(layer)
    class(*), intent(in) :: units
    class(*), intent(in), optional :: return_sequences, bidirectional, use_bias, init, recurrent_init, bias_init
    character(*), intent(in), optional :: state, name
    type(neurtran_layer) :: layer

    layer = recurrent("gru", units, return_sequences, bidirectional, state, use_bias, init, recurrent_init, bias_init, name)
  end function gru

  recursive function recurrent(cell, units, return_sequences, bidirectional, state, use_bias, init, recurrent_init, bias_init, &
                               name) result(layer)
    character(*), intent(in) :: cell
    class(*), intent(in) :: units
    class(*), intent(in), optional :: return_sequences, bidirectional, use_bias, init, recurrent_init, bias_init
    character(*), intent(in), optional :: state, name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = description_of(named("Recurrent", name))
    call set_text(is, "cell", cell)
    call set_scalar(is, "hidden_size", units)
    call set_scalar(is, "return_sequences", return_sequences)
    call set_scalar(is, "bidirectional", bidirectional)
    call set_text(is, "state", state)
    call set_init(is, "recurrent_init", recurrent_init)
    layer = with_weights(is, use_bias, init, bias_init)
  end function recurrent

  !> The state in which the recurrent layer that it is applied to ends.
  recursive function last_state(name) result(layer)
    character(*), intent(in), optional :: name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = description_of(named("Result", name))
    call set_scalar(is, "index", 1)
    call set_scalar(is, "of", "Recurrent")
    layer = layer_from(is)
  end function last_state

  !> Self-attention. In a graph, a second input gives the keys and the values, or a third the values. If it is `causal`,
  !> no step sees a later one.
  recursive function multi_head_attention(heads, causal, use_bias, init, bias_init, name) result(layer)
    class(*), intent(in) :: heads
    class(*), intent(in), optional :: causal, use_bias, init, bias_init
    character(*), intent(in), optional :: name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = description_of(named("MultiHeadAttention", name))
    call set_scalar(is, "num_heads", heads)
    call set_scalar(is, "causal", causal)
    layer = with_weights(is, use_bias, init, bias_init)
  end function multi_head_attention

  recursive function with_weights(is, use_bias, init, bias_init) result(layer)
    type(description), intent(inout) :: is
    class(*), intent(in), optional :: use_bias, init, bias_init
    type(neurtran_layer) :: layer

    call set_scalar(is, "use_bias", use_bias)
    call set_init(is, "init", init)
    call set_init(is, "bias_init", bias_init)
    layer = layer_from(is)
  end function with_weights

  !> Over the first `axis_count` axes, by default 1. `epsilon` is 1e-5 unless given. Unless `affine` is false, the
  !> normalisations learn a scale and a bias.
  recursive function layer_norm(axis_count, epsilon, affine, name) result(layer)
    class(*), intent(in), optional :: axis_count, epsilon, affine
    character(*), intent(in), optional :: name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = normalization("LayerNormalization", epsilon, affine, name)
    call set_axis_from_end(is, "axis_count", axis_count)
    layer = layer_from(is)
  end function layer_norm

  !> Over the cells of each group of channels.
  recursive function group_norm(groups, epsilon, affine, name) result(layer)
    class(*), intent(in) :: groups
    class(*), intent(in), optional :: epsilon, affine
    character(*), intent(in), optional :: name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = normalization("GroupNormalization", epsilon, affine, name)
    call set_scalar(is, "num_groups", groups)
    layer = layer_from(is)
  end function group_norm

  !> Over the cells of each channel.
  recursive function instance_norm(epsilon, affine, name) result(layer)
    class(*), intent(in), optional :: epsilon, affine
    character(*), intent(in), optional :: name
    type(neurtran_layer) :: layer

    layer = layer_from(normalization("InstanceNormalization", epsilon, affine, name))
  end function instance_norm

  recursive function normalization(op_type, epsilon, affine, name) result(is)
    character(*), intent(in) :: op_type
    class(*), intent(in), optional :: epsilon, affine
    character(*), intent(in), optional :: name
    type(description) :: is

    is = description_of(named(op_type, name))
    call set_scalar(is, "epsilon", epsilon)
    if (.not. present(epsilon)) call set_scalar(is, "epsilon", 1e-5_real64)
    call set_scalar(is, "affine", affine)
  end function normalization

  !> Sets the attribute `axis` from the option `name`. Fortran's axis `k` is the core's `-k`.
  recursive subroutine set_axis_from_end(is, name, option)
    type(description), intent(inout) :: is
    character(*), intent(in) :: name
    class(*), intent(in), optional :: option
    real(real64) :: axis

    if (.not. present(option)) return
    axis = number_in(is, name, option)
    if (axis < 1) call complain(is, name//" must be at least 1")
    call set_numbers(is, "axis", [-axis])
  end subroutine set_axis_from_end

end module neurtran_sequence_layers
