#pragma once

#include <cstddef>

#include "graph/builder.hpp"

namespace neurtran {

/// The tangent of the graph that an operator runs, in a builder of its own. An empty value stands for zeros.
struct LinearBody {
  /// `given` says which inputs have a tangent. In a loop, the first `carries` outputs become the inputs from
  /// `first_carry` on.
  LinearBody(const Graph& body, const Values& given, std::size_t first_carry = 0, std::size_t carries = 0);

  Builder builder;
  Values arguments;
  Values results;
  Values seeds;     ///< The tangent of each argument.
  Values tangents;  ///< The tangent of each result.
};

}  // namespace neurtran
