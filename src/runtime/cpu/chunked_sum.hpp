#pragma once

#include <algorithm>
#include <cstdint>

#include "base/data_type.hpp"
#include "base/element_group.hpp"
#include "base/memory.hpp"
#include "cpu/reduce.hpp"
#include "runtime/backend.hpp"

namespace neurtran::cpu {

/// The order of a real sum with a fixed number of results in a row. The rows fall into parts, which threads can share,
/// and a part into chunks that fit in the cache, so that a loop can compute the terms just before they are added. The
/// order depends only on the number and the length of the rows.
class ChunkedSum {
 public:
  /// Some rows of one sum, or all the rows of several.
  struct Chunk {
    Range elements;
    std::int64_t sums;
    std::int64_t rows;
    std::int64_t target;  ///< The place of its first result among the partial sums.
    bool accumulates;
  };

  ChunkedSum(const SumShape& shape, DataType type);

  [[nodiscard]] std::int64_t chunk_bytes() const { return round_up(rows_ * inner_ * element_size_, cache_line); }

  /// The buffer that the chunks go to, for `total`.
  [[nodiscard]] ValueId partial_sums(ValueId total, Lowering& lowering) const;

  /// Emits what remains to be done after the chunks.
  void finish(ValueId partial, ValueId total, Lowering& lowering) const;

  template <class Visitor>
  void for_each_chunk(const Call& call, const Visitor& visit) const {
    const std::int64_t outer = shape_.outer.at(call.symbols);
    const std::int64_t count = shape_.count.at(call.symbols);
    if (count <= rows_) {
      const Range mine = call.share.of(outer);
      for (std::int64_t at = mine.begin, sums = 0; at < mine.end; at += sums) {
        sums = std::min(mine.end - at, rows_ / std::max<std::int64_t>(1, count));
        visit(Chunk{{at * count * inner_, (at + sums) * count * inner_}, sums, count, at * inner_, false});
      }
      return;
    }
    const std::int64_t parts = parts_for(count);
    const Range mine = call.share.of(outer * parts);
    for (std::int64_t task = mine.begin; task < mine.end; ++task) {
      const Range rows = Share{task % parts, parts}.of(count);
      for (std::int64_t row = rows.begin; row < rows.end; row += rows_) {
        const std::int64_t first = (task / parts * count + row) * inner_;
        const std::int64_t taken = std::min(rows_, rows.end - row);
        visit(Chunk{{first, first + taken * inner_}, 1, taken, task * inner_, row > rows.begin});
      }
    }
  }

  /// `terms` are the elements of the chunk.
  void add(const Chunk& chunk, const void* terms, void* partial_sums) const {
    reduce_({.source = terms,
             .target = advance(partial_sums, chunk.target, element_size_),
             .outer = chunk.sums,
             .count = chunk.rows,
             .inner = inner_,
             .accumulates = chunk.accumulates},
            Share{});
  }

 private:
  [[nodiscard]] std::int64_t parts_for(std::int64_t count) const {
    return std::clamp<std::int64_t>(ceil_divide(count, rows_), 1, most_parts_);
  }

  SumShape shape_;
  std::int64_t inner_;
  std::int64_t element_size_;
  std::int64_t rows_;  ///< Of a chunk.
  std::int64_t most_parts_ = 32;
  ReduceKernel reduce_;
};

}  // namespace neurtran::cpu
