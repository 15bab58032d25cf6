// The members of `GraphWriter` for loops.
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "io/onnx/graph_writer.hpp"
#include "io/onnx/proto.hpp"

namespace neurtran::io::onnx {
namespace {

Declaration declared_in_body(std::string name, const TensorType& type) {
  Declaration declared{std::move(name), type.type == DataType::uint8 ? bool_type : element_type(type.type), {}};
  for (const Extent extent : type.shape) declared.shape.push_back(extent.is_fixed() ? Dimension(extent.factor) : "");
  return declared;
}

std::vector<TensorType> types_of(const Values& values) {
  std::vector<TensorType> types;
  for (const Value value : values) types.push_back(value.tensor_type());
  return types;
}

}  // namespace

Writer::Body GraphWriter::body_of(const std::vector<TensorType>& types,
                                  const std::function<Values(const Values&)>& define) {
  const std::size_t outer_terms = history_.size();
  writer_.begin_body();
  std::vector<Declaration> inputs;
  Values parameters;
  for (const TensorType& type : types)
    parameters.push_back(named(inputs.emplace_back(declared_in_body(writer_.new_name("before"), type)).name, type));
  const Values results = define(parameters);
  write(results);
  std::vector<Declaration> outputs;
  for (const Value result : results)
    outputs.push_back(declared_in_body(writer_.new_name("after"), result.tensor_type()));
  Writer::Body body = writer_.end_body(inputs, outputs, names_of(results));
  for (; history_.size() > outer_terms; history_.pop_back()) terms_.erase(history_.back());
  return body;
}

Values GraphWriter::scan(const ops::Scan& op, const Values& inputs, const Values& outputs) {
  const ops::Scan::Form& form = op.form;
  Values given = part_of(inputs, form.constants);
  if (given.size() == form.carries)
    given.push_back(ops::iota(builder_, form.steps));  // ONNX counts the steps of a sequence.
  std::vector<TensorType> types = types_of(given);
  for (TensorType& type : std::span(types).subspan(form.carries)) type.shape = axes_of(type.shape, 1);
  const Names names = names_of(given);
  const Writer::Body body = body_of(types, [&](const Values& parameters) {
    return builder_.include(*op.body(), joined(part_of(inputs, 0, form.constants), parameters));
  });
  const std::size_t sequences = given.size() - form.carries;
  Layer node{"Scan", {{"num_scan_inputs", static_cast<std::int64_t>(sequences)}}};
  if (form.is_reversed) node.set("scan_input_directions", std::vector<std::int64_t>(sequences, 1));
  if (form.is_reversed && outputs.size() > form.carries)
    node.set("scan_output_directions", std::vector<std::int64_t>(outputs.size() - form.carries, 1));
  return results_like(writer_.node(node, names, outputs.size(), &body), outputs);
}

// ONNX's loop has a count of its steps and a condition before the carries.
Values GraphWriter::repetition(const ops::While& op, const Values& inputs, const Values& outputs) {
  const Values carries = part_of(inputs, op.constants());
  const Value goes_on = condition(carries[0]);
  const Names names = names_of(joined({Value(), goes_on}, carries));
  const Writer::Body body = body_of(types_of(joined({carries[0], goes_on}, carries)), [&](const Values& parameters) {
    const Values next =
        builder_.include(*op.body(), joined(part_of(inputs, 0, op.constants()), part_of(parameters, 2)));
    return joined({condition(next[0])}, next);
  });
  return results_like(writer_.node({"Loop"}, names, outputs.size(), &body), outputs);
}

}  // namespace neurtran::io::onnx
