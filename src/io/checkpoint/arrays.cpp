#include "io/checkpoint/arrays.hpp"

#include <array>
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

void require_checksum(const Object& dataset, const ConstView& dense) {
  const auto recorded = read_integer(dataset.attributes(), "crc32");
  if (const std::int64_t found = recorded ? checksum(dense) : 0; recorded && found != *recorded) {
    bad_file("it is damaged: its checksum should be ", *recorded, ", but is ", found,
             " (after changing it on purpose, delete its attribute crc32)");
  }
}

/// The bytes of a text, or the numbers of a list.
ConstView elements_of(const Attribute& attribute) {
  if (const auto* const text = std::get_if<std::string>(&attribute))
    return {text->data(), DataType::uint8, std::array{std::ssize(*text)}};
  if (const auto* const list = std::get_if<std::vector<std::int64_t>>(&attribute))
    return {list->data(), {std::ssize(*list)}};
  if (const auto* const list = std::get_if<std::vector<double>>(&attribute)) return {list->data(), {std::ssize(*list)}};
  return {nullptr, DataType::uint8, std::array<std::int64_t, 1>{}};
}

template <class List>
List list_of(const ConstView& elements, DataType type) {
  if (elements.extents().size() != 1) bad_file("a long attribute must have one axis");
  List list(static_cast<std::size_t>(elements.size()), 0);
  copy(elements, {list.data(), type, elements.extents()});
  return list;
}

Attribute attribute_in(const Object& dataset) {
  const Array array = dataset.read(true);
  Attribute value = read_flag(dataset.attributes(), "is_text").value_or(false)
                        ? Attribute(list_of<std::string>(array.view(), DataType::uint8))
                    : is_real(array.view().type())
                        ? Attribute(list_of<std::vector<double>>(array.view(), DataType::float64))
                        : Attribute(list_of<std::vector<std::int64_t>>(array.view(), DataType::int64));
  require_checksum(dataset, elements_of(value));
  return value;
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
    require_checksum(dataset, array.view());
    return array;
  };
  return in_context(read, "dataset ", Quoted{name});
}

void write_any_attributes(const Object& group, const Attributes& attributes) {
  Attributes small;
  std::string names;
  for (const auto& [name, value] : attributes) {
    const ConstView elements = elements_of(value);
    if (elements.size() * size_of(elements.type()) < hdf5::max_attribute_bytes) {
      small.emplace(name, value);
      continue;
    }
    write_array(group, "attribute_" + name, elements,
                {{"is_text", std::int64_t{elements.type() == DataType::uint8 ? 1 : 0}}});
    names += (names.empty() ? "" : " ") + name;
  }
  if (!names.empty()) small["long_attributes"] = names;
  group.write_attributes(small);
}

Attributes read_any_attributes(const Object& group, std::vector<std::string>& children) {
  Attributes attributes = group.attributes();
  for (const std::string_view name :
       read_words(attributes, "long_attributes").value_or(ShortList<std::string_view>())) {
    const std::string dataset = "attribute_" + std::string(name);
    if (name == "long_attributes" || std::erase(children, dataset) == 0)
      bad_file("its dataset ", Quoted{dataset}, " is missing");
    attributes[std::string(name)] =
        in_context([&] { return attribute_in(group.child(dataset)); }, "dataset ", Quoted{dataset});
  }
  attributes.erase("long_attributes");
  return attributes;
}

std::string take_text(Attributes& attributes, const std::string& name) {
  std::string text(required(read_text(attributes, name), name));
  attributes.erase(name);
  return text;
}

}  // namespace neurtran::io
