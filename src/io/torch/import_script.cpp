// TorchScript. Its archive holds the code of each class, and pickles of the module and of the code's constants.
#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "io/files.hpp"
#include "io/torch/import.hpp"
#include "io/torch/pickle.hpp"
#include "io/torch/script_model.hpp"

namespace neurtran::io::torch {
namespace {

using script::Term;
using script::text_literal;

std::string code_in(const Archive& archive) {
  constexpr std::string_view folder = "code/";
  constexpr std::string_view ending = ".py";
  std::string source;
  for (const std::string& name : archive.names()) {
    if (!name.starts_with(folder) || !name.ends_with(ending)) continue;
    std::string space = name.substr(folder.size(), name.size() - folder.size() - ending.size());
    std::ranges::replace(space, '/', '.');
    source += "namespace " + text_literal(space) + "\n" + archive.read(name, script::max_source_bytes) + "\n";
    if (std::ssize(source) > script::max_source_bytes)
      unsupported("its code can have at most ", script::max_source_bytes, " bytes");
  }
  return source + "namespace \"\"\n";
}

/// Writes the statements that make the objects of a pickle again.
class ObjectWriter {
 public:
  ObjectWriter(const script::Program& program, ScriptModel& model, std::string& statements)
      : program_(program), model_(model), statements_(statements) {}

  /// The term for the object at `path`. Its tensors lie in the archive's `folder`.
  std::string term_for(const Pickled& object, const std::string& path, std::string_view folder,
                       bool is_parameter = false, int depth = 0) {
    if (depth > max_pickle_depth) unsupported("its modules and containers can lie at most ", max_pickle_depth, " deep");
    written_ += 8 + std::ssize(path) / 8 + std::ssize(object.words);
    if (written_ > script::max_source_bytes)
      unsupported("its attributes can come to at most ", script::max_source_bytes, " bytes");
    switch (object.kind) {
      case Pickled::none: return "None";
      case Pickled::flag: return object.whole != 0 ? "True" : "False";
      case Pickled::integer: return std::to_string(object.whole);
      case Pickled::real: return real_literal(object.number);
      case Pickled::complex:
        return real_literal(object.items[0]->number) + " + 1j * " + real_literal(object.items[1]->number);
      case Pickled::text: return text_literal(object.words);
      case Pickled::tensor: {
        StoredTensor tensor = *object.stored;
        written_ += std::ssize(tensor.storage);
        tensor.storage.insert(0, folder);
        using enum ScriptModel::Role;
        return model_.array(tensor, path, !is_parameter ? constant : object.whole != 0 ? parameter : frozen);
      }
      case Pickled::list:
      case Pickled::tuple:
      case Pickled::dictionary:
      case Pickled::instance: break;
      default: return "neurtran.unreadable()";
    }
    if (const auto found = variables_.find(&object); found != variables_.end()) return found->second;
    const std::string term = object.kind == Pickled::instance ? instance(object, path, folder, depth)
                                                              : container(object, path, folder, depth);
    const std::string variable = variables_[&object] = "_" + std::to_string(variables_.size());
    statements_ += "  " + variable + " = " + term + "\n";
    if (object.kind == Pickled::instance && has_own_state(object))
      statements_ +=
          "  " + variable + ".__setstate__(" + term_for(*object.items[0], path, folder, false, depth + 1) + ")\n";
    return variable;
  }

  [[nodiscard]] const script::Class& class_of(const Pickled& object) const {
    const auto found = program_.classes.find(object.words);
    if (object.kind != Pickled::instance) bad_file("its pickle holds no module");
    if (found == program_.classes.end())
      unsupported("it holds an object of the class ", Quoted{object.words},
                  ", which is not in its code, as that of a quantised layer is not");
    return found->second;
  }

 private:
  static std::string within(const std::string& path, std::string_view name) {
    return path.empty() ? std::string(name) : Text::of(path, ".", name).str();
  }

  [[nodiscard]] bool has_own_state(const Pickled& object) const {
    return !object.items.empty() && class_of(object).methods.contains("__setstate__");
  }

  std::string container(const Pickled& object, const std::string& path, std::string_view folder, int depth) {
    const bool has_keys = object.kind == Pickled::dictionary;
    std::string items;
    for (std::size_t i = 0; i < object.items.size(); ++i) {
      const bool is_named = has_keys && i % 2 == 1 && object.items[i - 1]->kind == Pickled::text;
      const std::string name =
          is_named ? std::string(object.items[i - 1]->words) : std::to_string(has_keys ? i / 2 : i);
      items += term_for(*object.items[i], within(path, name), folder, false, depth + 1) +
               (has_keys && i % 2 == 0 ? ": " : ", ");
    }
    return has_keys ? "{" + items + "}" : object.kind == Pickled::list ? "[" + items + "]" : "(" + items + ")";
  }

