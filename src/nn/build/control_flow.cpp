#include "nn/build/control_flow.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "control/loop.hpp"
#include "graph/printing.hpp"
#include "nn/layers/array_functions.hpp"
#include "ops/elementwise.hpp"
#include "ops/indexing.hpp"
#include "ops/training.hpp"

namespace neurtran {
namespace {

/// The inputs of a LoopStart.
enum LoopInput : std::uint8_t { step_count, first_condition, first_carry };

/// The one number in `x`, as an int64 scalar.
Value as_scalar(Value x) {
  if (!may_be_equal(product(x.shape()).size(), 1))
    invalid("a condition or a count of steps must be one number, but has the shape ", x.shape());
  return ops::reshape(ops::cast(x, DataType::int64), {});
}

/// Truth values may come in several types, of which this is the one that a carry has.
Value in_plain_type(Value x, ElementKind kind) {
  return kind == ElementKind::reals ? x : ops::cast(x, DataType::int64);
}

Value flipped(Value x) { return ops::gather(x, 0, folded(-1 - ops::iota(x.builder(), x.shape()[0].size()))); }

/// The axis along which the steps of one of a marker's sequences lie, and whether they run backwards.
template <class Marker>
std::pair<std::size_t, bool> way_along(Value sequence, const Marker& marker, std::size_t which) {
  const auto entry = [&](const std::optional<std::vector<std::int64_t>>& list, const char* name) -> std::int64_t {
    if (list && which >= list->size()) invalid(name, " needs a number for each sequence, but has ", list->size());
    return list ? (*list)[which] : 0;
  };
  return {axis_of(sequence, entry(marker.axes, "axes")), entry(marker.directions, "directions") != 0};
}

bool is_marker(const TypedLayer& layer, layers::Branch::Operator which) {
  return layer.as<layers::Branch>() != nullptr && layer.as<layers::Branch>()->op == which;
}

}  // namespace

ControlFlow::ControlFlow(Assembly& assembly, std::size_t start) : assembly_(assembly), start_(start) {
  using enum layers::Branch::Operator;
  const auto opens = [](const TypedLayer& one) {
    return is_marker(one, if_start) || one.as<layers::LoopStart>() != nullptr;
  };
  if (!opens(layer(start))) invalid("it belongs to no branch and no loop");
  const bool is_loop = layer(start).as<layers::LoopStart>() != nullptr;
  int depth = 0;
  for (end_ = start; end_ < assembly.results_.size() && layer(end_).as<layers::Output>() == nullptr; ++end_) {
    const TypedLayer& one = layer(end_);
    if (is_marker(one, if_else) && depth == 1) middle_ = end_;
    if (opens(one)) ++depth;
    if (depth > max_control_depth) unsupported("branches and loops can nest at most ", max_control_depth, " deep");
    const bool ends_loop = one.as<layers::LoopEnd>() != nullptr;
    if ((!ends_loop && !is_marker(one, if_end)) || --depth > 0) continue;
    if (ends_loop == is_loop && (middle_ == 0) == is_loop) return;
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
  for (const std::int64_t source : layer(marker).sources) {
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

Size ControlFlow::size_in(const Operand& operand) const {
  return assembly_.evaluator_.sizes(as_scalar(operand.value))[0];
}

ControlFlow::Operand ControlFlow::scalar(double number, ElementKind kind) const {
  return {ops::constant(assembly_.builder_, DataType::int64, number), kind};
}

bool ControlFlow::has_condition() const { return !layer(end_).sources.empty() && layer(end_).sources[0] >= 0; }

bool ControlFlow::reads_what_varies() const {
  for (std::size_t index = start_; index <= end_; ++index) {
    if (layer(index).as<layers::Constant>() != nullptr && assembly_.results_[index].varies) return true;
    for (const std::int64_t source : layer(index).sources) {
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
  const auto& nodes = assembly_.builder_.nodes();
  if (statistics != assembly_.training_.statistics ||
      (middle_ == 0 &&
       std::any_of(nodes.begin() + static_cast<std::ptrdiff_t>(first_node), nodes.end(), operator_of<ops::Noise>)))
    unsupported("in training, it cannot hold a layer that draws random numbers or keeps statistics; freeze those");
}

void ControlFlow::skip_between(std::size_t first, std::size_t last) {
  for (std::size_t index = first + 1; index < last; ++index) {
    assembly_.results_[index] = {};
    if (only_hands_on(layer(index))) assembly_.build_layers(index, index + 1);
  }
}

ControlFlow::Operands ControlFlow::results_of(std::size_t side) const {
  const Operands all = inputs_of(end_);
  const std::size_t count = (all.size() - 1) / 2;
  const auto own = std::span(all).subspan(1 + side * count, count);
  Operands results(own.begin(), own.end());
  require_given(results);
  return results;
}

// Both branches run, and the condition selects their results.
ControlFlow::Operands ControlFlow::both_branches(const Operand& condition) {
  const Value is_true = truth_of(as_scalar(condition.value));
  build_between(start_, middle_, is_true);
  build_between(middle_, end_, 1 - is_true);
  Operands results = results_of(0);
  const Operands others = results_of(1);
  for (std::size_t i = 0; i < results.size(); ++i) {
    const Value one = in_plain_type(results[i].value, results[i].element_kind);
    const Value other = in_plain_type(others[i].value, others[i].element_kind);
    if (one.tensor_type() != other.tensor_type()) {
      if (one.rank() == other.rank() && ops::shared_shape(one.shape(), other.shape()))
        assembly_.sizes_->lacked_number = true;
      unsupported("the shape of its result would depend on the data: one branch gives ", one.tensor_type(),
                  ", and the other ", other.tensor_type());
    }
    results[i].value = ops::select(is_true, one, other);
    results[i].varies = condition.varies || results[i].varies || others[i].varies;
    results[i].is_measured = !results[i].varies;
  }
  return results;
}

ControlFlow::Operands ControlFlow::branch() {
  const Operand condition = inputs_of(start_)[0];
  require_given({condition});
  assembly_.keep_result(start_, condition);
  if (condition.varies) return both_branches(condition);
  const Size truth = size_in(condition);
  if (truth.has_symbol()) refuse_formula(truth);
  if (!truth.is_number()) {
    try {
      return both_branches(condition);
    } catch (const Error& error) {  // Then each call takes the branch for its own extents.
      if (error.status() == Status::out_of_memory || assembly_.is_full()) throw;
      refuse_formula(truth);
    }
  }
  const bool is_true = truth != 0;
  is_true ? build_between(start_, middle_) : skip_between(start_, middle_);
  is_true ? skip_between(middle_, end_) : build_between(middle_, end_);
  return results_of(is_true ? 0 : 1);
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

ControlFlow::Operands ControlFlow::rolled(std::optional<Extent> steps, Value limit, const Operands& first,
                                          const Operands& sequences) {
  Builder& builder = assembly_.builder_;
  assembly_.count_layers(builder.nodes().size() / 100);  // Cutting out the body takes a look at every node.
  const Value zero = scalar(0, ElementKind::int64).value;
  const auto goes_on = [&](Value condition, Value count) {
    return limit ? truth_of(condition) * ops::apply(Function::less, count, limit) : truth_of(condition);
  };
  Loop loop(builder, steps.value_or(0));
  if (!steps) {
    Value starts = goes_on(first[0].value, zero);
    for (const auto& guard : assembly_.guards_)
      starts = starts * guard.second;  // On cleared values it might never end.
    loop.carry(starts);
  }
  const auto varying = [](Operand like, Value value) {
    like.value = value;
    like.varies = true;
    return like;
  };
  const bool may_stop = steps && (has_condition() || first[0].varies || size_in(first[0]).least() <= 0);
  Operands given{varying(scalar(0, ElementKind::int64), loop.carry(zero))};
  for (const Operand& carry : first) given.push_back(varying(carry, loop.carry(carry.value)));
  const Operands before = given;
  for (const Operand& sequence : sequences) given.push_back(varying(sequence, loop.entry_of(sequence.value)));
  const Value is_running = may_stop ? truth_of(before[1].value) : Value();
  Operands results = step(given, is_running);
  if (may_stop && results.size() > first.size()) unsupported("the length of its results would depend on the data");
  results[0].value = results[0].value ? as_scalar(results[0].value) : before[1].value;

  Values next{before[0].value + 1};
  Values collected;
  for (std::size_t i = 0; i < results.size(); ++i) {
    const Value value = results[i].value;
    if (i >= first.size()) {
      collected.push_back(value);
    } else {
      const Value old = before[i + 1].value;
      next.push_back(may_stop && value.type() == old.type() && ops::shared_shape(value.shape(), old.shape())
                         ? ops::select(is_running, value, old)
                         : value);
    }
  }
  const Values all = steps ? loop.finish(next, collected).all()
                           : part_of(loop.repeat_while(joined({goes_on(next[1], next[0])}, next)), 1);
  const bool varies = reads_what_varies() || (!steps && !assembly_.guards_.empty());
  for (std::size_t i = 0; i < results.size(); ++i) {
    results[i].value = all[i + 1];
    results[i].varies = varies;
    results[i].is_measured = !varies;
  }
  return results;
}

ControlFlow::Operands ControlFlow::unrolled(std::optional<std::int64_t> steps, Operands carries,
                                            const Operands& sequences, bool may_give_up) {
  constexpr std::size_t cost_of_a_step = 25;  // In layers, for its evaluations.
  constexpr std::int64_t most_steps = 1000;
  Operands results;
  std::vector<Values> collected;
  for (std::int64_t count = 0; count != steps; ++count) {
    if (may_give_up && (count > most_steps || carries[0].varies || !size_in(carries[0]).is_number())) return {};
    if (size_in(carries[0]).number() == 0) break;
    assembly_.count_layers(cost_of_a_step);
    Operands given{scalar(static_cast<double>(count), ElementKind::int64)};
    given.insert(given.end(), carries.begin(), carries.end());
    for (Operand sequence : sequences) {
      const Value entry = ops::slice(sequence.value, 0, {count, count + 1});
      sequence.value = ops::reshape(entry, axes_of(entry.shape(), 1));
      given.push_back(sequence);
    }
    results = step(given);
    if (!results[0].value) results[0] = carries[0];
    if (!may_give_up && results[0].varies && as_scalar(results[0].value) != as_scalar(carries[0].value))
      unsupported("a loop whose condition depends on the data can neither stack results, nor change a shape");
    collected.resize(results.size() - carries.size());
    for (std::size_t i = 0; i < results.size(); ++i) {
      const Value value = results[i].value;
      if (i >= carries.size()) {
        collected[i - carries.size()].push_back(value);
        continue;
      }
      carries[i] = results[i];
      // As a number, a counter does not take longer to evaluate with each step.
      if (!results[i].varies && product(value.shape()) == 1) carries[i].value = assembly_.evaluator_.simplified(value);
    }
  }
  if (results.empty() && layer(end_).sources.size() > carries.size())
    unsupported("it has no step, so the shapes of its stacked results are unknown");
  for (const Values& entries : collected) {
    carries.push_back(results[carries.size()]);
    carries.back().value = stacked(entries, 0);
    carries.back().varies = reads_what_varies();
  }
  return carries;
}

ControlFlow::Operands ControlFlow::loop_results(const Operand& count, const Operands& first,
                                                const Operands& sequences) {
  if (layer(end_).sources.size() < first.size()) invalid("its body has fewer results than carries");
  const bool may_repeat = layer(end_).sources.size() == first.size() && sequences.empty();  // As a `While`.
  if (count.varies && may_repeat) return rolled(std::nullopt, as_scalar(count.value), first, {});

  constexpr double no_limit = 0x1p31 - 1;  // Exporters write the largest integer where a loop has none.
  std::optional<Extent> steps;
  if (const Size limit = count.value ? size_in(count) : no_limit; limit.least() < no_limit)
    steps = assembly_.evaluator_.extent_of(larger(limit, 0));
  for (const Operand& sequence : sequences) {
    const Extent length = sequence.value.shape()[0];
    steps = steps.value_or(length);
    if (!may_be_equal(length, *steps))
      invalid("its sequences have ", text_of(*steps), " and ", text_of(length), " steps");
  }
  if (!steps) {
    if (!has_condition())
      invalid(
          "it has neither a count of steps nor a condition that changes; a count of 2^31 - 1 or more stands for none");
    const Operands results = unrolled(std::nullopt, first, {}, may_repeat);
    return results.empty() ? rolled(std::nullopt, {}, first, {}) : results;
  }

  require_no_rows(*steps);
  constexpr std::int64_t most_idle_steps = 1 << 16;  // A scan runs on when its condition has failed.
  const bool ends_early = may_repeat && has_condition() && steps->factor > most_idle_steps;
  const std::size_t outer_guards = assembly_.guards_.size();
  try {
    return ends_early ? rolled(std::nullopt, as_scalar(count.value), first, {}) : rolled(steps, {}, first, sequences);
  } catch (const Error& error) {  // If the steps differ in their shapes, they can still be built one by one.
    if (error.status() == Status::out_of_memory || assembly_.is_full()) throw;
    assembly_.guards_.resize(outer_guards);
  }
  return unrolled(steps->fixed(), first, sequences, false);
}

ControlFlow::Operands ControlFlow::loop() {
  const layers::LoopStart& start = *layer(start_).as<layers::LoopStart>();
  Operands inputs = inputs_of(start_);
  inputs.resize(std::max<std::size_t>(inputs.size(), first_carry));
  require_given(inputs, first_carry);
  if (!Range{0, std::ssize(inputs) - first_carry + 1}.contains(start.sequences))
    invalid("it cannot have ", start.sequences, " sequences");
  Operand& condition = inputs[first_condition];
  condition = condition.value ? condition : scalar(1, ElementKind::truths);
  condition.value = as_scalar(condition.value);
  for (Operand& input : std::span(inputs).subspan(first_carry))
    input.value = in_plain_type(input.value, input.element_kind);
  const Operands first(inputs.begin() + first_condition, inputs.end() - start.sequences);
  Operands sequences(inputs.end() - start.sequences, inputs.end());
  for (std::size_t i = 0; i < sequences.size(); ++i) {
    Value& sequence = sequences[i].value;
    const auto [axis, is_backward] = way_along(sequence, start, i);
    sequence = ops::move_axis(sequence, axis, 0);
    if (is_backward) sequence = flipped(sequence);
  }

  Operands results = loop_results(inputs[step_count], first, sequences);
  for (std::size_t i = first.size(); i < results.size(); ++i) {
    Value& stack = results[i].value;
    const auto [axis, is_backward] = way_along(stack, *layer(end_).as<layers::LoopEnd>(), i - first.size());
    stack = ops::move_axis(is_backward ? flipped(stack) : stack, 0, axis);
    results[i].channels = channel_axis(results[i].layout, std::max<std::size_t>(2, stack.rank()));
  }
  return {results.begin() + 1, results.end()};
}

}  // namespace neurtran
