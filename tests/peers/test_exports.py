"""Exports with free extents, loops and derivatives pass ONNX's checker, and give the same in ONNX Runtime."""

import numpy as np
import onnx
import pytest
from binding import Network
from derivatives import random_network
from exported_networks import NETWORKS
from random_graphs import LEAST_LENGTH, RandomGraph
from runtime import assert_exports_alike


def as_float32(x):
    return [array.astype(np.float32) if array.dtype == float else array for array in x.values()]


@pytest.mark.parametrize("name", NETWORKS)
def test_a_network_with_free_extents(name, tmp_path):
    layers, batches = NETWORKS[name]
    random_network(layers).save(tmp_path / "wide.h5")
    for x in batches:
        assert_exports_alike(Network(tmp_path / "wide.h5", dtype="float32"), as_float32(x), tmp_path)
    Network(tmp_path / "wide.h5").save(tmp_path / "wide.onnx")
    onnx.checker.check_model(tmp_path / "wide.onnx", full_check=True)


@pytest.mark.parametrize("seed", range(300))
def test_a_random_graph(seed, tmp_path):
    graph = RandomGraph(seed)
    onnx.save(graph.model(), tmp_path / "given.onnx")
    network = Network(tmp_path / "given.onnx", dtype="float32")
    for samples, length in (1, LEAST_LENGTH), (5, LEAST_LENGTH + 7):
        assert_exports_alike(network, as_float32(graph.random_inputs(samples, length)), tmp_path)
