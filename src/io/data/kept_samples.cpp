#include "io/data/kept_samples.hpp"

#include <algorithm>

namespace neurtran::io {

void KeptSamples::add_page(std::span<const std::uint8_t> is_kept) {
  const std::vector<bool>& mask = *masks_.emplace(is_kept.begin(), is_kept.end()).first;
  size_ += std::ssize(is_kept) - std::ranges::count(is_kept, 0);
  pages_.push_back({{end_, end_ + std::ssize(is_kept)}, size_, &mask});
  end_ = pages_.back().positions.end;
}

void KeptSamples::add_all(std::int64_t count) {
  size_ += count;
  pages_.push_back({{end_, end_ + count}, size_, nullptr});
  end_ += count;
}

std::vector<SampleRun> KeptSamples::runs(Range kept, std::int64_t shift) const {
  std::vector<SampleRun> found;
  const auto add = [&](std::int64_t position, Range numbers) {
    const Range wanted = intersect(numbers, kept);
    if (wanted.empty()) return;
    const std::int64_t begin = shift + position + wanted.begin - numbers.begin;
    if (found.empty() || found.back().positions.end != begin)
      found.push_back({{begin, begin}, wanted.begin - kept.begin});
    found.back().positions.end += wanted.size();
  };
  auto page = std::ranges::upper_bound(pages_, kept.begin, {}, &Page::kept_end);
  for (std::int64_t number = page == pages_.begin() ? 0 : page[-1].kept_end; page != pages_.end() && number < kept.end;
       number = page++->kept_end) {
    if (page->is_kept == nullptr) add(page->positions.begin, {number, page->kept_end});
    for (std::int64_t i = 0; page->is_kept != nullptr && i < page->positions.size() && number < kept.end; ++i) {
      if (!(*page->is_kept)[static_cast<std::size_t>(i)]) continue;
      add(page->positions.begin + i, {number, number + 1});
      ++number;
    }
  }
  return found;
}

}  // namespace neurtran::io
