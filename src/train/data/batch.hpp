#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/memory.hpp"
#include "train/data/examples.hpp"

namespace neurtran {

/// A sample of a batch that this rank holds.
struct Pick {
  std::int64_t place;   ///< In the batch of all the ranks.
  std::int64_t sample;  ///< Among this rank's.
  std::int64_t row;     ///< In the part of the sources that is in memory.
};

/// This rank's samples of one batch, as the dense arrays that a plan takes. Labels become one-hot targets.
///
/// If the rank has none, the arrays hold one sample of zeros, so that the rank can still go through the plan.
class Batch {
 public:
  /// An array of the batch: the caller's own, if that will do.
  struct Part {
    /// Where a plan finds it.
    [[nodiscard]] void* argument() const { return const_cast<void*>(on_device != nullptr ? on_device : data); }

    /// In the host's memory if it is there.
    [[nodiscard]] ConstView view(DataType type, std::span<const std::int64_t> extents) const;

    const void* data = nullptr;  ///< Null if the caller's array lies on the device.
    const void* on_device = nullptr;
    DeviceKind kind = DeviceKind::host;
    std::int64_t bytes = 0;
    Memory memory;
    DeviceMemory device_memory;
  };

  struct Output {
    Part target;
    Part factors;       ///< Of its terms, if they are weighted.
    double weight = 0;  ///< Of all its terms.
  };

  /// Makes room for the samples `picks`, out of `total` on all the ranks.
  void start(const Examples& examples, std::span<const Pick> picks, std::int64_t total);

  /// The next samples. `window` has the rows in memory of each field that has a source.
  void add(const Examples& examples, std::span<const Pick> picks, std::span<const ConstView> window);

  /// After the last of them. The device, if there is one, gets what it lacks.
  void send();

  [[nodiscard]] std::int64_t size() const { return std::ssize(places_); }
  [[nodiscard]] std::int64_t total() const { return total_; }

  /// Of the rows in the arrays, with that of a rank that has none.
  [[nodiscard]] const SymbolValues& counts() const { return counts_; }
  [[nodiscard]] std::span<const std::int64_t> places() const { return places_; }
  [[nodiscard]] const Part& input(std::size_t index) const { return inputs_[index]; }
  [[nodiscard]] const Output& output(std::size_t index) const { return outputs_[index]; }

 private:
  /// Where a field's rows are, and which of a pick's numbers counts them.
  struct Rows {
    [[nodiscard]] ConstView of(const Pick& pick, std::int64_t count = 1) const;

    const ConstView& view;
    const Examples::Field& field;
  };

  void gather(const Rows& rows, std::span<const Pick> picks, DataType type, Part& part) const;
  void gather_on_device(const Rows& rows, std::span<const Pick> picks, DataType type, Part& part) const;

  /// The numbers in an edge list, or the graphs of the nodes, within this batch.
  void renumber(const Examples& examples, std::size_t input, std::span<const Pick> picks);

  template <class T>
  void add_target(const Examples& examples, std::size_t index, std::span<const Pick> picks,
                  std::span<const ConstView> window);

  std::vector<Part> inputs_;
  std::vector<Output> outputs_;
  std::vector<std::int64_t> places_;
  std::vector<double> values_;
  Device* device_ = nullptr;
  SymbolValues counts_{};
  std::array<std::vector<Pick>, symbol_count> members_;  ///< The nodes and the edges of the graphs.
  std::int64_t total_ = 0;
};

/// That of an output's targets and factors in a batch.
DataType target_type(const Examples& examples, std::size_t output);

}  // namespace neurtran
