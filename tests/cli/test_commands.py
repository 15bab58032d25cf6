"""inspect, predict, convert and bench, the help, and the exit statuses."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx_models import make_model, node, random
from program import BIAS, WEIGHTS, dense, neurtran, two_by_two, write

DATA = Path(__file__).parents[1] / "data"


def convolution():
    nodes = [node("Conv", ["x", "w"], ["h"], "wide"), node("Relu", ["h"], ["r"], "rectify")]
    nodes.append(node("Conv", ["r", "v"], ["y"], "narrow"))
    return write(make_model(nodes, ["n", 3, 40, "width"], {"w": random(64, 3, 5, 5), "v": random(2, 64, 1, 1)}))


def test_inspect_lists_the_graph_and_the_plan():
    graph = neurtran("inspect", convolution(), "--graph")
    plan = neurtran("inspect", convolution(), "--plan", "--shape", "1,3,40,64")
    assert "--shape" in neurtran("inspect", convolution(), "--plan", status=1)
    assert re.search(r"# rectify\n%\d+: float32\(samples, 64, 36, width - 4\) = relu <- %\d+\n", graph)
    once, each_time = plan.split("Each time:")
    assert once.count("[pack]") == 2 and "pack" not in each_time
    assert re.search(r"# wide\n(.*permute.*\n)?.*fused convolution .* then relu \[direct\]", each_time)
    assert re.search(r"# narrow\n.*convolution .* \[dense\]", each_time)
    assert "choose one" in neurtran("inspect", convolution(), "--graph", "--json", status=2)


def test_inspect_lists_the_body_of_a_loop():
    weights = {"w": random(1, 2, 3), "r": random(1, 2, 2)}
    model = write(make_model([node("RNN", ["x", "w", "r"], ["y"], hidden_size=2)], [50_000, "n", 3], weights))
    for option in ("--graph", "--plan"):
        text = neurtran("inspect", model, option)
        assert re.search(r"scan of 50000 steps.*\n( {4}.*\n)* {4}.*tanh", text) and len(text.splitlines()) < 60


def test_the_plan_of_an_attention_has_no_room_for_its_scores():
    nodes = [node("Transpose", ["x"], ["keys"], perm=[0, 2, 1]), node("MatMul", ["x", "keys"], ["raw"])]
    nodes += [node("Div", ["raw", "c"], ["scaled"]), node("Add", ["scaled", "mask"], ["scores"])]
    nodes += [node("Softmax", ["scores"], ["weights"]), node("MatMul", ["weights", "x"], ["y"])]
    model = write(make_model(nodes, ["n", 50_000, 4], {"c": np.float32(2), "mask": random(50_000)}))
    plan = neurtran("inspect", model, "--plan")
    assert "= Attention" in plan and int(re.search(r"(\d+) for each sample", plan)[1]) < 50_000 * 4 * 4 * 3


def test_inspect_declares_the_arrays_in_fortrans_order():
    text = neurtran("inspect", convolution())
    assert "input  x: float32 (samples, 3, 40, ?)" in text
    assert "real(real32) :: x(x_n1, 40, 3, samples)" in text
    assert "real(real32) :: y(y_n1, 36, 2, samples)" in text
    assert re.search(r"wide +Conv .* 4,800", text) and "4,928 parameters" in text


@pytest.mark.skipif(not shutil.which("gfortran"), reason="there is no gfortran")
def test_the_declarations_compile_whatever_the_names():
    found = json.loads(neurtran("inspect", two_by_two(), "--json"))
    lines = [array["fortran"] for array in found["inputs"] + found["outputs"]]
    Path("use.f90").write_text("\n".join(["use iso_fortran_env", "integer, parameter :: samples = 5", *lines, "end"]))
    subprocess.run(["gfortran", "-fsyntax-only", "use.f90"], check=True)


def test_a_name_stays_text_in_json_and_in_a_picture():
    name = 'a "b"\\\n\x1b[2J<&>'
    found = json.loads(neurtran("inspect", dense(name), "--json"))
    assert [(layer["name"], layer["inputs"], layer["shape"], layer["parameters"]) for layer in found["layers"]] == [
        ("x", [], [3], 0), (name, [0], [2], 8), ("y", [1], [2], 0)
    ]  # fmt: skip
    assert found["inputs"][0]["shape"] == [-1, 3] and found["parameters"] == 8
    picture = neurtran("inspect", "model.onnx", "--dot")
    assert r'n1 [label="a \"b\"\\??[2J<&amp;>\nGemm\n(2)\n8 parameters"];' in picture and "n0 -> n1;" in picture
    assert "\x1b" not in neurtran("inspect", "model.onnx")


def test_inspect_names_all_that_is_unsupported():
    write(make_model([node("Whiten", ["x"], ["h"], "first"), node("Sharpen", ["h"], ["y"], "second")], ["n", 3, 3]))
    assert "'Sharpen' at node 'second'; 'Whiten' at node 'first'" in neurtran("inspect", "model.onnx", status=1)


def test_predict_takes_several_arrays_in_order_or_by_name():
    a, b = random(4, 2), random(4, 2)[::-1]
    np.save("a.npy", a), np.savetxt("b.txt", b)
    neurtran("predict", two_by_two(), "a.npy", "b.txt", "sum.npy", "difference.npy")
    np.testing.assert_array_equal([np.load("sum.npy"), np.load("difference.npy")], [a + b, a - b])
    neurtran("predict", "model.onnx", "2 b=a.npy", "b.txt", "Sum=swapped.npy")
    np.testing.assert_array_equal(np.load("swapped.npy"), b - a)
    assert "must be one of 'a', '2 b'" in neurtran("predict", "model.onnx", "c=a.npy", "b.txt", "out.npy", status=2)
    assert "for each of its inputs" in neurtran("predict", "model.onnx", "a.npy", "out.npy", status=2)


def test_convert_keeps_the_function():
    x = random(5, 3)
    np.save("x.npy", x)
    neurtran("convert", dense(), "wide.h5", "--dtype", "float64")
    neurtran("convert", "wide.h5", "again.onnx")
    onnx.checker.check_model("again.onnx")
    neurtran("predict", "again.onnx", "x.npy", "y.npy")
    np.testing.assert_allclose(np.load("y.npy"), np.float64(x) @ WEIGHTS.T + BIAS, rtol=1e-14)
    neurtran("convert", DATA / "keras3_mixed.keras", "keras.onnx")
    onnx.checker.check_model("keras.onnx")


def test_bench_has_a_line_for_each_kernel():
    assert "name a file for each input" in neurtran("bench", convolution(), status=2)
    np.save("x.npy", random(2, 3, 40, 30))
    text = neurtran("bench", "model.onnx", "x.npy", "--seconds", "0.01")
    shares, layers = zip(*re.findall(r"([\d.]+)%  (.*)", text), strict=True)
    assert "wide (Conv) + rectify (Relu)" in layers and "narrow (Conv)" in layers
    assert sum(map(float, shares)) == pytest.approx(100, abs=0.5)
    assert "(7, 3), in float64" in neurtran("bench", dense(), "--batch-size=7", "--dtype=float64", "--seconds=0.01")


@pytest.mark.parametrize("command", ["inspect", "predict", "train", "convert", "bench"])
def test_the_help_has_examples(command):
    assert f"Examples:\n  neurtran {command} " in neurtran(command, "--help")
    assert command in neurtran("--help")


@pytest.mark.parametrize(
    ("words", "status", "phrase"),
    [
        ("", 2, "Usage"),
        ("score", 2, "no command 'score'"),
        ("inspect", 2, "takes MODEL"),
        ("inspect model.onnx --jso", 2, "--jso"),
        ("inspect model.onnx --dtype half", 2, "float32 or float64"),
        ("bench model.onnx --threads 2x", 2, "--threads must be a whole number, but is '2x'"),
        ("convert model.onnx model.keras", 2, "only read"),
        ("convert model.onnx model.onnx", 2, "would be overwritten"),
        ("convert model.onnx nowhere/model.h5", 1, "a folder that exists"),
        ("inspect missing.onnx", 1, "missing.onnx"),
    ],
)
def test_a_mistake_has_its_status(words, status, phrase):
    dense()
    assert phrase in neurtran(*words.split(), status=status)


def test_every_command_takes_other_weights():
    np.savez("weights.npz", kernel=2 * WEIGHTS.T, b=BIAS, extra_bias=BIAS)
    np.save("x.npy", np.eye(3, dtype="f"))
    options = "--weights", "weights.npz", "--weight-names", "w=kernel", "--ignore-weights", "extra*"
    assert "'extra_bias'" in neurtran("convert", dense(), "new.h5", *options[:4], status=1)
    assert "is transposed" in neurtran("convert", dense(), "new.h5", *options, "--weights-transposed", "no", status=1)
    assert "needs --weights" in neurtran("inspect", dense(), *options[2:], status=2)
    neurtran("predict", dense(), "x.npy", "y.npy", *options, "--weights-transposed", "yes")
    np.testing.assert_allclose(np.load("y.npy"), 2 * WEIGHTS.T + BIAS, atol=1e-6)

    np.save("y.npy", np.zeros((3, 2), "f"))
    training = "train", dense(), "x.npy", "y.npy", "--sample-axis", 0, "--resume", *options, "--checkpoint"
    for name, epochs in ("whole", 2), ("parts", 1), ("parts", 2):  # A resumed run keeps what it has learnt.
        neurtran(*training, f"{name}.h5", "--epochs", epochs)
        neurtran("predict", f"{name}.h5", "x.npy", f"{name}.npy")
    np.testing.assert_array_equal(np.load("parts.npy"), np.load("whole.npy"))


def test_torchscript_takes_its_shapes_and_types_from_the_files():
    model = Path(__file__).parents[1] / "data/torch_lookup.pt"
    np.save("x.npy", np.eye(2))
    np.save("ids.npy", np.array([3, 1], "i4"))
    for options in (), ("--input-shapes", "-1,2 -1"), ("--input-shapes", "(?, 2), (?,)"):
        neurtran("predict", model, "x.npy", "ids.npy", "y.npy", *options)
        assert np.load("y.npy").tolist() == [[16, 41], [14, 32]]
        declarations = neurtran("inspect", model, *options)
        assert ("integer(int64) :: ids(samples)" if options else "the shape and the type") in declarations
    assert json.loads(neurtran("inspect", model, "--json"))["inputs"][0]["shape"] is None
    assert "gather" in neurtran("inspect", model, "--input-shapes", "-1,2 -1", "--graph")
    for shapes in "2x3", "(2, 3", "2,,3", "(2 3)", "2-3":
        assert "expected shapes such as" in neurtran("inspect", model, "--input-shapes", shapes, status=2)


def test_advice_names_the_programs_own_option_and_it_helps():
    model = write(make_model([node("Relu", ["x"], ["y"])], None))
    message = neurtran("convert", model, "out.onnx", status=1)
    assert "option input_shapes is --input-shapes" in message
    neurtran("convert", model, "open.h5")
    for source in (model, "open.h5"):
        neurtran("convert", source, "out.onnx", "--input-shapes=-1,3")
        dims = onnx.load("out.onnx").graph.input[0].type.tensor_type.shape.dim
        assert [dim.dim_value for dim in dims] == [0, 3]


@pytest.mark.parametrize(("shapes", "cause"), [("-1,4", "declares a shape of its own"), ("-1,3 2", "has 1 inputs")])
def test_input_shapes_must_agree_with_the_file(shapes, cause):
    assert cause in neurtran("inspect", dense(), f"--input-shapes={shapes}", status=1)
    assert "Gemm" in neurtran("inspect", dense(), "--input-shapes=-1,3")
