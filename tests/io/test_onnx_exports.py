"""Every network exports, and its file suits any batch and any free extent."""

import onnx
import pytest
from binding import Network
from derivatives import check_export, random_network
from exported_networks import NETWORKS, conv, on_fields, pool


@pytest.mark.parametrize("name", NETWORKS)
def test_an_export_loads_again(name, tmp_path):
    layers, batches = NETWORKS[name]
    network = random_network(layers)
    for x in batches:
        check_export(network, x, tmp_path)
    assert Network(tmp_path / "exported.onnx").parameter_count() == network.parameter_count()


@pytest.mark.parametrize(("layout", "transposes"), [("nchw", 0), ("nhwc", 1)])
def test_an_ordinary_network_has_ordinary_nodes(layout, transposes, tmp_path):
    layers, _ = on_fields(conv(activation="elu"), pool("Max"), conv(strides=2, padding="same"), layout=layout)
    Network(layers).save(tmp_path / "plain.onnx")
    kinds = [node.op_type for node in onnx.load(str(tmp_path / "plain.onnx")).graph.node]
    ends = ["Transpose"] * transposes
    assert kinds == [*ends, "Conv", "Elu", "MaxPool", "Conv", *ends, "Identity"]
