// ATen's element-wise operators, activations and dropouts.
#include "nn/script/operators.hpp"

constinit const std::string_view neurtran::script::element_definitions = R"python(
# The categories of types are 0 for truth values, 1 for integers, 2 for reals and 3 for complex numbers.
def is_complex(self): return our_category(self) == 3
def is_floating_point(self): return our_category(self) == 2
def our_real(x): return x if our_category(x) >= 2 else our_cast(x, our_default_type())
def our_truth(x): return our_cast(x, 11)
def our_function(name, x): return our_layer(name, [our_real(x)])

# Arithmetic.
def neg(self): return complex(-real(self), -imag(self)) if is_complex(self) else our_apply("negate", self)
def rsub(self, other, alpha=1): return other - self * alpha
def divide(self, other, rounding_mode=None):
  if rounding_mode == "floor": return floor_divide(self, other)
  if rounding_mode is None: return self / other
  return our_apply("divide", self, other) if our_are_whole(self, other) else trunc(self / other)
def our_are_whole(a, b): return our_category(a) < 2 and our_category(b) < 2
def div(self, other, rounding_mode=None):
  is_early = our_release() < 106 and our_are_whole(self, other) and (isinstance(self, Tensor) or isinstance(other, Tensor))
  return divide(self, other, "trunc" if is_early and rounding_mode is None else rounding_mode)
def true_divide(self, other):
  if is_complex(other): return self * conj(other) / real(other * conj(other))
  if is_complex(self): return complex(real(our_cast(self, None)) / other, imag(our_cast(self, None)) / other)
  return our_apply("divide", our_real(self) if our_are_whole(self, other) else self, other)
