// PyTorch's default exporter describes the module in metadata:
//
//   graph        graph_signature   p_fc_weight: PARAMETER target='fc.weight'        (a line for each array)
//   initialiser  InputSpec.kind    PARAMETER                                        (if it is as the module had it)
//   initialiser  folded_from       ['fc.weight', 'mask']                            (if the optimiser computed it)
//   node         fx_node           %linear : ... (args = (%x, %p_fc_weight), ...)   (the call that it comes from)
//
// The optimiser also merges equal arrays and drops neutral ones, with no note. Then a call names another parameter
// than its node takes.
#include <algorithm>
#include <set>
#include <vector>

#include "base/attributes.hpp"
#include "io/onnx/torch_roles.hpp"
#include "io/onnx/uses.hpp"
#include "nn/model/unsettled.hpp"
#include "ops/shaping.hpp"

namespace neurtran::io::onnx {
namespace {

constexpr std::string_view signature_key = "pkg.torch.export.ExportedProgram.graph_signature";
constexpr std::string_view kind_key = "pkg.torch.export.graph_signature.InputSpec.kind";
constexpr std::string_view folded_key = "pkg.onnxscript.optimizer.folded_from";
constexpr std::string_view call_key = "pkg.torch.onnx.fx_node";
constexpr std::string_view rule_key = "pkg.onnxscript.rewriter.rule_name";

using Words = std::vector<std::string_view>;

/// Each stretch of `text` that follows an `opener`, up to one of the `closers`.
Words enclosed(std::string_view text, char opener, std::string_view closers) {
  Words found;
  for (std::size_t at = text.find(opener); at != std::string_view::npos; at = text.find(opener)) {
    text.remove_prefix(at + 1);
    found.push_back(text.substr(0, text.find_first_of(closers)));
    text.remove_prefix(std::min(text.size(), found.back().size() + (opener == '\n' ? 0 : 1)));
  }
  return found;
}

/// The exporter calls a result after its ATen operator, and the steps within an operator "val".
bool is_inner_value(std::string_view name) { return unnumbered(name) == "val"; }
bool is_rearrangement(std::string_view name) {
  return is_one_of(unnumbered(name), {"alias", "clone", "flatten", "flip", "numpy_t", "permute", "reshape", "select",
                                      "slice", "squeeze", "t", "transpose", "unsqueeze", "view", "_unsafe_view"});
}

class SignatureReader {
 public:
  explicit SignatureReader(File& file) : file_(file) {
    for (const std::string_view line : enclosed(entry_of(file.metadata, signature_key), '\n', "\n")) {
      const std::string_view name = line.substr(0, line.find(':'));
      if (line.ends_with(": USER_OUTPUT")) named_.insert(name);
      const Words target = enclosed(line, '\'', "'");
      if (target.empty()) continue;
      targets_[name] = target[0];
      (line.substr(name.size()).starts_with(": PARAMETER") ? parameters_ : buffers_).insert(target[0]);
    }
    for (const Node& node : file.nodes) {
      Words& arguments = arguments_[&node] = enclosed(entry_of(node.metadata, call_key), '%', " ,)]}");
      if (arguments.empty()) continue;
      computed_.insert(arguments[0]);
      arguments.erase(arguments.begin());
      for (std::string_view& name : arguments) {
        if (const auto found = targets_.find(name); found != targets_.end()) name = found->second;
        named_.insert(name);
      }
    }
  }

  Roles read() {
    find_holders(Uses(file_));
    restore_biases();
    const Uses uses(file_);
    for (const auto& [name, all] : uses.differentiable()) {
      const Role role = role_of(name, all, uses.as_weight(name) != nullptr);
      roles_[name] = role;
      if (role.unsettled.empty() && (role.kind == Role::constant || !held_[name].empty())) continue;
      for (const Use& use : all) accounted_.insert(arguments_.at(use.node).begin(), arguments_.at(use.node).end());
    }
    add_dropped();
    return roles_;
  }

