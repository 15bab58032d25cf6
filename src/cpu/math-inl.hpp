// Highway's elementary functions, extended to every argument, NaN and the infinities included.
#if defined(NEURTRAN_CPU_MATH_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef NEURTRAN_CPU_MATH_INL
#undef NEURTRAN_CPU_MATH_INL
#else
#define NEURTRAN_CPU_MATH_INL
#endif

#include <hwy/contrib/math/math-inl.h>

#include <cmath>

#include "cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace neurtran::cpu::HWY_NAMESPACE {

/// `x` within `limit` of zero; zero for a NaN.
template <class D>
HWY_INLINE hn::Vec<D> bounded(D d, hn::Vec<D> x, hn::TFromD<D> limit) {
  return hn::Min(hn::Max(hn::IfThenZeroElse(hn::IsNaN(x), x), hn::Set(d, -limit)), hn::Set(d, limit));
}

template <class D>
HWY_INLINE hn::Vec<D> exp(D d, hn::Vec<D> x) {
  // At the limit the result has already overflowed or underflowed.
  const hn::TFromD<D> limit = sizeof(limit) == 4 ? 105 : 750;
  return hn::IfThenElse(hn::IsNaN(x), x, hn::Exp(d, bounded(d, x, limit)));
}

/// For a positive, finite argument or a NaN.
template <class D>
HWY_INLINE hn::Vec<D> log(D d, hn::Vec<D> x) {
  return hn::IfThenElse(hn::IsNaN(x), x, hn::Log(d, x));
}

/// For an `x` that is not negative. Zero gives zero for a negative exponent too, which is what gradients need there.
template <class D>
HWY_INLINE hn::Vec<D> power(D d, hn::Vec<D> x, hn::TFromD<D> exponent) {
  using T = hn::TFromD<D>;
  constexpr T most_multiplied = 64;
  const auto one = hn::Set(d, 1);
  if (exponent == 0) return one;
  const T size = std::abs(exponent);
  auto result = x;
  if (size == T{0.5}) {
    result = hn::Sqrt(x);
  } else if (size <= most_multiplied && static_cast<T>(static_cast<int>(size)) == size) {
    auto square = x;
    for (int left = static_cast<int>(size) - 1; left > 0; left /= 2, square = hn::Mul(square, square)) {
      if (left % 2 == 1) result = hn::Mul(result, square);
    }
  } else {
    const auto is_ordinary = hn::And(hn::Gt(x, hn::Zero(d)), hn::IsFinite(x));
    const auto logarithm = hn::Log(d, hn::IfThenElse(is_ordinary, x, one));
    result = hn::IfThenElse(is_ordinary, exp(d, hn::Mul(logarithm, hn::Set(d, size))), x);
  }
  return exponent > 0 ? result : hn::IfThenZeroElse(hn::Eq(x, hn::Zero(d)), hn::Div(one, result));
}

/// `|x|^exponent` with the sign of `x`, and zero at zero.
template <class D>
HWY_INLINE hn::Vec<D> odd_power(D d, hn::Vec<D> x, hn::TFromD<D> exponent) {
  const auto signed_result = hn::CopySign(power(d, hn::Abs(x), exponent), x);
  return hn::IfThenElse(hn::Or(hn::Eq(x, hn::Zero(d)), hn::IsNaN(x)), x, signed_result);
}

template <class D>
HWY_INLINE hn::Vec<D> tanh(D d, hn::Vec<D> x) {
  return hn::IfThenElse(hn::IsNaN(x), x, hn::Tanh(d, bounded(d, x, 20)));
}

/// The exponent is never positive, so nothing overflows and the small tail keeps its relative accuracy.
template <class D>
HWY_INLINE hn::Vec<D> sigmoid(D d, hn::Vec<D> x) {
  const auto one = hn::Set(d, 1);
  const auto decay = exp(d, hn::Neg(hn::Abs(x)));
  return hn::Div(hn::IfThenElse(hn::Lt(x, hn::Zero(d)), decay, one), hn::Add(one, decay));
}

}  // namespace neurtran::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
