#include "runtime/lone_pool.hpp"

#include <atomic>
#include <limits>
#include <optional>

#include "base/array.hpp"
#include "base/data_type.hpp"
#include "base/team.hpp"
#include "cpu/pool/scatter.hpp"

namespace neurtran {
namespace {

using cpu::PlaceFormat;

/// Calls `body(share, scratch)` on a team, with memory that belongs to the calling thread.
template <class Body>
void run_with_memory(std::int64_t work, std::int64_t scratch_bytes, std::int64_t shared_bytes, const Body& body) {
  const int threads = threads_for(work);
  const std::int64_t pitch = round_up(scratch_bytes, cache_line);
  std::byte* const memory = thread_workspace().reserve(threads * pitch + shared_bytes);
  run_team(threads, [&](Share share) { body(share, Scratch{memory + share.index * pitch, memory + threads * pitch}); });
}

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
  Input(const ConstView& view, std::string_view name, const ConstView& output, std::string_view output_name)
      : view_(view) {
    require_apart(view, name, output, output_name);
    if (!may_overlap(view, output)) return;
    copy(view, copy_.emplace(view.type(), view.extents()).view());
    view_ = copy_->view();
  }

  const ConstView& operator*() const { return view_; }

 private:
  ConstView view_;
  std::optional<Array> copy_;
};

}  // namespace

LonePool::LonePool(const PlacedPooling& pooling, DataType type, const Extents& input)
    : given_(pooling),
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

void LonePool::check(const ConstView& array, const Extents& extents, std::string_view name) const {
  if (array.type() != type_) invalid(name, " must hold ", type_, ", but holds ", array.type());
  require_array(array, span_of(extents), name);
}

void LonePool::require_gradients() const {
  if (is_quantized(type_)) unsupported("a backward pass needs a floating-point type, but the arrays hold ", type_);
}

