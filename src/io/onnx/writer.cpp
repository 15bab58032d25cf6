// The field numbers are those of onnx.proto.
#include "io/onnx/writer.hpp"

#include <map>
#include <ranges>
#include <utility>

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

FileImage tensor(const std::string& name, const ConstView& dense, std::int64_t element_type) {
  const std::int64_t bytes = dense.size() * size_of(dense.type());
  require_room(bytes);
  FileImage image;
  image.append(message([&](Fields& fields) {
    for (const std::int64_t extent : dense.extents()) fields.add_integer(1, extent);
    fields.add_integer(2, element_type);
    if (!name.empty()) fields.add_bytes(8, name);
    fields.begin_bytes(9, bytes);
  }));
  image.borrow({static_cast<const char*>(dense.data()), static_cast<std::size_t>(bytes)});
  return image;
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

std::string value_info(const Declaration& declared) {
  const std::string dimensions = message([&](Fields& list) {
    for (const Dimension& dimension : declared.shape) {
      list.add_bytes(1, message([&](Fields& fields) {
                       if (const auto* extent = std::get_if<std::int64_t>(&dimension)) fields.add_integer(1, *extent);
                       if (const auto* label = std::get_if<std::string>(&dimension);
                           label != nullptr && !label->empty())
                         fields.add_bytes(2, *label);
                     }));
    }
  });
  const std::string tensor_type = message([&](Fields& fields) {
    fields.add_integer(1, declared.element_type);
    fields.add_bytes(2, dimensions);
  });
  return message([&](Fields& info) {
    info.add_bytes(1, declared.name);
    if (!declared.note.empty()) info.add_bytes(3, declared.note);
    info.add_bytes(2, message([&](Fields& type) { type.add_bytes(1, tensor_type); }));
  });
}

/// An attribute that holds a message in the given field, and has the given type.
std::string message_attribute(std::string_view name, std::uint64_t field, std::int64_t type, std::string_view bytes) {
  return message([&](Fields& fields) {
    fields.add_bytes(1, name);
    fields.add_bytes(field, bytes);
    fields.add_integer(20, type);
  });
}

}  // namespace

std::string Writer::new_name(std::string_view wanted) { return unique(wanted, value_names_); }

Names Writer::add(Entry entry, std::size_t count) {
  constexpr std::size_t longest_compared = 1024;
  Names key{entry.op_type};
  key.insert(key.end(), entry.inputs.begin(), entry.inputs.end());
  const bool is_short =
      std::ranges::all_of(entry.attributes, [](const std::string& one) { return one.size() <= longest_compared; });
  if (is_short) key.insert(key.end(), entry.attributes.begin(), entry.attributes.end());
  for (const Scope& scope : graphs_) {
    if (const auto found = scope.known.find(key); is_short && found != scope.known.end()) return found->second;
  }
  while (entry.outputs.size() < count) entry.outputs.push_back(new_name(layer_ + "/" + entry.op_type));
  if (is_short) graphs_.back().known[key] = entry.outputs;
  return graphs_.back().nodes.emplace_back(std::move(entry)).outputs;
}

Names Writer::node(const Layer& node, Names inputs, std::size_t count, const Body* body) {
  while (inputs.back().empty()) inputs.pop_back();
  Entry entry{node.op_type, layer_, std::move(inputs), {}, {}};
  for (const auto& named : node.attributes) entry.attributes.push_back(attribute(node.attributes, named.first));
  if (body != nullptr) {
    entry.attributes.push_back(message_attribute("body", 6, 5, body->bytes));
    entry.captured = body->captured;
  }
  return add(std::move(entry), count);
}

std::string Writer::initializer(std::string_view name, const ConstView& values, std::string_view note, bool is_kept) {
  const std::string own = new_name(name);
  FileImage bytes = tensor(own, values, element_type(values.type()));
  bytes.append(message([&](Fields& fields) { fields.add_bytes(12, note); }));
  return initializers_.emplace_back(Initializer{own, std::move(bytes), is_kept}).name;
}

