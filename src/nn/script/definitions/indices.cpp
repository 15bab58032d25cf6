// ATen's gathers, scatters and orders.
#include "nn/script/operators.hpp"

constinit const std::string_view neurtran::script::index_definitions = R"python(
def our_is_mask(index): return dtype(index) == 11 or dtype(index) == 0
def our_nonzero(x): return our_layer("NonZero", [our_truth(x)])
def nonzero(self): return t(our_nonzero(self))
def nonzero_numpy(self): return where(self)
alias argwhere = nonzero

# A list of indices has None for each axis that is taken whole. This gives the other axes, and their integer indices.
def our_indices(indices):
  axes, found, axis = [], [], 0
  for index in indices:
    rows = [index] if index is None or not our_is_mask(index) else where(index)
    for row in rows:
      if row is not None:
        append(axes, axis)
        append(found, row)
      axis = axis + 1
  return (axes, broadcast_tensors(found) if len(found) > 1 else found)
# The axes of the indices replace the indexed ones if those are neighbours, and else come first.
def our_index_places(axes, rank):
  first = axes[0] if axes[-1] - axes[0] == len(axes) - 1 else 0
  return range(first, first + rank)
def index(self, indices):
  axes, found = our_indices(indices)
  if len(axes) == 0: return self
  if len(axes) == 1: return our_linear("Gather", [self, found[0]], {"axis": axes[0]})
  y = our_linear("GatherND", [movedim(self, axes, range(len(axes))), stack(found, -1)])
  return movedim(y, range(dim(found[0])), our_index_places(axes, dim(found[0])))
def index_put(self, indices, values, accumulate=False):
  given = [one for one in indices if one is not None]
  values = our_cast(values, dtype(self))
  if len(given) == 1 and our_is_mask(given[0]) and our_is_certain(numel(values) == 1):
    before = 0
    while indices[before] is None: before = before + 1
    mask = view(given[0], size(given[0]) + [1] * (dim(self) - before - dim(given[0])))
    return where(mask, self + view(values, []) if accumulate else view(values, []), self)
  axes, found = our_indices(indices)
  if len(axes) == 0: return self + values if accumulate else copy(self, values)
  x = movedim(self, axes, range(len(axes)))
  rank = dim(found[0])
  places = our_index_places(axes, rank)
  first = places[0] if rank > 0 else 0
  shape = our_with(slice(size(x), len(axes)), first, first, size(found[0]))
  while dim(values) > len(shape): values = select(values, 0, 0)
  updates = movedim(expand(values, shape), places, range(rank))
  y = our_linear("ScatterND", [x, stack(found, -1), updates], {"reduction": "add" if accumulate else "none"})
  return movedim(y, range(len(axes)), axes)
def _index_put_impl(self, indices, values, accumulate=False, unsafe=False): return index_put(self, indices, values, accumulate)
alias _unsafe_index = index
alias _unsafe_index_put = index_put

def index_select(self, dim, index): return our_linear("Gather", [self, flatten(index)], {"axis": dim})
def take(self, index): return our_linear("Gather", [flatten(self), index])
def gather(self, dim, index, sparse_grad=False):
  return our_linear("GatherElements", [atleast_1d(self), atleast_1d(index)], {"axis": dim}).view_as(index)
def take_along_dim(self, indices, dim=None):
  if dim is None: return take(self, flatten(indices))
  axis = our_axis(dim, dim(self))
  shape = our_common_shape([our_with(size(one), axis, axis + 1, [1]) for one in [self, indices]])
  x, places = [expand(one, our_with(shape, axis, axis + 1, [-1])) for one in [self, indices]]
  return gather(x, axis, places)
def masked_select(self, mask):
  x, marks = broadcast_tensors([self, mask])
  return index(x, [marks])
def masked_scatter(self, mask, source):
  marks = expand_as(mask, self)
  return where(marks, take(source, clamp_min(cumsum(flatten(marks), 0) - 1, 0)).view_as(self), self)
def embedding(weight, indices, padding_idx=-1, scale_grad_by_freq=False, sparse=False):
  if scale_grad_by_freq and our_is_training(): our_refuse("it scales its gradient by the frequency of each id")
  y = our_linear("Gather", [weight, indices])
  return y if padding_idx < 0 else where(unsqueeze(indices == padding_idx, -1), detach(y), y)
def one_hot(self, num_classes=-1):
  count = int(max(self)) + 1 if num_classes < 0 else num_classes
  return our_cast(unsqueeze(take(our_iota(count), self), -1) == our_iota(count), 4)
def repeat_interleave(self, repeats=None, dim=None, output_size=None):
  if repeats is None: return repeat_interleave(our_iota(size(self, 0)), self, 0, output_size)
  x = flatten(self) if dim is None else self
  axis = our_axis(our_or(dim, 0), dim(x))
  if isinstance(repeats, Tensor) and not our_is_certain(numel(repeats) == 1):
    places = our_iota(our_or(output_size, int(sum(repeats))))
    return index_select(x, axis, our_fold(searchsorted(cumsum(repeats, 0), places, False, True)))
  wide = expand(unsqueeze(x, axis + 1), our_with(size(x), axis + 1, axis + 1, [int(repeats)]))
  return flatten(wide, axis, axis + 1)
