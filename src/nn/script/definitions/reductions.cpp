// ATen's reductions, running sums, norms and losses.
#include "nn/script/operators.hpp"

constinit const std::string_view neurtran::script::reduction_definitions = R"python(
# No dimensions stand for all of them.
def our_dims(x, dim): return range(dim(x)) if dim is None or dim == [] or dim(x) == 0 else our_axes(dim, dim(x))
def our_count(x, dim): return prod([size(x, axis) for axis in our_dims(x, dim)])
def our_reduce(name, x, dim, keepdim): return our_layer(name, [x, our_dims(x, dim)], {"keepdims": keepdim})
def our_summand(x, dtype): return our_cast(x, 4 if dtype is None and our_category(x) < 2 else dtype)
def sum(self, dim=None, keepdim=False, dtype=None):
  return our_linear("ReduceSum", [our_summand(self, dtype), our_dims(self, dim)], {"keepdims": keepdim})
def mean(self, dim=None, keepdim=False, dtype=None):
  return our_linear("ReduceMean", [our_real(our_cast(self, dtype)), our_dims(self, dim)], {"keepdims": keepdim})
def prod(self, dim=None, keepdim=False, dtype=None): return our_reduce("ReduceProd", our_summand(self, dtype), dim, keepdim)
def nansum(self, dim=None, keepdim=False, dtype=None): return sum(masked_fill(self, isnan(self), 0), dim, keepdim, dtype)
def nanmean(self, dim=None, keepdim=False, dtype=None): return nansum(self, dim, keepdim, dtype) / sum(self == self, dim, keepdim)
def count_nonzero(self, dim=None): return sum(self != 0, dim)
def any(self, dim=None, keepdim=False): return our_reduce("ReduceMax", our_truth(self), dim, keepdim)
def all(self, dim=None, keepdim=False): return our_reduce("ReduceMin", our_truth(self), dim, keepdim)
alias _is_all_true = all
alias _is_any_true = any
def equal(self, other): return size(self) == size(other) and bool(all(self == other))
def allclose(self, other, rtol=1e-05, atol=1e-08, equal_nan=False): return bool(all(isclose(self, other, rtol, atol, equal_nan)))
def logsumexp(self, dim, keepdim=False): return our_reduce("ReduceLogSumExp", our_real(self), dim, keepdim)
def sum_to_size(self, size):
  extra = dim(self) - len(size)
  axes = [i for i in range(dim(self)) if i < extra or our_is_certain(size[i - extra] == 1)]
  return view(sum(self, axes, True), size) if len(axes) > 0 else self
alias special_logsumexp = logsumexp

# Equal extremes share the gradient. The added term is zero, and only carries that.
def our_shared_extreme(name, x, dim, keepdim):
  if not is_floating_point(x) or our_is_fixed(x): return our_reduce(name, x, dim, keepdim)
  wins = x == our_reduce(name, x, dim, True)
  share = sum(where(wins & isfinite(x), x - detach(x), 0.0), dim, keepdim) / clamp_min(sum(wins, dim, keepdim, dtype(x)), 1)
  return detach(our_reduce(name, x, dim, keepdim)) + share
def amax(self, dim=[], keepdim=False): return our_shared_extreme("ReduceMax", self, dim, keepdim)
def amin(self, dim=[], keepdim=False): return our_shared_extreme("ReduceMin", self, dim, keepdim)
def aminmax(self, dim=None, keepdim=False): return (amin(self, dim, keepdim), amax(self, dim, keepdim))
def our_place(name, x, dim, keepdim):
  if dim is None: return view(our_place(name, flatten(x), 0, False), [1] * dim(x) if keepdim else [])
  return our_layer(name, [our_summand(x, None)], {"axis": dim, "keepdims": keepdim})
