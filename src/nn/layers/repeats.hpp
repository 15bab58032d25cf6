// What the graph shows of an array before it runs: the axes along which it repeats, and perhaps its numbers.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "graph/builder.hpp"

namespace neurtran {

class LayerContext;

/// What lies behind the broadcasts of `x`, with an axis of extent 1 in place of each that they add.
Value without_repeats(Value x);

/// The elements of the int64 `x` in row-major order, if they follow from constants alone.
std::optional<std::vector<std::int64_t>> known_integers(Value x);

/// An int64 constant.
Value integer_array(Builder& builder, const std::vector<std::int64_t>& numbers, const Shape& shape);

/// As `without_repeats`, for int64. It also finds the axes along which the numbers of a constant repeat.
Value compact_indices(Value indices);

/// What lies behind the reshapes and the permutations that make `x`.
Value before_rearranging(Value x);

/// Whether every element of `x` is known to be zero.
bool is_all_zeros(Value x);

/// `shape`, with the samples where it has the declared batch and `other` has them.
Shape with_samples_of(const LayerContext& context, Shape shape, const Shape& other);

/// `x`, broadcast to `shape`. An exporter writes a constant out for the batch that the file declares. It serves any
/// batch if it is the same for each sample, or if it holds the numbers of the samples.
Value spread_over_batch(const LayerContext& context, Value x, const Shape& shape);

}  // namespace neurtran
