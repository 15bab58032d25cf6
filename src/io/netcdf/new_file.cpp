#include "io/netcdf/new_file.hpp"

#include <algorithm>
#include <cmath>
#include <sstream>
#include <utility>

#include "base/attributes.hpp"
#include "base/messages.hpp"
#include "io/files.hpp"
#include "io/hdf5/hdf5.hpp"
#include "io/netcdf/calls.hpp"
#include "io/netcdf/times.hpp"

namespace neurtran::io::netcdf {
namespace {

constexpr std::string_view own_mark = "predictions of neurtran";

void put_text(int file, int variable, const char* name, std::string_view text) {
  check(nc_put_att_text(file, variable, name, text.size(), text.data()), "write an attribute");
}

/// Unless it `keeps_numbers`, it leaves out those that say what the stored numbers mean.
void copy_attributes(const Variable& from, int file, int to, bool keeps_numbers) {
  int count = 0;
  check(nc_inq_varnatts(from.group, from.id, &count), "list the attributes");
  for (int i = 0; i < count; ++i) {
    Name name{};
    nc_type type = NC_NAT;
    check(nc_inq_attname(from.group, from.id, i, name.data()), "list the attributes");
    check(nc_inq_atttype(from.group, from.id, name.data(), &type), "list the attributes");
    const bool is_of_numbers =
        name[0] == '_' ||
        is_one_of(name.data(), {"scale_factor", "add_offset", "missing_value", "valid_range", "valid_min", "valid_max",
                                "actual_range", "unpacked_valid_range", "signedness"});
    if (type > NC_MAX_ATOMIC_TYPE || is_one_of(name.data(), {"formula_terms", "ancillary_variables"}) ||
        (is_of_numbers && !keeps_numbers))
      continue;
    check(nc_copy_att(from.group, from.id, name.data(), file, to), "copy an attribute");
  }
}

/// A packed variable's serves too, unless it is so small that it could be a value.
double fill_value_of(const std::optional<Variable>& like) {
  constexpr double least_for_packed = 999;
  for (const char* const name : {"_FillValue", "missing_value"}) {
    const std::optional<StoredAttribute> given = like ? like->attribute(name) : std::nullopt;
    if (!like || !given || given->values.empty()) continue;
    const auto value = static_cast<double>(given->values[0]);
    if (like->type().is_real || std::abs(value) >= least_for_packed) return value;
  }
  return NC_FILL_FLOAT;
}

std::string bytes_of(const Variable& variable) {
  nc_type type = NC_NAT;
  std::size_t size = 0;
  check(nc_inq_vartype(variable.group, variable.id, &type), "read a type");
  check(nc_inq_type(variable.group, type, nullptr, &size), "read a type");
  std::string bytes(size * static_cast<std::size_t>(checked_product(variable.extents)), '\0');
  if (!bytes.empty()) check(nc_get_var(variable.group, variable.id, bytes.data()), "read a coordinate");
  return bytes;
}

/// A coordinate of the first dimension, through all the files.
struct JoinedCoordinate {
  void add(const File& file, const Variable& first, const std::string& clock) {
    const std::optional<Variable> own = file.find(first.name);
    const std::optional<Variable> timer = file.find(clock);
    if (!own || !timer || own->dimensions != first.dimensions ||
        !std::equal(own->extents.begin() + 1, own->extents.end(), first.extents.begin() + 1)) {
      is_known = false;
      return;
    }
    const std::string meaning = timer->text("units") + '\n' + timer->text("calendar");
    const std::optional<TimeUnits> units = TimeUnits::of(timer->text("units"), timer->text("calendar"));
    if (first_meaning.empty()) std::tie(first_meaning, first_units) = std::pair(meaning, units);
    const bool is_same = meaning == first_meaning;
    is_known = is_known && !own->attribute("scale_factor") && !own->attribute("add_offset") &&
               (is_same || (units && first_units));
    is_converted = is_converted || !is_same || own->type().is_real != first.type().is_real ||
                   own->type().bits != first.type().bits;
    bytes += bytes_of(*own);
    for (const double value : own->numbers())
      values.push_back(!is_same && units && first_units ? units->in(*first_units, value) : value);
  }

