#include "gpu/product/packs.hpp"

#include "base/data_type.hpp"

namespace neurtran::gpu {
namespace {

constexpr std::string_view single_packs = R"(
typedef float4 Pack;
FUNCTION void unpack(Real* to, Pack p) { to[0] = p.x; to[1] = p.y; to[2] = p.z; to[3] = p.w; }
FUNCTION Pack pack(const Real* from) { Pack p; p.x = from[0]; p.y = from[1]; p.z = from[2]; p.w = from[3]; return p; }
)";

constexpr std::string_view double_packs = R"(
typedef double2 Pack;
FUNCTION void unpack(Real* to, Pack p) { to[0] = p.x; to[1] = p.y; }
FUNCTION Pack pack(const Real* from) { Pack p; p.x = from[0]; p.y = from[1]; return p; }
)";

constexpr std::string_view moves = R"(
typedef union { u32x4 bits; Pack values; } Either;
FUNCTION void read_global(Real* to, GLOBAL const Real* from, int width) {
  if (width == 1) { to[0] = *from; return; }
  Either either; either.bits = load16(from); unpack(to, either.values);
}
FUNCTION void write_global(GLOBAL Real* to, const Real* from, int width) {
  if (width == 1) { *to = from[0]; return; }
  Either either; either.values = pack(from); store16(to, either.bits);
}
FUNCTION void read_shared(Real* to, LOCAL const Real* from, int width) {
  if (width == PACK) { unpack(to, *(LOCAL const Pack*)from); return; }
  to[0] = from[0];
  if (width == 2) to[1] = from[1];
}
FUNCTION void write_shared(LOCAL Real* to, const Real* from, int width) {
  if (width == PACK) { *(LOCAL Pack*)to = pack(from); return; }
  to[0] = from[0];
  if (width == 2) to[1] = from[1];
}
)";

}  // namespace

std::int64_t pack_width(DataType type) { return 16 / size_of(type); }

void add_packs(Source& source, DataType type) {
  source.define("PACK", pack_width(type));
  source.head += cat(type == DataType::float32 ? single_packs : double_packs, moves);
}

}  // namespace neurtran::gpu
