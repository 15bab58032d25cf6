#include <array>
#include <limits>
#include <mutex>
#include <set>
#include <sstream>
#include <utility>

#include "api/c_boundary.hpp"
#include "api/handles.hpp"
#include "api/network_state.hpp"
#include "base/attributes.hpp"
#include "base/float_mode.hpp"

using namespace neurtran;
using c::guarded;
using c::pointee;
using c::view_of;

namespace {

using Rule = AttributeRule;

Attributes options_of(const neurtran_description* given, std::span<const Rule> rules, std::string_view owner) {
  return normalize(c::attributes_of(given), rules, Text::of("the options of ", owner));
}

Samples samples_of(const neurtran_samples& given, std::string_view name, void* stream) {
  if (given.array != nullptr) return view_of(given.array, name, stream);
  if (given.path == nullptr || given.variable == nullptr) invalid(name, " needs an array, or a path and a variable");
  constexpr std::array<Rule, 7> rules{{{"name", Rule::text},
                                       {"sample_dims", Rule::text},
                                       {"skip_missing", Rule::flag},
                                       {"fill", Rule::real},
                                       {"first", Rule::integer},
                                       {"count", Rule::integer},
                                       {"origin", Rule::integer}}};
  const Attributes options = options_of(given.options, rules, "a dataset");
  std::vector<std::filesystem::path> paths;
  std::istringstream lines(given.path);
  if (std::error_code error; std::filesystem::exists(given.path, error)) lines.str("");
  for (std::string line; std::getline(lines, line);) {
    if (!line.empty()) paths.emplace_back(line);
  }
  if (paths.empty()) paths.emplace_back(given.path);
  return Dataset{.path = paths[0],
                 .variable = given.variable,
                 .name = std::string(read_text(options, "name").value_or("")),
                 .fill = read_real(options, "fill"),
                 .first = read_integer(options, "first").value_or(0),
                 .count = read_integer(options, "count"),
                 .origin = read_integer(options, "origin"),
                 .sample_dims = std::string(read_text(options, "sample_dims").value_or("")),
                 .skip_missing = read_flag(options, "skip_missing").value_or(false),
                 .more_paths = {paths.begin() + 1, paths.end()}};
}

std::vector<Samples> list_of(const neurtran_list& given, std::string_view name, void* stream) {
  if (given.count > max_inputs_and_outputs)
    invalid(name, " can have at most ", max_inputs_and_outputs, " arrays, but has ", given.count);
  std::vector<Samples> list;
  for (size_t i = 0; i < given.count; ++i) list.push_back(samples_of((&pointee(given.entries, name))[i], name, stream));
  return list;
}

Data data_of(const neurtran_data* data, void* stream) {
  const neurtran_data& given = pointee(data, "the data");
  return {list_of(given.x, "x", stream), list_of(given.y, "y", stream), list_of(given.weights, "weights", stream),
          list_of(given.mask, "mask", stream)};
}

template <class Named>
Named named(const neurtran_description* description) {
  Layer given = c::layer_of(description);
  return {std::move(given.op_type), std::move(given.attributes)};
}

CompileOptions compile_options(const neurtran_description* schedule, const neurtran_description* given) {
  constexpr std::array<Rule, 9> rules{{{"l1", Rule::real},
                                       {"l2", Rule::real},
                                       {"clip_norm", Rule::real},
                                       {"clip_value", Rule::real},
                                       {"accumulate", Rule::integer},
                                       {"huber_delta", Rule::real},
                                       {"loss_weights", Rule::reals},
                                       {"metrics", Rule::text},
                                       {"block_size", Rule::integer}}};
  const Attributes attributes = options_of(given, rules, "compile");
  CompileOptions options;
  if (schedule != nullptr) options.schedule = named<Schedule>(schedule);
  options.l1 = read_real(attributes, "l1").value_or(options.l1);
  options.l2 = read_real(attributes, "l2").value_or(options.l2);
  options.clip_norm = read_real(attributes, "clip_norm");
  options.clip_value = read_real(attributes, "clip_value");
  options.accumulate = read_integer(attributes, "accumulate").value_or(options.accumulate);
  options.huber_delta = read_real(attributes, "huber_delta").value_or(options.huber_delta);
  options.loss_weights = read_real_list(attributes, "loss_weights").value_or(options.loss_weights);
  options.metrics = read_text(attributes, "metrics").value_or("");
  options.block_size = read_integer(attributes, "block_size");
  return options;
}

FitOptions fit_options(const neurtran_description* given) {
  constexpr std::array<Rule, 11> rules{{{"epochs", Rule::integer},
                                        {"batch_size", Rule::integer},
                                        {"shuffle", Rule::flag},
                                        {"until_epoch", Rule::integer},
                                        {"validation_split", Rule::real},
                                        {"patience", Rule::integer},
                                        {"min_delta", Rule::real},
                                        {"restore_best", Rule::flag},
                                        {"checkpoint", Rule::text},
                                        {"checkpoint_steps", Rule::integer},
                                        {"buffer_bytes", Rule::integer}}};
  const Attributes attributes = options_of(given, rules, "fit");
  FitOptions options;
  options.epochs = read_integer(attributes, "epochs");
  options.batch_size = read_integer(attributes, "batch_size").value_or(options.batch_size);
  options.shuffle = read_flag(attributes, "shuffle").value_or(options.shuffle);
  options.until_epoch = read_integer(attributes, "until_epoch");
  options.validation_split = read_real(attributes, "validation_split").value_or(options.validation_split);
  options.patience = read_integer(attributes, "patience");
  options.min_delta = read_real(attributes, "min_delta").value_or(options.min_delta);
  options.restore_best = read_flag(attributes, "restore_best").value_or(options.restore_best);
  options.checkpoint = read_text(attributes, "checkpoint").value_or("");
  options.checkpoint_steps = read_integer(attributes, "checkpoint_steps");
  options.buffer_bytes = read_integer(attributes, "buffer_bytes").value_or(options.buffer_bytes);
  return options;
}

LossFunction loss_of(neurtran_loss_function function, void* context) {
  return [=](const LossBatch& batch) {
    if (batch.samples == 0) return;
    const neurtran_loss_batch given{batch.samples,
                                    std::ssize(batch.outputs) / batch.samples,
                                    std::ssize(batch.targets) / batch.samples,
                                    batch.outputs.data(),
                                    batch.targets.data(),
                                    batch.losses.data(),
                                    batch.gradient.data()};
    if (const char* message = function(&given, context)) invalid("the loss function failed: ", message);
  };
}

neurtran_progress to_c(const Progress& progress) {
  return {progress.epoch,
          progress.steps,
          progress.is_epoch_over ? 1 : 0,
          progress.validation_loss ? 1 : 0,
          progress.loss,
          progress.validation_loss.value_or(std::numeric_limits<double>::max()),
          progress.learning_rate};
}

/// A call that the ranks make together. If `convert` fails here, it fails on them all.
template <class Convert, class Call>
neurtran_status together(neurtran_network handle, const void* stream, const Convert& convert, const Call& call) {
  return guarded([&] {
    Network& network = handles::get(handle);
    const OwnFloatMode mode;
    NetworkInternals::before_collective(network, [&] {
      c::check_stream(stream, network);
      convert();
    });
    call(network);
  });
}

void store(double value, double* place) {
  if (place != nullptr) *place = value;
}

/// The data of the short calls.
class Pair {
 public:
  Pair(const neurtran_view* x, const neurtran_view* y) : x_{x}, y_{y} {}
  [[nodiscard]] neurtran_data data() const { return {{&x_, 1}, {&y_, 1}}; }

