#pragma once

#include <filesystem>

#include "io/model_file.hpp"

namespace neurtran::io::torch {

/// Reads what `torch.export.save` wrote.
Model import_exported(const std::filesystem::path& path, const Overrides& overrides);

/// Reads what `torch.jit.save` wrote.
Model import_script(const std::filesystem::path& path, const Overrides& overrides);

}  // namespace neurtran::io::torch
