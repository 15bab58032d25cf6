#include "io/netcdf/netcdf.hpp"

#include <netcdf.h>
#include <netcdf_mem.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <new>

#include "io/files.hpp"

namespace neurtran::io::netcdf {
namespace {

using Name = std::array<char, NC_MAX_NAME + 1>;

void check(int status, std::string_view action) {
  if (status == NC_ENOMEM) throw std::bad_alloc();
  if (status == EPERM) bad_file("cannot ", action, ": the file is truncated");  // It has read past the last byte.
  if (status != NC_NOERR) bad_file("cannot ", action, " (", nc_strerror(status), ")");
}

/// For the calls that give a count, and then as many identifiers.
template <class Inquire>
std::vector<int> ids_from(const Inquire& inquire) {
  int count = 0;
  check(inquire(&count, nullptr), "list its contents");
  std::vector<int> ids(static_cast<std::size_t>(count));
  check(inquire(&count, ids.data()), "list its contents");
  return ids;
}

std::vector<int> dimensions_of(int group, int variable) {
  return ids_from(
      [&](int* count, int* ids) { return nc_inq_var(group, variable, nullptr, nullptr, count, ids, nullptr); });
}

void add_variables(int group, const std::string& prefix, std::vector<Variable>& variables) {
  Name name{};
  for (const int id : ids_from([&](int* count, int* ids) { return nc_inq_varids(group, count, ids); })) {
    check(nc_inq_varname(group, id, name.data()), "read a name");
    Variable& variable = variables.emplace_back(Variable{prefix + name.data(), {}, group, id});
    for (const int dimension : dimensions_of(group, id)) {
      check(nc_inq_dimname(group, dimension, name.data()), "read a name");
      variable.dimensions.emplace_back(name.data());
    }
  }
  for (const int inner : ids_from([&](int* count, int* ids) { return nc_inq_grps(group, count, ids); })) {
    check(nc_inq_grpname(inner, name.data()), "read a name");
    add_variables(inner, prefix + name.data() + "/", variables);
  }
}

bool is_number(nc_type type) { return type >= NC_BYTE && type <= NC_UINT64 && type != NC_CHAR; }

/// It is empty if the variable has no such attribute of numbers.
std::vector<double> numbers_of(const Variable& variable, const char* attribute) {
  nc_type type = NC_NAT;
  std::size_t count = 0;
  if (nc_inq_att(variable.group, variable.id, attribute, &type, &count) != NC_NOERR || !is_number(type)) return {};
  std::vector<double> numbers(count);
  check(nc_get_att_double(variable.group, variable.id, attribute, numbers.data()), "read an attribute");
  return numbers;
}

/// The stored numbers that stand for a missing value.
std::vector<double> markers_of(const Variable& variable, nc_type type) {
  std::vector<double> markers = numbers_of(variable, "_FillValue");
  if (markers.empty() && (type == NC_FLOAT || type == NC_DOUBLE)) markers = {NC_FILL_FLOAT, NC_FILL_DOUBLE};
  if (markers.empty() && (type == NC_SHORT || type == NC_INT))
    markers = {type == NC_SHORT ? 1.0 * NC_FILL_SHORT : NC_FILL_INT};
  std::ranges::copy(numbers_of(variable, "missing_value"), std::back_inserter(markers));
  return markers;
}

}  // namespace

// The library reads a classic header in blocks, which may reach past the end of a small file. So zeros follow that.
File::File(const std::filesystem::path& path) {
  constexpr std::int64_t block = 4096;
  InputFile file(path);
  size_ = file.size();
  if (size_ > max_file_bytes)
    unsupported("a NetCDF file can have at most ", max_file_bytes, " bytes, but it has ", size_);
  is_classic_ = file.read(0, 3) == "CDF";
  bytes_.resize(static_cast<std::size_t>(size_ + (is_classic_ ? block + std::min(size_, 256 * block) : 0)));
  file.read(0, size_, bytes_.data());
  check(nc_open_mem("neurtran.nc", NC_NOWRITE, bytes_.size(), bytes_.data(), &id_), "open it");
}

// A variable reaches past the end of the file if its last element changes with the bytes that follow that.
bool File::is_cut_short(const Variable& variable, std::span<const std::int64_t> extents) {
  std::array<std::size_t, max_rank> last{};
  std::ranges::transform(extents, last.begin(),
                         [](std::int64_t extent) { return static_cast<std::size_t>(extent - 1); });
  const auto element_before = [&](char filler) {
    std::uint64_t bits = 0;
    std::fill(bytes_.begin() + size_, bytes_.end(), filler);
    check(nc_get_var1(variable.group, variable.id, last.data(), &bits), "read it");
    return bits;
  };
  return element_before('\1') != element_before('\0');
}

File::~File() { nc_close(id_); }

std::vector<Variable> File::variables() const {
  std::vector<Variable> variables;
  add_variables(id_, "", variables);
  return variables;
}

Array File::read(const Variable& variable) {
  nc_type type = NC_NAT;
  check(nc_inq_vartype(variable.group, variable.id, &type), "read its type");
  if (!is_number(type)) bad_file("it must hold numbers");
  if (nc_inq_attid(variable.group, variable.id, "_Unsigned", nullptr) == NC_NOERR)
    unsupported("it has the attribute _Unsigned; store it as reals, or in one of NetCDF-4's unsigned types");
  std::vector<std::int64_t> extents;
  for (const int dimension : dimensions_of(variable.group, variable.id)) {
    std::size_t length = 0;
    check(nc_inq_dimlen(variable.group, dimension, &length), "read its shape");
    extents.push_back(static_cast<std::int64_t>(length));
  }
  const auto count = static_cast<std::size_t>(checked_product(span_of(fixed_extents(shape_of(extents)))));
  require_backed(count, static_cast<std::uint64_t>(size_), size_, !is_classic_);
  if (is_classic_ && count > 0 && is_cut_short(variable, extents)) check(EPERM, "read it");

  Array array(DataType::float64, extents);
  const std::span values(static_cast<double*>(array.view().mutable_data()), count);
  if (count > 0) check(nc_get_var_double(variable.group, variable.id, values.data()), "read it");
  const std::vector<double> markers = markers_of(variable, type);
  if (const auto gap = std::ranges::find_first_of(values, markers); gap != values.end())
    bad_file("its element ", Position{gap - values.begin()}, " is missing, or was never written");
  const std::vector<double> scale = numbers_of(variable, "scale_factor");
  const std::vector<double> offset = numbers_of(variable, "add_offset");
  if (scale.size() > 1 || offset.size() > 1) bad_file("its scale_factor and its add_offset must be single numbers");
  for (double& value : values) {
    if (!scale.empty()) value *= scale[0];
    if (!offset.empty()) value += offset[0];
  }
  return array;
}

}  // namespace neurtran::io::netcdf
