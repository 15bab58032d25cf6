// Arithmetic and derivatives on the nodes of a `LayerGraph`, and formulas as layers.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "neurtran/layer_graph.hpp"

namespace neurtran {

/// Holds an operand of an expression, which is a node or a number.
class NEURTRAN_API Expression {
 public:
  /// Converts a node or a number to an operand.
  Expression(const LayerNode& node);
  Expression(double number);

  /// Builds a formula by putting the operands between the `parts`, of which there is one more. At least one operand
  /// must be a node.
  static LayerNode join(std::initializer_list<std::string_view> parts, std::initializer_list<Expression> operands);

 private:
  LayerNode node_;
};

/// These operators and functions combine nodes and numbers element by element, and broadcast their shapes.
inline LayerNode operator+(const LayerNode& a, const Expression& b) {
  return Expression::join({"(", "+", ")"}, {a, b});
}
inline LayerNode operator+(double a, const LayerNode& b) { return Expression::join({"(", "+", ")"}, {a, b}); }
inline LayerNode operator-(const LayerNode& a, const Expression& b) {
  return Expression::join({"(", "-", ")"}, {a, b});
}
inline LayerNode operator-(double a, const LayerNode& b) { return Expression::join({"(", "-", ")"}, {a, b}); }
inline LayerNode operator*(const LayerNode& a, const Expression& b) {
  return Expression::join({"(", "*", ")"}, {a, b});
}
inline LayerNode operator*(double a, const LayerNode& b) { return Expression::join({"(", "*", ")"}, {a, b}); }
inline LayerNode operator/(const LayerNode& a, const Expression& b) {
  return Expression::join({"(", "/", ")"}, {a, b});
}
inline LayerNode operator/(double a, const LayerNode& b) { return Expression::join({"(", "/", ")"}, {a, b}); }
inline LayerNode operator-(const LayerNode& x) { return Expression::join({"(-", ")"}, {x}); }
inline LayerNode pow(const LayerNode& a, const Expression& b) { return Expression::join({"(", "**", ")"}, {a, b}); }
inline LayerNode min(const LayerNode& a, const Expression& b) { return Expression::join({"min(", ",", ")"}, {a, b}); }
inline LayerNode max(const LayerNode& a, const Expression& b) { return Expression::join({"max(", ",", ")"}, {a, b}); }

/// These functions apply to each element of a node.
inline LayerNode abs(const LayerNode& x) { return Expression::join({"abs(", ")"}, {x}); }
inline LayerNode cos(const LayerNode& x) { return Expression::join({"cos(", ")"}, {x}); }
inline LayerNode cosh(const LayerNode& x) { return Expression::join({"cosh(", ")"}, {x}); }
inline LayerNode erf(const LayerNode& x) { return Expression::join({"erf(", ")"}, {x}); }
inline LayerNode exp(const LayerNode& x) { return Expression::join({"exp(", ")"}, {x}); }
inline LayerNode log(const LayerNode& x) { return Expression::join({"log(", ")"}, {x}); }
inline LayerNode relu(const LayerNode& x) { return Expression::join({"relu(", ")"}, {x}); }
inline LayerNode sigmoid(const LayerNode& x) { return Expression::join({"sigmoid(", ")"}, {x}); }
inline LayerNode sin(const LayerNode& x) { return Expression::join({"sin(", ")"}, {x}); }
inline LayerNode sinh(const LayerNode& x) { return Expression::join({"sinh(", ")"}, {x}); }
inline LayerNode softplus(const LayerNode& x) { return Expression::join({"softplus(", ")"}, {x}); }
inline LayerNode sqrt(const LayerNode& x) { return Expression::join({"sqrt(", ")"}, {x}); }
inline LayerNode tan(const LayerNode& x) { return Expression::join({"tan(", ")"}, {x}); }
inline LayerNode tanh(const LayerNode& x) { return Expression::join({"tanh(", ")"}, {x}); }

/// `sum` and `mean` reduce over the channels, and `component` selects one, counted from 0. Each leaves one channel.
inline LayerNode sum(const LayerNode& x) { return Expression::join({"sum(", ")"}, {x}); }
inline LayerNode mean(const LayerNode& x) { return Expression::join({"mean(", ")"}, {x}); }
inline LayerNode component(const LayerNode& x, std::int64_t channel) {
  return Expression::join({"component(", ",", ")"}, {x, static_cast<double>(channel) + 1});
}

/// Returns the derivative of all of `u` with respect to one channel of the input `x`. `channel` may be left out if
/// there is only one.
inline LayerNode derivative(const LayerNode& u, const LayerNode& x, std::optional<std::int64_t> channel = {}) {
  return channel ? Expression::join({"derivative(", ",", ",", ")"}, {u, x, static_cast<double>(*channel) + 1})
                 : Expression::join({"derivative(", ",", ")"}, {u, x});
}

/// Returns the gradient of the sum of `u` with respect to all of the input `x`.
inline LayerNode gradient(const LayerNode& u, const LayerNode& x) {
  return Expression::join({"gradient(", ",", ")"}, {u, x});
}

}  // namespace neurtran
