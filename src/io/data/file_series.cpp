#include "io/data/file_series.hpp"

#include <glob.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "base/data_type.hpp"
#include "base/messages.hpp"
#include "io/files.hpp"
#include "nn/model/outline.hpp"

namespace neurtran::io {
namespace {

using Names = std::vector<std::string>;

std::optional<std::size_t> place_among(const Names& names, const std::string& name) {
  const auto found = std::ranges::find(names, name);
  return found == names.end() ? std::nullopt : std::optional(static_cast<std::size_t>(found - names.begin()));
}

bool holds_all(const Names& names, const Names& wanted) {
  return std::ranges::all_of(wanted, [&](const std::string& one) { return place_among(names, one).has_value(); });
}

Text dimensions_text(const Names& names, const Extents& extents = {}) {
  Text text = Text::of("(");
  for (std::size_t i = 0; i < names.size(); ++i) {
    text << (i > 0 ? ", " : "") << Quoted{names[i]};
    if (!extents.empty()) text << " = " << extents[i];
  }
  return text << ")";
}

/// The first place at which two coordinates of one length differ, as far as float32 can tell.
std::optional<std::size_t> first_difference(const std::vector<double>& first, const std::vector<double>& values) {
  for (std::size_t i = 0; first.size() == values.size() && i < values.size(); ++i) {
    if (std::abs(values[i] - first[i]) > 1e-5 * std::max(std::abs(first[i]), std::abs(first.front() - first.back())))
      return i;
  }
  return std::nullopt;
}

/// The first values for a dimension go into `known`, and later ones must agree with those.
void require_same_coordinate(std::map<std::string, std::vector<double>>& known, const std::string& dimension,
                             const std::vector<double>& values) {
  if (values.empty()) return;
  const std::vector<double>& first = known.try_emplace(dimension, values).first->second;
  if (const std::optional<std::size_t> at = first_difference(first, values)) {
    bad_file("it does not fit the other files: its coordinate ", Quoted{dimension}, " has ", values[*at],
             " where they have ", first[*at]);
  }
}

std::int64_t direction_of(const std::vector<double>& values) {
  if (values.empty() || values.front() == values.back()) return 0;
  return std::ranges::is_sorted(values) ? 1 : std::ranges::is_sorted(values, std::greater()) ? -1 : 0;
}

/// The choices in braces come in their own order. The name of a folder that exists stands for itself, whatever signs it
/// has.
void add_files(const std::filesystem::path& path, std::vector<std::filesystem::path>& files) {
  constexpr std::size_t most_files = 1 << 20;
  std::error_code error;
  std::filesystem::path folder = path.parent_path();
  while (folder.has_relative_path() && !std::filesystem::is_directory(folder, error)) folder = folder.parent_path();
  const std::string& text = path.native();
  const std::size_t start = folder.native().size();
  if (files.size() > most_files) unsupported("a dataset can have at most ", most_files, " files");
  if (text.find_first_of("*?[{", start) == std::string::npos || std::filesystem::exists(path, error))
    return files.push_back(path);
  const std::size_t open = text.find('{', start);
  if (const std::size_t close = text.find('}', open); close != std::string::npos) {
    if (text.find('{', open + 1) < close) invalid("in the pattern ", Quoted{text}, ", braces cannot lie within braces");
    for (std::size_t at = open, end = 0; at < close; at = end) {
      end = std::min(close, text.find(',', at + 1));
      add_files(text.substr(0, open) + text.substr(at + 1, end - at - 1) + text.substr(close + 1), files);
    }
    return;
  }
  std::string pattern;
  for (const char letter : folder.native())
    pattern.append(std::string_view("*?[]\\").find(letter) == std::string_view::npos ? 0 : 1, '\\') += letter;
  pattern += text.substr(start);
  glob_t found{};
  const std::unique_ptr<glob_t, void (*)(glob_t*)> owner(&found, ::globfree);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): it is so only for ~.
  if (::glob(pattern.c_str(), GLOB_NOSORT, nullptr, &found) != 0) bad_file("no file fits the pattern ", Quoted{text});
  const std::span names(found.gl_pathv, found.gl_pathc);
  std::ranges::sort(names, [](const char* a, const char* b) { return ::strverscmp(a, b) < 0; });
  files.insert(files.end(), names.begin(), names.end());
}

}  // namespace

