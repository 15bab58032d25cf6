#include "train/data/feeds.hpp"

#include <algorithm>

#include "nn/model/batches.hpp"

namespace neurtran {
namespace {

std::vector<std::optional<Feed>> in_order(const std::vector<Feed>& feeds, std::span<const std::string> names,
                                          std::string_view kind, std::string_view list) {
  if (feeds.size() > names.size())
    invalid("this network has ", names.size(), " ", kind, "s, but ", list, " has arrays for ", feeds.size());
  std::vector<std::optional<Feed>> found(names.size());
  for (std::size_t i = 0; i < feeds.size(); ++i) {
    const std::string_view name = feeds[i].view.name();
    const std::size_t place = name.empty() ? i : place_of(name, names, kind);
    if (found[place]) invalid(list, " has two arrays for the ", kind, " ", Quoted{names[place]});
    found[place].emplace(feeds[i]).view.set_name({});
  }
  return found;
}

}  // namespace

Feeds::Feeds(const Architecture& architecture, const FeedLists& lists) : repeats_first_rank(lists.repeats_first_rank) {
  for (std::optional<Feed>& input : in_order(lists.x, architecture.input_names, "input", "x")) {
    if (!input) invalid("there is no array for the input ", Quoted{architecture.input_names[inputs.size()]});
    inputs.push_back(std::move(*input));
  }
  const std::vector<std::string>& names = architecture.output_names;
  const auto targets = in_order(lists.y, names, "output", "y");
  const auto weights = in_order(lists.weights, names, "output", "weights");
  const auto masks = in_order(lists.masks, names, "output", "masks");
  const auto serves_all = [](const std::vector<Feed>& list) { return list.size() == 1 && list[0].view.name().empty(); };
  for (std::size_t i = 0; i < names.size(); ++i) {
    outputs.push_back({targets[i], weights[serves_all(lists.weights) ? 0 : i], masks[serves_all(lists.masks) ? 0 : i]});
    if (!targets[i] && ((masks[i] && !serves_all(lists.masks)) || (weights[i] && !serves_all(lists.weights))))
      invalid("the output ", Quoted{names[i]}, " has a mask or weights, but no target");
  }
}

FeedLists with_shared_masks(const Architecture& architecture, FeedLists validation, const FeedLists& training,
                            const std::function<bool(std::size_t output)>& is_mask_shared) {
  const Feeds own(architecture, validation);
  const Feeds inherited(architecture, training);
  validation.masks.clear();
  for (std::size_t i = 0; i < own.outputs.size(); ++i) {
    const std::optional<Feed>& mask =
        own.outputs[i].mask || !is_mask_shared(i) ? own.outputs[i].mask : inherited.outputs[i].mask;
    if (mask && own.outputs[i].target) validation.masks.emplace_back(*mask).view.set_name(architecture.output_names[i]);
  }
  return validation;
}

std::vector<ConstView> Feeds::input_views() const {
  std::vector<ConstView> views;
  std::ranges::transform(inputs, std::back_inserter(views), &Feed::view);
  return views;
}

}  // namespace neurtran
