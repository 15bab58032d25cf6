"""Einstein's sums, orders, determinants, transforms, sampling and the inverse functions, against NumPy."""

import itertools

import numpy as np
import pytest
from binding import Error, Network
from derivatives import adjoint
from numpy.testing import assert_allclose
from onnx_models import node
from operator_checks import assert_gives, check_nodes, model_of


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape)


@pytest.mark.parametrize("seed", range(100))
def test_a_random_einsum(seed, tmp_path):
    """The operands with "n" are inputs, of which one has a free extent, and the others are constants."""
    random = np.random.default_rng(seed)
    extents = dict(zip("abCde", random.integers(1, 5, 5).tolist(), strict=True)) | {"n": 3}
    terms, inputs, constants, shapes = [], {}, {}, {}
    for i in range(random.integers(1, 5)):
        letters = random.choice(list("abCde"), random.integers(0, 4), replace=random.random() < 0.3).tolist()
        is_input = i == 0 or random.random() < 0.5
        if is_input:
            letters.insert(random.integers(len(letters) + 1), "n")
        own = {letter: extent if letter == "n" or random.random() < 0.9 else 1 for letter, extent in extents.items()}
        shape = [own[letter] for letter in letters]
        values = random.integers(-(2**40), 2**40, shape) if seed % 10 == 9 else random.normal(size=shape)
        (inputs if is_input else constants)[f"x{i}"] = values
        shapes[f"x{i}"] = [one if one == "n" or (one == "a" and own[one] > 1) else own[one] for one in letters]
        terms.append("".join(letters))
    kept = [letter for letter in sorted(set("".join(terms))) if letter == "n" or random.random() < 0.5]
    equation = ",".join(terms) + "->" + "".join(random.permutation(kept))
    y = np.einsum(equation, *((inputs | constants)[name] for name in shapes))
    nodes = [node("Einsum", list(shapes), ["y"], equation=equation)]
    check_nodes(tmp_path, nodes, inputs, constants, y, shapes=shapes, sample_axis=terms[0].index("n"))


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("...ij, ...jk", [(3, 2, 4, 5), (1, 5, 2)]),
        ("...ii", [(3, 4, 4)]),
        ("a...b,b...->a...", [(3, 2, 1, 4), (4, 5)]),
        ("Aji,ik", [(3, 4, 5), (5, 2)]),
        ("bixy,ioxy->boxy", [(3, 4, 2, 3), (4, 5, 2, 3)]),
        ("nabcd,ai,bj,ck,dl->nijkl", [(3, 2, 3, 4, 2), (2, 3), (3, 2), (4, 2), (2, 4)]),
        ("nabcdef,abcdefg->nabcdeg", [(3, 2, 2, 2, 2, 2, 3), (2, 2, 2, 2, 2, 3, 2)]),
    ],
)
def test_an_einsum_with_weights(equation, shapes, tmp_path):
    x, *weights = (normal(*shape) for shape in shapes)
    constants = {f"w{i}": w for i, w in enumerate(weights)}
    nodes = [node("Einsum", ["x", *constants], ["y"], equation=equation)]
    check_nodes(tmp_path, nodes, {"x": x}, constants, np.einsum(equation, x, *weights))


def test_an_einsum_may_sum_over_the_batch(tmp_path):
    x, nodes = normal(5, 3), [node("Einsum", ["x", "x"], ["y"], equation="ni,nj")]
    check_nodes(tmp_path, nodes, {"x": x}, {}, x.T @ x, sample_axis=None)


@pytest.mark.parametrize(
    ("equation", "words"),
    [
        ("ij", "a term for each of 2"),
        ("ij,j", "the term 'j'"),
        ("ij,j1", "only letters"),
        ("i..j,jk", "only letters"),
        ("ij,jk->ii", "twice"),
        ("ij,jk->iz", "in no operand"),
        ("ij,kj->ik", "the axes 'j'"),
        ("ij,jj->i", "diagonal"),
    ],
)
def test_a_wrong_equation_is_refused(equation, words, write):
    nodes = [node("Einsum", ["x", "w"], ["y"], equation=equation)]
    with pytest.raises(Error, match=words):
        Network(write(nodes, ["n", 3], {"w": np.ones((3, 4), "f")}))


