// Parts of an array that are a product of one set of positions for each axis.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/range.hpp"
#include "graph/builder.hpp"

namespace neurtran {

/// Ranges that ascend, are not empty, and do not touch.
using IndexSet = std::vector<Range>;

/// An axis whose extent is not a number is taken whole or not at all, and so counts as one position.
using IndexSets = std::vector<IndexSet>;

/// It has no value if it holds no element.
using IndexBox = std::optional<IndexSets>;

IndexSets all_indices(const Shape& shape);
std::int64_t count_of(const IndexSet& set);

/// How many members of `set` lie below `position`.
std::int64_t rank_in(const IndexSet& set, std::int64_t position);

/// The members of `set`, moved by `shift`, that then lie in `bounds`.
IndexSet shifted_within(const IndexSet& set, std::int64_t shift, const IndexSet& bounds);

/// No box if one of the sets is empty.
IndexBox box_of(IndexSets sets);

IndexBox intersection_of(const IndexBox& a, const IndexBox& b);

/// A box that holds both. It may hold more.
IndexBox union_of(const IndexBox& a, const IndexBox& b);

/// The shape of an array that holds only those positions of one of the shape `whole`, without gaps.
Shape packed_shape(Shape whole, const IndexSets& sets);

/// From the elements `held` of an array of the type `whole` to the elements `wanted`, both packed. Those that `x` does
/// not hold are zeros.
Value repacked(Builder& builder, Value x, const TensorType& whole, const IndexBox& held, const IndexSets& wanted);

}  // namespace neurtran
