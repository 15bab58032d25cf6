// Elementary functions, within a few units in the last place for every argument, NaN and the infinities included.
#if defined(NEURTRAN_CPU_MATH_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef NEURTRAN_CPU_MATH_INL
#undef NEURTRAN_CPU_MATH_INL
#else
#define NEURTRAN_CPU_MATH_INL
#endif

#include <hwy/contrib/math/math-inl.h>

#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "cpu/erf_pieces.hpp"
#include "cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace neurtran::cpu::HWY_NAMESPACE {

template <class D>
inline constexpr bool is_single = sizeof(hn::TFromD<D>) == 4;

/// The coefficients start with the constant one. The even and the odd terms are two chains, which overlap in time.
template <class D, std::size_t count>
HWY_INLINE hn::Vec<D> polynomial(D d, hn::Vec<D> x, const std::array<hn::TFromD<D>, count>& coefficients) {
  const auto square = hn::Mul(x, x);
  auto even = hn::Set(d, coefficients[(count - 1) / 2 * 2]);
  auto odd = hn::Set(d, coefficients[count / 2 * 2 - 1]);
#pragma GCC unroll 16
  for (std::size_t left = count - 2; left > 0; --left) {
    auto& chain = left % 2 == 1 ? even : odd;
    chain = hn::MulAdd(chain, square, hn::Set(d, coefficients[left - 1]));
  }
  return hn::MulAdd(x, odd, even);
}

/// These two keep a NaN. So do x86's own instructions, if it is their second operand.
template <class D>
HWY_INLINE hn::Vec<D> at_most(D d, hn::Vec<D> x, hn::TFromD<D> limit) {
  if constexpr (HWY_ARCH_X86 && lanes_of<D> > 1 && HWY_TARGET != HWY_EMU128) return hn::Min(hn::Set(d, limit), x);
  return hn::IfThenElse(hn::Gt(x, hn::Set(d, limit)), hn::Set(d, limit), x);
}

template <class D>
HWY_INLINE hn::Vec<D> at_least(D d, hn::Vec<D> x, hn::TFromD<D> limit) {
  if constexpr (HWY_ARCH_X86 && lanes_of<D> > 1 && HWY_TARGET != HWY_EMU128) return hn::Max(hn::Set(d, limit), x);
  return hn::IfThenElse(hn::Lt(x, hn::Set(d, limit)), hn::Set(d, limit), x);
}

/// `exp(x)` as `2^n * (1 + fraction)`, for an `x` of at most a few hundred either way.
template <class D>
class Exponential {
 public:
  using T = hn::TFromD<D>;
  using V = hn::Vec<D>;

  HWY_INLINE Exponential(D d, V x) : shifted_(hn::MulAdd(x, hn::Set(d, std::numbers::log2e_v<T>), hn::Set(d, shift))) {
    // The first part of log(2) is so short that its product is exact.
    const V n = hn::Sub(shifted_, hn::Set(d, shift));
    // NOLINTNEXTLINE(modernize-use-std-numbers)
    const V high = hn::Set(d, static_cast<T>(is_single<D> ? 0x1.62e4p-1 : 0x1.62e42fee00p-1));
    const V low = hn::Set(d, static_cast<T>(is_single<D> ? 1.4286068203094173e-06 : 1.9082149292705877e-10));
    const V rest = hn::NegMulAdd(n, low, hn::NegMulAdd(n, high, x));
    fraction_ = hn::MulAdd(polynomial(d, rest, coefficients()), hn::Mul(rest, rest), rest);
  }

