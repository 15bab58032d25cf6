#include "split/field_axes.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "ops/shaping.hpp"

namespace neurtran {
namespace {

constexpr std::int64_t largest_multiple = std::int64_t{1} << 30;

/// One step of `entries` along a node's result goes `sources` along its operand. Both are 0 if there is no such
/// pattern.
struct Slope {
  std::int64_t sources = 1;
  std::int64_t entries = 1;
};

/// Near its ends, a table of positions may clamp or reflect.
Slope slope_of(std::span<const std::int64_t> positions) {
  constexpr std::size_t longest_pattern = 64;
  const std::span middle = positions.subspan(positions.size() / 4, positions.size() - positions.size() / 4 * 2);
  for (std::size_t step = 1; step <= std::min(longest_pattern, middle.size() / 2); ++step) {
    const std::int64_t rise = middle[step] - middle[0];
    const auto rises = [&](std::int64_t low, std::int64_t high) { return high - low == rise; };
    if (rise > 0 && std::ranges::equal(middle.first(middle.size() - step), middle.subspan(step), rises))
      return {rise, static_cast<std::int64_t>(step)};
  }
  return {0, 0};
}

void insert_axis(FieldAxes& axes, const FieldAxis& axis) {
  const auto is_later = [&](const FieldAxis& one) {
    return std::pair(one.axis, -one.period) > std::pair(axis.axis, -axis.period);
  };
  axes.insert(std::ranges::find_if(axes, is_later), axis);
}

class Surveyor {
 public:
  explicit Surveyor(const Graph& graph) : graph_(graph) { found.axes.resize(graph.types.size()); }

  void visit(const Node& node, const Locality& locality) {
    for (const ValueId output : node.outputs) {
      FieldAxes& best = found.axes[output];
      for (std::size_t operand = 0; operand < node.inputs.size(); ++operand) {
        const FieldAxes axes = through(node, locality, operand, graph_.types[output].shape);
        if (axes.size() > best.size()) best = axes;
      }
    }
  }

  FieldSurvey found;

 private:
  void stretch(FieldAxis& axis, Slope slope) {
    std::int64_t& multiple = found.multiples[axis.dim];
    if (slope.sources == 0 ||
        std::max(slope.sources, slope.entries) > largest_multiple / std::max(axis.input_cells, axis.own_cells)) {
      multiple = 0;
      return;
    }
    axis.input_cells *= slope.sources;
    multiple = std::lcm(multiple, axis.input_cells / std::gcd(axis.input_cells, axis.own_cells));
    if (multiple > largest_multiple) multiple = 0;
    axis.own_cells *= slope.entries;
    const std::int64_t common = std::gcd(axis.input_cells, axis.own_cells);
    axis.input_cells /= common;
    axis.own_cells /= common;
  }

  bool reshape(FieldAxis& axis, const Shape& from, const Shape& to) {
    const Extent inside = product(from, axis.axis + 1);
    const std::int64_t unit = axis.unit() * inside.factor;
    const std::optional<StridedAxis> place = inside.is_fixed() ? axis_with_period(to, unit * axis.cells) : std::nullopt;
    if (!place || std::max(unit, place->stride) % std::min(unit, place->stride) != 0) return false;
    axis.axis = place->axis;
    axis.period = unit * axis.cells / place->stride;
    if (place->stride <= unit) return true;
    axis.cells = axis.period;
    stretch(axis, {place->stride / unit, 1});
    return axis.cells > 1;
  }

  bool follow(FieldAxis& axis, const Locality& locality, std::size_t operand, const Shape& from, const Shape& to) {
    const std::optional<std::size_t> own = locality.result_axis(operand, axis.axis);
    if (!own || (locality.is_shifted(*own) && from[axis.axis] != axis.period)) return false;
    axis.axis = *own;
    if (!locality.is_shifted(*own)) return true;
    const PlacedAxis* const window = locality.window_on(*own);
    Slope slope = window != nullptr              ? Slope{window->stride, 1}
                  : locality.positions().empty() ? Slope{}
                                                 : slope_of(locality.positions());
    if (locality.is_transposed()) std::swap(slope.sources, slope.entries);
    stretch(axis, {1, axis.unit()});
    axis.cells = axis.period = to[*own].factor;
    if (axis.cells > 1) stretch(axis, slope);
    return axis.cells > 1;
  }

  /// A result that has the shape of an operand is taken to keep its axes, which only decides who holds it.
  FieldAxes through(const Node& node, const Locality& locality, std::size_t operand, const Shape& to) {
    const FieldAxes& given = found.axes[node.inputs[operand]];
    const Shape& from = graph_.types[node.inputs[operand]].shape;
    FieldAxes axes;
    for (FieldAxis axis : given) {
      if (operator_of<ops::Reshape>(node) != nullptr ? reshape(axis, from, to)
                                                     : follow(axis, locality, operand, from, to))
        insert_axis(axes, axis);
    }
    // A shifted axis has become all one axis of the field.
    const auto is_inner = [&](const FieldAxis& axis) {
      return std::ranges::any_of(axes, [&](const FieldAxis& outer) {
        return outer.axis == axis.axis && outer.period > axis.period && outer.unit() % axis.period != 0;
      });
    };
    if (std::ranges::any_of(axes, is_inner)) axes.clear();
    return axes.size() < given.size() && from == to ? given : axes;
  }

  const Graph& graph_;
};

}  // namespace

FieldAxes field_axes_at(const Shape& shape, const FieldPlace& place) {
  FieldAxes axes;
  for (std::size_t dim = 0; dim < place.size(); ++dim) {
    if (const std::optional<std::size_t> axis = place[dim]; axis && shape[*axis] != 1)
      insert_axis(axes, {dim, *axis, shape[*axis].fixed(), shape[*axis].fixed()});
  }
  return axes;
}

FieldSurvey survey_field(const Graph& graph, std::span<const Locality> localities, std::span<const FieldPlace> inputs) {
  Surveyor surveyor(graph);
  for (std::size_t i = 0; i < inputs.size(); ++i)
    surveyor.found.axes[graph.inputs[i]] = field_axes_at(graph.types[graph.inputs[i]].shape, inputs[i]);
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) surveyor.visit(graph.nodes[i], localities[i]);
  return std::move(surveyor.found);
}

CellBox owned_box(const FieldAxes& axes, const Decomposition& decomposition, int rank) {
  CellBox box;
  for (const FieldAxis& axis : axes) box.push_back(decomposition.owned(rank, axis.dim, axis.cells));
  if (axes.size() == decomposition.long_axes() && !decomposition.has_cells(rank)) box[0] = {};
  return box;
}

std::optional<Region> region_of(const FieldAxes& axes, const CellBox& box) {
  if (is_empty(box)) return std::nullopt;
  Region region;
  for (std::size_t i = 0; i < axes.size(); ++i)
    region.restrict_to({axes[i].axis, axes[i].period, {box[i].begin * axes[i].unit(), box[i].end * axes[i].unit()}});
  return region;
}

CellBox box_around(const FieldAxes& axes, const Region& region) {
  CellBox box;
  for (const FieldAxis& axis : axes) {
    const Range range = region.range_on(axis.axis, axis.period);
    box.push_back({range.begin / axis.unit(), ceil_divide(range.end, axis.unit())});
  }
  return box;
}

}  // namespace neurtran
