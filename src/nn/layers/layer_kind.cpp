#include "nn/layers/layer_kind.hpp"

#include <algorithm>
#include <iterator>
#include <memory>
#include <string_view>
#include <vector>

#include "nn/model/regularization.hpp"

namespace neurtran {
namespace {

std::vector<LayerKind> completed(std::vector<LayerKind> kinds) {
  for (LayerKind& kind : kinds) {
    OptionVisitor lister(kind.rules);
    const std::unique_ptr<TypedLayer> layer = kind.make(kind.variant);
    layer->describe_shared(lister);
    layer->describe(lister);
    for (const Slot& slot : kind.slots) {
      if (slot.attribute) kind.rules.push_back({slot.name, *slot.attribute, true});
    }
    std::ranges::copy(regularization_rules(kind), std::back_inserter(kind.rules));
    if (std::ranges::count(kind.rules, "activation", &AttributeRule::name) > 0)
      kind.slots.push_back({slope_slot, Slot::weight});
  }
  std::ranges::sort(kinds, {}, &LayerKind::name);
  return kinds;
}

}  // namespace

std::unique_ptr<TypedLayer> LayerKind::parsed(const Attributes& attributes) const {
  std::unique_ptr<TypedLayer> layer = make(variant);
  layer->kind = this;
  parse(attributes, *layer);
  return layer;
}

const std::vector<LayerKind>& layer_kinds() {
  static const std::vector<LayerKind> kinds = completed(table_rows());
  return kinds;
}

const LayerKind* find_layer_kind(std::string_view op_type) {
  const std::vector<LayerKind>& kinds = layer_kinds();
  auto found = std::ranges::lower_bound(kinds, op_type, {}, &LayerKind::name);
  if (found == kinds.end() || found->name != op_type)
    found = std::ranges::find_if(kinds, [&](const LayerKind& kind) { return is_one_of(op_type, {kind.name}); });
  return found == kinds.end() ? nullptr : &*found;
}

}  // namespace neurtran
