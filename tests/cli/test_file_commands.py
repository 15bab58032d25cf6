"""train, evaluate, predict and inspect on a model's history files."""

import csv
import json
import re
import shlex
from pathlib import Path
from xml.etree import ElementTree

import h5py
import netCDF4
import numpy as np
import pytest
from history_files import at_sea, columns, write_day
from numpy.testing import assert_allclose, assert_array_equal
from program import neurtran
from torch_scripts import write_script

SAMPLES = "--sample-dims time,lat,lon --skip-missing"
FILES = f"day*.nc:T,Q,height day*.nc:dT {SAMPLES}"
LAYERS = "'standardize dense(outputs) destandardize'"


def run(line, status=0):
    return neurtran(*shlex.split(line), status=status)


def history(path):
    with Path(path).open() as file:
        return [{name: float(value) for name, value in row.items()} for row in csv.DictReader(file)]


@pytest.fixture(autouse=True)
def days(in_a_new_folder):
    write_day("held.nc", 2, 3)
    return [write_day(f"day{day}.nc", day, 6, "NETCDF3_64BIT_DATA") for day in (0, 1, 3, 4)]


@pytest.fixture
def trained():
    run(f"train {LAYERS} {FILES} --epochs 3 --learning-rate 0.03 --seed 1 --checkpoint net.h5")
    x = columns(["held.nc"], "T Q height")
    np.save("x.npy", x[at_sea(x)])
    run("predict net.h5 x.npy y.npy")
    return np.load("y.npy"), columns(["held.nc"], "dT")[at_sea(x)]