@pytest.mark.parametrize("axis", [1, -1])
@pytest.mark.parametrize("largest", [0, 1])
@pytest.mark.parametrize("is_whole", [False, True])
def test_extremes_and_their_places(axis, largest, is_whole, tmp_path):
    x = 2**62 + np.random.default_rng(0).integers(3, size=(3, 6, 5)) if is_whole else normal(3, 6, 5)
    op, find = ("ArgMax", np.argmax) if largest else ("ArgMin", np.argmin)
    nodes = [node("TopK", ["x", "k"], ["top", "places"], axis=axis, largest=largest)]
    nodes += [
        node(op, ["x"], ["first"], axis=axis, keepdims=0),
        node(op, ["x"], ["last"], axis=axis, select_last_index=1),
    ]
    places = np.argsort(-x if largest else x, axis, kind="stable").take(range(4), axis)
    expected = {"top": np.take_along_axis(x, places, axis), "places": places, "first": find(x, axis)}
    expected["last"] = x.shape[axis] - 1 - find(np.flip(x, axis), axis, keepdims=True)
    check_nodes(tmp_path, nodes, {"x": x}, {"k": [4]}, expected)


@pytest.mark.parametrize("op", ["ArgMax", "ArgMin"])
def test_a_nan_is_the_extreme(op, write):
    x = np.array([[-np.inf, np.nan, np.inf, np.nan]])
    assert_gives(Network(write(model_of([node(op, ["x"], ["y"], axis=1)], {"x": x}))), [x], [np.array([[1]])])


@pytest.mark.parametrize(("exclusive", "reverse"), itertools.product([0, 1], repeat=2))
def test_a_running_product_with_zeros(exclusive, reverse, tmp_path):
    x = normal(3, 6, 2)
    x[0, 2] = x[1, 1] = x[1, 4] = 0
    forward = x[:, ::-1] if reverse else x
    y = np.concatenate([np.ones((3, 1, 2)), forward.cumprod(1)], 1)[:, 1 - exclusive :][:, :6]
    nodes = [node("CumProd", ["x", "axis"], ["y"], exclusive=exclusive, reverse=reverse)]
    check_nodes(tmp_path, nodes, {"x": x}, {"axis": 1}, y[:, ::-1] if reverse else y, shapes={"x": ["n", "t", 2]})


@pytest.mark.parametrize("size", [1, 2, 3, 6])
def test_determinants(size, tmp_path):
    x = normal(3, 2, size, size)
    check_nodes(tmp_path, [node("Det", ["x"], ["y"])], {"x": x}, {}, np.linalg.det(x))


def test_the_gradient_of_a_singular_determinant_is_its_cofactors(write):
    x = normal(3, 4, 4)
    x[0, :, 0], x[1, :2], x[2] = 0, 0, 0
    network = Network(write(model_of([node("Det", ["x"], ["y"])], {"x": x})))
    minors = [
        [np.linalg.det(np.delete(np.delete(x, i, 1), j, 2)) * (-1) ** (i + j) for j in range(4)] for i in range(4)
    ]
    assert_allclose(adjoint(network, {"x": x}, {"y": np.ones(3)}, {"x": x})["x"], np.moveaxis(minors, 2, 0), atol=1e-13)


