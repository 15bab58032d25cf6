"""The gathers and scatters, against loops over their elements, and the idioms in which exporters write them."""

import itertools
import operator

import numpy as np
import pytest
from binding import Error, Network
from onnx_models import node
from operator_checks import assert_gives, check_nodes, model_of

REDUCTIONS = {
    "none": lambda _, new: new,
    "add": operator.add,
    "mul": operator.mul,
    "max": np.maximum,
    "min": np.minimum,
}


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape)


def element_places(indices, axis):
    places = list(np.indices(indices.shape))
    places[axis] = indices
    return tuple(places)


def scattered(data, places, updates, reduction):
    y = data.copy()
    for at in np.ndindex(places[0].shape):
        place = tuple(coordinate[at] for coordinate in places)
        with np.errstate(over="ignore"):
            y[place] = REDUCTIONS[reduction](y[place], updates[at])
    return y


def random_data(random, shape, is_whole):
    return random.integers(-(2**63), 2**63 - 1, shape) if is_whole else random.normal(size=shape)


@pytest.mark.parametrize("seed", range(60))
def test_elements_by_random_indices(seed, tmp_path):
    """The indices are an input or a constant, and an Expand repeats them along some axes."""
    random = np.random.default_rng(seed)
    shape = (3, *random.integers(1, 5, random.integers(1, 4)).tolist())
    axis, is_constant, reduction = int(random.integers(1, len(shape))), seed % 2 == 1, list(REDUCTIONS)[seed % 5]
    own = [3, *(int(random.choice([extent, extent, random.integers(1, extent + 1)])) for extent in shape[1:])]
    own[axis] = int(random.integers(1, 7))
    compact = [1 if is_constant else 3, *(int(random.choice([1, extent, extent])) for extent in own[1:])]
    indices = random.integers(-shape[axis], shape[axis], compact)
    inputs = {"x": random_data(random, shape, seed % 3 == 0), "u": random_data(random, own, seed % 3 == 0)}
    constants = {}
    (constants if is_constant else inputs)["i"] = indices
    nodes = [
        node("Shape", ["u"], ["shape"]),
        node("Expand", ["i", "shape"], ["all"]),
        node("GatherElements", ["x", "all"], ["g"], axis=axis - len(shape)),
        node("ScatterElements", ["x", "all", "u"], ["s"], axis=axis, reduction=reduction),
    ]
    places = element_places(np.broadcast_to(indices, own), axis)
    expected = {"g": inputs["x"][places], "s": scattered(inputs["x"], places, inputs["u"], reduction)}
    check_nodes(tmp_path, nodes, inputs, constants, expected)


def coordinate_nodes(names, like):
    """They join the coordinates into "all", as PyTorch's older exporter does. `like` has the shape of each."""
    nodes = [node("Shape", [like], ["shape"])]
    for name in names:
        nodes += [node("Expand", [name, "shape"], [name + "e"]), node("Unsqueeze", [name + "e", "last"], [name + "u"])]
    return [*nodes, node("Concat", [name + "u" for name in names], ["all"], axis=-1)]


