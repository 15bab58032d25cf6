#include "codegen/tables.hpp"

#include <algorithm>
#include <cstring>

#include "base/data_type.hpp"
#include "base/range.hpp"

namespace neurtran::codegen {
namespace {

constexpr std::int64_t most_in_source = 200'000;
constexpr std::int64_t most_in_constructor = 65'535;  // gfortran's limit.
constexpr std::int64_t cache_line = 64;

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

std::size_t Tables::table_for(DataType type, std::int64_t count) {
  const auto has_room = [&](const Table& table) {
    return table.type == type && (table.size() + cache_line + count <= most_in_constructor || !fit_source());
  };
  const auto index = static_cast<std::size_t>(std::ranges::find_if(tables_, has_room) - tables_.begin());
  if (index < tables_.size()) return index;
  std::string name = type == DataType::float32   ? "singles"
                     : type == DataType::float64 ? "doubles"
                     : type == DataType::int32   ? "places"
                                                 : "integers";
  if (const auto others = std::ranges::count(tables_, type, &Table::type); others > 0)
    name += std::to_string(others + 1);
  tables_.push_back({type, name, {}});
  return index;
}

std::pair<std::string, std::int64_t> Tables::place_of(const ConstView& values) {
  const DataType type = held_type(values.type());
  const Array dense = Array::from(values, type);
  const std::string_view bytes(static_cast<const char*>(dense.data()),
                               static_cast<std::size_t>(values.size() * size_of(type)));
  const std::size_t hash = std::hash<std::string_view>{}(bytes);
  for (auto [at, end] = places_.equal_range(hash); at != end; ++at) {
    const auto [index, start] = at->second;
    const Table& table = tables_[index];
    if (table.type == type && table.bytes.compare(start, bytes.size(), bytes) == 0)
      return {table.name, static_cast<std::int64_t>(start) / size_of(type)};
  }
  const std::size_t index = table_for(type, values.size());
  std::string& all = tables_[index].bytes;
  // What fills a vector starts on one.
  if (std::ssize(bytes) >= cache_line) all.resize(static_cast<std::size_t>(round_up(std::ssize(all), cache_line)));
  places_.emplace(hash, std::pair{index, all.size()});
  const std::int64_t start = std::ssize(all) / size_of(type);
  all += bytes;
  return {tables_[index].name, start};
}

bool Tables::fit_source() const {
  return size() <= most_in_source &&
         std::ranges::all_of(tables_, [](const Table& table) { return table.size() <= most_in_constructor; });
}

std::int64_t Tables::size() const {
  std::int64_t count = 0;
  for (const Table& table : tables_) count += table.size();
  return count;
}

std::string Tables::file() const {
  std::string bytes(file_mark);
  for (const Table& table : tables_) bytes += table.bytes;
  return bytes;
}

std::int64_t checksum_of(std::string_view bytes) {
  std::int64_t sum = 1;
  for (const char byte : bytes) sum = (257 * sum + static_cast<unsigned char>(byte)) % 2147483647;
  return sum;
}

}  // namespace neurtran::codegen
