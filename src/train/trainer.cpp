#include "train/trainer.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <functional>
#include <numeric>

#include "base/data_type.hpp"
#include "base/flag_guard.hpp"
#include "base/team.hpp"
#include "nn/model/subdomains.hpp"
#include "nn/model/unsettled.hpp"

namespace neurtran {
namespace {

constexpr std::size_t max_cached_objectives = 16;

Objective::Wants wants_of(const Feeds& feeds, const Criterion& criterion, Trainer::Mode mode,
                          std::optional<std::int64_t> block_size) {
  using Wants = Objective::Wants;
  using enum Trainer::Mode;
  Wants wants{{},
              mode >= training,
              mode == training_with_outputs,
              mode == evaluation_by_element || criterion.needs_element_sums(),
              block_size};
  const bool has_targets = std::ranges::any_of(feeds.outputs, [](const auto& one) { return one.target.has_value(); });
  if (!has_targets && !criterion.is_custom()) invalid("the loss needs a target, but y has no array");
  for (const Feeds::Output& output : feeds.outputs) {
    const bool has_loss = output.target || !has_targets;
    wants.losses.push_back(!has_loss ? Wants::none : is_weighted(output) ? Wants::weighted : Wants::plain);
  }
  return wants;
}

/// Ranks can compute each other's samples only with the same plan. So if one has weights for an output, or asks for the
/// outputs, all of them do.
void join_wants(Objective::Wants& wants, Feeds& feeds, const Criterion& criterion, const Ranks& ranks) {
  using Wants = Objective::Wants;
  std::vector<std::int64_t> all(wants.losses.begin(), wants.losses.end());
  all.push_back(wants.gives_outputs ? 1 : 0);
  if (ranks.all_have(bytes_of(ConstView(all.data(), {std::ssize(all)})))) return;
  ranks.maximum({all.data(), {std::ssize(all)}});
  wants.gives_outputs = all.back() != 0;
  for (std::size_t i = 0; i < wants.losses.size() && !criterion.is_custom(); ++i) {
    if (wants.losses[i] != Wants::plain || all[i] != Wants::weighted) continue;
    wants.losses[i] = Wants::weighted;
    feeds.outputs[i].is_weighted_elsewhere = true;
  }
}

/// All that the ranks must agree on, but for the sizes that their sums check.
std::string fingerprint(const Trainer& trainer, const Objective::Wants& wants) {
  const TrainingState& state = trainer.state();
  const CompileOptions& options = trainer.options();
  Text text = Text::of(trainer.criterion().name(), trainer.updater().rule().description().name, state.steps, " ",
                       state.epochs, " ", state.pending, " ", options.accumulate, " ", options.l1, " ", options.l2, " ",
                       options.clip_norm.value_or(0), " ", options.clip_value.value_or(0), " ", options.huber_delta,
                       options.metrics, " ", options.block_size.value_or(0));
  for (const double weight : options.loss_weights) text << " " << weight;
  for (const double scalar : trainer.updater().rule().scalars(1, trainer.updater().rate(state))) text << " " << scalar;
  for (const Range part : trainer.updater().parts()) text << " " << part.begin << " " << part.end;
  for (const auto loss : wants.losses) text << (loss == Objective::Wants::none ? "-" : "+");
  return text.str();
}

}  // namespace

Trainer::Trainer(const Model& model, std::string_view loss, const Optimizer& optimizer, const CompileOptions& options)
    : criterion_(model.architecture(), loss, options),
      options_(options),
      updater_(model.architecture(), optimizer, options),
      state_{Array(model.architecture().type,
                   std::array{std::ssize(updater_.rule().slots()), model.architecture().parameter_count})},
      gradient_(Array(model.architecture().type, std::array{model.architecture().parameter_count})),
      statistics_(Array(model.architecture().type,
                        std::array{model.architecture().value_count - model.architecture().parameter_count})) {
  for (const auto& [name, factor] : {std::pair("l1", options.l1), std::pair("l2", options.l2)}) {
    if (!(factor >= 0) || std::isinf(factor)) invalid(name, " must be finite and not negative, but is ", factor);
  }
  if (options.block_size.value_or(1) < 1)
    invalid("block_size must be at least 1, but is ", options.block_size.value_or(1));
  const Architecture& architecture = model.architecture();
  // Of several outputs, only a call tells which have a loss.
  if (const auto& shapes = architecture.base; shapes && shapes->outputs.size() == 1) {
    shapes->require_real_output(0);
    const std::shared_ptr<const Specialization> own =
        architecture.is_fixed ? shapes : architecture.symbolic(Purpose::prediction);
    Builder builder;
    const Value y = builder.include(own->graph, builder.inputs_like(own->graph))[0];
    try {
      if (const std::size_t channels = shapes->outputs[0].channels; !criterion_.is_custom())
        criterion_.loss(0).build({y, builder.input(criterion_.loss(0).estimate(y, channels).tensor_type()), channels});
    } catch (const Error&) {
      if (!own->sizes->lacked_number) throw;  // Otherwise the first call tells.
    }
  }
}

void Trainer::take_over(const Trainer& other) {
  state_ = other.state_;
  adjoints_.sum = other.adjoints_.sum;
  state_.lbfgs.clear();
  state_.stopping = {};
  // The moments of a weight that starts to train are zero, and their correction for that must start too.
  const auto count = [](Parts parts) {
    return std::transform_reduce(parts.begin(), parts.end(), std::int64_t{0}, std::plus<>(), std::mem_fn(&Range::size));
  };
  if (count(updater_.parts()) <= count(other.updater_.parts())) return;
  state_.slots = Array(gradient_.type(), span_of(state_.slots.extents()));
  state_.slots_since = state_.steps;
}

Task Trainer::prepare(const Model& model, const FeedLists& lists, const Host& host, Mode mode) {
  if (scratch_.is_running) invalid("a loss cannot train or evaluate the network that has called it");
  if (criterion_.is_adjoint())
    invalid("the loss is \"adjoint\", so only accumulate_gradients and apply_gradients can train the network");
  if (criterion_.is_custom() && !host.loss) invalid("the loss is custom, but has no function: call set_loss");
  Feeds feeds(model.architecture(), lists);
  const std::vector<ConstView> x = feeds.input_views();
  Objective::Wants wants = wants_of(feeds, criterion_, mode, options_.block_size);
  if (!host.ranks.is_alone()) join_wants(wants, feeds, criterion_, host.ranks);
  if (criterion_.is_custom() &&
      (lists.weights.size() > 1 || (!lists.weights.empty() && !lists.weights[0].view.name().empty())))
    invalid("a custom loss takes one array of weights, with no name");
  auto& objectives = scratch_.objectives;
  auto found = std::ranges::find_if(
      objectives, [&](const auto& one) { return one->wants() == wants && one->shapes()->accepts(x); });
  if (found == objectives.end()) {
    if (wants.is_training) require_settled(model.architecture());
    objectives.resize(std::min(objectives.size(), max_cached_objectives - 1));
    found = objectives.insert(objectives.end(), std::make_shared<Objective>(model, x, criterion_, wants));
  }
  std::rotate(objectives.begin(), found, found + 1);
  Task task{objectives[0], {model, objectives[0]->shapes(), feeds, objectives[0]->demands()}};
  if (const auto& split = objectives[0]->shapes()->split) split->require_same(task.examples.size());
  if (!host.ranks.is_alone())
    host.ranks.require_same(
        "losses, optimisers, other options of compile, frozen layers, counts of steps or outputs with a target",
        fingerprint(*this, wants));
  return task;
}

void Trainer::move_statistics(Model& model) const {
  const Target& target = model.target();
  target.copy(statistics_.view(target.device), model.change_statistics(target.device));
}

Tallies Trainer::measure(const Model& model, const Task& task, const Host& host,
                         const std::function<void()>& meanwhile) {
  const FlagGuard running(scratch_.is_running);
  const Target& target = model.target();
  std::optional<Objective::Training> training;
  if (task.objective->wants().is_training) {
    const RandomStream noise(model.seed(), RandomStream::Use::noise, state_.steps);
    training = {noise.branch(state_.pending), &gradient_, statistics_.change(target.device), meanwhile};
    target.copy(model.statistics(target.device), training->statistics);
  }
  Tallies tallies = task.objective->run(model, criterion_, task.examples, scratch_.batch, host, training, scratch_.run);
  const ConstView parameters = model.parameters(target.device);
  if (training) updater_.penalties().add_gradient(parameters, gradient_.change(target.device), target);
  const auto samples = static_cast<double>(scratch_.batch.total());
  tallies[criterion_.place_of_penalty()] += samples * updater_.penalties().value(parameters, target);
  tallies[criterion_.place_of_penalty() + 1] = samples;
  return tallies;
}

Tallies Trainer::evaluate(const Model& model, const Task& task, const Host& host) { return measure(model, task, host); }

// The optimisers square the gradient. An overflow there would stop a weight for good.
bool Trainer::is_gradient_usable(const Target& target) const {
  const bool is_bounded = options_.clip_norm || options_.clip_value || updater_.rule().is_lbfgs();
  const ConstView values = gradient_.view(target.device);
  return is_bounded ? updater_.vectors().is_finite(values, target)
                    : updater_.vectors().has_finite_squares(values, target);
}

Tallies Trainer::measure_finite(const Model& model, const Task& task, const Host& host,
                                const std::function<void()>& meanwhile) {
  has_gradient_ = is_gradient_new_ = false;
  gradient_source_ = GradientSource::applied_batch;
  Tallies tallies = measure(model, task, host, meanwhile);
  const double loss = criterion_.total_loss(tallies);
  const Target& target = model.target();
  const char* const culprit = !std::isfinite(loss)          ? "the loss"
                              : !is_gradient_usable(target) ? "the gradient, or its square,"
                              : !updater_.vectors().is_finite(statistics_.view(target.device), target)
                                  ? "a running statistic"
                                  : nullptr;
  if (culprit != nullptr) {
    gradient_ = Array(gradient_.type(), span_of(gradient_.extents()));
    const Text place = place_of_non_finite(task.examples, scratch_.batch, host.ranks);
    fail(Status::not_finite, culprit, " is not finite at step ", state_.steps + 1, ", so that step was not taken",
         place.str().empty() ? Text::of("; the data are finite, so lower the learning rate, or scale them")
                             : Text::of(": ", place));
  }
  loss_ = loss;
  has_gradient_ = true;
  is_batch_void_ = !criterion_.has_terms(tallies);
  return tallies;
}

void Trainer::add_adjoint(std::span<const double> adjoint) {
  const std::scoped_lock lock(adjoints_.adding);
  if (!adjoints_.sum) adjoints_.sum.emplace(DataType::float64, span_of(gradient_.extents()));
  auto* const sum = static_cast<double*>(adjoints_.sum->view().mutable_data());
  for (std::size_t i = 0; i < adjoint.size(); ++i) sum[i] += adjoint[i];
}

void Trainer::collect_adjoints(const Ranks& ranks) {
  Array sum =
      std::exchange(adjoints_.sum, std::nullopt).value_or(Array(DataType::float64, span_of(gradient_.extents())));
  ranks.sum(sum.view());
  if (is_gradient_new_ && !is_batch_void_) {
    const Array waiting = Array::from(gradient_.view(), DataType::float64);
    auto* const total = static_cast<double*>(sum.view().mutable_data());
    for (std::int64_t i = 0; i < sum.view().size(); ++i) total[i] += static_cast<const double*>(waiting.data())[i];
  } else {
    gradient_source_ = GradientSource::caller;
  }
  copy(sum.view(), gradient_.change());
  is_batch_void_ = false;
}

View Trainer::change_gradient() {
  if (adjoints_.sum) return adjoints_.sum->view();
  if (gradient_source_ == GradientSource::applied_batch) {
    // What the caller does not replace would hold the penalties already.
    if (updater_.penalties().has_gradient()) gradient_ = Array(gradient_.type(), span_of(gradient_.extents()));
    gradient_source_ = GradientSource::caller;
  }
  has_gradient_ = is_gradient_new_ = true;
  is_batch_void_ = false;
  return gradient_.change();
}

Tallies Trainer::differentiate(Model& model, const Task& task, const Host& host) {
  Tallies tallies = measure_finite(model, task, host);
  gradient_source_ = GradientSource::waiting_batch;
  is_gradient_new_ = true;
  if (!is_batch_void_) move_statistics(model);
  return tallies;
}

void Trainer::apply_gradient(Model& model, const Host& host) {
  const bool has_adjoints = host.ranks.maximum(adjoints_.sum ? 1 : 0) != 0;
  if (has_adjoints) collect_adjoints(host.ranks);
  if (gradient_source_ == GradientSource::caller) require_settled(model.architecture());
  if (!has_gradient_ && !has_adjoints)
    invalid("there is no gradient to apply: call compute_gradients, accumulate_gradients or set_gradients first");
  if (has_adjoints) has_gradient_ = is_gradient_new_ = false;  // They serve one update.
  if (!is_gradient_usable(model.target())) fail(Status::not_finite, "the gradient, or its square, is not finite");
  if (updater_.parts().empty()) invalid("all the weights of this network are frozen");
  require_adapted(model);
  if (!host.ranks.is_alone()) host.ranks.require_same("gradients", bytes_of(gradient()));
  if (host.ranks.maximum(is_batch_void_ ? 0 : 1) == 0) return;
  const Target& target = model.target();
  std::optional<Mirror> penalized;
  if (gradient_source_ == GradientSource::caller && updater_.penalties().has_gradient()) {
    updater_.penalties().add_gradient(model.parameters(target.device),
                                      penalized.emplace(gradient_).change(target.device), target);
    if (!updater_.vectors().is_finite(penalized->view(target.device), target))
      fail(Status::not_finite, "the gradient of the penalties is not finite");
  }
  updater_.apply(model, (penalized ? *penalized : gradient_).view(target.device), loss_, state_,
                 scratch_.run.workspace);
  is_gradient_new_ = false;
  if (gradient_source_ == GradientSource::waiting_batch) gradient_source_ = GradientSource::applied_batch;
}

Tallies Trainer::step(Model& model, const Task& task, const Host& host, const std::function<void()>& meanwhile) {
  const int available = threads_for(max_elements);
  const TeamLimit limit(scratch_.tuner.limit(available));
  const auto start = std::chrono::steady_clock::now();
  Tallies tallies = measure_finite(model, task, host, meanwhile);
  if (is_batch_void_) return tallies;
  if (updater_.rule().is_lbfgs()) {
    // The statistics and the outputs are to be those of the first pass.
    Mirror statistics = statistics_;
    const std::vector<Memory> outputs = scratch_.run.outputs;
    updater_.search(model, gradient_, loss_, [&] { return criterion_.total_loss(measure(model, task, host)); }, state_);
    statistics_ = std::move(statistics);
    scratch_.run.outputs = outputs;
  } else {
    updater_.apply(model, gradient_.view(model.target().device), loss_, state_, scratch_.run.workspace);
  }
  move_statistics(model);
  const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  scratch_.tuner.note(available, seconds, seconds / static_cast<double>(scratch_.batch.total()));
  return tallies;
}

ConstView Trainer::output(const Task& task, std::size_t index) const {
  return task.objective->output(index, scratch_.batch.counts(), scratch_.run);
}

}  // namespace neurtran
