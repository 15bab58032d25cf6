// The part of `Object` that builds a new file, in memory.
#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <memory>
#include <utility>

#include "base/data_type.hpp"
#include "base/error.hpp"
#include "base/pages.hpp"
#include "io/hdf5/calls.hpp"
#include "io/hdf5/hdf5.hpp"

namespace neurtran::io::hdf5 {
namespace {

/// With no time stamps, the same network gives the same bytes.
Id timeless(hid_t kind) {
  Id list = property_list(kind);
  checked(H5Pset_obj_track_times(list, false), "set a property");
  return list;
}

void write_attribute(const Id& owner, const std::string& name, hid_t type, const Id& space, const void* data) {
  const Id attribute(H5Acreate2(owner, name.c_str(), type, space, H5P_DEFAULT, H5P_DEFAULT), "create an attribute");
  if (data != nullptr) checked(H5Awrite(attribute, type, data), "write an attribute");
}

// Fixed-length, since HDF5 keeps variable-length text in a heap that has no checksum.
void write_value(const Id& owner, const std::string& name, const std::string& text) {
  if (std::ssize(text) >= max_attribute_bytes)
    unsupported("the attribute ", name, " is longer than ", max_attribute_bytes, " bytes");
  const Id type(H5Tcopy(H5T_C_S1), "make a type");
  checked(H5Tset_size(type, text.size() + 1), "make a type");
  checked(H5Tset_cset(type, H5T_CSET_UTF8), "make a type");
  write_attribute(owner, name, type, space_of({}), text.c_str());
}

template <class T>
void write_value(const Id& owner, const std::string& name, const std::vector<T>& values) {
  if (constexpr std::int64_t most = max_attribute_bytes / std::int64_t{sizeof(T)}; std::ssize(values) > most)
    unsupported("the attribute ", name, " has more than ", most, " numbers");
  write_attribute(owner, name, native_type(data_type_of<T>()), space_of(std::array{std::ssize(values)}), values.data());
}

template <class T>
void write_value(const Id& owner, const std::string& name, const T& value) {
  write_attribute(owner, name, native_type(data_type_of<T>()), space_of({}), &value);
}

}  // namespace

/// The file that `build_file` is writing. After a write has failed, HDF5 1.10 cannot close its file, and crashes as
/// the program ends. So room is set aside before each call that adds to the file. It costs nothing until it is touched.
class Object::Image {
 public:
  Image() { expect(1U << 18U); }

  /// For an object or an attribute with so many bytes of its own.
  void expect(std::size_t size) {
    constexpr std::int64_t structure = 1024;
    expected_ += static_cast<std::int64_t>(size) + structure;
    if (expected_ > std::max(bytes_.size(), spare_.size())) spare_.reserve(expected_ + expected_ / 2);
  }

  static void* resize(void* /*old*/, std::size_t size, H5FD_file_image_op_t /*op*/, void* image) noexcept {
    auto& self = *static_cast<Image*>(image);
    try {
      if (std::cmp_greater(size, self.bytes_.size())) self.grow(static_cast<std::int64_t>(size));
      self.size_ = static_cast<std::int64_t>(size);
      return self.bytes_.data();
    } catch (...) {
      note_lack_of_memory();
      return nullptr;
    }
  }

  /// Forgets the bytes at `offset`, which are those of `original`.
  void borrow(std::int64_t offset, std::string_view original) {
    if (offset < 0 || offset + std::ssize(original) > size_) return;
    borrowed_.emplace(offset, original);
    discard_pages(bytes_.data() + offset, std::ssize(original));
  }

  // Closing gives back spare room, but the memory keeps its size. This kind of superblock states where the file ends.
  FileImage finish() && {
    constexpr std::size_t place_of_end = 28;
    std::int64_t end = 0;
    std::memcpy(&end, bytes_.data() + place_of_end, sizeof end);
    size_ = std::min(size_, end);
    FileImage file;
    for_each_piece([&](std::string_view piece, bool /*is_own*/) { file.borrow(piece); });
    file.keep_alive(std::make_shared<Memory>(std::move(bytes_)));
    return file;
  }

