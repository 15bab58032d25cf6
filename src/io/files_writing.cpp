// Replacing files atomically, and writing to streams.
#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <functional>
#include <memory>
#include <optional>
#include <random>
#include <system_error>
#include <utility>

#include "io/files.hpp"

namespace neurtran::io {
namespace {

namespace fs = std::filesystem;

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { close(); }

  [[nodiscard]] int number() const { return number_; }
  bool close() { return number_ < 0 || ::close(std::exchange(number_, -1)) == 0; }

 private:
  int number_;
};

void write_all(int descriptor, const FileImage& contents) {
  for (std::string_view piece : contents.pieces()) {
    while (!piece.empty()) {
      const ssize_t written = ::write(descriptor, piece.data(), piece.size());
      if (written < 0 && errno != EINTR) fail_with_errno("write it");
      if (written > 0) piece.remove_prefix(static_cast<std::size_t>(written));
    }
  }
}

// GCC's `directory_iterator` ends the process if the memory runs out.
void remove_leftovers(const fs::path& folder, std::string_view stem) {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(::opendir(folder.c_str()), ::closedir);
  if (!listing) return;
  while (const dirent* entry = ::readdir(listing.get())) {  // NOLINT(concurrency-mt-unsafe): the listing is our own.
    const std::string_view name = entry->d_name;
    if (name.starts_with(stem) && name.ends_with(".tmp")) ::unlinkat(::dirfd(listing.get()), entry->d_name, 0);
  }
}

using Writer = std::function<void(int descriptor, const fs::path& name)>;

/// Writes a new file, whose name starts with `stem`, and renames it. Gives false if somebody has removed it meanwhile.
bool replace(const fs::path& target, std::string_view stem, const mode_t* mode, const Writer& write) {
  std::random_device random;
  const fs::path temporary = target.parent_path() / Text::of(stem, random(), "-", random(), ".tmp").str();
  Descriptor file(::open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (file.number() < 0) fail_with_errno("create a file in its folder");
  try {
    if (mode != nullptr) ::fchmod(file.number(), *mode & 0777U);
    write(file.number(), temporary);
    if (::fsync(file.number()) != 0 || !file.close()) fail_with_errno("write it");
    if (::rename(temporary.c_str(), target.c_str()) != 0) fail_with_errno("move the new file into place");
  } catch (...) {
    if (::unlink(temporary.c_str()) != 0 && errno == ENOENT) return false;
    throw;
  }
  return true;
}

/// What a path leads to.
struct Destination {
  fs::path path;
  std::optional<struct stat> status;  ///< It has one if it exists.
  std::optional<int> descriptor;      ///< This process has it open there, and its writes must share that offset.
  bool is_stream = false;
};

/// Follows the links, but not those of /proc/PID/fd, behind which /dev/stdout and /dev/fd lie.
Destination destination_of(const fs::path& path) {
  constexpr int most_links = 40;
  std::error_code error;
  Destination found{fs::absolute(path, error)};
  for (int links = 0; !error && found.path.has_filename(); ++links) {
    const fs::path folder = fs::weakly_canonical(found.path.parent_path(), error);
    found.path = folder / found.path.filename();
    std::error_code absent;
    if (error || !fs::is_symlink(found.path, absent)) break;
    if (folder.native().starts_with("/proc/") && folder.filename() == "fd") {
      found.is_stream = true;
      const std::string name = found.path.filename();
      if (fs::equivalent(folder, "/proc/self/fd", absent))
        std::from_chars(name.data(), name.data() + name.size(), found.descriptor.emplace());
      return found;
    }
    found.path = folder / fs::read_symlink(found.path, error);
    if (links == most_links) error = std::make_error_code(std::errc::too_many_symbolic_link_levels);
  }
  if (error || !found.path.has_filename())
    bad_file("it is not the name of a file", error ? ": " + error.message() : "");
  struct stat status{};
  if (::stat(found.path.c_str(), &status) != 0) return found;
  found.status = status;
  for (const int number : {STDOUT_FILENO, STDERR_FILENO}) {
    struct stat open{};
    if (::fstat(number, &open) == 0 && open.st_dev == status.st_dev && open.st_ino == status.st_ino &&
        (::fcntl(number, F_GETFL) & O_ACCMODE) != O_RDONLY)
      found.descriptor = number;
  }
  found.is_stream = found.descriptor || S_ISCHR(status.st_mode) || S_ISFIFO(status.st_mode);
  return found;
}

void write_to_stream(const Destination& stream, const FileImage& contents) {
  if (stream.descriptor) return write_all(*stream.descriptor, contents);
  Descriptor opened(::open(stream.path.c_str(), O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC));
  if (opened.number() < 0) fail_with_errno("open it");
  write_all(opened.number(), contents);
  if (!opened.close()) fail_with_errno("write it");
}

bool has_been_replaced(const Destination& before) {
  struct stat now{};
  if (::stat(before.path.c_str(), &now) != 0) return false;
  return !before.status || now.st_ino != before.status->st_ino || now.st_mtime != before.status->st_mtime;
}

void replace_whole(const Destination& target, const Writer& write) {
  if (target.status && !S_ISREG(target.status->st_mode)) bad_file("it exists, and is not a regular file");
  if (target.status && ::access(target.path.c_str(), W_OK) != 0) fail_with_errno("replace it");

  // Killed writers leave their files behind. Without locks, one that is still at work looks the same, so a writer that
  // loses its file starts again. If other writers keep doing that to it, theirs count as the later saves.
  constexpr int patient_tries = 8;
  constexpr int most_tries = 1000;
  const std::string stem = Text::of(".neurtran-", std::hash<std::string>()(target.path.filename()), "-").str();
  remove_leftovers(target.path.parent_path(), stem);
  for (int tries = 1; !replace(target.path, stem, target.status ? &target.status->st_mode : nullptr, write); ++tries) {
    if (tries >= patient_tries && has_been_replaced(target)) return;
    if (tries == most_tries) bad_file("the new file was removed while it was being written");
  }
  // The new file is in place, and some file systems cannot sync a folder, so a failure here is no error.
  const Descriptor folder(::open(target.path.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder.number() >= 0) ::fsync(folder.number());
}

}  // namespace

bool is_stream(const fs::path& path) { return destination_of(path).is_stream; }

void write_atomically(const fs::path& path, const FileImage& contents) {
  const Destination target = destination_of(path);
  if (target.is_stream) return write_to_stream(target, contents);
  replace_whole(target, [&](int descriptor, const fs::path& /*name*/) { write_all(descriptor, contents); });
}

void write_atomically_by(const fs::path& path, const std::function<void(const fs::path&)>& write) {
  const Destination target = destination_of(path);
  if (target.is_stream) bad_file("it must be a regular file, and is a stream");
  replace_whole(target, [&](int /*descriptor*/, const fs::path& name) { write(name); });
}

void write_atomically(const fs::path& path, std::string_view contents) {
  FileImage image;
  image.borrow(contents);
  write_atomically(path, image);
}

}  // namespace neurtran::io
