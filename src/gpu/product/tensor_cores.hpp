// NVIDIA's tensor cores, on which the 32 threads of a warp multiply a 16 x 16 matrix of bfloat16 by a 16 x 8 one, and
// add the result to sums in float32. All of a warp's threads must make each call together.
//
// A thread holds *pairs* of neighbouring elements. With `g = lane / 4` and `t = lane % 4`, those are:
//
// | Of           | Pairs, as (row, first column)                                                  |
// |--------------|--------------------------------------------------------------------------------|
// | Left factor  | (g, 2t), (g + 8, 2t), (g, 2t + 8), (g + 8, 2t + 8)                             |
// | Right factor | (g, 2t), (g, 2t + 8) of its transpose                                          |
// | Sums         | (g, 2t), which is `upper[0]` and `upper[step]`, and (g + 8, 2t), which is `lower` |
//
// | Word                                | Does                                                                     |
// |-------------------------------------|--------------------------------------------------------------------------|
// | pair_of(first, second)              | Rounds two f32 to nearest even, into a u32                               |
// | mma(upper, lower, step, a, b)       | Adds the product of the pairs `a` and `b`                                |
// | load_blocks(to, line, is_transposed)| Reads four 8 x 8 blocks from shared memory. Lane 8m + r names line r of  |
// |                                     | block m, and `to[m]` gets the pair (g, 2t) of that block or its transpose |
// | from_lane(x, mask)                  | Gives the `x` of the thread `lane ^ mask`                                |
// | quick_exp(x)                        | The exponential, to a few parts in a million                             |
#pragma once

#include <cstdint>
#include <string_view>

#include "runtime/device.hpp"

namespace neurtran::gpu {

inline constexpr std::int64_t warp_size = 32;

/// The kernels always take two right factors at a time, and so work in square blocks of this side.
inline constexpr std::int64_t block_side = 16;

/// The pitch in shared memory for lines of bfloat16 that hold whole blocks. Eight such lines start in different banks.
constexpr std::int64_t block_pitch(std::int64_t width) { return round_up(width, block_side) + 8; }

constexpr bool uses_tensor_cores(Precision precision, DataType type) {
  return precision == Precision::bfloat16 && type == DataType::float32;
}

inline constexpr std::string_view tensor_core_words = R"text(
FUNCTION u32 pair_of(f32 first, f32 second) {
  u32 pair; asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first)); return pair;
}
FUNCTION void mma(f32* upper, f32* lower, int step, const u32* a, const u32* b) {
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(upper[0]), "+f"(upper[step]), "+f"(lower[0]), "+f"(lower[step])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}
FUNCTION void load_blocks(u32* to, const u16* line, bool is_transposed) {
  const u32 address = (u32)__cvta_generic_to_shared(line);
  if (is_transposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
        : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3]) : "r"(address) : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
        : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3]) : "r"(address) : "memory");
  }
}
FUNCTION f32 from_lane(f32 x, int mask) { return __shfl_xor_sync(0xffffffffU, x, mask); }
FUNCTION f32 quick_exp(f32 x) { f32 y; asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x * 1.442695041F)); return y; }
)text";

/// `write_rounded(to, from, width)` stores one or four f32 as bfloat16.
inline constexpr std::string_view rounded_writes = R"(
FUNCTION void write_rounded(u16* to, const f32* from, int width) {
  if (width == 1) { *to = (u16)pair_of(from[0], 0); return; }
  uint2 pairs; pairs.x = pair_of(from[0], from[1]); pairs.y = pair_of(from[2], from[3]);
  *(uint2*)to = pairs;
}
)";

}  // namespace neurtran::gpu
