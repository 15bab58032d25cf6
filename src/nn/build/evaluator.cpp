#include "nn/build/evaluator.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "control/scan.hpp"
#include "nn/layers/array_functions.hpp"
#include "ops/elementwise.hpp"
#include "ops/indexing.hpp"
#include "ops/shaping.hpp"
#include "runtime/device.hpp"
#include "runtime/executable.hpp"

namespace neurtran {
namespace {

/// The values on which `roots` depend, and those themselves, in an order in which they can be computed.
std::set<ValueId> ancestors(const Values& roots) {
  std::set<ValueId> found;
  for (Values waiting = roots; !waiting.empty();) {
    const Value value = waiting.back();
    waiting.pop_back();
    if (!found.insert(value.id()).second || value.producer() == nullptr) continue;
    for (std::size_t i = 0; i < value.producer()->inputs.size(); ++i) waiting.push_back(value.operand(i));
  }
  return found;
}

/// An extent that is no number, of the operator's result or within the operator.
std::optional<Extent> open_extent(const Operator& op, const Shape& result) {
  if (const auto found = std::ranges::find_if_not(result, &Extent::is_fixed); found != result.end()) return *found;
  if (const auto* slice = dynamic_cast<const ops::Slice*>(&op); slice != nullptr && !slice->range.is_fixed())
    return slice->range.begin;
  if (const auto* scan = dynamic_cast<const ops::Scan*>(&op); scan != nullptr && !scan->form.steps.is_fixed())
    return scan->form.steps;
  if (op.body() == nullptr) return std::nullopt;
  for (const Node& node : op.body()->nodes) {
    if (const auto found = open_extent(*node.op, op.body()->types[node.outputs[0]].shape)) return found;
  }
  return std::nullopt;
}

std::optional<Extent> open_extent(Value value) { return open_extent(*value.producer()->op, value.shape()); }

/// Runs the nodes that lead to `value`. `argument` gives the array for an input.
Array computed(Value value, const std::function<Array(Value)>& argument = {}) {
  Values sources;
  std::vector<Array> arrays;
  for (const ValueId id : ancestors({value})) {
    const Value step(value.builder(), id);
    if (step.producer() == nullptr) arrays.push_back(argument(sources.emplace_back(step)));
    if (const std::int64_t size = product(step.shape()).fixed(); size > ops::max_known_elements)
      unsupported("a shape can depend on arrays of at most ", ops::max_known_elements, " elements, but one has ", size);
  }
  arrays.emplace_back(value.type(), span_of(fixed_extents(value.shape())));
  Ports ports;
  std::vector<void*> arguments;
  for (Array& array : arrays) {
    (arguments.size() < sources.size() ? ports.inputs : ports.outputs).push_back({arguments.size()});
    arguments.push_back(array.view().mutable_data());
  }
  Memory workspace;
  Executable(value.builder().finish(sources, {value}), ports).run(arguments, 0, 0, workspace);
  return std::move(arrays.back());
}

Sizes elements_of(const ConstView& view) {
  std::vector<double> elements(static_cast<std::size_t>(view.size()));
  copy(view, {elements.data(), view.extents()});
  return {elements.begin(), elements.end()};
}

Value constant_from(Builder& builder, const Sizes& elements, const TensorType& type) {
  std::vector<double> numbers(elements.size());
  std::ranges::transform(elements, numbers.begin(), &Size::number);
  return constant_array(builder, {numbers.data(), span_of(fixed_extents(type.shape))}, type.type);
}

/// What the producer of `value` makes of other operands, which are all numbers.
Sizes applied_to(Value value, const std::vector<Sizes>& operands, std::size_t as_float64 = 0) {
  const Node& node = *value.producer();
  Builder builder;
  Values constants;
  for (std::size_t i = 0; i < operands.size(); ++i)
    constants.push_back(
        constant_from(builder, operands[i],
                      {i < as_float64 ? DataType::float64 : value.operand(i).type(), value.operand(i).shape()}));
  return elements_of(computed(builder.apply(node.op, constants)[value.id() - node.outputs[0]]).view());
}

/// For a node that only moves the elements of its first `count` operands. It moves their numbers in a list instead.
Sizes moved_by(Value value, std::vector<Sizes> operands, std::size_t count) {
  Sizes list{0};
  for (Sizes& operand : std::span(operands).first(count)) {
    for (Size& element : operand) list.push_back(std::exchange(element, list.size()));
  }
  Sizes result = applied_to(value, operands, count);
  for (Size& element : result) element = list[static_cast<std::size_t>(element.fixed())];
  return result;
}

Sizes summed_by(const ops::Sum& op, const Shape& shape, const Sizes& terms) {
  const auto count = static_cast<std::size_t>(product(shape, op.first, op.last).fixed());
  const auto inner = static_cast<std::size_t>(product(shape, op.last).fixed());
  Sizes sums(terms.size() / count);
  for (std::size_t i = 0; i < terms.size(); ++i) {
    Size& sum = sums[i / (count * inner) * inner + i % inner];
    sum = sum + terms[i];
  }
  return sums;
}

Size in_type(Size size, DataType type) {
  return is_index(type) ? truncated(size) : type == DataType::float32 ? in_float32(size) : size;
}

}  // namespace

Value constant_array(Builder& builder, const ConstView& values, DataType type) {
  if (values.size() != 1 || (type == DataType::int64 && !(std::abs(only_number(values, "")) < 0x1p53)))
    return ops::literal(builder, std::make_shared<Array>(Array::from(values, type)));
  return ops::reshape(ops::constant(builder, type, only_number(values, "")), shape_of(values.extents()));
}

Value folded(Value table) {
  const auto is_known = [&](ValueId id) {
    const Value step(table.builder(), id);
    return step.producer() != nullptr && made_by<ops::Measure>(step) == nullptr && !open_extent(step) &&
           product(step.shape()).factor <= ops::max_known_elements;
  };
  if (!std::ranges::all_of(ancestors({table}), is_known) || table.producer()->inputs.empty()) return table;
  return constant_array(table.builder(), computed(table).view(), table.type());
}

Array Evaluator::argument_for(Value input) {
  const auto found = offered_.find(input.id());
  if (found == offered_.end()) unsupported("a shape cannot depend on the weights, or on the values of the samples");
  if (found->second == nullptr || (found->second->data() == nullptr && found->second->size() > 0)) {
    lacked_values_ = true;
    invalid("its shape depends on the values of an input");
  }
  if (found->second->size() != product(input.shape()).fixed())
    invalid("an input that decides a shape cannot be a batch");
  read_.insert(input.id());
  return Array::from(*Fetched(*found->second), input.type());
}

Sizes Evaluator::numbers(Value value) {
  while (made_by<ops::Reshape>(value) != nullptr) value = value.operand();
  if (const auto* literal = made_by<ops::Literal>(value)) return elements_of(literal->array->view());
  if (const auto* scalar = made_by<ops::Constant>(value)) return {scalar->value};
  return elements_of(computed(value, [&](Value input) { return argument_for(input); }).view());
}

std::optional<Sizes> Evaluator::of_node(Value value, const std::vector<Sizes>& operands) {
  if (const auto* measure = made_by<ops::Measure>(value)) return Sizes{measure->size};
  if (made_by<ops::Reshape>(value) != nullptr) return operands[0];
  std::size_t with_formulas = 0;  // The operands up to the last that holds one.
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const auto formula = std::ranges::find_if_not(operands[i], &Size::is_number);
    if (formula != operands[i].end()) std::tie(obstacle_, with_formulas) = std::pair(*formula, i + 1);
  }
  if (with_formulas == 0) return applied_to(value, operands);
  if (made_by<ops::Concatenate>(value) != nullptr) return moved_by(value, operands, operands.size());
  if (made_by<ops::Permute>(value) != nullptr || made_by<ops::Broadcast>(value) != nullptr ||
      made_by<ops::Slice>(value) != nullptr || (made_by<ops::Gather>(value) != nullptr && with_formulas == 1))
    return moved_by(value, operands, 1);
  if (const auto* sum = made_by<ops::Sum>(value)) return summed_by(*sum, value.operand().shape(), operands[0]);
  const auto* const op = made_by<ops::Elementwise>(value);
  if (op != nullptr ? !applies_to_sizes(op->function) : made_by<ops::Cast>(value) == nullptr) return std::nullopt;
  Sizes result = operands[0];
  for (std::size_t i = 0; i < result.size(); ++i)
    result[i] =
        in_type(op == nullptr ? result[i] : evaluate(op->function, result[i], operands.back()[i]), value.type());
  return result;
}

