#include "train/target_scale.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/attributes.hpp"
#include "nn/layers/array_functions.hpp"
#include "nn/layers/table.hpp"
#include "nn/model/subdomains.hpp"
#include "ops/elementwise.hpp"
#include "ops/indexing.hpp"
#include "ops/shaping.hpp"
#include "train/trainer.hpp"

namespace neurtran {
namespace {

/// Calls `visit(element, value)` for each target that counts, and `goes_on(batch)` after each batch.
template <class Visitor, class GoesOn>
void for_each_target(Reader& reader, std::size_t output, std::int64_t samples, const Visitor& visit,
                     const GoesOn& goes_on) {
  const Examples& examples = reader.examples();
  const std::size_t field = examples.outputs()[output].target.value_or(0);
  const std::int64_t size = std::max<std::int64_t>(1, examples.fields()[field].row_size());
  const std::int64_t batch_size = examples.shapes().split ? 1 : std::clamp<std::int64_t>((1 << 18) / size, 1, 256);
  Batch batch;
  ScoredTerms scored;
  reader.start({{0, samples}, reader.grouping(samples, false)});
  for (std::int64_t done = 0; done < samples; done += batch_size) {
    reader.fill({done, std::min(samples, done + batch_size)}, batch);
    if (batch.size() > 0) {
      scored.find(examples, batch);
      const std::vector<double> values = values_of(examples, batch, field);
      for (std::int64_t row = 0; row < std::ssize(values) / size; ++row) {
        for (std::int64_t element = 0; element < size; ++element) {
          if (scored.counts(output, row, element))
            visit(element, values[static_cast<std::size_t>(row * size + element)]);
        }
      }
    }
    if (!goes_on(batch)) break;
  }
  reader.finish();
}

/// The least gradient with which the optimiser still moves as it should.
double least_gradient(const UpdateRule& rule) {
  constexpr double usual_epsilon = 1e-8;
  constexpr double usual_rate = 1e-2;
  const double by_rate = usual_epsilon * usual_rate / std::max(usual_rate, rule.learning_rate());
  return std::min(usual_epsilon, read_real(rule.description().attributes, "epsilon").value_or(by_rate));
}

}  // namespace

std::optional<std::size_t> destandardize_of(const Architecture& architecture, std::size_t output) {
  std::vector<std::size_t> ends;
  for (std::size_t i = 0; i < architecture.layers.size(); ++i) {
    if (architecture.layer(i).as<layers::Output>() != nullptr) ends.push_back(i);
  }
  for (std::size_t at = ends.empty() ? architecture.layers.size() - 1 : ends[output];;) {
    const TypedLayer& layer = architecture.layer(at);
    if (layer.as<layers::Destandardize>() != nullptr) return layer.holder == at ? std::optional(at) : std::nullopt;
    const bool keeps_order = layer.as<layers::Output>() != nullptr || layer.as<layers::Reshape>() != nullptr ||
                             layer.as<layers::Flatten>() != nullptr;
    if (!keeps_order || layer.origins[0].layer < 0) return std::nullopt;
    at = static_cast<std::size_t>(layer.origins[0].layer);
  }
}

OutputUnits::OutputUnits(const Architecture& architecture, const Specialization& shapes, std::size_t layer, Value y,
                         const Values& weights) {
  const LayerResult& result = shapes.results[layer];
  const Value x = ops::reshape(y, result.shape);
  const auto statistic = [&](std::string_view name) {
    const Value stored = weights[find_array(architecture.weights, layer, name).value_or(0)];
    const bool is_whole = architecture.layer(layer).as<layers::Destandardize>()->per_element;
    const Value aligned = is_whole ? stored : along(stored, x, result.channels);
    return ops::reshape(ops::broadcast_to(aligned, result.shape), y.shape());
  };
  const Value deviation = statistic("deviation");
  mean_ = statistic("mean");
  inverse_ = ops::apply(Function::gate, 1 / deviation, deviation);
}

Value OutputUnits::of_output(Value y) const { return (y - mean_) * inverse_; }

Value OutputUnits::of_target(Value target, std::optional<std::size_t> spread_axis) const {
  const auto half = [&](Value x) {
    return spread_axis ? ops::slice(x, *spread_axis, {0, target.shape()[*spread_axis].fixed()}) : x;
  };
  return (target - half(mean_)) * half(inverse_);
}

TargetMoments measure_targets(const Model& model, const std::shared_ptr<const Specialization>& shapes,
                              const FittingData& data, std::size_t output, std::size_t layer) {
  const Examples examples(model, shapes, Feeds(model.architecture(), data.lists), data.demands);
  const Examples::Output& given = examples.outputs()[output];
  const Extents& sample = shapes->outputs[output].extents;
  const std::int64_t size = checked_product(span_of(examples.target_spec(output).extents));
  if (const std::int64_t found = examples.fields()[given.target.value_or(0)].row_size(); found != size)
    invalid("it needs a target for each of the ", size, " elements of its output, but a sample has ", found);

  LayerResult result = shapes->results[layer];
  const bool is_whole = model.architecture().layer(layer).as<layers::Destandardize>()->per_element;
  // The targets of an output that is no part of a split field are the same on all the ranks, and count once.
  const bool is_repeated = shapes->split && shapes->outputs[output].field_axes.empty();
  if (shapes->split && !is_repeated)
    result.shape = shapes->split->decomposition->own_shape(
        result.shape, shapes->split->place_in(is_whole ? Shape{1} : result.shape, result.channels));
  const std::int64_t count = is_whole ? checked_product(span_of(sample)) : result.shape[result.channels].fixed();
  const std::int64_t stride = is_whole ? 1 : product(result.shape, result.channels + 1).fixed();
  const std::optional<std::size_t> axis = given.demand.spread_axis;
  const std::int64_t half = axis ? checked_product(span_of(sample).subspan(*axis - 1)) / 2 : size;
  TargetMoments found{{}, std::vector<std::optional<std::size_t>>(static_cast<std::size_t>(count)), {}};
  std::vector<std::size_t> features;
  for (std::int64_t element = 0; element < size; ++element) {
    const std::int64_t place = element + element / half * half;
    features.push_back(static_cast<std::size_t>(place / stride % count));
    if (axis) found.mean_of[static_cast<std::size_t>((place + half) / stride % count)] = features.back();
  }

  Buffering buffering = data.buffering;
  buffering.needs_inputs = false;
  Reader reader(examples, data.ranks, buffering);
  MomentSums sums(static_cast<std::size_t>(count));
  bool is_finite = true;
  const auto add = [&](std::int64_t element, double value) {
    is_finite = is_finite && std::isfinite(value);
    if (!is_repeated || data.ranks.is_first()) sums.add(features[static_cast<std::size_t>(element)], value);
  };
  for_each_target(reader, output, std::min(data.samples, reader.total()), add, [&](const Batch& batch) {
    if (!is_finite && found.first_fault.str().empty()) found.first_fault = place_of_non_finite(examples, batch);
    return true;
  });
  found.moments = sums.moments(data.ranks);
  return found;
}

void require_trainable_targets(const Model& model, const Trainer& trainer, const Examples& examples,
                               const Ranks& ranks) {
  constexpr std::int64_t buffer_bytes = 16 << 20;
  constexpr double largest_tiny = 3e-5;
  const Criterion& criterion = trainer.criterion();
  if (criterion.is_custom() || trainer.updater().rule().is_lbfgs()) return;
  const double least = least_gradient(trainer.updater().rule());
  for (std::size_t i = 0; i < examples.outputs().size(); ++i) {
    const int degree = criterion.loss(i).degree;
    const double weight = criterion.loss_weight(i);
    if (!examples.outputs()[i].target || degree == 0 || weight == 0 || destandardize_of(model.architecture(), i))
      continue;
    Reader reader(examples, ranks, {.bytes = buffer_bytes, .reads_ahead = false, .needs_inputs = false});
    std::array<double, 2> own{};
    double size = 0;
    const auto is_tiny = [&] {
      return size < largest_tiny && std::pow(std::pow(weight, 1.0 / degree) * size, 2) < least;
    };
    for_each_target(
        reader, i, reader.total(),
        [&](std::int64_t /*element*/, double value) { own = {own[0] + value * value, own[1] + 1}; },
        [&](const Batch& /*batch*/) {
          std::array all = own;
          ranks.sum({all.data(), {2}});
          size = std::sqrt(all[0] / std::max(1.0, all[1]));
          return is_tiny();
        });
    if (size > 0 && is_tiny()) {
      invalid(
          examples.name_of(Examples::Field::target, i), " has the root mean square ", size,
          ", which is too small for the optimiser to make progress; end the network with destandardize(), so that the "
          "loss is taken in units of the targets' spread. For a model from a file, give compile the option "
          "loss_weights, with ",
          std::pow(10.0, std::round(-degree * std::log10(size))), " for this output");
    }
  }
}

}  // namespace neurtran
