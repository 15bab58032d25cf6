#include "train/loss_plan.hpp"

#include <algorithm>
#include <utility>

#include "base/data_type.hpp"
#include "nn/model/regularization.hpp"
#include "nn/model/subdomains.hpp"
#include "ops/elementwise.hpp"
#include "ops/indexing.hpp"
#include "ops/shaping.hpp"
#include "ops/training.hpp"
#include "train/target_scale.hpp"
#include "transform/differentiate.hpp"
#include "transform/fold.hpp"
#include "transform/layouts.hpp"
#include "transform/pool_early.hpp"

namespace neurtran {
namespace {

/// The type in which a target's device adds up scores and weights.
DataType tally_type(const Target& target) {
  return target.device == nullptr || target.device->traits().has_float64 ? DataType::float64 : DataType::float32;
}

bool sums_over_ranks(const Node& node) {
  const auto* call = dynamic_cast<const ops::HostCall*>(node.op.get());
  return call != nullptr && call->task == ops::HostCall::sum_over_ranks;
}

/// Whether a sample has rows of its own in each array, whose values do not depend on the others'. A network that does
/// not know the graph of each node takes only one graph.
bool has_movable_samples(const Specialization& shapes) {
  if (shapes.has_graphs && std::ranges::count(shapes.inputs, Symbol::samples, &TensorSpec::points_to) == 0)
    return false;
  const auto is_plain = [](const TensorSpec& output) { return !output.is_shared && !output.holds_positions; };
  return shapes.has_samples && !shapes.split && std::ranges::all_of(shapes.outputs, is_plain) &&
         std::ranges::count(shapes.inputs, 0, &TensorSpec::positions) == std::ssize(shapes.inputs);
}

/// `gradient`, with zeros after its first `count` elements.
Value with_zeros_after(Value gradient, std::int64_t count) {
  const std::int64_t size = product(gradient.shape()).fixed();
  const Value flat = ops::reshape(gradient, {size});
  return ops::concatenate({ops::slice(flat, 0, {0, count}), ops::zeros_like(ops::slice(flat, 0, {count, size}))}, 0);
}

/// In float64. A term whose factor is 0 may be anything. Without `factors`, they are all 1.
Value weighted_sum(Value terms, Value factors) {
  if (factors) {
    factors = ops::cast(factors, terms.type());
    terms = ops::apply(Function::keep, terms, factors) * factors;
  }
  return ops::cast(ops::sum(terms, 0, terms.rank()), DataType::float64);
}

Values sums_by_element(const Comparison& given, Value factors) {
  Values rows = ElementSums::terms(given);
  if (factors) {
    if (given.class_axis)
      factors = ops::broadcast(factors, *given.class_axis, {given.target.shape()[*given.class_axis]});
    factors = ops::cast(factors, given.type);
    for (Value& row : rows) row = ops::apply(Function::keep, row, factors) * factors;
    rows.insert(rows.begin(), factors);
  }
  for (Value& row : rows) row = ops::cast(ops::sum(row, 0, 1), DataType::float64);
  return rows;
}

void require_loss_for(const Specialization& shapes, std::size_t output, const Criterion& criterion) {
  shapes.require_real_output(output);
  if (shapes.split && criterion.is_custom())
    unsupported("a split field takes no custom loss; use a formula, or accumulate_gradients");
  if (shapes.split && std::ranges::count(shapes.outputs[output].field_axes, std::optional<std::size_t>()) > 0)
    unsupported("on a split field, an output with a loss must have all the axes of the field, or none");
  if (criterion.is_custom() && shapes.outputs[output].rows != Symbol::samples)
    unsupported("a custom loss takes outputs for each graph, and not for the ", name_of(shapes.outputs[output].rows),
                "; use a formula");
}

/// What the terms of these samples weigh, and `loss_weight` over what those of the whole batch weigh, in float64.
Values weight_and_scale(Value factors, double loss_weight, DataType tally) {
  const Value own = ops::sum(ops::cast(factors, tally), 0, factors.rank());
  const Value total = ops::sum_over_ranks(own);
  return {ops::cast(own, DataType::float64),
          ops::cast(ops::apply(Function::gate, loss_weight / total, total), DataType::float64)};
}

}  // namespace

LossPlan::LossPlan(const Model& model, std::shared_ptr<const Specialization> shapes, const Criterion& criterion,
                   Wants wants, Form form)
    : wants_(std::move(wants)),
      form_(form),
      shapes_(std::move(shapes)),
      demands_(shapes_->outputs.size()),
      summed_(demands_.size()),
      metric_count_(criterion.metrics().size()) {
  compile(model, criterion);
}

Graph LossPlan::loss_graph(const Architecture& architecture, const Criterion& criterion, DataType tally,
                           std::vector<Port>& ports) {
  Builder builder;
  Values inputs = builder.inputs_like(shapes_->graph);
  const Values outputs = builder.include(shapes_->graph, inputs);
  const auto take = [&](const TensorType& type, std::size_t argument) {
    ports.push_back({argument});
    return inputs.emplace_back(builder.input(type));
  };
  Values losses;
  for (std::size_t i = 0; i < demands_.size(); ++i) {
    if (wants_.losses[i] == Wants::none) continue;
    require_loss_for(*shapes_, i, criterion);
    const Value y = outputs[i];
    if (criterion.is_custom()) {
      demands_[i] = {Demand::any_shape};
      losses.push_back(ops::cast(ops::reshape(y, {y.shape()[0], product(y.shape(), 1)}), DataType::float64));
      continue;
    }
    const LossKind& kind = criterion.loss(i);
    const std::size_t channels = shapes_->outputs[i].channels;
    const Value estimate = kind.estimate(y, channels);
    const Value target = take(estimate.tensor_type(), argument_of(i));
    const std::optional<std::size_t> spread_axis = kind.has_spread ? std::optional(channels) : std::nullopt;
    LossOperands operands{y, target, channels, criterion.huber_delta()};
    const std::optional<std::size_t> last = destandardize_of(architecture, i);
    if (last) {
      const OutputUnits units(
          architecture, *shapes_, *last, y,
          part_of(inputs, shapes_->inputs.size(), shapes_->inputs.size() + architecture.weights.size()));
      operands.output = units.of_output(y);
      operands.target = units.of_target(target, spread_axis);
    }
    auto [terms, class_axis, threshold] = kind.build(operands);
    if (last && (class_axis || kind.takes_probabilities))
      invalid("the loss ", kind.name, " cannot follow destandardize, which serves regression");
    demands_[i] = {kind.takes_probabilities ? Demand::probabilities : Demand::values, class_axis, spread_axis};
    Value factors;
    if (wants_.losses[i] == Wants::weighted) {
      if (class_axis) terms = ops::sum(terms, *class_axis, *class_axis + 1);
      factors = take(terms.tensor_type(), argument_of(i) + 1);
    }
    losses.push_back(weighted_sum(terms, factors));
    const Comparison comparison{estimate, target, class_axis, threshold, tally};
    for (const MetricKind* metric : criterion.metrics())
      losses.push_back(weighted_sum(metric->scores(comparison), factors));
    if (factors && form_.weighs_terms)
      losses = joined(losses, weight_and_scale(factors, criterion.loss_weight(i), tally));
    if (!wants_.sums_elements) continue;
    summed_[i] = fixed_extents(axes_of(target.shape(), 1));
    losses = joined(losses, sums_by_element(comparison, factors));
  }
  if (criterion.is_custom()) losses = {ops::concatenate(losses, 1)};
  const auto first = outputs.begin() + (wants_.gives_outputs ? 0 : std::ssize(demands_));
  losses.insert(losses.end(), first, outputs.end());
  const Graph with_sums = builder.finish(inputs, losses);
  depends_on_form_ = std::ranges::any_of(with_sums.nodes, sums_over_ranks);
  const Graph graph = rewritten(with_sums, [&](const Node& node, const Values& operands) {
    return form_.is_whole && sums_over_ranks(node) ? operands : Values{};
  });
  calls_ranks_ = std::ranges::any_of(graph.nodes, sums_over_ranks);
  draws_noise_ = std::ranges::any_of(
      graph.nodes, [](const Node& node) { return dynamic_cast<const ops::Noise*>(node.op.get()) != nullptr; });
  return wants_.is_training ? pool_early(choose_layouts(graph)) : fold_biases(choose_layouts(graph));
}

std::vector<FieldPlace> LossPlan::field_places_by_argument() const {
  std::vector<FieldPlace> places(argument_of(demands_.size()));
  for (std::size_t i = 0; i < shapes_->inputs.size(); ++i) places[first_input + i] = shapes_->inputs[i].field_axes;
  for (std::size_t i = 0; i < demands_.size(); ++i) {
    std::fill_n(&places[argument_of(i)], 3, shapes_->outputs[i].field_axes);
    for (std::optional<std::size_t>& axis : places[argument_of(i) + 1]) {  // The factors have no axis of classes.
      if (axis && demands_[i].class_axis && demands_[i].class_axis < axis) --*axis;
    }
  }
  return places;
}

void LossPlan::compile(const Model& model, const Criterion& criterion) {
  const Architecture& architecture = model.architecture();
  Ports ports{.weights = values, .has_fresh_weights = wants_.is_training};
  while (ports.inputs.size() < shapes_->inputs.size()) ports.inputs.push_back({first_input + ports.inputs.size()});
  std::ranges::copy(model.weight_ports(values), std::back_inserter(ports.inputs));
  const bool has_activity = has_activity_penalty(architecture);
  if (ports.inputs.size() < shapes_->graph.inputs.size()) ports.inputs.insert(ports.inputs.end(), {{keys}, {numbers}});
  const Graph forward = loss_graph(architecture, criterion, tally_type(model.target()), ports.inputs);

  Builder builder;
  Values inputs = builder.inputs_like(forward);
  const Values results = builder.include(forward, inputs);
  auto result = results.begin();
  Values outputs;
  const auto give = [&](Value value, Port port) {
    outputs.push_back(value);
    ports.outputs.push_back(port);
  };
  Values losses;
  Values scales;
  if (criterion.is_custom()) {
    scales.push_back(make_node<ops::HostCall>({losses.emplace_back(*result++)}, ops::HostCall::differentiate));
    // Nothing reads this, but a graph keeps only the nodes that lead to an output.
    if (!wants_.is_training) give(ops::sum(scales[0], 0, 2), {numbers, bytes_before(place_of_sums(0))});
  }
  for (std::size_t i = 0; i < demands_.size() && !criterion.is_custom(); ++i) {
    if (wants_.losses[i] == Wants::none) continue;
    give(losses.emplace_back(*result++), {numbers, bytes_before(place_of_sums(i))});
    for (std::size_t k = 1; k <= metric_count_; ++k) give(*result++, {numbers, bytes_before(place_of_sums(i) + k)});
    if (wants_.losses[i] == Wants::weighted && form_.weighs_terms) {
      give(*result++, {numbers, bytes_before(place_of_figures(i) + weight)});
      scales.push_back(*result++);
    } else {
      scales.push_back(inputs.emplace_back(builder.input({DataType::float64, {}})));
      ports.inputs.push_back({numbers, bytes_before(place_of_figures(i) + scale)});
    }
    const std::size_t first = place_of_figures(demands_.size()) + element_sum_count(i);
    const std::size_t size = (element_sum_count(i + 1) - element_sum_count(i)) / ElementSums::row_count;
    for (std::size_t row = wants_.losses[i] == Wants::weighted ? 0 : 1; summed_[i] && row < ElementSums::row_count;
         ++row)
      give(*result++, {numbers, bytes_before(first + row * size)});
  }
  for (std::size_t i = 0; i < demands_.size() && wants_.gives_outputs; ++i) give(*result++, {argument_of(i) + 2});
  const std::int64_t bytes = size_of(architecture.type);
  for (const std::size_t place : shapes_->statistics)
    give(*result++, {statistics, (architecture.weights[place].offset - architecture.parameter_count) * bytes});
  if (has_activity) {
    const Value total = inputs.emplace_back(builder.input({DataType::float64, {}}));
    ports.inputs.push_back({numbers, bytes_before(place_of_total)});
    give(losses.emplace_back(result[0] / total + result[1]), {numbers, bytes_before(place_of_activity)});
    scales.push_back(ops::constant(builder, DataType::float64, 1));
  }
  if (wants_.is_training) {
    Values weights;
    std::vector<const Weight*> trained;
    for (std::size_t i = 0; i < architecture.weights.size(); ++i) {
      if (!architecture.trains(architecture.weights[i])) continue;
      weights.push_back(inputs[shapes_->inputs.size() + i]);
      trained.push_back(&architecture.weights[i]);
    }
    if (weights.empty()) invalid("all the weights of this network are frozen");
    const Values slopes = pull_back(losses, weights, scales);
    for (std::size_t i = 0; i < slopes.size(); ++i) {
      const std::optional<std::int64_t> count = Regularization(architecture, *trained[i]).trained_count;
      give(count ? with_zeros_after(slopes[i], *count) : slopes[i], {gradient, trained[i]->offset * bytes});
    }
  }
  const Graph graph = builder.finish(inputs, outputs);
  executable_ = compile_plan(*shapes_, graph, ports, field_places_by_argument(), model.target());
  if (tally_type(model.target()) == DataType::float64 && has_movable_samples(*shapes_))
    plan_blocks(graph, ports, model.target());
}

void LossPlan::plan_blocks(const Graph& graph, const Ports& ports, const Target& target) {
  BlockRunner::Roles roles{{numbers}, gradient, statistics, std::vector<Symbol>(first_input, Symbol::one)};
  std::ranges::transform(shapes_->inputs, std::back_inserter(roles.points_to), &TensorSpec::points_to);
  const std::int64_t sum_bytes = in_blocks_.emplace(graph, ports, *executable_, roles).sum_bytes();
  if (target.device == nullptr) {
    rule_.emplace(executable_->plan(), sum_bytes, target, wants_.block_size);
  } else if (form_.is_whole) {
    rule_.emplace(Plan(graph, ports, cpu_backend()), sum_bytes, target, wants_.block_size);
  }
}

std::size_t LossPlan::element_sum_count(std::size_t end) const {
  std::int64_t count = 0;
  for (const std::optional<Extents>& sample : std::span(summed_).first(std::min(end, summed_.size())))
    count += sample ? ElementSums::row_count * checked_product(span_of(*sample)) : 0;
  return static_cast<std::size_t>(count);
}

}  // namespace neurtran
