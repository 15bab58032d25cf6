#include "io/data/dataset_storage.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <utility>

#include "io/files.hpp"
#include "io/hdf5/calls.hpp"

namespace neurtran::io {
namespace {

using hdf5::checked;
using hdf5::Coordinates;
using hdf5::Id;

constexpr std::int64_t max_cache_bytes = std::int64_t{16} << 20;

void require_filters(const Id& creation) {
  for (int i = 0; i < checked(H5Pget_nfilters(creation), "read its filters"); ++i) {
    std::array<char, 64> name{};
    const H5Z_filter_t filter = H5Pget_filter2(creation, static_cast<unsigned>(i), nullptr, nullptr, nullptr,
                                               name.size() - 1, name.data(), nullptr);
    if (H5Zfilter_avail(filter) > 0) continue;
    unsupported("it needs HDF5's filter ", filter, name[0] != 0 ? Text::of(", ", Quoted{name.data()}) : Text(),
                ", which is not installed; set HDF5_PLUGIN_PATH to the folder of its plug-in, or write the data with "
                "gzip");
  }
}

/// The present size of the file that holds `dataset`, whatever its name is by now.
std::int64_t size_on_disk(const Id& dataset) {
  void* stream = nullptr;
  checked(H5Fget_vfd_handle(Id(H5Iget_file_id(dataset), "find the file"), H5P_DEFAULT, &stream), "find the file");
  struct stat status{};
  return ::fstat(::fileno(*static_cast<std::FILE**>(stream)), &status) == 0 ? status.st_size : 0;
}

Id file_access() {
  Id access = hdf5::reading_access();
  H5AC_cache_config_t cache{};
  cache.version = H5AC__CURR_CACHE_CONFIG_VERSION;
  checked(H5Pget_mdc_config(access, &cache), "read a property");
  // These are bytes as the file stores them. In memory, an index of chunks takes about ten times as many.
  cache.initial_size = cache.min_size = cache.max_size = std::size_t{128} << 10U;
  cache.set_initial_size = true;
  checked(H5Pset_mdc_config(access, &cache), "set a property");
  return access;
}

Id access_through_links(hid_t kind) {
  Id access = hdf5::property_list(kind);
  checked(H5Pset_elink_fapl(access, file_access()), "set a property");
  return access;
}

class PlainStorage final : public Storage {
 public:
  PlainStorage(const Id& file, const std::string& path, bool trusts_fill)
      : dataset_(H5Dopen2(file, path.c_str(), survey(file, path, trusts_fill)), "open it"),
        file_bytes_(size_on_disk(dataset_)) {}

  bool read(const Box& box, const Id& memory_type, const Id& place, void* to) override {
    if (has_holes) {
      Coordinates corner{};
      for (std::size_t axis = 0; axis < box.size(); ++axis)
        corner[axis] = static_cast<hsize_t>(box[axis].begin - box[axis].begin % chunk[axis]);
      if (!hdf5::has_chunk(dataset_, corner)) return false;
    }
    checked(H5Dread(dataset_, memory_type, place, selection_of(extents, box), H5P_DEFAULT, to), "read it");
    // HDF5 reads zeros past the end of a file.
    if (size_on_disk(dataset_) < file_bytes_) bad_file("the file has become shorter since it was opened");
    return true;
  }

 private:
  /// Sets the members of `Storage`, and gives the settings with which to open the dataset for good.
  Id survey(const Id& file, const std::string& path, bool trusts_fill) {
    // If H5Dopen2 fails, HDF5 1.10 keeps its settings, and crashes on those for links as the program ends. So it gets
    // them only for a dataset that has opened before.
    const Id dataset = open_object(file, path);
    Id access = access_through_links(H5P_DATASET_ACCESS);
    const Id creation(H5Dget_create_plist(dataset), "read its properties");
    require_filters(creation);
    if (H5Pget_external_count(creation) != 0) unsupported("its values lie in raw files outside the HDF5 file");
    if (checked(H5Pget_layout(creation), "read its layout") == H5D_VIRTUAL)
      unsupported("it is a virtual dataset itself");
    has_holes = !count_chunks(dataset, creation) && !(trusts_fill && has_own_fill(creation));

    // With room for the chunks that one sample touches, reads that follow each other unpack none of them twice.
    auto bytes = static_cast<std::int64_t>(H5Tget_size(Id(H5Dget_type(dataset), "read its type")));
    for (std::size_t axis = 0; axis < extents.size(); ++axis)
      bytes = checked_product(bytes, round_up(axis == 0 ? 1 : extents[axis], chunk[axis]));
    constexpr std::size_t slots = 10'007;
    checked(H5Pset_chunk_cache(access, slots, static_cast<std::size_t>(std::min(bytes, max_cache_bytes)), 1),
            "set a property");
    return access;
  }

