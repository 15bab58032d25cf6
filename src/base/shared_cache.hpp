#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <thread>
#include <type_traits>
#include <utility>

namespace neurtran {

/// Keeps up to `capacity` values for any number of threads. Finding one takes no lock and allocates nothing. A copy
/// starts empty.
///
/// A new value replaces the least recently used one of those that are not expected back. A value is expected back for
/// twice as long as it has ever been away, so a run of new values cannot push out one that is in steady use. Time is
/// counted in values made.
template <class T, std::size_t capacity>
class SharedCache {
  struct Slot {
    std::atomic<const T*> value{nullptr};
    std::atomic<int> readers{0};
    std::atomic<std::uint64_t> last_use{0};
    std::atomic<std::uint64_t> longest_absence{0};
    std::unique_ptr<const T> owner;
  };

  struct Release {
    void operator()(const T* /*value*/) const { --slot->readers; }
    Slot* slot;
  };

 public:
  /// Keeps its value in the cache. A thread may hold one at a time.
  using Hold = std::unique_ptr<const T, Release>;

  SharedCache() = default;
  SharedCache(const SharedCache& /*other*/) {}
  SharedCache& operator=(const SharedCache&) = delete;
  ~SharedCache() = default;

  /// The value that `suits`, or else the `std::unique_ptr` that `make` returns. `most()` says how many values to keep.
  template <class Suits, class Make, class Most = std::integral_constant<std::size_t, capacity>>
  Hold get(const Suits& suits, const Make& make, const Most& most = {}) const {
    if (Hold found = find(suits)) return found;
    const std::scoped_lock lock(making_);
    if (Hold found = find(suits)) return found;
    std::unique_ptr<const T> made = make();
    Slot& slot = made_ < most() ? slots_[made_] : victim_among(std::span(slots_).first(most()));
    slot.value = nullptr;
    while (slot.readers != 0) std::this_thread::yield();
    slot.owner = std::move(made);
    slot.longest_absence = 0;
    slot.last_use = ++made_;
    ++slot.readers;
    slot.value = slot.owner.get();
    return {slot.owner.get(), {&slot}};
  }

 private:
  Slot& victim_among(std::span<Slot> slots) const {
    return *std::ranges::min_element(slots, {}, [&](const Slot& slot) {
      const std::uint64_t last_use = slot.last_use;
      return std::pair(made_ - last_use < 2 * slot.longest_absence, last_use);
    });
  }

  /// The search starts where this thread last found a value, so shapes that come in turn are found at once.
  template <class Suits>
  Hold find(const Suits& suits) const {
    thread_local std::size_t latest = 0;
    const std::uint64_t made = made_;
    const auto count = static_cast<std::size_t>(std::min<std::uint64_t>(made, capacity));
    for (std::size_t tried = 0; tried < count; ++tried) {
      const std::size_t index = (latest + tried) % count;
      Slot& slot = slots_[index];
      if (slot.value == nullptr) continue;
      ++slot.readers;
      const T* const value = slot.value;
      if (value == nullptr) --slot.readers;
      Hold hold(value, {&slot});
      if (!hold || !suits(*hold)) continue;
      if (const std::uint64_t last_use = slot.last_use; last_use < made) {
        slot.longest_absence = std::max(slot.longest_absence.load(), made - last_use);
        slot.last_use = made;
      }
      latest = index;
      return hold;
    }
    return {nullptr, {nullptr}};
  }

  mutable std::array<Slot, capacity> slots_;
  mutable std::atomic<std::uint64_t> made_{0};
  mutable std::mutex making_;
};

}  // namespace neurtran