 private:
  neurtran_samples x_;
  neurtran_samples y_;
};

struct LastScores {
  ScoresByElement owner;
  std::vector<const char*> names;
  std::vector<double> values;
};

neurtran_scores kept(ScoresByElement scores) {
  thread_local LastScores last;
  last = {std::move(scores)};
  for (const auto& [name, found] : last.owner) {
    last.names.insert(last.names.end(), found.values.size(), name.c_str());
    last.values.insert(last.values.end(), found.values.begin(), found.values.end());
  }
  return {last.names.data(), last.values.data(), last.values.size()};
}

neurtran_scores kept(const Scores& scores) {
  ScoresByElement all;
  for (const auto& [name, value] : scores) all[name].values = {value};
  return kept(std::move(all));
}

std::span<const double> figures_in(const History& history, std::string_view name) {
  if (history.empty()) return {};
  if (const auto found = history.find(name); found != history.end()) return found->second;
  Text names;
  for (const auto& entry : history) names << (names.str().empty() ? "" : ", ") << Quoted{entry.first};
  invalid("the history has no ", Quoted{name}, ", but only ", names);
}

}  // namespace

neurtran_status neurtran_network_compile(neurtran_network network, const char* loss,
                                         const neurtran_description* optimizer, const neurtran_description* schedule,
                                         const neurtran_description* options) {
  return guarded([&] {
    const OwnFloatMode mode;
    handles::get(network).compile(&pointee(loss, "the loss"), named<Optimizer>(optimizer),
                                  compile_options(schedule, options));
  });
}

