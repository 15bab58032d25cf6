// A formula as ONNX's nodes.
#include <algorithm>

#include "nn/formula/formula.hpp"
#include "nn/layers/layer_kind.hpp"

namespace neurtran {
namespace {

/// Lines operands up with the one of the most axes.
struct Alignment {
  /// A batch with fewer axes keeps its samples first, and a vector without samples lies along the channels.
  [[nodiscard]] Term of(Term x, const Shape& shape) const {
    const auto own = std::ssize(shape);
    Range added = missing_axes(layout, shape.size(), rank);
    if (product(shape).is_fixed()) added = own == 1 ? Range{1, -channels} : Range{};
    std::vector<std::int64_t> axes;
    for (std::int64_t axis = added.begin; axis < added.end; ++axis) axes.push_back(axis);
    return axes.empty() ? x : node("Unsqueeze", {x, x.integers(axes)});
  }

  Layout layout;
  std::size_t rank;
  std::int64_t channels;  ///< From the end.
};

}  // namespace

Recipe Formula::recipe(std::vector<Shape> shapes, Layout layout, std::size_t channels) const {
  const std::size_t rank = std::ranges::max(shapes, {}, [](const Shape& shape) { return shape.size(); }).size();
  const Alignment aligned{
      layout, rank, std::min<std::int64_t>(-1, static_cast<std::int64_t>(channels) - static_cast<std::int64_t>(rank))};
  // NOLINTNEXTLINE(bugprone-exception-escape): only copying it can throw.
  return [steps = steps_, result = result_, shapes = std::move(shapes), aligned](const Terms& operands) {
    Terms terms;
    const auto term_of = [&](const Instruction& step) -> Term {
      if (step.function == nullptr)
        return step.number ? operands[0].number(*step.number) : aligned.of(operands[step.slot], shapes[step.slot]);
      const char* const op = step.function->op_type;
      const Term x = terms[step.arguments[0]];
      const std::size_t by = steps[step.arguments[1]].slot;
      const auto channel = static_cast<std::int64_t>(step.number.value_or(0)) - 1;
      switch (step.function->form) {
        case Function::over_channels: return node(op, {x, x.integers({aligned.channels})});
        case Function::component: return node(op, {x, x.integers({channel})}, {{"axis", aligned.channels}});
        case Function::gradient: return aligned.of(node(op, {x, operands[by]}), shapes[by]);
        case Function::derivative:
          return node(
              op, {x, operands[by]},
              {{"channel", channel}, {"axis", std::int64_t{aligned.layout == Layout::channels_first ? 1 : -1}}});
        default: return step.function->arity == 1 ? node(op, {x}) : node(op, {x, terms[step.arguments[1]]});
      }
    };
    for (const Instruction& step : steps) terms.push_back(term_of(step));
    return terms[result];
  };
}

Recipe formula_as_activation(std::string_view text, std::size_t rank, std::size_t channels) {
  const Formula formula(text, {"x"});
  if (!formula.parameters().empty() || formula.has_derivatives())
    unsupported("an activation with parameters or derivatives must be an expression_layer of its own");
  return formula.recipe({join({sample_count}, Shape(std::max<std::size_t>(rank, 1) - 1, 1))}, Layout::channels_first,
                        channels);
}

}  // namespace neurtran
