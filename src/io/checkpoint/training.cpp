#include "io/checkpoint/training.hpp"

#include <array>
#include <cmath>

#include "base/attributes.hpp"
#include "io/checkpoint/arrays.hpp"
#include "io/files.hpp"

namespace neurtran::io {
namespace {

using hdf5::Object;
using Vectors = std::map<std::string, std::vector<double>, std::less<>>;

/// The row of the optimiser's state that holds slot `index`.
template <class AnyView>
AnyView slot_of(const AnyView& slots, std::int64_t index) {
  const AnyView row = rows_of(slots, {index, index + 1});
  return {const_cast<void*>(row.data()), row.type(), row.extents().subspan(1)};
}

std::int64_t count_in(const Attributes& attributes, std::string_view name) {
  const std::int64_t count = required(read_integer(attributes, name), name);
  if (count < 0 || count > max_elements) bad_file(name, " must be a count, but is ", count);
  return count;
}

Array read_vector(const Object& group, const std::string& name, const ConstView& like) {
  const Array array = read_array(group, name);
  require_array(array.view(), like.extents(), name);
  return Array::from(array.view(), like.type());
}

std::vector<double> numbers_in(const Array& array) {
  std::vector<double> numbers(static_cast<std::size_t>(array.view().size()));
  copy(array.view(), {numbers.data(), span_of(array.extents())});
  return numbers;
}

/// The datasets go by number, since their names may hold a user's text.
void write_vectors(const Object& group, const Vectors& vectors) {
  std::int64_t count = 0;
  for (const auto& [name, values] : vectors)
    write_array(group, std::to_string(count++), {values.data(), {std::ssize(values)}}, {{"name", name}});
  group.write_attributes({{"count", count}});
}

Vectors read_vectors(const Object& group) {
  Vectors vectors;
  for (std::int64_t i = 0, count = count_in(group.attributes(), "count"); i < count; ++i) {
    const std::string number = std::to_string(i);
    Attributes attributes = group.child(number).attributes();
    vectors[take_text(attributes, "name")] = numbers_in(read_array(group, number));
  }
  return vectors;
}

/// Calls `visit(name, number)` for each single number of `state`, but for those in the root.
template <class State, class Visitor>
void for_each_number(State& state, const Visitor& visit) {
  visit("slots_since", state.slots_since);
  visit("pending", state.pending);
  visit("pending_loss", state.pending_loss);
  visit("plateau_cuts", state.schedule.cuts);
  visit("plateau_best", state.schedule.best);
  visit("plateau_waited", state.schedule.waited);
  visit("plateau_loss_sum", state.schedule.loss_sum);
  visit("epoch_done", state.place.done);
  visit("epoch_samples", state.place.samples);
  visit("epoch_signature", state.place.signature.probes);
  visit("epoch_digest", state.place.signature.digest);
  visit("epoch_shuffled", state.place.is_shuffled);
  visit("epoch_block", state.place.grouping.block);
  visit("epoch_window", state.place.grouping.window);
  visit("watch_phase", state.stopping.phase);
  visit("watch_signature", state.stopping.signature.probes);
  visit("watch_digest", state.stopping.signature.digest);
  visit("watch_best", state.stopping.best);
  visit("watch_waited", state.stopping.waited);
}

void write_state(const Object& group, const TrainingState& state) {
  Attributes attributes{{"has_best_values", std::int64_t{state.stopping.best_values ? 1 : 0}}};
  for_each_number(state, [&]<class T>(const char* name, T value) {
    if constexpr (std::is_same_v<T, double>) {
      attributes[name] = std::min(value, std::numeric_limits<double>::max());  // A best of infinity: none yet.
    } else {
      attributes[name] = static_cast<std::int64_t>(value);
    }
  });
  group.write_attributes(attributes);
  if (state.pending_gradient) write_array(group, "pending_gradient", state.pending_gradient->view());
  if (state.stopping.best_values) write_array(group, "best_values", state.stopping.best_values->view());
  const Tallies& tallies = state.place.tallies;
  if (state.place.done > 0) write_array(group, "epoch_tallies", {tallies.data(), {std::ssize(tallies)}});
  write_vectors(group.create_group("lbfgs"), state.lbfgs);
}

void read_state(const Object& group, const Model& model, Trainer& trainer) {
  TrainingState& state = trainer.state();
  Attributes attributes = group.attributes();
  for (const char* name : {"epoch_digest", "watch_digest"})
    attributes.emplace(name, std::int64_t{0});  // Format 1 has none.
  for_each_number(state, [&]<class T>(const char* name, T& value) {
    if constexpr (std::is_same_v<T, double>) {
      value = required(read_real(attributes, name), name);
      if (value == std::numeric_limits<double>::max()) value = std::numeric_limits<double>::infinity();
    } else {
      value = static_cast<T>(count_in(attributes, name));
    }
  });
  const EpochProgress& place = state.place;
  if (state.slots_since > state.steps || state.pending >= trainer.options().accumulate ||
      state.stopping.phase > EarlyStopping::stopped || place.done > place.samples || place.grouping.block < 1 ||
      place.grouping.window < 1 || place.grouping.window % place.grouping.block != 0)
    bad_file("its counts contradict each other");
  if (state.pending > 0) state.pending_gradient = read_vector(group, "pending_gradient", model.parameters());
  if (count_in(attributes, "has_best_values") > 0)
    state.stopping.best_values = read_vector(group, "best_values", model.values());
  if (place.done > 0) state.place.tallies = numbers_in(read_array(group, "epoch_tallies"));
  if (place.done > 0 && state.place.tallies.size() < trainer.criterion().no_tallies().size())
    bad_file("epoch_tallies is too short for the metrics");
  state.lbfgs = read_vectors(group.child("lbfgs"));
  if (const UpdateRule& rule = trainer.updater().rule(); rule.is_lbfgs())
    Lbfgs(rule.description().attributes).check(state.lbfgs, model.parameters().size());
}

Attributes compile_attributes(const CompileOptions& options) {
  Attributes attributes{
      {"l1", options.l1}, {"l2", options.l2}, {"accumulate", options.accumulate}, {"huber_delta", options.huber_delta}};
  if (options.clip_norm) attributes["clip_norm"] = *options.clip_norm;
  if (options.clip_value) attributes["clip_value"] = *options.clip_value;
  if (!options.loss_weights.empty()) attributes["loss_weights"] = options.loss_weights;
  if (!options.metrics.empty()) attributes["metrics"] = options.metrics;
  if (options.block_size) attributes["block_size"] = *options.block_size;
  return attributes;
}

CompileOptions read_options(const Object& training) {
  const Attributes attributes = training.attributes();
  Attributes schedule = training.child("schedule").attributes();
  const CompileOptions defaults;
  return {.schedule = {take_text(schedule, "name"), std::move(schedule)},
          .l1 = read_real(attributes, "l1").value_or(defaults.l1),
          .l2 = read_real(attributes, "l2").value_or(defaults.l2),
          .clip_norm = read_real(attributes, "clip_norm"),
          .clip_value = read_real(attributes, "clip_value"),
          .accumulate = read_integer(attributes, "accumulate").value_or(defaults.accumulate),
          .huber_delta = read_real(attributes, "huber_delta").value_or(defaults.huber_delta),
          .loss_weights = read_real_list(attributes, "loss_weights").value_or(defaults.loss_weights),
          .metrics = std::string(read_text(attributes, "metrics").value_or("")),
          .block_size = read_integer(attributes, "block_size")};
}

template <class Description>
void write_description(const Object& group, const Description& description) {
  group.write_attributes({{"name", description.name}});
  group.write_attributes(description.attributes);
}

}  // namespace

void write_trainer(const Object& root, const Trainer& trainer) {
  const TrainingState& state = trainer.state();
  root.write_attributes({{"loss", trainer.criterion().name()},
                         {"steps", state.steps},
                         {"epochs", state.epochs},
                         {"has_training", std::int64_t{1}}});
  const UpdateRule& rule = trainer.updater().rule();
  const Object optimizer = root.create_group("optimizer");
  write_description(optimizer, rule.description());
  std::int64_t index = 0;
  for (const std::string_view slot : rule.slots()) write_array(optimizer, slot, slot_of(state.slots.view(), index++));

  const Object training = root.create_group("training");
  training.write_attributes(compile_attributes(trainer.options()));
  write_description(training.create_group("schedule"), trainer.updater().schedule().description());
  write_state(training.create_group("state"), state);
  write_vectors(training.create_group("history"), state.history);
}

std::unique_ptr<Trainer> read_trainer(const Object& root, const Attributes& header, const Model& model) {
  const Object group = root.child("optimizer");
  const bool has_training = header.contains("has_training") || root.has_child("training");
  Attributes attributes = group.attributes();
  auto trainer = std::make_unique<Trainer>(model, required(read_text(header, "loss"), "loss"),
                                           Optimizer{take_text(attributes, "name"), std::move(attributes)},
                                           has_training ? read_options(root.child("training")) : CompileOptions());
  TrainingState& state = trainer->state();
  state.steps = read_integer(header, "steps").value_or(0);
  state.epochs = read_integer(header, "epochs").value_or(0);
  if (std::min(state.steps, state.epochs) < 0 || std::max(state.steps, state.epochs) > max_elements)
    bad_file("steps and epochs must be counts, but are ", state.steps, " and ", state.epochs);
  if (has_training) {
    read_state(root.child("training/state"), model, *trainer);
    state.history = read_vectors(root.child("training/history"));
  }
  if (state.steps == 0 && group.child_names().empty()) return trainer;
  if (!header.contains("steps")) bad_file("the attribute steps is missing");  // The moments mean nothing without it.
  std::int64_t index = 0;
  for (const std::string_view name : trainer->updater().rule().slots())
    copy(read_vector(group, std::string(name), model.parameters()).view(), slot_of(state.slots.change(), index++));
  return trainer;
}

}  // namespace neurtran::io
