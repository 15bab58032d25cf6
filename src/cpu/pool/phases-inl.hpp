// Splits a row into its phases: every second or third cell. Highway includes this file once for each instruction set.
#if defined(NEURTRAN_CPU_POOL_PHASES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef NEURTRAN_CPU_POOL_PHASES_INL
#undef NEURTRAN_CPU_POOL_PHASES_INL
#else
#define NEURTRAN_CPU_POOL_PHASES_INL
#endif

#include <array>

#include "cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace neurtran::cpu::HWY_NAMESPACE {

/// Of three vectors, the cells `phase`, `phase + 3` and so on. The number of lanes is no multiple of 3, so each lane
/// holds one of them in just one of the vectors. Two blends collect them, and one shuffle sorts them.
template <int phase, class D>
HWY_INLINE hn::Vec<D> every_third(D d, const hn::Vec<D>* vectors) {
  using Code = hwy::MakeSigned<hn::TFromD<D>>;
  constexpr std::size_t lanes = hn::MaxLanes(D());
  HWY_ALIGN static constexpr auto tables = [] {
    std::array<Code, 3 * lanes> values{};  // The lanes in order, and then masks for the second vector and the third.
    for (std::size_t i = 0; i < lanes; ++i) {
      const std::size_t cell = 3 * i + phase;
      values[i] = static_cast<Code>(cell % lanes);
      if (cell >= lanes) values[cell] = -1;
    }
    return values;
  }();
  const auto table = [](std::size_t number)
                         HWY_ATTR { return hn::Load(hn::RebindToSigned<D>(), tables.data() + number * lanes); };
  const auto from = [&](std::size_t number) HWY_ATTR { return hn::MaskFromVec(hn::BitCast(d, table(number))); };
  const auto collected = hn::IfThenElse(from(2), vectors[2], hn::IfThenElse(from(1), vectors[1], vectors[0]));
  return hn::TableLookupLanes(collected, hn::IndicesFromVec(d, table(0)));
}

/// `vectors` hold neighbouring cells, of which cell `i` moves to lane `i / phases` of vector `i % phases`.
template <class D, int phases>
HWY_INLINE void split_into_phases(D d, hn::Vec<D> (&vectors)[phases]) {
  if constexpr (phases == 2) {
#if HWY_TARGET != HWY_SCALAR
    const auto even = hn::ConcatEven(d, vectors[1], vectors[0]);
    vectors[1] = hn::ConcatOdd(d, vectors[1], vectors[0]);
    vectors[0] = even;
#endif
  } else if constexpr (phases == 3) {
    const auto first = every_third<0>(d, vectors);
    const auto second = every_third<1>(d, vectors);
    vectors[2] = every_third<2>(d, vectors);
    vectors[1] = second;
    vectors[0] = first;
  }
}

}  // namespace neurtran::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
