#include "base/runs.hpp"

#include <set>
#include <tuple>

#include "support/harness.hpp"

namespace neurtran::test {
namespace {

/// A window, a tap of it, and the cell that the tap reads.
using Reads = std::multiset<std::tuple<std::int64_t, std::int64_t, std::int64_t>>;

Reads by_definition(const PlacedAxis& axis) {
  Reads reads;
  for (std::int64_t window = 0; window < axis.output; ++window) {
    for (std::int64_t tap = 0; tap < axis.kernel; ++tap) {
      const std::int64_t cell = window * axis.stride - axis.before + tap * axis.dilation;
      if (cell >= 0 && cell < axis.input) reads.emplace(window, tap, cell);
    }
  }
  return reads;
}

void expect_cover(const PlacedAxis& axis, Direction direction, bool even_divisors) {
  const bool forward = direction == Direction::forward;
  Reads reads;
  std::vector<int> visits(static_cast<std::size_t>(forward ? axis.output : axis.input));
  for (const auto& run : Runs(axis, direction, even_divisors)) {
    for (std::int64_t i = 0; i < run.count; ++i) {
      const std::int64_t target = run.first + i * run.step;
      ++visits.at(static_cast<std::size_t>(target));
      run.for_each_tap([&](std::int64_t first_source, std::int64_t number) {
        const std::int64_t source = first_source + i * run.advance;
        reads.emplace(forward ? target : source, number, forward ? source : target);
      });
    }
  }
  EXPECT_EQ(reads, by_definition(axis));
  EXPECT_EQ(visits, std::vector<int>(visits.size(), 1));
}

TEST(AxisRuns, CoverEachTargetOnceWithExactlyItsTaps) {
  Random random(5);
  for (int trial = 0; trial < 3000 && !HasFailure(); ++trial) {
    const WindowAxis window{random.between(1, 6), random.between(1, 6), random.between(1, 4), random.between(0, 9),
                            random.between(0, 9)};
    const Shape input{window.span() + random.between(0, 25) - std::min(window.before, window.span() - 1)};
    const PlacedAxis axis = place({{window}, Padding::given, random.one_in(2)}, input, 0)[0];
    SCOPED_TRACE(Text::of(Placement{axis}).str());
    expect_cover(axis, Direction::forward, false);
    expect_cover(axis, Direction::transposed, random.one_in(2));
  }
}

TEST(AxisRuns, AreFewOnALongAxis) {
  const PlacedAxis axis = place({{{3, 2, 1, 1, 1}}}, {std::int64_t{1} << 40}, 0)[0];
  EXPECT_EQ(Runs(axis, Direction::forward).size(), 2);
  EXPECT_LE(Runs(axis, Direction::transposed, true).size(), 5);
}

}  // namespace
}  // namespace neurtran::test
