#include "io/netcdf/netcdf.hpp"

#include <fcntl.h>
#include <netcdf.h>
#include <netcdf_mem.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <memory>
#include <new>
#include <utility>

#include "io/files.hpp"
#include "io/hdf5/hdf5.hpp"
#include "io/netcdf/calls.hpp"

namespace neurtran::io::netcdf {
namespace {

constexpr std::size_t max_chunk_cache_bytes = std::size_t{16} << 20U;

Variable variable_at(int group, int id, const std::string& prefix) {
  Name name{};
  check(nc_inq_varname(group, id, name.data()), "read a name");
  Variable variable{prefix + name.data(), {}, {}, group, id};
  for (const int dimension : dimensions_of(group, id)) {
    std::size_t length = 0;
    check(nc_inq_dim(group, dimension, name.data(), &length), "read a dimension");
    variable.dimensions.emplace_back(name.data());
    variable.extents.push_back(static_cast<std::int64_t>(length));
  }
  return variable;
}

void add_variables(int group, const std::string& prefix, std::vector<Variable>& variables) {
  for (const int id : ids_from([&](int* count, int* ids) { return nc_inq_varids(group, count, ids); }))
    variables.push_back(variable_at(group, id, prefix));
  for (const int inner : ids_from([&](int* count, int* ids) { return nc_inq_grps(group, count, ids); })) {
    Name name{};
    check(nc_inq_grpname(inner, name.data()), "read a name");
    add_variables(inner, prefix + name.data() + "/", variables);
  }
}

/// An enumeration counts as its integers.
NumberType number_type(int group, nc_type type) {
  int kind = 0;
  nc_type base = NC_NAT;
  if (type > NC_MAX_ATOMIC_TYPE)
    check(nc_inq_user_type(group, type, nullptr, nullptr, &base, nullptr, &kind), "read a type");
  if (kind == NC_ENUM) type = base;
  if (!is_number(type)) {
    const char* other = kind == NC_COMPOUND ? "records of a compound type" : "neither integers nor reals";
    bad_file("it must hold numbers, but holds ", type == NC_CHAR || type == NC_STRING ? "text" : other);
  }
  std::size_t bytes = 0;
  check(nc_inq_type(group, type, nullptr, &bytes), "read a type");
  return {type == NC_FLOAT || type == NC_DOUBLE, type <= NC_DOUBLE || type == NC_INT64, 8 * static_cast<int>(bytes)};
}

template <class Number>
std::vector<Exact> numbers_by(int (*get)(int, int, const char*, Number*), const Variable& owner, const char* name,
                              std::size_t count) {
  std::vector<Number> numbers(count);
  if (count > 0) check(get(owner.group, owner.id, name, numbers.data()), "read it");
  return {numbers.begin(), numbers.end()};
}

/// The file, with so many more bytes behind it, which may be changed.
class Mapping {
 public:
  Mapping(const std::filesystem::path& path, std::size_t size, std::size_t more)
      : bytes(static_cast<char*>(
                  ::mmap(nullptr, size + more, access, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)),
              size + more) {
    if (bytes.data() == MAP_FAILED) fail_with_errno("map it");
    const int file = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
    const bool is_mapped =
        ::mmap(bytes.data(), size, access, MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, file, 0) != MAP_FAILED;
    const int reason = errno;
    ::close(file);
    if (is_mapped) return;
    ::munmap(bytes.data(), bytes.size());
    errno = reason;
    fail_with_errno("map it");
  }
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() { ::munmap(bytes.data(), bytes.size()); }

  std::span<char> bytes;

