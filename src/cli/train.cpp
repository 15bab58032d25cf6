#include <algorithm>
#include <atomic>
#include <csignal>
#include <deque>
#include <iostream>

#include "cli/arrays.hpp"
#include "cli/command.hpp"
#include "cli/history.hpp"
#include "cli/outputs.hpp"
#include "cli/settings.hpp"

namespace neurtran::cli {
namespace {

namespace fs = std::filesystem;

std::atomic<int> stop_signal = 0;

/// A batch system may signal more than once, so only a second Ctrl-C ends the program at once.
extern "C" void note_signal(int number) {
  stop_signal = number;
  if (number == SIGINT) static_cast<void>(std::signal(SIGINT, SIG_DFL));
}

/// Variables are streamed, and other arrays are kept here.
class Loader {
 public:
  Loader(const Outline& outline, const Arguments& arguments)
      : outline_(outline), origin_(arguments.integer("origin", 0).value_or(0)), fill_(arguments.real("fill")) {}

  /// Also tells `network` what its data are called, so that its checkpoints know them again.
  Data load(const std::vector<FileOperand>& inputs, const std::vector<FileOperand>& targets, Network& network) {
    Data data;
    for (const FileOperand& input : inputs) {
      const Outline::Array& wanted = outline_.inputs[input.index];
      data.x.push_back(samples(input, wanted, false));
      network.set_input_columns(input.index, names_after(input, wanted));
    }
    for (const FileOperand& target : targets) {
      const Outline::Array& wanted = outline_.outputs[target.index];
      data.y.push_back(samples(target, wanted, true));
      network.set_output_columns(target.index, names_after(target, wanted));
    }
    return data;
  }

 private:
  Samples samples(const FileOperand& place, const Outline::Array& wanted, bool is_target) {
    const ArrayFormat format = array_format(place.path);
    const bool has_graphs = std::ranges::count(outline_.inputs, "nodes", &Outline::Array::counts) > 0;
    if (format == ArrayFormat::hdf5 && !place.part.empty() && !has_graphs) {
      return Dataset{.path = place.path,
                     .variable = place.part,
                     .name = wanted.name,
                     .fill = is_target ? std::nullopt : fill_,
                     .origin = is_target ? origin_ : 0};
    }
    const bool has_labels = is_target && holds_labels(place, wanted, format);
    OwnedArray& array = arrays_.emplace_back(
        has_labels ? read_array(place.path, place.part, DataType::int64, place.table) : read_for(place, wanted));
    if (has_labels && format == ArrayFormat::table) array.shape.pop_back();
    ConstView view = array.view();
    view.set_name(wanted.name);
    if (has_labels) view.set_origin(origin_);
    return view;
  }

  /// The names for an array that `samples` has just read. Data without names leave those that the network knows.
  [[nodiscard]] std::vector<std::string> names_after(const FileOperand& place, const Outline::Array& wanted) const {
    if (array_format(place.path) == ArrayFormat::hdf5)
      return wanted.columns.size() > 1 ? wanted.columns : std::vector{variable_name(place)};
    const std::vector<std::string>& names = arrays_.back().columns;
    return names.empty() || std::ranges::count(names, "") > 0 ? wanted.columns : names;
  }

  /// Labels lack the axis of the classes.
  [[nodiscard]] bool holds_labels(const FileOperand& place, const Outline::Array& output, ArrayFormat format) const {
    const bool has_classes =
        outline_.loss.find("entropy") != std::string::npos || outline_.loss.find("nll") != std::string::npos;
    if (!has_classes || !output.shape || output.shape->size() < 2) return false;
    const std::vector<std::int64_t> shape = read_array(place.path, place.part, DataType::float32, place.table).shape;
    return format == ArrayFormat::table ? shape[1] == 1 && output.shape->size() == 2 && output.shape->back() > 1
                                        : shape.size() + 1 == output.shape->size() && output.shape->back() != 1;
  }

