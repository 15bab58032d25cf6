// A .pt2 file. Its archive holds a graph of ATen's operators as JSON, and raw storages with a table of their tensors.
#include <algorithm>
#include <charconv>
#include <map>
#include <tuple>
#include <utility>

#include "io/files.hpp"
#include "io/torch/exported_graph.hpp"
#include "io/torch/import.hpp"
#include "io/torch/script_model.hpp"

namespace neurtran::io::torch {
namespace {

using script::text_literal;

constexpr std::int64_t schema_version = 8;

// `from_torch` adds these entries.
constexpr std::string_view training_model = "neurtran_training";
constexpr const char* evaluation_mark = "extra/neurtran_evaluates";
constexpr const char* other_gradients = "extra/neurtran_other_gradients";
constexpr const char* training_failure = "extra/neurtran_cannot_train";

/// The name in "Symbol('s31', positive=True)". It is empty for any other formula.
std::string symbol_in(const Json& size) {
  constexpr std::string_view start = "Symbol('";
  const std::string_view formula = size["as_expr"]["expr_str"].text_or("");
  if (!formula.starts_with(start)) return {};
  return std::string(
      formula.substr(start.size(), formula.find_first_of(std::string_view("';\0", 3), start.size()) - start.size()));
}

/// The nested containers that a tree's description gives to a row of terms.
std::string nested(const Json& tree, std::span<const std::string>& leaves, int depth = 0) {
  if (depth > script::max_syntax_depth / 4) unsupported("its inputs or outputs nest too deeply");
  if (tree["type"].is_null()) {
    if (leaves.empty()) bad_file("it describes more inputs or outputs than its graph has");
    return std::exchange(leaves, leaves.subspan(1))[0];
  }
  const std::vector<Json> children = tree["children_spec"].items();
  const std::string_view type = tree["type"].text();
  const bool is_dictionary = type == "builtins.dict" || type == "collections.OrderedDict";
  const std::vector<Json> keys = is_dictionary ? Json::parse(tree["context"].text()).items() : std::vector<Json>();
  const bool has_keys = !keys.empty() && keys.size() == children.size() && std::ranges::all_of(keys, &Json::is_text);
  std::string items;
  for (std::size_t i = 0; i < children.size(); ++i)
    items += (has_keys ? text_literal(keys[i].text()) + ": " : "") + nested(children[i], leaves, depth + 1) + ", ";
  return has_keys ? "{" + items + "}" : "(" + items + ")";
}

/// Writes one of the archive's models as a function without arguments.
class ExportedModel {
 public:
  ExportedModel(const Archive& archive, std::string name, ScriptModel& model,
                std::map<std::string, std::string>& shared)
      : archive_(archive),
        name_(std::move(name)),
        model_(model),
        shared_(shared),
        root_(json_in("models/" + name_ + ".json")),
        module_(root_["graph_module"]),
        graph_(module_["graph"], model.source) {
    if (const std::int64_t version = root_["schema_version"]["major"].integer(); version != schema_version)
      unsupported("it has version ", version, " of PyTorch's schema, but this release reads version ", schema_version);
  }

  void write(std::string_view function) {
    std::string body;
    const std::vector<Json> arguments = module_["graph"]["inputs"].items();
    const std::vector<Json> roles = module_["signature"]["input_specs"].items();
    if (roles.size() != arguments.size()) bad_file("its signature does not describe each input of its graph");
    for (std::size_t i = 0; i < roles.size(); ++i) body += bind(only_member(roles[i]), arguments[i]);
    body += limits_ + guards();
    body += graph_.statements();
    body += results();
    model_.source += Text::of("def ", function, "():\n", body).str();
  }

  /// As in `script::Conventions`.
  [[nodiscard]] std::int64_t release() const {
    const std::string version(root_["torch_version"].text_or(""));
    const char* const end = version.data() + version.size();
    std::uint16_t major = 0;
    std::uint16_t minor = 0;
    const char* const dot = std::from_chars(version.data(), end, major).ptr;
    if (dot == end || std::from_chars(dot + 1, end, minor).ec != std::errc())
      bad_file("it is from the release ", Quoted{version});
    return 100 * major + minor;
  }

