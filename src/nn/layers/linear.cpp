// Matrix products and convolutions.
#include "nn/layers/linear.hpp"

#include <cstddef>
#include <cstdint>
#include <optional>

#include "nn/build/layer_context.hpp"
#include "nn/layers/attention.hpp"
#include "nn/layers/window_attributes.hpp"
#include "ops/convolution.hpp"
#include "ops/matmul.hpp"

namespace neurtran::layers {
namespace {

bool is_one_matrix(Value x) { return x.rank() == 2 && !has_symbol(x.shape()); }

/// `a`, whose rows count samples, times a matrix of `b` for each entry of their leading axes. Those are the groups of
/// one dense product.
Value grouped_product(Value a, Value b, const Shape& batch) {
  const std::int64_t groups = product(batch).fixed();
  const Extent rows = a.shape()[batch.size()];
  const Extent outputs = b.shape().back();
  const Value x = ops::reshape(ops::move_axis(a, batch.size(), 0), {rows, a.shape().back() * groups});
  const Value y = ops::convolve(x, ops::reshape(transposed(b), {outputs * groups, a.shape().back()}), {}, groups);
  return ops::move_axis(ops::reshape(y, join(join({rows}, batch), {outputs})), 0, batch.size());
}

/// The operand B, which a fresh layer declares for the rows `x`. It is (inputs, outputs), or the reverse.
Value matrix_for(LayerContext& context, std::optional<std::int64_t> out_features, Value x, bool reversed) {
  if (context.inputs[1] && !out_features) return context.inputs[1];
  const Extent inputs = x.shape()[axis_of(x, -1)];
  const std::int64_t outputs = context.count("out_features", out_features, 1, reversed ? 0 : 1);
  return context.weight(1, reversed ? Shape{outputs, inputs} : Shape{inputs, outputs},
                        Start::matrix(inputs.factor, outputs));
}

/// What both convolutions start from.
struct Convolving {
  Convolving(LayerContext& context, const Windowed& options, std::int64_t group_count) : groups(group_count) {
    const Value weights = context.inputs[1];
    const Extents stored = weights && !options.kernel_shape ? fixed_extents(axes_of(weights.shape(), 2)) : Extents();
    window = read_window(
        options,
        stored.empty() ? required(options.kernel_shape, "kernel_shape") : IntegerList(stored.begin(), stored.end()),
        true);
    const Value given = context.inputs[0];
    if (const std::size_t rank = window.axes.size(); given.rank() != rank + 2) {
      invalid("a convolution in ", rank, "-D needs an input with samples, channels and ", rank,
              " spatial axes, but got the shape ", given.shape());
    }
    x = ops::move_axis(given, context.channels_of_input(), given.rank() - 1);
    channels = x.shape().back().size();
    require_groups(channels);
  }

  void require_groups(Size count) const {
    if (groups < 1 || !may_be_equal(floor_divide(count, groups) * groups, count))
      invalid(text_of(count), " channels cannot form ", groups, " groups");
  }

  /// The operand W, which takes `inputs` channels to `outputs`.
  [[nodiscard]] Value weights(LayerContext& context, Size outputs, Size inputs, const Placement& placement) const {
    const Shape shape =
        join({outputs, floor_divide(inputs, groups)}, shape_of(span_of(each(placement, &PlacedAxis::kernel))));
    const auto fan = [&](Size count) { return checked_product(Extent(count).factor / groups, tap_count(placement)); };
    Start start = Start::matrix(fan(channels), fan(inputs + outputs - channels));
    start.blocks = groups;
    start.kernel_axes = placement.size();
    return context.weight(1, shape, start);
  }

  /// `x`, with the channels that the weights have. Its own may be free.
  [[nodiscard]] Value with_channels(Extent count) const {
    return ops::reshape(x, join(axes_of(x.shape(), 0, x.rank() - 1), {count}));
  }

  static Value finished(LayerContext& context, Value y) {
    if (context.uses_bias(2)) y = y + context.weight(2, {y.shape().back()});
    return ops::move_axis(y, y.rank() - 1, context.channels);
  }

