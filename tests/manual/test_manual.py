"""The manual's code works, and its links lead somewhere."""

import importlib
import os
import re
import shlex
import shutil
import subprocess
import zipfile
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import pytest
from binding import Network
from generated_source import run_host
from manual import PAGES, ROOT, blocks_in
from onnx_models import make_model, node

PROGRAMS = Path(os.environ["NEURTRAN_MANUAL"])
NO_DEVICE = 77


@pytest.fixture(autouse=True)
def among_the_files_that_it_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "data/convection.onnx", "model.onnx")
    with zipfile.ZipFile(shutil.copy(ROOT / "tests/data/keras3_mixed.keras", "model.keras")) as archive:
        Path("later.weights.h5").write_bytes(archive.read("model.weights.h5"))
    write_run(3, 2)
    with h5py.File("weights.nc", "w") as file:
        for number, shape in enumerate([(8, 3), (8, 8), (2, 8)], 1):
            file[f"w{number}"], file[f"b{number}"] = np.eye(*shape), np.ones(shape[0])


def write_run(inputs, outputs):
    with h5py.File("run.nc", "w") as file:
        file["state"] = np.random.default_rng(0).random((20, inputs))
        file["tendency"] = file["physics/tendency"] = file["state"][:, :outputs]


def run(name):
    program = PROGRAMS / f"manual_{name}"
    if not program.exists():
        pytest.skip("the Fortran module is not built")
    own_sanitizer = {key: value for key, value in os.environ.items() if key != "LD_PRELOAD"}
    done = subprocess.run([program, "model.onnx"], capture_output=True, text=True, env=own_sanitizer, check=False)
    if done.returncode == NO_DEVICE:
        pytest.skip("the tests' device is not CUDA")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize(
    "name", ["coupling_page", "cpp", "gpu_page", "layer_pages", "network_pages", "scheme_page", "tutorial_page"]
)
def test_a_program_passes_its_own_checks(name):
    run(name)


def test_the_first_program_multiplies():
    assert float(run("readme_page").split()[-1]) == pytest.approx(0.3, abs=0.03)


def test_the_program_that_checks_an_exported_model():
    random = np.random.default_rng(0)
    x, weights = random.random((4, 8), "float32"), random.random((8, 7), "float32")
    model = make_model([node("MatMul", ["x", "w"], ["y"])], ["n", 8], {"w": weights})
    Path("model.pt2").write_bytes(model.SerializeToString())  # Its contents tell load what a file is.
    x.tofile("x.bin"), (x @ weights).tofile("y.bin")
    assert float(run("pytorch_page").split()[-1]) < 1e-6


def test_a_checkpoint_by_hand_loads():
    exec(blocks_in("python")["checkpoints-1"], {})
    assert Network("fresh.h5").predict(np.ones((2, 1, 28, 28), "float32")).shape == (2, 10)


def test_the_python_page():
    pytest.importorskip("neurtran._core")
    names = {}
    exec(blocks_in("python")["python-1"], names)
    assert np.abs(names["gradient"] - names["x"][:, ::-1]).mean() < 0.05
    assert np.array_equal(names["coarse"], np.ones((1, 3, 4, 4)))


@pytest.mark.skipif("NEURTRAN_PROGRAM" not in os.environ, reason="the program is not built")
def test_the_batch_job():
    write_run(16, 16)
    subprocess.run([os.environ["NEURTRAN_PROGRAM"], *shlex.split(blocks_in("sh")["program-1"])[1:]], check=True)
    with h5py.File("run.h5") as file:
        assert file.attrs["epochs"] == 100