 private:
  template <class Visitor>
  void for_each_piece(const Visitor& visit) const {
    const std::string_view own(reinterpret_cast<const char*>(bytes_.data()), static_cast<std::size_t>(size_));
    std::size_t done = 0;
    for (const auto& [offset, original] : borrowed_) {
      visit(own.substr(done, static_cast<std::size_t>(offset) - done), true);
      visit(original, false);
      done = static_cast<std::size_t>(offset) + original.size();
    }
    visit(own.substr(done), true);
  }

  void grow(std::int64_t size) {
    std::byte* next = spare_.reserve(size);
    for_each_piece([&](std::string_view piece, bool is_own) {
      if (is_own) std::ranges::copy(std::as_bytes(std::span(piece)), next);
      next += piece.size();
    });
    bytes_ = std::exchange(spare_, {});
  }

  Memory bytes_;
  Memory spare_;
  std::int64_t size_ = 0;
  std::int64_t expected_ = 0;
  std::map<std::int64_t, std::string_view> borrowed_;  ///< By their offsets.
};

// H5Fget_file_image would be shorter, but in HDF5 1.10 it gives a superblock with a wrong checksum. So HDF5 writes
// straight into our memory, which keeps the bytes when the file is closed.
FileImage Object::build_file(const std::function<void(const Object& root)>& fill) {
  Image image;
  H5FD_file_image_callbacks_t memory = borrowing(&image);
  memory.image_realloc = Image::resize;
  memory.image_malloc = [](std::size_t size, H5FD_file_image_op_t op, void* owner) {
    return Image::resize(nullptr, size, op, owner);
  };
  const Id access = property_list(H5P_FILE_ACCESS);
  checked(H5Pset_fapl_core(access, 1, false), "set a property");
  checked(H5Pset_file_image_callbacks(access, &memory), "set a property");
  checked(H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V18), "set a property");
  {
    const Object root(
        {H5Fcreate(impossible_name, H5F_ACC_TRUNC, timeless(H5P_FILE_CREATE), access), "create a file in memory"},
        &image);
    fill(root);
    checked(H5Fflush(root.id_, H5F_SCOPE_LOCAL), "finish the file");
  }
  require_no_lack_of_memory();  // HDF5 also writes as it closes an object, where a failure goes unreported.
  return std::move(image).finish();
}

Object Object::create_group(const std::string& name) const {
  image_->expect(name.size());
  const Id creation = timeless(H5P_GROUP_CREATE);
  return Object({H5Gcreate2(id_, name.c_str(), H5P_DEFAULT, creation, H5P_DEFAULT), "create a group"}, image_);
}

Object Object::create_dataset(const std::string& name, const ConstView& dense) const {
  const hid_t type = native_type(dense.type());
  image_->expect(name.size() + H5Tget_size(type) * static_cast<std::size_t>(dense.size()));
  Id dataset(H5Dcreate2(id_, name.c_str(), type, space_of(dense.extents()), H5P_DEFAULT, timeless(H5P_DATASET_CREATE),
                        H5P_DEFAULT),
             "create a dataset");
  checked(H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, dense.data()), "write a dataset");
  return Object(std::move(dataset), image_);
}

// HDF5 holds back only writes that are far smaller than a large block, so the values are in the image by now.
Object Object::create_borrowing_dataset(const std::string& name, const ConstView& dense) const {
  Object dataset = create_dataset(name, dense);
  if (const std::int64_t bytes = dense.size() * size_of(dense.type()); bytes > large_block) {
    image_->borrow(static_cast<std::int64_t>(H5Dget_offset(dataset.id_)),
                   {static_cast<const char*>(dense.data()), static_cast<std::size_t>(bytes)});
  }
  return dataset;
}

void Object::write_attributes(const Attributes& attributes) const {
  for (const auto& entry : attributes) {
    const auto write = [&](const auto& value) {
      // Attributes lie in a heap, whose blocks double.
      image_->expect(2 * entry.first.size());
      if constexpr (requires { value.size(); }) image_->expect(2 * value.size() * sizeof(value[0]));
      write_value(id_, entry.first, value);
    };
    std::visit(write, entry.second);
  }
}

}  // namespace neurtran::io::hdf5
