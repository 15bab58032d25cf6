// The words of the kernels' dialect. Neither compiler may contract a product and a sum, so a kernel says `fma`.
//
// | Word                        | Is                                                          |
// |-----------------------------|-------------------------------------------------------------|
// | GROUP, THREAD               | The group's number, an i64, and the thread's within it      |
// | GLOBAL, LOCAL               | Qualifiers of pointers to the device's and a group's memory |
// | SHARED, BARRIER()           | A group's array, at the kernel's top level, and its meeting |
// | DECLARE_ROOM(name)          | Such an array of u32x4, which may be larger: `room_bytes`   |
// | FUNCTION                    | The start of a function's definition                        |
// | UNROLLED(name, count)       | A loop from 0 over a constant count                         |
// | as_f32, as_f64, bits_of_... | The same bits as another type                               |
// | leading_zeros               | Those of 64 bits, as an int                                 |
// | from_f16, to_f16, ..._bf16  | A half's bits to f32, and back to nearest even              |
// | load16, store16             | 16 bytes of a wide buffer, as the u32 members x, y, z and w |
#include "gpu/source.hpp"

namespace neurtran::gpu {
namespace {

constexpr std::string_view cuda = R"(
typedef unsigned char u8; typedef signed char i8; typedef unsigned short u16; typedef int i32; typedef unsigned u32;
typedef long i64; typedef unsigned long u64; typedef float f32; typedef double f64;
#define KERNEL extern "C" __global__ __launch_bounds__(BOUNDS)
#define FUNCTION static __device__ __forceinline__
#define GLOBAL
#define LOCAL
#define SHARED __shared__
#define DECLARE_ROOM(name) extern __shared__ uint4 name[]
#define RESTRICT __restrict__
#define BARRIER() __syncthreads()
#define GROUP ((i64)blockIdx.x)
#define THREAD ((int)threadIdx.x)
#define as_f32(bits) __uint_as_float(bits)
#define as_f64(bits) __longlong_as_double(bits)
#define leading_zeros(bits) __clzll((i64)(bits))
#define bits_of_f32(x) __float_as_uint(x)
#define bits_of_f64(x) ((u64)__double_as_longlong(x))
FUNCTION f32 from_f16(u16 bits) { f32 x; asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits)); return x; }
FUNCTION u16 to_f16(f32 x) { u16 bits; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x)); return bits; }
)";

// NVIDIA's OpenCL has no half type to compute in, but every OpenCL loads and stores one.
constexpr std::string_view opencl = R"(
#pragma OPENCL FP_CONTRACT OFF
typedef uchar u8; typedef char i8; typedef ushort u16; typedef int i32; typedef uint u32;
typedef long i64; typedef ulong u64; typedef float f32;
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double f64;
#endif
#define KERNEL __kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1)))
#define FUNCTION static inline __attribute__((always_inline))
#define GLOBAL __global
#define LOCAL __local
#define SHARED __local
#define DECLARE_ROOM(name) __local uint4 name[ROOM_BYTES / 16]
#define RESTRICT restrict
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define GROUP ((i64)get_group_id(0))
#define THREAD ((int)get_local_id(0))
#define as_f32(bits) as_float((u32)(bits))
#define as_f64(bits) as_double((u64)(bits))
#define leading_zeros(bits) ((int)clz((u64)(bits)))
#define bits_of_f32(x) as_uint(x)
#define bits_of_f64(x) as_ulong(x)
FUNCTION f32 from_f16(u16 bits) { return vload_half(0, (const half*)&bits); }
FUNCTION u16 to_f16(f32 x) { u16 bits; vstore_half_rte(x, 0, (half*)&bits); return bits; }
)";

constexpr std::string_view common = R"(
typedef uint4 u32x4;
#define UNROLLED(name, count) _Pragma("unroll") for (int name = 0; name < (int)(count); ++name)
FUNCTION f32 from_bf16(u16 bits) { return as_f32((u32)bits << 16); }
FUNCTION u16 to_bf16(f32 x) {
  const u32 bits = bits_of_f32(x);
  return (u16)((x != x ? bits | 0x400000U : bits + 0x7fffU + (bits >> 16 & 1U)) >> 16);
}
#if ALIGNMENT == 16
FUNCTION u32x4 load16(GLOBAL const void* from) { return *(GLOBAL const u32x4*)from; }
FUNCTION void store16(GLOBAL void* to, u32x4 v) { *(GLOBAL u32x4*)to = v; }
#else
FUNCTION u32 load4(GLOBAL const u8* p) {
  return ALIGNMENT == 4 ? *(GLOBAL const u32*)p : p[0] | (u32)p[1] << 8 | (u32)p[2] << 16 | (u32)p[3] << 24;
}
FUNCTION void store4(GLOBAL u8* p, u32 v) {
  if (ALIGNMENT == 4) *(GLOBAL u32*)p = v;
  else for (int i = 0; i < 4; ++i) p[i] = (u8)(v >> 8 * i);
}
FUNCTION u32x4 load16(GLOBAL const void* from) {
  GLOBAL const u8* p = (GLOBAL const u8*)from;
  u32x4 v; v.x = load4(p); v.y = load4(p + 4); v.z = load4(p + 8); v.w = load4(p + 12);
  return v;
}
FUNCTION void store16(GLOBAL void* to, u32x4 v) {
  GLOBAL u8* p = (GLOBAL u8*)to;
  store4(p, v.x); store4(p + 4, v.y); store4(p + 8, v.z); store4(p + 12, v.w);
}
#endif
)";

}  // namespace

std::string_view dialect(DeviceKind kind) {
  static const std::string for_cuda = cat(cuda, common);
  static const std::string for_opencl = cat(opencl, common);
  return kind == DeviceKind::cuda ? for_cuda : for_opencl;
}

}  // namespace neurtran::gpu
