// An imported file may not say whether an array trains. Its `Constant` layer then has the attribute `unsettled`, which
// holds the cause, until `freeze` or `unfreeze` takes the attribute away.
#pragma once

#include <string_view>

#include "nn/build/architecture.hpp"

namespace neurtran {

/// The causes, as checkpoints and ONNX files store them.
namespace unsettled {
inline constexpr std::string_view unmarked = "unmarked";
inline constexpr std::string_view folded = "folded";
inline constexpr std::string_view merged = "merged";
inline constexpr std::string_view copied = "copied";
inline constexpr std::string_view dropped = "dropped";
inline constexpr std::string_view gradient = "gradient";
}  // namespace unsettled

/// `freeze` and `unfreeze` take this name for all the arrays that are still unsettled.
inline constexpr std::string_view all_unsettled = "*";

/// Fails if any array is unsettled, and lists those by their causes.
void require_settled(const Architecture& architecture);

}  // namespace neurtran