  /// The scale comes in two halves, so that the result overflows and underflows where it should.
  [[nodiscard]] HWY_INLINE V value(D d) const {
#if HWY_TARGET == HWY_AVX3  // It has an instruction for that.
    const V mantissa = hn::Add(fraction_, hn::Set(d, 1));
    const V n = hn::Sub(shifted_, hn::Set(d, shift));
    if constexpr (sizeof(V) == 64 && is_single<D>) return V{_mm512_scalef_ps(mantissa.raw, n.raw)};
    if constexpr (sizeof(V) == 64 && !is_single<D>) return V{_mm512_scalef_pd(mantissa.raw, n.raw)};
#endif
    const V half = hn::MulAdd(hn::Sub(shifted_, hn::Set(d, shift)), hn::Set(d, T{0.5}), hn::Set(d, shift));
    const V first = power_of_two(d, half);
    return hn::Mul(hn::MulAdd(fraction_, first, first),
                   power_of_two(d, hn::Add(hn::Sub(shifted_, half), hn::Set(d, shift))));
  }

  /// `exp(x) + addend`, if `2^n` is a normal number.
  [[nodiscard]] HWY_INLINE V plus(D d, T addend) const {
    const V scale = power_of_two(d, shifted_);
    return hn::MulAdd(fraction_, scale, hn::Add(scale, hn::Set(d, addend)));
  }

  static constexpr int fraction_bits = std::numeric_limits<T>::digits - 1;

  /// Adding this rounds to a whole number, and leaves it in the lowest bits with an exponent's bias.
  static constexpr T shift =
      static_cast<T>((std::int64_t{3} << (fraction_bits - 1)) + std::numeric_limits<T>::max_exponent - 1);

  static HWY_INLINE V power_of_two(D d, V shifted) {
    return hn::BitCast(d, hn::ShiftLeft<fraction_bits>(hn::BitCast(hn::RebindToUnsigned<D>(), shifted)));
  }

 private:
  /// A minimax fit to `(exp(r) - 1 - r) / r^2` within `log(2) / 2` of zero, for the relative error of `exp(r) - 1`.
  static constexpr auto coefficients() {
    if constexpr (is_single<D>) {
      return std::array{0.5F, 0.16666543F, 0.041666288F, 0.008366491F, 0.0013946001F};
    } else {
      return std::array{0.5000000000000006,     0.16666666666666682,    0.04166666666657751,    0.008333333333317112,
                        0.001388888893138055,   0.00019841269897507668, 2.4801505441872677e-05, 2.75572329170443e-06,
                        2.7625986598252916e-07, 2.511289780720742e-08};
    }
  }

  V shifted_;
  V fraction_;
};

template <class D>
HWY_INLINE hn::Vec<D> exp(D d, hn::Vec<D> x) {
  // At the limit the result has already overflowed or underflowed.
  const hn::TFromD<D> limit = is_single<D> ? 105 : 750;
  return Exponential<D>(d, at_least(d, at_most(d, x, limit), -limit)).value(d);
}

template <class D>
HWY_INLINE hn::Vec<D> expm1(D d, hn::Vec<D> x) {
  const hn::TFromD<D> large = 50;  // Beyond it the smaller term is lost.
  const Exponential<D> parts(d, at_least(d, at_most(d, x, is_single<D> ? 105 : 750), -large));
  return hn::CopySign(hn::IfThenElse(hn::Gt(x, hn::Set(d, large)), parts.value(d), parts.plus(d, -1)), x);
}

template <class D>
HWY_INLINE hn::Vec<D> log(D d, hn::Vec<D> x) {
  using Limits = std::numeric_limits<hn::TFromD<D>>;
  const auto is_ordinary = hn::And(hn::Gt(x, hn::Zero(d)), hn::IsFinite(x));
  const auto special = hn::IfThenElse(hn::Eq(x, hn::Zero(d)), hn::Set(d, -Limits::infinity()),
                                      hn::IfThenElse(hn::Lt(x, hn::Zero(d)), hn::Set(d, Limits::quiet_NaN()), x));
  return hn::IfThenElse(is_ordinary, hn::Log(d, hn::IfThenElse(is_ordinary, x, hn::Set(d, 1))), special);
}

