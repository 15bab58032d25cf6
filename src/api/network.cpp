#include "neurtran/network.hpp"

#include <utility>

#include "base/attributes.hpp"
#include "base/float_mode.hpp"
#include "io/model_file.hpp"
#include "train/fit.hpp"

namespace neurtran {
namespace {

void check_device(const NetworkOptions& options) {
  if (!is_one_of(options.device, {"cpu"})) unsupported("the device must be cpu, but is ", Quoted{options.device});
}

std::span<const std::int64_t> extents_of(const std::vector<Terminal>& terminals, std::size_t index,
                                         std::string_view kind) {
  if (index >= terminals.size())
    invalid("there is no ", kind, " ", Position{static_cast<std::int64_t>(index)}, ": the network has ",
            terminals.size());
  return span_of(terminals[index].extents);
}

Trainer& trainer_of(const Learner& learner) {
  if (!learner.trainer) invalid("the network has no loss and no optimizer: call compile before training");
  return *learner.trainer;
}

}  // namespace

struct Network::State : Learner {
  explicit State(Learner learner) : Learner(std::move(learner)) {}
};

Network::Network(std::unique_ptr<State> state) : state_(std::move(state)) {}

Network::Network(std::vector<Layer> layers, const NetworkOptions& options) {
  const OwnFloatMode mode;
  check_device(options);
  state_ = std::make_unique<State>(
      Learner{Model(std::move(layers), options.dtype.value_or(DataType::float32), options.seed.value_or(0)), nullptr});
}

Network Network::load(const std::filesystem::path& path, const NetworkOptions& options) {
  const OwnFloatMode mode;
  check_device(options);
  return Network(std::make_unique<State>(io::load(path, {options.dtype, options.seed})));
}

Network::Network(const Network& other) {
  const State& original = other.state();
  state_ = std::make_unique<State>(
      Learner{original.model, original.trainer ? std::make_unique<Trainer>(*original.trainer) : nullptr});
}

Network& Network::operator=(const Network& other) {
  if (this != &other) *this = Network(other);
  return *this;
}

Network::Network(Network&&) noexcept = default;
Network& Network::operator=(Network&&) noexcept = default;
Network::~Network() = default;

Network::State& Network::state() const {
  if (!state_) fail(Status::stale_handle, "the network has been moved from");
  return *state_;
}

void Network::save(const std::filesystem::path& path) const {
  const OwnFloatMode mode;
  io::save(path, state());
}

void Network::compile(std::string_view loss, const Optimizer& optimizer) {
  const OwnFloatMode mode;
  state().trainer = std::make_unique<Trainer>(state().model, loss, optimizer);
}

std::vector<double> Network::fit(const ConstView& x, const ConstView& y, const FitOptions& options) {
  const OwnFloatMode mode;
  Trainer& trainer = trainer_of(state());
  Model& model = state().model;
  return neurtran::fit(model, trainer, trainer.examples(model, x, y),
                       {options.epochs, options.batch_size, options.shuffle});
}

double Network::train_step(const ConstView& x, const ConstView& y) {
  const OwnFloatMode mode;
  Trainer& trainer = trainer_of(state());
  return neurtran::train_step(state().model, trainer, trainer.examples(state().model, x, y));
}

void Network::set_cells(std::string_view layer, const Cells& cells) {
  const OwnFloatMode mode;
  auto changed = std::make_unique<State>(Learner{state().model.with_cells(layer, cells), nullptr});
  if (const Trainer* trainer = state().trainer.get()) {
    changed->trainer = std::make_unique<Trainer>(changed->model, trainer->loss_name(), trainer->rule().description());
    changed->trainer->state() = trainer->state();
  }
  state_ = std::move(changed);
}

void Network::predict(const ConstView& x, const View& y) const { predict(std::span(&x, 1), std::span(&y, 1)); }

void Network::predict(std::span<const ConstView> x, std::span<const View> y) const {
  const OwnFloatMode mode;
  state().model.predict(x, y);
}

void Network::tangent(const ConstView& x, const ConstView& dx, const View& dy) const {
  const OwnFloatMode mode;
  state().model.tangent(x, dx, dy);
}

void Network::adjoint(const ConstView& x, const ConstView& dy, const View& dx) const {
  const OwnFloatMode mode;
  state().model.adjoint(x, dy, dx);
}

std::span<const std::int64_t> Network::input_shape(std::size_t index) const {
  return extents_of(state().model.architecture().inputs, index, "input");
}

std::span<const std::int64_t> Network::output_shape(std::size_t index) const {
  return extents_of(state().model.architecture().outputs, index, "output");
}

std::int64_t Network::parameter_count() const { return state().model.architecture().parameter_count; }

}  // namespace neurtran