 private:
  static constexpr int access = PROT_READ | PROT_WRITE;
};

// The library notices the end of a file only in memory. It reads a header in blocks, which may reach past the end of a
// small file, so zeros follow that. The file is short if its last element changes with those.
void require_last_element(const std::filesystem::path& path, std::int64_t size) {
  constexpr std::int64_t block = 4096;
  const Mapping file(path, static_cast<std::size_t>(size),
                     static_cast<std::size_t>(block + std::min(size, 256 * block)));
  int id = -1;
  check(nc_open_mem("neurtran.nc", NC_NOWRITE, file.bytes.size(), file.bytes.data(), &id), "open it");
  const std::unique_ptr<int, void (*)(int*)> closer(
      &id, [](int* open) { nc_close(*open); });  // NOLINT(readability-non-const-parameter)
  std::vector<Variable> variables;
  add_variables(id, "", variables);
  std::erase_if(variables, [](const Variable& one) { return std::ranges::count(one.extents, 0) > 0; });
  int records = -1;
  check(nc_inq_unlimdim(id, &records), "read a dimension");
  std::ranges::stable_partition(
      variables, [&](const Variable& one) { return std::ranges::count(dimensions_of(id, one.id), records) == 0; });
  if (variables.empty()) return;
  std::vector<std::size_t> last;
  for (const std::int64_t extent : variables.back().extents) last.push_back(static_cast<std::size_t>(extent - 1));
  const auto element_before = [&](char filler) {
    std::uint64_t bits = 0;
    std::ranges::fill(file.bytes.subspan(static_cast<std::size_t>(size)), filler);
    check(nc_get_var1(id, variables.back().id, last.data(), &bits), "read it");
    return bits;
  };
  if (element_before('\1') != element_before('\0')) check(EPERM, "read it");
}

}  // namespace

void check(int status, std::string_view action) {
  if (status == NC_ENOMEM) throw std::bad_alloc();
  if (status == EPERM) bad_file("cannot ", action, ": the file is truncated");  // It has read past the last byte.
  if (status != NC_NOERR) bad_file("cannot ", action, " (", nc_strerror(status), ")");
}

std::vector<int> dimensions_of(int group, int variable) {
  return ids_from(
      [&](int* count, int* ids) { return nc_inq_var(group, variable, nullptr, nullptr, count, ids, nullptr); });
}

Slab::Slab(std::span<const Range> box) {
  for (const Range range : box) {
    start.push_back(static_cast<std::size_t>(range.begin));
    count.push_back(static_cast<std::size_t>(range.size()));
  }
}

std::string plain_path(const std::filesystem::path& path) {
  std::error_code error;
  const std::filesystem::path found = std::filesystem::canonical(path, error);
  if (error) bad_file("cannot open it: ", error.message());
  return found;
}

NumberType Variable::type() const {
  const hdf5::Session session;
  nc_type stored = NC_NAT;
  check(nc_inq_vartype(group, id, &stored), "read its type");
  return number_type(group, stored);
}

// With room for the chunks of one entry of the first axis, reads that follow each other unpack none of them twice.
Extents Variable::chunk() const {
  const hdf5::Session session;
  int storage = NC_CONTIGUOUS;
  std::vector<std::size_t> sizes(extents.size());
  check(nc_inq_var_chunking(group, id, &storage, sizes.data()), "read its chunks");
  Extents found(extents.size(), 1);
  if (storage != NC_CHUNKED) return found;
  std::int64_t bytes = type().bits / 8;
  for (std::size_t axis = 0; axis < found.size(); ++axis) {
    found[axis] = std::max<std::int64_t>(1, static_cast<std::int64_t>(sizes[axis]));
    bytes = checked_product(bytes, round_up(axis == 0 ? 1 : extents[axis], found[axis]));
  }
  // For a new cache, version 4.9.0 opens the variable again by its name, which may lead it to a dimension instead.
  if (int namesake = -1; nc_inq_dimid(group, name.substr(name.rfind('/') + 1).c_str(), &namesake) == NC_NOERR)
    return found;
  constexpr std::size_t slots = 1009;
  check(nc_set_var_chunk_cache(group, id, std::min(static_cast<std::size_t>(bytes), max_chunk_cache_bytes), slots, 1),
        "set its cache");
  return found;
}

bool Variable::is_prefilled() const {
  const hdf5::Session session;
  int has_no_fill = 0;
  check(nc_inq_var_fill(group, id, &has_no_fill, nullptr), "read its fill value");
  return has_no_fill == 0;
}

bool Variable::has_inner_unlimited_dimension() const {
  const hdf5::Session session;
  const std::vector<int> own = dimensions_of(group, id);
  for (int at = group, status = NC_NOERR; status == NC_NOERR; status = nc_inq_grp_parent(at, &at)) {
    for (const int unlimited : ids_from([&](int* count, int* ids) { return nc_inq_unlimdims(at, count, ids); })) {
      if (!own.empty() && std::count(own.begin() + 1, own.end(), unlimited) > 0) return true;
    }
  }
  return false;
}

std::optional<StoredAttribute> Variable::attribute(const char* called) const {
  const hdf5::Session session;
  nc_type stored = NC_NAT;
  std::size_t count = 0;
  const int status = nc_inq_att(group, id, called, &stored, &count);
  if (status == NC_ENOTATT) return std::nullopt;
  check(status, "read it");
  StoredAttribute found;
  if (stored == NC_CHAR) {
    std::string& text = found.text.emplace(count, '\0');
    check(nc_get_att_text(group, id, called, text.data()), "read it");
    text.erase(std::min(count, text.find('\0')));
  } else if (stored == NC_STRING) {
    std::vector<char*> texts(count);
    check(nc_get_att_string(group, id, called, texts.data()), "read it");
    const auto release = [&](char** all) { nc_free_string(count, all); };
    const std::unique_ptr<char*, decltype(release)> owner(texts.data(), release);
    std::string& all = found.text.emplace();
    for (const char* const text : texts) all.append(all.empty() ? "" : " ").append(text == nullptr ? "" : text);
  } else if (found.type = number_type(group, stored); is_number(stored)) {
    found.values = found.type.is_real     ? numbers_by(nc_get_att_double, *this, called, count)
                   : found.type.is_signed ? numbers_by(nc_get_att_longlong, *this, called, count)
                                          : numbers_by(nc_get_att_ulonglong, *this, called, count);
  } else {  // The library converts no enumeration.
    const auto width = static_cast<std::size_t>(found.type.bits / 8);
    std::string bytes(count * width, '\0');
    check(nc_get_att(group, id, called, bytes.data()), "read it");
    for (std::size_t at = 0; at < bytes.size(); at += width) {
      std::uint64_t bits = 0;
      bytes.copy(reinterpret_cast<char*>(&bits), width, at);
      const bool is_negative = found.type.is_signed && bits >> (8 * width - 1) != 0;
      found.values.push_back(static_cast<Exact>(bits) - (is_negative ? std::ldexp(Exact{1}, found.type.bits) : 0));
    }
  }
  return found;
}

std::string Variable::text(const char* called) const {
  const std::optional<StoredAttribute> found = attribute(called);
  return found ? found->text.value_or("") : "";
}

void Variable::read(std::span<const Range> box, void* to) const {
  const hdf5::Session session;
  const Slab slab(box);
  const int status = nc_get_vara(group, id, slab.start.data(), slab.count.data(), to);
  if (status != NC_NOERR && std::string_view(nc_strerror(status)).find("ilter") != std::string_view::npos)
    unsupported(
        "it needs a filter that is not installed; set HDF5_PLUGIN_PATH to the folder of its plug-in, or write the data "
        "with gzip");
  check(status, "read it");
}

std::vector<double> Variable::numbers() const {
  const hdf5::Session session;
  std::vector<double> all(static_cast<std::size_t>(checked_product(extents)));
  if (!all.empty()) check(nc_get_var_double(group, id, all.data()), "read a coordinate");
  return all;
}

File::File(const std::filesystem::path& path) : path_(plain_path(path)) {
  InputFile file(path_);
  size_ = file.size();
  is_classic_ = file.read(0, 3) == "CDF";
  const hdf5::Session session;
  if (is_classic_) require_last_element(path_, size_);
  const int status = nc_open(path_.c_str(), NC_NOWRITE, &id_);
  check(status, status == NC_EHDFERR ? "open it; it may be damaged, or locked by a program that is still writing it"
                                     : "open it");
}

// A session fails only where the one in the constructor has.
File::~File() {  // NOLINT(bugprone-exception-escape)
  const hdf5::Session session;
  nc_close(id_);
}

std::vector<Variable> File::variables() const {
  const hdf5::Session session;
  std::vector<Variable> variables;
  add_variables(id_, "", variables);
  return variables;
}

std::optional<Variable> File::find(std::string_view name) const {
  const hdf5::Session session;
  int group = id_;
  std::string prefix;
  for (std::size_t slash = name.find('/'); slash != std::string_view::npos; slash = name.find('/')) {
    const std::string step(name.substr(0, slash));
    name.remove_prefix(slash + 1);
    if (step.empty() || step == ".") continue;
    if (nc_inq_grp_ncid(group, step.c_str(), &group) != NC_NOERR) return std::nullopt;
    prefix += step + "/";
  }
  int id = -1;
  if (nc_inq_varid(group, std::string(name).c_str(), &id) != NC_NOERR) return std::nullopt;
  return variable_at(group, id, prefix);
}

std::optional<std::int64_t> File::length_of(const std::string& dimension) const {
  const hdf5::Session session;
  int id = -1;
  std::size_t length = 0;
  if (nc_inq_dimid(id_, dimension.c_str(), &id) != NC_NOERR) return std::nullopt;
  check(nc_inq_dimlen(id_, id, &length), "read a dimension");
  return static_cast<std::int64_t>(length);
}

Variable File::globals() const { return {"", {}, {}, id_, NC_GLOBAL}; }

std::optional<Variable> File::coordinate(const Variable& user, const std::string& dimension) {
  const hdf5::Session session;
  for (int group = user.group, status = NC_NOERR; status == NC_NOERR; status = nc_inq_grp_parent(group, &group)) {
    int id = -1;
    nc_type type = NC_NAT;
    if (nc_inq_varid(group, dimension.c_str(), &id) != NC_NOERR) continue;
    check(nc_inq_vartype(group, id, &type), "read a type");
    Variable found = variable_at(group, id, "");
    if (is_number(type) && found.dimensions == std::vector{dimension}) return found;
  }
  return std::nullopt;
}

void File::require_whole() const {
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(path_, error);
  if (!error && std::cmp_less(size, size_)) bad_file("the file has become shorter since it was opened");
}

}  // namespace neurtran::io::netcdf
