#pragma once

#include <optional>
#include <string>
#include <vector>

namespace neurtran {

// NOLINTBEGIN(readability-redundant-member-init): so that members can be left out without a warning.

/// Says how to read a text table whose format is ambiguous. Error messages name these by the program's options.
struct TableOptions {
  std::optional<char> separator{};     ///< --separator. A blank stands for any run of blanks and tabs.
  std::optional<bool> has_header{};    ///< --header or --no-header, for a first row that could be either.
  std::optional<bool> has_comments{};  ///< --comments or --no-comments, for rows that start with #, ! or %.
  std::vector<std::string> columns{};  ///< A table with a header must have these, and gives them in this order.
  bool by_place = false;               ///< --by-place: `columns` do not count, and a number is never a name.
};

// NOLINTEND(readability-redundant-member-init)

}  // namespace neurtran