  /// Finds the extents and the chunks. Gives whether all of those were written.
  bool count_chunks(const Id& dataset, const Id& creation) {
    const Id space(H5Dget_space(dataset), "read its shape");
    extents = hdf5::extents_of(space);
    chunk.assign(extents.size(), 1);
    if (checked_product(span_of(extents)) == 0) return true;
    std::int64_t wanted = 1;
    hsize_t written = 0;
    if (H5Pget_layout(creation) == H5D_CHUNKED) {
      Coordinates sizes{};
      checked(H5Pget_chunk(creation, H5S_MAX_RANK, sizes.data()), "read its chunks");
      checked(H5Dget_num_chunks(dataset, space, &written), "read its chunks");
      for (std::size_t axis = 0; axis < extents.size(); ++axis) {
        chunk[axis] = std::max<std::int64_t>(1, static_cast<std::int64_t>(sizes[axis]));
        wanted *= ceil_divide(extents[axis], chunk[axis]);
      }
    } else {
      written = H5Dget_storage_size(dataset);
    }
    if (written == 0) bad_file("it was created, but its values were never written");
    return std::cmp_greater_equal(written, wanted);
  }

  Id dataset_;
  std::int64_t file_bytes_;
};

}  // namespace

Extents sizes_of(const Box& box) {
  Extents sizes;
  for (const Range range : box) sizes.push_back(range.size());
  return sizes;
}

Id selection_of(const Extents& extents, const Box& box) {
  Id space = hdf5::space_of(span_of(extents));
  if (sizes_of(box) == extents) return space;
  Coordinates start{};
  Coordinates count{};
  for (std::size_t axis = 0; axis < box.size(); ++axis) {
    start[axis] = static_cast<hsize_t>(box[axis].begin);
    count[axis] = static_cast<hsize_t>(box[axis].size());
  }
  checked(H5Sselect_hyperslab(space, H5S_SELECT_SET, start.data(), nullptr, count.data(), nullptr), "select samples");
  return space;
}

Id open_data_file(const std::filesystem::path& path) { return hdf5::open_for_reading(path, file_access()); }

Id open_object(const Id& file, const std::string& path, std::string_view action) {
  return {H5Oopen(file, path.c_str(), access_through_links(H5P_LINK_ACCESS)), action};
}

bool has_path(const Id& file, const std::string& path) {
  const Id access = access_through_links(H5P_LINK_ACCESS);
  for (std::size_t end = 0; end < path.size();) {
    end = std::min(path.find('/', end + 1), path.size());
    const std::string step = path.substr(0, end);
    if (step == "." || step.ends_with('/')) continue;
    if (checked(H5Lexists(file, step.c_str(), access), "list a group") == 0) return false;
    if (end < path.size() && H5Iget_type(open_object(file, step, "open its group")) != H5I_GROUP) return false;
  }
  return !path.empty();
}

bool has_own_fill(const Id& creation) {
  H5D_fill_value_t value{};
  H5D_fill_time_t time{};
  checked(H5Pfill_value_defined(creation, &value), "read its fill value");
  checked(H5Pget_fill_time(creation, &time), "read its fill value");
  return value == H5D_FILL_VALUE_USER_DEFINED && time != H5D_FILL_TIME_NEVER;
}

std::unique_ptr<Storage> open_plain_storage(const Id& file, const std::string& path, bool trusts_fill) {
  return std::make_unique<PlainStorage>(file, path, trusts_fill);
}

}  // namespace neurtran::io
