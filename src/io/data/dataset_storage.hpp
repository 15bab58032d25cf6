// Where the numbers of an HDF5 dataset lie, and which of them are there at all. All of this needs a `Session`.
#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "io/hdf5/hdf5.hpp"

namespace neurtran::io {

/// A range on each axis.
using Box = ShortList<Range>;

Extents sizes_of(const Box& box);

/// A dataspace of these extents, with `box` selected.
hdf5::Id selection_of(const Extents& extents, const Box& box);

/// Opens a data file, with a cache of its structure that does not grow.
hdf5::Id open_data_file(const std::filesystem::path& path);

/// Opens a dataset or a group. A link opens its file as `open_data_file` does.
hdf5::Id open_object(const hdf5::Id& file, const std::string& path, std::string_view action = "open it");

/// Whether the links of `path` exist. What they lead to may still fail to open.
bool has_path(const hdf5::Id& file, const std::string& path);

/// Whether the dataset's writer has said what stands where nothing was written.
bool has_own_fill(const hdf5::Id& creation);

class Storage {
 public:
  Storage() = default;
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  virtual ~Storage() = default;

  /// Reads `box` into the elements of `to` that `place` selects. If there are holes, the box must lie in one chunk;
  /// gives false if that is a hole.
  virtual bool read(const Box& box, const hdf5::Id& memory_type, const hdf5::Id& place, void* to) = 0;

  Extents extents;
  Extents chunk;           ///< What HDF5 reads as a whole. All ones if there are no chunks.
  bool has_holes = false;  ///< Some chunks were never written, and HDF5 would read them as zeros.
  bool has_netcdf_source = false;
};

/// For a dataset that holds its numbers itself. With `trusts_fill`, one with a fill value of its own has no holes.
std::unique_ptr<Storage> open_plain_storage(const hdf5::Id& file, const std::string& path, bool trusts_fill);

/// For a virtual dataset. Its `read` takes only a `place` that is all of `to`.
std::unique_ptr<Storage> open_virtual_storage(const hdf5::Id& dataset);

}  // namespace neurtran::io
