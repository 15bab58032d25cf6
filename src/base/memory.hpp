#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace neurtran {

inline constexpr std::int64_t cache_line = 64;

/// Bytes that start on a cache line. They are zero at first.
class Memory {
 public:
  Memory() = default;
  explicit Memory(std::int64_t bytes);
  Memory(const Memory& other);
  Memory(Memory&& other) noexcept { swap(other); }
  Memory& operator=(Memory other) noexcept {
    swap(other);
    return *this;
  }
  ~Memory() = default;

  [[nodiscard]] std::byte* data() { return start_; }
  [[nodiscard]] const std::byte* data() const { return start_; }
  [[nodiscard]] std::int64_t size() const { return size_; }

  /// Makes room for at least `bytes`, for scratch use: growing loses the contents.
  std::byte* reserve(std::int64_t bytes);

 private:
  struct Free {
    void operator()(void* block) const;
  };

  void swap(Memory& other) noexcept;

  std::unique_ptr<void, Free> block_;
  std::byte* start_ = nullptr;
  std::int64_t size_ = 0;
};

}  // namespace neurtran