std::vector<std::filesystem::path> files_of(const Dataset& dataset) {
  std::vector<std::filesystem::path> files;
  add_files(dataset.path, files);
  for (const std::filesystem::path& path : dataset.more_paths) add_files(path, files);
  return files;
}

void require_same_directions(const Provenance& found, const Provenance& trained_on) {
  for (const Provenance::Variable& variable : found.variables) {
    const auto known = std::ranges::find(trained_on.variables, variable.name, &Provenance::Variable::name);
    for (std::size_t i = 0; known != trained_on.variables.end() && i < variable.directions.size(); ++i) {
      const std::optional<std::size_t> axis = place_among(known->dimensions, variable.dimensions[i]);
      if (axis && *axis < known->directions.size() && known->directions[*axis] == -variable.directions[i] &&
          variable.directions[i] != 0) {
        bad_file("the coordinate ", Quoted{variable.dimensions[i]}, " of ", Quoted{variable.name},
                 " runs the other way than in the network's training; reverse it, as with ncpdq -a -",
                 harmless(variable.dimensions[i]));
      }
    }
  }
}

std::vector<std::string> names_in_list(std::string_view text) {
  constexpr std::string_view gaps = " ,\t\r\n";
  Names names;
  for (std::size_t at = text.find_first_not_of(gaps); at != std::string_view::npos;
       at = text.find_first_not_of(gaps, at + names.back().size()))
    names.emplace_back(text.substr(at, text.find_first_of(gaps, at) - at));
  return names;
}

FileSeries::FileSeries(const Dataset& dataset, const Expectation& expected)
    : title(title_of(dataset.variable, dataset.path).str() + (dataset.more_paths.empty() ? "" : " and more")) {
  files = in_context([&] { return files_of(dataset); }, title);
  const auto first =
      in_context([&] { return std::make_shared<DataFile>(files[0]); }, title_of(dataset.variable, files[0]));
  in_context([&] { find_parts(dataset, expected.trained_on, *first); }, title);
  find_dimensions(dataset, expected.trained_on, first);
  in_context([&] { arrange(expected.sample); }, title);
  in_context([&] { compare_with_training(expected); }, title);
  stamp = Text::of(dataset.variable, "\n", dataset.sample_dims, "\n", dataset.first, " ", dataset.count.value_or(-1),
                   " ", dataset.skip_missing)
              .str();
}

void FileSeries::add_known_parts(const std::vector<std::string>& known, const DataFile& first) {
  for (const std::string& name : known) {
    if (std::ranges::any_of(parts, [&](const Part& part) { return part.own_file && part.name == name; })) continue;
    if (!first.has(name))
      bad_file("the network was trained on ", Quoted{name}, ", but there is no such variable; the file has ",
               first.listing(), ". Name the variables to take, or the file of a static field, as in ",
               Quoted{"grid.nc:" + name});
    Part& part = parts.emplace_back();
    part.given_place = parts.size() - 1;
    part.name = name;
  }
}

// Variables that the network knows come in the order that it knows.
void FileSeries::find_parts(const Dataset& dataset, const Provenance* trained_on, const DataFile& first) {
  Names known;
  for (std::size_t i = 0; trained_on != nullptr && i < trained_on->variables.size(); ++i)
    known.push_back(trained_on->variables[i].name);
  const Names names = !dataset.variable.empty() && first.has(dataset.variable) ? Names{dataset.variable}
                                                                               : names_in_list(dataset.variable);
  if (names.empty() && known.empty()) invalid("say which variable to read; the file has ", first.listing());
  for (const std::string& name : names) {
    const std::size_t colon = name.rfind(':');
    const bool is_elsewhere = colon != std::string::npos && !first.has(name);
    Part& part = parts.emplace_back();
    part.given_place = parts.size() - 1;
    part.name = is_elsewhere ? name.substr(colon + 1) : name;
    if (is_elsewhere) part.own_file = name.substr(0, colon);
  }
  const auto is_known_elsewhere = [&](const Part& part) { return part.own_file && place_among(known, part.name); };
  if (std::ranges::all_of(parts, is_known_elsewhere)) add_known_parts(known, first);
  if (!std::ranges::is_permutation(parts, known, {}, &Part::name)) return;
  std::ranges::stable_sort(parts, {}, [&](const Part& part) { return place_among(known, part.name); });
}

