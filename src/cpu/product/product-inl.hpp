// How the microkernels end their sums. Highway includes this file once for each instruction set.
#if defined(NEURTRAN_CPU_PRODUCT_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef NEURTRAN_CPU_PRODUCT_INL
#undef NEURTRAN_CPU_PRODUCT_INL
#else
#define NEURTRAN_CPU_PRODUCT_INL
#endif

#include "cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace neurtran::cpu::HWY_NAMESPACE {

/// What is added to the sums of up to `count` columns from `column` on. It is never -0, so a result does not show the
/// sign of a zero sum, which is all that leaving out zero terms can change.
template <class D>
HWY_INLINE hn::Vec<D> load_bias(D d, const void* bias, std::int64_t column, std::int64_t count) {
  if (bias == nullptr) return hn::Zero(d);
  return hn::Add(load_up_to(d, static_cast<const hn::TFromD<D>*>(bias) + column, count), hn::Zero(d));
}

}  // namespace neurtran::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
