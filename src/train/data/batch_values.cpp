#include "train/data/batch_values.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/data_type.hpp"

namespace neurtran {

std::vector<double> values_of(const Examples& examples, const Batch& batch, std::size_t field) {
  const Batch::Part& part = batch.part(field);
  const DataType type = examples.batch_type(examples.fields()[field]);
  std::vector<double> values(static_cast<std::size_t>(part.bytes / size_of(type)));
  const ConstView held(part.data != nullptr ? part.data : part.on_device, type, std::array{std::ssize(values)});
  const View to(values.data(), {std::ssize(values)});
  if (values.empty()) return values;
  part.data != nullptr ? copy(held, to) : examples.device()->transfer(examples.device()->here(held), to);
  return values;
}

void ScoredTerms::find(const Examples& examples, const Batch& batch) {
  examples_ = &examples;
  factors_.assign(examples.outputs().size(), {});
  for (std::size_t i = 0; i < factors_.size(); ++i) {
    const Examples::Output& output = examples.outputs()[i];
    if (output.is_weighted && (output.weights || output.demand.kind != Demand::any_shape))
      factors_[i] = targets_.read_factors(examples, batch, i);
  }
}

bool ScoredTerms::counts(std::size_t output, std::int64_t row, std::int64_t element) const {
  if (factors_[output].empty()) return true;
  const Examples::Output& given = examples_->outputs()[output];
  std::int64_t term = given.demand.kind == Demand::any_shape ? 0 : element;
  if (const std::optional<std::size_t> axis = given.demand.class_axis) {
    const std::int64_t inner = checked_product(span_of(examples_->shapes().outputs[output].extents).subspan(*axis));
    term = element / (inner * given.classes) * inner + element % inner;
  }
  return factors_[output][static_cast<std::size_t>(row * given.terms + term)] != 0;
}

bool ScoredTerms::counts(std::int64_t row) const {
  bool has_loss = false;
  for (std::size_t i = 0; i < factors_.size(); ++i) {
    const Examples::Output& output = examples_->outputs()[i];
    if (output.demand.kind == Demand::nothing) continue;
    has_loss = true;
    if (factors_[i].empty() || examples_->shapes().has_graphs) return true;
    const auto first = factors_[i].begin() + row * output.terms;
    if (std::count(first, first + output.terms, 0.0) < output.terms) return true;
  }
  return !has_loss;
}

Text place_of_non_finite(const Examples& examples, const Batch& batch) {
  if (batch.size() == 0) return {};
  ScoredTerms scored;
  scored.find(examples, batch);
  for (std::size_t i = 0; i < examples.fields().size(); ++i) {
    const Examples::Field& field = examples.fields()[i];
    if (field.role != Examples::Field::input && field.role != Examples::Field::target) continue;
    const std::vector<double> values = values_of(examples, batch, i);
    const std::int64_t size = field.row_size();
    for (std::int64_t at = 0; at < std::ssize(values); ++at) {
      const double value = values[static_cast<std::size_t>(at)];
      if (std::isfinite(value) ||
          (field.role == Examples::Field::target && !scored.counts(field.spec, at / size, at % size)))
        continue;
      Text text =
          Text::of(examples.name_of(field.role, field.spec), " holds ", std::isnan(value) ? "a NaN" : "an infinity");
      if (field.is_shared) return text;
      std::int64_t row = at / size;
      auto pick = batch.picks(field.symbol).begin();
      for (; row >= pick->count; ++pick) row -= pick->count;
      if (field.source) return text << " in " << field.source->place_of(pick->sample + row, at % size);
      return text << " in " << (field.symbol == Symbol::samples ? "sample " : "row ") << Position{pick->sample + row};
    }
  }
  return {};
}

Text place_of_non_finite(const Examples& examples, const Batch& batch, const Ranks& ranks) {
  Text place = place_of_non_finite(examples, batch);
  const bool is_found = !place.str().empty();
  if (ranks.maximum(is_found ? 1 : 0) != 0 && !is_found) ranks.require_same("faults", {});
  return place;
}

}  // namespace neurtran
