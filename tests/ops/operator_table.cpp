// A new operator gets a row here. Every extent of a row differs, and few are a multiple of a vector.
#include "ops/operator_table.hpp"

#include <cmath>
#include <numeric>

#include "nn/build/evaluator.hpp"
#include "ops/convolution.hpp"
#include "ops/elementwise.hpp"
#include "ops/indexing.hpp"
#include "ops/line_rows.hpp"
#include "ops/matmul.hpp"
#include "ops/pooling.hpp"
#include "ops/shaping.hpp"
#include "ops/softmax.hpp"

namespace neurtran::test {
namespace {

using Rows = std::vector<Row>;

double rectified(double x) { return x > 0 ? x : 0; }

void add_elementwise(Rows& rows) {
  const auto unary = [&](const std::string& name, Function function, double (*plain)(double), double least) {
    rows.push_back({name,
                    {{n, 7, 23}},
                    [=](const Values& x) { return ops::apply(function, x[0]); },
                    [=](const Tensors& x) { return reference::map(x[0], plain); },
                    least});
  };
  unary("negate", Function::negate, [](double x) { return -x; }, -2);
  unary("sqrt", Function::sqrt, [](double x) { return std::sqrt(x); }, 0.5);
  unary("exp", Function::exp, [](double x) { return std::exp(x); }, -2);
  unary("relu", Function::relu, rectified, -2);
  unary("tanh", Function::tanh, [](double x) { return std::tanh(x); }, -2);
  unary("sigmoid", Function::sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }, -2);
  unary("abs", Function::abs, [](double x) { return std::abs(x); }, -2);
  unary("expm1", Function::expm1, [](double x) { return std::expm1(x); }, -2);
  unary("log", Function::log, [](double x) { return std::log(x); }, 0.5);
  unary("log1p", Function::log1p, [](double x) { return std::log1p(x); }, -0.5);
  unary("erf", Function::erf, [](double x) { return std::erf(x); }, -2);
  unary("sin", Function::sin, [](double x) { return std::sin(x); }, -2);
  unary("cos", Function::cos, [](double x) { return std::cos(x); }, -2);
  unary("softplus", Function::softplus, [](double x) { return std::log(1 + std::exp(x)); }, -2);
  unary("sign", Function::sign, [](double x) { return x > 0 ? 1.0 : -1.0; }, -2);
  unary("floor", Function::floor, [](double x) { return std::floor(x); }, -2);

  for (const double exponent : {-1.0, 0.5, 2.0, 2.7, 5.0}) {
    for (const Function function : {Function::power, Function::odd_power}) {
      const double sign = function == Function::power ? 1 : -1;
      rows.push_back({(sign > 0 ? "power_" : "odd_power_") + std::to_string(rows.size()),
                      {{n, 7, 23}},
                      [=](const Values& x) {
                        return ops::apply(function, -x[0], ops::constant(x[0].builder(), x[0].type(), exponent));
                      },
                      [=](const Tensors& x) {
                        return reference::map(x[0], [=](double a) { return sign * std::pow(a, exponent); });
                      },
                      0.5});
    }
  }

  const auto binary = [&](const std::string& name, Function function, double (*plain)(double, double),
                          const Shape& second, double least) {
    rows.push_back({name,
                    {{n, 7, 23}, second},
                    [=](const Values& x) { return ops::apply(function, x[0], x[1]); },
                    [=](const Tensors& x) { return reference::zip(x[0], x[1], plain); },
                    least});
  };
  const auto plus = [](double a, double b) { return a + b; };
  const auto times = [](double a, double b) { return a * b; };
  binary("add", Function::add, plus, {n, 7, 23}, -2);
  binary("add_row", Function::add, plus, {23}, -2);
  binary("subtract_column", Function::subtract, [](double a, double b) { return a - b; }, {7, 1}, -2);
  binary("multiply", Function::multiply, times, {n, 7, 23}, -2);
  binary("multiply_scalar", Function::multiply, times, {}, -2);
  binary("divide", Function::divide, [](double a, double b) { return a / b; }, {n, 1, 23}, 0.5);
  binary("gate", Function::gate, [](double a, double b) { return b > 0 ? a : 0; }, {n, 7, 23}, -2);
  binary("multiply_planes", Function::multiply, times, {n, 1, 1}, -2);
  binary("general_power", Function::general_power, [](double a, double b) { return std::pow(a, b); }, {7, 23}, 0.5);
  binary("remainder", Function::remainder, [](double a, double b) { return std::fmod(a, b); }, {23}, 0.5);
  binary("atan2", Function::atan2, [](double a, double b) { return std::atan2(a, b); }, {n, 7, 23}, -2);
  binary("minimum", Function::minimum, [](double a, double b) { return std::fmin(a, b); }, {n, 7, 1}, -2);
  binary("maximum", Function::maximum, [](double a, double b) { return std::fmax(a, b); }, {n, 7, 23}, -2);

