"""The structs and functions of neurtran.h that the Fortran module uses, as Fortran sees them."""

import re

from .constructors import fortran_lines
from .table import ROOT

SCALARS = {
    "int32_t": "integer(c_int32_t)",
    "int64_t": "integer(c_int64_t)",
    "size_t": "integer(c_size_t)",
    "double": "real(c_double)",
    "neurtran_status": "integer(c_int32_t)",
    "neurtran_network": "integer(c_int64_t)",
    "neurtran_linearization": "integer(c_int64_t)",
}
# Where Fortran needs another first value than zero. A column is filled in for each call, and so has none.
INITIAL = {("c_view", "element_type"): "type_float32", ("c_view", "origin"): "1"}
UNSET = {"c_column"}


def declarations(text: str, separator: str) -> list[tuple[str, str]]:
    """The type and the name of each."""
    found = (re.fullmatch(r"(.*[ *])(\w+(?:\[\w+\])?)", part.strip()) for part in text.split(separator))
    return [(match[1].strip(), match[2]) for match in found if match]


def type_of(c_type: str, callbacks: set[str]) -> str:
    if "*" in c_type:
        return "type(c_ptr)"
    return (
        "type(c_funptr)" if c_type in callbacks else SCALARS.get(c_type, f"type({c_type.replace('neurtran_', 'c_')})")
    )


def derived_type(name: str, members: str) -> list[str]:
    lines = ["", f"  type, bind(c) :: {name}"]
    for c_type, declared in declarations(members, ";"):
        kind = type_of(c_type, set())
        member = "element_type" if declared == "type" else declared.replace("[NEURTRAN_MAX_RANK]", "(max_rank)")
        member = member.replace("[", "(").replace("]", ")")
        zero = "c_null_ptr" if kind == "type(c_ptr)" else "" if kind.startswith("type") else "0"
        value = "" if name in UNSET else INITIAL.get((name, member), zero)
        lines.append(f"    {kind} :: {member}{f' = {value}' * bool(value)}")
    return [*lines, f"  end type {name}"]


def dummy(c_type: str, name: str, following: tuple[str, str], callbacks: set[str]) -> str:
    """A pointer is an array if a count follows it. Any other to a constant struct may be left out."""
    if "*" not in c_type or c_type == "void*":
        return f"{type_of(c_type, callbacks)}, value :: {name}"
    is_constant = c_type.startswith("const") and c_type.count("*") == 1
    intent = "intent(in)" if is_constant else "intent(inout)"
    if c_type.removeprefix("const ") == "char*":
        return f"character(kind=c_char), {intent} :: {name}(*)"
    kind = type_of(c_type.removeprefix("const ").removesuffix("*"), callbacks)
    if following[0] == "size_t" and following[1].endswith("count"):
        return f"{kind}, {intent} :: {name}(*)"
    return f"{kind}, {intent}{', optional' * is_constant} :: {name}"


# Each is spelt out. From the second call in a file on, gfortran 12 passes the value arguments of a function that a
# `procedure` statement declares by address.
def interface(result: str, name: str, parameters: str, callbacks: set[str]) -> list[str]:
    given = declarations(parameters, ",")
    dummies = [dummy(*one, after, callbacks) for one, after in zip(given, [*given[1:], ("", "")], strict=False)]
    sort = "subroutine" if result == "void" else "function"
    start = sort if result == "void" else f"{type_of(result, callbacks)} {sort}"
    names = ", ".join(sorted(set(re.findall(r"\bc_\w+", " ".join([start, *dummies])))))
    lines = ["", *fortran_lines(f"{start} {name}({', '.join(one[1] for one in given)}) bind(c)", 4)]
    lines += [f"      {line}" for line in (f"import :: {names}", "implicit none(type, external)", *dummies)]
    return [*lines, f"    end {sort} {name}"]


def module() -> str:
    header = re.sub(r"//.*", "", (ROOT / "include/neurtran/neurtran.h").read_text("utf-8"))
    folders = ROOT / "fortran", ROOT / "src/ftorch"
    sources = [path for folder in folders for path in folder.iterdir() if path.name != "neurtran_abi.f90"]
    users = "".join(path.read_text("utf-8") for path in sources if path.suffix.lower() in (".f90", ".inc"))
    used = set(re.findall(r"\w+", " ".join(re.findall(r"use neurtran_abi, only:(?:.*&\n)*.*", users))))
    callbacks = set(re.findall(r"\(\*(neurtran_\w+)\)", header))
    numbers = dict(re.findall(r"NEURTRAN_(\w+) (?:= )?(\d+)", header))
    types = [name for name in numbers if re.fullmatch(r"(B?FLOAT|U?INT)\d+", name)]
    constants = [f"type_{name.lower()} = {numbers[name]}" for name in types]
    constants += [f"in_{name.lower()} = {numbers[name]}" for name in ("HOST", "CUDA", "OPENCL")]
    quoted = ", ".join(f'"{name.lower()}"' for name in types)

    functions = []
    for result, name, parameters in re.findall(r"NEURTRAN_API ([\w *]+?) (neurtran_\w+)\(([^)]*)\);", header):
        if name in used:
            functions += interface(result, name, " ".join(parameters.split()), callbacks)
    structs: list[str] = []
    for name, members in reversed(re.findall(r"typedef struct neurtran_(\w+) \{(.*?)\}", header, re.S)):
        if f"c_{name}" in used or any(f"(c_{name})" in line for line in functions + structs):
            structs = derived_type(f"c_{name}", members) + structs

    kinds = "c_char, c_double, c_funptr, c_int32_t, c_int64_t, c_null_ptr, c_ptr, c_size_t"
    lines = [
        "! Generated from include/neurtran/neurtran.h by ./run generate. Do not edit.",
        "!> The structs and functions of neurtran.h that the other modules use.",
        "module neurtran_abi",
        f"  use, intrinsic :: iso_c_binding, only: {kinds}",
        "  implicit none(type, external)",
        "  public",
        "",
        f"  integer, parameter :: max_rank = {numbers['MAX_RANK']}",
        *fortran_lines(f"integer(c_int32_t), parameter :: {', '.join(constants)}", 2),
        *fortran_lines(f"character(8), parameter :: type_names({len(types)}) = [character(8) :: {quoted}]", 2),
    ]
    return "\n".join(
        [*lines, *structs, "", "  interface", *functions[1:], "  end interface", "", "end module neurtran_abi", ""]
    )
