// The checks on a file that a command is to write, which come before any work.
#pragma once

#include <filesystem>
#include <initializer_list>
#include <string_view>
#include <vector>

namespace neurtran::cli {

/// Whether two paths lead to one file, through any links, even if it does not exist yet.
bool is_same_file(const std::filesystem::path& a, const std::filesystem::path& b);

/// Refuses a file that cannot be written, or that is one of those to keep.
void require_writable(const std::filesystem::path& path, const std::vector<std::filesystem::path>& kept);

/// Refuses to replace a file that starts in none of these ways, and so is no `kind`.
void require_own_kind(const std::filesystem::path& path, std::string_view kind,
                      std::initializer_list<std::string_view> starts);

}  // namespace neurtran::cli