  rows.push_back(
      {"select",
       {{n, 7, 23}, {23}},
       [](const Values& x) { return ops::select(ops::apply(Function::less, x[0], x[1]), 3 / (x[0] + 4), x[1]); },
       [](const Tensors& x) {
         return reference::zip(x[0], x[1], [](double a, double b) { return a < b ? 3 / (a + 4) : b; });
       }});
  rows.push_back(
      {"detached_sign",
       {{n, 7, 23}},
       [](const Values& x) { return x[0] * ops::apply(Function::detach, x[0] / ops::apply(Function::abs, x[0])); },
       [](const Tensors& x) { return reference::map(x[0], [](double a) { return std::abs(a); }); }});
  rows.push_back({"many_broadcasts",
                  {{n, 5, 9, 2, 4}, {4}, {5, 1, 2, 1}, {n, 1, 9, 1, 4}, {2, 4}},
                  [](const Values& x) { return (x[0] - x[1]) * x[2] + x[3] - x[4]; },
                  [=](const Tensors& x) {
                    using reference::zip;
                    return zip(zip(zip(zip(x[0], x[1], std::minus()), x[2], times), x[3], plus), x[4], std::minus());
                  }});

  constexpr int links = 12;  // More than one fused program holds.
  rows.push_back({"long_chain",
                  {{n, 300}},
                  [](const Values& x) {
                    Value y = x[0];
                    for (int i = 0; i < links; ++i) y = 0.5 * y + ops::apply(Function::tanh, (i + 2.0) / links * x[0]);
                    return y;
                  },
                  [](const Tensors& x) {
                    return reference::map(x[0], [](double value) {
                      double y = value;
                      for (int i = 0; i < links; ++i) y = 0.5 * y + std::tanh((i + 2.0) / links * value);
                      return y;
                    });
                  }});
}

void add_shaping(Rows& rows) {
  rows.push_back({"reshape",
                  {{n, 4, 6}},
                  [](const Values& x) { return ops::reshape(x[0], {n * 2, 12}); },
                  [](const Tensors& x) { return Tensor({x[0].shape[0] * 2, 12}, x[0].values); }});
  const auto permute = [&](const std::string& name, const Shape& shape, const std::vector<std::size_t>& order) {
    rows.push_back({name,
                    {shape},
                    [=](const Values& x) { return ops::permute(x[0], {order.begin(), order.end()}); },
                    [=](const Tensors& x) { return reference::permute(x[0], order); }});
  };
  permute("permute_matrix", {37, 22}, {1, 0});
  permute("permute_to_channels_last", {n, 19, 5, 7}, {0, 2, 3, 1});
  permute("permute_outer_axes", {n, 2, 5, 9}, {2, 0, 1, 3});
  permute("permute_reversed", {n, 6, 1, 5, 2}, {4, 3, 2, 1, 0});
  permute("permute_moving_nothing", {n, 1, 5, 7}, {0, 2, 3, 1});

  const auto sum = [&](const std::string& name, const Shape& shape, std::size_t first, std::size_t last) {
    rows.push_back({name,
                    {shape},
                    [=](const Values& x) { return ops::sum(x[0], first, last); },
                    [=](const Tensors& x) { return reference::sum(x[0], first, last); },
                    0});
  };
  sum("sum_last", {n, 5, 21}, 2, 3);
  sum("sum_long_last", {n, 1237}, 1, 2);
  sum("sum_middle", {n, 41, 19}, 1, 2);
  sum("sum_wide", {n, 11, 531}, 1, 2);
  sum("sum_leading", {n, 53, 18}, 0, 2);
  sum("sum_before_samples", {41, n}, 0, 1);
  sum("sum_all", {n, 29, 2}, 0, 3);
}

void add_indexing(Rows& rows) {
  const auto slice = [&](const std::string& name, const Shape& shape, std::size_t axis, Range range) {
    Index taken(static_cast<std::size_t>(range.size()));
    std::iota(taken.begin(), taken.end(), range.begin);
    rows.push_back({name,
                    {shape},
                    [=](const Values& x) { return ops::slice(x[0], axis, range); },
                    [=](const Tensors& x) { return reference::take(x[0], axis, taken); }});
  };
  slice("slice_middle", {n, 9, 23}, 1, {2, 7});
  slice("slice_one_column", {n, 9, 23}, 2, {22, 23});
  slice("slice_before_samples", {5, n, 23}, 0, {1, 3});

  const auto concatenate = [&](const std::string& name, const std::vector<Shape>& shapes, std::size_t axis) {
    rows.push_back({name, shapes, [=](const Values& x) { return ops::concatenate(x, axis); },
                    [=](const Tensors& x) { return reference::concatenate(x, axis); }});
  };
  concatenate("concatenate_last", {{n, 7, 5}, {n, 7, 1}, {n, 7, 0}, {n, 7, 18}}, 2);
  concatenate("concatenate_before_samples", {{2, n, 19}, {5, n, 19}}, 0);

  constexpr std::int64_t steps = 47;  // More than one kernel joins.
  Index windows;
  for (std::int64_t step = steps; step-- > 0;) windows.insert(windows.end(), {step + 1, step + 2});
  rows.push_back({"overlapping_slices_joined",
                  {{n, steps + 4, 5}},
                  [](const Values& x) {
                    Values parts;
                    for (std::int64_t step = steps; step-- > 0;)
                      parts.push_back(ops::slice(x[0], 1, {step + 1, step + 3}));
                    return ops::concatenate(parts, 1);
                  },
                  [=](const Tensors& x) { return reference::take(x[0], 1, windows); }});

  const auto gather = [&](const std::string& name, const Shape& shape, std::size_t axis, const Tensor& indices) {
    rows.push_back({name,
                    {shape},
                    [=](const Values& x) {
                      const auto array = std::make_shared<Array>(Array::from(view(indices), DataType::int64));
                      return ops::gather(x[0], axis, ops::literal(x[0].builder(), array));
                    },
                    [=](const Tensors& x) { return reference::gather(x[0], axis, indices); }});
  };
  gather("gather_middle", {n, 9, 23}, 1, Tensor({2, 4}, {8, -1, 0, 3, 3, -9, 5, 3}));
  gather("gather_last", {n, 9, 23}, 2, Tensor({5}, {22, 4, 4, -7, 0}));
  gather("gather_before_samples", {5, n, 23}, 0, Tensor({}, {-2}));
  rows.push_back({"scatter_max",
                  {{n, 5, 23}},
                  [](const Values& x) {
                    const std::vector<double> places{2, 0, 2, 3, 2};
                    const Value indices = constant_array(x[0].builder(), {places.data(), {5}}, DataType::int64);
                    return make_node<ops::ScatterMax>({x[0], indices}, std::size_t{1}, Extent{4});
                  },
                  [](const Tensors& x) {
                    Tensor y({x[0].shape[0], 4, 23});
                    reference::for_each_index({x[0].shape[0], 23}, [&](const Index& at) {
                      const auto row = [&](std::int64_t place) { return x[0][{at[0], place, at[1]}]; };
                      y[{at[0], 0, at[1]}] = row(1);
                      y[{at[0], 2, at[1]}] = std::max({row(0), row(2), row(4)});
                      y[{at[0], 3, at[1]}] = row(3);
                    });
                    return y;
                  }});
  rows.push_back({"gather_for_each_sample",
                  {{4, 19}, {n, 7}},
                  [](const Values& x) { return ops::gather(x[0], 0, ops::apply(Function::floor, x[1])); },
                  [](const Tensors& x) {
                    return reference::gather(x[0], 0, reference::map(x[1], [](double a) { return std::floor(a); }));
                  }});
}

void add_matmul(Rows& rows) {
  const auto matmul = [&](const std::string& name, const Shape& a, const Shape& b) {
    rows.push_back({name,
                    {a, b},
                    [](const Values& x) { return ops::matmul(x[0], x[1]); },
                    [](const Tensors& x) { return reference::matmul(x[0], x[1]); }});
  };
  matmul("matmul_tall", {53, 9}, {9, 37});
  matmul("matmul_wide", {14, 90}, {90, 150});
  matmul("matmul_of_a_row", {n, 1, 5}, {n, 5, 141});
  matmul("matmul_batched", {2, n, 8, 11}, {2, n, 11, 5});
  rows.push_back({"matmul_of_repeated_matrices",
                  {{7, 11}, {n, 3, 11, 9}, {3, 9, 5}},
                  [](const Values& x) {
                    return ops::matmul(ops::matmul(ops::broadcast(x[0], 0, {n, 3}), x[1]),
                                       ops::broadcast(x[2], 0, {n}));
                  },
                  [](const Tensors& x) {
                    const auto repeated = [&](const Tensor& a, std::int64_t height, std::int64_t width) {
                      return reference::zip(Tensor({x[1].shape[0], 3, height, width}), a, std::plus());
                    };
                    return reference::matmul(reference::matmul(repeated(x[0], 7, 11), x[1]), repeated(x[2], 9, 5));
                  }});
}

void add_softmax(Rows& rows) {
  for (const bool logarithm : {false, true}) {
    for (const std::size_t axis : {1U, 2U}) {
      rows.push_back(
          {std::string(logarithm ? "log_softmax" : "softmax") + (axis == 1 ? "_channels_first" : "_channels_last"),
           {{n, 5, 19}},
           [=](const Values& x) { return ops::softmax(x[0], axis, logarithm); },
           [=](const Tensors& x) { return reference::softmax(x[0], axis, logarithm); }});
    }
  }
}

/// A window on a field with a number of channels.
struct Setting {
  std::string name;
  Shape field;
  Extent channels;
  reference::Window window;

