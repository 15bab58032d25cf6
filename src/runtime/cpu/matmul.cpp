#include <algorithm>
#include <array>
#include <vector>

#include "cpu/product/product.hpp"
#include "runtime/cpu/lowerings.hpp"

namespace neurtran::cpu {

void lower(const ops::Matmul& /*op*/, const Node& node, Lowering& lowering) {
  const TensorType output = lowering.type_of(node.outputs[0]);
  const Extent matrices = product(output.shape, 0, output.shape.size() - 2);
  const std::int64_t rows = output.shape[output.shape.size() - 2].fixed();
  const std::int64_t depth = lowering.type_of(node.inputs[0]).shape.back().fixed();
  const std::int64_t columns = output.shape.back().fixed();
  std::vector<ValueId> reads;
  std::array<Extent, 2> periods;  // After how many matrices each operand starts again.
  for (const ValueId input : node.inputs) {
    const ValueId source = lowering.repeated_matrices(input).value_or(input);
    const Shape shape = lowering.type_of(source).shape;
    periods[reads.size()] = product(shape, 0, shape.size() - 2);
    reads.push_back(source);
  }

  // A task is a band of the rows of one matrix.
  constexpr std::int64_t band = 8 * tile_rows;
  const std::int64_t bands = ceil_divide(rows, band);
  std::array<std::int64_t, band> a_rows{};
  std::array<std::int64_t, band> c_rows{};
  for (std::size_t row = 1; row < a_rows.size(); ++row) {
    a_rows[row] = a_rows[row - 1] + depth;
    c_rows[row] = c_rows[row - 1] + columns;
  }
  const auto run = [=, size = size_of(output.type), kernel = product_kernel(output.type)](const Call& call) {
    const Segment whole{0, 0, depth};
    const Range mine = call.share.of(matrices.at(call.symbols) * bands);
    for (std::int64_t task = mine.begin; task < mine.end; ++task) {
      const std::int64_t matrix = task / bands;
      const std::int64_t row = task % bands * band;
      kernel.multiply(
          {.a = advance(call.operands[0], (matrix % periods[0].at(call.symbols) * rows + row) * depth, size),
           .a_rows = a_rows.data(),
           .b = advance(call.operands[1], matrix % periods[1].at(call.symbols) * depth * columns, size),
           .b_step = columns,
           .b_panel = kernel.panel_width,
           .c = advance(call.operands[2], (matrix * rows + row) * columns, size),
           .c_rows = c_rows.data(),
           .rows = std::min(band, rows - row),
           .columns = columns,
           .segments = {&whole, 1}});
    }
  };
  lowering.emit({run, product(output.shape), 1 + static_cast<double>(depth) / multiply_adds_per_unit}, reads,
                node.outputs);
}

}  // namespace neurtran::cpu
