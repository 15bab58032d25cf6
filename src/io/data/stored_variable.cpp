#include "io/data/stored_variable.hpp"

#include <algorithm>
#include <utility>

#include "base/data_type.hpp"
#include "io/data/dataset_hdf5.hpp"
#include "io/files.hpp"
#include "io/hdf5/calls.hpp"

namespace neurtran::io {
namespace {

/// The limits of one call of a library, during which other threads wait. HDF5 takes some kilobytes for each chunk.
constexpr std::int64_t max_tile_elements = std::int64_t{1} << 18;
constexpr std::int64_t max_tile_chunks = 256;

/// The extents of a block of whole chunks, which grows from the last axis. An axis on which it holds all of `box` is as
/// long as any.
Extents tile_for(const Box& box, const Extents& chunk, bool is_one_chunk) {
  Extents tile = chunk;
  const std::int64_t chunk_size = checked_product(span_of(tile));
  std::int64_t room = is_one_chunk ? 1 : max_tile_elements / chunk_size;
  if (chunk_size > 1) room = std::min(room, max_tile_chunks);
  for (std::size_t axis = tile.size(); axis-- > 0;) {
    const std::int64_t touched = ceil_divide(box[axis].end, chunk[axis]) - box[axis].begin / chunk[axis];
    const std::int64_t chunks = std::max<std::int64_t>(1, std::min(room, touched));
    tile[axis] = chunks == touched ? max_elements : chunks * chunk[axis];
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

Box whole_of(const Extents& extents) {
  Box box;
  for (const std::int64_t extent : extents) box.push_back({0, extent});
  return box;
}

std::string units_in(const AttributeFinder& attributes) {
  std::string units = attributes("units").value_or(StoredAttribute{}).text.value_or("");
  units.erase(units.find_last_not_of(' ') + 1);
  return units.erase(0, units.find_first_not_of(' '));
}

}  // namespace

Text title_of(std::string_view variable, const std::filesystem::path& path) {
  return Text::of("variable ", Quoted{variable}, " of ", Quoted{path.native()});
}

DataFile::DataFile(std::filesystem::path path) : path_(std::move(path)) {
  const hdf5::Session session;
  std::optional<hdf5::Id> opened;
  if (InputFile file(path_); file.size() < 4 || file.read(0, 3) != "CDF")
    opened.emplace(
        in_context([&] { return open_data_file(std::filesystem::absolute(path_)); }, "as a NetCDF or HDF5 file"));
  if (!opened || is_from_netcdf(*opened)) netcdf_ = std::make_unique<netcdf::File>(path_);
  if (opened) hdf5_.emplace(std::move(*opened));
}

DataFile::~DataFile() {  // NOLINT(bugprone-exception-escape): a session fails only where the constructor's has.
  const hdf5::Session session;
  hdf5_.reset();
}

bool DataFile::has(const std::string& variable) const {
  const hdf5::Session session;
  return netcdf_ ? netcdf_->find(variable).has_value() : hdf5_ && is_dataset(*hdf5_, variable);
}

Text DataFile::listing() const {
  constexpr std::size_t most = 40;
  const hdf5::Session session;
  std::vector<Text> titles = !netcdf_ && hdf5_ ? dataset_titles(*hdf5_) : std::vector<Text>();
  for (const netcdf::Variable& one : netcdf_ ? netcdf_->variables() : std::vector<netcdf::Variable>())
    titles.push_back(Text::of(Quoted{one.name}));
  Text list;
  for (std::size_t i = 0; i < std::min(most, titles.size()); ++i) list << (i > 0 ? ", " : "") << titles[i];
  return list << (titles.empty() ? "none" : titles.size() > most ? " and more" : "");
}

StoredVariable::StoredVariable(std::shared_ptr<DataFile> file, const std::string& name, std::optional<double> fill,
                               bool needs_reals)
    : file_(std::move(file)) {
  const hdf5::Session session;
  if (!file_->has(name)) bad_file("the file has no such variable; it has ", file_->listing());
  const hdf5::Id* const in_hdf5 = file_->hdf5_ ? &*file_->hdf5_ : nullptr;
  try {
    // Before version 4.4.1, NetCDF left no mark on the root, and on most variables only their dimensions.
    if (!file_->netcdf_) {
      const hdf5::Id dataset = open_object(*in_hdf5, name);
      if (is_from_netcdf(dataset) || hdf5::has_attribute(dataset, "DIMENSION_LIST")) file_->open_as_netcdf();
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // h5py gives dimensions too, in files that NetCDF cannot open.
  }
  try {
    if (file_->netcdf_) in_netcdf_ = file_->netcdf_->find(name);
    in_netcdf_ ? open_in_netcdf(*in_netcdf_, in_hdf5) : open_in_hdf5(*in_hdf5, name);
    is_ragged_ = storage_ && (storage_->has_holes || storage_->extents != extents);
    coding_ = Coding::of(conventions_, fill, needs_reals);
  } catch (...) {
    storage_.reset();
    memory_type_.reset();
    throw;
  }
}

StoredVariable::~StoredVariable() {  // NOLINT(bugprone-exception-escape): as for a file.
  const hdf5::Session session;
  storage_.reset();
  memory_type_.reset();
}

void StoredVariable::open_in_netcdf(const netcdf::Variable& variable, const hdf5::Id* in_hdf5) {
  const AttributeFinder attributes = [&](const char* name) { return variable.attribute(name); };
  conventions_ = cf::conventions_of(attributes, variable.type(), true);
  units = units_in(attributes);
  dimensions = variable.dimensions;
  extents = fixed_extents(shape_of(variable.extents));
  chunk = variable.chunk();
  if (in_hdf5 == nullptr || checked_product(span_of(extents)) == 0) return;

  // What was never written is missing. The library says so only by a fill value, and misplaces the rest of a variable
  // that is short along an inner axis. So HDF5 reads the variables for which that matters.
  const bool has_fill = variable.is_prefilled() && (variable.type().bits > 8 || attributes("_FillValue"));
  if (has_fill && !variable.has_inner_unlimited_dimension()) return;
  std::string path = std::string(variable.name).insert(variable.name.rfind('/') + 1, "_nc4_non_coord_");
  if (!is_dataset(*in_hdf5, path)) path = variable.name;
  storage_ = open_plain_storage(*in_hdf5, path, false);
  if (storage_->has_holes || storage_->extents != extents) {
    memory_type_.emplace(memory_type_of(open_object(*in_hdf5, path)));
  } else {
    storage_.reset();
  }
}

void StoredVariable::open_in_hdf5(const hdf5::Id& file, const std::string& name) {
  const hdf5::Id dataset = open_object(file, name);
  if (H5Pget_layout(hdf5::Id(H5Dget_create_plist(dataset), "read its properties")) == H5D_VIRTUAL)
    storage_ = open_virtual_storage(dataset);
  const bool is_netcdf = is_from_netcdf(dataset) || (storage_ && storage_->has_netcdf_source);
  const AttributeFinder attributes = attributes_of(dataset);
  conventions_ = cf::conventions_of(attributes, number_type({H5Dget_type(dataset), "read its type"}), is_netcdf);
  units = units_in(attributes);
  memory_type_.emplace(memory_type_of(dataset));
  const hdf5::Id space(H5Dget_space(dataset), "read its shape");
  if (H5Sget_simple_extent_type(space) == H5S_NULL) bad_file("it has no values, and no axis for the samples");
  extents = hdf5::extents_of(space);
  while (dimensions.size() < extents.size()) dimensions.push_back(std::to_string(dimensions.size()));
  if (!storage_) storage_ = open_plain_storage(file, name, !is_netcdf);
  chunk = storage_->chunk;
}

std::vector<double> StoredVariable::coordinate(const std::string& dimension) const {
  const std::optional<netcdf::Variable> found =
      in_netcdf_ ? netcdf::File::coordinate(*in_netcdf_, dimension) : std::nullopt;
  if (!found || found->text("units").find("since") != std::string::npos) return {};
  return found->numbers();
}

void StoredVariable::read_tile(const Box& tile, const View& to) const {
  Box stored = tile;
  if (is_ragged_) {
    std::ranges::transform(tile, whole_of(storage_->extents), stored.begin(), intersect);
    coding_->clear(to);
    if (std::ranges::any_of(stored, &Range::empty)) return;
  }
  const Extents sizes = sizes_of(stored);
  const View part(to.mutable_data(), to.type(), span_of(sizes), to.strides());
  std::byte* const numbers = numbers_.reserve(part.size() * size_of(DataType::float64));
  if (memory_type_) {
    const hdf5::Session session;
    if (!storage_->read(stored, *memory_type_, hdf5::space_of(span_of(sizes)), numbers)) return;
  } else if (in_netcdf_) {
    in_netcdf_->read({stored.data(), stored.size()}, numbers);
  }
  coding_->decode(numbers, part);
}

void StoredVariable::read(const Box& box, const std::function<void(const Box&, const void*)>& visit) const {
  if (std::ranges::any_of(box, &Range::empty)) return;
  for_each_tile(box, tile_for(box, chunk, storage_ && storage_->has_holes), [&](const Box& tile) {
    const Extents sizes = sizes_of(tile);
    const View values(values_.reserve(checked_product(span_of(sizes)) * size_of(type())), type(), span_of(sizes));
    read_tile(tile, values);
    visit(tile, values.data());
  });
  if (in_netcdf_) file_->netcdf_->require_whole();
}

Array StoredVariable::read_all() const {
  Array all(DataType::float64, span_of(extents));
  const View whole = all.view();
  read(whole_of(extents), [&](const Box& tile, const void* values) {
    std::int64_t offset = 0;
    for (std::size_t axis = 0; axis < tile.size(); ++axis) offset += tile[axis].begin * whole.strides()[axis];
    const Extents sizes = sizes_of(tile);
    copy({values, type(), span_of(sizes)},
         {static_cast<double*>(whole.mutable_data()) + offset, whole.type(), span_of(sizes), whole.strides()});
  });
  return all;
}

}  // namespace neurtran::io
