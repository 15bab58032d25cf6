#include <algorithm>
#include <array>

#include "cli/command.hpp"
#include "cli/outputs.hpp"

namespace neurtran::cli {
namespace {

int convert(const Arguments& arguments) {
  const std::filesystem::path to = arguments.operands[1];
  constexpr std::array extensions{".onnx", ".h5", ".hdf5", ".f90", ".F90", ".c"};
  if (std::ranges::count(extensions, to.extension()) == 0)
    throw UsageError(text_of("'", to.native(),
                             "' must end in .onnx, in .h5 for a checkpoint, or in .f90 or .c for source; PyTorch's and "
                             "Keras's files are only read"));
  require_writable(to, {arguments.operands[0]});
  arguments.load(arguments.operands[0]).save(to, {arguments.shapes("shape")});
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
in .h5 for a checkpoint, or in .f90 or .c for source that needs no library. Only
a checkpoint holds the state of training. A file that holds anything else than a
model of that kind is not replaced.

Examples:
  neurtran convert model.keras model.onnx
  neurtran convert model.onnx model.h5 --dtype float64
  neurtran convert model.onnx closure.f90
  neurtran convert model.pt2 model.h5 --weights epoch_40.pt
)",
          with_loading_options(
              {{"shape", "SHAPES", "for source, a shape for each input with free extents, as in '-1,60,16 -1,5'"}}),
          convert};
}

}  // namespace neurtran::cli
