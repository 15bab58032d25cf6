// The index functions. `usize` is unsigned, so one comparison tests both ends of an axis.
#include "gpu/product/product.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <utility>

#include "gpu/source.hpp"

namespace neurtran::gpu {
namespace {

using Matrix = Product::Matrix;

/// Declares `name` as the last digit of `number`, and takes that off.
std::string digit(std::string_view name, std::string_view number, std::int64_t base) {
  return cat("const usize ", name, " = ", number, " % ", base, "; ", number, " /= ", base, ";\n");
}

/// (pixels, channels), whose channels fall into the batches.
Matrix channels_of(Extent pixels, std::int64_t channels, std::int64_t groups, std::string_view pixel,
                   std::string_view channel) {
  return {.locate = cat("*at = ", pixel, " * ", channels, " + batch * ", channels / groups, " + ", channel, ";\n"),
          .size = pixels * channels,
          .run = channels / groups};
}

/// What each window reads of the input. An entry is a tap and a channel. The parts of an address that depend on each
/// of the two are summed apart, so that the compiler can take one out of the loop.
Matrix windows_of(const ConvolutionShape& shape, std::string_view window, std::string_view entry) {
  std::string text = cat(digit("channel", entry, shape.group_inputs()), "usize of_window = batch * ",
                         shape.group_inputs(), ", of_entry = channel;\n");
  std::int64_t pitch = shape.inputs;
  for (const PlacedAxis& axis : std::views::reverse(shape.placement)) {
    text +=
        cat("{\n", digit("place", window, axis.output), digit("tap", entry, axis.kernel),
            "const usize start = place * ", axis.stride, " - ", axis.before, ", step = tap * ", axis.dilation, ";\n");
    if (axis.edge != Edge::none) {
      text += cat("const isize cell = (isize)(start + step);\nof_window += (usize)", image_of(axis, "cell"), " * ",
                  pitch, ";\n}\n");
    } else {
      if (axis.before > 0 || axis.start(axis.output - 1) + axis.span() > axis.input)
        text += cat("is_there &= start + step < ", axis.input, ";\n");
      text += cat("of_window += start * ", pitch, "; of_entry += step * ", pitch, ";\n}\n");
    }
    pitch *= axis.input;
  }
  return {.locate = cat(text, "*at = (of_window + ", window, " * ", pitch, ") + of_entry;\n"),
          .size = shape.images * pitch,
          .run = shape.group_inputs(),
          .axes = std::ssize(shape.placement)};
}

/// The weights, by the `output` and `input` within the group `batch`, and by `tap`.
Matrix weights_of(const ConvolutionShape& shape, const std::string& indices) {
  const std::int64_t taps = tap_count(shape.placement);
  const std::int64_t inputs = shape.group_inputs();
  const bool has_runs = shape.is_packed || taps == 1;
  return {.locate = cat(indices, "*at = (batch * ", shape.group_outputs(), " + output) * ", inputs * taps, " + ",
                        shape.is_packed ? cat("tap * ", inputs, " + input") : cat("input * ", taps, " + tap"), ";\n"),
          .size = shape.weight_count(),
          .run = has_runs ? inputs : 1,
          .is_scattered = !has_runs && inputs > 1};
}

/// The same, by an output and an entry of a window.
Matrix weights_by_entry(const ConvolutionShape& shape, std::string_view output, std::string_view entry) {
  return weights_of(shape, cat(digit("input", entry, shape.group_inputs()), "const usize tap = ", entry,
                               ", output = ", output, ";\n"));
}

Product forward(const ConvolutionShape& shape) {
  const Extent windows = shape.pixels(&PlacedAxis::output);
  Product product{shape.type,
                  shape.groups,
                  windows,
                  shape.group_outputs(),
                  tap_count(shape.placement) * shape.group_inputs(),
                  windows_of(shape, "side", "term"),
                  weights_by_entry(shape, "side", "term"),
                  channels_of(windows, shape.outputs, shape.groups, "row", "column")};
  product.a.lies_along_terms = shape.group_inputs() > 1;
  product.b.lies_along_terms = true;
  return product;
}

Product weight_gradient(const ConvolutionShape& shape) {
  const Extent windows = shape.pixels(&PlacedAxis::output);
  ConvolutionShape plain = shape;
  plain.is_packed = false;
  Product product{shape.type,
                  shape.groups,
                  tap_count(shape.placement) * shape.group_inputs(),
                  shape.group_outputs(),
                  windows,
                  windows_of(shape, "term", "side"),
                  channels_of(windows, shape.outputs, shape.groups, "term", "side"),
                  weights_by_entry(plain, "column", "row")};
  product.a.lies_along_terms = shape.group_inputs() == 1;
  product.c.run = 1;
  return product;
}

/// The cells of an input axis that lie a stride apart form a phase. The same taps reach all of them: every
/// `period`-th, from a first one on.
struct Phases {
  explicit Phases(const PlacedAxis& placed)
      : axis(placed),
        divisor(std::gcd(axis.stride, axis.dilation)),
        period(axis.stride / divisor),
        count(std::min(axis.stride, axis.input)),
        cells(ceil_divide(axis.input, axis.stride)),
        taps(ceil_divide(axis.kernel, period)) {}

