"""A transform with few modes is exported as matrix products, and any other as ONNX's DFT."""

import numpy as np
import onnx
import pytest
from binding import Network, describe
from derivatives import assert_close, plain_input, random_network


@pytest.mark.parametrize("is_free", [False, True])
@pytest.mark.parametrize(
    ("cells", "modes", "has_dft"), [([40, 30], [3, 4], False), ([300, 2], [140, 1], True), ([1009], [500], True)]
)
def test_a_fourier_layer_survives_an_export(cells, modes, has_dft, is_free, tmp_path):
    declared = [-1] * len(cells) if is_free else cells
    network = random_network([plain_input("x", 2, *declared), describe("Fourier", out_features=2, modes=modes)])
    network.save(tmp_path / "model.onnx")
    assert any(node.op_type == "DFT" for node in onnx.load(tmp_path / "model.onnx").graph.node) == has_dft
    x = np.random.default_rng(0).normal(size=(3, 2, *cells))
    assert_close(Network(tmp_path / "model.onnx").predict(x), network.predict(x), 1e-12)