  std::string bytes;
  std::vector<double> values;  ///< In the units of the first file.
  bool is_converted = false;   ///< The bytes do not serve.
  bool is_known = true;
  std::string first_meaning;
  std::optional<TimeUnits> first_units;
};

}  // namespace

NewFile::NewFile(const std::filesystem::path& path, std::vector<std::filesystem::path> inputs,
                 const std::vector<std::string>& sample_dimensions, std::int64_t length)
    : inputs_(std::move(inputs)), sample_dimensions_(sample_dimensions), first_dimension_(sample_dimensions[0]) {
  const hdf5::Session session;
  if (!inputs_.empty()) first_input_.emplace(inputs_[0]);
  check(nc_create(plain_path(path).c_str(), NC_NETCDF4 | NC_CLOBBER, &id_), "create it");
  try {
    put_text(id_, NC_GLOBAL, "source", own_mark);
    dimension(first_dimension_, length);
  } catch (...) {
    nc_close(id_);
    throw;
  }
}

NewFile::~NewFile() {  // NOLINT(bugprone-exception-escape): a session fails only where the constructor's has.
  const hdf5::Session session;
  if (id_ >= 0) nc_close(id_);
}

void NewFile::close() {
  const hdf5::Session session;
  check(nc_close(std::exchange(id_, -1)), "write it");
}

std::optional<int> NewFile::dimension(const std::string& name, std::int64_t length) {
  const auto [known, is_new] = dimensions_.try_emplace(name, -1, length);
  if (is_new)
    check(nc_def_dim(id_, name.c_str(), static_cast<std::size_t>(length), &known->second.first),
          Text::of("make the dimension ", Quoted{name}).str());
  return known->second.second == length ? std::optional(known->second.first) : std::nullopt;
}

int NewFile::add(const std::string& name, const std::vector<std::string>& dimensions, const Extents& extents,
                 DataType type, const std::string& units, const File* like_file, const std::optional<Variable>& like) {
  const hdf5::Session session;
  std::vector<int> ids;
  for (std::size_t axis = 0; axis < dimensions.size(); ++axis) {
    const std::optional<int> id = dimension(dimensions[axis], extents[axis]);
    if (!id) invalid("it would have two dimensions ", Quoted{dimensions[axis]}, " of different lengths");
    ids.push_back(*id);
  }
  if (!names_.insert(name).second) invalid("it would have two variables ", Quoted{name});
  if (like && like->type().is_real) type = like->type().bits == 32 ? DataType::float32 : DataType::float64;
  const nc_type stored = type == DataType::float32 ? NC_FLOAT : NC_DOUBLE;
  int variable = -1;
  check(nc_def_var(id_, name.c_str(), stored, static_cast<int>(ids.size()), ids.data(), &variable),
        Text::of("make the variable ", Quoted{name}).str());
  const double fill = fills_[variable] = fill_value_of(like);
  check(nc_put_att_double(id_, variable, "_FillValue", stored, 1, &fill), "write an attribute");
  if (like && like->attribute("missing_value"))
    check(nc_put_att_double(id_, variable, "missing_value", stored, 1, &fill), "write an attribute");
  if (!units.empty()) put_text(id_, variable, "units", units);
  if (like) copy_attributes(*like, id_, variable, false);
  for (const std::string& one : dimensions) add_auxiliary(one, like_file, one);
  if (like) follow_references(*like, like_file);
  if (!like || like->text("coordinates").empty()) add_locations(variable, dimensions);
  return variable;
}

// The CF conventions know a latitude and a longitude by their units.
void NewFile::add_locations(int variable, const std::vector<std::string>& dimensions) {
  std::string names;
  for (const Variable& one : first_input_ ? first_input_->variables() : std::vector<Variable>()) {
    const auto is_own = [&](const std::string& name) { return std::ranges::count(dimensions, name) > 0; };
    if (is_own(one.name) || one.dimensions.empty() || !std::ranges::all_of(one.dimensions, is_own) ||
        !is_one_of(one.text("units"), {"degrees_north", "degree_north", "degrees_east", "degree_east"}))
      continue;
    add_auxiliary(one.name, nullptr, one.name);
    if (names_.contains(one.name)) names += (names.empty() ? "" : " ") + one.name;
  }
  if (!names.empty()) put_text(id_, variable, "coordinates", names);
}

void NewFile::follow_references(const Variable& from, const File* like_file) {
  std::istringstream names(from.text("coordinates") + " " + from.text("grid_mapping"));
  for (std::string name; names >> name;) add_auxiliary(name, like_file, name);
  if (const std::string bounds = from.text("bounds"); !bounds.empty()) add_auxiliary(bounds, like_file, from.name);
}

// What has a dimension of the samples belongs to the inputs. Of the rest, the file that the user has named knows best.
void NewFile::add_auxiliary(const std::string& name, const File* like_file, const std::string& clock) {
  if (names_.contains(name) || name.find('/') != std::string::npos) return;
  const auto find_in = [&](const File* file) -> std::optional<Variable> {
    std::optional<Variable> found = file != nullptr ? file->find(name) : std::nullopt;
    nc_type type = NC_NAT;
    if (!found || nc_inq_vartype(found->group, found->id, &type) != NC_NOERR || type >= NC_STRING) return std::nullopt;
    for (std::size_t axis = 0; axis < found->extents.size(); ++axis) {
      const auto known = dimensions_.find(found->dimensions[axis]);
      const bool is_joined =
          axis == 0 && file != like_file && found->dimensions[0] == first_dimension_ && is_number(type);
      if (known != dimensions_.end() && known->second.second != found->extents[axis] && !is_joined) return std::nullopt;
    }
    return found;
  };
  const std::optional<Variable> of_inputs = find_in(first_input_ ? &*first_input_ : nullptr);
  const std::optional<Variable> of_like = find_in(like_file);
  const bool is_of_inputs =
      of_inputs && (!of_like || std::ranges::find_first_of(of_inputs->dimensions, sample_dimensions_) !=
                                    of_inputs->dimensions.end());
  const std::optional<Variable>& source = is_of_inputs ? of_inputs : of_like;
  if (!source) return;
  names_.insert(name);
  copy_auxiliary(*source, is_of_inputs, clock);
  follow_references(*source, like_file);
}

void NewFile::copy_auxiliary(const Variable& source, bool is_of_inputs, const std::string& clock) {
  const bool is_joined = is_of_inputs && !source.dimensions.empty() &&
                         source.extents[0] != dimensions_.at(first_dimension_).second &&
                         source.dimensions[0] == first_dimension_;
  JoinedCoordinate all;
  for (std::size_t i = 0; is_joined && i < inputs_.size(); ++i) all.add(File(inputs_[i]), source, clock);
  std::vector<std::int64_t> extents = source.extents;
  if (is_joined) extents[0] = dimensions_.at(first_dimension_).second;
  if (is_joined && (!all.is_known || std::ssize(all.values) != checked_product(extents)))
    return warn("the predictions get no ", Quoted{source.name},
                ", since the files give it in units that cannot be converted");
  std::vector<int> ids;
  for (std::size_t axis = 0; axis < extents.size(); ++axis)
    ids.push_back(dimension(source.dimensions[axis], extents[axis]).value_or(-1));
  nc_type type = NC_DOUBLE;
  if (!all.is_converted) check(nc_inq_vartype(source.group, source.id, &type), "read a type");
  int variable = -1;
  check(nc_def_var(id_, source.name.c_str(), type, static_cast<int>(ids.size()), ids.data(), &variable),
        "make a coordinate");
  copy_attributes(source, id_, variable, !all.is_converted);
  if (!is_joined) all.bytes = bytes_of(source);
  if (all.bytes.empty()) return;
  check(all.is_converted ? nc_put_var_double(id_, variable, all.values.data())
                         : nc_put_var(id_, variable, all.bytes.data()),
        "write a coordinate");
}

void NewFile::write(int variable, std::span<const Range> box, std::vector<double> values) const {
  std::ranges::replace_if(values, [](double value) { return std::isnan(value); }, fills_.at(variable));
  const hdf5::Session session;
  const Slab slab(box);
  const int status = nc_put_vara_double(id_, variable, slab.start.data(), slab.count.data(), values.data());
  check(status, status == NC_ERANGE ? "write a prediction that is too large for the type of its variable" : "write it");
}

void NewFile::require_replaceable(const std::filesystem::path& path) const {
  const hdf5::Session session;
  const File old(path);
  int attributes = 0;
  check(nc_inq_natts(old.globals().group, &attributes), "list the attributes");
  if (old.globals().text("source") != own_mark)
    bad_file("it exists, and holds something else than predictions, so it is not replaced; name a new file");
  if (attributes > 1) bad_file("it holds attributes, which would be lost; name a new file");
  for (const Variable& variable : old.variables()) {
    if (!names_.contains(variable.name))
      bad_file("it holds ", Quoted{variable.name}, ", which would be lost; name a new file");
  }
}

}  // namespace neurtran::io::netcdf
