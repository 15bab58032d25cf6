#include "gpu/elements/lanes.hpp"

#include <algorithm>
#include <bit>

#include "gpu/elements/loops.hpp"

namespace neurtran::gpu {
namespace {

std::int64_t power_of_two_from(std::int64_t least) {
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(least)));
}

}  // namespace

Lanes::Lanes(Extent outer, std::int64_t count, Extent inner_extent, const Driver::Traits& traits)
    : lines(outer * inner_extent), inner(inner_extent) {
  // Neighbouring threads read neighbouring elements: at least a sector's worth, and a whole line of cache in wide rows.
  std::int64_t narrowest = inner == 1 ? 1 : inner.is_fixed() && inner.factor < 256 ? 8 : 32;
  if (lines.is_fixed()) narrowest = std::min(narrowest, power_of_two_from(lines.factor));
  const std::int64_t group_size = group_size_for(traits);
  lanes = std::min(power_of_two_from(ceil_divide(count, run)), ceil_divide(group_size, narrowest));
  width = group_size / lanes;
}

std::int64_t Lanes::parts_to_fill() const {
  constexpr std::int64_t enough_groups = 1024;
  constexpr std::int64_t few_samples = 8;
  return ceil_divide(enough_groups, groups(with_samples(few_samples), 1));
}

void Lanes::start(KernelWriter& step) const {
  Source& source = step.source;
  source.group_size = lanes * width;
  source.define("LANES", lanes);
  source.define("LANE_STRIDE", inner == 1 ? 1 : width);
  source.define("LINES", as_usize(lines));
  source.define("INNER", as_usize(inner));
  source.define("ELEMENT(j)", "(start + (j) * INNER)");
  source.define("PLUS(a, b)", "((a) + (b))");
  source.body = cat("const int lane = THREAD / LANE_STRIDE % LANES;\nconst usize bands = (LINES + ", width - 1, ") / ",
                    width, ";\nconst usize part = (usize)GROUP / bands, wanted = (usize)GROUP % bands * ", width,
                    inner == 1 ? " + THREAD / LANES" : " + THREAD % LANE_STRIDE", R"(;
const int is_real = wanted < LINES;
const usize line = is_real ? wanted : LINES - 1;
const usize start = line / INNER * COUNT * INNER + line % INNER;
)");
}

std::string Lanes::combine(std::string_view variable, DataType type, std::string_view operation, bool for_all) const {
  constexpr std::int64_t most_at_once = 16;
  if (lanes == 1) return {};
  const std::string all = cat(variable, "_of_lanes");
  const auto take = [&](std::string_view first, std::int64_t end, std::int64_t stride) {
    return cat("for (int l = ", first, "; l < ", end, "; l += ", stride, ") ", variable, " = ", operation, "(",
               variable, ", ", all, "[THREAD + (l ", stride == 1 ? "- lane" : "", ") * LANE_STRIDE]);\n");
  };
  const std::string share = cat(all, "[THREAD] = ", variable, ";\n");
  std::string text = cat("SHARED ", type, " ", all, "[GROUP_SIZE];\n", share, "BARRIER();\n");
  if (lanes > most_at_once)
    text += cat("if (lane < ", most_at_once, ") {\n", take(cat(most_at_once), lanes, most_at_once), share,
                "}\nBARRIER();\n");
  return cat(text, for_all ? "" : "if (lane == 0) ", "{\n", variable, " = ", all, "[THREAD - lane * LANE_STRIDE];\n",
             take("1", std::min(lanes, most_at_once), 1), "}\n");
}

}  // namespace neurtran::gpu
