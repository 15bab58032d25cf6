"""The names, the values and the summary of imported weights."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from binding import Network
from onnx import numpy_helper
from parameters import get_gradients, get_parameters, parameter_names, set_gradients, set_parameters, summary

DATA = Path(__file__).parents[1] / "data"


def test_the_weights_of_an_onnx_file_keep_their_names():
    path = DATA / "torch" / "mlp_script.onnx"
    network = Network(path)
    arrays = {array.name: numpy_helper.to_array(array) for array in onnx.load(path).graph.initializer}
    names = parameter_names(network)
    assert set(names) == {name for name in arrays if name.endswith((".weight", ".bias"))}
    for name in names:
        np.testing.assert_array_equal(get_parameters(network, name), arrays[name])
    network.freeze("*")
    network.compile("mse", "sgd", learning_rate=1)
    set_parameters(network, np.ones(network.parameter_count()))
    set_gradients(network, arrays[names[0]], names[0])
    np.testing.assert_array_equal(get_gradients(network, names[0]), arrays[names[0]])
    network.apply_gradients()
    np.testing.assert_array_equal(get_parameters(network, names[0]), 1 - arrays[names[0]])


@pytest.mark.parametrize(
    "path", [*sorted(DATA.glob("torch/*.onnx")), DATA / "keras3_mixed.keras"], ids=lambda p: p.name
)
def test_the_summary_and_the_names_cover_each_parameter_once(path):
    network = Network(path)
    header, *lines = summary(network).splitlines()
    end = header.index("Parameters") + len("Parameters")
    rows = lines[: next(i for i, line in enumerate(lines) if " parameters of " in line)]
    counts = [row[end - len("Parameters") : end].strip().replace(",", "") for row in rows]
    assert sum(int(count or 0) for count in counts) == network.parameter_count()
    assert lines[len(rows)].startswith(f"{network.parameter_count():,} parameters")
    assert not any(" Constant " in row or " Shape " in row for row in rows)
    arrays = [get_parameters(network, name).ravel() for name in parameter_names(network)]
    np.testing.assert_array_equal(np.concatenate(arrays), get_parameters(network))
