"""The constructors of the layers as a table, from which the program reads a description of a network."""

import json

from .table import NOTICE, Argument, Constructor, Table

FORMS = {"operator": "mode", "kernel": "kernel", "padding": "padding", "axis": "axis", "axis_count": "axis_count"}


def text_of(value: object) -> str:
    return json.dumps(value if isinstance(value, str) else json.dumps(value))


def parameter(argument: Argument) -> str:
    fields = [json.dumps(argument.name), json.dumps(argument.option), "Form::" + FORMS.get(argument.type, "plain")]
    fields += [json.dumps(not argument.is_optional), '""' if argument.default is None else text_of(argument.default)]
    fields += [json.dumps(argument.default_from), json.dumps(argument.prefix)]
    while fields[-1] in ('""', "false", "Form::plain"):
        fields.pop()
    return f"{{{', '.join(fields)}}}"


def constructor(one: Constructor) -> str:
    sets = ", ".join(f"{{{json.dumps(name)}, {text_of(value)}}}" for name, value in one.sets.items())
    parameters = ", ".join(map(parameter, one.arguments))
    return f"{{{json.dumps(one.name)}, {json.dumps(one.layer)}, {one.rank or 0}, {{{sets}}}, {{{parameters}}}}},"


def source(table: Table) -> str:
    lines = [f"// {NOTICE}", '#include "cli/constructors.hpp"', "", "namespace neurtran::cli {", ""]
    lines += ["std::vector<Constructor> constructors() {", "using Form = Parameter::Form;", "// clang-format off"]
    lines += ["  return {", *(f"    {constructor(one)}" for one in table.constructors), "  };", "// clang-format on"]
    return "\n".join([*lines, "}", "", "}  // namespace neurtran::cli", ""])
