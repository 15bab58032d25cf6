#include "codegen/names.hpp"

#include <locale>
#include <utility>

namespace neurtran::codegen {
namespace {

bool is_alphanumeric(char letter) { return std::isalnum(letter, std::locale::classic()); }
char lowered(char letter) { return std::tolower(letter, std::locale::classic()); }

}  // namespace

std::string identifier_like(std::string_view text, std::size_t longest) {
  std::string name;
  for (const char letter : text) {
    if (is_alphanumeric(letter) || (!name.empty() && name.back() != '_'))
      name += is_alphanumeric(letter) ? lowered(letter) : '_';
  }
  if (name.empty() || !std::isalpha(name[0], std::locale::classic())) name.insert(0, "network_");
  name = name.substr(0, longest);
  return name.substr(0, name.find_last_not_of('_') + 1);
}

std::string comment_like(std::string_view text) {
  constexpr std::size_t longest = 80;
  std::string shown;
  for (const char letter : text.substr(0, longest))
    shown += is_alphanumeric(letter) || std::string_view(" .,:-/()").find(letter) != std::string::npos ? letter : '_';
  return shown;
}

std::set<std::string> words_of(std::string_view text) {
  std::set<std::string> words;
  std::string word;
  for (const char letter : text) {
    if (is_alphanumeric(letter) || letter == '_') {
      word += lowered(letter);
    } else if (!word.empty()) {
      words.insert(std::exchange(word, {}));
    }
  }
  return words;
}

}  // namespace neurtran::codegen
