// ATen's products, its linear algebra for small matrices, and its Fourier transforms.
#include "nn/script/operators.hpp"

constinit const std::string_view neurtran::script::product_definitions = R"python(
# A product is linear in each operand, so a complex one is taken apart there.
def our_product(name, operands, attributes):
  for i in range(len(operands)):
    if is_complex(operands[i]):
      a, b = [our_product(name, our_with(operands, i, i + 1, [part]), attributes) for part in [real(operands[i]), imag(operands[i])]]
      return complex(real(a) - imag(b), imag(a) + real(b)) if is_complex(a) else complex(a, b)
  return our_layer(name, operands, attributes)
def matmul(self, other): return our_product("MatMul", [self, other], None)
def einsum(equation, tensors, path=None): return our_product("Einsum", list(tensors), {"equation": equation})
def linear(input, weight, bias=None): return input @ t(weight) if bias is None else input @ t(weight) + bias
def our_plus(product, self, beta, alpha):
  y = product if alpha == 1 else alpha * product
  return y if beta == 0 else y + (self if beta == 1 else beta * self)
def addmm(self, mat1, mat2, beta=1, alpha=1): return our_plus(mat1 @ mat2, self, beta, alpha)
def addbmm(self, batch1, batch2, beta=1, alpha=1): return our_plus(einsum("bij,bjk->ik", [batch1, batch2]), self, beta, alpha)
def addr(self, vec1, vec2, beta=1, alpha=1): return our_plus(outer(vec1, vec2), self, beta, alpha)
def bilinear(input1, input2, weight, bias=None):
  y = einsum("...i,oij,...j->...o", [input1, weight, input2])
  return y if bias is None else y + bias
def outer(self, vec2): return unsqueeze(self, 1) * vec2
def vdot(self, other): return conj(self) @ other
def inner(self, other): return self * other if dim(self) == 0 or dim(other) == 0 else tensordot(self, other, [-1], [-1])
def linalg_vecdot(x, y, dim=-1): return sum(conj(x) * y, dim)
def tensordot(self, other, dims_self, dims_other):
  left, right = our_axes(dims_self, dim(self)), our_axes(dims_other, dim(other))
  a, b, result = "", "", ""
  for i in range(dim(self)):
    a = a + "abcdefgh"[i]
    if not i in left: result = result + a[i]
  for i in range(dim(other)):
    shared = [left[k] for k in range(len(right)) if right[k] == i]
    b = b + (a[shared[0]] if len(shared) > 0 else "ijklmnop"[i])
    if len(shared) == 0: result = result + b[i]
  return einsum(a + "," + b + "->" + result, [self, other])
