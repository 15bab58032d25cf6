#pragma once

#include <functional>

#include "control/scan.hpp"

namespace neurtran {

/// Moves a dense layer that widens a sequence into the scan that takes its result, in a graph that `fuse` has made. One
/// step's result then stays in the cache, where that of all the steps would not. If `gains` is given, it says
/// which scans are to take one.
Graph sink_products(const Graph& graph, const std::function<bool(const ops::Scan&)>& gains = {});

}  // namespace neurtran