  std::string instance(const Pickled& object, const std::string& path, std::string_view folder, int depth) {
    const script::Class& type = class_of(object);
    const auto listed = type.constants.find("__parameters__");
    std::set<std::string_view> parameters;
    if (listed != type.constants.end()) {
      for (const Term& name : listed->second.parts) parameters.insert(name.words);
    }
    written_ += std::ssize(parameters);
    std::string attributes;
    const bool has_attributes =
        !object.items.empty() && object.items[0]->kind == Pickled::dictionary && !has_own_state(object);
    for (std::size_t i = 0; has_attributes && i < object.items[0]->items.size(); i += 2) {
      const std::string_view name = object.items[0]->items[i]->words;
      const Pickled& value = *object.items[0]->items[i + 1];
      // A module that was saved in training mode has that mode in training, and only then.
      const bool is_mode = name == "training" && value.kind == Pickled::flag && value.whole != 0;
      if (is_mode && path.empty()) model_.states_mode = false;
      attributes += text_literal(name) + ": " +
                    (is_mode ? "neurtran.is_training()"
                             : term_for(value, within(path, name), folder, parameters.contains(name), depth + 1)) +
                    ", ";
      written_ += std::ssize(name);
    }
    return "neurtran.instance(" + text_literal(object.words) + ", " + text_literal(path) + ", {" + attributes + "})";
  }

  const script::Program& program_;
  ScriptModel& model_;
  std::string& statements_;
  std::map<const Pickled*, std::string> variables_;
  std::int64_t written_ = 0;
};

/// Writes the arguments of `forward`, and gives the model an input for each tensor and number in them.
class ArgumentWriter {
 public:
  /// Without the `facts` of a survey, a list or a dictionary is left open, for a survey to find its entries.
  ArgumentWriter(ScriptModel& model, const script::Program& program, const Overrides& overrides,
                 const script::ProgramFacts* facts)
      : model_(model), program_(program), shapes_(overrides.input_shapes), facts_(facts) {}

  /// `fixed` is the number of inputs that lie in no list and have no default, if that is known.
  std::vector<std::string> all_of(const script::Procedure& forward, std::size_t fixed) {
    fixed_ = fixed;
    model_.inputs.clear();
    std::vector<std::string> terms;
    for (const script::Parameter& parameter : std::span(forward.parameters).subspan(1)) {
      if (parameter.usual && (facts_ == nullptr || model_.inputs.size() >= shapes_.size())) break;
      terms.push_back(in_context([&] { return term_for(parameter.type, parameter.name); }, "the argument ",
                                 Quoted{parameter.name}, " of forward"));
    }
    if (facts_ != nullptr && !shapes_.empty() && shapes_.size() != model_.inputs.size())
      invalid("input_shapes has ", shapes_.size(), " shapes, but the model has ", model_.inputs.size(), " inputs");
    return terms;
  }

  [[nodiscard]] std::size_t containers() const { return containers_; }

 private:
  std::string tensor(const std::string& name, std::optional<script::Type> type = std::nullopt) {
    const std::size_t place = model_.inputs.size();
    return model_.input({name, place < shapes_.size() ? std::optional(shapes_[place]) : std::nullopt, {}, type});
  }

  std::string tuple(std::span<const Term> types, const std::string& name) {
    std::string items;
    for (std::size_t i = 0; i < types.size(); ++i) items += term_for(types[i], name + "_" + std::to_string(i)) + ", ";
    return "(" + items + ")";
  }

  std::string container(bool is_list, const std::string& name) {
    const std::size_t number = containers_++;
    if (facts_ == nullptr) return "neurtran.inputs(" + std::to_string(number) + ")";
    const auto indices = facts_->indices.find(number);
    const bool is_open = indices != facts_->indices.end() && indices->second.contains(-1);
    std::string items;
    if (!is_list) {
      const auto keys = facts_->keys.find(number);
      if (is_open || keys == facts_->keys.end()) unsupported("its code does not tell which keys it needs");
      for (const std::string& key : keys->second) items += text_literal(key) + ": " + tensor(key) + ", ";
      return "{" + items + "}";
    }
    const bool is_stated =
        shapes_.size() > fixed_ && number == 0 && facts_->keys.empty() && facts_->indices.size() <= 1;
    if (!is_stated && (is_open || indices == facts_->indices.end()))
      invalid("its code does not tell how many tensors the list holds; give load the option input_shapes");
    const auto count = is_stated ? shapes_.size() - fixed_ : static_cast<std::size_t>(*indices->second.rbegin()) + 1;
    for (std::size_t i = 0; i < count; ++i) items += tensor(name + "_" + std::to_string(i)) + ", ";
    return "[" + items + "]";
  }