std::optional<Sizes> Evaluator::attempt(Value value) {
  const std::set<ValueId> steps = ancestors({value});
  for (const ValueId id : steps) {
    if (const Value step(builder_, id); step.producer() == nullptr) argument_for(step);
  }
  const auto is_known = [&](ValueId id) { return known_.contains(id); };
  const auto elements = [&](Value one) { return is_known(one.id()) ? known_.at(one.id()) : numbers(one); };
  for (const ValueId id : steps) {
    const Value step(builder_, id);
    if (step.producer() == nullptr || is_known(id)) continue;
    if (const std::optional<Extent> extent = open_extent(step)) {
      obstacle_ = total_size(table_, *extent);
      return std::nullopt;
    }
    if (made_by<ops::Measure>(step) == nullptr && std::ranges::none_of(step.producer()->inputs, is_known)) continue;
    std::vector<Sizes> operands;
    for (const Value operand : builder_.values(step.producer()->inputs)) operands.push_back(elements(operand));
    constexpr std::int64_t most_formulas = 1 << 16;
    std::optional<Sizes> found = product(step.shape()).factor > most_formulas ? std::nullopt : of_node(step, operands);
    if (!found) return std::nullopt;
    known_[id] = std::move(*found);
    if (const auto* measure = made_by<ops::Measure>(step)) obstacle_ = measure->size;
  }
  return elements(value);
}

