// The little of HDF5 that model files need, in neurtran's types and with its errors.
#pragma once

#include <cfenv>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "base/array.hpp"
#include "io/file_image.hpp"
#include "neurtran/description.hpp"

namespace neurtran::io::hdf5 {

/// An attribute is a setting, not data.
inline constexpr std::int64_t max_attribute_bytes = 60'000;

/// Held around every use of HDF5, since many builds of it are not thread-safe. It silences HDF5's own error
/// printing, and then leaves the host's handler, and its floating-point flags, as they were. It fails if the host has
/// brought another version of HDF5, which would take our calls.
class Session {
 public:
  Session();
  ~Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

 private:
  struct Handler;

  std::unique_lock<std::recursive_mutex> lock_;
  std::fenv_t environment_{};
  std::unique_ptr<Handler> handler_;
};

/// Owns one of HDF5's identifiers.
class Id {
 public:
  /// Fails, with `action` and HDF5's reason, if `id` reports an error.
  Id(std::int64_t id, std::string_view action);
  Id(Id&& other) noexcept : id_(std::exchange(other.id_, -1)) {}
  Id& operator=(Id&&) = delete;
  ~Id();

  operator std::int64_t() const { return id_; }

 private:
  std::int64_t id_;
};

/// A file, a group or a dataset.
class Object {
 public:
  static Object open_file(const std::filesystem::path& path);

  /// Opens the `bytes` of a file, which must outlive every object in it.
  static Object open_image(std::string& bytes);

  /// The bytes of a new file, with checksums on its structure, whose contents `fill` writes.
  static FileImage build_file(const std::function<void(const Object& root)>& fill);

  [[nodiscard]] std::vector<std::string> child_names() const;
  [[nodiscard]] bool has_child(const std::string& name) const;

  /// Follows no link that could lead to another file, at any step of `path`.
  [[nodiscard]] Object child(const std::string& path) const;
  [[nodiscard]] bool is_group() const;

  /// One that is large, or holds neither numbers nor one text, is somebody's annotation, and comes as an empty list.
  [[nodiscard]] Attributes attributes() const;

  [[nodiscard]] bool has_attribute(const std::string& name) const;

  /// An attribute of any size that holds one text or a list of them. An empty list may have any type.
  [[nodiscard]] std::vector<std::string> texts(const std::string& name) const;

  [[nodiscard]] std::int64_t file_size() const;

  /// The bytes of the file that a dataset takes.
  [[nodiscard]] std::uint64_t stored_size() const;

  /// Whether it is a dataset whose values lie in other files.
  [[nodiscard]] bool lies_elsewhere() const;

  /// A dataset of real numbers, as float32 if it is stored so and else as float64. Fails if a part of it was never
  /// written, which HDF5 would read as zeros, or if it claims more than the file could hold.
  /// If it `keeps_integers`, int64 stays so.
  [[nodiscard]] Array read(bool keeps_integers = false) const;

  /// These are for the objects of `build_file`.
  [[nodiscard]] Object create_group(const std::string& name) const;
  [[nodiscard]] Object create_dataset(const std::string& name, const ConstView& dense) const;

  /// The same for an array that outlives the file's image, and does not change. A large one is not copied into that.
  [[nodiscard]] Object create_borrowing_dataset(const std::string& name, const ConstView& dense) const;
  void write_attributes(const Attributes& attributes) const;

 private:
  class Image;

  explicit Object(Id id, Image* image = nullptr) : id_(std::move(id)), image_(image) {}

  Id id_;
  Image* image_;
};

}  // namespace neurtran::io::hdf5
