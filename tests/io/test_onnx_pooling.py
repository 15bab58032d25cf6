"""Pooling in ONNX files: the types and outputs that only pooling has."""

import h5py
import numpy as np
import pytest
from binding import FILE_ERROR, INVALID_ARGUMENT, UNSUPPORTED, Error, Network, refusal
from onnx import TensorProto, helper
from onnx_models import make_model, node, random


def test_indices_count_through_a_batch_of_any_size(write):
    nodes = [
        node("MaxPool", ["x"], ["y", "i"], kernel_shape=[2], strides=[2]),
        node("MaxUnpool", ["y", "i"], ["z"], kernel_shape=[2], strides=[2]),
    ]
    model = make_model(nodes, ["n", 3, 8])
    model.graph.output.extend(helper.make_empty_tensor_value_info(name) for name in "iz")
    x = random(1000, 3, 8)
    y, indices, unpooled = Network(write(model)).predict_many([x], ["float32", "int64", "float32"])
    np.testing.assert_array_equal(y, x.reshape(1000, 3, 4, 2).max(-1))
    np.testing.assert_array_equal(x.ravel()[indices], y)
    np.testing.assert_array_equal(unpooled, np.where(x == y.repeat(2, -1), x, 0))

    model = make_model([node("MaxUnpool", ["x", "i"], ["y"], kernel_shape=[2], strides=[2])], ["n", 3, 4])
    model.graph.input.append(helper.make_tensor_value_info("i", TensorProto.INT64, ["n", 3, 4]))
    network = Network(write(model))
    np.testing.assert_array_equal(network.predict_many([y, indices], ["float32"])[0], unpooled)
    indices[999, 0, 0] = 5
    with pytest.raises(Error, match="element 11988 of indices must be from 23976 to 23999, but is 5"):
        network.predict_many([y, indices], ["float32"])
    with pytest.raises(Error, match="has 2 inputs, but got arrays for 1"):
        network.predict(y)


def test_an_unpooling_must_give_the_shape_that_its_indices_number(write):
    window = {"kernel_shape": [2], "strides": [2]}
    nodes = [node("MaxPool", ["x"], ["a", "i"], **window), node("MaxUnpool", ["a", "i"], ["y"], **window)]
    assert "give it an output_shape" in refusal(write(nodes, [1, 1, 5]), INVALID_ARGUMENT)
    nodes[1].input.append("shape")
    y = Network(write(nodes, [1, 1, 5], {"shape": [1, 1, 5]})).predict(np.array([[[1.0, 2, 4, 3, 5]]]))
    assert y.ravel().tolist() == [0, 2, 4, 0, 0]
    assert "output_shape (1, 3, 5)" in refusal(write(nodes, [1, 1, 5], {"shape": [1, 3, 5]}), INVALID_ARGUMENT)


def test_float16_is_summed_in_float32_and_rounded_after_each_node(write, tmp_path):
    nodes = [node("AveragePool", ["x"], ["a"], kernel_shape=[64], strides=[64]), node("GlobalMaxPool", ["a"], ["y"])]
    x = (100 + 50 * random(3, 5, 640)).astype(np.float16)
    expected = x.reshape(3, 5, 10, 64).mean(-1, np.float64).astype(np.float16).max(-1, keepdims=True)
    Network(write(nodes, ["n", 5, 640], element_type=TensorProto.FLOAT16)).save(tmp_path / "half.h5")
    network = Network(tmp_path / "half.h5")
    np.testing.assert_array_equal(network.predict(x), expected)
    np.testing.assert_array_equal(network.predict(x.astype(np.float64)), expected)


def test_a_float16_model_with_more_than_pooling_runs_only_as_float32(write):
    path = write(
        [node("MatMul", ["x", "w"], ["y"])], [1, 2], {"w": np.float16([[3], [0.5]])}, element_type=TensorProto.FLOAT16
    )
    assert "choose the dtype float32" in refusal(path, UNSUPPORTED)
    assert Network(path, dtype="float32").predict(np.array([[1.0, 10]])).item() == 8


