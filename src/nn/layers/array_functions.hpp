// The functions of arrays that several layers are made of. All of them take free extents.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "base/attributes.hpp"
#include "base/window.hpp"
#include "graph/builder.hpp"
#include "ops/shaping.hpp"

namespace neurtran {

/// `axis`, which counts from the end if it is negative, among the axes of `x` and `extra` more.
std::size_t axis_of(Value x, std::int64_t axis, std::size_t extra = 0);

/// The same for several, each of which may come only once.
std::vector<std::size_t> axes_in(Value x, const std::vector<std::int64_t>& axes, std::size_t extra = 0);

/// Whether an axis counts samples, nodes or edges.
bool has_rows(const Shape& shape);

/// The same, or the steps of a sequence of any length.
bool has_symbol(const Shape& shape);

/// The option `name`, which has one number for all the spatial axes of the field `x` or one for each, with one for
/// each.
IntegerList for_spatial_axes(IntegerList numbers, std::string_view name, Value x);

/// `size` as a scalar of the given type.
Value scalar_of(Builder& builder, Size size, DataType type);

/// With all its elements on one axis.
inline Value flattened(Value x) { return ops::reshape(x, {product(x.shape())}); }

/// With its last two axes swapped.
Value transposed(Value x);

/// With `count` new axes of the extent 1 before its axis `at`.
Value with_unit_axes(Value x, std::size_t at, std::size_t count = 1);

/// A vector with an entry for each index along `axis` of `x`, in a shape that broadcasts so.
Value along(Value vector, Value x, std::size_t axis);

/// A batch with fewer axes than `rank`, in a shape that lines up with the channels and the innermost spatial axes.
Value lined_up(Value x, Layout layout, std::size_t rank);

/// Joins arrays of one shape along a new axis.
Value stacked(Values parts, std::size_t axis);

/// 1 where `x` is not zero, and else 0.
Value truth_of(Value x);

/// The int64 `x`, wrapped round into the range of int32.
inline Value wrapped_to_int32(Value x) { return ops::cast(ops::cast(x, DataType::int32), DataType::int64); }

Value clamped(Value x, double least, double most);
Value sinh_of(Value x);
Value cosh_of(Value x);
Value tan_of(Value x);
Value asin_of(Value x);
Value acos_of(Value x);
Value atan_of(Value x);
Value asinh_of(Value x);
Value acosh_of(Value x);
Value atanh_of(Value x);

/// `x` to the power of `exponents`. A small whole power, or a square root, is quicker if it is `known`.
Value raised(Value x, Value exponents, std::optional<double> known);

/// Applies `body(x, axis)`, which keeps the rank, with no samples inside the axis. Kernels order their sums by what
/// lies inside it, and the bits must not depend on the batch.
template <class Body>
Value with_fixed_inside(Value x, std::size_t axis, const Body& body) {
  if (!has_symbol(axes_of(x.shape(), axis + 1))) return body(x, axis);
  const std::size_t last = x.rank() - 1;
  return ops::move_axis(body(ops::move_axis(x, axis, last), last), last, axis);
}

/// As `ops::sum`, but it refuses to add up samples, and its bits do not depend on the batch.
Value sum_of_axes(Value x, std::size_t first, std::size_t last);

/// `x` divided by the length of an axis.
Value divided_by(Value x, Extent count);

Value softmax_along(Value x, std::size_t axis, bool logarithm = false);

/// The last axis of `x` times `weights`, which are (outputs, inputs).
Value dense_product(Value x, Value weights);

/// For int64 `cells` within or beyond an axis of the length `extent`, the cells within it that stand there.
Value edge_cells(Value cells, Size extent, Edge edge);

/// `x` with further cells at the ends of an axis. Without an `edge`, they hold the scalar `fill`.
Value padded_axis(Value x, std::size_t axis, Size before, Size after, Edge edge, Value fill);

/// The derivative of `y` by one channel of `x`, an input of the network. `channel` is -1 if none is named.
Value derivative_of(Value y, Value x, std::int64_t channel_axis, std::int64_t channel);

/// The derivative of the sum of `y` by each element of `x`, an input of the network.
Value gradient_of(Value y, Value x);

}  // namespace neurtran
