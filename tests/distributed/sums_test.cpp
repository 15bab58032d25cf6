#include <algorithm>
#include <cmath>

#include "distributed/exact_sums.hpp"
#include "support/ranks.hpp"
#include "train/distributed/block_tree.hpp"

namespace neurtran::test {
namespace {

double exact_sum(std::initializer_list<double> terms) {
  ExactSum sum;
  for (const double term : terms) sum.add(term);
  return sum.value();
}

TEST(ExactSum, KeepsWhatAPlainSumLoses) {
  EXPECT_EQ(exact_sum({1e16, 1, -1e16, 0x1p-40}), 1 + 0x1p-40);
  EXPECT_EQ(exact_sum({1e308, 1e308, -1e308}), 1e308);
  EXPECT_EQ(exact_sum({5e-324, 5e-324}), 1e-323);
  EXPECT_EQ(exact_sum({}), 0);
  EXPECT_EQ(exact_sum({1, -inf, 2}), -inf);
  EXPECT_TRUE(std::isnan(exact_sum({inf, 1, -inf})));
  EXPECT_TRUE(std::isnan(exact_sum({nan, 1})));
}

TEST(ExactSum, DoesNotDependOnTheOrderOrTheRanks) {
  Random random(1);
  Tensor terms = random.tensor({500});
  for (double& term : terms.values) term = std::ldexp(term, static_cast<int>(random.between(-200, 200)));
  const double expected = exact_sum_of(view(terms)).value();
  std::ranges::sort(terms.values);
  on_ranks(5, [&](int rank, const std::shared_ptr<Communicator>& ranks) {
    ExactSum sum;
    for (const double term : std::span(terms.values).subspan(100 * static_cast<std::size_t>(rank), 100)) sum.add(term);
    ExactSum::join({&sum, 1}, Ranks(ranks));
    EXPECT_EQ(sum.value(), expected);
  });
}

/// The tree by its definition: the left branch is the largest power of two that leaves a right one.
double tree_sum(const Tensor& terms, Range blocks, std::int64_t column) {
  if (blocks.size() == 1) return terms[{blocks.begin, column}];
  const std::int64_t middle = blocks.begin + static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(blocks.size()) / 2);
  return tree_sum(terms, {blocks.begin, middle}, column) + tree_sum(terms, {middle, blocks.end}, column);
}

TEST(BlockTree, AddsInOneOrderOnAnyNumberOfRanks) {
  Random random(2);
  for (const auto& [count, blocks, length] : std::vector<std::array<std::int64_t, 3>>{
           {1, 7, 8}, {2, 1, 8}, {3, 13, 5000}, {6, 4, 9000}, {17, 50, 6000}, {35, 41, 16}}) {
    Tensor terms = random.tensor({blocks, length});
    for (double& term : terms.values) term = std::exp(9 * term);
    Tensor expected({length});
    for (std::int64_t i = 0; i < length; ++i) expected.values[i] = tree_sum(terms, {0, blocks}, i);
    const SumLayout layout{{{float64, {0, 8 * length}}}, 8 * length};
    on_ranks(count, [&, all = blocks](int rank, const std::shared_ptr<Communicator>& ranks) {
      std::vector<Subtree> own;
      const Range mine = Share{rank, ranks->size()}.of(all);
      for (std::int64_t block = mine.begin; block < mine.end; ++block)
        own.push_back({{block, block + 1}, reinterpret_cast<std::byte*>(&terms[{block, 0}])});
      BlockTree tree;
      const Ranks group(ranks);
      MemorySpace::Scratch scratch;
      MemorySpace space(nullptr, group, scratch);
      tree.start(own, all, layout, space);
      const auto* const total = reinterpret_cast<const double*>(tree.finish(space));
      EXPECT_TRUE(std::equal(expected.values.begin(), expected.values.end(), total)) << ranks->size() << " ranks";
    });
  }
}

}  // namespace
}  // namespace neurtran::test