@pytest.mark.parametrize("dtype", ["uint8", "int8"])
@pytest.mark.parametrize("form", ["pair", "operator", "channels_last"])
def test_a_quantised_average(write, tmp_path, dtype, form):
    zero = np.dtype(dtype).type
    constants = {"xs": np.float32(0.5), "xz": zero(7), "ys": np.float32(0.25), "yz": zero(100)}
    window = {"kernel_shape": [4], "strides": [4]}
    nodes = [
        node("DequantizeLinear", ["x", "xs", "xz"], ["a"]),
        node("AveragePool", ["a"], ["b"], **window),
        node("QuantizeLinear", ["b", "ys", "yz"], ["y"]),
    ]
    last = form == "channels_last"
    if form != "pair":
        nodes = [
            node(
                "QLinearAveragePool",
                ["x", *constants],
                ["y"],
                domain="com.microsoft",
                channels_last=int(last),
                **window,
            )
        ]
    limits = np.iinfo(dtype)
    x = np.random.default_rng(1).integers(limits.min, limits.max, (9, 3, 40), dtype, endpoint=True)
    expected = np.clip(np.rint(((x - 7.0) * 0.5).reshape(9, 3, 10, 4).mean(-1) / 0.25) + 100, limits.min, limits.max)
    if last:
        x, expected = x.swapaxes(1, 2), expected.swapaxes(1, 2)
    Network(write(nodes, x.shape, constants, element_type=getattr(TensorProto, dtype.upper()))).save(tmp_path / "q.h5")
    network = Network(tmp_path / "q.h5")
    np.testing.assert_array_equal(network.predict(x), expected)
    np.testing.assert_array_equal(network.predict(x.astype(np.float32)), expected)
    np.testing.assert_array_equal(
        Network(tmp_path / "model.onnx", dtype="float32").predict(x.astype(np.float32)), expected
    )
    with pytest.raises(Error, match=f"must hold the values of {dtype}, but element 0 is 0.5"):
        network.predict(np.full(x.shape, 0.5))


def test_a_float_model_may_quantise_around_its_pooling(write):
    nodes = [
        node("QuantizeLinear", ["x", "s", "z"], ["a"]),
        node("DequantizeLinear", ["a", "s", "z"], ["b"]),
        node("AveragePool", ["b"], ["c"], kernel_shape=[2], strides=[2]),
        node("QuantizeLinear", ["c", "s"], ["d"]),
        node("DequantizeLinear", ["d", "s"], ["y"]),
    ]
    network = Network(write(nodes, [1, 1, 6], {"s": np.float32(0.5), "z": np.int8(100)}))
    assert network.predict(np.array([[[0.9, 1.6, np.inf, 20, -3, 1]]])).ravel().tolist() == [1, 13.5, 0]


def test_a_later_node_does_not_inherit_channels_last(write):
    nodes = [
        node(
            "QLinearAveragePool", ["x", "s", "", "s"], ["a"], domain="com.microsoft", channels_last=1, kernel_shape=[1]
        ),
        node("MaxPool", ["a"], ["y"], kernel_shape=[2]),
    ]
    network = Network(write(nodes, [1, 3, 2], {"s": np.float32(1)}, element_type=TensorProto.UINT8))
    assert network.predict(np.arange(1, 7, dtype=np.uint8).reshape(1, 3, 2)).tolist() == [[[2], [4], [6]]]


