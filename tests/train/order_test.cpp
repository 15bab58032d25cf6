#include "train/data/order.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "support/harness.hpp"

namespace neurtran::test {
namespace {

TEST(Order, VisitsEachSampleOnceAndKeepsAWindowToWholeBlocks) {
  Random random(1);
  for (int trial = 0; trial < 300; ++trial) {
    const std::int64_t first = random.between(0, 9);
    const std::int64_t block = random.between(1, 12);
    const Order order{{first, first + random.between(1, 200)},
                      {block, block * random.between(1, 9)},
                      !random.one_in(5),
                      RandomStream(trial, RandomStream::Use::shuffling, 0)};
    Index seen;
    std::set<std::int64_t> blocks;
    for (std::int64_t position = 0; position < order.samples.size(); ++position) {
      if (position % order.grouping.window == 0) blocks.clear();
      seen.push_back(order.sample_at(order.place_at(position)));
      blocks.insert((seen.back() - first) / block);
      ASSERT_LE(std::ssize(blocks), order.grouping.window / block);
    }
    if (order.is_shuffled) std::ranges::sort(seen);
    Index all(seen.size());
    std::iota(all.begin(), all.end(), first);
    ASSERT_EQ(seen, all);
  }
}

// Chi-squared of how often each thing follows each other one, and comes at each place, within 5 standard deviations.
TEST(Order, FavoursNoPlaceAndNoNeighbour) {
  constexpr std::int64_t trials = 6000;
  for (const std::int64_t count : {2, 3, 4, 5, 7, 10, 33}) {
    std::vector<double> places(count * count);
    std::vector<double> pairs(count * count);
    for (std::int64_t trial = 0; trial < trials; ++trial) {
      const RandomStream random(3, RandomStream::Use::shuffling, trial);
      ++places[trial % count * count + permuted(trial % count, count, random)];
      ++pairs[permuted(0, count, random) * count + permuted(1, count, random)];
    }
    for (std::int64_t i = count; i-- > 0;) pairs.erase(pairs.begin() + i * (count + 1));
    for (const auto& counts : {places, pairs}) {
      const auto cells = static_cast<double>(counts.size());
      double spread = 0;
      for (const double found : counts) spread += std::pow(found - trials / cells, 2) / (trials / cells);
      EXPECT_LT(spread, cells + 5 * std::sqrt(2 * cells)) << count;
    }
  }
}

}  // namespace
}  // namespace neurtran::test