def kron(self, other):
  rank = max(dim(self), dim(other))
  a, b = [[1] * (rank - dim(one)) + size(one) for one in [self, other]]
  y = view(self, [a[i // 2] if i % 2 == 0 else 1 for i in range(2 * rank)]) * view(other, [b[i // 2] if i % 2 == 1 else 1 for i in range(2 * rank)])
  return reshape(y, [a[i] * b[i] for i in range(rank)])
def linalg_cross(self, other, dim=-1):
  a, b = [unbind(one, dim) for one in broadcast_tensors([self, other])]
  return stack([a[(i + 1) % 3] * b[(i + 2) % 3] - a[(i + 2) % 3] * b[(i + 1) % 3] for i in range(3)], dim)
def cross(self, other, dim=None):
  if dim is None:
    dim = 0
    while size(self, dim) != 3: dim = dim + 1
  return linalg_cross(self, other, dim)
def linalg_multi_dot(tensors):
  y = tensors[0]
  for one in slice(tensors, 1): y = y @ one
  return y
def linalg_matrix_power(self, n):
  if n < 0: return linalg_matrix_power(linalg_inv(self), -n)
  return linalg_multi_dot([self] * n) if n > 0 else our_identity(self)
alias mm = matmul
alias bmm = matmul
alias mv = matmul
alias dot = matmul
alias linalg_matmul = matmul
alias addmv = addmm
alias baddbmm = addmm
alias ger = outer
alias matrix_power = linalg_matrix_power

# Gauss-Jordan elimination with partial pivoting, unrolled. It gives the solution, the pivots, and the sign of the swaps.
def our_identity(a): return expand_as(eye(size(a, -1), None, dtype(a)), a)
def our_eliminate(a, b):
  n = size(a, -1)
  batch = our_common_shape([slice(size(one), 0, -2) for one in [a, b]])
  rows = cat([expand(one, batch + slice(size(one), -2)) for one in [a, b]], -1)
  numbers = unsqueeze(our_iota(n), 1)
  pivots, sign = [], 1.0
  for k in range(n):
    best = argmax(where(numbers >= k, abs(narrow(rows, -1, 0, 1)), -1.0), -2, True)
    row = take_along_dim(rows, best, -2)
    rows = where(numbers == best, narrow(rows, -2, k, 1), rows)
    pivot = narrow(row, -1, 0, 1)
    row = slice(row, -1, 1) / pivot
    rows = where(numbers == k, row, slice(rows, -1, 1) - narrow(rows, -1, 0, 1) * row)
    append(pivots, view(pivot, batch))
    sign = where(view(best, batch) == k, sign, -sign)
  return (rows, stack(pivots, -1), sign)
def linalg_solve(A, B, left=True):
  if not left: return mT(linalg_solve(mT(A), mT(B)))
  is_vector = dim(B) == 1 or dim(B) == dim(A) - 1 and our_is_certain(size(B) == slice(size(A), 0, -1))
  return squeeze(our_eliminate(A, unsqueeze(B, -1))[0], -1) if is_vector else our_eliminate(A, B)[0]
def linalg_solve_triangular(self, B, upper, left=True, unitriangular=False):
  a = triu(self, int(unitriangular)) if upper else tril(self, -int(unitriangular))
  a = a + our_identity(a) if unitriangular else a
  return our_eliminate(a, B)[0] if left else mT(our_eliminate(mT(a), mT(B))[0])
def linalg_inv(A): return our_eliminate(A, our_identity(A))[0]
def linalg_det(A): return our_layer("Det", [A])
def linalg_slogdet(A):
  solution, pivots, swaps = our_eliminate(A, narrow(A, -1, 0, 1))
  is_singular = any(pivots == 0, -1)
  return (where(is_singular, 0.0, swaps * prod(sgn(pivots), -1)), where(is_singular, -inf, sum(log(abs(pivots)), -1)))
def logdet(self):
  sign, logarithm = linalg_slogdet(self)
  return where(sign < 0, nan, logarithm)
# PyTorch gives a symmetric gradient, as if it had read both triangles.
def linalg_cholesky(self, upper=False):
  rest = 0.5 * (self + mH(self))
  columns = []
  for k in range(size(self, -1)):
    column = narrow(rest, -1, 0, 1) / sqrt(real(narrow(narrow(rest, -1, 0, 1), -2, 0, 1)))
    append(columns, constant_pad_nd(column, [0, 0, k, 0]))
    rest = slice(slice(rest - column * mH(column), -1, 1), -2, 1)
  return mH(cat(columns, -1)) if upper else cat(columns, -1)
def cholesky_solve(self, input2, upper=False):
  lower = tril(mH(input2) if upper else input2)
  return our_eliminate(mH(lower), our_eliminate(lower, self)[0])[0]
# A Taylor series of the matrix over 2^12, which is then squared again. It works with the exponential less the identity.
def linalg_matrix_exp(self):
  small = self / 4096
  y = small / 12
  for k in range(11, 0, -1): y = (small + small @ y) / k
  for turn in range(12): y = 2 * y + y @ y
  is_near = amax(sum(abs(self), -1, True), [-2], True) <= 1024
  return where(is_near, y + our_identity(self), nan)
def linalg_inv_ex(A, check_errors=False): return (linalg_inv(A), None)
def linalg_cholesky_ex(self, upper=False, check_errors=False): return (linalg_cholesky(self, upper), None)
def _linalg_solve_ex(A, B, left=True, check_errors=False): return (linalg_solve(A, B, left), None, None, None)
def _linalg_det(A): return (linalg_det(A), None, None)
def _linalg_slogdet(A): return linalg_slogdet(A) + (None, None)
alias inverse = linalg_inv
alias det = linalg_det
alias slogdet = linalg_slogdet
alias cholesky = linalg_cholesky
alias matrix_exp = linalg_matrix_exp

# Fourier transforms.
def our_fitted(x, axis, length):
  if our_is_certain(length <= size(x, axis)): return slice(x, axis, 0, length)
  return constant_pad_nd(x, [0, 0] * (dim(x) - 1 - axis) + [0, length - size(x, axis)])
def our_transform(x, s, dim, norm, is_inverse, is_real):
  axes = our_axes(dim, dim(x)) if dim is not None else range(dim(x) - (dim(x) if s is None else len(s)), dim(x))
  halved = axes[-1] if is_real else -1
  lengths = [2 * (size(x, axis) - 1) if is_inverse and axis == halved else size(x, axis) for axis in axes]
  for i in range(0 if s is None else len(s)):
    if not our_is_certain(s[i] == -1): lengths[i] = s[i]
  for i in range(len(axes)):
    x = our_fitted(x, axes[i], lengths[i] // 2 + 1 if is_inverse and axes[i] == halved else lengths[i])
  if is_real and not is_inverse: x = our_rfft(x, halved)
  for axis in axes:
    if axis != halved: x = our_fft(x, axis, is_inverse)
  if is_real and is_inverse: x = our_irfft(x, halved, lengths[-1])
  if norm == "ortho": return x * (1 / sqrt(prod(lengths)))
  return x * (1 / prod(lengths)) if (norm == "forward") != is_inverse else x
def our_one(n): return None if n is None else [n]
def fft_fft(self, n=None, dim=-1, norm=None): return our_transform(self, our_one(n), dim, norm, False, False)
def fft_ifft(self, n=None, dim=-1, norm=None): return our_transform(self, our_one(n), dim, norm, True, False)
def fft_rfft(self, n=None, dim=-1, norm=None): return our_transform(self, our_one(n), dim, norm, False, True)
def fft_irfft(self, n=None, dim=-1, norm=None): return our_transform(self, our_one(n), dim, norm, True, True)
def fft_fft2(self, s=None, dim=[-2, -1], norm=None): return our_transform(self, s, dim, norm, False, False)
def fft_ifft2(self, s=None, dim=[-2, -1], norm=None): return our_transform(self, s, dim, norm, True, False)
def fft_rfft2(self, s=None, dim=[-2, -1], norm=None): return our_transform(self, s, dim, norm, False, True)
def fft_irfft2(self, s=None, dim=[-2, -1], norm=None): return our_transform(self, s, dim, norm, True, True)
def fft_fftn(self, s=None, dim=None, norm=None): return our_transform(self, s, dim, norm, False, False)
def fft_ifftn(self, s=None, dim=None, norm=None): return our_transform(self, s, dim, norm, True, False)
def fft_rfftn(self, s=None, dim=None, norm=None): return our_transform(self, s, dim, norm, False, True)
def fft_irfftn(self, s=None, dim=None, norm=None): return our_transform(self, s, dim, norm, True, True)
# Their normalisations are 0 for none, 1 for the root of the length and 2 for the length.
def _fft_c2c(self, dim, normalization, forward):
  norms = ["backward", "ortho", "forward"] if forward else ["forward", "ortho", "backward"]
  return our_transform(self, None, dim, norms[normalization], not forward, False)
def _fft_r2c(self, dim, normalization, onesided):
  return our_transform(self, None, dim, ["backward", "ortho", "forward"][normalization], False, onesided)
def _fft_c2r(self, dim, normalization, last_dim_size):
  return our_transform(self, [-1] * (len(dim) - 1) + [last_dim_size], dim, ["forward", "ortho", "backward"][normalization], True, True)
def our_frequencies(numbers, n, d, dtype):
  return our_fold(our_cast(our_cast(numbers, 7) / (n * d), our_or(dtype, our_default_type())))
def fft_fftfreq(n, d=1.0, dtype=None): return our_frequencies((our_iota(n) + n // 2) % n - n // 2, n, d, dtype)
def fft_rfftfreq(n, d=1.0, dtype=None): return our_frequencies(our_iota(n // 2 + 1), n, d, dtype)
def fft_fftshift(self, dim=None): return roll(self, [size(self, axis) // 2 for axis in our_dims(self, dim)], our_dims(self, dim))
def fft_ifftshift(self, dim=None):
  return roll(self, [-(size(self, axis) // 2) for axis in our_dims(self, dim)], our_dims(self, dim))
def stft(self, n_fft, hop_length=None, win_length=None, window=None, normalized=False, onesided=None, return_complex=None, align_to_window=None):
  if align_to_window: our_refuse("it does not take align_to_window")
  taper = our_or(window, new_ones(self, [our_or(win_length, n_fft)]))
  spare = n_fft - size(taper, 0)
  frames = unfold(self, -1, n_fft, our_or(hop_length, n_fft // 4)) * constant_pad_nd(taper, [spare // 2, spare - spare // 2])
  y = mT(our_transform(frames, None, -1, "ortho" if normalized else None, False, our_or(onesided, not is_complex(frames))))
  return y if our_or(return_complex, is_complex(frames)) else view_as_real(y)
)python";