  /// Takes `phase` from the batch and `turn` from the term, and declares the `reaching` tap.
  [[nodiscard]] std::string reach() const {
    std::int64_t inverse = 0;  // Of the dilation, in units of the divisor and modulo the period.
    while (inverse * (axis.dilation / divisor % period) % period != 1 % period) ++inverse;
    const std::int64_t shift = axis.before - floor_divide(axis.before, axis.stride) * axis.stride;
    return cat(digit("phase", "phases", count), digit("turn", "term", taps), "const usize residue = (phase + ", shift,
               ") % ", axis.stride, ";\nconst usize first = (usize)((u64)(residue / ", divisor, ") * ", inverse, " % ",
               period, ");\nconst usize reaching = first + turn * ", period, ";\nis_there &= residue % ", divisor,
               " == 0;\n", axis.kernel % period == 0 ? "" : cat("is_there &= reaching < ", axis.kernel, ";\n"));
  }

  PlacedAxis axis;
  std::int64_t divisor;
  std::int64_t period;
  std::int64_t count;
  std::int64_t cells;
  std::int64_t taps;
};

/// A batch is a phase of each axis and a group, so no term falls between the windows of a stride.
Product backward(const ConvolutionShape& shape) {
  const std::string group = cat("usize phases = batch / ", shape.groups, "; batch %= ", shape.groups, ";\n");
  const std::string output = digit("output", "term", shape.group_outputs());
  std::string a = cat(group, output, "usize of_side = batch * ", shape.group_outputs(), ", of_term = output;\n");
  std::string b = cat(group, output, "const usize input = side;\nusize tap = 0;\n");
  std::string c = cat(group, "*at = batch * ", shape.group_inputs(), " + column;\n");
  Product product{shape.type, shape.groups, shape.images, shape.group_inputs(), shape.group_outputs()};
  std::int64_t a_pitch = shape.outputs;
  std::int64_t b_pitch = 1;
  std::int64_t c_pitch = shape.inputs;
  for (const PlacedAxis& axis : std::views::reverse(shape.placement)) {
    const Phases phases(axis);
    a += cat("{\n", phases.reach(), digit("place", "side", phases.cells),
             "const usize start = place + (usize)(((i64)phase + ", axis.before, " - (i64)first * ", axis.dilation,
             ") / ", axis.stride, "), step = turn * ", axis.dilation / phases.divisor, ";\nis_there &= start - step < ",
             axis.output, ";\nof_side += start * ", a_pitch, "; of_term -= step * ", a_pitch, ";\n}\n");
    b += cat("{\n", phases.reach(), "tap += reaching * ", b_pitch, ";\n}\n");
    c += cat("{\n", digit("phase", "phases", phases.count), digit("place", "row", phases.cells),
             "const usize cell = place * ", axis.stride, " + phase;\nis_there &= cell < ", axis.input,
             ";\n*at += cell * ", c_pitch, ";\n}\n");
    product.batches = product.batches * phases.count;
    product.rows = product.rows * phases.cells;
    product.terms = product.terms * phases.taps;
    a_pitch *= axis.output;
    b_pitch *= axis.kernel;
    c_pitch *= axis.input;
  }
  product.a = {.locate = cat(a, "*at = (of_side + side * ", a_pitch, ") + of_term;\n"),
               .size = shape.images * a_pitch,
               .lies_along_terms = shape.group_outputs() > 1,
               .run = shape.group_outputs(),
               .axes = std::ssize(shape.placement)};
  product.b = weights_of(shape, b);
  product.c = {
      .locate = cat(c, "*at += row * ", c_pitch, ";\n"), .size = shape.images * c_pitch, .run = shape.group_inputs()};
  return product;
}

}  // namespace

Product matrix_product(DataType type, Extent batches, std::int64_t rows, std::int64_t columns, std::int64_t terms,
                       bool shares_a) {
  const auto dense = [&](std::string_view row, std::int64_t height, std::string_view column, std::int64_t width,
                         bool is_shared = false) {
    return Matrix{
        .locate = cat("*at = (batch * ", is_shared ? 0 : height, " + ", row, ") * ", width, " + ", column, ";\n"),
        .size = (is_shared ? 1 : batches) * height * width,
        .lies_along_terms = column == "term",
        .run = width};
  };
  constexpr std::int64_t most_narrow = 32;
  return {type,
          batches,
          rows,
          columns,
          terms,
          dense("side", rows, "term", terms, shares_a),
          dense("term", terms, "side", columns),
          dense("row", rows, "column", columns),
          rows * columns <= most_narrow && batches != 1};
}

Product convolution_product(const ConvolutionShape& shape) {
  Product product = shape.result == ConvolutionShape::Result::output  ? forward(shape)
                    : shape.result == ConvolutionShape::Result::input ? backward(shape)
                                                                      : weight_gradient(shape);
  product.channel_groups = shape.groups;
  product.has_narrow_batches = shape.has_narrow_groups();
  return product;
}

Product transposed(Product product, std::int64_t run) {
  std::swap(product.rows, product.columns);
  std::swap(product.a, product.b);
  product.c.locate = cat("{ const usize other = row; row = column; column = other; }\n", product.c.locate);
  product.c.run = run;
  return product;
}

std::string image_of(const PlacedAxis& axis, std::string_view cell) {
  const auto choice = [&](const std::string& below, const std::string& above) {
    return cat("(", cell, " < 0 ? ", below, " : ", cell, " >= ", axis.input, " ? ", above, " : ", cell, ")");
  };
  if (axis.edge == Edge::periodic) return choice(cat(cell, " + ", axis.input), cat(cell, " - ", axis.input));
  if (axis.edge == Edge::reflect) return choice(cat("-", cell), cat(2 * (axis.input - 1), " - ", cell));
  return choice("0", cat(axis.input - 1));
}

}  // namespace neurtran::gpu
