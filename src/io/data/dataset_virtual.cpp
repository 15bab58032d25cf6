// Virtual datasets. HDF5 reads a source as zeros if it fails to open it, even for a lock, so this opens them itself.
#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>
#include <sstream>
#include <system_error>
#include <utility>
#include <vector>

#include "io/data/dataset_conventions.hpp"
#include "io/data/dataset_hdf5.hpp"
#include "io/data/dataset_storage.hpp"
#include "io/files.hpp"
#include "io/hdf5/calls.hpp"

namespace neurtran::io {
namespace {

namespace fs = std::filesystem;
using hdf5::checked;
using hdf5::Id;
using hdf5::name_from;

constexpr std::size_t max_open_sources = 4;

/// Where HDF5 looks for a file that the virtual dataset in `home` names, in its order.
std::vector<fs::path> places_for(const fs::path& name, const fs::path& home) {
  const fs::path relative = name.is_absolute() ? name.filename() : name;
  std::vector<fs::path> places;
  if (name.is_absolute()) places.push_back(name);
  const char* setting = std::getenv("HDF5_VDS_PREFIX");  // NOLINT(concurrency-mt-unsafe): as HDF5 does.
  std::istringstream prefixes(setting == nullptr ? "" : setting);
  for (std::string prefix; std::getline(prefixes, prefix, ':');) {
    constexpr std::string_view origin = "${ORIGIN}";
    if (prefix.starts_with(origin)) prefix.replace(0, origin.size(), home.parent_path().string() + "/");
    places.push_back(prefix / relative);
  }
  std::error_code error;
  places.insert(places.end(),
                {home.parent_path() / relative, relative, fs::canonical(home, error).parent_path() / relative});
  return places;
}

Box box_of(const Id& selection, const Extents& extents) {
  Box box;
  for (const std::int64_t extent : extents) box.push_back({0, extent});
  if (H5Sget_select_type(selection) == H5S_SEL_ALL) return box;
  hdf5::Coordinates first{};
  hdf5::Coordinates last{};
  checked(H5Sget_select_bounds(selection, first.data(), last.data()), "read its place");
  if (std::cmp_not_equal(H5Sget_simple_extent_ndims(selection), box.size()))
    bad_file("it has the wrong number of axes");
  for (std::size_t axis = 0; axis < box.size(); ++axis) {
    if (std::cmp_greater_equal(last[axis], extents[axis]))
      bad_file("it is smaller than the part that it should supply");
    box[axis] = {static_cast<std::int64_t>(first[axis]), static_cast<std::int64_t>(last[axis]) + 1};
  }
  if (checked_product(span_of(sizes_of(box))) != H5Sget_select_npoints(selection))
    unsupported("it must be mapped as one block, with no strides");
  return box;
}

ShortList<std::size_t> long_axes(const Box& box) {
  ShortList<std::size_t> axes;
  for (std::size_t axis = 0; axis < box.size(); ++axis) {
    if (box[axis].size() != 1) axes.push_back(axis);
  }
  return axes;
}

/// A block of another dataset, and its place in the virtual one. They differ only by axes of extent 1.
struct Part {
  /// The elements of the source that go to `box`.
  [[nodiscard]] Box source_of(const Box& box) const {
    Box result = from;
    const ShortList<std::size_t> axes = long_axes(from);
    std::size_t next = 0;
    for (const std::size_t axis : long_axes(to)) {
      Range& range = result[axes[next++]];
      const std::int64_t shift = range.begin - to[axis].begin;
      range = {box[axis].begin + shift, box[axis].end + shift};
    }
    return result;
  }

  [[nodiscard]] Text title() const { return Text::of("its source ", Quoted{path}, " in ", Quoted{file}); }

  std::string file;
  std::string path;
  Box from;
  Box to;
};

class VirtualStorage final : public Storage {
 public:
  explicit VirtualStorage(const Id& dataset)
      : file_(H5Iget_file_id(dataset), "find the file"),
        creation_(H5Dget_create_plist(dataset), "read its properties"),
        home_(name_from([&](char* name, std::size_t size) { return H5Fget_name(dataset, name, size); })) {
    extents = hdf5::extents_of({H5Dget_space(dataset), "read its shape"});
    chunk.assign(extents.size(), 1);
    std::size_t count = 0;
    checked(H5Pget_virtual_count(creation_, &count), "read its sources");
    for (std::size_t i = 0; i < count; ++i) add_part(dataset, i);
    if (supplied_ < checked_product(span_of(extents)) && !has_own_fill(creation_)) refuse_gap();
  }