def test_evaluate_scores_each_level(trained):
    found, targets = trained
    table = run("evaluate net.h5 held.nc held.nc --skip-missing --scores scores.csv --plot skill.svg")
    r2 = 1 - ((found - targets) ** 2).mean(0) / targets.var(0)
    with Path("scores.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert_allclose([float(row["r2"]) for row in rows], r2, rtol=1e-4)
    assert_allclose([float(row["bias"]) for row in rows], (found - targets).mean(0), rtol=1e-3)
    assert "dT, in K/s" in table and f"{r2[4]:.4f}" in table.splitlines()[-1]
    groups = ElementTree.parse("skill.svg").findall("{*}g")
    assert [len(group) for group in groups] == [5, targets.size]
    across = np.array([float(circle.get("cx")) for circle in groups[0]])
    assert np.corrcoef(across, r2.clip(-1))[0, 1] > 0.9999
    assert "not replaced" in run("evaluate net.h5 held.nc held.nc --skip-missing --plot x.npy", 1)
    assert "overwritten" in run("evaluate net.h5 day*.nc day*.nc --skip-missing --scores day1.nc", 2)


def test_evaluate_takes_arrays_too(trained):
    np.savetxt("targets.csv", trained[1], delimiter=",")
    on_arrays = run("evaluate net.h5 x.npy targets.csv --plot skill.svg").splitlines()
    on_files = run("evaluate net.h5 held.nc held.nc --skip-missing").splitlines()
    assert [line.split()[:2] for line in on_arrays[-5:]] == [line.split()[:2] for line in on_files[-5:]]


def test_names_stay_text_in_a_plot():
    for path in Path().glob("day*.nc"):
        with netCDF4.Dataset(path, "a") as file:
            file.renameVariable("dT", "a<b&c")
    run(f"train {LAYERS} {FILES.replace('dT', 'a<b&c')} --checkpoint net.h5")
    run("evaluate net.h5 day0.nc day0.nc --skip-missing --plot skill.svg")
    assert "a<b&c" in ElementTree.parse("skill.svg").getroot().itertext()


@pytest.mark.parametrize(
    "words", ["held.nc out.nc", "held.nc:T,Q,height out.nc:dT --like dT", "h*.nc out.nc --like held.nc:dT"]
)
def test_predict_writes_the_grid(trained, words):
    run(f"predict net.h5 {words} --skip-missing")
    with netCDF4.Dataset("out.nc") as file, netCDF4.Dataset("held.nc") as held:
        assert (file["dT"].dimensions, file["dT"].units) == (held["dT"].dimensions, "K/s")
        assert_array_equal(file["dT"][:].mask, held["dT"][:].mask)
        assert_array_equal(file["lev"][:], held["lev"][:])
        assert_allclose(file["dT"][:].transpose(0, 2, 3, 1).compressed(), trained[0].ravel(), rtol=1e-5)
    run("predict net.h5 held.nc rows.npy --skip-missing")
    assert_allclose(np.load("rows.npy"), trained[0], rtol=1e-5)
    assert "overwritten" in run("predict net.h5 day*.nc day3.nc --skip-missing", 2)


@pytest.mark.usefixtures("trained")
def test_inspect_shows_the_variables(days):
    t = columns(days, "T")
    assert f"T(time, lev = 5, lat, lon) in K, from {np.nanmin(t):.6g} to {np.nanmax(t):.6g}" in run("inspect net.h5")
    record = json.loads(run("inspect net.h5 --json"))["inputs"][0]["trained_on"]
    assert [(one["name"], one["first"]) for one in record["variables"]] == [("T", 0), ("Q", 5), ("height", 10)]
    assert record["most"][:5] == np.nanmax(t, 0).tolist()


@pytest.mark.parametrize("validation", ["held.nc", "held.nc --validation held.nc:dT"])
def test_validation_takes_other_files_with_their_weights(validation):
    extras = "--sample-weights day*.nc:height --checkpoint net.h5 --history run.csv"
    run(f"train {LAYERS} {FILES} --validation {validation} {extras}")
    weighted = run(
        "evaluate net.h5 held.nc held.nc --skip-missing --sample-weights held.nc:height --sample-dims time,lat,lon"
    )
    plain = run("evaluate net.h5 held.nc held.nc --skip-missing")
    assert history("run.csv")[0]["val_loss"] == pytest.approx(float(weighted.split()[1]), rel=1e-4)
    assert plain.split()[1] != weighted.split()[1]


def test_the_other_options_of_training_reach_the_checkpoint():
    options = "--l1 0.01 --clip-value 3 --accumulate 2 --huber-delta 0.5 --loss-weights 2 --buffer-bytes 5000"
    options += " --block-size 7"
    run(f"train {LAYERS} {FILES} --loss huber {options} --checkpoint net.h5")
    with h5py.File("net.h5") as file:
        found = file["training"].attrs
        assert [found[name] for name in ("l1", "clip_value", "accumulate", "huber_delta")] == [0.01, 3, 2, 0.5]
        assert found["block_size"] == 7
    assert "--l1 would change" in run(f"train {LAYERS} {FILES} --l1 0.5 --checkpoint net.h5 --resume", 2)
    stopping = "--validation held.nc --epochs 50 --patience 2 --min-delta 100 --no-restore-best"
    run(f"train {LAYERS} {FILES} {stopping} --checkpoint early.h5 --history run.csv")
    assert len(history("run.csv")) == 3


def test_a_pattern_may_have_colons(trained):
    Path("held.nc").rename("wrfout_d01_2000-01-01_00:00:00")
    for operand in "wrfout_*_00:00:00", "wrfout_*_00:00:00:T,Q,height", "wrfout*:T,Q,height":
        run(f"predict net.h5 {operand} rows.npy --skip-missing")
        assert_allclose(np.load("rows.npy"), trained[0], rtol=1e-5)


def layers_of(text, files="x.npy y.npy", options=""):
    np.save("x.npy", np.ones((4, 2, 8))), np.save("y.npy", np.arange(12.0).reshape(4, 3))
    neurtran("train", text, *files.split(), "--checkpoint", "net.h5", *options.split())
    return [
        (one["kind"], one["activation"], one["shape"]) for one in json.loads(run("inspect net.h5 --json"))["layers"]
    ]


@pytest.mark.parametrize(
    "text",
    [
        "conv1d(4, 3, padding=same, activation=relu) maxpool1d(2)flatten dense(outputs)",
        """[input([2, 8]), Conv1D(4, kernel=3, padding=1, activation='relu'),\r\n\twindow_pool("Max", (2)),
        flatten(), dense (3, use_bias=True),]""",
    ],
)
def test_a_list_of_layers_builds_the_network(text):
    assert layers_of(text) == [
        ("Input", "", [2, 8]),
        ("Conv", "relu", [4, 8]),
        ("MaxPool", "", [4, 4]),
        ("Flatten", "", [16]),
        ("Gemm", "", [3]),
    ]


def test_a_loss_with_spreads_doubles_the_outputs():
    assert layers_of("lstm(5) layer_norm dense(outputs) destandardize", options="--loss crps")[-1][2] == [6]
    assert "element" in run("evaluate net.h5 x.npy y.npy --plot skill.svg")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("dens(3)", "there is no layer 'dens'"),
        ("dense(3", "a ) is missing"),
        ("dense(3))", "closes nothing"),
        ("dense()", "it needs units"),
        ("dense(3, size=2)", "it takes units, activation"),
        ("dense(3, units=2)", "units is given twice"),
        ("dense(units=3, relu)", "needs one too"),
    ],
)
def test_a_mistake_in_a_list_of_layers_is_named(text, cause):
    assert cause in neurtran("train", text, *FILES.split(), "--checkpoint", "net.h5", status=2)


