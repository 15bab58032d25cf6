#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "distributed/block_tree.hpp"
#include "runtime/executable.hpp"
#include "train/distributed/deal.hpp"

namespace neurtran {

/// Runs the batch of all the ranks through a plan on the CPU in blocks, whose size depends only on the plan and, for
/// graphs, on their mean size. The outputs of a fixed size must be sums over the samples, and a `BlockTree` adds them
/// up. So the bits depend neither on the threads, nor on the ranks, nor on who holds which samples.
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
    Memory workspace;
    Memory sums;
    std::vector<Subtree> subtrees;
    std::vector<std::vector<void*>> arguments;  ///< For each thread.
  };

  struct Scratch {
    std::vector<Room> rooms;
    std::vector<Memory> dealt;  ///< By argument.
    Memory of_kernels;          ///< For each thread.
    Memory staging;
    Memory preparing;
    std::vector<BlockTree> trees;  ///< By bucket.
    bool has_run = false;
  };

  BlockRunner(const Graph& graph, const Ports& ports, const Executable& executable, const Roles& roles);

  /// The ranks can share a batch only if they agree in this.
  [[nodiscard]] const std::string& signature() const { return signature_; }

  /// `arguments` hold this rank's samples of the batch. Their outputs get the rows of those, and the sums of all.
  /// `host` gets this rank's samples too, and no sum over the ranks.
  void run(std::span<void* const> arguments, const Batch& batch, std::uint64_t version, const Ranks& ranks,
           const HostCalls& host, Scratch& scratch) const;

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
  void warn_of_idle_ranks(const SymbolValues& all, std::int64_t block_size, std::int64_t ranks) const;

  const Executable& executable_;
  Roles roles_;
  std::vector<Argument> arguments_;
  std::vector<Output> outputs_;
  SumLayout layout_;
  std::vector<Bucket> buckets_;
  double block_work_;
  std::string signature_;
};

}  // namespace neurtran
