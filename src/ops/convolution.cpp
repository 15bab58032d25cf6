#include "ops/convolution.hpp"

namespace neurtran::ops {
namespace {

using Result = Convolution::Result;

TensorType result_type(Result result, const Placement& placement, std::int64_t groups, const Values& operands) {
  const Shape& a = operands[0].shape();
  const Shape& b = operands[1].shape();
  const auto mismatch = [&] {
    invalid("a convolution with ", placement, " groups ", groups, " cannot take the shapes ", a, " and ", b);
  };
  if (a.size() != placement.size() + 2 || b.size() != a.size() || groups < 1) mismatch();

  const Size input_channels = result == Result::weights ? a.back().size() : b[1].size() * groups;
  const Size output_channels = (result == Result::weights ? b.back() : b[0]).size();
  const std::optional<Size> group_inputs = exact_quotient(input_channels, groups);
  if (!group_inputs || !exact_quotient(output_channels, groups)) {
    invalid("a convolution cannot divide ", text_of(input_channels), " and ", text_of(output_channels),
            " channels into ", groups, " groups");
  }
  const Shape input = join(join({a[0]}, cells_of(placement, &AxisSizes::input)), {input_channels});
  const Shape output = join(join({a[0]}, cells_of(placement, &AxisSizes::output)), {output_channels});
  const Shape weights = join({output_channels, *group_inputs}, shape_of(span_of(each(placement, &PlacedAxis::kernel))));
  if (a != (result == Result::input ? output : input) || b != (result == Result::weights ? output : weights))
    mismatch();
  if (result == Result::weights) return {operands[0].type(), weights};
  return {operands[0].type(), result == Result::input ? input : output};
}

Text signature_of(Result result, const Placement& placement, std::int64_t groups) {
  Text text = Text::of(std::array{"", "transposed ", "weight gradient of "}[static_cast<std::size_t>(result)]);
  placement.empty() ? text << "dense" : text << "convolution " << placement;
  return groups == 1 ? text : text << " groups " << groups;
}

}  // namespace

Text Convolution::signature() const { return signature_of(result, placement, groups); }

std::vector<TensorType> Convolution::output_types(const Values& inputs) const {
  return {result_type(result, placement, groups, inputs)};
}

Value Convolution::transpose(const Values& inputs, std::size_t which, Value cotangent) const {
  const auto node = [&](Result wanted, Value a, Value b) {
    return make_node<Convolution>({a, b}, wanted, placement, groups);
  };
  const Value other = inputs[1 - which];
  switch (result) {
    case Result::output:
      return which == 0 ? node(Result::input, cotangent, other) : node(Result::weights, other, cotangent);
    case Result::input:
      return which == 0 ? node(Result::output, cotangent, other) : node(Result::weights, cotangent, other);
    case Result::weights: return node(which == 0 ? Result::input : Result::output, other, cotangent);
  }
  return {};
}

Text FusedConvolution::signature() const {
  Text text = Text::of("fused ", signature_of(result, placement, groups));
  return activation ? text << " then " << name_of(*activation) : text;
}

std::vector<TensorType> FusedConvolution::output_types(const Values& inputs) const {
  return {result_type(result, placement, groups, inputs)};
}

}  // namespace neurtran::ops
