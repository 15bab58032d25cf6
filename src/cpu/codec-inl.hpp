// Vectors of real numbers, stored as any pooling type. Highway includes this file once for each instruction set.
#if defined(NEURTRAN_CPU_CODEC_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef NEURTRAN_CPU_CODEC_INL
#undef NEURTRAN_CPU_CODEC_INL
#else
#define NEURTRAN_CPU_CODEC_INL
#endif

#include <limits>

#include "base/half.hpp"
#include "cpu/convert.hpp"
#include "cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace neurtran::cpu::HWY_NAMESPACE {

/// Highway 1.0.3 converts float16 wrongly where the CPU has no instructions for it.
inline constexpr bool has_float16 =
    HWY_MAX_BYTES >= 32 || (HWY_ARCH_ARM_A64 && HWY_MAX_BYTES == 16 && HWY_TARGET != HWY_EMU128);

/// Between float, double and int32 lanes.
template <class D, class V>
HWY_INLINE hn::Vec<D> resized(D d, V v) {
  if constexpr (std::is_same_v<hn::Vec<D>, V>) {
    return v;
  } else if constexpr (sizeof(hn::TFromD<D>) == 8) {
    return hn::PromoteTo(d, v);
  } else if constexpr (sizeof(hn::TFromV<V>) == 8 && (HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128)) {
    // Highway's emulation would make the infinities finite.
    HWY_ALIGN double wide[lanes_of<D>];
    HWY_ALIGN hn::TFromD<D> narrow[lanes_of<D>];
    hn::Store(v, hn::Rebind<double, D>(), wide);
    for (std::int64_t i = 0; i < lanes_of<D>; ++i) narrow[i] = static_cast<hn::TFromD<D>>(wide[i]);
    return hn::Load(d, narrow);
  } else if constexpr (sizeof(hn::TFromV<V>) == 8) {
    return hn::DemoteTo(d, v);
  } else {
    return hn::ConvertTo(d, v);
  }
}

/// Reads and writes a vector of `D` as consecutive elements of the type `Stored`.
template <class D, class Stored>
class Codec {
 public:
  using T = hn::TFromD<D>;
  using V = hn::Vec<D>;

  explicit Codec(const Coding& coding)
      : zero_point_(hn::Set(D(), static_cast<T>(std::is_integral_v<T> ? 0 : coding.zero_point))),
        factor_(hn::Set(D(), static_cast<T>(std::is_integral_v<T> ? 1 : coding.factor))) {}

  [[nodiscard]] HWY_INLINE V load(const Stored* from) const {
    if constexpr (std::is_same_v<Stored, T>) {
      return hn::LoadU(D(), from);
    } else if constexpr (std::is_integral_v<Stored>) {
      return hn::Sub(resized(D(), hn::PromoteTo(Integers(), hn::LoadU(Narrow<Stored>(), from))), zero_point_);
    } else if constexpr (std::is_floating_point_v<Stored>) {
      return resized(D(), hn::LoadU(Narrow<Stored>(), from));
    } else if constexpr (std::is_same_v<Stored, BFloat16>) {
      const auto bits = hn::PromoteTo(Integers(), hn::LoadU(Narrow<std::uint16_t>(), &from->bits));
      return resized(D(), hn::BitCast(Floats(), hn::ShiftLeft<16>(bits)));
    } else if constexpr (has_float16) {
      const auto halves = hn::LoadU(Narrow<hwy::float16_t>(), reinterpret_cast<const hwy::float16_t*>(from));
      return resized(D(), hn::PromoteTo(Floats(), halves));
    } else {
      HWY_ALIGN T lanes[lanes_of<D>];
      for (std::int64_t i = 0; i < lanes_of<D>; ++i) lanes[i] = static_cast<T>(from[i]);
      return hn::Load(D(), lanes);
    }
  }

  HWY_INLINE void store(V v, Stored* to) const {
    if constexpr (std::is_same_v<Stored, T>) {
      hn::StoreU(v, D(), to);
    } else if constexpr (std::is_integral_v<Stored>) {
      // Adding 1.5 / epsilon pushes the fraction out of the mantissa, which rounds it.
      const V rounder = hn::Set(D(), T{1.5} / std::numeric_limits<T>::epsilon());
      const V bounded = hn::Min(hn::Max(hn::Mul(v, factor_), hn::Set(D(), -512)), hn::Set(D(), 512));
      const V whole = hn::Add(hn::Sub(hn::Add(bounded, rounder), rounder), zero_point_);
      hn::StoreU(hn::DemoteTo(Narrow<Stored>(), resized(Integers(), whole)), Narrow<Stored>(), to);
    } else if constexpr (std::is_floating_point_v<Stored>) {
      hn::StoreU(resized(Narrow<Stored>(), v), Narrow<Stored>(), to);
    } else if constexpr (std::is_same_v<Stored, BFloat16>) {
      hn::StoreU(rounded_to_bfloat16(resized(Floats(), v)), Narrow<std::uint16_t>(), &to->bits);
    } else if constexpr (has_float16) {
      const Narrow<hwy::float16_t> halves;
      hn::StoreU(hn::DemoteTo(halves, resized(Floats(), v)), halves, reinterpret_cast<hwy::float16_t*>(to));
    } else {
      HWY_ALIGN float lanes[lanes_of<D>];
      hn::Store(resized(Floats(), v), Floats(), lanes);
      for (std::int64_t i = 0; i < lanes_of<D>; ++i) to[i] = Stored(lanes[i]);
    }
  }

 private:
  template <class Lane>
  using Narrow = hn::Rebind<Lane, D>;
  using Floats = Narrow<float>;
  using Integers = Narrow<std::int32_t>;

  /// Highway 1.0.3 would truncate.
  template <class FloatVector>
  static HWY_INLINE auto rounded_to_bfloat16(FloatVector v) {
    const Narrow<std::uint32_t> d;
    const auto bits = hn::BitCast(d, v);
    const auto odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(d, 1));
    const auto rounded = hn::ShiftRight<16>(hn::Add(hn::Add(bits, odd), hn::Set(d, 0x7fff)));
    const auto kept = hn::IfThenElse(hn::RebindMask(d, hn::IsNaN(v)), hn::Set(d, 0x7fc0), rounded);
    return hn::DemoteTo(Narrow<std::uint16_t>(), hn::BitCast(Integers(), kept));
  }

  V zero_point_;
  V factor_;
};

}  // namespace neurtran::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
