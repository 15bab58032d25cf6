"""`load_weights` by names. The files are written here, and the expected results come from NumPy."""

import json
import os
import subprocess
import sys

import h5py
import netCDF4
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import neurtran as nt

RANDOM = np.random.default_rng(3)
X = RANDOM.normal(size=(5, 3))
SHAPES = {"fc1": (4, 3), "fc2": (4, 4), "fc3": (2, 4)}
SHORT = "fc*.weight=w* fc*.bias=b*"


def draw(*shape):
    """Numbers that bfloat16 holds exactly."""
    return (RANDOM.integers(-64, 65, shape) / 64).astype("f")


STATE = {
    f"{name}.{part}": draw(*shape[:n]) for name, shape in SHAPES.items() for part, n in (("weight", 2), ("bias", 1))
}
NUMBERED = {key[4] + key[2]: array for key, array in STATE.items()}


def mlp():
    return nt.Network(
        [nt.input(3), *(nt.dense(n, activation="tanh", name=k) for k, (n, _) in SHAPES.items())], dtype="float64"
    )


def assert_is_loaded(net):
    y = X
    for name in SHAPES:
        y = np.tanh(y @ STATE[f"{name}.weight"].T + STATE[f"{name}.bias"])
    assert_allclose(net(X), y, rtol=1e-12)


def safetensors(path, arrays, kind="F32", **metadata):
    header, data = {"__metadata__": metadata}, b""
    for name, array in arrays.items():
        raw = (array.view("u4") >> 16).astype("u2") if kind == "BF16" else array.astype(f"f{int(kind[1:]) // 8}")
        header[name] = {"dtype": kind, "shape": array.shape, "data_offsets": [len(data), len(data) + raw.nbytes]}
        data += raw.tobytes()
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)
    return path


def npz(path, arrays, save=np.savez):
    with path.open("wb") as file:
        save(file, **arrays)
    return path


def hdf5(path, arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)
        file["notes"] = "trained on Tuesday"
    return path


def netcdf(path, arrays, form="NETCDF4", dimensions=None):
    """Without `dimensions`, each is named after its length."""
    with netCDF4.Dataset(path, "w", format=form) as file:
        for name, array in arrays.items():
            axes = dimensions[name] if dimensions else [f"n{extent}" for extent in array.shape]
            for axis, extent in zip(axes, array.shape, strict=True):
                if axis not in file.dimensions:
                    file.createDimension(axis, extent)
            file.createVariable(name, array.dtype, axes)[...] = array
    return path


