#include "cli/settings.hpp"

#include <algorithm>
#include <tuple>

namespace neurtran::cli {
namespace {

/// An option, and the attribute of the optimiser or the schedule that it sets.
struct AttributeOption {
  const char* option;
  const char* attribute;
};

constexpr auto optimizer_attributes = std::to_array<AttributeOption>(
    {{"learning-rate", "learning_rate"}, {"momentum", "momentum"}, {"weight-decay", "weight_decay"}});
constexpr auto schedule_attributes =
    std::to_array<AttributeOption>({{"schedule-steps", "steps"}, {"schedule-factor", "factor"}, {"warmup", "warmup"}});

CompileSettings settings_of(const Network& network) {
  return network.settings().value_or(CompileSettings{"mse", {"adam"}, {}});
}

/// Another optimiser keeps the settings that it has too. The rate of L-BFGS is the length of a step, and no such one.
Optimizer replacing(const Optimizer& old, const std::string& name) {
  Network probe({input({1}), dense(1)}, {.seed = 0});
  probe.compile("mse", {name});
  Optimizer optimizer = settings_of(probe).optimizer;
  if ((optimizer.name == "lbfgs") != (old.name == "lbfgs")) return optimizer;
  for (auto& [setting, value] : optimizer.attributes) {
    if (old.attributes.contains(setting)) value = old.attributes.at(setting);
  }
  return optimizer;
}

/// Another schedule keeps the warm-up, the least rate and the period. A factor means something else in each.
Schedule replacing(Schedule schedule, const std::string& name) {
  if (is_same_name(schedule.name, name)) return schedule;
  const bool has_period = !is_same_name(name, "constant") && schedule.name != "plateau";
  std::erase_if(schedule.attributes, [&](const auto& entry) {
    return entry.first != "warmup" && entry.first != "minimum" && (entry.first != "steps" || !has_period);
  });
  schedule.name = name;
  return schedule;
}

Schedule schedule_with_options(Schedule schedule, const Arguments& arguments) {
  // The schedule "warmup" is a constant one, whose steps are those of its warm-up.
  if (schedule.name == "warmup" &&
      (arguments.has("warmup") || !is_same_name(arguments.text("schedule", "warmup"), "warmup"))) {
    schedule.attributes["warmup"] = schedule.attributes.at("steps");
    schedule = replacing(schedule, "constant");
  }
  if (arguments.has("schedule")) schedule = replacing(schedule, arguments.text("schedule"));
  if (const auto steps = arguments.integer("schedule-steps", 1)) schedule.attributes["steps"] = *steps;
  if (const auto factor = arguments.real("schedule-factor")) schedule.attributes["factor"] = *factor;
  if (const auto warmup = arguments.integer("warmup", 0)) schedule.attributes["warmup"] = *warmup;
  return schedule;
}

void compile_with_options(Network& network, const Arguments& arguments) {
  auto [loss, optimizer, options] = settings_of(network);
  loss = arguments.text("loss", loss);
  if (arguments.has("optimizer")) optimizer = replacing(optimizer, arguments.text("optimizer"));
  for (const auto& [option, attribute] : optimizer_attributes) {
    if (const auto value = arguments.real(option)) optimizer.attributes[attribute] = *value;
  }
  options.schedule = schedule_with_options(options.schedule, arguments);
  options.l1 = arguments.real("l1").value_or(options.l1);
  options.accumulate = arguments.integer("accumulate", 1).value_or(options.accumulate);
  options.huber_delta = arguments.real("huber-delta").value_or(options.huber_delta);
  if (arguments.has("loss-weights")) options.loss_weights = arguments.reals("loss-weights");
  if (arguments.has("clip-value")) options.clip_value = arguments.real("clip-value");
  options.l2 = arguments.real("l2").value_or(options.l2);
  if (arguments.has("clip-norm")) options.clip_norm = arguments.real("clip-norm");
  options.metrics = arguments.text("metrics", options.metrics);
  std::ranges::replace(options.metrics, ',', ' ');
  if (arguments.has("block-size")) options.block_size = arguments.integer("block-size", 1);
  network.compile(loss, optimizer, options);
}

void apply_freezing(Network& network, const Arguments& arguments) {
  for (const auto& [option, name] : arguments.repeated) {
    if (option == "freeze") network.freeze(name);
    if (option == "unfreeze") network.unfreeze(name);
  }
}

void require_own_loss(const Network& network) {
  if (const std::string loss = network.outline().loss; loss == "custom" || loss == "adjoint")
    throw UsageError("the model's loss is a function of the program that trained it; choose one with --loss");
}

/// The first option whose setting differs between two networks, apart from the learning rate, or null.
const char* changed_option(const Network& before, const Network& after) {
  CompileSettings a = settings_of(before);
  CompileSettings b = settings_of(after);
  for (CompileSettings* settings : {&a, &b}) settings->optimizer.attributes.erase("learning_rate");
  const auto differs = [](const Attributes& x, const Attributes& y, const char* name) {
    return x.contains(name) && y.contains(name) && x.at(name) != y.at(name);
  };
  if (a.loss != b.loss) return "loss";
  if (a.optimizer.name != b.optimizer.name) return "optimizer";
  if (!is_same_name(a.options.schedule.name, b.options.schedule.name)) return "schedule";
  for (const auto& [option, attribute] : optimizer_attributes) {
    if (differs(a.optimizer.attributes, b.optimizer.attributes, attribute)) return option;
  }
  for (const auto& [option, attribute] : schedule_attributes) {
    if (differs(a.options.schedule.attributes, b.options.schedule.attributes, attribute)) return option;
  }
  if (a.options.l1 != b.options.l1) return "l1";
  if (a.options.accumulate != b.options.accumulate) return "accumulate";
  if (a.options.huber_delta != b.options.huber_delta) return "huber-delta";
  if (a.options.loss_weights != b.options.loss_weights) return "loss-weights";
  if (a.options.clip_value != b.options.clip_value) return "clip-value";
  if (a.options.l2 != b.options.l2) return "l2";
  if (a.options.clip_norm != b.options.clip_norm) return "clip-norm";
  if (a.options.metrics != b.options.metrics) return "metrics";
  if (a.options.block_size != b.options.block_size) return "block-size";
  const auto counts = [](const Outline::Layer& layer) { return std::tuple(layer.parameters, layer.frozen); };
  return std::ranges::equal(before.outline().layers, after.outline().layers, {}, counts, counts)
             ? nullptr
             : "freeze or --unfreeze";
}

}  // namespace

void configure_new_run(Network& network, const Arguments& arguments) {
  apply_freezing(network, arguments);
  const auto is_given = [&](const Option& option) { return arguments.has(option.name); };
  if (!network.settings() || std::ranges::any_of(compile_options, is_given)) compile_with_options(network, arguments);
  require_own_loss(network);
}

void configure_resumed_run(Network& network, const Arguments& arguments) {
  if (!network.settings() || (network.steps() == 0 && network.epochs() == 0))
    return configure_new_run(network, arguments);
  Network asked = network;
  configure_new_run(asked, arguments);
  if (const char* const option = changed_option(network, asked)) {
    throw UsageError(text_of("--", option, " would change the run that --resume goes on with; leave it out, or start ",
                             "a new run with '", arguments.text("checkpoint"), "' as MODEL and another --checkpoint"));
  }
  if (const auto rate = arguments.real("learning-rate")) network.set_learning_rate(*rate);
}

}  // namespace neurtran::cli
