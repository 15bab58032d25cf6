"""No command replaces a file that holds something else, and streams are written to."""

import os
import shutil
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from onnx_models import random
from program import PROGRAM, dense, neurtran

DATA = Path(__file__).parents[1] / "data"
TRAIN = "train model.onnx x.npy y.npy"


@pytest.fixture(autouse=True)
def files():
    dense(), np.save("x.npy", random(8, 3)), np.save("y.npy", random(8, 2))
    shutil.copyfile(DATA / "keras2_mixed.h5", "keras.h5"), shutil.copyfile(DATA / "checkpoint_v1.h5", "old.h5")
    shutil.copyfile("model.onnx", "onnx.h5"), shutil.copyfile("old.h5", "old.npy")
    Path("notes.csv").write_text("t,q\n1.5,2.5\n"), Path("logo.svg").write_text("<svg/>")
    with h5py.File("data.h5", "w") as file:
        file.create_dataset("y", data=[1.5]).attrs["units"] = "K"
    os.link("x.npy", "hard.npy"), Path("soft.npy").symlink_to("x.npy"), Path("ahead.csv").symlink_to("new.h5")


def contents():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.exists()}


@pytest.mark.parametrize(
    "line",
    [
        *(
            f"{TRAIN} --checkpoint {name} {resume}"
            for name in ("keras.h5", "onnx.h5", "data.h5", "model.onnx")
            for resume in ("", "--resume")
        ),
        "train keras.h5 x.npy y.npy --checkpoint keras.h5 --resume",
        *(f"{TRAIN} --checkpoint new.h5 --history {name}" for name in ("notes.csv", "old.h5", "ahead.csv", "soft.npy")),
        *(f"{TRAIN} --checkpoint new.h5 --plot {name}" for name in ("logo.svg", "./model.onnx", "./new.h5")),
        f"{TRAIN} --checkpoint new.h5 --history both --plot ./both",
        *(
            f"predict model.onnx x.npy {name}"
            for name in ("notes.csv", "old.npy", "old.h5:layers", "onnx.h5", "data.h5", "hard.npy", "soft.npy")
        ),
        *(f"convert model.onnx {name}" for name in ("keras.h5", "data.h5")),
    ],
)
def test_a_file_of_another_kind_is_refused_before_any_work(line):
    before = contents()
    done = subprocess.run([PROGRAM, *line.split()], capture_output=True, text=True, check=False)
    assert done.returncode in (1, 2) and "--resume" not in done.stderr and "name" in done.stderr
    assert contents() == before


def test_a_command_replaces_its_own_files_and_empty_ones():
    for name in "new.h5", "history.csv", "out.csv":
        Path(name).touch()
    for resume in "--epochs 1", "--epochs 2 --resume":
        neurtran(*f"{TRAIN} --checkpoint new.h5 --history history.csv --plot plot.svg {resume}".split())
        for name in "out.csv", "out.npy", "out.h5":
            neurtran("predict", "new.h5", "x.npy", name)
    assert len(Path("history.csv").read_text().splitlines()) == 3
    np.testing.assert_array_equal(np.loadtxt("out.csv", "f4", delimiter=","), np.load("out.npy"))


@pytest.mark.parametrize("name", ["/dev/stdout", "job.log"])
def test_a_history_joins_the_log_of_a_job_once(name):
    with Path("job.log").open("w") as log:
        print("before", file=log, flush=True)
        words = f"{TRAIN} --checkpoint new.h5 --epochs 3 --history {name} -q".split()
        subprocess.run([PROGRAM, *words], stdout=log, check=True)
        print("after", file=log)
    starts = [line.split(",")[0] for line in Path("job.log").read_text().splitlines()]
    assert starts == ["before", "epoch", "1", "2", "3", "after"]


def test_predict_writes_to_a_pipe():
    os.mkfifo("pipe.csv")
    reader = os.open("pipe.csv", os.O_RDONLY | os.O_NONBLOCK)
    for name in "pipe.csv", "plain.csv":
        neurtran("predict", "model.onnx", "x.npy", name)
    assert os.read(reader, 9999) == Path("plain.csv").read_bytes() and Path("pipe.csv").is_fifo()
    os.close(reader)
