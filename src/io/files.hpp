#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <functional>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "io/file_image.hpp"

namespace neurtran::io {

template <class... Parts>
[[noreturn]] void bad_file(const Parts&... parts) {
  fail(Status::file_error, parts...);
}

/// The message is "cannot `action`", with the system's reason.
[[noreturn]] void fail_with_errno(std::string_view action);

/// A regular file, open for reading.
class InputFile {
 public:
  explicit InputFile(const std::filesystem::path& path);

  [[nodiscard]] std::int64_t size() const { return size_; }

  /// Fails, before it allocates, if the file is too short.
  std::string read(std::int64_t offset, std::int64_t count);
  void require(std::int64_t offset, std::int64_t count) const;
  void read(std::int64_t offset, std::int64_t count, void* to);

 private:
  std::ifstream stream_;
  std::int64_t size_;
};

/// Refuses data of `claimed` bytes that the `stored` ones cannot expand to, or whose file is too short for those.
void require_backed(std::uint64_t claimed, std::uint64_t stored, std::int64_t file_size, bool is_compressed);

/// The file that `owner` calls `name`. It must lie in or below the folder of `owner` or, if that is a link, of the
/// file behind it.
std::filesystem::path file_beside(const std::filesystem::path& owner, const std::filesystem::path& name);

/// Whether `path` is written to and not replaced: a terminal, a pipe, a device such as /dev/null, an open descriptor
/// such as /dev/stdout, or the file that this process's standard output or error goes to.
bool is_stream(const std::filesystem::path& path);

/// Replaces the file at `path`, or the one that it links to. Whenever the process or the machine stops, the file is
/// either the old one or the new one, whole. It removes what killed writers of the same file have left beside it.
/// A stream gets `contents` after what it has already.
void write_atomically(const std::filesystem::path& path, const FileImage& contents);
void write_atomically(const std::filesystem::path& path, std::string_view contents);

/// The same for a library that writes a file by its name. `write` gets that of an empty one. It refuses a stream.
void write_atomically_by(const std::filesystem::path& path,
                         const std::function<void(const std::filesystem::path&)>& write);

}  // namespace neurtran::io
