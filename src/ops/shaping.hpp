// Constants, and the linear operators that move, repeat and add up elements.
#pragma once

#include <cstddef>
#include <optional>
#include <utility>

#include "base/array.hpp"
#include "base/element_program.hpp"
#include "ops/primitive.hpp"

namespace neurtran::ops {

/// Of an array that is computed while a graph is built.
inline constexpr std::int64_t max_known_elements = 1 << 24;

/// For subdomains, a sum or a maximum of more terms must not depend on their order, so that ranks can share it.
inline constexpr std::int64_t most_ordered_terms = 512;

/// A scalar.
class Constant final : public Primitive {
 public:
  Constant(DataType of_type, double number) : type(of_type), value(number) {}
  [[nodiscard]] Text signature() const override;
  [[nodiscard]] Text description() const override { return Text::of("constant ", value); }
  [[nodiscard]] std::vector<TensorType> output_types(const Values& inputs) const override;

  const DataType type;
  const double value;
};

/// An array that does not train.
class Literal final : public Primitive {
 public:
  explicit Literal(std::shared_ptr<const Array> values) : array(std::move(values)) {}
  [[nodiscard]] Text signature() const override;
  [[nodiscard]] Text description() const override { return Text::of("literal"); }
  [[nodiscard]] std::vector<TensorType> output_types(const Values& inputs) const override;

  const std::shared_ptr<const Array> array;
};

/// A scalar that depends on the free extents, or on a symbol. It is int64 if it is whole, and else float64. Like `Iota`
/// and `Expand`, it has no kernel: a graph that runs has numbers in its place.
class Measure final : public Primitive {
 public:
  explicit Measure(Size measured) : size(measured) {}
  [[nodiscard]] Text signature() const override { return Text::of("measure ", text_of(size)); }
  [[nodiscard]] std::vector<TensorType> output_types(const Values& /*inputs*/) const override {
    return {{size.is_whole() ? DataType::int64 : DataType::float64, {}}};
  }

  const Size size;
};

/// The int64 numbers from 0 up to, but without, a free extent.
class Iota final : public Primitive {
 public:
  explicit Iota(Extent length) : count(length) {}
  [[nodiscard]] Text signature() const override { return Text::of("iota ", text_of(count)); }
  [[nodiscard]] std::vector<TensorType> output_types(const Values& /*inputs*/) const override {
    return {{DataType::int64, {count}}};
  }

  const Extent count;
};

/// Gives an array another shape of its rank, where free extents leave open whether an axis already has that extent, or
/// has the extent 1 and is repeated.
class Expand final : public Primitive {
 public:
  explicit Expand(Shape to) : shape(std::move(to)) {}
  [[nodiscard]] Text signature() const override { return Text::of("expand ", shape); }
  [[nodiscard]] std::vector<TensorType> output_types(const Values& inputs) const override {
    return {{inputs[0].type(), shape}};
  }

  /// It takes the extents to be equal.
  [[nodiscard]] Value transpose(const Values& inputs, std::size_t which, Value cotangent) const override;

  const Shape shape;
};

/// Between float32, float64, int32 and int64. A real number is rounded towards zero and saturates, and an int64 wraps
/// round. Of the integers, other operators take only int64.
class Cast final : public Primitive {
 public:
  explicit Cast(DataType to) : type(to) {}
  [[nodiscard]] Text signature() const override { return Text::of("cast ", type); }
  [[nodiscard]] std::vector<TensorType> output_types(const Values& inputs) const override {
    return {{type, inputs[0].shape()}};
  }
  [[nodiscard]] Value linearize(const Values& inputs, const Values& outputs, std::size_t which,
                                Value tangent) const override;
  [[nodiscard]] Value transpose(const Values& inputs, std::size_t which, Value cotangent) const override;

  const DataType type;
};

class Reshape final : public Primitive {
 public:
  explicit Reshape(Shape to) : shape(std::move(to)) {}
  [[nodiscard]] Text signature() const override;
  [[nodiscard]] std::vector<TensorType> output_types(const Values& inputs) const override;
  [[nodiscard]] Value transpose(const Values& inputs, std::size_t which, Value cotangent) const override;

  const Shape shape;
};

/// Axis `i` of the output is axis `order[i]` of the input.
using AxisOrder = ShortList<std::size_t>;

class Permute final : public Primitive {
 public:
  explicit Permute(AxisOrder axes) : order(std::move(axes)) {}
  [[nodiscard]] Text signature() const override;
  [[nodiscard]] std::vector<TensorType> output_types(const Values& inputs) const override;
  [[nodiscard]] Value transpose(const Values& inputs, std::size_t which, Value cotangent) const override;

  const AxisOrder order;
};

/// Repeats the input along new axes, which go in before its axis `first`.
class Broadcast final : public Primitive {
 public:
  Broadcast(std::size_t at, Shape extents) : first(at), added(std::move(extents)) {}
  [[nodiscard]] Text signature() const override;
  [[nodiscard]] std::vector<TensorType> output_types(const Values& inputs) const override;
  [[nodiscard]] Value transpose(const Values& inputs, std::size_t which, Value cotangent) const override;

  const std::size_t first;
  const Shape added;
};

/// Adds up, and removes, the axes from `first` up to, but without, `last`.
class Sum final : public Primitive {
 public:
  Sum(std::size_t from, std::size_t to) : first(from), last(to) {}
  [[nodiscard]] Text signature() const override;
  [[nodiscard]] std::vector<TensorType> output_types(const Values& inputs) const override;
  [[nodiscard]] Value transpose(const Values& inputs, std::size_t which, Value cotangent) const override;

  const std::size_t first;
  const std::size_t last;
};

// These functions add no node that would do nothing, and join a reshape or a permutation with the one before it.

Value constant(Builder& builder, DataType type, double value);
Value literal(Builder& builder, std::shared_ptr<const Array> array);
Value measure(Builder& builder, Size size);
Value iota(Builder& builder, Extent count);
Value zeros_like(Value x);
Value cast(Value x, DataType type);
Value reshape(Value x, Shape shape);
Value permute(Value x, const AxisOrder& order);
Value move_axis(Value x, std::size_t from, std::size_t to);
Value broadcast(Value x, std::size_t first, const Shape& added);
Value sum(Value x, std::size_t first, std::size_t last);

/// How far apart the samples lie along `axis`, if an array whose axes join to `total` takes `shape` with its samples
/// there. Nothing if that would mix them.
std::optional<Size> step_within(Extent total, const Shape& shape, std::size_t axis);

/// The shape that both broadcast to, by NumPy's rule.
Shape common_shape(const Shape& a, const Shape& b);

/// The shape that two must share, with numbers where either has one. Nothing if they cannot be equal.
std::optional<Shape> shared_shape(const Shape& a, const Shape& b);

/// Broadcasts by NumPy's rule.
Value broadcast_to(Value x, const Shape& shape);

/// An array, and the axes that broadcasts add to it.
struct Repetition {
  Value source;
  AxisSet added;

  friend bool operator==(const Repetition&, const Repetition&) = default;
};

/// What lies behind the broadcasts that make `x`.
Repetition repetition_of(Value x);

/// The inverse of `repetition_of`, for a result of the given shape.
Value repeated(const Repetition& repetition, const Shape& shape);

AxisOrder inverse(const AxisOrder& order);

}  // namespace neurtran::ops
