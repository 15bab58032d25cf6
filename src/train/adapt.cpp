#include "train/adapt.hpp"

#include <algorithm>
#include <cmath>

#include "base/attributes.hpp"
#include "base/data_type.hpp"
#include "nn/layers/table.hpp"

namespace neurtran {
namespace {

using Occasion = Adapter::Occasion;

// The values of the statistic `fitted`. While it is `partly_fitted`, the features with the deviation 1 have never
// varied.
constexpr double never_fitted = 0;
constexpr double partly_fitted = 0.5;
constexpr double wholly_fitted = 1;

/// The statistics of one `Standardize` layer.
struct Statistics {
  const Weight& mean;
  const Weight& deviation;
  const Weight& fitted;
};

/// Those to which the weight at `place` belongs, if it is their mean.
std::optional<Statistics> statistics_at(const Architecture& architecture, std::size_t place) {
  const std::vector<Weight>& weights = architecture.weights;
  const Weight& mean = weights[place];
  if (!mean.is_statistic || mean.name != "mean" || architecture.layer(mean.layer).as<layers::Standardize>() == nullptr)
    return std::nullopt;
  const auto deviation = find_array(weights, mean.layer, "deviation");
  const auto fitted = find_array(weights, mean.layer, "fitted");
  if (!deviation || !fitted) return std::nullopt;
  return Statistics{mean, weights[*deviation], weights[*fitted]};
}

std::vector<double> numbers_of(const Model& model, const Weight& weight) {
  const ConstView stored = part_for(weight, model.values(model.target().device));
  std::vector<double> numbers(static_cast<std::size_t>(stored.size()));
  model.target().copy(stored, {numbers.data(), stored.extents()});
  return numbers;
}

void fit_statistics(Model& model, const Statistics& statistics, const std::vector<Moments>& found, double before,
                    Occasion occasion) {
  const DataType type = model.architecture().type;
  if (found[0].count == 0)
    invalid("it cannot be fitted, since every sample has the weight 0, is masked or lacks its target");
  const bool is_first = before == never_fitted || occasion == Occasion::request;
  const bool has_spread = std::ranges::any_of(found, [&](const Moments& one) { return varies(one, type); });
  if (is_first && !has_spread && occasion != Occasion::request)
    invalid("it cannot be fitted to data in which nothing varies; call adapt with typical samples before training");
  const bool goes_on = occasion == Occasion::step || (is_first && !has_spread);

  std::vector<double> means = numbers_of(model, statistics.mean);
  std::vector<double> deviations = numbers_of(model, statistics.deviation);
  double state = wholly_fitted;
  bool has_changed = is_first || !goes_on;
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (!is_first && deviations[i] != 1) continue;
    const Position feature{static_cast<std::int64_t>(i)};
    if (!std::isfinite(found[i].variance))
      fail(Status::not_finite, "feature ", feature, " of its input is not finite in every sample");
    if (varies(found[i], type)) {
      means[i] = found[i].mean;
      deviations[i] = std::sqrt(found[i].variance);
      if (goes_on && static_cast<float>(deviations[i]) == 1) deviations[i] = std::nextafter(1.0F, 2.0F);
      has_changed = true;
      continue;
    }
    const double drift = (found[i].mean - means[i]) / 4;
    if (!is_first && goes_on && varies({found[i].count, means[i], drift * drift}, type)) {
      invalid("feature ", feature,
              " of its input differs between batches but not within one, so no batch shows its "
              "spread; call adapt with typical samples before training");
    }
    if (is_first || !goes_on) means[i] = found[i].mean;
    deviations[i] = 1;  // A constant is only shifted.
    if (goes_on) state = partly_fitted;
  }
  if (!has_changed) return;
  const auto store = [&](const Weight& weight, const double* numbers) {
    copy({numbers, span_of(weight.extents)}, part_for(weight, model.change_values()));
  };
  store(statistics.mean, means.data());
  store(statistics.deviation, deviations.data());
  store(statistics.fitted, &state);
}

/// Calls `visit(title, fitted, is_frozen)` for each `Standardize` layer.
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

void Adapter::adapt(Model& model, const FittingData& data, Occasion occasion) {
  const Architecture& architecture = model.architecture();
  if (const std::vector<ConstView> x = Feeds(architecture, data.lists).input_views();
      !shapes_ || !shapes_->accepts(x)) {
    probes_.clear();
    shapes_ = architecture.specialize(x, Purpose::adapting);
  }
  if (shapes_->statistics.empty()) invalid("this network has no standardize layer to adapt");
  std::optional<Array> before;
  try {
    for (std::size_t i = 0; i < shapes_->statistics.size(); ++i) {
      const std::optional<Statistics> layer = statistics_at(architecture, shapes_->statistics[i]);
      if (!layer || architecture.is_frozen(layer->mean)) continue;
      const double fitted = numbers_of(model, layer->fitted)[0];
      if (occasion != Occasion::request && fitted != never_fitted && fitted != partly_fitted) continue;
      const std::vector<Moments> found = probes_.try_emplace(i, model, shapes_, i).first->second.measure(model, data);
      if (!before) before = copy_of_statistics(model);
      in_context([&] { fit_statistics(model, *layer, found, fitted, occasion); }, "layer ",
                 Quoted{architecture.name_of_layer(layer->mean.layer)});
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
