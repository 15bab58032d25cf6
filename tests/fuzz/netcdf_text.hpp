#pragma once

#include <filesystem>
#include <string_view>

namespace neurtran::fuzz {

/// Writes the sound NetCDF file that `text` describes, as far as the library takes it. Its lines have these forms, in
/// which a type is NetCDF's number for it. An attribute belongs to the variable before it.
///
///     format 4                      Without this first line, it is a classic file.
///     dimension NAME LENGTH
///     variable NAME TYPE DIMENSION... = NUMBER...     The numbers repeat. Without any, it stays unwritten.
///     attribute NAME TYPE VALUE
void write_netcdf(const std::filesystem::path& path, std::string_view text);

}  // namespace neurtran::fuzz
