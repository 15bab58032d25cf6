#include "train/objective.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/data_type.hpp"
#include "base/float_mode.hpp"
#include "nn/model/regularization.hpp"
#include "ops/elementwise.hpp"
#include "ops/indexing.hpp"
#include "ops/shaping.hpp"
#include "ops/training.hpp"
#include "transform/differentiate.hpp"
#include "transform/fold.hpp"
#include "transform/layouts.hpp"
#include "transform/pool_early.hpp"

namespace neurtran {
namespace {

// The argument `numbers` holds float64: the count of samples, that on all the ranks, and the activity penalty; and then
// for each output the scale and the sum of its loss.
constexpr std::size_t place_of_total = 1;
constexpr std::size_t place_of_activity = 2;
constexpr std::size_t place_of_scale(std::size_t output) { return 3 + 2 * output; }
constexpr std::size_t place_of_sum(std::size_t output) { return 4 + 2 * output; }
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

void clear(const View& dense) {
  std::fill_n(static_cast<std::byte*>(dense.mutable_data()), dense.size() * size_of(dense.type()), std::byte{0});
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
      if (output.is_weighted) factors = static_cast<const double*>(batch.output(i).factors.data);
      if (!output.target) continue;
      const auto size = static_cast<std::size_t>(examples.fields()[*output.target].row_size());
      const double* const row = static_cast<const double*>(batch.output(i).target.data) + sample * size;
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
      thresholds_(demands_.size()) {
  compile(model, criterion);
}

Graph Objective::loss_graph(const Criterion& criterion, std::vector<Port>& ports) {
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
    const Value target = take(y.tensor_type(), argument_of(i));
    auto [terms, class_axis, threshold] =
        kind.build({y, target, shapes_->outputs[i].channels, criterion.huber_delta()});
    demands_[i] = {kind.takes_probabilities ? Demand::probabilities : Demand::values, class_axis};
    thresholds_[i] = threshold;
    if (wants_.losses[i] == Wants::weighted) {
      if (class_axis) terms = ops::sum(terms, *class_axis, *class_axis + 1);
      const Value factors = take(terms.tensor_type(), argument_of(i) + 1);
      terms = ops::apply(Function::keep, terms, factors) * factors;
    }
    losses.push_back(ops::cast(ops::sum(terms, 0, terms.rank()), DataType::float64));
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
  const Graph forward = loss_graph(criterion, ports.inputs);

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
    if (!wants_.is_training) give(ops::sum(scales[0], 0, 2), {numbers, bytes_before(place_of_sum(0))});
  }
  for (std::size_t i = 0; i < demands_.size() && !criterion.is_custom(); ++i) {
    if (wants_.losses[i] == Wants::none) continue;
    give(losses.emplace_back(*result++), {numbers, bytes_before(place_of_sum(i))});
    scales.push_back(inputs.emplace_back(builder.input({DataType::float64, {}})));
    ports.inputs.push_back({numbers, bytes_before(place_of_scale(i))});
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

ConstView Objective::output(std::size_t index, const SymbolValues& counts, const Scratch& scratch) const {
  Extents extents = shapes_->outputs[index].extents;
  extents.insert(extents.begin(), counts[index_of(shapes_->outputs[index].rows)]);
  return {scratch.outputs[index].data(), shapes_->outputs[index].type, span_of(extents)};
}

void Objective::count_metrics(const Criterion& criterion, const Batch& batch, const Scratch& scratch,
                              Tallies& tallies) const {
  for (std::size_t i = 0; i < demands_.size() && !criterion.metrics().empty(); ++i) {
    if (wants_.losses[i] == Wants::none) continue;
    const ConstView y = output(i, batch.counts(), scratch);
    const std::optional<std::size_t> class_axis = demands_[i].class_axis;
    const Fetched target(batch.output(i).target.view(y.type(), y.extents()));
    Comparison comparison{y, *target, {}, class_axis, thresholds_[i]};
    if (wants_.losses[i] == Wants::weighted) {
      Extents extents(y.extents().begin(), y.extents().end());
      if (class_axis) extents.erase(extents.begin() + static_cast<std::ptrdiff_t>(*class_axis));
      comparison.weights.emplace(batch.output(i).factors.data, y.type(), span_of(extents));
    }
    std::size_t place = criterion.place_of(i) + 2;
    for (const MetricKind* metric : criterion.metrics()) {
      const Tally tally = metric->count(comparison);
      tallies[place++] = tally.sum;
      tallies[place++] = tally.weight;
    }
  }
}

void Objective::run_on_device(const Model& model, const SymbolValues& rows, const RunOptions& options,
                              Scratch& scratch) const {
  const Target& target = model.target();
  scratch.copies.resize(2 + demands_.size());
  const auto stand_in = [&](std::size_t copy, std::size_t argument, const ConstView& own) {
    scratch.arguments[argument] = scratch.copies[copy].reserve(*target.device, reach_of(own).end);
    return target.device->here(View(scratch.arguments[argument], own.type(), own.extents()));
  };
  const View figures(scratch.numbers.data(), DataType::uint8,
                     std::array{bytes_before(place_of_scale(demands_.size()))});
  const ConstView own_keys(scratch.keys.data(), {std::ssize(scratch.keys)});
  target.copy(figures, stand_in(0, numbers, figures));
  if (draws_noise_) target.copy(own_keys, stand_in(1, keys, own_keys));
  scratch.arguments[keys] = scratch.copies[1].data();
  std::vector<View> outputs;
  for (std::size_t i = 0; i < demands_.size() && wants_.gives_outputs; ++i)
    outputs.push_back(stand_in(2 + i, argument_of(i) + 2, output(i, rows, scratch)));
  plan_->run(scratch.arguments, rows, model.version(), scratch.workspace, options);
  target.copy(stand_in(0, numbers, figures), figures);
  for (std::size_t i = 0; i < outputs.size(); ++i) target.copy(outputs[i], writable(output(i, rows, scratch)));
}

Tallies Objective::run(const Model& model, const Criterion& criterion, const Examples& examples, const Batch& batch,
                       const Host& host, const std::optional<Training>& training, Scratch& scratch) const {
  if (!shapes_->has_samples && batch.size() > 1)
    unsupported("this model works across its batch, so a step can take only one whole input");
  const SymbolValues& rows = batch.counts();
  Tallies tallies = criterion.no_tallies();
  for (std::size_t i = 0; i < demands_.size(); ++i) {
    if (wants_.losses[i] != Wants::none)
      tallies[criterion.place_of(criterion.is_custom() ? 0 : i) + 1] = batch.output(i).weight;
  }
  Tallies weights = tallies;
  if (training) host.ranks.sum({weights.data(), {std::ssize(weights)}});

  auto* const figures =
      reinterpret_cast<double*>(scratch.numbers.reserve(bytes_before(place_of_scale(demands_.size()))));
  figures[0] = static_cast<double>(sample_count.at(rows));
  figures[place_of_total] = static_cast<double>(batch.total());
  figures[place_of_activity] = 0;
  scratch.keys.assign(static_cast<std::size_t>(sample_count.at(rows)), 0);
  if (draws_noise_) {
    const RandomStream noise = training ? training->noise : model.noise(true);
    std::ranges::transform(batch.places(), scratch.keys.begin(),
                           [&](std::int64_t place) { return static_cast<std::int64_t>(noise.bits(place)); });
  }
  std::vector<void*>& arguments = scratch.arguments;
  Device* const device = model.target().device;
  arguments = {const_cast<void*>(model.values(device).data()),
               training ? training->gradient->change(device).mutable_data() : nullptr,
               training ? training->statistics.mutable_data() : nullptr, figures, scratch.keys.data()};
  for (std::size_t i = 0; i < shapes_->inputs.size(); ++i) arguments.push_back(batch.input(i).argument());
  scratch.outputs.resize(demands_.size());
  for (std::size_t i = 0; i < demands_.size(); ++i) {
    const double weight = weights[criterion.place_of(i) + 1];
    figures[place_of_scale(i)] = weight == 0 ? 0 : criterion.loss_weight(i) / weight;
    figures[place_of_sum(i)] = 0;
    if (wants_.gives_outputs)
      scratch.outputs[i].reserve(output(i, rows, scratch).size() * size_of(shapes_->outputs[i].type));
    arguments.insert(arguments.end(), {batch.output(i).target.argument(), batch.output(i).factors.argument(),
                                       scratch.outputs[i].data()});
  }

  // A rank with no samples goes through the plan only to join in its sums, to which it adds zeros.
  const bool is_idle = batch.size() == 0;
  const HostCalls answer = [&](ops::HostCall::Task task, const ConstView& from, const View& to) {
    clear(to);
    if (task == ops::HostCall::sum_over_ranks) {
      if (!is_idle) copy(from, to);
      host.ranks.sum(to);
    } else if (!is_idle) {
      tallies[0] = call_own_loss(host.loss, examples, batch, from, to, figures[place_of_scale(0)], scratch.own_loss);
    }
  };
  if (in_parts_ && in_parts_->pays(batch.size())) {
    in_parts_->run(*plan_, arguments, batch.size(), model.version(), scratch.rooms);
  } else if (!is_idle || calls_ranks_) {
    device != nullptr ? run_on_device(model, rows, {&answer, is_idle}, scratch)
                      : plan_->run(arguments, rows, model.version(), scratch.workspace, {&answer, is_idle});
  }
  if (!is_idle) {
    for (std::size_t i = 0; i < demands_.size() && !criterion.is_custom(); ++i)
      tallies[criterion.place_of(i)] = figures[place_of_sum(i)];
    tallies[criterion.place_of_penalty()] = figures[place_of_total] * figures[place_of_activity];
    count_metrics(criterion, batch, scratch, tallies);
  }
  scratch.is_own_loss_finite = std::isfinite(criterion.total_loss(tallies));
  host.ranks.sum({tallies.data(), {std::ssize(tallies)}});
  if (training && is_idle) clear(training->gradient->change());
  if (training && !host.ranks.is_alone()) host.ranks.sum(training->gradient->change());
  return tallies;
}

}  // namespace neurtran
