"""If, Loop, Scan and a file's own functions, beside the same programs in NumPy."""

import numpy as np
import onnx
import pytest
from binding import Error, Network
from derivatives import adjoint, check_derivatives, check_export, outputs_of
from numpy.testing import assert_allclose
from onnx import helper, numpy_helper
from onnx_models import make_model, node, random

DOUBLE, INT64 = onnx.TensorProto.DOUBLE, onnx.TensorProto.INT64
X = random(4, 3).astype(float)
W = random(3, 3).astype(float)


def graph(nodes, inputs, outputs, **constants):
    sides = ([helper.make_empty_tensor_value_info(name) for name in side.split()] for side in (inputs, outputs))
    arrays = [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()]
    return helper.make_graph(nodes, "inner", *sides, arrays)


@pytest.fixture
def load(write):
    def network(nodes, shape=("n", 3), functions=(), **constants):
        model = make_model(nodes, shape, constants, element_type=DOUBLE)
        model.functions.extend(functions)
        return Network(write(model))

    return network


def predict(network, x):
    return outputs_of(network, {"x": x})["y"]


def branch(condition, then, otherwise):
    """Both branches call their result t."""
    return node("If", [condition], ["y"], then_branch=graph(then, "", "t"), else_branch=graph(otherwise, "", "t"))


def test_a_branch_on_a_shape_builds_only_the_side_that_it_takes(load):
    test = [node("Shape", ["x"], ["s"], start=2), node("Equal", ["s", "one"], ["c"])]
    choice = branch("c", [node("Squeeze", ["x", "last"], ["t"])], [node("Neg", ["x"], ["t"])])
    network = load([*test, choice], ["n", 3, "width"], one=[1], last=[2])
    assert_allclose(predict(network, X[:, :, None]), X)
    assert_allclose(predict(network, X.reshape(2, 3, 2)), -X.reshape(2, 3, 2))


@pytest.mark.parametrize("is_true", [True, False])
def test_a_later_result_of_a_node_may_be_first_used_in_a_branch(load, is_true):
    then = [node("Split", ["b"], ["c", "t"], axis=1)]
    otherwise = [node("Split", ["a"], ["c", "d"], axis=1), node("Mul", ["c", "two"], ["t"])]
    choice = branch("flag", then, otherwise)
    choice.output[0] = "chosen"
    tail = [node("Mul", ["b", "two"], ["doubled"]), node("Add", ["chosen", "doubled"], ["y"])]
    network = load([node("Split", ["x"], ["a", "b"], axis=1), choice, *tail], ["n", 4], flag=is_true, two=2.0)
    x = X.T.copy()
    assert_allclose(predict(network, x), (x[:, 3:] if is_true else 2 * x[:, :1]) + 2 * x[:, 2:])


def test_the_side_that_the_data_do_not_take_spoils_no_derivative(load):
    test = [node("ReduceMin", ["x"], ["least"], keepdims=0), node("Greater", ["least", "zero"], ["c"])]
    network = load([*test, branch("c", [node("Log", ["x"], ["t"])], [node("Mul", ["x", "x"], ["t"])])], zero=0.0)
    for x, y, slope in (
        (X + 2, np.log(X + 2), 1 / (X + 2)),
        (np.minimum(X, 0), np.minimum(X, 0) ** 2, 2 * np.minimum(X, 0)),
    ):
        assert_allclose(predict(network, x), y)
        assert_allclose(adjoint(network, {"x": x}, {"y": np.ones_like(x)}, {"x": x})["x"], slope)


def test_branches_whose_shapes_depend_on_the_data_are_refused(load):
    test = [node("ReduceMin", ["x"], ["least"], keepdims=0), node("Greater", ["least", "zero"], ["c"])]
    choice = branch("c", [node("Transpose", ["x"], ["t"])], [node("Neg", ["x"], ["t"])])
    with pytest.raises(Error, match="shape of its result would depend on the data"):
        load([*test, choice], [4, 3], zero=0.0)


def rollout(steps, outputs=("y",)):
    """Each step adds its own number, times `rate`."""
    nodes = [
        node("MatMul", ["h", "w"], ["p"]),
        node("Cast", ["i"], ["t"], to=DOUBLE),
        node("Mul", ["t", "rate"], ["f"]),
    ]
    nodes += [node("Add", ["p", "f"], ["q"]), node("Tanh", ["q"], ["next"]), node("Identity", ["go"], ["again"])]
    body = graph(nodes, "i go h", "again next p", w=W, rate=1 / (1 + steps))
    return node("Loop", ["steps", "true", "x"], outputs, body=body)


