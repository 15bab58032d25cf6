#include "gpu/source.hpp"

#include <bit>

#include "base/data_type.hpp"

namespace neurtran::gpu {

std::string_view type_name(DataType type) {
  switch (type) {
    case DataType::float32: return "f32";
    case DataType::float64: return "f64";
    case DataType::int32: return "i32";
    case DataType::int64: return "i64";
    case DataType::uint8: return "u8";
    case DataType::int8: return "i8";
    default: return "u16";
  }
}

std::string literal(double value, DataType type) {
  if (type == DataType::int64) return cat("((i64)", static_cast<std::uint64_t>(Size(value).fixed()), "UL)");
  return type == DataType::float32 ? cat("as_f32(", std::bit_cast<std::uint32_t>(static_cast<float>(value)), "U)")
                                   : cat("as_f64(", std::bit_cast<std::uint64_t>(value), "UL)");
}

std::string spelled(Extent extent) {
  return extent.is_fixed() ? cat(extent.factor, "L") : cat("(", extent.factor, "L * ", name_of(extent.symbol), ")");
}

Source::Alignment Source::alignment_of(std::span<void* const> addresses) const {
  Alignment alignment;
  for (std::size_t i = 0; i < addresses.size(); ++i) {
    const auto address = std::bit_cast<std::int64_t>(addresses[i]);
    while (buffers[i].is_wide && address % alignment.of_wide != 0) alignment.of_wide /= 4;
    if (buffers[i].is_probed && address % 16 != 0) alignment.misaligned |= std::uint64_t{1} << i % 64;
  }
  return alignment;
}

std::string Source::text(DeviceKind kind, Alignment alignment) const {
  std::string probes;
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    if (buffers[i].is_probed)
      probes += cat("#define ", buffers[i].name, "_IS_ALIGNED ", 1 - (alignment.misaligned >> i % 64) % 2, "\n");
  }
  std::string parameters;
  std::string pointers;
  for (const Buffer& buffer : buffers) {
    const std::string pointer = cat("GLOBAL ", buffer.is_written ? "" : "const ", buffer.type, "*");
    const std::string_view distinct = has_distinct_buffers ? " RESTRICT " : " ";
    if (kind == DeviceKind::cuda) {
      parameters += cat(", ", pointer, distinct, buffer.name);
    } else {
      parameters += cat(", ", pointer, distinct, buffer.name, ", i64 ", buffer.name, "_offset");
      pointers += cat(buffer.name, " += (u64)", buffer.name, "_offset / ", size_of(buffer.type), ";\n");
    }
  }
  for (const std::string& number : numbers) parameters += cat(", const i64 ", number);
  return cat(probes, "#define ALIGNMENT ", alignment.of_wide, "\n#define GROUP_SIZE ", group_size,
             "\n#define ROOM_BYTES ", room_bytes, "\n#define BOUNDS ", group_size,
             resident_groups > 0 ? cat(", ", resident_groups) : "", "\n", dialect(kind), head, "\nKERNEL void run(",
             parameters.substr(2), ") {\n", pointers, body, "\n}\n");
}

}  // namespace neurtran::gpu
