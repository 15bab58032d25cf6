// Neural operators: layers between functions that are sampled on grids.
#include <cmath>
#include <functional>
#include <numbers>

#include "nn/layers/layer_kind.hpp"
#include "ops/convolution.hpp"
#include "ops/indexing.hpp"
#include "ops/matmul.hpp"
#include "ops/shaping.hpp"
#include "ops/softmax.hpp"

namespace neurtran {
namespace {

using enum AttributeRule::Kind;
using ops::apply;
using std::numbers::pi;

// The slots of the local path, and the first of those of the other.
enum : std::uint8_t { local_weight = 1, local_bias, first_own };

double real_of(std::int64_t count) { return static_cast<double>(count); }

Value table_of(Value like, std::int64_t rows, std::int64_t columns,
               const std::function<double(std::int64_t, std::int64_t)>& entry) {
  const std::int64_t size = checked_product(rows, columns);
  if (size > max_known_elements) unsupported("its table of modes can have at most 2^24 entries, but would have ", size);
  std::vector<double> entries;
  for (std::int64_t i = 0; i < size; ++i) entries.push_back(entry(i / columns, i % columns));
  return constant_array(like.builder(), {entries.data(), {rows, columns}}, like.type());
}

/// The discrete Fourier transform along one axis, as a matrix for the modes that are kept. The last axis takes real
/// numbers to the modes from 0 on. The others take complex numbers, and keep as many negative modes.
struct Transform {
  /// Rows are (mode, part) and columns (cell, part), where the parts are the real and the imaginary one.
  [[nodiscard]] Value matrix(Value like, bool is_inverse) const {
    const std::int64_t parts = is_real ? 1 : 2;
    const Value forward = table_of(like, 2 * kept(), cells * parts, [&](std::int64_t row, std::int64_t column) {
      const std::int64_t wave = row / 2 < modes ? row / 2 : row / 2 - 2 * modes + cells;
      const double angle = 2 * pi * real_of(wave * (column / parts) % cells) / real_of(cells);
      const bool has_twin = is_real && wave != 0 && 2 * wave != cells;
      const double entry = row % 2 == column % parts ? std::cos(angle)
                           : row % 2 == 0            ? std::sin(angle)
                                                     : -std::sin(angle);
      return is_inverse ? entry * (has_twin ? 2 : 1) / real_of(cells) : entry;
    });
    return is_inverse ? transposed(forward) : forward;
  }

  [[nodiscard]] std::int64_t kept() const { return is_real ? modes : 2 * modes; }