  std::int64_t groups;
  Window window;
  Value x;  ///< Channels last.
  Size channels;
};

/// The window of the convolution that takes the result back to `x`.
Placement place_transposed(const LayerContext& context, const ConvTranspose& layer, const Convolving& c) {
  const std::size_t rank = c.window.axes.size();
  IntegerList extra = layer.output_padding.value_or(IntegerList(rank, 0));
  if (extra.size() == 1) extra.resize(rank, extra[0]);
  const std::optional<IntegerList>& wanted = layer.output_shape;
  if (extra.size() != rank || (wanted && wanted->size() != rank && wanted->size() != rank + 2))
    invalid("output_padding and output_shape need a number for each of the ", rank, " spatial axes");
  const bool is_same = c.window.padding == Padding::same_upper || c.window.padding == Padding::same_lower;
  Placement placement;
  for (std::size_t i = 0; i < rank; ++i) {
    PlacedAxis& axis = placement.emplace_back(PlacedAxis{c.window.axes[i]});
    if (extra[i] < 0 || extra[i] > max_window_reach) invalid("output_padding cannot be ", extra[i]);
    if (!context.inputs[1] && extra[i] >= axis.stride)
      invalid("output_padding must be less than the stride, but is ", extra[i], " where that is ", axis.stride);
    AxisSizes sizes{0, c.x.shape()[i + 1].size(), axis.before, 0};
    if (sizes.output == 0) invalid("its input has no cells: its shape is ", context.inputs[0].shape());
    const Size reach = (sizes.output - 1) * axis.stride + axis.span();
    sizes.input = wanted    ? (*wanted)[wanted->size() - rank + i]
                  : is_same ? sizes.output * axis.stride
                            : reach + extra[i] - axis.before - axis.after;
    if (sizes.input.most() < 1 || sizes.input.least() > max_elements)
      invalid("a spatial axis of its output would have the extent ", text_of(sizes.input));
    if (wanted || is_same) {
      const Size total = larger(0, reach + extra[i] - sizes.input);
      sizes.before = c.window.padding == Padding::same_upper ? floor_divide(total, 2) : ceil_divide(total, 2);
    }
    sizes.after = reach - sizes.before - sizes.input;
    axis.set_sizes(sizes);
  }
  return placement;
}

}  // namespace

Value matrix_product(const LayerContext& context, Value a, Value b) {
  if (!may_be_equal(a.shape().back().size(), b.shape()[b.rank() - 2].size()))
    invalid("cannot multiply the shape ", a.shape(), " by ", b.shape());
  if (is_index(a.type())) {
    const Value terms = with_unit_axes(a, a.rank()) * with_unit_axes(b, b.rank() - 2);
    return ops::sum(terms, terms.rank() - 2, terms.rank() - 1);
  }
  if (is_one_matrix(b)) return dense_product(a, transposed(b));
  if (is_one_matrix(a)) return transposed(dense_product(transposed(b), a));
  const Shape batch = ops::common_shape(axes_of(a.shape(), 0, a.rank() - 2), axes_of(b.shape(), 0, b.rank() - 2));
  const auto batched = [&](Value x) { return ops::broadcast_to(x, join(batch, axes_of(x.shape(), x.rank() - 2))); };
  if (a.shape()[a.rank() - 2].has_rows() && product(b.shape()).is_fixed() && product(batch).is_fixed() &&
      !product(batch).is_empty())
    return grouped_product(batched(a), batched(b), batch);
  return (context.purpose() == Purpose::exporting ? ops::matmul : matmul_or_attention)(batched(a), batched(b));
}

Value Gemm::build(LayerContext& context) const {
  Value x = context.inputs[0];
  // Our own dense layer also takes a sequence, whose features lie last, or a field whose channels do.
  const bool takes_last = out_features && !alpha && !beta && !trans_a &&
                          (x.rank() == 3 || (x.rank() > 3 && context.channels + 1 == x.rank()));
  if (x.rank() != 2 && !takes_last)
    invalid("a dense layer needs a vector for each sample, but got the shape ", x.shape(), "; put flatten before it");
  if (trans_a.value_or(false)) x = transposed(x);
  const Value b = matrix_for(context, out_features, x, trans_b);
  if (b.rank() != 2) invalid("the weight B must be a matrix, but has the shape ", b.shape());
  const Value y = alpha.value_or(1) * matrix_product(context, x, trans_b ? transposed(b) : b);
  context.put_channels_last(y);
  if (!context.uses_bias(2)) return y;
  const Value bias = context.inputs[2] ? context.inputs[2] : context.weight(2, {y.shape().back()});
  if (!ops::shared_shape(ops::common_shape(bias.shape(), y.shape()), y.shape()))
    invalid("the bias C, of shape ", bias.shape(), ", cannot be added to the shape ", y.shape());
  return y + beta.value_or(1) * bias;
}

Value MatMul::build(LayerContext& context) const {
  const Value a = context.inputs[0];
  const Value b = matrix_for(context, out_features, a, false);
  if (a.rank() == 0 || b.rank() == 0) invalid("cannot multiply the shape ", a.shape(), " by ", b.shape());
  const Value y =
      matrix_product(context, a.rank() == 1 ? with_unit_axes(a, 0) : a, b.rank() == 1 ? with_unit_axes(b, 1) : b);
  Shape shape = axes_of(y.shape(), 0, y.rank() - 2);
  if (a.rank() > 1) shape.push_back(y.shape()[y.rank() - 2]);
  context.channels = shape.size();
  if (b.rank() > 1) shape.push_back(y.shape().back());
  return ops::reshape(y, shape);
}

Value Conv::build(LayerContext& context) const {
  const Convolving c(context, *this, group);
  const Placement& placement = context.placement =
      place(c.window, context.inputs[0].shape(), context.channels == 1 ? 2 : 1);
  const std::int64_t outputs = context.count("out_channels", out_channels, 1, 0);
  c.require_groups(outputs);
  const Value weights = c.weights(context, outputs, c.channels, placement);
  return Convolving::finished(context,
                              ops::convolve(c.with_channels(weights.shape()[1] * group), weights, placement, group));
}

Value ConvTranspose::build(LayerContext& context) const {
  if (edges) unsupported("a transposed convolution has no edges");
  const Convolving c(context, *this, group);
  const Placement& placement = context.placement = place_transposed(context, *this, c);
  const std::int64_t outputs =
      checked_product(context.count("out_channels", out_channels, 1, 1), out_channels ? 1 : group);
  c.require_groups(outputs);
  const Value weights = c.weights(context, c.channels, outputs, placement);
  return Convolving::finished(context,
                              ops::convolve_transposed(c.with_channels(weights.shape()[0]), weights, placement, group));
}

}  // namespace neurtran::layers
