#include "nn/script/operators.hpp"

#include <algorithm>
#include <unordered_map>

namespace neurtran::script {
namespace {

class OperatorTable {
 public:
  OperatorTable() {
    for (const Natives natives : {number_builtins(), container_builtins(), program_builtins()})
      add(natives, &Meaning::builtin);
    for (const Natives natives : {arithmetic_operators(), view_operators(), layer_operators()})
      add(natives, &Meaning::native);
    for (const std::string_view source : all_definitions()) {
      const Program& program = programs_.emplace_back(parse_program(source));
      for (const auto& [name, function] : program.functions) meanings_[name].definition = &function;
      aliases_.insert(aliases_.end(), program.aliases.begin(), program.aliases.end());
    }
    for (auto& [name, meaning] : meanings_) meaning.name = name;
    for (const auto& [alias, name] : aliases_) {
      Meaning meaning = meanings_.at(name);
      if (const Meaning* const own = find(alias)) {  // It is the name of a builtin, which stays as it is.
        meaning.builtin = own->builtin;
        meaning.name = own->name;
      }
      meanings_[alias] = meaning;
    }
  }

  [[nodiscard]] const Meaning* find(std::string_view name) const {
    const auto found = meanings_.find(name);
    return found == meanings_.end() ? nullptr : &found->second;
  }

 private:
  void add(Natives natives, const Native* Meaning::* role) {
    for (const Native& native : natives) {
      for (std::string_view names = native.names; !names.empty();) {
        const std::string_view name = names.substr(0, names.find(' '));
        meanings_[name].*role = &native;
        names.remove_prefix(std::min(name.size() + 1, names.size()));
      }
    }
  }

  std::deque<Program> programs_;
  std::vector<std::pair<std::string, std::string>> aliases_;
  std::unordered_map<std::string_view, Meaning> meanings_;
};

}  // namespace

std::vector<std::string_view> all_definitions() {
  return {element_definitions, shape_definitions, index_definitions,   reduction_definitions,
          product_definitions, field_definitions, sequence_definitions};
}

bool is_idle_option(std::string_view name) {
  return is_one_of(name,
                   {"layout", "device", "pin_memory", "memory_format", "non_blocking", "requires_grad", "generator"});
}

Object call_native(const Native& native, std::string_view name, const Arguments& arguments, Tracer& tracer) {
  const std::string_view list = native.parameters;
  const std::size_t count = list.empty() ? 0 : static_cast<std::size_t>(std::ranges::count(list, ' ')) + 1;
  Call call{tracer, name, arguments.positional};
  if (call.arguments.size() > count && !list.ends_with('*'))
    unsupported("it has ", call.arguments.size(), " arguments, but only a form with ", count, " is supported");
  call.arguments.resize(std::max(call.arguments.size(), count - (list.ends_with('*') ? 1 : 0)));
  for (const auto& [key, value] : arguments.named) {
    const ShortList<std::string_view> names = words_in(list, "parameters");
    const auto place = static_cast<std::size_t>(std::ranges::find(names, key) - names.begin());
    if (place < std::min(count, call.arguments.size())) {
      call.arguments[place] = value;
    } else if (!is_idle_option(key) && !list.ends_with('*')) {
      unsupported("its argument ", Quoted{key}, " is not supported");
    }
  }
  return native.call(call);
}

const Meaning* meaning_of(std::string_view name) {
  static const OperatorTable table;
  return table.find(name);
}

}  // namespace neurtran::script