def test_a_static_field_keeps_its_sample_dimensions_and_needs_only_its_file_again():
    with netCDF4.Dataset("held.nc") as held, netCDF4.Dataset("grid.nc", "w") as grid:
        for name in "lat", "lon":
            grid.createDimension(name, len(held.dimensions[name]))
        grid.createVariable("depth", "f4", ("lat", "lon"))[:] = np.arange(12).reshape(3, 4)
    run(f"train {LAYERS} day*.nc:T,grid.nc:depth,Q day*.nc:dT {SAMPLES} --checkpoint net.h5")
    assert "grid.nc:depth" in run("evaluate net.h5 held.nc held.nc --skip-missing", 1)
    expected = run("evaluate net.h5 held.nc:T,grid.nc:depth,Q held.nc --skip-missing")
    assert run("evaluate net.h5 held.nc:grid.nc:depth held.nc --skip-missing") == expected


@pytest.mark.parametrize("shapes", ["", "--input-shapes='-1,5 -1,1'"])
def test_torchscript_is_tuned_and_predicts_on_the_grid(shapes):
    body = """
        factor = torch.squeeze(torch.mul(height, self.gain))
        return torch.mul(t, torch.reshape(factor, [-1, 1]))
    """
    write_script("model.pt", body, "t: Tensor, height: Tensor", parameters=["gain"], gain=np.full(1, 2e-13, "f"))
    run(f"predict model.pt held.nc:T held.nc:height found.nc --like dT {SAMPLES} {shapes}")
    with netCDF4.Dataset("held.nc") as held, netCDF4.Dataset("found.nc") as found:
        assert found["dT"].dimensions == held["dT"].dimensions
        assert_allclose(found["dT"][:].filled(0), (2e-13 * held["T"][:] * held["height"][:]).filled(0), rtol=1e-5)

    tune = f"train model.pt day*.nc:T day*.nc:height day*.nc:dT {SAMPLES} {shapes}"
    tune += " --learning-rate 1e-15 --checkpoint tuned.h5"
    message = run(tune, 1)
    assert "option loss_weights is --loss-weights" in message
    run(tune + " --loss-weights " + re.search(r"with (\S+) for this output", message)[1])
    assert "dT, in K/s" in run("evaluate tuned.h5 held.nc held.nc held.nc --skip-missing")
    run("predict tuned.h5 held.nc held.nc tuned.nc --skip-missing")
    with netCDF4.Dataset("tuned.nc") as found:
        assert found["dT"].dimensions == ("time", "lev", "lat", "lon")
