// One variable of one file, whether the NetCDF library reads it or HDF5.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/data/dataset_coding.hpp"
#include "io/data/dataset_storage.hpp"
#include "io/netcdf/netcdf.hpp"

namespace neurtran::io {

class DataFile {
 public:
  explicit DataFile(std::filesystem::path path);
  DataFile(const DataFile&) = delete;
  DataFile& operator=(const DataFile&) = delete;
  ~DataFile();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] bool has(const std::string& variable) const;

  /// The names of its variables, for a message.
  [[nodiscard]] Text listing() const;

  /// Null for a plain HDF5 file.
  [[nodiscard]] const netcdf::File* netcdf() const { return netcdf_.get(); }

  /// For a file that NetCDF has written without a mark on its root.
  void open_as_netcdf() {
    if (!netcdf_) netcdf_ = std::make_unique<netcdf::File>(path_);
  }

 private:
  friend class StoredVariable;

  std::filesystem::path path_;
  std::optional<hdf5::Id> hdf5_;  ///< Unless it is classic.
  std::unique_ptr<const netcdf::File> netcdf_;
};

class StoredVariable {
 public:
  /// The options are as for `Coding::of`.
  StoredVariable(std::shared_ptr<DataFile> file, const std::string& name, std::optional<double> fill = {},
                 bool needs_reals = false);
  StoredVariable(const StoredVariable&) = delete;
  StoredVariable& operator=(const StoredVariable&) = delete;
  ~StoredVariable();

  [[nodiscard]] const std::shared_ptr<DataFile>& file() const { return file_; }
  [[nodiscard]] DataType type() const { return coding_->type(); }
  [[nodiscard]] bool has_gaps() const { return coding_->marks_gaps() || is_ragged_; }

  /// Only if the NetCDF library has found it.
  [[nodiscard]] const std::optional<netcdf::Variable>& in_netcdf() const { return in_netcdf_; }

  /// The values along a dimension. There are none if the file lacks them, or if they are times.
  [[nodiscard]] std::vector<double> coordinate(const std::string& dimension) const;

  /// Calls `visit(tile, values)` for tiles that make up `box`. The values are dense, and last until the next.
  void read(const Box& box, const std::function<void(const Box&, const void*)>& visit) const;

  /// As float64, with NaNs for the missing values if it was opened for reals.
  [[nodiscard]] Array read_all() const;

  std::vector<std::string> dimensions;  ///< Those of a plain HDF5 dataset are "0", "1" and so on.
  Extents extents;
  Extents chunk;  ///< All ones if it has no chunks.
  std::string units;

 private:
  void open_in_netcdf(const netcdf::Variable& variable, const hdf5::Id* in_hdf5);
  void open_in_hdf5(const hdf5::Id& file, const std::string& name);
  void read_tile(const Box& tile, const View& to) const;

  std::shared_ptr<DataFile> file_;
  std::optional<netcdf::Variable> in_netcdf_;
  std::unique_ptr<Storage> storage_;  ///< With `memory_type_`, if HDF5 reads the numbers.
  std::optional<hdf5::Id> memory_type_;
  cf::Conventions conventions_;
  std::unique_ptr<const Coding> coding_;
  bool is_ragged_ = false;  ///< The file holds no number for some of the values.
  mutable Memory numbers_;
  mutable Memory values_;
};

/// "variable 'NAME' of 'PATH'"
Text title_of(std::string_view variable, const std::filesystem::path& path);

}  // namespace neurtran::io
