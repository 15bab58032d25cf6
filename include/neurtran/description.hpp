#pragma once

#include <array>
#include <charconv>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <iterator>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "neurtran/export.h"

namespace neurtran {

/// Holds an attribute's value. Numbers may also be text: "3 3", "3, 3" and "[3, 3]" are the list {3, 3}.
struct Attribute : std::variant<std::int64_t, double, std::vector<std::int64_t>, std::vector<double>, std::string> {
  using variant::variant;
  Attribute(variant value) : variant(std::move(value)) {}
  // With GCC 12's library, the variant's own copy constructor crashes if the memory runs out.
  Attribute(const Attribute& other) : variant(std::visit([](const auto& value) { return variant(value); }, other)) {}
  Attribute(Attribute&&) = default;
  Attribute& operator=(const Attribute&) = default;
  Attribute& operator=(Attribute&&) = default;
  ~Attribute() = default;
};

/// Maps the names of attributes to their values.
using Attributes = std::map<std::string, Attribute, std::less<>>;

/// Holds a number for each spatial axis, in row-major order, or one number for all of them.
struct PerAxis {
  PerAxis(std::int64_t all) : values{all} {}
  PerAxis(std::initializer_list<std::int64_t> each) : values(each) {}
  PerAxis(std::vector<std::int64_t> each) : values(std::move(each)) {}
  template <std::input_iterator Iterator>
  PerAxis(Iterator first, Iterator last) : values(first, last) {}

  /// Returns a number for each of `rank` axes.
  [[nodiscard]] NEURTRAN_API std::vector<std::int64_t> for_axes(std::size_t rank) const;

  std::vector<std::int64_t> values;
};

// For the constructors in layers.hpp, which turn an argument into the attribute `axis`.
namespace detail {
NEURTRAN_API std::int64_t batch_axis(std::int64_t axis_of_sample);
NEURTRAN_API std::int64_t first_of_last(std::int64_t axis_count);
}  // namespace detail

/// Describes a layer as the name of an ONNX operator with attributes. The functions in layers.hpp make layers, and the
/// chained member functions adjust them. The attributes are checked when a network or a `Pooling` is built.
struct Layer {
  std::string op_type;
  Attributes attributes{};  // NOLINT(readability-redundant-member-init): lets {"Relu"} compile without warning.

  /// Sets any attribute, by its name in docs/layer_reference.md.
  Layer& set(const std::string& attribute, Attribute value) {
    attributes.insert_or_assign(attribute, std::move(value));
    return *this;
  }

  /// Names the layer.
  Layer& name(std::string text) { return set("name", std::move(text)); }

  /// Sets the stride of the window.
  Layer& stride(PerAxis steps) { return set("strides", std::move(steps.values)); }

  /// Sets the spacing between the cells of the window.
  Layer& dilation(PerAxis gaps) { return set("dilations", std::move(gaps.values)); }

  /// Sets the padding by a rule: "valid", "same" (which is "same_upper") or "same_lower".
  template <std::convertible_to<std::string_view> Text>  // Unlike a string, it takes no 0 and no list of numbers.
  Layer& padding(const Text& rule) {
    return set("padding", std::string(rule));
  }

  /// Sets the padding in cells: one number, one for each axis, or all the leading pads and then all the trailing ones.
  Layer& padding(PerAxis cells) { return set("pads", std::move(cells.values)); }

  /// Sets what the padding holds: "none" (or, except in a pooling, "zero"), "periodic", "reflect" or "replicate", for
  /// all the axes or for each, as in "none periodic".
  Layer& edges(std::string kinds) { return set("edges", std::move(kinds)); }

  /// Divides the channels of a convolution into groups that do not mix.
  Layer& groups(std::int64_t count) { return set("group", count); }

  /// Adds cells at the trailing ends of the result of a transposed convolution.
  Layer& output_padding(PerAxis cells) { return set("output_padding", std::move(cells.values)); }

  /// Makes linear upsampling keep the centres of the corner cells in place, and not their outer edges.
  Layer& align_corners(bool on = true) { return set("align_corners", std::int64_t{on ? 1 : 0}); }

  /// Rounds the output extents of a pooling up instead of down.
  Layer& ceil_mode(bool on = true) { return set("ceil_mode", std::int64_t{on ? 1 : 0}); }

  /// Counts the padding in the divisor of an average.
  Layer& count_include_pad(bool on = true) { return set("count_include_pad", std::int64_t{on ? 1 : 0}); }

  /// Sets the exponent of Lp pooling, which is 2 by default.
  Layer& p(double exponent) { return set("p", exponent); }

  /// Sets whether the layer adds a bias.
  Layer& use_bias(bool on) { return set("use_bias", std::int64_t{on ? 1 : 0}); }

  /// Sets how the weights are initialised: "glorot_uniform", "glorot_normal", "he_uniform", "he_normal",
  /// "lecun_uniform", "lecun_normal", "orthogonal", "identity", "zeros", "ones", or a number. `recurrent_init` applies
  /// to the recurrent weights.
  Layer& init(std::string rule) { return set("init", std::move(rule)); }
  Layer& init(double value) { return init(text_of(value)); }
  Layer& recurrent_init(std::string rule) { return set("recurrent_init", std::move(rule)); }
  Layer& recurrent_init(double value) { return recurrent_init(text_of(value)); }

  /// Sets how the biases are initialised: "zeros", "ones", or a number.
  Layer& bias_init(std::string rule) { return set("bias_init", std::move(rule)); }
  Layer& bias_init(double value) { return bias_init(text_of(value)); }

  /// Sets the activation, such as "relu", "tanh" or "softmax". The manual's page on layers lists them, with their
  /// parameters `alpha` and `beta`.
  Layer& activation(std::string which, std::optional<double> alpha = {}, std::optional<double> beta = {}) {
    if (alpha) set("activation_alpha", *alpha);
    if (beta) set("activation_beta", *beta);
    return set("activation", std::move(which));
  }

  /// Sets the layout: "channels_first" (or "nchw"), or "channels_last" (or "nhwc"). Later layers inherit it.
  Layer& layout(std::string order) { return set("layout", std::move(order)); }

 private:
  static std::string text_of(double value) {
    std::array<char, 32> digits{};
    return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr};
  }
};

/// Describes an optimiser as a name with attributes. The functions in optimizers.hpp make one.
struct Optimizer {
  std::string name;
  Attributes attributes{};  // NOLINT(readability-redundant-member-init): as in Layer.
};

/// Describes how the learning rate changes, as a name with attributes. `rate_schedule` makes one.
struct Schedule {
  std::string name;
  Attributes attributes{};  // NOLINT(readability-redundant-member-init): as in Layer.
};

}  // namespace neurtran
