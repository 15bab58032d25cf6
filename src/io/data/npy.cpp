// NumPy's .npy files: a signature, a Python dict that describes the array, and its elements.
#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>
#include <utility>

#include "base/data_type.hpp"
#include "io/data/array_files.hpp"

namespace neurtran::io {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::int64_t max_header_bytes = 1 << 16;

/// What follows the key in the dict.
std::string_view entry(std::string_view header, std::string_view key) {
  const std::size_t colon = header.find(':', header.find(key));
  const std::size_t start = colon == std::string_view::npos ? colon : header.find_first_not_of(' ', colon + 1);
  if (start == std::string_view::npos) bad_file("its header lacks ", Quoted{key});
  return header.substr(start);
}

Extents extents_in(std::string_view tuple) {
  if (!tuple.starts_with('(') || tuple.find(')') == std::string_view::npos) bad_file("its shape is no tuple");
  Extents extents;
  for (std::size_t at = 1; tuple[at = tuple.find_first_not_of(", L", at)] != ')';) {
    if (extents.size() == max_rank) unsupported("an array can have at most ", max_rank, " axes");
    const auto [stop, error] = std::from_chars(&tuple[at], tuple.data() + tuple.size(), extents.emplace_back());
    if (error != std::errc() || extents.back() < 0) bad_file("its shape holds something else than extents");
    at = static_cast<std::size_t>(stop - tuple.data());
  }
  return extents;
}

/// Integers of any size become int64.
Array integers_in(const std::string& bytes, std::size_t size, bool is_signed, std::int64_t count) {
  Array array(DataType::int64, std::array{count});
  auto* const values = static_cast<std::int64_t*>(array.view().mutable_data());
  for (std::size_t i = 0; i < bytes.size() / size; ++i) {
    values[i] = is_signed && (static_cast<unsigned char>(bytes[(i + 1) * size - 1]) & 0x80U) != 0 ? -1 : 0;
    std::memcpy(&values[i], &bytes[i * size], size);
    if (!is_signed && values[i] < 0) unsupported("it holds an integer beyond int64");
  }
  return array;
}

}  // namespace

bool is_npy(InputFile& file) { return file.size() >= std::ssize(magic) && file.read(0, std::ssize(magic)) == magic; }

Array read_npy(std::string contents) {
  const auto part = [&](std::int64_t offset, std::int64_t count) {
    if (offset + count > std::ssize(contents)) bad_file("it is truncated within its header");
    return contents.substr(static_cast<std::size_t>(offset), static_cast<std::size_t>(count));
  };
  if (!contents.starts_with(magic)) bad_file("it is no NumPy array");
  const int version = static_cast<unsigned char>(part(6, 1)[0]);
  if (version < 1 || version > 3) unsupported("it has the version ", version, " of the .npy format");
  const std::string length_bytes = part(8, version == 1 ? 2 : 4);
  std::int64_t length = 0;
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  if (length > max_header_bytes) bad_file("its header is longer than ", max_header_bytes, " bytes");
  const std::int64_t start = 8 + std::ssize(length_bytes) + length;
  const std::string header = part(start - length, length);

  const std::string_view type = entry(header, "descr").substr(0, 5);
  const auto is = [&](std::size_t at, std::string_view letters) {
    return at < type.size() && letters.find(type[at]) != std::string_view::npos;
  };
  if (!is(0, "'\"") || !is(1, "<>|=") || !is(2, "fiub") || !is(3, is(2, "f") ? "248" : "1248") || !is(4, "'\""))
    unsupported("it must hold plain reals, integers or truth values, but its type starts with ", Quoted{type});
  const auto size = static_cast<std::size_t>(type[3] - '0');
  const Extents extents = extents_in(entry(header, "shape"));
  const std::int64_t count = checked_product(span_of(extents));
  if (const std::int64_t needed = count * static_cast<std::int64_t>(size); needed != std::ssize(contents) - start)
    bad_file("its shape ", extents, " takes ", needed, " bytes, but ", std::ssize(contents) - start,
             " follow the header");
  std::string& bytes = contents.erase(0, static_cast<std::size_t>(start));
  for (std::size_t at = 0; is(1, ">") && at < bytes.size(); at += size) std::reverse(&bytes[at], &bytes[at] + size);

  Extents strides(extents.size());
  const bool is_fortran = entry(header, "fortran_order").starts_with("True");
  std::int64_t step = 1;
  for (std::size_t i = 0; i < extents.size() && count > 0; ++i) {
    const std::size_t axis = is_fortran ? i : extents.size() - 1 - i;
    strides[axis] = std::exchange(step, step * extents[axis]);
  }
  const auto in_order = [&](const void* data, DataType stored) {
    return Array::from({data, stored, span_of(extents), span_of(strides)}, stored);
  };
  if (!is(2, "f")) return in_order(integers_in(bytes, size, is(2, "i"), count).data(), DataType::int64);
  return in_order(bytes.data(), size == 2 ? DataType::float16 : size == 4 ? DataType::float32 : DataType::float64);
}

std::string npy_image(const Array& array) {
  constexpr std::size_t alignment = 64;
  const DataType type = array.view().type();
  Text text =
      Text::of("{'descr': '<", is_real(type) ? "f" : "i", size_of(type), "', 'fortran_order': False, 'shape': (");
  for (const std::int64_t extent : array.extents()) text << extent << ", ";
  std::string header = (text << "), }").str();
  header.append(alignment - 1 - (magic.size() + 4 + header.size()) % alignment, ' ').push_back('\n');
  std::string image(magic);
  image.append({'\1', '\0', static_cast<char>(header.size() % 256), static_cast<char>(header.size() / 256)})
      .append(header);
  return image.append(static_cast<const char*>(array.data()),
                      static_cast<std::size_t>(array.view().size() * size_of(type)));
}

}  // namespace neurtran::io
