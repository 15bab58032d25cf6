"""The reference for Python: the public names of the package, with their signatures and docstrings."""

import ast
import copy
from collections.abc import Iterator

from .markdown import code, page_of, wrapped
from .table import ROOT

PACKAGE = ROOT / "python/neurtran"
RESULTS = "Provenance", "Reach"  # Methods return these, though the package does not export them.
Definition = ast.FunctionDef | ast.ClassDef


def definitions_in(name: str) -> dict[str, Definition]:
    body = ast.parse((PACKAGE / name).read_text("utf-8")).body
    return {node.name: node for node in body if isinstance(node, Definition)}


def signature(name: str, function: ast.FunctionDef) -> str:
    if any(ast.unparse(one) == "property" for one in function.decorator_list):
        return f"{name}: {ast.unparse(function.returns or ast.Constant(None))}"
    arguments = copy.deepcopy(function.args)
    arguments.posonlyargs = [one for one in arguments.posonlyargs if one.arg != "self"]
    arguments.args = [one for one in arguments.args if one.arg != "self"]
    result = "" if function.returns is None else f" -> {ast.unparse(function.returns)}".removesuffix(" -> None")
    return wrapped(f"{name}({ast.unparse(arguments)}){result}")


def members(kind: ast.ClassDef, known: dict[str, Definition]) -> list[ast.stmt]:
    """Those of its bases come first."""
    bases = [known.get(ast.unparse(base)) for base in kind.bases]
    return [one for base in bases if isinstance(base, ast.ClassDef) for one in members(base, known)] + kind.body


def entry(name: str, node: Definition, known: dict[str, Definition]) -> Iterator[str]:
    if isinstance(node, ast.FunctionDef):
        yield from (f"### `{name}`", code("python", signature(name, node)), ast.get_docstring(node) or "")
        return
    body = members(node, known)
    methods = {one.name: one for one in body if isinstance(one, ast.FunctionDef)}
    shown = [signature(name, methods["__init__"])] if "__init__" in methods else []
    shown = [text for text in shown if "_core." not in text]  # Only the package makes such objects.
    shown += [ast.unparse(one) for one in body if isinstance(one, ast.AnnAssign) and ast.unparse(one)[0] != "_"]
    yield from (f"## `{name}`", code("python", *shown) if shown else "", ast.get_docstring(node) or "")
    for method, function in methods.items():
        if method == "__init__":
            yield ast.get_docstring(function) or ""
        elif not method.startswith("_"):
            yield from entry(f"{name}.{method}", function, known)


def page() -> str:
    modules = sorted(path.name for path in PACKAGE.glob("_*.py") if path.name != "_layers.py")
    known = {name: node for module in modules for name, node in definitions_in(module).items()}
    body = ast.parse((PACKAGE / "__init__.py").read_text("utf-8")).body
    public = {
        alias.name: definitions_in(f"{node.module}.py")[alias.name]
        for node in body
        if isinstance(node, ast.ImportFrom) and node.module not in (None, "_layers")
        for alias in node.names
    }
    public |= {name: known[name] for name in RESULTS}
    names = sorted(public, key=lambda name: (name != "Network", name))
    parts = [part for name in names if name[0].isupper() for part in entry(name, public[name], known)]
    parts += [
        "## Functions",
        *(part for name in names if name[0].islower() for part in entry(name, public[name], known)),
    ]
    introduction = (
        "These names are in the package `neurtran`. [Python](../python.md) is the introduction.\n"
        "[The layer reference](../layer_reference.md) has the layers, and [Expressions](../expressions.md) the\n"
        "functions of `neurtran.expressions`.\n\n"
        "`Array` is an array of NumPy, PyTorch or CuPy. `Arrays` is one of those, a tuple of them, or a dict by name.\n"
        "A `LossFunction` takes the outputs and the targets, and returns each sample's loss and its gradient."
    )
    return page_of("python/neurtran", "Python reference", introduction, parts)
