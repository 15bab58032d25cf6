#include <algorithm>
#include <deque>

#include "cli/arrays.hpp"
#include "cli/command.hpp"
#include "cli/outputs.hpp"

namespace neurtran::cli {
namespace {

/// A file to write, with the positions and the names of the outputs that go into it.
struct OutputFile {
  std::filesystem::path path;
  std::vector<std::size_t> outputs;
  std::vector<std::string> names;
};

std::vector<OutputFile> files_for(const std::vector<FileOperand>& outputs, const Outline& outline) {
  std::vector<OutputFile> files;
  for (const FileOperand& output : outputs) {
    const auto same =
        std::ranges::find_if(files, [&](const auto& file) { return is_same_file(file.path, output.path); });
    OutputFile& file = same == files.end() ? files.emplace_back(OutputFile{output.path, {}, {}}) : *same;
    file.outputs.push_back(output.index);
    file.names.push_back(output.part.empty() ? outline.outputs[output.index].name : output.part);
  }
  return files;
}

/// The variables of --like, for the outputs in their order. One without a file lies beside the first input.
std::vector<FileOperand> models_of(const Arguments& arguments, const Outline& outline,
                                   const std::vector<FileOperand>& outputs, const FileOperand& input) {
  std::vector<std::string> texts;
  for (const auto& [option, text] : arguments.repeated) {
    if (option != "like") continue;
    const std::size_t start = text.find('=') + 1;
    const FileOperand place = place_in(text.substr(start), arguments);
    const bool is_bare = place.part.empty() && !place.is_pattern() && !std::filesystem::exists(place.path);
    texts.push_back(is_bare ? text_of(text.substr(0, start), input.path.native(), ':', text.substr(start)) : text);
  }
  if (!texts.empty() && texts.size() != outputs.size())
    throw UsageError(text_of("give --like once for each of the ", outputs.size(), " outputs"));
  std::vector<Outline::Array> written;
  for (const FileOperand& output : outputs) written.push_back(outline.outputs[output.index]);
  std::vector<FileOperand> places = places_in(texts, written, arguments, false);
  for (const FileOperand& place : places) {
    const auto is_meant = [&](const Outline::Array& output) {
      return !place.part.empty() && std::ranges::is_permutation(variable_names(place), remembered_names(output));
    };
    if (const auto meant = std::ranges::find_if(outline.outputs, is_meant);
        meant != outline.outputs.end() && !is_meant(written[place.index]))
      throw UsageError(text_of("--like ", place.part, " belongs to the output '", meant->name,
                               "'; ask for that, as in ", meant->name, "=FILE.nc"));
  }
  return places;
}

/// Whether the outputs go to NetCDF files on the grid of a dataset.
bool writes_grids(const Outline& outline, const std::vector<OutputFile>& files, bool has_grid) {
  return has_grid &&
         std::ranges::all_of(files, [](const OutputFile& file) { return file.path.extension() == ".nc"; }) &&
         std::ranges::all_of(outline.inputs, has_plain_samples) &&
         std::ranges::all_of(outline.outputs, has_plain_samples);
}

void write_grids(const Network& network, const std::vector<Samples>& x, const std::vector<FileOperand>& outputs,
                 const std::vector<FileOperand>& models, const std::filesystem::path& path,
                 const Arguments& arguments) {
  std::vector<OutputVariable> variables;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (!is_same_file(outputs[i].path, path)) continue;
    Dataset like{.name = network.output_names()[outputs[i].index]};
    if (!models.empty())
      like = {.path = models[i].path,
              .variable = models[i].part,
              .name = like.name,
              .sample_dims = arguments.text("sample-dims")};
    variables.push_back({like, outputs[i].part});
  }
  network.predict_to_file(x, path, variables);
}

/// Replaces the datasets by all their samples.
void read_datasets(std::vector<Samples>& x, const Network& network, std::deque<OwnedArray>& arrays) {
  Data data;
  std::ranges::copy_if(x, std::back_inserter(data.x),
                       [](const Samples& one) { return std::holds_alternative<Dataset>(one); });
  if (data.x.empty()) return;
  const DatasetReader reader(data, &network);
  for (std::size_t place = 0; Samples& samples : x) {
    if (!std::holds_alternative<Dataset>(samples)) continue;
    samples = ConstView(arrays.emplace_back(reader.read(place, 0, reader.shape(place)[0])).view());
    ++place;
  }
}

/// A single variable of a single file, with nothing said of its samples, may as well be read as an array.
bool is_plain(const FileOperand& place, const Outline::Array& wanted, const Arguments& arguments) {
  return !place.is_pattern() && !place.part.empty() && place.part.find(',') == std::string::npos &&
         wanted.trained_on.sample_dims.empty() && wanted.trained_on.variables.size() < 2 &&
         !arguments.has("sample-dims") && !arguments.has("skip-missing") && !arguments.has("fill");
}

int predict(const Arguments& arguments) {
  const Network network = arguments.load(arguments.operands[0]);
  const Outline outline = network.outline();
  const auto [inputs, outputs] = inputs_and_outputs(arguments, outline, false);
  const std::vector<FileOperand> models = models_of(arguments, outline, outputs, inputs[0]);
  std::vector<std::filesystem::path> kept{arguments.operands[0]};
  for (const std::vector<FileOperand>* const list : {&inputs, &models}) {
    for (const FileOperand& place : *list) std::ranges::copy(place.files(), std::back_inserter(kept));
  }
  for (const FileOperand& output : outputs) require_writable(output.path, kept);
  const std::vector<OutputFile> files = files_for(outputs, outline);
  const auto dataset_for = [&](const FileOperand& input) {
    return dataset_at(input, outline.inputs[input.index], arguments, true);
  };
  const bool streams =
      writes_grids(outline, files, !models.empty() || std::ranges::any_of(inputs, [&](const FileOperand& input) {
                     return dataset_for(input).has_value();
                   }));
  if (!streams && !models.empty())
    throw UsageError("--like needs outputs that end in .nc, and a model whose arrays all have their samples first");
  for (const OutputFile& file : streams ? std::vector<OutputFile>() : files) require_array_path(file.path, file.names);

  std::deque<OwnedArray> arrays;
  std::vector<Samples> given;
  for (const FileOperand& input : inputs) {
    const std::optional<Dataset> dataset = dataset_for(input);
    const Outline::Array& wanted = outline.inputs[input.index];
    given.push_back(dataset && (streams || !is_plain(input, wanted, arguments))
                        ? Samples(*dataset)
                        : Samples(ConstView(arrays.emplace_back(read_for(input, wanted)).view())));
  }
  if (streams) {
    for (const OutputFile& file : files) write_grids(network, given, outputs, models, file.path, arguments);
    return 0;
  }
  read_datasets(given, network, arrays);
  std::vector<ConstView> x;
  for (const Samples& samples : given) x.push_back(std::get<ConstView>(samples));
  std::vector<OwnedArray> y = outputs_for(network, x);
  network.predict(x, views_of<View>(y));

  for (const OutputFile& file : files) {
    std::vector<ConstView> results;
    for (std::size_t i = 0; i < file.outputs.size(); ++i)
      results.emplace_back(y[file.outputs[i]].view()).set_name(file.names[i]);
    write_arrays(file.path, results);
  }
  return 0;
}

}  // namespace

