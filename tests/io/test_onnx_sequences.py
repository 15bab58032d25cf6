"""Sequences whose lengths follow from the file and its shapes."""

import numpy as np
import pytest
from binding import Error, Network
from onnx import TensorProto, helper
from onnx_models import node
from operator_checks import check_nodes, model_of

X = np.random.default_rng(0).normal(size=(3, 7, 2))
FREE = {"x": ["n", "t", 2]}


@pytest.mark.parametrize(
    ("split", "options", "parts"),
    [
        (3, {}, np.split(X, [3, 6], 1)),
        ([2, 0, 5], {}, np.split(X, [2, 2], 1)),
        (None, {}, np.split(X, 7, 1)),
        (None, {"keepdims": 0}, list(X.swapaxes(0, 1))),
    ],
)
@pytest.mark.parametrize("shapes", [{}, FREE])
def test_the_parts_of_a_split(split, options, parts, shapes, tmp_path):
    nodes = [node("SplitToSequence", ["x", "split" if split else ""], ["s"], axis=1, **options)]
    nodes += [node("SequenceAt", ["s", "zero"], ["first"]), node("SequenceAt", ["s", "end"], ["last"])]
    nodes += [node("SequenceLength", ["s"], ["length"]), node("CastLike", ["length", "x"], ["count"])]
    nodes.append(node("Mul", ["x", "count"], ["scaled"]))
    expected = {"first": parts[0], "last": parts[-1], "scaled": X * len(parts)}
    if not split:
        nodes.append(node("ConcatFromSequence", ["s"], ["stacked"], axis=-1, new_axis=1))
        expected["stacked"] = np.stack(parts, -1)
    if not split or not shapes:
        nodes.append(node("ConcatFromSequence", ["s"], ["joined"], axis=1))
        expected["joined"] = np.concatenate(parts, 1)
    check_nodes(tmp_path, nodes, {"x": X}, {"split": split or 0, "zero": 0, "end": -1}, expected, shapes=shapes)


def test_a_list_is_built_and_edited(tmp_path):
    nodes = [node("Sin", ["x"], ["a"]), node("Cos", ["x"], ["b"]), node("SequenceEmpty", [], ["s0"], dtype=11)]
    nodes += [node("SequenceInsert", ["s0", "a"], ["s1"]), node("SequenceInsert", ["s1", "b", "zero"], ["s2"])]
    nodes += [node("SequenceInsert", ["s2", "x", "end"], ["s3"]), node("Identity", ["s3"], ["s4"])]
    nodes += [node("ConcatFromSequence", ["s4"], ["all"], axis=1, new_axis=1), node("SequenceErase", ["s4"], ["s5"])]
    nodes += [node("SequenceAt", ["s5", "end"], ["last"]), node("SplitToSequence", ["x", "sizes"], ["p"], axis=1)]
    nodes += [node("SequenceErase", ["p", "zero"], ["rest"]), node("ConcatFromSequence", ["rest"], ["tail"], axis=1)]
    nodes += [node("SequenceConstruct", ["a", "b"], ["pair"]), node("Neg", ["end"], ["one"])]
    nodes.append(node("SequenceAt", ["pair", "one"], ["second"]))
    expected = {"all": np.stack([np.cos(X), X, np.sin(X)], 1), "last": X, "tail": X[:, 2:], "second": np.cos(X)}
    check_nodes(tmp_path, nodes, {"x": X}, {"zero": 0, "end": -1, "sizes": [2, 4, 1]}, expected)


def loop_nodes(appending):
    """A loop over the parts of x, which carries a sequence and a state."""
    body = [node("SequenceAt", ["parts", "i"], ["part"]), node("Add", ["h", "part"], ["sum"])]
    body += [node("Tanh", ["sum"], ["next"]), *appending]
    inputs, outputs = (
        [helper.make_tensor_value_info(name, TensorProto.UNDEFINED, None) for name in names]
        for names in (["i", "go", "list", "h"], ["go", "longer", "next"])
    )
    return [
        node("SplitToSequence", ["x"], ["parts"], axis=1, keepdims=0),
        node("SequenceLength", ["parts"], ["steps"]),
        node("SequenceAt", ["parts", "zero"], ["start"]),
        node("SequenceConstruct", ["start"], ["first"]),
        node(
            "Loop", ["steps", "", "first", "start"], ["states"], body=helper.make_graph(body, "body", inputs, outputs)
        ),
        node("ConcatFromSequence", ["states"], ["y"], axis=1, new_axis=1),
    ]


@pytest.mark.parametrize("shapes", [{}, FREE])
def test_a_loop_appends_its_states_to_a_list(shapes, tmp_path):
    states = [X[:, 0]]
    for part in X.swapaxes(0, 1):
        states.append(np.tanh(states[-1] + part))
    nodes = loop_nodes([node("SequenceInsert", ["list", "next"], ["longer"])])
    check_nodes(tmp_path, nodes, {"x": X}, {"zero": 0}, np.stack(states, 1), shapes=shapes)


PAIR = node("SequenceConstruct", ["x", "x"], ["s"])
PARTS = node("SplitToSequence", ["x"], ["s"], axis=2)


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        ([PAIR, node("SequenceAt", ["s", "two"], ["y"])], "position 2 lies outside a sequence of 2"),
        ([PARTS, node("SequenceAt", ["s", "two"], ["y"])], "index 2 lies outside"),
        ([PAIR, node("Identity", ["s"], ["y"])], "the output 'y' is a sequence"),
        ([PAIR, node("Relu", ["s"], ["y"])], "cannot take the sequence 's'"),
        ([PARTS, node("SequenceErase", ["s"], ["y"])], "whose length the file states"),
        ([node("SequenceAt", ["x", "two"], ["y"])], "'x' must be a sequence"),
        ([node("SequenceEmpty", [], ["s"]), node("ConcatFromSequence", ["s"], ["y"], axis=0)], "is empty"),
        (loop_nodes([node("Identity", ["list"], ["longer"])]), "must append one array"),
        (loop_nodes([node("SequenceInsert", ["list", "next", "zero"], ["longer"])]), "can only append"),
    ],
)
def test_what_cannot_be_resolved_is_refused(nodes, words, write):
    with pytest.raises(Error, match=words):
        Network(write(model_of(nodes, {"x": X}, {"zero": 0, "two": 2})))
