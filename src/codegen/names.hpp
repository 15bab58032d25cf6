// The only ways in which a user's text enters generated source.
#pragma once

#include <set>
#include <string>
#include <string_view>

namespace neurtran::codegen {

/// Lower-case letters, digits and single underscores, with a letter first. It is never empty.
std::string identifier_like(std::string_view text, std::size_t longest);

/// For a comment. Anything that could end one, continue one or start a directive becomes an underscore.
std::string comment_like(std::string_view text);

/// The words of a source text, in lower case.
std::set<std::string> words_of(std::string_view text);

}  // namespace neurtran::codegen
