#include "codegen/index.hpp"

#include <algorithm>
#include <cstdlib>

namespace neurtran::codegen {

std::string Index::text() const {
  std::string sum = number_ > 0 || terms_.empty() ? spell(number_) : "";
  const auto add = [&](std::int64_t factor, const std::string& term) {
    sum += spell(sum.empty() ? (factor < 0 ? "-" : "") : factor < 0 ? " - " : " + ", term);
  };
  for (const auto& [variable, factor] : terms_)
    add(factor, std::abs(factor) == 1 ? variable : spell(std::abs(factor), "*", variable));
  if (number_ < 0 && !terms_.empty()) add(number_, spell(-number_));
  return sum;
}

Index operator+(Index a, const Index& b) {
  a.number_ += b.number_;
  a.terms_.insert(a.terms_.end(), b.terms_.begin(), b.terms_.end());
  return a;
}

Index operator*(Index index, std::int64_t factor) {
  if (factor == 0) return 0;
  index.number_ *= factor;
  for (auto& term : index.terms_) term.second *= factor;
  return index;
}

}  // namespace neurtran::codegen
