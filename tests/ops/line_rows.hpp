// The rows for the operators that take whole lines along an axis, with their plain references.
#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>
#include <numeric>
#include <string>
#include <vector>

#include "nn/layers/fourier.hpp"
#include "ops/elementwise.hpp"
#include "ops/operator_table.hpp"
#include "ops/shaping.hpp"
#include "ops/sort.hpp"

namespace neurtran::test {

using Line = std::vector<double>;

/// Applies `function` to each line along an axis of arrays that agree in the other axes. It gives `count` numbers.
inline Tensor by_lines(const Tensors& arrays, std::size_t axis, std::int64_t count,
                       const std::function<Line(const std::vector<Line>&)>& function) {
  Index shape = arrays[0].shape;
  shape[axis] = count;
  Tensor y(shape);
  shape[axis] = 1;
  reference::for_each_index(shape, [&](Index at) {
    std::vector<Line> lines;
    for (const Tensor& array : arrays) {
      Line& line = lines.emplace_back();
      for (at[axis] = 0; at[axis] < array.shape[axis]; ++at[axis]) line.push_back(array[at]);
    }
    const Line result = function(lines);
    for (at[axis] = 0; at[axis] < count; ++at[axis]) y[at] = result[at[axis]];
  });
  return y;
}

/// The real parts of the first `modes` modes, and then the imaginary ones, by the defining sum. `x` has one part or
/// two.
inline Line plain_transform(const std::vector<Line>& x, bool is_inverse, std::size_t modes) {
  const std::size_t length = x[0].size();
  std::vector<std::complex<double>> roots;
  for (std::size_t j = 0; j < length; ++j)
    roots.emplace_back(std::polar(1.0L, (is_inverse ? 2 : -2) * std::numbers::pi_v<long double> * j / length));
  Line y(2 * modes);
  for (std::size_t k = 0; k < modes; ++k) {
    std::complex<double> sum;
    for (std::size_t j = 0; j < length; ++j)
      sum += std::complex(x[0][j], x.size() > 1 ? x[1][j] : 0) * roots[j * k % length];
    y[k] = sum.real();
    y[modes + k] = sum.imag();
  }
  return y;
}

inline Line plain_inverse_real_transform(std::vector<Line> x, std::size_t length) {
  for (std::size_t k = x[0].size(); k < length; ++k) {
    x[0].push_back(x[0][length - k]);
    x[1].push_back(-x[1][length - k]);
  }
  return plain_transform(x, true, length);
}

inline Line plain_argsort(const Line& x, bool is_descending) {
  const auto is_less = [](double a, double b) { return std::isnan(b) ? !std::isnan(a) : a < b; };
  std::vector<std::size_t> order(x.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order,
                           [&](auto a, auto b) { return is_descending ? is_less(x[b], x[a]) : is_less(x[a], x[b]); });
  return {order.begin(), order.end()};
}

/// A complex transform, a real one and the inverse of that, along an axis of the given shape.
inline std::vector<Row> fourier_rows(const std::string& name, const Shape& shape, std::size_t axis, bool is_inverse) {
  const std::int64_t length = shape[axis].fixed();
  const std::int64_t modes = length / 2 + 1;
  Shape half = shape;
  half[axis] = modes;
  const auto joined_parts = [=](const Complex& y) { return ops::concatenate({y.real, y.imag}, axis); };
  return {{"fourier_" + name,
           {shape, shape},
           [=](const Values& x) { return joined_parts(fourier_transform({x[0], x[1]}, axis, is_inverse)); },
           [=](const Tensors& x) {
             return by_lines(x, axis, 2 * length,
                             [=](const auto& lines) { return plain_transform(lines, is_inverse, length); });
           }},
          {"real_fourier_" + name,
           {shape},
           [=](const Values& x) { return joined_parts(real_fourier_transform(x[0], axis)); },
           [=](const Tensors& x) {
             return by_lines(x, axis, 2 * modes,
                             [=](const auto& lines) { return plain_transform(lines, false, modes); });
           }},
          {"inverse_real_fourier_" + name,
           {half, half},
           [=](const Values& x) { return inverse_real_fourier_transform({x[0], x[1]}, axis, length); },
           [=](const Tensors& x) {
             return by_lines(x, axis, length,
                             [=](const auto& lines) { return plain_inverse_real_transform(lines, length); });
           }}};
}

inline void add_fourier(std::vector<Row>& rows) {
  for (const auto& more : {fourier_rows("short", {n, 6, 9}, 1, false), fourier_rows("last", {n, 3, 120}, 2, true),
                           fourier_rows("middle", {n, 105, 5}, 1, false), fourier_rows("prime", {n, 1, 211}, 2, false)})
    rows.insert(rows.end(), more.begin(), more.end());
}

inline void add_sorts(std::vector<Row>& rows) {
  const auto sort = [&](const std::string& name, const Shape& shape, std::size_t axis, bool is_descending,
                        std::int64_t count) {
    rows.push_back({name,
                    {shape},
                    [=](const Values& x) {
                      return ops::gather_elements(x[0], axis, ops::argsort(x[0], axis, is_descending, count));
                    },
                    [=](const Tensors& x) {
                      return by_lines(x, axis, count, [=](std::vector<Line> lines) {
                        std::ranges::sort(lines[0]);
                        if (is_descending) std::ranges::reverse(lines[0]);
                        return lines[0];
                      });
                    }});
  };
  sort("sort_middle", {n, 19, 5}, 1, false, 19);
  sort("top_k", {n, 2, 71}, 2, true, 4);
  sort("largest_before_samples", {43, n, 2}, 0, true, 1);
}

/// The last input holds the indices, from -2 to 1, and may lack the last axis.
inline void add_element_indexing(std::vector<Row>& rows) {
  const auto indices = [](const Values& x) {
    return ops::broadcast_to(ops::apply(Function::floor, x[1]), {n, 7, 3, 5});
  };
  const auto with_positions = [](const Tensors& x) {
    const auto position = [](double /*zero*/, double index) { return std::floor(index) + (index < 0 ? 4 : 0); };
    return Tensors{x[0], reference::zip(Tensor({x[0].shape[0], 7, 3, 5}), x[1], position)};
  };
  const auto scattered = [=](bool takes_max) {
    return [=](const Tensors& x) {
      return by_lines(with_positions(x), 1, 4, [=](const std::vector<Line>& lines) {
        std::vector<Line> groups(4);
        for (std::size_t i = 0; i < lines[0].size(); ++i) groups[std::lround(lines[1][i])].push_back(lines[0][i]);
        Line y;
        for (const Line& group : groups)
          y.push_back(takes_max && !group.empty() ? std::ranges::max(group) : std::reduce(group.begin(), group.end()));
        return y;
      });
    };
  };
  for (const auto& [name, shape] : {std::pair<std::string, Shape>{"elements", {n, 7, 3, 5}}, {"rows", {n, 7, 3, 1}}}) {
    rows.push_back({"gather_" + name,
                    {{n, 4, 3, 5}, shape},
                    [=](const Values& x) { return ops::gather_elements(x[0], 1, indices(x)); },
                    [=](const Tensors& x) {
                      return by_lines(with_positions(x), 1, 7, [](std::vector<Line> lines) {
                        for (double& entry : lines[1]) entry = lines[0][std::lround(entry)];
                        return lines[1];
                      });
                    }});
    rows.push_back({"scatter_add_" + name,
                    {{n, 7, 3, 5}, shape},
                    [=](const Values& x) { return ops::scatter_add_elements(x[0], 1, indices(x), 4); },
                    scattered(false)});
    rows.push_back({"scatter_max_" + name,
                    {{n, 7, 3, 5}, shape},
                    [=](const Values& x) { return ops::scatter_max_elements(x[0], 1, indices(x), 4); },
                    scattered(true)});
  }
}

}  // namespace neurtran::test
