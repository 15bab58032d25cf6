// What plans compute from the weights alone, such as packed matrices, and keep between calls.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "base/memory.hpp"
#include "runtime/plan.hpp"

namespace neurtran {

/// Lets the plans that read one array of weights share their blocks, by the keys of those. A block lasts as long as a
/// plan needs it. The plans must agree on the versions of the weights, which only grow, and do not change during a run.
class PreparedStore {
 private:
  friend class PreparedBlocks;

  static constexpr std::uint64_t no_version = ~std::uint64_t{0};

  struct Block {
    Memory memory;
    std::uint64_t version = no_version;  ///< Of the weights from which it was made.
  };

  std::mutex mutex_;  ///< It guards the map, and the making of any block.
  std::map<std::string, std::weak_ptr<Block>> blocks_;
};

/// The blocks of one plan in the host's memory. Any number of threads may use them at once.
class PreparedBlocks {
 public:
  /// With no `store`, it shares none.
  PreparedBlocks(const Plan& plan, std::shared_ptr<PreparedStore> store);

  /// For `Plan::Frame`.
  [[nodiscard]] void* const* addresses() const { return addresses_.data(); }

  [[nodiscard]] bool are_current(std::uint64_t version) const {
    return version_.load(std::memory_order_acquire) == version;
  }

  /// Calls `run` for each stretch of the preparing steps that the blocks of another version need. No step writes a
  /// block that is current, since other plans may be reading that.
  template <class Run>
  void update(std::uint64_t version, const Run& run) const {
    const std::scoped_lock lock(store_->mutex_);
    if (are_current(version)) return;
    find_needed_steps(version);
    for (Range steps = stretch_from(0); !steps.empty(); steps = stretch_from(steps.end)) run(steps);
    mark(version);
  }

 private:
  void find_needed_steps(std::uint64_t version) const;
  [[nodiscard]] Range stretch_from(std::int64_t step) const;
  void mark(std::uint64_t version) const;

  const std::vector<Plan::Preparation>& preparations_;
  std::shared_ptr<PreparedStore> store_;
  std::vector<std::shared_ptr<PreparedStore::Block>> blocks_;  ///< For each preparing step. Null if it keeps nothing.
  std::vector<void*> addresses_;
  mutable std::vector<bool> is_needed_;
  mutable std::atomic<std::uint64_t> version_{PreparedStore::no_version};
};

}  // namespace neurtran
