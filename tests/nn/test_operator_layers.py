"""The neural operators, against NumPy's transforms and the formulas in docs/operators.md."""

import numpy as np
import pytest
from binding import Error, Network, describe
from derivatives import assert_close, check_layers, plain_input, random_network

RANDOM = np.random.default_rng(0)


def local(weight, u):
    return u @ weight("W").T + weight("B")


def fourier(weight, x, modes):
    """With the channels last."""
    cells, axes = x.shape[1:-1], range(1, x.ndim - 1)
    kept = [np.r_[:count, -count:0] for count in modes[:-1]] + [np.arange(modes[-1])]
    place = (slice(None), *np.ix_(*kept))
    spectrum = np.fft.rfftn(x, axes=axes)
    mixed = np.zeros((*spectrum.shape[:-1], len(weight("B"))), complex)
    mixed[place] = np.einsum("n...i,...oi->n...o", spectrum[place], weight("R") @ [1, 1j])
    return local(weight, x) + np.fft.irfftn(mixed, cells, axes)


@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
@pytest.mark.parametrize(
    ("cells", "modes"), [([9], [3]), ([8], [5]), ([6, 7], [2, 3]), ([4, 6], [2, 4]), ([5, 4, 6], [2, 1, 3])]
)
def test_fourier(cells, modes, layout, tmp_path):
    axis = 1 if layout == "nchw" else -1
    x = np.moveaxis(RANDOM.normal(size=(2, *cells, 3)), -1, axis)
    layers = [
        plain_input("x", *x.shape[1:], layout=layout),
        describe("Fourier", out_features=2, modes=modes, name="it"),
    ]

    def reference(weight, x):
        return np.moveaxis(fourier(weight, np.moveaxis(x, axis, -1), modes), -1, axis)

    check_layers(layers, {"x": x}, reference, tmp_path)


def test_a_fourier_layer_gives_the_same_function_on_a_finer_grid():
    network = random_network([plain_input("x", 1, -1), describe("Fourier", out_features=2, modes=[4])])
    coarse, fine = (np.arange(cells).reshape(1, 1, -1) * 2 * np.pi / cells for cells in (16, 48))
    coarse, fine = (network.predict(1 + np.sin(2 * x) + np.cos(5 * x)) for x in (coarse, fine))
    assert_close(fine[..., ::3], coarse, 1e-13)


@pytest.mark.parametrize("points", [(), (5,)])
def test_deeponet(points, tmp_path):
    layers = [plain_input("branch", 8), plain_input("trunk", *points, 4)]
    layers.append(describe("DeepONet", out_features=2, inputs=[0, 1], name="it"))
    x = {"branch": RANDOM.normal(size=(3, 8)), "trunk": RANDOM.normal(size=(3, *points, 4))}

    def reference(weight, branch, trunk):
        return np.einsum("nok,n...k->n...o", branch.reshape(3, 2, 4), trunk) + weight("B")

    check_layers(layers, x, reference, tmp_path)


def mean_field(weight, u):
    return u.mean(-1, keepdims=True) * weight("coupling")


def cosine_filter(weight, u):
    inward, outward = (np.cos(np.pi * np.outer((np.arange(cells) + 0.5) / cells, range(3))) for cells in (7, 5))
    return (u @ np.linalg.pinv(inward).T * weight("filter")) @ outward.T


def laplace(weight, u, learns=True):
    poles = np.pi * np.arange(1, 4) + (weight("shifts") if learns else 0)
    inward, outward = (np.exp(-np.outer(np.linspace(0, 1, cells), poles)) for cells in (7, 5))
    return (u @ inward / 7) @ (np.diag(weight("residues")) if learns else weight("residues").T) @ outward.T


def orthogonal_attention(weight, u):
    basis = np.linalg.qr(weight("basis").T)[0]
    shares = np.exp(np.tanh((u @ weight("Wq").T) * (u @ weight("Wk").T) / np.sqrt(3)))
    return (u @ basis * (1 + shares / shares.sum(-1, keepdims=True))) @ basis.T @ weight("Wv").T


@pytest.mark.parametrize("shape", [(7,), (2, 7)])
@pytest.mark.parametrize(
    ("kind", "attributes", "path"),
    [
        ("MeanField", {}, mean_field),
        ("CosineFilter", {"modes": 3}, cosine_filter),
        ("Laplace", {"modes": 3}, laplace),
        ("Laplace", {"modes": 3, "learn_poles": 0}, lambda weight, u: laplace(weight, u, False)),
        ("OrthogonalAttention", {"modes": 3}, orthogonal_attention),
    ],
)
def test_an_operator_on_a_line(kind, attributes, path, shape, tmp_path):
    layers = [plain_input("u", *shape), describe(kind, out_features=5, activation="tanh", name="it", **attributes)]
    x = {"u": RANDOM.normal(size=(3, *shape))}
    check_layers(layers, x, lambda weight, u: np.tanh(local(weight, u) + path(weight, u)), tmp_path)


@pytest.mark.parametrize(
    ("shape", "layer", "phrase"),
    [
        ((2, 8), describe("Fourier", out_features=2, modes=[6]), "8 cells has from 1 to 5 modes"),
        ((2, 8), describe("Fourier", out_features=2, modes=[2, 2]), "in 2-D needs"),
        ((8,), describe("CosineFilter", out_features=2, modes=9), "modes must be from 1 to 8"),
        ((8,), describe("DeepONet", out_features=2, inputs=[0, 0]), "that many times the features of the trunk"),
    ],
)
def test_a_mistake_is_named(shape, layer, phrase):
    with pytest.raises(Error, match=phrase):
        Network([plain_input("x", *shape), layer])
