#include "io/hdf5/hdf5.hpp"

#include <hdf5.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/data_type.hpp"
#include "io/files.hpp"
#include "io/hdf5/calls.hpp"

namespace neurtran::io::hdf5 {
namespace {

template <class T>
Attribute read_numbers(const Id& attribute, hssize_t count, bool is_scalar) {
  std::vector<T> values(static_cast<std::size_t>(count));
  checked(H5Aread(attribute, native_type(data_type_of<T>()), values.data()), "read it");
  return is_scalar ? Attribute(values[0]) : Attribute(values);
}

Attribute read_attribute(const Id& attribute) {
  const Id type(H5Aget_type(attribute), "read a type");
  const Id space(H5Aget_space(attribute), "read a shape");
  const hssize_t count = checked(H5Sget_simple_extent_npoints(space), "read a shape");
  if (count < 1 ||
      count > max_attribute_bytes / std::max<std::int64_t>(1, static_cast<std::int64_t>(H5Tget_size(type)))) {
    return std::vector<std::int64_t>();
  }
  const bool is_scalar = H5Sget_simple_extent_type(space) == H5S_SCALAR;
  const H5T_class_t kind = H5Tget_class(type);
  if (kind == H5T_STRING && count == 1) return read_strings(attribute, type, 1)[0];
  if (kind == H5T_FLOAT) return read_numbers<double>(attribute, count, is_scalar);
  // h5py writes True and False as an enumeration.
  if (kind == H5T_INTEGER || kind == H5T_ENUM) return read_numbers<std::int64_t>(attribute, count, is_scalar);
  return std::vector<std::int64_t>();
}

void require_written(const Id& dataset, const Id& space, const Extents& extents, std::int64_t size,
                     std::int64_t file_size) {
  std::int64_t bytes = checked_product(checked_product(span_of(extents)), size);
  const Id creation(H5Dget_create_plist(dataset), "read its properties");
  const H5D_layout_t layout = checked(H5Pget_layout(creation), "read its layout");
  bool is_whole = std::cmp_greater_equal(H5Dget_storage_size(dataset), bytes);
  if (layout == H5D_CHUNKED) {
    std::array<hsize_t, H5S_MAX_RANK> chunk{};
    hsize_t present = 0;
    checked(H5Pget_chunk(creation, H5S_MAX_RANK, chunk.data()), "read its chunks");
    checked(H5Dget_num_chunks(dataset, space, &present), "read its chunks");
    std::int64_t wanted = 1;
    std::int64_t chunk_bytes = size;
    for (std::size_t i = 0; i < extents.size(); ++i) {
      const std::int64_t extent = std::max<std::int64_t>(1, static_cast<std::int64_t>(chunk[i]));
      wanted *= ceil_divide(extents[i], extent);
      chunk_bytes = checked_product(chunk_bytes, extent);
    }
    bytes = checked_product(wanted, chunk_bytes);
    is_whole = std::cmp_greater_equal(present, wanted);
  }
  if (!is_whole) bad_file("it was created, but its values were never written");
  require_backed(static_cast<std::uint64_t>(bytes), H5Dget_storage_size(dataset), file_size,
                 H5Pget_nfilters(creation) > 0);
}

}  // namespace

Object Object::open_file(const std::filesystem::path& path) { return Object(open_for_reading(path, reading_access())); }

// HDF5 would copy the image twice. These callbacks give it the caller's bytes each time instead.
Object Object::open_image(std::string& bytes) {
  H5FD_file_image_callbacks_t memory = borrowing(bytes.data());
  memory.image_malloc = [](std::size_t /*size*/, H5FD_file_image_op_t /*op*/, void* image) { return image; };
  memory.image_memcpy = [](void* to, const void* /*from*/, std::size_t /*size*/, H5FD_file_image_op_t /*op*/,
                           void* /*image*/) { return to; };
  if (bytes.empty()) bad_file("it is empty");
  const Id access = property_list(H5P_FILE_ACCESS);
  checked(H5Pset_fapl_core(access, 1, false), "set a property");
  checked(H5Pset_file_image_callbacks(access, &memory), "set a property");
  checked(H5Pset_file_image(access, bytes.data(), bytes.size()), "set a property");
  return Object({H5Fopen(impossible_name, H5F_ACC_RDONLY, access), "open it; it may be truncated or damaged"});
}

std::vector<std::string> Object::child_names() const {
  std::vector<std::string> names;
  checked(H5Literate(id_, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, collect_name<H5L_info_t>, &names), "list a group");
  return names;
}

bool Object::has_child(const std::string& name) const {
  return checked(H5Lexists(id_, name.c_str(), H5P_DEFAULT), "list a group") > 0;
}

Object Object::child(const std::string& path) const {
  constexpr std::ptrdiff_t max_steps = 200;
  if (path.starts_with('/') || std::ranges::count(path, '/') > max_steps)
    bad_file(Quoted{path}, " is not a path within its group");
  for (std::size_t end = 0; end < path.size();) {
    end = std::min(path.find('/', end + 1), path.size());
    const std::string name = path.substr(0, end);
    if (!has_child(name)) bad_file(Quoted{name}, " is missing");
    H5L_info_t link{};
    checked(H5Lget_info(id_, name.c_str(), &link, H5P_DEFAULT), "read a link");
    if (link.type != H5L_TYPE_HARD) bad_file(Quoted{name}, " is a soft or external link, which is not followed");
  }
  return Object({H5Oopen(id_, path.c_str(), H5P_DEFAULT), Text::of("open ", Quoted{path}).str()});
}

bool Object::is_group() const { return H5Iget_type(id_) == H5I_GROUP; }

Attributes Object::attributes() const {
  std::vector<std::string> names;
  checked(H5Aiterate2(id_, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, collect_name<H5A_info_t>, &names),
          "list the attributes");
  Attributes result;
  for (const std::string& name : names) {
    const Id attribute(H5Aopen(id_, name.c_str(), H5P_DEFAULT), "open an attribute");
    result[name] = in_context([&] { return read_attribute(attribute); }, "attribute ", Quoted{name});
  }
  return result;
}

bool Object::has_attribute(const std::string& name) const { return hdf5::has_attribute(id_, name.c_str()); }

std::vector<std::string> Object::texts(const std::string& name) const {
  if (!has_attribute(name)) bad_file("the attribute ", name, " is missing");
  const auto read_all = [&]() -> std::vector<std::string> {
    const Id attribute(H5Aopen(id_, name.c_str(), H5P_DEFAULT), "open it");
    const Id type(H5Aget_type(attribute), "read a type");
    const auto count = static_cast<std::int64_t>(element_count(attribute));
    if (count == 0) return {};
    if (H5Tget_class(type) != H5T_STRING) bad_file("it must hold text");
    const std::int64_t bytes = checked_product(count, static_cast<std::int64_t>(H5Tget_size(type)));
    require_backed(static_cast<std::uint64_t>(bytes), H5Aget_storage_size(attribute), file_size(), false);
    return read_strings(attribute, type, static_cast<std::size_t>(count));
  };
  return in_context(read_all, "attribute ", Quoted{name});
}

std::int64_t Object::file_size() const {
  hsize_t size = 0;
  checked(H5Fget_filesize(Id(H5Iget_file_id(id_), "find the file"), &size), "read the size of the file");
  return static_cast<std::int64_t>(size);
}

std::uint64_t Object::stored_size() const { return H5Dget_storage_size(id_); }

bool Object::lies_elsewhere() const {
  if (H5Iget_type(id_) != H5I_DATASET) return false;
  const Id creation(H5Dget_create_plist(id_), "read its properties");
  return H5Pget_layout(creation) == H5D_VIRTUAL || H5Pget_external_count(creation) != 0;
}

Array Object::read(bool keeps_integers) const {
  if (H5Iget_type(id_) != H5I_DATASET) bad_file("it must be a dataset");
  const Id stored(H5Dget_type(id_), "read its type");
  const Id space(H5Dget_space(id_), "read its shape");
  const H5T_class_t kind = H5Tget_class(stored);
  if ((kind != H5T_FLOAT && kind != H5T_INTEGER) || H5Sget_simple_extent_type(space) == H5S_NULL)
    bad_file("it must hold numbers");
  const auto size = static_cast<std::int64_t>(H5Tget_size(stored));
  const Extents extents = extents_of(space);
  if (lies_elsewhere()) bad_file("its values lie in another file");
  require_written(id_, space, extents, size, file_size());
  const bool is_int64 = keeps_integers && kind == H5T_INTEGER && size == 8 && H5Tget_sign(stored) == H5T_SGN_2;
  Array array(is_int64                         ? DataType::int64
              : kind == H5T_FLOAT && size == 4 ? DataType::float32
                                               : DataType::float64,
              span_of(extents));
  const View view = array.view();
  checked(H5Dread(id_, native_type(view.type()), H5S_ALL, H5S_ALL, H5P_DEFAULT, view.mutable_data()), "read it");
  return array;
}

}  // namespace neurtran::io::hdf5
