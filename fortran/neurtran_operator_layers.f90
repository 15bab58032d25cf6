!> Neural operators. docs/operators.md gives their formulas.
module neurtran_operator_layers
  use neurtran_descriptions, only: description, set_per_axis, set_scalar
  use neurtran_layers, only: description_of, layer_from, named, neurtran_layer, set_weights
  implicit none(type, external)
  private
  public :: fourier_operator, deeponet, mean_field_operator, cosine_filter, laplace_operator, orthogonal_attention

contains

  !> With a number of modes for each of one to three spatial axes.
  recursive function fourier_operator(channels, modes, activation, use_bias, init, bias_init, name) result(layer)
    class(*), intent(in) :: channels, modes(..)
    class(*), intent(in), optional :: use_bias, init, bias_init
    character(*), intent(in), optional :: activation, name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = description_of(named("Fourier", name))
    call set_weights(is, "out_features", channels, activation, use_bias, init, bias_init)
    call set_per_axis(is, "modes", size(modes), modes)
    layer = layer_from(is)
  end function fourier_operator

  !> Takes the results of a branch and of a trunk.
  recursive function deeponet(outputs, activation, use_bias, init, bias_init, name) result(layer)
    class(*), intent(in) :: outputs
    class(*), intent(in), optional :: use_bias, init, bias_init
    character(*), intent(in), optional :: activation, name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = description_of(named("DeepONet", name))
    call set_weights(is, "out_features", outputs, activation, use_bias, init, bias_init)
    layer = layer_from(is)
  end function deeponet

  !> These take a function's values along the first axis to as many `points`.
  recursive function mean_field_operator(points, activation, use_bias, init, bias_init, name) result(layer)
    class(*), intent(in) :: points
    class(*), intent(in), optional :: use_bias, init, bias_init
    character(*), intent(in), optional :: activation, name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = description_of(named("MeanField", name))
    call set_weights(is, "out_features", points, activation, use_bias, init, bias_init)
    layer = layer_from(is)
  end function mean_field_operator

  recursive function cosine_filter(points, modes, activation, use_bias, init, bias_init, name) result(layer)
    class(*), intent(in) :: points, modes
    class(*), intent(in), optional :: use_bias, init, bias_init
    character(*), intent(in), optional :: activation, name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = description_of(named("CosineFilter", name))
    call set_weights(is, "out_features", points, activation, use_bias, init, bias_init)
    call set_scalar(is, "modes", modes)
    layer = layer_from(is)
  end function cosine_filter

  recursive function laplace_operator(points, modes, learn_poles, activation, use_bias, init, bias_init, name) result(layer)
    class(*), intent(in) :: points, modes
    class(*), intent(in), optional :: learn_poles, use_bias, init, bias_init
    character(*), intent(in), optional :: activation, name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = description_of(named("Laplace", name))
    call set_weights(is, "out_features", points, activation, use_bias, init, bias_init)
    call set_scalar(is, "modes", modes)
    call set_scalar(is, "learn_poles", learn_poles)
    layer = layer_from(is)
  end function laplace_operator

  recursive function orthogonal_attention(points, modes, activation, use_bias, init, bias_init, name) result(layer)
    class(*), intent(in) :: points, modes
    class(*), intent(in), optional :: use_bias, init, bias_init
    character(*), intent(in), optional :: activation, name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = description_of(named("OrthogonalAttention", name))
    call set_weights(is, "out_features", points, activation, use_bias, init, bias_init)
    call set_scalar(is, "modes", modes)
    layer = layer_from(is)
  end function orthogonal_attention

end module neurtran_operator_layers
