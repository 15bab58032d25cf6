// Adds up a vector from each block of a batch, in one binary tree over the blocks. The bits then do not depend on which
// thread or rank has computed which block.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "train/distributed/memory_space.hpp"

namespace neurtran {

/// Where the numbers of such a vector lie in its bytes.
struct SumLayout {
  struct Section {
    DataType type;
    Range bytes;
  };

  /// Both pointers are those of the byte `part.begin`.
  void add(std::byte* to, const std::byte* from, Range part, const MemorySpace& space) const;

  /// The layout of some of the bytes.
  [[nodiscard]] SumLayout part(Range kept) const;

  std::vector<Section> sections;
  std::int64_t bytes = 0;
};

/// The sum over some blocks, whose number is a power of two and divides that of the first.
struct Subtree {
  Range blocks;
  std::byte* data;
};

/// Appends the subtree of the next blocks, and adds those up that now form a larger one. The data are the bytes `part`
/// of the vectors.
void push_subtree(std::vector<Subtree>& stack, Subtree next, const SumLayout& layout, Range part,
                  const MemorySpace& space);

/// The most subtrees that a stack holds on its way through so many consecutive blocks.
std::int64_t most_subtrees(std::int64_t blocks);

/// Ends the sum of `blocks` blocks, of which each rank has its `Share`. It keeps its memory between calls.
class BlockTree {
 public:
  // All the ranks call these two together, and may do other work between them.

  /// Adds up `own`, this rank's subtrees in their order, in place, and posts the first messages.
  void start(const std::vector<Subtree>& own, std::int64_t blocks, const SumLayout& layout, MemorySpace& space);

  /// Gives the total, which lasts until the next `start`.
  const std::byte* finish(MemorySpace& space);

 private:
  SumLayout layout_;
  std::int64_t blocks_ = 0;
  std::vector<Subtree> held_;
  std::vector<TargetMemory> rooms_;  ///< For what arrives in each round, and last for the total.
};

}  // namespace neurtran
