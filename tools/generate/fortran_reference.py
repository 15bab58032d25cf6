"""The reference for Fortran: the public names of the modules, with their arguments and their `!>` comments."""

import re
import subprocess
import textwrap
from collections.abc import Iterator
from typing import NamedTuple

from .markdown import code, page_of
from .table import ROOT

COMMENT = r"((?:^ *!>.*\n)*)"
SHARED = ("stat", "errmsg")


class Sources:
    """All the modules as one text, after the preprocessor and without continuation lines."""

    def __init__(self) -> None:
        paths = [*sorted((ROOT / "fortran").glob("*.[fF]90")), ROOT / "src/mpi/neurtran_mpi.f90"]
        texts = [
            subprocess.check_output(["gfortran", "-cpp", "-E", "-P", path], text=True)
            if path.suffix == ".F90"
            else path.read_text("utf-8")
            for path in paths
            if path.stem not in ("neurtran_abi", "neurtran_layers")
        ]
        self.modules = [re.sub(r" *&\n\s*", " ", text) for text in texts]

    def home_of(self, name: str) -> str:
        return next(text for text in self.modules if re.search(rf"^  public ::.*\b{name}\b", text, re.M))


def prose(comment: str) -> str:
    return re.sub(r"^ *!> ?", "", comment, flags=re.M).strip()


class Form(NamedTuple):
    """One specific procedure."""

    is_subroutine: bool
    needed: list[str]
    optional: list[str]
    comment: str

    def covers(self, other: "Form") -> bool:
        return set(self.needed) <= set(other.needed) and {*other.needed, *other.optional} <= {
            *self.needed,
            *self.optional,
        }

    def text(self, name: str) -> str:
        listed = self.needed + [f"[{', '.join(self.optional)}]"] * bool(self.optional)
        return textwrap.fill(
            f"{'call ' * self.is_subroutine}{name}({', '.join(listed)})", 100, subsequent_indent="    "
        )


def form_of(module: str, specific: str) -> Form:
    pattern = rf"{COMMENT}^  [^!\n]*\b(subroutine|function) {specific}\((.*?)\)(.*\n(?:(?:    .*)?\n)*)"
    found = re.search(pattern, module, re.M)
    if found is None:
        raise LookupError(specific)
    optional = re.findall(r"\w+", " ".join(re.findall(r"^    \S.*\boptional\b.*::(.*)", found[4], re.M)))
    arguments = [one for one in re.findall(r"\w+", found[3]) if one not in ("self", *SHARED)]
    needed = [one for one in arguments if one not in optional]
    return Form(found[2] == "subroutine", needed, [one for one in arguments if one in optional], prose(found[1]))


def entry(module: str, name: str, specifics: list[str], comments: list[str]) -> Iterator[str]:
    """A form is left out if another takes all its calls, but for their types."""
    forms = [form_of(module, specific) for specific in specifics]
    shown: list[Form] = []
    for form in forms:
        if not any(other.covers(form) for other in shown):
            shown = [*(other for other in shown if not form.covers(other)), form]
    yield from (f"### `{name}`", code("fortran", *(form.text(name) for form in shown)))
    yield from dict.fromkeys(comments + [form.comment for form in forms])


def bindings(module: str, body: str, variable: str) -> Iterator[str]:
    specifics: dict[str, list[str]] = {}
    comments: dict[str, list[str]] = {}
    for comment, sort, names in re.findall(rf"{COMMENT}^    (generic|procedure) :: (.*)", body, re.M):
        for binding in [names] if sort == "generic" else names.split(", "):
            name, _, targets = binding.partition(" => ")
            specifics.setdefault(name, []).extend((targets or name).split(", "))
            comments.setdefault(name, []).append(prose(comment))
    for name in sorted(specifics):
        if name.isidentifier():
            yield from entry(module, f"{variable}%{name}", specifics[name], comments[name])


def public_name(sources: Sources, name: str) -> tuple[list[str], list[str]]:
    """What it adds to the types, and to the procedures."""
    module = sources.home_of(name)
    types, procedures = [], []
    if found := re.search(rf"{COMMENT}^  type.*:: {name}\n((?:.*\n)*?)  end type", module, re.M):
        variable = {"network": "net", "layer_graph": "graph"}.get(name, name.removeprefix("neurtran_"))
        fields = [] if found[2].startswith("    private") else found[2].split("  contains")[0].splitlines()
        types = [f"## `type({name})`", prose(found[1]), code("fortran", *map(str.strip, fields)) if fields else ""]
        types += bindings(module, found[2], variable)
    if generic := re.search(rf"{COMMENT}^  interface {name}\n((?:.*\n)*?)  end interface", module, re.M):
        specifics = re.findall(r"\w+", generic[2].replace("module procedure", ""))
        procedures = list(entry(module, name, specifics, [prose(generic[1])]))
    elif not found:
        procedures = list(entry(module, name, [name], []))
    return types, procedures


def page() -> str:
    sources = Sources()
    main = next(text for text in sources.modules if re.search("^module neurtran$", text, re.M))
    names = re.findall(r"\w+", " ".join(re.findall(r"only: (.*)", main)))
    parts = [public_name(sources, name) for name in sorted(names, key=lambda name: (name != "network", name))]
    over_mpi = [public_name(sources, name)[1] for name in ("neurtran_distribute", "neurtran_decompose")]
    introduction = (
        "These names are in the module `neurtran`. [Fortran](../fortran.md) is the introduction.\n"
        "[The layer reference](../layer_reference.md) has the layers, and [Expressions](../expressions.md) the module\n"
        "`neurtran_expressions`.\n\n"
        "Pass the optional arguments, which are in brackets, by keyword. Every call that can fail also takes\n"
        "[`stat` and `errmsg`](../hosting.md#errors). A name without `call` is a function."
    )
    sections = [*(types for types, _ in parts), ["## Procedures"], *(procedures for _, procedures in parts)]
    sections += [["## The module `neurtran_mpi`"], *over_mpi]
    return page_of("fortran/", "Fortran reference", introduction, [part for one in sections for part in one])
