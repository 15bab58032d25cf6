#include "ops/element_group.hpp"

namespace neurtran::ops {
namespace {

void print_view(const ElementView& view, Text& text) {
  for (const ElementView::Level& level : view.levels) text << Shape{level.count, level.step};
  for (const Extent offset : view.offsets) text << "+" << text_of(offset);
}

}  // namespace

Text GroupedElementwise::signature() const {
  Text text = Text::of("fused ", Shape{group.size, group.sum.outer, group.sum.count, group.sum.inner});
  for (const ElementGroup::Load& load : group.loads) print_view(load.view, text << " load " << load.array);
  for (const ElementProgram::Instruction& step : group.instructions)
    text << " " << name_of(step.function) << ":" << step.first << "," << step.second;
  for (const ElementGroup::Store& store : group.stores)
    print_view(store.view, text << " store " << store.slot << "," << store.array);
  for (const std::size_t slot : group.summed) text << " sum " << slot;
  for (const TensorType& result : results) text << " " << result.type << result.shape;
  return text;
}

Text GroupedElementwise::description() const {
  Text text = Text::of("fused");
  for (const ElementProgram::Instruction& step : group.instructions) text << " " << name_of(step.function);
  for (std::size_t i = 0; i < group.summed.size(); ++i) text << " sum";
  if (results.size() > 1) text << " (" << results.size() << " results)";
  return text;
}

}  // namespace neurtran::ops
