"""Results at the edges: extreme scales, casts, integers, empty sequences and the size of the batch."""

import numpy as np
import onnx
import pytest
from binding import Error, Network, describe
from numpy.testing import assert_allclose, assert_array_equal
from onnx import TensorProto, helper
from onnx_models import make_model, node, random
from parameters import set_parameters


def with_export(network, folder):
    network.save(folder / "saved.onnx")
    return network, Network(folder / "saved.onnx")


@pytest.mark.parametrize(
    ("x", "w", "steps"),
    [
        ([1e-3, 1e-3], [10, -5], [("Mul", 1e38)]),
        ([10, 9], [1, -1], [("Mul", 1e38)]),
        ([1, 1], [2, -1], [("Div", 0)]),
        ([1, 0], [2, 3], [("Mul", -np.inf)]),
        ([1e-20, 0], [1e30, 1], [("Mul", 1e10)]),
        ([1e30, 0], [1e-30, 1], [("Mul", 1e-20)]),
        ([1e30, 0], [1, 1], [("Mul", 1e-25), ("Mul", 1e-25)]),
        ([1e-30, 0], [1, 1], [("Div", 1e-20), ("Div", 1e-20)]),
        ([1e25, 0], [1, 1], [("Sub", 1e25), ("Mul", 1e15)]),
        ([1, 2], [3, 4], [("Add", 1), ("Mul", 0), ("Sub", 2), ("Div", 4)]),
    ],
)
def test_scales_after_a_product_give_what_the_steps_give(write, x, w, steps):
    names = ["a", *(f"s{i}" for i in range(len(steps) - 1)), "y"]
    nodes = [node(op, [names[i], f"c{i}"], [names[i + 1]]) for i, (op, _) in enumerate(steps)]
    arrays = {f"c{i}": np.float32([value, 1]) for i, (_, value) in enumerate(steps)}
    x, arrays["w"] = np.float32([x]), np.float32([w, w]).T
    network = Network(write([node("MatMul", ["x", "w"], ["a"]), *nodes], ["n", 2], arrays))
    y = dy = x @ arrays["w"]
    with np.errstate(all="ignore"):
        for i, (op, _) in enumerate(steps):
            function = {"Mul": np.multiply, "Div": np.divide, "Add": np.add, "Sub": np.subtract}[op]
            y, dy = function(y, arrays[f"c{i}"]), function(dy, arrays[f"c{i}"]) if op in ("Mul", "Div") else dy
    assert_allclose(network.predict(x), y, rtol=1e-5)
    assert_allclose(network.predict(x[0]), y[0], rtol=1e-5)
    assert_allclose(network.tangent(x, x), dy, rtol=1e-5)


def test_a_scale_may_become_extreme_after_the_first_call(write):
    nodes = [node("MatMul", ["x", "w"], ["a"]), node("Mul", ["a", "c"], ["y"])]
    network = Network(write(nodes, ["n", 2], {"w": np.float32([[10], [-5]]), "c": np.float32([1])}))
    network.unfreeze("c")
    for scale in 2, 1e38, 3:
        set_parameters(network, np.float32([scale]), "c")
        assert network.predict(np.full(2, 1e-3, "f")).item() == pytest.approx(5e-3 * scale, rel=1e-5)


def test_dequantised_int32_are_reals(write, tmp_path):
    nodes = [node("DequantizeLinear", ["b", "scale"], ["bias"]), node("Div", ["bias", "x"], ["y"])]
    network = Network(write(nodes, ["n", 3], {"b": np.int32([1, 2, 7]), "scale": np.float32(0.25)}))
    for one in with_export(network, tmp_path):
        assert_array_equal(one.predict(np.full(3, 2, "f")), [0.125, 0.25, 0.875])


@pytest.mark.parametrize("cast", [node("Cast", ["x"], ["a"], to=1), node("CastLike", ["x", "single"], ["a"])])
def test_a_cast_to_float32_rounds_only_where_the_file_has_float64(write, cast, tmp_path):
    nodes, arrays = [cast, node("Cast", ["a"], ["y"], to=11)], {"single": np.float32(0)}
    x = np.array([[0.1, 1e-60, 1 + 2**-30]])
    for one in with_export(Network(write(nodes, ["n", 3], arrays, element_type=TensorProto.DOUBLE)), tmp_path):
        assert_array_equal(one.predict(x), x.astype("f"))
    assert_array_equal(Network(write(nodes, ["n", 3], arrays), dtype="float64").predict(x), x)


