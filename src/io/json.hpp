#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace boost::json {
class value;
}

namespace neurtran::io {

inline constexpr std::int64_t max_json_bytes = std::int64_t{64} << 20;

/// A part of a JSON document, which it keeps alive. What is absent is null. A reader that finds another kind of
/// value fails, naming the key.
class Json {
 public:
  Json() = default;

  /// Also takes Python's `NaN` and `Infinity`.
  static Json parse(std::string_view text);

  [[nodiscard]] bool is_null() const;
  [[nodiscard]] bool is_flag() const;
  [[nodiscard]] bool is_number() const;
  [[nodiscard]] bool is_text() const;
  [[nodiscard]] bool is_list() const;
  [[nodiscard]] bool is_object() const;

  /// Null unless this is an object with that key.
  Json operator[](std::string_view key) const;

  /// Whether this is an object with that key, even if its value is null.
  [[nodiscard]] bool contains(std::string_view key) const;

  /// This, or `other` if this is null.
  [[nodiscard]] Json otherwise(const Json& other) const { return is_null() ? other : *this; }

  [[nodiscard]] std::vector<Json> items() const;

  /// In the order of their keys.
  [[nodiscard]] std::vector<Json> members() const;

  /// Its own key, or that of the list that it is in.
  [[nodiscard]] const std::string& key() const { return key_; }

  [[nodiscard]] std::string_view text() const;
  [[nodiscard]] double real() const;
  [[nodiscard]] std::int64_t integer() const;

  [[nodiscard]] std::string_view text_or(std::string_view fallback) const { return is_null() ? fallback : text(); }
  [[nodiscard]] double real_or(double fallback) const { return is_null() ? fallback : real(); }
  [[nodiscard]] std::int64_t integer_or(std::int64_t fallback) const { return is_null() ? fallback : integer(); }
  [[nodiscard]] bool flag_or(bool fallback) const;

 private:
  Json(std::shared_ptr<const boost::json::value> value, std::string_view key) : value_(std::move(value)), key_(key) {}

  [[noreturn]] void refuse(std::string_view wanted) const;

  std::shared_ptr<const boost::json::value> value_;
  std::string key_;
};

}  // namespace neurtran::io
