#include "gpu/product/depthwise.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <ranges>

#include "base/data_type.hpp"
#include "gpu/elements/loops.hpp"
#include "gpu/elements/sum.hpp"

namespace neurtran::gpu {
namespace {

// A *line* is all the cells along the last axis. The targets are the cells of the strips, and the sources those of `a`.
constexpr std::string_view strip_words = R"(
#define TAKE_SOURCE(offset) { const i32 cell = first_source + (offset); UNROLLED(c, 4) x[c] = 0; \
  if ((u32)cell < SOURCES) TAKE_a(x, a + ((source_line * SOURCES + cell) * CHANNELS + channel), 4, a_IS_ALIGNED); }
#define IS_TARGET(j) (TARGETS % STRIP == 0 || strip * STRIP + (j) < TARGETS)
#define TARGET(j) ((line * TARGETS + strip * STRIP + (j)) * CHANNELS + channel)
#define STRIPS ((TARGETS + STRIP - 1) / STRIP)
#define BLOCKS ((CHANNELS / 4 + LANES - 1) / LANES)
#define SLOTS (GROUP_SIZE / LANES)
)";

// The threads of a group take neighbouring lines, and so find most of their sources in the first-level cache.
constexpr std::string_view convolving = R"(
#define MEET(j, k) UNROLLED(c, 4) sums[j][c] = fma(x[c], weights[k][c], sums[j][c]);
const u32 channel = ((u32)(GROUP % BLOCKS) * LANES + THREAD % LANES) * 4, strip = (u32)(GROUP / BLOCKS % STRIPS);
const usize line = (usize)(GROUP / BLOCKS / STRIPS) * SLOTS + THREAD / LANES;
if (channel >= CHANNELS || line >= LINES || THREAD >= SLOTS * LANES) return;
const i32 first_source = FIRST_SOURCE;
Real sums[STRIP][4], weights[TAPS][4], x[4];
UNROLLED(j, STRIP) UNROLLED(c, 4) sums[j][c] = 0;
#pragma unroll 1
for (u32 outer_tap = 0; outer_tap < OUTER_TAPS; ++outer_tap) {
  $LINE
  UNROLLED(k, TAPS) TAKE_b(weights[k], b + (outer_tap * TAPS + k) * CHANNELS + channel, 4, b_IS_ALIGNED);
  $MEETINGS
}
#define AT_ONCE (VARYING > 2 ? 2 : 4)
Real fixed[HELD] = {0};
TAKE_FIXED(fixed, channel, 4)
UNROLLED(first, (STRIP + AT_ONCE - 1) / AT_ONCE) {
  Real held[AT_ONCE][HELD];
  UNROLLED(i, AT_ONCE) UNROLLED(h, HELD) held[i][h] = fixed[h];
  UNROLLED(i, AT_ONCE) if (first * AT_ONCE + i < STRIP) TAKE_VARYING(held[i], TARGET(IS_TARGET(first * AT_ONCE + i) ? first * AT_ONCE + i : 0), 4)
  UNROLLED(i, AT_ONCE) if (first * AT_ONCE + i < STRIP && IS_TARGET(first * AT_ONCE + i)) {
    UNROLLED(c, 4) held[i][c] = sums[first * AT_ONCE + i][c];
    GIVE(held[i], TARGET(first * AT_ONCE + i), 4, x)
  }
}
)";

