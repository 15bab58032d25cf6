#include <algorithm>
#include <cmath>
#include <iostream>
#include <numeric>

#include "cli/examples.hpp"
#include "cli/outputs.hpp"
#include "cli/skill.hpp"

namespace neurtran::cli {
namespace {

using Shape = std::vector<std::int64_t>;

std::int64_t size_of(std::span<const std::int64_t> shape) {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
}

/// Samples that are spread evenly over the inputs, and then over the targets.
std::vector<OwnedArray> some_samples(const Data& data, const Network& network, std::int64_t most) {
  const auto is_dataset = [](const Samples& samples) { return std::holds_alternative<Dataset>(samples); };
  Data datasets;
  std::ranges::copy_if(data.x, std::back_inserter(datasets.x), is_dataset);
  std::ranges::copy_if(data.y, std::back_inserter(datasets.y), is_dataset);
  std::optional<DatasetReader> reader;
  if (!datasets.x.empty() || !datasets.y.empty()) reader.emplace(datasets, &network);
  std::vector<OwnedArray> found;
  std::size_t place = 0;
  const auto add = [&](const Samples& samples) {
    const ConstView* const array = std::get_if<ConstView>(&samples);
    Shape shape =
        array != nullptr ? Shape(array->extents().begin(), array->extents().end()) : reader.value().shape(place++);
    const std::int64_t all = std::exchange(shape[0], 1);
    const std::int64_t count = std::min(all, most);
    std::optional<OwnedArray> drawn;
    for (std::int64_t i = 0; i < count; ++i) {
      const std::int64_t row = i * all / count;
      const OwnedArray read =
          array != nullptr ? OwnedArray(array->type(), shape) : reader.value().read(place - 1, row, 1);
      const std::int64_t bytes = std::ssize(read.bytes);
      const std::byte* const first =
          array != nullptr ? static_cast<const std::byte*>(array->data()) + row * bytes : read.bytes.data();
      if (!drawn) drawn.emplace(read.type, shape).bytes.clear();
      drawn->bytes.insert(drawn->bytes.end(), first, first + bytes);
      drawn->shape[0] = i + 1;
    }
    found.push_back(std::move(drawn.value()));
  };
  for (const std::vector<Samples>* const list : {&data.x, &data.y}) std::ranges::for_each(*list, add);
  return found;
}

std::vector<double> values_in(OwnedArray& array) {
  const auto widened = [&]<class T>(T) {
    const T* const first = static_cast<const T*>(array.view().data());
    return std::vector<double>(first, first + size_of(array.shape));
  };
  if (array.type == DataType::float32) return widened(float{});
  if (array.type == DataType::float64) return widened(double{});
  if (array.type == DataType::int64) return widened(std::int64_t{});
  throw UsageError(text_of("--plot is for real outputs, but one holds ", name_of(array.type)));
}

/// Some targets of one output, with their predictions.
class Pairs {
 public:
  /// An output that has spreads is twice as long on one axis, and has its means first.
  Pairs(OwnedArray& targets, OwnedArray& predictions)
      : targets_(values_in(targets)),
        predictions_(values_in(predictions)),
        rows_(targets.shape[0]),
        size_(size_of(targets.shape) / rows_),
        run_(size_) {
    const auto differing = std::ranges::mismatch(targets.shape, predictions.shape).in1;
    if (predictions_.size() > targets_.size()) run_ = size_of({differing, targets.shape.end()});
  }

  [[nodiscard]] std::int64_t size() const { return size_; }

