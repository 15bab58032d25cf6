// The words that the kernels of a pooling share. An `Axis` is a constant, so all that follows from it is folded.
#include <algorithm>
#include <bit>
#include <numeric>

#include "base/data_type.hpp"
#include "gpu/pool/kernels.hpp"
#include "runtime/device.hpp"

namespace neurtran::gpu::pool {
namespace {

constexpr std::string_view basics = R"(
#define EACH(i, count) _Pragma("unroll") for (int i = 0; i < (count); ++i)
#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))
#define ITEM (GROUP * GROUP_SIZE + THREAD)
#define LOWEST ((Real)as_f32(0xff800000U))

// A sum, and what rounding has taken from it.
typedef struct { Real sum, lost; } Tally;
FUNCTION Tally tallied(Tally tally, Real term, bool is_long) {
  const Real sum = tally.sum + term, taken = sum - tally.sum;
  if (is_long) tally.lost += (tally.sum - (sum - taken)) + (term - taken);
  tally.sum = sum;
  return tally;
}
FUNCTION Real sum_of(Tally tally, bool is_long) {
  return is_long && tally.lost - tally.lost == 0 ? tally.sum + tally.lost : tally.sum;
}

// Two positive parts of the reciprocal round as a division does, keep an infinity, and serve many values.
FUNCTION Real divided(Real x, Real count) {
  const Real high = REAL_OF_BITS(BITS_OF_REAL(1 / count) - 4);
  return fma(x, high, x * (fma(-high, count, (Real)1) * high));
}

FUNCTION void get_words(GLOBAL const void* from, u32* words, int bytes) {
  if (bytes == 2) words[0] = *(GLOBAL const u16*)from;
  if (bytes == 4) words[0] = *(GLOBAL const u32*)from;
  if (bytes == 8) { const uint2 v = *(GLOBAL const uint2*)from; words[0] = v.x; words[1] = v.y; }
  if (bytes == 16) { const u32x4 v = load16(from); words[0] = v.x; words[1] = v.y; words[2] = v.z; words[3] = v.w; }
}
FUNCTION void put_words(const u32* words, GLOBAL void* to, int bytes) {
  if (bytes == 2) *(GLOBAL u16*)to = (u16)words[0];
  if (bytes == 4) *(GLOBAL u32*)to = words[0];
  if (bytes == 8) { uint2 v; v.x = words[0]; v.y = words[1]; *(GLOBAL uint2*)to = v; }
  if (bytes == 16) { u32x4 v; v.x = words[0]; v.y = words[1]; v.z = words[2]; v.w = words[3]; store16(to, v); }
}
#define READER(name, T, count, each, of_bits) FUNCTION void name(GLOBAL const T* from, T* to) { \
  const int size = sizeof(T); \
  if (ALIGNMENT < 16 || count == 1) { EACH(i, count) to[i] = from[i]; return; } \
  EACH(part, count / each) { \
    u32 words[4]; \
    get_words(from + part * each, words, each * size); \
    EACH(i, each) { \
      if (size == 8) to[part * each + i] = of_bits((u64)words[(2 * i + 1) % 4] << 32 | words[2 * i % 4]); \
      else to[part * each + i] = of_bits(words[i * size / 4] >> i * size % 4 * 8); \
    } } }
#define WRITER(name, T, count, each, bits_of) FUNCTION void name(const T* from, GLOBAL T* to) { \
  const int size = sizeof(T); \
  if (ALIGNMENT < 16 || count == 1) { EACH(i, count) to[i] = from[i]; return; } \
  EACH(part, count / each) { \
    u32 words[4] = {0, 0, 0, 0}; \
    EACH(i, each) { \
      const u64 bits = bits_of(from[part * each + i]); \
      words[i * size / 4] |= (u32)bits << i * size % 4 * 8; \
      if (size == 8) words[(2 * i + 1) % 4] = (u32)(bits >> 32); \
    } \
    put_words(words, to + part * each, each * size); \
  } }
)";

// These follow `PlacedAxis`. `divisor` is that of every window, or zero if they differ.
constexpr std::string_view geometry = R"(
typedef struct { Index cells, windows, taps, stride, dilation, before, after, divisor; int edge, is_adaptive; } Axis;
#define AXES const Axis a0 = AXIS0, a1 = AXIS1, a2 = AXIS2
#define TAPS (a0.taps * a1.taps * a2.taps)