// A thread has one tap along the other axes, and every PARTS-th line.
constexpr std::string_view correlating = R"(
#define MEET(j, k) if (IS_TARGET(j)) UNROLLED(c, 4) sums[k][c] = fma(x[c], targets[j][c], sums[k][c]);
const u32 channel = ((u32)(GROUP % BLOCKS) * LANES + THREAD % LANES) * 4, slot = (u32)(GROUP / BLOCKS) * SLOTS + THREAD / LANES;
const u32 outer_tap = slot % OUTER_TAPS, part = slot / OUTER_TAPS;
if (channel >= CHANNELS || part >= PARTS || THREAD >= SLOTS * LANES) return;
Real sums[TAPS][4], targets[STRIP][4], x[4];
UNROLLED(k, TAPS) UNROLLED(c, 4) sums[k][c] = 0;
for (usize line = part; line < LINES; line += PARTS) {
  $LINE
#pragma unroll 1
  for (u32 strip = 0; strip < STRIPS; ++strip) {
    const i32 first_source = FIRST_SOURCE;
    UNROLLED(j, STRIP) TAKE_b(targets[j], b + TARGET(IS_TARGET(j) ? j : 0), 4, b_IS_ALIGNED);
    $MEETINGS
  }
}
UNROLLED(c, 4) UNROLLED(k, TAPS) partial[(((usize)part * CHANNELS + channel + c) * OUTER_TAPS + outer_tap) * TAPS + k] = sums[k][c];
)";

class Strips {
 public:
  explicit Strips(const ConvolutionShape& shape)
      : shape_(shape), axis_(shape.placement.back()), is_transposed_(shape.result == ConvolutionShape::Result::input) {
    const std::int64_t unit = is_transposed_ ? axis_.stride : 1;
    const auto cost = [&](std::int64_t cells) { return ceil_divide(targets(axis_), cells) * (cells + axis_.kernel); };
    length = unit;
    for (std::int64_t cells = unit; cells <= 32 / size_of(shape.type); cells += unit)
      length = cost(cells) < cost(length) ? cells : length;
  }

  [[nodiscard]] std::int64_t targets(const PlacedAxis& axis) const { return is_transposed_ ? axis.input : axis.output; }
  [[nodiscard]] std::int64_t sources(const PlacedAxis& axis) const { return is_transposed_ ? axis.output : axis.input; }

  [[nodiscard]] Extent lines() const {
    const Extent cells = shape_.pixels(is_transposed_ ? &PlacedAxis::input : &PlacedAxis::output);
    return {cells.factor / targets(axis_), cells.symbol};
  }

  [[nodiscard]] std::string first_source() const {
    return cat("(i32)strip * ", is_transposed_ ? length / axis_.stride : length * axis_.stride);
  }

  /// Statements that find the `source_line` of a `line` and an `outer_tap`, or go on if it lies in the pads.
  [[nodiscard]] std::string source_line() const {
    std::string text = "usize rest = line, source_line = 0;\nu32 taps = outer_tap;\n";
    std::int64_t pitch = 1;
    for (const PlacedAxis& axis : shape_.placement | std::views::reverse | std::views::drop(1)) {
      const std::string target = cat("(i32)(rest % ", targets(axis), ")");
      const std::string shift = cat("((i32)(taps % ", axis.kernel, ") * ", axis.dilation, " - ", axis.before, ")");
      text += is_transposed_ ? cat("{\nconst i32 reach = ", target, " - ", shift, ", cell = reach / ", axis.stride,
                                   ";\nif (reach % ", axis.stride, " != 0) continue;\n")
                             : cat("{\nconst i32 cell = ", target, " * ", axis.stride, " + ", shift, ";\n");
      text += cat("if ((u32)cell >= ", sources(axis), ") continue;\nsource_line += (usize)cell * ", pitch,
                  "; rest /= ", targets(axis), "; taps /= ", axis.kernel, ";\n}\n");
      pitch *= sources(axis);
    }
    return cat(text, "source_line += rest * ", pitch, ";\n");
  }

  /// Takes each source of a strip, and has it `MEET` each target `j` that the tap `k` joins it with.
  [[nodiscard]] std::string meetings() const {
    std::map<std::int64_t, std::string> by_source;
    for (std::int64_t j = 0; j < length; ++j) {
      for (std::int64_t k = 0; k < axis_.kernel; ++k) {
        const std::int64_t shift = k * axis_.dilation - axis_.before;
        if (is_transposed_ && (j - shift) % axis_.stride != 0) continue;
        by_source[is_transposed_ ? (j - shift) / axis_.stride : j * axis_.stride + shift] +=
            cat(" MEET(", j, ", ", k, ")");
      }
    }
    std::string text;
    for (const auto& [offset, meeting] : by_source) text += cat("TAKE_SOURCE(", offset, ")", meeting, "\n");
    return text;
  }