  [[nodiscard]] Shape shape(bool last) const {
    return last ? join(join({n}, field), {channels}) : join({n, channels}, field);
  }

  [[nodiscard]] Placement placement() const {
    Window own{.ceil_mode = window.ceil_mode};
    Index adaptive;
    for (const reference::Axis& axis : window.axes) {
      const Edge edge = axis.edge == "periodic"    ? Edge::periodic
                        : axis.edge == "reflect"   ? Edge::reflect
                        : axis.edge == "replicate" ? Edge::replicate
                                                   : Edge::none;
      own.axes.push_back({axis.kernel, axis.stride, axis.dilation, axis.before, axis.after, edge});
      if (axis.adaptive_windows > 0) adaptive.push_back(axis.adaptive_windows);
    }
    return adaptive.empty() ? place(own, field, 0) : place_adaptive(adaptive, field, 0);
  }
};

void add_pooling(Rows& rows) {
  const std::vector<Setting> settings{
      {"1d", {45}, 5, {{{3, 2, 1, 1, 1}}}},
      {"2d", {6, 38}, 18, {{{2, 2}, {2, 2}}}},
      {"2d_overlapping", {7, 19}, 9, {{{3, 1, 1, 1, 1}, {3, 1, 1, 1, 1}}, false, true}},
      {"2d_ceil", {8, 36}, 2, {{{3, 2}, {3, 2}}, true}},
      {"3d_dilated", {5, 6, 29}, 4, {{{2, 1, 2, 1, 0}, {3, 2, 1, 0, 2}, {2, 3, 2, 1, 1}}, true, true}},
      {"global", {17, 16}, 10, {{{17}, {16}}}},
      {"3d_edges",
       {4, 5, 21},
       6,
       {{{3, 1, 1, 2, 1, "replicate"}, {2, 2, 2, 2, 2, "reflect"}, {4, 2, 1, 1, 3, "periodic"}}, true}},
      {"2d_adaptive", {5, 23}, 9, {{{.adaptive_windows = 7}, {.adaptive_windows = 6}}}},
      {"2d_undivided", {7, 19}, 2, {{{3, 2, 1, 1, 1}, {3, 2, 1, 1, 1}}, false, false, true}},
  };
  for (const Setting& setting : settings) {
    for (const bool is_max : {true, false}) {
      for (const std::size_t first : {2U, 1U}) {
        const PoolingRule rule{is_max                  ? PoolMode::max
                               : setting.window.is_sum ? PoolMode::sum
                                                       : PoolMode::average,
                               setting.window.count_padding, setting.placement()};
        rows.push_back(
            {(is_max ? "max_pool_" : "average_pool_") + setting.name +
                 (first == 1 ? "_channels_last" : "_channels_first"),
             {setting.shape(first == 1)},
             [=](const Values& x) { return ops::pool(x[0], rule, first); },
             [=](const Tensors& x) { return reference::pool(x[0], setting.window, first, is_max).value().output; },
             0});
      }
    }
  }
}

/// Relu(convolution + bias), which the plan fuses, or the convolution alone.
Row convolution_row(const Setting& setting, Extent outputs, bool last, bool fused) {
  const std::size_t rank = setting.field.size() + 2;
  Shape weights{outputs, setting.channels};
  for (const reference::Axis& axis : setting.window.axes) weights.emplace_back(axis.kernel);
  std::vector<std::size_t> to_first{0, rank - 1};
  std::vector<std::size_t> to_last{0};
  for (std::size_t axis = 1; axis + 1 < rank; ++axis) {
    to_first.push_back(axis);
    to_last.push_back(axis + 1);
  }
  to_last.push_back(1);
  const std::size_t channels = last ? rank - 1 : 1;
  Row row{setting.name + (last ? "_channels_last" : "_channels_first") + (fused ? "_bias_relu" : ""),
          {setting.shape(last), weights},
          [=](const Values& x) {
            const Value y = ops::convolve(ops::move_axis(x[0], channels, rank - 1), x[1], setting.placement());
            return ops::move_axis(fused ? ops::apply(Function::relu, y + x[2]) : y, rank - 1, channels);
          },
          [=](const Tensors& x) {
            Tensor y = reference::permute(
                reference::convolve(last ? reference::permute(x[0], to_first) : x[0], x[1], setting.window), to_last);
            if (fused) y = reference::zip(y, x[2], [](double a, double b) { return rectified(a + b); });
            return last ? y : reference::permute(y, to_first);
          }};
  if (fused) row.inputs.push_back({outputs});
  return row;
}

/// Every third cell is masked, and so are the first two rows, which leaves some windows empty.
Tensor cell_weights(const Index& shape) {
  Tensor weights(shape);
  for (std::size_t i = 0; i < weights.values.size(); ++i)
    weights.values[i] = i % 3 == 1 || i < 38 ? 0 : static_cast<double>(1 + i % 5) / 4;
  return weights;
}

Value weighted_pool(Value x, const PlacedPooling& pooling, const reference::Window& window) {
  if (!window.weights) return ops::pool(x, pooling.rule, pooling.first_axis);
  const auto weights = std::make_shared<Array>(x.type(), window.weights->shape);
  copy(view(*window.weights), weights->view());
  return make_node<ops::Pool>({x, ops::literal(x.builder(), weights)}, pooling, PoolPass::forward, window.fill);
}

void add_powers_and_weights(Rows& rows) {
  struct Kind {
    std::string name;
    PoolMode mode;
    double power;
  };
  const Setting setting{"", {7, 19}, 5, {{{3, 2, 1, 1, 1}, {3, 1, 1, 1, 1, "periodic"}}}};
  for (const Kind& kind :
       {Kind{"max", PoolMode::max, 0}, Kind{"average", PoolMode::average, 0}, Kind{"sum", PoolMode::sum, 0},
        Kind{"rms", PoolMode::average, 2}, Kind{"l1", PoolMode::sum, 1}, Kind{"lp", PoolMode::sum, 3.5}}) {
    for (const std::size_t first : {0U, 1U, 2U}) {  // 0 stands for no weights, channels first.
      if (first == 0 && kind.power == 0) continue;
      reference::Window window = setting.window;
      window.is_sum = kind.mode == PoolMode::sum;
      window.power = kind.power;
      window.fill = 1.5;
      if (first > 0) window.weights = cell_weights(first == 1 ? Index{1, 7, 19, 1} : Index{1, 1, 7, 19});
      const PlacedPooling pooling{{kind.mode, false, setting.placement(), kind.power}, first == 1 ? 1U : 2U};
      rows.push_back(
          {kind.name + std::array{"_pool", "_pool_weighted_channels_last", "_pool_weighted_channels_first"}[first],
           {setting.shape(first == 1)},
           [=](const Values& x) { return weighted_pool(x[0], pooling, window); },
           [=](const Tensors& x) {
             return reference::pool(x[0], window, pooling.first_axis, kind.mode == PoolMode::max).value().output;
           }});
    }
  }
}

/// The windows overlap, so some positions come twice.
void add_unpooling(Rows& rows) {
  const Setting setting{"", {7, 19}, 5, {{{3, 2}, {3, 2}}}};
  rows.push_back({"unpool",
                  {setting.shape(false), {n, 5, 3, 9}},
                  [=](const Values& x) {
                    const Value maxima = ops::pool(x[0], {PoolMode::max, false, setting.placement()}, 2);
                    return make_node<ops::Unpool>({x[1], ops::positions_of(maxima)}, x[0].shape(), false);
                  },
                  [=](const Tensors& x) {
                    Tensor y(x[0].shape);
                    const Index places = reference::pool(x[0], setting.window, 2, true).value().places;
                    for (std::size_t i = 0; i < places.size(); ++i)
                      y.values[static_cast<std::size_t>(places[i])] = x[1].values[i];
                    return y;
                  }});
}

void add_convolution(Rows& rows) {
  const std::vector<std::pair<Setting, Extent>> settings{
      {{"dense", {}, 37, {}}, 150},
      {{"dense_to_one", {}, 70, {}}, 1},
      {{"convolution_1d", {41}, 2, {{{4, 3, 1, 2, 1}}}}, 67},
      {{"convolution_1d_gaps", {23}, 6, {{{2, 5, 2, 4, 5}}}}, 4},
      {{"convolution_2d_same", {9, 14}, 5, {{{3, 1, 1, 1, 1}, {3, 1, 1, 1, 1}}}}, 18},
      {{"convolution_2d_one_channel", {11, 8}, 1, {{{3}, {2}}}}, 16},
      {{"convolution_2d_dilated", {10, 13}, 17, {{{2, 2, 3, 1, 2}, {3, 4, 2, 2, 0}}}}, 7},
      {{"convolution_3d", {4, 7, 6}, 2, {{{2, 1, 1, 1, 0}, {3, 2, 1, 1, 1}, {3, 1, 2, 2, 2}}}}, 9},
  };
  for (const auto& [setting, outputs] : settings) {
    rows.push_back(convolution_row(setting, outputs, true, false));
    rows.push_back(convolution_row(setting, outputs, false, true));
  }
}

}  // namespace

std::vector<Row> operator_table() {
  Rows rows;
  for (const auto add :
       {add_elementwise, add_shaping, add_indexing, add_matmul, add_softmax, add_pooling, add_powers_and_weights,
        add_unpooling, add_convolution, add_fourier, add_sorts, add_element_indexing})
    add(rows);
  return rows;
}

}  // namespace neurtran::test