void FileSeries::find_dimensions(const Dataset& dataset, const Provenance* trained_on,
                                 const std::shared_ptr<DataFile>& first) {
  std::vector<Extents> shapes;
  Names all;
  for (Part& part : parts) {
    const auto describe = [&] {
      const StoredVariable variable(part.own_file ? std::make_shared<DataFile>(*part.own_file) : first, part.name);
      part.units = variable.units;
      part.dimensions = variable.dimensions;
      for (const std::string& one : part.dimensions) part.directions[one] = direction_of(variable.coordinate(one));
      shapes.push_back(variable.extents);
    };
    in_context(describe, title_of(part.name, path_of(part, 0)));
    std::ranges::copy_if(part.dimensions, std::back_inserter(all),
                         [&](const std::string& one) { return !place_among(all, one); });
  }
  Names& counting = grid.dimensions = names_in_list(dataset.sample_dims);
  // A static field lacks some of them.
  if (counting.empty() && trained_on != nullptr &&
      (holds_all(all, trained_on->sample_dims) ||
       std::ranges::equal(parts, trained_on->variables, {}, &Part::dimensions, &Provenance::Variable::dimensions)))
    counting = trained_on->sample_dims;
  has_named_samples = !counting.empty();
  if (counting.size() > max_rank) invalid(title, ": sample_dims can have at most ", max_rank, " names");
  for (std::size_t i = 0; i < counting.size(); ++i) {
    if (place_among(counting, counting[i]) != i) invalid(title, ": sample_dims has ", Quoted{counting[i]}, " twice");
  }
  for (std::size_t i = 0; i < parts.size(); ++i) {
    Part& part = parts[i];
    if (!has_named_samples) {
      if (part.dimensions.empty()) bad_file(title_of(part.name, path_of(part, 0)), ": it has no axis for the samples");
      if (counting.empty()) counting = {part.dimensions[0]};
      if (counting[0] != part.dimensions[0])
        invalid(title, ": its variables start with the dimensions ", Quoted{counting[0]}, " and ",
                Quoted{part.dimensions[0]}, ", so sample_dims must say which count samples");
    }
    for (std::size_t axis = 0; axis < part.dimensions.size(); ++axis) {
      if (place_among(counting, part.dimensions[axis]) && place_among(part.dimensions, part.dimensions[axis]) == axis)
        continue;
      part.features.push_back(part.dimensions[axis]);
      part.extents.push_back(shapes[i][axis]);
    }
  }
  Names own;
  for (const Part& part : parts)
    own.insert(own.end(), part.dimensions.begin(), part.own_file ? part.dimensions.begin() : part.dimensions.end());
  spans_samples_ = holds_all(own, counting);
  const auto whole =
      std::ranges::find_if(parts, [&](const Part& part) { return holds_all(part.dimensions, counting); });
  if (whole != parts.end())
    std::ranges::sort(counting, {}, [&](const std::string& one) { return place_among(whole->dimensions, one); });
}

void FileSeries::compare_with_training(const Expectation& expected) const {
  if (expected.trained_on == nullptr) return;
  const std::vector<Provenance::Variable>& known = expected.trained_on->variables;
  require_same_directions(provenance(), *expected.trained_on);
  for (std::size_t i = 0; known.size() == parts.size() && i < parts.size(); ++i) {
    const Part& part = parts[i];
    const auto has_it = [&](const Provenance& other) {
      return std::ranges::count(other.variables, part.name, &Provenance::Variable::name) > 0;
    };
    const bool has_other_units = !known[i].units.empty() && !part.units.empty() && known[i].units != part.units;
    if (known[i].name != part.name && (has_other_units || std::ranges::any_of(expected.siblings, has_it))) {
      warn(title_of(part.name, path_of(part, 0)), " stands where the network was trained on ", Quoted{known[i].name});
    } else if (has_other_units) {
      warn(title_of(part.name, path_of(part, 0)), " has the units ", Quoted{part.units},
           ", but the network was trained on ", Quoted{known[i].units});
    }
  }
}