/// The logarithm of the rounded sum, and the first-order effect of what rounding lost.
template <class D>
HWY_INLINE hn::Vec<D> log1p(D d, hn::Vec<D> x) {
  const auto sum = hn::Add(x, hn::Set(d, 1));
  const auto rough = log(d, sum);
  const auto lost = hn::Div(hn::Sub(x, hn::Sub(sum, hn::Set(d, 1))), sum);
  return hn::CopySign(hn::Add(rough, hn::IfThenElseZero(hn::IsFinite(rough), lost)), x);
}

/// A vector holds a whole row of the coefficients, from which each lane picks its own.
template <class D, class T, std::size_t terms, std::size_t pieces>
HWY_INLINE hn::Vec<D> piecewise_erf(D d, hn::Vec<D> x, const ErfPieces<T, terms, pieces>& fits) {
  const hn::RebindToSigned<D> integers;
  const auto shift = hn::Set(d, static_cast<T>(std::int64_t{3} << (Exponential<D>::fraction_bits - 1)));
  const auto size = at_most(d, hn::Abs(x), (pieces - 1) * fits.spacing);
  const auto shifted = hn::MulAdd(size, hn::Set(d, 1 / fits.spacing), shift);
  const auto rest = hn::NegMulAdd(hn::Sub(shifted, shift), hn::Set(d, fits.spacing), size);
  const auto piece = hn::IndicesFromVec(d, hn::And(hn::BitCast(integers, shifted), hn::Set(integers, pieces - 1)));
  const auto coefficient = [&](std::size_t power) HWY_ATTR __attribute__((always_inline)) {
    return hn::TableLookupLanes(hn::Load(d, fits.coefficients[power].data()), piece);
  };
  auto sum = coefficient(terms - 1);
#pragma GCC unroll 16
  for (std::size_t power = terms - 2; power > 0; --power) sum = hn::MulAdd(sum, rest, coefficient(power));
  return hn::CopySignToAbs(hn::Add(hn::MulAdd(sum, rest, rest), coefficient(0)), x);
}

/// Minimax fits for the absolute error of `erf(x) / x` below 1, as a polynomial in `x^2`, and beyond that of `erf(x)`,
/// with `log(erfc(x))` as a polynomial in `x - 1`.
template <class D>
HWY_INLINE hn::Vec<D> erf(D d, hn::Vec<D> x) {
  if constexpr (is_single<D> && lanes_of<D> == 16) return piecewise_erf(d, x, erf_in_16_floats);
  if constexpr (is_single<D> && lanes_of<D> == 8) return piecewise_erf(d, x, erf_in_8_floats);
  if constexpr (!is_single<D> && lanes_of<D> == 8) return piecewise_erf(d, x, erf_in_8_doubles);
  const auto one = hn::Set(d, 1);
  const auto size = at_most(d, hn::Abs(x), is_single<D> ? 4 : 6);
  auto near = hn::Mul(size, size);
  auto far = hn::Sub(size, one);
  if constexpr (is_single<D>) {
    near = polynomial(
        d, near,
        std::array{0.12837917F, -0.37612626F, 0.112836F, -0.026854439F, 0.005189524F, -0.0008020742F, 7.8887875e-05F});
    far = polynomial(d, far,
                     std::array{-1.8496056F, -2.6389585F, -0.84322816F, -0.041022662F, 0.00902287F, -0.0011494404F});
  } else {
    near = polynomial(
        d, near,
        std::array{0.12837916709551256, -0.3761263890318355, 0.11283791670945245, -0.026866170643275074,
                   0.0052239776074145886, -0.0008548325989293626, 0.00012055295309051636, -1.4924744454254107e-05,
                   1.6447515218728398e-06, -1.6209157920270526e-07, 1.3722901766490285e-08, -7.801055480396962e-10});
    far = polynomial(
        d, far,
        std::array{-1.8496055099332482, -2.6389675142347757, -0.8431072563594161, -0.04156109802500983,
                   0.01003382517839144, -0.001977901211341688, 0.0002373164172932958, 2.629637339047723e-05,
                   -2.7199059604884588e-05, 9.671493950664302e-06, -2.1320543463479765e-06, 2.0489372454289922e-07,
                   5.796919982928095e-08, -3.337555525581018e-08, 8.514738050992321e-09, -1.3184228464570514e-09,
                   1.1925847775873295e-10, -4.862055380451996e-12});
  }
  return hn::CopySign(
      hn::IfThenElse(hn::Lt(size, one), hn::MulAdd(near, size, size), Exponential<D>(d, far).plus(d, -1)), x);
}

