"""The functions that make layers, in C++, Fortran and Python."""

import json
from typing import NamedTuple

from .table import NOTICE, Argument, Constructor, Scalar, Table, wrapped


class Form(NamedTuple):
    """A type of argument in each language: how it is declared, and how it becomes an attribute."""

    cpp_type: str
    cpp: str
    fortran_type: str
    fortran: str
    python_type: str
    python: str = "{x}"


ANY, LIST, TEXT = "class(*) {x}", "class(*) {x}(..)", "character(*) {x}"
SCALAR, AXES = 'set_scalar(is, "{option}", {x})', 'set_per_axis(is, "{option}", {x}{rank})'
AXIS = 'set_axis(is, "{option}", {x}, "{x}")'
FORMS = {
    "integer": Form("std::int64_t", "{x}", ANY, SCALAR, "int"),
    "real": Form("double", "{x}", ANY, SCALAR, "float"),
    "flag": Form("bool", "std::int64_t{{{x} ? 1 : 0}}", ANY, SCALAR, "bool"),
    "text": Form("std::string_view", "std::string({x})", TEXT, 'set_text(is, "{option}", {x})', "str"),
    "operator": Form("std::string_view", "", TEXT, "", "str", ""),
    "init": Form("", "", ANY, 'set_init(is, "{option}", {x})', "str | float", "init_text({x})"),
    "edges": Form("", "", TEXT, "set_edges(is, {x})", "str"),
    "padding": Form("", "", LIST, "set_padding(is, {x}{rank})", "str | PerAxis", "**padding_attribute({x})"),
    "axes": Form("const PerAxis&", "{x}.values", LIST, AXES, "PerAxis"),
    "kernel": Form("const PerAxis&", "{x}.for_axes({axes})", LIST, AXES, "PerAxis", "per_axis({x}, {axes})"),
    "order": Form("const PerAxis&", "{x}.values", LIST, 'set_order(is, "{option}", {x})', "PerAxis"),
    "axis": Form("std::int64_t", "detail::batch_axis({x})", ANY, AXIS, "int", "batch_axis({x})"),
    "axis_count": Form("std::int64_t", "detail::first_of_last({x})", ANY, AXIS, "int", "first_of_last({x})"),
}  # fmt: skip


def form_of(constructor: Constructor, argument: Argument) -> Form:
    return FORMS["axes" if argument.type == "kernel" and constructor.rank is None else argument.type]


def cpp_declaration(argument: Argument, is_member: bool = False) -> str:
    kind = FORMS[argument.type].cpp_type
    if is_member and argument.type == "text":
        return f"std::string {argument.name}{{}};  // NOLINT(readability-redundant-member-init): it can be left out."
    if argument.default is not None:
        return f"{kind} {argument.name} = {json.dumps(argument.default)}{';' * is_member}"
    if not argument.is_optional:
        return f"{kind} {argument.name}"
    return f"const std::optional<{kind.removeprefix('const ').rstrip('&')}>& {argument.name} = {{}}{';' * is_member}"


def cpp_function(one: Constructor) -> list[str]:
    taken = [argument for argument in one.arguments if not (argument.chained and argument.is_optional)]
    parameters = [cpp_declaration(argument) for argument in taken if not argument.struct]
    parameters += dict.fromkeys(f"const {argument.struct}& options = {{}}" for argument in taken if argument.struct)
    always = [f'{{"{name}", {json.dumps(value)}}}' for name, value in one.sets.items()]
    always += [f'{{"{one.option}", {one.default_from}.values}}' for one in one.arguments if one.default_from]
    perhaps = []
    for argument in (argument for argument in taken if argument.type != "operator"):
        name = "options." * bool(argument.struct) + argument.name
        is_open = argument.is_optional and argument.default is None
        value = f"(*{name})" if is_open and not argument.struct else name
        value = form_of(one, argument).cpp.format(x=value, axes=one.rank).replace("((*axis))", "(*axis)")
        value = f'"{argument.prefix}" + {value}' if argument.prefix else value
        if is_open:
            is_given = f"!{name}.empty()" if argument.struct else name
            perhaps.append(f'if ({is_given}) layer.set("{argument.option}", {value});')
        else:
            always.append(f'{{"{argument.option}", {value}}}')
    operator = json.dumps(one.layer).replace("{mode}", '" + std::string(mode) + "').removeprefix('"" + ')
    made = f"{{{operator}, {{{', '.join(always)}}}}}"
    body = [f"Layer layer{made};", *perhaps, "return layer;"] if perhaps else [f"return {made};"]
    return ["", f"/// {one.doc}", f"inline Layer {one.name}({', '.join(parameters)}) {{", *body, "}"]


def cpp(table: Table) -> str:
    lines = [
        f"// {NOTICE}",
        "// Per-axis numbers are in row-major order. Adjust a layer with the chained calls of `Layer`.",
    ]
    lines += ["#pragma once", "", *(f"#include <{name}>" for name in ("cstdint", "optional", "string", "string_view"))]
    lines += ["", '#include "neurtran/description.hpp"', "", "namespace neurtran {"]
    structs: dict[str, dict[str, Argument]] = {}
    for argument in (argument for one in table.constructors for argument in one.arguments if argument.struct):
        structs.setdefault(argument.struct, {})[argument.name] = argument
    for name, members in structs.items():
        lines += ["", f"struct {name} {{", *(cpp_declaration(one, True) for one in members.values()), "};"]
    lines += [line for one in table.constructors for line in cpp_function(one)]
    return "\n".join([*lines, "", "}  // namespace neurtran", ""])