@pytest.mark.parametrize("seed", range(90))
def test_coordinates_of_which_one_numbers_the_samples(seed, tmp_path):
    """Each of the others is a slice, a constant or an input. The file's batch is free, or 1, or 2."""
    random = np.random.default_rng([1, seed])
    shape = (3, *random.integers(1, 6, random.integers(1, 4)).tolist())
    count, reduction, declared = (
        int(random.integers(1, len(shape) + 1)),
        list(REDUCTIONS)[seed % 5],
        ["n", 1, 2][seed % 3],
    )
    own = (3, *random.integers(1, 4, random.integers(0, 3)).tolist())
    inputs = {"x": random.normal(size=shape), "u": random.normal(size=own + shape[count:]), "like": np.zeros(own)}
    constants = {"last": [-1], "zero": 0, "one": 1, "column": [-1] + [1] * (len(own) - 1)}
    nodes = [node("Shape", ["x"], ["extents"]), node("Gather", ["extents", "zero"], ["batch"])]
    nodes += [node("Range", ["zero", "batch", "one"], ["rows"]), node("Reshape", ["rows", "column"], ["c0"])]
    if declared != "n":
        nodes, constants["c0"] = [], np.arange(declared).reshape(constants["column"])
    places = [np.arange(3).reshape(constants["column"])]
    for i, extent in enumerate(shape[1:count], 1):
        kind, axis = random.choice(["slice", "slice", "constant", "input"]), random.integers(len(own))
        if kind == "slice" and axis > 0 and own[axis] <= extent:
            start = random.integers(extent - own[axis] + 1)
            places.append(start + np.arange(own[axis]).reshape([-1] + [1] * (len(own) - axis - 1)))
        else:
            compact = [3 if kind == "input" else 1, *(random.choice([1, one]) for one in own[1:])]
            places.append(random.integers(-extent, extent, compact))
        (inputs if kind == "input" else constants)[f"c{i}"] = places[-1]
    nodes += coordinate_nodes([f"c{i}" for i in range(count)], "like")
    nodes += [node("GatherND", ["x", "all"], ["g"]), node("ScatterND", ["x", "all", "u"], ["s"], reduction=reduction)]
    places = tuple(np.broadcast_to(one, own) for one in places)
    expected = {"g": inputs["x"][places], "s": scattered(inputs["x"], places, inputs["u"], reduction)}
    shapes = {name: [declared, *x.shape[1:]] for name, x in inputs.items()}
    check_nodes(tmp_path, nodes, inputs, constants, expected, shapes=shapes)


@pytest.mark.parametrize(("batch_dims", "count"), [(1, 1), (1, 2), (1, 3), (2, 1), (2, 2)])
def test_a_gather_with_batch_dims(batch_dims, count, tmp_path):
    x = normal(3, 4, 5, 6)
    indices = np.random.default_rng(0).integers(-4, 4, (3, 4, 2, count))
    places = (*np.indices((3, 4, 2))[:batch_dims], *np.moveaxis(indices, -1, 0))
    nodes = [node("GatherND", ["x", "i"], ["y"], batch_dims=batch_dims)]
    check_nodes(tmp_path, nodes, {"x": x, "i": indices}, {}, x[places])


@pytest.mark.parametrize("columns", [range(12), [3], [-1], range(0, 50, 2), [5, 1, 7, 1]], ids=str)
@pytest.mark.parametrize("declared", ["n", 1, 4])
def test_an_assignment_to_columns_between_transposes(columns, declared, tmp_path):
    x, columns = normal(3, 50), list(columns)
    constants = {"i": np.int64(columns)[:, None], "zeros": np.zeros((len(columns), 1 if declared == "n" else declared))}
    nodes = [node("Transpose", ["x"], ["t"]), node("GatherND", ["t", "i"], ["part"]), node("Sin", ["part"], ["new"])]
    nodes += [node("Shape", ["part"], ["shape"]), node("Expand", ["zeros", "shape"], ["cleared"])]
    for updates, y in ("new", "a"), ("cleared" if declared == "n" else "zeros", "b"):
        nodes += [node("ScatterND", ["t", "i", updates], [y + "t"]), node("Transpose", [y + "t"], [y])]
    nodes.append(node("MatMul", ["b", "w"], ["c"]))
    expected = {"a": x.copy(), "b": x.copy()}
    expected["a"][:, columns], expected["b"][:, columns] = np.sin(x[:, columns]), 0
    expected["c"] = expected["b"] @ constants.setdefault("w", normal(50, 2))
    check_nodes(tmp_path, nodes, {"x": x}, constants, expected, shapes={"x": [declared, 50]})