  /// Adds those of an element, in the units of its targets.
  void add(std::int64_t element, Profile& profile) const {
    std::vector<std::pair<double, double>> points;
    for (std::int64_t at = element; at < rows_ * size_; at += size_) {
      const std::int64_t predicted = predictions_.size() > targets_.size() ? at + at / run_ * run_ : at;
      const std::pair point(targets_[static_cast<std::size_t>(at)], predictions_[static_cast<std::size_t>(predicted)]);
      if (std::isfinite(point.first) && std::isfinite(point.second)) points.push_back(point);
    }
    double mean = 0;
    double variance = 0;
    for (const auto& point : points) mean += point.first / static_cast<double>(points.size());
    for (const auto& point : points) variance += std::pow(point.first - mean, 2) / static_cast<double>(points.size());
    if (!(variance > 1e-24 * mean * mean)) return;
    for (const auto& [target, prediction] : points)
      profile.points.emplace_back((target - mean) / std::sqrt(variance), (prediction - mean) / std::sqrt(variance));
  }

 private:
  std::vector<double> targets_;
  std::vector<double> predictions_;
  std::int64_t rows_;
  std::int64_t size_;
  std::int64_t run_;
};

/// The variables of a target, or one that stands for all of it.
std::vector<Provenance::Variable> variables_of(const Data& data, std::size_t target, const Network& network,
                                               const Outline::Array& output) {
  Dataset alone = std::holds_alternative<Dataset>(data.y[target]) ? std::get<Dataset>(data.y[target]) : Dataset{};
  if (!alone.path.empty()) return DatasetReader({{}, {alone}}, &network).variables(0);
  return {{output.name, "", {}, {}}};
}

std::string dimensions_of(const Provenance::Variable& variable, std::optional<std::int64_t> axis) {
  std::vector<std::string> names;
  for (std::size_t i = 0; i < variable.dimensions.size(); ++i) {
    if (variable.shape[i] >= 0) names.push_back(variable.dimensions[i]);
  }
  if (axis && std::abs(2 * *axis + 1) < 2 * std::ssize(names))
    return names[static_cast<std::size_t>(*axis < 0 ? *axis + std::ssize(names) : *axis)];
  return names.size() == 1 && !names[0].empty() ? names[0] : axis ? "index" : "element";
}

/// One for each variable of an output. Along an axis, its variables count together.
std::vector<Profile> profiles_of(const ScoresByElement& scores, const std::string& prefix,
                                 std::vector<Provenance::Variable> variables, std::optional<std::int64_t> axis,
                                 const Pairs* pairs) {
  std::string joined;
  for (const Provenance::Variable& variable : variables) joined += (joined.empty() ? "" : ", ") + variable.name;
  if (axis && variables.size() > 1) variables = {{joined, "", {}, {}}};
  std::vector<Profile> profiles;
  for (const Provenance::Variable& variable : variables) {
    Profile& profile = profiles.emplace_back(
        Profile{variable.name, variable.units, dimensions_of(variable, axis), {}, {}, {}, {}, {}});
    const bool is_all = variables.size() == 1;
    for (const auto& [name, list] :
         {std::pair("r2", &profile.r2), {"bias", &profile.bias}, {"rmse", &profile.rmse}, {"mae", &profile.mae}}) {
      const std::vector<double>& values = scores.at(prefix + name).values;
      for (std::int64_t i = 0; i < (is_all ? std::ssize(values) : variable.size()); ++i)
        list->push_back(values.at(static_cast<std::size_t>(variable.first + i * variable.step)));
    }
    if (pairs == nullptr) continue;
    constexpr std::int64_t most_elements = 40;
    const std::int64_t count = is_all ? pairs->size() : variable.size();
    for (std::int64_t i = 0, drawn = std::min(count, most_elements); i < drawn; ++i)
      pairs->add(variable.first + i * count / drawn * variable.step, profile);
  }
  return profiles;
}

std::vector<Profile> find_profiles(Network& network, const Outline& outline, const ExampleFiles& places,
                                   const Data& data, const Arguments& arguments) {
  const std::optional<std::int64_t> axis = arguments.integer("axis", -8);
  const ScoresByElement scores =
      network.evaluate_elements(data, axis, arguments.integer("batch-size", 1).value_or(256));
  std::vector<OwnedArray> drawn;
  std::vector<OwnedArray> predictions;
  if (arguments.has("plot")) {
    drawn = some_samples(data, network, 150);
    std::vector<ConstView> x = views_of<ConstView>(drawn);
    x.erase(x.begin() + std::ssize(data.x), x.end());
    predictions = outputs_for(network, x);
    network.predict(x, views_of<View>(predictions));
  }
  std::vector<Profile> profiles;
  for (std::size_t i = 0; i < places.targets.size(); ++i) {
    const Outline::Array& output = outline.outputs[places.targets[i].index];
    std::optional<Pairs> pairs;
    if (!drawn.empty()) pairs.emplace(drawn[data.x.size() + i], predictions[places.targets[i].index]);
    std::ranges::move(profiles_of(scores, outline.outputs.size() > 1 ? output.name + "." : "",
                                  variables_of(data, i, network, output), axis, pairs ? &*pairs : nullptr),
                      std::back_inserter(profiles));
  }
  return profiles;
}

int evaluate(const Arguments& arguments) {
  Network network = arguments.load(arguments.operands[0]);
  if (arguments.has("loss"))
    network.compile(arguments.text("loss"), {"sgd"},
                    {.metrics = is_for_classes(arguments.text("loss")) ? "accuracy" : ""});
  const Outline outline = network.outline();
  const ExampleFiles places = ExampleFiles::of_operands(arguments, outline);
  const bool has_classes = is_for_classes(outline.loss);
  std::vector<std::filesystem::path> kept = places.files();
  kept.emplace_back(arguments.operands[0]);
  for (const auto& [option, start] : {std::pair("scores", skill_csv_start), {"plot", skill_svg_start}}) {
    if (!arguments.has(option)) continue;
    if (has_classes) throw UsageError(text_of("--", option, " is for a regression, but the loss is ", outline.loss));
    require_writable(arguments.text(option), kept);
    require_own_kind(arguments.text(option), text_of("the ", option, " of evaluate"), {start});
    kept.emplace_back(arguments.text(option));
  }
  if (arguments.has("plot") && !std::ranges::all_of(outline.inputs, has_plain_samples))
    throw UsageError("--plot needs a model whose inputs all have their samples first");

  Loader loader(outline, arguments);
  const Data data = loader.load(places);
  if (!outline.loss.empty() && outline.loss != "custom" && outline.loss != "adjoint") {
    for (const auto& [name, value] : network.evaluate(data, arguments.integer("batch-size", 1).value_or(256)))
      std::cout << name << ": " << value << '\n';
  }
  if (has_classes) return 0;
  const std::vector<Profile> profiles = find_profiles(network, outline, places, data, arguments);
  std::cout << skill_as_text(profiles) << std::flush;
  if (arguments.has("scores")) write_file(arguments.text("scores"), skill_as_csv(profiles));
  if (arguments.has("plot")) write_file(arguments.text("plot"), skill_as_svg(profiles));
  return 0;
}

}  // namespace

Command evaluate_command() {
  return {"evaluate",
          "Score a model on arrays in files, for each element or level",
          "MODEL INPUT... TARGET...",
          3,
          true,
          R"(The files are as for 'neurtran train'. It prints the model's loss and metrics, and
then R2, the bias, the RMSE and the MAE of each element, in the targets' units.
A checkpoint knows its variables and their sample dimensions, so a file will do.

Examples:
  neurtran evaluate column.h5 'held*.nc' 'held*.nc' --skip-missing --plot r2.svg
  neurtran evaluate unet.onnx test.nc:state test.nc:next --axis 0
)",
          with_example_options(with_loading_options(
              {{"plot", "FILE.svg", "draw the profile of R2, and predictions against targets"},
               {"scores", "FILE.csv", "write the table"},
               {"axis", "N", "score each place along this axis of a sample, from 0, and not each element"},
               {"loss", "NAME", "by default the model's own"},
               {"batch-size", "N", "by default 256"},
               device_option,
               tf32_option,
               bfloat16_option,
               threads_option})),
          evaluate};
}

}  // namespace neurtran::cli
