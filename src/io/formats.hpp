#pragma once

#include <cstdint>
#include <filesystem>

#include "io/files.hpp"

namespace neurtran::io {

enum class Format : std::uint8_t {
  checkpoint,
  onnx,
  keras_hdf5,
  keras_archive,
  keras_folder,
  torch_script,
  torch_export,
  torch_save,
};

/// Tells by the contents. For what users mistake for one of these, the error says what it is and what to do.
Format format_of(const std::filesystem::path& path);

bool is_hdf5(InputFile& file);

}  // namespace neurtran::io
