#include "cpu/convert.hpp"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/convert.cpp"
#include <hwy/foreach_target.h>

#include "cpu/codec-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace neurtran::cpu::HWY_NAMESPACE {
namespace {

template <class T, class Stored>
void load(const void* stored, const Lines& lines, const Coding& coding, void* buffer) {
  using D = hn::ScalableTag<T>;
  constexpr std::int64_t lanes = lanes_of<D>;
  const Codec<D, Stored> codec(coding);
  const std::int64_t count = lines.line.count;
  const std::int64_t step = lines.line.source;
  for (std::int64_t row = 0; row < lines.rows.count; ++row) {
    const Stored* const from = static_cast<const Stored*>(stored) + row * lines.rows.source;
    T* const to = static_cast<T*>(buffer) + row * lines.rows.target;
    if (step == 1 && count >= lanes) {
#pragma GCC unroll 2
      for (std::int64_t i = 0; i < count - lanes; i += lanes) hn::StoreU(codec.load(from + i), D(), to + i);
      hn::StoreU(codec.load(from + count - lanes), D(), to + count - lanes);
      continue;
    }
    const auto gather = [&](std::int64_t first) HWY_ATTR {
      Stored gathered[lanes];
      for (std::int64_t j = 0; j < lanes; ++j) gathered[j] = from[std::min(first + j, count - 1) * step];
      return codec.load(gathered);
    };
    const auto front = gather(0);
    for (std::int64_t i = 0; i < count; i += lanes)
      store_up_to(i == 0 || step == 0 ? front : gather(i), D(), to + i, count - i);
  }
}

template <class T, class Stored>
void store(const void* buffer, const Lines& lines, const Coding& coding, void* stored) {
  using D = hn::ScalableTag<T>;
  constexpr std::int64_t lanes = lanes_of<D>;
  const Codec<D, Stored> codec(coding);
  const std::int64_t count = lines.line.count;
  const std::int64_t step = lines.line.source;
  for (std::int64_t row = 0; row < lines.rows.count; ++row) {
    const T* const from = static_cast<const T*>(buffer) + row * lines.rows.target;
    Stored* const to = static_cast<Stored*>(stored) + row * lines.rows.source;
    if (step == 1 && count >= lanes) {
#pragma GCC unroll 2
      for (std::int64_t i = 0; i < count - lanes; i += lanes) codec.store(hn::LoadU(D(), from + i), to + i);
      codec.store(hn::LoadU(D(), from + count - lanes), to + count - lanes);
      continue;
    }
    for (std::int64_t i = 0; i < count; i += lanes) {
      Stored converted[lanes];
      codec.store(load_up_to(D(), from + i, count - i), converted);
      for (std::int64_t j = 0; j < std::min(lanes, count - i); ++j) to[(i + j) * step] = converted[j];
    }
  }
}

template <class T>
Converter choose_stored(DataType stored) {
  if constexpr (sizeof(T) == 8) {
    if (stored == DataType::float64) return {load<T, double>, store<T, double>};
  }
  switch (stored) {
    case DataType::float16: return {load<T, Float16>, store<T, Float16>};
    case DataType::bfloat16: return {load<T, BFloat16>, store<T, BFloat16>};
    case DataType::uint8: return {load<T, std::uint8_t>, store<T, std::uint8_t>};
    case DataType::int8: return {load<T, std::int8_t>, store<T, std::int8_t>};
    default: return {load<T, float>, store<T, float>};
  }
}

Converter choose(DataType stored, DataType computed) {
  return computed == DataType::float32 ? choose_stored<float>(stored) : choose_stored<double>(stored);
}

}  // namespace
}  // namespace neurtran::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace neurtran::cpu {

HWY_EXPORT(choose);
Converter converter(DataType stored, DataType computed) { return HWY_DYNAMIC_DISPATCH(choose)(stored, computed); }

}  // namespace neurtran::cpu
#endif
