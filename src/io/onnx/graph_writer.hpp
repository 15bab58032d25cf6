#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/window.hpp"
#include "control/scan.hpp"
#include "control/while_loop.hpp"
#include "graph/builder.hpp"
#include "io/onnx/writer.hpp"
#include "ops/convolution.hpp"
#include "ops/fourier.hpp"
#include "ops/indexing.hpp"
#include "ops/pooling.hpp"
#include "ops/shaping.hpp"
#include "ops/sort.hpp"

namespace neurtran::io::onnx {

/// Writes the nodes of a graph as ONNX's. An operator that ONNX lacks is first defined by others, in the same builder.
class GraphWriter {
 public:
  /// `sizes` owns the formulas in the graph's shapes.
  GraphWriter(Writer& writer, Builder& builder, SizeTable& sizes,
              std::function<std::string_view(std::size_t)> name_of_layer)
      : writer_(writer), builder_(builder), sizes_(sizes), name_of_layer_(std::move(name_of_layer)) {}

  /// A new value that stands for one in the file. uint8 also serves for bool.
  Value named(std::string name, const TensorType& type);

  /// The same for the next input of the file. Free extents and symbols are read from the inputs' shapes.
  Value input(std::string name, const TensorType& type);

  /// Says that `value` is `other`, which is in the file or can be written.
  void equate(Value value, Value other);

  /// Gives a symbol a value, an int64 scalar, where no input has an axis of it.
  void offer_count(Symbol symbol, Value count) { counts_.try_emplace(symbol, count); }

  /// Writes all that these values need.
  void write(const Values& values);
  std::string name_of(Value value) { return name_of(value, unchanged_order(value.rank())); }

  /// A bool that is true where `x` is not zero.
  Value condition(Value x);

  /// A number of the given type for each of a bool.
  Value numbers_for(Value truths, DataType type);

  /// Writes a node with one result of the given type.
  Value call(const Layer& node, const Values& operands, const TensorType& type);

 private:
  /// How a value lies in the file.
  struct Term {
    std::string name;
    ops::AxisOrder order;  ///< The value is the named one, permuted so. No node is written for that until one must be.
    Value truths{};  // NOLINT(readability-redundant-member-init): the bool whose 1 and 0 it holds, if there is one.
  };

  static ops::AxisOrder unchanged_order(std::size_t rank);
  static std::int64_t signed_axis(std::size_t axis) { return static_cast<std::int64_t>(axis); }
  static Value filled(Value like, double number, const Shape& shape) {
    return ops::broadcast(ops::constant(like.builder(), like.type(), number), 0, shape);
  }
  void start_layer(std::size_t layer);
  Term term_of(Value value);
  Value with_term(Term term, const TensorType& type);

  /// The name of `value` with its axes permuted.
  std::string name_of(Value value, const ops::AxisOrder& order);
  Names names_of(const Values& values);

  /// What the producer of `y` gives, for each of its outputs that this writes.
  Values translated(Value y);
  Value moved(Value y, const Values& inputs);
  Value reshaped(Value x, const Shape& shape);
  Value joined_parts(const ops::Concatenate& op, const Values& parts, Value y);
  Value value_of(Size size);
  Value list_of(const std::vector<Size>& sizes);
  Value list_of(const Shape& shape);

  // export_elements.cpp
  Value elementwise(Function function, Value a, Value b);

  /// As `call`, for a node whose operands broadcast. They all have the shape of the result.
  Value broadcast_call(const Layer& node, Values operands, DataType type);

  // export_axes.cpp
  Value gathered(const ops::Gather& op, Value y);
  Value scattered(const ops::Scatter& op, Value y);
  Value sorted(const ops::ArgSort& op, Value y);
  Values transformed(const ops::FourierForm& form, const Values& inputs, const Values& outputs);

  // export_windows.cpp
  /// Empty if there is a `bias`, and ONNX's node cannot take it.
  Value convolution(Value y, Value bias = {});
  Value dense(const ops::Convolution& op, Value a, Value b, Value bias, const TensorType& type);
  Value transposed_convolution(const ops::Convolution& op, Value y, Value bias);
  Value pooling(Value y);
  Value converted_pooling(const ops::Pool& op, Value y);
  Value unpooling(const ops::Unpool& op, Value y);

  /// ONNX's node for a forward pooling, with the channels second, if there is one that runtimes have.
  Values pooling_node(const ops::Pool& op, const Values& operands);

  // export_loops.cpp
  Values scan(const ops::Scan& op, const Values& inputs, const Values& outputs);
  Values repetition(const ops::While& op, const Values& inputs, const Values& outputs);

  /// Writes a graph with inputs of these types, and with the outputs that `define` gives for them.
  Writer::Body body_of(const std::vector<TensorType>& types, const std::function<Values(const Values&)>& define);
  Values results_like(const Names& names, const Values& outputs);

  Writer& writer_;
  Builder& builder_;
  SizeTable& sizes_;
  std::function<std::string_view(std::size_t)> name_of_layer_;
  std::size_t layer_ = 0;
  std::map<ValueId, Term> terms_;
  std::vector<ValueId> history_;  ///< The keys of `terms_` in their order, so that a body can take back its own.
  std::vector<Values> extents_;   ///< Of each input, as int64 scalars.
  std::map<Symbol, Value> counts_;
  std::map<const Polynomial*, Value> formulas_;
};

}  // namespace neurtran::io::onnx
