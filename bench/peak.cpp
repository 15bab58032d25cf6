// The machine's peak: multiply-adds on registers alone.
#include <omp.h>

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "peak.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace peak::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// Gives the number of operations. The sums converge, so they never become subnormal or infinite.
double multiply_add(float* sink) {
  constexpr int chains = 12;
  constexpr int rounds = 1 << 20;
  const hn::ScalableTag<float> d;
  const auto half = hn::Set(d, 0.5F);
  hn::Vec<decltype(d)> sums[chains];  // NOLINT(modernize-avoid-c-arrays)
#pragma GCC unroll 12
  for (int i = 0; i < chains; ++i) sums[i] = hn::Set(d, *sink + static_cast<float>(i));
  for (int round = 0; round < rounds; ++round) {
#pragma GCC unroll 12
    for (auto& sum : sums) sum = hn::MulAdd(sum, half, half);
  }
#pragma GCC unroll 12
  for (const auto& sum : sums) *sink += hn::GetLane(hn::SumOfLanes(d, sum));
  return 2.0 * chains * rounds * static_cast<double>(hn::Lanes(d));
}

}  // namespace
}  // namespace peak::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace peak {

namespace {

HWY_EXPORT(multiply_add);

double on_this_thread() {
  float sink = 0;
  return HWY_DYNAMIC_DISPATCH(multiply_add)(&sink);
}

}  // namespace

/// Operations in float32 per second, on so many threads at once, in the best of some runs.
extern "C" __attribute__((visibility("default"))) double multiply_add_peak(int threads) {
  double best = 0;
  for (int run = 0; run < 100; ++run) {
    double operations = 0;
    const double start = omp_get_wtime();
#pragma omp parallel num_threads(threads) default(none) reduction(+ : operations)
    operations += on_this_thread();
    best = std::max(best, operations / (omp_get_wtime() - start));
  }
  return best;
}

}  // namespace peak
#endif
