// A convolution as a graph, and as plain loops.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <vector>

#include "ops/convolution.hpp"
#include "ops/elementwise.hpp"
#include "support/harness.hpp"

namespace neurtran::test {

/// Its operands are the source, channels last, the weights and, if `fused`, a bias, which a ReLU follows.
struct ConvolutionCase {
  Index field;  ///< The spatial extents of the input, which a transposed convolution writes.
  std::vector<WindowAxis> axes;
  std::int64_t inputs;
  std::int64_t outputs;
  std::int64_t groups = 1;
  bool transposed = false;
  bool fused = false;

  [[nodiscard]] Placement placement() const {
    Placement placed;
    for (const WindowAxis& axis : axes) {
      const std::int64_t cells = field[placed.size()];
      placed.push_back({axis, cells, (cells + axis.before + axis.after - axis.span()) / axis.stride + 1});
    }
    return placed;
  }

  [[nodiscard]] std::vector<Shape> shapes() const {
    std::vector<Shape> all{{sample_count}, {outputs, inputs / groups}};
    for (const PlacedAxis& axis : placement()) {
      all[0].emplace_back(transposed ? axis.output : axis.input);
      all[1].emplace_back(axis.kernel);
    }
    all[0].emplace_back(transposed ? outputs : inputs);
    if (fused) all.push_back({transposed ? inputs : outputs});
    return all;
  }

  [[nodiscard]] Value build(const Values& x) const {
    const Value y = (transposed ? ops::convolve_transposed : ops::convolve)(x[0], x[1], placement(), groups);
    return fused ? ops::apply(Function::relu, y + x[2]) : y;
  }

  [[nodiscard]] Tensor expected(const Tensors& x) const {
    Index shape{x[0].shape[0]};
    for (const PlacedAxis& axis : placement()) shape.push_back(transposed ? axis.input : axis.output);
    shape.push_back(transposed ? inputs : outputs);
    Tensor y(shape);
    for_each_term(shape[0], [&](std::size_t in, std::size_t out, std::size_t weight) {
      y.values[transposed ? in : out] += x[0].values[transposed ? out : in] * x[1].values[weight];
    });
    return fused ? reference::zip(y, x[2], [](double a, double b) { return a + b < 0 ? 0 : a + b; }) : y;
  }

  /// Calls `visit(input, output, weight)` with the places of the three elements of each term.
  template <class Visitor>
  void for_each_term(std::int64_t samples, const Visitor& visit) const {
    Index windows{samples};
    Index kernel;
    std::int64_t taps = 1;
    for (const PlacedAxis& axis : placement()) {
      windows.push_back(axis.output);
      taps *= kernel.emplace_back(axis.kernel);
    }
    const std::int64_t depth = inputs / groups;
    std::int64_t window = 0;
    reference::for_each_index(windows, [&](const Index& at) {
      std::int64_t number = 0;
      reference::for_each_index(kernel, [&](const Index& tap) {
        std::int64_t cell = at[0];
        bool inside = true;
        for (std::size_t i = 0; i < axes.size(); ++i) {
          std::int64_t along = at[i + 1] * axes[i].stride - axes[i].before + tap[i] * axes[i].dilation;
          if (axes[i].edge == Edge::periodic) along = (along + field[i]) % field[i];
          if (axes[i].edge == Edge::reflect) along = field[i] - 1 - std::abs(field[i] - 1 - std::abs(along));
          if (axes[i].edge == Edge::replicate) along = std::clamp<std::int64_t>(along, 0, field[i] - 1);
          inside = inside && along >= 0 && along < field[i];
          cell = cell * field[i] + along;
        }
        for (std::int64_t output = 0; output < outputs && inside; ++output) {
          const std::int64_t first = cell * inputs + output / (outputs / groups) * depth;
          for (std::int64_t k = 0; k < depth; ++k) {
            visit(static_cast<std::size_t>(first + k), static_cast<std::size_t>(window * outputs + output),
                  static_cast<std::size_t>((output * depth + k) * taps + number));
          }
        }
        ++number;
      });
      ++window;
    });
  }
};

}  // namespace neurtran::test