// Several variables lie one after another in a vector, unless the network has an axis for them. Each is then broadcast
// to the one with the most dimensions.
void FileSeries::arrange(const std::optional<Extents>& wanted) {
  const Part fullest = std::ranges::max(parts, {}, [](const Part& part) { return part.features.size(); });
  const auto count = std::ssize(parts);
  const auto fits = [&](std::size_t place) {
    Extents rest = wanted.value_or(Extents());
    if (fullest.features.empty() || rest.size() != fullest.features.size() + 1 || rest[place] != count) return false;
    rest.erase(rest.begin() + static_cast<std::ptrdiff_t>(place));
    return std::ranges::equal(rest, fullest.extents, [](std::int64_t a, std::int64_t b) { return a < 0 || a == b; }) &&
           std::ranges::all_of(parts, [&](const Part& part) { return holds_all(fullest.features, part.features); });
  };
  const bool is_first = fits(0);
  const bool is_last = fits(fullest.features.size());
  if (is_first && is_last && count > 1)
    invalid("its ", count, " variables could lie along the first or the last axis of the shape ",
            wanted.value_or(Extents()), "; let the network take them as one vector, and reshape that");
  std::int64_t size = 0;
  for (Part& part : parts) {
    const Part& like = is_first || is_last ? fullest : part;
    part.filled = like.features;
    part.filled_extents = like.extents;
    part.first = is_last ? &part - parts.data() : size;
    part.step = is_last ? count : 1;
    size = checked_product(1, size + checked_product(span_of(like.extents)));
  }
  sample = count == 1 || is_first || is_last ? fullest.extents : Extents{size};
  if (is_first || is_last) sample.insert(is_first ? sample.begin() : sample.end(), count);
}

bool FileSeries::has_dimensions_of(const FileSeries& other) const {
  return has_named_samples && other.has_named_samples &&
         std::ranges::is_permutation(grid.dimensions, other.grid.dimensions);
}

const std::filesystem::path& FileSeries::path_of(const Part& part, std::size_t file) const {
  return part.own_file ? *part.own_file : files[file];
}

std::vector<std::optional<std::size_t>> FileSeries::axes_of(const StoredVariable& variable, const Part& part,
                                                            std::size_t file) const {
  // Where only their places count, the files may call their dimensions anything. Equal names still go together.
  const bool is_renamed = !has_named_samples && variable.dimensions.size() == part.dimensions.size() &&
                          !std::ranges::is_permutation(variable.dimensions, part.dimensions);
  Names left = is_renamed ? part.dimensions : variable.dimensions;
  const auto refuse = [&](const Text& wanted) {
    bad_file("it does not fit the others: it has the dimensions ",
             dimensions_text(variable.dimensions, variable.extents), ", but ", wanted);
  };
  const auto misfit = [&] {
    return Text::of("in ", Quoted{path_of(part, 0).native()}, " it has ", dimensions_text(part.dimensions),
                    ", and a sample is ", dimensions_text(part.features, part.extents));
  };
  if (!std::ranges::is_permutation(left, part.dimensions)) refuse(misfit());
  std::vector<std::optional<std::size_t>> axes;
  const auto take = [&](const std::string& dimension) {
    const std::optional<std::size_t> axis = axes.emplace_back(place_among(left, dimension));
    if (axis) left[*axis].clear();
    return axis ? variable.extents[*axis] : -1;
  };
  for (std::size_t i = 0; i < grid.dimensions.size(); ++i) {
    const std::int64_t extent = take(grid.dimensions[i]);
    const std::int64_t wanted = grid.sizes(file)[i];
    const bool has_grown = i == 0 && extent > wanted && !part.own_file && is_surveyed_;
    if (extent == 1 && part.own_file) axes.back().reset();
    if (axes.back() && extent != wanted && !has_grown)
      refuse(Text::of("the samples are ", dimensions_text(grid.dimensions, grid.sizes(file))));
  }
  for (std::size_t i = 0; i < part.filled.size(); ++i) {
    if (const std::int64_t extent = take(part.filled[i]); extent >= 0 && extent != part.filled_extents[i])
      refuse(misfit());
  }
  return axes;
}

