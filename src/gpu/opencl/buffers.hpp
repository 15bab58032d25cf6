#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "gpu/opencl/calls.hpp"

namespace neurtran::gpu::opencl {

/// Gives buffers addresses, which OpenCL 1.2 does not have: a slot's number in the high bits, and an offset below it.
class Buffers {
 public:
  static constexpr int offset_bits = 40;
  static constexpr std::int64_t largest = (std::int64_t{1} << offset_bits) - 256;

  struct BufferOffset {
    cl_mem buffer;  ///< Null for the null address.
    std::size_t offset;
  };

  /// Retains `buffer` until there has been one `remove` for each `add`.
  void* add(cl_mem buffer);
  void remove(const void* address) noexcept;

  [[nodiscard]] BufferOffset find(const void* address) const;

 private:
  struct Slot {
    cl_mem buffer = nullptr;
    std::int64_t uses = 0;
  };

  std::vector<Slot> slots_{1};
};

}  // namespace neurtran::gpu::opencl