def test_a_pad_node_is_never_folded_into_a_maximum(write):
    nodes = [node("Pad", ["x", "pads"], ["a"]), node("MaxPool", ["a"], ["y"], kernel_shape=[2], strides=[2])]
    network = Network(write(nodes, [1, 1, 2], {"pads": [0, 0, 1, 0, 0, 1]}))
    assert network.predict(np.full((1, 1, 2), -1.0)).ravel().tolist() == [0, 0]


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
def test_a_pad_node_pads_as_numpy_does(write, mode):
    x = random(2, 3, 4, 19)
    expected = np.pad(x, [(0, 0), (0, 1), (2, 0), (3, 4)], mode)
    pads = [0, 0, 2, 3, 0, 1, 0, 4]
    for model in (
        make_model([node("Pad", ["x"], ["y"], mode=mode, pads=pads)], x.shape, opset=10),
        make_model([node("Pad", ["x", "p", "v"], ["y"], mode=mode)], x.shape, {"p": pads, "v": np.float32(0)}),
        make_model(
            [node("Pad", ["x", "p", "", "a"], ["y"], mode=mode)],
            x.shape,
            {"p": [3, 0, 2, 4, 1, 0], "a": [-1, 1, 2]},
            19,
        ),
    ):
        np.testing.assert_array_equal(Network(write(model)).predict(x), expected)


def test_ceil_mode_drops_its_last_window_whatever_the_file_declares(write):
    model = make_model(
        [node("MaxPool", ["x"], ["y"], kernel_shape=[2], strides=[2], pads=[1, 1], ceil_mode=1)], [1, 1, 5], opset=10
    )
    model.graph.output[0].CopyFrom(helper.make_tensor_value_info("y", TensorProto.FLOAT, [1, 1, 4]))
    assert Network(write(model)).predict(np.arange(1.0, 6).reshape(1, 1, 5)).ravel().tolist() == [1, 3, 5]


def test_an_initialiser_of_a_pooling_is_an_error(write):
    path = write([node("MaxPool", ["x", "w"], ["y"], "p", kernel_shape=[2])], [1, 1, 2], {"w": random(2)})
    assert "a pooling has one input, but it also takes 'w'" in refusal(path, FILE_ERROR)


def test_a_checkpoint_that_lost_a_mask_or_a_kernel_is_refused(tmp_path):
    with h5py.File(tmp_path / "typed.h5", "w") as file:
        file.create_group("layers/0").attrs.update(op_type="Input", shape=[1, 4])
        file.create_group("layers/1").attrs.update(op_type="AveragePool", kernel_shape=[2], strides=[2])
        file["layers/1"].update(mask=np.int8([1, 0, 0, 0]), fill=-9.0)
    for lost, status in ("mask", FILE_ERROR), ("fill", FILE_ERROR), ("kernel_shape", INVALID_ARGUMENT):
        Network(tmp_path / "typed.h5").save(tmp_path / "saved.h5")
        assert Network(tmp_path / "saved.h5").predict(np.array([[[1.0, 2, 3, 4]]])).ravel().tolist() == [1, -9]
        with h5py.File(tmp_path / "saved.h5", "r+") as file:
            del (file["layers/1"].attrs if lost == "kernel_shape" else file["layers/1"])[lost]
        assert lost in refusal(tmp_path / "saved.h5", status)


@pytest.mark.parametrize(
    ("attributes", "agreed", "expected", "disputed"),
    [
        ({"strides": [2], "auto_pad": "VALID", "ceil_mode": 1}, 4, [2, 4], 5),
        ({"strides": [4], "auto_pad": "SAME_UPPER"}, 7, [2, 6], 8),
    ],
)
def test_a_pooling_is_refused_at_the_sizes_on_which_runtimes_disagree(write, attributes, agreed, expected, disputed):
    nodes = [node("MaxPool", ["x"], ["y"], kernel_shape=[2], **attributes)]
    assert "runtimes disagree" in refusal(write(nodes, [1, 1, disputed]), INVALID_ARGUMENT)
    network = Network(write(nodes, ["n", 1, "length"]))
    assert network.predict(np.arange(1.0, agreed + 1).reshape(1, 1, -1)).ravel().tolist() == expected
    with pytest.raises(Error, match="runtimes disagree"):
        network.predict(np.ones((1, 1, disputed)))
