#include "transform/differentiate.hpp"

#include <algorithm>
#include <ranges>

#include "ops/elementwise.hpp"
#include "ops/indexing.hpp"
#include "ops/shaping.hpp"

namespace neurtran {
namespace {

void append(Values& terms, Value term) {
  if (term) terms.push_back(term);
}

/// `values`, with explicit zeros of the types of `likes` for the empty ones.
Values with_zeros(Values values, const Values& likes) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!values[i]) values[i] = ops::zeros_like(likes[i]);
  }
  return values;
}

bool is_any(const std::vector<ValueId>& values, const std::vector<bool>& marks) {
  return std::ranges::any_of(values, [&](ValueId value) -> bool { return marks[value]; });
}

/// For each value, whether one of `outputs` depends on it.
std::vector<bool> leading_to(const Values& outputs) {
  const Builder& builder = outputs[0].builder();
  std::vector<bool> leads(builder.value_count());
  for (const Value output : outputs) leads[output.id()] = true;
  for (const Node& node : std::views::reverse(builder.nodes())) {
    if (!is_any(node.outputs, leads)) continue;
    for (const ValueId input : node.inputs) leads[input] = true;
  }
  return leads;
}

/// For each value, whether it depends on one of `starts`.
std::vector<bool> following(const Builder& builder, const Values& starts) {
  std::vector<bool> follows(builder.value_count());
  for (const Value start : starts) follows[start.id()] = true;
  for (const Node& node : builder.nodes()) {
    if (!is_any(node.inputs, follows)) continue;
    for (const ValueId output : node.outputs) follows[output] = true;
  }
  return follows;
}

/// Such a value, as the `1 - y` of a sigmoid's derivative, costs less to compute again than to keep beside `y`.
bool shifts_by_constant(Value value) {
  const auto* const op = made_by<ops::Elementwise>(value);
  const auto is_constant = [&](std::size_t which) {
    return made_by<ops::Constant>(ops::repetition_of(value.operand(which)).source) != nullptr;
  };
  return op != nullptr && (op->function == Function::add || op->function == Function::subtract) &&
         (is_constant(0) || is_constant(1));
}

}  // namespace

Values tangents_of(const Values& outputs, const Values& inputs, const Values& tangents) {
  Builder& builder = outputs[0].builder();
  Values tangent_of(builder.value_count());
  for (std::size_t i = 0; i < inputs.size(); ++i) tangent_of[inputs[i].id()] = tangents[i];
  const std::vector<bool> is_wanted = leading_to(outputs);
  const std::size_t node_count = builder.nodes().size();  // The rules add more.
  for (std::size_t index = 0; index < node_count; ++index) {
    const Node& node = builder.nodes()[index];
    Values given;
    for (const ValueId input : node.inputs) given.push_back(tangent_of[input]);
    if (!is_any(node.outputs, is_wanted) || without_zeros(given).empty()) continue;
    const Values found = node.op->linearize_all(builder.values(node.inputs), builder.values(node.outputs), given);
    for (std::size_t i = 0; i < found.size(); ++i) {
      Value& tangent = tangent_of[node.outputs[i]];  // It has one already if it is among `inputs`.
      tangent = ops::add_up(without_zeros({found[i], tangent}));
    }
  }
  Values results;
  for (const Value output : outputs) results.push_back(tangent_of[output.id()]);
  return results;
}

Values cotangents_of(const Values& outputs, const Values& inputs, const Values& cotangents) {
  Builder& builder = outputs[0].builder();
  const std::vector<bool> is_linear = following(builder, without_zeros(inputs));
  std::vector<Values> terms_of(builder.value_count());
  for (std::size_t i = 0; i < outputs.size(); ++i) append(terms_of[outputs[i].id()], cotangents[i]);
  for (std::size_t index = builder.nodes().size(); index-- > 0;) {
    const Node& node = builder.nodes()[index];
    if (!is_any(node.inputs, is_linear)) continue;
    Values given;
    for (const ValueId output : node.outputs) given.push_back(ops::add_up(terms_of[output]));
    if (without_zeros(given).empty()) continue;
    std::vector<bool> wanted;
    for (const ValueId input : node.inputs) wanted.push_back(is_linear[input]);
    const Values found = node.op->transpose_all(builder.values(node.inputs), wanted, given);
    for (std::size_t which = found.size(); which-- > 0;) {
      if (wanted[which]) append(terms_of[node.inputs[which]], found[which]);
    }
  }
  Values results;
  for (const Value input : inputs) results.push_back(input ? ops::add_up(terms_of[input.id()]) : Value());
  return results;
}

Values linearize(const Values& outputs, const Values& inputs, const Values& tangents) {
  return with_zeros(tangents_of(outputs, inputs, tangents), outputs);
}

Values transpose(const Values& outputs, const Values& inputs, const Values& cotangents) {
  return with_zeros(cotangents_of(outputs, inputs, cotangents), inputs);
}

Values residuals_of(const Values& results, const Values& seeds, const Values& points) {
  Builder& builder = results[0].builder();
  const std::vector<bool> is_linear = following(builder, seeds);
  const std::vector<bool> varies = following(builder, points);
  std::vector<bool> is_met(builder.value_count());
  Values residuals;
  for (Values waiting = results; !waiting.empty();) {
    const Value value = waiting.back();
    waiting.pop_back();
    if (is_met[value.id()] || !varies[value.id()]) continue;
    is_met[value.id()] = true;
    if (is_linear[value.id()] || made_by<ops::Broadcast>(value) != nullptr || made_by<ops::Reshape>(value) != nullptr ||
        shifts_by_constant(value)) {
      std::ranges::copy(builder.values(value.producer()->inputs), std::back_inserter(waiting));
    } else {
      residuals.push_back(value);
    }
  }
  return residuals;
}

Values pull_back(const Values& outputs, const Values& inputs, const Values& cotangents) {
  // Nothing that is kept depends on these, so they never become inputs of a graph.
  Values placeholders;
  for (const Value input : inputs) placeholders.push_back(input.builder().input(input.tensor_type()));
  return transpose(linearize(outputs, inputs, placeholders), placeholders, cotangents);
}

}  // namespace neurtran