def plain_rollout(steps):
    h, products = X, []
    for step in range(steps):
        products.append(h @ W)
        h = np.tanh(products[-1] + step / (1 + steps))
    return h, np.reshape(products, (steps, *X.shape))


@pytest.mark.parametrize("steps", [0, 1, 5, 30_000])
def test_a_loop_carries_its_state(load, steps):
    network = load([rollout(steps)], steps=steps, true=True)
    assert_allclose(predict(network, X), plain_rollout(steps)[0], atol=1e-12)


def test_a_loop_stacks_results_has_derivatives_and_is_saved(load, tmp_path):
    network = load([rollout(5, ["last", "y"])], steps=5, true=True)
    assert network.parameter_count() == W.size
    check_derivatives(network, {"x": X})
    network.save(tmp_path / "saved.h5")
    assert_allclose(predict(Network(tmp_path / "saved.h5"), X), plain_rollout(5)[1])
    check_export(network, {"x": X}, tmp_path)


def shrinking(*more_results):
    """h becomes the root of h - 2 while it is above 2. A further step would give NaN."""
    nodes = [
        node("Sub", ["h", "two"], ["d"]),
        node("Sqrt", ["d"], ["next"]),
        node("ReduceMin", ["next"], ["m"], keepdims=0),
    ]
    body = graph([*nodes, node("Greater", ["m", "two"], ["again"])], "i go h", " ".join(["again next", *more_results]))
    return node("Loop", ["steps", "true", "x"], ["last", "y"] if more_results else ["y"], body=body)


@pytest.mark.parametrize("steps", [9, 10**6, 2**63 - 1])
def test_a_loop_stops_where_the_data_say(load, steps, tmp_path):
    network = load([shrinking()], [1], steps=steps, true=True, two=2.0)
    for start in 3.0, 50.0, 1e6:
        value, slope = start, 1.0
        while value > 2:
            value = np.sqrt(value - 2)
            slope /= 2 * value
        x = {"x": np.array([start])}
        assert_allclose(outputs_of(network, x)["y"], [value])
        assert_allclose(adjoint(network, x, {"y": np.ones(1)}, x)["x"], [slope])
        check_export(network, x, tmp_path)


def test_a_loop_that_stacks_as_many_results_as_the_data_say_is_refused(load):
    with pytest.raises(Error, match="condition depends on the data"):
        load([shrinking("next")], [1], steps=9, true=True, two=2.0)


def test_a_loop_takes_its_steps_from_the_data_or_from_a_free_extent(load):
    counts = {
        "data": [node("ReduceMax", ["x"], ["most"], keepdims=0), node("Cast", ["most"], ["steps"], to=INT64)],
        "extent": [node("Shape", ["x"], ["steps"], start=1)],
    }
    body = graph([node("Mul", ["h", "x"], ["p"]), node("Sin", ["p"], ["next"])], "i go h", "go next")
    for source, count in counts.items():
        network = load([*count, node("Loop", ["steps", "", "x"], ["y"], body=body)], ["n", "width"])
        for x in X + 0.001, 3 * X[:, :2]:
            h = x
            for _ in range(int(x.max()) if source == "data" else x.shape[1]):
                h = np.sin(h * x)
            assert_allclose(predict(network, x), h)
            check_derivatives(network, {"x": x})


def test_a_loop_in_a_branch_that_is_not_taken_does_not_run(load):
    doubling = [node("Add", ["h", "h"], ["next"]), node("Less", ["next", "ten"], ["again"])]
    loop = node("Loop", ["", "true", "x"], ["t"], body=graph(doubling, "i go h", "again next"))
    nodes = [node("Greater", ["x", "zero"], ["c"]), branch("c", [loop], [node("Neg", ["x"], ["t"])])]
    network = load(nodes, [], true=True, ten=10.0, zero=0.0)
    assert [predict(network, np.array(x)) for x in (3.0, -3.0)] == [12, 3]


def test_a_loop_may_count_for_itself_and_grow_its_state(load):
    nodes = [node("Add", ["k", "one"], ["k2"]), node("Less", ["k2", "three"], ["again"])]
    nodes += [node("Slice", ["x", "k", "k2", "one"], ["part"]), node("Concat", ["part", "h"], ["next"], axis=1)]
    loop = node("Loop", ["", "true", "zero", "x"], ["count", "y"], body=graph(nodes, "i go k h", "again k2 next"))
    network = load([loop], true=True, zero=[0], one=[1], three=[3])
    assert_allclose(predict(network, X), np.hstack([X[:, ::-1], X]))


