// Small whole powers and their roots, which norms mostly ask for, at a fraction of the cost of a logarithm and an
// exponential. Highway includes this file once for each instruction set.
#if defined(NEURTRAN_CPU_POOL_POWERS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef NEURTRAN_CPU_POOL_POWERS_INL
#undef NEURTRAN_CPU_POOL_POWERS_INL
#else
#define NEURTRAN_CPU_POOL_POWERS_INL
#endif

#include <limits>

#include "cpu/math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace neurtran::cpu::HWY_NAMESPACE {

/// The exponent if it is a whole number from 1 to 8, and otherwise 0.
inline int as_small_power(double exponent) {
  return exponent >= 1 && exponent <= 8 && static_cast<int>(exponent) == exponent ? static_cast<int>(exponent) : 0;
}

/// One copy of `power`, for the cases that are rare or slow anyway.
template <class D>
HWY_NOINLINE hn::Vec<D> any_power(D d, hn::Vec<D> x, hn::TFromD<D> exponent) {
  return power(d, x, exponent);
}

/// Multiplies each of `products` by its factor so many times.
template <class V, int count>
HWY_INLINE void multiply_often(V (&products)[count], const V (&factors)[count], int times) {
#pragma GCC unroll 1
  for (; times > 0; --times) {
#pragma GCC unroll 4
    for (int i = 0; i < count; ++i) products[i] = hn::Mul(products[i], factors[i]);
  }
}

/// Replaces each float64 `x`, which is not negative, by `x^(1/p)`; or if not `times_x`, by that over `x`. Zero stays.
///
/// The bits of a number are roughly its logarithm, which gives `x^(-1/p)` to 4%. Three steps of third order finish it.
template <bool times_x, class D, int count>
HWY_INLINE void take_roots(D d, hn::Vec<D> (&x)[count], int p) {
  using V = hn::Vec<D>;
  const hn::RebindToUnsigned<D> bits;
  const double share = 1.0 / p;
  const V whole = hn::Set(d, 0x1p52);  // Its last bits count in ones.
  const V offset = hn::Set(d, 0x1p52 + (0x1p52 * share) + ((1 + share) * (1023 - 0.045) * 0x1p40));
  V y[count];
  V products[count];
#pragma GCC unroll 4
  for (int i = 0; i < count; ++i) {
    const V logarithm = hn::Or(hn::BitCast(d, hn::ShiftRight<12>(hn::BitCast(bits, x[i]))), whole);
    y[i] = hn::BitCast(d, hn::ShiftLeft<12>(hn::BitCast(bits, hn::MulAdd(logarithm, hn::Set(d, -share), offset))));
  }
#pragma GCC unroll 1
  for (int step = 0; step < 3; ++step) {
#pragma GCC unroll 4
    for (int i = 0; i < count; ++i) products[i] = x[i];
    multiply_often(products, y, p - 1);
#pragma GCC unroll 4
    for (int i = 0; i < count; ++i) {
      const V error = hn::NegMulAdd(products[i], y[i], hn::Set(d, 1));
      const V series = hn::MulAdd(error, hn::Set(d, share * (share + 1) / 2), hn::Set(d, share));
      y[i] = hn::MulAdd(hn::Mul(y[i], error), series, y[i]);
    }
  }
#pragma GCC unroll 4
  for (int i = 0; i < count; ++i) products[i] = times_x ? x[i] : hn::Set(d, 1);
  multiply_often(products, y, p - 1);
#pragma GCC unroll 4
  for (int i = 0; i < count; ++i) {
    const auto is_zero = hn::Eq(x[i], hn::Zero(d));
    const auto is_normal = hn::And(hn::Ge(x[i], hn::Set(d, std::numeric_limits<double>::min())), hn::IsFinite(x[i]));
    V root = hn::IfThenZeroElse(is_zero, products[i]);
    if (HWY_UNLIKELY(!hn::AllTrue(d, hn::Or(is_normal, is_zero))))
      root = hn::IfThenElse(is_normal, root, any_power(d, x[i], times_x ? share : share - 1));
    x[i] = root;
  }
}

}  // namespace neurtran::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
