// A safetensors file: the length of a JSON header, that header, and the elements of the arrays that it describes.
#include <algorithm>
#include <array>
#include <memory>

#include "base/data_type.hpp"
#include "io/json.hpp"
#include "io/weights/named_arrays.hpp"

namespace neurtran::io::weights {
namespace {

constexpr std::int64_t length_bytes = 8;

struct TensorType {
  std::string_view name;
  DataType type;
  bool is_complex = false;
};

constexpr auto tensor_types = std::to_array<TensorType>({{"F64", DataType::float64},
                                                         {"F32", DataType::float32},
                                                         {"F16", DataType::float16},
                                                         {"BF16", DataType::bfloat16},
                                                         {"C64", DataType::float32, true},
                                                         {"I64", DataType::int64},
                                                         {"I32", DataType::int32},
                                                         {"I8", DataType::int8},
                                                         {"U8", DataType::uint8},
                                                         {"BOOL", DataType::uint8}});

std::int64_t header_length(InputFile& file) {
  std::int64_t length = 0;
  file.read(0, length_bytes, &length);
  return length;
}

/// Complex numbers get a last axis of 2. `start` is where the elements of the file begin.
Array read_tensor(InputFile& file, std::int64_t start, const Json& entry) {
  const auto* const row = std::ranges::find(tensor_types, entry["dtype"].text(), &TensorType::name);
  if (row == tensor_types.end())
    unsupported("its type is ", Quoted{entry["dtype"].text()}, ", but must be one of ", names_in(tensor_types));
  std::vector<std::int64_t> extents;
  for (const Json& extent : entry["shape"].items()) extents.push_back(extent.integer());
  if (row->is_complex) extents.push_back(2);
  if (extents.size() > max_rank) unsupported("an array can have at most ", max_rank, " axes");
  if (std::ranges::any_of(extents, [](std::int64_t extent) { return extent < 0; }))
    bad_file("it has a negative extent");
  const std::vector<Json> offsets = entry["data_offsets"].items();
  if (offsets.size() != 2) bad_file("its data_offsets must be two numbers");
  const std::int64_t first = offsets[0].integer();
  const std::int64_t last = offsets[1].integer();
  if (first < 0 || first > last || last > file.size() - start)
    bad_file("its bytes ", first, " to ", last, " lie outside the file, which may be truncated");
  if (const std::int64_t needed = checked_product(extents) * size_of(row->type); needed != last - first)
    bad_file("its shape ", std::span<const std::int64_t>(extents), " takes ", needed, " bytes, but it has ",
             last - first);
  Array array(row->type, extents);
  file.read(start + first, last - first, array.view().mutable_data());
  return array;
}

}  // namespace

bool is_safetensors(InputFile& file) {
  return file.size() > length_bytes && file.read(length_bytes, 1) == "{" && header_length(file) >> 32 == 0;
}

NamedArrays safetensors_in(const std::filesystem::path& path) {
  const auto file = std::make_shared<InputFile>(path);
  const std::int64_t length = header_length(*file);
  if (length > max_json_bytes) unsupported("its header can have at most ", max_json_bytes, " bytes, but has ", length);
  const Json header = Json::parse(file->read(length_bytes, length));
  // The library's own calls state no framework. Others than PyTorch do, or else have other names for their arrays.
  NamedArrays found{.is_from_torch = header["__metadata__"]["format"].text_or("pt") == "pt",
                    .is_state_dictionary = true};
  for (const Json& entry : header.members()) {
    if (entry.key() == "__metadata__") continue;
    found.arrays.push_back({entry.key(), {}, [=] { return read_tensor(*file, length_bytes + length, entry); }});
  }
  return found;
}

}  // namespace neurtran::io::weights
