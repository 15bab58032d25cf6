// Fourier transforms, and the windows that go with them. The last axis of a signal holds a real part, and perhaps an
// imaginary one.
#include <cstddef>
#include <cstdint>
#include <numbers>

#include "nn/build/layer_context.hpp"
#include "nn/layers/fourier.hpp"
#include "nn/layers/operands.hpp"

namespace neurtran::layers {
namespace {

/// The imaginary part of a real signal is empty.
Complex parts_of_signal(Value x) {
  const std::size_t last = axis_of(x, -1);
  const std::int64_t count = x.shape()[last].fixed();
  if (count != 1 && count != 2)
    invalid("the last axis must hold 1 or 2 parts of a number, but the shape is ", x.shape());
  const auto part = [&](std::int64_t i) {
    return ops::reshape(ops::slice(x, last, {i, i + 1}), axes_of(x.shape(), 0, last));
  };
  return {part(0), count == 2 ? part(1) : Value()};
}

/// `x` cut short along an axis, or with zeros after it.
Complex with_length(const Complex& x, std::size_t axis, Size length) {
  const auto fitted = [&](Value part) {
    if (!part) return part;
    const Size kept = smaller(length, part.shape()[axis].size());
    return ops::padded(ops::slice(part, axis, {0, kept}), axis, {0, kept}, length);
  };
  return {fitted(x.real), fitted(x.imag)};
}

Value signal_of(const Complex& x) { return stacked({x.real, x.imag}, x.real.rank()); }

Value spectrum_of(const Complex& x, std::size_t axis, bool is_onesided) {
  if (!is_onesided) return signal_of(fourier_transform(x, axis, false));
  if (x.imag) invalid("only a real signal has a one-sided transform");
  return signal_of(real_fourier_transform(x.real, axis));
}

Size positive_length(Size length) {
  if (length.most() < 1) invalid("a length must be at least 1, but is ", text_of(length));
  return length;
}

}  // namespace

Value DFT::build(LayerContext& context) const {
  const Complex x = parts_of_signal(context.inputs[0]);
  const std::size_t axis = axis_of(context.inputs[0], context.inputs[2] ? only_size(context, 2).fixed() : -2);
  if (axis == x.real.rank()) invalid("it cannot transform along the last axis, which holds the parts of a number");
  const Size given = x.real.shape()[axis].size();
  const Size length = positive_length(context.inputs[1]     ? only_size(context, 1)
                                      : inverse && onesided ? 2 * (given - 1)
                                                            : given);
  if (!inverse) return spectrum_of(with_length(x, axis, length), axis, onesided);
  const Complex modes = with_length(x, axis, onesided ? floor_divide(length, 2) + 1 : length);
  const Value y = onesided ? with_unit_axes(inverse_real_fourier_transform(modes, axis, length), x.real.rank())
                           : signal_of(fourier_transform(modes, axis, true));
  return y / context.number(length);
}

Value STFT::build(LayerContext& context) const {
  // PyTorch's exporters leave out the last axis of a real signal.
  const Value signal = context.inputs[0].rank() == 2 ? with_unit_axes(context.inputs[0], 2) : context.inputs[0];
  const Value window = context.inputs[2];
  if (signal.rank() != 3) invalid("it needs samples, steps and parts, but got the shape ", signal.shape());
  if (!window && !context.inputs[3]) invalid("it needs a window or a frame_length");
  const Size step = positive_length(only_size(context, 1));
  const Size length = positive_length(context.inputs[3] ? only_size(context, 3) : product(window.shape()).size());
  const Size count = floor_divide(signal.shape()[1].size() - length, step) + 1;
  if (count.most() < 1) invalid("a frame of ", text_of(length), " steps does not fit into the shape ", signal.shape());
  if (window && !ops::shared_shape(window.shape(), {length}))
    invalid("its window must have ", text_of(length), " numbers, but has the shape ", window.shape());
  Builder& builder = context.builder();
  const Value steps = with_unit_axes(ops::iota(builder, count) * scalar_of(builder, step, DataType::int64), 1) +
                      ops::iota(builder, length);
  const Value frames = ops::gather(signal, 1, folded(steps));
  return spectrum_of(parts_of_signal(window ? frames * with_unit_axes(window, 1) : frames), 2, onesided);
}

Value CosineWindow::build(LayerContext& context) const {
  const Size size = only_size(context, 0);
  const Value places = ops::cast(ops::iota(context.builder(), size), DataType::float64);
  const Value angles =
      2 * std::numbers::pi * places / scalar_of(context.builder(), periodic ? size : size - 1, places.type());
  const Value first = ops::apply(Function::cos, angles);
  const Value y = op == Operator::hann_window      ? 0.5 - 0.5 * first
                  : op == Operator::hamming_window ? (25 - 21 * first) / 46
                                                   : 0.42 - 0.5 * first + 0.08 * ops::apply(Function::cos, 2 * angles);
  return folded(with_element_type(context, y, output_datatype, "output_datatype"));
}

}  // namespace neurtran::layers
