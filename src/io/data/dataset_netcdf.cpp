#include "io/data/dataset_netcdf.hpp"

#include <algorithm>
#include <cstddef>
#include <vector>

#include "io/data/dataset_storage.hpp"
#include "io/files.hpp"
#include "io/hdf5/calls.hpp"

namespace neurtran::io {
namespace {

using hdf5::checked;
using hdf5::Id;

/// Goes before the name of a variable that is named like a dimension, but is not its coordinate.
constexpr std::string_view namesake = "_nc4_non_coord_";

/// HDF5 forgets why it could not open what an external link leads to. Opening that directly fails with the cause.
void open_target_of(const Id& file, const std::string& path, std::size_t link_bytes) {
  std::string link(link_bytes, '\0');
  const char* other_file = nullptr;
  const char* target = nullptr;
  checked(H5Lget_val(file, path.c_str(), link.data(), link.size(), H5P_DEFAULT), "read its link");
  checked(H5Lunpack_elink_val(link.data(), link.size(), nullptr, &other_file, &target), "read its link");
  const std::filesystem::path home =
      hdf5::name_from([&](char* name, std::size_t size) { return H5Fget_name(file, name, size); });
  in_context([&] { return open_object(open_data_file(home.parent_path() / other_file), target); },
             "cannot follow its link to ", Quoted{target}, " in ", Quoted{other_file});
}

Id open_through_link(const Id& file, const std::string& path) {
  H5L_info_t link{};
  const bool is_link = H5Lget_info(file, path.c_str(), &link, H5P_DEFAULT) >= 0 && link.type != H5L_TYPE_HARD;
  try {
    return open_object(file, path, is_link ? "follow its link" : "open it");
  } catch (const Error&) {
    if (is_link && link.type == H5L_TYPE_EXTERNAL) open_target_of(file, path, link.u.val_size);
    throw;
  }
}

/// A dimension without a coordinate is a dataset too. Fails if there is something at `path` that cannot be opened.
bool is_variable(const Id& file, const std::string& path) {
  if (!has_path(file, path)) return false;
  const Id dataset = open_through_link(file, path);
  if (H5Iget_type(dataset) != H5I_DATASET) return false;
  if (!hdf5::has_attribute(dataset, "NAME")) return true;
  const Id attribute(H5Aopen(dataset, "NAME", H5P_DEFAULT), "open an attribute");
  const Id type(H5Aget_type(attribute), "read a type");
  if (H5Tget_class(type) != H5T_STRING || hdf5::element_count(attribute) != 1) return true;
  return !hdf5::read_strings(attribute, type, 1)[0].starts_with("This is a netCDF dimension but not a netCDF variable");
}

Text list_variables(const Id& file) {
  constexpr int most = 40;
  std::vector<std::string> paths;
  checked(H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, hdf5::collect_name<H5L_info_t>, &paths), "list its variables");
  Text list;
  int count = 0;
  for (std::string& path : paths) {
    bool is_readable = true;
    try {
      if (!is_variable(file, path)) continue;
    } catch (const Error&) {
      is_readable = false;
    }
    if (++count > most) return list << " and more";
    if (const std::size_t at = path.find(namesake); at != std::string::npos) path.erase(at, namesake.size());
    list << (count > 1 ? ", " : "") << Quoted{path} << (is_readable ? "" : " (unreadable)");
  }
  return count > 0 ? list : Text::of("none");
}

Id follow(const Id& from, hobj_ref_t reference) {
  return {H5Rdereference2(from, H5P_DEFAULT, H5R_OBJECT, &reference), "find a dimension"};
}

Extents stored_extents(const Id& dataset) { return hdf5::extents_of({H5Dget_space(dataset), "read a shape"}); }

/// For each axis, the dataset that stands for its dimension, or 0.
std::vector<hobj_ref_t> dimensions_of(const Id& dataset) {
  const Id attribute(H5Aopen(dataset, "DIMENSION_LIST", H5P_DEFAULT), "read its dimensions");
  std::vector<hvl_t> lists(hdf5::element_count(attribute));
  std::vector<hobj_ref_t> dimensions(lists.size());
  checked(H5Aread(attribute, Id(H5Tvlen_create(H5T_STD_REF_OBJ), "make a type"), lists.data()), "read its dimensions");
  for (std::size_t axis = 0; axis < lists.size(); ++axis) {
    if (lists[axis].len > 0) dimensions[axis] = *static_cast<const hobj_ref_t*>(lists[axis].p);
    H5free_memory(lists[axis].p);
  }
  return dimensions;
}

std::int64_t length_of(const Id& dimension) {
  struct User {
    hobj_ref_t dataset;
    unsigned axis;
  };
  const Extents own = stored_extents(dimension);
  std::int64_t length = own.empty() ? 0 : own[0];
  if (!hdf5::has_attribute(dimension, "REFERENCE_LIST")) return length;
  const Id attribute(H5Aopen(dimension, "REFERENCE_LIST", H5P_DEFAULT), "read a dimension");
  const Id type(H5Tcreate(H5T_COMPOUND, sizeof(User)), "make a type");
  checked(H5Tinsert(type, "dataset", offsetof(User, dataset), H5T_STD_REF_OBJ), "make a type");
  checked(H5Tinsert(type, "dimension", offsetof(User, axis), H5T_NATIVE_UINT), "make a type");
  std::vector<User> users(hdf5::element_count(attribute));
  checked(H5Aread(attribute, type, users.data()), "read a dimension");
  for (const User& user : users) {
    // A variable that was deleted through HDF5 stays in this list.
    if (H5O_type_t kind{}; H5Rget_obj_type2(dimension, H5R_OBJECT, &user.dataset, &kind) < 0) continue;
    const Id variable(H5Rdereference2(dimension, H5P_DEFAULT, H5R_OBJECT, &user.dataset),
                      "open another variable of its unlimited dimension");
    const Id space(H5Dget_space(variable), "read a shape");
    hdf5::Coordinates extents{};
    checked(H5Sget_simple_extent_dims(space, extents.data(), nullptr), "read a shape");
    if (user.axis < extents.size()) length = std::max(length, static_cast<std::int64_t>(extents[user.axis]));
  }
  return length;
}

}  // namespace

