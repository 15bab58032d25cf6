#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/gradients.hpp"
#include "support/layer_checks.hpp"

namespace neurtran::test {
namespace {

using reference::Axis;
using reference::for_each_index;

Tensor channels_last(const Tensor& x) {
  std::vector<std::size_t> order(x.shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return reference::permute(x, order);
}

Layer input_for(const Tensor& x) { return input({x.shape.begin() + 1, x.shape.end()}); }

/// `x` and `expected` are channels first.
void check_in_both_layouts(const Layer& layer, const Tensor& x, const Tensor& expected) {
  expect_result({input_for(x), layer}, x, expected);
  check_gradients({input_for(x), layer});
  const Tensor last = channels_last(x);
  expect_result({input_for(last).layout("nhwc"), layer}, last, channels_last(expected));
  check_gradients({input_for(last).layout("nhwc"), layer});
}

Tensor padded(const Tensor& x, const std::vector<Axis>& axes, double fill = 0) {
  Index shape = x.shape;
  for (std::size_t i = 0; i < axes.size(); ++i) shape[i + 2] += axes[i].before + axes[i].after;
  Tensor y(shape);
  for_each_index(shape, [&](const Index& to) {
    Index from = to;
    bool is_inside = true;
    for (std::size_t i = 0; i < axes.size(); ++i) {
      const std::int64_t last = x.shape[i + 2] - 1;
      std::int64_t& cell = from[i + 2] -= axes[i].before;
      if (axes[i].edge == "periodic") cell = (cell + last + 1) % (last + 1);
      if (axes[i].edge == "reflect") cell = last - std::abs(last - std::abs(cell));
      if (axes[i].edge == "replicate") cell = std::clamp<std::int64_t>(cell, 0, last);
      is_inside = is_inside && cell >= 0 && cell <= last;
    }
    y[to] = is_inside ? x[from] : fill;
  });
  return y;
}

Index each_of(const std::vector<Axis>& axes, std::int64_t Axis::* member) {
  Index list;
  for (const Axis& axis : axes) list.push_back(axis.*member);
  return list;
}

Layer with_pads(Layer layer, const std::vector<Axis>& axes) {
  Index pads = each_of(axes, &Axis::before);
  for (const Axis& axis : axes) pads.push_back(axis.after);
  return layer.padding(pads);
}

std::string edges_of(const std::vector<Axis>& axes) {
  std::string edges;
  for (const Axis& axis : axes) edges += axis.edge + " ";
  return edges;
}

Layer with_window(Layer layer, const std::vector<Axis>& axes) {
  return layer.stride(each_of(axes, &Axis::stride)).dilation(each_of(axes, &Axis::dilation));
}

/// A field of 2 samples, and a window that fits it.
std::pair<Tensor, std::vector<Axis>> random_case(Random& random, std::size_t rank, std::int64_t channels) {
  const std::array<std::string, 4> edges{"zero", "periodic", "reflect", "replicate"};
  Index shape{2, channels};
  std::vector<Axis> axes;
  while (axes.size() < rank) {
    axes.push_back({random.between(1, 3), random.between(1, 2), random.between(1, 2), random.between(0, 3),
                    random.between(0, 3), edges.at(static_cast<std::size_t>(random.between(0, 3)))});
    shape.push_back(4 + std::ssize(axes));
  }
  return {random.tensor(shape), axes};
}

/// Visits each window, as an index of `y`, with each of its taps and the index of the cell of `x` that this reads.
void for_each_tap(const Index& y_shape, const std::vector<Axis>& axes,
                  const std::function<void(const Index&, const Index&, Index&)>& visit) {
  for_each_index(y_shape, [&](const Index& to) {
    for_each_index(each_of(axes, &Axis::kernel), [&](const Index& tap) {
      Index from = to;
      for (std::size_t i = 0; i < axes.size(); ++i)
        from[i + 2] = to[i + 2] * axes[i].stride + tap[i] * axes[i].dilation;
      visit(to, tap, from);
    });
  });
}

Index windows_on(Index shape, std::int64_t filters, const std::vector<Axis>& axes) {
  shape[1] = filters;
  for (std::size_t i = 0; i < axes.size(); ++i)
    shape[i + 2] = (shape[i + 2] - (axes[i].kernel - 1) * axes[i].dilation - 1) / axes[i].stride + 1;
  return shape;
}

Index joined(Index front, const Index& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

Tensor convolved(const Tensor& unpadded, const Tensor& weights, const std::vector<Axis>& axes, double bias) {
  const Tensor x = padded(unpadded, axes);
  const std::int64_t depth = weights.shape[1];
  const std::int64_t width = weights.shape[0] / (x.shape[1] / depth);
  Tensor y(windows_on(x.shape, weights.shape[0], axes));
  std::ranges::fill(y.values, bias);
  for_each_tap(y.shape, axes, [&](const Index& to, const Index& tap, Index& from) {
    for (std::int64_t c = 0; c < depth; ++c) {
      from[1] = to[1] / width * depth + c;
      y[to] += x[from] * weights[joined({to[1], c}, tap)];
    }
  });
  return y;
}

TEST(SpatialLayers, AConvolutionReadsItsEdges) {
  Random random(1);
  for (std::size_t trial = 0; trial < 18; ++trial) {
    SCOPED_TRACE(trial);
    const std::size_t rank = 1 + trial % 3;
    const auto [x, axes] = random_case(random, rank, 4);
    const Layer bare = std::array{conv1d, conv2d, conv3d}.at(rank - 1)(4, each_of(axes, &Axis::kernel));
    const Layer layer = with_pads(with_window(bare, axes), axes)
                            .edges(edges_of(axes))
                            .groups(std::array{1, 2, 4}.at(trial / 3 % 3))
                            .bias_init(0.25);
    check_in_both_layouts(layer, x, convolved(x, first_weight({input_for(x), layer}, "W"), axes, 0.25));
  }
}

// With zeros for edges, a convolution of this size would go to another kernel.
TEST(SpatialLayers, SamePaddingIsPeriodicWithManyChannelsToo) {
  for (const Index& shape : {Index{1, 16, 14, 17}, Index{1, 16, 4, 5, 6}}) {
    const Tensor x = Random(2).tensor(shape);
    const Layer layer = (shape.size() == 4 ? conv2d : conv3d)(16, 3).padding("same").edges("periodic");
    const std::vector<Axis> axes(shape.size() - 2, {3, 1, 1, 1, 1, "periodic"});
    check_in_both_layouts(layer, x, convolved(x, first_weight({input_for(x), layer}, "W"), axes, 0));
  }
}

TEST(SpatialLayers, ATransposedConvolutionSpreadsEachCellOverItsWindow) {
  Random random(3);
  for (std::size_t trial = 0; trial < 6; ++trial) {
    SCOPED_TRACE(trial);
    const std::size_t rank = 1 + trial % 3;
    const std::int64_t groups = trial < 3 ? 1 : 2;
    const auto drawn = random_case(random, rank, 4);
    const Tensor& x = drawn.first;
    std::vector<Axis> axes = drawn.second;
    Index shape{2, 6};
    Index extra;
    for (Axis& axis : axes) {
      axis.before /= 2;
      axis.after /= 2;
      extra.push_back(axis.stride - 1);
      shape.push_back(x.shape[shape.size()] * axis.stride + (axis.kernel - 1) * axis.dilation - axis.before -
                      axis.after);
    }
    const auto make = std::array{conv_transpose1d, conv_transpose2d, conv_transpose3d}.at(rank - 1);
    const Layer layer =
        with_pads(with_window(make(6, each_of(axes, &Axis::kernel)), axes), axes).output_padding(extra).groups(groups);
    const Tensor weights = first_weight({input_for(x), layer}, "W");
    Tensor y(shape);
    for_each_tap(x.shape, axes, [&](const Index& from, const Index& tap, Index& to) {
      for (std::size_t i = 0; i < rank; ++i) {
        to[i + 2] -= axes[i].before;
        if (!Range{0, shape[i + 2]}.contains(to[i + 2])) return;
      }
      for (std::int64_t c = 0; c < 6 / groups; ++c) {
        to[1] = from[1] / (4 / groups) * (6 / groups) + c;
        y[to] += x[from] * weights[joined({from[1], c}, tap)];
      }
    });
    check_in_both_layouts(layer, x, y);
  }
  EXPECT_EQ(Network({input({3, 4, 5}), conv_transpose2d(2, 3).stride(2).padding("same")}).output_shape(),
            Index({2, 8, 10}));
  EXPECT_EQ(Network({input({3, 4, 5}), conv_transpose2d(2, 3).stride(2).output_padding(1)}).output_shape(),
            Index({2, 10, 12}));
}

TEST(SpatialLayers, EachWindowOfALocalConnectionHasItsOwnWeights) {
  Random random(4);
  for (std::size_t trial = 0; trial < 6; ++trial) {
    SCOPED_TRACE(trial);
    const auto drawn = random_case(random, 1 + trial % 3, 2);
    const Tensor& x = drawn.first;
    const std::vector<Axis>& axes = drawn.second;
    const Layer layer =
        with_window(locally_connected(3, each_of(axes, &Axis::kernel)), axes).use_bias(trial < 3).bias_init(-1);
    const Tensor weights = first_weight({input_for(x), layer}, "W");
    Tensor y(windows_on(x.shape, 3, axes));
    std::ranges::fill(y.values, trial < 3 ? -1 : 0);
    for_each_tap(y.shape, axes, [&](const Index& to, const Index& tap, Index& from) {
      for (from[1] = 0; from[1] < 2; ++from[1])
        y[to] += x[from] * weights[joined(joined({to.begin() + 2, to.end()}, {to[1], from[1]}), tap)];
    });
    check_in_both_layouts(layer, x, y);
  }
}

TEST(SpatialLayers, PaddingRepeatsTheEdgesOrAConstant) {
  Random random(5);
  for (std::size_t trial = 0; trial < 9; ++trial) {
    SCOPED_TRACE(trial);
    const auto [x, axes] = random_case(random, 1 + trial % 3, 3);
    check_in_both_layouts(with_pads(pad_layer(0, -2.5), axes).edges(edges_of(axes)), x, padded(x, axes, -2.5));
  }
}

TEST(SpatialLayers, UpsamplingRepeatsOrInterpolates) {
  const Tensor line({1, 1, 3}, {0, 4, 12});
  check_in_both_layouts(upsample_layer(2, "linear"), line, Tensor({1, 1, 6}, {0, 1, 3, 6, 10, 12}));
  check_in_both_layouts(upsample_layer(3, "linear").align_corners(), line,
                        Tensor({1, 1, 9}, {0, 1, 2, 3, 4, 6, 8, 10, 12}));

  // A product of linear functions is interpolated exactly, and is held constant beyond the outer centres.
  const Index factors{2, 1, 3};
  const auto field = [&](const Index& shape, const auto& place) {
    Tensor values(shape);
    for_each_index(shape, [&](const Index& at) {
      values[at] = static_cast<double>(1 + at[0] + 3 * at[1]);
      for (std::size_t i = 0; i < 3; ++i) values[at] *= 1 + place(i, static_cast<double>(at[i + 2]));
    });
    return values;
  };
  const Tensor x = field({2, 2, 3, 5, 4}, [](std::size_t, double cell) { return cell; });
  const auto centre = [&](std::size_t i, double cell) { return (cell + 0.5) / static_cast<double>(factors[i]); };
  check_in_both_layouts(upsample_layer(factors), x, field({2, 2, 6, 5, 12}, [&](std::size_t i, double cell) {
                          return std::floor(centre(i, cell));
                        }));
  check_in_both_layouts(upsample_layer(factors, "linear"), x, field({2, 2, 6, 5, 12}, [&](std::size_t i, double cell) {
                          return std::clamp(centre(i, cell) - 0.5, 0.0, static_cast<double>(x.shape[i + 2] - 1));
                        }));
}

TEST(SpatialLayers, ReshapeAndPermuteLeaveTheSamples) {
  const Tensor x = Random(6).tensor({2, 3, 4, 5});
  expect_result({input_for(x), reshape_layer({6, -1})}, x, Tensor({2, 6, 10}, x.values));
  expect_result({input_for(x), permute_layer({2, 0, 1})}, x, reference::permute(x, {0, 3, 1, 2}));
  expect_result({input_for(x), permute_layer({1, 2, 0}).layout("nhwc"), activation("softmax")}, x,
                channels_last(reference::softmax(x, 1, false)));
  check_gradients({input({7}), dense(24), reshape_layer({2, 3, 4}), permute_layer({2, 0, 1}), conv2d(2, 2)});
}

TEST(SpatialLayers, ADenseLayerWorksOnTheLastAxis) {
  for (const Index& shape : {Index{2, 5, 3}, Index{2, 6, 5, 3}}) {
    const Tensor x = Random(7).tensor(shape);
    const std::vector layers{input_for(x).layout(shape.size() == 3 ? "nchw" : "nhwc"),
                             dense(4).bias_init(1).activation("softmax")};
    const Tensor weights = reference::permute(first_weight(layers, "B"), {1, 0});
    const Tensor rows = reference::matmul(Tensor({std::ssize(x.values) / 3, 3}, x.values), weights);
    expect_result(layers, x,
                  Tensor(joined({shape.begin(), shape.end() - 1}, {4}), reference::softmax(rows, 1, false).values));
    check_gradients(layers);
  }
  EXPECT_EQ(Network({input({9, 3}), dense(4), conv1d(5, 2)}).output_shape(), Index({8, 5}));
}

TEST(SpatialLayers, FreeExtentsStayFreeInAnOnnxFile) {
  const auto layers = [](std::int64_t height, std::int64_t width) {
    return std::vector{input({2, height, width}),
                       pad_layer({1, 2}).edges("periodic reflect"),
                       conv2d(4, 3).padding("same").edges("periodic zero").activation("glu"),
                       upsample_layer(2, "linear"),
                       conv_transpose2d(2, 3).stride(2).output_padding(1),
                       permute_layer({0, 2, 1})};
  };
  const Tensor x = Random(8).tensor({2, 2, 5, 7});
  const Tensor expected = predict(Network(layers(5, 7), {.seed = 0}), x);
  const TemporaryFolder folder;
  Network(layers(-1, -1), {.seed = 0}).save(folder.path / "free.onnx");
  Tensor y(expected.shape);
  Network::load(folder.path / "free.onnx").predict(view(x), view(y));
  EXPECT_TRUE(is_close(y, expected, tolerance(DataType::float32)));
}

TEST(SpatialLayers, RefuseBadOptions) {
  const auto refuses = [](const Layer& layer, const std::string& phrase, Status status = Status::invalid_argument) {
    return refuses_layers({input({4, 5, 6}), layer}, phrase, status);
  };
  EXPECT_TRUE(refuses(conv2d(4, 3).groups(3), "3 groups"));
  EXPECT_TRUE(refuses(conv2d(4, 3).edges("circular"), "'circular'"));
  EXPECT_TRUE(refuses(conv2d(4, 3).edges("zero zero zero"), "one for each of the 2 axes"));
  EXPECT_TRUE(refuses(conv2d(4, 3).padding(5).edges("reflect"), "at least 6 cells"));
  EXPECT_TRUE(refuses(conv_transpose2d(4, 3).edges("periodic"), "no edges", Status::unsupported));
  EXPECT_TRUE(refuses(conv_transpose2d(4, 3).stride(2).output_padding(2), "less than the stride"));
  EXPECT_TRUE(refuses(locally_connected(2, 6), "does not fit"));
  EXPECT_TRUE(refuses(locally_connected(0, 2), "at least 1"));
  EXPECT_TRUE(refuses(upsample_layer(0), "at least 1"));
  EXPECT_TRUE(refuses(upsample_layer({2, 2, 2}), "one for each of the 2 axes"));
  EXPECT_TRUE(refuses(upsample_layer(2).align_corners(), "linear"));
  EXPECT_TRUE(refuses(upsample_layer(2, "cubic"), "'cubic'", Status::unsupported));
  EXPECT_TRUE(refuses(pad_layer(-1), "at least 0"));
  EXPECT_TRUE(refuses(pad_layer(6).edges("periodic"), "at least 6 cells"));
  EXPECT_TRUE(refuses(reshape_layer({7, -1}), "cannot reshape"));
  EXPECT_TRUE(refuses(reshape_layer({0, 30}), "at least 1"));
  EXPECT_TRUE(refuses(permute_layer({0, 1, 1}), "each axis"));
  EXPECT_TRUE(refuses(permute_layer({1, 0}), "each axis"));
  EXPECT_TRUE(refuses(dense(3), "flatten"));
  EXPECT_TRUE(refuses_layers({input({4}), upsample_layer(2)}, "spatial axes"));
}

}  // namespace
}  // namespace neurtran::test