  /// It is float64 if no tensor at all is float32.
  [[nodiscard]] script::Type default_type() const {
    const auto has = [&](script::Type type) {
      return std::ranges::any_of(module_["graph"]["tensor_values"].members(),
                                 [&](const Json& one) { return real_type(exported_type(one["dtype"])) == type; });
    };
    return has(script::Type::float64) && !has(script::Type::float32) ? script::Type::float64 : script::Type::float32;
  }

 private:
  [[nodiscard]] Json json_in(const std::string& entry) const {
    return in_context([&] { return Json::parse(archive_.read(entry, max_json_bytes)); }, Quoted{entry});
  }

  [[nodiscard]] bool is_for_training() const { return name_ == training_model; }
  [[nodiscard]] Json signature() const {
    const std::vector<Json> modules = module_["module_call_graph"].items();
    return modules.empty() ? Json() : modules[0]["signature"];
  }

  /// The description of how the inputs or the outputs nest. It follows the number of its version.
  [[nodiscard]] Json tree(std::string_view key) const {
    const std::vector<Json> parts = Json::parse(signature()[key].text()).items();
    if (parts.size() != 2) bad_file(Quoted{key}, " describes no tree");
    return parts[1];
  }

  std::string stored(const std::string& name, bool is_of_module) {
    if (const auto found = shared_.find(name); is_of_module && found != shared_.end()) return found->second;
    for (const std::string kind : {"weights", "constants"}) {
      const std::string table = Text::of("data/", kind, "/", name_, "_", kind, "_config.json").str();
      if (!archive_.has(table)) continue;
      const auto [known, is_new] = tables_.try_emplace(kind);
      if (is_new) known->second = json_in(table)["config"];
      const Json entry = known->second[name];
      if (entry.is_null()) continue;
      if (entry["use_pickle"].flag_or(false))
        unsupported("its tensor ", Quoted{name}, " is of a class that only Python can read");
      const Json meta = entry["tensor_meta"];
      StoredTensor tensor{Text::of("data/", kind, "/", entry["path_name"].text()).str(), exported_type(meta["dtype"]),
                          meta["storage_offset"]["as_int"].integer()};
      for (const Json& size : meta["sizes"].items()) tensor.extents.push_back(size["as_int"].integer());
      for (const Json& stride : meta["strides"].items()) tensor.strides.push_back(stride["as_int"].integer());
      using enum ScriptModel::Role;
      const std::string term = model_.array(tensor, is_for_training() ? "training." + name : name,
                                            !entry["is_param"].flag_or(false)     ? constant
                                            : meta["requires_grad"].flag_or(true) ? parameter
                                                                                  : frozen);
      return is_of_module ? shared_[name] = term : term;
    }
    bad_file("its tensor ", Quoted{name}, " is missing");
  }

  /// The term for the next of the caller's inputs. The second model takes those of the first.
  std::string next_input(const Json& argument, const std::string& variable) {
    const Json value = only_member(argument);
    if (value.key() != "as_tensor" && !value.key().starts_with("as_sym_"))
      unsupported("it has an input of the kind ", Quoted{value.key()});
    const std::string name(value["name"].otherwise(value["as_name"]).text());
    const Json meta = module_["graph"]["tensor_values"][name];
    ScriptModel::Input input{name,
                             std::vector<std::int64_t>(),
                             {},
                             value.key() == "as_tensor"    ? exported_type(meta["dtype"])
                             : value.key() == "as_sym_int" ? script::Type::int64
                                                           : script::Type::float32};
    std::vector<std::int64_t> shape;
    for (const Json& size : meta.is_null() ? std::vector<Json>() : meta["sizes"].items()) {
      const std::string symbol = symbol_in(size);
      add_limit(symbol, variable, name, shape.size());
      input.axis_names += (shape.empty() ? "" : ";") + symbol;
      shape.push_back(size["as_int"].integer_or(free_extent));
    }
    if (is_complex(input.type.value_or(script::Type::float32))) {
      input.axis_names += shape.empty() ? "" : ";";
      shape.push_back(2);
    }
    input.shape = shape;
    const auto [term, is_new] = shared_.try_emplace(";input " + std::to_string(input_count_++));
    if (is_new && is_for_training()) bad_file("its graph for training has more inputs than that for prediction");
    if (is_new) term->second = model_.input(std::move(input));
    return value.key() == "as_tensor" ? term->second : "torch.item(" + term->second + ")";
  }

