// The linear operators that take elements along one axis, and put them back. Only a gather and a scatter can work along
// an axis that has a symbol.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "base/range.hpp"
#include "ops/primitive.hpp"

namespace neurtran::ops {

/// A stretch of an axis, whose ends may depend on free extents.
struct Interval {
  Interval(Size first, Size last) : begin(first), end(last) {}
  Interval(Range range) : Interval(range.begin, range.end) {}

  [[nodiscard]] bool is_fixed() const { return begin.is_number() && end.is_number(); }
  [[nodiscard]] Range fixed() const { return {begin.fixed(), end.fixed()}; }
  [[nodiscard]] Size size() const { return end - begin; }

  friend bool operator==(Interval, Interval) = default;

  Size begin;
  Size end;
};

class Slice final : public Primitive {
 public:
  Slice(std::size_t along, Interval taken) : axis(along), range(taken) {}
  [[nodiscard]] Text signature() const override;
  [[nodiscard]] std::vector<TensorType> output_types(const Values& inputs) const override;
  [[nodiscard]] Value transpose(const Values& inputs, std::size_t which, Value cotangent) const override;

  const std::size_t axis;
  const Interval range;
};

/// Puts each operand at its place on an axis of the length `extent`. The places ascend, and the gaps hold zeros.
class Concatenate final : public Primitive {
 public:
  static constexpr std::size_t max_parts = 20;

  Concatenate(std::size_t along, std::vector<Interval> ranges, Size length)
      : axis(along), places(std::move(ranges)), extent(length) {}
  [[nodiscard]] Text signature() const override;
  [[nodiscard]] std::vector<TensorType> output_types(const Values& inputs) const override;
  [[nodiscard]] Value linearize(const Values& inputs, const Values& outputs, std::size_t which,
                                Value tangent) const override;
  [[nodiscard]] Value transpose(const Values& inputs, std::size_t which, Value cotangent) const override;

  const std::size_t axis;
  const std::vector<Interval> places;
  const Size extent;
};

/// Replaces an axis of the first operand with the axes of the second, which holds positions on it.
///
/// If it `is_batched`, the indices have the first axes of the result instead, up to `axis` at least. Each line along
/// the axis then has indices of its own, and they move all that lies along the axes that the indices lack.
class Gather final : public Primitive {
 public:
  explicit Gather(std::size_t along, bool batched = false) : axis(along), is_batched(batched) {}
  [[nodiscard]] Text signature() const override { return Text::of(is_batched ? "batched " : "", "gather ", axis); }
  [[nodiscard]] std::vector<TensorType> output_types(const Values& inputs) const override;
  [[nodiscard]] Value linearize(const Values& inputs, const Values& outputs, std::size_t which,
                                Value tangent) const override;
  [[nodiscard]] Value transpose(const Values& inputs, std::size_t which, Value cotangent) const override;

  const std::size_t axis;
  const bool is_batched;
};

/// Takes entries, as a gather gives them, to their positions on an axis of the length `extent`.
class Scatter : public Primitive {
 public:
  Scatter(std::size_t along, Extent length, bool batched = false) : axis(along), extent(length), is_batched(batched) {}
  [[nodiscard]] std::vector<TensorType> output_types(const Values& inputs) const final;

  const std::size_t axis;
  const Extent extent;
  const bool is_batched;
};

/// The transpose of a gather. It adds in the order of the indices.
class ScatterAdd final : public Scatter {
 public:
  using Scatter::Scatter;
  [[nodiscard]] Text signature() const override;
  [[nodiscard]] Value linearize(const Values& inputs, const Values& outputs, std::size_t which,
                                Value tangent) const override;
  [[nodiscard]] Value transpose(const Values& inputs, std::size_t which, Value cotangent) const override;
};

/// As `ScatterAdd`, but a position gets the largest of its entries, or zero if it has none. Equal ones share the
/// derivative.
class ScatterMax final : public Scatter {
 public:
  using Scatter::Scatter;
  [[nodiscard]] Text signature() const override;
  [[nodiscard]] Value linearize(const Values& inputs, const Values& outputs, std::size_t which,
                                Value tangent) const override;
};

// These functions add no node that would do nothing.

/// A slice that lies within one part of a concatenation is taken from that part.
Value slice(Value x, std::size_t axis, Interval range);

/// Any number of parts, but at least one.
Value concatenate(const Values& parts, std::size_t axis);

/// As ONNX's Gather. `indices` are int64, and negative ones count from the end. One that is out of range is an error
/// when the graph runs.
Value gather(Value x, std::size_t axis, Value indices);

/// As ONNX's GatherElements: `indices` have the extents of `x` on all the other axes, and the result has their shape.
/// Indices that a broadcast repeats are not stored, and along the last axes they move whole rows.
Value gather_elements(Value x, std::size_t axis, Value indices);

/// Its transpose, and the same with the maximum. `indices` have the shape of `updates`, which are reals or int64.
Value scatter_add_elements(Value updates, std::size_t axis, Value indices, Extent length);
Value scatter_max_elements(Value updates, std::size_t axis, Value indices, Extent length);

/// `x` at `place` on an axis of the length `extent`, and zeros in the rest of it.
Value padded(Value x, std::size_t axis, Interval place, Size extent);

/// The sum of `terms`, in their order; empty if there are none. Those that are one part amid zeros, as the derivatives
/// of slices and concatenations are, come last and are joined, not added, as far as they do not overlap.
Value add_up(const Values& terms);

}  // namespace neurtran::ops
