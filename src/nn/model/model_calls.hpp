// From the arrays of a call to the plans of a model, for the files that hold its members.
#pragma once

#include <algorithm>

#include "nn/model/batches.hpp"
#include "nn/model/model.hpp"

namespace neurtran {

static_assert(max_inputs_and_outputs <= max_arrays);

bool has_names(const auto& arrays) {
  return std::ranges::any_of(arrays, [](const ConstView& array) { return !array.name().empty(); });
}

template <class Body>
auto Model::with_plans(std::span<const ConstView> x, Lengths lengths, const Body& body) const {
  const Architecture& a = *architecture_;
  ShortList<ConstView, max_inputs_and_outputs> ordered;
  if (x.size() > a.input_names.size() || (x.size() < a.input_names.size() && !has_names(x)))
    invalid("this network has ", a.input_names.size(), " inputs, but got arrays for ", x.size());
  if (has_names(x)) {
    for (const ConstView* array : in_order(x, a.input_names, "input")) {
      if (array == nullptr) invalid("there is no array for the input ", Quoted{a.input_names[ordered.size()]});
      ordered.push_back(*array);
    }
    x = {ordered.data(), ordered.size()};
  }
  if (a.is_fixed && !target_.subdomains && (!a.base->checks_counts() || a.base->accepts(x))) return body(fixed_, x);
  const auto plans_for = [&](Lengths wanted) {
    const bool is_exact = wanted == Lengths::exact || a.length_axes.empty() || target_.subdomains;
    return cached_.get(
        [&](const Plans& plans) { return plans.is_exact == is_exact && plans.specialization->accepts(x); },
        [&] { return std::make_unique<Plans>(Plans{specialize(x, Purpose::prediction, wanted), is_exact}); },
        [&] { return cached_shapes(); });
  };
  auto held = plans_for(lengths);
  if (const Specialization& found = *held->specialization;
      lengths == Lengths::any_short_enough && found.length_in(x) > found.longest_kept.value_or(1)) {
    held.reset();
    held = plans_for(Lengths::exact);
  }
  return body(*held, x);
}

}  // namespace neurtran