def argmax(self, dim=None, keepdim=False): return our_place("ArgMax", self, dim, keepdim)
def argmin(self, dim=None, keepdim=False): return our_place("ArgMin", self, dim, keepdim)
# Along a dimension, the first of equal extremes gets the gradient.
def max(self, dim=None, keepdim=False):
  if dim is None: return amax(self)
  if not isinstance(self, Tensor) or isinstance(dim, Tensor): return maximum(self, dim)
  return (our_reduce("ReduceMax", self, dim, keepdim), argmax(self, dim, keepdim))
def min(self, dim=None, keepdim=False):
  if dim is None: return amin(self)
  if not isinstance(self, Tensor) or isinstance(dim, Tensor): return minimum(self, dim)
  return (our_reduce("ReduceMin", self, dim, keepdim), argmin(self, dim, keepdim))

def var(self, dim=None, unbiased=True, keepdim=False, correction=None):
  if isinstance(dim, bool): dim, unbiased = None, dim
  centered = self - mean(self, dim, True)
  lost = our_or(correction, 1 if unbiased else 0)
  return sum(real(centered * conj(centered)), dim, keepdim) / float(max(our_count(self, dim) - lost, 0))
def std(self, dim=None, unbiased=True, keepdim=False, correction=None):
  return our_root(var(self, dim, unbiased, keepdim, correction))
def var_mean(self, dim=None, unbiased=True, keepdim=False, correction=None):
  return (var(self, dim, unbiased, keepdim, correction), mean(self, None if isinstance(dim, bool) else dim, keepdim))
def std_mean(self, dim=None, unbiased=True, keepdim=False, correction=None):
  variance, average = var_mean(self, dim, unbiased, keepdim, correction)
  return (our_root(variance), average)

# Along an axis.
def cumsum(self, dim, dtype=None): return our_linear("CumSum", [our_summand(self, dtype), [dim]])
def cumprod(self, dim, dtype=None): return our_layer("CumProd", [our_summand(self, dtype), [dim]])
# In each round, every entry meets the one that lies twice as far before it as in the last.
def our_doubling(count):
  gaps = [1]
  while gaps[-1] < count: append(gaps, 2 * gaps[-1])
  return slice(gaps, 0, -1)
def logcumsumexp(self, dim):
  for gap in our_doubling(size(self, dim)):
    self = slice_scatter(self, logaddexp(slice(self, dim, 0, -gap), slice(self, dim, gap)), dim, gap)
  return self
def our_running_extreme(x, dim, sign):
  places = our_along(our_iota(size(x, dim)), dim, size(x))
  for gap in our_doubling(size(x, dim)):
    before, own = slice(x, dim, 0, -gap), slice(x, dim, gap)
    stays = (sign * own >= sign * before) | isnan(own)
    places = slice_scatter(places, where(stays, slice(places, dim, gap), slice(places, dim, 0, -gap)), dim, gap)
    x = slice_scatter(x, where(stays, own, before), dim, gap)
  return (x, places)
def cummax(self, dim): return our_running_extreme(self, dim, 1)
def cummin(self, dim): return our_running_extreme(self, dim, -1)
def diff(self, n=1, dim=-1, prepend=None, append=None):
  y = cat([one for one in [prepend, self, append] if one is not None], dim) if n > 0 else self
  for turn in range(n): y = slice(y, dim, 1) - slice(y, dim, 0, -1)
  return y
def our_trapezoids(y, x, dx, dim):
  widths = dx if x is None else diff(our_along(x, dim, size(y)) if dim(x) == 1 else view(x, [1] * (dim(y) - dim(x)) + size(x)), 1, dim)
  return 0.5 * widths * (slice(y, dim, 1) + slice(y, dim, 0, -1))
