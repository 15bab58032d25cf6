#include "io/onnx/flatten.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "base/attributes.hpp"
#include "io/files.hpp"
#include "nn/build/control_flow.hpp"

namespace neurtran::io::onnx {
namespace {

using ValueNames = std::vector<std::string_view>;

/// What the names in a graph or in a function stand for.
struct Scope {
  const Scope* outer = nullptr;  ///< A graph sees the names around it, and a function does not.
  const Node* call = nullptr;    ///< Its attributes are those to which the nodes of a function refer.
  std::string prefix;            ///< It goes before the names of the nodes.
  int depth = 0;
  std::map<std::string_view, std::string_view> names{};  // NOLINT(readability-redundant-member-init): may be left out.
};

template <class Map>
void copy_entry(const Map& from, std::string_view key, Map& to, std::string_view new_key) {
  if (const auto found = from.find(key); found != from.end())
    to.insert_or_assign(typename Map::key_type(new_key), found->second);
}

void copy_attribute(const Node& from, std::string_view name, Node& to, std::string_view new_name) {
  copy_entry(from.attributes, name, to.attributes, new_name);
  copy_entry(from.tensors, name, to.tensors, new_name);
  copy_entry(from.graphs, name, to.graphs, new_name);
}

class Flattener {
 public:
  explicit Flattener(File& file) : file_(file) {
    for (const auto& entry : file.constants) taken_.insert(entry.first);
    for (const ValueInfo& input : file.inputs) taken_.insert(input.name);
    for (const Node& node : file.nodes) taken_.insert(node.outputs.begin(), node.outputs.end());
    Scope top;
    for (const std::string_view name : taken_) top.names.emplace(name, name);
    add_all(std::exchange(file.nodes, {}), top);
  }

 private:
  std::string_view kept(std::string text) { return file_.made_names.emplace_back(std::move(text)); }

  /// `name`, or something like it if that is taken.
  std::string_view fresh(std::string_view name) {
    while (!taken_.insert(name).second) name = kept(Text::of(name, " (", taken_.size(), ")").str());
    return name;
  }

  static std::string_view meaning_of(std::string_view name, const Scope& scope) {
    for (const Scope* level = &scope; level != nullptr && !name.empty(); level = level->outer) {
      if (const auto found = level->names.find(name); found != level->names.end()) return found->second;
    }
    if (!name.empty()) bad_file("no earlier node computes ", Quoted{name});
    return name;
  }

  std::string_view define(std::string_view name, Scope& scope) {
    if (name.empty()) return name;
    const auto [entry, is_new] = scope.names.try_emplace(name);
    if (is_new) entry->second = fresh(name);
    return entry->second;
  }

  void emit(Node node) {
    if (node.outputs.size() == 1 && !node.inputs.empty() && node.op_type == "Identity")
      originals_.emplace(node.outputs[0], original(node.inputs[0]));
    if (node.op_type == "Constant" && node.outputs.size() == 1 && node.tensors.contains("value") &&
        is_true(node.tensors.at("value")))
      truths_.insert(node.outputs[0]);
    file_.nodes.push_back(std::move(node));
  }

  void mark(const Node& control, std::string_view kind, ValueNames inputs, ValueNames outputs,
            Attributes attributes = {}) {
    if (outputs.empty()) outputs.push_back(fresh(control.label()));
    file_.nodes.push_back({.name = control.label(),
                           .op_type = kind,
                           .inputs = std::move(inputs),
                           .outputs = std::move(outputs),
                           .own_attributes = std::move(attributes),
                           .is_marker = true});
  }

  static bool is_true(const Tensor& tensor) {
    return tensor.element_type == bool_type && is_one_number(tensor) &&
           (tensor.raw_data == "\x01" || tensor.integers == std::vector<std::int64_t>{1});
  }

  [[nodiscard]] std::string_view original(std::string_view name) const {
    const auto found = originals_.find(name);
    return found == originals_.end() ? name : found->second;
  }

  [[nodiscard]] bool is_always_true(std::string_view name) const {
    const auto constant = file_.constants.find(original(name));
    return truths_.contains(original(name)) || (constant != file_.constants.end() && is_true(constant->second));
  }

  void add_all(const std::vector<Node>& nodes, Scope& scope) {
    if (scope.depth > max_control_depth)
      unsupported("graphs and functions can nest at most ", max_control_depth, " deep");
    for (const Node& node : nodes) in_context([&] { add(node, scope); }, "node ", Quoted{node.label()});
  }

  void add(Node node, Scope& scope) {
    if (++visited_ > 2 * max_layers || file_.nodes.size() > max_layers)
      unsupported("a model can have at most ", max_layers, " nodes and constants");
    for (std::string_view& name : node.inputs) name = meaning_of(name, scope);
    for (std::string_view& name : node.outputs) name = define(name, scope);
    if (!scope.prefix.empty() && !node.name.empty()) node.name = kept(scope.prefix + std::string(node.name));
    for (const auto& [name, referred] : std::exchange(node.references, {})) {
      if (scope.call == nullptr) bad_file("its attribute ", Quoted{name}, " refers to that of no function");
      copy_attribute(*scope.call, referred, node, name);
    }
    if (const auto found = file_.functions.find({node.domain, node.op_type, node.overload});
        found != file_.functions.end())
      return add_call(node, found->second, scope);
    if (node.is_standard() && node.op_type == "If") return add_if(node, scope);
    if (node.is_standard() && (node.op_type == "Loop" || node.op_type == "Scan")) return add_loop(node, scope);
    emit(std::move(node));
  }