  std::int64_t length;

 private:
  const ConvolutionShape& shape_;
  const PlacedAxis& axis_;
  bool is_transposed_;
};

}  // namespace

bool is_depthwise(const ConvolutionShape& shape) {
  constexpr std::int64_t longest_axis = 1 << 24;
  const auto is_short = [](const PlacedAxis& axis) {
    return std::max({axis.input, axis.output * axis.stride, axis.span(), std::abs(axis.before)}) <= longest_axis;
  };
  return shape.groups == shape.inputs && shape.groups == shape.outputs && shape.groups % 4 == 0 &&
         !shape.placement.empty() && !shape.has_edges() && std::ranges::all_of(shape.placement, is_short) &&
         shape.placement.back().kernel * size_of(shape.type) <= 64 && shape.placement.back().stride <= 4;
}

void emit_depthwise(const ConvolutionShape& shape, ValueId a, ValueId b, const ElementLoop& ending,
                    const Emitter& emitter) {
  const Strips strips(shape);
  const PlacedAxis& axis = shape.placement.back();
  const Extent lines = strips.lines();
  const std::int64_t outer_taps = tap_count(shape.placement) / axis.kernel;
  KernelWriter step(emitter);
  Source& source = step.source;
  source.group_size = std::min<std::int64_t>(128, group_size_for(emitter.traits()));
  const std::int64_t blocks = ceil_divide(shape.groups / 4, std::min<std::int64_t>(8, source.group_size));
  const auto lanes = std::min<std::int64_t>({8, source.group_size, shape.groups / 4});
  const std::int64_t slots = source.group_size / lanes;
  step.read("a", a, KernelWriter::probed);
  step.read("b", b, KernelWriter::probed);
  step.count_to(shape.pixels(&PlacedAxis::input) * shape.groups);
  step.count_to(shape.pixels(&PlacedAxis::output) * shape.groups);
  for (const auto& [name, factor] : {std::pair{"TAKE_a", a}, {"TAKE_b", b}}) {
    add_run_moves(source, emitter.type_of(factor).type);
    source.define(name, "take_", emitter.type_of(factor).type);
  }
  source.head += cat("typedef ", shape.type, " Real;\n", strip_words);
  source.define("CHANNELS", shape.groups);
  source.define("LANES", lanes);
  source.define("LINES", as_usize(lines));
  source.define("TARGETS", strips.targets(axis));
  source.define("SOURCES", strips.sources(axis));
  source.define("STRIP", strips.length);
  source.define("FIRST_SOURCE", strips.first_source());
  source.define("TAPS", axis.kernel);
  source.define("OUTER_TAPS", outer_taps);
  const bool gives_weights = shape.result == ConvolutionShape::Result::weights;
  source.body = replaced(replaced(gives_weights ? correlating : convolving, "$LINE", strips.source_line()), "$MEETINGS",
                         strips.meetings());
  if (!gives_weights) {
    ending.add_to(step, emitter, SumShape{1, lines * strips.targets(axis), shape.groups});
    const std::int64_t each = blocks * ceil_divide(strips.targets(axis), strips.length);
    return step.emit([=](const SymbolValues& symbols) { return each * ceil_divide(lines.at(symbols), slots); });
  }
  constexpr std::int64_t groups_of_unit = 4;
  const std::int64_t most_parts =
      std::max<std::int64_t>(1, groups_of_unit * emitter.traits().units / blocks * slots / outer_taps);
  const std::string parts = cat("(", lines, " < ", most_parts, " ? (u32)", lines, " : ", most_parts, ")");
  const ValueId partial = emitter.lowering.temporary({shape.type, {most_parts, shape.weight_count()}});
  step.write("partial", partial);
  source.define("PARTS", parts);
  step.emit([=](const SymbolValues& symbols) {
    return blocks * ceil_divide(std::min(lines.at(symbols), most_parts) * outer_taps, slots);
  });
  emit_totals({partial, shape.weight_count(), most_parts, parts}, std::array{ending.result()}, emitter);
}

}  // namespace neurtran::gpu
