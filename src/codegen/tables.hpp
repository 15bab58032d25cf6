#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/array.hpp"

namespace neurtran::codegen {

/// The type of the variables that hold such elements: float32, float64, int32 or int64.
constexpr DataType held_type(DataType type) { return type == DataType::uint8 ? DataType::int32 : type; }

/// All the constants of a module, in a few arrays for each type.
class Tables {
 public:
  struct Table {
    [[nodiscard]] std::int64_t size() const;

    /// A real as float64, and an integer as int64.
    [[nodiscard]] double real_at(std::int64_t index) const;
    [[nodiscard]] std::int64_t integer_at(std::int64_t index) const;

    DataType type;
    std::string name;
    std::string bytes;
  };

  /// The start of a file of weights, before the bytes of each table.
  static constexpr std::string_view file_mark = "neurtran tables ";

  /// The name of the table that holds these values, and where they start. Equal ones are held once.
  std::pair<std::string, std::int64_t> place_of(const ConstView& values);

  /// Those that are not empty.
  [[nodiscard]] const std::vector<Table>& all() const { return tables_; }
  [[nodiscard]] std::int64_t size() const;

  /// Whether they are few enough to stand in the source.
  [[nodiscard]] bool fit_source() const;
  [[nodiscard]] std::string file() const;

 private:
  std::size_t table_for(DataType type, std::int64_t count);

  std::vector<Table> tables_;
  std::multimap<std::size_t, std::pair<std::size_t, std::size_t>>
      places_;  ///< A table and a byte, by a hash of the values.
};

/// From 1, each byte in turn takes `sum` to `(257 sum + byte) mod (2^31 - 1)`.
std::int64_t checksum_of(std::string_view bytes);

}  // namespace neurtran::codegen
