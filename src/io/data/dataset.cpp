#include "io/data/dataset.hpp"

#include <algorithm>
#include <optional>

#include "base/data_type.hpp"
#include "base/float_mode.hpp"
#include "io/data/dataset_coding.hpp"
#include "io/data/dataset_netcdf.hpp"
#include "io/data/dataset_storage.hpp"
#include "io/files.hpp"
#include "io/hdf5/calls.hpp"

namespace neurtran::io {
namespace {

using hdf5::Id;

/// The limits of one call of HDF5, during which other threads wait. It takes some kilobytes for each chunk.
constexpr std::int64_t max_tile_elements = std::int64_t{1} << 18;
constexpr std::int64_t max_tile_chunks = 256;

Id open_file(const std::filesystem::path& path) {
  InputFile file(path);
  if (file.size() >= 4 && file.read(0, 3) == "CDF")
    unsupported("the file is in a classic NetCDF format; convert it with nccopy -k nc4 OLD.nc NEW.nc");
  const auto open = [&] { return open_data_file(std::filesystem::absolute(path)); };
  return in_context(open, "as an HDF5 or NetCDF-4 file");
}

/// The extents of a block of whole chunks, which grows from the last axis.
Extents choose_tile(const Storage& storage) {
  Extents tile = storage.chunk;
  const std::int64_t chunk_size = checked_product(span_of(tile));
  std::int64_t room = storage.has_holes ? 1 : max_tile_elements / chunk_size;
  if (chunk_size > 1) room = std::min(room, max_tile_chunks);
  for (std::size_t axis = tile.size(); axis-- > 0;) {
    const std::int64_t chunks =
        std::max<std::int64_t>(1, std::min(room, ceil_divide(storage.extents[axis], tile[axis])));
    tile[axis] *= chunks;
    room /= chunks;
  }
  return tile;
}

/// Calls `visit` with each piece that a grid of `tile`s cuts from `box`.
template <class Visitor>
void for_each_tile(Box box, const Extents& tile, const Visitor& visit, std::size_t axis = 0) {
  if (axis == box.size()) return visit(box);
  const Range whole = box[axis];
  for (std::int64_t at = whole.begin; at < whole.end; at = box[axis].end) {
    box[axis] = {at, std::min(whole.end, round_up(at + 1, tile[axis]))};
    for_each_tile(box, tile, visit, axis + 1);
  }
}

Range chosen_samples(const Dataset& dataset, std::int64_t samples) {
  if (dataset.first < 0 || dataset.first > samples)
    invalid("it has ", samples, " samples, so the first cannot be number ", Position{dataset.first});
  const std::int64_t count = dataset.count.value_or(samples - dataset.first);
  if (count < 0 || count > samples - dataset.first)
    invalid("it has ", samples, " samples, so there are not ", count, " from number ", Position{dataset.first}, " on");
  return {dataset.first, dataset.first + count};
}

class Variable final : public Source {
 public:
  Variable(const Dataset& dataset, const std::string& title) {
    const Id file = open_file(dataset.path);
    const std::string path = locate_variable(file, dataset.variable);
    const bool is_netcdf = describe(open_object(file, path), dataset.fill);
    if (!storage_) storage_ = open_plain_storage(file, path, !is_netcdf);
    tile_ = choose_tile(*storage_);
    is_ragged_ = storage_->has_holes || storage_->extents != form_.extents;
    const Range samples = chosen_samples(dataset, form_.extents[0]);
    first_ = samples.begin;
    form_.extents[0] = samples.size();
    form_.chunk = storage_->chunk[0];
    form_.has_gaps = !dataset.fill && (coding_->marks_gaps() || is_ragged_);
    form_.title = title;
  }

  Variable(const Variable&) = delete;
  Variable& operator=(const Variable&) = delete;

  ~Variable() override {
    const hdf5::Session session;
    storage_.reset();
    coding_.reset();
  }

  [[nodiscard]] const Form& form() const override { return form_; }

  void read(Range samples, const View& to) const override {
    const OwnFloatMode mode;
    const Range rows{first_ + samples.begin, first_ + samples.end};
    Box stored;
    for (const std::int64_t extent : storage_->extents) stored.push_back({0, extent});
    stored[0] = intersect(stored[0], rows);
    if (is_ragged_) coding_->clear(to);
    in_context([&] { for_each_tile(stored, tile_, [&](const Box& box) { read_tile(box, rows.begin, to); }); },
               form_.title);
  }

 private:
  /// Sets the type, the extents, and the storage of a virtual dataset. Gives whether it is a NetCDF variable.
  bool describe(const Id& dataset, std::optional<double> fill) {
    const bool is_netcdf = is_netcdf_variable(dataset);
    if (H5Pget_layout(Id(H5Dget_create_plist(dataset), "read its properties")) == H5D_VIRTUAL)
      storage_ = open_virtual_storage(dataset);
    coding_ = Coding::of(dataset, is_netcdf || (storage_ && storage_->has_netcdf_source), fill);
    number_bytes_ = static_cast<std::int64_t>(H5Tget_size(coding_->memory_type()));
    form_.type = coding_->type();
    form_.extents =
        is_netcdf ? dimension_lengths(dataset) : hdf5::extents_of({H5Dget_space(dataset), "read its shape"});
    if (form_.extents.empty()) bad_file("it has no axis for the samples");
    return is_netcdf;
  }

  void read_tile(const Box& box, std::int64_t first_row, const View& to) const {
    const Extents extents = sizes_of(box);
    std::int64_t offset = -first_row * to.strides()[0];
    for (std::size_t axis = 0; axis < box.size(); ++axis) offset += box[axis].begin * to.strides()[axis];
    const View part(advance(to.mutable_data(), offset, size_of(to.type())), to.type(), span_of(extents), to.strides());
    std::byte* numbers = scratch_.reserve(part.size() * number_bytes_);
    if (const hdf5::Session session;
        !storage_->read(box, coding_->memory_type(), hdf5::space_of(span_of(extents)), numbers))
      return;
    coding_->decode(numbers, part);
  }

  Form form_{};
  std::unique_ptr<const Coding> coding_;
  std::unique_ptr<Storage> storage_;
  Extents tile_;
  std::int64_t first_ = 0;
  std::int64_t number_bytes_ = 0;
  bool is_ragged_ = false;  ///< The file holds no number for some of the values.
  mutable Memory scratch_;
};

}  // namespace

std::shared_ptr<const Source> open_dataset(const Dataset& dataset) {
  const OwnFloatMode mode;
  const hdf5::Session session;
  const std::string title =
      Text::of("variable ", Quoted{dataset.variable}, " of ", Quoted{dataset.path.native()}).str();
  return in_context([&] { return std::make_shared<const Variable>(dataset, title); }, title);
}

bool can_read_in_background() {
  const hdf5::Session session;
  hbool_t is_thread_safe = false;
  return H5is_library_threadsafe(&is_thread_safe) >= 0 && is_thread_safe;
}

}  // namespace neurtran::io
