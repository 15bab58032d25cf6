#include "io/data/array_files.hpp"

#include <algorithm>

#include "base/attributes.hpp"
#include "base/data_type.hpp"
#include "io/data/dataset.hpp"
#include "io/formats.hpp"
#include "io/hdf5/hdf5.hpp"

namespace neurtran::io {
namespace {

namespace fs = std::filesystem;

Text listed(const std::vector<std::string>& names) {
  constexpr std::size_t most = 30;
  Text text;
  for (std::size_t i = 0; i < std::min(most, names.size()); ++i) text << (i == 0 ? "" : ", ") << Quoted{names[i]};
  return text << (names.size() > most ? " and more" : "");
}

Array read_variable(const fs::path& path, std::string_view variable) {
  const auto source = open_dataset({path, std::string(variable)});
  return read_rows(*source, {0, source->form().extents[0]});
}

/// In one of the types that all the formats hold.
Array widened(const ConstView& array) {
  const DataType type = array.type();
  return Array::from(array, is_integer(type) ? DataType::int64 : is_half(type) ? DataType::float32 : type);
}

/// The format that the name of a file asks for.
struct OutputFormat {
  enum Kind : std::uint8_t { npy, hdf5, table };

  explicit OutputFormat(const fs::path& path) {
    const std::string ending = path.extension();
    if (is_one_of(ending, {".h5", ".hdf5", ".nc"})) {
      kind = hdf5;
    } else if (is_one_of(ending, {".npy"})) {
      kind = npy;
    } else if (is_one_of(ending, {".csv", ".tsv", ".txt", ".dat"})) {
      separator = is_one_of(ending, {".csv"}) ? ',' : is_one_of(ending, {".tsv"}) ? '\t' : ' ';
    } else {
      invalid("its name must end in .npy, .csv, .tsv, .txt, .dat, .h5, .hdf5 or .nc");
    }
  }

  Kind kind = table;
  char separator = ' ';
};

std::vector<std::string> variable_names(std::span<const std::string> given) {
  std::vector<std::string> names;
  for (const std::string& path : given) {
    const std::string& name = names.emplace_back(path.substr(path.starts_with('/') ? 1 : 0));
    if (name.empty() || name == "." || name.find_first_of(std::string_view("/\0", 2)) != std::string::npos)
      invalid("a variable needs a name without a slash, and cannot be called ", Quoted{path});
    if (std::ranges::count(names, name) > 1) invalid("it would have two variables ", Quoted{name});
  }
  return names;
}

/// Refuses an HDF5 file that holds anything but bare variables of these names.
void require_only_variables(const fs::path& path, const std::vector<std::string>& names) {
  const hdf5::Session session;
  const hdf5::Object root = hdf5::Object::open_file(path);
  std::vector<std::string> others = root.child_names();
  std::erase_if(others, [&](const std::string& name) { return std::ranges::count(names, name) > 0; });
  if (!others.empty()) bad_file("it holds ", listed(others), ", which would be lost; name a new file");
  const auto holds_more = [&](const std::string& name) {
    const hdf5::Object child = root.child(name);
    return child.is_group() || !child.attributes().empty();
  };
  if (!root.attributes().empty() || std::ranges::any_of(root.child_names(), holds_more))
    bad_file("it holds attributes or groups, which would be lost; name a new file");
}

FileImage hdf5_image(const std::vector<std::string>& names, std::span<const ConstView> arrays) {
  const hdf5::Session session;
  return hdf5::Object::build_file([&](const hdf5::Object& root) {
    for (std::size_t i = 0; i < arrays.size(); ++i)
      static_cast<void>(root.create_dataset(names[i], widened(arrays[i]).view()));
  });
}

}  // namespace

bool holds_variables(InputFile& file) {
  const std::string start = file.read(0, std::min<std::int64_t>(4, file.size()));
  return is_hdf5(file) || (start.size() == 4 && start.starts_with("CDF") && start[3] < '\t');
}

NamedArray read_array(const fs::path& path, std::string_view part, const TableOptions& options) {
  const auto read_other = [&]() -> std::optional<NamedArray> {
    InputFile file(path);
    if (is_npy(file)) {
      if (!part.empty()) invalid("a .npy file has one array, and no part ", Quoted{part});
      return NamedArray{read_npy(file.read(0, file.size())), {}};
    }
    if (!holds_variables(file)) return read_table(file.read(0, file.size()), part, options);
    if (part.empty()) invalid("say which variable to read, as in FILE:VARIABLE; it holds ", DataFile(path).listing());
    return std::nullopt;
  };
  std::optional<NamedArray> array = in_context(read_other, "reading ", Quoted{path.native()});
  return array ? *std::move(array) : NamedArray{read_variable(path, part), {}};
}

void require_array_path(const fs::path& path, std::span<const std::string> names) {
  const OutputFormat format(path);
  const bool has_variables = format.kind == OutputFormat::hdf5;
  if (!has_variables && names.size() != 1) invalid("it can hold one array, but there are ", names.size());
  const std::vector<std::string> variables = variable_names(has_variables ? names : names.first(0));
  if (std::error_code error; is_stream(path) || !fs::is_regular_file(path, error) || fs::file_size(path, error) == 0)
    return;
  InputFile file(path);
  if (has_variables && is_hdf5(file)) return require_only_variables(path, variables);
  if (format.kind == OutputFormat::npy && is_npy(file)) return;
  if (format.kind == OutputFormat::table && is_table_image(file.read(0, file.size()), format.separator)) return;
  bad_file("it exists, and holds something else than ",
           has_variables                      ? "HDF5"
           : format.kind == OutputFormat::npy ? "a NumPy array"
                                              : "a table of bare numbers",
           ", so it is not replaced; choose another name, or remove it");
}

void write_arrays(const fs::path& path, std::span<const ConstView> arrays) {
  std::vector<std::string> names;
  for (const ConstView& array : arrays) names.emplace_back(array.name());
  require_array_path(path, names);
  const OutputFormat format(path);
  if (format.kind == OutputFormat::hdf5) return write_atomically(path, hdf5_image(variable_names(names), arrays));
  const Array array = widened(arrays[0]);
  write_atomically(path, format.kind == OutputFormat::npy ? npy_image(array) : table_image(array, format.separator));
}

}  // namespace neurtran::io
