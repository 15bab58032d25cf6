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

  const std::int64_t input_channels =
      result == Result::weights ? a.back().fixed() : checked_product(b[1].fixed(), groups);
  const std::int64_t output_channels = (result == Result::weights ? b.back() : b[0]).fixed();
  if (input_channels == 0 || output_channels == 0)
    invalid("a convolution or a dense layer needs at least one channel on each side, but has ", input_channels, " and ",
            output_channels);
  if (input_channels % groups != 0 || output_channels % groups != 0) {
    invalid("a convolution cannot divide ", input_channels, " and ", output_channels, " channels into ", groups,
            " groups");
  }
  const auto per_axis = [&](auto member) { return shape_of(span_of(each(placement, member))); };
  const Shape input = join(join({a[0]}, per_axis(&PlacedAxis::input)), {input_channels});
  const Shape output = join(join({a[0]}, per_axis(&PlacedAxis::output)), {output_channels});
  const Shape weights = join({output_channels, input_channels / groups}, per_axis(&PlacedAxis::kernel));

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