def floor_divide(self, other):
  if our_category(self) > 1 or our_category(other) > 1: return round((self - remainder(self, other)) / other)
  if our_is_known_scalar(self) and our_is_known_scalar(other): return our_fill([], int(self) // int(other), 4)
  return our_apply("divide", self - remainder(self, other), other)
def our_is_known_scalar(x): return not isinstance(x, Tensor) and our_is_fixed(x) or our_is_fixed(x) and dim(x) == 0
def remainder(self, other): return our_layer("Mod", [self, other])
def fmod(self, other): return our_apply("remainder", self, other)
def reciprocal(self): return 1.0 / self
def square(self): return self * self
def pow(self, exponent):
  if isinstance(exponent, Tensor) or not our_is_fixed(exponent):
    return exp(exponent * log(our_cast(self, None))) if is_complex(self) or is_complex(exponent) else our_power(self, exponent)
  if exponent == -1 or exponent == -2: return 1.0 / pow(self, -exponent)
  if exponent == -0.5: return rsqrt(self)
  if not is_complex(self): return our_power(self, exponent)
  if exponent == 1: return self
  return self * self if exponent == 2 else exp(exponent * log(self))
def float_power(self, exponent): return pow(our_cast(self, 7), exponent)
def sqrt(self): return polar(sqrt(abs(self)), 0.5 * angle(self)) if is_complex(self) else our_apply("sqrt", self)
def rsqrt(self): return 1.0 / sqrt(self)
# Its derivative at 0 is 0, as in PyTorch's norms and standard deviations.
def our_root(x): return our_apply("power", x, 0.5)
def hypot(self, other):
  scale = detach(our_apply("maximum", abs(self), abs(other)))
  scale = where((scale > 0) & (scale < inf), scale, 1.0)
  return scale * sqrt(square(self / scale) + square(other / scale))
def lerp(self, end, weight): return self + weight * (end - self)
def addcmul(self, tensor1, tensor2, value=1): return self + value * tensor1 * tensor2
def addcdiv(self, tensor1, tensor2, value=1): return self + value * tensor1 / tensor2
def deg2rad(self): return self * 0.017453292519943295
def rad2deg(self): return self * 57.29577951308232
def ldexp(self, other): return self * exp2(other)
alias negative = neg
alias subtract = sub
alias multiply = mul
alias floordiv = floor_divide
alias positive = clone

# Signs and rounding.
def abs(self):
  if is_complex(self): return our_root(square(real(self)) + square(imag(self)))
  return our_apply("abs", self)
def sgn(self): return self / where(self == 0, 1.0, abs(self)) if is_complex(self) else sign(self)
def signbit(self): return (self < 0) | ((self == 0) & (1.0 / self < 0))
def copysign(self, other): return where(signbit(our_cast(other, None)), -abs(our_real(self)), abs(our_real(self)))
def heaviside(self, values): return where(self == 0, values, our_cast(self > 0, dtype(self)))
def ceil(self): return -floor(-self)
def trunc(self): return floor(abs(self)) * sign(self)
def frac(self): return self - trunc(self)
def round(self, decimals=0): return our_apply("round", self) if decimals == 0 else round(self * 10.0 ** decimals) / 10.0 ** decimals
alias absolute = abs
alias fix = trunc

# Elementary functions.
def exp(self): return polar(exp(real(self)), imag(self)) if is_complex(self) else our_apply("exp", self)
def exp2(self): return our_power(2.0, our_real(self))
def log(self): return complex(log(abs(self)), angle(self)) if is_complex(self) else our_apply("log", self)
def log2(self): return log(self) * 1.4426950408889634
def log10(self): return log(self) * 0.4342944819032518
def xlogy(self, other): return self * log(where((self == 0) & (other == other), 1.0, other))
def logit(self, eps=None):
  x = self if eps is None else clamp(self, eps, 1 - eps)
  return log(x / (1 - x))
def logaddexp(self, other):
  gap = where(self == other, 0.0, our_apply("minimum", other, self) - our_apply("maximum", self, other))
  return maximum(self, other) + log1p(exp(gap))
def sin(self): return our_apply("sin", self)
def cos(self): return our_apply("cos", self)
def sinc(self):
  x = 3.141592653589793 * where(self == 0, 1.0, self)
  return where(self == 0, 1.0, sin(x) / x)
def tan(self): return our_function("Tan", self)
def sinh(self): return our_function("Sinh", self)
def cosh(self): return our_function("Cosh", self)
def asin(self): return our_function("Asin", self)
def acos(self): return our_function("Acos", self)
def atan(self): return our_function("Atan", self)
def asinh(self): return our_function("Asinh", self)
def acosh(self): return our_function("Acosh", self)
def atanh(self): return our_function("Atanh", self)
def atan2(self, other): return our_apply("atan2", self, other)
# Where 1 - erf would cancel, this takes Laplace's continued fraction.
def erfc(self):
  is_wide = dtype(self) == 7
  start = 2.5 if is_wide else 1.5
  x = clamp(self, start, 30.0)
  tail = x
  for k in range(40 if is_wide else 24, 0, -1): tail = x + 0.5 * k / tail
  return where(self > start, 0.5641895835477563 * exp(-x * x) / tail, 1 - erf(self))
def special_ndtr(self): return 0.5 * erfc(self * -0.7071067811865476)
# Newton's method, from Winitzki's approximation. The last steps carry the derivatives.
def erfinv(self):
  inner = where(abs(self) == 1, 0.0, self)
  w = log((1 - inner) * (1 + inner))
  a = 4.330746750799873 + 0.5 * w
  y = sign(inner) * sqrt(sqrt(a * a - w / 0.147) - a)
  for step in range(5):
    y = detach(y) if step == 3 else y
    y = y - 0.8862269254527579 * (erf(y) - inner) * exp(y * y)
  return where(abs(self) == 1, detach(self) * inf, y)
alias arcsin = asin
alias arccos = acos
alias arctan = atan
alias arctan2 = atan2
alias arcsinh = asinh
alias arccosh = acosh
alias arctanh = atanh
alias special_erf = erf
alias special_erfc = erfc
alias special_erfinv = erfinv
alias special_expit = sigmoid
alias special_expm1 = expm1
alias special_log1p = log1p
alias special_logit = logit
alias special_sinc = sinc
alias special_xlogy = xlogy

# Complex numbers.
def conj(self) -> view:
  if not is_complex(self): return self
  return complex(real(our_cast(self, None)), -imag(our_cast(self, None)))
def angle(self): return atan2(imag(self), real(self))
def polar(abs, angle): return complex(abs * cos(angle), abs * sin(angle))
alias _conj = conj
alias conj_physical = conj

# Comparisons and logic.
def eq(self, other):
  if not is_complex(self) and not is_complex(other): return our_apply("equal", self, other)
  return (real(self - other) == 0) & (imag(self - other) == 0)
def ne(self, other): return logical_not(self == other)
def lt(self, other): return our_apply("less", self, other)
def le(self, other): return our_apply("less_equal", self, other)
def gt(self, other): return our_apply("less", other, self)
def ge(self, other): return our_apply("less_equal", other, self)
def isnan(self): return self != self
def isinf(self): return abs(our_real(self)) == inf
def isfinite(self): return abs(our_real(self)) < inf
def isposinf(self): return our_real(self) == inf
def isneginf(self): return our_real(self) == -inf
def isclose(self, other, rtol=1e-05, atol=1e-08, equal_nan=False):
  is_near = (self == other) | (isfinite(self - other) & (abs(self - other) <= atol + rtol * abs(other)))
  return is_near | (isnan(self) & isnan(other)) if equal_nan else is_near
def logical_not(self): return our_apply("equal", our_truth(self), False)
def logical_and(self, other): return our_apply("minimum", our_truth(self), our_truth(other))
def logical_or(self, other): return our_apply("maximum", our_truth(self), our_truth(other))
def logical_xor(self, other): return our_truth(self) != our_truth(other)
def our_truths_only(self, other):
  if our_common_type(self, other) != 11: our_refuse("it takes truth values, and not the bits of integers")
  return self
def bitwise_not(self): return logical_not(self) if our_category(self) == 0 else -1 - self
def bitwise_and(self, other): return logical_and(our_truths_only(self, other), other)
def bitwise_or(self, other): return logical_or(our_truths_only(self, other), other)
def bitwise_xor(self, other): return logical_xor(our_truths_only(self, other), other)
def __iand__(self, other) -> view: return copy_(self, self & other)
def __ior__(self, other) -> view: return copy_(self, self | other)
alias __not__ = logical_not
alias __and__ = bitwise_and
alias __or__ = bitwise_or
alias __xor__ = bitwise_xor
alias not_equal = ne
alias less = lt
alias less_equal = le
alias greater = gt
alias greater_equal = ge

# Choices. Of equal operands of our own minimum and maximum, the first gets the gradient. PyTorch gives each a half.
def where(condition, self=None, other=None):
  return unbind(our_nonzero(condition), 0) if self is None else our_choose(condition, self, other)
def masked_fill(self, mask, value): return our_choose(mask, our_cast(value, dtype(self)), self)
def nan_to_num(self, nan_value=None, posinf=None, neginf=None):
  if our_category(self) < 2: return self
  largest = our_extremes(dtype(self))[1]
  y = where(self == inf, largest if posinf is None else posinf, self)
  y = where(self == -inf, -largest if neginf is None else neginf, y)
  return where(isnan(self), 0.0 if nan_value is None else nan_value, y)
def our_tie(function, a, b):
  if our_category(a) < 2 and our_category(b) < 2: return our_apply(function, a, b)
  return 0.5 * our_apply(function, a, b) + 0.5 * our_apply(function, b, a)
def maximum(self, other): return our_tie("maximum", self, other)
def minimum(self, other): return our_tie("minimum", self, other)
def fmax(self, other): return where(isnan(other), self, where(isnan(self), other, clamp_min(self, other)))
def fmin(self, other): return where(isnan(other), self, where(isnan(self), other, clamp_max(self, other)))
# At a bound, x got all the gradient before PyTorch 2.14. Since then it gets none, or a half if the bound is a tensor.
def our_bounded(function, x, bound):
  if bound is None: return x
  if our_release() < 214: return our_apply(function, x, bound)
  return our_tie(function, x, bound) if isinstance(bound, Tensor) else our_apply(function, bound, x)
def clamp(self, min=None, max=None): return our_bounded("minimum", our_bounded("maximum", self, min), max)
def clamp_min(self, min): return clamp(self, min)
def clamp_max(self, max): return clamp(self, None, max)
alias clip = clamp

# Activations.
def hardtanh(self, min_val=-1, max_val=1): return our_apply("minimum", max_val, our_apply("maximum", min_val, self))
def relu6(self): return hardtanh(self, 0, 6)
def leaky_relu(self, negative_slope=0.01): return our_layer("LeakyRelu", [self], {"alpha": negative_slope})
def prelu(self, weight):
  return our_layer("PRelu", [self, reshape(weight, [-1] + [1] * (dim(self) - 2) if dim(self) > 0 else [])])
def rrelu(self, lower=0.125, upper=0.3333333333333333, training=False, generator=None):
  if not our_is_on(training): return leaky_relu(self, (lower + upper) / 2)
  return where(self > 0, self, self * (lower + (upper - lower) * our_mask(size(self), dtype(self), None)))
def elu(self, alpha=1, scale=1, input_scale=1):
  if input_scale == 1: return scale * our_layer("Elu", [self], {"alpha": alpha})
  return scale * where(self > 0, self, alpha * expm1(input_scale * our_apply("minimum", self, 0)))
def celu(self, alpha=1.0): return elu(self, alpha, 1, 1 / alpha)
def selu(self): return our_layer("Selu", [self])
def gelu(self, approximate="none"): return our_layer("Gelu", [self], {"approximate": approximate})
def silu(self): return self * sigmoid(self)
def mish(self): return our_layer("Mish", [self])
def softplus(self, beta=1, threshold=20):
  x = self if beta == 1 else self * beta
  y = our_apply("softplus", x) if beta == 1 else our_apply("softplus", x) / beta
  return y if threshold >= (40 if dtype(self) == 7 else 17) else where(x > threshold, self, y)
def log_sigmoid(self): return -our_apply("softplus", -self)
def log_sigmoid_forward(self): return (log_sigmoid(self), self)
def hardsigmoid(self): return relu6(self + 3) / 6
def hardswish(self): return self * hardsigmoid(self)
def hardshrink(self, lambd=0.5): return where(abs(self) <= lambd, 0.0, self)
def softshrink(self, lambd=0.5): return self - our_apply("minimum", our_apply("maximum", self, -lambd), lambd)
def threshold(self, threshold, value): return where(self <= threshold, value, self)
def glu(self, dim=-1):
  a, b = chunk(self, 2, dim)
  return a * sigmoid(b)
def softmax(self, dim, dtype=None):
  return our_layer("Softmax", [atleast_1d(our_cast(self, dtype))], {"axis": dim}).view_as(self)
def log_softmax(self, dim, dtype=None):
  return our_layer("LogSoftmax", [atleast_1d(our_cast(self, dtype))], {"axis": dim}).view_as(self)
def _softmax(self, dim, half_to_float): return softmax(self, dim)
def _log_softmax(self, dim, half_to_float): return log_softmax(self, dim)
def _safe_softmax(self, dim, dtype=None):
  is_open = any(self > -inf, dim, True)
  return where(is_open, softmax(where(is_open, self, 0.0), dim, dtype), 0.0)
alias _prelu_kernel = prelu
alias special_softmax = softmax
alias special_log_softmax = log_softmax

# What an export of torch.autograd.grad leaves.
def sigmoid_backward(grad_output, output): return grad_output * output * (1 - output)
def tanh_backward(grad_output, output): return grad_output * (1 - output * output)
def threshold_backward(grad_output, self, threshold): return where(self <= threshold, 0.0, grad_output)
def silu_backward(grad_output, self): return grad_output * sigmoid(self) * (1 + self * (1 - sigmoid(self)))
def softplus_backward(grad_output, self, beta, threshold):
  return where(self * beta > threshold, grad_output, grad_output * sigmoid(self * beta))

# Dropouts.
def our_drop(x, shape, p, train):
  if p == 0 or not our_is_on(train): return x
  return x * 0.0 if p == 1 else x * (our_mask(shape, dtype(x), 1 - p) * (1 / (1 - p)))
def our_channels(x): return slice(size(x), 0, 2) + [1] * (dim(x) - 2)
def dropout(input, p, train) -> view: return our_drop(input, size(input), p, train)
def feature_dropout(input, p, train) -> view: return our_drop(input, our_channels(input), p, train)
def native_dropout(input, p, train):
  factor = dropout(ones_like(input), p, train is None or train)
  return (input * factor, factor != 0)
# What is dropped becomes the limit of selu. The rest keeps a mean of 0 and a variance of 1.
def our_alpha_drop(x, shape, p, train):
  if p == 0 or not our_is_on(train): return x
  if p == 1: return x * 0.0
  limit = -1.7580993408473766
  return (where(our_mask(shape, dtype(x), 1 - p), x, limit) - limit * p) / sqrt((1 - p) * (1 + p * limit * limit))
def alpha_dropout(input, p, train) -> view: return our_alpha_drop(input, size(input), p, train)
def feature_alpha_dropout(input, p, train) -> view: return our_alpha_drop(input, our_channels(input), p, train)
)python";
