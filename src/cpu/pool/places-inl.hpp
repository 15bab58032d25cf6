// The places of maxima, between vector lanes and memory. Highway includes this file once for each instruction set.
#if defined(NEURTRAN_CPU_POOL_PLACES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef NEURTRAN_CPU_POOL_PLACES_INL
#undef NEURTRAN_CPU_POOL_PLACES_INL
#else
#define NEURTRAN_CPU_POOL_PLACES_INL
#endif

#include "cpu/pool/sweep.hpp"
#include "cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace neurtran::cpu::HWY_NAMESPACE {

/// Integer lanes as wide as the values of `D`.
template <class D>
using Codes = hn::Vec<hn::RebindToSigned<D>>;

template <class D>
HWY_INLINE Codes<D> broadcast_code(std::int64_t code) {
  return hn::Set(hn::RebindToSigned<D>(), static_cast<hwy::MakeSigned<hn::TFromD<D>>>(code));
}

template <class D>
HWY_INLINE hn::Mask<D> has_code(Codes<D> codes, std::int64_t code) {
  return hn::RebindMask(D(), hn::Eq(codes, broadcast_code<D>(code)));
}

/// Loads elements 0, 2, 4 and so on, but in the order of `every_other_offsets`. That takes one blend, in place of a
/// shuffle across the vector, and reads nothing past the last of them.
template <class D>
HWY_INLINE hn::Vec<D> load_every_other(D d, const hn::TFromD<D>* from) {
  return hn::OddEven(hn::LoadU(d, from + lanes_of<D> - 1), hn::LoadU(d, from));
}

/// A vector whose lane `i` is `rule(i)`.
template <class D, class Rule>
HWY_INLINE Codes<D> codes_by(const Rule& rule) {
  using Code = hwy::MakeSigned<hn::TFromD<D>>;
  HWY_ALIGN Code lanes[lanes_of<D>];
  for (std::int64_t i = 0; i < lanes_of<D>; ++i) lanes[i] = static_cast<Code>(rule(i));
  return hn::Load(hn::RebindToSigned<D>(), lanes);
}

/// 0, `step`, 2 `step` and so on.
template <class D>
HWY_INLINE Codes<D> multiples(std::int64_t step) {
  return codes_by<D>([=](std::int64_t i) { return i * step; });
}

template <class D>
HWY_INLINE Codes<D> every_other_offsets() {
  return codes_by<D>([](std::int64_t i) { return i % 2 == 0 ? i : i + lanes_of<D> - 1; });
}

template <class D>
HWY_INLINE hn::Vec<D> every_other_in_order(D d, hn::Vec<D> v) {
  const auto lane = [](std::int64_t i) { return 2 * i < lanes_of<D> ? 2 * i : 2 * i - lanes_of<D> + 1; };
  return hn::TableLookupLanes(v, hn::IndicesFromVec(d, codes_by<D>(lane)));
}

/// Reads tap numbers, which are uint8 or int32.
template <class D, class Stored>
HWY_INLINE Codes<D> load_codes(const Stored* from) {
  const auto stored = hn::LoadU(hn::Rebind<Stored, D>(), from);
  if constexpr (sizeof(Stored) == sizeof(hn::TFromD<D>)) {
    return stored;
  } else if constexpr (sizeof(hn::TFromD<D>) == 8 && sizeof(Stored) == 1) {
    return hn::PromoteTo(hn::RebindToSigned<D>(), hn::PromoteTo(hn::Rebind<std::int32_t, D>(), stored));
  } else {
    return hn::PromoteTo(hn::RebindToSigned<D>(), stored);
  }
}

template <class D>
class Places {
 public:
  explicit Places(const Sweep& sweep)
      : data_(sweep.places),
        type_(sweep.place_type),
        as_positions_(sweep.as_positions),
        origin_(sweep.origin),
        lane_offsets_(multiples<D>(sweep.as_positions ? sweep.line.source : 0)) {}

  [[nodiscard]] HWY_INLINE Codes<D> load(std::int64_t at) const {
    return HWY_LIKELY(type_ == DataType::uint8) ? load_codes<D>(static_cast<const std::uint8_t*>(data_) + at)
                                                : load_codes<D>(static_cast<const std::int32_t*>(data_) + at);
  }

  HWY_INLINE void store(Codes<D> codes, std::int64_t source, std::int64_t target) const {
    if (HWY_LIKELY(type_ == DataType::uint8)) return store_narrow(codes, static_cast<std::uint8_t*>(data_) + target);
    const std::int64_t base = as_positions_ ? source + origin_ : 0;
    codes = hn::Add(codes, lane_offsets_);
    if (type_ == DataType::int32) {
      store_narrow(hn::Add(codes, broadcast_code<D>(base)), static_cast<std::uint32_t*>(data_) + target);
    } else {
      store_wide(codes, base, static_cast<std::int64_t*>(data_) + target);
    }
  }

 private:
  using Signed = hn::RebindToSigned<D>;
  static constexpr bool wide = sizeof(hn::TFromD<D>) == 8;

  template <class Narrow>
  static HWY_INLINE void store_narrow(Codes<D> codes, Narrow* to) {
    const hn::Rebind<Narrow, D> narrow;
    const auto bits = hn::BitCast(hn::RebindToUnsigned<D>(), codes);
    if constexpr (sizeof(Narrow) == sizeof(hn::TFromD<D>)) {
      hn::StoreU(bits, narrow, to);
    } else {
      hn::StoreU(hn::TruncateTo(narrow, bits), narrow, to);
    }
  }

  static HWY_INLINE void store_wide(Codes<D> codes, std::int64_t base, std::int64_t* to) {
    if constexpr (wide) {
      hn::StoreU(hn::Add(codes, hn::Set(Signed(), base)), Signed(), to);
    } else if constexpr (lanes_of<D> == 1) {
      *to = base + hn::GetLane(codes);
    } else {
#if HWY_TARGET != HWY_SCALAR
      const hn::Half<Signed> half;
      const hn::Repartition<std::int64_t, D> longs;
      hn::StoreU(hn::Add(hn::PromoteTo(longs, hn::LowerHalf(half, codes)), hn::Set(longs, base)), longs, to);
      hn::StoreU(hn::Add(hn::PromoteTo(longs, hn::UpperHalf(half, codes)), hn::Set(longs, base)), longs,
                 to + lanes_of<D> / 2);
#endif
    }
  }

  void* data_;
  DataType type_;
  bool as_positions_;
  std::int64_t origin_;
  Codes<D> lane_offsets_;
};

}  // namespace neurtran::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
