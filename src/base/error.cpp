#include "base/error.hpp"

#include <array>
#include <charconv>
#include <vector>

namespace neurtran {

Text& Text::add(std::string_view c, std::string_view fortran) {
  c_ += c;
  fortran_ += fortran;
  return *this;
}

Text& Text::operator<<(double number) {
  std::array<char, 32> digits{};
  const auto result =
      std::to_chars(digits.data(), digits.data() + digits.size(), number, std::chars_format::general, 6);
  return *this << std::string_view(digits.data(), result.ptr);
}

Text& Text::operator<<(AxisNumber axis) {
  return add(std::to_string(axis.axis), std::to_string(axis.rank - axis.axis));
}

Text& Text::operator<<(Position position) {
  return add(std::to_string(position.index), std::to_string(position.index + 1));
}

Text& Text::operator<<(Quoted quoted) {
  constexpr std::size_t longest = 240;
  std::string shown(quoted.text.substr(0, longest));
  for (char& letter : shown) {
    if (static_cast<unsigned char>(letter) < ' ' || letter == '\x7f') letter = '?';
  }
  return *this << "'" << shown << (quoted.text.size() > longest ? "...'" : "'");
}

Text& Text::operator<<(std::span<const std::int64_t> per_axis) {
  std::vector<std::string> entries;
  for (const std::int64_t entry : per_axis) entries.push_back(std::to_string(entry));
  return add_per_axis(entries);
}

Text& Text::add_per_axis(std::span<const std::string> entries) {
  *this << "(";
  for (std::size_t i = 0; i < entries.size(); ++i) {
    *this << (i == 0 ? "" : ", ");
    add(entries[i], entries[entries.size() - 1 - i]);
  }
  return *this << ")";
}

void Text::raise(Status status) const { throw Error(status, c_, fortran_); }

}  // namespace neurtran
