#include "gpu/opencl/buffers.hpp"

#include <algorithm>
#include <bit>

namespace neurtran::gpu::opencl {
namespace {

std::size_t slot_of(const void* address) { return std::bit_cast<std::uintptr_t>(address) >> Buffers::offset_bits; }

}  // namespace

void* Buffers::add(cl_mem buffer) {
  auto slot = std::ranges::find(slots_, buffer, &Slot::buffer);
  if (slot == slots_.end()) slot = std::ranges::find(slots_.begin() + 1, slots_.end(), nullptr, &Slot::buffer);
  if (slot == slots_.end()) slot = slots_.emplace(slot);
  check(clRetainMemObject(buffer), "keep a buffer");
  *slot = {buffer, slot->uses + 1};
  return std::bit_cast<void*>((slot - slots_.begin()) << offset_bits);
}

void Buffers::remove(const void* address) noexcept {
  if (address == nullptr) return;
  Slot& slot = slots_[slot_of(address)];
  clReleaseMemObject(slot.buffer);
  if (--slot.uses == 0) slot.buffer = nullptr;
}

Buffers::BufferOffset Buffers::find(const void* address) const {
  const std::size_t slot = slot_of(address);
  if (address != nullptr && (slot >= slots_.size() || slots_[slot].buffer == nullptr))
    refuse(Status::internal_error, "an address lies in no OpenCL buffer");
  return {slots_[slot].buffer, std::bit_cast<std::uintptr_t>(address) - (slot << offset_bits)};
}

}  // namespace neurtran::gpu::opencl
