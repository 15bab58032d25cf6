!> Functions of the nodes of a `layer_graph`. They extend the intrinsics of the same names, and so have a module of their own.
module neurtran_expressions
  use neurtran_nodes, only: joined, layer_node
  implicit none(type, external)
  private
  public :: abs, cos, cosh, erf, exp, log, sin, sinh, sqrt, tan, tanh, sum, min, max
  public :: relu, sigmoid, softplus, mean, component, derivative, gradient

  interface abs
    module procedure abs_of
  end interface abs
  interface cos
    module procedure cos_of
  end interface cos
  interface cosh
    module procedure cosh_of
  end interface cosh
  interface erf
    module procedure erf_of
  end interface erf
  interface exp
    module procedure exp_of
  end interface exp
  interface log
    module procedure log_of
  end interface log
  interface sin
    module procedure sin_of
  end interface sin
  interface sinh
    module procedure sinh_of
  end interface sinh
  interface sqrt
    module procedure sqrt_of
  end interface sqrt
  interface tan
    module procedure tan_of
  end interface tan
  interface tanh
    module procedure tanh_of
  end interface tanh
  interface sum
    module procedure sum_of
  end interface sum
  interface min
    module procedure min_of
  end interface min
  interface max
    module procedure max_of
  end interface max

contains

  recursive type(layer_node) function abs_of(x) result(node)
    type(layer_node), intent(in) :: x
    node = joined("abs(", "", x)
  end function abs_of

  recursive type(layer_node) function cos_of(x) result(node)
    type(layer_node), intent(in) :: x
    node = joined("cos(", "", x)
  end function cos_of

  recursive type(layer_node) function cosh_of(x) result(node)
    type(layer_node), intent(in) :: x
    node = joined("cosh(", "", x)
  end function cosh_of

  recursive type(layer_node) function erf_of(x) result(node)
    type(layer_node), intent(in) :: x
    node = joined("erf(", "", x)
  end function erf_of

  recursive type(layer_node) function exp_of(x) result(node)
    type(layer_node), intent(in) :: x
    node = joined("exp(", "", x)
  end function exp_of

  recursive type(layer_node) function log_of(x) result(node)
    type(layer_node), intent(in) :: x
    node = joined("log(", "", x)
  end function log_of

  recursive type(layer_node) function sin_of(x) result(node)
    type(layer_node), intent(in) :: x
    node = joined("sin(", "", x)
  end function sin_of

  recursive type(layer_node) function sinh_of(x) result(node)
    type(layer_node), intent(in) :: x
    node = joined("sinh(", "", x)
  end function sinh_of

  recursive type(layer_node) function sqrt_of(x) result(node)
    type(layer_node), intent(in) :: x
    node = joined("sqrt(", "", x)
  end function sqrt_of

  recursive type(layer_node) function tan_of(x) result(node)
    type(layer_node), intent(in) :: x
    node = joined("tan(", "", x)
  end function tan_of

  recursive type(layer_node) function tanh_of(x) result(node)
    type(layer_node), intent(in) :: x
    node = joined("tanh(", "", x)
  end function tanh_of

  recursive type(layer_node) function sum_of(x) result(node)
    type(layer_node), intent(in) :: x
    node = joined("sum(", "", x)
  end function sum_of

  recursive type(layer_node) function relu(x) result(node)
    type(layer_node), intent(in) :: x
    node = joined("relu(", "", x)
  end function relu

  recursive type(layer_node) function sigmoid(x) result(node)
    type(layer_node), intent(in) :: x
    node = joined("sigmoid(", "", x)
  end function sigmoid

  recursive type(layer_node) function softplus(x) result(node)
    type(layer_node), intent(in) :: x
    node = joined("softplus(", "", x)
  end function softplus

  recursive type(layer_node) function mean(x) result(node)
    type(layer_node), intent(in) :: x
    node = joined("mean(", "", x)
  end function mean

  recursive type(layer_node) function min_of(a, b) result(node)
    type(layer_node), intent(in) :: a
    class(*), intent(in) :: b
    node = joined("min(", ",", a, b)
  end function min_of

  recursive type(layer_node) function max_of(a, b) result(node)
    type(layer_node), intent(in) :: a
    class(*), intent(in) :: b
    node = joined("max(", ",", a, b)
  end function max_of

  !> One channel of `x`, from 1.
  recursive type(layer_node) function component(x, channel) result(node)
    type(layer_node), intent(in) :: x
    class(*), intent(in) :: channel
    node = joined("component(", ",", x, channel)
  end function component

  !> The derivative of all of `u` by one channel of the input `x`, which may be left out if there is only one.
  recursive type(layer_node) function derivative(u, x, channel) result(node)
    type(layer_node), intent(in) :: u, x
    class(*), intent(in), optional :: channel
    node = joined("derivative(", ",", u, x, channel)
  end function derivative

  !> The derivatives of the sum of `u` by all of the input `x`.
  recursive type(layer_node) function gradient(u, x) result(node)
    type(layer_node), intent(in) :: u, x
    node = joined("gradient(", ",", u, x)
  end function gradient

end module neurtran_expressions
