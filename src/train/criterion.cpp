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
  if (is_one_of(loss, {"custom"})) {
    name_ = "custom";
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

Scores Criterion::scores(const Tallies& tallies) const {
  Scores scores{{"loss", total_loss(tallies)}};
  for (std::size_t i = 0; i < names_.size() && !is_custom(); ++i) {
    std::size_t place = place_of(i);
    if (tallies[place + 1] == 0) continue;
    const std::string prefix = names_.size() == 1 ? "" : names_[i] + ".";
    scores.try_emplace(prefix + "loss", mean_at(tallies, place));
    for (const MetricKind* metric : metrics_)
      scores.try_emplace(prefix + std::string(metric->name), metric->finish(mean_at(tallies, place += 2)));
  }
  return scores;
}

}  // namespace neurtran
