// Rows, columns and terms may have any order within a block, as long as the factors and the sums agree. These orders
// give a thread quads of sums, and let it read its factors in quads or pairs that meet in no bank.
#include "gpu/product/tensor_tile.hpp"

#include "gpu/product/tensor_cores.hpp"

namespace neurtran::gpu {
namespace {

// A thread has the terms 4t to 4t + 3. The right factor has a thread's four pairs of a block side by side.
constexpr std::string_view packed_terms = R"(
#pragma unroll 4
for (int term = 0; term < $TERMS; term += 16) {
  u32 x[2 * own_rows];
#pragma unroll
  for (int i = 0; i < own_rows; ++i) {
    Real z[4];
    const int first = term + 4 * t, row = top + 8 * i + g / 2 + g % 2 * 4;
    read_quad(z, $A + WITHIN(row, rows, own_rows * downs) * a_pitch + ($TERMS % 16 == 0 || first < $TERMS ? first : 0));
#pragma unroll
    for (int k = 0; k < 4; ++k) z[k] = $TERMS % 16 == 0 || first + k < $TERMS ? z[k] : 0;
    x[i / 2 * 4 + i % 2] = pair_of(z[0], z[1]);
    x[i / 2 * 4 + i % 2 + 2] = pair_of(z[2], z[3]);
  }
#pragma unroll
  for (int j = 0; j < own_columns; j += 4) {
    enum { blocks = (columns + 15) / 16 };
    const int block = WITHIN(left / 16 + j / 4, blocks, own_columns * acrosses / 16);
    const u32x4 loaded = load16($B + ((term / 16 * blocks + block) * 32 + 4 * g + t) * 4);
    const u32 y[4] = {loaded.x, loaded.y, loaded.z, loaded.w};
#pragma unroll
    for (int i = 0; i < own_rows; i += 2) {
      Real* const upper = $C + i * own_columns + j;
      mma(upper, upper + own_columns, 1, x + 2 * i, y);
      mma(upper + 2, upper + own_columns + 2, 1, x + 2 * i, y + 2);
    }
  }
}
)";

// A thread reads the rows or columns 2g and 2g + 1 of a block, at the terms 2t, 2t + 1, 2t + 8 and 2t + 9.
constexpr std::string_view transposed_terms = R"(
#pragma unroll 2
for (int term = 16 * slice; term < $TERMS; term += 16 * $SLICES) {
  u32 x[2 * own_rows];
  float2 z[4];
#define READ_BLOCK(start, pitch, side) \
  _Pragma("unroll") for (int k = 0; k < 4; ++k) { \
    const int line = term + 2 * t + k / 2 * 8 + k % 2; \
    z[k].x = z[k].y = 0; \
    if (line < $TERMS) z[k] = *(const float2*)(start + line * pitch + 2 * (side)); \
  }
#pragma unroll
  for (int i = 0; i < own_rows; i += 2) {
    READ_BLOCK($A, a_pitch, WITHIN(top / 2 + 4 * i + g, (rows + 1) / 2, own_rows * downs / 2))
    x[2 * i] = pair_of(z[0].x, z[1].x);
    x[2 * i + 1] = pair_of(z[0].y, z[1].y);
    x[2 * i + 2] = pair_of(z[2].x, z[3].x);
    x[2 * i + 3] = pair_of(z[2].y, z[3].y);
  }
#pragma unroll
  for (int j = 0; j < own_columns; j += 4) {
    READ_BLOCK($B, b_pitch, WITHIN(left / 2 + 2 * j + g, (columns + 1) / 2, own_columns * acrosses / 2))
    const u32 y[4] = {pair_of(z[0].x, z[1].x), pair_of(z[2].x, z[3].x), pair_of(z[0].y, z[1].y), pair_of(z[2].y, z[3].y)};
#pragma unroll
    for (int i = 0; i < own_rows; i += 2) {
      Real* const upper = $C + i * own_columns + j;
      mma(upper, upper + own_columns, 2, x + 2 * i, y);
      mma(upper + 1, upper + own_columns + 1, 2, x + 2 * i, y + 2);
    }
  }
#undef READ_BLOCK
}
)";

}  // namespace

std::string tensor_lanes(const RegisterTile& tile) {
  const std::int64_t warps = tile.down() * tile.across() / warp_size;
  const std::int64_t across = tile.across() / 4;
  return cat(
      "const u32 warp = (u32)thread / 32;\nconst int g = (u32)thread % 32 / 4, t = (u32)thread % 4, slice = warp / ",
      warps, ", top = warp % ", warps, " / ", across, " * ", 8 * tile.thread_rows, ", left = warp % ", across, " * ",
      4 * tile.thread_columns, ";\n");
}

std::string tensor_place(const RegisterTile& tile) {
  return cat("row = top + ",
             tile.form == RegisterTile::Form::global ? "8 * i + g / 2 + g % 2 * 4" : "i / 2 * 16 + 2 * g + i % 2",
             ", column = left + j / 4 * 16 + 4 * t + j % 4");
}

std::string tensor_loop(const RegisterTile& tile, std::string_view terms) {
  const std::string_view loop = tile.form == RegisterTile::Form::global ? packed_terms : transposed_terms;
  return replaced(replaced(loop, "$TERMS", terms), "$SLICES", cat(tile.slices));
}

std::int64_t packed_for_tensor_cores(std::int64_t terms, std::int64_t columns) {
  return round_up(terms, block_side) * round_up(columns, block_side) / 2;
}

std::string pack_for_tensor_cores(std::string_view target, std::int64_t columns) {
  const std::int64_t blocks = ceil_divide(columns, block_side);
  return cat("const int g = at / 16 % 8, t = at / 4 % 4, term = at / 128 / ", blocks,
             " * 16 + 4 * t + at % 2 * 2, column = at / 128 % ", blocks,
             " * 16 + g / 2 * 4 + at / 2 % 2 * 2 + g % 2;\n", target,
             " = as_f32(pair_of(WEIGHT(term, column), WEIGHT(term + 1, column)));\n");
}

}  // namespace neurtran::gpu
