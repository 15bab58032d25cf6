#pragma once

#include <cstdint>
#include <future>
#include <vector>

#include "distributed/ranks.hpp"
#include "train/data/batch.hpp"
#include "train/data/data_signature.hpp"
#include "train/data/order.hpp"

namespace neurtran {

/// How much of the sources to hold, and when to read them.
struct Buffering {
  std::int64_t bytes = FitOptions().buffer_bytes;
  bool reads_ahead = true;   ///< On a thread of its own.
  bool calls_host = false;   ///< The host's own functions run between the batches.
  bool needs_inputs = true;  ///< Without this, inputs of reals from a source may be anything.
};

/// Draws batches from this rank's examples. Of the sources it holds one window, and the next while that is read.
class Reader {
 public:
  /// All the ranks make one together.
  Reader(const Examples& examples, const Ranks& ranks, Buffering buffering);

  [[nodiscard]] const Examples& examples() const { return examples_; }

  /// The samples of all the ranks.
  [[nodiscard]] std::int64_t total() const { return census_->total(); }

  /// What suits the buffer, for a pass over so many samples. It is the same on every rank.
  [[nodiscard]] Grouping grouping(std::int64_t samples, bool is_shuffled) const;

  /// Of these samples of all the ranks, which call it together and not during a pass. The digest reads them all.
  [[nodiscard]] DataSignature signature(Range samples, const Ranks& ranks, bool with_digest) const;

  /// Starts a pass.
  void start(const Order& order);

  /// Waits for what is being read ahead, and drops it, so that another reader may use the sources. That is left over
  /// on a rank that has no sample in the last window.
  void finish() { next_ = {}; }

  /// The samples at these positions of the pass. Calls in their order are fastest. `is_ahead` is for `Batch::send`.
  void fill(Range positions, Batch& batch, bool is_ahead = false);

 private:
  /// The rows that this rank holds of one window.
  struct Window {
    Range places;
    Range samples;                      ///< Set if it holds just those, in their order.
    std::vector<std::int64_t> offsets;  ///< For each block, from the number of a sample to its row.
    std::vector<Memory> memory;         ///< By field, as are the views.
    std::vector<ConstView> views;
  };

  [[nodiscard]] Window load(const Order& order, Range places, Window window) const;
  void hold(Range places);

  /// Without shuffling, one pick takes all that lies in a row.
  void pick(Range positions);

  /// The same for a shuffled pass on several ranks, with work only for this rank's samples.
  void pick_own(Range positions);
  void list_own_positions(Range window);

  const Examples& examples_;
  std::shared_ptr<const Ranks::Census> census_;
  Buffering buffering_;
  bool has_sources_ = false;
  std::int64_t row_bytes_ = 0;  ///< Of the sources, on the rank that has most, as is the chunk.
  std::int64_t chunk_ = 1;
  Order order_;
  std::vector<Pick> picks_;
  std::vector<std::int64_t> places_;  ///< Of the picks, in the layout.
  Range listed_;                      ///< The window of the next list.
  std::vector<std::pair<std::int64_t, std::int64_t>>
      own_;  ///< The positions and the places of this rank's samples there.
  Window current_;
  std::future<Window> next_;  ///< Last, so that its thread ends first.
};

}  // namespace neurtran
