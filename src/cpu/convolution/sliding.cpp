#include "cpu/convolution/sliding.hpp"

#include <algorithm>

#include "base/data_type.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/convolution/sliding.cpp"
#include <hwy/foreach_target.h>

#include "cpu/product/product-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace neurtran::cpu::HWY_NAMESPACE {
namespace {

constexpr int outputs = 8;

template <class T, int kernel, int stride>
void slide(const SlidingRow& given) {
  using D = hn::ScalableTag<T>;
  using V = hn::Vec<D>;
  constexpr int span = (outputs - 1) * stride + kernel;
  const D d;
  const SlidingRow p = given;  // Copies that no store can alias.
  const ConvolutionArrays arrays = p.arrays;
  for (std::int64_t first = 0; first < p.axis.output; first += outputs) {
    const std::int64_t count = std::min<std::int64_t>(outputs, p.axis.output - first);
    const std::int64_t start = p.axis.start(first);
    const Range cells = intersect({0, (count - 1) * stride + kernel}, {-start, p.axis.input - start});
    const std::uint32_t present = cells.empty() ? 0 : (1U << cells.end) - (1U << cells.begin);
    // The last vector of channels overlaps the one before it.
    for (std::int64_t next = 0; next < p.channels; next += lanes_of<D>) {
      const std::int64_t channel = std::min(next, p.channels - lanes_of<D>);
      V sums[outputs];
#pragma GCC unroll 8
      for (V& sum : sums) sum = hn::Zero(d);
      for (const SlidingRow::Taps& row : p.rows) {
        V weights[kernel];
#pragma GCC unroll 8
        for (int tap = 0; tap < kernel; ++tap)
          weights[tap] =
              hn::LoadU(d, static_cast<const T*>(arrays.packed) + row.weights + tap * p.weight_pitch + channel);
        std::int64_t at = row.source + start * p.channels + channel;
#pragma GCC unroll 32
        for (int cell = 0; cell < span; ++cell, at += p.channels) {
          if (HWY_UNLIKELY((present & 1U << cell) == 0)) continue;
          const V x = hn::LoadU(d, static_cast<const T*>(arrays.source) + at);
#pragma GCC unroll 8
          for (int i = 0; i < outputs; ++i) {
            const int tap = cell - i * stride;
            if (tap >= 0 && tap < kernel) sums[i] = hn::MulAdd(x, weights[tap], sums[i]);
          }
        }
      }
      const V bias = load_bias(d, arrays.bias, channel, lanes_of<D>);
      T* const to = static_cast<T*>(p.target) + first * p.channels + channel;
#pragma GCC unroll 8
      for (int i = 0; i < outputs; ++i) {
        const V sum = hn::Add(sums[i], bias);
        if (i < count) hn::StoreU(arrays.relu ? relu(d, sum) : sum, d, to + i * p.channels);
      }
    }
  }
}

template <class T>
SlidingRowKernel kernel_for(std::int64_t kernel, std::int64_t stride) {
  switch (stride > 2 ? 0 : kernel) {
    case 3: return stride == 1 ? slide<T, 3, 1> : slide<T, 3, 2>;
    case 5: return stride == 1 ? slide<T, 5, 1> : slide<T, 5, 2>;
    case 7: return stride == 1 ? slide<T, 7, 1> : slide<T, 7, 2>;
    default: return nullptr;
  }
}

SlidingRowKernel choose_sliding(DataType type, std::int64_t kernel, std::int64_t stride) {
  return type == DataType::float32 ? kernel_for<float>(kernel, stride) : kernel_for<double>(kernel, stride);
}

}  // namespace
}  // namespace neurtran::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace neurtran::cpu {

HWY_EXPORT(choose_sliding);
SlidingRowKernel sliding_row_kernel(DataType type, std::int64_t kernel, std::int64_t stride) {
  return HWY_DYNAMIC_DISPATCH(choose_sliding)(type, kernel, stride);
}

bool SlidingKernel::takes(const ConvolutionShape& shape, Direction direction) {
  constexpr std::int64_t widest_vector = 16;
  if (!shape.is_depthwise() || shape.placement.empty() || shape.groups < widest_vector) return false;
  const auto can_be_reversed = [](const PlacedAxis& axis) {
    return axis.stride == 1 && axis.dilation == 1 && axis.edge == Edge::none && axis.is_plain();
  };
  if (direction == Direction::transposed && !std::ranges::all_of(shape.placement, can_be_reversed)) return false;
  const PlacedAxis& last = shape.placement.back();
  return last.dilation == 1 && last.edge == Edge::none && last.is_plain() &&
         sliding_row_kernel(DataType::float32, last.kernel, last.stride) != nullptr;
}

SlidingKernel::SlidingKernel(const ConvolutionShape& shape, Direction direction, DataType type)
    : direct_(shape, direction, type),
      stencil_(as_forward(shape, direction).placement, Direction::forward),
      channels_(shape.groups),
      element_size_(size_of(type)),
      row_(sliding_row_kernel(type, stencil_.axes[2].kernel, stencil_.axes[2].stride)) {}

void SlidingKernel::run(const ConvolutionArrays& arrays, Share share, std::byte* scratch) const {
  const auto& [depth, height, width] = stencil_.axes;
  const auto run_at = [&](std::size_t axis, std::int64_t cell) {
    const auto holds = [&](const Run& run) { return run.within({cell, cell + 1}).count > 0; };
    return std::ranges::find_if(stencil_.runs[axis], holds)->within({cell, cell + 1});
  };
  auto* const rows = reinterpret_cast<SlidingRow::Taps*>(scratch);
  const std::int64_t row_size = width.output * channels_;
  const Range mine = share.of(arrays.samples * depth.output * height.output);
  for (std::int64_t row = mine.begin; row < mine.end; ++row) {
    const std::int64_t sample = row / height.output / depth.output;
    const Run down = run_at(1, row % height.output);
    std::size_t count = 0;
    run_at(0, row / height.output % depth.output).for_each_tap([&](std::int64_t slice, std::int64_t slice_tap) {
      down.for_each_tap([&](std::int64_t line, std::int64_t tap) {
        rows[count++] = {((sample * depth.input + slice) * height.input + line) * width.input * channels_,
                         (slice_tap * height.kernel + tap) * width.kernel * direct_.panel_width()};
      });
    });
    row_({arrays,
          width,
          {rows, count},
          advance(arrays.target, row * row_size, element_size_),
          channels_,
          direct_.panel_width()});
    if (arrays.epilogue != nullptr) (*arrays.epilogue)({row * row_size, (row + 1) * row_size});
  }
}

}  // namespace neurtran::cpu
#endif
