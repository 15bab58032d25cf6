#include <algorithm>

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

int predict(const Arguments& arguments) {
  const Network network = arguments.load(arguments.operands[0]);
  const Outline outline = network.outline();
  const auto [inputs, outputs] = inputs_and_outputs(arguments, outline, false);
  std::vector<std::filesystem::path> kept{arguments.operands[0]};
  for (const FileOperand& input : inputs) kept.push_back(input.path);
  for (const FileOperand& output : outputs) require_writable(output.path, kept);
  const std::vector<OutputFile> files = files_for(outputs, outline);
  for (const OutputFile& file : files) require_array_path(file.path, file.names);

  std::vector<OwnedArray> x;
  for (const FileOperand& input : inputs) x.push_back(read_for(input, outline.inputs[input.index]));
  std::vector<OwnedArray> y = outputs_for(network, views_of<ConstView>(x));
  network.predict(views_of<ConstView>(x), views_of<View>(y));

  for (const OutputFile& file : files) {
    std::vector<ConstView> arrays;
    for (std::size_t i = 0; i < file.outputs.size(); ++i)
      arrays.emplace_back(y[file.outputs[i]].view()).set_name(file.names[i]);
    write_arrays(file.path, arrays);
  }
  return 0;
}

}  // namespace

Command predict_command() {
  return {"predict",
          "Run a model on arrays in files",
          "MODEL INPUT... OUTPUT...",
          3,
          true,
          R"(There is an INPUT for each input of the model, and an OUTPUT for each output
that you want. NAME= in front says which, and so does a variable or a column that
is called like one of them; the others go in order.

  FILE.npy         a NumPy array, with the samples first
  FILE:VARIABLE    a variable of an HDF5 or NetCDF-4 file
  FILE             a text table, with a sample in each row
  FILE:COLUMNS     some of its columns, by name or from 1, as in t,q or 2-9

An OUTPUT ends in .npy, .csv, .tsv, .txt, .dat, .h5, .hdf5 or .nc. It replaces
only a file that predict could have written.

Examples:
  neurtran predict model.onnx x.npy y.npy
  neurtran predict model.h5 samples.csv:2-9 result.csv
  neurtran predict model.h5 t=run.nc:temp q=run.nc:humidity rain=out.h5:rain
)",
          with_reading_options(with_loading_options({device_option, threads_option})),
          predict};
}

}  // namespace neurtran::cli