  bool read(const Box& box, const Id& memory_type, const Id& place, void* to) override {
    std::vector<std::pair<std::size_t, Box>> pieces;
    std::int64_t left = checked_product(span_of(sizes_of(box)));
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      Box shared = box;
      std::ranges::transform(box, parts_[i].to, shared.begin(), intersect);
      if (std::ranges::any_of(shared, &Range::empty)) continue;
      pieces.emplace_back(i, shared);
      left -= checked_product(span_of(sizes_of(shared)));
    }
    if (left > 0 && !has_own_fill(creation_)) refuse_gap();
    std::array<std::byte, 8> fill{};
    checked(H5Pget_fill_value(creation_, memory_type, fill.data()), "read its fill value");
    checked(H5Dfill(fill.data(), memory_type, to, memory_type, place), "fill it");
    for (auto& [i, shared] : pieces) {
      const Box from = parts_[i].source_of(shared);
      for (std::size_t axis = 0; axis < box.size(); ++axis)
        shared[axis] = {shared[axis].begin - box[axis].begin, shared[axis].end - box[axis].begin};
      const Id within = selection_of(sizes_of(box), shared);
      in_context([&, part = i] { source(part).read(from, memory_type, within, to); }, parts_[i].title());
    }
    return true;
  }

 private:
  [[noreturn]] static void refuse_gap() {
    bad_file("it is a virtual dataset, and a part of it has neither a source nor a fill value");
  }

  void add_part(const Id& dataset, std::size_t i) {
    const Id place(H5Pget_virtual_vspace(creation_, i), "read its sources");
    const hssize_t points = H5Sget_select_npoints(place);
    if (points < 0) unsupported("it is a virtual dataset that grows with its sources; give it a fixed shape");
    if (points == 0) return;
    supplied_ += points;
    Part& part = parts_.emplace_back();
    part.file =
        name_from([&](char* name, std::size_t size) { return H5Pget_virtual_filename(creation_, i, name, size); });
    part.path =
        name_from([&](char* name, std::size_t size) { return H5Pget_virtual_dsetname(creation_, i, name, size); });
    const auto link = [&] {
      {
        const Id original = open_object(open_file(part.file), part.path);
        cf::require_same_conventions(attributes_of(original), attributes_of(dataset));
        has_netcdf_source = has_netcdf_source || is_from_netcdf(original);
      }
      const Storage& storage = source(parts_.size() - 1);
      part.from = box_of({H5Pget_virtual_srcspace(creation_, i), "read its place"}, storage.extents);
      part.to = box_of(place, extents);
      const ShortList<std::size_t> from = long_axes(part.from);
      const ShortList<std::size_t> to = long_axes(part.to);
      const auto agree = [&](std::size_t a, std::size_t b) { return part.from[a].size() == part.to[b].size(); };
      if (!std::ranges::equal(from, to, agree))
        bad_file("it supplies the shape ", sizes_of(part.from), " for a part of the shape ", sizes_of(part.to));
      for (std::size_t axis = 0; axis < to.size(); ++axis) chunk[to[axis]] = storage.chunk[from[axis]];
    };
    in_context(link, part.title());
  }

  [[nodiscard]] Id open_file(const std::string& name) const {
    if (name == ".") return {H5Iget_file_id(file_), "find the file"};
    for (const fs::path& place : places_for(name, home_)) {
      if (std::error_code error; fs::is_regular_file(place, error)) return open_data_file(place);
    }
    bad_file("the file is missing");
  }

  Storage& source(std::size_t part) {
    if (const auto found = open_.find(part); found != open_.end()) return *found->second;
    if (open_.size() == max_open_sources) open_.clear();
    std::unique_ptr<Storage> storage = open_plain_storage(open_file(parts_[part].file), parts_[part].path, true);
    if (storage->has_holes) bad_file("a part of it was never written");
    return *(open_[part] = std::move(storage));
  }

  Id file_;
  Id creation_;
  fs::path home_;  ///< The file that holds the dataset, to which a link may have led.
  std::vector<Part> parts_;
  std::int64_t supplied_ = 0;
  std::map<std::size_t, std::unique_ptr<Storage>> open_;
};

}  // namespace

std::unique_ptr<Storage> open_virtual_storage(const Id& dataset) { return std::make_unique<VirtualStorage>(dataset); }

}  // namespace neurtran::io
