#include "base/crowding.hpp"

#include <gtest/gtest.h>

namespace neurtran::test {
namespace {

using std::chrono::milliseconds;

/// Teams on a clock of its own.
class SharedCores : public testing::Test {
 protected:
  void work(int duration, int lost) {
    crowding.note(now, now + milliseconds(duration), milliseconds(lost));
    now += milliseconds(duration);
  }
  [[nodiscard]] int team(int wanted = 16) const { return crowding.team_size(wanted, 16, now); }

  Crowding crowding;
  Crowding::Clock::time_point now{std::chrono::hours(1)};
};

TEST_F(SharedCores, ShortTurnsOfOthersChangeNothing) {
  for (int turn = 0; turn < 10; ++turn) {
    work(20, 15);
    work(20, 1);
    EXPECT_EQ(team(), 16);
  }
}

TEST_F(SharedCores, TeamsHalveUntilTheyHaveTheirCores) {
  for (const int expected : {8, 4, 2, 1}) {
    for (int step = 0; step < 10; ++step) work(3, 2);
    EXPECT_EQ(team(), expected);
    EXPECT_EQ(team(3), std::min(3, expected));
  }
}

TEST_F(SharedCores, AllThreadsAreTriedAgainAfterAtMostTwoSeconds) {
  for (int round = 0; round < 10; ++round) {
    work(20, 10);
    work(20, 10);
    const auto start = now;
    while (team() == 8) work(10, 0);
    EXPECT_EQ(team(), 16);
    EXPECT_EQ(now - start, milliseconds(std::min(250 << round, 2000)));
  }
}

}  // namespace
}  // namespace neurtran::test
