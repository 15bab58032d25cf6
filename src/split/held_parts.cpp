#include "split/held_parts.hpp"

#include <algorithm>

#include "ops/convolution.hpp"
#include "ops/matmul.hpp"
#include "ops/pooling.hpp"
#include "ops/shaping.hpp"
#include "runtime/backend.hpp"

namespace neurtran {
namespace {

/// The boxes that make up `outer` without `inner`.
std::vector<CellBox> rim_of(CellBox outer, const CellBox& inner) {
  std::vector<CellBox> boxes;
  for (std::size_t i = 0; i < outer.size(); ++i) {
    for (const Range side : {Range{outer[i].begin, inner[i].begin}, Range{inner[i].end, outer[i].end}}) {
      if (!side.empty()) boxes.emplace_back(outer)[i] = side;
    }
    outer[i] = inner[i];
  }
  return boxes;
}

/// Moves `end` as far towards `limit` as `holds` stays true.
template <class Predicate>
void push_out(std::int64_t& end, std::int64_t limit, const Predicate& holds) {
  const std::int64_t direction = limit < end ? -1 : 1;
  std::int64_t good = end;
  for (std::int64_t bad = limit + direction; good + direction != bad;) {
    end = good + (bad - good) / 2;
    (holds() ? good : bad) = end;
  }
  end = good;
}

}  // namespace

FieldGraph::FieldGraph(const Graph& whole, std::span<const FieldPlace> inputs)
    : graph(whole), localities(localities_of(whole)), axes(survey_field(whole, localities, inputs).axes) {}

std::optional<Region> FieldGraph::reads(std::size_t node, const Region& result, std::size_t operand) const {
  AxisSet narrowed;
  for (const FieldAxis& axis : axes[graph.nodes[node].inputs[operand]]) narrowed[axis.axis] = true;
  return localities[node].reads(result, operand, narrowed);
}

double FieldGraph::work_of(std::size_t node) const {
  const Node& own = graph.nodes[node];
  const double terms = operator_of<ops::Convolution>(own) == nullptr
                           ? 0
                           : elements_in(own.inputs[1]) / static_cast<double>(std::max<std::int64_t>(
                                                              1, graph.types[own.outputs[0]].shape.back().factor));
  return elements_in(own.outputs[0]) * (1 + terms / multiply_adds_per_unit);
}

HeldParts::HeldParts(const FieldGraph& field, Builder& builder, Exchanges& exchanges)
    : field_(field), graph_(field.graph), builder_(builder), exchanges_(exchanges), values_(graph_.types.size()) {}

Region HeldParts::region_in(ValueId value, const CellBox& box) const {
  return region_of(field_.axes[value], box).value_or(Region());
}

void HeldParts::post(ValueId value, const std::optional<Region>& own, const std::vector<std::vector<CellBox>>& wanted) {
  const Value cells = get(value, own);
  Parts& parts = values_[value];
  parts.halos = exchanges_.post(graph_.types[value], field_.axes[value], cells, wanted);
  if (!own) return;
  const CellBox box = box_around(field_.axes[value], *own);
  parts.draft = Draft{cells, box, box, exchanges_.wait_count()};
}

Value HeldParts::held_part(ValueId value, const Region& region) const {
  const std::pair<Region, Value>* best = nullptr;
  for (const auto& one : values_[value].held) {
    if (one.first.contains(region) && (best == nullptr || one.first.fraction() < best->first.fraction())) best = &one;
  }
  return best == nullptr ? Value() : cut_out(best->second, graph_.types[value].shape, best->first, region);
}

Value HeldParts::find(ValueId value, const Region& region, bool may_patch) {
  if (const Value part = held_part(value, region)) return part;
  Parts& parts = values_[value];
  const Shape& shape = graph_.types[value].shape;
  if (const std::optional<Draft> early = parts.draft) {
    const Region drafted = region_in(value, early->box);
    if (region_in(value, early->right).contains(region)) return cut_out(early->value, shape, drafted, region);
    if (may_patch && drafted.contains(region)) {
      parts.draft.reset();
      hold(value, drafted, with_rim(value, *early));
      return held_part(value, region);
    }
  }
  if (parts.halos) {
    const CellBox box = box_around(field_.axes[value], region);
    hold(value, region_in(value, box), exchanges_.cells_of(*parts.halos, box));
    return held_part(value, region);
  }
  if (!parts.node) fail(Status::internal_error, "a rank lacks a part of an array that it needs");
  const Region part = field_.localities[*parts.node].computable(region);
  const Value result = computed(*parts.node, part, may_patch)[0];
  if (operator_of<ops::Broadcast>(graph_.nodes[*parts.node]) == nullptr) hold(value, part, result);
  return cut_out(result, shape, part, region);
}

Value HeldParts::with_rim(ValueId value, const Draft& draft) {
  std::vector<BoxValue> patches;
  for (const CellBox& box : rim_of(draft.box, draft.right))
    patches.push_back({box, find(value, region_in(value, box), false)});
  return patched(graph_.types[value], field_.axes[value], {draft.box, draft.value}, patches);
}

Values HeldParts::computed(std::size_t node, const Region& region, bool may_patch) {
  Values operands;
  std::vector<Region> regions;
  for (std::size_t operand = 0; const ValueId input : graph_.nodes[node].inputs) {
    const std::optional<Region> read = field_.reads(node, region, operand++);
    operands.push_back(read ? find(input, *read, may_patch) : Value());
    regions.push_back(read.value_or(Region()));
  }
  builder_.set_layer(graph_.nodes[node].layer);
  return field_.localities[node].compute(builder_, region, operands, regions);
}

// Each use gets its own broadcast, which a kernel can then fold in.
void HeldParts::compute(std::size_t node, const std::vector<Region>& regions) {
  const std::vector<ValueId>& outputs = graph_.nodes[node].outputs;
  if (operator_of<ops::Broadcast>(graph_.nodes[node]) != nullptr || (regions.size() == 1 && draft(node, regions[0]))) {
    values_[outputs[0]].node = node;
    return;
  }
  for (const Region& region : regions) {
    const Values results = computed(node, region, true);
    for (std::size_t i = 0; i < results.size(); ++i) hold(outputs[i], region, results[i]);
  }
}

const HeldParts::Draft* HeldParts::pending(ValueId value) const {
  const std::optional<Draft>& early = values_[value].draft;
  return early && early->wait_count == exchanges_.wait_count() ? &*early : nullptr;
}

// It grows from the middle, one end at a time.
CellBox HeldParts::part_within(std::size_t node, const CellBox& box, CellBox Draft::* extent) const {
  const Node& own = graph_.nodes[node];
  CellBox part = box;
  const auto fits = [&] {
    for (std::size_t operand = 0; const ValueId input : own.inputs) {
      const std::optional<Region> read = field_.reads(node, region_in(own.outputs[0], part), operand++);
      const Draft* const early = pending(input);
      if (read && early != nullptr && !region_in(input, early->*extent).contains(*read)) return false;
    }
    return true;
  };
  if (fits()) return part;
  for (Range& range : part) range = {(range.begin + range.end) / 2, (range.begin + range.end) / 2 + 1};
  if (!fits()) return CellBox(box.size());
  for (std::size_t i = 0; i < box.size(); ++i) {
    push_out(part[i].begin, box[i].begin, fits);
    push_out(part[i].end, box[i].end, fits);
  }
  return part;
}

bool HeldParts::draft(std::size_t node, const Region& region) {
  const Node& own = graph_.nodes[node];
  const ValueId result = own.outputs[0];
  const auto is_pending = [&](ValueId input) { return pending(input) != nullptr; };
  const auto is_spoilt = [&](ValueId input) {
    return is_pending(input) && pending(input)->box != pending(input)->right;
  };
  if (own.outputs.size() != 1 || field_.axes[result].empty() || std::ranges::none_of(own.inputs, is_pending) ||
      operator_of<ops::Pool>(own) != nullptr || operator_of<ops::Matmul>(own) != nullptr)
    return false;
  const CellBox wanted = box_around(field_.axes[result], region);
  const CellBox right = part_within(node, wanted, &Draft::right);
  if (region_in(result, wanted) != region || is_empty(right) || right == wanted) return false;

  const bool convolves = operator_of<ops::Convolution>(own) != nullptr;
  const bool follows_convolution = std::ranges::any_of(own.inputs, is_spoilt);
  const CellBox box = convolves ? wanted : part_within(node, wanted, &Draft::box);
  const Region drafted = region_in(result, box);
  if (field_.localities[node].computable(drafted) != drafted || (follows_convolution && (convolves || box != wanted)))
    return false;
  // Only windows have padding to take the zeros from.
  const auto has_window = [&](const FieldAxis& axis) { return field_.localities[node].is_shifted(axis.axis); };
  if (convolves && !std::ranges::all_of(field_.axes[result], has_window)) return false;
  // The rim's narrow kernels take twice as long. The alternative is to wait, and to copy the input beside its halo.
  if (convolves && (is_pending(own.inputs[1]) ||
                    2 * (region.fraction() - region_in(result, right).fraction()) * field_.work_of(node) >
                        work_per_exchange + 2 * region.fraction() * field_.elements_in(own.inputs[0])))
    return false;

  Values operands;
  std::vector<Region> regions;
  for (std::size_t operand = 0; const ValueId input : own.inputs) {
    const std::optional<Region> read = field_.reads(node, drafted, operand++);
    const Draft* const early = read ? pending(input) : nullptr;
    const Region held = early != nullptr ? region_in(input, early->box) : Region();
    Region& part = regions.emplace_back(read.value_or(Region()));
    for (const Band& band : held.bands())
      part.restrict_to({band.axis, band.period, intersect(band.range, part.range_on(band.axis, band.period))});
    operands.push_back(early != nullptr ? cut_out(early->value, graph_.types[input].shape, held, part) : Value());
  }
  const std::size_t wait_count = exchanges_.wait_count();
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (!operands[i] && field_.reads(node, drafted, i)) operands[i] = find(own.inputs[i], regions[i], true);
  }
  if (exchanges_.wait_count() != wait_count) return false;
  builder_.set_layer(own.layer);
  values_[result].draft =
      Draft{field_.localities[node].compute(builder_, drafted, operands, regions)[0], box, right, wait_count};
  return true;
}

}  // namespace neurtran
