#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "io/keras/emitter.hpp"

namespace neurtran::io::keras {

/// The arguments of a call, by the parameters of the Python function. Each may have come by place or by keyword, or may
/// lie in the config of a Keras 3 operation.
class Parameters {
 public:
  /// `signature` has the parameters in their order, as in "x axis keepdims|keep_dims". The names after a bar are those
  /// of the same parameter elsewhere. Any other argument that is in use is refused.
  Parameters(const Call& call, std::string_view signature);

  /// The constant that is given for a parameter, or null. Each parameter goes by its first name.
  Json operator[](std::string_view name) const;

  /// Whether a tensor or a constant is given.
  [[nodiscard]] bool has(std::string_view name) const;

  /// The one tensor, or the constant as one.
  [[nodiscard]] Tensor tensor(std::string_view name) const;

  /// The tensors in a list.
  [[nodiscard]] Tensors tensors(std::string_view name) const;

 private:
  struct Given {
    std::string_view names;
    Tensors tensors;
    Json constant;
  };

  [[nodiscard]] Given* find(std::string_view keyword);
  [[nodiscard]] const Given& at(std::string_view name) const;

  const Call& call_;
  std::vector<Given> given_;
};

}  // namespace neurtran::io::keras