Extents FileSeries::sizes_in(const DataFile& file, std::span<const std::unique_ptr<StoredVariable>> variables) const {
  Extents sizes;
  for (const std::string& dimension : grid.dimensions) {
    std::optional<std::int64_t> size;
    for (std::size_t i = 0; !size && i < 2 * parts.size(); ++i) {  // The variables of other files come last.
      const StoredVariable& variable = *variables[i % parts.size()];
      if (i == parts.size() && file.netcdf() != nullptr) size = file.netcdf()->length_of(dimension);
      std::optional<std::size_t> axis = place_among(variable.dimensions, dimension);
      if (!has_named_samples && !axis && !variable.extents.empty()) axis = 0;
      if (!size && axis && parts[i % parts.size()].own_file.has_value() == (i >= parts.size()))
        size = variable.extents[*axis];
    }
    if (!size) {
      invalid(title_of(parts[0].name, file.path()), ": sample_dims has ", Quoted{dimension},
              ", but its dimensions are ", dimensions_text(variables[0]->dimensions));
    }
    sizes.push_back(*size);
  }
  return sizes;
}

void FileSeries::note(const StoredVariable& variable, const Part& part, std::size_t file, Coordinates& of_features) {
  constexpr std::int64_t efficient_run = 2048;
  const std::vector<std::optional<std::size_t>> axes = axes_of(variable, part, file);
  if (!variable.units.empty() && !part.units.empty() && variable.units != part.units)
    bad_file("it does not fit the others: it has the units ", Quoted{variable.units}, ", but in ",
             Quoted{path_of(part, 0).native()}, " it has ", Quoted{part.units});
  for (const std::string& dimension : part.features)
    require_same_coordinate(of_features, dimension, variable.coordinate(dimension));
  type = type == DataType::int64 && file == 0 && &part == parts.data() ? variable.type()
         : type == variable.type()                                     ? type
                                                                       : DataType::float64;
  has_gaps = has_gaps || variable.has_gaps();
  is_netcdf = is_netcdf || variable.in_netcdf();
  if (!axes[0] || part.own_file) return;

  // A read unpacks whole chunks. Where samples are the fastest axis, it also takes a piece for each of their elements.
  for (std::size_t i = 0; i < grid.dimensions.size(); ++i) {
    const std::optional<std::size_t> axis = axes[i];
    if (!axis) continue;
    if (variable.chunk[*axis] > 1) chunk = std::max(chunk, variable.chunk[*axis] * grid.stride(file, i));
    if (*axis + 1 == variable.extents.size() && !part.features.empty()) chunk = std::max(chunk, efficient_run);
  }
}

void FileSeries::survey_file(std::size_t file, const FileSeries* lead, std::vector<Coordinates>& of_features) {
  const auto open = [&](const std::filesystem::path& path) {
    auto opened = std::make_shared<DataFile>(path);
    stamp += Text::of("\n", std::filesystem::canonical(path).native(), " ", std::filesystem::file_size(path), " ",
                      std::filesystem::last_write_time(path).time_since_epoch().count())
                 .str();
    return opened;
  };
  std::shared_ptr<DataFile> common;
  std::vector<std::unique_ptr<StoredVariable>> variables;
  const std::filesystem::path& path = files[std::min(file, files.size() - 1)];
  in_context([&] { common = open(path); }, title_of(parts[0].name, path));
  for (const Part& part : parts) {
    const auto add = [&] {
      variables.push_back(std::make_unique<StoredVariable>(
          part.own_file && part.own_file != path ? open(*part.own_file) : common, part.name));
    };
    in_context(add, title_of(part.name, path_of(part, file)));
  }
  if (grid.file_count() == file) grid.add_file(sizes_in(*common, variables));
  const std::int64_t position = grid.positions(file).begin;
  const bool is_led = lead != nullptr && position < lead->grid.size();
  Coordinates places = is_led ? *lead->sample_coordinates_[lead->grid.file_at(position)] : Coordinates();
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const auto check = [&] {
      note(*variables[i], parts[i], file, of_features[i]);
      // The first dimension may count on from one dataset to another, as the time of a forecast does.
      for (std::size_t axis = lead != nullptr && !parts[i].own_file ? 1 : 0; axis < grid.dimensions.size(); ++axis) {
        const std::string& dimension = grid.dimensions[axis];
        if (place_among(parts[i].dimensions, dimension))
          require_same_coordinate(places, dimension, variables[i]->coordinate(dimension));
      }
    };
    in_context(check, title_of(parts[i].name, path_of(parts[i], file)));
  }
  for (std::size_t axis = 1; file > 0 && !moved_file && axis < grid.dimensions.size(); ++axis) {
    const std::string& name = grid.dimensions[axis];
    const Coordinates& first = *sample_coordinates_[0];
    if (first.contains(name) && places.contains(name) && first_difference(first.at(name), places.at(name)))
      moved_file = file;
  }
  constexpr std::size_t longest_kept = 1 << 12;  // A coordinate that numbers the samples would grow with the files.
  if (places.contains(grid.dimensions[0]) && places.at(grid.dimensions[0]).size() > longest_kept)
    places.erase(grid.dimensions[0]);
  const bool repeats = file > 0 && places == *sample_coordinates_.back();
  sample_coordinates_.push_back(repeats ? sample_coordinates_.back()
                                        : std::make_shared<const Coordinates>(std::move(places)));
}

