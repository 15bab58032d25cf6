"""ONNX's own tests of its operators. Run as a program, this prints docs/onnx_operators.md."""

import copy
import os
import re
import textwrap
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import onnx
from binding import Error, Network, describe
from onnx import numpy_helper

# `./run test` supplies those of ONNX 1.21.
FOLDER = Path(os.environ.get("ONNX_NODE_TESTS", "/usr/share/libonnx-testdata/data/node"))

# Its indices are not positions in its output, as they are in PyTorch, in ONNX Runtime and here.
KNOWN_DEVIATION = "test_maxunpool_export_with_output_shape"
OWN_LAYERS = {"Input", "Output", "Result", "SumPool", "RmsPool", "GlobalSumPool", "GlobalRmsPool"}
OWN_LAYERS |= {"LocallyConnected", "Padding", "Permutation", "Reshaping", "Upsampling", "DropBlock", "Standardize"}
SCIENTIFIC_LAYERS = {"Derivative", "Expression", "Gradient", "GraphGather", "GraphScatter", "KipfConv", "DuvenaudConv"}
SCIENTIFIC_LAYERS |= {"MessagePassing", "GraphKernel", "Fourier", "DeepONet", "MeanField", "CosineFilter", "Laplace"}
SCIENTIFIC_LAYERS |= {"OrthogonalAttention"}
OWN_LAYERS |= {"Destandardize", "Embedding", "GaussianNoise", "MultiHeadAttention", "Recurrent", "Script"}
OWN_LAYERS |= SCIENTIFIC_LAYERS
MARKERS = {"IfStart", "IfElse", "IfEnd", "LoopStart", "LoopEnd"}
CONTROL_FLOW = {"If", "Loop", "Scan"}
# The importer rewrites these, so they are no layers.
REWRITTEN = {"Scatter", "Upsample", "SequenceConstruct", "SequenceEmpty", "SequenceErase", "SequenceInsert"}
CLASSICAL = "ArrayFeatureExtractor Binarizer FeatureVectorizer Imputer LinearClassifier LinearRegressor Normalizer"
REWRITTEN |= {"SplitToSequence", *(f"ai.onnx.ml.{name}" for name in [*CLASSICAL.split(), "Scaler", "ZipMap"])}
# The tests of these hold the numbers of NumPy's generator.
RANDOM = {"Bernoulli", "RandomUniformLike"}


def supported_operators():
    try:
        Network([describe("Input", shape=[1]), describe("?")])
    except Error as error:
        layers = set(re.search("one of (.*), but", str(error))[1].split(", "))
        return layers - OWN_LAYERS - MARKERS | REWRITTEN | CONTROL_FLOW


def operator_of(node):
    return node.op_type if node.domain in ("", "ai.onnx") else f"{node.domain}.{node.op_type}"


def operators_in(model):
    return set(map(operator_of, model.graph.node))


def operators_within(graph):
    """With those in the graphs of its nodes."""
    inner = (attribute.g for node in graph.node for attribute in node.attribute if attribute.HasField("g"))
    return set(map(operator_of, graph.node)).union(*map(operators_within, inner))


def cases(folder=FOLDER):
    """The folders of the tests that use only supported operators and draw no random numbers, with their models."""
    supported = supported_operators() - RANDOM
    models = {path.parent: onnx.load(str(path)) for path in sorted(folder.glob("*/model.onnx"))}
    return {folder: model for folder, model in models.items() if operators_within(model.graph) <= supported}


def tensors(folder, kind):
    paths = sorted(folder.glob(f"test_data_set_0/{kind}_*.pb"), key=lambda path: int(path.stem.split("_")[1]))
    return [numpy_helper.to_array(onnx.load_tensor(str(path))) for path in paths]


def check(network, folder):
    """Fails on a wrong answer, and raises `Error` on a refusal."""
    inputs, expected = tensors(folder, "input"), tensors(folder, "output")
    if folder.name == KNOWN_DEVIATION:
        expected = [np.zeros_like(expected[0])]
        expected[0].put(inputs[1], inputs[0])
    outputs = network.predict_many(inputs[: len(network.names("input"))], [array.dtype for array in expected])
    for output, wanted in zip(outputs, expected, strict=True):
        assert output.shape == wanted.shape
        rough = wanted.dtype == np.float16 or re.search(
            "window|bicubic", folder.name
        )  # Those are typed to four digits.
        np.testing.assert_allclose(
            output * 1.0, wanted * 1.0, rtol=1e-3 if rough else 1e-4, atol=1e-4 if rough else 1e-5
        )