WRITERS = {
    "npz": npz,
    "compressed npz": lambda path, arrays: npz(path, arrays, np.savez_compressed),
    "npz of halves in Fortran's order": lambda path, arrays: npz(
        path, {k: np.asfortranarray(v, ">f2") for k, v in arrays.items()}
    ),
    "hdf5": hdf5,
    **{
        form: lambda path, arrays, form=form: netcdf(path, arrays, form)
        for form in ("NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA", "NETCDF4_CLASSIC", "NETCDF4")
    },
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "weights"


def refusal(net, path, **options):
    before = net.get_parameters()
    with pytest.raises(nt.Error) as caught:
        net.load_weights(path, **options)
    assert_array_equal(net.get_parameters(), before)
    return str(caught.value)


@pytest.mark.parametrize("kind", ["F16", "BF16", "F32", "F64"])
def test_safetensors_have_the_names_and_axes_of_pytorch(path, kind):
    net = mlp()
    net.load_weights(safetensors(path, STATE, kind))
    assert_is_loaded(net)


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("writer", WRITERS)
def test_a_square_matrix_of_any_other_file_must_be_stated(path, writer, transposed):
    net = mlp()
    WRITERS[writer](path, {"x_test": X, **{name: array.T if transposed else array for name, array in NUMBERED.items()}})
    message = refusal(net, path, names=SHORT)
    assert "square matrix 'w2'" in message and "transposed" in message
    assert "the shapes show that 'w1'" in refusal(net, path, names=SHORT, transposed=not transposed)
    net.load_weights(path, names=SHORT, transposed=transposed)
    assert_is_loaded(net)


def test_each_matrix_may_have_its_own_orientation(path):
    net = mlp()
    npz(path, {**NUMBERED, "w2": NUMBERED["w2"].T, "w3": NUMBERED["w3"].T})
    names = {"fc*.weight": "w*", "fc*.bias": "b*", "fc2.weight": "transpose(w2)", "fc3.weight": "transpose(w3)"}
    net.load_weights(path, names=names, transposed=False)
    assert_is_loaded(net)


@pytest.mark.parametrize("step", [1, -1])
def test_the_dimension_of_a_bias_tells_which_axis_has_the_outputs(path, step):
    net = mlp()
    axes = {name: (f"h{name[1]}", f"h{int(name[1]) - 1}")[: array.ndim][::step] for name, array in NUMBERED.items()}
    arrays = {name: array.T if step < 0 else array for name, array in NUMBERED.items()}
    net.load_weights(netcdf(path, arrays, dimensions=axes), names=SHORT)
    assert_is_loaded(net)
    axes["w2"] = axes["w2"][::-1]
    assert "square matrix 'w2'" in refusal(net, netcdf(path, arrays, dimensions=axes), names=SHORT)


def test_safetensors_that_are_not_as_pytorch_writes_them_leave_a_square_open(path):
    assert "square" in refusal(mlp(), safetensors(path, {name: array.T for name, array in STATE.items()}))
    assert "square" in refusal(mlp(), safetensors(path, STATE, format="flax"))
    assert "square" in refusal(mlp(), safetensors(path, NUMBERED), names=SHORT)


@pytest.mark.parametrize("prefix", ["module.", "_orig_mod.", "state_dict/model.", "model_state_dict/module._orig_mod."])
def test_prefixes_are_found(path, prefix):
    net = mlp()
    net.load_weights(
        safetensors(path, {"optimizer/state/0/exp_avg": X.astype("f"), **{prefix + k: v for k, v in STATE.items()}})
    )
    assert_is_loaded(net)


def test_of_two_copies_the_user_chooses(path):
    net = mlp()
    safetensors(path, {**{f"model/{k}": 2 * v for k, v in STATE.items()}, **{f"ema/{k}": v for k, v in STATE.items()}})
    assert "both under 'ema' and under 'model'" in refusal(net, path)
    net.load_weights(path, names="*=ema.*")
    assert_is_loaded(net)


@pytest.mark.parametrize("write", [hdf5, netcdf])
def test_groups_stand_for_layers(path, write):
    net = mlp()
    net.load_weights(write(path, {"run/" + k.replace(".", "/"): v for k, v in STATE.items()}), transposed=False)
    assert_is_loaded(net)


@pytest.mark.parametrize(
    "names",
    [
        "fc1=0 fc2=2 fc3=4",
        " fc1 = 0,\r\n\tfc2 = 2; fc3 = 4,\n",
        '{"fc1": "0", "fc2": "2", "fc3": "4"}',
        {"fc1.B": "0.weight", "fc1.C": "0.bias", "fc2": "2", "fc*": "4"},
    ],
)
def test_a_pair_may_name_a_whole_layer(path, names):
    net = mlp()
    net.load_weights(safetensors(path, {f"{2 * int(k[2]) - 2}{k[3:]}": v for k, v in STATE.items()}), names=names)
    assert_is_loaded(net)


def test_a_name_may_hold_blanks_and_quotes(path):
    net = mlp()
    net.load_weights(
        hdf5(path, {f'layer "{k}", a=b': v for k, v in STATE.items()}), names={"*": 'layer "*", a=b'}, transposed=False
    )
    assert_is_loaded(net)


@pytest.mark.parametrize(
    ("names", "words"),
    [
        ("fc1.weight", "'fc1.weight' has no partner"),
        ("w1=fc1.weight", "the network's name comes first"),
        ("fc1=a fc1=b", "'fc1' is given twice"),
        ("fc1=w*", "more stars"),
        ("fc1='w", "not closed"),
        ("****=w", "at most 3 stars"),
        ("fc1.weight=w1", "lacks 'fc1.weight' (as 'w1')"),
    ],
)
def test_a_mistake_in_the_names_is_named(path, names, words):
    assert words in refusal(mlp(), safetensors(path, STATE), names=names)


def test_what_is_missing_or_left_over_is_listed_unless_it_is_ignored(path):
    net = mlp()
    head = net.get_parameters("fc3.weight")
    safetensors(path, {"scale": draw(3), **{k.replace("fc3", "head"): v for k, v in STATE.items()}})
    message = refusal(net, path)
    assert "lacks 'fc3.weight', 'fc3.bias'" in message and "'head.bias', 'head.weight', 'scale'" in message
    assert "no place for 'scale'" in refusal(net, path, ignore=["fc3", "head.*"])
    net.load_weights(path, ignore="fc3 head scale")
    assert_array_equal(net.get_parameters("fc3.weight"), head)
    assert_array_equal(net.get_parameters("fc2.weight"), STATE["fc2.weight"])
    assert "none of the network's arrays" in refusal(net, safetensors(path, NUMBERED), ignore="*")
    assert "no place for 'w4'" in refusal(net, npz(path, {**NUMBERED, "w4": X}), names=SHORT, transposed=False)


@pytest.mark.parametrize(
    ("array", "words"),
    [(draw(5), "has the shape (5) where 'fc3.bias' needs (2)"), (np.array([1, np.nan], "f"), "finite numbers")],
)
def test_an_unfit_array_changes_nothing(path, array, words):
    assert words in refusal(mlp(), safetensors(path, {**STATE, "fc3.bias": array}))


@pytest.mark.parametrize("writer", [*WRITERS, "safetensors"])
def test_a_file_that_was_cut_short_is_refused(path, writer):
    WRITERS.get(writer, safetensors)(path, STATE)
    whole = path.read_bytes()
    for size in len(whole) - 3, len(whole) // 2, 20:
        path.write_bytes(whole[:size])
        assert os.fspath(path) in refusal(mlp(), path, transposed=False)


@pytest.mark.parametrize("form", ["NETCDF3_CLASSIC", "NETCDF4"])
def test_packed_variables_are_unpacked_and_unwritten_ones_refused(path, form):
    net = mlp()
    netcdf(path, {name: array for name, array in STATE.items() if name != "fc3.bias"}, form)
    with netCDF4.Dataset(path, "a") as file:
        file.createVariable("fc3.bias", "i2", "n2").setncatts({"scale_factor": 1 / 64, "add_offset": 0.5})
    assert "missing, or was never written" in refusal(net, path, transposed=False)
    with netCDF4.Dataset(path, "a") as file:
        file["fc3.bias"][:] = STATE["fc3.bias"]
    net.load_weights(path, transposed=False)
    assert_is_loaded(net)


@pytest.mark.parametrize("form", ["NETCDF3_CLASSIC", "NETCDF3_64BIT_DATA"])
def test_a_classic_file_may_be_nearly_all_header(path, form):
    net = nt.Network([nt.input(1), nt.dense(1, use_bias=False, name="gain")])
    for length in [*range(0, 600, 37), 4000, 9000]:
        with netCDF4.Dataset(path, "w", format=form) as file:
            file.history = "-" * length
            file.createVariable("gain.weight", "f4")[...] = length
        net.load_weights(path)
        assert net.get_parameters() == [length]


def test_a_path_that_looks_like_a_url_is_a_file(tmp_path, monkeypatch):
    net = mlp()
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file:").mkdir()
    netcdf(tmp_path / "plain.nc", STATE).rename("file:/w.nc#mode=zarr")
    net.load_weights("file://w.nc#mode=zarr", transposed=False)
    assert_is_loaded(net)


def test_no_link_leads_into_another_file(tmp_path, path):
    hdf5(tmp_path / "other.h5", STATE)
    hdf5(path, {**STATE, "fc1.bias": h5py.ExternalLink(tmp_path / "other.h5", "fc1.bias")})
    assert "not followed" in refusal(mlp(), path, transposed=False)


def test_a_host_can_use_netcdf_quietly_afterwards(path):
    code = """if True:
        import sys, neurtran as nt
        nt.Network([nt.input(3), nt.dense(4, name="fc1")]).load_weights(sys.argv[1], ignore="*")
        import netCDF4
        with netCDF4.Dataset(sys.argv[1], "a") as file: print(file["fc3.bias"].size)
    """
    done = subprocess.run([sys.executable, "-c", code, netcdf(path, STATE)], capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("2\n", "")


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def step_of(kind, x, h, c, w, u, b, v):
    """As PyTorch's manual gives the formulas."""
    a, r = x @ w.T + b, h @ u.T + v
    if kind == "rnn":
        return np.tanh(a + r), c
    if kind == "lstm":
        i, f, g, o = np.split(a + r, 4, 1)
        c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
        return sigmoid(o) * np.tanh(c), c
    reset, z, _ = np.split(sigmoid(a + r), 3, 1)
    return (1 - z) * np.tanh(np.split(a, 3, 1)[2] + reset * np.split(r, 3, 1)[2]) + z * h, c


@pytest.mark.parametrize(("kind", "gates"), [("rnn", 1), ("gru", 3), ("lstm", 4)])
def test_recurrent_layers_take_the_gates_and_biases_of_pytorch(path, kind, gates):
    layers = [getattr(nt, kind)(2, return_sequences=True, bidirectional=True, name=name) for name in ("rnn", "upper")]
    net = nt.Network([nt.input((6, 3)), *layers], dtype="float64")
    x = y = RANDOM.normal(size=(5, 6, 3))
    state = {}
    for level in range(2):
        halves = np.zeros((2, 5, 6, 2))
        for half, end, times in zip(halves, ("", "_reverse"), (range(6), range(5, -1, -1)), strict=True):
            arrays = draw(2 * gates, y.shape[2]), draw(2 * gates, 2), draw(2 * gates), draw(2 * gates)
            stems = "weight_ih", "weight_hh", "bias_ih", "bias_hh"
            state.update(zip((f"rnn.{stem}_l{level}{end}" for stem in stems), arrays, strict=True))
            h = c = np.zeros((5, 2))
            for t in times:
                h, c = step_of(kind, y[:, t], h, c, *arrays)
                half[:, t] = h
        y = np.concatenate(halves, 2)
    net.load_weights(safetensors(path, state), names="upper.*_l0*=rnn.*_l1*")
    assert_allclose(net(x), y, atol=1e-12)


def test_an_embedding_a_layer_norm_and_an_attention_take_the_arrays_of_pytorch(path):
    layers = nt.embedding(4, 4, name="ids"), nt.layer_norm(name="norm"), nt.multi_head_attention(2, name="mix")
    net = nt.Network([nt.input(3), *layers], dtype="float64")
    shapes = {"ids.weight": (4, 4), "norm.weight": (4,), "norm.bias": (4,), "mix.in_proj_weight": (12, 4)}
    shapes |= {"mix.in_proj_bias": (12,), "mix.out_proj.weight": (4, 4), "mix.out_proj.bias": (4,)}
    state = {name: draw(*shape) for name, shape in shapes.items()}
    net.load_weights(safetensors(path, state))
    table, gain, shift, inward, inward_bias, outward, outward_bias = (array.astype("f8") for array in state.values())
    ids = RANDOM.integers(0, 4, (5, 3))
    x = table[ids]
    x = (x - x.mean(2, keepdims=True)) / np.sqrt(x.var(2, keepdims=True) + 1e-5) * gain + shift
    q, k, v = np.moveaxis((x @ inward.T + inward_bias).reshape(5, 3, 3, 2, 2), 2, 0)
    weights = np.exp(np.einsum("nthd,nshd->nths", q, k) / np.sqrt(2))
    mixed = np.einsum("nths,nshd->nthd", weights / weights.sum(3, keepdims=True), v)
    assert_allclose(net(ids), mixed.reshape(5, 3, 4) @ outward.T + outward_bias, atol=1e-9)


def test_a_convolution_and_its_batch_norm_take_their_statistics(path):
    def network(shape, layout, *before):
        layers = nt.conv1d(2, 2, name="conv"), nt.batch_norm(name="bn"), *before, nt.flatten(), nt.dense(1, name="out")
        return nt.Network([nt.input(shape, layout=layout), *layers], dtype="float64")

    state = {"conv.weight": draw(2, 3, 2), "conv.bias": draw(2), "bn.weight": draw(2), "bn.bias": draw(2)}
    state |= {"bn.running_mean": draw(2), "bn.running_var": 2 + draw(2), "out.weight": draw(1, 6), "out.bias": draw(1)}
    safetensors(path, {**state, "bn.num_batches_tracked": draw(1)})
    kernel, *vectors, matrix, last = (array.astype("f8") for array in state.values())
    bias, gain, shift, mean, variance = (vector[:, None] for vector in vectors)
    x = RANDOM.normal(size=(5, 3, 4))
    y = np.einsum("nctk,ock->not", np.lib.stride_tricks.sliding_window_view(x, 2, 2), kernel) + bias
    y = ((y - mean) / np.sqrt(variance + 1e-5) * gain + shift).reshape(5, 6) @ matrix.T + last
    first, permuted = network((3, 4), "nchw"), network((4, 3), "nhwc", nt.permute_layer((1, 0)))
    for net, given in (first, x), (permuted, x.transpose(0, 2, 1)):
        net.load_weights(path)
        assert_allclose(net(given), y, atol=1e-9)
    assert "put a permute_layer before flatten" in refusal(network((4, 3), "nhwc"), path)
    assert "no negative number" in refusal(first, safetensors(path, {**state, "bn.running_var": -np.ones(2, "f")}))


def test_a_standardize_layer_counts_as_fitted_afterwards(path):
    net = nt.Network([nt.input(3), nt.standardize(name="scale"), nt.dense(4, name="fc1")], dtype="float64")
    npz(
        path, {"mean": np.arange(3), "std": np.array([[2.0, 4.0, 8.0]]), **{k: v for k, v in STATE.items() if "1" in k}}
    )
    assert "lacks 'scale.mean'" in refusal(net, path)
    net.load_weights(path, names="scale.mean=mean scale.deviation=std")
    net.compile("mse", nt.SGD(1e-30))
    net.train_step(X, np.zeros((5, 4)))
    assert_allclose(net(X), (X - [0, 1, 2]) / [2, 4, 8] @ STATE["fc1.weight"].T + STATE["fc1.bias"])


def test_an_imported_network_takes_its_buffers_and_has_a_tied_weight_once(path, tmp_path):
    from onnx_models import make_model, node

    nodes = [
        node("MatMul", ["x", "mix"], ["a"]),
        node("MatMul", ["a", "mix"], ["b"]),
        node("Sub", ["b", "mean"], ["y"]),
    ]
    model = make_model(nodes, ["n", 3], {"mix": draw(3, 3), "mean": draw(3)})
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    net, mix, mean = nt.load(tmp_path / "model.onnx"), draw(3, 3), draw(3)
    net.load_weights(safetensors(path, {"mix": mix, "again": mix, "mean": mean}))
    assert_allclose(net(X), X @ mix @ mix - mean, atol=1e-5)


def test_a_whole_model_is_not_taken_for_weights(tmp_path):
    mlp().save(tmp_path / "model.h5")
    assert "open it with load" in refusal(mlp(), tmp_path / "model.h5")
