#include "gpu/product/launcher.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "gpu/kernel_writer.hpp"
#include "gpu/product/kernels.hpp"

namespace neurtran::gpu {
namespace {

/// Stands in for the libraries in a rehearsal.
struct IdleVendor final : Vendor {
  bool multiply(const Matrices& /*matrices*/, const Arrays& /*arrays*/) override { return true; }
  bool convolve(const Convolution& /*convolution*/, const Arrays& /*arrays*/) override { return true; }
};

}  // namespace

Launcher::Launcher(Context& context, Source source, Product product, Delegation delegation)
    : context_(context), source_(std::move(source)), product_(std::move(product)), delegation_(std::move(delegation)) {}

void Launcher::run(const Call& call) {
  const std::int64_t outputs = product_.outputs(call.symbols);
  if (outputs == 0) return;
  const Device::Lock lock(context_);
  if (Vendor* const vendor = lock->vendor(); vendor != nullptr && delegation_.attempt && delegate(*vendor, call))
    return;
  const Tiling& tiling = tiling_for(call.symbols[index_of(product_.symbol())]);
  const Variant& variant = variant_for(tiling);
  launch(variant.summing, group_count(product_, tiling, call.symbols), call);
  if (variant.joining) launch(*variant.joining, ceil_divide(outputs, joined_by_group(tiling, context_.traits())), call);
}

bool Launcher::delegate(Vendor& vendor, const Call& call) {
  const auto operand = [&](std::string_view name) {
    return call.operands[std::ranges::find(source_.buffers, name, &Source::Buffer::name) - source_.buffers.begin()];
  };
  const std::optional<Product>& reordering = delegation_.reordering;
  IdleVendor idle;
  if (!delegation_.attempt(context_.is_rehearsing() ? idle : vendor, call.symbols, operand("a"), operand("b"),
                           operand(reordering ? "parts" : delegation_.result)))
    return false;
  if (!reordering && !delegation_.needs_finishing) return true;
  const Driver::Traits& traits = context_.traits();
  const bool is_long = product_.has_long_indices(call.symbols);
  auto found = finishing_.find(is_long);
  if (found == finishing_.end()) {
    const Tiling whole{.has_long_indices = is_long};
    auto [source, share] =
        reordering ? Finishing{joining_kernel(source_, *reordering, whole, traits), joined_by_group(whole, traits)}
                   : finishing_kernel(source_, product_, delegation_.result, is_long, traits);
    found = finishing_.try_emplace(is_long, Program(context_, std::move(source)), share).first;
  }
  launch(found->second.first, ceil_divide(product_.c.size.at(call.symbols), found->second.second), call);
  return true;
}

const Tiling& Launcher::tiling_for(std::int64_t samples) {
  const std::int64_t alike = alike_samples(samples);
  auto found = tilings_.find(alike);
  if (found == tilings_.end()) found = tilings_.emplace(alike, choose_tiling(product_, context_.traits(), alike)).first;
  return found->second;
}

const Launcher::Variant& Launcher::variant_for(const Tiling& tiling) {
  if (const auto found = variants_.find(tiling); found != variants_.end()) return found->second;
  const Driver::Traits& traits = context_.traits();
  Variant variant{{context_, tiling.is_direct()    ? direct_kernel(source_, product_, tiling)
                             : product_.is_rounded ? pipelined_kernel(source_, product_, tiling, traits)
                                                   : tiled_kernel(source_, product_, tiling, traits)}};
  if (tiling.parts > 1) variant.joining.emplace(context_, joining_kernel(source_, product_, tiling, traits));
  return variants_.emplace(tiling, std::move(variant)).first->second;
}

void Launcher::launch(const Program& program, std::int64_t groups, const Call& call) const {
  program.launch(groups, {call.operands, source_.buffers.size()}, numbers_of(call));
}

}  // namespace neurtran::gpu