FUNCTION Index start_of(Axis a, Index window) {
  return a.is_adaptive ? (Index)((i64)window * a.cells / a.windows) : window * a.stride - a.before;
}
FUNCTION Index taps_of(Axis a, Index window) {
  if (!a.is_adaptive) return a.taps;
  return (Index)((((i64)window + 1) * a.cells + a.windows - 1) / a.windows) - start_of(a, window);
}
FUNCTION Index taps_before(Axis a, Index window, Index cell) {
  const Index gap = cell - start_of(a, window);
  return gap <= 0 ? 0 : LESSER((gap + a.dilation - 1) / a.dilation, taps_of(a, window));
}
FUNCTION Index divisor_of(Axis a, Index window) {
  if (a.divisor != 0) return a.divisor;
  const bool counts = COUNTS_PADDING || a.edge != NO_EDGE;
  return taps_before(a, window, a.cells + (counts ? a.after : 0)) - (counts ? 0 : taps_before(a, window, 0));
}
#define DIVISOR(w0, w1, w2) ((Real)(divisor_of(a0, w0) * divisor_of(a1, w1) * divisor_of(a2, w2)))

// The cell that stands at `spot`, which is not before the padding, or -1.
FUNCTION Index image_of(Axis a, Index spot) {
  if (spot >= 0 && spot < a.cells) return spot;
  if (a.edge == NO_EDGE || spot >= a.cells + a.after) return -1;
  if (a.edge == PERIODIC) return spot < 0 ? spot + a.cells : spot - a.cells;
  if (a.edge == REFLECT) return spot < 0 ? -spot : 2 * (a.cells - 1) - spot;
  return spot < 0 ? 0 : a.cells - 1;
}
FUNCTION Index cell_of(Axis a, Index window, Index tap) {
  const Index spot = start_of(a, window) + tap * a.dilation;
  if (a.is_adaptive) return tap < taps_of(a, window) ? spot : -1;
  const bool stays_inside = a.before == 0 && (a.windows - 1) * a.stride + (a.taps - 1) * a.dilation < a.cells;
  return stays_inside ? spot : image_of(a, spot);
}

// Whether a tap of a window reads a cell, and which.
FUNCTION bool find_cell(const Index* window, Index tap, Index* cell) {
  AXES;
  cell[0] = cell_of(a0, window[0], (Count)tap / (Count)(a1.taps * a2.taps));
  cell[1] = cell_of(a1, window[1], (Count)tap / (Count)a2.taps % (Count)a1.taps);
  cell[2] = cell_of(a2, window[2], (Count)tap % (Count)a2.taps);
  return (cell[0] | cell[1] | cell[2]) >= 0;
}

// That of a tap within its outer array.
FUNCTION Index position_of(const Index* window, Index tap, Index channel) {
  AXES;
  Index c[3];
  find_cell(window, tap, c);
  return (IS_COLUMN_MAJOR ? (c[2] * a1.cells + c[1]) * a0.cells + c[0] : (c[0] * a1.cells + c[1]) * a2.cells + c[2]) *
         INNER + channel;
}

// From a row-major number to three coordinates, and what it returns, which is the fourth.
FUNCTION Index split(Count number, Count n0, Count n1, Count n2, Count n3, Index* at) {
  at[0] = n0 == 1 ? 0 : number / (n1 * n2 * n3);
  at[1] = number / (n2 * n3) % n1;
  at[2] = number / n3 % n2;
  return number % n3;
}
)";

// As on the CPU, a negative power of zero is zero.
constexpr std::string_view powers = R"(
FUNCTION Real raised(Real x, Real exponent) {
  const Real size = fabs(exponent);
  const Real result = size == 0 ? 1 : size == 1 ? x : size == 2 ? x * x : size + size == 1 ? sqrt(x) : pow(x, size);
  return exponent >= 0 ? result : x == 0 ? 0 : 1 / result;
}
)";

std::string outer_offset(const Strides& strides) {
  std::string offset = "0";
  std::string rest = "(i64)(outer)";
  for (std::size_t i = strides.outer.size(); i-- > 0;) {
    const auto& [count, stride] = strides.outer[i];
    if (stride != 0) offset += cat(" + ", rest, i == 0 ? "" : cat(" % ", count), " * ", stride, "L");
    rest += cat(" / ", count);
  }
  return offset;
}

/// Whether `element` of a mask is neither zero nor NaN. Its bits tell, so a device needs no float64 for it.
std::string is_set(const std::string& element, DataType type) {
  if (is_integer(type)) return cat(element, " != 0");
  if (type == DataType::float64) return cat("(u64)(", element, " & 0x7fffffffffffffffL) - 1 < 0x7ff0000000000000UL");
  if (type == DataType::float32) return cat("fabs(", element, ") > 0");
  return cat("(u32)(", element, " & 0x7fff) - 1 < ", type == DataType::float16 ? 0x7c00 : 0x7f80, "U");
}

