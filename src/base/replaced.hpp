#pragma once

#include <boost/algorithm/string/replace.hpp>
#include <string>
#include <string_view>

namespace neurtran {

/// `text`, with `word` in place of each `mark`.
inline std::string replaced(std::string_view text, std::string_view mark, std::string_view word) {
  return boost::replace_all_copy(std::string(text), mark, word);
}

}  // namespace neurtran
