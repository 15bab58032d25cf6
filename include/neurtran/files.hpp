// Arrays in files: NumPy's, HDF5, NetCDF and text tables. docs/program.md describes them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "neurtran/export.h"
#include "neurtran/network.hpp"
#include "neurtran/table_options.hpp"
#include "neurtran/view.hpp"

namespace neurtran {

/// A dense array that owns its elements.
struct NEURTRAN_API OwnedArray {
  /// Makes an array of zeros.
  OwnedArray(DataType element_type, std::vector<std::int64_t> extents);

  /// Returns a view of the elements.
  [[nodiscard]] View view() { return {bytes.data(), type, shape}; }

  DataType type;
  std::vector<std::int64_t> shape;
  std::vector<std::byte> bytes;
  std::vector<std::string> columns;  ///< The names of the columns, if it comes from a table with a header.
};

/// Identifies the format of a file of arrays.
enum class ArrayFormat : std::uint8_t { npy, hdf5, table };

/// Detects a file's format from its contents. A NetCDF file counts as HDF5.
NEURTRAN_API ArrayFormat array_format(const std::filesystem::path& path);

/// Reads an array from a file. `part` is the variable of an HDF5 file, or chooses columns of a table, as in "t,q" or
/// "2-9". A variable's missing values become NaNs. A value that `type` cannot hold is an error. Without a `type`,
/// integers come as int64 and reals as float64.
NEURTRAN_API OwnedArray read_array(const std::filesystem::path& path, std::string_view part,
                                   std::optional<DataType> type, const TableOptions& options = {});

/// Returns the files of a `Dataset`, in their order.
NEURTRAN_API std::vector<std::filesystem::path> files_of(const Dataset& dataset);

/// Reads the samples of datasets as training sees them, a part at a time.
class NEURTRAN_API DatasetReader {
 public:
  /// Opens the datasets of `data`, which must hold no arrays. With a `network`, joined variables are arranged as its
  /// inputs and outputs need them.
  explicit DatasetReader(const Data& data, const Network* network = nullptr);

  /// Return the shape of all the samples of a dataset, and its variables. `place` is its position among `data.x`
  /// followed by `data.y`.
  [[nodiscard]] std::vector<std::int64_t> shape(std::size_t place) const;
  [[nodiscard]] const std::vector<Provenance::Variable>& variables(std::size_t place) const;

  /// Reads `count` samples from `first` on, as float32, float64 or int64. A missing value is a NaN, and makes integers
  /// come as float64.
  [[nodiscard]] OwnedArray read(std::size_t place, std::int64_t first, std::int64_t count) const;

 private:
  struct Sources;

  std::shared_ptr<const Sources> sources_;
};

/// Writes arrays atomically, in the format of the extension: ".npy", a table (".csv", ".tsv", ".txt", ".dat") or HDF5
/// (".h5", ".hdf5", ".nc"). Only HDF5 takes several arrays, by name. It replaces only a file that it could have
/// written: a .npy file, a table of nothing but numbers, or HDF5 with nothing but these variables.
NEURTRAN_API void write_arrays(const std::filesystem::path& path, std::span<const ConstView> arrays);

/// Fails, before any work is done, if `write_arrays` would refuse arrays of these names.
NEURTRAN_API void require_array_path(const std::filesystem::path& path, std::span<const std::string> names);

/// Fails if `path` cannot take a checkpoint, as when it holds something else.
NEURTRAN_API void require_checkpoint_path(const std::filesystem::path& path);

/// Returns whether writing appends to `path` instead of replacing it, as with /dev/stdout, a pipe or a device.
NEURTRAN_API bool is_stream(const std::filesystem::path& path);

/// Writes a file atomically: whenever the process or the machine stops, the file is the whole old one or the whole new
/// one.
NEURTRAN_API void write_file(const std::filesystem::path& path, std::string_view contents);

}  // namespace neurtran
