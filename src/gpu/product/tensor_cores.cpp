// Only NVIDIA's compiler sees the instructions, so that an emulation can supply its own.
#include "gpu/product/tensor_cores.hpp"

#include <string>

namespace neurtran::gpu {
namespace {

constexpr std::string_view warp_words = R"text(
#ifdef __CUDA_ARCH__
FUNCTION u32 shared_address(const void* at) { return (u32)__cvta_generic_to_shared(at); }
FUNCTION u32 pair_of(f32 first, f32 second) {
  u32 pair; asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first)); return pair;
}
FUNCTION void mma(f32* upper, f32* lower, int step, const u32* a, const u32* b) {
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(upper[0]), "+f"(upper[step]), "+f"(lower[0]), "+f"(lower[step])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}
FUNCTION void load_blocks(u32* to, const u16* line, bool is_transposed) {
  if (is_transposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
        : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3]) : "r"(shared_address(line)) : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
        : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3]) : "r"(shared_address(line)) : "memory");
  }
}
FUNCTION f32 from_lane(f32 x, int mask) { return __shfl_xor_sync(0xffffffffU, x, mask); }
FUNCTION f32 quick_exp(f32 x) { f32 y; asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x * 1.442695041F)); return y; }
FUNCTION f32 quick_inverse(f32 x) { f32 y; asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x)); return y; }
FUNCTION f32 quick_tanh(f32 x) { f32 y; asm("tanh.approx.f32 %0, %1;" : "=f"(y) : "f"(x)); return y; }
FUNCTION void copy_later(void* to, const void* from, int bytes, bool is_there, bool is_reread) {
#define COPY(how, size) asm volatile("cp.async." how ".shared.global [%0], [%1], " #size ", %2;" \
    :: "r"(shared_address(to)), "l"(from), "r"(is_there ? size : 0) : "memory")
  if (bytes == 4) COPY("ca", 4); else if (bytes == 8) COPY("ca", 8); else if (is_reread) COPY("ca", 16); else COPY("cg", 16);
#undef COPY
}
FUNCTION void end_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }
template <int PENDING> FUNCTION void await_copies() { asm volatile("cp.async.wait_group %0;" :: "n"(PENDING) : "memory"); }
#endif
FUNCTION void write_rounded(u16* to, const f32* from, int width) {
  if (width == 1) { *to = (u16)pair_of(from[0], 0); return; }
  uint2 pairs; pairs.x = pair_of(from[0], from[1]); pairs.y = pair_of(from[2], from[3]);
  *(uint2*)to = pairs;
}
)text";

// A descriptor has, in units of 16 bytes, the address, the distance between blocks of 64 sides, and that between groups
// of eight lines. Its top bits say that the lines are swizzled within 128 bytes.
constexpr std::string_view warp_group_words = R"text(
#ifdef __CUDA_ARCH__
FUNCTION void publish_copies() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }
FUNCTION void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
FUNCTION u64 descriptor_of(const u16* tile) { return (u64)(shared_address(tile) >> 4 | 512U << 16) | 64UL << 32 | 1UL << 62; }
FUNCTION void multiply_tiles(f32* sums, const u16* a, const u16* b) {
  asm volatile("wgmma.mma_async.sync.aligned.m64n$COLUMNSk16.f32.bf16.bf16 {$NAMES}, $OPERANDS;"
      : $SUMS : "l"(descriptor_of(a)), "l"(descriptor_of(b)), "n"(1 - a_ALONG_TERMS), "n"(1 - b_ALONG_TERMS) : "memory");
}
template <int COUNT> FUNCTION void await_products(f32 (&sums)[COUNT]) {
  asm volatile("wgmma.commit_group.sync.aligned;\nwgmma.wait_group.sync.aligned 0;" ::: "memory");
  UNROLLED(i, COUNT) asm volatile("" : "+f"(sums[i]) :: "memory");
}
#endif
)text";

}  // namespace

void add_tensor_core_words(Source& source) { source.include(warp_words); }

void add_warp_group_words(Source& source, std::int64_t columns) {
  const std::int64_t count = columns / 2;
  std::string names;
  std::string sums;
  for (std::int64_t i = 0; i < count; ++i) {
    names += cat(i > 0 ? ", %" : "%", i);
    sums += cat(i > 0 ? ", " : "", "\"+f\"(sums[", i, "])");
  }
  const std::string operands = cat("%", count, ", %", count + 1, ", 1, 1, 1, %", count + 2, ", %", count + 3);
  const std::string text = replaced(replaced(warp_group_words, "$COLUMNS", cat(columns)), "$OPERANDS", operands);
  source.head += replaced(replaced(text, "$NAMES", names), "$SUMS", sums);
}

}  // namespace neurtran::gpu
