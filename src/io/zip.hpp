#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

struct zip;

namespace neurtran::io {

class InputFile;

bool is_zip(InputFile& file);

/// A zip archive, open for reading. Its entries are only ever read into memory, so their names lead nowhere.
class Zip {
 public:
  explicit Zip(const std::filesystem::path& path);

  [[nodiscard]] std::vector<std::string> names() const;
  [[nodiscard]] bool has(const std::string& name) const;

  /// Fails, before it allocates, if the entry claims more than `limit` bytes, or than the archive could hold.
  [[nodiscard]] std::string read(const std::string& name, std::int64_t limit) const;

 private:
  std::int64_t size_;
  std::unique_ptr<zip, void (*)(zip*)> archive_;
};

}  // namespace neurtran::io
