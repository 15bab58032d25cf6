#include "cli/outputs.hpp"

#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "cli/command.hpp"

namespace neurtran::cli {
namespace {

namespace fs = std::filesystem;

/// `weakly_canonical` stops at a link whose target does not exist yet.
fs::path behind_links(const fs::path& path) {
  constexpr int most_links = 40;
  fs::path target = fs::weakly_canonical(fs::absolute(path));
  for (int links = 0; links < most_links && fs::is_symlink(target); ++links)
    target = fs::weakly_canonical(target.parent_path() / fs::read_symlink(target));
  return target;
}

}  // namespace

bool is_same_file(const fs::path& a, const fs::path& b) {
  std::error_code error;
  if (fs::exists(a, error) || fs::exists(b, error)) return a == b || fs::equivalent(a, b, error);
  return behind_links(a) == behind_links(b);
}

void require_writable(const fs::path& path, const std::vector<fs::path>& kept) {
  if (path.empty() || fs::is_directory(path) || !path.has_filename())
    throw std::runtime_error(text_of("'", path.native(), "' must name a file in a folder that exists"));
  const bool streams = is_stream(path);
  for (const fs::path& other : kept) {
    if (is_same_file(path, other) && (!streams || fs::is_regular_file(other))) {
      throw UsageError(text_of("'", path.native(), path == other ? "' is named twice" : "' is also called '",
                               path == other ? "" : other.native() + "'",
                               ", and would be overwritten; name a new file"));
    }
  }
  if (streams) return;
  const fs::path target = behind_links(path);
  if (!fs::is_directory(target.parent_path()))
    throw std::runtime_error(text_of("'", path.native(), "' must name a file in a folder that exists"));
  if (::access(target.parent_path().c_str(), W_OK) != 0 || (fs::exists(target) && ::access(target.c_str(), W_OK) != 0))
    throw std::runtime_error(text_of("'", path.native(), "' or its folder is read-only"));
}

void require_own_kind(const fs::path& path, std::string_view kind, std::initializer_list<std::string_view> starts) {
  if (is_stream(path) || !fs::exists(path) || fs::file_size(path) == 0) return;
  std::string start(std::ranges::max(starts, {}, &std::string_view::size).size(), '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  if (std::ranges::any_of(starts, [&](std::string_view own) { return start.starts_with(own); })) return;
  throw std::runtime_error(text_of("'", path.native(), "' exists, and holds something else than ", kind,
                                   ", so it is not replaced; choose another name, or remove it"));
}

}  // namespace neurtran::cli