/// `function` of each pair of lanes.
template <class D, class Scalar>
HWY_INLINE hn::Vec<D> by_lanes(D d, hn::Vec<D> a, hn::Vec<D> b, Scalar function) {
  HWY_ALIGN hn::TFromD<D> first[lanes_of<D>];
  HWY_ALIGN hn::TFromD<D> second[lanes_of<D>];
  hn::Store(a, d, first);
  hn::Store(b, d, second);
#pragma GCC unroll 1
  for (std::int64_t i = 0; i < lanes_of<D>; ++i) first[i] = function(first[i], second[i]);
  return hn::Load(d, first);
}

/// The sine or the cosine. The C library takes the arguments that are too large for a short reduction.
template <bool is_sine, class D>
HWY_INLINE hn::Vec<D> wave(D d, hn::Vec<D> x) {
  using T = hn::TFromD<D>;
  constexpr T limit = is_single<D> ? 200 : 30000;
  const auto is_small = hn::Lt(hn::Abs(x), hn::Set(d, limit));
  const auto small = hn::IfThenElseZero(is_small, x);
  const auto result = is_sine ? hn::IfThenElse(hn::Eq(x, hn::Zero(d)), x, hn::Sin(d, small)) : hn::Cos(d, small);
  if (hn::AllTrue(d, is_small)) return result;
  return by_lanes(d, x, result, [](T angle, T known) {
    return std::abs(angle) < limit ? known : is_sine ? std::sin(angle) : std::cos(angle);
  });
}

/// The angle within the first octant, and then its reflections.
template <class D>
HWY_INLINE hn::Vec<D> atan2(D d, hn::Vec<D> y, hn::Vec<D> x) {
  constexpr auto pi = std::numbers::pi_v<hn::TFromD<D>>;
  const auto one = hn::Set(d, 1);
  const auto height = hn::AndNot(hn::SignBit(d), y);
  const auto width = hn::AndNot(hn::SignBit(d), x);
  const auto is_steep = hn::Gt(height, width);
  // Two zeros give the slope 0, and two infinities 1.
  const auto slope =
      hn::IfThenElse(hn::Eq(height, width), hn::IfThenZeroElse(hn::Eq(width, hn::Zero(d)), one),
                     hn::Div(hn::IfThenElse(is_steep, width, height), hn::IfThenElse(is_steep, height, width)));
  auto angle = hn::Atan(d, slope);
  angle = hn::IfThenElse(is_steep, hn::Sub(hn::Set(d, pi / 2), angle), angle);
  angle = hn::IfThenElse(hn::Lt(hn::CopySignToAbs(one, x), hn::Zero(d)), hn::Sub(hn::Set(d, pi), angle), angle);
  return hn::CopySign(angle, y);
}

/// A square and a first power, which is its derivative, are too common to leave to the C library.
template <class D>
HWY_INLINE hn::Vec<D> general_power(D d, hn::Vec<D> x, hn::Vec<D> exponent) {
  using T = hn::TFromD<D>;
  if (hn::AllTrue(d, hn::Eq(exponent, hn::Set(d, 2)))) return hn::Mul(x, x);
  if (hn::AllTrue(d, hn::Eq(exponent, hn::Set(d, 1)))) return x;
  return by_lanes(d, x, exponent, [](T a, T b) { return b == 2 ? a * a : std::pow(a, b); });
}

