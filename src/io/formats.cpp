#include "io/formats.hpp"

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "io/files.hpp"
#include "io/hdf5/hdf5.hpp"
#include "io/torch/state_dict.hpp"
#include "io/weights/named_arrays.hpp"
#include "io/zip.hpp"

namespace neurtran::io {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view saved_model =
    "it is a TensorFlow SavedModel; save the model from Keras as .keras or .h5, or convert it with "
    "python -m tf2onnx.convert --saved-model";
constexpr std::string_view netcdf =
    "it is a NetCDF file, which holds arrays and no network; name the .onnx, .pt2, .keras or .h5 file of the model, or "
    "give this one to load_weights";
constexpr std::string_view only_arrays = ", and holds arrays but no network; give it to load_weights";

/// What gives a kind of file away, and what to say of it.
struct Sign {
  std::string_view mark;
  std::string_view advice;
};

constexpr std::array<Sign, 7> first_bytes{{
    {"version https://git-lfs", "it is a Git LFS pointer, and not the model itself; fetch that with git lfs pull"},
    {"/annex/objects/", "it is a git-annex pointer, and not the model itself; fetch that with git annex get"},
    {"\x80\x04\x95",
     "it is a Python pickle, which only Python can read; save the model there with torch.export.save, as ONNX or from "
     "Keras"},
    {"\x1f\x8b", "it is compressed with gzip; unpack it first"},
    {"CDF\x01", netcdf},
    {"CDF\x02", netcdf},
    {"CDF\x05", netcdf},
}};

/// The ends of the names of entries. The first kinds may hold a data.pkl too.
constexpr std::array<std::pair<std::string_view, Format>, 4> torch_entries{{
    {"/constants.pkl", Format::torch_script},
    {"/archive_format", Format::torch_export},
    {"serialized_exported_program.json", Format::torch_export},
    {"/data.pkl", Format::torch_save},
}};

Format format_of_folder(const fs::path& path) {
  std::error_code error;
  if (fs::exists(path / "saved_model.pb", error) || fs::exists(path / "saved_model.pbtxt", error))
    bad_file(saved_model);
  if (fs::exists(path / "config.json", error)) return Format::keras_folder;
  bad_file("cannot open it: it is a folder");
}

Format format_of_archive(const fs::path& path) {
  const Zip archive(path);
  if (archive.has("config.json")) return Format::keras_archive;
  const std::vector<std::string> names = archive.names();
  for (const auto& entry : torch_entries) {
    if (std::ranges::any_of(names, [&](const std::string& name) { return name.ends_with(entry.first); }))
      return entry.second;
  }
  if (!names.empty() && names[0].ends_with(".npy")) bad_file("it was written by NumPy", only_arrays);
  bad_file(
      "it is a zip archive, but neither PyTorch's nor a .keras file, which has an entry config.json; unpack the model "
      "first");
}

Format format_of_hdf5(const fs::path& path) {
  const hdf5::Session session;
  const hdf5::Object root = hdf5::Object::open_file(path);
  for (const char* name : {"model_config", "layer_names", "layer_names0"}) {
    if (root.has_attribute(name)) return Format::keras_hdf5;
  }
  if (root.has_attribute("format")) return Format::checkpoint;
  if (root.has_child("vars") || root.has_child("model_weights")) return Format::keras_hdf5;
  if (root.has_attribute("_NCProperties") && !root.has_child("layers")) bad_file(netcdf);
  return Format::checkpoint;
}

/// Removes a protobuf varint from the front of `bytes`. Negative if there is none.
std::int64_t take_varint(std::string_view& bytes) {
  std::uint64_t value = 0;
  for (unsigned shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<unsigned char>(bytes[0]);
    bytes.remove_prefix(1);
    value |= std::uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return static_cast<std::int64_t>(value);
  }
  return -1;
}

/// Whether the file is a row of protobuf fields, in any order, with ONNX's graph among them.
bool has_onnx_fields(InputFile& file) {
  constexpr std::int64_t graph_tag = 7 * 8 + 2;
  bool has_graph = false;
  for (std::int64_t at = 0; at < file.size();) {
    const std::string head = file.read(at, std::min<std::int64_t>(file.size() - at, 20));
    std::string_view rest = head;
    const std::int64_t tag = take_varint(rest);
    const std::int64_t number = take_varint(rest);
    at += std::ssize(head) - std::ssize(rest);
    if (tag < 8 || (tag % 8 != 0 && tag % 8 != 2)) return false;
    if (tag % 8 == 2 && (number < 0 || number > file.size() - at)) return false;
    if (tag % 8 == 2) at += number;
    has_graph = has_graph || tag == graph_tag;
  }
  return has_graph;
}

void refuse_text_forms(std::string_view start) {
  const auto has = [&](std::string_view word) { return start.find(word) != std::string_view::npos; };
  constexpr std::string_view convert = "; convert it in Python, with onnx.save(onnx.load(path), \"model.onnx\")";
  const std::size_t first = start.find_first_not_of(" \t\r\n");
  if (first != std::string_view::npos && start[first] == '{') {
    if (has("\"class_name\""))
      bad_file("it is the architecture of a Keras model; load the .h5 file of its weights, with this file beside it");
    if (has("\"irVersion\"") || has("\"ir_version\"") || has("\"graph\"")) bad_file("it is ONNX in JSON form", convert);
  }
  if (has("ir_version:") || has("opset_import:")) bad_file("it is ONNX in text form", convert);
}

}  // namespace

/// HDF5 starts at the first byte, or after a user block whose size is a power of two.
bool is_hdf5(InputFile& file) {
  constexpr std::string_view signature = "\x89HDF\r\n\x1a\n";
  for (std::int64_t at = 0; at + std::ssize(signature) <= file.size(); at = std::max<std::int64_t>(512, 2 * at)) {
    if (file.read(at, std::ssize(signature)) == signature) return true;
  }
  return false;
}

Format format_of(const fs::path& path) {
  if (std::error_code error; fs::is_directory(path, error)) return format_of_folder(path);
  InputFile file(path);
  const std::string start = file.read(0, std::min<std::int64_t>(file.size(), 4096));
  if (start.starts_with("PK\x03\x04")) return format_of_archive(path);
  if (start.starts_with(torch::legacy_signature)) return Format::torch_save;
  if (is_hdf5(file)) return format_of_hdf5(path);
  if (path.filename() == "saved_model.pb") bad_file(saved_model);
  if (start.find("TFL3") == 4) {
    bad_file("it is a TensorFlow Lite model; save the model from Keras as .keras or .h5, or convert it with ",
             "python -m tf2onnx.convert --tflite");
  }
  if (weights::is_safetensors(file)) bad_file("it is a safetensors file", only_arrays);
  // Serialisers write `ir_version` first. The ONNX reader then says best what is wrong with the rest.
  if (start.starts_with('\x08') || has_onnx_fields(file)) return Format::onnx;
  for (const Sign& sign : first_bytes) {
    if (start.starts_with(sign.mark)) bad_file(sign.advice);
  }
  refuse_text_forms(start);
  std::string shown = start.substr(0, 24);
  std::ranges::replace_if(shown, [](char letter) { return static_cast<unsigned char>(letter) > '~'; }, '?');
  bad_file("expected an HDF5 checkpoint or a binary ONNX model, but it ",
           start.empty() ? Text::of("is empty") : Text::of("starts with ", Quoted{shown}),
           " (Keras's .keras and .h5 files, and PyTorch's .pt2 and TorchScript, load too)");
}

}  // namespace neurtran::io