  void add_call(const Node& given, const LocalFunction& function, const Scope& around) {
    const Node& formal = function.signature;
    if (given.inputs.size() > formal.inputs.size() || given.outputs.size() > formal.outputs.size())
      bad_file("it has more inputs or outputs than its function");
    Node call = formal;  // With the default values of the attributes.
    for (const auto& entry : given.attributes) copy_attribute(given, entry.first, call, entry.first);
    Scope scope{.call = &call, .prefix = std::string(given.label()) + "/", .depth = around.depth + 1};
    for (std::size_t i = 0; i < formal.inputs.size(); ++i)
      scope.names.emplace(formal.inputs[i], i < given.inputs.size() ? given.inputs[i] : "");
    for (std::size_t i = 0; i < given.outputs.size(); ++i) {
      if (!given.outputs[i].empty()) scope.names.emplace(formal.outputs[i], given.outputs[i]);
    }
    add_all(function.nodes, scope);
    for (std::size_t i = 0; i < given.outputs.size(); ++i) {
      if (given.outputs[i].empty() || meaning_of(formal.outputs[i], scope) == given.outputs[i]) continue;
      emit({.op_type = "Identity", .inputs = {meaning_of(formal.outputs[i], scope)}, .outputs = {given.outputs[i]}});
    }
  }

  static const Graph& graph_of(const Node& node, std::string_view name) {
    const auto found = node.graphs.find(name);
    if (found == node.graphs.end()) bad_file("it has no graph ", name);
    return *found->second;
  }

  static Scope within(const Scope& around) { return {&around, around.call, around.prefix, around.depth + 1}; }

  /// Adds the nodes of a graph whose inputs are in `scope`, and gives its outputs.
  ValueNames add_graph(const Graph& graph, Scope& scope) {
    for (auto [name, tensor] : graph.constants) {
      tensor.name = define(name, scope);
      file_.constants.emplace(std::string_view(tensor.name), std::move(tensor));
    }
    add_all(graph.nodes, scope);
    ValueNames outputs;
    for (const ValueInfo& output : graph.outputs) outputs.push_back(meaning_of(output.name, scope));
    return outputs;
  }

  void add_if(const Node& node, const Scope& around) {
    if (node.inputs.size() != 1) bad_file("it must have one input");
    ValueNames results = node.inputs;
    for (const auto& [marker, name] : {std::pair("IfStart", "then_branch"), std::pair("IfElse", "else_branch")}) {
      mark(node, marker, node.inputs, {});
      Scope scope = within(around);
      const ValueNames outputs = add_graph(graph_of(node, name), scope);
      if (outputs.size() != node.outputs.size()) bad_file("its ", name, " has ", outputs.size(), " outputs");
      results.insert(results.end(), outputs.begin(), outputs.end());
    }
    mark(node, "IfEnd", results, node.outputs);
  }

  void add_loop(const Node& node, const Scope& around) {
    const bool is_scan = node.op_type == "Scan";
    if (is_scan && file_.opset < 9) unsupported("a Scan must have at least the opset 9");
    const Graph& body = graph_of(node, "body");
    Scope scope = within(around);
    ValueNames inputs(is_scan ? 2 : 0);
    ValueNames arguments;
    while (arguments.size() < inputs.size()) arguments.push_back(fresh(node.label()));
    inputs.insert(inputs.end(), node.inputs.begin(), node.inputs.end());
    inputs.resize(std::max<std::size_t>(2, inputs.size()));
    for (const ValueInfo& input : body.inputs) arguments.push_back(define(input.name, scope));
    if (arguments.size() != inputs.size()) bad_file("its body has ", body.inputs.size(), " inputs");
    const auto ways = [&](const std::string& side) {
      Attributes own;
      for (const std::string name : {"axes", "directions"}) copy_entry(node.attributes, side + name, own, name);
      return own;
    };
    Attributes start = ways("scan_input_");
    if (is_scan) start["sequences"] = required(read_integer(node.attributes, "num_scan_inputs"), "num_scan_inputs");
    mark(node, "LoopStart", inputs, arguments, std::move(start));

    ValueNames results = add_graph(body, scope);
    if (is_scan) results.insert(results.begin(), "");
    if (results.size() < node.outputs.size() + 1) bad_file("its body has ", body.outputs.size(), " outputs");
    if (original(results[0]) == arguments[1] || is_always_true(results[0])) results[0] = "";
    if (inputs[1].empty() && !results[0].empty())
      unsupported("runtimes disagree on whether its body's condition counts, since it has no first one; give it true");
    mark(node, "LoopEnd", results, node.outputs, ways("scan_output_"));
  }

  File& file_;
  std::set<std::string_view> taken_;
  std::map<std::string_view, std::string_view> originals_;  ///< Of the results of Identity nodes.
  std::set<std::string_view> truths_;                       ///< The results of Constant nodes that hold true.
  std::size_t visited_ = 0;
};

}  // namespace

void flatten(File& file) {
  const auto is_plain = [](const Node& node) { return node.graphs.empty() && node.references.empty(); };
  if (!file.functions.empty() || !std::ranges::all_of(file.nodes, is_plain)) const Flattener flattener(file);
}

}  // namespace neurtran::io::onnx
