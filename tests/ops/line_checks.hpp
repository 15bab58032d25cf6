// What the table's rows cannot check of sorts and scatters, for the CPU and for a device.
#pragma once

#include "ops/line_rows.hpp"
#include "support/graphs.hpp"

namespace neurtran::test {

/// With many ties, and for reals also with both zeros, the infinities and NaNs of both signs.
inline void expect_stable_sorts(DataType type, const Index& shape, const Target& target = {}) {
  Random random(5);
  const Line special = is_real(type) ? Line{nan, -nan, inf, -inf, 0.0, -0.0, 0x1p-140} : Line{-0x1p63, 0x1p62};
  const Tensor x = reference::map(random.tensor(shape), [&](double value) {
    return random.one_in(20) ? special[random.between(0, std::ssize(special) - 1)] : std::round(8 * value);
  });
  for (const bool is_descending : {false, true}) {
    for (const std::int64_t count : {std::int64_t{1}, std::min<std::int64_t>(3, shape[1]), shape[1]}) {
      Builder builder;
      const Value input = builder.input({type, {n, shape[1], shape[2]}});
      const Graph graph = builder.finish({input}, {ops::argsort(input, 1, is_descending, count)});
      const Tensor expected =
          by_lines({x}, 1, count, [&](const auto& lines) { return plain_argsort(lines[0], is_descending); });
      EXPECT_EQ(run(graph, {x}, shape[0], target)[0].values, expected.values) << count << " " << is_descending;
    }
  }
}

inline void expect_checked_integer_scatters(const Target& target = {}) {
  Builder builder;
  const Value x = builder.input({int64, {n, 3}});
  const Value indices = builder.input({int64, {n, 3}});
  const Values results{ops::scatter_add_elements(x, 1, indices, 3), ops::scatter_max_elements(x, 1, indices, 3),
                       ops::gather_elements(x, 1, indices)};
  const Tensor numbers({2, 3}, {-5, -7, 2, 1, 4, 9});
  const Tensors y =
      run(builder.finish({x, indices}, results), {numbers, Tensor({2, 3}, {0, 0, -1, 1, -2, 1})}, 2, target);
  EXPECT_EQ(y[0].values, (Line{-12, 0, 2, 0, 14, 0}));
  EXPECT_EQ(y[1].values, (Line{-5, 0, 2, 0, 9, 0}));
  EXPECT_EQ(y[2].values, (Line{-5, -5, 2, 4, 4, 4}));
  // The wrong index would name a position of the next sample.
  for (const Value result : results) {
    EXPECT_TRUE(fails(
        [&] { run(builder.finish({x, indices}, {result}), {numbers, Tensor({2, 3}, {0, 3, 0, 0, 0, 0})}, 2, target); },
        bad_argument, {"index 3", "extent 3"}));
  }
}

inline void expect_transforms(const Shape& shape, std::size_t axis, DataType type, const Target& target = {}) {
  constexpr std::int64_t samples = 2;
  Random random(7);
  for (const Row& row : fourier_rows(text_of(shape[axis]), shape, axis, shape[axis].factor % 3 == 0)) {
    Builder builder;
    Values inputs;
    Tensors x;
    for (const Shape& each : row.inputs) {
      inputs.push_back(builder.input({type, each}));
      x.push_back(random.tensor(extents_at(each, samples)));
    }
    const Tensor y = run(builder.finish(inputs, {row.build(inputs)}), x, samples, target)[0];
    EXPECT_TRUE(is_close(y, row.expected(x), tolerance(type) / 2)) << row.name;
  }
}

}  // namespace neurtran::test
