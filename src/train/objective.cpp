#include "train/objective.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>

#include "base/data_type.hpp"
#include "base/float_mode.hpp"
#include "distributed/exact_sums.hpp"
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

constexpr std::size_t place_of_total = 1;
constexpr std::size_t place_of_activity = 2;
constexpr std::int64_t bytes_before(std::size_t place) { return static_cast<std::int64_t>(place * sizeof(double)); }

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

/// The values of the arrays in a batch that `is_wanted` takes, if they lie in the host's memory.
template <class Predicate>
std::string bytes_of_fields(const Examples& examples, const Batch& batch, const Predicate& is_wanted) {
  std::string bytes;
  for (std::size_t i = 0; i < examples.fields().size(); ++i) {
    const Batch::Part& part = batch.part(i);
    if (part.data != nullptr && is_wanted(examples.fields()[i]))
      bytes.append(static_cast<const char*>(part.data), static_cast<std::size_t>(part.bytes));
  }
  return bytes;
}

/// It stays on the devices if all the ranks can send it from there. Some MPIs need the same kind of memory on each.
void sum_gradients(Mirror& gradient, Device* device, const Ranks& ranks) {
  const bool can_stay = device != nullptr && ranks.takes_arrays_on(device->traits().kind);
  if (ranks.maximum(can_stay ? 0 : 1) != 0 || device == nullptr) return ranks.sum(gradient.change());
  const Device::Lock lock(*device);
  const View values = gradient.change(device);
  lock->wait();
  ranks.sum(values);
}

/// On a split field, whatever is no part of it must be the same on all the ranks.
void require_same_samples(const Examples& examples, const Batch& batch, const Ranks& ranks) {
  const auto is_whole = [&](const Examples::Field& field) {
    const auto& specs = field.role == Examples::Field::input ? examples.shapes().inputs : examples.shapes().outputs;
    return field.role == Examples::Field::weights || specs[field.spec].field_axes.empty();
  };
  ranks.require_same("arrays that are no part of the field", bytes_of_fields(examples, batch, is_whole));
}

std::shared_ptr<const Specialization> graph_for_loss(const Model& model, std::span<const ConstView> x,
                                                     bool is_training) {
  const Architecture& architecture = model.architecture();
  if (is_training) {
    require_trainable(architecture);
    return model.specialize(x, Purpose::training);
  }
  require_known_penalties(architecture);
  const bool has_penalty = has_activity_penalty(architecture);
  const auto predicting = has_penalty || architecture.takes_any_shape() ? nullptr : model.specialization_for(x);
  return predicting && !predicting->draws && !predicting->checks_counts() ? predicting
                                                                          : model.specialize(x, Purpose::evaluation);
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
ExactSum call_own_loss(const LossFunction& function, const Examples& examples, const Batch& batch,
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
  ExactSum sum;
  for (std::size_t sample = 0, size = slopes.size() / samples; sample < samples; ++sample) {
    const double factor = factors == nullptr ? 1 : factors[sample];
    if (factor != 0) sum.add(factor * room[sample]);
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
    if (shapes_->split && criterion.is_custom())
      unsupported("a split field takes no custom loss; use a formula, or accumulate_gradients");
    if (shapes_->split && std::ranges::count(shapes_->outputs[i].field_axes, std::optional<std::size_t>()) > 0)
      unsupported("on a split field, an output with a loss must have all the axes of the field, or none");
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
    return (wants_.is_alone || shapes_->split) && sums_over_ranks(node) ? operands : Values{};
  });
  calls_ranks_ = std::ranges::any_of(graph.nodes, sums_over_ranks);
  draws_noise_ = std::ranges::any_of(
      graph.nodes, [](const Node& node) { return dynamic_cast<const ops::Noise*>(node.op.get()) != nullptr; });
  return wants_.is_training ? pool_early(choose_layouts(graph)) : fold_biases(choose_layouts(graph));
}

