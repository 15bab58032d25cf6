#include <cmath>

#include "control/composite.hpp"
#include "nn/layers/attention.hpp"
#include "ops/elementwise.hpp"
#include "ops/operator_table.hpp"
#include "ops/shaping.hpp"

namespace neurtran::test {
namespace {

/// One that does not center has no bias either.
Row normalization_row(std::int64_t width, bool centers) {
  constexpr double epsilon = 0.125;
  const auto define = [=](const Values& x) {
    const auto mean = [&](Value terms) {
      return ops::broadcast(ops::sum(terms, 2, 3), 2, {width}) / static_cast<double>(width);
    };
    const Value centered = centers ? x[0] - mean(x[0]) : x[0];
    const Value scaled = centered / ops::apply(Function::sqrt, mean(centered * centered) + epsilon) * x[1];
    return Values{centers ? scaled + x[2] : scaled};
  };
  const auto expected = [=](const Tensors& x) {
    Tensor y(x[0].shape);
    reference::for_each_index({y.shape[0], y.shape[1]}, [&](const Index& row) {
      const auto at = [&](std::int64_t i) { return Index{row[0], row[1], i}; };
      double mean = 0;
      double square = 0;
      for (std::int64_t i = 0; i < width && centers; ++i) mean += x[0][at(i)] / static_cast<double>(width);
      for (std::int64_t i = 0; i < width; ++i) square += std::pow(x[0][at(i)] - mean, 2) / static_cast<double>(width);
      for (std::int64_t i = 0; i < width; ++i)
        y[at(i)] = (x[0][at(i)] - mean) / std::sqrt(square + epsilon) * x[1][{i}] + (centers ? x[2][{i}] : 0);
    });
    return y;
  };
  const std::string name = centers ? "LayerNormalization" : "RMSNormalization";
  const Extent rows = width < 10 ? 200 : 1;  // So many that the weights' cotangents go through several blocks.
  const auto build = [=](const Values& x) {
    return ops::composite({name, {{"epsilon", epsilon}}}, x, define, Shape{n, rows, 2})[0];
  };
  std::vector<Shape> inputs{{n, rows, width}, {width}, {width}};
  inputs.resize(centers ? 3 : 2);
  return {name + "_" + std::to_string(width), inputs, build, expected};
}

/// The inputs are the queries, keys and values, and perhaps a mask. Those from `first_steady` on have no derivative,
/// which their floor sees to.
Row attention_row(const std::string& name, const std::vector<Shape>& inputs, bool is_causal = false,
                  std::size_t first_steady = 3) {
  const auto build = [=](Values x) {
    for (std::size_t i = first_steady; i < x.size(); ++i) x[i] = ops::apply(Function::floor, x[i]);
    return Attention{x[0] / 4, x[1], x[2], x.size() > 3 ? x[3] : Value(), is_causal}.fused();
  };
  const auto expected = [=](Tensors x) {
    for (std::size_t i = first_steady; i < x.size(); ++i)
      x[i] = reference::map(x[i], [](double value) { return std::floor(value); });
    Tensor scores = reference::matmul(x[0], reference::permute(x[1], {0, 1, 3, 2}));
    reference::for_each_index(scores.shape, [&](const Index& at) {
      Index in_mask = at;
      for (std::size_t axis = 0; axis < 4 && x.size() > 3; ++axis) in_mask[axis] %= x[3].shape[axis];
      scores[at] = is_causal && at[3] > at[2] ? -500 : scores[at] / 4 + (x.size() > 3 ? x[3][in_mask] : 0);
    });
    return reference::matmul(reference::softmax(scores, 3, false), x[2]);
  };
  return {"attention_" + name, inputs, build, expected};
}

}  // namespace

std::vector<Row> composite_rows() {
  const Shape queries{n, 2, 19, 3};
  const Shape keys{n, 2, 7, 3};
  const Shape values{n, 2, 7, 5};
  return {normalization_row(3, true),
          normalization_row(77, true),
          normalization_row(530, false),
          attention_row("small", {queries, keys, values}),
          attention_row("one_query_of_great_depth", {{n, 1, 1, 75}, {n, 1, 3, 75}, {n, 1, 3, 77}}),
          attention_row("long", {{1, 1, 515, 2}, {1, 1, 75, 2}, {1, 1, 75, 1}}),
          attention_row("causal", {{1, 1, 150, 2}, {1, 1, 140, 2}, {1, 1, 140, 2}}, true),
          attention_row("by_the_queries_alone", {queries, keys, values}, false, 1),
          attention_row("with_a_mask_for_each_head", {queries, keys, values, {1, 2, 19, 7}}),
          attention_row("with_a_mask_of_each_samples_keys", {queries, keys, values, {n, 1, 1, 7}}),
          attention_row("with_a_mask_that_trains", {queries, keys, values, {1, 1, 19, 7}}, false, 4)};
}

std::vector<Row> attention_rows() {
  return {attention_row("of_a_column", {{n, 2, 60, 24}, {n, 2, 60, 24}, {n, 2, 60, 24}}),
          attention_row("in_several_blocks", {{1, 2, 203, 8}, {1, 2, 150, 8}, {1, 2, 150, 14}, {1, 2, 203, 150}}),
          attention_row("causal_in_several_blocks", {{1, 1, 150, 32}, {1, 1, 270, 32}, {1, 1, 270, 4}}, true),
          attention_row("of_a_field", {{1, 1, 530, 20}, {1, 1, 520, 20}, {1, 1, 520, 16}}),
          attention_row("of_deep_tokens", {{n, 1, 9, 75}, {n, 1, 37, 75}, {n, 1, 37, 100}})};
}

}  // namespace neurtran::test