  // An export takes a free extent to be at least 2, but PyTorch runs it on 1 and 0 too.
  void add_limit(const std::string& symbol, const std::string& variable, std::string_view input, std::size_t axis) {
    const Json range = root_["range_constraints"][symbol];
    const std::int64_t least = range["min_val"].integer_or(0);
    const std::int64_t most = range["max_val"].integer_or(max_elements);
    if (least <= 2 && most >= max_elements) return;
    limits_ += Text::of("  neurtran.limit(torch.size(", variable, ", ", axis, "), ", least <= 2 ? 0 : least, ", ",
                        most >= max_elements ? "None" : std::to_string(most), ")  # dimension ", axis, " of the input ",
                        Quoted{input}, "\n")
                   .str();
  }

  std::string bind(const Json& role, const Json& argument) {
    const std::string& kind = role.key();
    if (kind == "constant_input") {
      leaves_.push_back(graph_.term_for(argument));
      return {};
    }
    const std::string variable = graph_.define(argument);
    if (kind == "user_input") {
      leaves_.push_back(variable);
      return "  " + variable + " = " + next_input(argument, variable) + "\n";
    }
    if (kind != "parameter" && kind != "buffer" && kind != "tensor_constant")
      unsupported("it has an input of the kind ", Quoted{kind});
    const std::string name(role[kind + "_name"].text());
    variables_[name] = variable;
    return "  " + variable + " = " + stored(name, kind != "tensor_constant") + "\n";
  }

  /// The conditions on the inputs under which the graph was traced. They are in Python, and know the arguments as `L`.
  std::string guards() {
    std::string checks;
    for (const Json& guard : root_["guards_code"].is_null() ? std::vector<Json>() : root_["guards_code"].items()) {
      constexpr std::string_view call = ".size()";
      std::string condition(guard.text());
      if (condition.find(".stride()") != std::string::npos ||
          condition.find(".storage_offset()") != std::string::npos || is_plain_equality(condition))
        continue;
      // `from_torch` finds by trial whether a batch that the export has fixed can change all the same.
      if (model_.states_mode && fixes_extent(condition)) continue;
      if (condition.find_first_of(std::string_view("\n\r#\0", 4)) != std::string::npos)
        bad_file("it has the guard ", Quoted{condition});
      for (std::size_t at = condition.find(call); at != std::string::npos; at = condition.find(call, at))
        condition.replace(at, call.size(), ".assumed_shape()");
      checks += "  torch._assert(" + condition + ", " + text_literal(guard.text()) + ")  # its guard\n";
    }
    if (checks.empty()) return checks;
    const std::vector<Json> halves = tree("in_spec")["children_spec"].items();
    const std::vector<Json> names = signature()["forward_arg_names"].items();
    std::span<const std::string> leaves = leaves_;
    std::string arguments;
    // The signature calls the items of `*x` x_0, x_1 and so on, but a guard does not.
    std::string_view rest_name;
    std::string rest;
    int rest_count = 0;
    for (std::size_t i = 0; const Json& half : halves) {
      for (const Json& argument : half["children_spec"].items()) {
        if (i == names.size()) bad_file("its signature does not name each argument");
        const std::string_view name = names[i++].text();
        const std::string term = nested(argument, leaves) + ", ";
        arguments += text_literal(name) + ": " + term;
        if (name.ends_with("_0") || name.ends_with("_" + std::to_string(rest_count))) {
          if (name.ends_with("_0"))
            std::tie(rest_name, rest, rest_count) = std::tuple(name.substr(0, name.size() - 2), "", 0);
          rest += term;
          ++rest_count;
        }
      }
    }
    if (!rest.empty()) arguments += text_literal(rest_name) + ": [" + rest + "], ";
    return "  L = {" + arguments + "}\n" + checks;
  }