 private:
  [[nodiscard]] std::string_view note(std::string_view name, std::string_view key) const {
    return entry_of(file_.constants.at(name).metadata, key);
  }
  [[nodiscard]] Words sources_of(std::string_view name) const { return enclosed(note(name, folded_key), '\'', "'"); }
  [[nodiscard]] std::ptrdiff_t times_named(const Use& use, std::string_view name) const {
    return std::ranges::count(arguments_.at(use.node), name);
  }
  [[nodiscard]] bool is_missing(std::string_view name) const {
    return parameters_.contains(name) && !holders_.contains(name);
  }
  [[nodiscard]] bool lacks_parameter(const Use& use) const {
    return std::ranges::any_of(arguments_.at(use.node), [&](std::string_view name) { return is_missing(name); });
  }

  /// Notes which parameters each initialiser holds.
  void find_holders(const Uses& uses) {
    for (const auto& [name, all] : uses.differentiable()) {
      Words sources = sources_of(name);
      has_sources_ = has_sources_ || !sources.empty();
      if (!note(name, kind_key).empty() || times_named(all[0], name) > 0) sources.push_back(name);
      computed_.insert(sources.begin(), sources.end());
      for (const std::string_view source : sources) {
        if (!parameters_.contains(source)) continue;
        held_[name].push_back(source);
        ++holders_[source];
      }
    }
    for (const auto& [name, tensor] : file_.constants) {
      if (!tensor.original.empty()) aliases_[tensor.original].push_back(name);
    }
  }

  void restore_biases() {
    for (Node& node : file_.nodes) {
      Words absent = arguments_.at(&node);
      std::erase_if(absent, [&](std::string_view name) { return !is_missing(name) || file_.constants.contains(name); });
      if (!entry_of(node.metadata, rule_key).starts_with("RemoveOptionalBias") || node.inputs.size() != 2 ||
          absent.size() != 1 || !file_.constants.contains(node.inputs[1]))
        continue;
      const std::vector<std::int64_t>& dims = file_.constants.at(node.inputs[1]).dims;
      if (dims.size() < 2) continue;
      const bool has_outputs_first = node.op_type == "Conv" || read_integer(node.attributes, "transB") == 1;
      const std::int64_t size =
          has_outputs_first ? dims[0] : checked_product(dims[1], read_integer(node.attributes, "group").value_or(1));
      if (size < 1 || size > ops::max_known_elements) continue;
      node.inputs.push_back(absent[0]);
      zeros_[absent[0]] = size;
    }
    for (const auto& [name, size] : zeros_) {
      add_zeros(name, size);
      held_[name] = {name};
      holders_[name] = 1;
    }
  }

  void add_zeros(std::string_view name, std::int64_t size) {
    file_.constants[name] = {.element_type = float32_type,
                             .dims = {size},
                             .reals = std::vector<double>(static_cast<std::size_t>(size)),
                             .is_initializer = true};
  }

  /// Whether the node's call names this array, or all the parameters in it, as often as the node takes it.
  [[nodiscard]] bool is_meant(std::string_view name, const Use& use) {
    const std::ptrdiff_t taken = std::ranges::count(use.node->inputs, name);
    const auto is_named = [&](std::string_view one) { return times_named(use, one) >= taken; };
    Words steps = sources_of(name);
    std::erase_if(steps, [](std::string_view step) { return !is_rearrangement(step); });
    return is_named(name) || std::ranges::any_of(steps, is_named) || std::ranges::any_of(aliases_[name], is_named) ||
           (!held_[name].empty() && std::ranges::all_of(held_[name], is_named));
  }

  /// Whether a computed array has only the elements of its parameters, each once.
  [[nodiscard]] bool is_only_rearranged(std::string_view name, const Use& use, bool is_weight) {
    const Words& held = held_[name];
    if (is_inner_value(name) && is_weight &&
        std::ranges::all_of(held, [&](std::string_view one) { return times_named(use, one) > 0; }))
      return true;
    const auto is_harmless = [&](std::string_view step) {
      return parameters_.contains(step) ||
             (!buffers_.contains(step) && (is_inner_value(step) || is_rearrangement(step)));
    };
    return held.size() == 1 && (is_rearrangement(name) || (is_inner_value(name) && is_weight)) &&
           std::ranges::all_of(sources_of(name), is_harmless);
  }

