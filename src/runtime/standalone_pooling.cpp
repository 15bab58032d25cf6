#include "runtime/standalone_pooling.hpp"

#include <atomic>
#include <limits>
#include <optional>

#include "base/array.hpp"
#include "base/data_type.hpp"
#include "base/team.hpp"

namespace neurtran {
namespace {

using cpu::PlaceFormat;

bool has_bad_weight(const AlignedCells& cells) {
  std::atomic<bool> found = false;
  run_team(threads_for(checked_product(span_of(cells.extents))), [&](Share share) {
    if (cells.first_bad_weight(share) >= 0) found = true;
  });
  return found;
}

/// An input that the output cannot overwrite. Sections of one array may or may not share elements, so an input among
/// them is copied.
class Input {
 public:
  Input(const ConstView& view, std::string_view name, const ConstView& output, std::string_view output_name,
        Device* device)
      : view_(view) {
    require_apart(view, name, output, output_name);
    if (!may_overlap(view, output)) return;
    if (view.device() == DeviceKind::host) {
      view_ = copy_.emplace(Array::from(view, view.type())).view();
      return;
    }
    view_ = device->here(
        ConstView(room_.reserve(*device, view.size() * size_of(view.type())), view.type(), view.extents()));
    device->transfer(view, writable(view_));
  }

  const ConstView& operator*() const { return view_; }

 private:
  ConstView view_;
  std::optional<Array> copy_;
  DeviceMemory room_;
};

/// An array that may be absent, once a `CallScope` has admitted it.
class Admitted {
 public:
  Admitted(CallScope& scope, const ConstView* view, std::string_view name) : view_(view) {
    if (view != nullptr && view->device() != DeviceKind::host) view_ = &there_.emplace(scope.admit(*view, name));
  }
  Admitted(const Admitted&) = delete;
  Admitted& operator=(const Admitted&) = delete;
  ~Admitted() = default;

  [[nodiscard]] const ConstView* get() const { return view_; }
  const ConstView& operator*() const { return *view_; }