def can_be_exported(model, folder):
    """Whether the test passes, and its first input has elements and decides no shape."""
    is_number = len(model.graph.node) == 1 or "window" in folder.name
    deciding = {"Range", "ConstantOfShape", "NonZero", "Unique", "BlackmanWindow", "HammingWindow", "HannWindow"}
    is_shape = operators_in(model) & deciding and is_number
    if is_shape or operators_in(model) & CONTROL_FLOW:
        return False
    return refusal_of(folder) is None and tensors(folder, "input")[0].size > 0


def with_constant_operands(model, folder):
    """A copy in which every input but the first is an initialiser, as it would be in a real model."""
    model = copy.deepcopy(model)
    known = {tensor.name for tensor in model.graph.initializer}
    free = [declared for declared in model.graph.input if declared.name not in known]
    if "maxunpool" in folder.name:  # Its indices cannot be constant.
        free = [None, None, *free[2:]]
    for declared, values in list(zip(free, tensors(folder, "input"), strict=True))[1:]:
        if declared is not None:
            model.graph.initializer.append(numpy_helper.from_array(values, declared.name))
    return model


def refusal_of(folder):
    """None if the test passes."""
    try:
        check(Network(folder / "model.onnx"), folder)
    except Error as error:
        return str(error)
    return None


REASONS = {
    "(a|the) sequence": "a sequence as an input or an output",
    "would depend on the data": "branches on the data that give different shapes",
    "element type|serves only pooling|but an earlier|, but holds|can give uint8": "its element type",
    "must have an input": "no input",
    "opset must be": "an opset before 6",
    "at least the opset 9": "the form of opset 8",
    "evaluation mode": "training mode",
    "must be an initialiser|must be one number": "a scale that is no constant number",
    "tf_crop_and_resize": "`tf_crop_and_resize`",
    "runtimes disagree on whether a mask": "a softcap with a mask of reals, on which runtimes disagree",
    "runtimes disagree": "`align_corners` with a scale on which runtimes disagree",
}


HEADER = """# ONNX's operators

The operators that [load](onnx.md), and how they fare in the node tests of ONNX 1.21. Each test runs as it is
published, with its weights and shapes as inputs. `tests/support/node_tests.py` prints this page, and a test checks it.

Of {total} tests, {passed} pass. One passes with another answer than its own: in
`{deviation}` the indices count as positions in the output, as in PyTorch and ONNX Runtime.
{random} tests expect the random numbers of NumPy's generator, and are not compared. The others are refused with an
error, {lacking} of them for an operator that does not load:

{operators}.

| Operator | Pass | Refused, for |
|---|--:|---|"""


def reason_for(message):
    return next((reason for words, reason in REASONS.items() if re.search(words, message)), None)


def table():
    passed, refused = Counter(), defaultdict(Counter)
    for folder, model in cases().items():
        operators = operators_in(model) - {"Constant"} or {"Constant"}
        row = operators.pop() if len(operators) == 1 else "Several in one graph"
        message = refusal_of(folder)
        passed[row] += message is None
        if message is not None:
            refused[row][reason_for(message)] += 1
    used = [operators_within(onnx.load(str(path)).graph) for path in FOLDER.glob("*/model.onnx")]
    supported = supported_operators()
    lacking = [operators - supported for operators in used if operators - supported]
    counts = {"total": len(used), "passed": passed.total(), "lacking": len(lacking)}
    counts["random"] = sum(1 for operators in used if operators & RANDOM)
    names = textwrap.fill(", ".join(sorted(set().union(*lacking))), 120)
    lines = [HEADER.format(**counts, operators=names, deviation=KNOWN_DEVIATION)]
    for row in [*sorted(supported), "Several in one graph"]:
        reasons = "; ".join(f"{why} ({count})" for why, count in sorted(refused[row].items()))
        lines.append(f"| {row} | {passed[row]} | {reasons} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(table(), end="")
