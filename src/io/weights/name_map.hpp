// The names that a user gives to `load_weights`. In a pattern, a star stands for any text.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace neurtran::io::weights {

/// Says which array of the file belongs to an array of the network, or to each array of a layer.
struct NameRule {
  /// The file's names for `name`: one if `ours` stands for all of that, and one for each layer around it that it stands
  /// for.
  [[nodiscard]] std::vector<std::string> applied_to(std::string_view name) const;

  std::string ours;
  std::string theirs;  ///< Its stars repeat what those of `ours` stand for, in their order.
  bool transposes = false;
};

/// From a text such as "fc*.weight=w*, out=head". The rules without a star come first.
std::vector<NameRule> parse_rules(std::string_view text);

/// From a text such as "head.* features_mean".
std::vector<std::string> parse_patterns(std::string_view text);

/// Whether the pattern stands for `name`, or for a layer or group that holds it.
bool covers(std::string_view pattern, std::string_view name);

}  // namespace neurtran::io::weights
