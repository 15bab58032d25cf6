#include "train/data/order.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace neurtran {

namespace {

// A Feistel network on a grid that just holds `count` cells. An index that lands on a spare cell goes through it again.
std::int64_t through_network(std::int64_t index, std::int64_t count, const RandomStream& random, bool is_backwards) {
  constexpr std::int64_t rounds = 8;
  const auto rows = static_cast<std::int64_t>(std::ceil(std::sqrt(static_cast<double>(count))));
  const std::int64_t columns = ceil_divide(count, rows);
  while (true) {
    std::pair changed(index / columns, rows);
    std::pair other(index % columns, columns);
    for (std::int64_t round = 0; round < rounds; ++round) {
      if (is_backwards) std::swap(changed, other);
      const std::int64_t shift =
          random.below(changed.second, other.first * rounds + (is_backwards ? rounds - 1 - round : round));
      changed.first += is_backwards ? changed.second - shift : shift;
      if (changed.first >= changed.second) changed.first -= changed.second;
      if (!is_backwards) std::swap(changed, other);
    }
    index = changed.first * columns + other.first;
    if (index < count) return index;
  }
}

}  // namespace

std::int64_t permuted(std::int64_t index, std::int64_t count, const RandomStream& random) {
  return through_network(index, count, random, false);
}

Range Order::window_of(std::int64_t position) const {
  const std::int64_t begin = position / grouping.window * grouping.window;
  return {begin, std::min(samples.size(), begin + grouping.window)};
}

std::int64_t Order::place_at(std::int64_t position) const {
  if (!is_shuffled) return position;
  const Range window = window_of(position);
  return window.begin + permuted(position - window.begin, window.size(), random.branch(window.begin));
}

std::int64_t Order::position_of(std::int64_t place) const {
  if (!is_shuffled) return place;
  const Range window = window_of(place);
  return window.begin + through_network(place - window.begin, window.size(), random.branch(window.begin), true);
}

Holders::Run Holders::at(Range places) const {
  const std::int64_t sample = order.sample_at(order.place_at(first_position + places.begin));
  const auto next = std::ranges::upper_bound(census->starts, sample);
  return {static_cast<int>(next - census->starts.begin()) - 1,
          order.is_shuffled ? 1 : std::min(places.size(), *next - sample)};
}

std::int64_t Order::sample_at(std::int64_t place) const {
  const std::int64_t blocks = is_shuffled ? samples.size() / grouping.block : 0;
  if (blocks < 2 || place / grouping.block == blocks) return samples.begin + place;
  return samples.begin + permuted(place / grouping.block, blocks, random.branch(-1)) * grouping.block +
         place % grouping.block;
}

}  // namespace neurtran