  const Outline& outline_;
  std::int64_t origin_;
  std::optional<double> fill_;
  std::deque<OwnedArray> arrays_;
};

void note(const Arguments& arguments, const auto&... parts) {
  if (!arguments.has("quiet")) std::cerr << text_of("neurtran: ", parts..., '\n');
}

int train(const Arguments& arguments) {
  for (const int number : {SIGTERM, SIGINT}) static_cast<void>(std::signal(number, note_signal));
  if (!arguments.has("checkpoint")) throw UsageError("--checkpoint must say where the trained model goes");
  const fs::path checkpoint = arguments.text("checkpoint");
  require_writable(checkpoint, {});
  if (is_stream(checkpoint) && !fs::is_character_file(checkpoint))
    throw UsageError("--checkpoint must name a file, since it is saved again and again");
  require_checkpoint_path(checkpoint);
  const bool resumes = fs::is_regular_file(checkpoint) && fs::file_size(checkpoint) > 0;
  if (resumes && !arguments.has("resume"))
    throw UsageError(text_of("'", checkpoint.native(), "' exists; add --resume to go on from it, or name a new file"));
  Network network =
      resumes ? Network::load(checkpoint, arguments.network_options()) : arguments.load(arguments.operands[0]);
  resumes ? configure_resumed_run(network, arguments) : configure_new_run(network, arguments);
  if (network.steps() > 0)
    note(arguments, "going on after ", network.epochs(), " epochs and ", network.steps(), " updates");

  const Outline outline = network.outline();
  const auto [inputs, targets] = inputs_and_outputs(arguments, outline, true);
  std::vector<fs::path> kept;
  for (const auto* places : {&inputs, &targets})
    std::ranges::transform(*places, std::back_inserter(kept), &FileOperand::path);
  require_writable(checkpoint, kept);
  kept.insert(kept.end(), {checkpoint, arguments.operands[0]});
  HistoryFiles history(arguments, kept);
  FitOptions options{.batch_size = arguments.integer("batch-size", 1).value_or(32),
                     .shuffle = !arguments.has("no-shuffle"),
                     .until_epoch = arguments.integer("epochs", 1).value_or(network.epochs() + 1),
                     .validation_split = arguments.real("validation-split").value_or(0),
                     .patience = arguments.integer("patience", 1),
                     .checkpoint = checkpoint,
                     .checkpoint_steps = arguments.integer("checkpoint-steps", 1)};
  options.callback = [&](const Progress& progress) {
    if (progress.is_epoch_over) history.update(network.history());
    return stop_signal != 0;
  };
  if (network.epochs() >= options.until_epoch)
    note(arguments, "there is nothing left to train, since --epochs counts from the start");
  Loader loader(outline, arguments);
  network.fit(loader.load(inputs, targets, network), options);
  history.finish(network.history());
  if (stop_signal == 0) return 0;
  note(arguments, "stopped after ", network.steps(), " updates, and saved; add --resume to go on");
  return 128 + stop_signal;
}

}  // namespace

Command train_command() {
  std::vector<Option> options{
      {"checkpoint", "FILE.h5", "where the model goes, after each epoch and at the end; needed"},
      {"checkpoint-steps", "N", "save after each so many updates instead"},
      {"resume", nullptr, "go on from the checkpoint, if it exists"},
      {"epochs", "N", "train until so many have ended in all; by default one more"},
      {"batch-size", "N", "by default 32"},
      {"no-shuffle", nullptr, "take the samples in their order"},
      {"validation-split", "PART", "validate on this fraction of the samples, from the end"},
      {"patience", "N", "stop after so many epochs without progress, and keep the best"},
      {"history", "FILE.csv", "write the figures of each epoch"},
      {"plot", "FILE.svg", "draw the loss"},
      {"origin", "N", "what class labels count from; by default 0"},
      {"fill", "VALUE", "what stands for the missing inputs of a variable"},
      {"seed", "N", "for the order, the dropout, and weights that the model lacks"}};
  options.insert(options.end(), compile_options.begin(), compile_options.end());
  options.insert(options.end(), freeze_options.begin(), freeze_options.end());
  options.insert(options.end(), {device_option, threads_option});
  return {"train",
          "Train a model on arrays in files",
          "MODEL INPUT... TARGET...",
          3,
          true,
          R"(The files are as for 'neurtran predict'. Variables are streamed, so they need not
fit in memory. For cross_entropy and nll, a TARGET may hold class labels.
If MODEL is a checkpoint, each option changes its own setting, and the others
stay as they are.

On SIGTERM or Ctrl-C it ends its batch, saves, and exits. The same command with
--resume then ends with the same bits as a run that was never stopped.

Examples:
  neurtran train model.onnx run.nc:state run.nc:tendency --epochs 100 \
    --checkpoint run.h5 --resume --history run.csv --plot run.svg
  neurtran train model.keras iris.csv:1-4 iris.csv:class --epochs 50 \
    --loss cross_entropy --metrics accuracy --checkpoint iris.h5
)",
          with_reading_options(with_loading_options(options)),
          train};
}

}  // namespace neurtran::cli
