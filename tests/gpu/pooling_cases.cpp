#include "pooling_cases.hpp"

#include <cmath>
#include <limits>
#include <list>

#include "base/array.hpp"
#include "base/data_type.hpp"
#include "gpu/pool/standalone.hpp"
#include "nn/layers/pooling_attributes.hpp"
#include "runtime/host_pooling.hpp"

namespace neurtran::test {
namespace {

using reference::Axis;

/// An array amid other elements, which must stay as they are.
class Housed {
 public:
  Housed(DataType type, const Tensor& values, PoolingCase::Home home, gpu::Context* device)
      : shape_(values.shape),
        strides_(shape_.size()),
        start_(home == PoolingCase::off_alignment ? 17 : 16),
        type_(type),
        device_(home == PoolingCase::host ? nullptr : device) {
    std::int64_t size = home == PoolingCase::with_gaps ? 2 : 1;
    for (std::size_t axis = shape_.size(); axis-- > 0;) {
      strides_[axis] = size;
      size *= shape_[axis] + (home == PoolingCase::with_gaps ? 1 : 0);
    }
    if (home == PoolingCase::with_gaps) {
      start_ += (shape_[0] - 1) * strides_[0];
      strides_[0] = -strides_[0];
    }
    whole_ = Buffer(type, Index{size + 48});
    copy(test::view(values), within(whole_.view().mutable_data()));
    if (device_ == nullptr) return;
    memory_.reserve(*device_, reach_of(whole_.view()).end);
    device_->transfer(whole_.view(), whole_there());
  }

  [[nodiscard]] View view() {
    View result = device_ == nullptr ? within(whole_.view().mutable_data()) : device_->here(within(memory_.data()));
    result.set_origin(1);
    return result;
  }

  /// With what lies around it.
  [[nodiscard]] Tensor all() {
    if (device_ != nullptr) device_->transfer(whole_there(), whole_.view());
    return whole_.tensor();
  }

 private:
  [[nodiscard]] View within(void* whole) const {
    return {advance(whole, start_, size_of(type_)), type_, shape_, strides_};
  }
  [[nodiscard]] View whole_there() { return device_->here(View(memory_.data(), type_, whole_.view().extents())); }

