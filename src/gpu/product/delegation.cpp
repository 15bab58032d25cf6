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

/// The libraries' sums need a pass of their own for the epilogue, which only many terms repay.
bool repays_finishing(const Product& product, bool tf32, const Driver::Traits& traits) {
  const std::int64_t fewest_terms = product.is_rounded ? (traits.has_warp_groups ? 2048 : 512) : tf32 ? 0 : 256;
  return !product.terms.is_fixed() || product.terms.factor >= fewest_terms;
}

Delegation delegate_dense(const Product& product, bool is_a_transposed, bool is_b_transposed, const Emitter& emitter) {
  const bool tf32 = uses_tf32(product, emitter);
  if (!has_vendor(emitter) || product.column_sums > 0 || !repays_finishing(product, tf32, emitter.traits())) return {};
  return {[=](Vendor& vendor, const SymbolValues& symbols, const void* a, const void* b, void* c) {
    return is_worth_delegating(product, tf32 || product.is_rounded, symbols) &&
           vendor.multiply({product.batches.at(symbols), product.rows.at(symbols), product.columns.at(symbols),
                            product.terms.at(symbols), is_a_transposed, is_b_transposed},
                           {product.type, tf32, a, b, c, product.is_rounded});
  }};
}

}  // namespace

bool is_left_to_libraries(const ConvolutionShape& shape, const Emitter& emitter) {
  Product product = convolution_product(shape);
  product.is_rounded = true;
  return static_cast<bool>(delegate_convolution(shape, product, emitter).attempt);
}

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
