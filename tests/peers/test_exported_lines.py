"""Exported transforms, sorts, scatters and angles in ONNX Runtime."""

import numpy as np
import pytest
from binding import Network, describe
from onnx.helper import make_node as node
from operator_checks import model_of
from runtime import assert_exports_alike

RANDOM = np.random.default_rng(0)


def check_export(nodes, inputs, constants, folder):
    (folder / "given.onnx").write_bytes(model_of(nodes, inputs, constants).SerializeToString())
    assert_exports_alike(Network(folder / "given.onnx", sample_axis=0), list(inputs.values()), folder)


@pytest.mark.parametrize("is_free", [False, True])
@pytest.mark.parametrize(("cells", "modes"), [([40, 30], [3, 4]), ([256, 2], [120, 1]), ([512], [200])])
def test_fourier_layers(cells, modes, is_free, tmp_path):
    x = describe("Input", shape=[2, *([-1] * len(cells) if is_free else cells)], name="x")
    network = Network([x, describe("Fourier", out_features=2, modes=modes)])
    assert_exports_alike(network, [RANDOM.normal(size=(3, 2, *cells)).astype(np.float32) / 8], tmp_path)


@pytest.mark.parametrize("count", [1, 4])
@pytest.mark.parametrize("largest", [0, 1])
def test_sorts_with_ties_and_nans(largest, count, tmp_path):
    x = RANDOM.choice([-np.inf, -1, 0, 2, np.inf, np.nan], (5, 9, 3)).astype(np.float32)
    nodes = [node("TopK", ["x", "k"], ["top", "y"], axis=1, largest=largest)]
    check_export(nodes, {"x": x}, {"k": [count]}, tmp_path)


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
@pytest.mark.parametrize("reduction", ["add", "max"])
def test_indices_for_each_element(reduction, dtype, tmp_path):
    nodes = [
        node("GatherElements", ["x", "from"], ["entries"], axis=1),
        node("ScatterElements", ["x", "to", "entries"], ["y"], axis=1, reduction=reduction),
    ]
    inputs = {name: RANDOM.integers(-4, 4, (5, 6, 3)) for name in ("from", "to")}
    check_export(nodes, {"x": RANDOM.integers(-9, 9, (5, 4, 3)).astype(dtype), **inputs}, {}, tmp_path)


@pytest.mark.parametrize("op", ["Atan", "Asin", "Acos"])
def test_angles(op, tmp_path):
    x = np.array([[0, 1e-20, 0.3, 0.9, 1, 7, np.inf, np.nan]], np.float32)
    check_export([node(op, ["x"], ["y"])], {"x": np.concatenate([x, -x])}, {}, tmp_path)
