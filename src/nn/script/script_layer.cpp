// The layer `Script`, and the survey of its program.
#include <algorithm>
#include <utility>

#include "nn/script/interpreter.hpp"
#include "nn/script/survey.hpp"

namespace neurtran {
namespace script {
namespace {

/// Calls `visit(object, name)` for each result within lists and dictionaries, and leaves out None. `type` tells what is
/// in an unknown object. It gives false if that is open too.
template <class Visitor>
bool for_each_result(Tracer& tracer, const Object& object, const Term& type, std::string_view name, int depth,
                     const Visitor& visit) {
  tracer.spend(1);
  if (depth > max_syntax_depth) unsupported("its results can nest at most ", max_syntax_depth, " deep");
  const bool is_generic = type.kind == Term::operation && type.parts.size() == 2;
  const std::string_view container = is_generic ? std::string_view(type.parts[0].words) : "";
  const std::span inner = !is_generic                         ? std::span(&type, 1)
                          : type.parts[1].kind == Term::tuple ? std::span(type.parts[1].parts)
                                                              : std::span(&type.parts[1], 1);
  const auto within = [&](const Object& item, std::size_t place, std::string_view key) {
    return for_each_result(tracer, item, inner.empty() ? type : inner[std::min(place, inner.size() - 1)], key,
                           depth + 1, visit);
  };
  bool is_known = true;
  if (object.is<List*>()) {
    is_known = !object.list().is_unknown;
    const Class* const named_by = object.list().named_by;
    for (std::size_t i = 0; const Object& item : object.list().items) {
      is_known =
          within(item, i,
                 named_by != nullptr && i < named_by->fields.size() ? std::string_view(named_by->fields[i]) : "") &&
          is_known;
      ++i;
    }
  } else if (object.is<Dictionary*>()) {
    is_known = !object.dictionary().is_unknown;
    for (const Dictionary::Entry& entry : object.dictionary().entries)
      is_known = within(entry.value, 1, entry.key.is<std::string_view>() ? entry.key.text() : "") && is_known;
  } else if (object.is<Unknown>() && container == "Tuple") {
    for (std::size_t i = 0; i < inner.size(); ++i) is_known = within(object, i, "") && is_known;
  } else if (object.is<Unknown>() && !container.empty() &&
             (container != "Optional" || std::get<Unknown>(object).may_be_none)) {
    is_known = false;
  } else if (!object.is_none()) {
    visit(object, name);
  }
  return is_known;
}

/// Adds the program to the graph, and gives its first result.
Value trace(LayerContext& context, const Program& program, bool makes_selections) {
  Tracer tracer(&context, context.purpose());
  tracer.makes_selections = makes_selections;
  Values results;
  context.later_results.clear();
  for_each_result(tracer, Interpreter(program, tracer).run(), {}, "", 0,
                  [&](const Object& object, std::string_view /*name*/) {
                    if (tracer.has_selections &&
                        (object.is<Unknown>() || (object.is<Tensor*>() && object.tensor().root().selected_by)))
                      throw NeedsPlaces();
                    if (!object.is<Tensor*>() && !object.is<Number>()) unsupported("it returns ", object.kind());
                    const Data y = as_pairs(tracer.data_of(object));
                    const ElementKind element_kind = y.type == Type::boolean ? ElementKind::truths
                                                     : is_inexact(y.type)    ? ElementKind::reals
                                                     : y.type == Type::int32 ? ElementKind::int32
                                                                             : ElementKind::int64;
                    if (results.empty()) {
                      context.element_kind = element_kind;
                    } else {
                      context.later_results.emplace_back(y.real, element_kind);
                    }
                    results.push_back(y.real);
                  });
  if (results.empty()) unsupported("it returns no tensor");
  tracer.finish(results);
  context.channels = 1;
  return results[0];
}

}  // namespace

Survey survey(const Program& program, const Term& result_type) {
  Tracer predicting(nullptr, Purpose::prediction);
  std::vector<std::string> names;
  const bool is_known =
      for_each_result(predicting, Interpreter(program, predicting).run(), result_type, "", 0,
                      [&](const Object& /*result*/, std::string_view name) { names.emplace_back(name); });
  Tracer training(nullptr, Purpose::training);
  bool has_other_results = false;
  try {
    std::size_t count = 0;
    has_other_results = for_each_result(training, Interpreter(program, training).run(), result_type, "", 0,
                                        [&](const Object& /*result*/, std::string_view /*name*/) { ++count; }) &&
                        count != names.size();
  } catch (const Error& error) {  // Training says so, if it is ever tried.
    if (error.status() == Status::out_of_memory) throw;
  }
  predicting.facts.statistics.merge(training.facts.statistics);
  return {predicting.facts, is_known ? std::optional(names) : std::nullopt, has_other_results};
}

}  // namespace script

Value layers::Script::build(LayerContext& context) const {
  if (!is_real(context.network_type())) unsupported("it needs the dtype float32 or float64");
  const script::Program program = script::parse_program(source);
  try {
    return script::trace(context, program, true);
  } catch (const script::NeedsPlaces&) {
    return script::trace(context, program, false);
  }
}

}  // namespace neurtran