  [[nodiscard]] Role role_of(std::string_view name, const std::vector<Use>& uses, bool is_weight) {
    const Words& held = held_[name];
    const bool is_computed = !note(name, folded_key).empty();
    const auto open = [&](std::string_view cause) {
      return Role{is_weight || (!held.empty() && !is_computed) ? Role::weight : Role::constant, cause};
    };
    const auto stands_in = [&](const Use& use) {
      return !is_meant(name, use) && (!held.empty() || lacks_parameter(use));
    };
    if (uses.size() > 1 && std::ranges::any_of(uses, stands_in)) return open(unsettled::merged);
    if (!held.empty()) {
      if (is_computed && !is_only_rearranged(name, uses[0], is_weight)) return open(unsettled::folded);
      const bool is_copied = std::ranges::any_of(held, [&](std::string_view one) { return holders_.at(one) > 1; });
      return {Role::weight, is_copied ? unsettled::copied : ""};
    }
    // An array that has no parameter in it may still have swallowed an equal one, whose other use takes no gradient.
    if (is_computed || buffers_.contains(name))
      return stands_in(uses[0]) && is_weight ? open(unsettled::merged) : Role{};
    // A rewrite, such as that of a batch normalisation, notes no sources. Older optimisers never do.
    if (lacks_parameter(uses[0]) && is_weight)
      return is_inner_value(name) && !has_sources_ ? Role{Role::weight} : open(unsettled::folded);
    const bool may_hide_parameter = !has_sources_ && !is_inner_value(name) && holders_.size() < parameters_.size();
    return parameters_.contains(name) || may_hide_parameter ? open(unsettled::folded) : Role{};
  }

  /// A parameter that no call names is unused, or tied to another, unless a call has vanished that could have taken it.
  void add_dropped() {
    const bool has_lost_call = std::ranges::any_of(named_, [&](std::string_view name) {
      return is_one_of(unnumbered(name), {"add", "div", "mul", "pow", "sub"}) && !computed_.contains(name) &&
             !file_.constants.contains(name);
    });
    for (const std::string_view name : parameters_) {
      if (!is_missing(name) || accounted_.contains(name) || file_.constants.contains(name)) continue;
      if (!named_.contains(name) && !has_lost_call) continue;
      add_zeros(name, 1);
      roles_[name] = {Role::constant, unsettled::dropped};
    }
  }

  File& file_;
  std::map<std::string_view, std::string_view> targets_;  ///< The module's name for each array that calls take.
  std::set<std::string_view> parameters_;
  std::set<std::string_view> buffers_;
  std::map<const Node*, Words> arguments_;          ///< Of each node's call, with the module's names for its arrays.
  std::set<std::string_view> named_;                ///< All the arguments, and the module's outputs.
  std::set<std::string_view> computed_;             ///< The calls that are left, as nodes or folded.
  std::map<std::string_view, Words> held_;          ///< The parameters in each initialiser.
  std::map<std::string_view, int> holders_;         ///< The number of initialisers that hold each parameter.
  std::map<std::string_view, Words> aliases_;       ///< Further names of initialisers.
  std::map<std::string_view, std::int64_t> zeros_;  ///< The size of each restored bias.
  std::set<std::string_view> accounted_;            ///< The missing parameters that some role already covers.
  bool has_sources_ = false;
  Roles roles_;
};

}  // namespace

bool has_signature(const File& file) {
  return entry_of(file.metadata, signature_key).find("# inputs") != std::string_view::npos;
}

Roles roles_from_signature(File& file) { return SignatureReader(file).read(); }

}  // namespace neurtran::io::onnx
