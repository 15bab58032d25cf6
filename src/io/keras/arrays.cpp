#include "io/keras/arrays.hpp"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "base/attributes.hpp"
#include "base/data_type.hpp"
#include "io/files.hpp"

namespace neurtran::io::keras {
namespace {

[[noreturn]] void refuse_shape(const ConstView& variable) {
  bad_file("it has no use for a weight of the shape ", variable.extents());
}

/// (window..., a, b) as (b, a, window...), which serves matrices, convolutions and transposed convolutions alike.
ConstView last_two_first(const ConstView& kernel) {
  const std::size_t rank = kernel.extents().size();
  Extents extents;
  Extents strides;
  for (std::size_t i = 0; i < rank; ++i) {
    const std::size_t axis = i < 2 ? rank - 1 - i : i - 2;
    extents.push_back(kernel.extents()[axis]);
    strides.push_back(kernel.strides()[axis]);
  }
  return {kernel.data(), kernel.type(), span_of(extents), span_of(strides)};
}

/// Keras has the gates along the last axis, and ONNX along the first after the directions. An LSTM's are in the order
/// input, forget, cell, output in Keras, and input, output, forget, cell in ONNX.
Array recurrent_operand(std::string_view op_type, bool is_bias, const ConstView& variable) {
  using Gates = std::vector<std::int64_t>;
  const Gates gates = op_type == "LSTM" ? Gates{0, 3, 1, 2} : Gates{0};
  const bool is_two_biases = variable.extents().size() == 2;
  const std::int64_t rows = is_bias ? variable.size() : variable.extents()[1];
  const std::int64_t columns = is_bias ? 1 : variable.extents()[0];
  // The second half of ONNX's bias is the recurrent one, which in Keras only a GRU with `reset_after` has.
  Array operand(variable.type(),
                span_of(is_bias ? Extents{1, is_two_biases ? rows : 2 * rows} : Extents{1, rows, columns}));
  const Extents extents{columns, rows};
  const ConstView from = last_two_first({variable.data(), variable.type(), span_of(extents)});
  const View to(operand.view().mutable_data(), variable.type(), from.extents());
  const std::int64_t units = rows / std::ssize(gates);
  std::int64_t row = 0;
  for (const std::int64_t gate : gates) {
    copy(rows_of(from, {gate * units, (gate + 1) * units}), rows_of(to, {row, row + units}));
    row += units;
  }
  return operand;
}

bool is_recurrent(const Layer& layer) { return is_one_of(layer.op_type, {"LSTM", "GRU", "RNN"}); }

bool is_turned(const Layer& layer, std::string_view operand) {
  return operand == "W" || (operand == "B" && read_flag(layer.attributes, "transB").value_or(false));
}

}  // namespace

bool suits(const Layer& layer, std::string_view operand, const ConstView& variable) {
  const std::span<const std::int64_t> extents = variable.extents();
  if (variable.size() == 0) return false;
  if (!is_recurrent(layer)) return extents.size() >= 2 || !is_turned(layer, operand);
  if (extents.empty() || (layer.op_type == "LSTM" && extents.back() % 4 != 0)) return false;
  if (operand != "B") return extents.size() == 2;
  return extents.size() == 1 || (layer.op_type == "GRU" && extents.size() == 2 && extents[0] == 2);
}

Array operand_from(const Layer& layer, std::string_view operand, const ConstView& variable) {
  if (!suits(layer, operand, variable)) refuse_shape(variable);
  if (is_recurrent(layer)) return recurrent_operand(layer.op_type, operand == "B", variable);
  return Array::from(is_turned(layer, operand) ? last_two_first(variable) : variable, variable.type());
}

ConstView as_grouped(const ConstView& depthwise) {
  Extents extents(depthwise.extents().begin(), depthwise.extents().end());
  if (extents.size() < 3) refuse_shape(depthwise);
  extents.back() *= std::exchange(extents[extents.size() - 2], 1);
  return {depthwise.data(), depthwise.type(), span_of(extents)};
}

ConstView with_window_flipped(const ConstView& kernel) {
  Extents strides(kernel.strides().begin(), kernel.strides().end());
  std::int64_t last = 0;
  for (std::size_t axis = 0; axis + 2 < strides.size() && kernel.size() > 0; ++axis) {
    last += (kernel.extents()[axis] - 1) * strides[axis];
    strides[axis] = -strides[axis];
  }
  return {static_cast<const std::byte*>(kernel.data()) + last * size_of(kernel.type()), kernel.type(), kernel.extents(),
          span_of(strides)};
}

Array deviation_from(const ConstView& variance) {
  constexpr double least = 1e-7;
  Array deviation = Array::from(variance, DataType::float64);
  for (double& value :
       std::span(static_cast<double*>(deviation.view().mutable_data()), static_cast<std::size_t>(variance.size())))
    value = std::max(std::sqrt(value), least);
  return deviation;
}

}  // namespace neurtran::io::keras
