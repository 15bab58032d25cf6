#include "io/weights/load_weights.hpp"

#include <algorithm>
#include <memory>

#include "io/data/array_files.hpp"
#include "io/formats.hpp"
#include "io/keras/import.hpp"
#include "io/torch/state_dict.hpp"
#include "io/weights/matching.hpp"
#include "io/zip.hpp"

namespace neurtran::io::weights {
namespace {

namespace fs = std::filesystem;

NamedArrays state_dictionary_in(const fs::path& path) {
  NamedArrays file{.is_from_torch = true, .is_state_dictionary = true};
  for (auto& [name, array] : torch::read_state_dict(path))
    file.arrays.push_back({name, {}, [kept = std::make_shared<const Array>(std::move(array))] { return *kept; }});
  return file;
}

/// Nothing unless every entry of the archive is a `.npy` file.
std::optional<NamedArrays> numpy_arrays_in(const fs::path& path) {
  constexpr std::string_view ending = ".npy";
  const auto archive = std::make_shared<const Zip>(path);
  NamedArrays file;
  for (const std::string& entry : archive->names()) {
    if (!entry.ends_with(ending)) return std::nullopt;
    file.arrays.push_back({entry.substr(0, entry.size() - ending.size()), {}, [archive, entry] {
                             return read_npy(archive->read(entry, max_elements));
                           }});
  }
  return file;
}

/// Nothing for a file of Keras, whose arrays have no names to go by.
std::optional<NamedArrays> named_arrays_in(const fs::path& path) {
  if (std::error_code error; !is_directory(path, error)) {
    InputFile file(path);
    if (is_safetensors(file)) return safetensors_in(path);
    std::optional<NamedArrays> found = holds_variables(file) ? variables_in(path)
                                       : is_zip(file)        ? numpy_arrays_in(path)
                                                             : std::nullopt;
    if (found) return found;
    if (is_npy(file)) bad_file("it holds one array without a name; use set_parameters, or write a .npz file");
  }
  const Format format = format_of(path);
  if (format == Format::torch_save) return state_dictionary_in(path);
  if (format != Format::keras_hdf5 && format != Format::keras_archive && format != Format::keras_folder)
    bad_file("it is no file of weights, but a whole model; open it with load");
  return std::nullopt;
}

StoredWeights weights_in(const fs::path& path, const Model& model, const WeightOptions& options) {
  if (const std::optional<NamedArrays> file = named_arrays_in(path)) return filled(model, *file, options);
  if (!options.names.empty() || options.transposed || !options.ignore.empty())
    invalid("a Keras file says what its arrays are, so it takes none of the options names, transposed and ignore");
  return keras::paired(model, keras::read_weights(path, format_of(path)));
}

}  // namespace

Model load(const fs::path& path, const Model& model, const WeightOptions& options) {
  const Architecture& architecture = model.architecture();
  const auto make = [&] {
    return Model(architecture.layers, architecture.type, model.seed(), weights_in(path, model, options));
  };
  return in_context(make, "loading the weights in ", Quoted{path.native()});
}

}  // namespace neurtran::io::weights
