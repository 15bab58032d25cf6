#include "graph/printing.hpp"
#include "ops/line_checks.hpp"
#include "transform/differentiate.hpp"
#include "transform/layouts.hpp"

namespace neurtran::test {
namespace {

TEST(Fourier, EveryShortLengthMatchesTheDefiningSum) {
  for (std::int64_t length = 1; length <= 130; ++length) expect_transforms({n, length, 1 + length % 11}, 1, float64);
}

// They take every radix, a split, chirps, and a split into a product and chirps.
TEST(Fourier, LongLinesMatchTheDefiningSum) {
  for (const std::int64_t length : {256, 343, 375, 721, 1009, 1440, 2 * 509, 2304}) {
    for (const DataType type : real_types) expect_transforms({n, length}, 1, type);
  }
}

TEST(Fourier, ALongWaveHasOneMode) {
  for (const std::int64_t length : {1 << 16, 65537}) {
    constexpr std::int64_t mode = 12345;
    Builder builder;
    const Value x = builder.input({float32, {length}});
    Tensor wave({length});
    for (std::int64_t j = 0; j < length; ++j)
      wave.values[j] = std::cos(2 * std::numbers::pi * static_cast<double>(j * mode) / static_cast<double>(length));
    Tensor expected({length / 2 + 1});
    expected.values[mode] = static_cast<double>(length) / 2;
    EXPECT_TRUE(is_close(run(builder.finish({x}, {real_fourier_transform(x, 0).real}), {wave}, 0)[0], expected, 1e-6));
  }
}

TEST(Fourier, ASampleKeepsItsBitsInAnyBatch) {
  constexpr std::int64_t samples = 37;
  for (const std::int64_t length : {12, 160, 211}) {
    for (const std::size_t axis : {0U, 1U}) {
      Builder builder;
      const Value x = builder.input({float32, axis == 0 ? Shape{length, n} : Shape{n, length}});
      const Graph graph =
          builder.finish({x}, {inverse_real_fourier_transform(real_fourier_transform(x, axis), axis, length)});
      Tensor batch = Random(1).tensor(extents_at(x.shape(), samples));
      batch.values[0] = nan;  // It must stay in the first sample.
      const Tensor together = run(graph, {batch}, samples)[0];
      for (const std::int64_t sample : {1, 36}) {
        EXPECT_TRUE(has_same_bits(run(graph, {reference::take(batch, 1 - axis, {sample})}, 1)[0],
                                  reference::take(together, 1 - axis, {sample})));
      }
    }
  }
}

TEST(Fourier, RefusesWhatDoesNotFit) {
  Builder builder;
  const Value x = builder.input({float32, {n, 5, 0}});
  EXPECT_TRUE(fails([&] { real_fourier_transform(x, 0); }, Status::unsupported, {"samples"}));
  EXPECT_TRUE(fails([&] { real_fourier_transform(x, 2); }, bad_argument, {"at least 1"}));
  EXPECT_TRUE(fails([&] { real_fourier_transform(x, 3); }, bad_argument, {"too few axes"}));
  EXPECT_TRUE(fails([&] { real_fourier_transform(ops::cast(x, int64), 1); }, bad_argument, {"int64"}));
  EXPECT_TRUE(fails([&] { inverse_real_fourier_transform({x, x}, 1, 10); }, bad_argument, {"6 entries", "5, 0"}));
  EXPECT_TRUE(fails([&] { inverse_real_fourier_transform({x, x}, 1, 1 << 30); }, Status::unsupported, {"2^24"}));
}

/// As `whole[box] = part`, with the box's ranges from `axis` on.
Value assigned(Value whole, Value part, const std::vector<Range>& box, std::size_t axis = 1) {
  if (axis > box.size()) return part;
  const Range range = box[axis - 1];
  return ops::concatenate(
      {ops::slice(whole, axis, Range{0, range.begin}), assigned(ops::slice(whole, axis, range), part, box, axis + 1),
       ops::slice(whole, axis, Range{range.end, whole.shape()[axis].fixed()})},
      axis);
}

/// A spectral filter as a neural operator writes it, on a field whose channels come last.
Value filtered(Value x, std::int64_t modes) {
  const std::size_t last = x.rank() - 2;
  Complex z = real_fourier_transform(x, last);
  for (std::size_t axis = last; --axis > 0;) z = fourier_transform({0.5 * z.real, 0.5 * z.imag}, axis, false);
  Complex kept{ops::zeros_like(z.real), ops::zeros_like(z.real)};
  for (std::size_t corner = 0; corner < 1U << (last - 1); ++corner) {
    std::vector<Range> box;
    Complex part = z;
    for (std::size_t axis = 1; axis <= last; ++axis) {
      const std::int64_t first = (corner >> (axis - 1)) % 2 == 0 ? 0 : x.shape()[axis].fixed() - modes;
      box.push_back({first, first + modes});
      part = {ops::slice(part.real, axis, box.back()), ops::slice(part.imag, axis, box.back())};
    }
    kept = {assigned(kept.real, part.real - part.imag, box),
            assigned(kept.imag, ops::apply(Function::tanh, part.imag), box)};
  }
  for (std::size_t axis = 1; axis < last; ++axis) kept = fourier_transform({kept.real / 3, kept.imag / 3}, axis, true);
  // ONNX's transform has an axis for the parts.
  const auto with_parts = [](Value part) { return ops::reshape(part, join(part.shape(), {1})); };
  const Value y =
      inverse_real_fourier_transform({with_parts(kept.real), with_parts(kept.imag)}, last, x.shape()[last].size());
  return ops::reshape(0.25 * y, x.shape());
}

Graph with_adjoint(const Graph& graph) {
  Builder builder;
  const Values x = builder.inputs_like(graph);
  const Values y = builder.include(graph, x);
  return builder.finish(x, joined(y, pull_back(y, x, y)));
}

void expect_the_same_when_pruned(const Graph& graph, Random& random) {
  const Tensors x{random.tensor(extents_at(graph.types[graph.inputs[0]].shape, 2))};
  const Tensors expected = run(with_adjoint(graph), x, 2);
  for (const Graph& pruned : {with_adjoint(choose_layouts(graph)), choose_layouts(with_adjoint(graph))}) {
    const Tensors actual = run(pruned, x, 2);
    for (std::size_t i = 0; i < actual.size(); ++i) {
      // A result may be nothing but rounding errors.
      const auto lifted = [](const Tensor& y) { return reference::map(y, [](double value) { return value + 100; }); };
      ASSERT_TRUE(is_close(lifted(actual[i]), lifted(expected[i]), 1e-10))
          << listing_of(graph, [](auto) { return ""; });
    }
  }
}

TEST(FourierPruning, ANeuralOperatorNeverHoldsAWholeSpectrum) {
  Random random(3);
  for (const Shape& shape : {Shape{n, 8, 100}, Shape{n, 8, 20, 36}, Shape{n, 2, 12, 10, 32}}) {
    Builder builder;
    const Value x = builder.input({float64, shape});
    const std::size_t last = shape.size() - 1;
    const Graph graph = builder.finish({x}, {ops::move_axis(filtered(ops::move_axis(x, 1, last), 3), last, 1)});
    expect_the_same_when_pruned(graph, random);
    // Only fields are large, and none of those is permuted.
    const Graph pruned = with_adjoint(choose_layouts(graph));
    const auto is_large = [&](const TensorType& type) {
      return 4 * product(type.shape).factor > product(shape).factor;
    };
    for (const TensorType& type : pruned.types)
      EXPECT_TRUE(!is_large(type) || axes_of(type.shape, 0, shape.size()) == shape) << Text::of(type).str();
  }
}

TEST(Fourier, AFunctionOfStackedPartsNeedsNoStack) {
  Builder builder;
  const Values x{builder.input({float32, {n, 9, 1}}), builder.input({float32, {n, 9, 1}})};
  const Value pairs = 2 * ops::apply(Function::relu, ops::concatenate(x, 2));
  const Graph graph = builder.finish(x, {ops::slice(pairs, 2, {0, 1}), ops::slice(pairs, 2, {1, 2})});
  const Graph optimized = cpu_backend().optimized(graph, {false, false});
  EXPECT_EQ(std::ranges::count(optimized.types, pairs.tensor_type()), 0);
  const Tensors given{Random(1).tensor({2, 9, 1}), Random(2).tensor({2, 9, 1})};
  EXPECT_TRUE(
      has_same_bits(run(graph, given, 2)[1], reference::map(given[1], [](double a) { return a > 0 ? 2 * a : 0; })));
}

TEST(Layouts, ASortTakesItsAxisWhereItLies) {
  Builder builder;
  const Value x = builder.input({float32, {n, 4, 5, 6}});
  const Graph graph = builder.finish({x}, {ops::argsort(ops::move_axis(x, 3, 1), 1, true, 2)});
  const Graph laid_out = choose_layouts(graph);
  EXPECT_NE(operator_of<ops::ArgSort>(laid_out.nodes[0]), nullptr);
  const Tensor given = Random(1).tensor({2, 4, 5, 6});
  EXPECT_TRUE(has_same_bits(run(laid_out, {given}, 2)[0], run(graph, {given}, 2)[0]));
}

/// One of the steps that pruning knows, on both parts.
Complex random_spectral_step(const Complex& z, Random& random) {
  const auto axis = static_cast<std::size_t>(random.between(1, 3));
  const std::int64_t length = z.real.shape()[axis].fixed();
  const std::int64_t first = random.between(0, length - 1);
  const Range range{first, random.between(first + 1, length)};
  const auto both = [&](const auto& step) { return Complex{step(z.real), step(z.imag)}; };
  switch (random.between(0, 11)) {
    case 0: return real_fourier_transform(z.imag, axis);
    case 1: {
      const Value y = inverse_real_fourier_transform(z, axis, 2 * length - (length > 1 ? random.between(1, 2) : 1));
      return {y, ops::zeros_like(y)};
    }
    case 2:
    case 3: return both([&](Value x) { return ops::slice(x, axis, range); });
    case 4:
      return both([&](Value x) { return ops::padded(x, axis, Range{first, first + length}, length + range.end); });
    case 5:
      return both([&](Value x) {
        const Value part = ops::slice(x, axis, range);
        return ops::concatenate({part, ops::zeros_like(part), ops::slice(x, axis, Range{0, first})}, axis);
      });
    case 6: return both([&](Value x) { return ops::move_axis(x, axis, 1); });
    case 7: return {-z.imag / 2, 0.25 * (z.real - z.imag)};
    case 8: return {ops::apply(Function::cos, z.real), z.imag * ops::slice(z.real, axis, Range{first, first + 1}) / 64};
    case 9:
      return both([&](Value x) {
        Shape shape = x.shape();
        std::swap(shape[axis], shape[2]);
        return ops::reshape(x, shape);
      });
    default: return fourier_transform(z, axis, random.one_in(2));
  }
}

TEST(FourierPruning, RandomGraphsKeepTheirResultsAndAdjoints) {
  for (std::uint64_t seed = 0; seed < 150 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    Builder builder;
    const Value x = builder.input({float64, {n, random.between(1, 5), random.between(2, 9), random.between(2, 48)}});
    Complex z{x / 16, ops::apply(Function::tanh, x) / 16};
    Values outputs;
    for (std::int64_t steps = random.between(3, 10); steps > 0; --steps) {
      z = random_spectral_step(z, random);
      if (random.one_in(12)) outputs.push_back(z.imag);
    }
    expect_the_same_when_pruned(builder.finish({x}, joined(outputs, {random.one_in(2) ? z.real : z.imag})), random);
  }
}

}  // namespace
}  // namespace neurtran::test
