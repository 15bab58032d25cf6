#include "train/objective.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/data_type.hpp"
#include "base/float_mode.hpp"
#include "nn/model/regularization.hpp"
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

constexpr std::size_t place_of_total = 1;
constexpr std::size_t place_of_activity = 2;
constexpr std::int64_t bytes_before(std::size_t place) { return static_cast<std::int64_t>(place * sizeof(double)); }

bool sums_over_ranks(const Node& node) {
  const auto* call = dynamic_cast<const ops::HostCall*>(node.op.get());
  return call != nullptr && call->task == ops::HostCall::sum_over_ranks;
}

bool keeps_samples_apart(const Specialization& shapes) {
  const auto is_plain = [](const TensorSpec& output) {
    return !output.is_shared && output.element_kind == ElementKind::reals;
  };
  return shapes.has_samples && !shapes.has_graphs && shapes.statistics.empty() &&
         std::ranges::all_of(shapes.outputs, is_plain) &&
         std::ranges::count(shapes.inputs, 0, &TensorSpec::positions) == std::ssize(shapes.inputs);
}

std::shared_ptr<const Specialization> graph_for_loss(const Model& model, std::span<const ConstView> x,
                                                     bool is_training) {
  const Architecture& architecture = model.architecture();
  if (is_training) {
    require_trainable(architecture);
    return architecture.specialize(x, Purpose::training);
  }
  require_known_penalties(architecture);
  const bool has_penalty = has_activity_penalty(architecture);
  const auto predicting = has_penalty || architecture.takes_any_shape() ? nullptr : model.specialization_for(x);
  return predicting && !predicting->draws && !predicting->checks_counts()
             ? predicting
             : architecture.specialize(x, Purpose::evaluation);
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

void clear(const View& dense) {
  std::fill_n(static_cast<std::byte*>(dense.mutable_data()), dense.size() * size_of(dense.type()), std::byte{0});
}

/// As bytes, which need no float64 of a device.
View bytes_of(std::vector<double>& figures) {
  return {figures.data(), DataType::uint8, std::array{bytes_before(figures.size())}};
}

/// Gives where a plan finds a dense array of the host's: on a device, that is `room`.
void* sent(const View& own, Device* device, DeviceMemory& room) {
  if (device == nullptr) return own.mutable_data();
  device->transfer(own, device->here(View(room.reserve(*device, reach_of(own).end), own.type(), own.extents())));
  return room.data();
}

/// Calls the host's loss on `outputs`, and scales the gradient that it gives. Gives the weighted sum of the losses.
double call_own_loss(const LossFunction& function, const Examples& examples, const Batch& batch,
                     const ConstView& outputs, const View& gradient, double scale, std::vector<double>& room) {
  const auto samples = static_cast<std::size_t>(batch.size());
  const double* factors = nullptr;
  room.assign(samples, std::numeric_limits<double>::quiet_NaN());
  for (std::size_t sample = 0; sample < samples; ++sample) {
    for (std::size_t i = 0; i < examples.outputs().size(); ++i) {
      const Examples::Output& output = examples.outputs()[i];
      if (output.weights) factors = static_cast<const double*>(batch.part(*output.weights).data);
      if (!output.target) continue;
      const auto size = static_cast<std::size_t>(examples.fields()[*output.target].row_size());
      const double* const row = static_cast<const double*>(batch.part(*output.target).data) + sample * size;
      room.insert(room.end(), row, row + size);
    }
  }
  const std::span slopes(static_cast<double*>(gradient.mutable_data()), static_cast<std::size_t>(gradient.size()));
  {
    const HostFloatMode mode;
    function({batch.size(),
              {static_cast<const double*>(outputs.data()), slopes.size()},
              std::span(room).subspan(samples),
              std::span(room).first(samples),
              slopes});
  }
  double sum = 0;
  for (std::size_t sample = 0, size = slopes.size() / samples; sample < samples; ++sample) {
    const double factor = factors == nullptr ? 1 : factors[sample];
    if (factor != 0) sum += factor * room[sample];
    for (double& slope : slopes.subspan(sample * size, size)) slope = factor == 0 ? 0 : slope * factor * scale;
  }
  return sum;
}

}  // namespace