@pytest.mark.parametrize(("op", "function"), [("Add", np.add), ("Sub", np.subtract), ("Mul", np.multiply)])
def test_int32_wraps_round(write, op, function):
    nodes = [node("Cast", ["x"], ["a"], to=TensorProto.INT32), node(op, ["a", "c"], ["y"])]
    x, c = np.int64([[2**31 - 1, -(2**31), 2**40 + 5, 1234567891]]), np.int32([2**31 - 3, 7, -9, -1987654321])
    network = Network(write(nodes, ["n", 4], {"c": c}, element_type=TensorProto.INT64))
    assert_array_equal(network.predict(x), function(x.astype("int32"), c))


def test_opset_10_rounds_up_where_it_shrinks(write, tmp_path):
    network = Network(write([node("Resize", ["x", "s"], ["y"])], ["n", 2, 10], {"s": np.float32([1, 1.5, 0.4])}, 10))
    x = random(3, 2, 10)
    for one in with_export(network, tmp_path):
        assert_array_equal(one.predict(x), x[:, [0, 0, 1]][..., [0, 3, 5, 8]])  # As ONNX Runtime does.


def test_a_sequence_of_no_steps_ends_in_zeros_and_one_of_too_many_is_an_error(write):
    nodes = [node("LSTM", ["x", "w", "r", "", "lengths", "h", "h"], ["all", "y", "c"], hidden_size=1)]
    model = make_model(
        nodes,
        [2, "n", 1],
        {name: np.ones(shape, "f") for name, shape in [("w", (1, 4, 1)), ("r", (1, 4, 1)), ("h", (1, 1, 1))]},
    )
    model.graph.input.append(helper.make_tensor_value_info("lengths", TensorProto.INT32, ["n"]))
    model.graph.output.append(helper.make_empty_tensor_value_info("c"))
    network, x = Network(write(model)), np.ones((2, 2, 1), "f")
    found = network.predict_many([x, np.int32([0, 2])], ["float32"] * 2)
    assert_allclose(np.ravel(found), [0, 0.84454519, 0, 2.30812526], rtol=1e-6)  # From ONNX Runtime.
    for length in 3, -1:
        with pytest.raises(Error, match="lies outside"):
            network.predict_many([x, np.int32([length, 2])], ["float32"] * 2)


