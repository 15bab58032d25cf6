#include "codegen/lowering.hpp"

#include <algorithm>
#include <array>
#include <ranges>

#include "base/data_type.hpp"
#include "codegen/names.hpp"
#include "control/scan.hpp"
#include "control/while_loop.hpp"
#include "ops/elementwise.hpp"
#include "ops/fourier.hpp"
#include "runtime/executable.hpp"
#include "transform/factor_fourier.hpp"
#include "transform/fuse.hpp"

namespace neurtran::codegen {
namespace {

void lower(const ops::FusedElementwise& op, const Tensors& in, const Tensors& out, Context& context) {
  Writer& writer = context.writer;
  Tensors all = out;
  for (std::size_t i = 0; i < in.size(); ++i) {
    Extents own;
    for (std::size_t axis = 0; axis < op.shape.size(); ++axis) {
      if (!op.program.inputs[i][axis]) own.push_back(out[0].shape[axis]);
    }
    Tensor& operand = all.emplace_back(writer.reshaped(in[i], own));
    for (std::size_t axis = 0; axis < op.shape.size(); ++axis) {
      if (op.program.inputs[i][axis]) operand = operand.repeated(axis, out[0].shape[axis]);
    }
  }
  const Function last = op.program.instructions.back().function;
  out[0].storage->has_zeros = last == Function::relu || last == Function::gate;
  Functions functions(writer, out[0].type());
  writer.for_each(all, [&](const Tensors& at) {
    std::vector<Functions::Operand> slots;
    for (const Tensor& operand : at | std::views::drop(1)) slots.push_back(functions.load(operand));
    for (const auto& [function, first, second] : op.program.instructions) {
      const std::string value = functions.apply(function, slots[first], slots[second]);
      slots.push_back({slots.size() + 1 < op.program.slots() ? writer.let(out[0].type(), value) : value});
    }
    writer.write(at[0], slots.back().text);
  });
}

void lower(const ops::Cast& op, const Tensors& in, const Tensors& out, Context& context) {
  Writer& writer = context.writer;
  writer.for_each({out[0], in[0]}, [&](const Tensors& at) {
    writer.write(at[0], Functions(writer, in[0].type()).cast(writer.read(at[1]), op.type));
  });
}

/// One step of a loop. The next carries wait in arrays of their own, since the body may read the present ones until its
/// end.
void take_step(const Graph& body, const Tensors& arguments, std::span<const Tensor> carries, const Tensors& entries,
               Context& context) {
  Tensors results;
  for (const Tensor& carry : carries) results.push_back(context.writer.array(carry.type(), carry.shape));
  results.insert(results.end(), entries.begin(), entries.end());
  lower(body, arguments, results, context);
  for (std::size_t i = 0; i < carries.size(); ++i) context.writer.copy(results[i], carries[i]);
}

void lower(const ops::Scan& op, const Tensors& in, const Tensors& out, Context& context) {
  const ops::Scan::Form& form = op.form;
  const std::int64_t steps = form.steps.at(with_samples(1));
  Tensors arguments = in;
  for (std::size_t i = 0; i < form.carries; ++i)
    context.writer.copy(in[form.constants + i], arguments[form.constants + i] = out[i]);
  context.writer.loop(steps, [&](const Index& step) {
    const Index entry = form.is_reversed ? step * -1 + (steps - 1) : step;
    for (std::size_t i = form.first_sequence(); i < in.size(); ++i) arguments[i] = in[i].at(entry);
    Tensors entries;
    for (std::size_t i = form.carries; i < out.size(); ++i) entries.push_back(out[i].at(entry));
    take_step(*op.body(), arguments, std::span(out).first(form.carries), entries, context);
  });
}

void lower(const ops::While& op, const Tensors& in, const Tensors& out, Context& context) {
  Writer& writer = context.writer;
  Tensors arguments = in;
  for (std::size_t i = 0; i < out.size(); ++i)
    writer.copy(in[op.constants() + i], arguments[op.constants() + i] = out[i]);
  writer.apart([&] {
    const std::string has_ended = spell(writer.read(out[0]), " == 0");
    writer.loop(ops::While::max_steps, [&](const Index& /*step*/) {
      writer.exit_if(has_ended);
      take_step(*op.body(), arguments, out, {}, context);
    });
    context.require(has_ended);
  });
}

template <class... Ops>
bool lower_any(const Node& node, const Tensors& in, const Tensors& out, Context& context) {
  const auto attempt = [&](const auto* op) {
    if (op != nullptr) lower(*op, in, out, context);
    return op != nullptr;
  };
  return (... || attempt(operator_of<Ops>(node)));
}

/// The graph without composites and Fourier transforms, and fused.
Graph prepared(const Graph& graph) {
  const Graph plain = rewritten(expanded(graph, [](const ops::Composite& /*op*/) { return false; }),
                                [](const Node& node, const Values& inputs) -> Values {
                                  const auto* const op = operator_of<ops::Fourier>(node);
                                  if (op == nullptr) return {};
                                  return ops::parts_of(fourier_by_product(ops::complex_of(inputs), op->form));
                                });
  return fuse(plain);
}

class GraphWriter {
 public:
  GraphWriter(const Graph& graph, Context& context)
      : graph_(graph),
        context_(context),
        writer_(context.writer),
        values_(graph.types.size()),
        uses_(graph.use_counts()) {}