std::vector<FieldPlace> Objective::field_places_by_argument() const {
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
  plan_ = compile_plan(*shapes_, graph, ports, field_places_by_argument(), model.target());
  if (model.target().device != nullptr || !has_movable_samples(*shapes_)) return;
  BlockRunner::Roles roles{{numbers}, gradient, statistics, std::vector<Symbol>(first_input, Symbol::one)};
  std::ranges::transform(shapes_->inputs, std::back_inserter(roles.points_to), &TensorSpec::points_to);
  in_blocks_.emplace(graph, ports, *plan_, roles);
}

std::size_t Objective::element_sum_count(std::size_t end) const {
  std::int64_t count = 0;
  for (const std::optional<Extents>& sample : std::span(summed_).first(std::min(end, summed_.size())))
    count += sample ? ElementSums::row_count * checked_product(span_of(*sample)) : 0;
  return static_cast<std::size_t>(count);
}

void Objective::add_element_sums(const Examples& examples, const Batch& batch, std::span<const double> figures,
                                 Tallies& tallies) const {
  const std::span sums = std::span(tallies).last(element_sum_count());
  std::ranges::copy(figures.last(sums.size()), sums.begin());
  for (std::size_t i = 0; i < summed_.size() && !sums.empty(); ++i) {
    if (wants_.losses[i] != Wants::plain) continue;
    const double rows =
        shapes_->outputs[i].rows == Symbol::samples
            ? static_cast<double>(batch.total())
            : figures[place_of_figures(i) + Targets::weight] / static_cast<double>(examples.outputs()[i].terms);
    std::ranges::fill(
        sums.subspan(element_sum_count(i), (element_sum_count(i + 1) - element_sum_count(i)) / ElementSums::row_count),
        rows);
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

std::vector<double> Objective::weights_of_terms(const Criterion& criterion, const Examples& examples,
                                                const Batch& batch, const Ranks& ranks, const Scratch& scratch) const {
  std::vector<ExactSum> sums(demands_.size());
  for (std::size_t i = 0; i < demands_.size() && batch.size() > 0; ++i) {
    const Examples::Output& output = examples.outputs()[i];
    const TensorSpec& spec = shapes_->outputs[i];
    if (wants_.losses[i] == Wants::none || (shapes_->split && spec.field_axes.empty() && !ranks.is_first())) continue;
    const std::array terms{batch.counts()[index_of(spec.rows)] * output.terms};
    ExactSum sum;
    if (criterion.is_custom() && output.weights) {
      sum = exact_sum_of({batch.part(*output.weights).data, DataType::float64, terms});
    } else if (criterion.is_custom() || !output.is_weighted) {
      sum.add(static_cast<double>(terms[0]));
    } else if (examples.device() != nullptr) {
      sum.add(scratch.figures[place_of_figures(i) + Targets::weight]);
    } else {
      sum = exact_sum_of({scratch.targets[i].factors(), spec.type, terms});
    }
    sums[criterion.is_custom() ? 0 : i] = sum;
  }
  ExactSum::join(sums, ranks);
  std::vector<double> weights;
  std::ranges::transform(sums, std::back_inserter(weights), &ExactSum::value);
  return weights;
}

// A device that is alone does not wait for the weights of its terms: their plan leaves the scale where the main one
// reads it.
void Objective::prepare_targets(const Model& model, const Criterion& criterion, const Examples& examples,
                                const Batch& batch, const Host& host, Scratch& scratch) const {
  Device* const device = model.target().device;
  const bool waits = device == nullptr || !host.ranks.is_alone();
  const auto weigh = [&] {
    const std::vector<double> weights = weights_of_terms(criterion, examples, batch, host.ranks, scratch);
    for (std::size_t i = 0; i < weights.size(); ++i) {
      scratch.figures[place_of_figures(i) + Targets::weight] = weights[i];
      scratch.figures[place_of_figures(i) + Targets::scale] =
          weights[i] == 0 ? 0 : criterion.loss_weight(i) / weights[i];
    }
  };
  if (!waits) weigh();
  void* const there = scratch.arguments[numbers] = sent(bytes_of(scratch.figures), device, scratch.copies[0]);
  scratch.prepared.clear();
  for (std::size_t i = 0; i < demands_.size(); ++i) {
    Targets& targets = scratch.targets[i];
    if (targets.prepare(examples, batch, i, criterion.loss_weight(i),
                        advance(there, bytes_before(place_of_figures(i)), 1)))
      scratch.prepared.push_back(i);
    scratch.arguments[argument_of(i)] = targets.targets();
    scratch.arguments[argument_of(i) + 1] = targets.factors();
  }
  if (!waits) return;
  if (!scratch.prepared.empty()) fetch_figures(examples, batch, scratch);
  weigh();
  sent(bytes_of(scratch.figures), device, scratch.copies[0]);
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

bool Objective::shares_blocks(const Examples& examples, const Batch& batch, const Ranks& ranks) const {
  if (ranks.size() == 1 || shapes_->split) return in_blocks_.has_value();
  const auto is_shared_input = [](const Examples::Field& field) {
    return field.role == Examples::Field::input && field.is_shared;
  };
  return ranks.all_have(in_blocks_ ? in_blocks_->signature() + bytes_of_fields(examples, batch, is_shared_input)
                                   : "") &&
         in_blocks_;
}

// A rank with no samples goes through the plan only to join in its sums, to which it adds zeros.
void Objective::run_own_samples(const Model& model, const Batch& batch, const Ranks& ranks, const HostCalls& own_loss,
                                Scratch& scratch) const {
  const bool is_idle = batch.size() == 0;
  const HostCalls answer = [&](ops::HostCall::Task task, const ConstView& from, const View& to) {
    if (task != ops::HostCall::sum_over_ranks) return own_loss(task, from, to);
    is_idle ? clear(to) : copy(from, to);
    ranks.sum(to);
  };
  if (!is_idle || calls_ranks_)
    plan_->run(scratch.arguments, batch.counts(), model.version(), scratch.workspace, {&answer, is_idle});
}

void Objective::join_ranks(const Batch& batch, Device* device, const Ranks& ranks,
                           const std::optional<Training>& training, Scratch& scratch) const {
  std::vector<double> sums = scratch.figures;
  if (batch.size() == 0) std::ranges::fill(sums, 0);
  ranks.sum({sums.data(), {std::ssize(sums)}});
  std::copy_n(scratch.figures.begin(), place_of_activity, sums.begin());
  for (std::size_t i = 0; i < demands_.size(); ++i)
    std::copy_n(&scratch.figures[place_of_figures(i)], Targets::figure_count, &sums[place_of_figures(i)]);
  scratch.figures = std::move(sums);
  if (!training) return;
  if (batch.size() == 0) clear(training->gradient->change());
  sum_gradients(*training->gradient, device, ranks);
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
  if (shapes_->split) require_same_samples(examples, batch, host.ranks);
  prepare_targets(model, criterion, examples, batch, host, scratch);

  ExactSum own_loss;
  const HostCalls differentiate = [&](ops::HostCall::Task /*task*/, const ConstView& from, const View& to) {
    clear(to);
    if (batch.size() == 0) return;
    own_loss = call_own_loss(host.loss, examples, batch, from, to, figures[place_of_figures(0) + Targets::scale],
                             scratch.own_loss);
  };
  const bool is_in_blocks = shares_blocks(examples, batch, host.ranks);
  if (is_in_blocks && in_blocks_) {
    in_blocks_->run(arguments, batch, model.version(), host.ranks, differentiate, scratch.blocks);
  } else {
    run_own_samples(model, batch, host.ranks, differentiate, scratch);
  }
  if (device != nullptr) {
    if (training && training->meanwhile) training->meanwhile();
    fetch_figures(examples, batch, scratch);
    for (std::size_t i = 0; i < demands_.size() && wants_.gives_outputs; ++i) {
      const ConstView own = output(i, rows, scratch);
      device->transfer(device->here(ConstView(scratch.copies[2 + i].data(), own.type(), own.extents())), writable(own));
    }
  }
  if (!is_in_blocks && !shapes_->split && !host.ranks.is_alone())
    join_ranks(batch, device, host.ranks, training, scratch);
  if (criterion.is_custom()) ExactSum::join({&own_loss, 1}, host.ranks);
  Tallies tallies = no_tallies(criterion);
  add_element_sums(examples, batch, figures, tallies);
  note_sums(criterion, figures, own_loss.value(), tallies);
  return tallies;
}

}  // namespace neurtran
