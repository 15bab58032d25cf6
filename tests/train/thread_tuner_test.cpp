#include "train/thread_tuner.hpp"

#include <map>

#include "support/harness.hpp"

namespace neurtran::test {
namespace {

/// The share of 4,000 steps that run on `best` threads, on a made-up machine where a step takes `time(threads)`.
double share_on(int best, ThreadTuner& tuner, const std::function<double(double)>& time) {
  std::map<int, double> shares;
  for (int step = 0; step < 4000; ++step) {
    const int threads = tuner.limit(16);
    shares[threads] += 1.0 / 4000;
    tuner.note(16, time(threads), time(threads) * (step % 5 == 0 ? 9 : 1));
  }
  return shares[best];
}

TEST(ThreadTuner, SettlesOnTheFastestTeamAndFollowsAChange) {
  ThreadTuner tuner;
  EXPECT_GT(share_on(4, tuner, [](double threads) { return 1e-4 * (16 / threads + threads); }), 0.95);
  EXPECT_GT(share_on(1, tuner, [](double threads) { return 1e-4 * threads; }), 0.45);
  EXPECT_GT(share_on(16, tuner, [](double threads) { return 1e-3 / threads; }), 0.45);
  EXPECT_GT(share_on(16, tuner, [](double threads) { return 1e-3 / threads; }), 0.99);
  ThreadTuner patient;
  EXPECT_NEAR(share_on(16, patient, [](double threads) { return 1 / threads; }), 1, 1e-9);
}

}  // namespace
}  // namespace neurtran::test