void FileSeries::survey(const FileSeries* lead) {
  if (lead != nullptr) grid.dimensions = lead->grid.dimensions;
  if (lead != nullptr && !spans_samples_) {
    grid = lead->grid;
    if (files.size() != 1 && files.size() != grid.file_count())
      invalid(title, " needs one file, or one for each of the ", grid.file_count(), " of ", lead->title, ", but has ",
              files.size());
    for (Part& part : parts) {
      if (!part.own_file && files.size() == 1) part.own_file = files[0];
    }
  }
  std::vector<Coordinates> of_features(parts.size());
  for (std::size_t file = 0; file < std::max(files.size(), grid.file_count()); ++file)
    survey_file(file, lead, of_features);
  is_surveyed_ = true;
  if (lead != nullptr && grid.stride(0, 0) == lead->grid.stride(0, 0) &&
      !std::ranges::equal(span_of(grid.sizes(0)).subspan(1), span_of(lead->grid.sizes(0)).subspan(1))) {
    invalid(title, " has the samples ", dimensions_text(grid.dimensions, grid.sizes(0)), ", but ", lead->title, " has ",
            dimensions_text(grid.dimensions, lead->grid.sizes(0)));
  }
}

Provenance FileSeries::provenance() const {
  Provenance found{};
  if (has_named_samples) found.sample_dims = grid.dimensions;
  for (const Part& part : parts) {
    const Part& like = *std::ranges::find_if(parts, [&](const Part& one) {
      return part.features == part.filled ? &one == &part : one.features == part.filled;
    });
    Provenance::Variable& variable = found.variables.emplace_back(
        Provenance::Variable{part.name, part.units, like.dimensions, {}, part.first, part.step});
    std::size_t next = 0;
    for (std::size_t axis = 0; axis < like.dimensions.size(); ++axis) {
      const bool counts = place_among(grid.dimensions, like.dimensions[axis]) &&
                          place_among(like.dimensions, like.dimensions[axis]) == axis;
      variable.shape.push_back(counts ? -1 : like.extents[next++]);
      variable.directions.push_back(counts ? 0 : like.directions.at(like.dimensions[axis]));
    }
  }
  return found;
}

Text FileSeries::place_of(std::int64_t position, std::int64_t element) const {
  const std::size_t file = grid.file_at(position);
  const auto holds = [&](const Part& one) {
    return element >= one.first && (element - one.first) % one.step == 0 &&
           (element - one.first) / one.step < checked_product(span_of(one.filled_extents));
  };
  const Part& part = *std::ranges::find_if(parts, holds);
  const std::int64_t local = position - grid.positions(file).begin;
  Text text = title_of(part.name, path_of(part, file));
  text << ", in sample " << Position{local};
  const char* gap = " (";
  for (const std::string& dimension : is_netcdf ? part.dimensions : Names()) {
    std::int64_t index = 0;
    if (const auto axis = place_among(grid.dimensions, dimension)) {
      index = local / grid.stride(file, *axis) % grid.sizes(file)[*axis];
    } else if (const auto feature = place_among(part.filled, dimension)) {
      index = (element - part.first) / part.step / checked_product(span_of(part.filled_extents).subspan(*feature + 1)) %
              part.filled_extents[*feature];
    }
    text << std::exchange(gap, ", ") << harmless(dimension) << " " << Position{index};
  }
  return text << (*gap == ',' ? ")" : "");
}

}  // namespace neurtran::io
