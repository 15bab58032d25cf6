// The field numbers are those of onnx.proto.
#include "io/onnx/writer.hpp"

#include <map>
#include <numeric>

#include "base/attributes.hpp"
#include "base/data_type.hpp"
#include "io/onnx/proto.hpp"
#include "io/onnx/protobuf.hpp"

namespace neurtran::io::onnx {
namespace {

using protobuf::Fields;

template <class Fill>
std::string message(const Fill& fill) {
  std::string bytes;
  Fields fields(bytes);
  fill(fields);
  return bytes;
}

std::string unique(std::string_view wanted, std::set<std::string>& taken) {
  std::string name(wanted.empty() ? "value" : wanted);
  while (!taken.insert(name).second) name.append("_").append(std::to_string(taken.size()));
  return name;
}

void require_room(std::int64_t bytes) {
  if (bytes > max_file_bytes) unsupported("an ONNX file can have at most 2 GB; save a checkpoint");
}

std::string tensor(const std::string& name, const ConstView& values, std::int64_t element_type) {
  const Array array = Array::from(values, data_type(element_type, {}));
  const std::int64_t bytes = values.size() * size_of(array.view().type());
  require_room(bytes);
  return message([&](Fields& fields) {
    for (const std::int64_t extent : values.extents()) fields.add_integer(1, extent);
    fields.add_integer(2, element_type);
    fields.add_bytes(8, name);
    fields.add_bytes(9, {static_cast<const char*>(array.view().data()), static_cast<std::size_t>(bytes)});
  });
}

std::string attribute(const Attributes& attributes, const std::string& name) {
  enum Type : std::uint8_t { real = 1, integer = 2, text = 3, reals = 6, integers = 7, texts = 8 };
  return message([&](Fields& fields) {
    const auto write = [&]<class T>(const T& value) {
      if constexpr (std::is_same_v<T, double>) {
        fields.add_float32(2, static_cast<float>(value));
        return real;
      } else if constexpr (std::is_same_v<T, std::int64_t>) {
        fields.add_integer(3, value);
        return integer;
      } else if constexpr (std::is_same_v<T, std::vector<double>>) {
        for (const double one : value) fields.add_float32(7, static_cast<float>(one));
        return reals;
      } else if constexpr (std::is_same_v<T, std::vector<std::int64_t>>) {
        for (const std::int64_t one : value) fields.add_integer(8, one);
        return integers;
      } else if (name == "activations") {
        for (const std::string_view word : required(read_words(attributes, name), name)) fields.add_bytes(9, word);
        return texts;
      } else {
        fields.add_bytes(4, value);
        return text;
      }
    };
    fields.add_bytes(1, name);
    const Type type = std::visit(write, attributes.at(name));
    fields.add_integer(20, type);
  });
}

}  // namespace

std::string Writer::new_name(std::string_view wanted) { return unique(wanted, value_names_); }

void Writer::add_node(std::string_view op_type, const Names& inputs, const Names& outputs, const Names& attributes) {
  Fields(graph_).add_bytes(1, message([&](Fields& fields) {
                             for (const std::string& input : inputs) fields.add_bytes(1, input);
                             for (const std::string& output : outputs) fields.add_bytes(2, output);
                             fields.add_bytes(3, unique(op_type == "Constant" ? outputs[0] : layer_, node_names_));
                             fields.add_bytes(4, op_type);
                             for (const std::string& one : attributes) fields.add_bytes(5, one);
                           }));
}

void Writer::node(std::string_view op_type, const Names& inputs, const Names& outputs, const Attributes& attributes) {
  static const std::map<std::string_view, std::int64_t> since{
      {"Gelu", 20}, {"GroupNormalization", 21}, {"RMSNormalization", 23}, {"Swish", 24}};
  if (since.contains(op_type)) require_opset(since.at(op_type));
  Names encoded;
  for (const auto& entry : attributes) encoded.push_back(attribute(attributes, entry.first));
  add_node(op_type, inputs, outputs, encoded);
}

std::string Writer::apply(std::string_view op_type, const Names& inputs, const Attributes& attributes) {
  std::string result = new_name(layer_ + "/" + std::string(op_type));
  node(op_type, inputs, {result}, attributes);
  return result;
}

std::string Writer::follow(const Recipe& recipe, const Names& operands) {
  const auto add = [&](const Layer& layer, Names inputs) {
    while (inputs.back().empty()) inputs.pop_back();
    return apply(layer.op_type, inputs, layer.attributes);
  };
  const auto constant_of = [&](const Attribute& value) {
    if (const auto* scales = std::get_if<std::vector<double>>(&value))
      return constant({scales->data(), {std::ssize(*scales)}}, float32_type);
    const auto* scalar = std::get_if<double>(&value);
    return scalar != nullptr ? number(*scalar) : integers(std::get<std::vector<std::int64_t>>(value));
  };
  return neurtran::follow(recipe, operands, [](const std::string& name) { return !name.empty(); }, add, constant_of);
}

std::string Writer::move_axis(const std::string& x, std::size_t rank, std::size_t from, std::size_t to) {
  if (from == to || x.empty()) return x;
  std::vector<std::int64_t> order(rank);
  std::iota(order.begin(), order.end(), 0);
  order.erase(order.begin() + static_cast<std::ptrdiff_t>(from));
  order.insert(order.begin() + static_cast<std::ptrdiff_t>(to), static_cast<std::int64_t>(from));
  return apply("Transpose", {x}, {{"perm", order}});
}

std::string Writer::initializer(std::string_view name, const ConstView& values, std::string_view note, bool is_wide) {
  std::string own = new_name(name);
  std::string bytes = tensor(own, values, element_type(is_wide ? DataType::float64 : real_));
  Fields(bytes).add_bytes(12, note);
  Fields(graph_).add_bytes(5, bytes);
  return own;
}

std::string Writer::constant(const ConstView& values, std::int64_t element_type) {
  constexpr std::int64_t tensor_attribute = 4;
  std::string name = new_name(layer_ + "/constant");
  add_node("Constant", {}, {name}, {message([&](Fields& fields) {
             fields.add_bytes(1, "value");
             fields.add_bytes(5, tensor(name, values, element_type));
             fields.add_integer(20, tensor_attribute);
           })});
  return name;
}

std::string Writer::reals(const ConstView& values) { return constant(values, element_type(real_)); }

std::string Writer::integers(const std::vector<std::int64_t>& values) {
  return constant({values.data(), {std::ssize(values)}}, int64_type);
}

void Writer::declare(bool is_input, const std::string& name, std::int64_t element_type,
                     const std::vector<Dimension>& shape, const std::string& note) {
  const std::string dimensions = message([&](Fields& list) {
    for (const Dimension& dimension : shape) {
      list.add_bytes(1, message([&](Fields& fields) {
                       if (const auto* extent = std::get_if<std::int64_t>(&dimension)) fields.add_integer(1, *extent);
                       if (const auto* label = std::get_if<std::string>(&dimension)) fields.add_bytes(2, *label);
                     }));
    }
  });
  const std::string tensor_type = message([&](Fields& fields) {
    fields.add_integer(1, element_type);
    fields.add_bytes(2, dimensions);
  });
  Fields(graph_).add_bytes(is_input ? 11 : 12, message([&](Fields& info) {
                             info.add_bytes(1, name);
                             if (!note.empty()) info.add_bytes(3, note);
                             info.add_bytes(2, message([&](Fields& type) { type.add_bytes(1, tensor_type); }));
                           }));
}

void Writer::add_metadata(std::string_view key, std::string_view value) {
  Fields(metadata_).add_bytes(14, message([&](Fields& entry) {
                                entry.add_bytes(1, key);
                                entry.add_bytes(2, value);
                              }));
}

std::string Writer::finish() const {
  constexpr std::int64_t header_bytes = 100;
  require_room(std::ssize(graph_) + std::ssize(metadata_) + header_bytes);
  const std::int64_t ir_version = opset_ <= 18 ? 8 : opset_ <= 20 ? 9 : opset_ <= 22 ? 10 : opset_ - 12;
  std::string bytes = message([&](Fields& model) {
    model.add_integer(1, ir_version);
    model.add_bytes(2, "neurtran");
    model.add_bytes(7, message([](Fields& graph) { graph.add_bytes(2, "network"); }) + graph_);
    model.add_bytes(8, message([&](Fields& opset) {
                      opset.add_bytes(1, "");
                      opset.add_integer(2, opset_);
                    }));
  });
  bytes += metadata_;
  return bytes;
}

}  // namespace neurtran::io::onnx
