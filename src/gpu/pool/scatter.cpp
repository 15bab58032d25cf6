// Values to and from positions that may lie anywhere in their outer arrays, in an order that no timing changes.
#include <algorithm>
#include <limits>

#include "base/data_type.hpp"
#include "gpu/pool/kernels.hpp"
#include "runtime/device.hpp"

namespace neurtran::gpu::pool {
namespace {

constexpr std::string_view scatter_head = R"(
#ifdef __OPENCL_VERSION__
#define RAISE_TO atomic_max
#define MEET() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#else
#define RAISE_TO atomicMax
#define MEET() __syncthreads()
#endif
#define CELL_OF(outer, element) ((u64)(i64)positions[positions_at(element)] - (u64)(origin + (outer) * UNPOOLED))
#define CHECK(cell, element) if ((cell) >= UNPOOLED && (i64)positions[positions_at(element)] != no_position) REPORT
)";

// The owner of a cell is the last element with its position, counted from 1 within the outer array.
constexpr std::string_view disown = "if (ITEM < outer_count * UNPOOLED) owners[ITEM] = 0;";

constexpr std::string_view own_cell = R"(
const i64 outer = (u64)ITEM / POOLED;
if (outer >= outer_count) return;
const u64 cell = CELL_OF(outer, ITEM);
const i64 at = outer * UNPOOLED + cell;
const i32 number = (i32)(ITEM - outer * POOLED) + 1;
)";

constexpr std::string_view claim = "if (cell < UNPOOLED) RAISE_TO(owners + at, number);\nCHECK(cell, ITEM);";

constexpr std::string_view fetch =
    "pooled[pooled_at(ITEM)] = cell < UNPOOLED && owners[at] == number ? unpooled[unpooled_at(at)] : 0;";

constexpr std::string_view assign = R"(
const i64 outer = (u64)ITEM / UNPOOLED;
if (outer >= outer_count) return;
const i32 owner = owners[ITEM];
const Real value = owner == 0 ? 0 : DECODE(pooled[pooled_at(outer * POOLED + owner - 1)]);
unpooled[unpooled_at(ITEM)] = ENCODE(value);
)";

// A group goes through an outer array in order. Of the elements in its hands with one position, the first adds them
// all.
constexpr std::string_view add_body = R"(
SHARED u64 cells[GROUP_SIZE];
SHARED Real terms[GROUP_SIZE];
GLOBAL Real* const own = sums + GROUP * UNPOOLED;
const i64 end = *stray == 0 ? 0 : outer_count;
for (i64 outer = GROUP; outer < end; outer += MOST_GROUPS) {
  for (i64 i = THREAD; i < UNPOOLED; i += GROUP_SIZE) own[i] = 0;
  for (i64 done = 0; done < POOLED; done += GROUP_SIZE) {
    const i64 element = outer * POOLED + done + THREAD;
    const u64 cell = done + THREAD < POOLED ? CELL_OF(outer, element) : UNPOOLED;
    if (done + THREAD < POOLED) CHECK(cell, element);
    cells[THREAD] = cell;
    terms[THREAD] = cell < UNPOOLED ? DECODE(pooled[pooled_at(element)]) : 0;
    MEET();
    int first = 0;
    while (cells[first] != cell) ++first;
    if (first == THREAD && cell < UNPOOLED) {
      Real sum = own[cell];
      for (int i = first; i < GROUP_SIZE; ++i) sum = cells[i] == cell ? sum + terms[i] : sum;
      own[cell] = sum;
    }
    MEET();
  }
  for (i64 i = THREAD; i < UNPOOLED; i += GROUP_SIZE) unpooled[unpooled_at(outer * UNPOOLED + i)] = ENCODE(own[i]);
  MEET();
}
)";

}  // namespace

Recipe recipe_for(const Scatter& job, const Driver::Traits& traits) {
  const DataType type = job.pooled.type;
  const DataType computed = type == DataType::float64 ? type : DataType::float32;
  require_arithmetic(computed, traits);
  const auto kernel = [&](std::string body, std::int64_t items) {
    Writer writer(computed, traits);
    writer.launch.source.define("POOLED", job.pooled_size, "L");
    writer.launch.source.define("UNPOOLED", job.unpooled_size, "L");
    writer.define_decoding("DECODE", type, job.pooled_scale);
    writer.define_encoding(type, job.unpooled_scale, job.pooled_scale);
    writer.launch.source.head += scatter_head;
    writer.launch.source.define(
        "REPORT", job.checks_positions ? cat("*fault = ", static_cast<int>(Device::LateFault::position)) : "(void)0");
    if (job.checks_positions) writer.add_flat("fault", {Slot::fault, DataType::int32}, true);
    writer.launch.source.body = std::move(body);
    writer.launch.grid.items = items;
    return writer;
  };

  Recipe recipe;
  const bool fetches = job.pass == ScatterPass::fetch;
  Writer last = job.pass == ScatterPass::add ? kernel(cat(add_body), group_size(traits))
                : fetches                    ? kernel(cat(own_cell, fetch), job.pooled_size)
                                             : kernel(cat(assign), job.unpooled_size);
  last.add_flat("positions", job.positions, false);
  last.add_flat("pooled", job.pooled, fetches);
  last.add_flat("unpooled", job.unpooled, !fetches);
  if (job.pass == ScatterPass::add) {
    constexpr std::int64_t most_sums = 1 << 22;
    last.launch.grid.most_groups = std::clamp<std::int64_t>(most_sums / job.unpooled_size, 1, traits.units);
    last.launch.source.define("MOST_GROUPS", last.launch.grid.most_groups);
    last.launch.source.has_distinct_buffers = false;  // Other threads write the sums.
    last.add_flat("sums", recipe.add_scratch(computed, job.unpooled_size, last.launch.grid.most_groups), true);
    last.add_flat("stray", {Slot::stray, DataType::int32}, false);
  } else {
    if (job.pooled_size >= std::numeric_limits<std::int32_t>::max())
      unsupported("on a device, unpooling takes fewer than 2^31 - 1 elements of a sample, but has ", job.pooled_size);
    const Operand owners = recipe.add_scratch(DataType::int32, job.unpooled_size);
    Writer clearing = kernel(cat(disown), job.unpooled_size);
    clearing.add_flat("owners", owners, true);
    Writer claiming = kernel(cat(own_cell, claim), job.pooled_size);
    claiming.add_flat("positions", job.positions, false);
    claiming.add_flat("owners", owners, true);
    last.add_flat("owners", owners, false);
    recipe.launches = {clearing.launch, claiming.launch};
  }
  recipe.launches.push_back(last.launch);
  return recipe;
}

}  // namespace neurtran::gpu::pool
