// What the files that call NetCDF's C API share. All of it needs an `hdf5::Session`, since that library is not
// thread-safe, and calls HDF5.
#pragma once

#include <netcdf.h>

#include <array>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "io/netcdf/netcdf.hpp"

namespace neurtran::io::netcdf {

using Name = std::array<char, NC_MAX_NAME + 1>;

/// Fails with "cannot `action`" and the library's reason.
void check(int status, std::string_view action);

/// For the calls that give a count, and then as many identifiers.
template <class Inquire>
std::vector<int> ids_from(const Inquire& inquire) {
  int count = 0;
  check(inquire(&count, nullptr), "list its contents");
  std::vector<int> ids(static_cast<std::size_t>(count));
  check(inquire(&count, ids.data()), "list its contents");
  return ids;
}

std::vector<int> dimensions_of(int group, int variable);

constexpr bool is_number(nc_type type) { return type >= NC_BYTE && type <= NC_UINT64 && type != NC_CHAR; }

/// The corner and the extents of a box, as the library takes them.
struct Slab {
  explicit Slab(std::span<const Range> box);

  std::vector<std::size_t> start;
  std::vector<std::size_t> count;
};

/// A path that the library cannot take for a URL.
std::string plain_path(const std::filesystem::path& path);

}  // namespace neurtran::io::netcdf
