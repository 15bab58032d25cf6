// The dynamic linker binds each call to the first library that has its name. Where that is neurtran's HDF5, it takes
// the calls of a host's NetCDF that was built against another, which then crashes in its first call. No call of
// neurtran's need come before that, so the cause is given as the program starts.
#include <dlfcn.h>
#include <hdf5.h>
#include <link.h>

#include <filesystem>
#include <string>
#include <vector>

#include "base/messages.hpp"

namespace neurtran::io::hdf5 {
namespace {

struct Library {
  std::string path;
  std::string version;  ///< Empty if there is no HDF5.
};

/// The HDF5 that serves a loaded library, or with a null name the program. It is read as data, as a call could crash.
Library hdf5_of(const char* name) {
  void* const handle = ::dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr) return {};
  Library found;
  Dl_info place{};
  if (const void* banner = ::dlsym(handle, "H5_lib_vers_info_g"); banner != nullptr && ::dladdr(banner, &place) != 0) {
    const std::string text = static_cast<const char*>(banner);  // "HDF5 library version: 1.10.8"
    found = {place.dli_fname, text.substr(text.rfind(' ') + 1)};
  }
  ::dlclose(handle);
  return found;
}

bool is_of_our_series(const Library& library) {
  const std::string major = std::to_string(H5_VERS_MAJOR) + ".";
  return library.version.starts_with(H5_VERS_MAJOR > 1 ? major : major + std::to_string(H5_VERS_MINOR) + ".");
}

[[gnu::constructor]] void tell_of_shadowed_library() {
  const Library first = hdf5_of(nullptr);
  if (!is_of_our_series(first)) return;  // If another comes first, `Session` says so.
  std::vector<std::string> names;
  // Opening a library runs its initialisers, and those of the host's must wait for ours.
  const auto collect = [](dl_phdr_info* library, std::size_t /*size*/, void* all) {
    if (std::filesystem::path(library->dlpi_name).filename().string().starts_with("libhdf5"))
      static_cast<std::vector<std::string>*>(all)->emplace_back(library->dlpi_name);
    return 0;
  };
  ::dl_iterate_phdr(collect, &names);
  for (const std::string& name : names) {
    const Library other = hdf5_of(name.c_str());
    if (other.version.empty() || is_of_our_series(other)) continue;
    warn("this program has loaded both HDF5 ", first.version, " from ", first.path,
         ", against which neurtran was built, and HDF5 ", other.version, " from ", other.path,
         ", perhaps through NetCDF, whose calls will crash; build neurtran against the second, with ",
         "cmake -DHDF5_ROOT=ITS_PREFIX in a new build folder");
    return;
  }
}

}  // namespace
}  // namespace neurtran::io::hdf5
