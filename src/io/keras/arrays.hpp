// From Keras's arrays to ONNX's.
#pragma once

#include <string_view>

#include "base/array.hpp"
#include "neurtran/description.hpp"

namespace neurtran::io::keras {

/// Whether the Keras variable has the form of that operand of `layer`, whatever its extents.
bool suits(const Layer& layer, std::string_view operand, const ConstView& variable);

/// The Keras variable as the given operand of `layer`. Fails unless it suits.
Array operand_from(const Layer& layer, std::string_view operand, const ConstView& variable);

/// A depthwise kernel, (window..., channels, multiplier), as that of a convolution with a group for each channel.
ConstView as_grouped(const ConstView& depthwise);

/// A kernel with each axis of its window reversed. Theano convolves, where the other back ends correlate.
ConstView with_window_flipped(const ConstView& kernel);

/// What Keras's Normalization divides by.
Array deviation_from(const ConstView& variance);

/// The ends of the names of the two `Constant` layers that hold what a Normalization has adapted to.
inline constexpr std::string_view mean_suffix = "/mean";
inline constexpr std::string_view deviation_suffix = "/deviation";

}  // namespace neurtran::io::keras
