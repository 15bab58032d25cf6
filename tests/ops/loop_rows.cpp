#include <cmath>

#include "control/loop.hpp"
#include "ops/convolution.hpp"
#include "ops/elementwise.hpp"
#include "ops/operator_table.hpp"
#include "ops/shaping.hpp"

namespace neurtran::test {
namespace {

/// h = tanh(x[t] + h W^T / 4), from a given first h. A limit of 0 bytes makes its derivatives recompute.
Row recurrence_row(const std::string& name, std::int64_t steps, bool is_reversed, std::int64_t most_kept_bytes) {
  constexpr std::int64_t width = 5;
  const auto build = [=](const Values& x) {
    Loop loop(x[0].builder(), steps, is_reversed, most_kept_bytes);
    const Value term = loop.entry_of(ops::move_axis(x[0], 1, 0));
    const Value h = ops::apply(Function::tanh, term + ops::convolve(loop.carry(x[1]), x[2] / 4, {}));
    return ops::move_axis(loop.finish({h}, {h}).stacked[0], 0, 1);
  };
  const auto expected = [=](const Tensors& x) {
    Tensor y(x[0].shape);
    for (std::int64_t step = 0; step < steps; ++step) {
      const std::int64_t t = is_reversed ? steps - 1 - step : step;
      reference::for_each_index(x[1].shape, [&](const Index& at) {
        double sum = x[0][{at[0], t, at[1]}];
        for (std::int64_t k = 0; k < width; ++k)
          sum += x[2][{at[1], k}] / 4 * (step == 0 ? x[1][{at[0], k}] : y[{at[0], is_reversed ? t + 1 : t - 1, k}]);
        y[{at[0], t, at[1]}] = std::tanh(sum);
      });
    }
    return y;
  };
  return {name, {{n, steps, width}, {n, width}, {width, width}}, build, expected};
}

/// It has no sequence, and its three carries pass their values round, so a tangent reaches the last one late.
Row rollout_row() {
  constexpr std::int64_t steps = 6;
  const auto build = [](const Values& x) {
    Loop loop(x[0].builder(), steps);
    const Value zeros = ops::zeros_like(x[0]);
    const Values c{loop.carry(x[0]), loop.carry(zeros), loop.carry(zeros)};
    const Values last = loop.finish({ops::apply(Function::sin, c[2] + c[0] * x[1]), c[0], c[1]}, {}).last;
    return last[0] + 2 * last[2];
  };
  const auto expected = [](const Tensors& x) {
    return reference::zip(x[0], x[1], [](double first, double factor) {
      std::array<double, 3> c{first, 0, 0};
      for (std::int64_t step = 0; step < steps; ++step) c = {std::sin(c[2] + c[0] * factor), c[0], c[1]};
      return c[0] + 2 * c[2];
    });
  };
  return {"rollout", {{n, 19}, {n, 19}}, build, expected};
}

/// The inner loop reads an entry of the outer one, and a value from outside both.
Row nested_row() {
  const auto build = [](const Values& x) {
    Builder& builder = x[0].builder();
    Loop outer(builder, 3);
    const Value entry = outer.entry_of(ops::move_axis(x[0], 1, 0));
    const Value before = outer.carry(ops::zeros_like(entry));
    Loop inner(builder, 2);
    const Value after = inner.finish({ops::apply(Function::sigmoid, inner.carry(before) * x[1] + entry)}, {}).last[0];
    return outer.finish({after}, {}).last[0];
  };
  const auto expected = [](const Tensors& x) {
    Tensor y({x[0].shape[0], 7});
    reference::for_each_index(y.shape, [&](const Index& at) {
      for (std::int64_t step = 0; step < 6; ++step)
        y[at] = 1 / (1 + std::exp(-(y[at] * x[1][{at[1]}] + x[0][{at[0], step / 2, at[1]}])));
    });
    return y;
  };
  return {"nested", {{n, 3, 7}, {7}}, build, expected};
}

/// The integers go 3, 10, 5, 16, 8, 4, 2 and 1, by Collatz's rule, and each scales a step.
Row while_row() {
  const auto build = [](const Values& x) {
    const auto whole = [&](double number) { return ops::constant(x[0].builder(), DataType::int64, number); };
    Loop loop(x[0].builder());
    loop.carry(whole(1));
    const Value count = loop.carry(whole(3));
    const Value next = ops::select(ops::apply(Function::remainder, count, whole(2)), 3 * count + 1, count / 2);
    const Value h = ops::apply(Function::sin, loop.carry(x[0]) + x[1] / ops::cast(count, x[0].type()));
    return loop.repeat_while({ops::apply(Function::less, whole(1), next), next, h})[2];
  };
  const auto expected = [](const Tensors& x) {
    return reference::zip(x[0], x[1], [](double h, double term) {
      for (const double count : {3, 10, 5, 16, 8, 4, 2}) h = std::sin(h + term / count);
      return h;
    });
  };
  return {"while", {{n, 19}, {n, 19}}, build, expected};
}

}  // namespace

std::vector<Row> loop_rows() {
  constexpr std::int64_t plenty = 1 << 30;
  return {recurrence_row("forward", 4, false, plenty),
          recurrence_row("reversed", 3, true, plenty),
          recurrence_row("one_step", 1, false, plenty),
          recurrence_row("recomputed", 16, false, 0),
          recurrence_row("recomputed_with_one_step_over", 17, false, 0),
          recurrence_row("recomputed_reversed", 23, true, 0),
          rollout_row(),
          nested_row(),
          while_row()};
}

}  // namespace neurtran::test
