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

/// An array as kernels need it: itself if it is dense, and otherwise a dense stand-in.
class Dense {
 public:
  explicit Dense(const ConstView& view) : view_(view) {
    if (!view.is_dense()) stand_in_.emplace(view.type(), view.extents());
  }

  [[nodiscard]] void* data() { return stand_in_ ? stand_in_->view().mutable_data() : const_cast<void*>(view_.data()); }

  [[nodiscard]] void* read() {
    if (stand_in_) copy(view_, stand_in_->view());
    return data();
  }

  void write_back(const View& original) {
    if (stand_in_) copy(stand_in_->view(), original);
  }

 private:
  const ConstView& view_;
  std::optional<Array> stand_in_;
};

}  // namespace

LonePool::LonePool(const PoolingRule& rule, std::size_t first_axis, DataType type, const Extents& input)
    : rule_(rule),
      type_(type),
      input_(input),
      output_(input),
      outer_(checked_product(span_of(input).first(first_axis))),
      inner_(checked_product(span_of(input).subspan(first_axis + rule.placement.size()))),
      work_(inner_ == 0 ? 0 : outer_ * cpu::pool_work(job(PoolPass::forward, PlaceFormat::none))) {
  for (const PlacedAxis& axis : rule.placement) output_[first_axis++] = axis.output;
}

cpu::PoolJob LonePool::job(PoolPass pass, PlaceFormat places) const { return {rule_, pass, type_, inner_, places}; }

void LonePool::check(const ConstView& array, const Extents& extents, std::string_view name) const {
  if (array.type() != type_) invalid(name, " must hold ", type_, ", but holds ", array.type());
  require_array(array, span_of(extents), name);
}

PlaceFormat LonePool::format_of(const ConstView& indices) const {
  if (rule_.mode != PoolMode::max) invalid("only max pooling has indices");
  require_array(indices, span_of(output_), "indices");
  if (indices.type() == DataType::uint8) {
    if (rule_.place_type() == DataType::uint8) return PlaceFormat::taps;
    invalid("uint8 indices serve windows of up to 256 cells, but this one has ", tap_count(rule_.placement));
  }
  if (is_real(indices.type())) invalid("indices must hold int32, int64 or uint8, but hold ", indices.type());
  constexpr std::int64_t int32_limit = std::numeric_limits<std::int32_t>::max();
  std::int64_t reach = 0;
  for (const PlacedAxis& axis : rule_.placement)
    reach = reach * axis.input + (axis.edge == Edge::none ? std::min(axis.span(), axis.input) : axis.input) - 1;
  if (reach * inner_ > int32_limit / 2) unsupported("with indices, a window can reach over at most 2^30 elements");
  if (indices.type() == DataType::int64) return PlaceFormat::positions64;
  if (const std::int64_t size = checked_product(span_of(input_)); size - 1 > int32_limit - indices.origin()) {
    invalid("int32 indices cannot number the ", size, " elements of x; use int64");
  }
  return PlaceFormat::positions32;
}

void LonePool::run(PoolPass pass, PlaceFormat places, const cpu::PoolArrays& arrays) const {
  thread_local Memory workspace;
  if (work_ == 0) return;
  const auto& slot = pass == PoolPass::backward ? backward_kernel_ : forward_kernels_[static_cast<std::size_t>(places)];
  const cpu::PoolKernel& kernel = slot.get([&] { return cpu::pool_kernel(job(pass, places)); });
  const int threads = threads_for(work_);
  const std::int64_t bytes = round_up(kernel.scratch_bytes(), cache_line);
  std::byte* const scratch = workspace.reserve(threads * bytes);
  run_team(threads, [&](Share share) { kernel.run(arrays, share, scratch + share.index * bytes); });
}

void LonePool::forward(const ConstView& x, const View& y, const View* indices) const {
  check(x, input_, "x");
  check(y, output_, "y");
  require_apart(x, "x", y, "y");
  Dense source(x);
  Dense target(y);
  if (indices == nullptr) {
    run(PoolPass::forward, PlaceFormat::none, {source.read(), target.data(), nullptr, outer_});
  } else {
    const PlaceFormat format = format_of(*indices);
    Dense places(*indices);
    run(PoolPass::forward, format, {source.read(), target.data(), places.data(), outer_, indices->origin()});
    places.write_back(*indices);
  }
  target.write_back(y);
}

void LonePool::backward(const ConstView& dy, const View& dx, const ConstView* indices, const ConstView* x) const {
  check(dy, output_, "dy");
  check(dx, input_, "dx");
  if (x != nullptr) check(*x, input_, "x");
  require_apart(dy, "dy", dx, "dx");
  if (indices != nullptr && format_of(*indices) != PlaceFormat::taps) return scatter(dy, dx, *indices);

  Dense source(dy);
  Dense target(dx);
  const auto gather = [&](PlaceFormat format, void* places) {
    run(PoolPass::backward, format, {source.read(), target.data(), places, outer_});
  };
  if (rule_.mode != PoolMode::max) {
    gather(PlaceFormat::none, nullptr);
  } else if (indices != nullptr) {
    gather(PlaceFormat::taps, Dense(*indices).read());
  } else if (x != nullptr) {
    Array places(rule_.place_type(), span_of(output_));
    void* const found = places.view().mutable_data();
    run(PoolPass::forward, PlaceFormat::taps,
        {Dense(*x).read(), Array(type_, span_of(output_)).view().mutable_data(), found, outer_});
    gather(PlaceFormat::taps, found);
  } else {
    invalid("the backward pass of max pooling needs the indices from the forward pass, or x");
  }
  target.write_back(dx);
}

void LonePool::scatter(const ConstView& dy, const View& dx, const ConstView& indices) const {
  if (work_ == 0) return;
  Dense source(dy);
  Dense target(dx);
  Dense places(indices);
  const cpu::Scatter job{source.read(), places.read(),      target.data(),     type_, indices.type(), indices.origin(),
                         outer_,        dy.size() / outer_, dx.size() / outer_};
  std::atomic<std::int64_t> stray{-1};
  run_team(threads_for(work_), [&](Share share) {
    if (const std::int64_t found = cpu::first_stray_position(job, share); found >= 0) stray = found;
    wait_for_team(share);
    if (stray < 0) cpu::scatter(job, share);
  });
  if (stray >= 0) {
    const std::int64_t at = cpu::first_stray_position(job, Share{});
    const std::int64_t first = indices.origin() + at / job.source_size * job.target_size;
    const std::int64_t value = with_type(indices.type(), [&]<class T>(T) {
      return static_cast<std::int64_t>(static_cast<const T*>(job.positions)[at]);
    });
    invalid("element ", Position{at}, " of indices must be from ", first, " to ", first + job.target_size - 1,
            ", but is ", value);
  }
  target.write_back(dx);
}

}  // namespace neurtran
