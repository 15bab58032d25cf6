#include "io/data/dataset_hdf5.hpp"

#include <cstddef>

#include "io/data/dataset_storage.hpp"
#include "io/files.hpp"
#include "io/hdf5/calls.hpp"

namespace neurtran::io {
namespace {

using hdf5::checked;
using hdf5::Id;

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

}  // namespace

bool is_dataset(const Id& file, const std::string& path) {
  return has_path(file, path) && H5Iget_type(open_through_link(file, path)) == H5I_DATASET;
}

std::vector<Text> dataset_titles(const Id& file) {
  std::vector<std::string> paths;
  checked(H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, hdf5::collect_name<H5L_info_t>, &paths), "list its variables");
  std::vector<Text> titles;
  for (const std::string& path : paths) {
    try {
      if (is_dataset(file, path)) titles.push_back(Text::of(Quoted{path}));
    } catch (const Error&) {
      titles.push_back(Text::of(Quoted{path}, " (unreadable)"));
    }
  }
  return titles;
}

bool is_from_netcdf(const Id& object) {
  const Id root(H5Gopen2(object, "/", H5P_DEFAULT), "open the root group");
  return hdf5::has_attribute(root, "_NCProperties") || hdf5::has_attribute(root, "_nc3_strict") ||
         hdf5::has_attribute(object, "_Netcdf4Dimid") || hdf5::has_attribute(object, "_Netcdf4Coordinates");
}

NumberType number_type(const Id& type) {
  const H5T_class_t kind = H5Tget_class(type);
  if (kind == H5T_ENUM) return number_type({H5Tget_super(type), "read a type"});
  if (kind != H5T_INTEGER && kind != H5T_FLOAT) {
    const char* other = kind == H5T_COMPOUND ? "records of a compound type" : "neither integers nor reals";
    bad_file("it must hold numbers, but holds ", kind == H5T_STRING ? "text" : other);
  }
  return {kind == H5T_FLOAT, kind == H5T_FLOAT || H5Tget_sign(type) == H5T_SGN_2,
          static_cast<int>(8 * H5Tget_size(type))};
}

Id memory_type_of(const Id& dataset) {
  const Id type(H5Dget_type(dataset), "read its type");
  const NumberType stored = number_type(type);
  if (!stored.is_real) return {H5Tget_native_type(type, H5T_DIR_ASCEND), "read its type"};
  return {H5Tcopy(stored.bits <= 32 ? H5T_NATIVE_FLOAT : H5T_NATIVE_DOUBLE), "make a type"};
}

AttributeFinder attributes_of(const Id& dataset) {
  return [&dataset](const char* name) -> std::optional<StoredAttribute> {
    if (!hdf5::has_attribute(dataset, name)) return std::nullopt;
    const Id attribute(H5Aopen(dataset, name, H5P_DEFAULT), "open it");
    const Id type(H5Aget_type(attribute), "read a type");
    const std::size_t count = hdf5::element_count(attribute);
    StoredAttribute found;
    if (H5Tget_class(type) == H5T_STRING) {
      std::string& all = found.text.emplace();
      for (const std::string& text :
           count > 0 ? hdf5::read_strings(attribute, type, count) : std::vector<std::string>())
        all.append(all.empty() ? "" : " ").append(text);
      return found;
    }
    found = {std::nullopt, std::vector<Exact>(count), number_type(type)};
    if (count > 0) checked(H5Aread(attribute, H5T_NATIVE_LDOUBLE, found.values.data()), "read it");
    return found;
  };
}

}  // namespace neurtran::io
