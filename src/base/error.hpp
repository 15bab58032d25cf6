#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "neurtran/error.hpp"

namespace neurtran {

/// Prints as an axis of an array of the given rank.
struct AxisNumber {
  std::size_t axis;
  std::size_t rank;
};

/// Prints as a position in a list.
struct Position {
  std::int64_t index;
};

/// Prints a user's text in quotes, shortened, and with control characters made visible.
struct Quoted {
  std::string_view text;
};

/// A message, built side by side in C's conventions and in Fortran's.
class Text {
 public:
  template <class... Parts>
  static Text of(const Parts&... parts) {
    Text text;
    (text << ... << parts);
    return text;
  }

  /// Words that differ between the two conventions.
  static Text either(std::string_view c, std::string_view fortran) { return Text().add(c, fortran); }

  Text& operator<<(std::string_view words) { return add(words, words); }
  Text& operator<<(const Text& other) { return add(other.c_, other.fortran_); }
  Text& operator<<(const Error& error) { return add(error.what(), error.what_in_fortran()); }
  Text& operator<<(double number);
  Text& operator<<(std::integral auto number) { return *this << std::to_string(number); }
  Text& operator<<(AxisNumber axis);
  Text& operator<<(Position position);
  Text& operator<<(Quoted quoted);

  /// A shape, or any other list with an entry for each axis.
  Text& operator<<(std::span<const std::int64_t> per_axis);
  Text& add_per_axis(std::span<const std::string> entries);

  [[nodiscard]] const std::string& str() const { return c_; }
  [[noreturn]] void raise(Status status) const;

 private:
  Text& add(std::string_view c, std::string_view fortran);

  std::string c_;
  std::string fortran_;
};

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(Status status, const Parts&... parts) {
  Text::of(parts...).raise(status);
}

template <class... Parts>
[[noreturn]] void invalid(const Parts&... parts) {
  fail(Status::invalid_argument, parts...);
}

template <class... Parts>
[[noreturn]] void unsupported(const Parts&... parts) {
  fail(Status::unsupported, parts...);
}

/// Runs `body`, and puts `context` in front of the message of any error that it throws.
template <class Body, class... Parts>
decltype(auto) in_context(const Body& body, const Parts&... context) {
  try {
    return body();
  } catch (const Error& error) {
    fail(error.status(), context..., ": ", error);
  }
}

/// The `name` of each row of a table, with commas between, for a message that lists the choices.
template <class Table>
std::string names_in(const Table& table) {
  std::string names;
  for (const auto& row : table) names.append(names.empty() ? "" : ", ").append(row.name);
  return names;
}

}  // namespace neurtran
