"""Files that PyTorch wrote give its predictions, adjoints and steps of training."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import neurtran as nt

FOLDER = Path(__file__).parents[1] / "data" / "torch_programs"
FILES = sorted(path.name for path in FOLDER.glob("*.pt*"))
RESULTS = np.load(FOLDER / "results.npz")


def results_for(file):
    prefix = file.partition(".")[0] + "."
    found = {key.removeprefix(prefix): RESULTS[key] for key in RESULTS if key.startswith(prefix)}
    return found | {"x": tuple(found[key] for key in ("x0", "x1", "x2") if key in found)}


def assert_near(found, expected, tolerance=1e-5):
    assert_allclose(found, expected, 0, tolerance * np.abs(expected).max())


@pytest.mark.parametrize("file", FILES)
def test_it_predicts_differentiates_and_trains_as_pytorch_does(file, tmp_path):
    net, known = nt.load(FOLDER / file), results_for(file)
    x = known["x"]
    assert net.parameter_count() == known["count"]
    assert_near(net.predict(x), known["y"])
    assert_near(net.adjoint(x, known["dy"], by=net.input_names[0]), known["dx"])
    net.compile("mse", nt.SGD(0.05))
    net.train_step(x, known["dy"])
    net.save(tmp_path / "saved.h5")
    net = nt.load(tmp_path / "saved.h5")
    for _ in range(2):
        net.train_step(x, known["dy"])
    assert_near(net.predict(x), known["trained"], 1e-4)


@pytest.mark.parametrize("file", [file for file in FILES if not file.startswith("Mesh")])
def test_a_sample_has_the_same_bits_in_any_batch(file):
    net, x = nt.load(FOLDER / file), results_for(file)["x"]
    many = net.predict(tuple(np.concatenate([one] * 60) for one in x))
    assert_array_equal(many[-3:], net.predict(tuple(one[-3:] for one in x)))
    net.compile("mse", nt.SGD(0.01))
    assert np.isfinite(net.fit(x, many[:5], epochs=1, batch_size=2)["loss"]).all()


@pytest.mark.parametrize("file", [file for file in FILES if file.endswith(".pt2")])
def test_it_runs_in_float64_and_exports_to_onnx(file, tmp_path):
    known = results_for(file)
    assert_near(nt.load(FOLDER / file, dtype="float64").predict(known["x"]), known["y"])
    nt.load(FOLDER / file).save(tmp_path / "model.onnx")
    assert_near(nt.load(tmp_path / "model.onnx").predict(known["x"]), known["y"])


def test_the_parameters_have_their_names_and_roles():
    net = nt.load(FOLDER / "TiedAutoencoder.pt2")
    assert net.parameter_names() == ["first.weight", "first.bias", "second.bias", "fixed.weight", "fixed.bias"]
    assert net.input_shape() == (6,)
    assert nt.load(FOLDER / "FNO1d.pt2").parameter_shape("modes") == (2, 3, 4, 2)


def test_a_frozen_batch_normalisation_keeps_its_statistics():
    net, known = nt.load(FOLDER / "Normed.pt2"), results_for("Normed")
    net.freeze("1")
    net.compile("mse", nt.SGD(0.05))
    loss = net.train_step(known["x"], known["dy"])
    assert loss == pytest.approx(np.mean((known["y"] - known["dy"]) ** 2), 1e-5)
    assert_array_equal(net.get_parameters("1.running_var"), np.ones(3))


def edited(name, path, change):
    with zipfile.ZipFile(FOLDER / name) as source, zipfile.ZipFile(path, "w") as target:
        for entry in source.namelist():
            contents = source.read(entry)
            if entry.endswith("models/model.json"):
                model = json.loads(contents)
                change(model)
                contents = json.dumps(model)
            target.writestr(entry, contents)
    return path


def test_all_unsupported_operators_are_named_with_their_nodes(tmp_path):
    def change(model):
        for node in model["graph_module"]["graph"]["nodes"]:
            node["target"] = node["target"].replace("aten.conv1d", "mine.sweep").replace("aten.linear", "aten.twirl")

    with pytest.raises(nt.Error) as caught:
        nt.load(edited("Normed.pt2", tmp_path / "model.pt2", change))
    assert "'ops.mine.sweep' at the node 'conv1d' of the module '0'" in str(caught.value)
    assert "'twirl' at the node 'linear' of the module '4'" in str(caught.value)


def test_an_export_holds_only_for_its_range_and_its_guards(tmp_path):
    def change(model):
        next(iter(model["range_constraints"].values())).update(min_val=3, max_val=8)

    x, y = RESULTS["ClearedTop.x0"], RESULTS["ClearedTop.y"]
    net = nt.load(edited("ClearedTop.pt2", tmp_path / "range.pt2", change))
    assert_near(net.predict(x[:3]), y[:3])
    assert "across" not in net.summary()
    for samples in (2, 9):
        with pytest.raises(nt.Error, match=f"extents of 3 to 8, but this call has {samples}"):
            net.predict(np.zeros((samples, 20), "f"))
    guards = ["L['x'].size()[0] % 2 != 0", "8*L['x'].size()[0] != 8"]
    net = nt.load(edited("ClearedTop.pt2", tmp_path / "odd.pt2", lambda model: model.update(guards_code=guards)))
    assert_near(net.predict(x), y)
    with pytest.raises(nt.Error, match=r"only for inputs where .*% 2 != 0"):
        net.predict(x[:4])


def test_a_name_in_the_file_stays_a_name(tmp_path):
    def change(model):
        graph = json.dumps(model["graph_module"]).replace('"x"', json.dumps('x")\n  return None # \\'))
        model["graph_module"] = json.loads(graph)

    net = nt.load(edited("ClearedTop.pt2", tmp_path / "model.pt2", change))
    assert net.input_names == ['x")\n  return None # \\']
    assert_near(net.predict(RESULTS["ClearedTop.x0"]), RESULTS["ClearedTop.y"])


def test_other_schemas_and_options_are_refused(tmp_path):
    with pytest.raises(nt.Error, match="version 9 of PyTorch's schema"):
        nt.load(edited("Normed.pt2", tmp_path / "model.pt2", lambda model: model["schema_version"].update(major=9)))
    with pytest.raises(nt.Error, match="input_shapes serves only TorchScript"):
        nt.load(FOLDER / "Normed.pt2", input_shapes=(-1, 2, 5))


def test_a_checkpoint_with_a_program_goes_on_training():
    net, known = nt.load(FOLDER.parent / "checkpoint_v2_script.h5"), results_for("Normed.pt")
    for _ in range(2):
        net.train_step(known["x"], known["dy"])
    assert_near(net.predict(known["x"]), known["trained"], 1e-4)
