#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "cpu/elements/epilogue.hpp"
#include "cpu/lattice.hpp"
#include "cpu/product/product.hpp"

namespace neurtran::cpu {

/// Collects the rows of a product, and multiplies whenever a block of them is full.
class RowBlocks {
 public:
  /// C starts at element `first` of the array on which the `epilogue` runs.
  RowBlocks(const ProductKernel& kernel, const Product& product, const Epilogue* epilogue = nullptr,
            std::int64_t first = 0)
      : kernel_(kernel), product_(product), epilogue_(epilogue), first_(first) {}

  /// Adds `count` rows that lie `step` apart.
  void add(std::int64_t a, std::int64_t c, std::int64_t count, const Level& step) {
    while (count > 0) {
      const std::int64_t taken = std::min(count, block_rows - product_.rows);
      std::int64_t* const a_rows = a_rows_.data() + product_.rows;
      std::int64_t* const c_rows = c_rows_.data() + product_.rows;
      for (std::int64_t i = 0; i < taken; ++i, a += step.source, c += step.target) {
        a_rows[i] = a;
        c_rows[i] = c;
      }
      count -= taken;
      product_.rows += taken;
      if (product_.rows == block_rows) flush();
    }
  }

  void flush() {
    product_.a_rows = a_rows_.data();
    product_.c_rows = c_rows_.data();
    if (product_.rows > 0) kernel_.multiply(product_);
    for (std::size_t row = 0; epilogue_ != nullptr && std::cmp_less(row, product_.rows);) {
      Range done{c_rows_[row], c_rows_[row]};
      for (; std::cmp_less(row, product_.rows) && c_rows_[row] == done.end; ++row) done.end += product_.columns;
      (*epilogue_)({first_ + done.begin, first_ + done.end});
    }
    product_.rows = 0;
  }

 private:
  /// Their part of A stays in cache while the panels of B pass.
  static constexpr std::int64_t block_rows = 16 * tile_rows;

  ProductKernel kernel_;
  Product product_;
  const Epilogue* epilogue_;
  std::int64_t first_;
  std::array<std::int64_t, block_rows> a_rows_;
  std::array<std::int64_t, block_rows> c_rows_;
};

}  // namespace neurtran::cpu
