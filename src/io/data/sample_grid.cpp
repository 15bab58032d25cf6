#include "io/data/sample_grid.hpp"

#include <algorithm>

namespace neurtran::io {

void SampleGrid::add_file(const Extents& sizes) {
  sizes_.push_back(sizes);
  starts_.push_back(checked_product(1, starts_.back() + checked_product(span_of(sizes))));
}

std::size_t SampleGrid::file_at(std::int64_t position) const {
  return static_cast<std::size_t>(std::ranges::upper_bound(starts_, position) - starts_.begin() - 1);
}

std::int64_t SampleGrid::stride(std::size_t file, std::size_t axis) const {
  return checked_product(span_of(sizes_[file]).subspan(axis + 1));
}

void SampleGrid::for_each_box(Range positions, const std::function<void(std::size_t, const Box&)>& visit) const {
  for (std::int64_t at = positions.begin; at < positions.end;) {
    const std::size_t file = file_at(at);
    const std::int64_t local = at - starts_[file];
    Box box;
    std::int64_t count = 0;
    for (std::size_t axis = 0; axis < dimensions.size(); ++axis) {
      const std::int64_t step = stride(file, axis);
      const std::int64_t index = local / step % sizes_[file][axis];
      const std::int64_t whole =
          local % step == 0 ? std::min((positions.end - at) / step, sizes_[file][axis] - index) : 0;
      box.push_back(count > 0 ? Range{0, sizes_[file][axis]} : Range{index, index + std::max<std::int64_t>(1, whole)});
      if (count == 0) count = whole * step;
    }
    visit(file, box);
    at += count;
  }
}

}  // namespace neurtran::io
