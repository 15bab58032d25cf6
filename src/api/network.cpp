#include "neurtran/network.hpp"

#include <utility>

#include "api/network_state.hpp"
#include "base/float_mode.hpp"
#include "base/seeds.hpp"
#include "gpu/devices.hpp"
#include "io/checkpoint/checkpoint.hpp"
#include "io/model_file.hpp"
#include "io/weights/load_weights.hpp"
#include "runtime/column_runner.hpp"

namespace neurtran {
namespace {

Target target_of(const NetworkOptions& options) {
  const Precision finer = options.tf32 ? Precision::tf32 : Precision::full;
  return {gpu::open_device(options.device), options.bfloat16 ? Precision::bfloat16 : finer, options.subdomains};
}

void require_place(std::size_t index, std::size_t count, std::string_view kind) {
  if (index >= count)
    invalid("there is no ", kind, " ", Position{static_cast<std::int64_t>(index)}, ": the network has ", count);
}

void name_columns(ColumnNames& columns, std::size_t index, std::vector<std::string> names) {
  if (columns.size() <= index) columns.resize(index + 1);
  columns[index] = std::move(names);
}

/// A checkpoint uses up a seed too, though it has its own. A job that restarts by loading some members of an ensemble
/// then makes the others as its first run would have.
io::Overrides overrides_of(const NetworkOptions& options) {
  for (const std::vector<std::int64_t>& shape : options.input_shapes) {
    if (shape.size() > max_rank)
      unsupported("a shape in input_shapes can have at most ", max_rank, " axes, but has ", shape.size());
    if (std::ranges::any_of(shape, [](std::int64_t extent) { return extent < -1; }))
      invalid("the extents in input_shapes must be sizes, or -1 for a free one, but are ", std::span(shape));
  }
  return {options.dtype,       options.seed,         options.seed ? 0 : next_seed(),
          options.sample_axis, options.input_shapes, options.random_inputs};
}

/// `state`, but with `model`, which is like its own. The optimiser starts afresh if there are more weights.
template <class State>
std::shared_ptr<State> with_model(const State& state, Model model) {
  state.require_idle();
  model.move_to(state.model.target());
  model.decompose(state.model.decomposition());
  model.set_draws(state.model.draws());
  TrainableModel changed{std::move(model), nullptr, state.input_columns, state.output_columns, state.record};
  if (const Trainer* trainer = state.trainer.get()) {
    changed.trainer = std::make_unique<Trainer>(changed.model, trainer->criterion().name(),
                                                trainer->updater().rule().description(), trainer->options());
    if (changed.model.architecture().parameter_count == state.model.architecture().parameter_count)
      changed.trainer->take_over(*trainer);
  }
  return std::make_shared<State>(std::move(changed), state.host);
}

}  // namespace

Network::Network(std::shared_ptr<State> state) : state_(std::move(state)) {}

Network::Network(std::vector<Layer> layers, const NetworkOptions& options) {
  const OwnFloatMode mode;
  if (options.sample_axis) invalid("sample_axis serves only to load an ONNX or a PyTorch file");
  if (!options.input_shapes.empty() || options.random_inputs)
    invalid(options.random_inputs ? "random_inputs" : "input_shapes", " serves only to load a file");
  const Target target = target_of(options);
  const std::int64_t seed = options.seed ? *options.seed : next_seed();
  state_ = std::make_shared<State>(
      TrainableModel{Model(std::move(layers), options.dtype.value_or(DataType::float32), seed), nullptr});
  state_->model.move_to(target);
}

Network Network::load(const std::filesystem::path& path, const NetworkOptions& options) {
  const OwnFloatMode mode;
  const Target target = target_of(options);
  TrainableModel net = io::load(path, overrides_of(options));
  net.model.move_to(target);
  return Network(std::make_shared<State>(std::move(net)));
}

Network Network::from_bytes(std::string bytes, const NetworkOptions& options) {
  const OwnFloatMode mode;
  const Target target = target_of(options);
  TrainableModel net = io::read_checkpoint_image(bytes, {options.dtype, options.seed});
  net.model.move_to(target);
  return Network(std::make_shared<State>(std::move(net)));
}

Network::Network(const Network& other) {
  const State& original = other.state();
  state_ = std::make_shared<State>(
      TrainableModel{original.model, original.trainer ? std::make_unique<Trainer>(*original.trainer) : nullptr,
                     original.input_columns, original.output_columns, original.record},
      original.host);
}

Network& Network::operator=(const Network& other) {
  if (this != &other) *this = Network(other);
  return *this;
}

Network::Network(Network&&) noexcept = default;
Network& Network::operator=(Network&&) noexcept = default;
Network::~Network() = default;

Network::State& Network::state() const { return *shared_state(); }

const std::shared_ptr<Network::State>& Network::shared_state() const {
  if (!state_) fail(Status::stale_handle, "the network has been moved from");
  return state_;
}

std::string Network::device() const { return state().device() == nullptr ? "cpu" : state().device()->name(); }

bool Network::tf32() const { return state().model.target().precision == Precision::tf32; }
bool Network::bfloat16() const { return state().model.target().precision == Precision::bfloat16; }
bool Network::subdomains() const { return state().model.target().subdomains; }

void Network::sample(std::span<const ConstView> x, std::span<const View> y, const Draw& draw) const {
  const OwnFloatMode mode;
  state().on_field("sample", [&] {
    CallScope scope(state().device());
    std::vector<ConstView> inputs;
    std::vector<View> outputs;
    state().model.sample(admit_all(scope, x, "x", inputs), admit_all(scope, y, "y", outputs),
                         {draw.step, scope.admit(draw.columns, "columns"), draw.seed});
  });
}

void Network::extrapolation(std::span<const ConstView> x, const View& distances) const {
  const OwnFloatMode mode;
  CallScope scope(state().device());
  std::vector<ConstView> inputs;
  state().record.extrapolation(state().model, admit_all(scope, x, "x", inputs), scope.admit(distances, "distances"));
}

void Network::save(const std::filesystem::path& path, const SaveOptions& options) const {
  const OwnFloatMode mode;
  state().save(path, options);
}

std::string Network::to_bytes() const {
  const OwnFloatMode mode;
  return io::checkpoint_image(state()).joined();
}

void Network::set_cells(std::string_view layer, const Cells& cells) {
  const OwnFloatMode mode;
  CallScope scope(state().device());
  Cells admitted = cells;
  if (cells.mask) admitted.mask = scope.admit(*cells.mask, "mask");
  if (cells.weights) admitted.weights = scope.admit(*cells.weights, "weights");
  state_ = with_model(state(), state().model.with_cells(layer, admitted));
}

void Network::load_weights(const std::filesystem::path& path, const WeightOptions& options) {
  const OwnFloatMode mode;
  state_ = with_model(state(), io::weights::load(path, state().model, options));
}

void Network::freeze(std::string_view name) {
  const OwnFloatMode mode;
  state_ = with_model(state(), state().model.with_frozen(name, true));
}

void Network::unfreeze(std::string_view name) {
  const OwnFloatMode mode;
  state_ = with_model(state(), state().model.with_frozen(name, false));
}

void Network::predict(const ConstView& x, const View& y) const {
  const auto is_column = [](const ConstView& view) {
    return view.extents().size() == 1 && !view.has_samples_last() && view.name().empty() &&
           view.device() == DeviceKind::host;
  };
  const auto column = [](const ConstView& view) {
    return Column{const_cast<void*>(view.data()), view.type(), view.size(), view.strides()[0]};
  };
  const ColumnRunner* const runner = state().model.column_runner();
  if (runner == nullptr || !is_column(x) || !is_column(y) || !runner->run(column(x), column(y)))
    predict({&x, 1}, {&y, 1});
}

void Network::predict(std::span<const ConstView> x, std::span<const View> y) const {
  const OwnFloatMode mode;
  state().on_field("predict", [&] {
    CallScope scope(state().device());
    std::vector<ConstView> inputs;
    std::vector<View> outputs;
    const std::span<const ConstView> given = admit_all(scope, x, "x", inputs);
    state().model.predict(given, admit_all(scope, y, "y", outputs));
  });
}

std::span<const std::string> Network::input_names() const { return state().model.architecture().input_names; }

std::span<const std::string> Network::output_names() const { return state().model.architecture().output_names; }

void Network::set_input_columns(std::size_t index, std::vector<std::string> names) {
  require_place(index, input_names().size(), "input");
  name_columns(state().input_columns, index, std::move(names));
}

void Network::set_output_columns(std::size_t index, std::vector<std::string> names) {
  require_place(index, output_names().size(), "output");
  name_columns(state().output_columns, index, std::move(names));
}

std::vector<std::int64_t> Network::input_shape(std::size_t index) const {
  const Architecture& architecture = state().model.architecture();
  require_place(index, architecture.input_names.size(), "input");
  if (architecture.takes_any_shape(index))
    invalid("the input ", Quoted{architecture.input_names[index]},
            " takes its shape from each call; to fix it, give load the option input_shapes");
  std::vector extents(architecture.declared[index].begin(), architecture.declared[index].end());
  if (const std::optional<std::size_t> axis = architecture.batch_axes[0][index])
    extents.erase(extents.begin() + static_cast<std::ptrdiff_t>(*axis));
  return extents;
}

std::vector<std::int64_t> Network::output_shape(std::size_t index) const {
  const Architecture& architecture = state().model.architecture();
  require_place(index, architecture.output_names.size(), "output");
  if (!architecture.is_fixed) invalid("the shape of this network's output depends on its inputs, so say what they are");
  return {architecture.base->outputs[index].extents.begin(), architecture.base->outputs[index].extents.end()};
}

std::vector<std::int64_t> Network::output_shape(std::span<const ConstView> x, std::size_t index) const {
  const OwnFloatMode mode;
  require_place(index, output_names().size(), "output");
  CallScope scope(state().device());
  std::vector<ConstView> inputs;
  const Extents extents = state().model.output_extents(admit_all(scope, x, "x", inputs), index);
  return {extents.begin(), extents.end()};
}

std::int64_t Network::parameter_count() const { return state().model.architecture().parameter_count; }

}  // namespace neurtran
