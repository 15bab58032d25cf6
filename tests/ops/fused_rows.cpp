// Chains of dense layers, and recurrent cells.
#include <cmath>

#include "control/loop.hpp"
#include "ops/convolution.hpp"
#include "ops/elementwise.hpp"
#include "ops/indexing.hpp"
#include "ops/operator_table.hpp"
#include "ops/shaping.hpp"

namespace neurtran::test {
namespace {

using Line = std::vector<double>;

/// The weights are scaled so that the sums stay near 1.
double scale_for(std::int64_t terms) { return 0.5 / std::sqrt(static_cast<double>(terms)); }

Value layer_of(Value x, Value weights) { return ops::convolve(x, scale_for(x.shape()[1].fixed()) * weights, {}); }

Line layer_of(const Line& x, const Tensor& weights) {
  Line y;
  for (std::int64_t i = 0; i < weights.shape[0]; ++i) {
    double sum = 0;
    for (std::int64_t k = 0; k < weights.shape[1]; ++k) sum += weights[{i, k}] * x[static_cast<std::size_t>(k)];
    y.push_back(sum * scale_for(weights.shape[1]));
  }
  return y;
}

/// The elements along the last axis at `start`.
Line line_at(const Tensor& x, Index start) {
  Line line;
  for (start.push_back(0); start.back() < x.shape.back(); ++start.back()) line.push_back(x[start]);
  return line;
}

void set_line(Tensor& x, Index start, const Line& line) {
  start.push_back(0);
  for (const double element : line) {
    x[start] = element;
    ++start.back();
  }
}

double logistic(double x) { return 1 / (1 + std::exp(-x)); }

/// Each sample has `rows` rows. The activation is tanh, or with `is_gated` x times its sigmoid.
Row perceptron_row(const std::string& name, std::int64_t rows, const std::vector<std::int64_t>& widths, bool is_gated) {
  std::vector<Shape> inputs{{n, rows, widths[0]}};
  for (std::size_t i = 1; i < widths.size(); ++i)
    inputs.insert(inputs.end(), {{widths[i], widths[i - 1]}, {widths[i]}});
  const auto build = [=](const Values& x) {
    Value h = ops::reshape(x[0], {n * rows, widths[0]});
    for (std::size_t i = 1; i < x.size(); i += 2) {
      if (i > 1) h = is_gated ? h * ops::apply(Function::sigmoid, h) : ops::apply(Function::tanh, h);
      h = layer_of(h, x[i]) + x[i + 1];
    }
    return ops::reshape(h, {n, rows, widths.back()});
  };
  const auto expected = [=](const Tensors& x) {
    Tensor y({x[0].shape[0], rows, widths.back()});
    reference::for_each_index({y.shape[0], rows}, [&](const Index& row) {
      Line h = line_at(x[0], row);
      for (std::size_t i = 1; i < x.size(); i += 2) {
        for (double& one : h) one = i == 1 ? one : is_gated ? one * logistic(one) : std::tanh(one);
        h = layer_of(h, x[i]);
        for (std::size_t k = 0; k < h.size(); ++k) h[k] += line_at(x[i + 1], {})[k];
      }
      set_line(y, row, h);
    });
    return y;
  };
  return {name, inputs, build, expected};
}

/// The hidden layer's first five units gate its last five, and the input joins them for the second layer. Each row of
/// the result has a factor of its own.
Row branching_row() {
  constexpr Extent rows = n;
  const auto build = [=](const Values& x) {
    const Value first = ops::reshape(x[0], {rows * 23, 7});
    const Value h = layer_of(first, x[1]);
    const Value gated = ops::apply(Function::sigmoid, ops::slice(h, 1, {0, 5})) * ops::slice(h, 1, {6, 11});
    const Value y = ops::reshape(layer_of(ops::concatenate({gated, first}, 1), x[2]) + first, {rows, 23, 7});
    return y * ops::broadcast(x[3], 2, {7});
  };
  const auto expected = [](const Tensors& x) {
    Tensor y(x[0].shape);
    reference::for_each_index(x[3].shape, [&](const Index& row) {
      const Line first = line_at(x[0], row);
      const Line h = layer_of(first, x[1]);
      Line both;
      for (std::size_t k = 0; k < 5; ++k) both.push_back(logistic(h[k]) * h[6 + k]);
      both.insert(both.end(), first.begin(), first.end());
      Line last = layer_of(both, x[2]);
      for (std::size_t k = 0; k < last.size(); ++k) last[k] = (last[k] + first[k]) * x[3][row];
      set_line(y, row, last);
    });
    return y;
  };
  return {"branching", {{n, 23, 7}, {11, 7}, {7, 12}, {n, 23}}, build, expected};
}

/// An LSTM, whose inputs are the terms of its gates, its first state and its weights. Each sample has five rows.
Row lstm_row(const std::string& name, std::int64_t units, bool is_reversed) {
  constexpr std::int64_t steps = 4;
  constexpr std::int64_t rows = 5;
  const auto build = [=](const Values& x) {
    Loop loop(x[0].builder(), steps, is_reversed);
    const Value first = ops::reshape(x[1], {n * rows, units});
    const Value h = loop.carry(first);
    const Value c = loop.carry(ops::zeros_like(first));
    const Value sums =
        loop.entry_of(ops::move_axis(ops::reshape(x[0], {n * rows, steps, 4 * units}), 1, 0)) + layer_of(h, x[2]);
    const auto gate = [&](std::int64_t which) {
      return ops::apply(which == 3 ? Function::tanh : Function::sigmoid,
                        ops::slice(sums, 1, {which * units, (which + 1) * units}));
    };
    const Value next_c = gate(2) * c + gate(0) * gate(3);
    const Value next_h = gate(1) * ops::apply(Function::tanh, next_c);
    return ops::reshape(ops::move_axis(loop.finish({next_h, next_c}, {next_h}).stacked[0], 0, 1),
                        {n, rows, steps, units});
  };
  const auto expected = [=](const Tensors& x) {
    Tensor y({x[0].shape[0], rows, steps, units});
    reference::for_each_index({y.shape[0], rows}, [&](const Index& row) {
      Line h = line_at(x[1], row);
      Line c(h.size());
      for (std::int64_t step = 0; step < steps; ++step) {
        const Index entry{row[0], row[1], is_reversed ? steps - 1 - step : step};
        const Line terms = line_at(x[0], entry);
        const Line sums = layer_of(h, x[2]);
        for (std::size_t k = 0; k < h.size(); ++k) {
          const auto gate = [&](std::size_t which) { return terms[which * h.size() + k] + sums[which * h.size() + k]; };
          c[k] = logistic(gate(2)) * c[k] + logistic(gate(0)) * std::tanh(gate(3));
          h[k] = logistic(gate(1)) * std::tanh(c[k]);
        }
        set_line(y, entry, h);
      }
    });
    return y;
  };
  return {name, {{n, rows, steps, 4 * units}, {n, rows, units}, {4 * units, units}}, build, expected};
}

}  // namespace

std::vector<Row> chain_rows() {
  return {perceptron_row("odd_widths", 37, {5, 18, 7, 3}, false),
          perceptron_row("whole_quads", 200, {12, 48, 48, 8}, true), perceptron_row("widest", 11, {256, 250, 1}, false),
          branching_row()};
}

std::vector<Row> cell_rows() { return {lstm_row("lstm", 24, false), lstm_row("reversed_lstm_of_odd_width", 7, true)}; }

}  // namespace neurtran::test