def trapezoid(y, x=None, dx=1, dim=-1): return sum(our_trapezoids(y, x, dx, dim), dim)
def cumulative_trapezoid(y, x=None, dx=1, dim=-1): return cumsum(our_trapezoids(y, x, dx, dim), dim)
def gradient(self, spacing=None, dim=None, edge_order=1):
  axes = our_dims(self, dim)
  steps = spacing if isinstance(spacing, list) else [our_or(spacing, 1)] * len(axes)
  if edge_order != 1 or isinstance(steps[0], Tensor): our_refuse("it takes even spacings, and edges of the first order")
  slopes = []
  for i in range(len(axes)):
    sides = diff(self, 1, axes[i])
    middle = 0.5 * (slice(self, axes[i], 2) - slice(self, axes[i], 0, -2))
    append(slopes, cat([slice(sides, axes[i], 0, 1), middle, slice(sides, axes[i], -1)], axes[i]) / steps[i])
  return slopes
alias trapz = trapezoid

# Norms and distances.
def linalg_vector_norm(self, ord=2, dim=None, keepdim=False, dtype=None):
  x = our_cast(self, dtype)
  if ord == 2: return our_root(sum(real(x * conj(x)), dim, keepdim))
  if ord == 1: return sum(abs(x), dim, keepdim)
  if ord == 0: return sum(x != 0, dim, keepdim, our_common_type(real(x)))
  if abs(ord) == inf: return amax(abs(x), dim, keepdim) if ord > 0 else amin(abs(x), dim, keepdim)
  return our_apply("power", sum(our_apply("power", abs(x), ord), dim, keepdim), 1 / ord)
def norm(self, p=2, dim=None, keepdim=False, dtype=None): return linalg_vector_norm(self, our_or(p, 2), dim, keepdim, dtype)
def frobenius_norm(self, dim=None, keepdim=False): return norm(self, 2, dim, keepdim)
def linalg_matrix_norm(self, ord="fro", dim=[-2, -1], keepdim=False, dtype=None):
  if ord != "fro": our_refuse("of the norms of a matrix, it takes only that of Frobenius")
  return norm(self, 2, dim, keepdim, dtype)
def linalg_norm(self, ord=None, dim=None, keepdim=False, dtype=None):
  if ord is None or len(our_dims(self, dim)) == 1: return norm(self, ord, dim, keepdim, dtype)
  return linalg_matrix_norm(self, ord, dim, keepdim, dtype)
def dist(self, other, p=2): return norm(self - other, p)
def pairwise_distance(x1, x2, p=2, eps=1e-06, keepdim=False): return norm(x1 - x2 + eps, p, -1, keepdim)
def cdist(x1, x2, p=2, compute_mode=None): return norm(unsqueeze(x1, -2) - unsqueeze(x2, -3), p, -1)
def cosine_similarity(x1, x2, dim=1, eps=1e-08):
  a, b = [one / clamp_min(norm(one, 2, dim, True), eps) for one in broadcast_tensors([x1, x2])]
  return sum(a * b, dim)
def norm_except_dim(v, pow=2, dim=0):
  if dim == -1: return norm(v, pow)
  others = [i for i in range(dim(v)) if i != our_axis(dim, dim(v))]
  return norm(v, pow, others, True) if len(others) > 0 else abs(v)
def _weight_norm(v, g, dim=0): return v * (g / norm_except_dim(v, 2, dim))
def _weight_norm_interface(v, g, dim=0): return (_weight_norm(v, g, dim), norm_except_dim(v, 2, dim))
alias _cdist_forward = cdist

# The reductions of a loss are 0 for none, 1 for the mean and 2 for the sum.
def our_loss(terms, reduction): return terms if reduction == 0 else mean(terms) if reduction == 1 else sum(terms)
def mse_loss(self, target, reduction=1): return our_loss(square(self - target), reduction)
def l1_loss(self, target, reduction=1): return our_loss(abs(self - target), reduction)
def huber_loss(self, target, reduction=1, delta=1.0):
  near = clamp(self - target, -delta, delta)
  return our_loss(near * (self - target - 0.5 * near), reduction)
def smooth_l1_loss(self, target, reduction=1, beta=1.0):
  return l1_loss(self, target, reduction) if beta == 0 else huber_loss(self, target, reduction, beta) / beta
)python";
