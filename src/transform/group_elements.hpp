#pragma once

#include <cstdint>
#include <vector>

#include "graph/graph.hpp"

namespace neurtran {

/// The most results of one row of a sum that a group takes in on a CPU.
inline constexpr std::int64_t widest_grouped_sum = 4096;

enum class Processor : std::uint8_t { cpu, gpu };

/// Turns the real element-wise programs that `fuse` has made into loops with several results, which take in the sums
/// and concatenations after them and the slices before them. A cheap value is computed again wherever it is used, and
/// not stored. `is_steady` says which values depend only on weights; each of those keeps a loop of its own.
///
/// A GPU waits for memory and not for arithmetic, so for it any function is cheap. Its loops also take the programs on
/// integers, and the casts that only copy or round to bfloat16.
///
/// Loops of one size keep their order, so a graph may still write an output over the input that it replaces.
Graph group_elements(const Graph& graph, const std::vector<bool>& is_steady, Processor processor);

}  // namespace neurtran
