#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/array.hpp"
#include "neurtran/description.hpp"
#include "nn/layers/recipe.hpp"

namespace neurtran::io::onnx {

using Names = std::vector<std::string>;

/// An extent, or the name of one that is free.
using Dimension = std::variant<std::int64_t, std::string>;

/// Collects the nodes of an ONNX file. Values go by name.
class Writer {
 public:
  /// `real` is the type of the real constants.
  explicit Writer(DataType real) : real_(real) {}

  /// `wanted`, or something like it that no other value has.
  std::string new_name(std::string_view wanted);

  /// Later nodes and their results are named after `layer`.
  void start_layer(std::string_view layer) { layer_ = layer; }

  /// Adds a node. The attribute `activations` is a list of texts.
  void node(std::string_view op_type, const Names& inputs, const Names& outputs, const Attributes& attributes);

  /// Adds a node with one result, and gives its name.
  std::string apply(std::string_view op_type, const Names& inputs, const Attributes& attributes = {});

  /// Adds the nodes of a recipe, and gives the name of its result.
  std::string follow(const Recipe& recipe, const Names& operands);

  /// Moves one axis of an array of the given rank.
  std::string move_axis(const std::string& x, std::size_t rank, std::size_t from, std::size_t to);

  /// An initialiser, with the doc string `note`. It holds float64 if it `is_wide`, and else the type of the reals.
  std::string initializer(std::string_view name, const ConstView& values, std::string_view note, bool is_wide);

  /// A Constant node of ONNX's `element_type`.
  std::string constant(const ConstView& values, std::int64_t element_type);
  std::string reals(const ConstView& values);
  std::string number(double value) { return reals({&value, DataType::float64, {}}); }
  std::string integers(const std::vector<std::int64_t>& values);

  void declare(bool is_input, const std::string& name, std::int64_t element_type, const std::vector<Dimension>& shape,
               const std::string& note = {});

  void add_metadata(std::string_view key, std::string_view value);

  void require_opset(std::int64_t opset) { opset_ = std::max(opset_, opset); }

  /// The bytes of the file.
  [[nodiscard]] std::string finish() const;

 private:
  void add_node(std::string_view op_type, const Names& inputs, const Names& outputs, const Names& attributes);

  DataType real_;
  std::int64_t opset_ = 18;
  std::string layer_;
  std::set<std::string> value_names_;
  std::set<std::string> node_names_;
  std::string graph_;
  std::string metadata_;
};

}  // namespace neurtran::io::onnx
