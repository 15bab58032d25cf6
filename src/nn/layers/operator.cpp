// Neural operators: layers between functions that are sampled on grids.
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <numbers>
#include <optional>
#include <utility>
#include <vector>

#include "nn/build/layer_context.hpp"
#include "ops/convolution.hpp"
#include "ops/fourier.hpp"
#include "ops/matmul.hpp"
#include "ops/softmax.hpp"

namespace neurtran::layers {
namespace {

using ops::apply;
using std::numbers::pi;

// The slots of the local path, and the first of those of the other.
enum : std::uint8_t { local_weight = 1, local_bias, first_own };

void require_small_table(Size rows, Size columns) {
  if (const Size size = rows * columns; size.least() > ops::max_known_elements)
    unsupported("its table of modes can have at most 2^24 entries, but would have ", text_of(size));
}

/// The transform along one axis of a field, for the modes that are kept. The last axis takes real numbers to the modes
/// from 0 on. The others take complex numbers, and keep as many negative modes.
ops::FourierForm lowest_modes(std::size_t axis, Size cells, std::int64_t modes, bool is_real) {
  const Size most = floor_divide(cells, 2) + (is_real ? 1 : 0);
  if (modes < 1 || (most - modes).most() < 0)
    invalid("an axis of ", text_of(cells), " cells has from 1 to ", text_of(most), " modes, but not ", modes);
  ops::FourierForm form{axis, cells, false, {{ops::Interval(0, cells)}, !is_real}, {{ops::Interval(0, modes)}}};
  if (!is_real) form.to.places.emplace_back(cells - modes, cells);
  return form;
}

/// A function on a line: the values along the last axis. Each layer on one has a dense layer beside its own path.
struct Line {
  Line(LayerContext& context, std::optional<std::int64_t> out_features)
      : u(context.inputs[0]),
        outputs(context.count("out_features", out_features, local_weight, 0)),
        local(context.dense(u, local_weight, outputs, context.uses_bias(local_bias))),
        inputs(u.shape().back().fixed()) {}

  [[nodiscard]] Value table(std::int64_t rows, std::int64_t columns,
                            const std::function<double(double, double)>& entry) const {
    require_small_table(rows, columns);
    std::vector<double> entries;
    for (std::int64_t row = 0; row < rows; ++row) {
      for (std::int64_t column = 0; column < columns; ++column)
        entries.push_back(entry(static_cast<double>(row), static_cast<double>(column)));
    }
    return constant_array(u.builder(), {entries.data(), {rows, columns}}, u.type());
  }

