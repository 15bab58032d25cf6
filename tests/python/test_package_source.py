"""Networks as Fortran and C source, beside NumPy and the library."""

import os
import shutil
import warnings
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest
from generated_source import COLUMNS, results_of, run_host
from numpy.testing import assert_allclose
from own_networks import own_network
from random_graphs import LEAST_LENGTH, RandomGraph

import neurtran as nt

DATA = Path(__file__).parents[1] / "data"
SEEDS = range(int(os.environ.get("NEURTRAN_RANDOM_GRAPHS", "120")) // 10)
LANGUAGES = ["f90", "c"]
SELF_TEST = "program host\nuse {0}\nimplicit none\ncall {0}_load()\nprint *, {0}_self_test()\nend program host\n"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def listed(arrays):
    return list(arrays) if isinstance(arrays, tuple) else [arrays]


def flat(arrays):
    return np.concatenate([one.ravel() for one in listed(arrays)])


def one_by_one(function, x):
    return np.stack([flat(function(tuple(one[i : i + 1] for one in x))) for i in range(COLUMNS)])


def check(net, x, language, **options):
    """Gives the outputs of the source, with a row for each sample."""
    net.save(f"net.{language}", **options)
    random, first = np.random.default_rng(0), tuple(one[:1] for one in x)
    y = listed(net.predict(first))
    dx, dy = (tuple(random.normal(size=one.shape).astype(x[0].dtype) for one in each) for each in (first, y))
    sample_axes = [np.argmax(np.subtract(a.shape, b.shape)) for a, b in zip(listed(net.predict(x)), y, strict=True)]
    seeds = [one.squeeze(axis) if one.shape[axis] == 1 else one for one, axis in zip(dy, sample_axes, strict=True)]
    one, block, pushed, pulled, matrix = results_of(language, x, [one[0] for one in dx], seeds)
    tolerance = 1e-12 if net.dtype == x[0].dtype == "float64" else 3e-5

    def assert_close(found, expected):
        assert_allclose(found, expected, rtol=0, atol=tolerance * (1 + np.abs(expected).max()))

    assert_close(one, flat(tuple(y)))
    assert_close(block, one_by_one(net.predict, x))
    assert_close(pushed, flat(net.tangent(first, dx)))
    assert_close(pulled, flat(net.adjoint(first, dy)))
    assert_close(matrix @ flat(dx), pushed)
    assert abs(pushed @ flat(dy) - pulled @ flat(dx)) <= tolerance * (np.abs(pushed) @ np.abs(flat(dy)))
    return block


def samples_for(net, dtype=None):
    random = np.random.default_rng(1)
    shapes = [net.input_shape(name) for name in net.input_names]
    return tuple(random.normal(size=(COLUMNS, *shape)).astype(dtype or net.dtype) for shape in shapes)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_graph(seed):
    graph = RandomGraph(seed)
    onnx.save(graph.model(), "model.onnx")
    x = graph.random_inputs(COLUMNS, LEAST_LENGTH + 2)
    shapes = [(None, *one.shape[1:]) for one in x.values()]
    found = check(nt.load("model.onnx"), tuple(x.values()), LANGUAGES[seed % 2], input_shapes=shapes)
    expected = one_by_one(lambda one: tuple(graph.reference(dict(zip(x, one, strict=True))).values()), x.values())
    assert_allclose(found, expected, rtol=1e-11, atol=1e-11)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_poolings_and_convolutions(seed, tmp_path):
    own_network(seed, tmp_path)
    net = nt.load("typed.h5", dtype="float64")
    check(net, samples_for(net), LANGUAGES[seed % 2])


NETWORKS = {
    "sparse": lambda: [nt.input(9), nt.dense(75, activation="relu"), nt.dense(83, activation="relu"), nt.dense(3)],
    "smooth": lambda: [nt.input(5), *(nt.dense(7, activation=name) for name in ("tanh", "gelu", "mish", "softmax"))],
    "recurrent": lambda: [nt.input((4, 3), layout="nhwc"), nt.lstm(5, return_sequences=True), nt.gru(4)],
    "attention": lambda: [nt.input((5, 8), layout="nhwc"), nt.multi_head_attention(2), nt.layer_norm(), nt.dense(2)],
}


@pytest.mark.parametrize(("language", "own", "hosts"), [("f90", "float32", "float64"), ("c", "float64", "float64")])
@pytest.mark.parametrize("name", NETWORKS)
def test_each_family(name, language, own, hosts):
    net = nt.Network(NETWORKS[name](), dtype=own, seed=1)
    check(net, samples_for(net, hosts), language)


def test_extreme_inputs_spring_no_trap():
    net = nt.Network(NETWORKS["smooth"](), seed=1)
    scales = np.float32([1e12, 0, 1e-30, -1e4, 90] * 7)[:, None]
    check(net, (samples_for(net)[0] * scales,), "f90")


@pytest.mark.parametrize("flags", ["-O2", "-O3 -march=native"])
def test_guarded_functions_spring_no_trap_in_vector_loops(flags):
    model = """<ir_version: 8, opset_import: ["": 17]>
        guarded (float[n, 32] q) => (float[n, 32] clamped, float[n, 32] chosen, float[n, 32] grown)
        <float least = {1e-12}, float zero = {0}, float floor = {-30}, float five = {5}, float power = {1.5}> {
            safe = Max(q, least) clamped = Log(safe)
            is_positive = Greater(q, zero) plain = Log(q) chosen = Where(is_positive, plain, floor)
            large = Exp(q) capped = Min(large, five) size = Abs(q) raised = Pow(size, power) grown = Add(capped, raised)
        }"""
    onnx.save(onnx.parser.parse_model(model), "model.onnx")
    nt.load("model.onnx").save("net.f90")
    text = """program host\nuse net\nimplicit none\nreal :: x(4, 8), y(32, 3)\nx = spread([0.0, -2.0, 1.0, 100.0], 2, 8)
        call net_predict(reshape(x, [32]), y(:, 1), y(:, 2), y(:, 3))\nprint *, y(:4, :)\nend program host\n"""
    found = np.array(run_host(text, "net.f90", *flags.split(), "-fcheck=no-bounds").stdout.split(), float)
    logs = [0, np.log(100)]
    expected = [np.log(1e-12), np.log(1e-12), *logs, -30, -30, *logs, 1, np.exp(-2) + 8**0.5, np.e + 1, 1005]
    assert_allclose(found, expected, rtol=1e-6)


def test_tanh_keeps_a_nan():
    nt.Network([nt.input(2), nt.dense(40, activation="tanh")], seed=1).save("net.c")
    text = """#include <math.h>\n#include "net.h"
        int main(void) { float x[2] = {1, NAN}, y[40]; net_predict(x, y); return !isnan(y[0]) || !isnan(y[39]); }\n"""
    assert run_host(text, "net.c", check=False).returncode == 0


def test_ids_count_from_one_and_a_bad_one_gives_nan():
    net = nt.Network([nt.input(2), nt.embedding(5, 3)], seed=1)
    net.save("net.f90")
    text = """program host\nuse net\nimplicit none\nreal :: y(3, 2)
        call net_predict([1, 5], y)\nprint *, y\ncall net_predict([1, 6], y)\nprint *, y\nend program host\n"""
    good, bad = np.array(run_host(text, "net.f90").stdout.split(), float).reshape(2, 2, 3)
    assert_allclose(good, net.get_parameters().reshape(5, 3)[[0, 4]], rtol=1e-6)
    assert np.isnan(bad).all()


@pytest.mark.parametrize("language", LANGUAGES)
def test_large_weights_lie_in_a_file(language):
    net = nt.Network([nt.input(3), nt.dense(400, activation="relu"), nt.dense(400), nt.dense(2)], seed=1)
    check(net, samples_for(net), language)
    assert Path(f"net.{language}").stat().st_size < 100_000


def test_weights_beyond_one_array_stay_in_the_source():
    net = nt.Network([nt.input(190), nt.dense(190, activation="tanh"), nt.dense(1)], seed=1)
    check(net, samples_for(net), "f90")
    assert not Path("net.f90.weights").exists()


def test_a_damaged_file_of_weights_is_refused():
    nt.Network([nt.input(400), nt.dense(400)], seed=1).save("net.f90")
    data = bytearray(Path("net.f90.weights").read_bytes())
    data[len(data) // 2] ^= 1
    Path("net.f90.weights").write_bytes(data)
    text = """program host\nuse net\nimplicit none\nreal :: x(400) = 1, y(400)\ninteger :: stat\ncharacter(200) :: why
        call net_load(stat=stat, errmsg=why)\ncall net_predict(x, y)\nprint *, stat, net_self_test(), y(1)
        print "(a)", trim(why)\nend program host\n"""
    found, why = run_host(text, "net.f90").stdout.splitlines()
    assert found.upper().split() == ["1", "F", "NAN"] and "net.f90.weights" in why


def test_the_self_test_sees_a_changed_formula():
    nt.Network(NETWORKS["sparse"](), seed=1).save("net.f90")
    assert run_host(SELF_TEST.format("net"), "net.f90").stdout.split() == ["T"]
    Path("net.f90").write_text(Path("net.f90").read_text().replace(" < 0)", " < -0.5)"))
    assert run_host(SELF_TEST.format("net"), "net.f90").stdout.split() == ["F"]


@pytest.mark.parametrize(
    ("stem", "module"), [("my model-2", "my_model_2"), ("tanh", "tanh"), ("lane", "lane_network"), ("Ozone", "ozone")]
)
def test_names_never_become_code(stem, module):
    graph = nt.LayerGraph()
    names = ["a\nstop 1 */ &", "A?stop 1 é", "z" * 150]
    inputs = [graph.add(nt.input(2, name=name)) for name in names]
    graph.output(graph.add(nt.dense(2, name="$omp end\\"), inputs[0] * inputs[1] + inputs[2]), "y)")
    net = nt.Network(graph, seed=1)
    with warnings.catch_warnings(action="ignore"):
        net.save(f"{stem}.f90")
        net.save("net.c")
    assert run_host(SELF_TEST.format(module), f"{stem}.f90").stdout.split() == ["T"]
    run_host('#include "net.h"\nint main(void) { return !net_self_test(); }\n', "net.c")


def test_a_model_gives_the_same_source_and_replaces_only_its_own():
    net = nt.load(DATA / "torch_cnn_script.onnx")
    net.save("net.f90")
    first = Path("net.f90").read_text()
    nt.load(shutil.copy(DATA / "torch_cnn_script.onnx", "other.onnx")).save("net.f90")
    assert Path("net.f90").read_text() == first
    assert max(map(len, first.splitlines())) <= 132
    for name, saved, text in ("net.f90", "net.f90", first + "! Mine\n"), ("net.h", "net.c", "int mine;\n"):
        Path(name).write_text(text)
        with pytest.raises(nt.Error, match="not replaced"):
            net.save(saved)
        assert Path(name).read_text() == text
    assert not Path("net.c").exists()


def test_free_extents_are_refused():
    onnx.save(RandomGraph(0).model(), "model.onnx")
    with pytest.raises(nt.Error, match="input_shapes"):
        nt.load("model.onnx").save("net.f90")
    assert not Path("net.f90").exists()
