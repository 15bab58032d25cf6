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

Lanes::Lanes(Extent outer, std::int64_t count, Extent inner_extent, const Driver::Traits& traits, std::int64_t share)
    : lines(outer * inner_extent), inner(inner_extent) {
  // Neighbouring threads read neighbouring elements: at least a sector's worth, and a whole line of cache in wide rows.
  std::int64_t narrowest = inner == 1 ? 1 : inner.is_fixed() && inner.factor < 256 ? 8 : 32;
  if (lines.is_fixed()) narrowest = std::min(narrowest, power_of_two_from(lines.factor));
  const std::int64_t group_size = group_size_for(traits);
  lanes = std::min(power_of_two_from(ceil_divide(count, share)), ceil_divide(group_size, narrowest));
  width = group_size / lanes;
}

std::int64_t Lanes::parts_to_fill() const {
  constexpr std::int64_t enough_groups = 1024;
  constexpr std::int64_t few_samples = 8;
  return ceil_divide(enough_groups, groups(with_samples(few_samples), 1));
}

void Lanes::start(KernelWriter& step, DataType type, std::int64_t most_values) const {
  Source& source = step.source;
  source.group_size = lanes * width;
  source.define("LANES", lanes);
  source.define("LANE_STRIDE", inner == 1 ? 1 : width);
  source.define("LINES", as_usize(lines));
  source.define("INNER", as_usize(inner));
  source.define("ELEMENT(j)", "(start + (j) * INNER)");
  source.define("PLUS(a, b)", "((a) + (b))");
  source.body =
      cat("SHARED ", type, " of_lanes[", most_values,
          "][GROUP_SIZE];\nconst int lane = THREAD / LANE_STRIDE % LANES;\nconst usize bands = (LINES + ", width - 1,
          ") / ", width, ";\nconst usize part = (usize)GROUP / bands, wanted = (usize)GROUP % bands * ", width,
          inner == 1 ? " + THREAD / LANES" : " + THREAD % LANE_STRIDE", R"(;
const int is_real = wanted < LINES;
const usize line = is_real ? wanted : LINES - 1;
const usize start = line / INNER * COUNT * INNER + line % INNER;
)");
}

// Each round joins four lanes. Between two uses of the shared array, the threads meet.
std::string Lanes::combine(std::string_view values, std::int64_t count, std::string_view operation,
                           bool for_all) const {
  if (lanes == 1) return {};
  const std::string own = cat("UNROLLED(k, ", count, ") (", values, ")[k]");
  const std::string sharing = cat("UNROLLED(k, ", count, ") of_lanes[k][THREAD] = (", values, ")[k];\n");
  std::string text = cat("BARRIER();\n", sharing, "BARRIER();\n");
  std::int64_t left = lanes;
  const auto joining = [&](std::string_view first, std::int64_t apart) {
    return cat(own, " = of_lanes[k][", first, "];\nUNROLLED(l, ", left / apart - 1, ") ", own, " = ", operation, "((",
               values, ")[k], of_lanes[k][", first, " + (l + 1) * ", apart, " * LANE_STRIDE]);\n");
  };
  for (constexpr std::int64_t most_at_once = 8; left > most_at_once; left /= 4)
    text += cat("if (lane < ", left / 4, ") {\n", joining("THREAD", left / 4), sharing, "}\nBARRIER();\n");
  return cat(text, for_all ? "" : "if (lane == 0) ", "{\n", joining("THREAD - lane * LANE_STRIDE", 1), "}\n");
}

}  // namespace neurtran::gpu
