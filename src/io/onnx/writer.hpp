#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "base/array.hpp"
#include "io/file_image.hpp"
#include "neurtran/description.hpp"

namespace neurtran::io::onnx {

using Names = std::vector<std::string>;

/// An extent, or the name of one that is free. That may be empty.
using Dimension = std::variant<std::int64_t, std::string>;

/// An input or an output of a graph.
struct Declaration {
  std::string name;
  std::int64_t element_type;
  std::vector<Dimension> shape;
  std::string note{};  // NOLINT(readability-redundant-member-init): so that it can be left out.
};

/// Collects the nodes of an ONNX file. Values go by name. Equal nodes are written once, and those that lead to no
/// output are not written.
class Writer {
 public:
  /// A graph, with the values from outside that it reads.
  struct Body {
    std::string bytes;
    std::set<std::string> captured;
  };

  /// `wanted`, or something like it that no other value has.
  std::string new_name(std::string_view wanted);

  /// Later nodes and their results are named after `layer`.
  void start_layer(std::string_view layer) { layer_ = layer; }

  /// Adds a node with `count` results. The attribute `activations` is a list of texts.
  Names node(const Layer& node, Names inputs, std::size_t count, const Body* body = nullptr);

  /// Adds a node with one result.
  std::string apply(const Layer& node, Names inputs) { return this->node(node, std::move(inputs), 1)[0]; }

  /// An initialiser, with the doc string `note`. Unless it `is_kept`, it is written only if it is used. The
  /// `values` are dense, and must outlive the image of the file.
  std::string initializer(std::string_view name, const ConstView& values, std::string_view note, bool is_kept);

  /// A Constant node of ONNX's `element_type`.
  std::string constant(const ConstView& values, std::int64_t element_type);
  std::string integers(const std::vector<std::int64_t>& values);

  /// The nodes between these two calls form a graph of their own, whose outputs are the `results`.
  void begin_body() { graphs_.emplace_back(); }
  Body end_body(const std::vector<Declaration>& inputs, const std::vector<Declaration>& outputs, const Names& results);

  void add_metadata(std::string_view key, std::string_view value);
  void require_opset(std::int64_t opset) { opset_ = std::max(opset_, opset); }

  /// The bytes of the file, as `end_body` would make its graph.
  FileImage finish(const std::vector<Declaration>& inputs, const std::vector<Declaration>& outputs,
                   const Names& results);

 private:
  struct Entry {
    std::string op_type;
    std::string layer;
    Names inputs;
    Names outputs;
    Names attributes;                  ///< Encoded.
    std::set<std::string> captured{};  // NOLINT(readability-redundant-member-init): so that it can be left out.
  };

  struct Scope {
    std::vector<Entry> nodes;
    std::map<Names, Names> known;  ///< From the operator, the inputs and the attributes of a node to its results.
  };

  struct Initializer {
    std::string name;
    FileImage bytes;
    bool is_kept;
  };

  Names add(Entry entry, std::size_t count);

  std::int64_t opset_ = 18;
  std::string layer_;
  std::set<std::string> value_names_;
  std::set<std::string> node_names_;
  std::vector<Scope> graphs_{1};
  std::vector<Initializer> initializers_;
  std::string metadata_;
};

}  // namespace neurtran::io::onnx