  void write(const Tensors& inputs, const Tensors& outputs) {
    for (std::size_t i = 0; i < inputs.size(); ++i)
      values_[graph_.inputs[i]] = writer_.reshaped(inputs[i], shape_of(graph_.inputs[i]));
    for (std::size_t i = 0; i < outputs.size(); ++i) targets_.emplace(graph_.outputs[i], outputs[i]);
    for (const Node& node : std::views::reverse(graph_.nodes)) {
      const auto target = targets_.find(node.outputs[0]);
      if (target != targets_.end() && operator_of<ops::Reshape>(node) != nullptr)
        targets_.emplace(node.inputs[0], target->second);
    }
    for (const Node& node : graph_.nodes) {
      in_context([&] { add(node); }, "the layer ", Quoted{context_.labels(node.layer)});
      for (const ValueId input : node.inputs) {
        if (--uses_[input] == 0) values_[input] = {};
      }
    }
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const Tensor& value = values_[graph_.outputs[i]];
      if (value.storage != outputs[i].storage || value.offset != outputs[i].offset)
        writer_.copy(value, writer_.reshaped(outputs[i], value.shape));
    }
  }

 private:
  [[nodiscard]] Extents shape_of(ValueId value) const { return extents_of(graph_.types[value]); }

  /// The nodes that need no statement.
  std::optional<Tensor> view_of(const Node& node, const Tensors& in) {
    const Extents shape = shape_of(node.outputs[0]);
    if (const auto* const op = operator_of<ops::Literal>(node)) return Tensor::known(op->array->view());
    if (const auto* const op = operator_of<ops::Constant>(node))
      return Tensor::known(Array::from({&op->value, DataType::float64, {}}, op->type).view());
    if (operator_of<ops::Reshape>(node) != nullptr) return writer_.reshaped(in[0], shape);
    if (const auto* const op = operator_of<ops::Slice>(node))
      return in[0].slice(op->axis, op->range.fixed().begin, shape[op->axis]);
    if (const auto* const op = operator_of<ops::Permute>(node)) {
      Tensor permuted{in[0].storage, in[0].offset, shape, {}};
      for (const std::size_t axis : op->order) permuted.strides.push_back(in[0].strides[axis]);
      return permuted;
    }
    const auto* const op = operator_of<ops::Broadcast>(node);
    if (op == nullptr) return std::nullopt;
    Tensor repeated = in[0];
    for (std::size_t axis = op->first; axis < op->first + op->added.size(); ++axis)
      repeated = repeated.repeated(axis, shape[axis]);
    return repeated;
  }

  /// What follows from the weights alone is computed now, unless that would store far more than they do.
  [[nodiscard]] bool is_worth_folding(const Node& node, const Tensors& in) const {
    constexpr std::int64_t few = 4096;
    if (!std::ranges::all_of(in, &Tensor::is_known)) return false;
    std::int64_t stored = few;
    for (const Tensor& one : in) stored += 4 * reach_of(one.view()).end / size_of(one.type());
    return checked_product(span_of(shape_of(node.outputs[0]))) <= stored;
  }