std::string locate_variable(const Id& file, const std::string& variable) {
  const std::string renamed = std::string(variable).insert(variable.rfind('/') + 1, namesake);
  for (const std::string& path : {renamed, variable}) {
    if (is_variable(file, path)) return path;
  }
  bad_file("the file has no such variable; it has ", list_variables(file));
}

bool is_netcdf_variable(const Id& dataset) {
  const Id root(H5Gopen2(dataset, "/", H5P_DEFAULT), "open the root group");
  return hdf5::has_attribute(root, "_NCProperties") || hdf5::has_attribute(root, "_nc3_strict") ||
         hdf5::has_attribute(dataset, "_Netcdf4Dimid") || hdf5::has_attribute(dataset, "_Netcdf4Coordinates");
}

Extents dimension_lengths(const Id& dataset) {
  const Id space(H5Dget_space(dataset), "read its shape");
  Extents extents = hdf5::extents_of(space);
  hdf5::Coordinates limits{};
  checked(H5Sget_simple_extent_dims(space, nullptr, limits.data()), "read its shape");
  if (hdf5::has_attribute(dataset, "DIMENSION_LIST")) {
    const std::vector<hobj_ref_t> dimensions = dimensions_of(dataset);
    for (std::size_t axis = 0; axis < std::min(extents.size(), dimensions.size()); ++axis) {
      if (limits[axis] == H5S_UNLIMITED && dimensions[axis] != 0)
        extents[axis] = std::max(extents[axis], length_of(follow(dataset, dimensions[axis])));
    }
  } else if (limits[0] == H5S_UNLIMITED) {
    extents[0] = length_of(dataset);  // A coordinate stands for its own dimension.
  }
  return extents;
}

}  // namespace neurtran::io
