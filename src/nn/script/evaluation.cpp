// The members of `Interpreter` that evaluate terms.
#include <algorithm>
#include <utility>

#include "nn/script/interpreter.hpp"

namespace neurtran::script {
namespace {

/// Whether a known object has a type as TorchScript writes it, or any of a tuple of types.
bool has_type(Tracer& tracer, const Program& program, const Object& object, const Term& type) {
  tracer.spend(1);
  const auto is_number = [&](Category category) {
    if (object.is<Tensor*>()) return object.tensor().is_number && category_of(object.tensor().read().type) == category;
    return object.is<Number>() && object.number().category == category;
  };
  if (type.kind == Term::tuple)
    return std::ranges::any_of(type.parts, [&](const Term& one) { return has_type(tracer, program, object, one); });
  const bool has_parts = type.kind == Term::operation && type.parts.size() == 2;
  const std::string_view name = has_parts ? type.parts[0].words : type.words;
  if (name == "Optional" || name == "Union")
    return has_parts && (has_type(tracer, program, object, type.parts[1]) || (name == "Optional" && object.is_none()));
  if (name == "List" || name == "list") {
    return object.is<List*>() && !object.list().is_tuple &&
           (!has_parts || object.list().items.empty() ||
            has_type(tracer, program, object.list().items[0], type.parts[1]));
  }
  if (name == "Tuple" || name == "tuple") return object.is<List*>() && object.list().is_tuple;
  if (name == "Dict" || name == "dict") return object.is<Dictionary*>() && object.dictionary().instance_of == nullptr;
  if (name == "Tensor") {
    if (object.is<Unknown>()) throw NotKnown();
    return object.is<Tensor*>() && !object.tensor().is_number;
  }
  if (name == "int") return is_number(Category::integer);
  if (name == "float") return is_number(Category::real);
  if (name == "bool") return is_number(Category::truth);
  if (name == "complex") return is_number(Category::complex);
  if (name == "str" || name == "Device") return object.is<std::string_view>();
  if (name == "NoneType" || type.kind == Term::none) return object.is_none();
  if (const auto found = program.classes.find(name); found != program.classes.end()) {
    return (object.is<Dictionary*>() && object.dictionary().instance_of == &found->second) ||
           (object.is<List*>() && object.list().named_by == &found->second);
  }
  unsupported("it asks whether a value has the type ", Quoted{name});
}

}  // namespace

Object Interpreter::evaluate(const Term& term) {
  tracer_.spend(1 + term.words.size() / 64);
  switch (term.kind) {
    case Term::none: return {};
    case Term::truth: return truth(term.number != 0);
    case Term::integer: return whole(term.number);
    case Term::real: return real(term.number);
    case Term::imaginary: return Number{0, Category::complex, term.number};
    case Term::text: return std::string_view(term.words);
    default: break;
  }
  const Descent descent(depth_);
  const Object found = term.kind == Term::name ? variable(term.words) : evaluate_compound(term);
  const bool is_lost =
      (found.is<List*>() && found.list().is_unknown) || (found.is<Dictionary*>() && found.dictionary().is_unknown);
  return is_lost ? Object(Unknown()) : found;
}

Object Interpreter::evaluate_compound(const Term& term) {
  switch (term.kind) {
    case Term::global: {  // A member of an enumeration stands for its value.
      const std::string_view name = term.words;
      const std::size_t dot = name.rfind('.');
      const auto owner = program_.classes.find(name.substr(0, dot));
      if (owner == program_.classes.end()) return Global{name};
      const auto member = owner->second.constants.find(name.substr(dot + 1));
      return member == owner->second.constants.end() ? Global{name} : evaluate(member->second);
    }
    case Term::attribute: return attribute(evaluate(term.parts[0]), term.words);
    case Term::call: return call(term);
    case Term::operation: return apply(term.words, arguments_of(term, 0));
    case Term::list:
    case Term::tuple: return tracer_.list(arguments_of(term, 0).positional, term.kind == Term::tuple);
    case Term::dictionary: {
      const Objects items = arguments_of(term, 0).positional;
      Dictionary& made = tracer_.dictionary();
      for (std::size_t i = 0; i + 1 < items.size(); i += 2) made.entries.push_back({items[i], items[i + 1]});
      return &made;
    }
    case Term::comprehension: {
      const Object range = evaluate(term.parts[2]);
      if (range.is<Unknown>()) return range;
      Objects items;
      for (const Object& item : Objects(range.list().items)) {
        assign(term.parts[1], item);
        const Object is_taken = term.parts.size() == 3 ? truth(true) : evaluate(term.parts[3]);
        if (is_taken.is<Unknown>()) return is_taken;
        if (is_true(is_taken)) items.push_back(evaluate(term.parts[0]));
      }
      return tracer_.list(std::move(items));
    }
    default: break;
  }
  const Object first = evaluate(term.parts[0]);
  if (first.is<Unknown>()) return Unknown{.may_be_none = true};
  if (term.kind == Term::choice) return evaluate(term.parts[is_true(first) ? 1 : 2]);
  if (first.is<Number>() && !first.number().value.is_number())
    return apply(term.kind == Term::conjunction ? "__and__" : "__or__", {{first, evaluate(term.parts[1])}});
  return is_true(first) == (term.kind == Term::conjunction) ? evaluate(term.parts[1]) : first;
}

Object Interpreter::variable(std::string_view name) {
  if (const auto found = frame().variables.find(name); found != frame().variables.end()) return found->second;
  return name == "CONSTANTS" ? tracer_.constants : Global{name};
}

Object Interpreter::attribute(const Object& owner, std::string_view name) {
  if (owner.is<Unknown>()) return Unknown{.may_be_none = true};
  if (name == "value" && (owner.is<Number>() || owner.is<std::string_view>())) return owner;
  if (owner.is<List*>() && owner.list().named_by != nullptr) {
    const std::vector<std::string>& fields = owner.list().named_by->fields;
    const auto place = static_cast<std::size_t>(std::ranges::find(fields, name) - fields.begin());
    if (place < owner.list().items.size()) return owner.list().items[place];
  }
  if (owner.is<Dictionary*>()) {
    if (Dictionary::Entry* const entry = find_entry(tracer_, owner.dictionary(), name)) {
      entry->was_read = entry->was_read || !entry->was_set;
      return entry->value;
    }
    if (const Class* const type = owner.dictionary().instance_of; type != nullptr && type->constants.contains(name))
      return evaluate(type->constants.find(name)->second);
  }
  invalid("it reads the attribute ", Quoted{name}, " of ", owner.kind(), " that has none of that name");
}

Arguments Interpreter::arguments_of(const Term& term, std::size_t first) {
  Arguments arguments;
  for (const Term& part : std::span(term.parts).subspan(first)) {
    if (part.kind == Term::keyword) {
      arguments.named.emplace_back(part.words, evaluate(part.parts[0]));
    } else {
      arguments.positional.push_back(evaluate(part));
    }
  }
  return arguments;
}

/// The calls of which an argument is a type, and so cannot be evaluated.
std::optional<Object> Interpreter::call_on_type(const Term& term) {
  const std::string_view name = term.parts[0].words;
  if (name == "uninitialized") return Uninitialized();
  if (term.parts.size() != 3) return std::nullopt;
  if (name == "annotate" || name == "unchecked_cast") {
    const Object value = evaluate(term.parts[2]);
    // This is how TorchScript writes the implicit conversion of a tensor to a number.
    const std::string_view type = term.parts[1].words;
    const bool converts =
        value.is<Tensor*>() && name == "annotate" && (type == "int" || type == "float" || type == "number");
    return converts ? apply(type == "number" ? "item" : type, {{value}}) : value;
  }
  if (name != "isinstance") return std::nullopt;
  const Object value = evaluate(term.parts[1]);
  try {
    return value.is<Unknown>() ? Object(Unknown()) : truth(has_type(tracer_, program_, value, term.parts[2]));
  } catch (const NotKnown&) {
    return Unknown();
  }
}

Object Interpreter::call(const Term& term) {
  const Term& callee = term.parts[0];
  if (callee.kind == Term::attribute) {
    const Object owner = evaluate(callee.parts[0]);
    return call_method(owner, callee.words, arguments_of(term, 1));
  }
  if (const std::optional<Object> found = callee.kind == Term::name ? call_on_type(term) : std::nullopt) return *found;
  // In a definition, a parameter may have the name of an operator.
  const Object function = callee.kind == Term::name && frame().is_definition ? Global{callee.words} : evaluate(callee);
  if (function.is<Unknown>()) return function;
  if (!function.is<Global>()) invalid("it calls ", function.kind());
  return call_global(std::get<Global>(function).name, arguments_of(term, 1));
}

Object Interpreter::call_method(const Object& owner, std::string_view name, Arguments arguments) {
  if (owner.is<Unknown>()) return Unknown{.may_be_none = true};
  arguments.positional.insert(arguments.positional.begin(), owner);
  const Class* const type = owner.is<Dictionary*>() ? owner.dictionary().instance_of : nullptr;
  if (type == nullptr) return apply(name, std::move(arguments));
  const auto method = type->methods.find(name);
  if (method == type->methods.end()) invalid("it calls the method ", Quoted{name}, ", which is not in its code");
  return call_procedure(method->second, arguments, false);
}

Object Interpreter::call_global(std::string_view name, Arguments arguments) {
  Objects& given = arguments.positional;
  if (frame().is_definition) return apply(name, std::move(arguments));
  if (const auto found = program_.functions.find(name); found != program_.functions.end())
    return call_procedure(found->second, arguments, false);
  if (name.starts_with("__torch__.") || name == "neurtran.instance") return make_instance(name, arguments);
  if (name == "getattr" && given.size() == 2 && given[1].is<std::string_view>())
    return attribute(given[0], given[1].text());
  if (name == "setattr" && given.size() == 3 && given[1].is<std::string_view>()) {
    set_attribute(given[0], given[1].text(), given[2]);
    return {};
  }
  if (name == "fork" && !given.empty() && given[0].is<Global>()) {
    const Descent descent(depth_);
    return call_global(std::get<Global>(given[0]).name, {{given.begin() + 1, given.end()}, arguments.named});
  }
  for (const std::string_view prefix : {"torch.", "ops.aten.", "ops.prim.", "math."}) {
    if (name.starts_with(prefix)) return apply(name.substr(prefix.size()), std::move(arguments));
  }
  return apply(name, std::move(arguments));
}

// This serves a named tuple, `Class.__new__(Class)`, and `neurtran.instance(class, path, attributes)`.
Object Interpreter::make_instance(std::string_view name, const Arguments& arguments) {
  constexpr std::string_view creator = ".__new__";
  const Objects& given = arguments.positional;
  const bool is_stored = name == "neurtran.instance";
  if (is_stored && (given.size() != 3 || !given[0].is<std::string_view>() || !given[1].is<std::string_view>() ||
                    !given[2].is<Dictionary*>()))
    invalid("an instance needs a class, a path and attributes");
  if (is_stored) name = given[0].text();
  if (name.ends_with(creator)) name.remove_suffix(creator.size());
  const auto found = program_.classes.find(name);
  if (found == program_.classes.end()) unsupported("it uses ", Quoted{name}, ", which is not in its code");
  if (found->second.is_named_tuple) {
    const Object tuple = tracer_.list(given, true);
    tuple.list().named_by = &found->second;
    return tuple;
  }
  Dictionary& instance = is_stored ? given[2].dictionary() : tracer_.dictionary();
  instance.instance_of = &found->second;
  if (is_stored) instance.path = given[1].text();
  for (const Dictionary::Entry& entry : instance.entries) {
    if (entry.value.is<List*>()) entry.value.list().is_stored = true;
    if (entry.value.is<Dictionary*>()) entry.value.dictionary().is_stored = true;
  }
  return &instance;
}

Object Interpreter::call_procedure(const Procedure& procedure, const Arguments& arguments, bool is_definition) {
  const Objects& given = arguments.positional;
  Frame own{&procedure, is_definition};
  tracer_.spend(procedure.parameters.size() * (1 + arguments.named.size()));
  if (!given.empty() && given[0].is<Dictionary*>()) own.module = given[0].dictionary().path;
  for (const auto& [name, value] : arguments.named) {
    if (std::ranges::count(procedure.parameters, name, &Parameter::name) > 0) {
      own.variables[name] = value;
    } else if (!is_definition || !is_idle_option(name)) {
      unsupported("its argument ", Quoted{name}, " is not supported");
    }
  }
  auto next = given.begin();
  for (const Parameter& parameter : procedure.parameters) {
    if (parameter.takes_rest) {
      own.variables[parameter.name] = tracer_.list({std::exchange(next, given.end()), given.end()});
    } else if (next != given.end()) {
      own.variables[parameter.name] = *next++;
    } else if (!own.variables.contains(parameter.name)) {
      if (!parameter.usual || frames_.empty()) invalid("its argument ", Quoted{parameter.name}, " is missing");
      own.variables[parameter.name] = evaluate(*parameter.usual);
    }
  }
  if (next != given.end())
    unsupported("it has ", given.size(), " arguments, but only a form with ", procedure.parameters.size(),
                " is supported");
  frames_.push_back(&own);
  try {
    execute(procedure.body);
  } catch (...) {
    frames_.pop_back();
    throw;
  }
  frames_.pop_back();
  return own.result.value_or(Object());
}

}  // namespace neurtran::script