  Index shape_;
  Index strides_;
  std::int64_t start_;
  DataType type_;
  gpu::Context* device_;
  Buffer whole_{float32, Index{}};
  DeviceMemory memory_;
};

Tensor whole_numbers(Random& random, const Index& shape, std::int64_t least, std::int64_t most) {
  return reference::map(Tensor(shape), [&](double) { return static_cast<double>(random.between(least, most)); });
}

Tensor values_for(const PoolingCase& given, Random& random, const Index& shape) {
  if (is_quantized(given.type)) {
    const Range codes = range_of(given.type);
    return whole_numbers(random, shape, codes.begin, random.one_in(3) ? codes.begin + 2 : codes.end - 1);
  }
  // One NaN would spoil a whole large window.
  const bool is_large = std::ranges::any_of(given.trial.window.axes, [](const Axis& axis) { return axis.kernel > 9; });
  return is_large && !given.trial.is_max ? random.tensor(shape, 0.5, 1) : awkward_values(random, shape);
}

/// The shape of a mask or of weights: the spatial axes or all, where some extents may be 1.
Index cells_shape(const Trial& trial, Random& random) {
  Index shape = trial.shape;
  const auto first = shape.begin() + static_cast<std::ptrdiff_t>(trial.first_axis());
  if (random.one_in(2)) shape = Index(first, first + std::ssize(trial.window.axes));
  for (std::int64_t& extent : shape) extent = random.one_in(4) ? 1 : extent;
  return shape;
}

/// Counted from 1, with some zeros for windows without a cell.
Tensor any_positions(const Trial& trial, const Index& shape, Random& random) {
  const std::int64_t outer = trial.shape[0] * (trial.channels_last ? 1 : trial.shape[1]);
  const std::int64_t size = checked_product(trial.shape) / outer;
  const std::int64_t pooled = checked_product(shape) / outer;
  std::int64_t element = 0;
  return reference::map(Tensor(shape), [&](double) {
    const std::int64_t first = element++ / pooled * size;
    return random.one_in(9) ? 0
                            : static_cast<double>(
                                  first + random.between(1, random.one_in(2) ? size : std::min<std::int64_t>(size, 3)));
  });
}

/// They need wide rows, no edges, or whole windows.
void favour_fast_kernels(Trial& trial, Random& random) {
  if (random.one_in(2)) trial.shape.back() = round_up(trial.shape.back(), std::int64_t{1} << random.between(1, 3));
  if (random.one_in(3)) {
    for (Axis& axis : trial.window.axes) axis.edge = "none";
  }
  for (std::size_t i = 0, whole = random.one_in(8) ? trial.window.axes.size() : 0; i < whole; ++i)
    trial.window.axes[i] = {trial.shape[trial.first_axis() + i]};
}

double tolerance_of(const PoolingCase& given) {
  if (is_half(given.type)) return given.type == float16 ? 1e-3 : 8e-3;
  return 2 * tolerance(given.type);
}

}  // namespace

Layer PoolingCase::layer() const {
  Layer result = trial.layer();
  if (column_major) result.attributes.emplace("storage_order", std::int64_t{1});
  return is_quantized(type) ? quantized_pool(result, {0.5, 3, trial.window.is_sum ? 3 : 0.4, 7}) : result;
}

std::string PoolingCase::text() const {
  const auto name = [](std::optional<DataType> of) { return std::string(of ? name_of(*of) : "none"); };
  return trial.text() + " in " + name(type) + ", indices " + name(indices) + ", mask " + name(mask) + ", weights " +
         name(weights) + ", home " + std::to_string(home) + (column_major ? ", by columns" : "") +
         (shuffles ? ", shuffled" : "");
}

PoolingCase random_case(Random& random, std::int64_t size) {
  const auto one_of = [&](auto... choices) {
    return std::array{choices...}[static_cast<std::size_t>(random.between(0, sizeof...(choices) - 1))];
  };
  while (true) {
    PoolingCase made{random_trial(random, size), one_of(float32, float32, float64, float16, bfloat16, uint8, int8)};
    Trial& trial = made.trial;
    favour_fast_kernels(trial, random);
    if (random.one_in(3)) made.home = one_of(PoolingCase::host, PoolingCase::off_alignment, PoolingCase::with_gaps);
    if (!trial.is_max && random.one_in(4)) trial.window.power = trial.window.is_sum ? one_of(1.0, 2.0, 3.0, 1.5) : 2;
    if (random.one_in(6)) made.mask = one_of(uint8, int32, float32, float64, float16);
    if (random.one_in(6)) made.weights = one_of(float32, float64);
    if (made.mask || made.weights) trial.window.count_padding = false;
    if (trial.is_max && !random.one_in(4)) made.indices = one_of(uint8, int32, int64);
    if (made.indices && *made.indices != uint8) {
      made.column_major = random.one_in(3);
      made.unpools = random.one_in(3);
      made.shuffles = random.one_in(3);
    }
    if (!Pooling::validate(made.layer(), {nullptr, made.type, trial.shape})) continue;
    const PlacedPooling placed = place_pooling(made.layer(), made.type, shape_of(trial.shape));
    if (made.indices != uint8 || tap_count(placed.rule.placement) <= 256) return made;
  }
}

std::unique_ptr<StandalonePooling> standalone_pooling(const Layer& layer, DataType type, const Index& shape,
                                                      gpu::Context* device) {
  const PlacedPooling placed = place_pooling(layer, type, shape_of(shape));
  const Extents extents(shape.begin(), shape.end());
  if (device == nullptr) return std::make_unique<HostPooling>(placed, type, extents);
  return std::make_unique<gpu::pool::DevicePooling>(placed, type, extents, *device);
}

Tensors results_of(const PoolingCase& given, std::uint64_t seed, gpu::Context* device) {
  Random random(seed);
  std::list<Housed> arrays;
  const auto house = [&](DataType type, const Tensor& values) -> Housed& {
    return arrays.emplace_back(type, values, given.home, device);
  };
  const Index& input = given.trial.shape;
  const std::unique_ptr<StandalonePooling> pooling = standalone_pooling(given.layer(), given.type, input, device);
  const Index output(pooling->output_extents().begin(), pooling->output_extents().end());
  Tensors results;
  const auto keep = [&](const Index& shape, const auto& pass) {
    Housed& result = house(given.type, whole_numbers(random, shape, 90, 99));
    pass(result.view());
    results.push_back(result.all());
  };

  Cells cells{.fill = 2.5};
  if (given.mask) cells.mask = house(*given.mask, whole_numbers(random, cells_shape(given.trial, random), 0, 1)).view();
  if (given.weights)
    cells.weights = house(*given.weights, whole_numbers(random, cells_shape(given.trial, random), 0, 3)).view();
  const View x = house(given.type, values_for(given, random, input)).view();
  const View dy = house(given.type, values_for(given, random, output)).view();
  Housed& places = house(given.indices.value_or(uint8), Tensor(output));
  View indices = places.view();
  const View* const wanted = given.indices ? &indices : nullptr;
  keep(output, [&](const View& y) { pooling->forward(x, y, wanted, cells); });
  results.push_back(places.all());
  if (given.shuffles) indices = house(indices.type(), any_positions(given.trial, output, random)).view();
  const bool has_gradients = !is_quantized(given.type);
  if (has_gradients) keep(input, [&](const View& dx) { pooling->backward(dy, dx, wanted, &x, cells); });
  if (given.unpools) keep(input, [&](const View& y) { pooling->unpool(dy, y, indices); });
  if (given.unpools && has_gradients) keep(output, [&](const View& dx) { pooling->unpool_backward(x, dx, indices); });
  return results;
}

void check(const PoolingCase& given, std::uint64_t seed, gpu::Context& device) {
  SCOPED_TRACE(given.text());
  const Tensors expected = results_of(given, seed, nullptr);
  const Tensors actual = results_of(given, seed, &device);
  const bool is_quantized_exactly = is_quantized(given.type) && given.trial.window.power == 0 && !given.weights;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const bool is_exact = is_quantized_exactly || i == 1 || i > 2 || (i == 0 && given.trial.is_max);
    // Sums can cancel, so the error is not always relative to the result.
    const double scale = given.trial.window.is_sum || i == 2 ? 10 : 1;
    for (std::size_t j = 0; j < expected[i].values.size(); ++j) {
      const double want = expected[i].values[j];
      const double got = actual[i].values[j];
      if (got == want || (std::isnan(got) && std::isnan(want))) continue;
      const double allowed = is_quantized(given.type)
                                 ? 1
                                 : tolerance_of(given) * std::max(is_half(given.type) ? 0.01 : scale, std::abs(want));
      ASSERT_TRUE(!is_exact && std::isfinite(want) && std::abs(got - want) <= allowed)
          << "element " << j << " of result " << i << " is " << got << ", not " << want;
    }
  }
  const Tensors again = results_of(given, seed, &device);
  for (std::size_t i = 0; i < actual.size(); ++i) ASSERT_TRUE(has_same_bits(again[i], actual[i])) << "result " << i;
}

