#include "io/hdf5/calls.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <new>
#include <type_traits>
#include <utility>

#include "io/files.hpp"

namespace neurtran::io::hdf5 {
namespace {

static_assert(std::is_same_v<hid_t, std::int64_t>);

std::recursive_mutex library_mutex;
bool lacks_memory = false;  ///< Under that mutex.

using Version = std::array<unsigned, 3>;

constexpr Version built_version{H5_VERS_MAJOR, H5_VERS_MINOR, H5_VERS_RELEASE};

Text text_of_version(const Version& version) { return Text::of(version[0], ".", version[1], ".", version[2]); }

/// The dynamic linker binds each call to the first library that has its name. So a host's own HDF5 takes most of our
/// calls, and leaves those that it lacks to ours, which then hangs or crashes on the other's identifiers.
void require_own_library(const Version& found) {
  const bool is_same_series = found[0] == built_version[0] && (found[0] > 1 || found[1] == built_version[1]);
  if (is_same_series && found >= built_version) return;
  Dl_info library{};
  const bool has_name = ::dladdr(reinterpret_cast<void*>(&H5get_libversion), &library) != 0;
  unsupported("neurtran was built against HDF5 ", text_of_version(built_version), ", but this program has loaded HDF5 ",
              text_of_version(found), has_name ? Text::of(" from ", library.dli_fname) : Text(),
              ", perhaps through NetCDF; build neurtran against that one, with cmake -DHDF5_ROOT=ITS_PREFIX in a new ",
              "build folder, or load an ONNX file, which needs no HDF5");
}

/// The innermost error of HDF5's last call.
struct Failure {
  Failure() {
    const auto keep_deepest = [](unsigned depth, const H5E_error2_t* error, void* self) -> herr_t {
      if (depth > 0) return 0;
      auto& failure = *static_cast<Failure*>(self);
      failure.subsystem = error->maj_num;
      if (error->desc != nullptr) std::string_view(error->desc).copy(failure.reason.data(), failure.reason.size() - 1);
      return 0;
    };
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_deepest, this);
  }

  hid_t subsystem = -1;
  std::array<char, 256> reason{};
};

}  // namespace

struct Session::Handler {
  static herr_t keep_quiet(hid_t /*stack*/, void* /*data*/) { return 0; }

  unsigned is_version_2 = 1;
  H5E_auto2_t print = nullptr;
  void* data = nullptr;
};

Session::Session() : lock_(library_mutex), handler_(std::make_unique<Handler>()) {
  lacks_memory = false;
  std::feholdexcept(&environment_);
  Version version{};
  H5get_libversion(version.data(), &version[1], &version[2]);
  try {
    require_own_library(version);
  } catch (...) {
    std::fesetenv(&environment_);
    throw;
  }
  // A host that has set its handler through HDF5's deprecated interface keeps it throughout.
  H5Eauto_is_v2(H5E_DEFAULT, &handler_->is_version_2);
  if (handler_->is_version_2 == 0) return;
  H5Eget_auto2(H5E_DEFAULT, &handler_->print, &handler_->data);
  H5Eset_auto2(H5E_DEFAULT, Handler::keep_quiet, nullptr);
}

Session::~Session() {
  // NetCDF turns the printing off once, when it starts. The host's own calls of it rely on that.
  Handler now;
  if (handler_->is_version_2 != 0) H5Eget_auto2(H5E_DEFAULT, &now.print, &now.data);
  if (now.print == Handler::keep_quiet) H5Eset_auto2(H5E_DEFAULT, handler_->print, handler_->data);
  std::fesetenv(&environment_);
}

Id::Id(std::int64_t id, std::string_view action) : id_(checked(id, action)) {}

Id::~Id() {
  if (id_ >= 0) H5Idec_ref(id_);
}

void note_lack_of_memory() noexcept { lacks_memory = true; }

void require_no_lack_of_memory() {
  if (std::exchange(lacks_memory, false)) throw std::bad_alloc();
}

void cannot(std::string_view action) {
  const Failure failure;
  H5Eclear2(H5E_DEFAULT);
  require_no_lack_of_memory();
  const std::string_view reason = failure.reason.data();
  if (reason.find("version") == std::string_view::npos) bad_file("cannot ", action, " (HDF5: ", reason, ")");
  bad_file("cannot ", action, " (HDF5: ", reason, "); if a newer HDF5 than ", text_of_version(built_version),
           " wrote it, write it without libver=\"latest\", or build neurtran against that HDF5");
}