@pytest.mark.parametrize("reduction", ["add", "max", "min", "none"])
def test_messages_on_a_graph_of_any_size(reduction, tmp_path):
    nodes = [node("Gather", ["edges", end], [end + "s"]) for end in ("from", "to")]
    nodes += [node("Unsqueeze", [end + "s", "last"], [end + "_column"]) for end in ("from", "to")]
    nodes += [node("GatherND", ["x", "from_column"], ["ends"]), node("Sin", ["ends"], ["messages"])]
    nodes += [node("ScatterND", ["x", "to_column", "messages"], ["a"], reduction=reduction)]
    nodes += [node("Shape", ["messages"], ["shape"]), node("Expand", ["to_column", "shape"], ["all"])]
    nodes += [node("ScatterElements", ["x", "all", "messages"], ["b"], reduction=reduction)]
    for count, links in (5, 12), (9, 4), (3, 0):
        x, edges = normal(count, 3), np.random.default_rng(0).integers(count, size=(2, links))
        y = scattered(x, (edges[1],), np.sin(x[edges[0]]), reduction)
        options = {"shapes": {"edges": [2, "m"]}, "sample_axis": None}
        check_nodes(
            tmp_path, nodes, {"x": x, "edges": edges}, {"from": 0, "to": 1, "last": [-1]}, dict(a=y, b=y), **options
        )


def test_a_scattered_product_has_its_derivatives_at_zeros(tmp_path):
    x, updates, indices = np.array([[0.0, 2, 3]]), np.array([[0.0, 5, 0, 0, 7, 4]]), np.array([[1, 1, 2, 2, 0, 1]])
    nodes = [node("ScatterElements", ["x", "i", "u"], ["y"], axis=1, reduction="mul")]
    check_nodes(tmp_path, nodes, {"x": x, "u": updates, "i": indices}, {}, np.zeros((1, 3)))


def test_equal_maxima_share_the_derivative(write):
    nodes = [node("Split", ["x"], ["data", "u"], axis=1, num_outputs=2)]
    nodes.append(node("ScatterElements", ["data", "i", "u"], ["y"], axis=1, reduction="max"))
    x = np.array([[2.0, 5, 2, 2]])
    network = Network(write(model_of(nodes, {"x": x}, {"i": [[0, 0]]}, shapes={"x": [1, 4]})))
    np.testing.assert_allclose(network.adjoint(x, np.array([[3.0, 1]])), [[1, 1, 1, 1]])


@pytest.mark.parametrize("is_constant", [False, True])
@pytest.mark.parametrize("wrong", [[0, 4], [-4, 0], [3, 0]])
@pytest.mark.parametrize("op", ["GatherND", *REDUCTIONS])
def test_a_coordinate_outside_its_axis_is_an_error(op, wrong, is_constant, write):
    inputs, constants = {"x": normal(3, 4), "u": normal(2)}, {}
    (constants if is_constant else inputs)["i"] = np.array([[1, 1], wrong])
    nodes = [
        node(op, ["x", "i"], ["y"]) if op == "GatherND" else node("ScatterND", ["x", "i", "u"], ["y"], reduction=op)
    ]
    path = write(model_of(nodes, inputs, constants, shapes={name: x.shape for name, x in inputs.items()}))
    with pytest.raises(Error, match=f"index {max(wrong, key=abs)}"):
        Network(path).predict_many(inputs, [np.float64])


def test_rows_of_other_samples_are_read_across_the_batch(tmp_path):
    x = normal(3, 4)
    for places in [[2, 1], [1, 1], [0, 3]], [[0, 1], [1, 1]], [[0, 1], [1, 1], [2, 0]]:
        nodes, y = [node("GatherND", ["x", "i"], ["y"])], x[tuple(np.transpose(places))]
        check_nodes(tmp_path, nodes, {"x": x}, {"i": places}, y, sample_axis=None)


def test_one_hot(tmp_path):
    indices = np.array([[0, 3], [-1, 4], [-5, 2]])
    y = np.where(np.array([[0, 3], [3, 9], [9, 2]])[:, None] == np.arange(4)[:, None], 2**62 + 1, -3)
    nodes = [node("OneHot", ["i", "depth", "values"], ["y"], axis=1)]
    check_nodes(tmp_path, nodes, {"i": indices}, {"depth": 4, "values": [-3, 2**62 + 1]}, y)