std::vector<PoolingCase> cases_for_each_kernel() {
  const Axis overlapping{3, 2};
  const Axis padded{3, 2, 1, 1, 1};
  const Axis centred{3, 1, 1, 1, 1};
  const Axis periodic{3, 1, 1, 1, 1, "periodic"};
  const Axis reflected{3, 2, 2, 2, 2, "reflect"};
  const Axis replicated{4, 1, 1, 2, 1, "replicate"};
  const Axis adaptive{.adaptive_windows = 4};
  return {
      // Tiles: along channels, along rows, as parts of a window, and through a stage.
      {{{{padded, overlapping}, true}, {2, 9, 12, 8}, true, true}, float32, uint8},
      {{{{centred, centred}}, {2, 3, 7, 12}, false}, float32},
      {{{{{2, 2}, {2, 2}}}, {2, 3, 6, 16}}, float16, uint8, PoolingCase::off_alignment},
      {{{{{4, 4}, {8, 8}}}, {2, 2, 9, 18}}, float64, uint8},
      {{{{padded, overlapping}, true}, {3, 7, 23, 35}}, float32, uint8},
      {{{{centred, centred}, false, true}, {3, 11, 17, 17}, false}, bfloat16},
      {{{{{3, 2, 2, 2, 1}}}, {2, 3, 1001}}, float16, int64},
      // Edges, adaptive windows and gaps.
      {{{{reflected, periodic}}, {2, 2, 9, 7}}, float32, int32, PoolingCase::host, true},
      {{{{replicated, periodic}}, {2, 6, 7, 3}, false, true}, float64, std::nullopt, PoolingCase::with_gaps},
      {{{{adaptive, adaptive}}, {2, 10, 7, 4}, true, true}, float32},
      // Teams, and teams in parts.
      {{{{{8}, {8}}}, {3, 5, 8, 8}, false}, float32},
      {{{{{30}, {23}}}, {2, 30, 23, 12}, true, true}, float32, int32},
      {{{{{301}, {299}}}, {1, 2, 301, 299}}, float32, int64},
      {{{{{301}, {299}}}, {1, 2, 301, 299}, false}, uint8},
      // Masks, weights and powers.
      {{{{padded, padded}}, {2, 3, 9, 8}}, float32, int32, PoolingCase::host, false, float64},
      {{{{padded, padded}}, {2, 9, 8, 3}, false, true},
       float32,
       std::nullopt,
       PoolingCase::device,
       false,
       uint8,
       float64},
      {{{{overlapping, padded}, false, false, true, 3}, {2, 3, 9, 8}, false}, float16},
      // Positions anywhere.
      {.trial = {{{{2, 2}, {2, 2}}}, {2, 2, 40, 30}}, .indices = int64, .unpools = true, .shuffles = true},
      {.trial = {{{{2, 2}, {2, 2}}}, {2, 6, 4, 3}, true, true},
       .type = int8,
       .indices = int32,
       .home = PoolingCase::with_gaps,
       .column_major = true,
       .unpools = true},
  };
}

}  // namespace neurtran::test