/// Where its operands are equal or one is a NaN, x86's instruction gives the second, so both orders show either one.
template <class D>
inline constexpr bool has_x86_extrema = HWY_ARCH_X86 && lanes_of<D> > 1 && HWY_TARGET != HWY_EMU128;

template <class D>
HWY_INLINE hn::Vec<D> minimum(D /*d*/, hn::Vec<D> a, hn::Vec<D> b) {
  if constexpr (has_x86_extrema<D>) return hn::Or(hn::Min(a, b), hn::Min(b, a));
  const auto lesser = hn::IfThenElse(hn::Or(hn::Lt(a, b), hn::IsNaN(a)), a, b);
  return hn::IfThenElse(hn::Eq(a, b), hn::Or(a, b), lesser);
}

template <class D>
HWY_INLINE hn::Vec<D> maximum(D d, hn::Vec<D> a, hn::Vec<D> b) {
  if constexpr (has_x86_extrema<D>) {
    const auto one = hn::Max(a, b);
    const auto other = hn::Max(b, a);
    return hn::Xor(hn::Or(one, other), hn::And(hn::Xor(one, other), hn::SignBit(d)));
  }
  const auto greater = hn::IfThenElse(hn::Or(hn::Gt(a, b), hn::IsNaN(a)), a, b);
  return hn::IfThenElse(hn::Eq(a, b), hn::And(a, b), greater);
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

/// With `x = n log(2) / 2 + r`, the addition theorem joins `(2^n - 1) / (2^n + 1)` with a convergent of Lambert's
/// continued fraction for `tanh(r)`. One division serves both.
template <class D>
HWY_INLINE hn::Vec<D> tanh(D d, hn::Vec<D> x) {
  using T = hn::TFromD<D>;
  const auto number = [&](double value) HWY_ATTR { return hn::Set(d, static_cast<T>(value)); };
  const auto size = at_most(d, hn::Abs(x), 20);
  const auto shifted = hn::MulAdd(size, number(2 * std::numbers::log2e), number(Exponential<D>::shift));
  const auto rest = hn::NegMulAdd(hn::Sub(shifted, number(Exponential<D>::shift)), number(std::numbers::ln2 / 2), size);
  const auto square = hn::Mul(rest, rest);
  auto odd = number(1.0 / 15);
  auto even = number(2.0 / 5);
  if constexpr (!is_single<D>) {
    odd = hn::MulAdd(square, number(21.0 / 10395), number(1260.0 / 10395));
    even = hn::MulAdd(square, hn::MulAdd(square, number(1.0 / 10395), number(210.0 / 10395)), number(4725.0 / 10395));
  }
  odd = hn::MulAdd(hn::Mul(odd, rest), square, rest);
  even = hn::MulAdd(even, square, number(1));
  const auto power = Exponential<D>::power_of_two(d, shifted);
  const auto numerator = hn::MulAdd(hn::Add(power, number(1)), odd, hn::Mul(hn::Sub(power, number(1)), even));
  const auto gap = hn::Sub(even, odd);
  return hn::CopySignToAbs(hn::Div(numerator, hn::Add(numerator, hn::Add(gap, gap))), x);
}

/// `exp(-|x|)`.
template <class D>
HWY_INLINE hn::Vec<D> decay(D d, hn::Vec<D> x) {
  return Exponential<D>(d, at_least(d, hn::Or(x, hn::SignBit(d)), is_single<D> ? -105 : -750)).value(d);
}

/// The exponent is never positive, so nothing overflows and the small tail keeps its relative accuracy.
template <class D>
HWY_INLINE hn::Vec<D> sigmoid(D d, hn::Vec<D> x) {
  const auto one = hn::Set(d, 1);
  const auto small = decay(d, x);
  return hn::Div(hn::IfThenElse(hn::Lt(x, hn::Zero(d)), small, one), hn::Add(one, small));
}

template <class D>
HWY_INLINE hn::Vec<D> softplus(D d, hn::Vec<D> x) {
  return hn::Add(relu(d, x), log1p(d, decay(d, x)));
}

}  // namespace neurtran::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
