// What `x + y`, `x[:, :3]`, `keras.ops` and TensorFlow's functions leave in a functional model.
#pragma once

#include <span>
#include <string_view>

#include "io/keras/parameters.hpp"

namespace neurtran::io::keras {

struct Operation;

/// One call of an operation.
struct Use {
  [[nodiscard]] Tensor x() const { return given.tensor("x"); }

  /// The axis of `x` that a parameter names.
  [[nodiscard]] std::int64_t axis(std::string_view name, std::optional<std::int64_t> fallback = {}) const;

  const Call& call;
  const Operation& operation;
  Parameters given;
};

struct Operation {
  std::string_view names;      ///< In Keras 3 and in TensorFlow, as `bare_word` gives them, with blanks between.
  std::string_view signature;  ///< As `Parameters` takes it.
  Tensors (*convert)(const Use&);
  std::string_view op_type{};  // NOLINT(readability-redundant-member-init): for a `convert` that serves several rows.
};

std::span<const Operation> arithmetic_operations();

/// These only compare, move or select elements, so they take integers too.
std::span<const Operation> comparing_operations();
std::span<const Operation> shaping_operations();

/// `x` with each entry along an axis so many times in a row.
Tensor repeated(const Call& call, Tensor x, std::int64_t axis, std::int64_t count);

/// NumPy's `einsum`.
Tensor contracted(const Call& call, std::string_view equation, const Tensors& operands);

}  // namespace neurtran::io::keras
