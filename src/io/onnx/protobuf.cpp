#include "io/onnx/protobuf.hpp"

#include <bit>
#include <cstring>

#include "io/files.hpp"

namespace neurtran::io::protobuf {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view damaged = "it starts like an ONNX model, but is damaged or something else: ";

template <class T>
T from(std::string_view bytes) {
  T value{};
  std::memcpy(&value, bytes.data(), bytes.size());
  return value;
}

}  // namespace

std::string_view Reader::take(std::uint64_t count) {
  if (count > rest_.size()) bad_file("it starts like an ONNX model, but is truncated: a field reaches past its end");
  const std::string_view taken = rest_.substr(0, count);
  rest_.remove_prefix(count);
  return taken;
}

std::int64_t Reader::integer() {
  std::uint64_t value = 0;
  for (unsigned shift = 0; shift < 64; shift += 7) {
    const auto byte = static_cast<unsigned char>(take(1)[0]);
    value |= std::uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return static_cast<std::int64_t>(value);
  }
  bad_file(damaged, "a number is too long");
}

double Reader::float32() { return from<float>(take(sizeof(float))); }
double Reader::float64() { return from<double>(take(sizeof(double))); }
std::string_view Reader::text() { return take(static_cast<std::uint64_t>(integer())); }

bool Reader::next() {
  if (is_done()) return false;
  tag_ = static_cast<std::uint64_t>(integer());
  if (tag_ < number(1) || tag_ >> 32U != 0 || (tag_ % 8 > bytes(0) && tag_ % 8 != single(0)))
    bad_file(damaged, "a field has an impossible tag");
  return true;
}

bool Reader::next(std::uint64_t wanted) {
  for (; next(); skip()) {
    if (tag_ == wanted) return true;
  }
  return false;
}

void Reader::skip() {
  switch (tag_ % 8) {
    case number(0): integer(); break;
    case bytes(0): text(); break;
    default: take(tag_ % 8 == wide(0) ? sizeof(double) : sizeof(float));
  }
}

void Fields::add_varint(std::uint64_t value) {
  for (; value >= 0x80; value >>= 7U) message_ += static_cast<char>(value | 0x80U);
  message_ += static_cast<char>(value);
}

void Fields::add_integer(std::uint64_t field, std::int64_t value) {
  add_varint(number(field));
  add_varint(static_cast<std::uint64_t>(value));
}

void Fields::add_float32(std::uint64_t field, float value) {
  add_varint(single(field));
  message_.append(reinterpret_cast<const char*>(&value), sizeof value);
}

void Fields::begin_bytes(std::uint64_t field, std::int64_t size) {
  add_varint(bytes(field));
  add_varint(static_cast<std::uint64_t>(size));
}

void Fields::add_bytes(std::uint64_t field, std::string_view value) {
  begin_bytes(field, std::ssize(value));
  message_.append(value);
}

}  // namespace neurtran::io::protobuf
