#include "neurtran/pooling.hpp"

#include "base/array.hpp"
#include "base/float_mode.hpp"
#include "gpu/devices.hpp"
#include "gpu/pool/standalone.hpp"
#include "nn/layers/layer_kind.hpp"
#include "nn/layers/pooling_attributes.hpp"
#include "runtime/host_pooling.hpp"

namespace neurtran {
namespace {

// `validate` allocates nothing, so the table must be there before its first call.
// NOLINTNEXTLINE(bugprone-throwing-static-initialization): only if there is no memory to load the library in.
[[maybe_unused]] const std::vector<LayerKind>& kinds_at_start = layer_kinds();

PlacedPooling placed_on(const Layer& layer, const ConstView& x) {
  return place_pooling(layer, x.type(), shape_of(x.extents()));
}

std::unique_ptr<const StandalonePooling> standalone_pooling(const PlacedPooling& placed, const ConstView& x,
                                                            gpu::Context* device) {
  const Extents extents(x.extents().begin(), x.extents().end());
  if (device == nullptr) return std::make_unique<HostPooling>(placed, x.type(), extents);
  return std::make_unique<gpu::pool::DevicePooling>(placed, x.type(), extents, *device);
}

}  // namespace

struct Pooling::State {
  std::unique_ptr<const StandalonePooling> pool;
};

Validation Pooling::validate(const Layer& layer, const ConstView& x, std::string_view device) {
  const OwnFloatMode mode;
  try {
    const PlacedPooling placed = placed_on(layer, x);
    if (const gpu::Context* const context = gpu::open_device(device))
      gpu::pool::require_arithmetic(placed.rule, x.type(), context->traits());
    return {};
  } catch (const Error& error) {
    return {error.status(), error.what()};
  }
}

Pooling::Pooling() = default;
Pooling::Pooling(const Layer& layer, const ConstView& x, std::string_view device) { configure(layer, x, device); }
Pooling::Pooling(Pooling&&) noexcept = default;
Pooling& Pooling::operator=(Pooling&&) noexcept = default;
Pooling::~Pooling() = default;

void Pooling::configure(const Layer& layer, const ConstView& x, std::string_view device) {
  const OwnFloatMode mode;
  const PlacedPooling placed = placed_on(layer, x);
  warn_of_initializers(layer, Text::of(find_layer_kind(layer.op_type)->name));
  state_ = std::make_unique<State>(State{standalone_pooling(placed, x, gpu::open_device(device))});
}

const Pooling::State& Pooling::state() const {
  if (!state_) fail(Status::stale_handle, "the pooling is not configured");
  return *state_;
}

std::span<const std::int64_t> Pooling::output_shape() const { return span_of(state().pool->output_extents()); }

void Pooling::forward(const ConstView& x, const View& y, const Cells& cells) const {
  const OwnFloatMode mode;
  state().pool->forward(x, y, nullptr, cells);
}

void Pooling::forward(const ConstView& x, const View& y, const View& indices, const Cells& cells) const {
  const OwnFloatMode mode;
  state().pool->forward(x, y, &indices, cells);
}

void Pooling::backward(const ConstView& dy, const View& dx, const Cells& cells) const {
  const OwnFloatMode mode;
  state().pool->backward(dy, dx, nullptr, nullptr, cells);
}

void Pooling::backward(const ConstView& dy, const View& dx, const ConstView& indices, const Cells& cells) const {
  const OwnFloatMode mode;
  state().pool->backward(dy, dx, &indices, nullptr, cells);
}

void Pooling::backward_at(const ConstView& x, const ConstView& dy, const View& dx, const Cells& cells) const {
  const OwnFloatMode mode;
  state().pool->backward(dy, dx, nullptr, &x, cells);
}

void Pooling::unpool_forward(const ConstView& x, const View& y, const ConstView& indices) const {
  const OwnFloatMode mode;
  state().pool->unpool(x, y, indices);
}

void Pooling::unpool_backward(const ConstView& dy, const View& dx, const ConstView& indices) const {
  const OwnFloatMode mode;
  state().pool->unpool_backward(dy, dx, indices);
}

}  // namespace neurtran
