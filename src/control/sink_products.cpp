#include "control/sink_products.hpp"

#include "ops/convolution.hpp"
#include "ops/shaping.hpp"
#include "transform/element_views.hpp"

namespace neurtran {
namespace {

/// Whether a value is a dense layer with so few inputs that it adds little to the weights that each step reads.
bool is_widening(Value rows) {
  constexpr std::int64_t least_ratio = 8;
  const auto* const plain = made_by<ops::Convolution>(rows);
  const auto* const fused = made_by<ops::FusedConvolution>(rows);
  if ((plain == nullptr && fused == nullptr) || rows.rank() != 2) return false;
  return (plain != nullptr ? plain->result : fused->result) == ops::Convolution::Result::output &&
         rows.shape()[0].has_rows() && rows.operand().shape()[1].fixed() * least_ratio <= rows.shape()[1].fixed();
}

/// The scan, with the product behind its operand `which` in its body.
Values with_product_inside(const ops::Scan& scan, Values operands, std::size_t which) {
  const Value sequence = operands[which];
  const Node& dense = *sequence.operand().producer();
  const Values factors = sequence.builder().values(dense.inputs);
  const Shape entry{sequence.shape()[1], factors[0].shape()[1]};
  operands[which] = ops::reshape(factors[0], join({sequence.shape()[0]}, entry));

  Builder builder;
  Values inputs = builder.inputs_like(*scan.body());
  Values arguments = inputs;
  Values weights;
  for (const Value weight : part_of(factors, 1)) weights.push_back(builder.input(weight.tensor_type()));
  inputs[which] = builder.input({sequence.type(), entry});
  builder.set_layer(dense.layer);
  arguments[which] = builder.apply(dense.op, joined({inputs[which]}, weights))[0];
  ops::Scan::Form form = scan.form;
  form.constants += weights.size();
  Graph body = builder.finish(joined(weights, inputs), builder.include(*scan.body(), arguments));
  return sequence.builder().apply(std::make_shared<ops::Scan>(form, std::move(body)),
                                  joined(part_of(factors, 1), operands));
}

}  // namespace

Graph sink_products(const Graph& graph, const std::function<bool(const ops::Scan&)>& gains) {
  const std::vector<std::size_t> uses = graph.use_counts();
  const ElementViews views(graph);
  return rewritten(graph, [&](const Node& node, const Values& inputs) -> Values {
    const auto* const scan = operator_of<ops::Scan>(node);
    if (scan == nullptr) return {};
    for (std::size_t i = scan->form.first_sequence(); i < inputs.size(); ++i) {
      const Value sequence = inputs[i];
      if (made_by<ops::Reshape>(sequence) != nullptr && sequence.rank() == 3 && is_widening(sequence.operand()) &&
          sequence.shape()[2] == sequence.operand().shape()[1] && uses[node.inputs[i]] == 1 &&
          uses[views.behind_reshapes(node.inputs[i])] == 1 && (!gains || gains(*scan)))
        return with_product_inside(*scan, inputs, i);
    }
    return {};
  });
}

}  // namespace neurtran