  Value u;
  std::int64_t outputs;
  Value local;
  std::int64_t inputs;
};

void require_modes(std::int64_t modes, std::int64_t most) {
  if (modes > most) invalid("modes must be from 1 to ", most, ", but is ", modes);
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

}  // namespace

Value Fourier::build(LayerContext& context) const {
  const std::size_t rank = modes.size();
  const Value given = context.inputs[0];
  if (rank < 1 || rank > max_spatial_rank) invalid("modes needs a number for each of 1 to 3 axes, but has ", rank);
  if (given.rank() != rank + 2)
    invalid("a Fourier layer in ", rank, "-D needs an input with samples, channels and ", rank,
            " spatial axes, but got the shape ", given.shape());
  const Value x = ops::move_axis(given, context.channels_of_input(), rank + 1);
  const std::int64_t outputs = context.count("out_features", out_features, local_weight, 0);
  const Value local = context.dense(x, local_weight, outputs, context.uses_bias(local_bias));
  const std::int64_t features = x.shape().back().fixed();

  std::vector<ops::FourierForm> transforms;
  Shape kept;
  for (std::size_t i = 0; i < rank; ++i) {
    const auto& form = transforms.emplace_back(lowest_modes(i + 1, x.shape()[i + 1].size(), modes[i], i + 1 == rank));
    kept.push_back(form.to.count());
  }
  Complex spectrum{x, {}};
  for (std::size_t i = rank; i-- > 0;) spectrum = ops::fourier(spectrum, transforms[i]);
  Value z = stacked({spectrum.real, spectrum.imag}, x.rank());

  // Each mode is a group of a dense layer, whose weights are the real form of a complex matrix.
  const std::int64_t count = product(kept).fixed();
  const Value weights =
      context.weight(first_own, join(kept, {outputs, features, 2}), Start::matrix(2 * features, 2 * outputs));
  const Value mixing = ops::reshape(weights, {count * outputs, 1, features, 2});
  const Value real_part = ops::slice(mixing, 3, {0, 1});
  const Value imaginary_part = ops::slice(mixing, 3, {1, 2});
  const Value blocks = ops::concatenate(
      {ops::concatenate({real_part, -imaginary_part}, 3), ops::concatenate({imaginary_part, real_part}, 3)}, 1);
  const Value mixed = ops::convolve(ops::reshape(z, {z.shape()[0], product(z.shape(), 1)}),
                                    ops::reshape(blocks, {2 * count * outputs, 2 * features}), {}, count);

  const Shape shape = join(axes_of(z.shape(), 0, rank + 1), {outputs});
  z = divided_by(ops::reshape(mixed, join(shape, {2})), product(x.shape(), 1, rank + 1));
  const auto part = [&](std::int64_t which) {
    return ops::reshape(ops::slice(z, rank + 2, {which, which + 1}), shape);
  };
  spectrum = {part(0), part(1)};
  for (ops::FourierForm& form : transforms) {
    form.is_inverse = true;
    std::swap(form.from, form.to);
    form.from.has_twins = !form.to.is_complex;
    spectrum = ops::fourier(spectrum, form);
  }
  return ops::move_axis(local + spectrum.real, rank + 1, context.channels);
}

Value DeepONet::build(LayerContext& context) const {
  const Value branch = context.inputs[0];
  const Value trunk = context.need(1);
  const std::int64_t outputs = out_features.value_or(1);
  if (branch.rank() != 2 || trunk.rank() < 2 || branch.shape()[0] != trunk.shape()[0] ||
      !may_be_equal(branch.shape()[1], trunk.shape().back() * outputs)) {
    invalid("for ", outputs,
            " outputs, the branch needs that many times the features of the trunk, but they have the shapes ",
            branch.shape(), " and ", trunk.shape());
  }
  const Extent rows = trunk.shape()[0];
  const Extent basis = trunk.shape().back();
  const Value products = ops::matmul(ops::reshape(trunk, {rows, product(trunk.shape(), 1, trunk.rank() - 1), basis}),
                                     transposed(ops::reshape(branch, {rows, outputs, basis})));
  const Value y = ops::reshape(products, join(axes_of(trunk.shape(), 0, trunk.rank() - 1), {outputs}));
  context.put_channels_last(y);
  return context.uses_bias(2) ? y + context.weight(2, {outputs}) : y;
}

Value MeanField::build(LayerContext& context) const {
  const Line line(context, out_features);
  const Value mean =
      dense_product(line.u, ops::broadcast(context.number(1 / static_cast<double>(line.inputs)), 0, {1, line.inputs}));
  return line.local + mean * context.weight(first_own, {line.outputs}, Start::matrix(1, line.outputs));
}

// With weights of 1 it is a low-pass filter.
Value CosineFilter::build(LayerContext& context) const {
  const Line line(context, out_features);
  require_modes(modes, line.inputs);
  const auto wave = [](double mode, double cell, std::int64_t cells) {
    return std::cos(pi * mode * (cell + 0.5) / static_cast<double>(cells));
  };
  const Value analysis = line.table(modes, line.inputs, [&](double mode, double cell) {
    return wave(mode, cell, line.inputs) * (mode == 0 ? 1 : 2) / static_cast<double>(line.inputs);
  });
  const Value synthesis =
      line.table(line.outputs, modes, [&](double cell, double mode) { return wave(mode, cell, line.outputs); });
  return line.local +
         dense_product(dense_product(line.u, analysis) * context.weight(first_own, {modes}, {.value = 1}), synthesis);
}

Value Laplace::build(LayerContext& context) const {
  const Line line(context, out_features);
  require_modes(modes, ops::max_known_elements);
  Value poles = line.table(modes, 1, [](double mode, double /*column*/) { return pi * (mode + 1); });
  if (learn_poles) poles = poles + ops::reshape(context.weight(first_own + 1, {modes}, {}), {modes, 1});
  const auto decays = [&](std::int64_t cells) {
    const auto time = [&](double /*row*/, double cell) {
      return cell / static_cast<double>(std::max<std::int64_t>(1, cells - 1));
    };
    return apply(Function::exp, -poles * line.table(1, cells, time));
  };
  const Value coded = dense_product(line.u, decays(line.inputs) / static_cast<double>(line.inputs));
  const Value mixed = learn_poles ? coded * context.weight(first_own, {modes}, Start::matrix(1, modes))
                                  : context.dense(coded, first_own, modes, false);
  return line.local + dense_product(mixed, transposed(decays(line.outputs)));
}

Value OrthogonalAttention::build(LayerContext& context) const {
  constexpr std::int64_t most_modes = 512;
  enum : std::uint8_t { basis_slot = first_own, query, key, value };
  const Line line(context, out_features);
  require_modes(modes, std::min(most_modes, line.inputs));
  const Value basis = with_orthonormal_rows(
      context.weight(basis_slot, {modes, line.inputs}, Start::matrix(line.inputs, modes, Start::Rule::orthogonal, {})));
  const Value queries = context.dense(line.u, query, modes, false);
  const Value scores =
      apply(Function::tanh, queries * context.dense(line.u, key, modes, false) / std::sqrt(static_cast<double>(modes)));
  const Value weighted = dense_product(line.u, basis) * (1 + ops::softmax(scores, scores.rank() - 1));
  return line.local + context.dense(dense_product(weighted, transposed(basis)), value, line.outputs, false);
}

}  // namespace neurtran::layers
