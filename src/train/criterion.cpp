#include "train/criterion.hpp"

#include <algorithm>
#include <cmath>

#include "base/attributes.hpp"

#include "nn/formula/formula.hpp"

namespace neurtran {
namespace {

std::vector<std::string_view> words_in(std::string_view text) {
  constexpr std::string_view gaps = " ,\t";
  std::vector<std::string_view> words;
  for (std::size_t at = text.find_first_not_of(gaps); at != std::string_view::npos;
       at = text.find_first_not_of(gaps, at + words.back().size()))
    words.push_back(text.substr(at, text.find_first_of(gaps, at) - at));
  return words;
}

/// What lies between the commas outside any brackets.
std::vector<std::string_view> entries_in(std::string_view text) {
  std::vector<std::string_view> entries;
  std::size_t start = 0;
  std::ptrdiff_t depth = 0;
  for (std::size_t at = 0; at <= text.size(); ++at) {
    if (at < text.size()) depth += (text[at] == '(' ? 1 : 0) - (text[at] == ')' ? 1 : 0);
    if (at < text.size() && (text[at] != ',' || depth > 0)) continue;
    start = std::min(at, text.find_first_not_of(" \t", start));
    entries.push_back(text.substr(start, at - start));
    start = at + 1;
  }
  return entries;
}

/// Terms with no weight at all have the mean 0.
double mean_at(const Tallies& tallies, std::size_t place) {
  return tallies[place + 1] == 0 ? 0 : tallies[place] / tallies[place + 1];
}

}  // namespace

Criterion::Criterion(const Architecture& architecture, std::string_view loss, const CompileOptions& options)
    : names_(architecture.output_names), loss_weights_(options.loss_weights), huber_delta_(options.huber_delta) {
  const auto require_one_each = [&](std::size_t count, std::string_view list) {
    if (count != names_.size())
      invalid(list, " needs an entry for each of the ", names_.size(), " outputs, but has ", count);
  };
  for (const std::string_view word : words_in(options.metrics)) {
    if (const MetricKind* metric = &find_metric(word); std::ranges::count(metrics_, metric) == 0)
      metrics_.push_back(metric);
  }
  if (is_one_of(loss, {"custom", "adjoint"})) {
    name_ = is_one_of(loss, {"custom"}) ? "custom" : "adjoint";
    if (!metrics_.empty() || !loss_weights_.empty()) unsupported("a custom loss takes no metrics and no loss_weights");
  } else {
    for (const std::string_view word : is_formula(loss) ? entries_in(loss) : words_in(loss))
      name_.append(name_.empty()      ? ""
                   : is_formula(loss) ? ", "
                                      : " ")
          .append(losses_.emplace_back(find_loss(word)).name);
    if (losses_.size() == 1) losses_.resize(names_.size(), LossKind(losses_.front()));
    require_one_each(losses_.size(), "loss");
  }
  if (loss_weights_.empty()) loss_weights_.resize(names_.size(), 1);
  require_one_each(loss_weights_.size(), "loss_weights");
  for (const double weight : loss_weights_) {
    if (!(weight >= 0) || std::isinf(weight)) invalid("loss_weights must be finite and not negative, but has ", weight);
  }
  if (!(huber_delta_ > 0) || std::isinf(huber_delta_))
    invalid("huber_delta must be positive and finite, but is ", huber_delta_);
}

bool Criterion::has_terms(const Tallies& tallies) const {
  const bool is_any_weighted = std::ranges::max(loss_weights_) > 0;
  for (std::size_t i = 0; i < names_.size(); ++i) {
    if (tallies[place_of(i) + 1] > 0 && (loss_weights_[i] > 0 || !is_any_weighted)) return true;
  }
  return false;
}

void Criterion::require_terms(const Tallies& tallies) const {
  if (!has_terms(tallies)) invalid("there is no target to score: each is missing, is masked or has the weight 0");
}

double Criterion::total_loss(const Tallies& tallies) const {
  double total = mean_at(tallies, place_of_penalty());
  for (std::size_t i = 0; i < names_.size(); ++i) total += loss_weights_[i] * mean_at(tallies, place_of(i));
  return total;
}

bool Criterion::needs_element_sums() const { return std::ranges::count(metrics_, nullptr, &MetricKind::finish) > 0; }

std::vector<std::optional<ElementSums>> Criterion::element_sums(const Tallies& tallies,
                                                                std::span<const std::optional<Extents>> summed) const {
  std::vector<std::optional<ElementSums>> all(names_.size());
  std::span<const double> rest = std::span(tallies).subspan(place_of_penalty() + 2);
  for (std::size_t i = 0; i < summed.size(); ++i) {
    const std::optional<Extents>& sample = summed[i];
    if (!sample) continue;
    const auto count = static_cast<std::size_t>(ElementSums::row_count * checked_product(span_of(*sample)));
    all[i].emplace(rest.first(count), *sample);
    rest = rest.subspan(count);
  }
  return all;
}

ScoresByElement Criterion::element_scores(const Tallies& tallies, std::span<const std::optional<Extents>> summed,
                                          std::optional<std::int64_t> axis) const {
  ScoresByElement all;
  for (std::size_t i = 0; const std::optional<ElementSums>& sums : element_sums(tallies, summed)) {
    const std::size_t output = i++;
    if (!sums) continue;
    const auto rank = std::ssize(summed[output].value_or(Extents()));
    if (axis && (*axis < -rank || *axis >= rank)) invalid("there is no such axis: a sample of the target has ", rank);
    const auto place = axis ? std::optional(static_cast<std::size_t>((*axis + rank) % rank)) : std::nullopt;
    for (auto& [name, scores] : sums->scores(place))
      all[(names_.size() == 1 ? "" : names_[output] + ".") + name] = std::move(scores);
  }
  return all;
}

Scores Criterion::scores(const Tallies& tallies, std::span<const std::optional<Extents>> summed) const {
  const std::vector<std::optional<ElementSums>> sums = element_sums(tallies, summed);
  Scores scores{{"loss", total_loss(tallies)}};
  for (std::size_t i = 0; i < names_.size() && !is_custom(); ++i) {
    std::size_t place = place_of(i);
    if (tallies[place + 1] == 0) continue;
    const std::string prefix = names_.size() == 1 ? "" : names_[i] + ".";
    scores.try_emplace(prefix + "loss", mean_at(tallies, place));
    const std::optional<ElementSums>& elements = sums[i];
    for (const MetricKind* metric : metrics_) {
      const double mean = mean_at(tallies, place += 2);
      if (metric->finish != nullptr) {
        scores.try_emplace(prefix + std::string(metric->name), metric->finish(mean));
      } else if (elements) {
        scores.try_emplace(prefix + std::string(metric->name), elements->mean_r2());
      }
    }
  }
  return scores;
}

}  // namespace neurtran
