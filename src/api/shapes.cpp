// Shapes that are given as text.
#include <algorithm>
#include <charconv>

#include "base/error.hpp"
#include "neurtran/network.hpp"

namespace neurtran {
namespace {

/// Reads shapes from the front of a text.
class ShapeParser {
 public:
  explicit ShapeParser(std::string_view text) : whole_(text), rest_(text) {}

  std::vector<std::vector<std::int64_t>> shapes() {
    std::vector<std::vector<std::int64_t>> found;
    for (skip_blanks(); !rest_.empty(); skip_blanks())
      found.push_back(take('(') ? extents_until(')') : take('[') ? extents_until(']') : bare_extents());
    return found;
  }

 private:
  void skip_blanks() { rest_.remove_prefix(std::min(rest_.size(), rest_.find_first_not_of(" \t\r\n"))); }

  bool take(char letter) {
    skip_blanks();
    if (!rest_.starts_with(letter)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  std::int64_t extent() {
    if (take('?')) return -1;
    std::int64_t number = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), number);
    if (error != std::errc()) refuse();
    rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
    if (rest_.starts_with('-') || rest_.starts_with('?')) refuse();
    return number;
  }

  std::vector<std::int64_t> bare_extents() {
    std::vector<std::int64_t> extents{extent()};
    while (take(',')) extents.push_back(extent());
    return extents;
  }

  /// A comma may follow the last extent, as in Python, and the bracket.
  std::vector<std::int64_t> extents_until(char bracket) {
    std::vector<std::int64_t> extents;
    for (bool may_go_on = true; !take(bracket); may_go_on = take(',')) {
      if (!may_go_on) refuse();
      extents.push_back(extent());
    }
    take(',');
    return extents;
  }

  [[noreturn]] void refuse() const {
    invalid("expected shapes such as '-1,3,64,64 -1,5' or '(-1, 5) ()', but got ", Quoted{whole_});
  }

  std::string_view whole_;
  std::string_view rest_;
};

}  // namespace

std::vector<std::vector<std::int64_t>> parse_shapes(std::string_view text) { return ShapeParser(text).shapes(); }

}  // namespace neurtran
