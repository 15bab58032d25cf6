"""What saving may replace, and which values of a file count."""

import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import h5py
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import neurtran as nt

DATA = Path(__file__).parents[1] / "data"
X = np.random.default_rng(0).normal(size=(64, 3)).astype("f")
Y = np.sin(X[:, :1])


def compiled(*layers):
    net = nt.Network([nt.input(3), *layers, nt.dense(1)], seed=1)
    net.compile("mse", nt.Adam(0.01))
    return net


def add_samples(path):
    with h5py.File(path, "a") as file:
        file["x"], file["y"] = X, Y


def checkpoint_with(change):
    def write(path):
        compiled().save(path)
        with h5py.File(path, "a") as file:
            change(file)

    return write


def torn_checkpoint(path):
    compiled().save(path)
    os.truncate(path, 500)


OTHER_FILES = {
    "data": add_samples,
    "text": lambda path: path.write_text("t,q\n1,2\n"),
    "keras": lambda path: shutil.copy(DATA / "keras2_mixed.h5", path),
    "keras weights": lambda path: shutil.copy(DATA / "keras3_cnn.weights.h5", path),
    "keras archive": lambda path: shutil.copy(DATA / "keras3_mixed.keras", path),
    "soil layers": lambda path: h5py.File(path, "w").create_dataset("layers/0", data=X).file.close(),
    "a checkpoint with data": checkpoint_with(lambda file: file.create_dataset("x", data=X)),
    "a checkpoint with training data": checkpoint_with(lambda file: file.create_dataset("training/x", data=X)),
    "a checkpoint with a note": checkpoint_with(lambda file: file.attrs.create("experiment", 7)),
    "a layer with a note": checkpoint_with(lambda file: file["layers/1"].attrs.create("experiment", 7)),
    "a torn file": torn_checkpoint,
}


@pytest.mark.parametrize("kind", OTHER_FILES)
def test_a_file_that_holds_anything_else_is_never_replaced(kind, tmp_path):
    path, net = tmp_path / "run.h5", compiled()
    OTHER_FILES[kind](path)
    before = path.read_bytes()
    for name in "link.h5", "link.onnx":
        (tmp_path / name).symlink_to(path)
    for target in path, tmp_path / "link.h5", tmp_path / "link.onnx":
        with pytest.raises(nt.Error, match="is not replaced"):
            net.save(target)
    with pytest.raises(nt.Error, match="is not replaced"):
        net.fit(X, Y, checkpoint=path)
    assert net.steps() == 0 and path.read_bytes() == before


def test_a_model_replaces_only_its_own_kind_or_an_empty_file(tmp_path):
    net = compiled()
    for name, other in ("a.h5", "b.onnx"), ("a.onnx", "b.h5"):
        (tmp_path / name).touch()
        nt.Network([nt.input(5), nt.dense(7)]).save(tmp_path / name)
        net.save(tmp_path / name)
        assert nt.load(tmp_path / name).parameter_count() == 4
        shutil.copy(tmp_path / name, tmp_path / other)
        with pytest.raises(nt.Error, match="is not replaced"):
            net.save(tmp_path / other)
    for old in DATA.glob("checkpoint_v*.h5"):
        net.save(shutil.copyfile(old, tmp_path / "old.h5"))
        assert nt.load(tmp_path / "old.h5").parameter_count() == 4


def test_streams_and_devices_are_written_to(tmp_path):
    net = compiled()
    net.save(tmp_path / "plain.h5")
    image = (tmp_path / "plain.h5").read_bytes()
    os.mkfifo(tmp_path / "pipe")
    received = []
    reader = threading.Thread(target=lambda: received.append((tmp_path / "pipe").read_bytes()), daemon=True)
    reader.start()
    net.save(tmp_path / "pipe")
    reader.join(60)
    assert received == [image] and (tmp_path / "pipe").is_fifo()

    for name in "/dev/stdout", "/dev/fd/1", tmp_path / "job.log":
        with (tmp_path / "job.log").open("wb", buffering=0) as log:
            log.write(b"before")
            program = "import neurtran, sys; neurtran.load(sys.argv[1]).save(sys.argv[2])"
            subprocess.run([sys.executable, "-c", program, tmp_path / "plain.h5", name], stdout=log, check=True)
            log.write(b"after")
        assert (tmp_path / "job.log").read_bytes() == b"before" + image + b"after"


@pytest.mark.parametrize("dtype", ["f4", "i2"])
def test_standardize_counts_neither_fill_values_nor_samples_without_a_target(dtype, tmp_path):
    x, y = (100 * X).astype(dtype), Y.copy()
    x[::3, 0], x[:, 2], x[::5, 1], y[:10], x[:10, 1] = -9999, -9999, 0, -9999, 20000
    with h5py.File(tmp_path / "run.h5", "w") as file:
        for name, values in ("x", x), ("y", y):
            file.create_dataset(name, data=values).attrs["_FillValue"] = values.dtype.type(-9999)
        file["x"].attrs["scale_factor"] = np.float32(1)
    net = compiled(nt.standardize(name="s"))
    net.fit(nt.Dataset(tmp_path / "run.h5", "x", fill=0), nt.Dataset(tmp_path / "run.h5", "y"), buffer_bytes=400)
    valid = np.ma.masked_equal(x[10:, :2], -9999).astype("d")
    np.testing.assert_allclose(net.get_parameters("s.mean"), [*valid.mean(0), 0], 1e-6)
    np.testing.assert_allclose(net.get_parameters("s.deviation"), [*valid.std(0), 1], 1e-6)


def test_a_changed_sample_of_a_dataset_starts_the_epoch_again(tmp_path):
    add_samples(tmp_path / "run.h5")
    data = [nt.Dataset(tmp_path / "run.h5", name) for name in "xy"]
    net = compiled()
    net.fit(X, Y, batch_size=16, callback=lambda progress: True)
    same = net.copy()
    same.fit(*data, batch_size=16)
    with h5py.File(tmp_path / "run.h5", "a") as file:
        file["x"][3, 1] += 1
    net.fit(*data, batch_size=16)
    assert (same.steps(), net.steps()) == (4, 5)


def test_a_model_that_works_across_its_batch_refuses_a_smaller_batch_size(tmp_path):
    nodes = [
        helper.make_node("ReduceMean", ["x"], ["mean"], axes=[0]),
        helper.make_node("Sub", ["x", "mean"], ["anomaly"]),
        helper.make_node("Gemm", ["anomaly", "W"], ["y"]),
    ]
    x, y = (helper.make_tensor_value_info(name, 1, ["n", size]) for name, size in [("x", 3), ("y", 1)])
    graph = helper.make_graph(nodes, "g", [x], [y], [numpy_helper.from_array(X[:3, :1].copy(), "W")])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)]), str(tmp_path / "m.onnx"))
    net = nt.load(tmp_path / "m.onnx")
    net.compile("mse", nt.SGD(0.1))
    with pytest.raises(nt.Error, match="batch_size=64"):
        net.fit(X, Y, batch_size=16)
    loss = net.fit(X, Y, batch_size=64)["loss"]
    np.testing.assert_allclose(loss, np.mean(((X - X.mean(0)) @ X[:3, :1] - Y) ** 2), 1e-5)