def bincount(self, weights=None, minlength=0):
  terms = ones_like(self, 4) if weights is None else weights
  return index_add(new_zeros(terms, [max(int(max(self)) + 1, minlength)]), 0, self, terms)

def our_scatter(x, dim, index, src, reduction):
  if not isinstance(src, Tensor) or dim(src) == 0: src = new_full(x, size(index), src)
  for axis in range(dim(index)): src = slice(src, axis, 0, size(index, axis))
  operands = [x, atleast_1d(index), atleast_1d(our_cast(src, dtype(x)))]
  if reduction == "none" or reduction == "add": return our_linear("ScatterElements", operands, {"axis": dim, "reduction": reduction})
  return our_layer("ScatterElements", operands, {"axis": dim, "reduction": reduction})
def scatter(self, dim, index, src, reduce=None):
  return our_scatter(self, dim, index, src, {None: "none", "add": "add", "multiply": "mul"}[reduce])
def scatter_add(self, dim, index, src): return our_scatter(self, dim, index, src, "add")
def scatter_reduce(self, dim, index, src, reduce, include_self=True):
  counts = our_scatter(zeros_like(self), dim, index, 1, "add")
  far = inf if is_floating_point(self) else 9007199254740992 if dtype(self) == 4 else 2147483647
  reduction, neutral = {"sum": ("add", 0), "mean": ("add", 0), "prod": ("mul", 1), "amax": ("max", -far), "amin": ("min", far)}[reduce]
  y = our_scatter(self if include_self else where(counts > 0, neutral, self), dim, index, src, reduction)
  if reduce != "mean": return y
  divisors = counts + 1 if include_self else clamp_min(counts, 1)
  return y / divisors if is_floating_point(y) else y // divisors
# A vector of indices along one axis, repeated along the others.
def our_along(index, dim, shape):
  axis = our_axis(dim, len(shape))
  return expand(view(index, our_with([1] * len(shape), axis, axis + 1, [numel(index)])), our_with(shape, axis, axis + 1, [-1]))
def index_add(self, dim, index, source, alpha=1):
  return scatter_add(self, dim, our_along(index, dim, size(self)), source if alpha == 1 else alpha * source)
def index_copy(self, dim, index, source): return scatter(self, dim, our_along(index, dim, size(self)), source)
def index_fill(self, dim, index, value): return scatter(self, dim, our_along(index, dim, size(self)), value)
def index_reduce(self, dim, index, source, reduce, include_self=True):
  return scatter_reduce(self, dim, our_along(index, dim, size(self)), source, reduce, include_self)

# Orders. They are all stable.
def topk(self, k, dim=-1, largest=True, sorted=True):
  values, places = our_results("TopK", [self, [k]], {"axis": dim, "largest": largest})
  return (values, places)
def sort(self, dim=-1, descending=False, stable=None): return topk(self, size(self, dim), dim, descending)
def argsort(self, dim=-1, descending=False, stable=None): return sort(self, dim, descending)[1]
def msort(self): return sort(self, 0)[0]
def kthvalue(self, k, dim=-1, keepdim=False):
  values, places = [narrow(one, dim, k - 1, 1) for one in topk(self, k, dim, False)]
  return (values, places) if keepdim else (squeeze(values, dim), squeeze(places, dim))
def median(self, dim=None, keepdim=False):
  if dim is None: return median(flatten(self), 0)[0]
  values, places = kthvalue(self, (size(self, dim) + 1) // 2, dim, keepdim)
  has_nan = any(isnan(self), dim, keepdim)
  return (where(has_nan, nan, values) if is_floating_point(self) else values, where(has_nan, argmax(self, dim, keepdim), places))
def quantile(self, q, dim=None, keepdim=False, interpolation="linear"):
  if interpolation != "linear" or isinstance(q, Tensor) and dim(q) > 0: our_refuse("it takes one linear quantile at a time")
  if dim is None: return view(quantile(flatten(self), q, 0), [1] * dim(self) if keepdim else [])
  ordered = sort(self, dim)[0]
  place = float(q) * (size(self, dim) - 1)
  y = lerp(narrow(ordered, dim, floor(place), 1), narrow(ordered, dim, ceil(place), 1), place - floor(place))
  y = where(any(isnan(self), dim, True), nan, y)
  return y if keepdim else squeeze(y, dim)
def searchsorted(sorted_sequence, self, out_int32=False, right=False, side=None, sorter=None):
  edges = sorted_sequence if sorter is None else gather(sorted_sequence, -1, sorter)
  edges = unsqueeze(edges, -2) if dim(edges) > 1 else edges
  x = unsqueeze(our_cast(self, None), -1)
  return our_cast(size(edges, -1) - sum(edges > x if right or side == "right" else edges >= x, -1), 3 if out_int32 else 4)
def bucketize(self, boundaries, out_int32=False, right=False): return searchsorted(boundaries, self, out_int32, right)
def isin(elements, test_elements, assume_unique=False, invert=False):
  return any(unsqueeze(elements, -1) == flatten(our_cast(test_elements, None)), -1) != invert
)python";
