"""An option of neurtran train changes its own setting, and no other."""

import h5py
import numpy as np
import pytest
from onnx_models import make_model, node, random
from program import WEIGHTS, dense, neurtran, write

FIRST = """--loss huber --optimizer adamw --learning-rate 0.002 --weight-decay 0.2 --schedule step --schedule-steps 7
--schedule-factor 0.5 --warmup 3 --l2 0.01 --clip-norm 2 --metrics mae,rmse"""


def train(model, checkpoint, options="", status=0):
    return neurtran("train", model, "x.npy", "y.npy", "--checkpoint", checkpoint, *options.split(), status=status)


def settings(path):
    with h5py.File(path) as file:
        groups = "optimizer", "training", "training/schedule"
        found = {f"{group}/{name}": value for group in groups for name, value in file[group].attrs.items()}
        return {name: np.asarray(value).tolist() for name, value in {**found, "loss": file.attrs["loss"]}.items()}


@pytest.fixture(autouse=True)
def first_run():
    np.save("x.npy", random(8, 3)), np.save("y.npy", random(8, 2))
    train(dense(), "first.h5", FIRST)
    with h5py.File("first.h5", "a") as file:
        file["optimizer"].attrs["beta1"] = 0.75
        file["training"].attrs.update(l1=0.03, huber_delta=0.25, clip_value=4.0)


@pytest.mark.parametrize(
    ("option", "changes"),
    [
        ("--learning-rate 1e-4", {"optimizer/learning_rate": 1e-4}),
        ("--weight-decay 0", {"optimizer/weight_decay": 0}),
        ("--optimizer adam", {"optimizer/name": b"adam", "optimizer/weight_decay": None}),
        ("--loss mae", {"loss": b"mae"}),
        ("--schedule cosine", {"training/schedule/name": b"cosine", "training/schedule/factor": None}),
        ("--schedule-steps 9", {"training/schedule/steps": 9}),
        ("--schedule-factor 0.25", {"training/schedule/factor": 0.25}),
        ("--warmup 0", {"training/schedule/warmup": 0}),
        ("--l2 0.5", {"training/l2": 0.5}),
        ("--clip-norm 3", {"training/clip_norm": 3}),
        ("--metrics mse", {"training/metrics": b"mse"}),
        ("--batch-size 4", {}),
    ],
)
def test_an_option_changes_only_its_setting(option, changes):
    train("first.h5", "second.h5", option)
    before, after = settings("first.h5"), settings("second.h5")
    assert {name: after.get(name) for name in before | after if before.get(name) != after.get(name)} == changes


def test_an_option_that_could_not_apply_is_an_error():
    assert "'momentum' is unknown" in train("first.h5", "second.h5", "--momentum 0.5", status=1)
    assert "'steps' is unknown" in train("model.onnx", "second.h5", "--schedule-steps 5", status=1)


def test_a_resumed_run_takes_a_new_rate_and_refuses_other_changes():
    before = settings("first.h5")
    train("model.onnx", "first.h5", FIRST + " --resume")
    train("model.onnx", "first.h5", "--resume --learning-rate 0.5")
    assert settings("first.h5") == before | {"optimizer/learning_rate": 0.5}
    with h5py.File("first.h5") as file:
        assert file.attrs["epochs"] == 3
    for option in "--loss mae", "--optimizer sgd", "--l2 1", "--warmup 9", "--freeze dense":
        assert option.split()[0] in train("model.onnx", "first.h5", "--resume " + option, status=2)


@pytest.mark.parametrize(
    ("options", "moves"),
    [("--freeze w", False), ("--freeze dense --unfreeze b", False), ("--freeze b --freeze w --unfreeze w", True)],
)
def test_freezing_goes_in_the_order_of_the_options(options, moves):
    for _ in range(2):
        train("model.onnx", "second.h5", options + " --learning-rate 0.1 --resume")
    np.save("probe.npy", np.eye(4, 3))
    neurtran("predict", "second.h5", "probe.npy", "found.npy")
    found = np.load("found.npy")
    assert np.allclose(found[:3] - found[3], WEIGHTS.T, atol=1e-5) != moves


@pytest.mark.parametrize("option", ["--freeze", "--unfreeze"])
def test_the_options_settle_what_an_onnx_file_leaves_open(option):
    nodes = [node("Gemm", ["x", "w"], ["h"], transB=1), node("Mul", ["h", "gain"], ["y"])]
    write(make_model(nodes, ["n", 3], {"w": WEIGHTS, "gain": random(2)}))
    assert option in train("model.onnx", "second.h5", status=1)
    for _ in range(2):
        train("model.onnx", "second.h5", option + " * --resume")
