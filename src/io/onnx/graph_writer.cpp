#include "io/onnx/graph_writer.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <numeric>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "control/composite.hpp"
#include "io/onnx/proto.hpp"
#include "nn/build/evaluator.hpp"
#include "nn/layers/array_functions.hpp"
#include "nn/layers/layer_kind.hpp"
#include "ops/elementwise.hpp"
#include "ops/matmul.hpp"
#include "ops/softmax.hpp"

namespace neurtran::io::onnx {
namespace {

/// The axes of `longer` to leave out, all of the extent 1, so that the rest is `shorter`.
std::optional<std::vector<std::int64_t>> unit_axes(const Shape& shorter, const Shape& longer) {
  std::vector<std::int64_t> axes;
  std::size_t matched = 0;
  for (std::size_t axis = 0; axis < longer.size(); ++axis) {
    if (matched < shorter.size() && is_as_long(shorter[matched], longer[axis])) {
      ++matched;
    } else if (longer[axis] == 1) {
      axes.push_back(static_cast<std::int64_t>(axis));
    } else {
      return std::nullopt;
    }
  }
  return matched == shorter.size() ? std::optional(axes) : std::nullopt;
}

}  // namespace

ops::AxisOrder GraphWriter::unchanged_order(std::size_t rank) {
  ops::AxisOrder order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Value GraphWriter::with_term(Term term, const TensorType& type) {
  const Value value = builder_.input(type);
  terms_[history_.emplace_back(value.id())] = std::move(term);
  return value;
}

Value GraphWriter::named(std::string name, const TensorType& type) {
  return with_term({std::move(name), unchanged_order(type.shape.size())}, type);
}

Value GraphWriter::input(std::string name, const TensorType& type) {
  const Value x = named(std::move(name), type);
  const Value shape = call({"Shape"}, {x}, {DataType::int64, {std::ssize(type.shape)}});
  Values& extents = extents_.emplace_back();
  for (const Extent extent : type.shape) {
    const Value place = scalar_of(builder_, extents.size(), DataType::int64);
    extents.push_back(call({"Gather"}, {shape, place}, {DataType::int64, {}}));
    if (extent.has_rows()) offer_count(extent.symbol, extents.back());
  }
  return x;
}

void GraphWriter::equate(Value value, Value other) {
  Term term = term_of(other);
  terms_[history_.emplace_back(value.id())] = std::move(term);
}

Value GraphWriter::call(const Layer& node, const Values& operands, const TensorType& type) {
  return named(writer_.apply(node, names_of(operands)), type);
}

GraphWriter::Term GraphWriter::term_of(Value value) {
  write({value});
  return terms_.at(value.id());
}

std::string GraphWriter::name_of(Value value, const ops::AxisOrder& order) {
  const Term term = term_of(value);
  std::vector<std::int64_t> both;
  for (const std::size_t axis : order) both.push_back(signed_axis(term.order[axis]));
  return std::ranges::is_sorted(both) ? term.name : writer_.apply({"Transpose", {{"perm", both}}}, {term.name});
}

Names GraphWriter::names_of(const Values& values) {
  Names names;
  for (const Value value : values) names.push_back(value ? name_of(value) : "");
  return names;
}

void GraphWriter::write(const Values& values) {
  std::set<ValueId> needed;
  for (Values waiting = values; !waiting.empty();) {
    const Value value = waiting.back();
    waiting.pop_back();
    if (terms_.contains(value.id()) || !needed.insert(value.id()).second) continue;
    if (value.producer() == nullptr) fail(Status::internal_error, "an export lacks one of its values");
    std::ranges::copy(builder_.values(value.producer()->inputs), std::back_inserter(waiting));
  }
  const std::size_t outer_layer = layer_;
  for (const ValueId id : needed) {
    if (terms_.contains(id)) continue;
    const Value y(builder_, id);
    start_layer(y.producer()->layer);
    const Values results = translated(y);
    for (std::size_t i = 0; i < results.size(); ++i)
      equate(results.size() == 1 ? y : Value(builder_, y.producer()->outputs[i]), results[i]);
  }
  if (!needed.empty()) start_layer(outer_layer);
}

void GraphWriter::start_layer(std::size_t layer) {
  builder_.set_layer(layer_ = layer);
  writer_.start_layer(name_of_layer_(layer));
}

Values GraphWriter::translated(Value y) {
  const neurtran::Node& node = *y.producer();
  const Values inputs = builder_.values(node.inputs);
  const Values outputs = builder_.values(node.outputs);
  if (const auto* op = made_by<ops::Elementwise>(y)) return {elementwise(op->function, inputs.front(), inputs.back())};
  if (made_by<ops::Convolution>(y) != nullptr) return {convolution(y)};
  if (made_by<ops::Pool>(y) != nullptr) return {pooling(y)};
  if (const auto* op = made_by<ops::Unpool>(y)) return {unpooling(*op, y)};
  if (const auto* op = made_by<ops::Scan>(y)) return scan(*op, inputs, outputs);
  if (const auto* op = made_by<ops::While>(y)) return repetition(*op, inputs, outputs);
  if (const auto* op = made_by<ops::Composite>(y)) {
    if (inputs.size() == 1 && find_layer_kind(op->meaning.op_type)->has(LayerKind::elementwise))
      return {broadcast_call(op->meaning, inputs, y.type())};
    Values operands;
    for (auto next = inputs.begin(); const bool is_given : op->is_given)
      operands.push_back(is_given ? *next++ : Value());
    return results_like(writer_.node(op->meaning, names_of(operands), outputs.size()), outputs);
  }
  if (made_by<ops::Matmul>(y) != nullptr) {
    const auto [source, added] = ops::repetition_of(inputs[0]);
    const bool is_one_matrix = source.rank() == 2 && (added >> (y.rank() - 2)).none();  // ONNX repeats it by itself.
    return {call({"MatMul"}, {is_one_matrix ? source : inputs[0], inputs[1]}, y.tensor_type())};
  }
  if (const auto* op = made_by<ops::Softmax>(y)) {
    const Term x = term_of(inputs[0]);
    const Layer softmax{op->logarithm ? "LogSoftmax" : "Softmax", {{"axis", signed_axis(x.order[op->axis])}}};
    return {with_term({writer_.apply(softmax, {x.name}), x.order}, y.tensor_type())};
  }
  if (const auto* op = made_by<ops::Sum>(y)) {
    std::vector<std::int64_t> axes(op->last - op->first);
    std::iota(axes.begin(), axes.end(), signed_axis(op->first));
    return {named(
        writer_.apply({"ReduceSum", {{"keepdims", std::int64_t{0}}}}, {name_of(inputs[0]), writer_.integers(axes)}),
        y.tensor_type())};
  }
  if (const auto* op = made_by<ops::Gather>(y)) return {gathered(*op, y)};
  if (const auto* op = made_by<ops::Scatter>(y)) return {scattered(*op, y)};
  if (const auto* op = made_by<ops::ArgSort>(y)) return {sorted(*op, y)};
  if (const auto* op = made_by<ops::Fourier>(y)) return transformed(op->form, inputs, outputs);
  return {moved(y, inputs)};
}

/// For the operators that make constants, or move elements.
Value GraphWriter::moved(Value y, const Values& inputs) {
  const TensorType& type = y.tensor_type();
  const auto constant = [&](const ConstView& values) {
    return named(writer_.constant(values, element_type(type.type)), type);
  };
  if (const auto* op = made_by<ops::Constant>(y)) return constant({&op->value, DataType::float64, {}});
  if (const auto* op = made_by<ops::Literal>(y)) return constant(op->array->view());
  if (const auto* op = made_by<ops::Measure>(y)) return ops::cast(value_of(op->size), type.type);
  if (const auto* op = made_by<ops::Iota>(y))
    return call({"Range"}, {value_of(0), value_of(total_size(sizes_, op->count)), value_of(1)}, type);
  if (const auto* op = made_by<ops::Concatenate>(y)) return joined_parts(*op, inputs, y);
  const Value x = inputs.at(0);
  const Term term = term_of(x);
  const auto with_truths = [&](Value result) {
    if (term.truths) terms_.at(result.id()).truths = builder_.apply(y.producer()->op, {term.truths})[0];
    return result;
  };
  if (const auto* op = made_by<ops::Permute>(y)) {
    ops::AxisOrder both;
    for (const std::size_t axis : op->order) both.push_back(term.order[axis]);
    return with_truths(with_term({term.name, both}, type));
  }
  if (made_by<ops::Cast>(y) != nullptr) {
    if (term.truths) return numbers_for(term.truths, type.type);
    return broadcast_call({"Cast", {{"to", element_type(type.type)}}}, inputs, type.type);
  }
  if (made_by<ops::Reshape>(y) != nullptr) {
    const auto* const scalar = made_by<ops::Constant>(x);
    if (scalar != nullptr && product(type.shape) == 1)
      return constant({&scalar->value, DataType::float64, span_of(fixed_extents(type.shape))});
    return with_truths(reshaped(x, type.shape));
  }
  if (const auto* op = made_by<ops::Slice>(y)) {
    const Names bounds = names_of({list_of(Sizes{op->range.begin}), list_of(Sizes{op->range.end})});
    return with_term({writer_.apply({"Slice"}, {term.name, bounds[0], bounds[1],
                                                writer_.integers({signed_axis(term.order[op->axis])})}),
                      term.order},
                     type);
  }
  if (made_by<ops::Expand>(y) != nullptr) return call({"Expand"}, {x, list_of(type.shape)}, type);
  if (made_by<ops::Broadcast>(y) == nullptr)
    fail(Status::internal_error, "ONNX has nothing for ", y.producer()->op->description());
  const auto [source, added] = ops::repetition_of(y);
  Shape kept = type.shape;
  Shape repeats = type.shape;
  for (std::size_t axis = 0; axis < y.rank(); ++axis) (added[axis] ? kept : repeats)[axis] = 1;
  return with_truths(call({"Expand"}, {source.rank() == 0 ? source : reshaped(source, kept), list_of(repeats)}, type));
}

Value GraphWriter::reshaped(Value x, const Shape& shape) {
  const TensorType type{x.type(), shape};
  const bool grows = shape.size() > x.rank();
  if (const auto axes = grows ? unit_axes(x.shape(), shape) : unit_axes(shape, x.shape()))
    return named(axes->empty()
                     ? name_of(x)
                     : writer_.apply({grows ? "Unsqueeze" : "Squeeze"}, {name_of(x), writer_.integers(*axes)}),
                 type);
  if (product(shape).is_empty()) return call({"Reshape", {{"allowzero", std::int64_t{1}}}}, {x, list_of(shape)}, type);
  // ONNX infers an extent of -1, and copies one of 0.
  const bool infers = std::ranges::count(shape, false, &Extent::is_fixed) == 1;
  std::vector<Size> sizes;
  for (const Extent extent : shape) {
    const bool stays = sizes.size() < x.rank() && is_as_long(extent, x.shape()[sizes.size()]);
    sizes.push_back(extent.is_fixed() ? extent.factor : stays ? 0 : infers ? -1 : total_size(sizes_, extent));
  }
  return call({"Reshape"}, {x, list_of(sizes)}, type);
}

Value GraphWriter::joined_parts(const ops::Concatenate& op, const Values& parts, Value y) {
  Values all;
  Size end;
  const auto fill_up_to = [&](Size place) {
    Shape shape = y.shape();
    shape[op.axis] = place - end;
    if (place != end) all.push_back(filled(y, 0, shape));
  };
  for (std::size_t i = 0; i < parts.size(); ++i) {
    fill_up_to(op.places[i].begin);
    all.push_back(parts[i]);
    end = op.places[i].end;
  }
  fill_up_to(op.extent);
  const ops::AxisOrder order = term_of(parts[0]).order;
  Names names;
  for (const Value part : all) names.push_back(name_of(part, ops::inverse(order)));
  return with_term({writer_.apply({"Concat", {{"axis", signed_axis(order[op.axis])}}}, names), order}, y.tensor_type());
}

/// A scalar that is computed from the inputs' shapes. It is int64 if `size` is whole, and else float64.
Value GraphWriter::value_of(Size size) {
  const DataType type = size.is_whole() ? DataType::int64 : DataType::float64;
  if (size.is_number()) return ops::constant(builder_, type, size.number());
  if (const auto found = formulas_.find(size.formula()); found != formulas_.end()) return found->second;
  const auto of_atom = [&](const Atom& atom) -> Value {
    if (atom.kind == Atom::axis) return extents_[atom.input][atom.axis_number];
    if (atom.kind == Atom::symbol) return counts_.at(atom.counted);
    if (atom.kind == Atom::float32) return ops::cast(value_of(atom.a), DataType::float32);
    const bool divides = atom.applied == Function::divide;
    const bool is_whole = atom.a.is_whole() && atom.b.is_whole() && takes_integers(atom.applied) &&
                          atom.applied != Function::general_power &&
                          (!divides || (atom.kind == Atom::quotient && atom.a.least() >= 0 && atom.b.least() >= 0));
    const auto operand = [&](Size one) {
      return ops::cast(value_of(one), is_whole ? DataType::int64 : DataType::float64);
    };
    const Value y = arity(atom.applied) == 1 ? ops::apply(atom.applied, operand(atom.a))
                                             : ops::apply(atom.applied, operand(atom.a), operand(atom.b));
    return atom.kind == Atom::quotient && !is_whole ? ops::apply(Function::floor, y) : y;
  };
  Value total;
  for (const auto& [atoms, coefficient] : size.formula()->terms) {
    Value term;
    for (const std::size_t number : atoms) {
      const Value factor = ops::cast(of_atom(sizes_.atom_at(number)), type);
      term = term ? term * factor : factor;
    }
    term = term ? coefficient * term : ops::constant(builder_, type, coefficient);
    total = total ? total + term : term;
  }
  return formulas_[size.formula()] = total;
}

Value GraphWriter::list_of(const std::vector<Size>& sizes) {
  if (std::ranges::all_of(sizes, &Size::is_number))
    return Evaluator(builder_, sizes_).array_of(sizes, {std::ssize(sizes)}, DataType::int64);
  Values parts;
  for (const Size size : sizes) parts.push_back(value_of(size));
  return stacked(parts, 0);
}

Value GraphWriter::list_of(const Shape& shape) {
  std::vector<Size> sizes;
  for (const Extent extent : shape) sizes.push_back(total_size(sizes_, extent));
  return list_of(sizes);
}

Values GraphWriter::results_like(const Names& names, const Values& outputs) {
  Values results;
  for (const Value output : outputs) results.push_back(named(names[results.size()], output.tensor_type()));
  return results;
}

}  // namespace neurtran::io::onnx
