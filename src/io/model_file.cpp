#include "io/model_file.hpp"

#include <string>

#include "base/attributes.hpp"
#include "io/checkpoint/checkpoint.hpp"
#include "io/files.hpp"
#include "io/formats.hpp"
#include "io/keras/import.hpp"
#include "io/onnx/export.hpp"
#include "io/onnx/import.hpp"
#include "io/source_file.hpp"
#include "io/torch/import.hpp"

namespace neurtran::io {
namespace {

TrainableModel load_any(const std::filesystem::path& path, const Overrides& overrides) {
  const Format format = format_of(path);
  const bool is_program = format == Format::torch_script || format == Format::torch_export;
  if (overrides.sample_axis && format != Format::onnx && !is_program)
    invalid("sample_axis serves only ONNX files and PyTorch's, since any other says where its samples lie");
  if (!overrides.input_shapes.empty() && format != Format::torch_script && format != Format::onnx &&
      format != Format::checkpoint)
    invalid(
        "input_shapes serves only TorchScript, ONNX and checkpoints, since any other file has the shapes of its "
        "inputs; to free an extent, export the model with that axis dynamic");
  if (overrides.random_inputs && !is_program) invalid("random_inputs serves only TorchScript and .pt2 files");
  if (format == Format::checkpoint) return read_checkpoint(path, overrides);
  Overrides seeded = overrides;
  seeded.seed = overrides.seed.value_or(overrides.spare_seed);
  if (format == Format::torch_script) return {torch::import_script(path, seeded), nullptr};
  if (format == Format::torch_export) return {torch::import_exported(path, seeded), nullptr};
  if (format == Format::torch_save) {
    bad_file("it was written by torch.save, and holds weights but no network. Give it to load_weights or, in Python, ",
             "save the model with torch.export.save");
  }
  if (format == Format::onnx) return import_onnx(path, seeded);
  return {keras::import_model(keras::read_file(path, format), seeded), nullptr};
}

/// Refuses a `path` whose contents would be lost if a file of this format took its place.
void require_replaceable(const std::filesystem::path& path, Format format) {
  std::error_code error;
  if (is_stream(path) || !is_regular_file(path, error) || file_size(path, error) == 0) return;
  std::string reason;
  try {
    if (format_of(path) == format && format == Format::onnx) return;
    if (format == Format::checkpoint && format_of(path) == format) return require_only_checkpoint(path);
  } catch (const Error& failure) {
    if (failure.status() == Status::out_of_memory) throw;
    if (InputFile file(path); is_hdf5(file)) reason = Text::of(" (", failure.what(), ")").str();
  }
  bad_file("it exists, and holds something else than ", format == Format::onnx ? "an ONNX model" : "a checkpoint",
           reason, ", so it is not replaced; choose another name, or remove it");
}

}  // namespace

TrainableModel load(const std::filesystem::path& path, const Overrides& overrides) {
  return in_context([&] { return load_any(path, overrides); }, "loading ", Quoted{path.native()});
}

void save(const std::filesystem::path& path, const TrainableModel& net,
          const std::vector<std::vector<std::int64_t>>& shapes) {
  const auto write = [&] {
    if (is_source_name(path)) return save_source(path, net, shapes);
    if (!shapes.empty()) invalid("input_shapes serves only source, whose name ends in .f90 or .c");
    if (is_one_of(path.extension().native(), {".keras"}))
      unsupported("Keras files cannot be written, so choose a name such as model.h5 or model.onnx");
    const bool is_onnx = is_one_of(path.extension().native(), {".onnx"});
    require_replaceable(path, is_onnx ? Format::onnx : Format::checkpoint);
    write_atomically(path, is_onnx ? onnx_image(net) : checkpoint_image(net));
  };
  in_context(write, "saving ", Quoted{path.native()});
}

void require_checkpoint_path(const std::filesystem::path& path) {
  if (is_one_of(path.extension().native(), {".keras", ".onnx"}) || is_source_name(path))
    invalid("the checkpoint ", Quoted{path.native()}, " needs a name such as model.h5: only that kind can restart");
  std::error_code error;
  if (!is_directory(std::filesystem::absolute(path, error).parent_path(), error) || is_directory(path, error))
    bad_file("the checkpoint ", Quoted{path.native()}, " must name a file in a folder that exists");
  in_context([&] { require_replaceable(path, Format::checkpoint); }, "the checkpoint ", Quoted{path.native()});
}

}  // namespace neurtran::io
