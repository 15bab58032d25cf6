#pragma once

#include <algorithm>
#include <cstdint>
#include <map>

namespace neurtran {

/// Hands out offsets in a block of memory that does not exist yet, lowest first, and learns how large it must be.
class Arena {
 public:
  std::int64_t take(std::int64_t bytes) {
    std::int64_t start = 0;
    for (const auto& [begin, end] : taken_) {
      if (begin - start >= bytes) break;
      start = end;
    }
    taken_.emplace(start, start + bytes);
    size_ = std::max(size_, start + bytes);
    return start;
  }

  void give_back(std::int64_t offset) { taken_.erase(offset); }

  [[nodiscard]] std::int64_t size() const { return size_; }

 private:
  std::map<std::int64_t, std::int64_t> taken_;
  std::int64_t size_ = 0;
};

}  // namespace neurtran
