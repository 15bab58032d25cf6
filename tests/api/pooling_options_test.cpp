// The stand-alone operator with the narrow types, with masks and weights, and from text. Worked out by hand.
#include <cmath>
#include <limits>

#include "support/harness.hpp"

namespace neurtran::test {
namespace {

using List = std::vector<double>;

template <class T>
std::vector<T> pooled(const Layer& layer, DataType type, const std::vector<T>& x, const Cells& cells = {}) {
  const ConstView input(x.data(), type, Index{std::ssize(x)});
  const Pooling pooling(layer, input);
  std::vector<T> y(static_cast<std::size_t>(pooling.output_shape()[0]));
  pooling.forward(input, {y.data(), type, pooling.output_shape()}, cells);
  return y;
}

using Signed = std::vector<std::int8_t>;
using Bytes = std::vector<std::uint8_t>;
using Bits = std::vector<std::uint16_t>;

TEST(QuantizedPooling, RoundsTiesToEvenAndSaturates) {
  on_each_instruction_set([] {
    EXPECT_EQ(pooled(avgpool1d(2), DataType::int8, Signed{2, 3, -3, -3, 3, 4, -2, -3}), (Signed{2, -3, 4, -2}));
    EXPECT_EQ(pooled(quantized_pool(avgpool1d(2), {.y_zero_point = 1}), DataType::int8, Signed{2, 3}), Signed{3});
    EXPECT_EQ(pooled(window_pool("sum", {2}), DataType::int8, Signed{100, 100, -100, -100}), (Signed{127, -128}));
  });
}

TEST(QuantizedPooling, CountsPaddingAsARealZero) {
  const Layer layer = quantized_pool(avgpool1d(2).padding(1).count_include_pad(), {0.5, 100});
  EXPECT_EQ(pooled(layer, DataType::uint8, Bytes{120, 60}), (Bytes{110, 80}));
}

TEST(QuantizedPooling, TheMaximumOfZerosIsTheFirst) {
  const Bytes x{0, 0};
  std::uint8_t y = 9;
  std::int32_t index = 9;
  Pooling(maxpool1d(2), {x.data(), {2}}).forward({x.data(), {2}}, {&y, {1}}, {&index, {1}});
  EXPECT_EQ(y, 0);
  EXPECT_EQ(index, 0);
}

TEST(QuantizedPooling, SumsLongWindowsExactly) {
  Bytes x(1 << 20, 254);
  std::fill_n(x.begin(), (1 << 19) + 1, 255);
  EXPECT_EQ(pooled(avgpool1d(1 << 20), DataType::uint8, x), Bytes{255});
}

TEST(QuantizedPooling, RefusesWhatItCannotHold) {
  Bytes x{1, 2};
  const auto refuses = [&](const Layer& layer, const Cells& cells, const std::string& reason) {
    return fails([&] { pooled(layer, DataType::uint8, x, cells); }, Status::invalid_argument, {reason});
  };
  EXPECT_TRUE(refuses(quantized_pool(avgpool1d(2), {0, 0}), {}, "x_scale must be from"));
  EXPECT_TRUE(refuses(quantized_pool(avgpool1d(2), {.y_zero_point = -1}), {}, "y_zero_point must be from 0 to 255"));
  EXPECT_TRUE(refuses(avgpool1d(2), {.mask = ConstView(x.data(), {2}), .fill = nan}, "must be from 0 to 255"));
  EXPECT_TRUE(refuses(quantized_pool(avgpool1d(2), {2, 5}), {.mask = ConstView(x.data(), {2}), .fill = -999},
                      "must be from -10 to 500"));
  const Pooling pooling(avgpool1d(1), {x.data(), {2}});
  EXPECT_TRUE(
      fails([&] { pooling.backward({x.data(), {2}}, {x.data(), {2}}); }, Status::unsupported, {"floating-point"}));
}

// Positive numbers are in the order of their bits, so the mean of two neighbours is a tie, which goes to the even one.
TEST(HalfPooling, KeepsEveryNumberAndRoundsTiesToEven) {
  for (const auto& [type, largest] : {std::pair(DataType::float16, 0x7bff), std::pair(DataType::bfloat16, 0x7eff)}) {
    Bits x;
    Bits even;
    for (int bits = 0; bits <= largest; ++bits) x.push_back(static_cast<std::uint16_t>(bits));
    for (int bits = 0; bits < largest; ++bits) even.push_back(static_cast<std::uint16_t>(bits + bits % 2));
    on_each_instruction_set([&, half = type] {
      EXPECT_EQ(pooled(maxpool1d(1), half, x), x);
      EXPECT_EQ(pooled(avgpool1d(2).stride(1), half, x), even);
    });
  }
}

TEST(HalfPooling, SumsInFloat32) {
  on_each_instruction_set([] {
    EXPECT_EQ(pooled(window_pool("sum", {4096}), DataType::float16, Bits(4096, 0x3c00)), Bits{0x6c00});
    EXPECT_EQ(pooled(window_pool("sum", {4096}), DataType::bfloat16, Bits(4096, 0x3f80)), Bits{0x4580});
    EXPECT_EQ(pooled(avgpool1d(2), DataType::float16, Bits(2, 0x7bff)), Bits{0x7bff});
    EXPECT_EQ(pooled(window_pool("sum", {2}), DataType::float16, Bits(2, 0xfbff)), Bits{0xfc00});
  });
}

TEST(Cells, AMaskedValueIsIgnoredAndAnEmptyWindowIsFilled) {
  const List x{1, nan, 4, -3, nan, 5};
  const std::array sea{true, false, true, true, false, false};
  const List areas{2, nan, 1, 3, -1, 1};
  const Cells cells{ConstView(sea.data(), {6}), ConstView(areas.data(), {6}), -9};
  const auto by = [&](const char* mode) { return pooled(window_pool(mode, {2}), DataType::float64, x, cells); };
  const List flags{1, nan, -1, 2, nan, 0};
  EXPECT_EQ(pooled(maxpool1d(2), DataType::float64, x, {.mask = ConstView(flags.data(), {6})}), (List{1, 4, 0}));
  EXPECT_EQ(by("max"), (List{1, 4, -9}));
  EXPECT_EQ(by("sum"), (List{2, -5, -9}));
  EXPECT_EQ(by("average"), (List{1, -1.25, -9}));
  EXPECT_EQ(by("lp"), (List{std::sqrt(2), std::sqrt(43), -9}));
  EXPECT_EQ(by("rms"), (List{1, std::sqrt(43. / 4), -9}));
}

TEST(Cells, WrongOnesAreRefusedBeforeAnythingIsWritten) {
  const Tensor x({2, 3, 4});
  Tensor y({2, 1, 2}, {7, 7, 7, 7});
  const auto refuses = [&](const Layer& layer, const Tensor& weights, const std::string& reason) {
    return fails([&] { Pooling(layer, view(x)).forward(view(x), view(y), {.weights = view(weights)}); },
                 Status::invalid_argument, {reason});
  };
  EXPECT_TRUE(refuses(avgpool2d(2), Tensor({4, 3}), "weights must have the spatial shape (3, 4)"));
  EXPECT_TRUE(refuses(avgpool2d(2), Tensor({4}), "but has the shape (4)"));
  EXPECT_TRUE(refuses(avgpool2d(2), Tensor({3, 1}, {1, 1, -1}), "cell 2 has -1"));
  EXPECT_TRUE(refuses(avgpool2d(2), Tensor({3, 1}, {1, nan, 1}), "finite weight"));
  EXPECT_TRUE(refuses(avgpool2d(3).padding({0, 1}).count_include_pad(), Tensor({3, 4}), "count_include_pad"));
  EXPECT_EQ(y.values, List(4, 7));
}

Index shape_from(const Layer& layer, const Index& input = {1, 2, 7, 8, 9}) {
  const Pooling pooling(layer, {nullptr, DataType::float32, input});
  return {pooling.output_shape().begin(), pooling.output_shape().end()};
}

TEST(OnnxPool, HasAKernelOfTwoAndAStrideOfOneUnlessTold) {
  EXPECT_EQ(shape_from(onnx_pool("MaxPool")), (Index{1, 2, 6, 7, 8}));
  EXPECT_EQ(shape_from(onnx_pool("LpPool", {{"strides", "2"}}), {1, 2, 9}), (Index{1, 2, 4}));
  const Network network({input({2, 7, 8}), onnx_pool("AveragePool")});
  EXPECT_EQ(network.output_shape(), (Index{2, 6, 7}));
}

TEST(OnnxPool, ReadsListsAsPeopleTypeThem) {
  for (const char* text : {"4 3 2", "4,3,2", " [4, 3, 2] ", "(4 3 2)"})
    EXPECT_EQ(shape_from(onnx_pool("MaxPool", {{"kernel_shape", text}})), (Index{1, 2, 4, 6, 8})) << text;
  EXPECT_EQ(shape_from(onnx_pool("MaxPool", {{"pads", "1 0 0"}})), (Index{1, 2, 8, 7, 8}));
  EXPECT_EQ(shape_from(onnx_pool("MaxPool", {{"pads", "1 0 0 0 0 1"}})), (Index{1, 2, 7, 7, 9}));
}

TEST(OnnxPool, WarnsOfWhatItCannotUseAndRefusesWhatDoesNotParse) {
  const Messages messages;
  EXPECT_EQ(shape_from(onnx_pool("MaxPool", {}, {"w", "b"})), (Index{1, 2, 6, 7, 8}));
  EXPECT_EQ(messages.warnings,
            (std::vector<std::string>{"MaxPool: pooling has no use for the initialisers 'w, b', which are ignored"}));
  EXPECT_TRUE(fails([] { shape_from(onnx_pool("MaxPool", {{"stride", "2"}})); }, Status::invalid_argument,
                    {"'stride' is unknown", "strides"}));
  EXPECT_TRUE(fails([] { shape_from(onnx_pool("MaxPool", {{"strides", "2 two 2"}})); }, Status::invalid_argument,
                    {"strides", "'2 two 2'"}));
  EXPECT_TRUE(
      fails([] { onnx_pool("MaxPool", {{"pads", "1"}, {"pads ", "0"}}); }, Status::invalid_argument, {"twice"}));
}

}  // namespace
}  // namespace neurtran::test
