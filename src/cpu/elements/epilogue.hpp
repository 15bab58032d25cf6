#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/elements/element_loop.hpp"

namespace neurtran::cpu {

/// An element-wise loop that a kernel runs on each stretch of its result, while that is still in the cache.
struct Epilogue {
  void operator()(Range elements) const { loop.run(arrays, symbols, elements, scratch); }

  /// For `columns` of some rows of a matrix that is `width` wide.
  void operator()(Range rows, Range columns, std::int64_t width) const {
    if (columns.size() == width) return (*this)({rows.begin * width, rows.end * width});
    for (std::int64_t row = rows.begin; row < rows.end; ++row)
      (*this)({row * width + columns.begin, row * width + columns.end});
  }

  const ElementLoop& loop;
  void* const* arrays;
  const SymbolValues& symbols;
  std::byte* scratch;
};

}  // namespace neurtran::cpu