INVERSES = {
    "Asin": (np.arcsin, lambda x: 1 / np.sqrt((1 - x) * (1 + x))),
    "Acos": (np.arccos, lambda x: -1 / np.sqrt((1 - x) * (1 + x))),
    "Atan": (np.arctan, lambda x: 1 / (1 + x * x)),
    "Asinh": (np.arcsinh, lambda x: 1 / np.hypot(1, x)),
    "Acosh": (np.arccosh, lambda x: 1 / (np.sqrt(x - 1) * np.sqrt(x + 1))),
    "Atanh": (np.arctanh, lambda x: 1 / ((1 - x) * (1 + x))),
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("op", INVERSES)
def test_an_inverse_function_is_accurate_everywhere(op, dtype, write):
    limits = np.finfo(dtype)
    steps = limits.eps * 2.0 ** np.arange(0, limits.nmant, 2)
    far = 10.0 ** np.linspace(-1, 1, 41) * 2**28, 10.0 ** np.arange(-30, 31), [limits.max, 2**28, np.inf, np.nan]
    x = np.concatenate([[0, 1], 1 - steps, 1 + steps, np.linspace(0, 3, 50), *far])
    x = np.concatenate([x, -x]).astype(dtype)
    network = Network(write(model_of([node(op, ["x"], ["y"])], {"x": x})))
    with np.errstate(all="ignore"):
        y, slope = (function(x.astype(np.float64)) for function in INVERSES[op])
    assert_allclose(network.predict(x), y, rtol=8 * limits.eps)
    has_slope = np.isfinite(y) & (abs(x) < 1e15)
    for found in network.tangent(x, np.ones_like(x)), network.adjoint(x, np.ones_like(x)):
        assert_allclose(found[has_slope], slope[has_slope], rtol=16 * limits.eps)


def as_parts(z):
    return np.stack([z.real, z.imag], -1)


@pytest.mark.parametrize("length", [None, 4, 7, 13])
@pytest.mark.parametrize(
    ("transform", "parts"), [("fft", 1), ("fft", 2), ("ifft", 1), ("ifft", 2), ("rfft", 1), ("irfft", 2)]
)
@pytest.mark.parametrize("opset", [17, 20])
def test_a_fourier_transform(transform, parts, length, opset, tmp_path):
    x = normal(2, 6, 5, parts)
    y = getattr(np.fft, transform)(x @ [1, 1j] if parts == 2 else x[..., 0], length, 1 if opset == 17 else 2)
    options = {"inverse": int(transform[0] == "i"), "onesided": int("r" in transform)}
    nodes = [node("DFT", ["x", "length" if length else ""], ["y"], **options)]
    y = y[..., None] if transform == "irfft" else as_parts(y)
    check_nodes(tmp_path, nodes, {"x": x}, {"length": length or 0}, y, opset=opset)


def test_short_transforms_of_a_signal_of_any_length(tmp_path):
    nodes = [node("HannWindow", ["size"], ["window"], output_datatype=11), node("STFT", ["x", "step", "window"], ["y"])]
    x = normal(2, 23, 1)
    frames = np.lib.stride_tricks.sliding_window_view(x[..., 0], 8, 1)[:, ::3]
    y = as_parts(np.fft.rfft(frames * np.hanning(9)[:8]))
    check_nodes(tmp_path, nodes, {"x": x}, {"size": 8, "step": 3}, y, shapes={"x": ["n", "t", 1]})


def kernel(mode, distance):
    d = abs(distance)
    if mode == "cubic":
        return np.where(d < 1, (1.25 * d - 2.25) * d * d + 1, np.where(d < 2, -0.75 * (d - 1) * (d - 2) ** 2, 0))
    return np.maximum(1 - d, 0) if mode == "linear" else 1.0 * (d < 0.5)


def sampled(x, grid, mode, padding, aligned):
    """A sum over all the cells of a padded field."""
    reach, rank = 12, x.ndim - 2
    how = {"zeros": "constant", "border": "edge", "reflection": "reflect" if aligned else "symmetric"}[padding]
    weights = []
    for extent, coordinate in zip(x.shape[2:], np.moveaxis(grid.reshape(len(grid), -1, rank), 2, 0)[::-1], strict=True):
        place = (coordinate + 1) / 2 * (extent - 1) if aligned else (coordinate + 1) / 2 * extent - 0.5
        weights.append(kernel(mode, place[..., None] - np.arange(-reach, extent + reach)))
    equation = "nc" + "ijk"[:rank] + "".join(f",np{letter}" for letter in "ijk"[:rank]) + "->ncp"
    y = np.einsum(equation, np.pad(x, [(0, 0)] * 2 + [(reach, reach)] * rank, how), *weights)
    return y.reshape(*x.shape[:2], *grid.shape[1:-1])


@pytest.mark.parametrize("mode", ["linear", "nearest", "cubic"])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize(("field", "aligned"), [((4, 5), 0), ((4, 5), 1), ((3, 1, 4), 0), ((3, 1, 4), 1)])
def test_sampling_on_a_grid(mode, padding, field, aligned, tmp_path):
    rank = len(field)
    x, grid = normal(2, 3, *field), 1.2 * normal(2, *(3, 4, 2)[:rank], rank).clip(-3, 3) + 0.01
    nodes = [node("GridSample", ["x", "grid"], ["y"], mode=mode, padding_mode=padding, align_corners=aligned)]
    check_nodes(tmp_path, nodes, {"x": x, "grid": grid}, {}, sampled(x, grid, mode, padding, aligned))


def test_one_grid_serves_fields_of_any_size(tmp_path):
    x, grid = normal(3, 2, 4, 5), normal(1, 3, 3, 2)
    y = sampled(x, grid.repeat(3, 0), "linear", "zeros", 0)
    nodes = [node("GridSample", ["x", "grid"], ["y"], mode="bilinear")]
    check_nodes(tmp_path, nodes, {"x": x}, {"grid": grid}, y, shapes={"x": [1, 2, "h", "w"]}, opset=16)


def test_points_far_outside_read_zeros_and_no_cell(write):
    inputs = {"x": np.full((1, 1, 2, 2), np.nan), "grid": np.array([[[[1e30, 0], [0, -np.inf], [2.5, 0]]]])}
    network = Network(write(model_of([node("GridSample", ["x", "grid"], ["y"])], inputs)))
    assert_gives(network, inputs, [np.zeros((1, 1, 1, 3))])


@pytest.mark.parametrize("aligned", [0, 1])
@pytest.mark.parametrize("field", [(3, 4), (2, 1, 5)])
def test_an_affine_grid(aligned, field, tmp_path):
    theta = normal(3, len(field), len(field) + 1)
    lines = [np.linspace(-1, 1, n) * ((n > 1) if aligned else (n - 1) / n) for n in field]
    points = np.stack([*np.meshgrid(*lines, indexing="ij")[::-1], np.ones(field)], -1)
    nodes = [node("AffineGrid", ["theta", "size"], ["y"], align_corners=aligned)]
    y = np.einsum("nij,...j->n...i", theta, points)
    check_nodes(tmp_path, nodes, {"theta": theta}, {"size": [3, 2, *field]}, y)


@pytest.mark.parametrize("reduction", ["none", "sum", "mean"])
def test_a_cross_entropy_with_weights_and_an_ignored_class(reduction, tmp_path):
    x, classes, weights = normal(3, 4, 2), np.array([[0, 3], [-100, 2], [1, -100]]), np.array([1, 2, 0.5, 3])
    logarithms = x - np.log(np.exp(x).sum(1, keepdims=True))
    counts = np.where(classes < 0, 0, weights[classes.clip(0)])
    losses = -counts * np.take_along_axis(logarithms, classes.clip(0)[:, None], 1)[:, 0]
    y = {"none": losses, "sum": losses.sum(), "mean": losses.sum() / counts.sum()}[reduction]
    nodes = [node("SoftmaxCrossEntropyLoss", ["x", "classes", "w"], ["y"], reduction=reduction, ignore_index=-100)]
    axis = 0 if reduction == "none" else None
    check_nodes(tmp_path, nodes, {"x": x, "classes": classes}, {"w": weights}, y, sample_axis=axis)


def test_small_normalisations(tmp_path):
    x = normal(3, 4, 5)
    nodes = [node("LpNormalization", ["x"], [f"l{p}"], p=p, axis=1) for p in (1, 2)]
    nodes += [node("MeanVarianceNormalization", ["x"], ["z"], axes=[1, 2]), node("Shrink", ["x"], ["s"], bias=0.25)]
    nodes += [node("Hardmax", ["x"], ["h"], axis=1), node("CenterCropPad", ["x", "shape"], ["c"], axes=[1, 2])]
    expected = {f"l{p}": x / np.linalg.norm(x, p, 1, keepdims=True) for p in (1, 2)}
    expected["z"] = (x - x.mean((1, 2), keepdims=True)) / (x.std((1, 2), keepdims=True) + 1e-9)
    expected |= {"s": np.where(abs(x) > 0.5, x - 0.25 * np.sign(x), 0), "h": 1.0 * (x == x.max(1, keepdims=True))}
    expected["c"] = np.pad(x[:, :, 1:3], [(0, 0), (1, 2), (0, 0)])
    check_nodes(tmp_path, nodes, {"x": x}, {"shape": [7, 2]}, expected)


@pytest.mark.parametrize("is_causal", [0, 1])
@pytest.mark.parametrize("softcap", [0.0, 2.0])
@pytest.mark.parametrize("has_mask", [False, True])
def test_attention_with_shared_heads(is_causal, softcap, has_mask, tmp_path):
    """With the mask, one query sees no key."""
    inputs = {"q": normal(3, 5, 16), "k": normal(3, 6, 8), "v": normal(3, 6, 6)}
    seen = np.tril(np.ones((5, 6), bool), 0 if is_causal else 6)
    if has_mask:
        inputs["mask"] = (normal(3, 1, 5, 6) > -0.5) & (np.arange(5) != 2)[:, None]
        seen = seen & inputs["mask"]
    q, k, v = (
        inputs[name].reshape(3, -1, heads, size) for name, heads, size in [("q", 4, 4), ("k", 2, 4), ("v", 2, 3)]
    )
    scores = np.einsum("nqhd,nkhd->nhqk", q, k.repeat(2, 2)) / 2
    weights = seen * np.exp(softcap * np.tanh(scores / softcap) if softcap else scores)
    y = np.einsum("nhqk,nkhd->nqhd", weights / weights.sum(-1, keepdims=True).clip(1e-300), v.repeat(2, 2))
    nodes = [
        node("Attention", list(inputs), ["y"], q_num_heads=4, kv_num_heads=2, is_causal=is_causal, softcap=softcap)
    ]
    shapes = {"q": ["n", "t", 16]}
    check_nodes(tmp_path, nodes, inputs, {}, y.reshape(3, 5, 12), opset=23, shapes=shapes)


@pytest.mark.parametrize("interleaved", [0, 1])
def test_a_rotary_embedding(interleaved, tmp_path):
    x, angles, positions = normal(3, 2, 4, 6), normal(9, 2), np.random.default_rng(0).integers(9, size=(3, 4))
    first, second = ([0, 2], [1, 3]) if interleaved else ([0, 1], [2, 3])
    turned, y = (x[..., first] + 1j * x[..., second]) * np.exp(1j * angles[positions])[:, None], x.copy()
    y[..., first], y[..., second] = turned.real, turned.imag
    nodes = [node("RotaryEmbedding", ["x", "c", "s", "p"], ["y"], interleaved=interleaved, rotary_embedding_dim=4)]
    check_nodes(tmp_path, nodes, {"x": x, "p": positions}, {"c": np.cos(angles), "s": np.sin(angles)}, y, opset=23)
