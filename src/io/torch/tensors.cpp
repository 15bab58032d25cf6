#include "io/torch/tensors.hpp"

#include <algorithm>
#include <cstring>

#include "base/data_type.hpp"
#include "io/files.hpp"

namespace neurtran::io::torch {
namespace {

using script::Type;

/// The type of one number in a storage. `Array` has no int16.
DataType stored_type(Type type) {
  switch (type) {
    case Type::boolean:
    case Type::uint8: return DataType::uint8;
    case Type::int8: return DataType::int8;
    case Type::int16:
    case Type::int32: return DataType::int32;
    case Type::int64: return DataType::int64;
    case Type::complex32:
    case Type::float16: return DataType::float16;
    case Type::bfloat16: return DataType::bfloat16;
    case Type::complex64:
    case Type::float32: return DataType::float32;
    case Type::complex128:
    case Type::float64: break;
  }
  return DataType::float64;
}

std::vector<std::int32_t> widened(std::string_view bytes) {
  std::vector<std::int16_t> narrow(bytes.size() / 2);
  std::copy_n(bytes.begin(), 2 * narrow.size(), reinterpret_cast<char*>(narrow.data()));
  return {narrow.begin(), narrow.end()};
}

}  // namespace

std::int64_t element_bytes(Type type) {
  return type == Type::int16 ? 2 : size_of(stored_type(type)) * (is_complex(type) ? 2 : 1);
}

Array TensorReader::read(const StoredTensor& tensor) {
  const std::int64_t parts = is_complex(tensor.type) ? 2 : 1;
  if (std::ssize(tensor.extents) + parts - 1 > static_cast<std::int64_t>(max_rank))
    unsupported("an array can have at most ", max_rank, " axes, but it has ", std::ssize(tensor.extents) + parts - 1);
  if (tensor.strides.size() != tensor.extents.size()) bad_file("it does not have a stride for each axis");
  Extents extents(tensor.extents.begin(), tensor.extents.end());
  Extents strides;
  std::int64_t end = checked_product(1, tensor.offset) + 1;
  for (const std::int64_t extent : extents) {
    const std::int64_t stride = extent > 1 ? tensor.strides[strides.size()] : 0;
    end += checked_product(std::max<std::int64_t>(extent, 1) - 1, stride);
    strides.push_back(stride * parts);
  }
  if (parts == 2) {
    extents.push_back(2);
    strides.push_back(1);
  }
  const DataType type = !is_inexact(tensor.type) ? DataType::int64
                        : is_double(tensor.type) ? DataType::float64
                                                 : DataType::float32;
  const std::int64_t count = checked_product(span_of(extents));
  if (count == 0) return {type, span_of(extents)};

  if (key_ != tensor.storage || sizes_.empty()) {
    bytes_ = storages_(tensor.storage);
    key_ = tensor.storage;
    spare_elements_ +=
        sizes_.try_emplace(key_, std::ssize(bytes_)).second ? 4 * std::ssize(bytes_) : -std::ssize(bytes_) / 4;
  }
  if (end > std::ssize(bytes_) / element_bytes(tensor.type))
    bad_file("it reaches to the element ", end, " of a storage of ", bytes_.size(), " bytes");
  spare_elements_ -= count + (tensor.type == Type::int16 ? std::ssize(bytes_) / 2 : 0);
  if (spare_elements_ < 0) unsupported("the tensors of this file repeat their storages too often");
  const std::vector<std::int32_t> wide = tensor.type == Type::int16 ? widened(bytes_) : std::vector<std::int32_t>();
  const void* const data = wide.empty() ? static_cast<const void*>(bytes_.data()) : wide.data();
  const DataType stored = stored_type(tensor.type);
  return Array::from(
      {advance(data, tensor.offset * parts, size_of(stored)), stored, span_of(extents), span_of(strides)}, type);
}

Archive::Archive(const std::filesystem::path& path) : zip_(path), names_(zip_.names()) {
  if (!names_.empty()) folder_ = names_[0].substr(0, names_[0].find('/') + 1);
  std::erase_if(names_, [&](const std::string& name) { return !name.starts_with(folder_); });
  for (std::string& name : names_) name.erase(0, folder_.size());
  if (has("byteorder") && read("byteorder", 100) != "little") unsupported("it was saved on a big-endian machine");
}

}  // namespace neurtran::io::torch
