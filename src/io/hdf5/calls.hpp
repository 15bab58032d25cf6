// What the files that call HDF5's C API share. All of it needs a `Session`.
#pragma once

#include <hdf5.h>

#include <array>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/hdf5/hdf5.hpp"

namespace neurtran::io::hdf5 {

using Coordinates = std::array<hsize_t, H5S_MAX_RANK>;

/// HDF5 first tries to open the name of a file in memory, so it must be one that no file can have.
inline constexpr const char* impossible_name = "/dev/null/neurtran";

/// For a callback, through which no exception may pass.
void note_lack_of_memory() noexcept;

/// Throws if a callback has noted that.
void require_no_lack_of_memory();

/// Fails with `action`, and with the reason that HDF5 gives for its last failure.
[[noreturn]] void cannot(std::string_view action);

template <class Result>
Result checked(Result result, std::string_view action) {
  if (result < 0) cannot(action);
  return result;
}

/// For HDF5's calls that give the length of a name, and then the name.
template <class Get>
std::string name_from(const Get& get) {
  std::string name(static_cast<std::size_t>(checked(get(nullptr, 0), "read a name")), '\0');
  checked(get(name.data(), name.size() + 1), "read a name");
  return name;
}

/// Serves HDF5's iterations over links and over attributes.
template <class Info>
herr_t collect_name(hid_t /*owner*/, const char* name, const Info* /*info*/, void* names) noexcept {
  try {
    static_cast<std::vector<std::string>*>(names)->emplace_back(name);
    return 0;
  } catch (...) {
    note_lack_of_memory();
    return -1;
  }
}

Id property_list(hid_t kind);

/// For float32, float64, int64 and uint8.
hid_t native_type(DataType type);

/// Callbacks for a file in memory that HDF5 must not free.
H5FD_file_image_callbacks_t borrowing(void* owner);

/// Settings under which a file opens without locks, even if the host has it open.
Id reading_access();
Id open_for_reading(const std::filesystem::path& path, const Id& access);

Extents extents_of(const Id& space);
Id space_of(std::span<const std::int64_t> extents);

/// Whether the chunk that starts at `corner` was written.
bool has_chunk(const Id& dataset, const Coordinates& corner);

bool has_attribute(hid_t object, const char* name);

std::size_t element_count(const Id& attribute);

/// The `count` texts of an attribute of the type `stored`.
std::vector<std::string> read_strings(const Id& attribute, const Id& stored, std::size_t count);

}  // namespace neurtran::io::hdf5
