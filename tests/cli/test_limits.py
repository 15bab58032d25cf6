"""What is past a limit of the manual is refused, for that reason, by a process that may have only 1 GB."""

import json
import os
import resource
import struct
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
from onnx import helper
from onnx_models import make_model, node
from program import dense, neurtran, write

pytestmark = pytest.mark.skipif("asan" in os.environ.get("LD_PRELOAD", ""), reason="the sanitizer needs more memory")


def limit_memory():
    resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))


def refusal(path):
    return neurtran("convert", path, "out.h5", status=1, preexec_fn=limit_memory)


def chain(count, op_type, *operands, shape=("n", 2), constants=None):
    names = ["x", *map(str, range(1, count)), "y"]
    nodes = [node(op_type, [names[i], *operands], [names[i + 1]]) for i in range(count)]
    return write(make_model(nodes, shape, constants))


def huge_file():
    os.truncate(dense(), 2**31 + 1)
    return "model.onnx"


def many_inputs():
    model = make_model([node("Sum", ["x", *map(str, range(128))], ["y"])], ["n", 2])
    model.graph.input.extend(helper.make_tensor_value_info(str(i), 1, ["n", 2]) for i in range(128))
    return write(model)


def long_shape():
    nodes = [node("Range", ["one", "end", "one"], ["shape"]), node("Reshape", ["x", "shape"], ["y"])]
    return write(make_model(nodes, ["n", 2], {"one": 1, "end": 2**33}))


def checkpoint(shape, op_type, **attributes):
    with h5py.File("model.h5", "w") as file:
        file.create_group("layers/0").attrs.update(op_type="Input", shape=shape)
        file.create_group("layers/1").attrs.update(op_type=op_type, **attributes)
    return "model.h5"


def keras(config):
    with h5py.File("model.h5", "w") as file:
        file.attrs.update(model_config=config, keras_version="2.4.0")
        file.create_group("model_weights").attrs["layer_names"] = []
    return "model.h5"


def keras_layers(count, depth=1):
    layers = [{"class_name": "ReLU", "config": {"name": f"relu_{i}"}} for i in range(count)]
    start = {"class_name": "InputLayer", "config": {"name": "x", "batch_input_shape": [None, 3]}}
    for _ in range(depth):
        layers = [{"class_name": "Sequential", "config": {"name": "model", "layers": [start, *layers]}}]
    return keras(json.dumps(layers[0]))


def archive(config, claimed_bytes=None):
    with zipfile.ZipFile("model.keras", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as file:
        file.writestr("config.json", config)
        file.write(keras("{}"), "model.weights.h5")
    if claimed_bytes:
        data = Path("model.keras").read_bytes()
        Path("model.keras").write_bytes(data.replace(struct.pack("<I", len(config)), struct.pack("<I", claimed_bytes)))
    return "model.keras"


AXIS = {"axis": np.int64(1)}
CASES = {
    "bytes": (huge_file, "2 GB"),
    "nodes": (lambda: chain(100_001, "Relu"), "100000"),
    "operations": (lambda: chain(60_000, "HardSwish"), "250000"),
    "axes": (lambda: chain(1, "Relu", shape=["n"] + [1] * 8), "at most 8"),
    "inputs": (many_inputs, "128"),
    "elements of a shape": (long_shape, "shape"),
    "stride": (lambda: checkpoint([1, 2**30], "MaxPool", kernel_shape=[2], strides=[2**20 + 1]), "1048576"),
    "window": (lambda: checkpoint([1, 2**15, 2**15], "MaxPool", kernel_shape=[2**13, 2**13]), "16777216"),
    "edges": (lambda: checkpoint([1, 4096], "MaxPool", kernel_shape=[2051], pads=[1025] * 2, edges="periodic"), "1024"),
    "adaptive axis": (lambda: checkpoint([1, 2**30 + 1], "AveragePool", output_shape=[2**29]), "65536"),
    "modes": (lambda: checkpoint([10**6], "OrthogonalAttention", out_features=2, modes=10**5), "512"),
    "characters": (lambda: checkpoint([2], "Expression", formula="x" + "+x" * 10**6), "16384"),
    "brackets": (lambda: checkpoint([2], "Expression", formula="(" * 8000 + "x" + ")" * 8000), "200"),
    "layers": (lambda: keras_layers(100_001), "100000"),
    "nested models": (lambda: keras_layers(1, depth=40), "32"),
    "nested JSON": (lambda: keras("[" * 10**6), "deep"),
    "bytes of JSON": (lambda: archive(" " * (2**26 + 1)), "67108864"),
    "compression": (lambda: archive(" " * 12345, claimed_bytes=2**31), "config.json"),
}


@pytest.mark.parametrize("name", CASES)
def test_a_limit_holds(name):
    make, phrase = CASES[name]
    message = refusal(make())
    assert phrase in message and "memory" not in message and "allocate" not in message


def test_a_network_that_does_not_fit_is_an_error():
    assert "cannot allocate" in refusal(checkpoint([10**5], "Gemm", out_features=10**5))