Sizes Evaluator::sizes(Value value) {
  std::optional<Sizes> found = attempt(value);
  if (!found) refuse_formula(obstacle_);
  return std::move(*found);
}

Value Evaluator::array_of(const Sizes& elements, const Shape& shape, DataType type) {
  if (std::ranges::all_of(elements, &Size::is_number)) return constant_from(builder_, elements, {type, shape});
  Values parts;
  for (const Size element : elements) parts.push_back(scalar_of(builder_, element, type));
  return ops::reshape(stacked(parts, 0), shape);
}

Value Evaluator::simplified(Value value) {
  constexpr std::int64_t most_elements = 4096;
  const Extent count = product(value.shape());
  if (!count.is_fixed() || count.factor > most_elements) return value;
  const std::optional<Sizes> found = attempt(value);
  const bool is_simple = found && (found->size() <= 2 * max_rank || std::ranges::all_of(*found, &Size::is_number));
  // A formula is a float64, which does not hold every int64.
  if (!is_simple ||
      std::ranges::any_of(*found, [](Size size) { return size.is_number() && std::abs(size.number()) >= 0x1p53; }))
    return value;
  return array_of(*found, value.shape(), value.type());
}

Extent Evaluator::extent_of(Size size) {
  if (!size.has_symbol()) return size;
  for (std::size_t i = 1; i < symbol_count; ++i) {
    const std::optional<Size> cells = exact_quotient(size, table_.symbol(static_cast<Symbol>(i)));
    if (cells && !cells->has_symbol() && cells->most() >= 1) return {*cells, static_cast<Symbol>(i)};
  }
  refuse_formula(size);
}

const Node* first_counting_node(const Graph& graph) {
  std::vector<bool> counts(graph.types.size());
  const Node* first = nullptr;
  for (const Node& node : graph.nodes) {
    const auto* const measure = operator_of<ops::Measure>(node);
    const auto* const iota = operator_of<ops::Iota>(node);
    const bool is_source =
        (measure != nullptr && measure->size.has_symbol()) || (iota != nullptr && has_symbol({iota->count}));
    if (!is_source && std::ranges::none_of(node.inputs, [&](ValueId input) -> bool { return counts[input]; })) continue;
    for (const ValueId output : node.outputs) counts[output] = true;
    if (has_rows(graph.types[node.outputs[0]].shape)) return &node;
    if (first == nullptr) first = &node;
  }
  return first;
}

}  // namespace neurtran
