// The members of `Network` that train.
#include "api/datasets.hpp"
#include "api/network_state.hpp"
#include "base/flag_guard.hpp"
#include "base/float_mode.hpp"
#include "io/model_file.hpp"
#include "train/adapt.hpp"
#include "train/fit.hpp"

namespace neurtran {
namespace {

Trainer& trainer_of(const TrainableModel& net) {
  if (!net.trainer) invalid("the network has no loss and no optimizer: call compile before training");
  return *net.trainer;
}

/// A call that all the ranks make. The host's functions may destroy the network meanwhile, so it holds on to `state`.
template <class State, class Body>
void in_training(const std::shared_ptr<State> state, std::string_view call, bool has_callback, const Body& body) {
  const OwnFloatMode mode;
  state->host.ranks.together(call, [&] {
    if (call != "evaluate") state->require_idle();
    state->require_same_weights();
    const FlagGuard busy(state->is_busy);
    Trainer& trainer = trainer_of(*state);
    CallScope scope(state->device());
    const auto feeds = [&](const Data& data) { return feeds_of(data, *state, state->host.ranks, scope); };
    body(
        TrainingJob{state->model, trainer, state->host, state->record, has_callback || trainer.criterion().is_custom()},
        scope, feeds);
  });
}

/// Whether this rank writes a file for which each gives a name. All of them call it.
bool writes(const std::filesystem::path& path, const Ranks& ranks) {
  return ranks.broadcast(path.native()) != path.native() || ranks.is_first();
}

/// What the losses ask of the outputs in `adapt`. Without a loss that takes targets, those are shaped like the outputs.
std::vector<Demand> demands_for(const TrainableModel& net, const Host& host, const FeedLists& lists) {
  const std::size_t count = net.model.architecture().output_names.size();
  // Without targets, the weights of the samples are taken as for a loss that needs none.
  if (lists.y.empty() && lists.masks.empty()) return {lists.weights.empty() ? 0 : count, {Demand::any_shape}};
  if (net.trainer && !net.trainer->criterion().is_adjoint()) {
    const Task task = net.trainer->prepare(net.model, lists, host, Trainer::Mode::evaluation);
    return {task.objective->demands().begin(), task.objective->demands().end()};
  }
  std::vector<Demand> demands;
  for (const Feeds::Output& output : Feeds(net.model.architecture(), lists).outputs)
    demands.push_back({output.target ? Demand::values : Demand::nothing});
  return demands;
}

}  // namespace

void Network::State::save(const std::filesystem::path& path, const SaveOptions& options) const {
  host.ranks.together("save", [&] {
    if (writes(path, host.ranks)) io::save(path, *this, options.input_shapes);
  });
}

void Network::compile(std::string_view loss, const Optimizer& optimizer, const CompileOptions& options) {
  const OwnFloatMode mode;
  state().require_idle();
  auto trainer = std::make_unique<Trainer>(state().model, loss, optimizer, options);
  if (state().model.architecture().parameter_count == 0) invalid("this network has no weights to train");
  state().trainer = std::move(trainer);
}

std::optional<CompileSettings> Network::settings() const {
  const Trainer* const trainer = state().trainer.get();
  if (trainer == nullptr) return std::nullopt;
  return CompileSettings{trainer->criterion().name(), trainer->updater().rule().description(), trainer->options()};
}

void Network::set_loss(LossFunction function) {
  state().require_idle();
  state().host.loss = std::move(function);
}

std::vector<double> Network::fit(const ConstView& x, const ConstView& y, const FitOptions& options) {
  return fit(Data{{x}, {y}}, options);
}

std::vector<double> Network::fit(const Data& data, const FitOptions& options) {
  const State& held = state();
  const auto save = [&] { held.save(options.checkpoint); };
  FitOptions guarded = options;
  if (options.callback) {
    guarded.callback = [&, owners = std::weak_ptr(state_)](const Progress& progress) {
      const bool stops = options.callback(progress);
      if (owners.use_count() < 2) invalid("the callback has replaced or destroyed the network that it was called for");
      return stops;
    };
  }
  std::vector<double> losses;
  in_training(shared_state(), "fit", options.callback && !options.is_callback_passive,
              [&](const TrainingJob& job, CallScope& /*scope*/, const auto& feeds) {
                if (writes(options.checkpoint, held.host.ranks) && !options.checkpoint.empty())
                  io::require_checkpoint_path(options.checkpoint);
                const FeedLists training = feeds(data);
                const FeedLists validation = in_context([&] { return feeds(options.validation); }, "validation");
                in_context([&] { require_same_directions(validation, training); }, "validation");
                losses = neurtran::fit(job, training, validation, guarded, save);
              });
  return losses;
}

double Network::train_step(const ConstView& x, const ConstView& y) { return train_step(Data{{x}, {y}}); }

double Network::train_step(const Data& data, std::span<const View> outputs) {
  double loss = 0;
  in_training(shared_state(), "train_step", false, [&](const TrainingJob& job, CallScope& scope, const auto& feeds) {
    std::vector<View> admitted;
    for (const View& output : outputs) admitted.push_back(scope.admit(output, "an output"));
    loss = neurtran::train_step(job, feeds(data), admitted);
  });
  return loss;
}

double Network::compute_gradients(const Data& data) {
  double loss = 0;
  in_training(shared_state(), "compute_gradients", false,
              [&](const TrainingJob& job, CallScope& /*scope*/, const auto& feeds) {
                loss = neurtran::compute_gradients(job, feeds(data));
              });
  return loss;
}

void Network::apply_gradients() {
  in_training(shared_state(), "apply_gradients", false,
              [](const TrainingJob& job, CallScope& /*scope*/, const auto& /*feeds*/) {
                job.trainer.apply_gradient(job.model, job.host);
              });
}

Scores Network::evaluate(const Data& data, std::int64_t batch_size) {
  Scores scores;
  in_training(shared_state(), "evaluate", false, [&](const TrainingJob& job, CallScope& /*scope*/, const auto& feeds) {
    scores = neurtran::evaluate(job, feeds(data), batch_size);
  });
  return scores;
}

ScoresByElement Network::evaluate_elements(const Data& data, std::optional<std::int64_t> axis,
                                           std::int64_t batch_size) {
  const OwnFloatMode mode;
  State& held = state();
  ScoresByElement scores;
  held.host.ranks.together("evaluate_elements", [&] {
    held.require_same_weights();
    std::optional<Trainer> plain;
    Trainer& trainer = held.trainer && !held.trainer->criterion().is_custom()
                           ? *held.trainer
                           : plain.emplace(held.model, "mse", Optimizer{"sgd"});
    CallScope scope(held.device());
    scores = neurtran::evaluate_elements({held.model, trainer, held.host, held.record},
                                         feeds_of(data, held, held.host.ranks, scope), axis, batch_size);
  });
  return scores;
}

void Network::adapt(const Data& data, bool accumulates) {
  const OwnFloatMode mode;
  State& held = state();
  held.host.ranks.together("adapt", [&] {
    held.require_idle();
    held.require_same_weights();
    held.host.ranks.require_same("options of adapt", accumulates ? "accumulate" : "");
    CallScope scope(held.device());
    const FeedLists lists = feeds_of(data, held, held.host.ranks, scope);
    const std::vector<Demand> demands = demands_for(held, held.host, lists);
    DataRecord record = held.record;
    if (!accumulates) record.moments.clear();
    Adapter().adapt_on_request(held.model, {lists, demands, held.host.ranks, {}}, record);
    held.record = std::move(record);
  });
}

void Network::accumulate_gradients(std::span<const ConstView> x, std::span<const ConstView> dy,
                                   std::span<const View> dx) {
  const OwnFloatMode mode;
  state().on_field("accumulate_gradients", [&] {
    state().require_idle();
    trainer_of(state());
    if (dx.size() > input_names().size())
      invalid("this network has ", input_names().size(), " inputs, but dx has ", dx.size(), " arrays");
  });
  thread_local std::vector<double> slopes;
  slopes.resize(static_cast<std::size_t>(parameter_count()));
  ShortList<View, max_inputs_and_outputs + 1> wanted;
  for (const View& one : dx) wanted.push_back(one);
  wanted.push_back({slopes.data(), {std::ssize(slopes)}});
  wanted.back().set_name("parameters");
  adjoint(x, dy, {wanted.data(), wanted.size()});
  // On a split field every rank has the whole gradient, and `apply_gradients` adds up those of the ranks.
  if (state().model.decomposition() && !state().host.ranks.is_first()) std::ranges::fill(slopes, 0);
  trainer_of(state()).add_adjoint(slopes);
}

const History& Network::history() const { return trainer_of(state()).state().history; }

std::int64_t Network::steps() const { return trainer_of(state()).state().steps; }

std::int64_t Network::epochs() const { return trainer_of(state()).state().epochs; }

double Network::learning_rate() const {
  const OwnFloatMode mode;
  const Trainer& trainer = trainer_of(state());
  return trainer.updater().rate(trainer.state());
}

void Network::set_learning_rate(double rate) {
  const OwnFloatMode mode;
  trainer_of(state()).updater().set_rate(rate);
}

}  // namespace neurtran
