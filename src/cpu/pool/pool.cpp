#include "cpu/pool/pool.hpp"

#include "base/kernel_choice.hpp"
#include "cpu/pool/kernels.hpp"

namespace neurtran::cpu {
namespace {

/// Such windows share nothing, so the quickest way through them is in the order of memory.
bool halves_long_rows(const PoolJob& job) {
  const auto halves = [](const PlacedAxis& axis) {
    return axis.kernel == 2 && axis.stride == 2 && axis.dilation == 1 && axis.before == 0 &&
           2 * axis.output <= axis.input;
  };
  return job.pass == PoolPass::forward && job.inner == 1 &&
         job.rule.placement.back().output >= (job.rule.placement.size() == 1 ? 16 : 32) &&
         std::ranges::all_of(job.rule.placement, halves);
}

}  // namespace

bool pools_plain_lines(const PoolJob& job) {
  const auto [depth, height, width] = three_axes(job.rule.placement);
  return depth.is_identity() && height.is_identity() && width.is_plain();
}

std::span<const PoolKernelRow> pool_kernels() {
  static const auto table = [] {
    PoolKernelRow halving = direct_kernel();
    halving.gains = halves_long_rows;
    return std::array{chunked_kernel(),     halving,
                      bytes_kernel(),       pixelwise_kernel(),
                      staged_kernel(),      global_kernel(),
                      box_filter_kernel(),  small_window_kernel(),
                      shuffled_kernel(),    reordered_kernel(),
                      row_buffer_kernel(),  separable_kernel(),
                      max_gather_kernel(),  plane_scatter_kernel(),
                      max_scatter_kernel(), direct_kernel()};
  }();
  return table;
}

std::unique_ptr<const PoolKernel> pool_kernel(PoolJob job) {
  // The stride of a lone window means nothing, and a transposed pass is quickest if no cell needs a second look.
  for (PlacedAxis& axis : job.rule.placement) {
    if (axis.output == 1) axis.stride = std::max(axis.span(), axis.input + axis.before);
  }
  if (job.is_uniform && !job.needs_staging()) {
    std::unique_ptr<PoolKernel> uniform = direct_kernel().make(job);
    uniform->name = direct_kernel().name;
    return uniform;
  }
  const PoolJob given = job;
  // In dense arrays, the trailing axes that stay as they are serve as channels.
  for (Placement& axes = job.rule.placement; !job.needs_staging() && axes.size() > 1 && axes.back().is_identity();
       axes.pop_back())
    job.inner *= axes.back().input;
  std::unique_ptr<PoolKernel> kernel;
  ForcedKernel::choose(pool_kernels(), [&](const PoolKernelRow& row, bool is_forced) {
    const PoolJob& own = row.keeps_axes ? given : job;
    if (row.takes(own) && (is_forced || row.gains == nullptr || row.gains(own))) kernel = row.make(own);
    if (kernel) kernel->name = row.name;
    return kernel != nullptr;
  });
  return kernel;
}

std::int64_t pool_work(const PoolJob& job) {
  const auto cells = [&](auto member) { return checked_product(span_of(each(job.rule.placement, member))); };
  const std::int64_t reads =
      std::min(tap_count(job.rule.placement), max_elements / cells(&PlacedAxis::output) / job.inner);
  return (cells(&PlacedAxis::input) + cells(&PlacedAxis::output) * (1 + reads / 4)) * job.inner;
}

}  // namespace neurtran::cpu
