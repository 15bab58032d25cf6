#include "io/torch/exported_graph.hpp"

#include <algorithm>
#include <utility>

#include "io/files.hpp"
#include "io/torch/script_model.hpp"

namespace neurtran::io::torch {
namespace {

constexpr int max_graph_depth = 32;

/// `name`, if it is a row of identifiers with dots between.
std::string as_identifiers(std::string_view name) {
  const auto is_letter = [](char one) {
    return (one >= 'a' && one <= 'z') || (one >= 'A' && one <= 'Z') || (one >= '0' && one <= '9') || one == '_' ||
           one == '.';
  };
  if (name.empty() || !std::ranges::all_of(name, is_letter))
    bad_file("an operator or its argument has the name ", Quoted{name});
  return std::string(name);
}

std::string callee_for(std::string_view target) {
  constexpr std::string_view library = "torch.ops.";
  if (target.starts_with(library)) {  // The last part names an overload, which the arguments tell too.
    const std::string_view name = target.substr(library.size());
    return "ops." + as_identifiers(name.substr(0, name.find('.', name.find('.') + 1)));
  }
  return "torch." + as_identifiers(target.substr(target.rfind('.') + 1));  // It is one of Python's, on sizes.
}

/// The stack has "key,path,class" for each module around the node, with semicolons between.
std::string label_for(const Json& node) {
  std::string_view module = node["metadata"]["nn_module_stack"].text_or("");
  module.remove_prefix(module.rfind(';') + 1);
  module.remove_prefix(module.find(',') + 1);
  module = module.substr(0, module.find(','));
  const std::vector<Json> outputs = node["outputs"].items();
  const Json name = node["name"].otherwise(outputs.empty() ? Json() : outputs[0]["as_tensor"]["name"]);
  return Text::of("  # ", name.is_null() ? Text::of("a node") : Text::of("the node ", Quoted{name.text()}),
                  module.empty() ? Text() : Text::of(" of the module ", Quoted{module}), "\n")
      .str();
}

std::string joined_terms(std::span<const std::string> terms) {
  std::string text;
  for (const std::string& term : terms) text += term + ", ";
  return text;
}

}  // namespace

script::Type exported_type(const Json& number) {
  constexpr std::int64_t bfloat16 = 13;
  const std::int64_t code = number.integer();
  if (code < 1 || code > bfloat16) unsupported("it has a tensor of the element type number ", code);
  return code == bfloat16 ? script::Type::bfloat16 : static_cast<script::Type>(code - 1);
}

Json only_member(const Json& choice) {
  const std::vector<Json> members = choice.members();
  if (members.size() != 1) bad_file(Quoted{choice.key()}, " must have one entry, but has ", members.size());
  return members[0];
}

ExportedGraph::ExportedGraph(Json graph, std::string& functions, int depth)
    : graph_(std::move(graph)), functions_(functions), depth_(depth) {
  if (depth > max_graph_depth) unsupported("its graphs can lie at most ", max_graph_depth, " deep");
}

std::string ExportedGraph::define(const Json& argument) {
  const Json value = only_member(argument);
  const auto variable_for = [&](const Json& named) {
    const std::string made = "v" + std::to_string(count_++);
    if (const Json name = named["name"].otherwise(named["as_name"]); !name.is_null())
      variables_[std::string(name.text())] = made;
    return made;
  };
  if (!value.is_list() || value.items().empty()) return variable_for(value);
  std::string targets;
  for (const Json& item : value.items()) targets += variable_for(item["as_tensor"].otherwise(item)) + ", ";
  return "(" + targets + ")";
}

std::string ExportedGraph::variable(const Json& name) const {
  const auto found = variables_.find(name.text());
  if (found == variables_.end()) bad_file("no earlier node computes ", Quoted{name.text()});
  return found->second;
}

std::string ExportedGraph::term_for(const Json& argument) {
  const Json value = only_member(argument);
  return term_of_kind(value.key(), value);
}

// A kind for a list is that of its items with an s, but for a few.
std::string ExportedGraph::term_of_kind(std::string_view kind, const Json& value) {
  if (value.is_list()) {
    const std::string_view inner = kind == "as_nested_tensors" ? "as_tensors"
                                   : kind == "as_int_lists"    ? "as_ints"
                                   : kind == "as_float_lists"  ? "as_floats"
                                                               : kind.substr(0, kind.size() - 1);
    std::string items;
    for (const Json& item : value.items()) items += term_of_kind(inner, item) + ", ";
    return "[" + items + "]";
  }
  if (kind == "as_tensor") return variable(value["name"]);
  if (kind == "as_name") return variable(value);
  if (kind.starts_with("as_sym_") || kind == "as_optional_tensor") return term_for(value);
  if (kind == "as_int") return std::to_string(value.integer());
  if (kind == "as_bool") return value.flag_or(false) ? "True" : "False";
  if (kind == "as_float") {
    if (!value.is_text()) return real_literal(value.real());
    return value.text() == "Infinity" ? "inf" : value.text() == "-Infinity" ? "-inf" : "nan";
  }
  if (kind == "as_complex")
    return term_of_kind("as_float", value["real"]) + " + 1j * " + term_of_kind("as_float", value["imag"]);
  if (kind == "as_string") return script::text_literal(value.text());
  if (kind == "as_scalar_type") return std::to_string(static_cast<int>(exported_type(value)));
  if (kind == "as_device") return "\"cpu\"";
  if (kind == "as_none" || kind == "as_layout") return "None";
  // Only the two formats with the channels last matter, and these have TorchScript's numbers.
  if (kind == "as_memory_format") return Range{2, 4}.contains(value.integer()) ? "2" : "None";
  return kind == "as_graph" ? function_for(value["graph"]) : "neurtran.unreadable()";
}

std::string ExportedGraph::function_for(const Json& graph) {
  ExportedGraph inner(graph, functions_, depth_ + 1);
  std::string text = "(";
  for (const Json& argument : graph["inputs"].items()) text += inner.define(argument) + ", ";
  text += "):\n" + inner.statements() + "  return (";
  for (const Json& result : graph["outputs"].items()) text += inner.term_for(result) + ", ";
  const std::string name = "graph_" + std::to_string(functions_.size());
  functions_ += "def " + name + text + ")\n";
  return name;
}

// Each of these takes graphs, and gives a tuple.
std::string ExportedGraph::higher_order(std::string_view name, const std::vector<std::string>& arguments,
                                        const std::string& targets, const std::string& label) {
  const auto call = [&](std::size_t graph, std::size_t first) {
    return "  " + targets + " = " + arguments[graph] + "(" + joined_terms(std::span(arguments).subspan(first)) + ")" +
           label;
  };
  const auto unpacked = [&](std::size_t list) {
    return arguments[list].starts_with('[') ? arguments[list].substr(1, arguments[list].size() - 2) : "";
  };
  if (name == "wrap_with_set_grad_enabled" && arguments.size() >= 2)
    return "  mode = torch.set_grad_enabled(" + arguments[0] + ")\n" + call(1, 2) + "  torch.set_grad_enabled(mode)\n";
  if (name == "wrap_with_autocast" && arguments.size() >= 5) return call(4, 5);
  if (name == "invoke_subgraph" && arguments.size() >= 2) return call(0, 2);
  if ((name == "tag_activation_checkpoint" || name == "wrap") && !arguments.empty()) return call(0, 1);
  if (name == "cond" && arguments.size() == 4) {
    const auto side = [&](std::size_t graph) {
      return "    " + targets + " = " + arguments[graph] + "(" + unpacked(3) + ")" + label;
    };
    return "  if bool(" + arguments[0] + "):\n" + side(1) + "  else:\n" + side(2);
  }
  if (name == "while_loop" && arguments.size() == 4) {
    const std::string operands = targets.substr(1, targets.size() - 2) + unpacked(3);
    return "  " + targets + " = " + arguments[2] + label + "  while bool(" + arguments[0] + "(" + operands +
           ")[0]):\n    " + targets + " = " + arguments[1] + "(" + operands + ")" + label;
  }
  return "  " + targets + " = ops.higher_order." + as_identifiers(name) + "()" + label;
}

std::string ExportedGraph::statement_for(const Json& node) {
  constexpr std::int64_t by_keyword = 2;
  constexpr std::string_view higher = "torch.ops.higher_order.";
  const std::string_view target = node["target"].text();
  std::vector<std::string> arguments;
  for (const Json& input : node["inputs"].items()) {
    const bool is_keyword = input["kind"].integer() == by_keyword;
    if (is_keyword && target.starts_with(higher)) continue;
    arguments.push_back((is_keyword ? as_identifiers(input["name"].text()) + "=" : "") + term_for(input["arg"]));
  }
  std::vector<std::string> targets;
  for (const Json& output : node["outputs"].items()) targets.push_back(define(output));
  const std::string tuple = "(" + joined_terms(targets) + ")";
  if (target.starts_with(higher)) return higher_order(target.substr(higher.size()), arguments, tuple, label_for(node));
  return "  " + (targets.empty() ? "" : (targets.size() == 1 ? targets[0] : tuple) + " = ") + callee_for(target) + "(" +
         joined_terms(arguments) + ")" + label_for(node);
}

std::string ExportedGraph::statements() {
  std::string text;
  for (const Json& node : graph_["nodes"].items()) text += statement_for(node);
  return text;
}

}  // namespace neurtran::io::torch
