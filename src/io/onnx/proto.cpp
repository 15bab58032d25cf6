#include "io/onnx/proto.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>

#include "base/data_type.hpp"
#include "base/pages.hpp"
#include "io/files.hpp"
#include "io/onnx/protobuf.hpp"
#include "nn/build/control_flow.hpp"

// The field numbers are those of onnx.proto. A field with another wire type than its own is skipped as unknown.
namespace neurtran::io::onnx {
namespace {

using protobuf::bytes;
using protobuf::number;
using protobuf::Reader;
using protobuf::single;
using protobuf::wide;

struct ElementType {
  std::int64_t number;
  DataType type;
};

constexpr std::array<ElementType, 9> element_types{{{1, DataType::float32},
                                                    {2, DataType::uint8},
                                                    {3, DataType::int8},
                                                    {6, DataType::int32},
                                                    {7, DataType::int64},
                                                    {9, DataType::uint8},
                                                    {10, DataType::float16},
                                                    {11, DataType::float64},
                                                    {16, DataType::bfloat16}}};

template <class T>
void append(std::vector<T>& list, Reader packed, T (Reader::*entry)()) {
  while (!packed.is_done()) list.push_back((packed.*entry)());
}

void read_entry(Reader reader, Entries& entries) {
  std::array<std::string_view, 2> parts;
  while (reader.next()) {
    switch (reader.tag()) {
      case bytes(1): parts[0] = reader.text(); break;
      case bytes(2): parts[1] = reader.text(); break;
      default: reader.skip();
    }
  }
  entries[parts[0]] = parts[1];
}

/// A packed list of all the tensor's numbers has the bytes of its raw data, and serves as those without a copy.
void read_reals(std::string_view packed, DataType type, Tensor& tensor) {
  auto bytes = static_cast<double>(size_of(type));
  for (const std::int64_t extent : tensor.dims) bytes *= static_cast<double>(extent);
  if (std::ssize(packed) > large_block && static_cast<double>(packed.size()) == bytes &&
      tensor.element_type == element_type(type) && tensor.reals.empty() && !tensor.raw_data) {
    tensor.raw_data = packed;
  } else {
    append(tensor.reals, Reader(packed), type == DataType::float32 ? &Reader::float32 : &Reader::float64);
  }
}

Tensor read_tensor(Reader reader) {
  Tensor tensor;
  while (reader.next()) {
    switch (reader.tag()) {
      case number(1): tensor.dims.push_back(reader.integer()); break;
      case bytes(1): append(tensor.dims, reader.message(), &Reader::integer); break;
      case number(2): tensor.element_type = reader.integer(); break;
      case single(4): tensor.reals.push_back(reader.float32()); break;
      case bytes(4): read_reals(reader.text(), DataType::float32, tensor); break;
      case number(5):
      case number(7): tensor.integers.push_back(reader.integer()); break;
      case bytes(5):
      case bytes(7): append(tensor.integers, reader.message(), &Reader::integer); break;
      case bytes(8): tensor.name = reader.text(); break;
      case bytes(9): tensor.raw_data = reader.text(); break;
      case wide(10): tensor.reals.push_back(reader.float64()); break;
      case bytes(10): read_reals(reader.text(), DataType::float64, tensor); break;
      case bytes(12): tensor.note = reader.text(); break;
      case bytes(13): read_entry(reader.message(), tensor.external_data); break;
      case number(14): tensor.is_external = reader.integer() == 1; break;
      case bytes(16): read_entry(reader.message(), tensor.metadata); break;
      default: reader.skip();
    }
  }
  return tensor;
}

void read_graph(Reader reader, Graph& graph, int depth);

void read_attribute(Reader reader, Node& node, int depth) {
  constexpr std::int64_t float_type = 1;
  constexpr std::int64_t int_type = 2;
  constexpr std::int64_t string_type = 3;
  std::string_view name;
  for (Reader fields = reader; fields.next(bytes(1));) name = fields.text();
  std::string_view referred;
  std::int64_t type = 0;
  std::optional<Attribute> value;
  std::string words;
  std::vector<double> reals;
  std::vector<std::int64_t> integers;
  while (reader.next()) {
    switch (reader.tag()) {
      case single(2): value = reader.float32(); break;
      case number(3): value = reader.integer(); break;
      case bytes(4): value = std::string(reader.text()); break;
      case bytes(5): node.tensors[name] = read_tensor(reader.message()); break;
      case bytes(6): {
        const auto graph = std::make_shared<Graph>();
        read_graph(reader.message(), *graph, depth + 1);
        node.graphs[name] = graph;
        break;
      }
      case single(7): reals.push_back(reader.float32()); break;
      case bytes(7): append(reals, reader.message(), &Reader::float32); break;
      case number(8): integers.push_back(reader.integer()); break;
      case bytes(8): append(integers, reader.message(), &Reader::integer); break;
      case bytes(9): words.append(words.empty() ? "" : " ").append(reader.text()); break;
      case number(20): type = reader.integer(); break;
      case bytes(21): referred = reader.text(); break;
      default: reader.skip();
    }
  }
  if (!referred.empty()) {
    node.references[name] = referred;
    return;
  }
  // A writer that follows proto3 leaves out a zero or an empty text.
  if (!value && (type == float_type || type == int_type)) value = std::int64_t{0};
  if (!value && (type == string_type || !words.empty())) value = words;
  node.attributes[std::string(name)] = value ? *value : reals.empty() ? Attribute(integers) : Attribute(reals);
}

Node read_node(Reader reader, int depth) {
  Node node;
  while (reader.next()) {
    switch (reader.tag()) {
      case bytes(1): node.inputs.push_back(reader.text()); break;
      case bytes(2): node.outputs.push_back(reader.text()); break;
      case bytes(3): node.name = reader.text(); break;
      case bytes(4): node.op_type = reader.text(); break;
      case bytes(5): read_attribute(reader.message(), node, depth); break;
      case bytes(7): node.domain = reader.text(); break;
      case bytes(8): node.overload = reader.text(); break;
      case bytes(9): read_entry(reader.message(), node.metadata); break;
      default: reader.skip();
    }
  }
  return node;
}

void read_tensor_type(Reader reader, ValueInfo& info) {
  for (Reader fields = reader; fields.next(number(1));) info.element_type = fields.integer();
  while (reader.next(bytes(2))) {
    info.has_shape = true;
    for (Reader shape = reader.message(); shape.next(bytes(1));) {
      Reader dimension = shape.message();
      Reader named = dimension;
      info.dim_names.push_back(named.next(bytes(2)) ? named.text() : "");
      const std::int64_t extent = dimension.next(number(1)) ? dimension.integer() : 0;
      info.dims.push_back(extent > 0 ? extent : free_extent);
    }
  }
}

ValueInfo read_value_info(Reader reader) {
  ValueInfo info;
  for (Reader fields = reader; fields.next(bytes(1));) info.name = fields.text();
  for (Reader fields = reader; fields.next(bytes(3));) info.note = fields.text();
  for (Reader fields = reader; fields.next(bytes(4));) read_entry(fields.message(), info.metadata);
  while (reader.next(bytes(2))) {
    for (Reader type = reader.message(); type.next(bytes(1));) read_tensor_type(type.message(), info);
  }
  return info;
}

void read_graph(Reader reader, Graph& graph, int depth) {
  if (depth > max_control_depth) unsupported("graphs and functions can nest at most ", max_control_depth, " deep");
  const Reader start = reader;
  while (reader.next()) {
    switch (reader.tag()) {
      case bytes(1): graph.nodes.push_back(read_node(reader.message(), depth)); break;
      case bytes(5): {
        Tensor tensor = read_tensor(reader.message());
        tensor.is_initializer = true;
        graph.constants.insert_or_assign(std::string_view(tensor.name), std::move(tensor));
        break;
      }
      case bytes(11): graph.inputs.push_back(read_value_info(reader.message())); break;
      case bytes(12): graph.outputs.push_back(read_value_info(reader.message())); break;
      case bytes(16): read_entry(reader.message(), graph.metadata); break;
      default: reader.skip();
    }
    if (std::max({graph.nodes.size(), graph.constants.size(), graph.inputs.size(), graph.outputs.size()}) > max_layers)
      unsupported("a model can have at most ", max_layers, " nodes and constants");
  }
  const auto add_metadata = [&](const ValueInfo& info) {
    if (const auto found = graph.constants.find(info.name); found != graph.constants.end())
      found->second.metadata.insert(info.metadata.begin(), info.metadata.end());
  };
  std::ranges::for_each(graph.inputs, add_metadata);
  for (Reader fields = start; fields.next(bytes(13));) add_metadata(read_value_info(fields.message()));
}

void read_opset(Reader reader, File& file) {
  std::string_view domain;
  for (Reader fields = reader; fields.next(bytes(1));) domain = fields.text();
  if ((domain.empty() || domain == "ai.onnx") && reader.next(number(2))) file.opset = reader.integer();
}

void read_function(Reader reader, File& file) {
  LocalFunction function;
  Node& signature = function.signature;
  while (reader.next()) {
    switch (reader.tag()) {
      case bytes(1): signature.op_type = reader.text(); break;
      case bytes(4): signature.inputs.push_back(reader.text()); break;
      case bytes(5): signature.outputs.push_back(reader.text()); break;
      case bytes(7): function.nodes.push_back(read_node(reader.message(), 0)); break;
      case bytes(10): signature.domain = reader.text(); break;
      case bytes(11): read_attribute(reader.message(), signature, 0); break;
      case bytes(13): signature.overload = reader.text(); break;
      default: reader.skip();
    }
    if (function.nodes.size() > max_layers)
      unsupported("a model can have at most ", max_layers, " nodes and constants");
  }
  const std::array key{signature.domain, signature.op_type, signature.overload};
  file.functions.insert_or_assign(key, std::move(function));
}

std::int64_t external_number(const Tensor& tensor, std::string_view key, std::int64_t fallback) {
  const auto found = tensor.external_data.find(key);
  if (found == tensor.external_data.end()) return fallback;
  const std::string_view digits = found->second;
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (error != std::errc() || end != digits.data() + digits.size())
    bad_file("its ", key, " must be a number, but is ", Quoted{digits});
  return value;
}

Array read_external(const Tensor& tensor, const std::filesystem::path& model, DataType type, std::int64_t size) {
  const auto found = tensor.external_data.find("location");
  if (found == tensor.external_data.end()) bad_file("its values are external, but it does not say where");
  const auto read = [&] {
    const std::filesystem::path path = file_beside(model, found->second);
    if (const std::int64_t length = external_number(tensor, "length", size); length != size) {
      bad_file("the shape needs ", size, " bytes of it, but the length is ", length);
    }
    InputFile file(path);
    const std::int64_t offset = external_number(tensor, "offset", 0);
    file.require(offset, size);
    Array array(type, tensor.dims);
    file.read(offset, size, array.view().mutable_data());
    return array;
  };
  return in_context(read, "its values are in ", Quoted{found->second}, ", which must be kept beside the model");
}

}  // namespace

std::string_view entry_of(const Entries& entries, std::string_view key) {
  const auto found = entries.find(key);
  return found == entries.end() ? std::string_view() : found->second;
}

std::string column_key(bool is_input, std::size_t array, std::size_t column) {
  return Text::of("neurtran ", is_input ? "input " : "output ", array, " column ", column).str();
}

File parse(std::string_view contents) {
  File file;
  bool has_graph = false;
  for (Reader reader(contents); reader.next();) {
    switch (reader.tag()) {
      case bytes(2): file.producer = reader.text(); break;
      case bytes(7):
        read_graph(reader.message(), file, 0);
        has_graph = true;
        break;
      case bytes(8): read_opset(reader.message(), file); break;
      case bytes(14): read_entry(reader.message(), file.metadata); break;
      case bytes(25): read_function(reader.message(), file); break;
      default: reader.skip();
    }
  }
  const bool needs_opset = file.nodes.empty() || std::ranges::any_of(file.nodes, &Node::is_standard);
  if (!has_graph || (file.opset == 0 && needs_opset)) {
    bad_file("it starts like an ONNX model, but has no ", has_graph ? "opset" : "graph", "; it may be truncated");
  }
  return file;
}

void refuse_attribute(std::string_view name, std::string_view op_type) {
  unsupported("neurtran knows no attribute ", Quoted{name}, " of ONNX's ", op_type, ", which might change its result");
}

DataType data_type(std::int64_t element_type, const Text& owner) {
  const auto* const found = std::ranges::find(element_types, element_type, &ElementType::number);
  if (found == element_types.end())
    unsupported(owner, " must hold float32, float64, int32, int64 or bool, but has ONNX's element type ", element_type);
  return found->type;
}

std::int64_t element_type(DataType type) { return std::ranges::find(element_types, type, &ElementType::type)->number; }

bool holds_reals(std::int64_t element_type) {
  const auto* const found = std::ranges::find(element_types, element_type, &ElementType::number);
  return found != element_types.end() && !is_integer(found->type);
}

bool is_one_number(const Tensor& tensor) { return std::ranges::count(tensor.dims, 1) == std::ssize(tensor.dims); }

std::string_view original_of(const File& file, std::string_view name) {
  const auto found = file.constants.find(name);
  return found == file.constants.end() || found->second.original.empty() ? name : found->second.original;
}

Array read_values(const Tensor& tensor, const std::filesystem::path& model) {
  const DataType type = data_type(tensor.element_type, Text::of("it"));
  const std::int64_t count = checked_product(tensor.dims);
  const std::int64_t size = count * size_of(type);
  if (tensor.is_external) return read_external(tensor, model, type, size);
  const std::optional<std::string_view>& raw = tensor.raw_data;
  const std::int64_t listed = is_real(type) ? std::ssize(tensor.reals) : std::ssize(tensor.integers);
  const std::int64_t present = raw ? std::ssize(*raw) : listed * size_of(type);
  if (present != size) bad_file("its shape ", tensor.dims, " needs ", size, " bytes, but it has ", present);

  Array array(type, tensor.dims);
  if (size == 0) return array;
  if (raw) {
    std::memcpy(array.view().mutable_data(), raw->data(), raw->size());
  } else if (is_half(type)) {  // The integers are their bits.
    std::ranges::transform(tensor.integers, static_cast<std::uint16_t*>(array.view().mutable_data()),
                           [](std::int64_t bits) { return static_cast<std::uint16_t>(bits); });
  } else {
    copy(is_real(type) ? ConstView(tensor.reals.data(), tensor.dims) : ConstView(tensor.integers.data(), tensor.dims),
         array.view());
  }
  return array;
}

}  // namespace neurtran::io::onnx
