"""The Fortran that inspect prints for a model with several arrays."""

import shutil
import subprocess
from pathlib import Path

import pytest
from onnx import helper
from onnx_models import node
from program import PROGRAM, neurtran, write

MODULES = Path(PROGRAM).parents[2] / "fortran/modules"
ODD_NAMES = ['a "b"\n&', "b ", "b" * 300]


def lines_for(second):
    a, b, *outputs = (helper.make_tensor_value_info(name, 1, ["n", 2]) for name in ("a", second, "plus", "Plus"))
    nodes = [node("Add", ["a", second], ["plus"]), node("Sub", ["a", second], ["Plus"])]
    graph = helper.make_graph(nodes, "test", [a, b], outputs)
    text = neurtran("inspect", write(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])))
    return [line.strip() for line in text.split("real32 or real64:\n")[1].splitlines()]


def has_gfortrans_module():
    module = MODULES / "neurtran.mod"
    return shutil.which("gfortran") and module.exists() and module.read_bytes().startswith(b"\x1f\x8b")


def test_arrays_are_copied_by_name():
    assert lines_for("inputs")[4:] == [
        "type(neurtran_copies) :: inputs, outputs",
        'call inputs%put("a", a)',
        'call inputs%put("inputs", inputs_2)',
        'call outputs%put("plus", plus)',
        'call outputs%put("Plus", plus_2)',
        "call net%predict(inputs, outputs)",
        'call outputs%get("plus", plus)',
        'call outputs%get("Plus", plus_2)',
    ]


@pytest.mark.parametrize("name", ODD_NAMES, ids=["quotes", "blank", "long"])
def test_an_odd_name_gives_way_to_its_place(name):
    assert lines_for(name)[6].startswith("call inputs%put(2, ")


@pytest.mark.skipif(not has_gfortrans_module(), reason="gfortran has not built the module")
def test_the_lines_compile():
    head = ["use iso_fortran_env", "use neurtran", "implicit none", "integer, parameter :: samples = 5"]
    Path("use.f90").write_text("\n".join([*head, "type(network) :: net", *lines_for(ODD_NAMES[0]), "end"]), "utf-8")
    subprocess.run(["gfortran", "-fsyntax-only", f"-I{MODULES}", "use.f90"], check=True)
