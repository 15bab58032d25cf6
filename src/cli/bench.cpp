#include <algorithm>
#include <chrono>
#include <iomanip>
#include <iostream>
#include <numeric>
#include <random>

#include "cli/arrays.hpp"
#include "cli/command.hpp"

namespace neurtran::cli {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

/// Normal reals, or zeros of any other type.
OwnedArray random_input(const Outline::Array& input, std::int64_t batch, std::mt19937& engine) {
  std::vector<std::int64_t> shape = input.shape.value_or(std::vector<std::int64_t>{-1});
  if (input.sample_axis) shape[*input.sample_axis] = batch;
  if (std::ranges::count(shape, -1) > 0 || input.counts != "samples")
    throw UsageError(text_of("the shape of '", input.name, "' is not fixed, so name a file for each input"));
  OwnedArray array(input.type, shape);
  const auto draw = [&]<class T>(T* values) {
    std::generate_n(values, array.view().size(), [&] { return std::normal_distribution<T>()(engine); });
  };
  if (input.type == DataType::float32) draw(static_cast<float*>(array.view().mutable_data()));
  if (input.type == DataType::float64) draw(static_cast<double*>(array.view().mutable_data()));
  return array;
}

/// The best of several bursts, each of which is long enough for the clock.
double seconds_of(const std::function<void()>& call, Seconds budget) {
  double best = INFINITY;
  const auto end = Clock::now() + budget;
  for (int burst = 1; best == INFINITY || Clock::now() < end;) {
    const auto start = Clock::now();
    for (int i = 0; i < burst; ++i) call();
    const double seconds = Seconds(Clock::now() - start).count();
    best = std::min(best, seconds / burst);
    if (seconds < 1e-3) burst *= 2;
  }
  return best;
}

void show_layers(const std::vector<Outline::Layer>& layers, const std::vector<double>& seconds) {
  const double total = std::accumulate(seconds.begin(), seconds.end(), 0.0);
  std::vector<std::string> labels(layers.size());
  std::vector<std::size_t> lines(layers.size());
  for (std::size_t i = 0; i < layers.size(); ++i) {
    lines[i] = seconds[i] > 0 || layers[i].inputs.empty() ? i : lines[std::ranges::max(layers[i].inputs)];
    if (lines[i] == i || layers[i].kind != "Output")
      labels[lines[i]] += text_of(lines[i] == i ? "" : " + ", layers[i].label, " (", layers[i].kind, ")");
  }
  std::cout << "          us  Share  Layer\n";
  for (std::size_t i = 0; i < layers.size(); ++i) {
    if (seconds[i] == 0) continue;
    std::cout << std::fixed << std::setprecision(2) << std::setw(12) << 1e6 * seconds[i] << std::setprecision(1)
              << std::setw(6) << 100 * seconds[i] / total << "%  " << labels[i] << '\n';
  }
}

int bench(const Arguments& arguments) {
  const Seconds budget(arguments.real("seconds").value_or(1) / 2);
  if (budget.count() <= 0 || budget.count() > 1e6) throw UsageError("--seconds must be above 0, and at most a million");
  const Network network = arguments.load(arguments.operands[0]);
  const Outline outline = network.outline();
  const std::span files = std::span(arguments.operands).subspan(1);
  if (!files.empty() && (files.size() != outline.inputs.size() || arguments.has("batch-size")))
    throw UsageError(
        text_of("name a file for each of the ", outline.inputs.size(), " inputs, or none and --batch-size"));
  std::vector<OwnedArray> inputs;
  std::mt19937 engine(1);  // NOLINT(bugprone-random-generator-seed)
  for (const FileOperand& place : places_in(files, outline.inputs, arguments))
    inputs.push_back(read_for(place, outline.inputs[place.index]));
  while (inputs.size() < outline.inputs.size())
    inputs.push_back(
        random_input(outline.inputs[inputs.size()], arguments.integer("batch-size", 1).value_or(1), engine));
  const std::vector<ConstView> x = views_of<ConstView>(inputs);
  std::vector<OwnedArray> outputs = outputs_for(network, x);
  const std::vector<View> y = views_of<View>(outputs);

  network.predict(x, y);
  const double whole = seconds_of([&] { network.predict(x, y); }, budget);
  if (network.device() == "cpu") {
    std::vector<double> best = network.time_layers(x, y);
    for (const auto end = Clock::now() + budget; Clock::now() < end;)
      std::ranges::transform(best, network.time_layers(x, y), best.begin(),
                             [](double a, double b) { return std::min(a, b); });
    show_layers(outline.layers, best);
  }
  std::cout << std::fixed << std::setprecision(2) << std::setw(12) << 1e6 * whole << "         us for a whole call on "
            << shape_text(inputs[0].shape) << ", in " << name_of(outline.dtype) << " on " << network.device() << '\n';
  return 0;
}

}  // namespace

Command bench_command() {
  return {"bench",
          "Time a model, layer by layer",
          "MODEL [INPUT...]",
          1,
          true,
          R"(The inputs are random, or files as for 'neurtran predict'. Each time is the best
of many. Layers that run as one kernel share a line. A whole call is often faster
than the sum of the lines, as it takes the samples in tiles that fit the cache.
On a GPU, only the whole call is timed, with its copies.

Examples:
  neurtran bench model.onnx
  neurtran bench model.onnx --batch-size 384 --threads 1 --dtype float64
)",
          with_reading_options(with_loading_options({{"batch-size", "N", "the samples in a call; by default 1"},
                                                     {"seconds", "S", "how long to measure; by default 1"},
                                                     device_option,
                                                     threads_option})),
          bench};
}

}  // namespace neurtran::cli
