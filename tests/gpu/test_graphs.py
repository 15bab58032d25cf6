"""Counts of nodes, edges and steps that change from call to call, on a device. With NEURTRAN_TEST_DEVICE, all the
tests in tests/nn run there too."""

import os

import numpy as np
import pytest
from binding import Error, Network, describe
from derivatives import assert_close, outputs_of, plain_input

LAYERS = [
    plain_input("x", 3, graph_part="nodes"),
    describe("Input", name="edges", graph_part="edge_list"),
    describe("GraphGather", inputs=[0, 1]),
    describe("GraphScatter", aggregate="max", inputs=[2, 1]),
    describe("Expression", formula="x1 + gradient(x1**2, x2)", inputs=[3, 0], name="y"),
]


def on_a_device(layers):
    try:
        return Network(layers, seed=0, device=os.environ.get("NEURTRAN_TEST_DEVICE", "opencl"))
    except Error as error:
        if "NEURTRAN_TEST_DEVICE" in os.environ or error.status != 8:
            raise
        pytest.skip(str(error))


def test_a_device_takes_sequences_of_any_length():
    layers = [plain_input("x", -1, 3), describe("Recurrent", cell="gru", hidden_size=2, return_sequences=1)]
    network, plain = on_a_device(layers), Network(layers, seed=0, device="cpu")
    for shape in (2, 5, 3), (3, 1, 3), (2, 9, 3), (2, 5, 3):
        x = np.random.default_rng(0).normal(size=shape)
        assert_close(y := network.predict(x), plain.predict(x), 1e-5)
        assert_close(network.adjoint(x, y), plain.adjoint(x, y), 1e-5)


def test_a_device_takes_graphs_of_any_size():
    network = on_a_device(LAYERS)
    random = np.random.default_rng(0)
    for nodes, edges in (5, 9), (40, 0), (3, 70):
        x = {"x": random.normal(size=(nodes, 3)), "edges": random.integers(0, nodes, (edges, 2))}
        assert_close(outputs_of(network, x)["y"], outputs_of(Network(LAYERS, device="cpu"), x)["y"], 1e-6)
