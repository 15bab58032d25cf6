#include "nn/build/control_flow.hpp"

#include <algorithm>
#include <numeric>

#include "control/loop.hpp"
#include "graph/printing.hpp"
#include "nn/layers/layer_kind.hpp"
#include "ops/indexing.hpp"
#include "ops/shaping.hpp"
#include "ops/training.hpp"

namespace neurtran {
namespace {

/// The inputs of a LoopStart.
enum LoopInput : std::uint8_t { step_count, first_condition, first_carry };

/// The one number in `x`, as a float64 scalar.
Value as_scalar(Value x) {
  if (product(x.shape()).fixed() != 1)
    invalid("a condition or a count of steps must be one number, but has the shape ", x.shape());
  return ops::reshape(ops::cast(x, DataType::float64), {});
}

/// Integers and truth values may come in several types, of which this is the one that a carry has.
Value in_plain_type(Value x, ElementKind kind) {
  return kind == ElementKind::reals ? x : ops::cast(x, DataType::float64);
}

Value flipped(Value x) {
  std::vector<double> positions(static_cast<std::size_t>(x.shape()[0].fixed()));
  std::iota(positions.rbegin(), positions.rend(), 0.0);
  return ops::gather(x, 0, constant_array(x.builder(), {positions.data(), {std::ssize(positions)}}, DataType::float64));
}

/// The axis along which the steps of one of a marker's sequences lie, and whether they run backwards.
std::pair<std::size_t, bool> way_along(Value sequence, const Layer& marker, std::size_t which) {
  const auto entry = [&](const char* name) -> std::int64_t {
    const auto list = read_integer_list(marker.attributes, name);
    if (list && which >= list->size()) invalid(name, " needs a number for each sequence, but has ", list->size());
    return list ? (*list)[which] : 0;
  };
  return {axis_of(sequence, entry("axes")), entry("directions") != 0};
}

}  // namespace

ControlFlow::ControlFlow(Assembly& assembly, std::size_t start) : assembly_(assembly), start_(start) {
  const bool is_loop = assembly.layers_[start].op_type == "LoopStart";
  int depth = 0;
  for (end_ = start; end_ < assembly.layers_.size(); ++end_) {
    const std::string& kind = assembly.layers_[end_].op_type;
    if (kind == "Output") break;
    if (kind == "IfElse" && depth == 1) middle_ = end_;
    if (kind == "IfStart" || kind == "LoopStart") ++depth;
    if (depth > max_control_depth) unsupported("branches and loops can nest at most ", max_control_depth, " deep");
    if ((kind != "IfEnd" && kind != "LoopEnd") || --depth > 0) continue;
    if (is_loop ? kind == "LoopEnd" && middle_ == 0 : kind == "IfEnd" && middle_ != 0) return;
    break;
  }
  invalid("it starts a branch or a loop that has no proper end");
}

std::size_t ControlFlow::build(Assembly& assembly, std::size_t start) {
  ControlFlow flow(assembly, start);
  Operands results = flow.middle_ != 0 ? flow.branch() : flow.loop();
  if (results.empty()) invalid("it has no result");
  results[0].later_results.assign(results.begin() + 1, results.end());
  // What lies within has no meaning outside.
  assembly.results_[start] = {};
  flow.skip_between(start, flow.end_);
  assembly.keep_result(flow.end_, results[0]);
  return flow.end_;
}

ControlFlow::Operands ControlFlow::inputs_of(std::size_t marker) const {
  Operands operands;
  for (const std::int64_t source : sources_of(assembly_.layers_, marker)) {
    operands.push_back(source < 0 ? Operand{} : assembly_.result_for(source));
    operands.back().later_results.clear();
  }
  if (operands.empty()) invalid("it has no input");
  return operands;
}

void ControlFlow::require_given(const Operands& operands, std::size_t optional) {
  const auto is_given = [](const Operand& operand) { return static_cast<bool>(operand.value); };
  if (operands.size() < optional || !std::ranges::all_of(std::span(operands).subspan(optional), is_given))
    invalid("one of its inputs or results is missing");
}

double ControlFlow::number_in(const Operand& operand) const {
  return assembly_.evaluator_.numbers(as_scalar(operand.value))[0];
}

ControlFlow::Operand ControlFlow::scalar(double number, ElementKind kind) const {
  return {ops::constant(assembly_.builder_, DataType::float64, number), kind};
}

bool ControlFlow::has_condition() const {
  const std::vector<std::int64_t> sources = sources_of(assembly_.layers_, end_);
  return !sources.empty() && sources[0] >= 0;
}

bool ControlFlow::reads_what_varies() const {
  for (std::size_t index = start_; index <= end_; ++index) {
    if (assembly_.layers_[index].op_type == "Constant" && assembly_.results_[index].varies) return true;
    for (const std::int64_t source : sources_of(assembly_.layers_, index)) {
      if (Range{0, static_cast<std::int64_t>(start_)}.contains(source) && assembly_.result_for(source).varies)
        return true;
    }
  }
  return false;
}

void ControlFlow::build_between(std::size_t first, std::size_t last, Value is_taken) {
  const std::size_t first_node = assembly_.builder_.nodes().size();
  const auto statistics = assembly_.training_.statistics;
  const std::size_t outer_guards = assembly_.guards_.size();
  if (is_taken) assembly_.guards_.emplace_back(first + 1, is_taken);
  assembly_.build_layers(first + 1, last);
  assembly_.guards_.resize(outer_guards);
  if (middle_ != 0 && !is_taken) return;
  const auto draws = [](const Node& node) { return dynamic_cast<const ops::Noise*>(node.op.get()) != nullptr; };
  const auto& nodes = assembly_.builder_.nodes();
  if (statistics != assembly_.training_.statistics ||
      (middle_ == 0 && std::any_of(nodes.begin() + static_cast<std::ptrdiff_t>(first_node), nodes.end(), draws)))
    unsupported("in training, it cannot hold a layer that draws random numbers or keeps statistics; freeze those");
}

void ControlFlow::skip_between(std::size_t first, std::size_t last) {
  for (std::size_t index = first + 1; index < last; ++index) {
    const std::string& kind = assembly_.layers_[index].op_type;
    assembly_.results_[index] = {};
    if (kind == "Constant" || kind == "Result") assembly_.build_layers(index, index + 1);
  }
}

ControlFlow::Operands ControlFlow::branch() {
  const Operand condition = inputs_of(start_)[0];
  require_given({condition});
  assembly_.keep_result(start_, condition);
  const auto results_of = [&](std::size_t side) {
    const Operands all = inputs_of(end_);
    const std::size_t count = (all.size() - 1) / 2;
    const auto own = std::span(all).subspan(1 + side * count, count);
    require_given({own.begin(), own.end()});
    return Operands(own.begin(), own.end());
  };
  if (!condition.varies) {
    const bool is_true = number_in(condition) != 0;
    is_true ? build_between(start_, middle_) : skip_between(start_, middle_);
    is_true ? skip_between(middle_, end_) : build_between(middle_, end_);
    return results_of(is_true ? 0 : 1);
  }

  // Both branches run, and the condition selects their results.
  const Value is_true = truth_of(as_scalar(condition.value));
  build_between(start_, middle_, is_true);
  build_between(middle_, end_, 1 - is_true);
  Operands results = results_of(0);
  const Operands others = results_of(1);
  for (std::size_t i = 0; i < results.size(); ++i) {
    const Value one = in_plain_type(results[i].value, results[i].element_kind);
    const Value other = in_plain_type(others[i].value, others[i].element_kind);
    if (one.tensor_type() != other.tensor_type()) {
      unsupported("the shape of its result would depend on the data: one branch gives ", one.tensor_type(),
                  ", and the other ", other.tensor_type());
    }
    results[i].value = ops::select(is_true, one, other);
    results[i].varies = true;
  }
  return results;
}

ControlFlow::Operands ControlFlow::step(const Operands& given, Value is_running) {
  Operand start = given[0];
  start.later_results.assign(given.begin() + 1, given.end());
  assembly_.keep_result(start_, start);
  build_between(start_, end_, is_running);
  Operands results = inputs_of(end_);
  require_given(results, 1);
  for (Operand& result : results) {
    if (result.value) result.value = in_plain_type(result.value, result.element_kind);
  }
  return results;
}

ControlFlow::Operands ControlFlow::scanned(std::int64_t steps, const Operands& first, const Operands& sequences) {
  Builder& builder = assembly_.builder_;
  assembly_.count_layers(builder.nodes().size() / 100);  // Cutting out the body takes a look at every node.
  Loop loop(builder, steps);
  const auto varying = [](Operand like, Value value) {
    like.value = value;
    like.varies = true;
    return like;
  };
  const bool may_stop = has_condition() || first[0].varies || number_in(first[0]) == 0;
  Operands given{varying(scalar(0, ElementKind::int64), loop.carry(scalar(0, ElementKind::int64).value))};
  for (const Operand& carry : first) given.push_back(varying(carry, loop.carry(carry.value)));
  const Operands before = given;
  for (const Operand& sequence : sequences) given.push_back(varying(sequence, loop.entry_of(sequence.value)));
  const Value is_running = may_stop ? truth_of(before[1].value) : Value();

  Operands results = step(given, is_running);
  if (results.size() < first.size()) invalid("its body has fewer results than carries");
  if (may_stop && results.size() > first.size()) unsupported("the length of its results would depend on the data");
  results[0].value = results[0].value ? as_scalar(results[0].value) : before[1].value;
  Values next{before[0].value + 1};
  Values collected;
  for (std::size_t i = 0; i < results.size(); ++i) {
    const Value value = results[i].value;
    if (i >= first.size()) {
      collected.push_back(value);
    } else {
      const bool keeps = may_stop && value.tensor_type() == before[i + 1].value.tensor_type();
      next.push_back(keeps ? ops::select(is_running, value, before[i + 1].value) : value);
    }
  }
  const Values all = loop.finish(next, collected).all();
  const bool varies = reads_what_varies();
  for (std::size_t i = 0; i < results.size(); ++i) {
    results[i].value = all[i + 1];
    results[i].varies = varies;
  }
  return results;
}

ControlFlow::Operands ControlFlow::unrolled(std::optional<std::int64_t> steps, Operands carries,
                                            const Operands& sequences) {
  constexpr std::size_t cost_of_a_step = 25;  // In layers, for its evaluations.
  Operands results;
  std::vector<Values> collected;
  for (std::int64_t count = 0; count != steps && number_in(carries[0]) != 0; ++count) {
    assembly_.count_layers(cost_of_a_step);
    Operands given{scalar(static_cast<double>(count), ElementKind::int64)};
    given.insert(given.end(), carries.begin(), carries.end());
    for (Operand sequence : sequences) {
      const Value entry = ops::slice(sequence.value, 0, {count, count + 1});
      sequence.value = ops::reshape(entry, axes_of(entry.shape(), 1));
      given.push_back(sequence);
    }
    results = step(given);
    if (results.size() < carries.size()) invalid("its body has fewer results than carries");
    if (!results[0].value) results[0] = carries[0];
    if (results[0].varies && as_scalar(results[0].value) != as_scalar(carries[0].value))
      unsupported("a loop whose condition depends on the data needs a limit on its steps, and cannot stack results");
    collected.resize(results.size() - carries.size());
    for (std::size_t i = 0; i < results.size(); ++i) {
      const Value value = results[i].value;
      if (i >= carries.size()) {
        collected[i - carries.size()].push_back(ops::reshape(value, join({1}, value.shape())));
        continue;
      }
      carries[i] = results[i];
      // As a number, a counter does not take longer to evaluate with each step.
      if (!results[i].varies && !results[i].may_count_samples && product(value.shape()) == 1)
        carries[i].value =
            ops::reshape(ops::constant(assembly_.builder_, value.type(), number_in(results[i])), value.shape());
    }
  }
  if (results.empty() && sources_of(assembly_.layers_, end_).size() > carries.size())
    unsupported("it has no step, so the shapes of its stacked results are unknown");
  for (const Values& entries : collected) {
    carries.push_back(results[carries.size()]);
    carries.back().value = ops::concatenate(entries, 0);
    carries.back().varies = reads_what_varies();
  }
  return carries;
}

ControlFlow::Operands ControlFlow::loop() {
  Operands inputs = inputs_of(start_);
  inputs.resize(std::max<std::size_t>(inputs.size(), first_carry));
  require_given(inputs, first_carry);
  const std::int64_t sequence_count = read_integer(assembly_.layers_[start_].attributes, "sequences").value_or(0);
  if (!Range{0, std::ssize(inputs) - first_carry + 1}.contains(sequence_count))
    invalid("it cannot have ", sequence_count, " sequences");
  Operand& condition = inputs[first_condition];
  condition = condition.value ? condition : scalar(1, ElementKind::truths);
  condition.value = as_scalar(condition.value);
  for (Operand& input : std::span(inputs).subspan(first_carry))
    input.value = in_plain_type(input.value, input.element_kind);
  const Operands first(inputs.begin() + first_condition, inputs.end() - sequence_count);
  Operands sequences(inputs.end() - sequence_count, inputs.end());

  // Exporters write the largest integer where a loop has no limit.
  constexpr double no_limit = 0x1p31 - 1;
  std::optional<std::int64_t> steps;
  if (const double limit = inputs[step_count].value ? number_in(inputs[step_count]) : no_limit; limit < no_limit)
    steps = whole_number(std::max(limit, 0.0));
  for (std::size_t i = 0; i < sequences.size(); ++i) {
    Value& sequence = sequences[i].value;
    const auto [axis, is_backward] = way_along(sequence, assembly_.layers_[start_], i);
    sequence = ops::move_axis(sequence, axis, 0);
    if (is_backward) sequence = flipped(sequence);
    steps = steps.value_or(sequence.shape()[0].fixed());
    if (sequence.shape()[0] != *steps)
      invalid("its sequences have ", *steps, " and ", sequence.shape()[0].fixed(), " steps");
  }

  if (!steps && !has_condition()) invalid("it has neither a count of steps nor a condition that changes");

  Operands results;
  const std::size_t outer_guards = assembly_.guards_.size();
  try {
    if (steps) results = scanned(*steps, first, sequences);
  } catch (const Error& error) {  // If the steps differ in their shapes, they can still be built one by one.
    if (error.status() == Status::out_of_memory || assembly_.is_full()) throw;
    assembly_.guards_.resize(outer_guards);
  }
  if (results.empty()) results = unrolled(steps, first, sequences);
  for (std::size_t i = first.size(); i < results.size(); ++i) {
    Value& stack = results[i].value;
    const auto [axis, is_backward] = way_along(stack, assembly_.layers_[end_], i - first.size());
    stack = ops::move_axis(is_backward ? flipped(stack) : stack, 0, axis);
    results[i].channels = channel_axis(results[i].layout, std::max<std::size_t>(2, stack.rank()));
  }
  return {results.begin() + 1, results.end()};
}

LayerKinds control_kinds() {
  using enum AttributeRule::Kind;
  const auto stray = [](LayerContext& /*context*/) -> Value { invalid("it belongs to no branch and no loop"); };
  constexpr unsigned traits = LayerKind::not_in_onnx | LayerKind::variadic | LayerKind::marks_control;
  const Slot condition{"condition", Slot::setting};
  const Rules ways{{"axes", integers}, {"directions", integers}};
  return {
      {"IfStart", stray, {condition}, {}, traits},
      {"IfElse", stray, {condition}, {}, traits},
      {"IfEnd", stray, {condition}, {}, traits},
      {"LoopStart", stray, {{"steps", Slot::setting}, condition}, ways + Rules{{"sequences", integer}}, traits},
      {"LoopEnd", stray, {condition}, ways, traits},
  };
}

}  // namespace neurtran