def test_reversed_sequences(tmp_path):
    x, lengths = normal(3, 5, 2), np.array([5, 0, 3])
    y = np.array([np.concatenate([row[:length][::-1], row[length:]]) for row, length in zip(x, lengths, strict=True)])
    nodes = [node("ReverseSequence", ["x", "lengths"], ["y"], batch_axis=0, time_axis=1)]
    network = check_nodes(tmp_path, nodes, {"x": x, "lengths": lengths}, {}, y)
    for wrong in lengths + 1, lengths - 1:
        with pytest.raises(Error, match="lies outside"):
            network.predict_many([x, wrong], [np.float64])


@pytest.mark.parametrize("seed", range(8))
def test_windows_add_up_to_a_field(seed, tmp_path):
    random = np.random.default_rng(seed)
    rank = 1 + seed % 3
    field, pads = random.integers(5, 8, rank), random.integers(0, 3, (2, rank))
    window, strides, dilations = (random.integers(1, most, rank) for most in (4, 4, 3))
    counts = (field + pads.sum(0) - (window - 1) * dilations - 1) // strides + 1
    x, y = random.normal(size=(2, 3, *window, *counts)), np.zeros((2, 3, *field))
    for tap, place in itertools.product(np.ndindex(*window), np.ndindex(*counts)):
        cell = tap * dilations + place * strides - pads[0]
        if np.all((cell >= 0) & (cell < field)):
            y[(..., *cell)] += x[(..., *tap, *place)]
    options = {"pads": pads.ravel().tolist(), "strides": strides.tolist(), "dilations": dilations.tolist()}
    nodes = [node("Col2Im", ["x", "field", "window"], ["y"], **options)]
    check_nodes(tmp_path, nodes, {"x": x.reshape(2, -1, counts.prod())}, {"field": field, "window": window}, y)


def test_a_constant_mask_picks_columns_of_any_batch(tmp_path):
    x, mask = normal(3, 5), np.array([True, False, True, True, False])
    nodes = [node("NonZero", ["mask"], ["places"]), node("Gather", ["x", "places"], ["a"], axis=1)]
    nodes += [node("Compress", ["x", "mask"], ["b"], axis=-1), node("Unique", ["ids"], ["distinct"])]
    nodes.append(node("Gather", ["x", "distinct"], ["c"], axis=1))
    expected = {"a": x[:, None, mask], "b": x[:, mask], "c": x[:, [0, 2, 4]]}
    check_nodes(tmp_path, nodes, {"x": x}, {"mask": mask, "ids": [4, 0, 4, 2]}, expected)


def test_a_shared_mask_may_change_from_call_to_call(write):
    x, masks = normal(3, 4), np.array([[1, 0, 1, 1], [0, 1, 0, 0], [0, 0, 0, 0]], bool)
    nodes = [node("Compress", ["x", "mask"], ["y"], axis=1)]
    network = Network(write(model_of(nodes, {"x": x, "mask": masks[0]}, shapes={"mask": [4]})), sample_axis=0)
    for mask in masks:
        assert_gives(network, [x, mask], [x[:, mask]])


def test_a_number_is_written_through_a_mask_as_pytorch_exports_it(tmp_path):
    x = np.random.default_rng(0).normal(size=(5, 3))
    nodes = [node("Greater", ["x", "cap"], ["mask"]), node("NonZero", ["mask"], ["found"])]
    nodes += [node("Transpose", ["found"], ["places"], perm=[1, 0]), node("Reshape", ["mask", "flat"], ["row"])]
    nodes += [node("Cast", ["row"], ["ones"], to=7), node("ReduceSum", ["ones"], ["count"])]
    nodes += [node("Expand", ["cap", "count"], ["values"]), node("ScatterND", ["x", "places", "values"], ["y"])]
    check_nodes(tmp_path, nodes, {"x": x}, {"cap": 0.25, "flat": [-1]}, np.minimum(x, 0.25))
