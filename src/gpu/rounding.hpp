// The operands of the kernels that copy their factors straight to shared memory, and so need them in bfloat16.
#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "ops/primitive.hpp"
#include "runtime/device.hpp"

namespace neurtran::gpu {

/// A convolution or a matrix product whose factors are bfloat16. Only its weights are still float32.
class RoundedProduct final : public ops::FusedOperator {
 public:
  RoundedProduct(std::shared_ptr<const Operator> of, TensorType type)
      : product(std::move(of)), result(std::move(type)) {}
  [[nodiscard]] Text signature() const override { return Text::of(product->signature(), " rounded"); }
  [[nodiscard]] Text description() const override { return Text::of(product->description(), " of bfloat16"); }
  [[nodiscard]] std::vector<TensorType> output_types(const Values& /*inputs*/) const override { return {result}; }

  const std::shared_ptr<const Operator> product;
  const TensorType result;
};

/// Fills up the channels of a convolution's input to a multiple of four, so that a copy takes more than one of them. It
/// takes a graph that is not yet fused.
Graph pad_channels(const Graph& graph);

/// Casts those operands right after they are computed, so that the same kernel can store them. An array that only
/// products read then never exists in float32. A fused kernel gets copies of the operands that lie within other
/// arrays, so that one loop does all their slices and permutations.
Graph prepare_factors(const Graph& graph, Precision precision);

/// For a graph of loops. Where only those read the result of a `RoundedProduct`, and all that they compute from it goes
/// into sums or further such products, it is stored in bfloat16. Its own epilogue still gets it whole, and so do a
/// network's outputs and its loss.
Graph round_results(const Graph& graph, const std::vector<bool>& is_steady);

}  // namespace neurtran::gpu
