// The members of `Network` that train.
#include "api/network_state.hpp"
#include "base/flag_guard.hpp"
#include "base/float_mode.hpp"
#include "io/checkpoint/checkpoint.hpp"
#include "io/data/dataset.hpp"
#include "io/model_file.hpp"
#include "train/adapt.hpp"
#include "train/fit.hpp"

namespace neurtran {
namespace {

std::vector<Feed> feeds_of(const std::vector<Samples>& list, std::string_view name, CallScope& scope) {
  std::vector<Feed> feeds;
  for (const Samples& samples : list) {
    if (const auto* view = std::get_if<ConstView>(&samples)) {
      feeds.push_back({scope.admit(*view, name)});
      continue;
    }
    const auto& dataset = std::get<Dataset>(samples);
    const std::shared_ptr<const Source> source = io::open_dataset(dataset);
    ConstView view(nullptr, source->form().type, span_of(source->form().extents));
    view.set_name(dataset.name);
    view.set_origin(dataset.origin.value_or(0));
    feeds.push_back({view, source, dataset.origin.has_value()});
    if (!dataset.fill) continue;
    feeds.back().open_unfilled = [&dataset] {
      Dataset unfilled = dataset;
      unfilled.fill.reset();
      return io::open_dataset(unfilled);
    };
  }
  return feeds;
}

FeedLists feeds_of(const Data& data, CallScope& scope) {
  return {feeds_of(data.x, "x", scope), feeds_of(data.y, "y", scope), feeds_of(data.weights, "weights", scope),
          feeds_of(data.mask, "mask", scope)};
}

Trainer& trainer_of(const Learner& learner) {
  if (!learner.trainer) invalid("the network has no loss and no optimizer: call compile before training");
  return *learner.trainer;
}

/// A call that all the ranks make. The host's functions may destroy the network meanwhile, so it holds on to `state`.
template <class State, class Body>
void in_training(const std::shared_ptr<State> state, std::string_view call, bool has_callback, const Body& body) {
  const OwnFloatMode mode;
  state->host.ranks.together(call, [&] {
    if (call != "evaluate") state->require_idle();
    const FlagGuard busy(state->is_busy);
    Trainer& trainer = trainer_of(*state);
    // The host's functions may use HDF5 themselves.
    const bool calls_host = has_callback || trainer.criterion().is_custom();
    CallScope scope(state->device());
    body(Pupil{state->model, trainer, state->host, !calls_host || io::can_read_in_background()}, scope);
  });
}

}  // namespace

void Network::State::save(const std::filesystem::path& path) const {
  host.ranks.together("save", [&] {
    if (host.ranks.is_first()) io::save(path, *this);
  });
}

void Network::compile(std::string_view loss, const Optimizer& optimizer, const CompileOptions& options) {
  const OwnFloatMode mode;
  state().require_idle();
  state().trainer = std::make_unique<Trainer>(state().model, loss, optimizer, options);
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
  in_training(shared_state(), "fit", options.callback != nullptr, [&](const Pupil& pupil, CallScope& scope) {
    if (!options.checkpoint.empty() && held.host.ranks.is_first()) io::require_checkpoint_path(options.checkpoint);
    losses = neurtran::fit(pupil, feeds_of(data, scope), feeds_of(options.validation, scope), guarded, save);
  });
  return losses;
}

double Network::train_step(const ConstView& x, const ConstView& y) { return train_step(Data{{x}, {y}}); }

double Network::train_step(const Data& data, std::span<const View> outputs) {
  double loss = 0;
  in_training(shared_state(), "train_step", false, [&](const Pupil& pupil, CallScope& scope) {
    std::vector<View> admitted;
    for (const View& output : outputs) admitted.push_back(scope.admit(output, "an output"));
    loss = neurtran::train_step(pupil, feeds_of(data, scope), admitted);
  });
  return loss;
}

double Network::compute_gradients(const Data& data) {
  double loss = 0;
  in_training(shared_state(), "compute_gradients", false, [&](const Pupil& pupil, CallScope& scope) {
    loss = neurtran::compute_gradients(pupil, feeds_of(data, scope));
  });
  return loss;
}

void Network::apply_gradients() {
  in_training(shared_state(), "apply_gradients", false,
              [](const Pupil& pupil, CallScope& /*visit*/) { pupil.trainer.apply_gradient(pupil.model, pupil.host); });
}

Scores Network::evaluate(const Data& data, std::int64_t batch_size) {
  Scores scores;
  in_training(shared_state(), "evaluate", false, [&](const Pupil& pupil, CallScope& scope) {
    scores = neurtran::evaluate(pupil, feeds_of(data, scope), batch_size);
  });
  return scores;
}

void Network::adapt(const Data& data) {
  const OwnFloatMode mode;
  State& held = state();
  held.host.ranks.together("adapt", [&] {
    held.require_idle();
    CallScope scope(held.device());
    const FeedLists lists = feeds_of(data, scope);
    // Without targets, the weights of the samples are taken as for a loss that needs none.
    std::vector<Demand> demands(lists.weights.empty() ? 0 : output_names().size(), {Demand::any_shape});
    if (!lists.y.empty() || !lists.masks.empty()) {
      const Task task = trainer_of(held).prepare(held.model, lists, held.host, Trainer::Mode::evaluation);
      demands.assign(task.objective->demands().begin(), task.objective->demands().end());
    }
    Adapter().adapt(held.model, {lists, demands, held.host.ranks, {}}, Adapter::Occasion::request);
  });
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

void Network::distribute(std::shared_ptr<Communicator> ranks) {
  const OwnFloatMode mode;
  Host host{Ranks(std::move(ranks)), state().host.loss};
  std::shared_ptr<State> received;
  host.ranks.together("distribute", [&] {
    state().require_idle();
    if (host.ranks.is_alone()) return;
    std::string image = host.ranks.broadcast(host.ranks.is_first() ? io::checkpoint_image(state()).joined() : "");
    if (host.ranks.is_first()) return;
    received = std::make_shared<State>(io::read_checkpoint_image(image, {}));
    received->model.move_to(state().model.target());
  });
  if (received) state_ = std::move(received);
  state_->host = std::move(host);
}

}  // namespace neurtran
