#include "gpu/elements/loops.hpp"

#include <algorithm>
#include <bit>
#include <ranges>

namespace neurtran::gpu {
namespace {

std::int64_t bits_for(std::int64_t count) { return 64 - std::countl_zero(static_cast<std::uint64_t>(count - 1)); }

std::string unrolled(const std::string& statements) {
  return cat("#pragma unroll\nfor (int k = 0; k < ", elements_per_thread, "; ++k) {\n", statements, "}\n");
}

}  // namespace

std::int64_t group_size_for(const Driver::Traits& traits) {
  return std::min<std::int64_t>(256, std::int64_t{1} << (bits_for(traits.max_group_size + 1) - 1));
}

std::string as_usize(Extent extent) {
  return extent.is_fixed() || extent.factor == 0 ? cat(extent.factor)
                                                 : cat("(", extent.factor, " * (usize)", name_of(extent.symbol), ")");
}

std::vector<Axis<Extent>> simplified(std::span<const Axis<Extent>> axes) {
  std::vector<Axis<Extent>> joined;
  const auto continues = [&](const Axis<Extent>& outer) {
    const Axis<Extent>& inner = joined.back();
    if (inner.from.factor == 0) return outer.from.factor == 0;
    const Extent end = inner.count * inner.from;
    return end.factor == outer.from.factor && end.symbol == outer.from.symbol;
  };
  Extent size;
  for (const Axis<Extent>& axis : std::views::reverse(axes)) {
    if (axis.count == 1) continue;
    if (!joined.empty() && continues(axis)) {
      joined.back().count = axis.count * joined.back().count;
    } else {
      joined.push_back({axis.count, axis.from, size});
    }
    size = axis.count * size;
  }
  std::ranges::reverse(joined);
  return joined;
}

Axes as_usize(std::span<const Axis<Extent>> axes) {
  Axes words;
  for (const auto& [count, from, to] : axes) words.push_back({as_usize(count), as_usize(from), as_usize(to)});
  return words;
}

std::string offset_along(std::span<const Axis<std::string>> axes, std::string Axis<std::string>::* side) {
  std::string sum = "0";
  std::string rest = "(at)";
  for (const Axis<std::string>& axis : std::views::reverse(axes)) {
    if (axis.*side != "0") sum += cat(" + ", rest, &axis == axes.data() ? "" : " % " + axis.count, " * ", axis.*side);
    rest += " / " + axis.count;
  }
  return sum;
}

std::string for_each_element(const std::string& count, DataType type, std::span<const std::string> loads,
                             const std::string& store) {
  std::string body = cat("const usize count = ", count, ";\nconst usize first = (usize)GROUP * (GROUP_SIZE * ",
                         elements_per_thread, ") + THREAD;\n");
  // Beyond the end a thread loads the last element again, so that no load waits for a branch.
  std::string loading = "const usize at = first + k * GROUP_SIZE < count ? first + k * GROUP_SIZE : count - 1;\n";
  for (std::size_t i = 0; i < loads.size(); ++i) {
    body += cat(type, " x", i, "[", elements_per_thread, "];\n");
    loading += cat("x", i, "[k] = ", loads[i], ";\n");
  }
  return body + unrolled(loading) +
         unrolled(cat("const usize at = first + k * GROUP_SIZE;\nif (at < count) { ", store, "; }\n"));
}

void emit_elements(KernelWriter& step, const Emitter& emitter, Extent count, DataType type,
                   std::span<const std::string> loads, const std::string& result, bool in_place) {
  step.count_to(count);
  step.source.group_size = group_size_for(emitter.traits());
  step.source.body = for_each_element(as_usize(count), type, loads, "out[at] = " + result);
  const std::int64_t share = step.source.group_size * elements_per_thread;
  step.emit([=](const SymbolValues& symbols) { return ceil_divide(count.at(symbols), share); }, in_place);
}

Tile Tile::of(std::int64_t along, std::int64_t across, std::int64_t group_size) {
  if (along * across < group_size) return {};
  const std::int64_t bits = bits_for(group_size * elements_per_thread);
  const std::int64_t across_bits = std::min(bits_for(across), std::max(bits / 2, bits - bits_for(along)));
  return Tile{bits - across_bits, across_bits};
}

std::string for_each_tile(const Axes& axes, DataType type) {
  const auto planes = std::span(axes).first(axes.size() - 2);
  const Axis<std::string>& along = axes[axes.size() - 2];
  const Axis<std::string>& across = axes.back();
  const std::string reading = "const int e = THREAD + k * GROUP_SIZE, a = e & (height - 1), b = e >> ALONG_BITS;\n";
  return cat("SHARED ", type, " tile[GROUP_SIZE * ", elements_per_thread * 3 / 2, "];\n", type, " x[",
             elements_per_thread, "];\nconst usize along = ", along.count, ", across = ", across.count, R"(;
const int height = 1 << ALONG_BITS, width = 1 << ACROSS_BITS;
const usize high = (along + height - 1) >> ALONG_BITS, wide = (across + width - 1) >> ACROSS_BITS;
const usize left = (usize)GROUP % wide * width, top = (usize)GROUP / wide % high * height;
const usize at = (usize)GROUP / wide / high;
const usize from = FROM_START + )",
             offset_along(planes, &Axis<std::string>::from), ", to = TO_START + ",
             offset_along(planes, &Axis<std::string>::to), ";\n",
             unrolled(cat(reading, "x[k] = in[from + (top + a < along ? top + a : top) * ", along.from,
                          " + (left + b < across ? left + b : left) * ", across.from, "];\n")),
             unrolled(cat(reading, "tile[a * (width + 1) + b] = x[k];\n")), "BARRIER();\n",
             unrolled(cat("const int e = THREAD + k * GROUP_SIZE, a = e >> ACROSS_BITS, b = e & (width - 1);\n",
                          "if (top + a < along && left + b < across) out[to + (top + a) * ", along.to,
                          " + (left + b) * ", across.to, "] = CONVERTED(tile[a * (width + 1) + b]);\n")));
}

}  // namespace neurtran::gpu