/// A mask in the type that `is_set` reads.
Operand as_flags(Operand mask) {
  if (mask.type == DataType::float64) mask.type = DataType::int64;
  return mask;
}

std::string described(const PlacedAxis& axis, const PoolingRule& rule) {
  const std::int64_t first = rule.divisor(axis, 0);
  const bool is_even =
      rule.mode != PoolMode::average ||
      (axis.output == 1 || (!axis.is_adaptive && first == axis.kernel && rule.divisor(axis, axis.output - 1) == first));
  return cat("{", axis.input, ", ", axis.output, ", ", axis.kernel, ", ", axis.stride, ", ", axis.dilation, ", ",
             axis.before, ", ", axis.after, ", ", is_even ? first : 0, ", ", static_cast<int>(axis.edge), ", ",
             axis.is_adaptive, "}");
}

/// Adding this to a small float32 rounds it, and leaves the integer in the low bits.
constexpr double rounder = 0x1.8p23;

}  // namespace

std::int64_t group_size(const Driver::Traits& traits) {
  return static_cast<std::int64_t>(
      std::bit_floor(static_cast<std::uint64_t>(std::min<std::int64_t>(256, traits.max_group_size))));
}

std::int64_t vector_width(std::int64_t count, DataType type) {
  return std::gcd(count, std::min<std::int64_t>(8, 16 / size_of(type)));
}

std::array<PlacedAxis, max_spatial_rank> axes_of(const Job& job) {
  std::array<PlacedAxis, max_spatial_rank> axes{};
  std::ranges::copy_backward(job.rule.placement, axes.end());
  return axes;
}

Writer::Writer(DataType computed, const Driver::Traits& traits) : computed_(computed) {
  launch.grid.items_per_group = launch.source.group_size = group_size(traits);
  launch.source.head = cat("typedef ", computed, " Real;\n");
  launch.source.define("REAL_OF_BITS", "as_", computed);
  launch.source.define("BITS_OF_REAL", "bits_of_", computed);
  launch.source.head += basics;
}

Writer::Writer(const Job& job, const Driver::Traits& traits) : Writer(job.computed(), traits) {
  axes_ = axes_of(job);
  inner_ = job.inner;
  const bool is_huge = std::max(job.inputs(), job.outputs()) > 1 << 29;
  launch.source.head += is_huge ? "typedef i64 Index; typedef u64 Count;\n" : "typedef i32 Index; typedef u32 Count;\n";
  for (std::size_t i = 0; i < max_spatial_rank; ++i)
    launch.source.define(cat("AXIS", i), described(axes_[i], job.rule));
  launch.source.define("NO_EDGE", static_cast<int>(Edge::none));
  launch.source.define("PERIODIC", static_cast<int>(Edge::periodic));
  launch.source.define("REFLECT", static_cast<int>(Edge::reflect));
  launch.source.define("INNER", job.inner);
  launch.source.define("INPUTS", job.inputs());
  launch.source.define("OUTPUTS", job.outputs());
  launch.source.define("IS_MAX", job.is_max());
  launch.source.define("IS_AVERAGE", job.rule.mode == PoolMode::average);
  launch.source.define("IS_BACKWARD", job.is_backward());
  launch.source.define("IS_WEIGHTED", job.is_weighted());
  launch.source.define("IS_COLUMN_MAJOR", job.rule.column_major);
  launch.source.define("COUNTS_PADDING", job.rule.count_padding);
  launch.source.define("HAS_PLACES", job.places.has_value());
  launch.source.define("HAS_POSITIONS", job.has_positions);
  launch.source.head += geometry;
  if (job.rule.power != 0) {
    launch.source.define("POWER", literal(job.rule.power, computed_));
    launch.source.head += powers;
  }
  define_decoding("DECODE", job.source.type, job.rule.input);
  define_encoding(job.target.type, job.rule.output, job.rule.input);

  std::string weight = "(Real)1";
  if (job.weights) {
    add("weights", *job.weights, cells, false);
    weight = "(Real)weights[weights_at(outer, at, channel)]";
  }
  if (job.mask) {
    add("mask", as_flags(*job.mask), cells, false);
    weight = cat(is_set("mask[mask_at(outer, at, channel)]", job.mask->type), " ? ", weight, " : 0");
  }
  launch.source.define("WEIGHT(outer, at, channel)", "(", weight, ")");
}