@pytest.mark.parametrize(
    ("steps", "factor"),
    [
        ([("Equal", 32)], lambda n: n == 32),
        ([("Mul", 3), ("Equal", 96)], lambda n: n == 32),
        ([("Mod", 8), ("Equal", 7)], lambda n: n % 8 == 7),
        ([("Mod", 8), ("Div", 7)], lambda n: n % 8 // 7),
        ([("Sub", 32), ("Pow", 2), ("Less", 2)], lambda n: abs(n - 32) < 2),
        ([("Sub", 32), ("Pow", 2), ("Min", 1)], lambda n: n != 32),
    ],
)
def test_a_step_that_depends_on_the_size_of_the_batch_is_right_at_every_size(write, steps, factor):
    nodes = [node("Shape", ["x"], ["v0"], end=1)]
    nodes += [node(op, [f"v{i}", f"c{i}"], [f"v{i + 1}"]) for i, (op, _) in enumerate(steps)]
    nodes += [node("Cast", [f"v{len(steps)}"], ["f"], to=1), node("Mul", ["x", "f"], ["y"])]
    network = Network(write(nodes, ["n", 2], {f"c{i}": [value] for i, (_, value) in enumerate(steps)}))
    for samples in 1, 7, 31, 32, 40:
        assert_array_equal(network.predict(random(samples, 2)), random(samples, 2) * factor(samples))


def test_a_squeeze_without_axes_drops_a_lone_sample_where_that_changes_the_numbers(write):
    nodes = [node("Squeeze", ["x"], ["a"]), node("Neg", ["a"], ["b"]), node("Softmax", ["b"], ["y"], axis=1)]
    network = Network(write(nodes, ["n", 1, 3, 4]))
    for samples in 1, 5:
        terms = np.exp(-random(samples, 1, 3, 4).squeeze())
        assert_allclose(network.predict(random(samples, 1, 3, 4)), terms / terms.sum(1, keepdims=True), rtol=1e-6)
    network = Network(write([nodes[0], node("Neg", ["a"], ["y"])], ["n", 1]))
    assert network.predict(np.ones((1, 1), "f")).tolist() == [-1] and network.warnings == []


@pytest.mark.parametrize("width", [4, "width"])
def test_an_export_takes_any_batch_where_the_network_does(write, width, tmp_path):
    nodes = [
        node("Resize", ["x", "", "", "sizes"], ["a"]),
        node("Concat", ["token", "a"], ["b"], axis=1),
        node("Reshape", ["b", "shape"], ["y"]),
    ]
    arrays = {"sizes": [2, 3, 4], "token": random(1, 1, 4), "shape": [2, -1]}
    network, x = Network(write(nodes, [2, 3, width], arrays)), random(5, 3, 4)
    expected = np.concatenate([arrays["token"].repeat(5, 0), x], 1).reshape(5, 16)
    for one in with_export(network, tmp_path):
        assert_array_equal(one.predict(x), expected)
    graph = onnx.load(str(tmp_path / "saved.onnx")).graph
    assert [one.type.tensor_type.shape.dim[0].dim_param for one in (*graph.input, *graph.output)] == ["samples"] * 2


def test_an_exported_group_normalisation_takes_any_number_of_channels(tmp_path):
    network = Network([describe("Input", shape=[-1, 5]), describe("GroupNormalization", num_groups=2, affine=0)])
    x = random(3, 6, 5)
    groups = x.reshape(3, 2, 15)
    expected = (groups - groups.mean(2, keepdims=True)) / np.sqrt(groups.var(2, keepdims=True) + 1e-5)
    assert_allclose(with_export(network, tmp_path)[1].predict(x), expected.reshape(x.shape), atol=1e-5)


def test_a_squeezed_export_for_one_sample_takes_any_batch(write):
    nodes = [node("MatMul", ["x", "w"], ["a"]), node("Squeeze", ["a"], ["y"])]
    network = Network(write(nodes, [1, 3], {"w": random(3, 1)}))
    assert_allclose(network.predict(random(5, 3)), random(5, 3) @ random(3, 1)[:, 0], rtol=1e-5)


def test_a_constant_for_the_declared_batch_serves_any_batch_only_if_its_rows_are_equal(write):
    def network(rows):
        constant = node("Constant", [], ["c"], value=onnx.numpy_helper.from_array(rows))
        return Network(write([constant, node("Sub", ["c", "x"], ["a"]), node("Max", ["a", "c"], ["y"])], [2, 3]))

    x, row = random(5, 3), random(1, 3)
    assert_array_equal(network(row.repeat(2, 0)).predict(x), np.maximum(row - x, row))
    with pytest.raises(Error, match="works across its batch"):
        network(random(2, 3)).predict(x)


@pytest.mark.parametrize("name", ["uint8", "int8", "uint16", "int16"])
def test_a_narrow_integer_wraps_round_and_takes_part_in_no_arithmetic(write, name):
    x = np.int64([[0, -1, 127, 128, 300, -129, 40000, 70000]])
    nodes = [
        node("Cast", ["x"], ["a"], to=getattr(TensorProto, name.upper())),
        node("Concat", ["a", "a"], ["b"], axis=1),
    ]
    back = node("Cast", ["b"], ["y"], to=TensorProto.INT64)
    network = Network(write([*nodes, back], ["n", 8], element_type=TensorProto.INT64))
    assert_array_equal(network.predict(x), np.tile(x.astype(name), 2))
    with pytest.raises(Error, match="can only be moved, compared and cast"):
        Network(write([*nodes, node("Add", ["b", "b"], ["y"])], ["n", 8], element_type=TensorProto.INT64))
