#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "base/error.hpp"

namespace neurtran::codegen {

/// Joins words and integers. No user's text may be among them, unless it has passed through names.hpp.
template <class... Parts>
std::string spell(const Parts&... parts) {
  return Text::of(parts...).str();
}

/// A number plus multiples of integer variables. Indices count from 0 in both languages.
class Index {
 public:
  Index(std::int64_t number = 0) : number_(number) {}
  explicit Index(std::string variable) : terms_{{std::move(variable), 1}} {}

  [[nodiscard]] bool is_number() const { return terms_.empty(); }
  [[nodiscard]] std::int64_t number() const { return number_; }
  [[nodiscard]] std::string text() const;

  friend bool operator==(const Index&, const Index&) = default;
  friend Index operator+(Index a, const Index& b);
  friend Index operator*(Index index, std::int64_t factor);

 private:
  std::int64_t number_ = 0;
  std::vector<std::pair<std::string, std::int64_t>> terms_;
};

}  // namespace neurtran::codegen
