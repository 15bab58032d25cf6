// ATen's operators that make tensors, convert them, and change their shapes.
#include "nn/script/operators.hpp"

constinit const std::string_view neurtran::script::shape_definitions = R"python(
# Facts about a tensor.
def numel(self): return prod(size(self))
def len(self): return size(self, 0)
def stride(self, dim=None):
  strides = our_strides(self)
  if strides is None: our_refuse("the strides that PyTorch gives this tensor are not known")
  return strides if dim is None else strides[dim]
def result_type(tensor, other): return our_common_type(tensor, other)
def is_same_size(self, other): return size(self) == size(other)
def _shape_as_tensor(self): return tensor(size(self))
alias shape = size
alias sym_numel = numel
alias sym_stride = stride

# An export's names for Python's operators on sizes.
alias truediv = true_divide
alias mod = remainder
alias and_ = __and__
alias or_ = __or__
alias getitem = __getitem__
alias sym_int = int
alias sym_float = float
alias sym_max = max
alias sym_min = min
alias sym_not = __not__
alias sym_sum = sum
alias _sym_sqrt = sqrt
alias _sym_log2 = log2
alias _set_grad_enabled = set_grad_enabled

# Conversions. The device makes no difference.
def to(self, *given, dtype=None, copy=False) -> view:
  given = [one for one in given if not isinstance(one, str)]
  if len(given) > 0 and not isinstance(given[0], bool):
    dtype = our_common_type(given[0]) if isinstance(given[0], Tensor) else given[0]
    given = slice(given, 1)
  y = our_cast(self, dtype)
  return clone(y) if copy or len(given) > 1 and given[1] == True else y
def _to_copy(self, dtype=None): return our_cast(self, dtype)
def type_as(self, other) -> view: return our_cast(self, dtype(other))
def alias(self, *ignored) -> view: return self
def copy(self, src, non_blocking=False):
  while isinstance(src, Tensor) and dim(src) > dim(self): src = select(src, 0, 0)
  return expand_as(our_cast(src, dtype(self)), self)
def fill(self, value): return full_like(self, value)
def zero(self): return zeros_like(self)
def tolist(self, *ignored):
  return item(self) if dim(self) == 0 else [tolist(one) for one in unbind(self, 0)]
alias cpu = alias
alias cuda = alias
alias lift_fresh = alias
alias resolve_conj = alias
alias resolve_neg = alias
alias to_dense = alias
alias to_mkldnn = alias

# New tensors. An empty one holds zeros.
def our_or(given, usual): return usual if given is None else given
def full(size, fill_value, dtype=None): return our_fill(size, fill_value, dtype)
def zeros(size, dtype=None): return our_fill(size, 0.0, dtype)
def ones(size, dtype=None): return our_fill(size, 1.0, dtype)
def full_like(self, fill_value, dtype=None): return new_full(self, size(self), fill_value, dtype)
def zeros_like(self, dtype=None): return full_like(self, 0, dtype)
def ones_like(self, dtype=None): return full_like(self, 1, dtype)
def new_full(self, size, fill_value, dtype=None): return our_fill(size, fill_value, our_or(dtype, our_common_type(self)))
def new_zeros(self, size, dtype=None): return new_full(self, size, 0, dtype)
def new_ones(self, size, dtype=None): return new_full(self, size, 1, dtype)
def empty_strided(size, stride, dtype=None): return zeros(size, dtype)
def scalar_tensor(s, dtype=None): return our_fill([], s, our_or(dtype, our_default_type()))
def NumToTensor(a): return our_fill([], a, 7 if our_category(a) == 2 else None)
def our_leaves(data):
  if not isinstance(data, (list, tuple)): return [data]
  leaves = []
  for one in data: extend(leaves, our_leaves(one))
  return leaves
def our_nested(data, type):
  if not isinstance(data, (list, tuple)): return our_fill([], data, type)
  return stack([our_nested(one, type) for one in data]) if len(data) > 0 else our_fill([0], 0, type)
def tensor(data, dtype=None):
  widest = False
  for one in our_leaves(data): widest = one if our_category(one) > our_category(widest) else widest
  return our_fold(our_nested(data, our_or(dtype, our_common_type(0.0 if data == [] else widest))))
