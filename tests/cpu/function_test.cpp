// The element-wise functions against the C library's, in long double.
#include <cmath>
#include <limits>
#include <numbers>

#include "cpu/elements/machine.hpp"
#include "ops/elementwise.hpp"
#include "support/graphs.hpp"
#include "transform/differentiate.hpp"

namespace neurtran::test {
namespace {

using Real = long double;
using Numbers = std::vector<double>;

/// The graph that `build` makes, on vectors.
Tensors evaluate(DataType type, const std::vector<Numbers>& columns,
                 const std::function<Values(const Values&)>& build) {
  Builder builder;
  Values inputs;
  Tensors tensors;
  for (const Numbers& column : columns) {
    inputs.push_back(builder.input({type, {std::ssize(column)}}));
    tensors.emplace_back(Index{std::ssize(column)}, column);
  }
  return run(builder.finish(inputs, build(inputs)), tensors, 0);
}

template <class T>
Numbers with_negatives(const Numbers& sizes) {
  Numbers numbers;
  for (const double size : sizes) numbers.insert(numbers.end(), {static_cast<T>(size), -static_cast<T>(size)});
  return numbers;
}

template <class T>
Numbers special_arguments() {
  using Limits = std::numeric_limits<T>;
  return with_negatives<T>({0, Limits::denorm_min(), Limits::min(), 0.5, 1 - Limits::epsilon(), 1, 1.5, 2, 2.5, 3,
                            0x1p23 - 0.5, 0x1p31 + 0.5, 0x1p52 - 0.5, Limits::max(), inf, nan});
}

/// Every binade, a fine grid up to where `exp` ends, and the zeros of the sine and the cosine.
template <class T>
Numbers many_arguments() {
  using Limits = std::numeric_limits<T>;
  Numbers sizes = special_arguments<T>();
  for (int i = 7 * (Limits::min_exponent - Limits::digits); i < 7 * Limits::max_exponent; ++i)
    sizes.push_back(std::exp2(i / 7.0));
  for (int i = 0; i < 7001; ++i) sizes.insert(sizes.end(), {i / 997.0, i / 9.3, i * std::numbers::pi / 2});
  return with_negatives<T>(sizes);
}

/// Zeros, infinities and NaNs must be met exactly.
template <class T>
testing::AssertionResult is_within(double ulps, double actual, Real exact) {
  const T rounded = static_cast<T>(exact);
  const T size = std::abs(rounded);
  const Real ulp = std::max(size - std::nextafter(size, T{0}), std::numeric_limits<T>::denorm_min());
  bool holds = std::isnan(actual);
  if (!std::isnan(exact)) {
    holds = std::signbit(actual) == std::signbit(rounded) &&
            (actual == rounded || (exact != 0 && std::isfinite(rounded) && std::abs(actual - exact) <= ulps * ulp));
  }
  if (holds) return testing::AssertionSuccess();
  return testing::AssertionFailure() << actual << " lies " << (actual - exact) / ulp << " ulp from " << exact;
}

template <class Body>
void with_each_type(const Body& body) {
  on_each_instruction_set([&] {
    body(float{}, DataType::float32);
    body(double{}, DataType::float64);
  });
}

void expect_unary(Function function, double ulps, Real (*exact)(Real)) {
  with_each_type([&]<class T>(T, DataType type) {
    const Numbers x = many_arguments<T>();
    const Tensor y = evaluate(type, {x}, [&](const Values& in) { return Values{ops::apply(function, in[0])}; })[0];
    for (std::size_t i = 0; i < x.size(); ++i)
      ASSERT_TRUE(is_within<T>(ulps, y.values[i], exact(x[i]))) << sizeof(T) << " bytes at " << x[i];
  });
}

void expect_binary(Function function, double ulps, Real (*exact)(Real, Real)) {
  with_each_type([&]<class T>(T, DataType type) {
    Numbers a;
    Numbers b;
    for (const double second : special_arguments<T>()) {
      for (const double first : special_arguments<T>()) {
        a.push_back(first);
        b.push_back(second);
      }
    }
    const Tensor y =
        evaluate(type, {a, b}, [&](const Values& in) { return Values{ops::apply(function, in[0], in[1])}; })[0];
    for (std::size_t i = 0; i < a.size(); ++i)
      ASSERT_TRUE(is_within<T>(ulps, y.values[i], exact(a[i], b[i])))
          << sizeof(T) << " bytes at " << a[i] << ", " << b[i];
  });
}

TEST(Functions, ExponentialsAreAccurateEverywhere) {
  expect_unary(Function::exp, 1.5, [](Real x) { return std::exp(x); });
  expect_unary(Function::expm1, 3, [](Real x) { return std::expm1(x); });
}

TEST(Functions, LogarithmsAreAccurateEverywhere) {
  expect_unary(Function::log, 4, [](Real x) { return std::log(x); });
  expect_unary(Function::log1p, 4, [](Real x) { return std::log1p(x); });
}

TEST(Functions, ActivationsAreAccurateEverywhere) {
  expect_unary(Function::tanh, 4, [](Real x) { return std::tanh(x); });
  expect_unary(Function::erf, 2, [](Real x) { return std::erf(x); });
  expect_unary(Function::sigmoid, 3, [](Real x) { return 1 / (1 + std::exp(-x)); });
  expect_unary(Function::softplus, 4, [](Real x) { return x > 1000 ? x : std::log1p(std::exp(x)); });
}

TEST(Functions, WavesAreAccurateEverywhere) {
  expect_unary(Function::sin, 4, [](Real x) { return std::sin(x); });
  expect_unary(Function::cos, 4, [](Real x) { return std::cos(x); });
}

TEST(Functions, SignsAndRoundingsAreExact) {
  expect_unary(Function::abs, 0, [](Real x) { return std::abs(x); });
  expect_unary(Function::sign, 0, [](Real x) { return x > 0 ? 1 : x < 0 ? -1 : x; });
  expect_unary(Function::floor, 0, [](Real x) { return std::floor(x); });
  expect_unary(Function::round, 0, [](Real x) { return std::nearbyint(x); });
}

TEST(Functions, PowersAndRemaindersAreThoseOfC) {
  expect_binary(Function::general_power, 1, [](Real a, Real b) { return std::pow(a, b); });
  expect_binary(Function::remainder, 0, [](Real a, Real b) { return std::fmod(a, b); });
}

TEST(Functions, AnglesAreAccurateEverywhere) {
  expect_binary(Function::atan2, 4, [](Real y, Real x) { return std::atan2(y, x); });
  with_each_type([&]<class T>(T, DataType type) {
    const Numbers y = many_arguments<T>();
    for (const double x : {1.0, -3.0, 77.0}) {
      const Tensor angles = evaluate(type, {y, Numbers(y.size(), x)}, [](const Values& in) {
        return Values{ops::apply(Function::atan2, in[0], in[1])};
      })[0];
      for (std::size_t i = 0; i < y.size(); ++i)
        ASSERT_TRUE(is_within<T>(4, angles.values[i], std::atan2(Real{y[i]}, Real{x}))) << y[i] << ", " << x;
    }
  });
}

Real least(Real a, Real b) {
  if (std::isnan(a) || std::isnan(b)) return nan;
  return a < b || (a == b && std::signbit(a)) ? a : b;
}

TEST(Functions, ComparisonsHeedNansAndSignedZeros) {
  expect_binary(Function::minimum, 0, least);
  expect_binary(Function::maximum, 0, [](Real a, Real b) { return -least(-a, -b); });
  expect_binary(Function::less, 0, [](Real a, Real b) -> Real { return a < b ? 1 : 0; });
  expect_binary(Function::less_equal, 0, [](Real a, Real b) -> Real { return a <= b ? 1 : 0; });
  expect_binary(Function::equal, 0, [](Real a, Real b) -> Real { return a == b ? 1 : 0; });
}

Tensors gradients(Function function, const Numbers& a, const Numbers& b) {
  return evaluate(DataType::float64, {a, b, Numbers(a.size(), 1)},
                  [&](const Values& x) { return pull_back({ops::apply(function, x[0], x[1])}, {x[0], x[1]}, {x[2]}); });
}

TEST(Functions, ATieGivesItsGradientOnce) {
  for (const Function function : {Function::minimum, Function::maximum}) {
    const Tensors slopes = gradients(function, {3, 0}, {3, -0.0});
    EXPECT_EQ(slopes[0].values, (Numbers{1, 1}));
    EXPECT_EQ(slopes[1].values, (Numbers{0, 0}));
  }
}

TEST(Functions, APowerOfZeroHasFiniteGradients) {
  const Tensors slopes = gradients(Function::general_power, {0, 0, 0}, {0, 1, 2.5});
  EXPECT_EQ(slopes[0].values, (Numbers{0, 1, 0}));
  EXPECT_EQ(slopes[1].values, (Numbers{0, 0, 0}));
}

TEST(Functions, TheGradientsOfAnAngleNeitherOverflowNorUnderflow) {
  const Tensors slopes = gradients(Function::atan2, {0, 0x1p-600, 0x1p600, 1}, {0, 0x1p-600, -0x1p600, 0});
  EXPECT_EQ(slopes[0].values, (Numbers{0, 0x1p599, -0x1p-601, 0}));
  EXPECT_EQ(slopes[1].values, (Numbers{0, -0x1p599, -0x1p-601, -1}));
  EXPECT_EQ(gradients(Function::atan2, {inf}, {1})[0].values, Numbers{0});
}

TEST(Functions, ADetachedValueHasNoGradientAndNoKernel) {
  Builder builder;
  const Value x = builder.input({DataType::float32, {2}});
  const Value y = x * ops::apply(Function::detach, x);
  const Graph graph = builder.finish({x}, {y, pull_back({y}, {x}, {x + 1})[0]});
  const Tensors results = run(graph, {Tensor({2}, {3, -2})}, 0);
  EXPECT_EQ(results[0].values, (Numbers{9, 4}));
  EXPECT_EQ(results[1].values, (Numbers{12, 2}));
  EXPECT_EQ(cpu_backend().optimized(builder.finish({x}, {ops::apply(Function::detach, x)}), {false}).nodes.size(), 0);
}

TEST(Select, WhatIsNotChosenReachesNeitherTheResultNorItsTangent) {
  const Tensors y =
      evaluate(DataType::float32, {{1, 0, 1, 0}, {2, nan, -0.0, inf}, {nan, 3, 5, -0.0}}, [](const Values& x) {
        const Value chosen = ops::select(x[0], x[1], x[2]);
        return Values{chosen, linearize({chosen}, {x[1], x[2]}, {x[1], x[2]})[0]};
      });
  for (const Tensor& result : y) EXPECT_TRUE(has_same_bits(result, Tensor({4}, {2, 3, -0.0, -0.0})));
}

// Its whole strips have a loop of their own. A NaN stays, and -0 lies below 0.
TEST(ElementMachine, AClampTreatsSpecialValuesAlikeEverywhere) {
  using I = cpu::MachineInstruction;
  const std::array<I, 4> program{{{.code = I::load, .base = 0, .mask = -1},
                                  {.code = I::maximum + I::of_scalar, .base = 1},
                                  {.code = I::minimum + I::of_scalar, .base = 2},
                                  {.code = I::store, .base = 3, .mask = -1}}};
  const auto is_below = [](double a, double b) { return a < b || (a == b && std::signbit(a) && !std::signbit(b)); };
  const Numbers special = special_arguments<double>();
  Numbers x;
  for (std::size_t i = 0; i < 300; ++i) x.push_back(special[i % special.size()]);
  for (double least : {-inf, -1.0, -0.0, 0.0, 0.5, nan}) {
    for (double most : {-0.5, -0.0, 0.0, 6.0, inf, nan}) {
      Numbers y(x.size());
      const std::array<void*, 4> bases{x.data(), &least, &most, y.data()};
      cpu::element_machine(float64).run(program, bases.data(), std::ssize(x));
      for (std::size_t i = 0; i < x.size(); ++i) {
        const double expected = std::min(std::max(x[i], least, is_below), most, is_below);
        const bool is_nan = std::isnan(x[i]) || std::isnan(least) || std::isnan(most);
        ASSERT_TRUE(is_nan ? std::isnan(y[i]) : y[i] == expected && std::signbit(y[i]) == std::signbit(expected))
            << x[i] << " from " << least << " to " << most << " gives " << y[i];
      }
    }
  }
}

}  // namespace
}  // namespace neurtran::test