  std::int64_t cells;
  std::int64_t modes;
  bool is_real;
};

/// Applies the matrix to an axis of `z` and to its last, which holds the parts.
Value transformed(Value z, std::size_t axis, Value matrix, std::int64_t parts) {
  const std::size_t at = z.rank() - 2;
  const Value moved = ops::move_axis(z, axis, at);
  const Shape rest = axes_of(moved.shape(), 0, at);
  const Value y = dense_product(ops::reshape(moved, join(rest, {product(moved.shape(), at)})), matrix);
  return ops::move_axis(ops::reshape(y, join(rest, {y.shape().back().fixed() / parts, parts})), at, axis);
}

Value build_fourier(LayerContext& context) {
  const IntegerList modes = required(read_integers(context.attributes(), "modes"), "modes");
  const std::size_t rank = modes.size();
  const Value given = context.inputs[0];
  if (rank < 1 || rank > max_spatial_rank) invalid("modes needs a number for each of 1 to 3 axes, but has ", rank);
  if (given.rank() != rank + 2) {
    invalid("a Fourier layer in ", rank, "-D needs an input with samples, channels and ", rank,
            " spatial axes, but got the shape ", given.shape());
  }
  context.channels = channel_axis(context.layout, given.rank());
  const Value x = ops::move_axis(given, context.channels, rank + 1);
  const std::int64_t inputs = x.shape().back().fixed();
  const std::int64_t outputs = context.size("out_features", local_weight, 0);
  const Value local = context.dense(x, local_weight, outputs, context.use_bias(local_bias));

  std::vector<Transform> transforms;
  Extents kept;
  for (std::size_t i = 0; i < rank; ++i) {
    const Transform& one = transforms.emplace_back(Transform{x.shape()[i + 1].fixed(), modes[i], i + 1 == rank});
    const std::int64_t most = one.cells / 2 + (one.is_real ? 1 : 0);
    if (one.modes < 1 || one.modes > most)
      invalid("an axis of ", one.cells, " cells has from 1 to ", most, " modes, but not ", one.modes);
    kept.push_back(one.kept());
  }
  Value z = ops::reshape(x, join(x.shape(), {1}));
  for (std::size_t i = rank; i-- > 0;) z = transformed(z, i + 1, transforms[i].matrix(x, false), 2);

  // Each mode is a group of a dense layer, whose weights are the real form of a complex matrix.
  const std::int64_t count = checked_product(span_of(kept));
  kept.insert(kept.end(), {outputs, inputs, 2});
  const Start start = Start::matrix(2 * inputs, 2 * outputs);
  const Value mixing = ops::reshape(context.weight(first_own, kept, start), {count * outputs, 1, inputs, 2});
  const Value real_part = ops::slice(mixing, 3, {0, 1});
  const Value imaginary_part = ops::slice(mixing, 3, {1, 2});
  const Value blocks = ops::concatenate(
      {ops::concatenate({real_part, -imaginary_part}, 3), ops::concatenate({imaginary_part, real_part}, 3)}, 1);
  const Value mixed = ops::convolve(ops::reshape(z, {z.shape()[0], product(z.shape(), 1)}),
                                    ops::reshape(blocks, {2 * count * outputs, 2 * inputs}), {}, count);
  z = ops::reshape(mixed, join(axes_of(z.shape(), 0, rank + 1), {outputs, 2}));
  for (std::size_t i = 0; i < rank; ++i)
    z = transformed(z, i + 1, transforms[i].matrix(x, true), i + 1 == rank ? 1 : 2);
  return ops::move_axis(local + ops::reshape(z, local.shape()), rank + 1, context.channels);
}

Value build_deeponet(LayerContext& context) {
  const Value branch = context.inputs[0];
  const Value trunk = context.need(1);
  const std::int64_t outputs = context.integer("out_features", 1);
  if (branch.rank() != 2 || trunk.rank() < 2 || branch.shape()[0] != trunk.shape()[0] || outputs < 1 ||
      branch.shape()[1] != trunk.shape().back() * outputs) {
    invalid("for ", outputs,
            " outputs, the branch needs that many times the features of the trunk, but they have the shapes ",
            branch.shape(), " and ", trunk.shape());
  }
  const Extent rows = trunk.shape()[0];
  const Extent basis = trunk.shape().back();
  const Value products = ops::matmul(ops::reshape(trunk, {rows, product(trunk.shape(), 1, trunk.rank() - 1), basis}),
                                     ops::move_axis(ops::reshape(branch, {rows, outputs, basis}), 1, 2));
  const Value y = ops::reshape(products, join(axes_of(trunk.shape(), 0, trunk.rank() - 1), {outputs}));
  context.put_channels_last(y);
  return context.use_bias(2) ? y + context.weight(2, {outputs}) : y;
}

/// A function on a line: the values along the last axis.
struct Line {
  Value u;
  std::int64_t inputs;
  std::int64_t outputs;
};

/// A dense layer beside the given path.
template <Value (*path)(LayerContext&, const Line&)>
Value build_on_line(LayerContext& context) {
  const Value u = context.inputs[0];
  const Line line{u, u.shape()[axis_of(u, -1)].fixed(), context.size("out_features", local_weight, 0)};
  const Value local = context.dense(u, local_weight, line.outputs, context.use_bias(local_bias));
  return local + path(context, line);
}

std::int64_t modes_of(const LayerContext& context, std::int64_t most) {
  const std::int64_t modes = required(read_integer(context.attributes(), "modes"), "modes");
  if (modes < 1 || modes > most) invalid("modes must be from 1 to ", most, ", but is ", modes);
  return modes;
}

Value mean_field(LayerContext& context, const Line& line) {
  const Value mean =
      dense_product(line.u, ops::broadcast(context.number(1 / real_of(line.inputs)), 0, {1, line.inputs}));
  return mean * context.weight(first_own, {line.outputs}, Start::matrix(1, line.outputs));
}

// With weights of 1 it is a low-pass filter.
Value cosine_filter(LayerContext& context, const Line& line) {
  const std::int64_t modes = modes_of(context, line.inputs);
  const auto wave = [](std::int64_t mode, std::int64_t cell, std::int64_t cells) {
    return std::cos(pi * real_of(mode) * (real_of(cell) + 0.5) / real_of(cells));
  };
  const Value analysis = table_of(line.u, modes, line.inputs, [&](std::int64_t mode, std::int64_t cell) {
    return wave(mode, cell, line.inputs) * (mode == 0 ? 1 : 2) / real_of(line.inputs);
  });
  const Value synthesis = table_of(line.u, line.outputs, modes, [&](std::int64_t cell, std::int64_t mode) {
    return wave(mode, cell, line.outputs);
  });
  return dense_product(dense_product(line.u, analysis) * context.weight(first_own, {modes}, {.value = 1}), synthesis);
}

Value laplace(LayerContext& context, const Line& line) {
  const std::int64_t modes = modes_of(context, max_known_elements);
  const bool learns_poles = context.flag("learn_poles", true);
  Value poles = table_of(line.u, modes, 1, [](std::int64_t mode, std::int64_t) { return pi * real_of(mode + 1); });
  if (learns_poles) poles = poles + ops::reshape(context.weight(first_own + 1, {modes}, {}), {modes, 1});
  const auto decays = [&](std::int64_t cells) {
    const auto time = [&](std::int64_t, std::int64_t cell) {
      return real_of(cell) / real_of(std::max<std::int64_t>(1, cells - 1));
    };
    return apply(Function::exp, -poles * table_of(line.u, 1, cells, time));
  };
  const Value coded = dense_product(line.u, decays(line.inputs) / real_of(line.inputs));
  const Value mixed = learns_poles ? coded * context.weight(first_own, {modes}, Start::matrix(1, modes))
                                   : context.dense(coded, first_own, modes, false);
  return dense_product(mixed, transposed(decays(line.outputs)));
}

/// By the modified method of Gram and Schmidt.
Value with_orthonormal_rows(Value rest) {
  Values rows;
  for (std::int64_t left = rest.shape()[0].fixed(); left > 0; --left) {
    const Value first = ops::slice(rest, 0, {0, 1});
    const Value row = rows.emplace_back(first / apply(Function::sqrt, ops::sum(first * first, 0, 2)));
    if (left == 1) break;
    rest = ops::slice(rest, 0, {1, left});
    rest = rest - ops::reshape(ops::sum(rest * row, 1, 2), {left - 1, 1}) * row;
  }
  return ops::concatenate(rows, 0);
}

Value orthogonal_attention(LayerContext& context, const Line& line) {
  constexpr std::int64_t most_modes = 512;
  enum : std::uint8_t { basis_slot = first_own, query, key, value };
  const std::int64_t modes = modes_of(context, std::min(most_modes, line.inputs));
  const Value basis = with_orthonormal_rows(
      context.weight(basis_slot, {modes, line.inputs}, Start::matrix(line.inputs, modes, Start::Rule::orthogonal, {})));
  const Value queries = context.dense(line.u, query, modes, false);
  const Value scores =
      apply(Function::tanh, queries * context.dense(line.u, key, modes, false) / std::sqrt(real_of(modes)));
  const Value weighted = dense_product(line.u, basis) * (1 + ops::softmax(scores, scores.rank() - 1));
  return context.dense(dense_product(weighted, transposed(basis)), value, line.outputs, false);
}

}  // namespace

LayerKinds operator_kinds() {
  const auto slots = [](std::initializer_list<const char*> weights) {
    std::vector<Slot> all{"X", {"W", Slot::weight}, {"B", Slot::weight}};
    for (const char* const name : weights) all.emplace_back(name, Slot::weight);
    return all;
  };
  const Rules trained{{"out_features", integer}, {"activation", text}, {"use_bias", flag}};
  const Rules spectral = trained + Rules{{"modes", integer}};
  constexpr unsigned own = LayerKind::not_in_onnx | LayerKind::only_in_checkpoints;
  return {
      {"CosineFilter", build_on_line<cosine_filter>, slots({"filter"}), spectral, own},
      {"DeepONet", build_deeponet, {"branch", "trunk", {"B", Slot::weight}}, trained, own},
      {"Fourier", build_fourier, slots({"R"}), trained + Rules{{"modes", integers}}, own},
      {"Laplace", build_on_line<laplace>, slots({"residues", "shifts"}), spectral + Rules{{"learn_poles", flag}}, own},
      {"MeanField", build_on_line<mean_field>, slots({"coupling"}), trained, own},
      {"OrthogonalAttention", build_on_line<orthogonal_attention>, slots({"basis", "Wq", "Wk", "Wv"}), spectral, own},
  };
}

}  // namespace neurtran
