// How the passes of a separable pooling join vectors. Highway includes this file once for each instruction set.
#if defined(NEURTRAN_CPU_POOL_JOINING_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef NEURTRAN_CPU_POOL_JOINING_INL
#undef NEURTRAN_CPU_POOL_JOINING_INL
#else
#define NEURTRAN_CPU_POOL_JOINING_INL
#endif

#include <limits>

#include "cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace neurtran::cpu::HWY_NAMESPACE {

enum class Join : std::uint8_t {
  sum,
  max,          ///< It loses NaNs.
  careful_max,  ///< It keeps them, and otherwise gives the same bits.
};

template <Join join, class D>
HWY_INLINE hn::Vec<D> neutral(D d) {
  return hn::Set(d, join == Join::sum ? 0 : -std::numeric_limits<hn::TFromD<D>>::infinity());
}

template <Join join, class V>
HWY_INLINE V joined(V earlier, V later) {
  if constexpr (join == Join::careful_max) {
    return hn::IfThenElse(hn::IsNaN(later), later,
                          hn::IfThenElse(hn::IsNaN(earlier), earlier, hn::Max(later, earlier)));
  } else {
    return join == Join::sum ? hn::Add(earlier, later) : hn::Max(later, earlier);
  }
}

/// Notices the NaNs that `Join::max` loses, on execution units that are otherwise idle. Two sums of products take
/// turns, so that neither waits for itself.
template <class D, Join join>
class NanProbe {
 public:
  HWY_INLINE NanProbe() : first_(hn::Set(D(), 1)), second_(first_) {}

  HWY_INLINE void see(hn::Vec<D> v) { see(v, v); }

  /// Here, infinities may raise a false alarm.
  HWY_INLINE void see(hn::Vec<D> a, hn::Vec<D> b) {
    if constexpr (join == Join::max) {
      const auto sum = hn::MulAdd(a, b, first_);
      first_ = second_;
      second_ = sum;
    }
  }

  [[nodiscard]] HWY_INLINE bool has_seen_nan() const {
    return join == Join::max && !hn::AllFalse(D(), hn::IsNaN(hn::Add(first_, second_)));
  }

 private:
  hn::Vec<D> first_;
  hn::Vec<D> second_;
};

}  // namespace neurtran::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
