#include "nn/build/evaluator.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "ops/elementwise.hpp"
#include "ops/shaping.hpp"
#include "runtime/executable.hpp"

namespace neurtran {
namespace {

constexpr std::array<double, 6> tried_samples{1, 2, 3, 4, 1'000'003, 1 << 30};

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

/// The graph that computes `value`. `sources` receives the inputs of the whole graph that its own inputs stand for.
Graph graph_of(Value value, Values& sources) {
  Builder builder;
  Values inputs;
  std::map<ValueId, Value> copies;
  for (const ValueId id : ancestors({value})) {
    const Value original(value.builder(), id);
    if (original.producer() == nullptr) {
      sources.push_back(original);
      copies[id] = inputs.emplace_back(builder.input(original.tensor_type()));
      continue;
    }
    const Node& node = *original.producer();
    Values operands;
    for (const ValueId input : node.inputs) operands.push_back(copies.at(input));
    const Values results = builder.apply(node.op, operands);
    for (std::size_t i = 0; i < results.size(); ++i) copies[node.outputs[i]] = results[i];
  }
  for (const auto& [id, copy] : copies) {
    if (const std::int64_t size = product(copy.shape()).fixed(); size > max_known_elements)
      unsupported("a shape can depend on arrays of at most ", max_known_elements, " elements, but one has ", size);
  }
  return builder.finish(inputs, {copies.at(value.id())});
}

std::vector<double> elements_of(const ConstView& view) {
  std::vector<double> elements(static_cast<std::size_t>(view.size()));
  copy(view, {elements.data(), view.extents()});
  return elements;
}

bool are_alike(const std::vector<std::vector<double>>& trials) {
  return std::ranges::count(trials, trials[0]) == std::ssize(trials) || trials.size() == 1;
}

/// Whether an element lies on one line over the numbers of samples, but for rounding.
bool is_linear(const std::vector<std::vector<double>>& trials, std::size_t element) {
  const double first = trials.front()[element];
  const double slope = (trials.back()[element] - first) / (tried_samples.back() - 1);
  for (std::size_t i = 1; i < trials.size(); ++i) {
    const double found = trials[i][element];
    const double rise = slope * (tried_samples[i] - 1);
    if (found != first && !(std::abs(found - first - rise) <= 1e-6 * (std::abs(first) + std::abs(rise)))) return false;
    if (found == first && std::abs(rise) > 1e-6 * std::abs(first)) return false;
  }
  return true;
}

[[noreturn]] void refuse_sample_count() { unsupported("this would compute with the number of samples in a batch"); }

}  // namespace

Value constant_array(Builder& builder, const ConstView& values, DataType type) {
  if (values.size() != 1) return ops::literal(builder, std::make_shared<Array>(Array::from(values, type)));
  return ops::reshape(ops::constant(builder, type, only_number(values, "")), shape_of(values.extents()));
}

std::int64_t whole_number(double number) {
  if (number != std::trunc(number)) invalid("a whole number is needed, but there is ", number);
  std::int64_t whole = 0;
  copy({&number, {1}}, {&whole, {1}});
  return whole;
}

Evaluator::Evaluator(Builder& builder) : samples_(builder.input({DataType::float64, {}})) {}

Array Evaluator::argument_for(Value input) {
  if (input == samples_) return {DataType::float64, {}};
  const auto found = offered_.find(input.id());
  if (found == offered_.end()) unsupported("a shape cannot depend on the weights, or on the values of the samples");
  if (found->second == nullptr || found->second->data() == nullptr) {
    lacked_values_ = true;
    invalid("its shape depends on the values of an input");
  }
  if (found->second->size() != product(input.shape()).fixed())
    invalid("an input that decides a shape cannot be a batch");
  read_.insert(input.id());
  return Array::from(*Fetched(*found->second), input.type());
}

std::vector<std::vector<double>> Evaluator::trials(Value value) {
  while (made_by<ops::Reshape>(value) != nullptr) value = value.operand();
  if (const auto* literal = made_by<ops::Literal>(value)) return {elements_of(literal->array->view())};
  if (const auto* scalar = made_by<ops::Constant>(value)) return {{scalar->value}};
  Values sources;
  const Graph graph = graph_of(value, sources);
  std::vector<Array> arrays;
  for (const Value source : sources) arrays.push_back(argument_for(source));
  arrays.emplace_back(value.type(), span_of(fixed_extents(value.shape())));
  Ports ports;
  std::vector<void*> arguments;
  for (Array& array : arrays) {
    (arguments.size() < sources.size() ? ports.inputs : ports.outputs).push_back({arguments.size()});
    arguments.push_back(array.view().mutable_data());
  }
  const Executable executable(graph, ports);
  const bool takes_samples = !sources.empty() && sources[0] == samples_;
  std::vector<std::vector<double>> results;
  Memory workspace;
  for (const double samples : std::span(tried_samples).first(takes_samples ? tried_samples.size() : 1)) {
    if (takes_samples) *static_cast<double*>(arguments[0]) = samples;
    executable.run(arguments, 0, 0, workspace);
    results.push_back(elements_of(arrays.back().view()));
  }
  return results;
}

// A step that takes lines shows its own bends in the trials, unless it is an equality that holds between two of them.
bool Evaluator::hides_bend(Value value, Function function) {
  const auto a = trials(value.operand());
  const auto b = trials(value.operand(arity(function) - 1));
  const auto result = trials(value);
  for (std::size_t i = 0; i < result[0].size(); ++i) {
    const bool lines_cross = (a.front()[i] - b.front()[i]) * (a.back()[i] - b.back()[i]) < 0;
    if (is_linear(result, i) && (!is_linear(a, i) || !is_linear(b, i) || (function == Function::equal && lines_cross)))
      return true;
  }
  return false;
}

bool Evaluator::is_conclusive(Value value) {
  std::set<ValueId> counting{samples_.id()};
  for (const ValueId id : ancestors({value})) {
    const Value step(value.builder(), id);
    const auto counts = [&](ValueId input) { return counting.contains(input); };
    if (step.producer() == nullptr || std::ranges::none_of(step.producer()->inputs, counts)) continue;
    counting.insert(id);
    if (step.producer()->op->body() != nullptr) return false;
    const auto* const op = made_by<ops::Elementwise>(step);
    if (op == nullptr || conclusive_.contains(id)) continue;
    if (hides_bend(step, op->function)) return false;
    conclusive_.insert(id);
  }
  return true;
}

std::vector<double> Evaluator::numbers(Value value) {
  const auto found = trials(value);
  if (!are_alike(found) || !is_conclusive(value)) refuse_sample_count();
  return found[0];
}

std::vector<Extent> Evaluator::extents(Value value) {
  const auto found = trials(value);
  if (!is_conclusive(value)) refuse_sample_count();
  std::vector<Extent> extents;
  for (std::size_t i = 0; i < found[0].size(); ++i) {
    const bool is_fixed = found[0][i] == found.back()[i] || found.size() == 1;
    for (std::size_t trial = 1; trial < found.size(); ++trial) {
      if (found[trial][i] != found[0][i] * (is_fixed ? 1 : tried_samples[trial])) refuse_sample_count();
    }
    if (!is_fixed && found[0][i] < 1) refuse_sample_count();
    extents.emplace_back(whole_number(found[0][i]), is_fixed ? Symbol::one : Symbol::samples);
  }
  return extents;
}

bool Evaluator::counts_samples(Value value) const { return ancestors({value}).contains(samples_.id()); }

Value Evaluator::without_samples(Value value) {
  if (!product(value.shape()).is_fixed() || !counts_samples(value)) return value;
  const auto found = trials(value);
  if (!are_alike(found) || !is_conclusive(value)) return value;
  return constant_array(value.builder(), {found[0].data(), span_of(fixed_extents(value.shape()))}, value.type());
}

void Evaluator::require_no_sample_count(const Values& outputs) const {
  if (ancestors(outputs).contains(samples_.id())) refuse_sample_count();
}

}  // namespace neurtran