 private:
  const ConstView* view_;
  std::optional<ConstView> there_;
};

}  // namespace

StandalonePooling::StandalonePooling(const PlacedPooling& pooling, DataType type, const Extents& input, Device* device)
    : device_(device),
      given_(pooling),
      pooling_(pooling.narrowed()),
      type_(type),
      input_(input),
      output_(input),
      outer_(checked_product(span_of(input).first(pooling_.first_axis))),
      inner_(checked_product(span_of(input).subspan(pooling_.first_axis + pooling_.rule.placement.size()))),
      work_(inner_ == 0 ? 0 : outer_ * cpu::pool_work({pooling_.rule, PoolPass::forward, type, inner_})) {
  std::size_t axis = pooling.first_axis;
  for (const PlacedAxis& placed : pooling.rule.placement) output_[axis++] = placed.output;
}

void StandalonePooling::check(const ConstView& array, const Extents& extents, std::string_view name) const {
  if (array.type() != type_) invalid(name, " must hold ", type_, ", but holds ", array.type());
  require_array(array, span_of(extents), name);
}

void StandalonePooling::require_gradients() const {
  if (is_quantized(type_)) unsupported("a backward pass needs a floating-point type, but the arrays hold ", type_);
}

PlaceFormat StandalonePooling::format_of(const ConstView* indices) const {
  const PoolingRule& rule = pooling_.rule;
  if (indices == nullptr) return PlaceFormat::none;
  if (rule.mode != PoolMode::max) invalid("only max pooling has indices");
  require_array(*indices, span_of(output_), "indices");
  if (indices->type() == DataType::uint8) {
    if (rule.place_type() == DataType::uint8) return PlaceFormat::taps;
    invalid("uint8 indices serve windows of up to 256 cells, but this one has ", tap_count(rule.placement));
  }
  if (!is_index(indices->type())) invalid("indices must hold int32, int64 or uint8, but hold ", indices->type());
  if (!Range{-max_elements, max_elements}.contains(indices->origin()))
    invalid("indices cannot count from ", indices->origin());
  constexpr std::int64_t int32_limit = std::numeric_limits<std::int32_t>::max();
  std::int64_t reach = 0;
  for (const PlacedAxis& axis : rule.placement)
    reach = reach * axis.input + (axis.edge == Edge::none ? std::min(axis.span(), axis.input) : axis.input) - 1;
  if (reach * inner_ > int32_limit / 2 && !std::ranges::all_of(rule.placement, &PlacedAxis::is_global))
    unsupported("with indices, a window can reach over at most 2^30 elements");
  if (indices->type() == DataType::int64) return PlaceFormat::positions64;
  if (const std::int64_t size = checked_product(span_of(input_));
      size - 1 > int32_limit - indices->origin() || indices->origin() < -int32_limit) {
    invalid("int32 indices cannot number the ", size, " elements of x; use int64");
  }
  return PlaceFormat::positions32;
}

std::int64_t StandalonePooling::scattered_outer() const {
  return checked_product(span_of(input_).first(given_.first_axis));
}

ConstView StandalonePooling::in_order_of_positions(const ConstView& unpooled) const {
  Extents extents(unpooled.extents().begin(), unpooled.extents().end());
  Extents strides(unpooled.strides().begin(), unpooled.strides().end());
  for (Extents* list : {&extents, &strides}) {
    const auto spatial = std::span(list->data() + given_.first_axis, given_.rule.placement.size());
    if (given_.rule.column_major) std::ranges::reverse(spatial);
  }
  return {unpooled.data(), type_, span_of(extents), span_of(strides)};
}

Cells StandalonePooling::repeated(const Cells& cells, CallScope& scope) const {
  if (!cells.mask && !cells.weights) return cells;
  const Shape shape = shape_of(span_of(input_));
  const AlignedCells aligned(cells, given_, type_, shape);
  const auto whole = [&](const std::optional<ConstView>& view, const std::optional<ConstView>& given,
                         std::string_view name) {
    if (!view || !given) return view;
    ConstView result = broadcast(*view, span_of(input_));
    result.set_device(given->device(), given->stream());
    return std::optional(scope.admit(result, name));
  };
  const Cells result{whole(aligned.mask, cells.mask, "mask"), whole(aligned.weights, cells.weights, "weights"),
                     cells.fill};
  const auto is_on_host = [](const std::optional<ConstView>& view) {
    return !view || view->device() == DeviceKind::host;
  };
  // The weights alone are often far fewer than the cells, and only a bad one needs its mask looked at.
  if (cells.weights && is_on_host(cells.weights) && is_on_host(cells.mask) &&
      has_bad_weight(AlignedCells({.weights = cells.weights, .fill = cells.fill}, given_, type_, shape)) &&
      has_bad_weight(aligned))
    aligned.require_good_weights();
  return result;
}

void StandalonePooling::start(PoolPass pass, const ConstView& source, const ConstView& target, const ConstView* indices,
                              const ConstView* x, const Cells& cells, CallScope& scope) const {
  const Arrays arrays{source, target, indices, format_of(indices), x, repeated(cells, scope)};
  if (work_ > 0) run(pass, arrays);
}

void StandalonePooling::start(ScatterPass pass, const ConstView& pooled, const ConstView& unpooled,
                              const ConstView& indices) const {
  if (format_of(&indices) == PlaceFormat::taps) invalid("unpooling needs int32 or int64 indices, but they hold uint8");
  if (work_ > 0) scatter(pass, pooled, unpooled, indices);
}

void StandalonePooling::forward(const ConstView& x, const View& y, const View* indices, const Cells& cells) const {
  check(x, input_, "x");
  check(y, output_, "y");
  CallScope scope(device_);
  const Admitted source(scope, &x, "x");
  const Admitted target(scope, &y, "y");
  const Admitted places(scope, indices, "indices");
  start(PoolPass::forward, *Input(*source, "x", *target, "y", device_), *target, places.get(), nullptr, cells, scope);
}

void StandalonePooling::backward(const ConstView& dy, const View& dx, const ConstView* indices, const ConstView* x,
                                 const Cells& cells) const {
  require_gradients();
  check(dy, output_, "dy");
  check(dx, input_, "dx");
  CallScope scope(device_);
  const Admitted source(scope, &dy, "dy");
  const Admitted target(scope, &dx, "dx");
  const Admitted places(scope, indices, "indices");
  const Input gradient(*source, "dy", *target, "dx", device_);
  if (format_of(indices) >= PlaceFormat::positions32) return start(ScatterPass::add, *gradient, *target, *places);
  if (x != nullptr) check(*x, input_, "x");
  if (indices != nullptr || (given_.rule.mode != PoolMode::max && given_.rule.power == 0))
    return start(PoolPass::backward, *gradient, *target, places.get(), nullptr, cells, scope);
  if (x == nullptr) {
    invalid(given_.rule.power != 0 ? "the backward pass of Lp or root-mean-square pooling needs x"
                                   : "the backward pass of max pooling needs the indices from the forward pass, or x");
  }
  const Input input(scope.admit(*x, "x"), "x", *target, "dx", device_);
  start(PoolPass::backward, *gradient, *target, nullptr, &*input, cells, scope);
}

void StandalonePooling::unpool(const ConstView& x, const View& y, const ConstView& indices) const {
  check(x, output_, "x");
  check(y, input_, "y");
  CallScope scope(device_);
  const Admitted source(scope, &x, "x");
  const Admitted target(scope, &y, "y");
  const Admitted places(scope, &indices, "indices");
  start(ScatterPass::assign, *Input(*source, "x", *target, "y", device_), *target, *places);
}

void StandalonePooling::unpool_backward(const ConstView& dy, const View& dx, const ConstView& indices) const {
  require_gradients();
  check(dy, input_, "dy");
  check(dx, output_, "dx");
  CallScope scope(device_);
  const Admitted source(scope, &dy, "dy");
  const Admitted target(scope, &dx, "dx");
  const Admitted places(scope, &indices, "indices");
  start(ScatterPass::fetch, *target, *Input(*source, "dy", *target, "dx", device_), *places);
}

}  // namespace neurtran