neurtran_status neurtran_network_set_loss(neurtran_network network, neurtran_loss_function function, void* context) {
  return guarded([&] { handles::get(network).set_loss(loss_of(&pointee(function, "the loss function"), context)); });
}

neurtran_status neurtran_network_fit(neurtran_network network, const neurtran_view* x, const neurtran_view* y,
                                     const neurtran_description* options, double* loss, void* stream) {
  const Pair pair(x, y);
  const neurtran_data data = pair.data();
  return neurtran_network_fit_many(network, &data, nullptr, options, nullptr, nullptr, loss, stream);
}

neurtran_status neurtran_network_fit_many(neurtran_network network, const neurtran_data* data,
                                          const neurtran_data* validation, const neurtran_description* options,
                                          neurtran_callback callback, void* context, double* loss, void* stream) {
  Data examples;
  FitOptions chosen;
  const auto convert = [&] {
    examples = data_of(data, stream);
    chosen = fit_options(options);
    if (validation != nullptr)
      chosen.validation = in_context([&] { return data_of(validation, stream); }, "validation");
    if (callback == nullptr) return;
    chosen.callback = [=](const Progress& progress) {
      const neurtran_progress given = to_c(progress);
      return callback(&given, context) != 0;
    };
  };
  return together(network, stream, convert, [&](Network& found) {
    const std::vector<double> losses = found.fit(examples, chosen);
    if (!losses.empty()) store(losses.back(), loss);
  });
}

neurtran_status neurtran_network_train_step(neurtran_network network, const neurtran_view* x, const neurtran_view* y,
                                            double* loss, void* stream) {
  const Pair pair(x, y);
  const neurtran_data data = pair.data();
  return neurtran_network_train_step_many(network, &data, nullptr, 0, loss, stream);
}

neurtran_status neurtran_network_train_step_many(neurtran_network network, const neurtran_data* data,
                                                 const neurtran_view* outputs, size_t output_count, double* loss,
                                                 void* stream) {
  Data examples;
  ShortList<View, max_inputs_and_outputs> wanted;
  const auto convert = [&] {
    examples = data_of(data, stream);
    wanted = c::views_of<View>(outputs, output_count, "outputs", stream);
  };
  return together(network, stream, convert,
                  [&](Network& found) { store(found.train_step(examples, {wanted.data(), wanted.size()}), loss); });
}

neurtran_status neurtran_network_compute_gradients(neurtran_network network, const neurtran_data* data, double* loss,
                                                   void* stream) {
  Data examples;
  return together(
      network, stream, [&] { examples = data_of(data, stream); },
      [&](Network& found) { store(found.compute_gradients(examples), loss); });
}

neurtran_status neurtran_network_apply_gradients(neurtran_network network, void* stream) {
  return together(network, stream, [] {}, [](Network& found) { found.apply_gradients(); });
}

