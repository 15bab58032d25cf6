#include "train/adapt.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/attributes.hpp"
#include "base/data_type.hpp"
#include "nn/layers/table.hpp"
#include "train/target_scale.hpp"

namespace neurtran {
namespace {

using Occasion = Adapter::Occasion;

// The values of the statistic `fitted`. While it is `partly_fitted`, the features with the deviation of a constant
// have never varied.
constexpr double never_fitted = 0;
constexpr double partly_fitted = 0.5;
constexpr double wholly_fitted = 1;

/// The statistics of one layer.
struct Statistics {
  /// A constant input is only shifted, and a constant target is all that its element ever gives.
  [[nodiscard]] double deviation_of_constant() const { return is_of_targets ? 0 : 1; }

  const Weight& mean;
  const Weight& deviation;
  const Weight& fitted;
  bool is_of_targets;
};

/// Those to which the weight at `place` belongs, if it is their mean.
std::optional<Statistics> statistics_at(const Architecture& architecture, std::size_t place) {
  const std::vector<Weight>& weights = architecture.weights;
  const Weight& mean = weights[place];
  if (!mean.is_statistic || mean.name != "mean") return std::nullopt;
  const bool is_of_targets = architecture.layer(mean.layer).as<layers::Destandardize>() != nullptr;
  if (!is_of_targets && architecture.layer(mean.layer).as<layers::Standardize>() == nullptr) return std::nullopt;
  const auto deviation = find_array(weights, mean.layer, "deviation");
  const auto fitted = find_array(weights, mean.layer, "fitted");
  if (!deviation || !fitted) return std::nullopt;
  return Statistics{mean, weights[*deviation], weights[*fitted], is_of_targets};
}

std::vector<double> numbers_of(const Model& model, const Weight& weight) {
  const ConstView stored = part_for(weight, model.values(model.target().device));
  std::vector<double> numbers(static_cast<std::size_t>(stored.size()));
  model.target().copy(stored, {numbers.data(), stored.extents()});
  return numbers;
}

/// The logarithm of a spread is shifted by that of its mean's deviation.
void scale_spreads(const TargetMoments& found, std::vector<double>& means, std::vector<double>& deviations) {
  for (std::size_t i = 0; i < found.mean_of.size(); ++i) {
    const std::optional<std::size_t> partner = found.mean_of[i];
    if (!partner) continue;
    means[i] = std::log(std::max<double>(deviations[*partner], std::numeric_limits<float>::min()));
    deviations[i] = deviations[*partner] > 0 ? 1 : 0;
  }
}

void require_usable(const TargetMoments& measured, const Statistics& statistics) {
  const std::vector<Moments>& found = measured.moments;
  if (std::ranges::count(found, 0, &Moments::count) == std::ssize(found))
    invalid("it cannot be fitted, since every sample has the weight 0, is masked or lacks its target");
  const auto bad = std::ranges::find_if(found, [](const Moments& one) { return !std::isfinite(one.variance); });
  if (bad == found.end()) return;
  fail(Status::not_finite, "feature ", Position{bad - found.begin()}, " of its ",
       statistics.is_of_targets ? "target" : "input", " is not finite in every sample",
       measured.first_fault.str().empty() ? "" : ": ", measured.first_fault);
}

void fit_statistics(Model& model, const Statistics& statistics, const TargetMoments& measured, double before,
                    Occasion occasion) {
  require_usable(measured, statistics);
  const std::vector<Moments>& found = measured.moments;
  const DataType type = model.architecture().type;
  const bool is_first = before == never_fitted || occasion == Occasion::request;
  const bool has_spread = std::ranges::any_of(found, [&](const Moments& one) { return varies(one, type); });
  if (is_first && !has_spread && occasion != Occasion::request)
    invalid("it cannot be fitted to data in which nothing varies; call adapt with typical samples before training");
  const bool goes_on = occasion == Occasion::step || (is_first && !has_spread);

  std::vector<double> means = numbers_of(model, statistics.mean);
  std::vector<double> deviations = numbers_of(model, statistics.deviation);
  const double constant = statistics.deviation_of_constant();
  double state = wholly_fitted;
  bool has_changed = is_first || !goes_on;
  for (std::size_t i = 0; i < found.size(); ++i) {
    if ((!is_first && deviations[i] != constant) || (!measured.mean_of.empty() && measured.mean_of[i])) continue;
    if (varies(found[i], type)) {
      means[i] = found[i].mean;
      deviations[i] = std::sqrt(found[i].variance);
      if (goes_on && static_cast<float>(deviations[i]) == constant) deviations[i] = std::nextafter(1.0F, 2.0F);
      has_changed = true;
      continue;
    }
    const double drift = (found[i].mean - means[i]) / 4;
    if (!is_first && goes_on && found[i].count > (statistics.is_of_targets ? 1 : 0) &&
        varies({found[i].count, means[i], drift * drift}, type)) {
      invalid("feature ", Position{static_cast<std::int64_t>(i)}, " of its ",
              statistics.is_of_targets ? "target" : "input",
              " differs between batches but not within one, so no batch shows its "
              "spread; call adapt with typical samples before training");
    }
    if (is_first || (!goes_on && found[i].count > 0)) means[i] = found[i].mean;
    deviations[i] = constant;
    if (goes_on) state = partly_fitted;
  }
  if (!has_changed) return;
  scale_spreads(measured, means, deviations);
  const auto store = [&](const Weight& weight, const double* numbers) {
    copy({numbers, span_of(weight.extents)}, part_for(weight, model.change_values()));
  };
  store(statistics.mean, means.data());
  store(statistics.deviation, deviations.data());
  store(statistics.fitted, &state);
}

/// The output that ends in this layer, if the data have a target for it.
std::optional<std::size_t> output_to_fit(const Architecture& architecture, std::size_t layer, const FittingData& data,
                                         Occasion occasion) {
  const Feeds feeds(architecture, data.lists);
  for (std::size_t i = 0; i < feeds.outputs.size(); ++i) {
    if (destandardize_of(architecture, i) == layer) return feeds.outputs[i].target ? std::optional(i) : std::nullopt;
  }
  if (occasion == Occasion::request && data.lists.y.empty()) return std::nullopt;
  invalid("it must end the network to be fitted to the targets; or set its mean and deviation with set_parameters");
}

/// Calls `visit(title, fitted, is_frozen)` for each layer that is fitted.
template <class Visitor>
void for_each_standardize(const Model& model, const Visitor& visit) {
  const Architecture& architecture = model.architecture();
  if (architecture.value_count == architecture.parameter_count) return;
  for (std::size_t i = 0; i < architecture.weights.size(); ++i) {
    if (const auto layer = statistics_at(architecture, i)) {
      visit(Quoted{architecture.name_of_layer(layer->mean.layer)}, numbers_of(model, layer->fitted)[0],
            architecture.is_frozen(layer->mean));
    }
  }
}

}  // namespace

bool needs_adapting(const Model& model) {
  bool is_needed = false;
  for_each_standardize(model, [&](Quoted name, double fitted, bool is_frozen) {
    if (fitted == never_fitted && is_frozen)
      invalid("layer ", name, " is frozen, but has never been fitted; unfreeze it, or call adapt before freeze");
    is_needed = is_needed || (!is_frozen && (fitted == never_fitted || fitted == partly_fitted));
  });
  return is_needed;
}

void require_adapted(const Model& model) {
  for_each_standardize(model, [](Quoted name, double fitted, bool /*is_frozen*/) {
    if (fitted == never_fitted)
      invalid("layer ", name, " has never been fitted; call adapt with typical samples before training");
  });
}

void Adapter::specialize(const Model& model, const FeedLists& lists) {
  const std::vector<ConstView> x = Feeds(model.architecture(), lists).input_views();
  if (shapes_ && shapes_->accepts(x)) return;
  probes_.clear();
  shapes_ = model.specialize(x, Purpose::adapting);
}

void Adapter::adapt_on_request(Model& model, const FittingData& data, DataRecord& record) {
  specialize(model, data.lists);
  {
    const Examples examples(model, shapes_, Feeds(model.architecture(), data.lists), data.demands);
    Reader reader(examples, data.ranks, data.buffering);
    const std::int64_t samples = reader.total();
    if (samples == 0) invalid("adapting needs at least one sample, but x has none");
    const std::int64_t size = std::ranges::max(examples.fields(), {}, &Examples::Field::row_size).row_size();
    const std::int64_t batch_size =
        shapes_->has_samples ? std::max<std::int64_t>(1, (1 << 18) / std::max<std::int64_t>(1, size)) : 1;
    Batch batch;
    reader.start({{0, samples}, reader.grouping(samples, false)});
    for (std::int64_t done = 0; done < samples; done += batch_size) {
      reader.fill({done, std::min(samples, done + batch_size)}, batch);
      record.note(model.architecture(), examples, batch, data.ranks, true);
    }
  }
  adapt(model, data, Occasion::request, &record.moments);
}

void Adapter::adapt(Model& model, const FittingData& data, Occasion occasion, LayerMoments* seen) {
  const Architecture& architecture = model.architecture();
  specialize(model, data.lists);
  const auto measure = [&](const Statistics& layer, std::size_t place) -> std::optional<TargetMoments> {
    if (layer.is_of_targets) {
      const std::optional<std::size_t> output = output_to_fit(architecture, layer.mean.layer, data, occasion);
      return output ? std::optional(measure_targets(model, shapes_, data, *output, layer.mean.layer)) : std::nullopt;
    }
    const auto statistic =
        static_cast<std::size_t>(std::ranges::find(shapes_->statistics, place) - shapes_->statistics.begin());
    if (statistic == shapes_->statistics.size()) return std::nullopt;
    FeatureProbe& probe = probes_.try_emplace(statistic, model, shapes_, statistic).first->second;
    return TargetMoments{probe.measure(model, data), {}, probe.first_fault()};
  };
  std::optional<Array> before;
  try {
    for (std::size_t place = 0; place < architecture.weights.size(); ++place) {
      const std::optional<Statistics> layer = statistics_at(architecture, place);
      if (!layer || architecture.is_frozen(layer->mean)) continue;
      const double fitted = numbers_of(model, layer->fitted)[0];
      if (occasion != Occasion::request && fitted != never_fitted && fitted != partly_fitted) continue;
      const auto fit = [&] {
        std::optional<TargetMoments> found = measure(*layer, place);
        if (!found) return;
        if (seen != nullptr) {
          std::vector<Moments>& earlier = (*seen)[layer->mean.layer];
          earlier.resize(found->moments.size());
          std::ranges::transform(earlier, found->moments, earlier.begin(),
                                 [](const Moments& a, const Moments& b) { return joined(a, b); });
          found->moments = earlier;
        }
        if (!before) before = copy_of_statistics(model);
        fit_statistics(model, *layer, *found, fitted, occasion);
      };
      in_context(fit, "layer ", Quoted{architecture.name_of_layer(layer->mean.layer)});
    }
  } catch (...) {
    if (before) copy(before->view(), model.change_statistics());
    throw;
  }
}

Array copy_of_statistics(const Model& model) {
  const ConstView statistics = model.statistics(model.target().device);
  Array kept(statistics.type(), statistics.extents());
  model.target().copy(statistics, kept.view());
  return kept;
}

}  // namespace neurtran
