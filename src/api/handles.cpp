#include "api/handles.hpp"

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <utility>

#include "base/error.hpp"

namespace neurtran::handles {
namespace {

constexpr std::uint64_t slot_bits = 20;
constexpr std::uint64_t slot_count = std::uint64_t{1} << slot_bits;
constexpr std::uint64_t page_size = 256;

struct Slot {
  std::atomic<std::uint64_t> handle{0};  ///< Zero while the slot is free.
  Network* network = nullptr;
  Linearization* linearization = nullptr;  ///< In place of a network.
  std::uint64_t number = 0;
  Slot* next_free = nullptr;
};

// Nothing here has a destructor: a host may finalise its networks after static objects have been destroyed.
std::array<std::atomic<Slot*>, slot_count / page_size> pages{};
std::mutex changing;
Slot* first_free = nullptr;
std::uint64_t slots_used = 0;
std::uint64_t generation = 0;

[[gnu::always_inline]] inline Slot* find(std::uint64_t handle) {
  const std::uint64_t number = handle % slot_count;
  Slot* const page = pages[number / page_size].load(std::memory_order_acquire);
  if (handle == 0 || page == nullptr) return nullptr;
  Slot& slot = page[number % page_size];
  return slot.handle.load(std::memory_order_acquire) == handle ? &slot : nullptr;
}

Slot& free_slot() {
  if (first_free != nullptr) return *std::exchange(first_free, first_free->next_free);
  if (slots_used == slot_count) unsupported("at most ", slot_count, " networks and linearisations can exist at once");
  std::atomic<Slot*>& page = pages[slots_used / page_size];
  if (slots_used % page_size == 0) page = new Slot[page_size];
  Slot& slot = page.load()[slots_used % page_size];
  slot.number = slots_used++;
  return slot;
}

template <class T>
std::uint64_t put(T value, T* Slot::* member) {
  auto owner = std::make_unique<T>(std::move(value));
  const std::scoped_lock lock(changing);
  Slot& slot = free_slot();
  slot.*member = owner.release();
  return slot.handle = ++generation << slot_bits | slot.number;
}

}  // namespace

std::uint64_t add(Network network) { return put(std::move(network), &Slot::network); }

std::uint64_t add(Linearization point) { return put(std::move(point), &Slot::linearization); }

const Linearization& linearization(std::uint64_t handle) {
  if (const Slot* slot = find(handle); slot != nullptr && slot->linearization != nullptr) return *slot->linearization;
  fail(Status::stale_handle,
       handle == 0 ? "the linearisation is empty: call linearize first" : "the linearisation has been destroyed");
}

Network& get(std::uint64_t handle) {
  if (const Slot* slot = find(handle); slot != nullptr && slot->network != nullptr) return *slot->network;
  fail(Status::stale_handle,
       handle == 0 ? "the network is empty: build it or load it first"
                   : "the network has been destroyed, perhaps through the variable that this one is an alias of");
}

bool is_valid(std::uint64_t handle) {
  const Slot* const slot = find(handle);
  return slot != nullptr && slot->network != nullptr;
}

void remove(std::uint64_t handle) noexcept {
  const std::scoped_lock lock(changing);
  Slot* const slot = find(handle);
  if (slot == nullptr) return;
  slot->handle = 0;
  delete std::exchange(slot->network, nullptr);
  delete std::exchange(slot->linearization, nullptr);
  slot->next_free = std::exchange(first_free, slot);
}

}  // namespace neurtran::handles
