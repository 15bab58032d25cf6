#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "io/netcdf/netcdf.hpp"

namespace neurtran::io::netcdf {

/// A NetCDF-4 file of predictions, while it is written.
class NewFile {
 public:
  /// The samples of `inputs`, which are NetCDF files, follow each other along the first of their dimensions.
  NewFile(const std::filesystem::path& path, std::vector<std::filesystem::path> inputs,
          const std::vector<std::string>& sample_dimensions, std::int64_t length);
  NewFile(const NewFile&) = delete;
  NewFile& operator=(const NewFile&) = delete;
  ~NewFile();

  /// Adds a variable of reals. It gets the attributes of a variable that it is `like`, but is not packed. Its
  /// dimensions get their coordinates, from the inputs or from the file of that.
  int add(const std::string& name, const std::vector<std::string>& dimensions, const Extents& extents, DataType type,
          const std::string& units, const File* like_file, const std::optional<Variable>& like);

  /// `values` are dense. Their NaNs become the fill value.
  void write(int variable, std::span<const Range> box, std::vector<double> values) const;

  void close();

  /// Refuses to lose anything that is at `path`: it must be a file like this one, with no other variables.
  void require_replaceable(const std::filesystem::path& path) const;

 private:
  /// Gives none if the file has this dimension with another length.
  std::optional<int> dimension(const std::string& name, std::int64_t length);

  /// Copies a coordinate, its bounds, or a grid mapping, if it is to be found. Times are in the units of `clock`.
  void add_auxiliary(const std::string& name, const File* like_file, const std::string& clock);
  void copy_auxiliary(const Variable& source, bool is_of_inputs, const std::string& clock);
  void add_locations(int variable, const std::vector<std::string>& dimensions);
  void follow_references(const Variable& from, const File* like_file);

  std::vector<std::filesystem::path> inputs_;
  std::optional<File> first_input_;
  std::vector<std::string> sample_dimensions_;
  std::string first_dimension_;
  std::map<std::string, std::pair<int, std::int64_t>> dimensions_;
  std::set<std::string> names_;
  std::map<int, double> fills_;
  int id_ = -1;
};

}  // namespace neurtran::io::netcdf
