// What a file of weights holds, whichever format it has.
#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/array.hpp"
#include "io/files.hpp"

namespace neurtran::io::weights {

inline constexpr std::size_t max_arrays = 100'000;

struct FileArray {
  std::string name;
  std::vector<std::string> dimensions;  ///< The names of its axes, if the file has them.
  std::function<Array()> read;          ///< What the network has no use for is not read, and may hold anything.
};

struct NamedArrays {
  std::vector<FileArray> arrays{};   // NOLINT(readability-redundant-member-init): so that it can be left out.
  bool is_from_torch = false;        ///< An array that has a name of PyTorch's has its axes too.
  bool is_state_dictionary = false;  ///< The weights have no other data beside them, but under other nested keys.
};

bool is_safetensors(InputFile& file);
NamedArrays safetensors_in(const std::filesystem::path& path);

/// The variables of a NetCDF or HDF5 file. Nothing for a checkpoint, or a file of Keras.
std::optional<NamedArrays> variables_in(const std::filesystem::path& path);

}  // namespace neurtran::io::weights
