"""Reads src/nn/layers/layers.toml."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomllib

ROOT = Path(__file__).parents[2]
NOTICE = "Generated from src/nn/layers/layers.toml by ./run generate. Do not edit."
Scalar = bool | int | float | str


def snake_case(name: str) -> str:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()
    return words + "_" if words in ("and", "or", "not", "xor") else words


def wrapped(text: str, first: str, later: str, width: int, mark: str = "") -> list[str]:
    """Lines that start with `first` and `later`, of which all but the last end with `mark`."""
    lines = textwrap.wrap(
        text, width - len(mark), initial_indent=first, subsequent_indent=later, break_on_hyphens=False
    )
    return [line + mark for line in lines[:-1]] + lines[-1:]


@dataclass
class Option:
    name: str
    type: str = "choice"
    choices: str = ""
    default: Scalar | None = None
    float32: bool = False  # ONNX keeps the default as a float32.
    required: bool = False
    onnx: bool = False
    least: float | None = None
    above: float | None = None
    most: float | None = None
    below: float | None = None
    member: str = ""
    doc: str = ""

    def __post_init__(self) -> None:
        self.member = self.member or snake_case(self.name)


def options_in(entry: dict[str, Any]) -> list[Option]:
    return [Option(name, **fields) for name, fields in entry.get("options", {}).items()]


@dataclass
class Group:
    struct: str
    options: list[Option]


class Kind:
    """One struct, with the operators that share it."""

    def __init__(self, name: str, entry: dict[str, Any]) -> None:
        self.name = name
        self.struct: str = entry.get("struct", name)
        self.entry = entry
        self.is_family = "operators" in entry
        self.operators: dict[str, list[str]] = {
            operator: groups.split() for operator, groups in entry.get("operators", {name: ""}).items()
        }
        self.options = options_in(entry)
        self.groups: list[str] = entry.get("groups", "").split()
        if ":weight" in entry.get("operands", ""):
            self.groups.append("init")

    def operands(self, operator: str) -> list[list[str]]:
        """Each is a name, perhaps a role, and perhaps the type of an attribute that may stand for it."""
        words = self.entry.get("operands", "") + " " + self.entry.get("more_operands", {}).get(operator, "")
        return [word.split(":") for word in words.split()]

    def traits(self, operator: str) -> list[str]:
        is_own = operator in self.entry.get("not_in_onnx", "").split()
        return [*self.entry.get("traits", "").split(), *["not_in_onnx"] * is_own]

    def all_groups(self) -> list[str]:
        return list(dict.fromkeys(self.groups + [group for groups in self.operators.values() for group in groups]))


@dataclass
class Argument:
    name: str
    is_optional: bool
    type: str
    option: str = ""
    default: Scalar | None = None
    default_from: str = ""
    fortran_default: str = ""
    prefix: str = ""
    chained: bool = False
    struct: str = ""

    def __post_init__(self) -> None:
        self.option = self.option or self.name


@dataclass
class Constructor:
    name: str
    layer: str
    sets: dict[str, Scalar]
    arguments: list[Argument]
    rank: int | None
    doc: str


class Table:
    def __init__(self) -> None:
        self.entries = tomllib.loads((ROOT / "src/nn/layers/layers.toml").read_text("utf-8"))
        self.groups = {
            name: Group(entry.get("struct", ""), options_in(entry)) for name, entry in self.entries["groups"].items()
        }
        self.kinds = [Kind(name, entry) for name, entry in self.entries["layers"].items()]
        self.constructors = [
            self.constructor(name.format(n=rank), entry, rank)
            for name, entry in self.entries["constructors"].items()
            for rank in ((1, 2, 3) if "{n}" in name else (None,))
        ]

    def options_of(self, operator: str) -> dict[str, Option]:
        kinds = [kind for kind in self.kinds if operator in kind.operators]
        groups = [group for kind in kinds for group in ("common", *kind.groups, *kind.operators[operator])]
        options = [option for group in groups for option in self.groups[group].options]
        return {option.name: option for option in options + [option for kind in kinds for option in kind.options]}

    def constructor(self, name: str, entry: dict[str, Any], rank: int | None) -> Constructor:
        """An argument that is not described elsewhere has the type and the default of the option of its name."""
        lists, own = self.entries["argument_lists"], self.options_of(entry["layer"])
        arguments = []
        for is_optional, words in enumerate(entry["arguments"].split("|")):
            for word in " ".join(lists.get(one, one) for one in words.split()).split():
                fields = self.entries["arguments"].get(word, {}) | entry.get("with", {}).get(word, {})
                if "type" not in fields:
                    kind = {"choice": "text", "integers": "axes"}.get(own[word].type, own[word].type)
                    fields = {"type": kind, "default": own[word].default if is_optional else None} | fields
                arguments.append(Argument(word, bool(is_optional), **fields))
        return Constructor(name, entry["layer"], entry.get("sets", {}), arguments, rank, entry["doc"])
