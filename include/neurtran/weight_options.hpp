#pragma once

#include <optional>
#include <string>

namespace neurtran {

/// How `load_weights` pairs the arrays of a file with those of a network. docs/parameters.md has examples.
struct WeightOptions {
  /// Pairs `OURS=THEIRS`, of a name in the network and one in the file, as in "fc*.weight=w* fc*.bias=b*".
  std::string names{};  // NOLINT(readability-redundant-member-init): so that it can be left out.
  /// Whether the file's matrices have their axes the other way round than `parameter_shape` gives them.
  std::optional<bool> transposed = std::nullopt;
  /// Names of arrays that only the file, or only the network, may have, as in "head.* features_mean".
  std::string ignore{};  // NOLINT(readability-redundant-member-init): as above.
};

}  // namespace neurtran
