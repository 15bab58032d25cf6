// What a kernel in CUDA's dialect needs to run on a CPU. `EmulatedCuda` puts this text before each kernel.
//
// Each thread of a group is a coroutine. One warp runs until its next barrier before the next warp starts, so a missing
// barrier shows. The warps' instructions follow the tables of NVIDIA's manual of PTX.
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __shared__ alignas(16) static
#define __syncthreads() emulation::pause(emulation::at_barrier)
#define __uint_as_float(x) __builtin_bit_cast(float, static_cast<unsigned>(x))
#define __float_as_uint(x) __builtin_bit_cast(unsigned, static_cast<float>(x))
#define __longlong_as_double(x) __builtin_bit_cast(double, static_cast<long>(x))
#define __double_as_longlong(x) __builtin_bit_cast(long, static_cast<double>(x))
#define __clzll(x) ((x) == 0 ? 64 : __builtin_clzl(x))
#define asm(...) abort()

// clang-format off
struct alignas(8) float2 { float x, y; };
struct alignas(8) uint2 { unsigned x, y; };
struct alignas(16) float4 { float x, y, z, w; };
struct alignas(16) uint4 { unsigned x, y, z, w; };
struct alignas(16) double2 { double x, y; };
static struct { long x; } threadIdx, blockIdx;
// clang-format on

namespace emulation {

enum State { running, in_warp, at_barrier, ended };

/// A copy to shared memory, or a product of its tiles. Each happens as late as it may, so a missing wait shows.
struct Pending {
  void* to;
  const void* from;
  const void* other;
  int size;
  int batch;
};

struct Queue {
  Pending entries[256];
  int count;
  int batch;

  void add(void* to, const void* from, const void* other, int size) {
    if (count == 256) abort();
    entries[count++] = {to, from, other, size, batch};
  }

  template <class Work>
  void finish(int pending, Work work) {
    int done = 0;
    for (; done < count && entries[done].batch < batch - pending; ++done) work(entries[done]);
    memmove(entries, entries + done, (count -= done) * sizeof(Pending));
  }
};

struct Thread {
  Queue copies;
  Queue products;
  ucontext_t context;
  State state;
  int exchanges;
  const void* offered[2];  // By turns, since a thread may offer the next before its neighbours have read the last.
  unsigned words[2][6];
  char stack[64 << 10];
};

static Thread* threads;
static ucontext_t scheduler;
static void* room;
static void (*work)();

static void pause(State state) {
  threads[threadIdx.x].state = state;
  swapcontext(&threads[threadIdx.x].context, &scheduler);
}

/// Offers an address and some words to the warp, and gives the turn under which the others have offered theirs.
static int exchange(const void* address, const void* words, int count) {
  Thread& own = threads[threadIdx.x];
  const int turn = own.exchanges++ % 2;
  own.offered[turn] = address;
  if (count > 0) memcpy(own.words[turn], words, 4 * count);
  pause(in_warp);
  return turn;
}

static const Thread& lane(long number) { return threads[threadIdx.x / 32 * 32 + number]; }
static float half_of(unsigned pair, long which) { return __uint_as_float(which == 0 ? pair << 16 : pair >> 16 << 16); }

static void run_warp(long first, long end) {
  for (long waiting = 1; waiting > 0;) {
    waiting = 0;
    for (threadIdx.x = first; threadIdx.x < end; ++threadIdx.x) {
      Thread& thread = threads[threadIdx.x];
      if (thread.state != ended) swapcontext(&scheduler, &thread.context);
      waiting += thread.state == in_warp ? 1 : 0;
    }
    if (waiting % 32 != 0) abort();  // Only a part of the warp has come to an instruction that needs all of it.
  }
}

static void run_group(long size) {
  for (long i = 0; i < size; ++i) {
    Thread& thread = threads[i];
    getcontext(&thread.context);
    thread.context.uc_stack = {.ss_sp = thread.stack, .ss_size = sizeof thread.stack};
    thread.state = running;
    thread.exchanges = thread.copies.count = thread.copies.batch = thread.products.count = thread.products.batch = 0;
    makecontext(&thread.context, [] { work(), pause(ended); }, 0);
  }
  for (bool has_ended = false; !has_ended;) {
    has_ended = true;
    for (long first = 0; first < size; first += 32) run_warp(first, first + 32 < size ? first + 32 : size);
    for (long i = 0; i < size; ++i) has_ended = has_ended && threads[i].state == ended;
  }
}

/// The room starts as NaNs, and so does as much behind it, which no kernel may change.
template <class... Parameters>
void launch(void (*kernel)(Parameters...), long groups, long size, long room_bytes, const long* arguments) {
  struct Call {
    Call(Parameters... values) { called()(values...); }
    static auto& called() {
      static void (*function)(Parameters...);
      return function;
    }
  };
  static const long* given;
  given = arguments;
  Call::called() = kernel;
  work = [] {
    const long* next = given;
    Call{(Parameters)*next++...};  // Braces keep the order.
  };
  threads = static_cast<Thread*>(malloc(size * sizeof(Thread)));
  room = malloc(2 * room_bytes + 1);
  for (blockIdx.x = 0; blockIdx.x < groups; ++blockIdx.x) {
    memset(room, -1, 2 * room_bytes);
    run_group(size);
    for (long i = room_bytes; i < 2 * room_bytes; ++i) {
      if (static_cast<signed char*>(room)[i] != -1) abort();
    }
  }
  free(room);
  free(threads);
}

}  // namespace emulation

