#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "io/data/file_series.hpp"

namespace neurtran::io {

/// Consecutive positions of a grid, which go to consecutive rows.
struct SampleRun {
  Range positions;
  std::int64_t row;
};

/// Reads the samples of a series. It keeps each variable open in the file that it has last read.
class SeriesReader {
 public:
  SeriesReader(std::shared_ptr<const FileSeries> series, std::optional<double> fill);

  [[nodiscard]] const FileSeries& series() const { return *series_; }
  [[nodiscard]] DataType type() const { return type_; }

  /// The runs are in order. `to` is dense, and has the reader's type.
  void read(std::span<const SampleRun> runs, const View& to);

  /// Clears the entry of `is_whole` for each of these samples that lacks a value.
  void find_gaps(Range positions, std::span<std::uint8_t> is_whole);

 private:
  struct Open {
    std::unique_ptr<StoredVariable> variable;
    std::vector<std::optional<std::size_t>> axes;
    std::size_t file = 0;
  };

  const Open& open(std::size_t part, std::size_t file);

  /// Calls `assign(element, value)` for each value. With `has_elements` a row of `to` is a sample, and else one
  /// element.
  template <class Element, class Assign>
  void scatter(std::span<const SampleRun> runs, Element* to, bool has_elements, const Assign& assign);

  std::shared_ptr<const FileSeries> series_;
  std::optional<double> fill_;
  DataType type_;
  std::vector<Open> open_;
};

}  // namespace neurtran::io
