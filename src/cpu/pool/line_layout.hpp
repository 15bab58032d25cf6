// Where the rows of a separable pooling lie in its buffers, and the tables of line_loops.hpp for them.
#pragma once

#include <cstdint>
#include <vector>

#include "cpu/pool/line_loops.hpp"
#include "cpu/pool/pool.hpp"

namespace neurtran::cpu {

/// The rows of the line's source are `source_pitch` apart, and those of its target `target_pitch`. One of the two is
/// the side with the cells, which is always a buffer.
class LineLayout {
 public:
  /// The column `to` of a source row stands for one beyond an edge, and is a copy of the column `from`.
  struct Image {
    std::int64_t from;
    std::int64_t to;
  };

  explicit LineLayout(const PoolJob& job);

  /// Makes the table for up to so many rows.
  void prepare(std::int64_t rows);

  void run(const void* source, void* target, std::int64_t rows, double divisor, const Upcoming& upcoming) const;

  /// The elements of a buffer with so many rows of `pitch` elements, and room for what a loop touches beyond them.
  [[nodiscard]] std::int64_t buffer_size(std::int64_t rows, std::int64_t pitch) const;

  /// Backward, whether the source must be a buffer with padding, and not the pooling's own.
  [[nodiscard]] bool pads_source() const { return gathers_ || axis_.edge != Edge::none; }

  LineLoops loops;
  std::int64_t source_pitch = 0;
  std::int64_t target_pitch = 0;
  std::int64_t source_start = 0;  ///< Where column 0 lies in a row.
  std::int64_t target_start = 0;
  std::int64_t source_columns = 0;  ///< Those that matter, from column 0 on.
  std::vector<Image> images;

 private:
  /// A column of the target gathers evenly spaced ones of the source, which may lie in the padding.
  struct Gathered {
    std::int64_t first;
    std::int64_t count;
  };

  [[nodiscard]] std::int64_t target_columns() const { return backward_ ? axis_.input : axis_.output; }
  [[nodiscard]] Gathered gathered_by(std::int64_t column) const;
  void add_images(Range hull);
  void add_step(std::int64_t source, std::int64_t target);
  void list_slides(std::int64_t rows);
  void list_spreads(std::int64_t rows);
  void list_gathers(std::int64_t rows);

  PlacedAxis axis_;
  bool backward_;
  bool gathers_;
  std::int64_t gap_;
  std::int64_t taps_;
  std::int64_t line_size_;  ///< The elements of a cache line.
  LineTable table_;
};

}  // namespace neurtran::cpu
