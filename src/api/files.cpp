#include "neurtran/files.hpp"

#include <cmath>
#include <utility>

#include "base/data_type.hpp"
#include "base/float_mode.hpp"
#include "io/data/array_files.hpp"
#include "io/files.hpp"
#include "io/model_file.hpp"

namespace neurtran {

OwnedArray::OwnedArray(DataType element_type, std::vector<std::int64_t> extents)
    : type(element_type), shape(std::move(extents)) {
  bytes.resize(static_cast<std::size_t>(std::max<std::int64_t>(1, view().size()) * size_of(type)));
}

ArrayFormat array_format(const std::filesystem::path& path) {
  const auto find = [&] {
    io::InputFile file(path);
    return io::is_npy(file) ? ArrayFormat::npy : io::holds_variables(file) ? ArrayFormat::hdf5 : ArrayFormat::table;
  };
  return in_context(find, "reading ", Quoted{path.native()});
}

OwnedArray read_array(const std::filesystem::path& path, std::string_view part, std::optional<DataType> type,
                      const TableOptions& options) {
  const OwnFloatMode mode;
  io::NamedArray found = io::read_array(path, part, options);
  const ConstView from = found.values.view();
  const DataType chosen = type.value_or(is_integer(from.type()) ? DataType::int64 : DataType::float64);
  OwnedArray array(chosen, {from.extents().begin(), from.extents().end()});
  array.columns = std::move(found.columns);
  copy(from, array.view());
  if (chosen != from.type() && chosen != DataType::float64) {
    const Array given = Array::from(from, DataType::float64);
    const Array kept = Array::from(array.view(), DataType::float64);
    const std::span values(static_cast<const double*>(given.data()), static_cast<std::size_t>(from.size()));
    const auto agree = [&](double a, double b) { return is_integer(chosen) ? a == b : std::isinf(a) == std::isinf(b); };
    const auto odd = std::mismatch(values.begin(), values.end(), static_cast<const double*>(kept.data()), agree).first;
    if (odd != values.end()) invalid(Quoted{path.native()}, " must hold the values of ", chosen, ", but holds ", *odd);
  }
  return array;
}

void require_array_path(const std::filesystem::path& path, std::span<const std::string> names) {
  const OwnFloatMode mode;
  in_context([&] { io::require_array_path(path, names); }, "writing ", Quoted{path.native()});
}

void require_checkpoint_path(const std::filesystem::path& path) {
  const OwnFloatMode mode;
  io::require_checkpoint_path(path);
}

bool is_stream(const std::filesystem::path& path) {
  return in_context([&] { return io::is_stream(path); }, "writing ", Quoted{path.native()});
}

void write_arrays(const std::filesystem::path& path, std::span<const ConstView> arrays) {
  const OwnFloatMode mode;
  in_context([&] { io::write_arrays(path, arrays); }, "writing ", Quoted{path.native()});
}

void write_file(const std::filesystem::path& path, std::string_view contents) {
  in_context([&] { io::write_atomically(path, contents); }, "writing ", Quoted{path.native()});
}

}  // namespace neurtran
