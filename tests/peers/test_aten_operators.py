"""ATen's operators agree with PyTorch in values and gradients, from an export and from a trace."""

import math

import pytest
import torch
import torch.nn.functional as F

import neurtran as nt
from neurtran._torch_checks import as_reals, flattened

pytestmark = pytest.mark.filterwarnings("ignore")

HAS_TORCHSCRIPT = hasattr(torch.jit, "save")
SEEDED = torch.Generator().manual_seed(0)
W = torch.randn(4, 4, 3, 3, generator=SEEDED, dtype=torch.float64)
V = torch.randn(6, generator=SEEDED, dtype=torch.float64)
PLACES = torch.tensor([3, 0, 3, 1])
SQUARE = torch.eye(4, dtype=torch.float64)


def written(x, change):
    y = x * 1
    change(y)
    return y


def spd(x):
    return x[:, 0, :4, :4] @ x[:, 0, :4, :4].mT + SQUARE


def per_sample(x):
    return (x[:, :, :, :2].detach().abs() * 7).long() % 6


# Each takes x of the shape (samples, 4, 5, 6).
GROUPS = {
    "elementary": [
        *(
            lambda x, f=f: f(x)
            for f in (
                torch.neg,
                torch.abs,
                torch.sign,
                torch.floor,
                torch.ceil,
                torch.trunc,
                torch.frac,
                torch.round,
                torch.exp,
                torch.exp2,
                torch.expm1,
                torch.sin,
                torch.cos,
                torch.tan,
                torch.sinh,
                torch.cosh,
                torch.tanh,
                torch.atan,
                torch.asinh,
                torch.erf,
                torch.erfc,
                torch.sigmoid,
                torch.sinc,
                torch.square,
                torch.reciprocal,
                torch.deg2rad,
                torch.special.ndtr,
                torch.signbit,
            )
        ),
        *(
            lambda x, f=f: f(x.sigmoid())
            for f in (
                torch.log,
                torch.log2,
                torch.log10,
                torch.log1p,
                torch.sqrt,
                torch.rsqrt,
                torch.asin,
                torch.acos,
                torch.atanh,
                torch.logit,
                torch.erfinv,
            )
        ),
        lambda x: torch.acosh(1.1 + x * x),
        lambda x: torch.erfc(3 * x.abs()).log(),
        lambda x: x.round(decimals=1),
        lambda x: torch.erfinv(0.9999 * x.tanh()),
    ],
    "binary": [
        *(
            lambda x, f=f: f(x, V)
            for f in (
                torch.add,
                torch.sub,
                torch.rsub,
                torch.mul,
                torch.div,
                torch.atan2,
                torch.hypot,
                torch.logaddexp,
                torch.maximum,
                torch.fmin,
                torch.remainder,
                torch.fmod,
                torch.copysign,
                torch.eq,
                torch.ne,
                torch.lt,
                torch.ge,
                torch.min,
            )
        ),
        lambda x: torch.add(x, V, alpha=2),
        lambda x: 1 - x,
        lambda x: 2**x,
        lambda x: x.abs() ** V,
        lambda x: x**3,
        lambda x: x**-2,
        lambda x: x.abs() ** -0.5,
        lambda x: x.abs() ** 1.7,
        lambda x: x**0,
        lambda x: x.detach() // 0.3,
        lambda x: torch.div(x, 0.3, rounding_mode="trunc"),
        lambda x: torch.lerp(x, V, 0.3),
        lambda x: torch.addcmul(x, x, V, value=2),
        lambda x: torch.xlogy(x.relu(), x.abs()),
        lambda x: torch.nan_to_num((x.detach() > 0) / (x.detach() > 1), 2.0, 3.0),
        lambda x: torch.isclose(x, V, 0.5),
        lambda x: ((x > 0) ^ (x < 1)) | ~(x > -1),
        lambda x: (x > 0) + (x > 1),
    ],
    "integers": [
        lambda x: (9 * x).long() // 4,
        lambda x: (9 * x).long() % -4,
        lambda x: (9 * x).int() * 2,
        lambda x: (9 * x).long() / 2,
        lambda x: torch.div((9 * x).long(), -2, rounding_mode="trunc"),
        lambda x: (x > 0).sum(1),
        lambda x: (x > 0) * 1.5,
        lambda x: ((200 * x).long().to(torch.uint8) + 100).long(),
        lambda x: x.bool(),
        lambda x: x.float().double(),
        lambda x: (9 * x).long().clamp(-2, 3),
        lambda x: (9 * x).long().abs().sqrt(),
        lambda x: (9 * x).long().cumsum(1),
        lambda x: (9 * x).long().amax(2),
        lambda x: (x > 0).any(1),
        lambda x: (x > -2).all(-1, keepdim=True),
        lambda x: x.count_nonzero(1),
    ],
    "kinks": [
        *(
            lambda x, f=f: f((3 * x).round().detach() + (x - x.detach()))
            for f in (
                F.relu,
                F.relu6,
                F.hardtanh,
                F.leaky_relu,
                F.elu,
                F.selu,
                F.celu,
                F.logsigmoid,
                F.hardsigmoid,
                F.hardswish,
                torch.abs,
                lambda y: F.softshrink(y, 1.0),
                lambda y: F.hardshrink(y, 1.0),
                lambda y: F.threshold(y, 1.0, 7.0),
                lambda y: y.clamp(-1, 2),
                lambda y: y.clamp_min(0),
                lambda y: y.clamp(max=1),
                lambda y: y.clamp(y[:, :1], y[:, :1] + y[:, 1:2].abs() + 1),
                lambda y: y.clamp(min=y[:, :1]),
                lambda y: torch.maximum(y, y[:, :1]),
                lambda y: torch.fmax(y, y[:, :1]),
                lambda y: y.amax((1, 2)),
                lambda y: y.min(1)[0],
                lambda y: y.max(2),
                lambda y: y[:, :2].std(1),
                lambda y: y[:, :2].norm(dim=1),
                lambda y: y.norm(1, 1),
                lambda y: y.norm(math.inf, 1),
                lambda y: y.prod(1),
                lambda y: y.cumprod(1),
                lambda y: y.sort(dim=2, stable=True),
                lambda y: y.cummax(3),
                lambda y: F.max_pool2d(y, 2),
                lambda y: y.argmin(1),
                lambda y: torch.heaviside(y.detach(), V),
            )
        ),
    ],
    "activations": [
        F.gelu,
        F.silu,
        F.mish,
        F.softsign,
        F.tanhshrink,
        F.glu,
        F.rrelu,
        lambda x: F.gelu(x, approximate="tanh"),
        lambda x: F.softplus(9 * x, 2, 3),
        lambda x: F.softplus(20 * x),
        lambda x: F.prelu(x, V[:4]),
        lambda x: F.prelu(x, V[:1]),
        lambda x: F.celu(x, 2.0),
        lambda x: F.softmin(x, 1),
        lambda x: x.log_softmax(2),
        lambda x: F.normalize(x, 3, 2),
    ],
    "views": [
        lambda x: x[:, 1:, ::2, -3:],
        lambda x: x[:, -1],
        lambda x: x[..., None, 7:],
        lambda x: x.flatten(1, 2),
        lambda x: x.mT,
        lambda x: x.movedim((1, 3), (2, 1)),
        lambda x: x.unflatten(3, (2, -1)),
        lambda x: x.chunk(2, 2),
        lambda x: x.split([1, 3], 1),
        lambda x: x.split(4, 3),
        lambda x: x.tensor_split(4, 3),
        lambda x: x.tensor_split([1, 4], 2),
        lambda x: x.narrow(2, -3, 2),
        lambda x: x.diagonal(1, 1, 3),
        lambda x: x.diagonal(-2, 2, 3),
        lambda x: x.unfold(3, 3, 2),
        lambda x: x[:, :1].expand(-1, 3, -1, -1),
        lambda x: x.repeat(1, 2, 1, 2),
        lambda x: x.tile(2),
        lambda x: x.flip(1, 3),
        lambda x: x.rot90(3, (2, 3)),
        lambda x: x.roll((1, -8), (1, 3)),
        lambda x: x.tril(1),
        lambda x: x.triu(-1),
        lambda x: torch.diag_embed(x[:, 0], 1),
        lambda x: torch.dstack([x, x]),
        lambda x: torch.hstack([x, x]),
        lambda x: x.repeat_interleave(2, 1),
        lambda x: x.repeat_interleave(PLACES, 1, output_size=7),
        lambda x: torch.cat([x, torch.tensor([])], 1),
        lambda x: x[:, :1, :1].squeeze((1, 2)),
        lambda x: x.reshape(-1, 6).softmax(1).view_as(x),
        lambda x: x.transpose(0, 1).contiguous().transpose(0, 1),
    ],
    "writes": [
        lambda x: written(x, lambda y: y[:, 1:3].zero_()),
        lambda x: written(x, lambda y: y[:, 1, ::2].copy_(V)),
        lambda x: written(x, lambda y: y.transpose(1, 2)[:, 0].mul_(2)),
        lambda x: written(x, lambda y: y.view(-1, 120)[:, 7:50].add_(1)),
        lambda x: written(x, lambda y: y.transpose(1, 2).reshape(-1, 120).add_(1)),
        lambda x: written(x, lambda y: y[:, 1:].reshape(-1, 90).neg_()),
        lambda x: written(x, lambda y: y[:, :, 1:].flatten(1).neg_()),
        lambda x: written(x, lambda y: y.contiguous().relu_()),
        lambda x: written(x, lambda y: y.mT.contiguous().relu_()),
        lambda x: written(x, lambda y: y.diagonal(0, 1, 2).fill_(3)),
        lambda x: written(x, lambda y: y.double().sigmoid_()),
        lambda x: written(x, lambda y: y.clone().zero_()),
        lambda x: written(x, lambda y: y.masked_fill_(x > 0, 2)),
        lambda x: written(x, lambda y: y.__setitem__(x > 0, 2.0)),
        lambda x: written(
            x, lambda y: y.__setitem__((slice(None), PLACES[:2], slice(None), PLACES[2:]), x[:, 0, :, 0])
        ),
        lambda x: written(x, lambda y: y.__setitem__((..., V > 0), 0.5)),
        lambda x: written(x, lambda y: y.detach().clamp_(0, 1)),
        lambda x: written(x, lambda y: y.index_add_(1, PLACES, x, alpha=2)),
        lambda x: written(x, lambda y: y.index_fill_(3, PLACES, 4)),
        lambda x: written(x, lambda y: y.repeat(1, 1, 1, 1).zero_()),
        lambda x: written(x, lambda y: y.flip([]).zero_()),
        lambda x: written(x.cfloat(), lambda y: y.imag.copy_(x)),
        lambda x: x.slice_scatter(x[:, :2], 1, 0, 4, 2),
    ],
    "masks": [
        lambda x: written(x, lambda y: y.__setitem__(x > 0, x[x > 0].log())),
        lambda x: written(x, lambda y: y.__setitem__(y < 0, y[y < 0].mul_(0.1))),
        lambda x: x.index_put(
            (x[..., 0] > 0,),
            F.linear(x[x[..., 0] > 0], W.view(-1, 6)[:6]).softmax(-1) * x[..., 1][x[..., 0] > 0].unsqueeze(1),
            True,
        ),
        lambda x: x.index_put((x[:, 0, 0, 0] > 0,), x[x[:, 0, 0, 0] > 0][:, :1].sum(2, keepdim=True) + V),
    ],
    "indices": [
        lambda x: x[:, PLACES],
        lambda x: x[:, PLACES, PLACES],
        lambda x: x[:, PLACES[:, None], :, PLACES].movedim(2, 0),
        lambda x: x[..., V > 0],
        lambda x: x.gather(3, per_sample(x)),
        lambda x: x.gather(3, per_sample(x)[:, :2]),
        lambda x: V[per_sample(x)],
        lambda x: x.scatter_add(3, per_sample(x), x[..., :2]),
        lambda x: x.scatter(3, per_sample(x), 1.5),
        *(
            lambda x, way=way, own=own: x.scatter_reduce(3, per_sample(x), x[..., 2:4].sin(), way, include_self=own)
            for way in ("sum", "mean", "prod", "amax", "amin")
            for own in (True, False)
        ),
        lambda x: x.index_copy(1, PLACES[:2], x[:, 2:]),
        lambda x: x.topk(2, 1),
        lambda x: x.argsort(2, descending=True),
        lambda x: x.kthvalue(2, 3),
        lambda x: x.median(1),
        *[lambda x: x.quantile(0.3, 2)] * (torch.__version__ >= "2.12"),
        lambda x: torch.bucketize(x, V.sort()[0]),
        lambda x: torch.bucketize(x.round(), PLACES[1:3], right=True),
        lambda x: torch.searchsorted(x.detach().sort()[0], x.detach() / 2),
        lambda x: torch.isin(per_sample(x), PLACES),
        lambda x: F.one_hot(per_sample(x), 7),
    ],
    "reductions": [
        lambda x: x.sum((1, 3)),
        lambda x: x.mean(-1, keepdim=True),
        lambda x: x.var((1, 2)),
        lambda x: x.var(1, correction=2),
        lambda x: x.std(3, unbiased=False),
        lambda x: torch.var_mean(x, 2, keepdim=True),
        lambda x: torch.std_mean(x, 2),
        lambda x: x.logsumexp((2, 3)),
        lambda x: x.aminmax(dim=1)[0].detach(),
        lambda x: x.masked_fill(x > 1, math.nan).nansum(3),
        lambda x: x.logcumsumexp(2),
        lambda x: x.cummin(1),
        lambda x: x.diff(2, 2, prepend=x[:, :, :1]),
        lambda x: torch.trapezoid(x, V),
        lambda x: torch.cumulative_trapezoid(x, dx=0.5, dim=1),
        lambda x: torch.linalg.vector_norm(x, 3, (1, 2)),
        lambda x: torch.linalg.norm(x, dim=(2, 3)),
        lambda x: x.norm(dim=1, keepdim=True),
        lambda x: torch.cdist(x, x[:, :, :2] + 1),
        lambda x: F.pairwise_distance(x, V),
        lambda x: F.cosine_similarity(x, V, -1),
        lambda x: F.mse_loss(x, x.sin(), reduction="none"),
        lambda x: F.smooth_l1_loss(x, -x, reduction="none", beta=0.5),
    ],
    "across the batch": [
        torch.sum,
        torch.std,
        torch.max,
        torch.argmax,
        torch.median,
        lambda x: x.roll(7),
        lambda x: x.flatten().cumsum(0),
        lambda x: x / x.shape[0],
        lambda x: x.flip(0) - x[-1],
        lambda x: x.take(PLACES),
        lambda x: torch.vstack([x, x]),
        lambda x: x[0, 0].trace(),
        lambda x: x[0, 0].diag(1),
        lambda x: x[0, 0, 0].diag(),
        lambda x: torch.kron(x[0, 0], V),
        lambda x: F.batch_norm(x, None, None, training=True),
        lambda x: x.sum_to_size(4, 1, 6),
        lambda x: x.masked_scatter(x > 0, x.flip(0)),
        lambda x: F.conv2d(x[0], W),
        lambda x: x.index_put((PLACES % 2,), x[:1], True),
    ],
    "products": [
        lambda x: x @ V,
        lambda x: x @ x.mT,
        lambda x: W[0, 0] @ x[:, :, :3],
        lambda x: torch.baddbmm(V[:5], x[:, 0], x[:, 1].mT, beta=2, alpha=3),
        lambda x: F.bilinear(x[..., :4], x[..., 3:], W[:, :, 0], V[:4]),
        lambda x: torch.tensordot(x[:, :, :3], W, ([1, 2], [0, 3])),
        lambda x: torch.inner(x, V),
        lambda x: torch.linalg.vecdot(x, x),
        lambda x: torch.linalg.cross(x[..., :3], V[:3].expand(1, 1, 1, 3)),
        lambda x: torch.linalg.inv(x[..., :5]),
        lambda x: torch.linalg.solve(x[..., :5], x),
        lambda x: torch.linalg.det(x[..., :5]),
        lambda x: torch.linalg.slogdet(x[..., :5]),
        lambda x: spd(x).logdet(),
        lambda x: torch.linalg.cholesky(spd(x)),
        lambda x: torch.linalg.solve_triangular(x[..., :5], x, upper=True, unitriangular=True),
        lambda x: torch.linalg.matrix_power(x[..., :5], 3),
        lambda x: torch.cholesky_solve(x[:, 0, :4], torch.linalg.cholesky(spd(x))),
        lambda x: torch.matrix_exp(3 * x[..., :5]),
    ],
    "complex": [
        *(
            lambda x, f=f: f(torch.complex(x, x.flip(1)))
            for f in (
                torch.abs,
                torch.angle,
                torch.exp,
                torch.log,
                torch.sqrt,
                torch.sgn,
                lambda z: z.conj() * z[:, :1],
                lambda z: z / (z[:, :1] + 2j),
                lambda z: 1 - z**2,
                lambda z: z @ z.mH,
                lambda z: z.mean(1),
                lambda z: z.norm(dim=2),
                lambda z: F.pad(z, (1, 2)),
                lambda z: torch.where(V > 0, z, 1),
                torch.fft.fft,
                torch.fft.ifft2,
                torch.fft.irfft,
                lambda z: torch.fft.irfft2(z, (4, 7), norm="ortho"),
                lambda z: torch.fft.fft(z, 11, 1, "forward"),
            )
        ),
        torch.fft.rfft2,
        lambda x: torch.fft.rfft(x, 4),
        lambda x: torch.fft.fftn(x, dim=(1, 3)),
        lambda x: torch.fft.ifftshift(x, (2, 3)),
        lambda x: x * torch.fft.rfftfreq(10, 0.5, dtype=x.dtype),
        lambda x: torch.stft(x.flatten(1), 16, 5, window=torch.hann_window(16, dtype=x.dtype), return_complex=True),
    ],
    "fields": [
        lambda x: F.conv2d(x, W[:, :2], V[:4], (1, 2), (2, 1), (2, 1), 2),
        lambda x: F.conv2d(x, W[..., :2], padding="same"),
        lambda x: F.conv1d(x[:, :, 0], W[..., 0], padding="valid"),
        lambda x: F.conv_transpose2d(x, W, None, 2, 1, 1),
        lambda x: F.conv_transpose2d(x, W[:, :1], V[:2], 1, 0, 0, 2, 2),
        lambda x: F.conv3d(x[:, None], W[:, None], padding=1),
        lambda x: F.max_pool2d(x, 3, 2, 1, ceil_mode=True, return_indices=True),
        lambda x: F.max_pool2d(x, 2, dilation=2),
        lambda x: F.max_pool3d(x[:, None], 2),
        lambda x: F.avg_pool2d(x, 3, 2, 1, True),
        lambda x: F.avg_pool2d(x, 3, 2, 1, count_include_pad=False),
        lambda x: F.avg_pool2d(x, 2, divisor_override=3),
        lambda x: F.lp_pool2d(x, 2, 2),
        lambda x: F.adaptive_avg_pool2d(x, (3, 4)),
        lambda x: F.adaptive_avg_pool2d(x, (7, None)),
        lambda x: F.adaptive_max_pool2d(x, (2, 4), True),
        *(
            lambda x, mode=mode: F.pad(x, (2, 1, 0, 3), mode)
            for mode in ("constant", "reflect", "replicate", "circular")
        ),
        lambda x: F.pad(x, (-1, 2), value=3.0),
        lambda x: F.pixel_unshuffle(x[:, :, :4], 2),
        lambda x: F.channel_shuffle(x, 2),
        lambda x: F.unfold(x, (2, 3), (2, 1), 1, (1, 2)),
        lambda x: F.fold(x.flatten(2), (6, 7), 2),
        lambda x: F.grid_sample(x, F.affine_grid(x[:, 0, :2, :3], x.shape, False), "bicubic", "reflection", False),
        lambda x: F.layer_norm(x, (5, 6)),
        lambda x: F.layer_norm(x, (6,), V),
        lambda x: F.group_norm(x, 2, V[:4]),
        F.instance_norm,
        lambda x: F.rms_norm(x, (6,), V),
        lambda x: F.local_response_norm(x, 2),
        lambda x: F.batch_norm(x, V[:4], V[2:].abs()),
    ],
    "resizing": [
        *(
            lambda x, mode=mode, size=size: F.interpolate(x, mode=mode, **size)
            for mode in ("nearest", "nearest-exact", "bilinear", "bicubic", "area")
            for size in ({"size": (7, 4)}, {"size": (1, 13)}, {"scale_factor": 1.5}, {"scale_factor": 0.5})
        ),
        lambda x: F.interpolate(x, scale_factor=1.5, mode="bicubic", align_corners=True),
        lambda x: F.interpolate(x[:, 0], 9, mode="linear"),
        lambda x: F.interpolate(x, (2, 4), mode="bilinear", antialias=True),
        lambda x: F.interpolate(x, (3, 9), mode="bicubic", antialias=True),
    ],
    "attention": [
        lambda x: F.scaled_dot_product_attention(x, x.sin(), x.cos(), scale=0.3),
        lambda x: F.scaled_dot_product_attention(x, x, x, x[..., :5]),
        lambda x: F.scaled_dot_product_attention(x, x, x, x[:, :1, :, :5] > 0.8),
        lambda x: F.scaled_dot_product_attention(x[:, :, :3], x, x, is_causal=True),
        lambda x: F.scaled_dot_product_attention(x, x[:, :2], x[:, 2:], enable_gqa=True),
    ],
    "that fix the batch": [
        lambda x: x.take_along_dim(per_sample(x)[:, :1], 3),
        lambda x: torch.gradient(x, spacing=2.0, dim=(2, 3)),
    ],
    "constants": [
        lambda x: x + torch.arange(1, 13, 2),
        lambda x: x + torch.arange(0.5, -0.1, -0.1, dtype=x.dtype),
        lambda x: x + torch.linspace(-1, 2, 6, dtype=x.dtype),
        lambda x: x + torch.logspace(0, 1, 6, dtype=x.dtype),
        lambda x: x * torch.eye(5, 6),
        lambda x: x + x.new_full((6,), 2),
        lambda x: x + torch.full((6,), 2),
        lambda x: x + torch.hamming_window(6, False, dtype=x.dtype),
        lambda x: x * torch.meshgrid(V, V[:5], indexing="xy")[0],
        lambda x: torch.ones_like(x, dtype=torch.bool),
    ],
}


