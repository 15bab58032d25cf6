#include "cli/command.hpp"
#include "cli/outputs.hpp"

namespace neurtran::cli {
namespace {

int convert(const Arguments& arguments) {
  const std::filesystem::path to = arguments.operands[1];
  if (to.extension() != ".onnx" && to.extension() != ".h5" && to.extension() != ".hdf5")
    throw UsageError(
        text_of("'", to.native(), "' must end in .onnx, or in .h5 for a checkpoint; Keras files are only read"));
  require_writable(to, {arguments.operands[0]});
  arguments.load(arguments.operands[0]).save(to);
  return 0;
}

}  // namespace

Command convert_command() {
  return {"convert",
          "Write a model in another format",
          "FROM TO",
          2,
          false,
          R"(FROM is a model from PyTorch, ONNX or Keras, or a checkpoint. TO ends in .onnx,
or in .h5 for a checkpoint. An ONNX file holds no state of training. A file that
holds anything else than a model of that kind is not replaced.

Examples:
  neurtran convert model.keras model.onnx
  neurtran convert model.onnx model.h5 --dtype float64
  neurtran convert model.pt2 model.h5 --weights epoch_40.pt
)",
          with_loading_options({}),
          convert};
}

}  // namespace neurtran::cli
