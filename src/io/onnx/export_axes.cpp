// The members of `GraphWriter` for the operators that work along an axis: gathers, scatters, sorts and transforms.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <utility>

#include "io/onnx/graph_writer.hpp"
#include "nn/layers/array_functions.hpp"
#include "ops/elementwise.hpp"
#include "transform/factor_fourier.hpp"

namespace neurtran::io::onnx {
namespace {

/// Batched indices, repeated for each element of an array of that shape.
Value for_each_element(Value indices, const Shape& shape) {
  return ops::broadcast(indices, indices.rank(), axes_of(shape, indices.rank()));
}

}  // namespace

Value GraphWriter::gathered(const ops::Gather& op, Value y) {
  const Value indices = op.is_batched ? for_each_element(y.operand(1), y.shape()) : y.operand(1);
  return call({op.is_batched ? "GatherElements" : "Gather", {{"axis", signed_axis(op.axis)}}}, {y.operand(0), indices},
              y.tensor_type());
}

Value GraphWriter::scattered(const ops::Scatter& op, Value y) {
  Value entries = y.operand(0);
  Value indices = y.operand(1);
  if (op.is_batched) {
    indices = for_each_element(indices, entries.shape());
  } else {
    Shape shape = y.shape();
    shape[op.axis] = product(indices.shape());
    entries = ops::reshape(entries, shape);
    indices = ops::repeated({flattened(indices), AxisSet().set().reset(op.axis)}, entries.shape());
  }
  const auto scatter = [&](double start, Value values, const char* reduction) {
    return call({"ScatterElements", {{"axis", signed_axis(op.axis)}, {"reduction", reduction}}},
                {filled(y, start, y.shape()), indices, values}, y.tensor_type());
  };
  if (made_by<ops::ScatterMax>(y) == nullptr) return scatter(0, entries, "add");
  return ops::apply(Function::gate, scatter(-std::numeric_limits<double>::infinity(), entries, "max"),
                    scatter(0, filled(y, 1, entries.shape()), "add"));
}

Value GraphWriter::sorted(const ops::ArgSort& op, Value y) {
  Value keys = y.operand();
  if (is_real(keys.type())) {
    // ONNX does not say where a NaN goes. Here it takes the place of infinity, which joins the largest number.
    const double most =
        keys.type() == DataType::float32 ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
    keys = broadcast_call({"Where"},
                          {condition(ops::apply(Function::equal, keys, keys)),
                           ops::apply(Function::minimum, keys, filled(keys, most, keys.shape())),
                           filled(keys, std::numeric_limits<double>::infinity(), keys.shape())},
                          keys.type());
  }
  const std::int64_t axis = signed_axis(op.axis);
  if (op.count == 1) return call({op.is_descending ? "ArgMax" : "ArgMin", {{"axis", axis}}}, {keys}, y.tensor_type());
  const Layer node{"TopK", {{"axis", axis}, {"largest", std::int64_t{op.is_descending ? 1 : 0}}}};
  return named(writer_.node(node, names_of({keys, list_of(std::vector<Size>{op.count})}), 2)[1], y.tensor_type());
}

Values GraphWriter::transformed(const ops::FourierForm& form, const Values& inputs, const Values& outputs) {
  // Runtimes have quick products, but their DFT is slow, and cannot leave out modes.
  constexpr double most_modes = 128;
  const Size from = form.from.count();
  const Size to = form.to.count();
  Complex y;
  if (std::min(from.most(), to.most()) <= most_modes && from.least() * to.least() <= largest_fourier_matrix) {
    y = fourier_by_product(ops::complex_of(inputs), form);
  } else {
    // The inverse is the transform with both parts exchanged before and after. ONNX's own would divide by the length.
    Complex x = whole_input(ops::complex_of(inputs), form);
    if (form.is_inverse) x = {x.imag ? x.imag : ops::zeros_like(x.real), x.real};
    const std::size_t last = x.real.rank() - 1;
    const Shape moved = ops::move_axis(x.real, form.axis, last).shape();
    // With three axes, all versions of DFT have the same default axis.
    const Shape lines{product(moved, 0, last), moved.back()};
    Values parts = ops::parts_of(x);
    for (Value& part : parts) part = ops::reshape(ops::move_axis(part, form.axis, last), lines);
    const Value both = call({"DFT"}, {stacked(parts, 2)}, {x.real.type(), join(lines, {2})});
    const auto part = [&](std::int64_t which) {
      return ops::move_axis(ops::reshape(ops::slice(both, 2, {which, which + 1}), moved), last, form.axis);
    };
    y = kept_output(form.is_inverse ? Complex{part(1), part(0)} : Complex{part(0), part(1)}, form);
  }
  Values results = ops::parts_of(y);
  for (Value& result : results) result = ops::reshape(result, outputs[0].shape());
  return results;
}

}  // namespace neurtran::io::onnx