neurtran_status neurtran_network_evaluate(neurtran_network network, const neurtran_data* data,
                                          const neurtran_description* options, neurtran_scores* scores, void* stream) {
  Data examples;
  Attributes chosen;
  const auto convert = [&] {
    constexpr std::array<Rule, 3> rules{
        {{"batch_size", Rule::integer}, {"per_element", Rule::flag}, {"axis", Rule::integer}}};
    pointee(scores, "the place for the scores");
    examples = data_of(data, stream);
    chosen = options_of(options, rules, "evaluate");
  };
  return together(network, stream, convert, [&](Network& found) {
    const std::optional<std::int64_t> batch_size = read_integer(chosen, "batch_size");
    const std::optional<std::int64_t> axis = read_integer(chosen, "axis");
    if (axis || read_flag(chosen, "per_element").value_or(false)) {
      *scores = kept(batch_size ? found.evaluate_elements(examples, axis, *batch_size)
                                : found.evaluate_elements(examples, axis));
    } else {
      *scores = kept(batch_size ? found.evaluate(examples, *batch_size) : found.evaluate(examples));
    }
  });
}

neurtran_status neurtran_network_adapt(neurtran_network network, const neurtran_data* data, void* stream) {
  return neurtran_network_adapt_with(network, data, nullptr, stream);
}

neurtran_status neurtran_network_adapt_with(neurtran_network network, const neurtran_data* data,
                                            const neurtran_description* options, void* stream) {
  Data examples;
  bool accumulates = false;
  const auto convert = [&] {
    constexpr std::array<Rule, 1> rules{{{"accumulate", Rule::flag}}};
    examples = data_of(data, stream);
    accumulates = read_flag(options_of(options, rules, "adapt"), "accumulate").value_or(false);
  };
  return together(network, stream, convert, [&](Network& found) { found.adapt(examples, accumulates); });
}

neurtran_status neurtran_network_predict_to_file(neurtran_network network, const neurtran_data* data, const char* path,
                                                 const char* names) {
  return guarded([&] {
    const OwnFloatMode mode;
    const Network& found = handles::get(network);
    const Data given = data_of(data, nullptr);
    std::vector<OutputVariable> outputs;
    for (const Samples& like : given.y) {
      if (!std::holds_alternative<Dataset>(like)) invalid("like must be a dataset, and not an array");
      outputs.push_back({std::get<Dataset>(like)});
    }
    if (names != nullptr && *names != '\0') {
      if ((outputs.empty() ? found.output_names().size() : outputs.size()) != 1)
        invalid("names serves only a single output");
      outputs.resize(1);
      outputs[0].names = names;
    }
    found.predict_to_file(given.x, &pointee(path, "the path"), outputs);
  });
}

neurtran_status neurtran_keep_text(const char* text, const char** kept) {
  return guarded([&] {
    static std::mutex turns;
    static std::set<std::string, std::less<>> texts;
    const std::scoped_lock lock(turns);
    pointee(kept, "the place for the text") = texts.emplace(&pointee(text, "the text")).first->c_str();
  });
}

neurtran_status neurtran_network_history(neurtran_network network, const char* name, const double** values,
                                         size_t* count) {
  return guarded([&] {
    const auto figures = figures_in(handles::get(network).history(), &pointee(name, "the name"));
    pointee(values, "the place for the values") = figures.data();
    pointee(count, "count") = figures.size();
  });
}

neurtran_status neurtran_network_history_name(neurtran_network network, size_t index, const char** name) {
  return guarded([&] {
    const History& history = handles::get(network).history();
    pointee(name, "the place for the name") =
        index < history.size() ? std::next(history.begin(), static_cast<std::ptrdiff_t>(index))->first.c_str()
                               : nullptr;
  });
}

neurtran_status neurtran_network_steps(neurtran_network network, int64_t* steps) {
  return guarded([&] { pointee(steps, "steps") = handles::get(network).steps(); });
}

neurtran_status neurtran_network_epochs(neurtran_network network, int64_t* epochs) {
  return guarded([&] { pointee(epochs, "epochs") = handles::get(network).epochs(); });
}

neurtran_status neurtran_network_learning_rate(neurtran_network network, double* rate) {
  return guarded([&] { pointee(rate, "rate") = handles::get(network).learning_rate(); });
}

neurtran_status neurtran_network_set_learning_rate(neurtran_network network, double rate) {
  return guarded([&] { handles::get(network).set_learning_rate(rate); });
}
