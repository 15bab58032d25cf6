#include "codegen/tables.hpp"

#include <cstring>

#include "base/data_type.hpp"
#include "base/range.hpp"

namespace neurtran::codegen {
namespace {

template <class T>
T element_in(const std::string& bytes, std::int64_t index) {
  T value{};
  std::memcpy(&value, bytes.data() + index * static_cast<std::int64_t>(sizeof value), sizeof value);
  return value;
}

}  // namespace

std::int64_t Tables::Table::size() const { return std::ssize(bytes) / size_of(type); }

double Tables::Table::real_at(std::int64_t index) const {
  return type == DataType::float32 ? element_in<float>(bytes, index) : element_in<double>(bytes, index);
}

std::int64_t Tables::Table::integer_at(std::int64_t index) const {
  return type == DataType::int32 ? element_in<std::int32_t>(bytes, index) : element_in<std::int64_t>(bytes, index);
}

std::pair<std::string, std::int64_t> Tables::place_of(const ConstView& values) {
  const DataType type = held_type(values.type());
  const char* const name = type == DataType::float32   ? "singles"
                           : type == DataType::float64 ? "doubles"
                           : type == DataType::int32   ? "places"
                                                       : "integers";
  std::string& all = tables_.try_emplace(type, Table{type, name, {}}).first->second.bytes;
  const Array dense = Array::from(values, type);
  const std::string_view bytes(static_cast<const char*>(dense.data()),
                               static_cast<std::size_t>(values.size() * size_of(type)));
  const std::size_t hash = std::hash<std::string_view>{}(bytes);
  for (auto [at, end] = places_.equal_range(hash); at != end; ++at) {
    const auto [other, start] = at->second;
    if (other == type && all.compare(start, bytes.size(), bytes) == 0)
      return {name, static_cast<std::int64_t>(start) / size_of(type)};
  }
  // What fills a vector starts on one.
  constexpr std::int64_t vector_bytes = 64;
  if (std::ssize(bytes) >= vector_bytes) all.resize(static_cast<std::size_t>(round_up(std::ssize(all), vector_bytes)));
  places_.emplace(hash, std::pair{type, all.size()});
  const std::int64_t start = std::ssize(all) / size_of(type);
  all += bytes;
  return {name, start};
}

std::int64_t Tables::size() const {
  std::int64_t count = 0;
  for (const auto& [type, table] : tables_) count += table.size();
  return count;
}

std::string Tables::file() const {
  std::string bytes(file_mark);
  for (const auto& [type, table] : tables_) bytes += table.bytes;
  return bytes;
}

std::int64_t checksum_of(std::string_view bytes) {
  std::int64_t sum = 1;
  for (const char byte : bytes) sum = (257 * sum + static_cast<unsigned char>(byte)) % 2147483647;
  return sum;
}

}  // namespace neurtran::codegen