PlaceFormat LonePool::format_of(const ConstView* indices) const {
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

cpu::Field LonePool::field_of(const ConstView* view) const {
  return view == nullptr ? cpu::Field() : cpu::Field(*view, pooling_.first_axis, pooling_.rule.placement.size());
}

cpu::Weighting LonePool::add_cells(const Cells& cells, cpu::PoolArrays& arrays) const {
  if (!cells.mask && !cells.weights) return cpu::Weighting::none;
  const Shape shape = shape_of(span_of(input_));
  const AlignedCells aligned(cells, given_, type_, shape);
  const auto repeated = [&](const ConstView& view) {
    const ConstView whole = broadcast(view, span_of(input_));
    return field_of(&whole);
  };
  arrays.fill = cells.fill;
  if (aligned.mask) arrays.mask = repeated(*aligned.mask);
  if (!aligned.weights) return cpu::Weighting::float32;
  // The weights alone are often far fewer than the cells, and only a bad one needs its mask looked at.
  if (has_bad_weight(AlignedCells({.weights = cells.weights, .fill = cells.fill}, given_, type_, shape)) &&
      has_bad_weight(aligned))
    aligned.require_good_weights();
  arrays.weights = repeated(*aligned.weights);
  return aligned.weights->type() == DataType::float32 ? cpu::Weighting::float32 : cpu::Weighting::float64;
}

void LonePool::run(PoolPass pass, const Arrays& views, const Cells& cells) const {
  const PlaceFormat places = format_of(views.indices);
  cpu::PoolArrays arrays{.source = field_of(&views.source),
                         .target = field_of(&views.target),
                         .places = field_of(views.indices),
                         .outer = outer_,
                         .origin = views.indices == nullptr ? 0 : views.indices->origin(),
                         .input = field_of(views.x)};
  arrays.no_position = arrays.origin - 1;
  const cpu::Weighting weighting = add_cells(cells, arrays);
  if (work_ == 0) return;
  const bool is_dense =
      views.source.is_dense() && views.target.is_dense() && (views.indices == nullptr || views.indices->is_dense());
  const auto& slot = kernels_[pass == PoolPass::forward ? 0 : 1][static_cast<std::size_t>(places)]
                             [static_cast<std::size_t>(weighting)][is_dense ? 0 : 1];
  const cpu::PoolKernel& kernel =
      slot.get([&] { return cpu::pool_kernel({pooling_.rule, pass, type_, inner_, places, weighting, is_dense}); });
  run_with_memory(work_, kernel.scratch_bytes(), kernel.shared_bytes(),
                  [&](Share share, Scratch scratch) { kernel.run(arrays, share, scratch); });
}

void LonePool::scatter(ScatterPass pass, const ConstView& pooled, const ConstView& unpooled,
                       const ConstView& indices) const {
  if (format_of(&indices) == PlaceFormat::taps) invalid("unpooling needs int32 or int64 indices, but they hold uint8");
  if (work_ == 0) return;
  Extents extents(unpooled.extents().begin(), unpooled.extents().end());
  Extents strides(unpooled.strides().begin(), unpooled.strides().end());
  for (Extents* list : {&extents, &strides}) {
    const auto spatial = std::span(list->data() + given_.first_axis, given_.rule.placement.size());
    if (given_.rule.column_major) std::ranges::reverse(spatial);
  }
  const std::int64_t outer = checked_product(span_of(input_).first(given_.first_axis));
  const cpu::Scatter job{pass,
                         pooled,
                         indices,
                         {unpooled.data(), type_, span_of(extents), span_of(strides)},
                         indices.origin(),
                         indices.origin() - 1,
                         outer,
                         given_.rule.output,
                         given_.rule.input};
  const std::int64_t size = unpooled.size() / outer;
  bool succeeded = true;
  run_with_memory(work_, cpu::Scatter::scratch_bytes(size), cpu::Scatter::shared_bytes(pooled.size()),
                  [&](Share share, Scratch scratch) {
                    if (!job.run(share, scratch) && share.index == 0) succeeded = false;
                  });
  if (!succeeded) cpu::require_positions(indices, indices.origin(), outer, size);
}

void LonePool::forward(const ConstView& x, const View& y, const View* indices, const Cells& cells) const {
  check(x, input_, "x");
  check(y, output_, "y");
  run(PoolPass::forward, {*Input(x, "x", y, "y"), y, indices, nullptr}, cells);
}

void LonePool::backward(const ConstView& dy, const View& dx, const ConstView* indices, const ConstView* x,
                        const Cells& cells) const {
  require_gradients();
  check(dy, output_, "dy");
  check(dx, input_, "dx");
  const Input gradient(dy, "dy", dx, "dx");
  if (format_of(indices) >= PlaceFormat::positions32) return scatter(ScatterPass::add, *gradient, dx, *indices);
  if (x != nullptr) check(*x, input_, "x");
  if (indices != nullptr || (given_.rule.mode != PoolMode::max && given_.rule.power == 0))
    return run(PoolPass::backward, {*gradient, dx, indices, nullptr}, cells);
  if (x == nullptr) {
    invalid(given_.rule.power != 0 ? "the backward pass of Lp or root-mean-square pooling needs x"
                                   : "the backward pass of max pooling needs the indices from the forward pass, or x");
  }
  run(PoolPass::backward, {*gradient, dx, nullptr, &*Input(*x, "x", dx, "dx")}, cells);
}

void LonePool::unpool(const ConstView& x, const View& y, const ConstView& indices) const {
  check(x, output_, "x");
  check(y, input_, "y");
  scatter(ScatterPass::assign, *Input(x, "x", y, "y"), y, indices);
}

void LonePool::unpool_backward(const ConstView& dy, const View& dx, const ConstView& indices) const {
  require_gradients();
  check(dy, input_, "dy");
  check(dx, output_, "dx");
  scatter(ScatterPass::fetch, dx, *Input(dy, "dy", dx, "dx"), indices);
}

}  // namespace neurtran
