#include "cli/arrays.hpp"

#include <algorithm>

#include "cli/outputs.hpp"

namespace neurtran::cli {
namespace {

namespace fs = std::filesystem;

bool is_pattern(const fs::path& path) {
  std::error_code error;
  return path.native().find_first_of("*?[{") != std::string::npos && !fs::exists(path, error);
}

/// A colon belongs to the name of the file unless what comes before it exists, is a pattern, or has an ending.
std::pair<fs::path, std::string> split_at_colon(const std::string& text) {
  std::error_code error;
  for (std::size_t colon = text.find(':'); colon != std::string::npos && !fs::exists(text, error);
       colon = text.find(':', colon + 1)) {
    const fs::path path = text.substr(0, colon);
    const std::string ending = path.extension();
    const bool is_known =
        ending == ".h5" || ending == ".hdf5" || ending == ".nc" || ending == ".csv" || ending == ".npy";
    const bool is_last = text.find_first_of(":.", colon + 1) == std::string::npos &&
                         text.find_first_not_of("0123456789*?", colon + 1) == colon + 1;
    if (is_known || fs::is_regular_file(path, error) || (is_pattern(path) && (is_last || !ending.empty())))
      return {path, text.substr(colon + 1)};
  }
  return {text, {}};
}

TableOptions table_options(const fs::path& path, const Arguments& arguments) {
  TableOptions options{.by_place = arguments.has("by-place")};
  for (const auto& [name, letter] : {std::pair("comma", ','), {"semicolon", ';'}, {"tab", '\t'}, {"blank", ' '}}) {
    if (arguments.text("separator") == name) options.separator = letter;
  }
  if (arguments.has("separator") && !options.separator)
    throw UsageError("--separator must be comma, semicolon, tab or blank");
  for (const auto& [option, file] : arguments.repeated) {
    if (!option.ends_with("header") && !option.ends_with("comments")) continue;
    const fs::path meant = split_at_colon(file).first;
    if (!fs::exists(meant))
      throw UsageError(text_of("--", option, " must name a table, but '", file, "' does not exist"));
    if (is_same_file(meant, path))
      (option.ends_with("header") ? options.has_header : options.has_comments) = !option.starts_with("no-");
  }
  return options;
}

/// What the data at a place are called: the name of the variable, or those of the columns.
std::vector<std::string> labels_at(const FileOperand& place, bool is_read) {
  if (is_read && place.format() == ArrayFormat::table) {
    try {
      return read_array(place.path, place.part, DataType::float64, place.table).columns;
    } catch (const Error&) {
      return {};  // The names that its array expects may yet settle it. If not, `read_for` gives the error.
    }
  }
  return variable_names(place);
}

/// Moves those of `open` to `places` whose labels fit just one of the free arrays, which no other's do.
void place_by_labels(std::vector<FileOperand>& open, std::vector<FileOperand>& places,
                     const std::vector<Outline::Array>& arrays, bool are_read) {
  std::vector<std::vector<std::string>> labels;
  for (const FileOperand& place : open) labels.push_back(labels_at(place, are_read));
  const auto match = [&](bool by_columns, auto are_equal) {
    const auto fits = [&](const std::vector<std::string>& own, std::size_t index) {
      const std::vector<std::string> names =
          by_columns ? remembered_names(arrays[index]) : std::vector{arrays[index].name};
      return !own.empty() && std::ranges::count(places, index, &FileOperand::index) == 0 &&
             std::is_permutation(own.begin(), own.end(), names.begin(), names.end(), are_equal);
    };
    for (std::size_t i = open.size(); i-- > 0;) {
      std::vector<std::size_t> fitting;
      for (std::size_t index = 0; index < arrays.size(); ++index) {
        if (fits(labels[i], index)) fitting.push_back(index);
      }
      if (fitting.size() != 1 ||
          std::ranges::count_if(labels, [&](const auto& own) { return fits(own, fitting[0]); }) > 1)
        continue;
      places.emplace_back(open[i]).index = fitting[0];
      open.erase(open.begin() + static_cast<std::ptrdiff_t>(i));
      labels.erase(labels.begin() + static_cast<std::ptrdiff_t>(i));
    }
  };
  // Letter case matters only where it tells two names apart, as in "t" and "T".
  for (const bool by_columns : {true, false}) {
    match(by_columns, std::equal_to());
    match(by_columns, is_same_name);
  }
}

/// A single name for a sample of several values is that of a variable, or of class labels.
bool names_each_value(const Outline::Array& array) {
  if (array.columns.size() != 1 || !array.shape) return true;
  return std::ranges::count(*array.shape, 1) + (array.sample_axis ? 1 : 0) == std::ssize(*array.shape);
}

std::string names_of(const std::vector<Outline::Array>& arrays) {
  std::string names;
  for (const Outline::Array& array : arrays) names += text_of(names.empty() ? "'" : ", '", array.name, "'");
  return names;
}

/// A table has a sample in each row, and the elements of that in row-major order.
void shape_rows(OwnedArray& table, const FileOperand& place, const Outline::Array& wanted) {
  if (!wanted.shape || wanted.sample_axis.value_or(0) != 0) return;
  std::vector<std::int64_t> shape = *wanted.shape;
  std::int64_t left = table.shape[1];
  if (wanted.sample_axis) {
    shape[0] = table.shape[0];
  } else {
    left *= table.shape[0];
  }
  const std::span sample = std::span(shape).subspan(wanted.sample_axis ? 1 : 0);
  const auto free = std::ranges::count(sample, -1);
  std::int64_t size = 1;
  for (const std::int64_t extent : sample) size *= extent < 0 ? 1 : extent;
  if (free > 1 || size == 0 || (free == 0 ? left != size : left % size != 0)) {
    throw std::runtime_error(text_of("'", place.path.native(), "' has ", left, " values for a sample, but '",
                                     wanted.name, "' has the shape ", shape_text({sample.begin(), sample.end()}),
                                     free > 1 ? ", which a table cannot say" : "; choose columns as in FILE:2-9"));
  }
  std::ranges::replace(sample, -1, left / size);
  table.shape = std::move(shape);
}

}  // namespace

FileOperand place_in(const std::string& text, const Arguments& arguments) {
  const auto [path, part] = split_at_colon(text);
  return {0, path, part, table_options(path, arguments)};
}

bool FileOperand::is_pattern() const { return cli::is_pattern(path); }

std::vector<fs::path> FileOperand::files() const { return files_of({path, part}); }

ArrayFormat FileOperand::format() const {
  const ArrayFormat found = array_format(files()[0]);
  if (found != ArrayFormat::hdf5 && is_pattern())
    throw UsageError(text_of("'", path.native(), "' is a pattern, which serves only for NetCDF and HDF5 files"));
  return found;
}

std::vector<Option> with_reading_options(std::vector<Option> options) {
  options.insert(options.end(),
                 {{"sample-dims", "NAMES", "the dimensions of the variables that count samples, as in time,lat,lon"},
                  {"skip-missing", nullptr, "leave out the samples with a missing input, such as land"},
                  {"fill", "VALUE", "what stands for the missing inputs of a variable"},
                  {"by-place", nullptr, "take columns and variables in their order, whatever their names"},
                  {"header", "FILE", "in this table, a first row that could be either is a header", true},
                  {"no-header", "FILE", "in this table, it is data", true},
                  {"comments", "FILE", "in this table, rows that start with #, ! or % are comments", true},
                  {"no-comments", "FILE", "in this table, they are data", true},
                  {"separator", "NAME", "comma, semicolon, tab or blank; by default each table shows its own"}});
  return options;
}

std::vector<FileOperand> places_in(std::span<const std::string> operands, const std::vector<Outline::Array>& arrays,
                                   const Arguments& arguments, bool are_read) {
  std::vector<FileOperand> places;
  std::vector<FileOperand> open;
  const auto is_taken = [&](std::size_t index) { return std::ranges::count(places, index, &FileOperand::index) > 0; };
  for (const std::string& operand : operands) {
    const auto is_named = [&](const Outline::Array& array) { return operand.starts_with(array.name + '='); };
    const auto is_named_in_any_case = [&](const Outline::Array& array) {
      return is_same_name(operand.substr(0, array.name.size() + 1), array.name + '=');
    };
    auto named = std::ranges::find_if(arrays, is_named);
    if (named == arrays.end() && std::ranges::count_if(arrays, is_named_in_any_case) == 1)
      named = std::ranges::find_if(arrays, is_named_in_any_case);
    FileOperand place = place_in(operand.substr(named == arrays.end() ? 0 : named->name.size() + 1), arguments);
    if (named == arrays.end()) {
      if (operand.find('=') < operand.find_first_of("/:") && !fs::exists(place.path))
        throw UsageError(text_of("in '", operand, "', the name must be one of ", names_of(arrays)));
      open.push_back(place);
      continue;
    }
    place.index = static_cast<std::size_t>(named - arrays.begin());
    if (is_taken(place.index)) throw UsageError(text_of("there are two files for '", named->name, "'"));
    places.push_back(place);
  }
  if (arrays.size() > places.size() + 1 && !arguments.has("by-place")) place_by_labels(open, places, arrays, are_read);
  for (std::size_t index = 0; const FileOperand& place : open) {
    while (is_taken(index)) ++index;
    places.emplace_back(place).index = index;
  }
  std::ranges::sort(places, {}, &FileOperand::index);
  return places;
}

std::pair<std::vector<FileOperand>, std::vector<FileOperand>> inputs_and_outputs(const Arguments& arguments,
                                                                                 const Outline& outline,
                                                                                 bool reads_outputs) {
  const std::span operands = std::span(arguments.operands).subspan(1);
  const std::size_t inputs = outline.inputs.size();
  if (operands.size() <= inputs || operands.size() > inputs + outline.outputs.size()) {
    throw UsageError(text_of("the model needs a file for each of its inputs (", names_of(outline.inputs),
                             "), and then for one or more of its outputs (", names_of(outline.outputs), "), but got ",
                             operands.size(), " in all"));
  }
  return {places_in(operands.first(inputs), outline.inputs, arguments),
          places_in(operands.subspan(inputs), outline.outputs, arguments, reads_outputs)};
}

std::vector<std::string> variable_names(const FileOperand& place) {
  std::istringstream list(place.part);
  std::vector<std::string> names;
  for (std::string name; std::getline(list >> std::ws, name, ',');)
    names.push_back(name.substr(name.find_last_of("/:") + 1));
  return names;
}

std::vector<std::string> remembered_names(const Outline::Array& array) {
  std::vector<std::string> names;
  for (const Provenance::Variable& one : array.trained_on.variables)
    names.push_back(one.name.substr(one.name.rfind('/') + 1));
  return names.empty() || array.columns.size() > 1 ? array.columns : names;
}

OwnedArray read_for(const FileOperand& place, const Outline::Array& wanted) {
  TableOptions options = place.table;
  if (names_each_value(wanted)) options.columns = wanted.columns;
  OwnedArray array =
      read_array(place.path, place.part, wanted.shape ? std::optional(wanted.type) : std::nullopt, options);
  if (place.format() == ArrayFormat::table) shape_rows(array, place, wanted);
  return array;
}

std::optional<Dataset> dataset_at(const FileOperand& place, const Outline::Array& wanted, const Arguments& arguments,
                                  bool is_input) {
  if (place.format() != ArrayFormat::hdf5) {
    if (is_input && arguments.has("skip-missing"))
      throw UsageError(
          text_of("--skip-missing needs variables of NetCDF or HDF5 files, but got '", place.path.native(), "'"));
    return std::nullopt;
  }
  if (place.part.empty() && wanted.trained_on.variables.empty() && !place.is_pattern()) return std::nullopt;
  return Dataset{.path = place.path,
                 .variable = place.part,
                 .name = wanted.name,
                 .fill = is_input ? arguments.real("fill") : std::nullopt,
                 .origin = is_input ? 0 : arguments.integer("origin", 0).value_or(0),
                 .sample_dims = arguments.text("sample-dims"),
                 .skip_missing = is_input && arguments.has("skip-missing")};
}

std::vector<OwnedArray> outputs_for(const Network& network, std::span<const ConstView> x) {
  std::vector<OwnedArray> y;
  for (const Outline::Array& output : network.outline().outputs)
    y.emplace_back(output.type == DataType::int32 ? DataType::int64 : output.type, network.output_shape(x, y.size()));
  return y;
}

}  // namespace neurtran::cli
