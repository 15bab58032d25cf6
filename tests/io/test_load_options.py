"""The options of `load` for PyTorch's files, in C."""

import ctypes
from pathlib import Path

import c_abi
import numpy as np
import pytest
from binding import Error, Network, call, describe

NOISY = Path(__file__).parents[1] / "data/torch_noisy.pt"


@pytest.mark.parametrize("shapes", [[-1, 3, 2], "-1,3,2", " ( -1, 3, 2, ) ", "[?, 3, 2]"])
def test_a_shape_is_numbers_or_text(shapes):
    network, sample = Network.__new__(Network), c_abi.View()
    network.handle = ctypes.c_uint64()
    options = c_abi.describe(input_shapes=shapes)
    call("network_load", bytes(NOISY), ctypes.byref(options), ctypes.byref(network.handle))
    call("network_input_shape", network.handle, ctypes.c_size_t(0), ctypes.byref(sample))
    assert sample.extents[: sample.rank] == [3, 2]


def test_a_draw_becomes_an_input():
    x = np.ones((4, 3, 2), "f")
    assert np.all(Network(NOISY, random_inputs=1).predict_many([x, 5 * x], ["f"])[0] == 11)


@pytest.mark.parametrize("options", [{"input_shapes": "-1,3"}, {"random_inputs": 1}])
def test_a_new_network_takes_neither(options):
    with pytest.raises(Error, match="serves only to load a file"):
        Network([describe("Input", shape=[3])], **options)