Objective::Objective(const Model& model, std::span<const ConstView> x, const Criterion& criterion, Wants wants)
    : wants_(std::move(wants)),
      shapes_(graph_for_loss(model, x, wants_.is_training)),
      demands_(shapes_->outputs.size()),
      summed_(demands_.size()),
      metric_count_(criterion.metrics().size()) {
  compile(model, criterion);
}

Graph Objective::loss_graph(const Architecture& architecture, const Criterion& criterion, DataType tally,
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
    shapes_->require_real_output(i);
    const Value y = outputs[i];
    if (criterion.is_custom()) {
      if (shapes_->outputs[i].rows != Symbol::samples)
        unsupported("a custom loss takes outputs for each graph, and not for the ", name_of(shapes_->outputs[i].rows),
                    "; use a formula");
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
    if (!wants_.sums_elements) continue;
    summed_[i] = fixed_extents(axes_of(target.shape(), 1));
    losses = joined(losses, sums_by_element(comparison, factors));
  }
  if (criterion.is_custom()) losses = {ops::concatenate(losses, 1)};
  const auto first = outputs.begin() + (wants_.gives_outputs ? 0 : std::ssize(demands_));
  losses.insert(losses.end(), first, outputs.end());
  const Graph graph = rewritten(builder.finish(inputs, losses), [&](const Node& node, const Values& operands) {
    return wants_.is_alone && sums_over_ranks(node) ? operands : Values{};
  });
  calls_ranks_ = std::ranges::any_of(graph.nodes, sums_over_ranks);
  draws_noise_ = std::ranges::any_of(
      graph.nodes, [](const Node& node) { return dynamic_cast<const ops::Noise*>(node.op.get()) != nullptr; });
  return wants_.is_training ? pool_early(choose_layouts(graph)) : fold_biases(choose_layouts(graph));
}

void Objective::compile(const Model& model, const Criterion& criterion) {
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
    const std::size_t first = place_of_figures(demands_.size()) + element_sum_count(i);
    const std::size_t size = (element_sum_count(i + 1) - element_sum_count(i)) / ElementSums::row_count;
    for (std::size_t row = wants_.losses[i] == Wants::weighted ? 0 : 1; summed_[i] && row < ElementSums::row_count;
         ++row)
      give(*result++, {numbers, bytes_before(first + row * size)});
    scales.push_back(inputs.emplace_back(builder.input({DataType::float64, {}})));
    ports.inputs.push_back({numbers, bytes_before(place_of_figures(i) + Targets::scale)});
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
  plan_ = std::make_unique<Executable>(graph, ports, model.target());
  if (model.target().device == nullptr && !criterion.is_custom() && keeps_samples_apart(*shapes_))
    in_parts_.emplace(graph, ports, plan_->plan());
}

std::size_t Objective::element_sum_count(std::size_t end) const {
  std::int64_t count = 0;
  for (const std::optional<Extents>& sample : std::span(summed_).first(std::min(end, summed_.size())))
    count += sample ? ElementSums::row_count * checked_product(span_of(*sample)) : 0;
  return static_cast<std::size_t>(count);
}

void Objective::add_element_sums(const Batch& batch, std::span<const double> figures, Tallies& tallies) const {
  const std::span sums = std::span(tallies).last(element_sum_count());
  std::ranges::copy(figures.last(sums.size()), sums.begin());
  for (std::size_t i = 0; i < summed_.size() && !sums.empty(); ++i) {
    if (wants_.losses[i] == Wants::weighted) continue;
    std::ranges::fill(
        sums.subspan(element_sum_count(i), (element_sum_count(i + 1) - element_sum_count(i)) / ElementSums::row_count),
        static_cast<double>(batch.counts()[index_of(shapes_->outputs[i].rows)]));
  }
}

ConstView Objective::output(std::size_t index, const SymbolValues& counts, const Scratch& scratch) const {
  Extents extents = shapes_->outputs[index].extents;
  extents.insert(extents.begin(), counts[index_of(shapes_->outputs[index].rows)]);
  return {scratch.outputs[index].data(), shapes_->outputs[index].type, span_of(extents)};
}