inline unsigned pair_of(float first, float second) {
  const auto rounded = [](float x) {
    int exponent = 0;
    const double fraction = frexp(x, &exponent);
    return x != x ? 0x7fffU : __float_as_uint(ldexp(rint(256 * fraction) / 256, exponent)) >> 16;
  };
  return rounded(first) | rounded(second) << 16;
}

inline void mma(float* upper, float* lower, int step, const unsigned* a, const unsigned* b) {
  using namespace emulation;
  const unsigned words[]{a[0], a[1], a[2], a[3], b[0], b[1]};
  const int turn = exchange(nullptr, words, 6);
  for (long i = 0; i < 4; ++i) {
    const long row = threadIdx.x % 32 / 4 + i / 2 * 8;
    const long column = threadIdx.x % 4 * 2 + i % 2;
    for (long k = 0; k < 16; ++k) {
      (i < 2 ? upper : lower)[i % 2 * step] +=
          half_of(lane(row % 8 * 4 + k % 8 / 2).words[turn][k / 8 * 2 + row / 8], k % 2) *
          half_of(lane(column * 4 + k % 8 / 2).words[turn][4 + k / 8], k % 2);
    }
  }
}

inline void load_blocks(unsigned* to, const unsigned short* line, bool is_transposed) {
  using namespace emulation;
  if (reinterpret_cast<long>(line) % 16 != 0) abort();
  const int turn = exchange(line, nullptr, 0);
  for (long block = 0; block < 4; ++block) {
    const auto element = [&](long row, long column) -> unsigned {
      const void* const start = lane(8 * block + (is_transposed ? column : row)).offered[turn];
      return static_cast<const unsigned short*>(start)[is_transposed ? row : column];
    };
    const long row = threadIdx.x % 32 / 4;
    const long column = threadIdx.x % 4 * 2;
    to[block] = element(row, column) | element(row, column + 1) << 16;
  }
}

inline float from_lane(float x, int mask) {
  const int turn = emulation::exchange(nullptr, &x, 1);
  return __uint_as_float(emulation::lane(threadIdx.x % 32 ^ mask).words[turn][0]);
}

inline float quick_exp(float x) { return expf(x); }
inline float quick_inverse(float x) { return 1 / x; }
inline float quick_tanh(float x) { return tanhf(x); }

inline unsigned shared_address(const void* at) { return static_cast<unsigned>(reinterpret_cast<long>(at)); }

inline void copy_later(void* to, const void* from, int bytes, bool is_there, bool /*is_reread*/) {
  if (reinterpret_cast<long>(to) % bytes != 0 || reinterpret_cast<long>(from) % bytes != 0) abort();
  memset(to, -1, bytes);
  emulation::threads[threadIdx.x].copies.add(to, is_there ? from : nullptr, nullptr, bytes);
}

inline void end_copies() { ++emulation::threads[threadIdx.x].copies.batch; }

template <int pending>
void await_copies() {
  emulation::threads[threadIdx.x].copies.finish(pending, [](const emulation::Pending& copy) {
    copy.from != nullptr ? memcpy(copy.to, copy.from, copy.size) : memset(copy.to, 0, copy.size);
  });
}

inline void publish_copies() {}
inline void begin_products() {}

// The size of a product holds its columns, and for each factor whether it lies along the terms.
#define multiply_tiles(sums, a, b) \
  emulation::threads[threadIdx.x].products.add(sums, a, b, 4 * b_TILE + 2 * a_ALONG_TERMS + b_ALONG_TERMS)

inline void await_products(float* /*sums*/) {
  using namespace emulation;
  const auto element = [](const void* start, bool lies_along_terms, long side, long term) {
    const long address = reinterpret_cast<long>(start) +
                         (lies_along_terms ? side * 128 + term * 2 : side / 64 * 8192 + side % 64 * 2 + term * 128);
    return half_of(*reinterpret_cast<const unsigned short*>(address ^ (address >> 3 & 0x70)), 0);
  };
  Queue& products = threads[threadIdx.x].products;
  ++products.batch;
  products.finish(0, [&](const Pending& product) {
    for (long i = 0; i < product.size / 8; ++i) {
      const long row = threadIdx.x / 32 % 4 * 16 + threadIdx.x % 32 / 4 + i / 2 % 2 * 8;
      const long column = i / 4 * 8 + threadIdx.x % 4 * 2 + i % 2;
      for (long k = 0; k < 16; ++k) {
        static_cast<float*>(product.to)[i] += element(product.from, product.size / 2 % 2 == 1, row, k) *
                                              element(product.other, product.size % 2 == 1, column, k);
      }
    }
  });
}
