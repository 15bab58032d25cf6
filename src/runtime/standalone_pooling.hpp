#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/cells.hpp"
#include "base/pooling_rule.hpp"
#include "cpu/pool/pool.hpp"
#include "runtime/device.hpp"

namespace neurtran {

/// A pooling outside any graph, for inputs of one shape and type. Any number of threads may run it at once.
/// This class checks the calls, and leaves their work to the CPU's or a device's.
class StandalonePooling {
 public:
  StandalonePooling(const PlacedPooling& pooling, DataType type, const Extents& input, Device* device);
  StandalonePooling(const StandalonePooling&) = delete;
  StandalonePooling& operator=(const StandalonePooling&) = delete;
  virtual ~StandalonePooling() = default;

  [[nodiscard]] const Extents& output_extents() const { return output_; }

  /// `indices` may be null. As int32 or int64 they are positions in `x`; as uint8, tap numbers.
  void forward(const ConstView& x, const View& y, const View* indices, const Cells& cells) const;

  /// A maximum needs either `indices` or `x`, and a power needs `x`.
  void backward(const ConstView& dy, const View& dx, const ConstView* indices, const ConstView* x,
                const Cells& cells) const;

  void unpool(const ConstView& x, const View& y, const ConstView& indices) const;
  void unpool_backward(const ConstView& dy, const View& dx, const ConstView& indices) const;

 protected:
  /// Those of a call that has passed the checks and is not empty. A device's own have their addresses there.
  struct Arrays {
    const ConstView& source;
    const ConstView& target;
    const ConstView* indices;
    cpu::PlaceFormat places;
    const ConstView* x;
    Cells cells;  ///< With the extents of the input.
  };

  /// Narrowed, as are the next three.
  [[nodiscard]] const PlacedPooling& pooling() const { return pooling_; }
  [[nodiscard]] std::int64_t outer() const { return outer_; }
  [[nodiscard]] std::int64_t inner() const { return inner_; }
  [[nodiscard]] std::int64_t work() const { return work_; }

  /// The number of the arrays that a position cannot leave.
  [[nodiscard]] std::int64_t scattered_outer() const;
  [[nodiscard]] ConstView in_order_of_positions(const ConstView& unpooled) const;

 private:
  virtual void run(PoolPass pass, const Arrays& arrays) const = 0;

  /// It checks the values of the indices itself.
  virtual void scatter(ScatterPass pass, const ConstView& pooled, const ConstView& unpooled,
                       const ConstView& indices) const = 0;

  void check(const ConstView& array, const Extents& extents, std::string_view name) const;
  void require_gradients() const;
  [[nodiscard]] cpu::PlaceFormat format_of(const ConstView* indices) const;
  [[nodiscard]] Cells repeated(const Cells& cells, CallScope& scope) const;
  void start(PoolPass pass, const ConstView& source, const ConstView& target, const ConstView* indices,
             const ConstView* x, const Cells& cells, CallScope& scope) const;
  void start(ScatterPass pass, const ConstView& pooled, const ConstView& unpooled, const ConstView& indices) const;

  Device* device_;
  PlacedPooling given_;
  PlacedPooling pooling_;
  DataType type_;
  Extents input_;
  Extents output_;
  std::int64_t outer_;
  std::int64_t inner_;
  std::int64_t work_;
};

}  // namespace neurtran
