#include "fuzz/mutations.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <cstring>
#include <limits>
#include <vector>

#include "io/onnx/protobuf.hpp"
#include "neurtran/error.hpp"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" std::size_t LLVMFuzzerMutate(char* data, std::size_t size, std::size_t room);

namespace neurtran::fuzz {
namespace {

namespace protobuf = io::protobuf;

/// Small, or beside a power of two up to the limits of the type.
std::int64_t telling_integer(Engine& engine) {
  if (engine() % 2 == 0) return static_cast<std::int64_t>(engine() % 12) - 3;
  constexpr std::array powers{8U, 16U, 20U, 24U, 31U, 32U, 48U, 62U, 63U};
  const std::uint64_t size = (std::uint64_t{1} << powers[engine() % powers.size()]) + engine() % 3 - 1;
  return static_cast<std::int64_t>(engine() % 4 == 0 ? 0 - size : size);
}

double telling_real(Engine& engine) {
  using Limits = std::numeric_limits<double>;
  constexpr std::array reals{0.0, 0.5, 1.0, 1e-30, 1e30, Limits::infinity(), Limits::quiet_NaN()};
  return reals[engine() % reals.size()] * (engine() % 3 == 0 ? -1 : 1);
}

/// A stretch of `text` whose letters all pass the test.
template <class Test>
std::string_view any_stretch(std::string_view text, Engine& engine, const Test& test) {
  const auto* begin = std::find_if(text.begin() + engine() % (text.size() + 1), text.end(), test);
  while (begin != text.begin() && test(begin[-1])) --begin;
  return {begin, std::find_if_not(begin, text.end(), test)};
}

struct Field {
  std::uint64_t tag = 0;
  std::int64_t integer = 0;
  double real = 0;
  std::string bytes;
};

/// None if it is no message.
std::vector<Field> fields_of(std::string_view message) {
  std::vector<Field> fields;
  try {
    for (protobuf::Reader reader(message); reader.next();) {
      Field& field = fields.emplace_back(Field{.tag = reader.tag()});
      switch (field.tag % 8) {
        case protobuf::number(0): field.integer = reader.integer(); break;
        case protobuf::bytes(0): field.bytes = reader.text(); break;
        case protobuf::single(0): field.real = reader.float32(); break;
        default: return {};
      }
    }
  } catch (const Error&) {
    return {};
  }
  return fields;
}

/// It may be the raw data of a tensor.
void mutate_leaf(std::string& bytes, Engine& engine) {
  constexpr std::size_t size = sizeof(std::int64_t);
  if (bytes.empty() || bytes.size() % size != 0 || engine() % 4 == 0) return mutate_bytes(bytes);
  const std::int64_t value = telling_integer(engine);
  std::memcpy(&bytes[engine() % (bytes.size() / size) * size], &value, size);
}

}  // namespace

void mutate_bytes(std::string& bytes) {
  const std::size_t size = bytes.size();
  bytes.resize(size + 32);
  bytes.resize(LLVMFuzzerMutate(bytes.data(), size, bytes.size()));
}

void mutate_text(std::string& text, Engine& engine) {
  const auto in_word = [](unsigned char letter) { return std::isalnum(letter) != 0 || std::strchr("_.-", letter); };
  const auto in_number = [](unsigned char letter) { return std::isdigit(letter) != 0; };
  const auto in_line = [](char letter) { return letter != '\n'; };
  const auto place_of = [&](std::string_view part) { return static_cast<std::size_t>(part.data() - text.data()); };
  const auto replace = [&](std::string_view old, const std::string& with) {
    text.replace(place_of(old), old.size(), with);
  };
  const std::string_view line = any_stretch(text, engine, in_line);
  const std::string_view word = any_stretch(text, engine, in_word);
  const std::string_view number = any_stretch(text, engine, in_number);
  switch (engine() % 8) {
    case 0: return static_cast<void>(text.erase(place_of(line), line.size() + 1));
    case 1: return replace(line.substr(0, 0), std::string(any_stretch(text, engine, in_line)) + '\n');
    case 2: return replace(word, std::string(any_stretch(text, engine, in_word)));
    case 3: return replace(word, std::array{"", "null", "true", "[]", "1e300", "1e-300", "0.5"}[engine() % 7]);
    default: return replace(number, std::to_string(telling_integer(engine)));
  }
}

void mutate_message(std::string& message, Engine& engine) {
  std::vector<Field> fields = fields_of(message);
  if (fields.empty()) return mutate_leaf(message, engine);
  // Of two, the longer: most of the choices lie in the graph.
  const auto any = [&] { return fields.begin() + static_cast<std::ptrdiff_t>(engine() % fields.size()); };
  const auto chosen = std::max({any(), any()}, [](auto a, auto b) { return a->bytes.size() < b->bytes.size(); });
  const Field other = *any();
  switch (engine() % 24) {
    case 0: fields.erase(chosen); break;
    case 1: fields.insert(chosen, other); break;
    case 2: chosen->bytes = other.bytes; break;
    default:
      chosen->integer = telling_integer(engine);
      chosen->real = telling_real(engine);
      mutate_message(chosen->bytes, engine);
  }
  message.clear();
  for (protobuf::Fields writer(message); const Field& field : fields) {
    switch (field.tag % 8) {
      case protobuf::number(0): writer.add_integer(field.tag / 8, field.integer); break;
      case protobuf::bytes(0): writer.add_bytes(field.tag / 8, field.bytes); break;
      default: writer.add_float32(field.tag / 8, static_cast<float>(field.real));
    }
  }
}

}  // namespace neurtran::fuzz