def fortran_lines(text: str, indent: int) -> list[str]:
    return wrapped(text, " " * indent, " " * (indent + 4), 130, " &")


def fortran_literal(value: Scalar) -> str:
    return (
        f".{json.dumps(value)}."
        if isinstance(value, bool)
        else json.dumps(value) + "_real64" * isinstance(value, float)
    )


def fortran_calls(one: Constructor, argument: Argument) -> list[str]:
    has_kernel = any(other.type == "kernel" for other in one.arguments)
    rank = f", {one.rank}" if one.rank else ", size(kernel)" if has_kernel else ""

    def call(value: str) -> str:
        value = f'"{argument.prefix}"//adjustl({value})' if argument.prefix else value
        return "call " + form_of(one, argument).fortran.format(x=value, option=argument.option, rank=rank)

    fallback = argument.default_from or argument.fortran_default
    if argument.default is not None and argument.type != "axis_count":
        fallback = fortran_literal(argument.default)
    given = f"if (present({argument.name})) " * bool(argument.prefix) + call(argument.name)
    return [given, *[f"if (.not. present({argument.name})) {call(fallback)}"] * bool(fallback)]


def fortran_function(one: Constructor) -> list[str]:
    lines = ["", *wrapped(one.doc, "  !> ", "  !> ", 130)]
    names = ", ".join(argument.name for argument in one.arguments)
    lines += fortran_lines(f"recursive function {one.name}({names}) result(layer)", 2)
    declarations: dict[str, list[str]] = {}
    for argument in one.arguments:
        kind, name = form_of(one, argument).fortran_type.format(x=argument.name).split()
        declarations.setdefault(f"{kind}, intent(in){', optional' * argument.is_optional}", []).append(name)
    for kind, declared in declarations.items():
        lines += fortran_lines(f"{kind} :: {', '.join(declared)}", 4)
    operator = json.dumps(one.layer).replace("{mode}", '"//trim(adjustl(mode))//"').removeprefix('""//')
    calls = [f'call set_scalar(is, "{name}", {fortran_literal(value)})' for name, value in one.sets.items()]
    calls += [
        call for argument in one.arguments if argument.type != "operator" for call in fortran_calls(one, argument)
    ]
    lines += ["    type(neurtran_layer) :: layer", "    type(description) :: is", "", f"    is = described({operator})"]
    lines += [f"    {call}" for call in (*calls, "layer = layer_from(is)")]
    return [*lines, f"  end function {one.name}"]


def fortran(table: Table) -> str:
    lines = [
        f"! {NOTICE}",
        "!> The constructors of the layers. Options for each axis are in Fortran's order, and one number serves all.",
        "module neurtran_layers",
        "  use, intrinsic :: iso_fortran_env, only: real64",
        "  use neurtran_descriptions, only: described, description, set_per_axis, set_scalar, set_text",
        "  use neurtran_layer_options, only: layer_from, neurtran_layer, set_axis, set_edges, set_init, set_order, "
        "set_padding",
        "  implicit none(type, external)",
        "  private",
        *fortran_lines("public :: " + ", ".join(one.name for one in table.constructors), 2),
        "",
        "contains",
    ]
    lines += [line for one in table.constructors for line in fortran_function(one)]
    return "\n".join([*lines, "", "end module neurtran_layers", ""])


def python_lines(start: str, items: list[str], end: str, indent: str) -> list[str]:
    """A list in brackets, whose items are not broken."""
    whole = f"{indent}{start}{', '.join(items)}{end}"
    if len(whole) <= 120:
        return [whole]
    text = " ".join(item.replace(" ", "\0") + "," for item in items)
    inner = [line.replace("\0", " ") for line in wrapped(text, indent + "    ", indent + "    ", 120)]
    return [indent + start, *inner, indent + end]


def python_function(one: Constructor) -> list[str]:
    parameters = []
    values = ["f" * ("{mode}" in one.layer) + json.dumps(one.layer)]
    values += [f"{name}={json.dumps(value)}" for name, value in one.sets.items()]
    for argument in one.arguments:
        form, default = form_of(one, argument), repr(argument.default).replace("'", '"')
        is_open = argument.is_optional and argument.default is None
        annotated = f"{argument.name}: {form.python_type}{' | None' * is_open}"
        parameters.append(f"{annotated} = {default}" if argument.is_optional else annotated)
        value = form.python.format(x=argument.name, axes=one.rank)
        value = f"{argument.default_from} if {value} is None else {value}" if argument.default_from else value
        value = f'"{argument.prefix}" + {value}' if argument.prefix else value
        if value:
            values.append(value if value.startswith("**") else f"{argument.option}={value}")
    values.sort(key=lambda value: value.startswith("**"))
    doc = wrapped(f'"""{one.doc}"""', "    ", "    ", 120)
    signature = python_lines(f"def {one.name}(", parameters, ") -> Layer:", "")
    return ["", "", *signature, *doc, *python_lines("return Layer(", values, ")", "    ")]


def python(table: Table) -> str:
    helpers = "Layer, PerAxis, batch_axis, first_of_last, init_text, padding_attribute, per_axis"
    lines = ['"""The constructors of the layers. Shapes and options for each axis are in NumPy\'s order."""', ""]
    lines += [f"# {NOTICE}", "# fmt: off", f"from ._layer_options import {helpers}", ""]
    lines += python_lines("__all__ = [", sorted(f'"{one.name}"' for one in table.constructors), "]", "")
    return "\n".join([*lines, *(line for one in table.constructors for line in python_function(one)), ""])
