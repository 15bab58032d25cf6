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
// | quick_inverse(x), quick_tanh(x)     | The inverse to one unit in the last place, and tanh to eleven bits       |
// | write_rounded(to, from, width)      | Stores one or four f32 as bfloat16                                       |
// | copy_later(to, from, bytes, is_there, is_reread) | Starts a copy of 4, 8 or 16 bytes to shared memory, or else of
// zeros | | end_copies()                        | Closes a batch of those | | await_copies<pending>()             |
// Waits for all of the thread's batches but the last `pending`             |
#pragma once

#include <cstdint>

#include "gpu/source.hpp"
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

/// Adds those words.
void add_tensor_core_words(Source& source);

/// Adds the words with which the four warps of a group multiply 64 rows by `columns`, on Hopper.
///
/// | Word                          | Does                                                                           |
/// |-------------------------------|--------------------------------------------------------------------------------|
/// | publish_copies()              | Lets the tensor cores see what the thread has written to shared memory         |
/// | begin_products()              | Comes before the products of a batch                                           |
/// | multiply_tiles(sums, a, b)    | Starts to add the product of 16 terms. Warp `w` gets the rows from `16 w` on,  |
/// |                               | with the four sums of each eight columns side by side                          |
/// | await_products(sums)          | Waits for the batch                                                            |
///
/// The factors are as pipelined.cpp lays them out. The macros `a_ALONG_TERMS` and `b_ALONG_TERMS` say in which order.
void add_warp_group_words(Source& source, std::int64_t columns);

}  // namespace neurtran::gpu
