#include "io/checkpoint/arrays.hpp"

#include <bit>
#include <boost/crc.hpp>

#include "base/attributes.hpp"
#include "base/data_type.hpp"
#include "io/files.hpp"

namespace neurtran::io {
namespace {

using hdf5::Object;

static_assert(std::endian::native == std::endian::little, "checksums are of little-endian bytes");

std::int64_t checksum(const ConstView& dense) {
  boost::crc_32_type crc;
  crc.process_bytes(dense.data(), static_cast<std::size_t>(dense.size() * size_of(dense.type())));
  return static_cast<std::int64_t>(crc.checksum());
}

}  // namespace

void write_array(const Object& group, std::string_view name, const ConstView& dense, Attributes attributes) {
  attributes["crc32"] = checksum(dense);
  group.create_borrowing_dataset(std::string(name), dense).write_attributes(attributes);
}

Array read_array(const Object& group, const std::string& name, bool keeps_integers) {
  const Object dataset = group.child(name);
  const auto read = [&] {
    Array array = dataset.read(keeps_integers);
    const auto recorded = read_integer(dataset.attributes(), "crc32");
    if (const std::int64_t found = recorded ? checksum(array.view()) : 0; recorded && found != *recorded) {
      bad_file("it is damaged: its checksum should be ", *recorded, ", but is ", found,
               " (after changing it on purpose, delete its attribute crc32)");
    }
    return array;
  };
  return in_context(read, "dataset ", Quoted{name});
}

std::string take_text(Attributes& attributes, const std::string& name) {
  std::string text(required(read_text(attributes, name), name));
  attributes.erase(name);
  return text;
}

}  // namespace neurtran::io
