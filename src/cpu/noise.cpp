#include "cpu/noise.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/noise.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace neurtran::cpu::HWY_NAMESPACE {
namespace {

/// The finaliser of MurmurHash3. Unlike a hash of 64 bits, it runs in vectors on every instruction set.
HWY_INLINE std::uint32_t scramble(std::uint32_t z) {
  z = (z ^ (z >> 16U)) * 0x85ebca6bU;
  z = (z ^ (z >> 13U)) * 0xc2b2ae35U;
  return z ^ (z >> 16U);
}

template <class T, bool is_uniform>
void draw(std::uint64_t key, std::uint32_t bound, Range places, void* to) {
  const auto low = static_cast<std::uint32_t>(key);
  const auto high = static_cast<std::uint32_t>(key >> 32U);
  auto counter = static_cast<std::uint32_t>(places.begin) + low;
  for (std::int64_t i = 0; i < places.size(); ++i) {
    const std::uint32_t bits = scramble(scramble(counter++) ^ high);
    if constexpr (is_uniform) {
      static_cast<T*>(to)[i] = static_cast<T>(static_cast<std::int32_t>(bits >> 8U | 1U)) * T{0x1p-24};
    } else {
      static_cast<T*>(to)[i] = bits < bound ? T{1} : T{0};
    }
  }
}

NoiseKernel choose_noise(DataType type, bool is_uniform) {
  if (is_uniform) return type == DataType::float32 ? draw<float, true> : draw<double, true>;
  return type == DataType::float32 ? draw<float, false> : draw<double, false>;
}

}  // namespace
}  // namespace neurtran::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace neurtran::cpu {

HWY_EXPORT(choose_noise);
NoiseKernel noise_kernel(DataType type, bool is_uniform) {
  return HWY_DYNAMIC_DISPATCH(choose_noise)(type, is_uniform);
}

}  // namespace neurtran::cpu
#endif
