#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "base/memory.hpp"
#include "distributed/ranks.hpp"
#include "train/data/batch.hpp"
#include "train/distributed/block_rule.hpp"

namespace neurtran {

/// Gives each rank an even share of the blocks of a batch, and moves rows between the ranks that hold the samples and
/// those that compute them.
class Deal {
 public:
  /// An array with a row for each sample, node or edge, as this rank holds it and as it computes on it.
  struct Rows {
    void* held;
    void* dealt;
    std::int64_t bytes;  ///< Of a row.
    Symbol symbol = Symbol::samples;
    Device* device = nullptr;  ///< Where both lie. Rows that move pass through the host's memory.
  };

  struct Scratch {
    Memory parcels;
    std::vector<Memory> stand_ins;  ///< Two for each array on a device.
  };

  /// All the ranks make one together.
  Deal(const Batch& batch, const Cut& cut, const Ranks& ranks, Scratch& scratch);

  [[nodiscard]] const Cut& cut() const { return cut_; }
  [[nodiscard]] Range blocks() const { return blocks_; }

  /// The rows of some of this rank's blocks in the arrays that it computes on, and how many they have of each symbol.
  [[nodiscard]] Range rows_of(Range blocks, Symbol symbol = Symbol::samples) const;
  [[nodiscard]] SymbolValues counts_of(Range blocks) const;

  /// Whether this rank computes just the samples that it holds. `held` and `dealt` must then be the same.
  [[nodiscard]] bool is_in_place() const { return is_in_place_; }

  // All the ranks call these together. They copy from `held` to `dealt`, and back.
  void hand_out(std::span<const Rows> arrays) const { move(arrays, false); }
  void hand_back(std::span<const Rows> arrays) const { move(arrays, true); }

  /// `numbers` are int64 that have been handed out, and count the nodes or the graphs in the batch of their holder.
  /// `result`, which may be the same array, gets those that count within each block.
  void renumber(const Rows& numbers, Symbol points_to, void* result) const;

 private:
  /// Consecutive rows that go to one rank, or come from one.
  struct Parcel {
    int rank;
    Range rows;
  };

  /// Where a graph lies in the batch of its holder.
  struct HeldGraph {
    std::int64_t sample;
    Range nodes;
    Range edges;
  };

  [[nodiscard]] Range places_of(Range blocks) const;
  void find_parcels();
  void deal_graphs();
  void move(std::span<const Rows> arrays, bool is_back) const;
  void exchange(std::string_view thing, std::span<const Rows> arrays, bool is_back) const;
  [[nodiscard]] std::int64_t dealt_bytes(const Rows& rows) const {
    return rows.bytes * rows_of(blocks_, rows.symbol).size();
  }

  const Batch& batch_;
  const Ranks& ranks_;
  Scratch& scratch_;
  Cut cut_;
  Range blocks_;
  Range places_;                   ///< Of this rank's blocks, in the batch of all the ranks.
  std::vector<HeldGraph> graphs_;  ///< Those of its blocks.
  GraphStarts starts_;
  bool is_in_place_ = true;
  std::vector<Parcel> held_;   ///< One for each rank that computes some of this rank's samples.
  std::vector<Parcel> dealt_;  ///< By the rank that holds them, and then by their rows.
};

}  // namespace neurtran
