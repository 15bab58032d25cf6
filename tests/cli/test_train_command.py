"""neurtran train: its arithmetic, its files, and stopping and resuming."""

import csv
import signal
import subprocess
import time
from pathlib import Path
from xml.etree import ElementTree

import h5py
import numpy as np
import pytest
from onnx_models import random
from program import BIAS, PROGRAM, WEIGHTS, dense, neurtran

X, Y = random(40, 3), random(40, 2)


def predictions(model):
    np.save("probe.npy", X)
    neurtran("predict", model, "probe.npy", "found.npy")
    return np.load("found.npy")


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


@pytest.mark.parametrize("files", ["x.npy y.npy", "data.h5:x data.h5:y", "data.csv:1-3 data.csv:p,q"])
def test_a_step_of_descent_from_any_kind_of_file(files):
    np.save("x.npy", X), np.save("y.npy", Y)
    np.savetxt("data.csv", np.hstack([X, Y]), delimiter=",", header="a,b,c,p,q")
    with h5py.File("data.h5", "w") as file:
        file.update(x=X, y=Y)
    options = "--optimizer sgd --learning-rate 5d-1 --batch-size 40 --checkpoint out.h5 --history out.csv"
    neurtran("train", dense(), *files.split(), *options.split())
    error = X @ WEIGHTS.T + BIAS - Y
    expected = X @ (WEIGHTS - error.T @ X / 80).T + BIAS - error.sum(0) / 80
    np.testing.assert_allclose(predictions("out.h5"), expected, atol=1e-6)
    assert float(rows_of("out.csv")[0]["loss"]) == pytest.approx(np.mean(error**2), rel=1e-5)


@pytest.mark.parametrize("labels", ["labels.txt", "labels.npy", "labels.h5:labels"])
def test_labels_with_a_history_and_a_plot(labels):
    classes = 1 + (X[:, 0] > X[:, 1])
    np.save("x.npy", X), np.save("labels.npy", classes), np.savetxt("labels.txt", classes)
    with h5py.File("labels.h5", "w") as file:
        file["labels"] = classes
    options = "--loss cross_entropy --origin 1 --metrics accuracy --learning-rate 0.3 --validation-split 0.25"
    files = "--checkpoint out.h5 --history out.csv --plot out.svg"
    neurtran("train", dense(), "x.npy", labels, "--epochs", 30, *options.split(), *files.split())
    rows = rows_of("out.csv")
    assert [row["epoch"] for row in rows] == [str(epoch) for epoch in range(1, 31)]
    assert float(rows[-1]["accuracy"]) > 0.9 and "val_accuracy" in rows[-1]
    curves = ElementTree.parse("out.svg").findall("{*}polyline")
    for curve, name in zip(curves, ["loss", "val_loss"], strict=True):
        heights = [-float(point.split(",")[1]) for point in curve.get("points").split()]
        assert list(np.argsort(heights)) == list(np.argsort([float(row[name]) for row in rows]))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_stopped_run_resumes_to_the_same_bits(number):
    np.save("x.npy", random(5000, 3)), np.save("y.npy", random(5000, 2))
    words = ["train", dense(), "x.npy", "y.npy", "--batch-size", "7", "--resume", "--checkpoint"]
    with subprocess.Popen([PROGRAM, *words, "stopped.h5", "--epochs", "1000000", "--history", "out.csv", "-q"]) as job:
        while not Path("stopped.h5").exists() and job.poll() is None:
            time.sleep(0.01)
        job.send_signal(number)
    assert job.returncode == 128 + number
    epochs = len(rows_of("out.csv")) + 2
    for name in "stopped.h5", "whole.h5":
        neurtran(*words, name, "--epochs", epochs)
    np.testing.assert_array_equal(predictions("stopped.h5"), predictions("whole.h5"))
    assert not list(Path().glob(".neurtran*"))


def test_no_checkpoint_or_input_is_overwritten_by_mistake():
    np.savetxt("x.csv", X), np.save("y.npy", Y)
    words = ["train", dense(), "x.csv", "y.npy", "--checkpoint", "out.h5"]
    assert "would be overwritten" in neurtran(*words, "--history", "x.csv", status=2)
    neurtran(*words)
    assert "add --resume" in neurtran(*words, status=2)
    assert "--checkpoint must say" in neurtran(*words[:4], status=2)


def test_a_signal_before_the_first_batch_ends_the_program_at_once():
    np.save("x.npy", random(4, 2, 3)), np.save("y.npy", random(4, 2))
    slow_to_build = "lstm(3000) dense(outputs)"
    with subprocess.Popen([PROGRAM, "train", slow_to_build, "x.npy", "y.npy", "--checkpoint", "net.h5"]) as job:
        time.sleep(0.2)
        job.terminate()
    assert job.returncode == -signal.SIGTERM
