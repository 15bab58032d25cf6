#pragma once

#include <optional>
#include <string>

namespace neurtran {

/// Says how `load_weights` pairs the arrays of a file with those of a network.
struct WeightOptions {
  /// Pairs `OURS=THEIRS`, of a name in the network and one in the file, as in "fc*.weight=w* fc*.bias=b*".
  std::string names{};  // NOLINT(readability-redundant-member-init): so that it can be left out.
  /// Says whether the file's matrices are transposed relative to `parameter_shape`.
  std::optional<bool> transposed = std::nullopt;
  /// Names the arrays that may be missing from the file or from the network, as in "head.* features_mean".
  std::string ignore{};  // NOLINT(readability-redundant-member-init): as above.
};

}  // namespace neurtran
