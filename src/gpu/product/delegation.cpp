#include "gpu/product/delegation.hpp"

#include <algorithm>
#include <array>

namespace neurtran::gpu {
namespace {

bool has_vendor(const Emitter& emitter) { return Device::Lock(emitter.context)->vendor() != nullptr; }

/// The libraries need a second kernel for the bias and the activation, and take long to load.
bool is_worth_delegating(const Product& product, bool is_rounded, const SymbolValues& symbols) {
  const double fewest_multiply_adds = is_rounded ? 1 << 26 : 1 << 28;
  constexpr std::int64_t shortest_side = 16;
  const std::int64_t terms = product.terms.at(symbols);
  return std::min({product.rows.at(symbols), product.columns.at(symbols), terms}) >= shortest_side &&
         static_cast<double>(product.outputs(symbols)) * static_cast<double>(terms) >= fewest_multiply_adds;
}

bool uses_tf32(const Product& product, const Emitter& emitter) {
  return emitter.precision == Precision::tf32 && product.type == DataType::float32;
}

/// cuDNN is faster than the generated kernels only on its tensor cores, and those need many channels.
bool suits_cudnn(const ConvolutionShape& shape) {
  constexpr std::int64_t fewest_channels = 32;
  const std::int64_t wider = shape.result == ConvolutionShape::Result::weights ? 2 * fewest_channels : fewest_channels;
  return std::min(shape.inputs, shape.outputs) >= fewest_channels && std::max(shape.inputs, shape.outputs) >= wider &&
         std::ranges::all_of(shape.placement, &PlacedAxis::is_plain);
}

/// The generated kernels round their factors as they read them. For the libraries that takes a pass of its own, which
/// only products with long sides repay.
bool repays_rounding(const Product& product) {
  constexpr std::int64_t shortest_side = 512;
  return std::ranges::all_of(std::array{product.rows, product.columns, product.terms},
                             [](Extent side) { return !side.is_fixed() || side.factor >= shortest_side; });
}

Delegation delegate_dense(const Product& product, bool is_a_transposed, bool is_b_transposed, const Emitter& emitter) {
  if (!has_vendor(emitter) || (product.may_round && !repays_rounding(product))) return {};
  const auto attempt = [=, tf32 = uses_tf32(product, emitter)](Vendor& vendor, const SymbolValues& symbols,
                                                               const void* a, const void* b, void* c) {
    return is_worth_delegating(product, tf32 || product.may_round, symbols) &&
           vendor.multiply({product.batches.at(symbols), product.rows.at(symbols), product.columns.at(symbols),
                            product.terms.at(symbols), is_a_transposed, is_b_transposed},
                           {product.type, tf32, a, b, c, product.may_round});
  };
  return {.attempt = attempt, .takes_bfloat16 = product.may_round};
}

}  // namespace

Delegation delegate_matrices(const Product& product, const Emitter& emitter) {
  return delegate_dense(product, false, false, emitter);
}

Delegation delegate_convolution(const ConvolutionShape& shape, const Product& product, const Emitter& emitter) {
  using Result = ConvolutionShape::Result;
  if (shape.groups > 1 || !has_vendor(emitter)) return {};
  if (shape.placement.empty())
    return delegate_dense(product, shape.result == Result::weights, shape.result == Result::output, emitter);
  if (!uses_tf32(product, emitter) || !suits_cudnn(shape)) return {};
  const bool needs_packing = tap_count(shape.placement) > 1;
  if (needs_packing && !shape.is_packed && shape.result != Result::weights) return {};
  using Wanted = Vendor::Convolution::Result;
  const Wanted wanted = shape.result == Result::output  ? Wanted::output
                        : shape.result == Result::input ? Wanted::input
                                                        : Wanted::weights;
  // NOLINTNEXTLINE(bugprone-exception-escape): moving it copies its lists, which have room for that.
  Delegation delegation{[=](Vendor& vendor, const SymbolValues& symbols, const void* a, const void* b, void* c) {
    return is_worth_delegating(product, true, symbols) &&
           vendor.convolve({wanted, shape.images.at(symbols), shape.placement, shape.inputs, shape.outputs},
                           {shape.type, true, a, b, c});
  }};
  if (needs_packing && shape.result == Result::weights) delegation.reordering = transposed(product, 1);
  return delegation;
}

}  // namespace neurtran::gpu
