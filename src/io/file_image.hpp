#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace neurtran::io {

/// The bytes of a file that is to be written, in pieces, so that large arrays need not be copied into it.
class FileImage {
 public:
  void append(std::string bytes) {
    const auto owner = std::make_shared<const std::string>(std::move(bytes));
    keep_alive(owner);
    borrow(*owner);
  }

  void append(const FileImage& other) {
    pieces_.insert(pieces_.end(), other.pieces_.begin(), other.pieces_.end());
    owners_.insert(owners_.end(), other.owners_.begin(), other.owners_.end());
  }

  /// Appends bytes that must outlive the image, and not change.
  void borrow(std::string_view bytes) { pieces_.push_back(bytes); }
  void keep_alive(std::shared_ptr<const void> owner) { owners_.push_back(std::move(owner)); }

  [[nodiscard]] const std::vector<std::string_view>& pieces() const { return pieces_; }

  [[nodiscard]] std::int64_t size() const {
    std::int64_t bytes = 0;
    for (const std::string_view piece : pieces_) bytes += std::ssize(piece);
    return bytes;
  }

  [[nodiscard]] std::string joined() const {
    std::string bytes;
    bytes.reserve(static_cast<std::size_t>(size()));
    for (const std::string_view piece : pieces_) bytes += piece;
    return bytes;
  }

 private:
  std::vector<std::string_view> pieces_;
  std::vector<std::shared_ptr<const void>> owners_;
};

}  // namespace neurtran::io
