// The arrays of a file of weights, by the layer that they belong to.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "io/keras/file.hpp"

namespace neurtran::io::keras {

/// The variables of one Keras layer, or of one half of a separable convolution or a Bidirectional.
struct Bundle {
  std::string title;
  std::vector<std::string> owners;
  std::string_view op_type;  ///< Empty if the file does not tell.
  std::string queue;         ///< The file gives the order only among bundles that agree in this.
  std::vector<ConstView> variables;
  bool is_from_theano = false;
  bool is_depthwise = false;  ///< Known only for a listed file.
  std::string_view part{};    // NOLINT(readability-redundant-member-init): which projection of an attention it is.
};

/// The kind of a Normalization's bundle.
inline constexpr std::string_view statistics = "Normalization";

/// The kind of the layers whose variables lie in `Constant` layers, as Keras has them.
inline constexpr std::string_view plain_variables = "Constant";

/// They point into `weights`.
std::vector<Bundle> bundles_of(const Weights& weights);

/// The parts of a path between its slashes.
std::vector<std::string> steps_of(std::string_view path);

}  // namespace neurtran::io::keras
