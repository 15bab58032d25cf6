#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "runtime/executable.hpp"
#include "train/distributed/block_rule.hpp"
#include "train/distributed/block_tree.hpp"
#include "train/distributed/deal.hpp"

namespace neurtran {

/// Runs the batch of all the ranks through a plan in blocks of one size. The outputs of a fixed size must be sums over
/// the samples, and a `BlockTree` adds them up. So the bits depend neither on the threads, nor on the ranks, nor on who
/// holds which samples. The threads of a CPU take blocks side by side, and a device takes one after another.
///
/// The samples may meet only in the plan's calls of the host. All the blocks then go from one call to the next
/// together.
///
/// The sums travel in a few buckets. Those of the last layers set out while the backward pass of the last blocks goes
/// on.
class BlockRunner {
 public:
  /// The arguments that are not treated like the others.
  struct Roles {
    Port sample_count;  ///< A float64 that counts the samples of a block.
    std::size_t gradient;
    std::size_t statistics;         ///< Its outputs are the same in every block, and no sums.
    std::vector<Symbol> points_to;  ///< By argument, as in `TensorSpec`. It may end early.
  };

  /// What a team needs for its blocks; or one block, if they go together.
  struct Room {
    TargetMemory workspace;
    TargetMemory sums;
    std::vector<TargetMemory> aligned;  ///< By argument, for a block whose rows start at an odd place of a device.
    std::vector<Subtree> subtrees;
    std::vector<std::vector<void*>> arguments;  ///< For each thread.
  };

  struct Scratch {
    std::vector<Room> rooms;
    std::vector<TargetMemory> dealt;  ///< By argument.
    Memory of_kernels;                ///< For each thread.
    Deal::Scratch of_deal;
    MemorySpace::Scratch of_space;
    Memory preparing;
    std::vector<BlockTree> trees;  ///< By bucket.
  };

  BlockRunner(const Graph& graph, const Ports& ports, const Executable& executable, const Roles& roles);

  /// The ranks can share a batch only if they agree in this.
  [[nodiscard]] const std::string& signature() const { return signature_; }

  /// Of all that a block adds up.
  [[nodiscard]] std::int64_t sum_bytes() const { return layout_.bytes; }

  /// `arguments` hold this rank's samples of the batch. Their outputs get the rows of those, and the sums of all.
  /// `host` gets this rank's samples too, and no sum over the ranks.
  void run(std::span<void* const> arguments, const Batch& batch, const Cut& cut, std::uint64_t version,
           const Ranks& ranks, const HostCalls& host, Scratch& scratch) const;

 private:
  class Job;

  struct Argument {
    std::int64_t row_bytes = 0;
    Symbol rows = Symbol::samples;
    bool is_written = false;
    std::int64_t fixed_bytes = 0;
    std::int64_t place = -1;   ///< Of its copy in a block's sums, if it holds any.
    std::vector<Range> reads;  ///< The bytes that such a copy needs.
  };

  /// Outputs that follow each other in one argument.
  struct Output {
    std::size_t argument;
    SumLayout::Section section;
  };

  struct Bucket {
    Range bytes;
    std::int64_t steps;  ///< After so many of the plan's, a block has its share of these bytes.
  };

  void fill_buckets(const Ports& ports);

  const Executable& executable_;
  Roles roles_;
  std::vector<Argument> arguments_;
  std::vector<Output> outputs_;
  SumLayout layout_;
  std::vector<Bucket> buckets_;
  std::string signature_;
};

}  // namespace neurtran
