#include "nn/layers/array_functions.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "nn/build/evaluator.hpp"
#include "ops/convolution.hpp"
#include "ops/elementwise.hpp"
#include "ops/indexing.hpp"
#include "ops/pooling.hpp"
#include "ops/softmax.hpp"
#include "transform/differentiate.hpp"

namespace neurtran {
namespace {

using ops::apply;

// The hyperbolic functions go by those of half the argument. These overflow later than the result does, and neither
// they nor their derivatives cancel near 0.
Value half_sinh(Value x) { return 0.5 * (apply(Function::expm1, 0.5 * x) - apply(Function::expm1, -0.5 * x)); }

/// The cosine of the arc sine. Two roots keep it accurate near 1 and -1, and its derivative there infinite.
Value other_leg(Value x) { return apply(Function::sqrt, 1 - x) * apply(Function::sqrt, x + 1); }

/// An inverse hyperbolic function of `x`. Beyond a bound it grows as the logarithm does, so `near`, whose squares would
/// overflow, gets no argument larger than that.
template <class Near>
Value with_logarithmic_tail(Value x, const Near& near) {
  constexpr double far = 0x1p28;
  const Value bound = ops::constant(x.builder(), x.type(), far);
  return near(apply(Function::minimum, x, bound)) + apply(Function::log, apply(Function::maximum, bound, x) / far);
}

/// Only an input will do: the builder may have led the users of any other value around it.
void require_variable(Value x) {
  if (x.producer() != nullptr)
    invalid("a derivative must be taken by a real input of the network, and not by what a layer has made of it");
}

}  // namespace

std::size_t axis_of(Value x, std::int64_t axis, std::size_t extra) {
  const auto rank = static_cast<std::int64_t>(x.rank() + extra);
  if (!Range{-rank, rank}.contains(axis)) invalid("an input of shape ", x.shape(), " has no axis ", axis);
  return static_cast<std::size_t>(axis < 0 ? axis + rank : axis);
}

std::vector<std::size_t> axes_in(Value x, const std::vector<std::int64_t>& axes, std::size_t extra) {
  std::vector<std::size_t> found;
  for (const std::int64_t given : axes) {
    const std::size_t axis = axis_of(x, given, extra);
    if (std::ranges::count(found, axis) > 0) invalid("axes names the axis ", given, " twice");
    if (found.size() == max_rank) unsupported("an array can have at most ", max_rank, " axes");
    found.push_back(axis);
  }
  return found;
}

bool has_rows(const Shape& shape) { return std::ranges::any_of(shape, &Extent::has_rows); }

bool has_symbol(const Shape& shape) { return has_rows(shape) || std::ranges::any_of(shape, &Extent::has_length); }

IntegerList for_spatial_axes(IntegerList numbers, std::string_view name, Value x) {
  if (x.rank() < 3 || x.rank() > max_spatial_rank + 2)
    invalid("it needs an input with samples, channels and 1 to 3 spatial axes, but got the shape ", x.shape());
  const std::size_t rank = x.rank() - 2;
  if (numbers.size() != 1 && numbers.size() != rank)
    invalid(name, " needs one entry, or one for each of the ", rank, " axes, but has ", numbers.size());
  numbers.resize(rank, numbers[0]);
  return numbers;
}

Value scalar_of(Builder& builder, Size size, DataType type) {
  return size.is_number() ? ops::constant(builder, type, size.number()) : ops::cast(ops::measure(builder, size), type);
}

Value transposed(Value x) { return ops::move_axis(x, x.rank() - 1, x.rank() - 2); }

Value with_unit_axes(Value x, std::size_t at, std::size_t count) {
  return ops::reshape(x, join(join(axes_of(x.shape(), 0, at), Shape(count, 1)), axes_of(x.shape(), at)));
}

Value along(Value vector, Value x, std::size_t axis) {
  return ops::reshape(vector, join({product(vector.shape())}, Shape(x.rank() - axis - 1, 1)));
}

Value lined_up(Value x, Layout layout, std::size_t rank) {
  return with_unit_axes(x, layout == Layout::channels_first ? 2 : 1, rank - x.rank());
}

Value stacked(Values parts, std::size_t axis) {
  for (Value& part : parts) part = with_unit_axes(part, axis);
  return ops::concatenate(parts, axis);
}

Value truth_of(Value x) { return 1 - apply(Function::equal, x, ops::constant(x.builder(), x.type(), 0)); }

Value clamped(Value x, double least, double most) {
  const auto number = [&](double value) { return ops::constant(x.builder(), x.type(), value); };
  return apply(Function::minimum, apply(Function::maximum, x, number(least)), number(most));
}

Value sinh_of(Value x) { return half_sinh(x) * (apply(Function::exp, 0.5 * x) + apply(Function::exp, -0.5 * x)); }

Value cosh_of(Value x) {
  const Value half = half_sinh(x);
  return (2 * half) * half + 1;
}

Value tan_of(Value x) { return apply(Function::sin, x) / apply(Function::cos, x); }

Value asin_of(Value x) { return apply(Function::atan2, x, other_leg(x)); }

Value acos_of(Value x) { return apply(Function::atan2, other_leg(x), x); }

Value atan_of(Value x) { return apply(Function::atan2, x, ops::constant(x.builder(), x.type(), 1)); }

// The sign is never 0, so the derivatives at 0 are those of the formula for positive numbers, which holds there.
Value asinh_of(Value x) {
  const Value sign = 1 - 2 * apply(Function::less, x, ops::constant(x.builder(), x.type(), 0));
  return sign * with_logarithmic_tail(sign * x, [](Value a) {
           return apply(Function::log1p, a + a * a / (apply(Function::sqrt, a * a + 1) + 1));
         });
}

Value acosh_of(Value x) {
  return with_logarithmic_tail(x, [](Value a) {
    return apply(Function::log1p, (a - 1) + apply(Function::sqrt, a - 1) * apply(Function::sqrt, a + 1));
  });
}

Value atanh_of(Value x) { return 0.5 * (apply(Function::log1p, x) - apply(Function::log1p, -x)); }

Value raised(Value x, Value exponents, std::optional<double> known) {
  constexpr double most_multiplied = 4;
  if (known == 0.5) return apply(Function::sqrt, x);
  if (!known || *known < 1 || *known > most_multiplied || *known != std::trunc(*known))
    return apply(Function::general_power, x, exponents);
  Value y = x;
  for (int factors = 1; factors < static_cast<int>(*known); ++factors) y = y * x;
  return y;
}

Value sum_of_axes(Value x, std::size_t first, std::size_t last) {
  require_no_rows(product(x.shape(), first, last));
  if (!has_symbol(axes_of(x.shape(), last))) return ops::sum(x, first, last);
  for (std::size_t axis = first; axis < last; ++axis) x = ops::move_axis(x, first, x.rank() - 1);
  return ops::sum(x, x.rank() - (last - first), x.rank());
}

Value divided_by(Value x, Extent count) {
  if (count == 1) return x;
  if (!count.has_length()) return x / scalar_of(x.builder(), count.size(), x.type());
  return x / ops::cast(ops::sum(ops::broadcast(ops::constant(x.builder(), DataType::int64, 1), 0, {count}), 0, 1),
                       x.type());
}

Value softmax_along(Value x, std::size_t axis, bool logarithm) {
  return with_fixed_inside(x, axis, [&](Value part, std::size_t at) { return ops::softmax(part, at, logarithm); });
}

Value dense_product(Value x, Value weights) {
  const Shape rows = axes_of(x.shape(), 0, x.rank() - 1);
  return ops::reshape(ops::convolve(ops::reshape(x, {product(rows), weights.shape()[1]}), weights, {}),
                      join(rows, {weights.shape()[0]}));
}

Value edge_cells(Value cells, Size extent, Edge edge) {
  const auto number = [&](Size size) { return scalar_of(cells.builder(), size, DataType::int64); };
  if (edge != Edge::periodic && edge != Edge::reflect)
    return apply(Function::minimum, apply(Function::relu, cells), number(extent - 1));
  const Value period = number(edge == Edge::periodic ? extent : larger(1, 2 * extent - 2));
  const Value turn = apply(Function::remainder, apply(Function::remainder, cells, period) + period, period);
  return edge == Edge::periodic ? turn : apply(Function::minimum, turn, period - turn);
}

Value padded_axis(Value x, std::size_t axis, Size before, Size after, Edge edge, Value fill) {
  if (before == 0 && after == 0) return x;
  const Size extent = x.shape()[axis].size();
  if (edge == Edge::none) {
    const auto margin = [&](Size cells) {
      Shape shape = x.shape();
      shape[axis] = cells;
      return ops::broadcast(fill, 0, shape);
    };
    return ops::concatenate({margin(before), x, margin(after)}, axis);
  }
  if (extent == 0) invalid("an empty axis has no cells to repeat in its padding");
  if (edge == Edge::periodic && (extent - larger(before, after)).least() >= 0)
    return ops::concatenate({ops::slice(x, axis, {extent - before, extent}), x, ops::slice(x, axis, {0, after})}, axis);
  const Value cells = ops::iota(x.builder(), before + extent + after) - scalar_of(x.builder(), before, DataType::int64);
  return ops::gather(x, axis, folded(edge_cells(cells, extent, edge)));
}

Value derivative_of(Value y, Value x, std::int64_t channel_axis, std::int64_t channel) {
  require_variable(x);
  const std::size_t axis = axis_of(x, x.rank() < 3 ? -1 : channel_axis);
  const Size count = x.shape()[axis].size();
  if (channel < 0 && count != 1)
    invalid("the input has ", text_of(count), " channels, so a derivative must say by which");
  if (static_cast<double>(channel) >= count.most())
    invalid("the input has ", text_of(count), " channels, so there is no derivative by number ", channel + 1);
  // It is made of scalars, so the builder merges equal derivatives.
  const Value one = ops::reshape(ops::constant(x.builder(), x.type(), 1), {1});
  const std::int64_t place = std::max<std::int64_t>(channel, 0);
  const Value direction = along(ops::padded(one, 0, {place, place + 1}, count), x, axis);
  return linearize({y}, {x}, {ops::broadcast_to(direction, x.shape())})[0];
}

Value gradient_of(Value y, Value x) {
  require_variable(x);
  return pull_back({y}, {x}, {ops::broadcast_to(ops::constant(y.builder(), y.type(), 1), y.shape())})[0];
}

}  // namespace neurtran