void Objective::fetch_figures(const Examples& examples, const Batch& batch, Scratch& scratch) const {
  if (Device* const device = examples.device()) {
    const View figures = bytes_of(scratch.figures);
    device->transfer(device->here(ConstView(scratch.copies[0].data(), figures.type(), figures.extents())), figures);
  }
  for (const std::size_t i : scratch.prepared) {
    if (batch.size() > 0 && scratch.figures[place_of_figures(i) + Targets::faults] != 0)
      scratch.targets[i].refuse(examples, batch, i);
  }
}

// A rank that is alone does not wait for the weights of its terms: their plan leaves the scale where the main one reads
// it.
void Objective::prepare_targets(const Model& model, const Criterion& criterion, const Examples& examples,
                                const Batch& batch, const Host& host, bool is_training, Scratch& scratch) const {
  std::vector<double>& figures = scratch.figures;
  const auto own_weight = [&](std::size_t i) -> double& { return figures[place_of_figures(i) + Targets::weight]; };
  const auto set_scale = [&](std::size_t i, double weight) {
    figures[place_of_figures(i) + Targets::scale] = weight == 0 ? 0 : criterion.loss_weight(i) / weight;
  };
  for (std::size_t i = 0; i < demands_.size(); ++i) {
    const Examples::Output& output = examples.outputs()[i];
    if (wants_.losses[i] == Wants::none || batch.size() == 0) continue;
    const std::int64_t rows = batch.counts()[index_of(shapes_->outputs[i].rows)];
    own_weight(i) = static_cast<double>(rows * output.terms);
    if (criterion.is_custom() && output.weights) {
      const auto* const weights = static_cast<const double*>(batch.part(*output.weights).data);
      own_weight(i) = std::accumulate(weights, weights + rows, 0.0);
    }
    if (criterion.is_custom()) own_weight(0) = own_weight(i);
    set_scale(criterion.is_custom() ? 0 : i, own_weight(i));
  }
  Device* const device = model.target().device;
  void* const there = scratch.arguments[numbers] = sent(bytes_of(figures), device, scratch.copies[0]);
  scratch.prepared.clear();
  for (std::size_t i = 0; i < demands_.size(); ++i) {
    Targets& targets = scratch.targets[i];
    if (targets.prepare(examples, batch, i, criterion.loss_weight(i),
                        advance(there, bytes_before(place_of_figures(i)), 1)))
      scratch.prepared.push_back(i);
    scratch.arguments[argument_of(i)] = targets.targets();
    scratch.arguments[argument_of(i) + 1] = targets.factors();
  }
  if (device != nullptr && host.ranks.is_alone()) return;
  if (!scratch.prepared.empty()) fetch_figures(examples, batch, scratch);
  if (host.ranks.is_alone() || !is_training) return;
  std::vector<double> weights;
  for (std::size_t i = 0; i < demands_.size(); ++i) weights.push_back(batch.size() > 0 ? own_weight(i) : 0);
  host.ranks.sum({weights.data(), {std::ssize(weights)}});
  for (std::size_t i = 0; i < demands_.size(); ++i) set_scale(i, weights[i]);
  sent(bytes_of(figures), device, scratch.copies[0]);
}

void Objective::draw_keys(const RandomStream& noise, const Batch& batch, Device* device, Scratch& scratch) {
  scratch.keys.clear();
  for (const Pick& pick : batch.picks()) {
    for (std::int64_t i = 0; i < pick.count; ++i)
      scratch.keys.push_back(static_cast<std::int64_t>(noise.bits(pick.place + i)));
  }
  scratch.keys.resize(static_cast<std::size_t>(sample_count.at(batch.counts())));
  scratch.arguments[keys] = sent({scratch.keys.data(), {std::ssize(scratch.keys)}}, device, scratch.copies[1]);
}

