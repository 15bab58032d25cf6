// Reading through the NetCDF C library, in neurtran's types and with its errors.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/array.hpp"
#include "io/stored_numbers.hpp"

namespace neurtran::io::netcdf {

/// It serves as long as its `File` is open.
struct Variable {
  [[nodiscard]] NumberType type() const;

  /// All ones if it has no chunks.
  [[nodiscard]] Extents chunk() const;

  /// Whether the library gives a fill value for what was never written.
  [[nodiscard]] bool is_prefilled() const;
  [[nodiscard]] bool has_inner_unlimited_dimension() const;

  [[nodiscard]] std::optional<StoredAttribute> attribute(const char* called) const;

  /// It is empty if there is no such text.
  [[nodiscard]] std::string text(const char* called) const;

  /// The stored numbers, densely.
  void read(std::span<const Range> box, void* to) const;

  /// All the stored numbers of a small variable.
  [[nodiscard]] std::vector<double> numbers() const;

  std::string name;  ///< Those of its groups come first, with slashes between.
  std::vector<std::string> dimensions;
  std::vector<std::int64_t> extents;
  int group;
  int id;
};

/// A file of any of NetCDF's formats. A classic one that was cut short is an error, where the library would read zeros.
class File {
 public:
  explicit File(const std::filesystem::path& path);
  ~File();
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  [[nodiscard]] bool is_classic() const { return is_classic_; }

  /// Those of all the groups.
  [[nodiscard]] std::vector<Variable> variables() const;
  [[nodiscard]] std::optional<Variable> find(std::string_view name) const;
  [[nodiscard]] std::optional<std::int64_t> length_of(const std::string& dimension) const;

  /// The stand-in for the file's own attributes.
  [[nodiscard]] Variable globals() const;

  /// The variable for a dimension of `user`, if that has one of numbers.
  [[nodiscard]] static std::optional<Variable> coordinate(const Variable& user, const std::string& dimension);

  /// Fails if the file has become shorter since it was opened.
  void require_whole() const;

 private:
  std::filesystem::path path_;
  std::int64_t size_ = 0;
  bool is_classic_ = false;
  int id_ = -1;
};

}  // namespace neurtran::io::netcdf
