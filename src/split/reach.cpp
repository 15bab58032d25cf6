#include "split/reach.hpp"

#include <algorithm>
#include <vector>

#include "ops/shaping.hpp"
#include "split/field_axes.hpp"

namespace neurtran {
namespace {

/// Whether a table, such as the weights of an interpolation, is a short pattern over and over, but for its ends.
bool repeats(const ops::Literal& literal) {
  constexpr std::size_t longest_pattern = 64;
  if (literal.array->extents().size() != 1) return false;
  const Array wide = Array::from(literal.array->view(), DataType::float64);
  const auto size = static_cast<std::size_t>(wide.extents()[0]);
  const std::span middle(static_cast<const double*>(wide.data()) + size / 4, size - size / 4 * 2);
  for (std::size_t step = 1; step <= std::min(longest_pattern, middle.size() / 2); ++step) {
    if (std::ranges::equal(middle.first(middle.size() - step), middle.subspan(step))) return true;
  }
  return false;
}

class ReachFinder {
 public:
  ReachFinder(const Graph& graph, const Extents& field, std::span<const FieldPlace> inputs)
      : graph_(graph),
        field_(field),
        localities_(localities_of(graph)),
        survey_(survey_field(graph, localities_, inputs)) {}

  [[nodiscard]] std::int64_t multiple(std::size_t dim) const {
    if (survey_.multiples[dim] == 0)
      refuse(dim, "it resamples the field in a pattern that does not repeat, or on too few cells to tell");
    return survey_.multiples[dim];
  }

  /// Looks at the outputs of one multiple of cells at a time, in the middle of the field.
  [[nodiscard]] std::int64_t halo(std::size_t dim, ValueId output) const {
    constexpr std::int64_t most_blocks = 64;
    const FieldAxis* const axis = find(output, dim);
    if (axis == nullptr) refuse(dim, "an output depends on all the cells along it");
    const std::int64_t size = multiple(dim);
    const std::int64_t own_size = size * axis->own_cells / axis->input_cells;
    const std::int64_t blocks = axis->cells / own_size;
    const std::int64_t margin = floor_divide(field_[dim] / size - blocks, 2) * size;  // What valid windows leave out.
    if (blocks < 3) refuse(dim, "the field has too few cells to tell");
    std::int64_t halo = 0;
    for (const Range range : {Range{0, 1}, Range{blocks - 1, blocks},
                              intersect({0, blocks}, {(blocks - most_blocks) / 2, (blocks + most_blocks) / 2})}) {
      for (std::int64_t block = range.begin; block < range.end; ++block) {
        Region region;
        region.restrict_to(
            {axis->axis, axis->period, {block * own_size * axis->unit(), (block + 1) * own_size * axis->unit()}});
        const Range read = cells_read(dim, output, region);
        if (read.size() == field_[dim])
          refuse(dim,
                 "a cell depends on cells at both its ends, as after a global pooling or normalisation, or with "
                 "periodic padding");
        if (!read.empty())
          halo = std::max({halo, margin + block * size - read.begin, read.end - margin - (block + 1) * size});
      }
    }
    return round_up(halo, size);
  }

 private:
  [[noreturn]] void refuse(std::size_t dim, std::string_view reason) const {
    unsupported("no halo serves this network along axis ", AxisNumber{dim, field_.size()}, " of the field: ", reason,
                "; decompose lets neurtran keep the halos of any network");
  }

  [[nodiscard]] const FieldAxis* find(ValueId value, std::size_t dim) const {
    const auto found = std::ranges::find(survey_.axes[value], dim, &FieldAxis::dim);
    return found == survey_.axes[value].end() ? nullptr : &*found;
  }

  /// The cells of the inputs that a region of an output depends on.
  [[nodiscard]] Range cells_read(std::size_t dim, ValueId output, const Region& region) const {
    std::vector<std::optional<Region>> needs(graph_.types.size());
    needs[output] = region;
    const auto add = [](std::optional<Region>& all, const std::optional<Region>& one) {
      if (one) all = all ? hull(*all, *one) : *one;
    };
    constexpr std::string_view has_table = "it has weights or a table for each cell";
    for (std::size_t i = graph_.nodes.size(); i-- > 0;) {
      const Node& node = graph_.nodes[i];
      std::optional<Region> wanted;
      for (const ValueId result : node.outputs) add(wanted, needs[result]);
      if (!wanted) continue;
      const auto* const literal = operator_of<ops::Literal>(node);
      if (literal != nullptr && !wanted->bands().empty() && !repeats(*literal)) refuse(dim, has_table);
      for (std::size_t operand = 0; operand < node.inputs.size(); ++operand)
        add(needs[node.inputs[operand]], localities_[i].reads(localities_[i].computable(*wanted), operand, {}));
    }
    Range read{field_[dim], 0};
    for (const ValueId input : graph_.inputs) {
      const std::optional<Region>& need = needs[input];
      const FieldAxis* const axis = find(input, dim);
      if (!need) continue;
      if (axis == nullptr && !need->bands().empty()) refuse(dim, has_table);
      const Range own = axis == nullptr ? read : need->range_on(axis->axis, axis->period);
      read = {std::min(read.begin, own.begin), std::max(read.end, own.end)};
    }
    return read;
  }

  const Graph& graph_;
  const Extents& field_;
  std::vector<Locality> localities_;
  FieldSurvey survey_;
};

}  // namespace

Reach reach_in(const Graph& graph, const Extents& field, std::span<const FieldPlace> inputs) {
  const ReachFinder finder(graph, field, inputs);
  Reach reach{std::vector<std::int64_t>(field.size()), std::vector<std::int64_t>(field.size(), 1)};
  for (std::size_t dim = 0; dim < field.size(); ++dim) {
    if (field[dim] == 1) continue;
    reach.multiple[dim] = finder.multiple(dim);
    for (const ValueId output : graph.outputs) reach.halo[dim] = std::max(reach.halo[dim], finder.halo(dim, output));
  }
  return reach;
}

}  // namespace neurtran
