#include "codegen/derivatives.hpp"

#include "control/loop.hpp"
#include "ops/elementwise.hpp"
#include "ops/indexing.hpp"
#include "ops/shaping.hpp"
#include "transform/differentiate.hpp"

namespace neurtran::codegen {
namespace {

/// A network in a builder of its own.
struct RealPart {
  explicit RealPart(const Network& network) : inputs(builder.inputs_like(network.graph)) {
    const Values outputs = builder.include(network.graph, inputs);
    for (std::size_t i = 0; i < network.inputs.size(); ++i) {
      if (network.inputs[i].is_real()) x.push_back(inputs[i]);
    }
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (network.outputs[i].is_real()) y.push_back(outputs[i]);
    }
  }

  Values inputs_like(const Values& values) {
    Values made;
    for (const Value value : values) made.push_back(builder.input(value.tensor_type()));
    return made;
  }

  Builder builder;
  Values inputs;
  Values x;
  Values y;
};

std::int64_t elements_of(Value value) { return product(value.shape()).factor; }

std::int64_t elements_of(const Values& values) {
  std::int64_t count = 0;
  for (const Value value : values) count += elements_of(value);
  return count;
}

/// Arrays like `values`, which are 1 at the element `chosen` of them all, and 0 elsewhere.
Values unit_vector(const Values& values, Value chosen) {
  Values arrays;
  std::int64_t first = 0;
  for (const Value value : values) {
    const std::int64_t count = elements_of(value);
    const Value numbers = ops::slice(ops::iota(value.builder(), first + count), 0, {first, first + count});
    const Value flat = ops::cast(ops::apply(Function::equal, numbers, chosen), value.type());
    const Extent size = product(value.shape());
    arrays.push_back(
        ops::reshape(size.is_fixed() ? flat : ops::broadcast(flat, 0, {Extent(1, size.symbol)}), value.shape()));
    first += count;
  }
  return arrays;
}

/// The elements of all, as (1, elements) with the samples on the first axis.
Value in_one_row(const Values& values, DataType type) {
  Values parts;
  for (const Value value : values) {
    const Extent size = product(value.shape());
    const Value flat = ops::cast(value, type);
    parts.push_back(size.is_fixed() ? ops::broadcast(ops::reshape(flat, {size}), 0, {sample_count})
                                    : ops::reshape(flat, {sample_count, size.factor}));
  }
  return ops::concatenate(parts, 1);
}

}  // namespace

Graph tangent_of(const Network& network) {
  RealPart part(network);
  const Values dx = part.inputs_like(part.x);
  return part.builder.finish(joined(part.inputs, dx), linearize(part.y, part.x, dx));
}

Graph adjoint_of(const Network& network) {
  RealPart part(network);
  const Values dy = part.inputs_like(part.y);
  return part.builder.finish(joined(part.inputs, dy), pull_back(part.y, part.x, dy));
}

Graph jacobian_of(const Network& network, bool by_columns) {
  // The other way round, the matrix would wait on the stack to be transposed.
  constexpr std::int64_t most_transposed = 1 << 14;
  RealPart part(network);
  const std::int64_t columns = elements_of(part.x);
  const std::int64_t rows = elements_of(part.y);
  const bool goes_forward = rows * columns > most_transposed || rows == columns ? by_columns : columns < rows;
  const std::int64_t steps = goes_forward ? columns : rows;
  Loop loop(part.builder, {.steps = steps, .is_reversed = false, .recomputes = false});
  const Values seeds = unit_vector(goes_forward ? part.x : part.y, loop.entry_of(ops::iota(part.builder, steps)));
  const Values found = goes_forward ? linearize(part.y, part.x, seeds) : pull_back(part.y, part.x, seeds);
  const Value matrix = loop.finish({}, {in_one_row(found, part.y[0].type())}).stacked[0];
  return part.builder.finish(part.inputs, {goes_forward == by_columns ? matrix : ops::permute(matrix, {2, 1, 0})});
}

}  // namespace neurtran::codegen