Command predict_command() {
  return {
      "predict",
      "Run a model on arrays in files",
      "MODEL INPUT... OUTPUT...",
      3,
      true,
      R"(There is an INPUT for each input of the model, and an OUTPUT for each output
that you want. NAME= in front says which, and so does a variable or a column that
is called like one of them; the others go in order.

  FILE.npy         a NumPy array, with the samples first
  FILE:VARIABLES   variables of a NetCDF or HDF5 file, joined, as in T,Q
  'day*.nc:T,Q'    the same for all the files that fit a pattern
  FILE             a text table, with a sample in each row
  FILE:COLUMNS     some of its columns, by name or from 1, as in t,q or 2-9

An OUTPUT ends in .npy, .csv, .tsv, .txt, .dat, .h5, .hdf5 or .nc. It replaces
only a file that predict could have written. From variables to a .nc file it
works a part at a time, and keeps their dimensions and coordinates.

Examples:
  neurtran predict model.onnx x.npy y.npy
  neurtran predict model.h5 samples.csv:2-9 result.csv
  neurtran predict model.h5 t=run.nc:temp q=run.nc:humidity rain=out.h5:rain
  neurtran predict column.h5 'day*.nc' heating.nc --like dT --skip-missing
)",
      with_reading_options(with_loading_options(
          {{"like", "[FILE:]VARIABLES", "give an output their dimensions, coordinates, units and fill values", true},
           device_option,
           tf32_option,
           bfloat16_option,
           threads_option})),
      predict};
}

}  // namespace neurtran::cli
