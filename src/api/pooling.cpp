#include "neurtran/pooling.hpp"

#include "base/array.hpp"
#include "base/float_mode.hpp"
#include "nn/layer_kind.hpp"
#include "nn/window_attributes.hpp"
#include "runtime/lone_pool.hpp"

namespace neurtran {
namespace {

PlacedPooling placed_on(const Layer& layer, const ConstView& x) {
  require_real(x, "x");
  return place_pooling(layer, shape_of(x.extents()), read_layout(layer.attributes, Layout::channels_first));
}

}  // namespace

struct Pooling::State : LonePool {
  using LonePool::LonePool;
};

Validation Pooling::validate(const Layer& layer, const ConstView& x) {
  const OwnFloatMode mode;
  try {
    placed_on(layer, x);
    return {};
  } catch (const Error& error) {
    return {error.status(), error.what()};
  }
}

Pooling::Pooling() = default;
Pooling::Pooling(const Layer& layer, const ConstView& x) { configure(layer, x); }
Pooling::Pooling(Pooling&&) noexcept = default;
Pooling& Pooling::operator=(Pooling&&) noexcept = default;
Pooling::~Pooling() = default;

void Pooling::configure(const Layer& layer, const ConstView& x) {
  const OwnFloatMode mode;
  const PlacedPooling placed = placed_on(layer, x);
  const std::vector<AttributeRule>& rules = find_layer_kind(layer.op_type)->rules;
  for (const auto& [name, value] : layer.attributes) {
    if (std::ranges::find(rules, name, &AttributeRule::name) == rules.end())
      warn_of_unknown_attribute(Text::of(layer.op_type), name);
  }
  state_ = std::make_unique<State>(placed.rule, placed.first_axis, x.type(),
                                   Extents(x.extents().begin(), x.extents().end()));
}

const Pooling::State& Pooling::state() const {
  if (!state_) fail(Status::stale_handle, "the pooling is not configured");
  return *state_;
}

std::span<const std::int64_t> Pooling::output_shape() const { return span_of(state().output_extents()); }

void Pooling::forward(const ConstView& x, const View& y) const {
  const OwnFloatMode mode;
  state().forward(x, y, nullptr);
}

void Pooling::forward(const ConstView& x, const View& y, const View& indices) const {
  const OwnFloatMode mode;
  state().forward(x, y, &indices);
}

void Pooling::backward(const ConstView& dy, const View& dx) const {
  const OwnFloatMode mode;
  state().backward(dy, dx, nullptr, nullptr);
}

void Pooling::backward(const ConstView& dy, const View& dx, const ConstView& indices) const {
  const OwnFloatMode mode;
  state().backward(dy, dx, &indices, nullptr);
}

void Pooling::backward_at(const ConstView& x, const ConstView& dy, const View& dx) const {
  const OwnFloatMode mode;
  state().backward(dy, dx, nullptr, &x);
}

}  // namespace neurtran
