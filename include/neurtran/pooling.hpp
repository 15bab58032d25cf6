#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "neurtran/cells.hpp"
#include "neurtran/description.hpp"
#include "neurtran/error.hpp"
#include "neurtran/export.h"
#include "neurtran/view.hpp"

namespace neurtran {

/// Returns the pooling layer for an ONNX node, given its operator and its attributes as names with texts, such as
/// {"kernel_shape", "3 3"}. By default the kernel is 2, the stride 1 and the pads 0. Any `initializers` are ignored
/// with a warning.
NEURTRAN_API Layer onnx_pool(std::string op_type,
                             const std::vector<std::pair<std::string, std::string>>& attributes = {},
                             const std::vector<std::string>& initializers = {});

/// An 8-bit integer `q` represents `scale * (q - zero_point)`. By default the output has the input's scale and zero
/// point.
struct QuantizationOptions {
  double x_scale = 1;
  std::int64_t x_zero_point = 0;
  std::optional<double> y_scale = std::nullopt;
  std::optional<std::int64_t> y_zero_point = std::nullopt;
};

/// Returns `pooling` for uint8 or int8 data, with these scales and zero points.
NEURTRAN_API Layer quantized_pool(Layer pooling, const QuantizationOptions& options);

/// Says whether a request can be met and, if not, why.
struct Validation {
  Status status = Status::ok;
  std::string message;

  explicit operator bool() const { return status == Status::ok; }
};

/// Runs a pooling layer on its own, outside any network.
///
/// | Layout         | Axes of an array                             |
/// |----------------|----------------------------------------------|
/// | channels_first | any number of others, then the spatial ones  |
/// | channels_last  | any number of others, spatial, then channels |
///
/// | Types             | Summed in      | Backward |
/// |-------------------|----------------|----------|
/// | float32, float64  | their own type | yes      |
/// | float16, bfloat16 | float32        | yes      |
/// | uint8, int8       | exactly        | no       |
///
/// Arrays may have any strides. `indices` have the shape of the output. As int32 or int64 they are row-major positions
/// in the whole input, or one below the first for a window with no valid cell. As uint8 they are each maximum's number
/// within its window, which is the fastest form, and is good only for passing back to `backward`. A backward pass takes
/// the same `cells` as the forward pass did. Any number of threads may call the const members at once.
///
/// `device` is "cpu", "cuda" or "opencl", perhaps with an index, as in "cuda:1". Arrays in the host's memory are copied
/// there and back. Those that lie on the device (`ConstView::set_device`) are used in place, on their stream.
class NEURTRAN_API Pooling {
 public:
  /// Returns whether `configure` would succeed; if so, it allocates nothing on the CPU. Only the type and extents of
  /// `x` matter.
  static Validation validate(const Layer& layer, const ConstView& x, std::string_view device = "cpu");

  /// Makes a pooling that must be configured before use.
  Pooling();

  /// Makes a pooling and calls `configure`.
  Pooling(const Layer& layer, const ConstView& x, std::string_view device = "cpu");
  Pooling(Pooling&& other) noexcept;
  Pooling& operator=(Pooling&& other) noexcept;
  ~Pooling();

  /// Sets the operator up for inputs with the type and extents of `x`, whose data may be null.
  void configure(const Layer& layer, const ConstView& x, std::string_view device = "cpu");

  /// Returns the shape of the output.
  [[nodiscard]] std::span<const std::int64_t> output_shape() const;

  /// Pools `x` into `y`. For max pooling, `indices` receives the positions of the maxima.
  void forward(const ConstView& x, const View& y, const Cells& cells = {}) const;
  void forward(const ConstView& x, const View& y, const View& indices, const Cells& cells = {}) const;

  /// Overwrites `dx` with the gradient with respect to the input, for average or sum pooling.
  void backward(const ConstView& dy, const View& dx, const Cells& cells = {}) const;

  /// Overwrites `dx` with the gradient with respect to the input, for max pooling with the `indices` from `forward`.
  void backward(const ConstView& dy, const View& dx, const ConstView& indices, const Cells& cells = {}) const;

  /// Overwrites `dx` with the gradient with respect to the input `x`, for any pooling. Lp and root-mean-square pooling
  /// need this form.
  void backward_at(const ConstView& x, const ConstView& dy, const View& dx, const Cells& cells = {}) const;

  /// Undoes a max pooling: `x` has the shape of its output, and `y` the shape of its input. Each element of `x` goes to
  /// its position, and the rest of `y` is zero. Of several with one position, the last stays and gets the gradient.
  void unpool_forward(const ConstView& x, const View& y, const ConstView& indices) const;

  /// Overwrites `dx` with the gradient with respect to the input of `unpool_forward`.
  void unpool_backward(const ConstView& dy, const View& dx, const ConstView& indices) const;

 private:
  struct State;

  [[nodiscard]] const State& state() const;

  std::unique_ptr<State> state_;
};

}  // namespace neurtran
