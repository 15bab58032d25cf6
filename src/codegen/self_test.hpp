#pragma once

#include <span>

#include "codegen/writer.hpp"

namespace neurtran::codegen {

/// A routine without lanes, and the graph that it computes.
struct TestedRoutine {
  const Routine* routine;
  Graph graph;
};

/// A routine that runs each of `tested` on stored inputs, and counts the results that differ from those of the library.
/// The first is the prediction.
Routine self_test_of(const Network& network, std::span<const TestedRoutine> tested, const Tensors& weights,
                     Language& language, Tables& tables);

}  // namespace neurtran::codegen
