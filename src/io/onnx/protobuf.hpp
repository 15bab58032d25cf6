// The wire format of Protocol Buffers. libprotobuf aborts beside another copy of itself in the host.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace neurtran::io::protobuf {

// The tag of a field, by its number and its wire type.
constexpr std::uint64_t number(std::uint64_t field) { return field * 8; }
constexpr std::uint64_t wide(std::uint64_t field) { return field * 8 + 1; }
constexpr std::uint64_t bytes(std::uint64_t field) { return field * 8 + 2; }
constexpr std::uint64_t single(std::uint64_t field) { return field * 8 + 5; }

/// Goes through the fields of a message, or the entries of a packed list, and fails if they are malformed. After
/// `next`, call the one member that suits the tag.
class Reader {
 public:
  explicit Reader(std::string_view message) : rest_(message) {}

  [[nodiscard]] bool is_done() const { return rest_.empty(); }
  bool next();

  /// Skips the fields with other tags.
  bool next(std::uint64_t wanted);
  [[nodiscard]] std::uint64_t tag() const { return tag_; }

  std::int64_t integer();
  double float32();
  double float64();
  std::string_view text();
  Reader message() { return Reader(text()); }
  void skip();

 private:
  std::string_view take(std::uint64_t count);

  std::string_view rest_;
  std::uint64_t tag_ = 0;
};

/// Appends fields to a message.
class Fields {
 public:
  explicit Fields(std::string& message) : message_(message) {}

  void add_integer(std::uint64_t field, std::int64_t value);
  void add_float32(std::uint64_t field, float value);

  /// Also a text, or a message.
  void add_bytes(std::uint64_t field, std::string_view value);

  /// Starts such a field, whose `size` bytes the caller puts behind it.
  void begin_bytes(std::uint64_t field, std::int64_t size);

 private:
  void add_varint(std::uint64_t value);

  std::string& message_;
};

}  // namespace neurtran::io::protobuf
