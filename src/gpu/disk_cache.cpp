#include "gpu/disk_cache.hpp"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <random>
#include <tuple>
#include <vector>

#include "gpu/source.hpp"

namespace neurtran::gpu {
namespace {

namespace fs = std::filesystem;

constexpr std::streamoff largest_file = 1 << 28;

std::size_t hash_of(std::string_view bytes) { return std::hash<std::string_view>()(bytes); }

/// Empty if there is no cache.
fs::path cache_folder() {
  const auto variable = [](const char* name) { return std::getenv(name); };  // NOLINT(concurrency-mt-unsafe)
  const auto is_absolute = [&](const char* name) { return variable(name) != nullptr && *variable(name) == '/'; };
  fs::path root;
  if (const char* const chosen = variable("NEURTRAN_CACHE_DIR")) {
    root = chosen;
  } else if (is_absolute("XDG_CACHE_HOME")) {
    root = variable("XDG_CACHE_HOME");
  } else if (is_absolute("HOME")) {
    root = fs::path(variable("HOME")) / ".cache";
  }
  return root.empty() ? root : root / "neurtran" / "kernels";
}

fs::path file_for(std::string_view key) {
  const fs::path folder = cache_folder();
  return folder.empty() ? folder : folder / cat(hash_of(key));
}

/// Whether it has the name of a kernel, or of a draft that a killed process has left.
bool is_own_file(const fs::path& file) {
  return (!file.has_extension() || file.extension() == ".tmp") &&
         file.stem().native().find_first_not_of("0123456789-") == std::string::npos;
}

std::string contents_for(std::string_view key, std::string_view binary) {
  return cat("neurtran kernel ", key.size(), " ", binary.size(), " ", hash_of(binary), "\n", key, binary);
}

}  // namespace

std::optional<std::string> read_cached(std::string_view key) {
  const fs::path file = file_for(key);
  std::error_code error;
  if (!fs::is_regular_file(file, error)) return std::nullopt;
  std::ifstream stream(file, std::ios::binary | std::ios::ate);  // The name may lead to a newer file at any time.
  const std::streamoff size = stream.tellg();
  if (size < 0 || size > largest_file) return std::nullopt;
  std::string contents(static_cast<std::size_t>(size), '\0');
  stream.seekg(0).read(contents.data(), size);
  std::string binary = contents.substr(std::min(contents.size(), contents.find('\n') + 1 + key.size()));
  if (contents != contents_for(key, binary)) return std::nullopt;
  fs::last_write_time(file, fs::file_time_type::clock::now(), error);
  return binary;
}

void write_cached(std::string_view key, std::string_view binary) {
  const fs::path file = file_for(key);
  if (file.empty()) return;
  std::error_code error;
  fs::create_directories(file.parent_path(), error);
  std::random_device random;
  const fs::path draft = cat(file.native(), "-", random(), "-", random(), ".tmp");
  std::ofstream stream(draft, std::ios::binary);
  stream << contents_for(key, binary);
  stream.close();
  if (stream) fs::rename(draft, file, error);
  if (!stream || error) fs::remove(draft, error);
}

void trim_cache(std::uintmax_t most_bytes) {
  std::vector<std::tuple<fs::file_time_type, std::uintmax_t, fs::path>> files;
  std::error_code error;
  for (fs::directory_iterator at(cache_folder(), error); at != fs::directory_iterator(); at.increment(error)) {
    if (!is_own_file(at->path())) continue;
    const std::uintmax_t bytes = at->file_size(error);
    if (!error) files.emplace_back(at->last_write_time(error), bytes, at->path());
  }
  std::ranges::sort(files, std::greater());
  for (std::uintmax_t held = 0; const auto& [time, bytes, file] : files) {
    held += bytes;
    if (held > most_bytes) fs::remove(file, error);
  }
}

}  // namespace neurtran::gpu