def test_a_loop_that_never_ends_is_refused(load):
    loop = node("Loop", ["", "true", "x"], ["y"], body=graph([node("Identity", ["h"], ["next"])], "i go h", "go next"))
    with pytest.raises(Error, match="neither a count of steps nor a condition"):
        load([loop], true=True)
    body = graph([node("Add", ["k", "one"], ["next"]), node("Less", ["k", "next"], ["again"])], "i go k", "again next")
    loop = node("Loop", ["", "true", "one"], ["last"], body=body)
    network = load([loop, node("Mul", ["x", "last"], ["y"])], true=True, one=1.0)
    with pytest.raises(Error, match="still holds after 10000000 steps"):
        predict(network, X)


def test_a_condition_on_which_runtimes_disagree_is_refused(load):
    loop = shrinking()
    loop.input[1] = ""
    with pytest.raises(Error, match="runtimes disagree"):
        load([loop], [1], steps=9, two=2.0)


@pytest.mark.parametrize("directions", [(0, 0), (1, 0), (0, 1), (1, 1)])
def test_a_scan_goes_along_any_axis_in_either_direction(load, directions):
    body = graph(
        [node("Mul", ["h", "e"], ["p"]), node("Sin", ["p"], ["q"]), node("Add", ["q", "e"], ["next"])], "h e", "next q"
    )
    ways = {"scan_input_directions": [directions[0]], "scan_output_directions": [directions[1]]}
    scan = node(
        "Scan",
        ["first", "x"],
        ["last", "y"],
        body=body,
        num_scan_inputs=1,
        scan_input_axes=[1],
        scan_output_axes=[-1],
        **ways,
    )
    network = load([node("ReduceMean", ["x"], ["first"], axes=[1], keepdims=0), scan], ["n", "time", 3])
    for x in random(2, 5, 3).astype(float), random(3, 2, 3).astype(float):
        h, entries = x.mean(1), []
        for entry in x.swapaxes(0, 1)[:: -1 if directions[0] else 1]:
            entries.append(np.sin(h * entry))
            h = entries[-1] + entry
        assert_allclose(predict(network, x), np.stack(entries[:: -1 if directions[1] else 1], -1))
        check_derivatives(network, {"x": x})


def test_loops_and_branches_nest(load):
    odd = [node("Mod", ["j", "two"], ["r"]), node("Cast", ["r"], ["c"], to=onnx.TensorProto.BOOL)]
    choice = branch("c", [node("Add", ["g", "x"], ["t"])], [node("Sin", ["g"], ["t"])])
    inner = node("Loop", ["three", "", "h"], ["next"], body=graph([*odd, choice], "j on g", "on y"))
    outer = node("Loop", ["two", "", "x"], ["y"], body=graph([inner], "i go h", "go next"))
    network = load([outer], two=2, three=3)
    assert_allclose(predict(network, X), np.sin(np.sin(np.sin(np.sin(X) + X)) + X))
    check_derivatives(network, {"x": X})


def function(name, inputs, nodes, attributes=()):
    return helper.make_function("own", name, inputs, ["out"], nodes, [helper.make_opsetid("", 17)], list(attributes))


def referring(one, name, to, kind=onnx.AttributeProto.FLOAT):
    one.attribute.append(onnx.AttributeProto(name=name, ref_attr_name=to, type=kind))
    return one


def test_functions_take_attributes_call_each_other_and_keep_their_names_apart(load):
    leaky = function(
        "Leaky", ["x", "unused"], [referring(node("LeakyRelu", ["x"], ["out"]), "alpha", "slope")], ["slope"]
    )
    calls = [node("MatMul", ["a", "w"], ["y"]), referring(node("Leaky", ["y"], ["out"], domain="own"), "slope", "leak")]
    nodes = [node("Block", ["x", "w"], ["a"], domain="own", leak=0.5), node("Block", ["a", "w"], ["y"], domain="own")]
    network = load(nodes, functions=[leaky, function("Block", ["a", "w"], calls, ["leak"])], w=W)
    hidden = np.maximum(X @ W, 0.5 * X @ W) @ W
    assert_allclose(predict(network, X), np.maximum(hidden, 0.01 * hidden))
    assert network.parameter_count() == W.size


def test_functions_that_call_themselves_or_multiply_are_refused(load):
    def calls(name, callee):
        return function(
            name, ["x"], [node(callee, ["x"], ["h"], domain="own"), node(callee, ["h"], ["out"], domain="own")]
        )

    start = [node("F0", ["x"], ["y"], domain="own")]
    with pytest.raises(Error, match="nest at most 32"):
        load(start, functions=[calls("F0", "F0")])
    last = function("F30", ["x"], [node("Neg", ["x"], ["out"])])
    with pytest.raises(Error, match="at most 100000 nodes"):
        load(start, functions=[*(calls(f"F{i}", f"F{i + 1}") for i in range(30)), last])
