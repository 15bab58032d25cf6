#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "base/cells.hpp"
#include "base/lazy.hpp"
#include "base/pooling_rule.hpp"
#include "cpu/pool/pool.hpp"

namespace neurtran {

/// A pooling outside any graph, for inputs of one shape and type. Any number of threads may run it at once.
class LonePool {
 public:
  LonePool(const PlacedPooling& pooling, DataType type, const Extents& input);

  [[nodiscard]] const Extents& output_extents() const { return output_; }

  /// `indices` may be null. As int32 or int64 they are positions in `x`; as uint8, tap numbers.
  void forward(const ConstView& x, const View& y, const View* indices, const Cells& cells) const;

  /// A maximum needs either `indices` or `x`, and a power needs `x`.
  void backward(const ConstView& dy, const View& dx, const ConstView* indices, const ConstView* x,
                const Cells& cells) const;

  void unpool(const ConstView& x, const View& y, const ConstView& indices) const;
  void unpool_backward(const ConstView& dy, const View& dx, const ConstView& indices) const;

 private:
  struct Arrays {
    const ConstView& source;
    const ConstView& target;
    const ConstView* indices;
    const ConstView* x;
  };

  void check(const ConstView& array, const Extents& extents, std::string_view name) const;
  void require_gradients() const;
  [[nodiscard]] cpu::PlaceFormat format_of(const ConstView* indices) const;
  [[nodiscard]] cpu::Field field_of(const ConstView* view) const;
  [[nodiscard]] cpu::Weighting add_cells(const Cells& cells, cpu::PoolArrays& arrays) const;
  void run(PoolPass pass, const Arrays& views, const Cells& cells) const;
  void scatter(ScatterPass pass, const ConstView& pooled, const ConstView& unpooled, const ConstView& indices) const;

  PlacedPooling given_;
  PlacedPooling pooling_;  ///< Narrowed.
  DataType type_;
  Extents input_;
  Extents output_;
  std::int64_t outer_;
  std::int64_t inner_;
  std::int64_t work_;

  /// By pass, place format, weighting and density.
  std::array<std::array<std::array<std::array<Lazy<cpu::PoolKernel>, 2>, 3>, 4>, 2> kernels_;
};

}  // namespace neurtran