void Objective::note_sums(const Criterion& criterion, std::span<const double> figures, double own_loss,
                          Tallies& tallies) const {
  for (std::size_t i = 0; i < (criterion.is_custom() ? 1 : demands_.size()); ++i) {
    for (std::size_t k = 0; k <= metric_count_; ++k) {
      tallies[criterion.place_of(i) + 2 * k] = criterion.is_custom() ? own_loss : figures[place_of_sums(i) + k];
      tallies[criterion.place_of(i) + 2 * k + 1] = figures[place_of_figures(i) + Targets::weight];
    }
  }
  tallies[criterion.place_of_penalty()] = figures[place_of_total] * figures[place_of_activity];
}

Tallies Objective::run(const Model& model, const Criterion& criterion, const Examples& examples, const Batch& batch,
                       const Host& host, const std::optional<Training>& training, Scratch& scratch) const {
  if (!shapes_->has_samples && batch.size() > 1)
    unsupported("this model works across its batch, so a step can take only one whole input");
  const SymbolValues& rows = batch.counts();
  Device* const device = model.target().device;
  std::vector<double>& figures = scratch.figures;
  figures.assign(place_of_figures(demands_.size()) + element_sum_count(), 0);
  figures[0] = static_cast<double>(sample_count.at(rows));
  figures[place_of_total] = static_cast<double>(batch.total());
  scratch.targets.resize(demands_.size());
  scratch.outputs.resize(demands_.size());
  scratch.copies.resize(2 + demands_.size());
  std::vector<void*>& arguments = scratch.arguments;
  arguments = {const_cast<void*>(model.values(device).data()),
               training ? training->gradient->change(device).mutable_data() : nullptr,
               training ? training->statistics.mutable_data() : nullptr};
  arguments.resize(argument_of(demands_.size()));
  for (std::size_t i = 0; i < shapes_->inputs.size(); ++i) arguments[first_input + i] = batch.part(i).argument();
  for (std::size_t i = 0; i < demands_.size() && wants_.gives_outputs; ++i) {
    const std::int64_t bytes = output(i, rows, scratch).size() * size_of(shapes_->outputs[i].type);
    void* const own = scratch.outputs[i].reserve(bytes);
    arguments[argument_of(i) + 2] = device != nullptr ? scratch.copies[2 + i].reserve(*device, bytes) : own;
  }
  if (draws_noise_) draw_keys(training ? training->noise : model.noise(true), batch, device, scratch);
  prepare_targets(model, criterion, examples, batch, host, training.has_value(), scratch);

  double own_loss = 0;
  // A rank with no samples goes through the plan only to join in its sums, to which it adds zeros.
  const bool is_idle = batch.size() == 0;
  const HostCalls answer = [&](ops::HostCall::Task task, const ConstView& from, const View& to) {
    clear(to);
    if (task == ops::HostCall::sum_over_ranks) {
      if (!is_idle) copy(from, to);
      host.ranks.sum(to);
    } else if (!is_idle) {
      own_loss = call_own_loss(host.loss, examples, batch, from, to, figures[place_of_figures(0) + Targets::scale],
                               scratch.own_loss);
    }
  };
  if (in_parts_ && in_parts_->pays(batch.size())) {
    in_parts_->run(*plan_, arguments, batch.size(), model.version(), scratch.rooms);
  } else if (!is_idle || calls_ranks_) {
    plan_->run(arguments, rows, model.version(), scratch.workspace, {&answer, is_idle});
  }
  if (device != nullptr) {
    if (training && training->meanwhile) training->meanwhile();
    fetch_figures(examples, batch, scratch);
    for (std::size_t i = 0; i < demands_.size() && wants_.gives_outputs; ++i) {
      const ConstView own = output(i, rows, scratch);
      device->transfer(device->here(ConstView(scratch.copies[2 + i].data(), own.type(), own.extents())), writable(own));
    }
  }
  Tallies tallies = no_tallies(criterion);
  if (!is_idle) {
    add_element_sums(batch, figures, tallies);
    note_sums(criterion, figures, own_loss, tallies);
  }
  scratch.is_own_loss_finite = std::isfinite(criterion.total_loss(tallies));
  host.ranks.sum({tallies.data(), {std::ssize(tallies)}});
  if (training && is_idle) clear(training->gradient->change());
  if (training && !host.ranks.is_alone()) host.ranks.sum(training->gradient->change());
  return tallies;
}

}  // namespace neurtran
