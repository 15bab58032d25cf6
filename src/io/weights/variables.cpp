// The variables of NetCDF and HDF5 files, as weights.
#include <algorithm>
#include <array>
#include <cmath>
#include <memory>

#include "io/data/stored_variable.hpp"
#include "io/formats.hpp"
#include "io/hdf5/hdf5.hpp"
#include "io/weights/named_arrays.hpp"

namespace neurtran::io::weights {
namespace {

/// An open HDF5 file, with the paths of its datasets.
class DatasetList {
 public:
  explicit DatasetList(const std::filesystem::path& path) : root_(hdf5::Object::open_file(path)) {
    is_netcdf = root_.has_attribute("_NCProperties");
    add_group(root_, "", 0);
  }

  [[nodiscard]] bool is_checkpoint() const {
    const Attributes header = root_.attributes();
    return header.contains("format") && header.at("format") == Attribute("neurtran");
  }

  [[nodiscard]] Array read(const std::string& path) const { return root_.child(path).read(true); }

  std::vector<std::string> paths;
  bool is_netcdf = false;  ///< NetCDF's conventions say what its numbers mean.

 private:
  // `child` refuses a link, which NetCDF would follow into any other file.
  void add_group(const hdf5::Object& group, const std::string& prefix, std::size_t depth) {
    constexpr std::size_t max_depth = 32;
    constexpr std::array marks{"_Netcdf4Dimid", "_Netcdf4Coordinates", "scale_factor", "add_offset", "_FillValue"};
    if (depth > max_depth) unsupported("its groups are nested more than ", max_depth, " deep");
    for (const std::string& name : group.child_names()) {
      if (++visits_ > max_arrays) unsupported("a file can have at most ", max_arrays, " groups and variables");
      const hdf5::Object child = group.child(name);
      if (child.is_group()) {
        add_group(child, prefix + name + "/", depth + 1);
      } else {
        paths.push_back(prefix + name);
        is_netcdf =
            is_netcdf || std::ranges::any_of(marks, [&](const char* mark) { return child.has_attribute(mark); });
        if (child.lies_elsewhere()) bad_file("the values of ", Quoted{paths.back()}, " lie in another file");
      }
    }
  }

  hdf5::Session session_;
  hdf5::Object root_;
  std::size_t visits_ = 0;
};

/// A missing value is an error.
Array read_weights(const std::shared_ptr<DataFile>& file, const netcdf::Variable& variable) {
  const std::int64_t size = InputFile(file->path()).size();
  require_backed(static_cast<std::uint64_t>(checked_product(variable.extents)), static_cast<std::uint64_t>(size), size,
                 !file->netcdf()->is_classic());
  const StoredVariable stored(file, variable.name, std::nullopt, true);
  Array array = stored.read_all();
  const std::span values(static_cast<const double*>(array.data()), static_cast<std::size_t>(array.view().size()));
  if (const auto gap = std::ranges::find_if(values, [](double value) { return std::isnan(value); });
      gap != values.end())
    bad_file("its element ", Position{gap - values.begin()}, " is missing, or was never written");
  return array;
}

NamedArrays netcdf_variables_in(const std::filesystem::path& path) {
  const auto file = std::make_shared<DataFile>(path);
  file->open_as_netcdf();
  NamedArrays found;
  for (const netcdf::Variable& variable : file->netcdf()->variables())
    found.arrays.push_back({variable.name, variable.dimensions, [=] { return read_weights(file, variable); }});
  return found;
}

bool is_of_keras(const std::filesystem::path& path) {
  const hdf5::Session session;
  return !hdf5::Object::open_file(path).has_attribute("_NCProperties") && format_of(path) == Format::keras_hdf5;
}

}  // namespace

std::optional<NamedArrays> variables_in(const std::filesystem::path& path) {
  if (InputFile file(path); !is_hdf5(file)) return netcdf_variables_in(path);
  if (is_of_keras(path)) return std::nullopt;
  const auto list = std::make_shared<const DatasetList>(path);
  if (list->is_checkpoint()) return std::nullopt;
  if (list->is_netcdf) return netcdf_variables_in(path);
  NamedArrays found;
  for (const std::string& name : list->paths) found.arrays.push_back({name, {}, [=] { return list->read(name); }});
  return found;
}

}  // namespace neurtran::io::weights
