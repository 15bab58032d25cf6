#include "train/objective.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>
#include <utility>

#include "base/data_type.hpp"
#include "base/float_mode.hpp"
#include "distributed/exact_sums.hpp"
#include "nn/model/regularization.hpp"
#include "nn/model/subdomains.hpp"

namespace neurtran {
namespace {

/// The values of the arrays in a batch that `is_wanted` takes.
template <class Predicate>
std::string bytes_of_fields(const Examples& examples, const Batch& batch, const Predicate& is_wanted) {
  std::string bytes;
  for (std::size_t i = 0; i < examples.fields().size(); ++i) {
    if (!is_wanted(examples.fields()[i])) continue;
    const Batch::Part& part = batch.part(i);
    const auto size = static_cast<std::size_t>(part.bytes);
    if (part.data != nullptr) {
      bytes.append(static_cast<const char*>(part.data), size);
    } else if (part.on_device != nullptr) {
      bytes.append(size, 0);
      examples.device()->download(part.on_device, &bytes[bytes.size() - size], part.bytes);
    }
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

void clear(const View& dense) {
  std::fill_n(static_cast<std::byte*>(dense.mutable_data()), dense.size() * size_of(dense.type()), std::byte{0});
}

/// As bytes, which need no float64 of a device.
View bytes_of(std::vector<double>& figures) {
  return {figures.data(), DataType::uint8, std::array{LossPlan::bytes_before(figures.size())}};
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

Objective::Objective(const Model& model, std::span<const ConstView> x, const Criterion& criterion, const Wants& wants) {
  const std::shared_ptr<const Specialization> shapes = graph_for_loss(model, x, wants.is_training);
  const bool is_on_device = model.target().device != nullptr;
  plans_.emplace_back(model, shapes, criterion, wants,
                      LossPlan::Form{.is_whole = is_on_device || shapes->split, .weighs_terms = is_on_device});
}

const LossPlan& Objective::plan_for(const Model& model, const Criterion& criterion, const std::optional<Cut>& cut,
                                    const Ranks& ranks) const {
  if (model.target().device == nullptr || !first().depends_on_form()) return first();
  const LossPlan::Form form{.is_whole = cut ? cut->block_count() == 1 : ranks.is_alone(),
                            .weighs_terms = cut || ranks.is_alone()};
  const auto found = std::ranges::find(plans_, form, &LossPlan::form);
  return found != plans_.end() ? *found : plans_.emplace_back(model, shapes(), criterion, wants(), form);
}

void Objective::add_element_sums(const Examples& examples, const Batch& batch, std::span<const double> figures,
                                 Tallies& tallies) const {
  const std::span sums = std::span(tallies).last(first().element_sum_count());
  std::ranges::copy(figures.last(sums.size()), sums.begin());
  for (std::size_t i = 0; i < summed().size() && !sums.empty(); ++i) {
    if (wants().losses[i] != Wants::plain) continue;
    const double rows = shapes()->outputs[i].rows == Symbol::samples
                            ? static_cast<double>(batch.total())
                            : figures[first().place_of_figures(i) + LossPlan::weight] /
                                  static_cast<double>(examples.outputs()[i].terms);
    std::ranges::fill(
        sums.subspan(first().element_sum_count(i),
                     (first().element_sum_count(i + 1) - first().element_sum_count(i)) / ElementSums::row_count),
        rows);
  }
}

ConstView Objective::output(std::size_t index, const SymbolValues& counts, const Scratch& scratch) const {
  Extents extents = shapes()->outputs[index].extents;
  extents.insert(extents.begin(), counts[index_of(shapes()->outputs[index].rows)]);
  return {scratch.outputs[index].data(), shapes()->outputs[index].type, span_of(extents)};
}

void Objective::fetch_figures(const Examples& examples, const Batch& batch, Scratch& scratch) const {
  if (Device* const device = examples.device()) {
    const View figures = bytes_of(scratch.figures);
    device->transfer(device->here(ConstView(scratch.copies[0].data(), figures.type(), figures.extents())), figures);
  }
  for (const std::size_t i : scratch.prepared) {
    if (batch.size() > 0 && scratch.figures[first().place_of_figures(i) + LossPlan::faults] != 0)
      scratch.targets[i].refuse(examples, batch, i);
  }
}

std::vector<double> Objective::weights_of_terms(const LossPlan& plan, const Criterion& criterion,
                                                const Examples& examples, const Batch& batch, const Ranks& ranks,
                                                Scratch& scratch) const {
  std::vector<ExactSum> sums(demands().size());
  for (std::size_t i = 0; i < demands().size() && batch.size() > 0; ++i) {
    const Examples::Output& output = examples.outputs()[i];
    const TensorSpec& spec = shapes()->outputs[i];
    if (wants().losses[i] == Wants::none || (shapes()->split && spec.field_axes.empty() && !ranks.is_first())) continue;
    const std::array terms{batch.counts()[index_of(spec.rows)] * output.terms};
    ExactSum sum;
    if (criterion.is_custom() && output.weights) {
      sum = exact_sum_of({batch.part(*output.weights).data, DataType::float64, terms});
    } else if (criterion.is_custom() || !output.is_weighted) {
      sum.add(static_cast<double>(terms[0]));
    } else if (plan.form().weighs_terms) {
      continue;
    } else if (examples.device() != nullptr) {
      sum = exact_sum_of({scratch.targets[i].read_factors(examples, batch, i).data(), DataType::float64, terms});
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

// A device that is alone does not wait to learn of faults. Other ranks must hear of them before they update the
// weights.
void Objective::prepare_targets(const LossPlan& plan, const Criterion& criterion, const Examples& examples,
                                const Batch& batch, const Host& host, Scratch& scratch) const {
  Device* const device = examples.device();
  const bool waits = device == nullptr || !host.ranks.is_alone();
  const auto weigh = [&] {
    const std::vector<double> weights = weights_of_terms(plan, criterion, examples, batch, host.ranks, scratch);
    for (std::size_t i = 0; i < weights.size(); ++i) {
      scratch.figures[first().place_of_figures(i) + LossPlan::weight] = weights[i];
      scratch.figures[first().place_of_figures(i) + LossPlan::scale] =
          weights[i] == 0 ? 0 : criterion.loss_weight(i) / weights[i];
    }
  };
  if (!waits) weigh();
  void* const there = scratch.arguments[LossPlan::numbers] = sent(bytes_of(scratch.figures), device, scratch.copies[0]);
  scratch.prepared.clear();
  for (std::size_t i = 0; i < demands().size(); ++i) {
    Targets& targets = scratch.targets[i];
    if (targets.prepare(examples, batch, i,
                        advance(there, LossPlan::bytes_before(first().place_of_figures(i) + LossPlan::faults), 1)))
      scratch.prepared.push_back(i);
    scratch.arguments[first().argument_of(i)] = targets.targets();
    scratch.arguments[first().argument_of(i) + 1] = targets.factors();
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
  scratch.arguments[LossPlan::keys] =
      sent({scratch.keys.data(), {std::ssize(scratch.keys)}}, device, scratch.copies[1]);
}

void Objective::note_sums(const Criterion& criterion, std::span<const double> figures, double own_loss,
                          Tallies& tallies) const {
  for (std::size_t i = 0; i < (criterion.is_custom() ? 1 : demands().size()); ++i) {
    for (std::size_t k = 0; k <= criterion.metrics().size(); ++k) {
      tallies[criterion.place_of(i) + 2 * k] = criterion.is_custom() ? own_loss : figures[first().place_of_sums(i) + k];
      tallies[criterion.place_of(i) + 2 * k + 1] = figures[first().place_of_figures(i) + LossPlan::weight];
    }
  }
  tallies[criterion.place_of_penalty()] = figures[LossPlan::place_of_total] * figures[LossPlan::place_of_activity];
}

std::optional<Cut> Objective::cut_of(const Examples& examples, const Batch& batch, const Ranks& ranks,
                                     Scratch& scratch) const {
  const BlockRule* const rule = first().rule();
  if (ranks.size() > 1 && !shapes()->split) {
    const auto is_shared_input = [](const Examples::Field& field) {
      return field.role == Examples::Field::input && field.is_shared;
    };
    if (!ranks.all_have(rule == nullptr ? ""
                                        : rule->signature() + first().in_blocks()->signature() +
                                              bytes_of_fields(examples, batch, is_shared_input)))
      return std::nullopt;
  }
  if (rule == nullptr) return std::nullopt;
  const Cut cut = rule->cut(batch, ranks);
  if (!std::exchange(scratch.has_cut, true) && ranks.is_first()) rule->warn_of_idle_ranks(cut, ranks.size());
  return cut;
}

// A rank with no samples goes through the plan only to join in its sums, to which it adds zeros.
void Objective::run_own_samples(const LossPlan& plan, const Model& model, const Batch& batch, const Ranks& ranks,
                                const HostCalls& own_loss, Scratch& scratch) {
  const bool is_idle = batch.size() == 0;
  const HostCalls answer = [&](ops::HostCall::Task task, const ConstView& from, const View& to) {
    if (task != ops::HostCall::sum_over_ranks) return own_loss(task, from, to);
    is_idle ? clear(to) : copy(from, to);
    ranks.sum(to);
  };
  if (!is_idle || plan.calls_ranks())
    plan.executable().run(scratch.arguments, batch.counts(), model.version(), scratch.workspace, {&answer, is_idle});
}

void Objective::join_ranks(const Batch& batch, Device* device, const Ranks& ranks,
                           const std::optional<Training>& training, Scratch& scratch) const {
  std::vector<double> sums = scratch.figures;
  if (batch.size() == 0) std::ranges::fill(sums, 0);
  ranks.sum({sums.data(), {std::ssize(sums)}});
  std::copy_n(scratch.figures.begin(), LossPlan::place_of_activity, sums.begin());
  for (std::size_t i = 0; i < demands().size(); ++i)
    std::copy_n(&scratch.figures[first().place_of_figures(i)], LossPlan::figure_count,
                &sums[first().place_of_figures(i)]);
  scratch.figures = std::move(sums);
  if (!training) return;
  if (batch.size() == 0) clear(training->gradient->change());
  sum_gradients(*training->gradient, device, ranks);
}

Tallies Objective::run(const Model& model, const Criterion& criterion, const Examples& examples, const Batch& batch,
                       const Host& host, const std::optional<Training>& training, Scratch& scratch) const {
  if (!shapes()->has_samples && batch.size() > 1)
    unsupported("this model works across its batch, so a step can take only one whole input");
  const SymbolValues& rows = batch.counts();
  Device* const device = model.target().device;
  std::vector<double>& figures = scratch.figures;
  figures.assign(first().place_of_figures(demands().size()) + first().element_sum_count(), 0);
  figures[0] = static_cast<double>(sample_count.at(rows));
  figures[LossPlan::place_of_total] = static_cast<double>(batch.total());
  scratch.targets.resize(demands().size());
  scratch.outputs.resize(demands().size());
  scratch.copies.resize(2 + demands().size());
  std::vector<void*>& arguments = scratch.arguments;
  arguments = {const_cast<void*>(model.values(device).data()),
               training ? training->gradient->change(device).mutable_data() : nullptr,
               training ? training->statistics.mutable_data() : nullptr};
  arguments.resize(first().argument_of(demands().size()));
  for (std::size_t i = 0; i < shapes()->inputs.size(); ++i)
    arguments[LossPlan::first_input + i] = batch.part(i).argument();
  for (std::size_t i = 0; i < demands().size() && wants().gives_outputs; ++i) {
    const std::int64_t bytes = output(i, rows, scratch).size() * size_of(shapes()->outputs[i].type);
    void* const own = scratch.outputs[i].reserve(bytes);
    arguments[first().argument_of(i) + 2] = device != nullptr ? scratch.copies[2 + i].reserve(*device, bytes) : own;
  }
  if (first().draws_noise()) draw_keys(training ? training->noise : model.noise(true), batch, device, scratch);
  if (shapes()->split) require_same_samples(examples, batch, host.ranks);
  const std::optional<Cut> cut = cut_of(examples, batch, host.ranks, scratch);
  const LossPlan& plan = plan_for(model, criterion, cut, host.ranks);
  prepare_targets(plan, criterion, examples, batch, host, scratch);

  ExactSum own_loss;
  const HostCalls differentiate = [&](ops::HostCall::Task /*task*/, const ConstView& from, const View& to) {
    clear(to);
    if (batch.size() == 0) return;
    own_loss = call_own_loss(host.loss, examples, batch, from, to,
                             figures[first().place_of_figures(0) + LossPlan::scale], scratch.own_loss);
  };
  if (cut) {
    plan.in_blocks()->run(arguments, batch, *cut, model.version(), host.ranks, differentiate, scratch.blocks);
  } else {
    run_own_samples(plan, model, batch, host.ranks, differentiate, scratch);
  }
  if (device != nullptr) {
    if (training && training->meanwhile) training->meanwhile();
    fetch_figures(examples, batch, scratch);
    for (std::size_t i = 0; i < demands().size() && wants().gives_outputs; ++i) {
      const ConstView own = output(i, rows, scratch);
      device->transfer(device->here(ConstView(scratch.copies[2 + i].data(), own.type(), own.extents())), writable(own));
    }
  }
  if (!cut && !shapes()->split && !host.ranks.is_alone()) join_ranks(batch, device, host.ranks, training, scratch);
  if (criterion.is_custom()) ExactSum::join({&own_loss, 1}, host.ranks);
  Tallies tallies = no_tallies(criterion);
  add_element_sums(examples, batch, figures, tallies);
  note_sums(criterion, figures, own_loss.value(), tallies);
  return tallies;
}

}  // namespace neurtran