class Formulas(torch.nn.Module):
    def __init__(self, functions):
        super().__init__()
        self.functions = functions

    def forward(self, x):
        return tuple(as_reals(y) for function in self.functions for y in flattened(function(x)))


def saved(module, x, way, path):
    if way == "export":
        return nt.from_torch(module.eval(), x)
    torch.jit.save(torch.jit.trace(module, x, check_trace=False), path)
    return nt.load(path)


def differences(functions, way, path):
    """The results that differ from PyTorch's, on another batch than the saved one."""
    torch.manual_seed(0)
    module = Formulas(functions)
    net = saved(module, torch.randn(2, 4, 5, 6, dtype=torch.float64), way, path)
    x = torch.randn(3, 4, 5, 6, dtype=torch.float64, requires_grad=True)
    found = []
    owners = [number for number, function in enumerate(functions) for _ in flattened(function(x))]
    for owner, name, ours, theirs in zip(
        owners, net.output_names, flattened(net.predict(x.detach())), module(x), strict=True
    ):
        tolerance = 1e-6 if theirs.dtype == torch.float32 else 1e-9
        if ours.shape != theirs.shape or not torch.allclose(ours.double(), theirs.double(), tolerance, tolerance):
            found.append(f"{owner}: values")
        elif theirs.requires_grad:
            dy = torch.randn_like(theirs)
            expected = torch.autograd.grad(theirs, x, dy, retain_graph=True, materialize_grads=True)[0]
            if not torch.allclose(net.adjoint(x.detach(), {name: dy}), expected, 1e-6, 1e-6):
                found.append(f"{owner}: gradient")
    return found, net


@pytest.mark.parametrize("way", ["export", "trace"])
@pytest.mark.parametrize("group", GROUPS)
def test_values_and_gradients(group, way, tmp_path):
    if way == "trace" and not HAS_TORCHSCRIPT:
        pytest.skip("this PyTorch has no TorchScript")
    found, net = differences(GROUPS[group], way, tmp_path / "model.pt2")
    assert found == []
    assert way == "trace" or ("works across its batch" in net.summary()) == (group == "across the batch"), net.summary()
