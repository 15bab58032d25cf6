#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "base/array.hpp"
#include "base/size.hpp"
#include "graph/builder.hpp"

namespace neurtran {

using Sizes = std::vector<Size>;

/// Computes, while a graph is built, the values that decide its shapes. What follows from constants alone is found by
/// running its nodes. What follows from a free extent, or from the number of samples, is found as a formula.
class Evaluator {
 public:
  Evaluator(Builder& builder, SizeTable& table) : builder_(builder), table_(table) {}

  /// Lets shapes depend on an input of the graph. `array` has its values, or is null if they are not known yet.
  void offer(Value input, const ConstView* array) { offered_[input.id()] = array; }
  [[nodiscard]] bool has_read(Value input) const { return read_.contains(input.id()); }
  [[nodiscard]] bool lacked_values() const { return lacked_values_; }

  /// The elements of `value`, in row-major order.
  Sizes sizes(Value value);

  /// The reverse.
  Value array_of(const Sizes& elements, const Shape& shape, DataType type);

  /// For a small `value` that depends on no input, one that depends only on the extents that its elements do.
  Value simplified(Value value);

  /// The axis whose length is `size`. That may be a multiple of a symbol, but no other formula in one.
  Extent extent_of(Size size);

 private:
  /// Where it gives nothing, `obstacle_` is the formula that is in the way.
  std::optional<Sizes> attempt(Value value);
  std::optional<Sizes> of_node(Value value, const std::vector<Sizes>& operands);
  Sizes numbers(Value value);
  Array argument_for(Value input);

  Builder& builder_;
  SizeTable& table_;
  std::map<ValueId, const ConstView*> offered_;
  std::set<ValueId> read_;
  std::map<ValueId, Sizes> known_;  ///< The values that follow from a formula.
  Size obstacle_;
  bool lacked_values_ = false;
};

/// The length of an axis as one formula, with its symbol.
inline Size total_size(SizeTable& table, Extent extent) { return extent.per_row() * table.symbol(extent.symbol); }

/// `values` as a constant of the graph, of the given type.
Value constant_array(Builder& builder, const ConstView& values, DataType type);

/// A table that a layer computes from its extents, as one constant. With free extents it stays as it is.
Value folded(Value table);

/// A node that computes with the value of a symbol, which no plan can: it takes the samples a few at a time. Of
/// several, it is the first in which that value meets the samples.
const Node* first_counting_node(const Graph& graph);

}  // namespace neurtran
