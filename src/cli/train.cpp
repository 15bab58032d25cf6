#include <algorithm>
#include <atomic>
#include <csignal>
#include <iostream>
#include <numeric>
#include <utility>

#include "cli/command.hpp"
#include "cli/examples.hpp"
#include "cli/history.hpp"
#include "cli/layer_list.hpp"
#include "cli/outputs.hpp"
#include "cli/settings.hpp"
#include "cli/world.hpp"

namespace neurtran::cli {
namespace {

namespace fs = std::filesystem;

std::atomic<int> stop_signal = 0;

/// A batch system may signal more than once, so only a second Ctrl-C ends the program at once.
extern "C" void note_signal(int number) {
  stop_signal = number;
  if (number == SIGINT) static_cast<void>(std::signal(SIGINT, SIG_DFL));
}

/// The shape of a sample of the input (operand 1) or of the target (2), for a network that is yet to be built.
std::vector<std::int64_t> sample_shape(const Arguments& arguments, std::size_t operand) {
  if (arguments.operands.size() != 3)
    throw UsageError("a list of layers takes one INPUT and one TARGET; join variables as in FILE:T,Q");
  Data data;
  for (const bool is_input : {true, false}) {
    const FileOperand place = place_in(arguments.operands[is_input ? 1 : 2], arguments);
    std::optional<Dataset> dataset = dataset_at(place, {}, arguments, is_input);
    if (dataset) {
      dataset->skip_missing = false;
      (is_input ? data.x : data.y).emplace_back(*dataset);
    } else if (is_input == (operand == 1)) {
      const std::vector<std::int64_t> shape = read_array(place.path, place.part, DataType::float32, place.table).shape;
      return shape.size() < 2 ? std::vector<std::int64_t>{1} : std::vector(shape.begin() + 1, shape.end());
    }
  }
  const std::vector<std::int64_t> shape = DatasetReader(data).shape(operand == 1 ? 0 : data.x.size());
  return shape.size() < 2 ? std::vector<std::int64_t>{1} : std::vector(shape.begin() + 1, shape.end());
}

Network new_network(const Arguments& arguments) {
  const std::string& model = arguments.operands[0];
  if (!is_layer_list(model)) return arguments.load(model);
  const auto outputs = [&] {
    const std::string loss = arguments.text("loss");
    const std::vector<std::int64_t> shape = sample_shape(arguments, 2);
    const std::int64_t size = std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
    if (size == 1 && is_for_classes(loss) && !loss.starts_with("binary"))
      throw UsageError("class labels do not say how many classes there are; give that number for 'outputs'");
    return is_same_name(loss, "gaussian_nll") || is_same_name(loss, "crps") ? 2 * size : size;
  };
  Network network(layers_in(model, {[&] { return sample_shape(arguments, 1); }, outputs}), arguments.network_options());
  arguments.load_weights(network);
  return network;
}

void note(const Arguments& arguments, const auto&... parts) {
  if (!arguments.has("quiet")) std::cerr << text_of("neurtran: ", parts..., '\n');
}

// Only the first rank writes and reports.
int train_in(const World& world, const Arguments& arguments) {
  if (!arguments.has("checkpoint")) throw UsageError("--checkpoint must say where the trained model goes");
  const fs::path checkpoint = arguments.text("checkpoint");
  if (world.is_first()) require_writable(checkpoint, {});
  if (is_stream(checkpoint) && !fs::is_character_file(checkpoint))
    throw UsageError("--checkpoint must name a file, since it is saved again and again");
  if (world.is_first()) require_checkpoint_path(checkpoint);
  const bool resumes = fs::is_regular_file(checkpoint) && fs::file_size(checkpoint) > 0;
  if (resumes && !arguments.has("resume"))
    throw UsageError(text_of("'", checkpoint.native(), "' exists; add --resume to go on from it, or name a new file"));
  Network network = resumes ? Network::load(checkpoint, arguments.network_options()) : new_network(arguments);
  resumes ? configure_resumed_run(network, arguments) : configure_new_run(network, arguments);
  if (network.steps() > 0)
    note(arguments, "going on after ", network.epochs(), " epochs and ", network.steps(), " updates");

  const Outline outline = network.outline();
  const ExampleFiles examples = ExampleFiles::of_operands(arguments, outline);
  const std::optional<ExampleFiles> validation = examples.for_validation(arguments);
  std::vector<fs::path> kept = examples.files();
  if (validation) std::ranges::copy(validation->files(), std::back_inserter(kept));
  if (world.is_first()) require_writable(checkpoint, kept);
  kept.push_back(checkpoint);
  if (!is_layer_list(arguments.operands[0])) kept.emplace_back(arguments.operands[0]);
  HistoryFiles history(world.is_first() ? arguments : Arguments(), kept);
  FitOptions options{.batch_size = arguments.integer("batch-size", 1).value_or(32),
                     .shuffle = !arguments.has("no-shuffle"),
                     .until_epoch = arguments.integer("epochs", 1).value_or(network.epochs() + 1),
                     .validation_split = arguments.real("validation-split").value_or(0),
                     .patience = arguments.integer("patience", 1),
                     .min_delta = arguments.real("min-delta").value_or(0),
                     .restore_best = !arguments.has("no-restore-best"),
                     .checkpoint = checkpoint,
                     .checkpoint_steps = arguments.integer("checkpoint-steps", 1),
                     .is_callback_passive = true};
  options.buffer_bytes = arguments.integer("buffer-bytes", 1).value_or(options.buffer_bytes);
  // Before the first batch there is nothing to save, so a signal ends the program at once.
  options.callback = [&, has_begun = false](const Progress& progress) mutable {
    if (!std::exchange(has_begun, true)) {
      for (const int number : {SIGTERM, SIGINT}) static_cast<void>(std::signal(number, note_signal));
    }
    if (progress.is_epoch_over) history.update(network.history());
    return stop_signal != 0;
  };
  if (network.epochs() >= options.until_epoch)
    note(arguments, "there is nothing left to train, since --epochs counts from the start");
  Loader loader(outline, arguments);
  if (validation) options.validation = loader.load(*validation);
  Data data = loader.load(examples, &network);
  data.is_on_all_ranks = options.validation.is_on_all_ranks = true;
  network.distribute(world.ranks());
  network.fit(data, options);
  history.finish(network.history());
  if (stop_signal == 0) return 0;
  note(arguments, "stopped after ", network.steps(), " updates, and saved; add --resume to go on");
  return 128 + stop_signal;
}

int train(const Arguments& given) {
  const World world;
  Arguments arguments = given;
  if (!world.is_first()) {
    arguments.options.try_emplace("quiet");
    set_verbosity(Verbosity::silent);
  }
  const int status = train_in(world, arguments);
  world.finish();
  return status;
}

}  // namespace

Command train_command() {
  std::vector<Option> options{
      {"checkpoint", "FILE.h5", "where the model goes, after each epoch and at the end; needed"},
      {"checkpoint-steps", "N", "save every N updates instead"},
      {"resume", nullptr, "go on from the checkpoint, if it exists"},
      {"epochs", "N", "train until N epochs have ended in all; by default one more"},
      {"batch-size", "N", "by default 32"},
      {"no-shuffle", nullptr, "take the samples in their order"},
      {"validation-split", "PART", "validate on this fraction of the samples, from the end"},
      {"validation", "FILE[:PART]", "validate on other files: once for all the arrays, or once for each", true},
      {"validation-weights", "FILE[:PART]",
       "as --sample-weights; by default those of the training, in the other files"},
      {"validation-mask", "FILE[:PART]", "the same for --mask"},
      {"patience", "N", "stop after N epochs without progress, and keep the best"},
      {"min-delta", "AMOUNT", "the least fall of the loss that counts as progress"},
      {"no-restore-best", nullptr, "keep the last weights, and not the best"},
      {"buffer-bytes", "N", "the memory in which the samples of variables are shuffled"},
      {"history", "FILE.csv", "write the figures of each epoch"},
      {"plot", "FILE.svg", "draw the loss"},
      {"seed", "N", "for the order, the dropout, and weights that the model lacks"}};
  options.insert(options.end(), compile_options.begin(), compile_options.end());
  options.insert(options.end(), freeze_options.begin(), freeze_options.end());
  options.insert(options.end(), {device_option, tf32_option, bfloat16_option, threads_option});
  return {"train",
          "Train a model on arrays in files",
          "MODEL INPUT... TARGET...",
          3,
          true,
          R"(The files are as for 'neurtran predict'. Variables are streamed, so they need not
fit in memory. For cross_entropy and nll, a TARGET may hold class labels.
If MODEL is a checkpoint, each option changes its own setting, and the others
stay as they are. MODEL may also be a list of layers, in which 'outputs' stands
for the size of a target.

On SIGTERM or Ctrl-C it ends its batch, saves, and exits. The same command with
--resume then ends with the same bits as a run that was never stopped. Under
mpirun the ranks share each batch, and end with the same bits as one process.

Examples:
  neurtran train 'standardize dense(128, gelu) dense(outputs) destandardize' \
    'day*.nc:T,Q' 'day*.nc:dT,dQ' --sample-dims time,lat,lon --skip-missing \
    --validation 'held*.nc' --epochs 20 --checkpoint column.h5
  neurtran train model.onnx run.nc:state run.nc:tendency --epochs 100 \
    --checkpoint run.h5 --resume --history run.csv --plot run.svg
  neurtran train model.keras iris.csv:1-4 iris.csv:class --epochs 50 \
    --loss cross_entropy --metrics accuracy --checkpoint iris.h5
)",
          with_example_options(with_loading_options(options)),
          train};
}

}  // namespace neurtran::cli
