#include "train/feature_moments.hpp"

#include <algorithm>
#include <cmath>

#include "base/data_type.hpp"
#include "nn/model/subdomains.hpp"
#include "ops/shaping.hpp"
#include "transform/layouts.hpp"

namespace neurtran {
namespace {

/// A source whose missing values are NaNs like any other, so that they pass through the layers.
class GapsAsNans final : public Source {
 public:
  explicit GapsAsNans(std::shared_ptr<const Source> source) : source_(std::move(source)), form_(source_->form()) {
    form_.has_gaps = false;
  }

  [[nodiscard]] const Form& form() const override { return form_; }

  void read(Range samples, const View& to) const override { source_->read(samples, to); }

 private:
  std::shared_ptr<const Source> source_;
  Form form_;
};

/// Puts NaNs in the place of the inputs' `fill`. Gives whether any input has such a place.
bool uncover_gaps(Feeds& feeds, const Specialization& shapes) {
  bool has_gaps = false;
  for (std::size_t i = 0; i < feeds.inputs.size(); ++i) {
    Feed& feed = feeds.inputs[i];
    if (!feed.open_unfilled || !is_real(feed.view.type()) || shapes.inputs[i].element_kind != ElementKind::reals ||
        shapes.inputs[i].has_origin())
      continue;
    std::shared_ptr<const Source> unfilled = feed.open_unfilled();
    if (!unfilled->form().has_gaps || unfilled->form().type != feed.view.type()) continue;
    feed.source = std::make_shared<GapsAsNans>(std::move(unfilled));
    has_gaps = true;
  }
  return has_gaps;
}

/// The extents of a sample without those of its `channels`, which is an axis of the batch.
Extents cells_in(Extents sample, std::size_t channels) {
  if (channels >= 1 && channels <= sample.size())
    sample.erase(sample.begin() + static_cast<std::ptrdiff_t>(channels) - 1);
  return sample;
}

}  // namespace

FeatureProbe::FeatureProbe(const Model& model, std::shared_ptr<const Specialization> shapes, std::size_t statistic)
    : shapes_(std::move(shapes)), found_(Array(model.architecture().type, std::array<std::int64_t, 1>{})) {
  Builder builder;
  const Values inputs = builder.inputs_like(shapes_->graph);
  Value rows = builder.include(shapes_->graph, inputs)[shapes_->outputs.size() + statistic];
  features_ = rows.shape()[2].fixed();
  size_ = rows.shape()[1].fixed() * features_;
  const LayerResult& layer = shapes_->results[model.architecture().weights[shapes_->statistics[statistic]].layer];
  const Extents sample = fixed_extents(axes_of(layer.shape, 1));
  cells_ = cells_in(sample, layer.channels);
  channels_ = size_ / checked_product(span_of(cells_));
  // The probe's result has the channels last, unless each element is a feature.
  if (features_ == size_ && layer.channels < sample.size())
    after_channels_ = checked_product(span_of(sample).subspan(layer.channels));
  batch_size_ = shapes_->has_samples ? std::clamp<std::int64_t>((1 << 18) / size_, 1, 256) : 1;
  has_cells_ = size_ > channels_;
  std::vector<FieldPlace> places(2);
  if (const SplitField* const split = shapes_->split.get()) {
    rows = ops::reshape(rows, join(join({rows.shape()[0]}, shape_of(span_of(cells_))), {channels_}));
    places[1] = split->place_in(features_ == channels_ ? rows.shape() : Shape{1}, rows.rank() - 1);
    cells_ = fixed_extents(axes_of(split->decomposition->own_shape(rows.shape(), places[1]), 1, rows.rank() - 1));
    size_ = checked_product(span_of(cells_)) * channels_;
    std::ranges::copy(field_places(shapes_->inputs), std::back_inserter(places));
  }
  found_ = Array(rows.type(), std::array{batch_size_ * size_});

  Ports ports{.outputs = {{1}}, .weights = 0};
  while (ports.inputs.size() < shapes_->inputs.size()) ports.inputs.push_back({2 + ports.inputs.size()});
  std::ranges::copy(model.weight_ports(0), std::back_inserter(ports.inputs));
  ports.inputs.resize(inputs.size(), {0});  // Nothing reads the keys and the count of samples.
  plan_ = compile_plan(*shapes_, choose_layouts(builder.finish(inputs, {rows})), ports, places, model.target());
}

bool FeatureProbe::mark_scored_cells(const Examples& examples, std::int64_t row) {
  const std::int64_t cell_count = size_ / channels_;
  bool is_whole = examples.outputs().empty();
  is_scored_.assign(static_cast<std::size_t>(cell_count), false);
  for (std::size_t i = 0; i < examples.outputs().size() && !is_whole; ++i) {
    const Examples::Output& output = examples.outputs()[i];
    const TensorSpec spec = examples.target_spec(i);
    if (output.demand.kind == Demand::nothing) continue;
    is_whole = terms_.factors(i).empty() || spec.rows != Symbol::samples;
    const std::size_t axis = output.demand.class_axis.value_or(spec.channels);
    const bool has_the_cells =
        output.demand.kind != Demand::any_shape && has_cells_ && cells_in(spec.extents, axis) == cells_;
    const std::int64_t after =
        has_the_cells ? checked_product(span_of(spec.extents).subspan(std::min(axis, spec.extents.size()))) : 1;
    for (std::int64_t term = 0; term < output.terms && !is_whole; ++term) {
      if (terms_.factors(i)[static_cast<std::size_t>(row * output.terms + term)] == 0) continue;
      is_whole = !has_the_cells;
      if (has_the_cells)
        is_scored_[static_cast<std::size_t>(term / (output.terms / cell_count * after) * after + term % after)] = true;
    }
  }
  // The other ranks' cells of a split field belong to the same sample.
  const std::int64_t own = is_whole ? 2 : std::min<std::int64_t>(1, std::ranges::count(is_scored_, true));
  const std::int64_t all = shapes_->split ? shapes_->split->decomposition->ranks().maximum(own) : own;
  if (all == 2) is_scored_.assign(is_scored_.size(), true);
  return all > 0;
}

template <class Visitor>
void FeatureProbe::for_each_value(const Model& model, Reader& reader, std::int64_t samples, bool skips_nans,
                                  const Visitor& visit) {
  Device* const device = model.target().device;
  reader.start({{0, samples}, reader.grouping(samples, false)});
  for (std::int64_t done = 0; done < samples; done += batch_size_) {
    reader.fill({done, std::min(samples, done + batch_size_)}, batch_);
    if (batch_.size() == 0) continue;
    terms_.find(reader.examples(), batch_);
    values_.resize(static_cast<std::size_t>(batch_.size() * size_));
    std::vector<void*> arguments{const_cast<void*>(model.values(device).data()), found_.change(device).mutable_data()};
    for (std::size_t i = 0; i < shapes_->inputs.size(); ++i) arguments.push_back(batch_.part(i).argument());
    plan_->run(arguments, batch_.counts(), model.version(), workspace_);
    copy(rows_of(found_.view(), {0, std::ssize(values_)}), {values_.data(), {std::ssize(values_)}});
    if (!skips_nans && !std::ranges::all_of(values_, [](double value) { return std::isfinite(value); })) {
      if (const Text place = place_of_non_finite(reader.examples(), batch_); first_fault_.str().empty())
        first_fault_ = place;
    }
    for (std::int64_t row = 0; row < batch_.size(); ++row) {
      if (!mark_scored_cells(reader.examples(), row)) continue;
      const bool is_whole = std::ranges::count(is_scored_, false) == 0;
      for (std::int64_t at = 0, feature = 0; at < size_; ++at, feature = feature + 1 == features_ ? 0 : feature + 1) {
        const bool is_scored =
            is_whole || is_scored_[static_cast<std::size_t>(at / (channels_ * after_channels_) * after_channels_ +
                                                            at % after_channels_)];
        visit(static_cast<std::size_t>(is_scored ? feature : features_ + feature),
              values_[static_cast<std::size_t>(row * size_ + at)]);
      }
    }
  }
  reader.finish();
}

std::vector<Moments> FeatureProbe::measure(const Model& model, const Feeds& feeds, const FittingData& data,
                                           bool skips_nans) {
  // The targets need not be read if one of them makes every sample count.
  const auto is_plain = [](const Feeds::Output& output) { return output.target && !is_weighted(output); };
  const bool counts_all = data.ranks.maximum(std::ranges::any_of(feeds.outputs, is_plain) ? 0 : 1) == 0;
  const Examples examples(model, shapes_, feeds, counts_all ? std::span<const Demand>() : data.demands);
  Reader reader(examples, data.ranks, data.buffering);
  const std::int64_t samples = std::min(data.samples, reader.total());
  if (samples == 0) invalid("adapting needs at least one sample, but x has none");

  const auto features = static_cast<std::size_t>(features_);
  MomentSums sums(2 * features);
  for_each_value(model, reader, samples, skips_nans, [&](std::size_t bin, double value) {
    if (!skips_nans || !std::isnan(value)) sums.add(bin, value);
  });
  const std::vector<Moments> bins = sums.moments(data.ranks);
  std::vector<Moments> all;
  for (std::size_t i = 0; i < features; ++i) {
    const Moments& scored = bins[i];
    const Moments& masked = bins[features + i];
    all.push_back(scored.count > 0 && !varies(masked, found_.type()) ? scored : joined(scored, masked));
  }
  return all;
}

std::vector<Moments> FeatureProbe::measure(const Model& model, const FittingData& data) {
  const Feeds feeds(model.architecture(), data.lists);
  Feeds uncovered = feeds;
  first_fault_ = {};
  const bool has_gaps = data.ranks.maximum(uncover_gaps(uncovered, *shapes_) ? 1 : 0) != 0;
  std::vector<Moments> valid = measure(model, uncovered, data, has_gaps);
  if (!has_gaps || std::ranges::count(valid, 0, &Moments::count) == 0) return valid;
  const std::vector<Moments> filled = measure(model, feeds, data, false);
  for (std::size_t i = 0; i < valid.size(); ++i) {
    if (valid[i].count == 0) valid[i] = filled[i];
  }
  return valid;
}

}  // namespace neurtran
