#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "io/data/dataset_storage.hpp"

namespace neurtran::io {

/// The samples of a list of files. Their *positions* count through the files, and within each in row-major order.
class SampleGrid {
 public:
  void add_file(const Extents& sizes);

  [[nodiscard]] std::size_t file_count() const { return sizes_.size(); }
  [[nodiscard]] const Extents& sizes(std::size_t file) const { return sizes_[file]; }
  [[nodiscard]] Range positions(std::size_t file) const { return {starts_[file], starts_[file + 1]}; }
  [[nodiscard]] std::int64_t size() const { return starts_.back(); }
  [[nodiscard]] std::size_t file_at(std::int64_t position) const;

  /// The samples in one entry of an axis of a file.
  [[nodiscard]] std::int64_t stride(std::size_t file, std::size_t axis) const;

  /// Calls `visit(file, box)` for a few boxes that make up these positions, in their order.
  void for_each_box(Range positions, const std::function<void(std::size_t, const Box&)>& visit) const;

  std::vector<std::string> dimensions;

 private:
  std::vector<Extents> sizes_;
  std::vector<std::int64_t> starts_{0};
};

}  // namespace neurtran::io