Recipe check_of_weights(const Operand& weights, const std::optional<Operand>& mask, const Driver::Traits& traits) {
  require_arithmetic(weights.type == DataType::float64 ? weights.type : DataType::float32, traits);
  Writer writer(DataType::float32, traits);
  writer.add_flat("weights", weights, false);
  writer.add_flat("fault", {Slot::fault, DataType::int32}, true);
  if (mask) writer.add_flat("mask", as_flags(*mask), false);
  writer.launch.source.body =
      cat("if (ITEM >= outer_count) return;\nconst ", weights.type, " weight = weights[weights_at(ITEM)];\nif (",
          mask ? is_set("mask[mask_at(ITEM)]", mask->type) : "true",
          " && !(weight >= 0 && weight - weight == 0)) *fault = ", static_cast<int>(Device::LateFault::weight), ";");
  return {{writer.launch}, {}};
}

void Writer::add_pointer(const std::string& name, const Operand& operand, bool is_written) {
  launch.source.buffers.push_back({name, operand.type, is_written});
  launch.slots.push_back(operand.slot);
  launch.source.head += cat("typedef ", operand.type, " ", name, "_type;\n");
}

void Writer::add_flat(const std::string& name, const Operand& operand, bool is_written) {
  add_pointer(name, operand, is_written);
  launch.source.define(name + "_at(outer)", "(", operand.strides ? outer_offset(*operand.strides) : "outer", ")");
}

void Writer::add(const std::string& name, const Operand& operand, Side side, bool is_written) {
  add_pointer(name, operand, is_written);
  std::string within = cat("(channel) * ", operand.strides ? cat(operand.strides->rest.back(), "L") : "1");
  std::int64_t pitch = inner_;
  for (std::size_t i = max_spatial_rank; i-- > 0; pitch *= side == cells ? axes_[i].input : axes_[i].output)
    within += cat(" + (at)[", i, "] * ", operand.strides ? cat(operand.strides->rest[i], "L") : cat(pitch));
  launch.source.define(name + "_at(outer, at, channel)", "(",
                       operand.strides ? outer_offset(*operand.strides) : cat("(outer) * ", pitch, "L"), " + (", within,
                       "))");
}

void Writer::add_mover(std::int64_t count) {
  Source::Buffer& buffer = launch.source.buffers.back();
  buffer.is_wide = count > 1;
  const DataType type = buffer.type;
  const std::string to_bits = is_real(type) ? cat("bits_of_", type) : type == DataType::int8 ? "(u8)" : "(u64)";
  const std::string from_bits = is_real(type) ? cat("as_", type) : cat("(", type, ")");
  launch.source.head +=
      cat(buffer.is_written ? "WRITER" : "READER", "(move_", buffer.name, ", ", type, ", ", count, ", ",
          std::min(count, 16 / size_of(type)), ", ", buffer.is_written ? to_bits : from_bits, ")\n");
}

void Writer::define_decoding(std::string_view macro, DataType type, Quantization own) {
  std::string value = "(x)";
  if (is_half(type)) value = type == DataType::float16 ? "from_f16(x)" : "from_bf16(x)";
  if (is_quantized(type)) {
    value = cat("(as_f32(bits_of_f32(", literal(rounder, DataType::float32), ") + (i32)(x)) - ",
                literal(rounder + own.zero_point, DataType::float32), ")");
  }
  launch.source.define(cat(macro, "(x)"), "((Real)", value, ")");
}

void Writer::define_encoding(DataType type, Quantization own, Quantization from) {
  std::string element = "(x)";
  if (is_half(type)) element = type == DataType::float16 ? "to_f16((f32)(x))" : "to_bf16((f32)(x))";
  if (is_quantized(type)) {
    const auto bound = [&](std::int64_t code) {
      return literal(static_cast<double>(code) - own.zero_point, computed_);
    };
    const std::string bounded = cat("fmin(fmax((x) * ", literal(from.scale / own.scale, computed_), ", ",
                                    bound(range_of(type).begin), "), ", bound(range_of(type).end - 1), ")");
    element = cat("(bits_of_f32((f32)", computed_ == DataType::float64 ? "rint" : "", "(", bounded, ") + ",
                  literal(rounder, DataType::float32), ") + ", static_cast<int>(own.zero_point), ")");
  }
  launch.source.define("ENCODE(x)", "((", type, ")", element, ")");
}

}  // namespace neurtran::gpu::pool
