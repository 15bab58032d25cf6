// Sums whose bits do not depend on how a field is cut.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

#include "graph/builder.hpp"
#include "neurtran/training.hpp"

namespace neurtran {

/// The terms of a sum that the ranks share.
struct SharedTerms {
  std::int64_t count;  ///< In one sample, on all the ranks.
  std::function<Value(Value, Communicator::Reduction)> join;
};

/// Whether a sum of so many terms is rounded only once, so that their order does not matter.
bool is_exact_sum(DataType type, Extent count);

/// As `ops::sum`. A short sum takes its terms in an order that depends only on their number. A long one rounds them to
/// a grid that follows from the largest, adds those without error, and does the same with what the rounding has left.
Value fixed_sum(Value x, std::size_t first, std::size_t last);

/// The long kind, for this rank's terms. All the ranks get the total.
Value shared_sum(Value x, std::size_t first, std::size_t last, const SharedTerms& terms);

Graph with_fixed_sums(const Graph& graph);

}  // namespace neurtran
