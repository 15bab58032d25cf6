// Files of data, read and written whole.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "base/array.hpp"
#include "io/data/table.hpp"
#include "io/files.hpp"

namespace neurtran::io {

bool is_npy(InputFile& file);
Array read_npy(std::string contents);
std::string npy_image(const Array& array);

/// Whether it is HDF5 or any kind of NetCDF.
bool holds_variables(InputFile& file);

// As in <neurtran/files.hpp>.
NamedArray read_array(const std::filesystem::path& path, std::string_view part, const TableOptions& options);
void write_arrays(const std::filesystem::path& path, std::span<const ConstView> arrays);
void require_array_path(const std::filesystem::path& path, std::span<const std::string> names);

}  // namespace neurtran::io
