// Matrix products and convolutions, as sums of products whose operands are found by index functions.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

#include "base/window.hpp"
#include "ops/convolution.hpp"

namespace neurtran::gpu {

/// `c(batch, row, column)` is the sum over the terms of `a(batch, row, term) * b(batch, column, term)`.
struct Product {
  /// Where the elements of `a`, `b` or `c` lie. Its two indices are `side` and `term`, or for `c` `row` and `column`.
  struct Matrix {
    /// Statements that set `*at`, and clear `is_there` if there is no such element. They may change the indices.
    std::string locate;
    Extent size;
    bool lies_along_terms = false;  ///< Whether neighbours in memory differ in the term, or in the side or column.
    std::int64_t run = 1;           ///< Neighbours come in runs of this length, which start on its multiples.
    bool is_scattered = false;      ///< Not even the runs are neighbours.
    std::int64_t axes = 0;          ///< The spatial axes that `locate` takes apart.
  };

  [[nodiscard]] std::int64_t outputs(const SymbolValues& symbols) const {
    return batches.at(symbols) * rows.at(symbols) * columns.at(symbols);
  }

  [[nodiscard]] bool has_long_indices(const SymbolValues& symbols) const {
    return std::max({a.size.at(symbols), b.size.at(symbols), c.size.at(symbols), terms.at(symbols),
                     outputs(symbols)}) >= std::int64_t{1} << 30;
  }

  /// The one that its extents depend on, if any. The tilings take it for the samples.
  [[nodiscard]] Symbol symbol() const { return std::max({batches.symbol, rows.symbol, columns.symbol, terms.symbol}); }

  DataType type = DataType::float32;
  Extent batches;
  Extent rows;
  Extent columns;
  Extent terms;
  Matrix a;
  Matrix b;
  Matrix c;
  bool has_narrow_batches = false;  ///< Each has only a few columns, and those of the next follow them in memory.
  bool is_rounded = false;          ///< Its factors are bfloat16.
  std::int64_t channel_groups = 1;  ///< Its batches go through so many stretches of the result's last axis in turn.
  std::int64_t column_sums = 0;     ///< How many sums over the rows its epilogue has.
};

/// A convolution, with the meaning of `ops::Convolution`.
struct ConvolutionShape {
  using Result = ops::Convolution::Result;

  [[nodiscard]] std::int64_t group_inputs() const { return inputs / groups; }
  [[nodiscard]] std::int64_t group_outputs() const { return outputs / groups; }
  [[nodiscard]] std::int64_t weight_count() const { return outputs * group_inputs() * tap_count(placement); }
  [[nodiscard]] bool has_narrow_groups() const { return groups > 1 && group_inputs() * group_outputs() <= 16; }
  [[nodiscard]] bool has_edges() const { return !std::ranges::all_of(placement, &PlacedAxis::is_plain); }
  [[nodiscard]] Extent pixels(std::int64_t PlacedAxis::* side) const {
    return images * checked_product(span_of(each(placement, side)));
  }

  Result result;
  DataType type;
  Extent images;
  Placement placement;
  std::int64_t inputs;
  std::int64_t outputs;
  std::int64_t groups;
  bool is_packed = false;  ///< The weights that it reads are (outputs, taps, inputs of a group).
};

/// For `batches` pairs of dense matrices. With `shares_a`, one left matrix serves them all.
Product matrix_product(DataType type, Extent batches, std::int64_t rows, std::int64_t columns, std::int64_t terms,
                       bool shares_a = false);

/// `a` and `b` are the operator's operands. The result `input` is only for placements without edges.
Product convolution_product(const ConvolutionShape& shape);

/// The same sums with the rows as columns, and `a` as `b`. The columns of `c` then come in runs of `run`.
Product transposed(Product product, std::int64_t run);

/// `PlacedAxis::image_of` as an expression, for a `cell` of the type `isize` that may also lie within the input.
std::string image_of(const PlacedAxis& axis, std::string_view cell);

}  // namespace neurtran::gpu
