// The tensors in PyTorch's files: views of storages, which are entries of a zip archive.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/array.hpp"
#include "io/zip.hpp"
#include "nn/script/scalar_type.hpp"

namespace neurtran::io::torch {

struct StoredTensor {
  std::string storage;  ///< The key of its bytes.
  script::Type type = script::Type::float32;
  std::int64_t offset = 0;  ///< It counts elements, as the strides do.
  std::vector<std::int64_t> extents;
  std::vector<std::int64_t> strides;

  friend auto operator<=>(const StoredTensor&, const StoredTensor&) = default;
};

std::int64_t element_bytes(script::Type type);

/// Turns stored tensors into arrays.
class TensorReader {
 public:
  using Storages = std::function<std::string(const std::string& key)>;

  explicit TensorReader(Storages storages) : storages_(std::move(storages)) {}

  /// Reals become float32 or float64, and integers and truth values int64. A complex tensor gains a last axis of 2.
  Array read(const StoredTensor& tensor);

 private:
  Storages storages_;
  std::string key_;  ///< Of `bytes_`, which the next tensor may share.
  std::string bytes_;
  std::map<std::string, std::int64_t> sizes_;  ///< Of the storages that have been read.
  std::int64_t spare_elements_ = 1 << 26;      ///< Views may repeat their storages, but only so far.
};

/// A zip archive of PyTorch's, whose entries all lie in one folder of any name.
class Archive {
 public:
  explicit Archive(const std::filesystem::path& path);

  /// These take and give names without that folder.
  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }
  [[nodiscard]] bool has(const std::string& name) const { return zip_.has(folder_ + name); }
  [[nodiscard]] std::string read(const std::string& name, std::int64_t limit = max_elements) const {
    return zip_.read(folder_ + name, limit);
  }

 private:
  Zip zip_;
  std::string folder_;
  std::vector<std::string> names_;
};

}  // namespace neurtran::io::torch