def as_tensor(data, dtype=None) -> view: return our_cast(data, dtype) if isinstance(data, Tensor) else tensor(data, dtype)
def arange(*given, dtype=None):
  given = [item(one) if isinstance(one, Tensor) else one for one in given]
  start, end, step = [0, given[0], 1] if len(given) == 1 else slice(given + [1], 0, 3)
  if our_category(start + end + step) == 2:
    return our_fold(our_cast(start + our_cast(our_iota(max(ceil((end - start) / step), 0)), 7) * step, our_or(dtype, our_default_type())))
  places = our_iota(max(-((start - end) // step) if step != 1 else end - start, 0))
  return our_fold(our_cast(places if our_is_certain(start == 0) and step == 1 else start + places * step, dtype))
def linspace(start, end, steps=100, dtype=None):
  places = our_cast(our_iota(steps), 7)
  step = (end - start) / max(steps - 1, 1)
  y = where(places < max(steps // 2, 1), start + step * places, end - step * (steps - 1 - places))
  return our_fold(our_cast(y, our_or(dtype, our_default_type())))
def logspace(start, end, steps=100, base=10.0, dtype=None):
  return our_fold(our_cast(our_power(base, linspace(start, end, steps, 7)), our_or(dtype, our_default_type())))
def eye(n, m=None, dtype=None):
  return our_fold(our_cast(unsqueeze(our_iota(n), 1) == our_iota(our_or(m, n)), our_or(dtype, our_default_type())))
def hamming_window(window_length, periodic=True, alpha=0.54, beta=0.46, dtype=None):
  if window_length == 1: return ones([1], dtype)
  angles = our_cast(our_iota(window_length), 7) * (6.283185307179586 / (window_length - (0 if periodic else 1)))
  return our_fold(our_cast(alpha - beta * cos(angles), our_or(dtype, our_default_type())))
def hann_window(window_length, periodic=True, dtype=None): return hamming_window(window_length, periodic, 0.5, 0.5, dtype)
def empty_permuted(size, physical_layout, dtype=None): return zeros(size, dtype)
alias empty = zeros
alias empty_like = zeros_like
alias new_empty = new_zeros

# Random numbers. Each of these draws once.
def rand(size, dtype=None) -> random: return our_draw(size, dtype, False)
def randn(size, dtype=None) -> random: return our_draw(size, dtype, True)
def rand_like(self, dtype=None) -> random: return rand(size(self), our_or(dtype, our_common_type(self)))
def randn_like(self, dtype=None) -> random: return randn(size(self), our_or(dtype, our_common_type(self)))
def uniform(self, low=0.0, high=1.0) -> random: return low + (high - low) * rand_like(self)
def normal_functional(self, mean=0.0, std=1.0) -> random: return mean + std * randn_like(self)
def normal(mean, std=1.0, size=None, dtype=None) -> random:
  if isinstance(size, list): return mean + std * randn(size, dtype)
  return detach(mean + std * randn_like(mean + std))
def bernoulli_functional(self, p=0.5) -> random: return bernoulli(self, p)
def bernoulli(self, p=None) -> random: return our_cast(rand_like(our_real(self)) < our_or(p, self), dtype(self))
def exponential(self, lambd=1.0) -> random: return -log(rand_like(self)) / lambd
def randint(*given, dtype=None) -> random:
  low, high, shape = given if len(given) == 3 else [0] + given
  if high - low > 65536: our_refuse("it can choose among at most 65536 integers")
  return our_cast(low + floor(rand(shape) * (high - low)), our_or(dtype, 4))

# Axes.
def view_as(self, other) -> view: return view(self, size(other))
def reshape_as(self, other) -> view: return reshape(self, size(other))
def expand_as(self, other) -> view: return expand(self, size(other))
def our_axes(dims, rank):
  return [our_axis(one, rank) for one in (dims if isinstance(dims, (list, tuple)) else [dims])]
def our_with(shape, first, last, others): return slice(shape, 0, first) + others + slice(shape, last)
def unsqueeze(self, dim) -> view:
  axis = our_axis(dim, dim(self) + 1)
  return view(self, our_with(size(self), axis, axis, [1]))
def squeeze(self, dim=None) -> view:
  shape = size(self)
  axes = range(len(shape)) if dim is None else our_axes(dim, len(shape))
  return view(self, [shape[i] for i in range(len(shape)) if not (i in axes and our_is_squeezed(shape[i]))])
def flatten(self, start_dim=0, end_dim=-1) -> view:
  first, last = our_axes([start_dim, end_dim], dim(self))
  return reshape(self, our_with(size(self), first, last + 1, [prod(slice(size(self), first, last + 1))]))
def unflatten(self, dim, sizes, names=None) -> view:
  axis = our_axis(dim, dim(self))
  known = prod([one for one in sizes if not our_is_certain(one == -1)])
  parts = [size(self, axis) // known if our_is_certain(one == -1) else one for one in sizes]
  return view(self, our_with(size(self), axis, axis + 1, parts))
def ravel(self) -> view: return flatten(self)
def atleast_1d(self) -> view: return view(self, [1]) if dim(self) == 0 else self
def atleast_2d(self) -> view: return unsqueeze(atleast_1d(self), 0) if dim(self) < 2 else self
def atleast_3d(self) -> view: return unsqueeze(atleast_2d(self), 2) if dim(self) < 3 else self
def transpose(self, dim0, dim1) -> view:
  a, b = our_axes([dim0, dim1], dim(self))
  return permute(self, [b if i == a else a if i == b else i for i in range(dim(self))])
def numpy_T(self) -> view: return permute(self, range(dim(self) - 1, -1, -1))
def mT(self) -> view: return transpose(self, -2, -1)
def mH(self) -> view: return conj(mT(self))
def movedim(self, source, destination) -> view:
  sources = our_axes(source, dim(self))
  targets = our_axes(destination, dim(self))
  order = [i for i in range(dim(self)) if not i in sources]
  for place in range(dim(self)):
    for k in range(len(sources)):
      if targets[k] == place: insert(order, place, sources[k])
  return permute(self, order)
def our_common_shape(shapes):
  rank = max([len(one) for one in shapes])
  common = [1] * rank
  for shape in shapes:
    for i in range(-len(shape), 0):
      if our_is_certain(common[i] == 1): common[i] = shape[i]
  return common
def broadcast_tensors(tensors) -> view:
  shape = our_common_shape([size(one) for one in tensors])
  return [expand(one, shape) for one in tensors]
def meshgrid(tensors, indexing="ij") -> view:
  count = len(tensors)
  axes = [1, 0] + range(2, count) if indexing == "xy" and count > 1 else range(count)
  return broadcast_tensors([view(tensors[i], our_with([1] * count, axes[i], axes[i] + 1, [-1])) for i in range(count)])
alias t = numpy_T
alias adjoint = mH
alias matrix_H = mH
alias swapaxes = transpose
alias swapdims = transpose
alias moveaxis = movedim

# Parts.
def select(self, dim, index) -> view:
  axis = our_axis(dim, dim(self))
  return view(our_entry(self, axis, index), our_with(size(self), axis, axis + 1, []))
def narrow(self, dim, start, length) -> view:
  first = int(start) + size(self, dim) * (int(start) < 0)
  return slice(self, dim, first, first + length)
def unbind(self, dim=0) -> view: return [select(self, dim, i) for i in range(size(self, dim))]
def our_pieces(x, dim, ends): return [slice(x, dim, ends[i], ends[i + 1]) for i in range(len(ends) - 1)]
def split(self, split_size, dim=0) -> view:
  if isinstance(split_size, (list, tuple)): return split_with_sizes(self, split_size, dim)
  extent = size(self, dim)
  return our_pieces(self, dim, [i * split_size for i in range(max(-(-extent // split_size), 1))] + [extent])
def split_with_sizes(self, split_sizes, dim=0) -> view:
  ends = [0]
  for one in split_sizes: append(ends, ends[-1] + one)
  if our_is_certain(ends[-1] != size(self, dim)): our_refuse(format("the parts {} do not add up to {}", split_sizes, size(self, dim)))
  return our_pieces(self, dim, ends)
def chunk(self, chunks, dim=0) -> view:
  extent = size(self, dim)
  if our_is_certain(extent % chunks == 0): return our_pieces(self, dim, [i * (extent // chunks) for i in range(chunks + 1)])
  return split(self, -(-extent // chunks), dim)
def tensor_split(self, sections, dim=0) -> view:
  extent = size(self, dim)
  sections = tolist(sections) if isinstance(sections, Tensor) else sections
  if isinstance(sections, list): return our_pieces(self, dim, [0] + sections + [extent])
  return our_pieces(self, dim, [i * (extent // sections) + min(i, extent % sections) for i in range(sections + 1)])
def diagonal(self, offset=0, dim1=0, dim2=1) -> view:
  x = movedim(self, [dim1, dim2], [-2, -1])
  rows, columns = slice(size(x), -2)
  first = max(offset, 0) + max(-offset, 0) * columns
  count = max(min(rows - max(-offset, 0), columns - max(offset, 0)), 0)
  return our_take(view(x, slice(size(x), 0, -2) + [rows * columns]), -1, our_fold(first + our_iota(count) * (columns + 1)))
def unfold(self, dimension, size, step):
  axis = our_axis(dimension, dim(self))
  places = unsqueeze(our_iota((size(self, axis) - size) // step + 1) * step, 1) + our_iota(size)
  return movedim(our_linear("Gather", [self, our_fold(places)], {"axis": axis}), axis + 1, -1)
# Only the strides of axes that are longer than 1 matter.
def as_strided(self, size, stride, storage_offset=None) -> view:
  if our_is_certain(size == size(self)) and our_or(storage_offset, 0) == 0:
    own = our_strides(self)
    if all([size[i] == 1 or own is not None and stride[i] == own[i] for i in range(len(size))]): return self
  our_refuse("it takes another view of a tensor's memory")
def slice_scatter(self, src, dim=0, start=None, end=None, step=1):
  y = clone(self)
  copy_(slice(y, dim, start, end, step), src)
  return y
def select_scatter(self, src, dim, index):
  y = clone(self)
  copy_(select(y, dim, index), src)
  return y
def diagonal_scatter(self, src, offset=0, dim1=0, dim2=1):
  y = clone(self)
  copy_(diagonal(y, offset, dim1, dim2), src)
  return y
def slice_backward(grad_output, input_sizes, dim, start, end, step):
  return slice_scatter(new_zeros(grad_output, input_sizes), grad_output, dim, start, end, step)
def select_backward(grad_output, input_sizes, dim, index):
  return select_scatter(new_zeros(grad_output, input_sizes), grad_output, dim, index)
def linalg_diagonal(A, offset=0, dim1=-2, dim2=-1) -> view: return diagonal(A, offset, dim1, dim2)
alias unsafe_split = split
alias unsafe_chunk = chunk
alias unsafe_split_with_sizes = split_with_sizes

# Joining and repeating.
def cat(tensors, dim=0):
  parts = [one for one in tensors if not our_is_certain(size(one) == [0])]
  return our_linear("Concat", parts if len(parts) > 0 else list(tensors), {"axis": dim})
def stack(tensors, dim=0): return cat([unsqueeze(one, dim) for one in tensors], dim)
def hstack(tensors): return cat([atleast_1d(one) for one in tensors], 0 if dim(tensors[0]) < 2 else 1)
def vstack(tensors): return cat([atleast_2d(one) for one in tensors], 0)
def dstack(tensors): return cat([atleast_3d(one) for one in tensors], 2)
def column_stack(tensors): return cat([reshape(one, [-1, 1]) if dim(one) < 2 else one for one in tensors], 1)
def repeat(self, repeats): return our_linear("Tile", [view(self, [1] * (len(repeats) - dim(self)) + size(self)), list(repeats)])
def tile(self, dims): return repeat(self, [1] * (dim(self) - len(dims)) + dims)
def flip(self, dims):
  for axis in our_axes(dims, dim(self)): self = index_select(self, axis, our_fold(-1 - our_iota(size(self, axis))))
  return self
def fliplr(self): return flip(self, [1])
def flipud(self): return flip(self, [0])
def rot90(self, k=1, dims=[0, 1]):
  for turn in range(k % 4): self = transpose(flip(self, [dims[1]]), dims[0], dims[1])
  return self
def roll(self, shifts, dims=[]):
  shifts = shifts if isinstance(shifts, list) else [shifts]
  if dims == []: return view_as(roll(flatten(self), shifts, [0]), self)
  axes = our_axes(dims, dim(self))
  for i in range(len(axes)):
    cut = size(self, axes[i]) - shifts[i] % size(self, axes[i])
    self = cat([slice(self, axes[i], cut), slice(self, axes[i], 0, cut)], axes[i])
  return self
def tril(self, diagonal=0): return our_linear("Trilu", [self, [diagonal]], {"upper": 0})
def triu(self, diagonal=0): return our_linear("Trilu", [self, [diagonal]], {"upper": 1})
def diag_embed(self, offset=0, dim1=-2, dim2=-1):
  count = size(self, -1) + abs(offset)
  column = unsqueeze(constant_pad_nd(self, [max(-offset, 0), max(offset, 0)]), -1)
  return movedim(tril(triu(expand(column, slice(size(column), 0, -1) + [count]), offset), offset), [-2, -1], [dim1, dim2])
def diag(self, diagonal=0): return diag_embed(self, diagonal) if dim(self) == 1 else diagonal(self, diagonal)
def diagflat(self, offset=0): return diag_embed(flatten(self), offset)
def trace(self): return sum(diagonal(self))
alias concat = cat
alias concatenate = cat
alias row_stack = vstack
)python";
