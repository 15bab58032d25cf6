#include "train/optimizers/updater.hpp"

#include <array>
#include <cmath>

#include "base/data_type.hpp"
#include "nn/model/regularization.hpp"
#include "ops/elementwise.hpp"
#include "ops/shaping.hpp"
#include "train/optimizers/constraints.hpp"

namespace neurtran {
namespace {

void require_positive(std::optional<double> limit, std::string_view name) {
  if (limit && (!(*limit > 0) || std::isinf(*limit))) invalid(name, " must be positive and finite, but is ", *limit);
}

View view_of(std::vector<double>& vector) { return {vector.data(), {std::ssize(vector)}}; }

}  // namespace

Updater::Updater(const Architecture& architecture, const Optimizer& optimizer, const CompileOptions& options)
    : rule_(optimizer),
      schedule_(options.schedule),
      clip_norm_(options.clip_norm),
      clip_value_(options.clip_value),
      accumulate_(options.accumulate),
      vectors_(trained_parts(architecture), {}),
      penalties_(architecture, {options.l1, options.l2}),
      has_constraints_(first_constrained(architecture) != nullptr),
      scalars_(Array(architecture.type, std::array<std::int64_t, 1>{UpdateRule::Scalars::static_capacity})) {
  require_positive(clip_norm_, "clip_norm");
  require_positive(clip_value_, "clip_value");
  if (accumulate_ < 1) invalid("accumulate must be at least 1, but is ", accumulate_);
  if (rule_.is_lbfgs() && (clip_norm_ || clip_value_ || accumulate_ > 1))
    invalid("lbfgs needs the true gradient of one batch, so it takes no clipping and no accumulation");
  if (rule_.is_lbfgs() && has_constraints_) {
    unsupported("lbfgs cannot keep the constraint on the weights of layer ",
                Quoted{architecture.name_of_layer(first_constrained(architecture)->layer)},
                "; choose another optimiser, or freeze that layer");
  }
}

double Updater::rate(const TrainingState& state) const {
  return schedule_.rate(rule_.learning_rate(), state.steps, state.schedule);
}

void Updater::set_rate(double rate) {
  Optimizer changed = rule_.description();
  changed.attributes["learning_rate"] = rate;
  rule_ = UpdateRule(changed);
}

std::unique_ptr<const Executable> Updater::compile(const Model& model) const {
  const Architecture& architecture = model.architecture();
  require_trainable(architecture);
  enum Argument : std::uint8_t { parameters, gradient, slots, scalars };
  const DataType type = architecture.type;
  Builder builder;
  Values inputs;
  Values outputs;
  Ports ports;
  const auto add = [&](const Shape& shape, Argument argument, std::int64_t offset) {
    ports.inputs.push_back({argument, offset * size_of(type)});
    if (argument == parameters || argument == slots) ports.outputs.push_back(ports.inputs.back());
    return inputs.emplace_back(builder.input({type, shape}));
  };
  Values numbers;
  while (numbers.size() < rule_.scalars(1, 0).size()) numbers.push_back(add({}, scalars, std::ssize(numbers)));
  const Value scale = add({}, scalars, std::ssize(numbers));
  for (const Range part : parts()) {
    const Value old_parameters = add({part.size()}, parameters, part.begin);
    Value slope = add({part.size()}, gradient, part.begin);
    if (clip_norm_ || accumulate_ > 1) slope = scale * slope;
    if (clip_value_) {
      slope = ops::apply(Function::minimum, slope, ops::constant(builder, type, *clip_value_));
      slope = ops::apply(Function::maximum, slope, ops::constant(builder, type, -*clip_value_));
    }
    Values old_slots;
    for (std::int64_t i = 0; i < std::ssize(rule_.slots()); ++i)
      old_slots.push_back(add({part.size()}, slots, i * architecture.parameter_count + part.begin));
    std::ranges::copy(rule_.update(old_parameters, slope, old_slots, numbers), std::back_inserter(outputs));
  }
  return std::make_unique<Executable>(builder.finish(inputs, outputs), ports, model.target());
}

void Updater::count_step(double loss, TrainingState& state) const {
  schedule_.note_step(++state.steps, loss, state.schedule);
}

void Updater::apply(Model& model, const ConstView& gradient, double loss, TrainingState& state,
                    Memory& workspace) const {
  if (rule_.is_lbfgs()) unsupported("lbfgs needs the loss at other points too, so it works only in train_step and fit");
  const Executable& plan = plan_.get([&] { return compile(model); });
  const Executable* const constraints =
      has_constraints_ ? &constraints_.get([&] { return compile_constraints(model); }) : nullptr;
  const Target& target = model.target();
  std::optional<Mirror> sum = state.pending_gradient;
  if (accumulate_ > 1) {
    if (!sum) sum.emplace(Array(gradient.type(), gradient.extents()));
    vectors_.add_to(sum->change(target.device), gradient, target);
    if (!vectors_.is_finite(sum->view(target.device), target))
      fail(Status::not_finite, "the sum of the gradients is not finite at step ", state.steps + 1);
  }
  if (state.pending + 1 < accumulate_) {
    state.pending_gradient = std::move(sum);
    state.pending_loss += loss;
    ++state.pending;
    return;
  }
  const ConstView total = sum ? sum->view(target.device) : gradient;
  const auto batches = static_cast<double>(accumulate_);
  UpdateRule::Scalars scalars = rule_.scalars(state.steps + 1 - state.slots_since, rate(state));
  scalars.push_back(clip_norm_ ? std::min(1 / batches, *clip_norm_ / vectors_.norm_of(total, target)) : 1 / batches);
  copy({scalars.data(), {std::ssize(scalars)}}, rows_of(scalars_.change(), {0, std::ssize(scalars)}));
  const std::array<void*, 4> arguments{
      model.change_parameters(target.device).mutable_data(), const_cast<void*>(total.data()),
      state.slots.change(target.device).mutable_data(), const_cast<void*>(scalars_.data(target.device))};
  // Where a gradient stays zero, its moments decay to subnormal numbers, and rounding keeps them there.
  plan.run(arguments, 0, 0, workspace, {.flushes_subnormals = true});
  if (constraints != nullptr) constraints->run(std::span(arguments).first(1), 0, 0, workspace);
  count_step((std::exchange(state.pending_loss, 0) + loss) / batches, state);
  state.pending = 0;
  state.pending_gradient.reset();
}

void Updater::search(Model& model, const Mirror& gradient, double loss, const std::function<double()>& measure,
                     TrainingState& state) const {
  const std::array size{gradient.extents()[0]};
  std::vector<double> point(static_cast<std::size_t>(size[0]));
  std::vector<double> slope(point.size());
  copy(model.parameters(), view_of(point));
  copy(gradient.view(), view_of(slope));
  const auto move_to = [&](std::span<const double> x) {
    const View parameters = model.change_parameters();
    for (const Range part : parts()) copy(rows_of(ConstView(x.data(), size), part), rows_of(parameters, part));
  };
  const auto objective = [&](std::span<const double> x, std::span<double> found) {
    move_to(x);
    const double value = measure();
    copy(gradient.view(), {found.data(), size});
    return value;
  };
  try {
    Lbfgs(rule_.description().attributes).step(point, loss, slope, rate(state), objective, state.lbfgs);
  } catch (...) {
    move_to(point);
    throw;
  }
  move_to(point);
  count_step(loss, state);
}

}  // namespace neurtran
