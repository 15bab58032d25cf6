// Vector helpers that the kernels share. Highway includes this file once for each instruction set.
#if defined(NEURTRAN_CPU_VECTOR_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef NEURTRAN_CPU_VECTOR_INL
#undef NEURTRAN_CPU_VECTOR_INL
#else
#define NEURTRAN_CPU_VECTOR_INL
#endif

#include <hwy/highway.h>

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

HWY_BEFORE_NAMESPACE();
namespace neurtran::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// The number of lanes. It is a constant, since instruction sets with vectors of unknown length are not built.
template <class D>
inline constexpr auto lanes_of = static_cast<std::int64_t>(hn::MaxLanes(D()));

/// Whether these are the vectors of current CPUs, for which alone code for special cases is worth its size.
template <class D>
inline constexpr bool is_wide = lanes_of<D> * sizeof(hn::TFromD<D>) >= (HWY_ARCH_X86 ? 32 : 16);

// Without safe masked loads and stores, as with AVX2 and NEON, the next two go by halves. Those stay in registers: a
// vector that is put together in memory cannot be loaded until all the stores are done.

/// Reads `count` elements, and nothing beyond them. The other lanes get `filler`.
template <class D>
HWY_INLINE hn::Vec<D> load_first(D d, const hn::TFromD<D>* from, std::int64_t count, hn::TFromD<D> filler = 0) {
  if constexpr (lanes_of<D> == 1) {
    return count > 0 ? hn::LoadU(d, from) : hn::Set(d, filler);
  } else {
#if HWY_MEM_OPS_MIGHT_FAULT && HWY_TARGET != HWY_SCALAR
    const hn::Half<D> half;
    const std::int64_t whole = count >= lanes_of<D> / 2 ? lanes_of<D> / 2 : 0;
    const auto rest = load_first(half, from + whole, count - whole, filler);
    return whole > 0 ? hn::Combine(d, rest, hn::LoadU(half, from)) : hn::Combine(d, hn::Set(half, filler), rest);
#else
    const auto wanted = hn::FirstN(d, static_cast<std::size_t>(count));
    const auto loaded = hn::MaskedLoad(wanted, d, from);
    return filler == 0 ? loaded : hn::IfThenElse(wanted, loaded, hn::Set(d, filler));
#endif
  }
}

/// Writes `count` elements, and does not touch what lies beyond them, which another thread may own.
template <class D>
HWY_INLINE void store_first(hn::Vec<D> v, D d, hn::TFromD<D>* to, std::int64_t count) {
  if constexpr (lanes_of<D> == 1) {
    if (count > 0) hn::StoreU(v, d, to);
  } else {
#if HWY_MEM_OPS_MIGHT_FAULT && HWY_TARGET != HWY_SCALAR
    const hn::Half<D> half;
    auto rest = hn::LowerHalf(half, v);
    if (count >= lanes_of<D> / 2) {
      hn::StoreU(rest, half, to);
      rest = hn::UpperHalf(half, v);
      to += lanes_of<D> / 2;
      count -= lanes_of<D> / 2;
    }
    store_first(rest, half, to, count);
#else
    hn::BlendedStore(v, hn::FirstN(d, static_cast<std::size_t>(count)), d, to);
#endif
  }
}

/// Reads a whole vector, or `count` elements if that is fewer.
template <class D>
HWY_INLINE hn::Vec<D> load_up_to(D d, const hn::TFromD<D>* from, std::int64_t count, hn::TFromD<D> filler = 0) {
  return HWY_LIKELY(count >= lanes_of<D>) ? hn::LoadU(d, from) : load_first(d, from, count, filler);
}

template <class D>
HWY_INLINE void store_up_to(hn::Vec<D> v, D d, hn::TFromD<D>* to, std::int64_t count) {
  if (HWY_LIKELY(count >= lanes_of<D>)) {
    hn::StoreU(v, d, to);
  } else {
    store_first(v, d, to, count);
  }
}

enum class Cache : std::uint8_t { first = 3, second = 2 };

/// The element may lie beyond the end of the array, so its address is worked out as an integer.
template <Cache cache = Cache::first, class T>
HWY_INLINE void prefetch(const T* array, std::int64_t element) {
  const std::uintptr_t address =
      reinterpret_cast<std::uintptr_t>(array) + static_cast<std::uintptr_t>(element) * sizeof(T);
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, static_cast<int>(cache));
}

/// Divides by a whole number with a multiplication and a multiply-add, which is several times as fast. The reciprocal
/// is split into two positive parts. For divisors below 2^20 and quotients that are not nearly subnormal, the result
/// is the correctly rounded one.
template <class D>
class Divider {
 public:
  using V = hn::Vec<D>;

  Divider() = default;
  HWY_INLINE explicit Divider(V divisor) : high_(divisor), low_(divisor) {
    if constexpr (HWY_NATIVE_FMA != 0) {
      const hn::RebindToSigned<D> bits;
      const V one = hn::Set(D(), 1);
      high_ = hn::BitCast(D(), hn::Sub(hn::BitCast(bits, hn::Div(one, divisor)), hn::Set(bits, 1)));
      low_ = hn::Div(hn::NegMulAdd(high_, divisor, one), divisor);
    }
  }

  HWY_INLINE V operator()(V x) const {
    return HWY_NATIVE_FMA != 0 ? hn::MulAdd(x, high_, hn::Mul(x, low_)) : hn::Div(x, high_);
  }

 private:
  V high_;
  V low_;
};

/// Keeps a NaN, which Highway's `Max` does only on some instruction sets.
template <class D>
HWY_INLINE hn::Vec<D> relu(D d, hn::Vec<D> x) {
  return hn::IfThenZeroElse(hn::Lt(x, hn::Zero(d)), x);
}

}  // namespace neurtran::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
