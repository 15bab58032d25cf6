#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <numeric>
#include <utility>

#include "base/data_type.hpp"
#include "cpu/convolution/weight_gradient.hpp"

namespace neurtran::cpu {
namespace {

// The copy of the input stays in the second-level cache, while those of a few output channels at a time pass.
constexpr std::int64_t input_block_bytes = 256 << 10;
constexpr std::int64_t block_outputs = 8 * tile_rows;
constexpr std::int64_t most_cells = 256;

// Each strip of a sparse product ends in a mask.
constexpr std::int64_t most_strips = 16;
constexpr std::int64_t input_room_bytes = input_block_bytes + most_strips * cache_line;

}  // namespace

bool PackedWeightGradientKernel::pays(const ConvolutionShape& shape, DataType type) {
  const std::int64_t widest = std::max(shape.input_channels, shape.output_channels);
  return shape.groups == 1 && std::min(shape.input_channels, shape.output_channels) >= 96 &&
         (widest * size_of(type) >= 1024 || tap_count(shape.placement) > 1);
}

PackedWeightGradientKernel::PackedWeightGradientKernel(const ConvolutionShape& shape, DataType type)
    : stencil_(shape.placement, Direction::forward),
      element_size_(size_of(type)),
      inputs_(shape.input_channels),
      outputs_(shape.output_channels),
      product_(product_kernel(type)),
      sparse_(sparse_rows_kernel(type, inputs_)),
      rearrange_(rearrange_kernel(type)),
      block_cells_(most_cells * 4 / element_size_) {
  // Parts pay where many cells feed few weights. Otherwise the threads share out the weights.
  constexpr std::int64_t most_parts = 16;
  constexpr std::int64_t most_elements = 1 << 19;
  parts_ = std::clamp<std::int64_t>(
      std::min(stencil_.target_cells() / most_cells, most_elements / (stencil_.taps * inputs_ * outputs_)), 1,
      most_parts);
}

// The copies of the input and of the gradient come first. The sums of a sparse product and the lines follow.
std::int64_t PackedWeightGradientKernel::scratch_bytes() const {
  return input_room_bytes + (block_cells_ + sparse_.strip_width) * block_outputs * element_size_ +
         block_cells_ * std::int64_t{sizeof(Line)};
}

void PackedWeightGradientKernel::run(const WeightGradientArrays& arrays, Share share, std::byte* scratch) const {
  // The threads that share a matrix of sums form a nearly square grid, in which each has the least to copy.
  const std::int64_t matrices = parts_ * stencil_.taps;
  const std::int64_t teams = matrices >= 8 * share.count ? share.count : std::gcd(matrices, share.count);
  const Share member{share.index / teams, share.count / teams};
  const double aspect = static_cast<double>(inputs_) / static_cast<double>(outputs_);
  const GridShare grid(member,
                       std::min<std::int64_t>(inputs_ / product_.panel_width,
                                              std::llround(std::sqrt(static_cast<double>(member.count) * aspect))));
  const Range mine = Share{share.index % teams, teams}.of(matrices);
  for (std::int64_t matrix = mine.begin; matrix < mine.end; ++matrix) {
    const Task task{arrays, advance(arrays.partial_sums, matrix * inputs_ * outputs_, element_size_),
                    grid.rows.of(outputs_, tile_rows), grid.columns.of(inputs_, product_.panel_width), scratch};
    if (!task.outputs.empty()) run_tap(task, matrix % stencil_.taps, {matrix / stencil_.taps, parts_});
  }
}

void PackedWeightGradientKernel::run_tap(const Task& task, std::int64_t tap, Share cells) const {
  auto* const lines = reinterpret_cast<Line*>(task.scratch + scratch_bytes()) - block_cells_;
  std::size_t count = 0;
  std::int64_t gathered = 0;
  bool is_first = true;
  const auto flush = [&] {
    const std::span<const Line> block(lines, std::exchange(count, 0));
    is_sparse(task, block, gathered) ? add_sparse_block(task, block, gathered, is_first)
                                     : add_block(task, block, gathered, is_first);
    gathered = 0;
    is_first = false;
  };
  for_each_region(stencil_, [&](const Region& region) {
    for_each_tap(stencil_, region, [&](const Stencil::Triple& source, std::int64_t number) {
      if (number != tap) return;
      Lattice lattice =
          lattice_of(stencil_.source, stencil_.target, region, {0, task.arrays.samples}, inputs_, outputs_);
      lattice.source += tap_offset(stencil_.source, region, source) * inputs_;
      lattice.compact();
      const Level step = lattice.levels[3];
      lattice.for_each_line(cells.of(lattice.size()), [&](std::int64_t from, std::int64_t to, std::int64_t length) {
        for (std::int64_t done = 0, taken = 0; done < length; done += taken) {
          taken = std::min(length - done, block_cells_ - gathered);
          lines[count++] = {from + done * step.source, to + done * step.target, {taken, step.source, step.target}};
          gathered += taken;
          if (gathered == block_cells_) flush();
        }
      });
    });
  });
  if (gathered > 0 || is_first) flush();
}

void PackedWeightGradientKernel::copy_input(const Task& task, std::span<const Line> lines, Range columns,
                                            std::int64_t width, std::int64_t panel_size) const {
  const auto copy_panels = [&](std::int64_t first, std::int64_t panels, std::int64_t length) {
    for (std::int64_t cell = 0; const Line& line : lines) {
      const std::array<Level, 3> levels{
          {{line.cells.count, line.cells.source, width}, {panels, width, panel_size}, {length, 1, 1}}};
      rearrange_(levels, advance(task.arrays.input, line.input + columns.begin + first * width, element_size_),
                 advance(task.scratch, first * panel_size + cell * width, element_size_), Share{});
      cell += line.cells.count;
    }
  };
  copy_panels(0, columns.size() / width, width);
  if (columns.size() % width != 0) copy_panels(columns.size() / width, 1, columns.size() % width);
}

// It judges by the gradients of the first few cells. Both ways give the same bits.
bool PackedWeightGradientKernel::is_sparse(const Task& task, std::span<const Line> lines, std::int64_t cells) const {
  constexpr std::int64_t least_cells = 4;
  if (cells < word_terms || lines[0].cells.count < least_cells || lines[0].cells.target != outputs_ ||
      7 * round_up(task.inputs.size(), sparse_.strip_width) > 8 * task.inputs.size())
    return false;
  const SparseRows::Layout layout{
      .depth = outputs_, .words = ceil_divide(outputs_, word_terms), .strip_width = sparse_.strip_width};
  return sparse_.pays({.layout = layout,
                       .a = advance(task.arrays.output_gradient, lines[0].output, element_size_),
                       .rows = lines[0].cells.count});
}

// A row of the product is the gradient of one output channel at all the cells.
void PackedWeightGradientKernel::add_sparse_block(const Task& task, std::span<const Line> lines, std::int64_t cells,
                                                  bool is_first) const {
  const std::int64_t width = sparse_.strip_width;
  const std::int64_t strip_bytes = round_up(cells * width * element_size_, cache_line) + cache_line;
  const std::int64_t most_columns = std::min(most_strips, input_room_bytes / strip_bytes) * width;
  std::byte* const gradients = task.scratch + input_room_bytes;
  std::array<std::uint64_t, block_outputs * most_cells / word_terms> masks;
  for (std::int64_t column = task.inputs.begin; column < task.inputs.end; column += most_columns) {
    const SparseRows::Layout layout{cells, ceil_divide(cells, word_terms),
                                    std::min(most_columns, task.inputs.end - column), width,
                                    strip_bytes / element_size_};
    const std::int64_t strips = ceil_divide(layout.columns, width);
    if (layout.columns % width != 0)
      std::memset(task.scratch + (strips - 1) * strip_bytes, 0, static_cast<std::size_t>(strip_bytes));
    copy_input(task, lines, {column, column + layout.columns}, width, layout.strip_size);
    for (std::int64_t strip = 0; strip < strips; ++strip) sparse_.mark(layout, task.scratch + strip * strip_bytes);
    for (std::int64_t row = task.outputs.begin; row < task.outputs.end; row += block_outputs) {
      const std::int64_t rows = std::min(block_outputs, task.outputs.end - row);
      for (std::int64_t cell = 0; const Line& line : lines) {
        const std::array<Level, 2> levels{{{rows, 1, cells}, {line.cells.count, line.cells.target, 1}}};
        rearrange_(levels, advance(task.arrays.output_gradient, line.output + row, element_size_),
                   advance(gradients, cell, element_size_), Share{});
        cell += line.cells.count;
      }
      sparse_.multiply({.layout = layout,
                        .a = gradients,
                        .b = task.scratch,
                        .c = advance(task.sums, row * inputs_ + column, element_size_),
                        .rows = rows,
                        .strips = {0, strips},
                        .masks = masks.data(),
                        .sums = advance(gradients, block_cells_ * block_outputs, element_size_),
                        .c_pitch = inputs_,
                        .accumulate = !is_first});
    }
  }
}

void PackedWeightGradientKernel::add_block(const Task& task, std::span<const Line> lines, std::int64_t cells,
                                           bool is_first) const {
  const std::int64_t width = product_.panel_width;
  const std::int64_t panel_size = std::max<std::int64_t>(1, cells) * width;
  const std::int64_t most_columns = input_block_bytes / (panel_size * element_size_) * width;
  std::byte* const gradients = task.scratch + input_room_bytes;
  std::array<std::int64_t, block_outputs> a_rows;
  std::array<std::int64_t, block_outputs> c_rows;
  for (std::int64_t row = 0; row < block_outputs; ++row) {
    a_rows[static_cast<std::size_t>(row)] = row;
    c_rows[static_cast<std::size_t>(row)] = row * inputs_;
  }
  const Segment segment{0, 0, cells};
  for (std::int64_t column = task.inputs.begin; column < task.inputs.end; column += most_columns) {
    const std::int64_t columns = std::min(most_columns, task.inputs.end - column);
    copy_input(task, lines, {column, column + columns}, width, panel_size);
    // Where the cells follow each other, so do the blocks that are copied next.
    const Line first = lines.empty() ? Line{} : lines[0];
    const bool is_last_strip = column + columns == task.inputs.end;
    Prefetch next_input;
    if (lines.size() == 1) {
      next_input = {
          task.arrays.input,
          (first.input + (is_last_strip ? cells * first.cells.source + task.inputs.begin : column + columns)) *
              element_size_,
          cells,
          std::min(most_columns, task.inputs.size()) * element_size_,
          first.cells.source * element_size_,
          product_.terms(task.outputs.size(), cells, columns)};
    }
    for (std::int64_t row = task.outputs.begin; row < task.outputs.end; row += block_outputs) {
      const std::int64_t rows = std::min(block_outputs, task.outputs.end - row);
      for (std::int64_t cell = 0; const Line& line : lines) {
        const std::array<Level, 2> levels{{{line.cells.count, line.cells.target, block_outputs}, {rows, 1, 1}}};
        rearrange_(levels, advance(task.arrays.output_gradient, line.output + row, element_size_),
                   advance(gradients, cell * block_outputs, element_size_), Share{});
        cell += line.cells.count;
      }
      Prefetch next;
      if (lines.size() == 1) {
        const std::int64_t start = row + rows < task.outputs.end
                                       ? row + rows
                                       : task.outputs.begin + (is_last_strip ? cells * first.cells.target : 0);
        next = {task.arrays.output_gradient,
                (first.output + start) * element_size_,
                cells,
                block_outputs * element_size_,
                first.cells.target * element_size_,
                product_.terms(rows, cells, columns)};
        next.share_steps_with(next_input);
      }
      product_.multiply({.a = gradients,
                         .a_rows = a_rows.data(),
                         .a_step = block_outputs,
                         .b = task.scratch,
                         .b_step = width,
                         .b_panel = panel_size,
                         .c = advance(task.sums, row * inputs_ + column, element_size_),
                         .c_rows = c_rows.data(),
                         .rows = rows,
                         .columns = columns,
                         .segments = {&segment, 1},
                         .accumulate = !is_first,
                         .c_is_far = true,
                         .prefetch = &next});
    }
  }
}

}  // namespace neurtran::cpu