bool has_chunk(const Id& dataset, const Coordinates& corner) {
  hsize_t bytes = 0;
  if (H5Dget_chunk_storage_size(dataset, corner.data(), &bytes) >= 0) return bytes > 0;
  // The call also fails for a chunk that is absent. A failure to read the index starts further down.
  if (const Failure failure; failure.subsystem != H5E_DATASET_g) cannot("find a chunk");
  return false;
}

bool has_attribute(hid_t object, const char* name) {
  return checked(H5Aexists(object, name), "list the attributes") > 0;
}

Id property_list(hid_t kind) { return {H5Pcreate(kind), "make a property list"}; }

hid_t native_type(DataType type) {
  if (type == DataType::int64) return H5T_NATIVE_INT64;
  if (type == DataType::uint8) return H5T_NATIVE_UINT8;
  return type == DataType::float32 ? H5T_NATIVE_FLOAT : H5T_NATIVE_DOUBLE;
}

H5FD_file_image_callbacks_t borrowing(void* owner) {
  H5FD_file_image_callbacks_t memory{};
  memory.udata = owner;
  memory.image_free = [](void* /*old*/, H5FD_file_image_op_t /*op*/, void* /*image*/) -> herr_t { return 0; };
  memory.udata_copy = [](void* image) { return image; };
  memory.udata_free = [](void* /*image*/) -> herr_t { return 0; };
  return memory;
}

Id reading_access() {
  Id access = property_list(H5P_FILE_ACCESS);
  // With the default driver, HDF5 refuses these settings for a file that the host has open with its own.
  checked(H5Pset_fapl_stdio(access), "set a property");
  // Locks fail on NFS and Lustre, and a file that is replaced by renaming needs none.
#if H5_VERSION_GE(1, 12, 1) || (H5_VERSION_GE(1, 10, 7) && H5_VERS_MINOR == 10)
  checked(H5Pset_file_locking(access, false, true), "set a property");
#endif
  return access;
}

Id open_for_reading(const std::filesystem::path& path, const Id& access) {
  return {H5Fopen(path.c_str(), H5F_ACC_RDONLY, access), "open it; it may be truncated or damaged"};
}

Extents extents_of(const Id& space) {
  std::array<hsize_t, H5S_MAX_RANK> dims{};
  const int rank = checked(H5Sget_simple_extent_dims(space, dims.data(), nullptr), "read a shape");
  const std::vector<std::int64_t> extents(dims.begin(), dims.begin() + rank);
  return fixed_extents(shape_of(extents));
}

Id space_of(std::span<const std::int64_t> extents) {
  const std::vector<hsize_t> dims(extents.begin(), extents.end());
  return {dims.empty() ? H5Screate(H5S_SCALAR) : H5Screate_simple(static_cast<int>(dims.size()), dims.data(), nullptr),
          "make a shape"};
}

std::size_t element_count(const Id& attribute) {
  const Id space(H5Aget_space(attribute), "read a shape");
  return static_cast<std::size_t>(checked(H5Sget_simple_extent_npoints(space), "read a shape"));
}

std::vector<std::string> read_strings(const Id& attribute, const Id& stored, std::size_t count) {
  std::vector<std::string> texts;
  if (checked(H5Tis_variable_str(stored), "read a type") > 0) {
    std::vector<char*> starts(count);
    std::vector<std::unique_ptr<char, herr_t (*)(void*)>> owners;
    owners.reserve(count);
    checked(H5Aread(attribute, stored, static_cast<void*>(starts.data())), "read it");
    for (char* letters : starts) owners.emplace_back(letters, H5free_memory);
    for (const char* letters : starts) texts.emplace_back(letters == nullptr ? "" : letters);
    return texts;
  }
  const std::size_t size = H5Tget_size(stored);
  std::string all(count * size, '\0');
  checked(H5Aread(attribute, stored, all.data()), "read it");
  for (std::size_t i = 0; i < count; ++i) {
    std::string& text = texts.emplace_back(all, i * size, size);
    text.erase(std::min(text.size(), text.find('\0')));
    if (H5Tget_strpad(stored) == H5T_STR_SPACEPAD) text.erase(text.find_last_not_of(' ') + 1);
  }
  return texts;
}

}  // namespace neurtran::io::hdf5
