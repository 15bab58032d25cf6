#include "base/memory.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "base/error.hpp"

namespace neurtran {

// calloc leaves the pages of a large block untouched until they are used.
Memory::Memory(std::int64_t bytes) : size_(bytes) {
  auto space = static_cast<std::size_t>(bytes + cache_line);
  block_.reset(std::calloc(space, 1));
  if (!block_) fail(Status::out_of_memory, "out of memory: cannot allocate ", bytes, " bytes");
  void* start = block_.get();
  start_ = static_cast<std::byte*>(std::align(cache_line, static_cast<std::size_t>(bytes), start, space));
}

Memory::Memory(const Memory& other) : Memory(other.size_) { std::copy_n(other.start_, size_, start_); }

void Memory::Free::operator()(void* block) const { std::free(block); }

void Memory::swap(Memory& other) noexcept {
  std::swap(block_, other.block_);
  std::swap(start_, other.start_);
  std::swap(size_, other.size_);
}

std::byte* Memory::reserve(std::int64_t bytes) {
  if (bytes > size_ || start_ == nullptr) {
    *this = Memory();  // Free first, so that the old and the new block never coexist.
    *this = Memory(bytes);
  }
  return start_;
}

}  // namespace neurtran
