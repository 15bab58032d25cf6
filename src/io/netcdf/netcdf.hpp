// The little of the NetCDF C library that neurtran needs, in its types and with its errors.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "base/array.hpp"
#include "io/hdf5/hdf5.hpp"

namespace neurtran::io::netcdf {

inline constexpr std::int64_t max_file_bytes = std::int64_t{4} << 30;

struct Variable {
  std::string name;  ///< Those of its groups come first, with slashes between.
  std::vector<std::string> dimensions;
  int group;
  int id;
};

/// A file of any of NetCDF's formats. NetCDF is not thread-safe and calls HDF5, so a `File` holds HDF5's lock.
///
/// The library gets the file's bytes, and never its path, which it might take for a URL. A classic file that was cut
/// short is an error, where the library would read zeros.
class File {
 public:
  explicit File(const std::filesystem::path& path);
  ~File();
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  /// Those of all the groups.
  [[nodiscard]] std::vector<Variable> variables() const;

  /// As float64, and unpacked by `scale_factor` and `add_offset`. A missing value is an error.
  [[nodiscard]] Array read(const Variable& variable);

 private:
  [[nodiscard]] bool is_cut_short(const Variable& variable, std::span<const std::int64_t> extents);

  hdf5::Session session_;
  std::string bytes_;
  std::int64_t size_ = 0;  ///< Of the file, which fills the first of those bytes.
  bool is_classic_ = false;
  int id_ = -1;
};

}  // namespace neurtran::io::netcdf
