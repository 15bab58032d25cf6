#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "base/memory.hpp"
#include "train/data/examples.hpp"
#include "train/data/order.hpp"

namespace neurtran {

/// Consecutive samples of a batch that this rank holds. The first three numbers are those of the first of them.
struct Pick {
  std::int64_t place;   ///< In the batch of all the ranks.
  std::int64_t sample;  ///< Among this rank's.
  std::int64_t row;     ///< In the part of the sources that is in memory.
  std::int64_t count = 1;
};

/// Where the nodes and the edges of each of some graphs start, and last where they end. Other samples leave it empty.
struct GraphStarts {
  [[nodiscard]] bool has_graphs() const { return !nodes.empty(); }
  [[nodiscard]] Range rows_in(Range samples, Symbol symbol) const {
    if (symbol == Symbol::samples) return samples;
    const std::vector<std::int64_t>& starts = symbol == Symbol::nodes ? nodes : edges;
    return {starts[static_cast<std::size_t>(samples.begin)], starts[static_cast<std::size_t>(samples.end)]};
  }
  void add(std::int64_t node_count, std::int64_t edge_count) {
    nodes.push_back(nodes.back() + node_count);
    edges.push_back(edges.back() + edge_count);
  }

  std::vector<std::int64_t> nodes;
  std::vector<std::int64_t> edges;
};

/// This rank's samples of one batch, as a dense array for each field of the examples.
///
/// If the rank has none, the arrays hold one sample of zeros, so that the rank can still go through the plan.
class Batch {
 public:
  /// An array of the batch: the caller's own, if that will do.
  struct Part {
    /// Where a plan finds it.
    [[nodiscard]] void* argument() const { return const_cast<void*>(on_device != nullptr ? on_device : data); }

    const void* data = nullptr;  ///< Null if the caller's array lies on the device.
    const void* on_device = nullptr;
    std::int64_t bytes = 0;
    Memory memory;
    DeviceMemory device_memory;
  };

  /// Makes room for the samples `picks`, out of `total` on all the ranks.
  void start(const Examples& examples, std::span<const Pick> picks, std::int64_t total, Holders holders);

  /// The next samples. `window` has the rows in memory of each field that has a source.
  void add(const Examples& examples, std::span<const Pick> picks, std::span<const ConstView> window);

  /// After the last of them. The device, if there is one, gets what it lacks. With `is_ahead` it gets that while it
  /// works on another batch, and must have ended its work on this one's earlier samples.
  void send(bool is_ahead);

  [[nodiscard]] std::int64_t size() const { return size_; }
  [[nodiscard]] std::int64_t total() const { return total_; }
  [[nodiscard]] const Holders& holders() const { return holders_; }

  /// Of the rows in the arrays, with that of a rank that has none.
  [[nodiscard]] const SymbolValues& counts() const { return counts_; }

  /// The samples, or the nodes or the edges of the graphs.
  [[nodiscard]] std::span<const Pick> picks(Symbol symbol = Symbol::samples) const { return picks_[index_of(symbol)]; }

  /// The rows in the arrays that belong to some of this rank's samples of the batch.
  [[nodiscard]] Range rows_in(Range samples, Symbol symbol) const { return starts_.rows_in(samples, symbol); }
  [[nodiscard]] bool has_graphs() const { return starts_.has_graphs(); }

  /// In the type that `Examples::batch_type` gives. The inputs come first.
  [[nodiscard]] const Part& part(std::size_t field) const { return parts_[field]; }

  /// The host's copy of the array that lies at this address of the device, or null.
  [[nodiscard]] const void* host_copy_of(const void* on_device) const;

 private:
  void gather(const Examples::Field& field, const ConstView& rows, std::span<const Pick> picks, DataType type,
              Part& part) const;
  void gather_on_device(const Examples::Field& field, std::span<const Pick> picks, DataType type, Part& part) const;

  /// The numbers in an edge list, or the graphs of the nodes, within this batch.
  void renumber(const Examples& examples, std::size_t input);

  std::vector<Part> parts_;
  std::array<std::vector<Pick>, symbol_count> picks_;
  Device* device_ = nullptr;
  SymbolValues counts_{};
  std::int64_t size_ = 0;
  std::int64_t total_ = 0;
  Holders holders_;
  GraphStarts starts_;
};

}  // namespace neurtran
