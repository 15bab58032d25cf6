#include "io/files.hpp"

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

namespace neurtran::io {

namespace fs = std::filesystem;

void fail_with_errno(std::string_view action) {
  const int code = errno;
  bad_file("cannot ", action, ": ", std::generic_category().message(code));
}

InputFile::InputFile(const fs::path& path) {
  std::error_code error;
  size_ = static_cast<std::int64_t>(fs::file_size(path, error));  // Refuses folders, pipes and devices too.
  if (error) bad_file("cannot open it: ", error.message());
  stream_.open(path, std::ios::binary);
  if (!stream_) fail_with_errno("open it");
}

void InputFile::require(std::int64_t offset, std::int64_t count) const {
  if (offset < 0 || count < 0 || offset > size_ || count > size_ - offset) {
    bad_file("it is truncated: ", count, " bytes should start at byte ", offset, ", but it has only ", size_);
  }
}

void InputFile::read(std::int64_t offset, std::int64_t count, void* to) {
  require(offset, count);
  if (!stream_.seekg(offset).read(static_cast<char*>(to), count)) fail_with_errno("read it");
}

std::string InputFile::read(std::int64_t offset, std::int64_t count) {
  require(offset, count);
  std::string bytes(static_cast<std::size_t>(count), '\0');
  read(offset, count, bytes.data());
  return bytes;
}

void require_backed(std::uint64_t claimed, std::uint64_t stored, std::int64_t file_size, bool is_compressed) {
  constexpr std::uint64_t max_expansion = 1100;  // Deflate reaches 1032.
  if (std::cmp_greater(stored, file_size))
    bad_file("it claims ", stored, " bytes, but the whole file has only ", file_size);
  if (claimed / (is_compressed ? max_expansion : 1) > stored)
    bad_file("it claims ", claimed, " bytes, but the file holds only ", stored, " for it");
}

fs::path file_beside(const fs::path& owner, const fs::path& name) {
  std::error_code error;
  const fs::path here = fs::canonical(fs::absolute(owner, error).parent_path(), error);
  const fs::path behind = fs::canonical(owner, error).parent_path();
  fs::path path = fs::weakly_canonical((fs::exists(here / name, error) ? here : behind) / name, error);
  const auto lies_in = [&](const fs::path& folder) {
    return !folder.empty() && std::ranges::mismatch(folder, path).in1 == folder.end();
  };
  if (!lies_in(here) && !lies_in(behind)) bad_file("it lies outside the model's folder");
  return path;
}

}  // namespace neurtran::io
