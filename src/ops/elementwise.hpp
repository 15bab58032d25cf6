#pragma once

#include <cstddef>
#include <utility>

#include "base/element_program.hpp"
#include "ops/primitive.hpp"

namespace neurtran::ops {

/// One function of operands of one shape.
class Elementwise final : public Primitive {
 public:
  explicit Elementwise(Function applied) : function(applied) {}
  [[nodiscard]] Text signature() const override;
  [[nodiscard]] std::vector<TensorType> output_types(const Values& inputs) const override;
  [[nodiscard]] Value linearize(const Values& inputs, const Values& outputs, std::size_t which,
                                Value tangent) const override;
  [[nodiscard]] Value transpose(const Values& inputs, std::size_t which, Value cotangent) const override;

  const Function function;
};

/// The type in which functions compute on an array. Only a device's fused graph has arrays of bfloat16.
constexpr DataType computed_type(DataType type) { return type == DataType::bfloat16 ? DataType::float32 : type; }

/// Several functions in one pass, on operands that may lack some of the output's axes.
class FusedElementwise final : public FusedOperator {
 public:
  FusedElementwise(ElementProgram steps, Shape output) : program(std::move(steps)), shape(std::move(output)) {}
  [[nodiscard]] Text signature() const override;
  [[nodiscard]] Text description() const override;
  [[nodiscard]] std::vector<TensorType> output_types(const Values& inputs) const override;

  const ElementProgram program;
  const Shape shape;
};

Value apply(Function function, Value x);

/// Broadcasts the operands by NumPy's rule.
Value apply(Function function, Value a, Value b);

/// `a` where `condition` is 1, and `b` where it is 0; all three broadcast. What is not chosen reaches neither the
/// result nor its tangent.
Value select(Value condition, Value a, Value b);

}  // namespace neurtran::ops

namespace neurtran {

inline Value operator+(Value a, Value b) { return ops::apply(Function::add, a, b); }
inline Value operator-(Value a, Value b) { return ops::apply(Function::subtract, a, b); }
inline Value operator*(Value a, Value b) { return ops::apply(Function::multiply, a, b); }
inline Value operator/(Value a, Value b) { return ops::apply(Function::divide, a, b); }
inline Value operator-(Value x) { return ops::apply(Function::negate, x); }

// With a number, these add no node that would do nothing.
Value operator+(Value a, double b);
Value operator*(double a, Value b);
Value operator-(double a, Value b);
Value operator/(double a, Value b);
Value operator/(Value a, double b);
inline Value operator+(double a, Value b) { return b + a; }
inline Value operator-(Value a, double b) { return a + -b; }
inline Value operator*(Value a, double b) { return b * a; }

}  // namespace neurtran