std::string Writer::constant(const ConstView& values, std::int64_t element_type) {
  const Array array = Array::from(values, data_type(element_type, {}));
  const std::string bytes = tensor("", array.view(), element_type).joined();
  return add({"Constant", layer_ + "/constant", {}, {}, {message_attribute("value", 5, 4, bytes)}}, 1)[0];
}

std::string Writer::integers(const std::vector<std::int64_t>& values) {
  return constant({values.data(), {std::ssize(values)}}, int64_type);
}

Writer::Body Writer::end_body(const std::vector<Declaration>& inputs, const std::vector<Declaration>& outputs,
                              const Names& results) {
  std::vector<Entry> nodes = std::move(graphs_.back().nodes);
  graphs_.pop_back();
  Body body;
  std::set<std::string>& wanted = body.captured;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    nodes.push_back({"Identity", outputs[i].name, {results[i]}, {outputs[i].name}, {}});
    wanted.insert(outputs[i].name);
  }
  for (Entry& entry : std::views::reverse(nodes)) {
    std::size_t used = 0;
    for (std::size_t i = 0; i < entry.outputs.size(); ++i) used = wanted.erase(entry.outputs[i]) > 0 ? i + 1 : used;
    const bool has_body = entry.op_type == "Scan" || entry.op_type == "Loop";
    if (used == 0 || !has_body) entry.outputs.resize(used);  // The later results of any other node are optional.
    if (used == 0) continue;
    wanted.insert(entry.inputs.begin(), entry.inputs.end());
    wanted.merge(entry.captured);
  }
  Fields graph(body.bytes);
  graph.add_bytes(2, graphs_.empty() ? "network" : "body");
  for (const Entry& entry : nodes) {
    if (entry.outputs.empty()) continue;
    graph.add_bytes(1, message([&](Fields& fields) {
                      for (const std::string& input : entry.inputs) fields.add_bytes(1, input);
                      for (const std::string& output : entry.outputs) fields.add_bytes(2, output);
                      fields.add_bytes(3, unique(entry.layer, node_names_));
                      fields.add_bytes(4, entry.op_type);
                      for (const std::string& one : entry.attributes) fields.add_bytes(5, one);
                    }));
    if (entry.op_type == "Gelu") require_opset(20);
    if (entry.op_type == "GroupNormalization") require_opset(21);
  }
  for (const Declaration& input : inputs) graph.add_bytes(11, value_info(input));
  for (const Declaration& output : outputs) graph.add_bytes(12, value_info(output));
  return body;
}

void Writer::add_metadata(std::string_view key, std::string_view value) {
  Fields(metadata_).add_bytes(14, message([&](Fields& entry) {
                                entry.add_bytes(1, key);
                                entry.add_bytes(2, value);
                              }));
}

FileImage Writer::finish(const std::vector<Declaration>& inputs, const std::vector<Declaration>& outputs,
                         const Names& results) {
  constexpr std::int64_t header_bytes = 100;
  Body body = end_body(inputs, outputs, results);
  FileImage graph;
  graph.append(std::move(body.bytes));
  for (const Initializer& one : initializers_) {
    if (!one.is_kept && !body.captured.contains(one.name)) continue;
    graph.append(message([&](Fields& fields) { fields.begin_bytes(5, one.bytes.size()); }));
    graph.append(one.bytes);
  }
  require_room(graph.size() + std::ssize(metadata_) + header_bytes);
  FileImage file;
  file.append(message([&](Fields& model) {
    model.add_integer(1, opset_ <= 18 ? 8 : opset_ <= 20 ? 9 : 10);
    model.add_bytes(2, "neurtran");
    model.begin_bytes(7, graph.size());
  }));
  file.append(graph);
  const std::string opset = message([&](Fields& fields) {
    fields.add_bytes(1, "");
    fields.add_integer(2, opset_);
  });
  file.append(message([&](Fields& model) { model.add_bytes(8, opset); }) + metadata_);
  return file;
}

}  // namespace neurtran::io::onnx