  /// Whether a guard only says that two extents are equal, which their common symbol does too.
  static bool is_plain_equality(std::string_view condition) {
    const std::size_t sign = condition.find("] == L[");
    return sign != std::string_view::npos && condition.starts_with("L[") && condition.ends_with(']') &&
           std::ranges::count(condition, ' ') == 2;
  }

  static bool fixes_extent(std::string_view condition) {
    const std::size_t sign = condition.find("] == ");
    return condition.starts_with("L[") && std::ranges::count(condition, ' ') == 2 && sign != std::string_view::npos &&
           condition.find_first_not_of("0123456789", sign + 5) == std::string_view::npos;
  }

  std::string results() {
    const std::vector<Json> outputs = module_["graph"]["outputs"].items();
    const std::vector<Json> roles = module_["signature"]["output_specs"].items();
    if (roles.size() != outputs.size()) bad_file("its signature does not describe each output of its graph");
    std::string changes;
    std::vector<std::string> terms;
    for (std::size_t i = 0; i < roles.size(); ++i) {
      const Json role = only_member(roles[i]);
      if (role.key() == "user_output") {
        terms.push_back(graph_.term_for(outputs[i]));
      } else if (role.key() == "buffer_mutation" || role.key() == "parameter_mutation") {
        const std::string name(role["buffer_name"].otherwise(role["parameter_name"]).text());
        if (!variables_.contains(name)) bad_file("it changes the tensor ", Quoted{name}, ", which it does not have");
        changes += "  torch.copy_(" + variables_[name] + ", " + graph_.term_for(outputs[i]) + ")\n";
      } else if (role.key() != "user_input_mutation") {
        unsupported("it has an output of the kind ", Quoted{role.key()});
      }
    }
    std::span<const std::string> leaves = terms;
    return changes + "  return " + nested(tree("out_spec"), leaves) + "\n";
  }

  const Archive& archive_;
  std::string name_;
  ScriptModel& model_;
  std::map<std::string, std::string>& shared_;  ///< The terms for the module's tensors and the inputs, by their names.
  Json root_;
  Json module_;
  ExportedGraph graph_;
  std::map<std::string, Json> tables_;
  std::map<std::string, std::string> variables_;  ///< Of the module's tensors.
  std::vector<std::string> leaves_;               ///< The terms for the caller's arguments.
  std::string limits_;
  std::size_t input_count_ = 0;
};

}  // namespace

Model import_exported(const std::filesystem::path& path, const Overrides& overrides) {
  const Archive archive(path);
  if (!archive.has("models/model.json") && archive.has("archive_format"))
    unsupported("it holds no exported program, but perhaps compiled code; save the model with torch.export.save");
  if (!archive.has("data/weights/model_weights_config.json"))
    unsupported("it has the layout of an early PyTorch; export the model again with PyTorch 2.10 or later");
  ScriptModel model(archive);
  model.states_mode = archive.has(evaluation_mark);
  std::map<std::string, std::string> shared;
  ExportedModel prediction(archive, "model", model, shared);
  prediction.write("predict");
  model.default_type = prediction.default_type();
  model.release = prediction.release();
  if (archive.has(training_failure)) model.unsupported_in_training = archive.read(training_failure, 1 << 16);
  if (archive.has(other_gradients)) {
    for (const Json& name : Json::parse(archive.read(other_gradients, max_json_bytes)).items())
      model.other_gradients.emplace(name.text());
  }
  if (archive.has(Text::of("models/", training_model, ".json").str())) {
    ExportedModel(archive, std::string(training_model), model, shared).write("train");
    model.source += "def run():\n  return train() if neurtran.is_training() else predict()\n";
  } else {
    model.source += "def run():\n  return predict()\n";
  }
  return model.finish(overrides);
}

}  // namespace neurtran::io::torch
