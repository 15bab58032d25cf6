// A chain of narrow dense layers as one kernel, and a whole scan as one. Both work on any graph of `RowForm`s, so a
// prediction, its tangent, its adjoint and a step of training are all the same to them.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "gpu/rows/row_program.hpp"
#include "ops/primitive.hpp"
#include "runtime/device.hpp"

namespace neurtran::gpu {

class FusedRows final : public ops::FusedOperator {
 public:
  /// Null if the graph is no `RowProgram`, or if that does not fit the device.
  static std::shared_ptr<const FusedRows> of(Graph body, Extent rows, const std::optional<ops::Scan::Form>& scan,
                                             const Driver::Traits& traits, Precision precision);

  FusedRows(Graph body, RowProgram stages) : program(std::move(stages)), body_(std::move(body)) {}
  [[nodiscard]] Text signature() const override;
  [[nodiscard]] Text description() const override {
    return Text::of(program.scan ? "scan" : "dense chain", " on the chip");
  }
  [[nodiscard]] const Graph* body() const override { return &body_; }
  [[nodiscard]] std::vector<TensorType> output_types(const Values& inputs) const override;

  const RowProgram program;

 private:
  Graph body_;
};

/// With fewer rows, the tiles of a chain leave much of the device idle, and its layers run one by one.
inline std::int64_t fewest_chained_rows(const Driver::Traits& traits) { return traits.is_gpu ? 32 * traits.units : 1; }

// These take a graph that `fuse` has made.

/// `plain` prepares the bodies.
Graph fuse_scans(const Graph& graph, const Backend& plain, const Driver::Traits& traits, Precision precision);
Graph fuse_chains(const Graph& graph, const Driver::Traits& traits, Precision precision);

}  // namespace neurtran::gpu
