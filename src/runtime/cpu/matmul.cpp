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

  constexpr std::int64_t widest_band = 8 * tile_rows;
  std::array<std::int64_t, widest_band> a_rows{};
  std::array<std::int64_t, widest_band> c_rows{};
  for (std::size_t row = 1; row < a_rows.size(); ++row) {
    a_rows[row] = a_rows[row - 1] + depth;
    c_rows[row] = c_rows[row - 1] + columns;
  }
  const auto run = [=, size = size_of(output.type), kernel = product_kernel(output.type)](const Call& call) {
    const Segment whole{0, 0, depth};
    // A task is a band of the rows of one matrix, or a single tile if the threads would get too few bands.
    const std::int64_t count = matrices.at(call.symbols);
    const bool is_by_tiles = call.share.count > 1 && count * ceil_divide(rows, widest_band) < 4 * call.share.count;
    const std::int64_t band = is_by_tiles ? tile_rows : widest_band;
    const std::int64_t width = is_by_tiles ? kernel.panel_width : columns;
    const std::int64_t bands = ceil_divide(rows, band);
    const std::int64_t strips = ceil_divide(columns, width);
    const Range mine = call.share.of(count * strips * bands);
    for (std::int64_t task = mine.begin; task < mine.end; ++task) {
      const std::int64_t matrix = task / bands / strips;
      const std::int64_t column = task / bands % strips * width;
      const std::int64_t row = task % bands * band;
      kernel.multiply(
          {.a = advance(call.operands[0], (matrix % periods[0].at(call.symbols) * rows + row) * depth, size),
           .a_rows = a_rows.data(),
           .b = advance(call.operands[1], matrix % periods[1].at(call.symbols) * depth * columns + column, size),
           .b_step = columns,
           .b_panel = kernel.panel_width,
           .c = advance(call.operands[2], (matrix * rows + row) * columns + column, size),
           .c_rows = c_rows.data(),
           .rows = std::min(band, rows - row),
           .columns = std::min(width, columns - column),
           .segments = {&whole, 1}});
    }
  };
  lowering.emit({run, product(output.shape), 1 + static_cast<double>(depth) / multiply_adds_per_unit}, reads,
                node.outputs);
}

}  // namespace neurtran::cpu
