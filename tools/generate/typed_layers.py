"""The struct of each kind of layer, and the core's rows for them."""

import json

from .table import NOTICE, Kind, Option, Table, snake_case

TYPES = {
    "integer": "std::int64_t",
    "integers": "IntegerList",
    "list": "std::vector<std::int64_t>",
    "real": "double",
    "reals": "std::vector<double>",
    "flag": "bool",
    "text": "std::string_view",
}


def enumeration(name: str, words: list[str]) -> str:
    return f"enum class {name} : std::uint8_t {{{', '.join(map(snake_case, words))}}};"


def member(option: Option) -> str:
    if option.choices:
        name = option.member.title().replace("_", "")
        return f"{enumeration(name, option.choices.split())}\n{name} {option.member}{{}};"
    if option.default is not None:
        return f"{TYPES[option.type]} {option.member} = {json.dumps(option.default)}{'F' * option.float32};"
    if option.required:
        return f"{TYPES[option.type]} {option.member}{'{}' * (option.type in ('integer', 'real', 'flag'))};"
    return f"std::optional<{TYPES[option.type]}> {option.member};"


def visit(option: Option, owner: str = "") -> str:
    fields = {"name": option.name, "in_onnx": option.onnx or None, "is_required": option.required or None}
    fields |= {bound: getattr(option, bound) for bound in ("least", "above", "most", "below")}
    rule = ", ".join(f".{name} = {json.dumps(value)}" for name, value in fields.items() if value is not None)
    choices = f", {{{', '.join(map(json.dumps, option.choices.split()))}}}" if option.choices else ""
    return f"each({{{rule}}}, {owner}{option.member}{choices});"


def struct(table: Table, kind: Kind) -> list[str]:
    groups = [table.groups[name] for name in kind.all_groups()]
    bases = dict.fromkeys(["TypedLayer", *(group.struct for group in groups if group.struct)])
    lines = ["", f"struct {kind.struct} final : {', '.join(bases)} {{"]
    if kind.is_family:
        names = ", ".join(map(json.dumps, kind.operators))
        lines += [enumeration("Operator", list(kind.operators)), f"static constexpr std::array names{{{names}}};"]
        lines.append("Operator op{};")
    lines += [member(option) for group in groups if not group.struct for option in group.options]
    lines += map(member, kind.options)
    if groups or kind.options:
        lines.append("void describe(OptionVisitor& each) override;")
    if kind.entry.get("has_builder", True):
        lines.append("Value build(LayerContext& context) const override;")
    return [*lines, "};"]


def header(table: Table) -> str:
    lines = [f"// {NOTICE}", "#pragma once", ""]
    lines += [f"#include <{name}>" for name in ("array", "cstdint", "optional", "string_view", "vector")]
    lines += ["", '#include "nn/layers/typed_layer.hpp"', "", "namespace neurtran::layers {"]
    for name in sorted({group.struct for group in table.groups.values()} - {"", "TypedLayer"}):
        options = [option for group in table.groups.values() if group.struct == name for option in group.options]
        lines += ["", f"struct {name} {{", *map(member, options), "};"]
    lines += [line for kind in table.kinds for line in struct(table, kind)]
    return "\n".join([*lines, "", "}  // namespace neurtran::layers", ""])


def description(kind: Kind) -> list[str]:
    lines = []
    for group in kind.all_groups():
        takers = [name for name, groups in kind.operators.items() if group in groups]
        condition = " || ".join(f"op == Operator::{snake_case(name)}" for name in takers)
        lines.append(f"{f'if ({condition}) ' * bool(takers)}describe_{group}(each, *this);")
    lines += map(visit, kind.options)
    return ["", f"void {kind.struct}::describe(OptionVisitor& each) {{", *lines, "}"] if lines else []


def row(kind: Kind, operator: str, variant: int) -> str:
    slots = ", ".join(
        "{"
        + ", ".join([f'"{name}"', *(a + b for a, b in zip(("Slot::", "AttributeRule::"), rest, strict=False))])
        + "}"
        for name, *rest in kind.operands(operator)
    )
    traits = " | ".join(kind.traits(operator)) or "0"
    return f'{{"{operator}", create<layers::{kind.struct}>, {variant}, {{{slots}}}, {traits}}},'


def source(table: Table) -> str:
    lines = [f"// {NOTICE}", '#include "nn/layers/table.hpp"', "", '#include "nn/layers/layer_kind.hpp"']
    lines += ["", "namespace neurtran {", "namespace {"]
    for name, group in table.groups.items():
        lines += ["", f"void describe_{name}(OptionVisitor& each, auto& layer) {{"]
        lines += [*(visit(option, "layer.") for option in group.options), "}"]
    lines += ["", "}  // namespace", ""]
    lines += ["void TypedLayer::describe_shared(OptionVisitor& each) { describe_common(each, *this); }"]
    lines += ["", "namespace layers {", *(line for kind in table.kinds for line in description(kind))]
    lines += ["", "}  // namespace layers", "", "std::vector<LayerKind> table_rows() {"]
    lines += ["using enum LayerKind::Trait;", "return {"]
    lines += [row(kind, operator, i) for kind in table.kinds for i, operator in enumerate(kind.operators)]
    return "\n".join([*lines, "};", "}", "", "}  // namespace neurtran", ""])
