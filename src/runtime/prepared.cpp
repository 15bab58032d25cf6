#include "runtime/prepared.hpp"

#include <algorithm>
#include <utility>

namespace neurtran {

PreparedBlocks::PreparedBlocks(const Plan& plan, std::shared_ptr<PreparedStore> store)
    : preparations_(plan.preparations()),
      store_(store ? std::move(store) : std::make_shared<PreparedStore>()),
      is_needed_(preparations_.size()) {
  const std::scoped_lock lock(store_->mutex_);
  std::erase_if(store_->blocks_, [](const auto& entry) { return entry.second.expired(); });
  for (const Plan::Preparation& preparation : preparations_) {
    const bool is_shared = !preparation.key.empty();
    auto& block = blocks_.emplace_back(is_shared ? store_->blocks_[preparation.key].lock() : nullptr);
    if (!block && preparation.bytes > 0) {
      block = std::make_shared<PreparedStore::Block>(PreparedStore::Block{Memory(preparation.bytes)});
      if (is_shared) store_->blocks_[preparation.key] = block;
    }
    addresses_.push_back(block ? block->memory.data() : nullptr);
  }
}

void PreparedBlocks::find_needed_steps(std::uint64_t version) const {
  is_needed_.assign(blocks_.size(), false);
  for (std::size_t step = blocks_.size(); step-- > 0;) {
    if (blocks_[step]) is_needed_[step] = blocks_[step]->version != version;
    if (!is_needed_[step]) continue;
    for (const std::size_t source : preparations_[step].sources) is_needed_[source] = true;
  }
}

Range PreparedBlocks::stretch_from(std::int64_t step) const {
  const auto first = std::find(is_needed_.begin() + step, is_needed_.end(), true);
  return {first - is_needed_.begin(), std::find(first, is_needed_.end(), false) - is_needed_.begin()};
}

void PreparedBlocks::mark(std::uint64_t version) const {
  for (const auto& block : blocks_) {
    if (block) block->version = version;
  }
  version_.store(version, std::memory_order_release);
}

}  // namespace neurtran