  std::string term_for(const Term& type, const std::string& name) {
    if (type.kind == Term::none || type.words == "Tensor") return tensor(name);
    if (type.words == "float") return "float(" + tensor(name) + ")";
    if (type.words == "int") return "int(" + tensor(name, script::Type::int64) + ")";
    if (type.words == "bool") return "bool(" + tensor(name) + ")";
    if (const auto found = program_.classes.find(type.words);
        found != program_.classes.end() && found->second.is_named_tuple) {
      std::string items;
      for (const std::string& field : found->second.fields) items += tensor(field) + ", ";
      return type.words + "(" + items + ")";
    }
    if (type.kind == Term::operation && type.parts.size() == 2) {
      const std::string_view outer = type.parts[0].words;
      const Term& inner = type.parts[1];
      const std::span parts = inner.kind == Term::tuple ? std::span(inner.parts) : std::span(&inner, 1);
      if (outer == "Optional") return term_for(inner, name);
      if (outer == "Tuple") return tuple(parts, name);
      if ((outer == "List" || outer == "Dict") && !parts.empty() && parts.back().words == "Tensor")
        return container(outer == "List", name);
    }
    unsupported("only tensors, numbers, tuples, and lists and dictionaries of tensors can be inputs");
  }

  ScriptModel& model_;
  const script::Program& program_;
  const std::vector<std::vector<std::int64_t>>& shapes_;
  const script::ProgramFacts* facts_;
  std::size_t fixed_ = 0;
  std::size_t containers_ = 0;
};

/// The statements that call a module as Python does, with its hooks. Those of a submodule are in its caller's code.
std::string call_with_hooks(const script::Class& type, const std::string& module,
                            const std::vector<std::string>& arguments) {
  std::string given;
  std::string unpacked;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    given += arguments[i] + ", ";
    unpacked += "x[" + std::to_string(i) + "], ";
  }
  const auto hooks = [&](std::string_view list, std::string_view target) {
    std::string calls;
    const auto names = type.constants.find(list);
    if (names == type.constants.end()) return calls;
    for (const Term& name : names->second.parts) {
      const auto hook = type.methods.find(name.words);
      if (hook == type.methods.end()) bad_file("its hook ", Quoted{name.words}, " is not in its code");
      const Term& result = hook->second.result;
      const std::string call = module + "." + hook->first + (target == "x" ? "(x)" : "(x, y)");
      const bool is_tuple = result.kind == Term::operation && result.parts[0].words == "Tuple";
      const bool gives_none = result.kind == Term::none || result.words == "NoneType";
      calls += "  " + (gives_none ? "" : std::string(target) + " = ") +
               (target == "x" && !is_tuple ? "(" + call + ",)" : call) + "\n";
    }
    return calls;
  };
  return "  x = (" + given + ")\n" + hooks("__forward_pre_hooks__", "x") + "  y = " + module + ".forward(" + unpacked +
         ")\n" + hooks("__forward_hooks__", "y") + "  return y\n";
}

}  // namespace

Model import_script(const std::filesystem::path& path, const Overrides& overrides) {
  const Archive archive(path);
  ScriptModel model(archive);
  std::string source = code_in(archive);
  const script::Program program = script::parse_program(source);
  const std::string version = archive.read(archive.has("version") ? "version" : ".data/version", 100);
  model.release = version.size() <= 2 && version < "4" ? 105 : 212;  // The archive has a version of its own.
  model.states_mode = true;

  source += "def run():\n";
  ObjectWriter objects(program, model, source);
  const std::string module_bytes = archive.read("data.pkl", max_pickle_bytes);
  const Pickle module(module_bytes);
  const script::Class& type = objects.class_of(module.root());
  const std::string variable = objects.term_for(module.root(), "", "data/");
  const std::string constant_bytes = archive.read("constants.pkl", max_pickle_bytes);
  const Pickle constants(constant_bytes);
  std::string entries;
  for (std::size_t i = 0; const Pickled* constant : constants.root().items) {
    const std::string name = "c" + std::to_string(i++);
    entries += text_literal(name) + ": " + objects.term_for(*constant, "CONSTANTS." + name, "constants/") + ", ";
  }
  source += "  neurtran.constants({" + entries + "})\n";

  const auto forward = type.methods.find("forward");
  if (forward == type.methods.end() || forward->second.parameters.empty())
    unsupported("its module has no method forward");
  model.result_type = forward->second.result;
  const auto write_call = [&](const script::ProgramFacts* facts) {
    ArgumentWriter arguments(model, program, overrides, facts);
    model.source = source + call_with_hooks(type, variable, arguments.all_of(forward->second, model.inputs.size()));
    return arguments.containers();
  };
  const script::ProgramFacts facts = write_call(nullptr) > 0 ? model.survey().facts : script::ProgramFacts();
  write_call(&facts);
  return model.finish(overrides);
}

}  // namespace neurtran::io::torch
