"""The reference page of the layers."""

import json

from .table import NOTICE, Constructor, Kind, Option, Table


def signature(one: Constructor) -> str:
    needed = [argument.name for argument in one.arguments if not argument.is_optional]
    optional = [
        argument.name + f"={json.dumps(argument.default)}" * (argument.default is not None)
        for argument in one.arguments
        if argument.is_optional and argument.name != "name"
    ]
    listed = ", ".join(needed + [f"[{', '.join(optional)}]"] * bool(optional))
    return f"`{one.name.replace('1d', 'Nd')}({listed})`"


def values_of(option: Option) -> str:
    if option.choices:
        return ", ".join(f"`{word}`" for word in option.choices.split())
    words = {"least": "at least", "above": "above", "most": "at most", "below": "below"}
    bounds = [
        f"{text} {getattr(option, name):.8g}" for name, text in words.items() if getattr(option, name) is not None
    ]
    default = [f"by default {json.dumps(option.default)}"] * bool(option.default)
    return ", ".join([option.type.replace("list", "integers"), *bounds, *default, *["required"] * option.required])


def option_rows(owner: str, options: list[Option]) -> list[str]:
    return [f"| {owner} | `{one.name}` | {values_of(one)} | {one.doc} |" for one in options if one.doc]


def operator_rows(table: Table, kind: Kind) -> list[str]:
    """A row for each set of operators with the same operands and attributes, of which ONNX lacks some."""
    alike: dict[tuple[str, str], list[str]] = {}
    for operator in kind.operators:
        is_own = "not_in_onnx" in kind.traits(operator)
        options = [one for one in table.options_of(operator).values() if one not in table.groups["common"].options]
        attributes = ", ".join(f"`{one.name}`" for one in options if is_own or not one.onnx)
        operands = ", ".join(f"`{name}`" + "\\*" * ("weight" in rest) for name, *rest in kind.operands(operator))
        if attributes or is_own:
            note = f". {kind.entry['doc']}" if "doc" in kind.entry else ""
            alike.setdefault((operands + note, attributes), []).append(f"`{operator}`" + " (ours)" * is_own)
    return [f"| {', '.join(names)} | {operands} | {attributes} |" for (operands, attributes), names in alike.items()]


def page(table: Table) -> str:
    lines = [f"<!-- {NOTICE} -->", "# Layer reference", "", "## Constructors", ""]
    lines += [
        "Fortran and Python have these signatures. Optional arguments are in brackets, and each layer also takes",
        "`name`. In C++, the options of [Layers](layers.md) are chained calls, and those of the recurrent layers, of",
        "attention and of the normalisations are structs. `N` is 1, 2 or 3. An option for each axis may be one number",
        "for all.",
        "",
        "| Layer | Does |",
        "|---|---|",
    ]
    lines += [f"| {signature(one)} | {one.doc} |" for one in table.constructors if one.rank in (None, 1)]
    lines += ["", "## Operators", ""]
    lines += [
        "In C and in a checkpoint, [a layer is an operator with attributes](layers.md#attributes). This table has",
        "neurtran's own operators, and those of ONNX to which it adds attributes. An array in an operand with a star",
        "trains.",
        "",
        "| Operator | Operands | Attributes beyond ONNX's |",
        "|---|---|---|",
    ]
    lines += [row for kind in table.kinds for row in operator_rows(table, kind)]
    lines += [
        "",
        "## Attributes",
        "",
        "An attribute that is not listed has ONNX's meaning. Of several words, the first is the default.",
    ]
    lines += ["", "| Of | Attribute | Values | Meaning |", "|---|---|---|---|"]
    for name, group in table.groups.items():
        lines += option_rows("Any layer" if name == "common" else "Several", group.options)
    for kind in table.kinds:
        lines += option_rows(
            "Poolings" if kind.name == "Pooling" else ", ".join(f"`{one}`" for one in kind.operators), kind.options
        )
    return "\n".join([*lines, ""])
