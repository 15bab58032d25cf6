#include "train/optimizers/optimizer.hpp"

#include <cmath>
#include <string>

#include "ops/elementwise.hpp"
#include "train/settings.hpp"

namespace neurtran {

using Scalars = UpdateRule::Scalars;

struct UpdateRule::Kind {
  std::string_view name;
  std::vector<Setting> settings;
  std::vector<std::string_view> (*slots)(const Scalars& settings);
  Scalars (*scalars)(const Scalars& settings, double step);
  Values (*update)(const Scalars& settings, Value parameters, Value gradient, const Values& slots,
                   const Values& scalars);
};

namespace {

using Names = std::vector<std::string_view>;

constexpr Setting fraction(std::string_view name, double fallback) {
  return {.name = name, .fallback = fallback, .below = 1};
}

/// One that rounds to zero would divide zero by zero wherever a gradient vanishes.
constexpr Setting epsilon_setting(double fallback) { return {"epsilon", fallback, 1e-37}; }

Scalars as_they_are(const Scalars& settings, double /*step*/) { return settings; }

Value root(Value x) { return ops::apply(Function::sqrt, x); }

UpdateRule::Kind sgd_kind() {
  enum Scalar : std::uint8_t { rate, momentum, nesterov };
  return {
      "sgd",
      {{"learning_rate", 1e-2},
       fraction("momentum", 0),
       {.name = "nesterov", .fallback = 0, .kind = AttributeRule::flag}},
      [](const Scalars& settings) { return settings[momentum] > 0 ? Names{"velocity"} : Names{}; },
      as_they_are,
      [](const Scalars& settings, Value parameters, Value gradient, const Values& slots, const Values& s) -> Values {
        if (slots.empty()) return {parameters - s[rate] * gradient};
        const Value velocity = s[momentum] * slots[0] + gradient;
        const Value direction = settings[nesterov] != 0 ? gradient + s[momentum] * velocity : velocity;
        return {parameters - s[rate] * direction, velocity};
      }};
}

/// AdamW is Adam with one more setting.
UpdateRule::Kind adam_kind(bool decays) {
  enum Given : std::uint8_t { rate, beta1, beta2, given_epsilon, weight_decay };
  enum Scalar : std::uint8_t { step_size, keep1, take1, keep2, take2, unbias2, epsilon, shrink };
  std::vector<Setting> all{
      {"learning_rate", 1e-3}, fraction("beta1", 0.9), fraction("beta2", 0.999), epsilon_setting(1e-8)};
  if (decays) all.push_back({"weight_decay", 1e-2});
  return {decays ? "adamw" : "adam", std::move(all),
          [](const Scalars& /*settings*/) { return Names{"first_moment", "second_moment"}; },
          [](const Scalars& s, double step) {
            const double unbiased_rate = s[rate] / (1 - std::pow(s[beta1], step));
            const double unbias = 1 / std::sqrt(1 - std::pow(s[beta2], step));
            Scalars scalars{unbiased_rate, s[beta1], 1 - s[beta1], s[beta2], 1 - s[beta2], unbias, s[given_epsilon]};
            if (s.size() > weight_decay) scalars.push_back(1 - s[rate] * s[weight_decay]);
            return scalars;
          },
          [](const Scalars& /*settings*/, Value parameters, Value gradient, const Values& slots,
             const Values& s) -> Values {
            const Value first = s[keep1] * slots[0] + s[take1] * gradient;
            const Value second = s[keep2] * slots[1] + s[take2] * gradient * gradient;
            const Value spread = root(second) * s[unbias2] + s[epsilon];
            if (s.size() > shrink) parameters = s[shrink] * parameters;
            return {parameters - s[step_size] * (first / spread), first, second};
          }};
}

UpdateRule::Kind rmsprop_kind() {
  enum Scalar : std::uint8_t { rate, alpha, epsilon, momentum, take };
  return {"rmsprop",
          {{"learning_rate", 1e-2}, fraction("alpha", 0.99), epsilon_setting(1e-8), fraction("momentum", 0)},
          [](const Scalars& settings) {
            return settings[momentum] > 0 ? Names{"second_moment", "velocity"} : Names{"second_moment"};
          },
          [](const Scalars& s, double /*step*/) {
            return Scalars{s[rate], s[alpha], s[epsilon], s[momentum], 1 - s[alpha]};
          },
          [](const Scalars& /*settings*/, Value parameters, Value gradient, const Values& slots,
             const Values& s) -> Values {
            const Value second = s[alpha] * slots[0] + s[take] * gradient * gradient;
            const Value scaled = gradient / (root(second) + s[epsilon]);
            if (slots.size() == 1) return {parameters - s[rate] * scaled, second};
            const Value velocity = s[momentum] * slots[1] + scaled;
            return {parameters - s[rate] * velocity, second, velocity};
          }};
}

UpdateRule::Kind adagrad_kind() {
  enum Scalar : std::uint8_t { rate, epsilon };
  return {"adagrad",
          {{"learning_rate", 1e-2}, epsilon_setting(1e-10)},
          [](const Scalars& /*settings*/) { return Names{"sum_of_squares"}; },
          as_they_are,
          [](const Scalars& /*settings*/, Value parameters, Value gradient, const Values& slots,
             const Values& s) -> Values {
            const Value squares = slots[0] + gradient * gradient;
            return {parameters - s[rate] * (gradient / (root(squares) + s[epsilon])), squares};
          }};
}

UpdateRule::Kind lbfgs_kind() {
  return {"lbfgs",
          {{"learning_rate", 1},
           count_setting("iterations", 20, 1),
           count_setting("history", 100, 1),
           {"gradient_tolerance", 0},
           {"change_tolerance", 1e-9}},
          [](const Scalars& /*settings*/) { return Names{}; },
          as_they_are,
          nullptr};
}

const UpdateRule::Kind* find_rule(std::string_view name) {
  static const std::vector<UpdateRule::Kind> kinds{sgd_kind(),     adam_kind(false), adam_kind(true),
                                                   rmsprop_kind(), adagrad_kind(),   lbfgs_kind()};
  for (const UpdateRule::Kind& kind : kinds) {
    if (is_one_of(name, {kind.name})) return &kind;
  }
  unsupported("the optimizer must be one of ", names_in(kinds), ", but is ", Quoted{name});
}

std::string line_search_of(const Attributes& given) {
  const std::string_view name = read_text(given, "line_search").value_or("strong_wolfe");
  for (const char* known : {"strong_wolfe", "none"}) {
    if (is_one_of(name, {known})) return known;
  }
  unsupported("optimizer lbfgs: line_search must be strong_wolfe or none, but is ", Quoted{name});
}

}  // namespace

UpdateRule::UpdateRule(const Optimizer& optimizer)
    : kind_(find_rule(optimizer.name)), description_{std::string(kind_->name)} {
  Attributes numbers = optimizer.attributes;
  if (is_lbfgs()) numbers.erase("line_search");
  Attributes& checked = description_.attributes;
  checked = checked_settings(numbers, kind_->settings, Text::of("optimizer ", kind_->name));
  if (is_lbfgs()) checked["line_search"] = line_search_of(optimizer.attributes);
  if (read_flag(checked, "nesterov").value_or(false) && setting_of(checked, "momentum") == 0)
    invalid("optimizer sgd: nesterov needs a momentum above 0");
  for (const Setting& setting : kind_->settings) settings_.push_back(setting_of(checked, setting.name));
}

std::vector<std::string_view> UpdateRule::slots() const { return kind_->slots(settings_); }

Scalars UpdateRule::scalars(std::int64_t step, double rate) const {
  Scalars settings = settings_;
  settings[0] = rate;
  return kind_->scalars(settings, static_cast<double>(step));
}

Values UpdateRule::update(Value parameters, Value gradient, const Values& slots, const Values& scalars) const {
  if (kind_->update == nullptr) fail(Status::internal_error, kind_->name, " has no update of single elements");
  return kind_->update(settings_, parameters, gradient, slots, scalars);
}

}  // namespace neurtran