  [[nodiscard]] Tensors folded(const Node& node, const Tensors& in) const {
    Builder builder;
    Values inputs;
    for (const ValueId input : node.inputs) inputs.push_back(builder.input(graph_.types[input]));
    return evaluate(builder.finish(inputs, builder.apply(node.op, inputs)), in);
  }

  Tensors computed(const Node& node, const Tensors& in) {
    Tensors out;
    for (const ValueId output : node.outputs) {
      const auto target = targets_.find(output);
      out.push_back(target != targets_.end() ? writer_.reshaped(target->second, shape_of(output))
                                             : writer_.array(graph_.types[output].type, shape_of(output)));
    }
    if (std::ranges::all_of(out, [](const Tensor& one) { return one.size() == 0; })) return out;
    const std::string label = context_.labels(node.layer);
    const std::string work = node.op->description().str();
    writer_.heading(
        comment_like(spell(label, label.empty() ? "" : ": ", work.substr(work.starts_with("fused ") ? 6 : 0))));
    if (!lower_any<ops::FusedElementwise, ops::Cast, ops::Sum, ops::Softmax, ops::ArgSort, ops::Concatenate,
                   ops::Gather, ops::Scatter, ops::Unpool, ops::Pool, ops::Matmul, ops::Convolution,
                   ops::FusedConvolution, ops::Scan, ops::While>(node, in, out, context_))
      unsupported("the operator ", node.op->description(), " cannot be written as source");
    return out;
  }

  void add(const Node& node) {
    Tensors in;
    for (const ValueId input : node.inputs) in.push_back(values_[input]);
    const std::optional<Tensor> view = view_of(node, in);
    const Tensors out = view ? Tensors{*view} : is_worth_folding(node, in) ? folded(node, in) : computed(node, in);
    for (std::size_t i = 0; i < out.size(); ++i) {
      if (uses_[node.outputs[i]] > 0) values_[node.outputs[i]] = out[i];
    }
  }

  const Graph& graph_;
  Context& context_;
  Writer& writer_;
  Tensors values_;
  std::vector<std::size_t> uses_;
  std::map<ValueId, Tensor> targets_;  ///< The outputs in which values can be computed.
};

}  // namespace

void Context::require(const std::string& is_right) {
  if (!fault) fail(Status::internal_error, "a routine has no flag for its faults");
  writer.write(*fault, writer.language.select(is_right, writer.read(*fault), writer.number(1, DataType::int32)));
}

void lower(const Graph& graph, const Tensors& inputs, const Tensors& outputs, Context& context) {
  const Graph fused = prepared(graph);
  GraphWriter(fused, context).write(inputs, outputs);
}

bool may_fault(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](const Node& node) {
    return operator_of<ops::Gather>(node) != nullptr || operator_of<ops::Scatter>(node) != nullptr ||
           operator_of<ops::Unpool>(node) != nullptr || operator_of<ops::While>(node) != nullptr ||
           (node.op->body() != nullptr && may_fault(*node.op->body()));
  });
}

Tensors evaluate(const Graph& graph, const Tensors& inputs) {
  std::vector<Array> arrays;
  Ports ports;
  for (const ValueId input : graph.inputs) {
    ports.inputs.push_back({arrays.size()});
    arrays.push_back(Array::from(inputs[arrays.size()].view(), graph.types[input].type));
  }
  for (const ValueId output : graph.outputs) {
    ports.outputs.push_back({arrays.size()});
    arrays.emplace_back(graph.types[output].type, span_of(extents_of(graph.types[output])));
  }
  std::vector<void*> arguments;
  arguments.reserve(arrays.size());
  for (Array& array : arrays) arguments.push_back(array.view().mutable_data());
  Memory workspace;
  Executable(graph, ports).run(arguments, 1, 0, workspace);
  Tensors results;
  for (const Array& array : arrays | std::views::drop(inputs.size())) results.push_back(Tensor::known(array.view()));
  return results;
}

Extents extents_of(const TensorType& type) { return extents_for(type.shape, with_samples(1)); }

Tensor around(Writer& writer, const Tensor& tensor, std::size_t first, std::size_t last) {
  const std::span extents = span_of(tensor.shape);
  return writer.reshaped(tensor,
                         {checked_product(extents.first(first)), checked_product(extents.subspan(first, last - first)),
                          checked_product(extents.subspan(last))});
}

}  // namespace neurtran::codegen
