#pragma once

#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "ops/collective.hpp"
#include "split/field_axes.hpp"

namespace neurtran {

/// The cells of a box, in an array of their own.
struct BoxValue {
  CellBox box;
  Value value;
};

/// Adds the nodes in which the ranks meet to one rank's graph. All the ranks must make the same calls of `post` and
/// `reduce`. Each of those takes a scalar token from the one before, so they keep their order on every rank, also on
/// one that needs no result.
class Exchanges {
 public:
  class Route;

  /// An exchange of halos that has been posted.
  struct Halos {
    std::shared_ptr<const Route> route;
    Value own;
    Value incoming;
  };

  Exchanges(Builder& builder, const Decomposition& decomposition);

  /// Starts to fetch the `wanted` boxes of an array of the type `whole`, of which each rank holds its own box. `wanted`
  /// has a list for each rank. `own` is empty if this rank holds nothing.
  Halos post(const TensorType& whole, const FieldAxes& axes, Value own,
             const std::vector<std::vector<CellBox>>& wanted);

  /// Waits for the messages, and gives cells that this rank holds or has wanted.
  Value cells_of(const Halos& halos, const CellBox& box);

  /// The sum or the maximum of `x` over the ranks.
  Value reduce(Value x, Communicator::Reduction reduction);

  /// How often it has waited. Until that changes, the messages that have been posted are under way.
  [[nodiscard]] std::size_t wait_count() const { return wait_count_; }

  /// Waits for all the messages. The result must be an output of the graph.
  Value finish();

 private:
  Values in_order(const Text& name, const Values& operands, std::vector<TensorType> results,
                  ops::Collective::Body body);

  const Decomposition& decomposition_;
  Value token_;
  Values under_way_;  ///< The buffers of the messages.
  std::size_t wait_count_ = 0;
};

/// `base`, a box of an array of the type `whole`, with some smaller boxes replaced.
Value patched(const TensorType& whole, const FieldAxes& axes, const BoxValue& base,
              const std::vector<BoxValue>& patches);

}  // namespace neurtran