@pytest.mark.skipif("NEURTRAN_PROGRAM" not in os.environ, reason="the program is not built")
def test_the_page_on_source():
    subprocess.run([os.environ["NEURTRAN_PROGRAM"], "convert", "model.onnx", "closure.f90"], check=True)
    x = np.ones((1, 16), "float32")
    shutil.copy(PROGRAMS / "blocks" / "source-1.f90", "block.f90")
    host = """program host\nuse closure\nimplicit none\ninteger, parameter :: n = 2\ninteger :: i
        real :: x(16, n) = 1, y(16, n), dy(16, n) = 1, dx(16, n)\ninclude "block.f90"\nprint *, y(:, n)\nend\n"""
    found = np.array(run_host(host, "closure.f90").stdout.split(), float)
    expected = Network("model.onnx").predict(x)[0]
    assert np.abs(found - expected).max() <= 1e-5 * np.abs(expected).max()


@pytest.mark.skipif("NEURTRAN_PROGRAM" not in os.environ, reason="the program is not built")
def test_the_command_reference_is_fresh(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    fresh = importlib.import_module("tools.generate.program_reference").page(os.environ["NEURTRAN_PROGRAM"])
    assert (ROOT / "docs/reference/program.md").read_text("utf-8") == fresh, "run ./run generate"


def test_newtons_method_on_a_learned_law():
    program = Path(os.environ["NEURTRAN_EXAMPLES"], "material_law")
    if not program.exists():
        pytest.skip("the examples are not built")
    subprocess.run([program], env={key: one for key, one in os.environ.items() if key != "LD_PRELOAD"}, check=True)
    host = (ROOT / "examples/material_newton.f90").read_text().replace("none(type, external)", "none")
    assert float(run_host(host, "material.f90").stdout.split()[-1]) < 0.01


def test_the_parameterisation():
    examples, program = Path(os.environ["NEURTRAN_EXAMPLES"]), os.environ.get("NEURTRAN_PROGRAM")
    if not program or not (examples / "column_model").exists() or "LD_PRELOAD" in os.environ:
        pytest.skip("it needs the program, NetCDF's Fortran module, and a build without sanitizers")
    script = "".join(code for name, code in blocks_in("sh").items() if name.startswith("parameterisation"))
    paths = os.pathsep.join([str(examples), str(Path(program).parent), os.environ["PATH"]])
    printed = subprocess.check_output(["sh", "-ec", script], env={**os.environ, "PATH": paths}, text=True)
    r2 = np.loadtxt("skill.csv", delimiter=",", skiprows=1, usecols=2)
    assert len(r2) == 40 and r2.min() > 0.95
    with netCDF4.Dataset("held11.nc") as held, netCDF4.Dataset("predicted.nc") as predicted:
        deviations = np.array([held[name][:].std((0, 2, 3)) for name in ("dT", "dQ")])
        assert deviations.max() > 1e5 * deviations.min()
        assert ((predicted["dQ"][:8] - held["dQ"][:]).std((0, 2, 3)) < 0.25 * deviations[1]).all()
    with_network, with_nothing, energy, fallbacks = (float(line.split()[-1]) for line in printed.splitlines()[-4:])
    assert with_network < 0.1 * with_nothing and energy < 1e-13 and fallbacks < 0.01
    run("parameterisation_page")


@pytest.mark.parametrize(("language", "mention"), [("fortran", '"{}.f90"'), ("cpp", '"{}.inc"'), ("python", '["{}"]')])
def test_some_test_takes_each_block(language, mention):
    files = *Path(__file__).parent.glob("*.*"), *(ROOT / "tests/peers").glob("*.py"), ROOT / "tests/mpi/on_ranks.py"
    text = "".join(path.read_text("utf-8") for path in files)
    assert [name for name in blocks_in(language) if mention.format(name) not in text] == []


@pytest.mark.parametrize("language", ["cmake", "make"])
def test_the_consumers_link_as_the_manual_says(language):
    files = [path for path in (ROOT / "tests/consumer").rglob("*") if path.name in ("CMakeLists.txt", "Makefile")]
    lines = {line for path in files for line in path.read_text("utf-8").splitlines()}
    shown = "".join(blocks_in(language).values()).replace("model", "consumer").splitlines()
    assert shown and set(shown) <= lines


@pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings], name
