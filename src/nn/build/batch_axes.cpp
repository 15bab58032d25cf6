#include "nn/build/batch_axes.hpp"

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "nn/build/architecture.hpp"
#include "nn/layers/table.hpp"

namespace neurtran {
namespace {

/// The free axis number `wanted` of each input, from 1, or else its last free one.
BatchAxes free_axes(const std::vector<Extents>& declared, std::size_t wanted) {
  BatchAxes axes(declared.size());
  for (std::size_t i = 0; i < declared.size(); ++i) {
    for (std::size_t axis = 0, found = 0; axis < declared[i].size() && found < wanted; ++axis) {
      if (declared[i][axis] != free_extent) continue;
      axes[i] = axis;
      ++found;
    }
  }
  return axes;
}

/// The axes that are like `axis` of the first input. They have its name or, if it has none, its place and its extent.
BatchAxes axes_like(const Architecture& architecture, std::size_t axis) {
  const std::vector<Extents>& declared = architecture.declared;
  const std::string& name = architecture.axis_names[0][axis];
  BatchAxes axes{axis};
  for (std::size_t i = 1; i < declared.size(); ++i) {
    const std::vector<std::string>& names = architecture.axis_names[i];
    const auto own = name.empty() ? axis : static_cast<std::size_t>(std::ranges::find(names, name) - names.begin());
    axes.push_back(own < declared[i].size() && declared[i][own] == declared[0][axis] ? std::optional(own)
                                                                                     : std::nullopt);
  }
  return axes;
}

}  // namespace

std::vector<BatchAxes> batch_axis_candidates(const Architecture& architecture) {
  const std::vector<Extents>& declared = architecture.declared;
  const BatchAxes leading(declared.size(), 0);
  const layers::Input& first = *architecture.layer(0).as<layers::Input>();
  const auto has_leading = [&](const Extents& one) {
    return !one.empty() && (!first.whole_shape || one[0] == declared[0][0]);
  };
  std::vector<BatchAxes> candidates;
  const auto add = [&](const BatchAxes& axes) {
    if (!has_no_batch(axes) && std::ranges::count(candidates, axes) == 0) candidates.push_back(axes);
  };
  if (std::ranges::all_of(declared, has_leading)) add(leading);
  if (!first.whole_shape && !candidates.empty()) return candidates;
  add(free_axes(declared, 1));
  add(free_axes(declared, 2));  // It follows the time.
  for (std::size_t axis = 0; axis < declared[0].size(); ++axis) {
    if (!architecture.axis_names[0][axis].empty()) add(axes_like(architecture, axis));
  }
  if (!first.sample_axis) {
    candidates.emplace_back(declared.size());
    return candidates;
  }
  const auto rank = std::ssize(declared[0]);
  if (!Range{-rank, rank}.contains(*first.sample_axis))
    invalid("sample_axis names no axis of the input ", Quoted{architecture.input_names[0]}, ", whose shape is ",
            declared[0]);
  const auto stated = static_cast<std::size_t>((*first.sample_axis + rank) % rank);
  add(axes_like(architecture, stated));
  std::erase_if(candidates, [&](const BatchAxes& axes) { return axes[0] != stated; });
  return candidates;
}

// The first array has its samples along its first or its second axis. Each of the others has them along an axis of that
// extent, or else serves them all.
std::vector<BatchAxes> batch_axis_candidates(std::span<const ConstView> arrays) {
  constexpr std::size_t most_for_each = 8;
  if (std::ranges::any_of(arrays, &ConstView::has_samples_last)) {
    BatchAxes axes;
    for (const ConstView& array : arrays)
      axes.push_back(array.has_samples_last() ? std::optional<std::size_t>(0) : std::nullopt);
    return {axes};
  }
  std::vector<BatchAxes> candidates;
  const auto first = std::ranges::find_if(arrays, [](const ConstView& array) { return !array.extents().empty(); });
  for (std::size_t axis = 0; first != arrays.end() && axis < std::min<std::size_t>(2, first->extents().size());
       ++axis) {
    std::vector<BatchAxes> started{BatchAxes(static_cast<std::size_t>(first - arrays.begin()))};
    started[0].emplace_back(axis);
    for (const ConstView& array : std::span(first + 1, arrays.end())) {
      std::vector<BatchAxes> longer;
      for (const BatchAxes& axes : started) {
        for (std::size_t own = 0; own < array.extents().size(); ++own) {
          if (array.extents()[own] == first->extents()[axis]) longer.emplace_back(axes).emplace_back(own);
        }
        longer.emplace_back(axes).emplace_back();
      }
      longer.resize(std::min(longer.size(), most_for_each));
      started = std::move(longer);
    }
    candidates.insert(candidates.end(), started.begin(), started.end());
  }
  candidates.emplace_back(arrays.size());
  return candidates;
}

bool have_different_names(const Architecture& architecture, const BatchAxes& axes) {
  std::set<std::string_view> names;
  for (std::size_t i = 0; const std::optional<std::size_t> axis : axes) {
    if (axis && !architecture.takes_any_shape(i)) names.insert(architecture.axis_names[i][*axis]);
    ++i;
  }
  return names.size() - names.count("") > 1;
}

Extents without(Extents extents, std::optional<std::size_t> axis) {
  if (axis) extents.erase(extents.begin() + static_cast<std::ptrdiff_t>(*axis));
  return extents;
}

}  // namespace neurtran
