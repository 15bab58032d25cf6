// The members of `Interpreter` that call operators.
#include <algorithm>
#include <utility>

#include "nn/script/interpreter.hpp"

namespace neurtran::script {
namespace {

/// Whether `test` holds for an argument, or for an item of one that is a list.
template <class Test>
bool any_argument(const Arguments& arguments, bool looks_into_lists, const Test& test) {
  const auto holds = [&](const Object& one) {
    return test(one) || (looks_into_lists && one.is<List*>() && std::ranges::any_of(one.list().items, test));
  };
  return std::ranges::any_of(arguments.positional, holds) ||
         std::ranges::any_of(arguments.named, [&](const auto& entry) { return holds(entry.second); });
}

bool is_unknown(const Object& object) { return object.is<Unknown>(); }
bool is_tensor(const Object& object) { return object.is<Tensor*>(); }

bool gives_view(const Meaning& meaning) {
  return meaning.definition != nullptr ? meaning.definition->result.words == "view"
                                       : meaning.native != nullptr && meaning.native->trait == Native::views;
}

/// The place of the running mean among the arguments of a normalisation. The running variance follows it.
std::optional<std::size_t> place_of_statistics(std::string_view name) {
  if (is_one_of(name,
                {"batch_norm", "instance_norm", "native_batch_norm", "cudnn_batch_norm", "_native_batch_norm_legit",
                 "_native_batch_norm_legit_functional", "_native_batch_norm_legit_no_training"}))
    return 3;
  return std::nullopt;
}

/// The place of the argument that holds integer indices.
std::optional<std::size_t> place_of_indices(std::string_view name) {
  if (name == "one_hot") return 0;
  if (name == "embedding" || name == "take") return 1;
  if (is_one_of(name, {"gather", "index_select", "index_add", "index_copy", "index_reduce", "scatter", "scatter_add",
                       "scatter_reduce"}))
    return 2;
  return std::nullopt;
}

bool is_check(std::string_view name) {
  return name.starts_with("_assert") || name.starts_with("sym_constrain_range") || name == "print";
}

/// Whether PyTorch may give the result other strides than usual, even if the arguments are contiguous.
bool chooses_strides(std::string_view name, const Arguments& arguments) {
  const auto puts_channels_last = [](const auto& entry) {
    const Object& format = entry.second;
    return entry.first == "memory_format" && format.is<Number>() && format.number().value.least() >= 2;
  };
  return name.starts_with("fft_") || name.starts_with("linalg_") || name.starts_with("rnn_") ||
         is_one_of(name, {"einsum", "lstm", "gru", "scaled_dot_product_attention", "unfold", "empty_permuted"}) ||
         std::ranges::any_of(arguments.named, puts_channels_last);
}

}  // namespace

Object Interpreter::apply(std::string_view name, Arguments arguments) {
  const bool is_users = !frame().is_definition;
  const Meaning* meaning = is_users && name.starts_with("our_") ? nullptr : meaning_of(name);
  // ATen's variants of an operator work in place, or give a copy in place of a view.
  const bool is_in_place =
      meaning == nullptr && name.ends_with('_') && !name.starts_with("our_") && !arguments.positional.empty();
  const bool copies = meaning == nullptr && name.ends_with("_copy") && !name.starts_with("our_");
  if (is_in_place) meaning = meaning_of(std::string(name).append("functional"));
  if (meaning == nullptr && (is_in_place || copies)) meaning = meaning_of(name.substr(0, name.rfind('_')));
  if (meaning == nullptr) {
    note_unsupported(name);
    return Unknown();
  }
  const std::string_view stem = meaning->name;
  const Native* const builtin = meaning->builtin;
  if (builtin != nullptr && is_in_place && stem == "add" && arguments.positional[0].is<List*>()) {
    apply("extend", arguments);
    return arguments.positional[0];
  }
  if (builtin != nullptr && (builtin->trait != Native::plain || !(any_argument(arguments, false, is_tensor) ||
                                                                  any_argument(arguments, false, is_unknown))))
    return apply_builtin(*builtin, stem, arguments);
  for (const Object& one : arguments.positional) tracer_.spend(one.is<List*>() ? one.list().items.size() / 8 : 0);
  if (tracer_.has_selections && any_argument(arguments, true, is_unknown) && any_argument(arguments, true, is_tensor))
    throw NeedsPlaces();
  if (tracer_.is_survey() || any_argument(arguments, true, is_unknown))
    return apply_to_unknown(*meaning, stem, arguments, is_in_place);

  Object target = is_in_place ? arguments.positional[0] : Object();
  if (!arguments.named.empty() && arguments.named.back().first == "out") {
    target = arguments.named.back().second;
    arguments.named.pop_back();
  }
  const auto for_program = [&] { return apply_for_program(*meaning, arguments, target, copies); };
  const Object result =
      is_users ? in_context(for_program, name) : written_to(target, apply_to_tensors(*meaning, stem, arguments));
  // Arithmetic on Python's numbers gives such a number, also where they depend on the data.
  const auto is_array = [](const Object& one) { return is_tensor(one) && !one.tensor().is_number; };
  if (builtin != nullptr && is_tensor(result) && !any_argument(arguments, true, is_array))
    result.tensor().is_number = true;
  return result;
}

void Interpreter::note_unsupported(std::string_view name) {
  constexpr std::size_t most_places = 8;
  if (tracer_.is_survey() && tracer_.doubts > 0) return;
  std::vector<std::string>& places = tracer_.facts.unsupported[std::string(name)];
  if (places.size() < most_places && std::ranges::count(places, place()) == 0) places.push_back(place());
}

Object Interpreter::written_to(const Object& target, const Object& result) {
  if (target.is_none()) return result;
  tracer_.write(target.tensor(), tracer_.data_of(result));
  return target;
}

Object Interpreter::apply_for_program(const Meaning& meaning, const Arguments& arguments, const Object& target,
                                      bool copies) {
  const std::string_view name = meaning.name;
  if (!gives_view(meaning) && !is_one_of(name, {"size", "sym_size", "dim", "dtype"})) {
    any_argument(arguments, true, [&](const Object& one) {
      if (is_tensor(one) && (!is_tensor(target) || &target.tensor() != &one.tensor()))
        tracer_.note_reading(one.tensor(), name);
      return false;
    });
  }
  const std::optional<Object> selected =
      tracer_.makes_selections ? apply_to_selections(meaning, name, arguments) : std::nullopt;
  Object result = selected ? *selected : apply_to_tensors(meaning, name, arguments);
  if (!target.is_none()) {
    if (tracer_.selected_by != target.tensor().root().selected_by) throw NeedsPlaces();
    result = written_to(
        target, tracer_.selected_by ? Object(tracer_.tensor(tracer_.with_idle_rows(result.tensor().read()))) : result);
  } else if (!selected) {
    const bool has_own_layout = chooses_strides(name, arguments);
    const bool is_view = gives_view(meaning) && !copies;
    result = as_result(result, arguments, is_view && !has_own_layout, has_own_layout);
    if (has_own_layout && (is_view || name == "unfold"))
      result.tensor().may_share_with(arguments.positional.at(0).tensor());
  }
  tracer_.selected_by = {};
  return result;
}

Object Interpreter::apply_builtin(const Native& builtin, std::string_view name, const Arguments& arguments) {
  const Object first = arguments.positional.empty() ? Object() : arguments.positional[0];
  if (builtin.trait == Native::changes_first && tracer_.guard)
    unsupported("it changes a list or a dictionary in a branch that depends on the data");
  if (builtin.trait == Native::changes_first &&
      ((first.is<List*>() && first.list().is_stored) || (first.is<Dictionary*>() && first.dictionary().is_stored)))
    unsupported("it changes a list or a dictionary of the module, so each call would depend on the one before");
  if (tracer_.has_selections && !is_check(name) && builtin.trait != Native::plain &&
      any_argument(arguments, false, is_unknown))
    throw NeedsPlaces();
  try {
    if (builtin.trait != Native::changes_first || tracer_.doubts == 0)
      return call_native(builtin, name, arguments, tracer_);
  } catch (const NotKnown&) {  // NOLINT(bugprone-empty-catch): the lines below deal with it.
  }
  if (builtin.trait == Native::changes_first && first.is<List*>()) first.list().is_unknown = true;
  if (builtin.trait == Native::changes_first && first.is<Dictionary*>()) first.dictionary().is_unknown = true;
  return Unknown{.may_be_none = true};
}

Object Interpreter::apply_to_tensors(const Meaning& meaning, std::string_view name, const Arguments& arguments) {
  try {
    if (meaning.definition != nullptr) return call_procedure(*meaning.definition, arguments, true);
    if (meaning.native == nullptr) unsupported("it takes no tensor");
    const std::size_t first_node = tracer_.context().builder().nodes().size();
    const Object result = call_native(*meaning.native, name, arguments, tracer_);
    if (meaning.native->trait != Native::sums_batch) tracer_.context().require_samples_apart(first_node);
    return result;
  } catch (const NotKnown&) {
    return Unknown();
  }
}

Object Interpreter::apply_to_unknown(const Meaning& meaning, std::string_view name, const Arguments& arguments,
                                     bool is_in_place) {
  const auto unknown_at = [&](std::size_t place) {
    const Objects& given = arguments.positional;
    return place < given.size() && is_unknown(given[place]) ? std::get<Unknown>(given[place]) : Unknown();
  };
  ProgramFacts& facts = tracer_.facts;
  for (std::size_t place = 0; place < arguments.positional.size(); ++place) {
    const Unknown one = unknown_at(place);
    if (!one.operand) continue;
    const std::size_t mean = place_of_statistics(name).value_or(arguments.positional.size());
    if (one.is_container_of_inputs) {
      if (name != "len") facts.indices[*one.operand].insert(-1);
    } else if ((is_in_place && place == 0 && tracer_.is_training()) || place == mean || place == mean + 1) {
      facts.statistics.insert(*one.operand);
    } else if (place == place_of_indices(name)) {
      facts.index_operands.insert(*one.operand);
    }
  }
  if ((name == "index" || name == "index_put") && arguments.positional.size() > 1 &&
      arguments.positional[1].is<List*>()) {
    for (const Object& index : arguments.positional[1].list().items) {
      if (const auto operand = is_unknown(index) ? std::get<Unknown>(index).operand : std::nullopt)
        facts.index_operands.insert(*operand);
    }
  }
  if (meaning.definition != nullptr && meaning.definition->result.words == "random") ++facts.draws;
  const bool keeps_operand =
      (is_in_place || gives_view(meaning)) && name != "to" && !unknown_at(0).is_container_of_inputs;
  return Unknown{keeps_operand ? unknown_at(0).operand : std::nullopt};
}

// A definition may give a view of its argument where PyTorch gives a new tensor.
Object Interpreter::as_result(const Object& result, const Arguments& arguments, bool is_view, bool has_own_layout,
                              int depth) {
  if (result.is<List*>() && depth == 0) {
    Objects items;
    for (const Object& item : result.list().items)
      items.push_back(as_result(item, arguments, is_view, has_own_layout, 1));
    return tracer_.list(std::move(items), result.list().is_tuple);
  }
  if (!is_tensor(result) || result.tensor().is_number) return result;
  if (is_view) {
    const bool is_self = !arguments.positional.empty() && is_tensor(arguments.positional[0]) &&
                         &arguments.positional[0].tensor() == &result.tensor();
    return tracer_.has_gradients || is_self ? result : Object(tracer_.detached(result.tensor()));
  }
  const Data data = tracer_.with_idle_rows(result.tensor().read());
  Tensor* const made = tracer_.tensor(tracer_.has_gradients ? data : without_gradient(data));
  const auto has_other_strides = [&](const Object& one) {
    return is_tensor(one) && tracer_.is_contiguous(one.tensor()) != true;
  };
  if (has_own_layout || any_argument(arguments, true, has_other_strides)) made->strides.reset();
  return made;
}

}  // namespace neurtran::script
