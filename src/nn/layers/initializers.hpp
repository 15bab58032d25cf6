// The values with which the weights of a new network start.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "base/random.hpp"
#include "neurtran/description.hpp"
#include "neurtran/view.hpp"

namespace neurtran {

/// What a weight is, as far as its first values depend on that.
struct Start {
  enum class Rule : std::uint8_t {
    constant,
    glorot_uniform,
    glorot_normal,
    he_uniform,
    he_normal,
    lecun_uniform,
    lecun_normal,
    orthogonal,
    identity,
  };

  /// A matrix, or a kernel, in which `fan_in` inputs reach an output and an input reaches `fan_out` outputs.
  static Start matrix(std::int64_t fan_in, std::int64_t fan_out, Rule rule = Rule::glorot_uniform,
                      std::string_view option = "init") {
    return {.option = option, .rule = rule, .fan_in = fan_in, .fan_out = fan_out};
  }

  static Start bias(double value = 0) { return {.option = "bias_init", .value = value}; }

  /// A weight such as the scale of a normalisation.
  static Start constant(double value, std::string_view option = "init") { return {.option = option, .value = value}; }

  /// With the rule that `text`, the value of the option `option`, names if it is there.
  [[nodiscard]] Start chosen_by(std::optional<std::string_view> text) const;

  [[nodiscard]] bool is_random() const { return rule != Rule::constant && rule != Rule::identity; }

  std::string_view option{};  // NOLINT(readability-redundant-member-init): so that it can be left out.
  Rule rule = Rule::constant;
  double value = 0;

  // Both are 0 for what is no matrix. That can only be constant.
  std::int64_t fan_in = 0;
  std::int64_t fan_out = 0;

  // The weight is `blocks` matrices, one after the other, each of which is orthogonal or the identity on its own. Its
  // last `kernel_axes` axes are the taps of a kernel, and the one before them holds the columns.
  std::int64_t blocks = 1;
  std::size_t kernel_axes = 0;
};

/// Sets `values`, which are contiguous.
void initialize(const View& values, const Start& start, const RandomStream& random);

}  // namespace neurtran
