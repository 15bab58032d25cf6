#include "runtime/host_pooling.hpp"

#include "base/team.hpp"
#include "cpu/pool/scatter.hpp"

namespace neurtran {
namespace {

/// Calls `body(share, scratch)` on a team, with memory that belongs to the calling thread.
template <class Body>
void run_with_memory(std::int64_t work, std::int64_t scratch_bytes, std::int64_t shared_bytes, const Body& body) {
  const int threads = threads_for(work);
  const std::int64_t pitch = round_up(scratch_bytes, cache_line);
  std::byte* const memory = thread_workspace().reserve(threads * pitch + shared_bytes);
  run_team(threads, [&](Share share) { body(share, Scratch{memory + share.index * pitch, memory + threads * pitch}); });
}

cpu::Weighting weighting_of(const Cells& cells) {
  if (cells.weights && cells.weights->type() == DataType::float64) return cpu::Weighting::float64;
  return cells.mask || cells.weights ? cpu::Weighting::float32 : cpu::Weighting::none;
}

}  // namespace

void HostPooling::run(PoolPass pass, const Arrays& views) const {
  const auto field_of = [&](const ConstView* view) {
    return view == nullptr ? cpu::Field() : cpu::Field(*view, pooling().first_axis, pooling().rule.placement.size());
  };
  const Cells& cells = views.cells;
  const std::int64_t origin = views.indices == nullptr ? 0 : views.indices->origin();
  const cpu::PoolArrays arrays{.source = field_of(&views.source),
                               .target = field_of(&views.target),
                               .places = field_of(views.indices),
                               .outer = outer(),
                               .origin = origin,
                               .no_position = origin - 1,
                               .input = field_of(views.x),
                               .mask = field_of(cells.mask ? &*cells.mask : nullptr),
                               .weights = field_of(cells.weights ? &*cells.weights : nullptr),
                               .fill = cells.fill};
  const cpu::Weighting weighting = weighting_of(cells);
  const bool is_dense =
      views.source.is_dense() && views.target.is_dense() && (views.indices == nullptr || views.indices->is_dense());
  const auto& slot = kernels_[pass == PoolPass::forward ? 0 : 1][static_cast<std::size_t>(views.places)]
                             [static_cast<std::size_t>(weighting)][is_dense ? 0 : 1];
  const cpu::PoolKernel& kernel = slot.get([&] {
    return cpu::pool_kernel({pooling().rule, pass, views.source.type(), inner(), views.places, weighting, is_dense});
  });
  run_with_memory(work(), kernel.scratch_bytes(), kernel.shared_bytes(),
                  [&](Share share, Scratch scratch) { kernel.run(arrays, share, scratch); });
}

void HostPooling::scatter(ScatterPass pass, const ConstView& pooled, const ConstView& unpooled,
                          const ConstView& indices) const {
  const cpu::Scatter job{pass,
                         pooled,
                         indices,
                         in_order_of_positions(unpooled),
                         indices.origin(),
                         indices.origin() - 1,
                         scattered_outer(),
                         pooling().rule.output,
                         pooling().rule.input};
  const std::int64_t size = unpooled.size() / job.outer;
  bool succeeded = true;
  run_with_memory(work(), cpu::Scatter::scratch_bytes(size), cpu::Scatter::shared_bytes(pooled.size()),
                  [&](Share share, Scratch scratch) {
                    if (!job.run(share, scratch) && share.index == 0) succeeded = false;
                  });
  if (!succeeded) cpu::require_positions(indices, indices.origin(), job.outer, size);
}

}  // namespace neurtran
