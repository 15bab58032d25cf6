"""The reference for C and C++: the declarations in the public headers, each with its comment."""

import re
import textwrap
from collections.abc import Iterator

from .markdown import code, page_of, wrapped
from .table import ROOT

HEADERS = "network training layer_graph expressions optimizers pooling cells view description outline files"
HEADERS += " table_options weight_options devices settings error mpi"
NOISE = r"NEURTRAN_API |\[\[nodiscard\]\] |^inline |^constexpr (?=\S+ \w+\()| *// NOLINT.*"


def statements(text: str) -> Iterator[str]:
    """Comments, and whole declarations with their bodies. clang-format has started each on a line of its own."""
    lines: list[str] = []
    depth = 0
    for line in textwrap.dedent(text).splitlines():
        bare = re.sub(r'"[^"]*"|//.*', "", line).strip()
        if not lines and not bare:
            yield line.strip()
            continue
        lines.append(line)
        depth += sum(map(bare.count, "{(")) - sum(map(bare.count, "})"))
        if depth == 0 and bare.endswith((";", "}")):
            yield textwrap.dedent("\n".join(lines))
            lines = []


def without_body(declaration: str) -> str:
    """A function's signature, on as few lines as it needs. A type stays as it is."""
    declaration = re.sub(NOISE, "", declaration, flags=re.M)
    if re.match(r"(typedef )?(struct|enum)\b", declaration) or "(" not in re.sub("//.*", "", declaration):
        return declaration
    depth = 0
    for place, letter in enumerate(declaration):
        depth += (letter == "(") - (letter == ")")
        if depth == 0 and "(" in declaration[:place] and re.match(r"\{|: ", declaration[place:]):
            declaration = declaration[:place].rstrip() + ";"
            break
    return wrapped(declaration)


def entries(text: str, language: str) -> Iterator[str]:
    """Declarations that follow each other share their comment."""
    comment: list[str] = []
    declarations: list[str] = []
    for one in [*statements(text), ""]:
        if declarations and (not one or one.startswith("///")):
            yield from (code(language, *declarations), "\n".join(comment))
            comment, declarations = [], []
        if one.startswith("//"):
            comment += [] if "NOLINT" in one else [one.lstrip("/").removeprefix(" ")]
        elif not one:
            yield "\n".join(comment)
            comment = []
        elif found := re.match(r"class (?:NEURTRAN_API )?(\w+).*\{\n", one):
            yield from (f"### {found[1]}", "\n".join(comment))
            comment = []
            public = re.search(r"^ public:\n(.*?)^( pr\w+:|\};)", one, re.M | re.S)
            yield from entries(public[1] if public else "", language)
        elif not re.match(r"friend |namespace |class \w+;|struct \w+;|(virtual )?~|.*= (delete|default);", one):
            declarations.append(without_body(one))


def header(name: str, language: str) -> list[str]:
    text = (ROOT / "include/neurtran" / name).read_text("utf-8")
    text = re.sub(
        r"^#ifdef __cplusplus\n.*\n#endif\n|^#.*\n|^namespace neurtran \{|^\}  // namespace neurtran$",
        "",
        text,
        flags=re.M,
    )
    text = re.sub(r"(?:^// [^\n]*\n)*^namespace detail \{.*?// namespace detail", "", text, flags=re.M | re.S)
    return [f"## `{name}`", *entries(text, language)]


def cpp_page() -> str:
    introduction = (
        "Everything is in the namespace `neurtran`, and `<neurtran/neurtran.hpp>` includes all but `mpi.hpp`.\n"
        "[C++ and C](../cpp.md) is the introduction, and [the layer reference](../layer_reference.md) has the layers."
    )
    parts = [part for name in HEADERS.split() for part in header(f"{name}.hpp", "cpp")]
    return page_of("include/neurtran", "C++ reference", introduction, parts)


def c_page() -> str:
    introduction = "[C++ and C](../cpp.md) is the introduction. The calls mean what [those of C++](cpp.md) do."
    return page_of("include/neurtran", "C reference", introduction, header("neurtran.h", "c") + header("mpi.h", "c"))
