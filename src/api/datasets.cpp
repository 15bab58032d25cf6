#include "api/datasets.hpp"

#include <algorithm>
#include <array>

#include "nn/model/batches.hpp"

namespace neurtran {
namespace {

bool is_array(const Samples& samples) { return std::holds_alternative<ConstView>(samples); }

std::size_t place_for(const Dataset& dataset, std::size_t place, std::span<const std::string> names, bool is_input) {
  return dataset.name.empty() ? place : place_of(dataset.name, names, is_input ? "input" : "output");
}

/// A mask with fewer axes than the targets serves all the samples.
void mark_shared_masks(const Data& data, io::DatasetGroup& group) {
  std::size_t target_rank = 0;
  auto member = static_cast<std::size_t>(std::ranges::count_if(data.x, std::not_fn(is_array)));
  for (const Samples& samples : data.y)
    target_rank = std::max(target_rank, is_array(samples) ? std::get<ConstView>(samples).extents().size()
                                                          : group.series(member++).sample.size() + 1);
  for (member += static_cast<std::size_t>(std::ranges::count_if(data.weights, std::not_fn(is_array)));
       member < group.members.size(); ++member) {
    const io::FileSeries& mask = group.series(member);
    group.members[member].is_shared =
        !mask.has_named_samples && mask.sample.size() + 1 < target_rank && !group.chosen(member).empty();
  }
}

}  // namespace

io::Expectation expectation_for(const TrainableModel& net, const Dataset& dataset, std::size_t place, bool is_input) {
  const Architecture& architecture = net.model.architecture();
  const std::vector<std::string>& names = is_input ? architecture.input_names : architecture.output_names;
  place = place_for(dataset, place, names, is_input);
  io::Expectation expected;
  expected.siblings = is_input ? net.record.inputs : net.record.outputs;
  if (place < expected.siblings.size()) expected.trained_on = &expected.siblings[place];
  if (!architecture.base || place >= names.size()) return expected;
  const TensorSpec& spec = (is_input ? architecture.base->inputs : architecture.base->outputs)[place];
  Extents sample = spec.extents;
  const Criterion* const criterion = net.trainer && !is_input ? &net.trainer->criterion() : nullptr;
  if (criterion != nullptr && !criterion->is_custom() && criterion->loss(place).has_spread && spec.channels > 0)
    sample[spec.channels - 1] /= 2;
  expected.sample = sample;
  return expected;
}

std::shared_ptr<io::DatasetGroup> group_of(const Data& data, const TrainableModel* net) {
  std::vector<io::DatasetGroup::Member> members;
  for (const std::vector<Samples>* const list : {&data.x, &data.y, &data.weights, &data.mask}) {
    for (std::size_t i = 0; i < list->size(); ++i) {
      const auto* const dataset = std::get_if<Dataset>(&(*list)[i]);
      if (dataset == nullptr) continue;
      io::DatasetGroup::Member& member = members.emplace_back(io::DatasetGroup::Member{dataset, list == &data.x});
      if (net == nullptr || (list != &data.x && list != &data.y)) continue;
      member.expected = expectation_for(*net, *dataset, i, member.is_input);
      const Architecture& architecture = net->model.architecture();
      if (!member.is_input || !architecture.base) continue;
      const std::size_t place = place_for(*dataset, i, architecture.input_names, true);
      member.is_shared = place < architecture.input_names.size() && architecture.base->inputs[place].is_shared;
    }
  }
  if (members.empty()) return nullptr;
  const auto group = std::make_shared<io::DatasetGroup>(std::move(members));
  mark_shared_masks(data, *group);
  return group;
}

void require_same_directions(const FeedLists& found, const FeedLists& training) {
  for (const auto list : {&FeedLists::x, &FeedLists::y}) {
    for (std::size_t i = 0; i < std::min((found.*list).size(), (training.*list).size()); ++i) {
      const Source* const own = (found.*list)[i].source.get();
      const Source* const known = (training.*list)[i].source.get();
      if (own == nullptr || known == nullptr) continue;
      in_context([&] { io::require_same_directions(own->form().provenance, known->form().provenance); },
                 own->form().title);
    }
  }
}

FeedLists feeds_of(const Data& data, const TrainableModel& net, const Ranks& ranks, CallScope& scope) {
  const std::shared_ptr<io::DatasetGroup> group = group_of(data, &net);
  if (group) net.model.require_whole_field("a dataset");
  const bool has_own_samples =
      !group || std::ranges::any_of(std::array{&data.x, &data.y, &data.weights},
                                    [](const auto* list) { return std::ranges::any_of(*list, is_array); });
  const Share share = ranks.share_of(has_own_samples ? "" : group->stamp());
  if (group) group->narrow(share, ranks);
  std::size_t next = 0;
  const auto feeds_in = [&](const std::vector<Samples>& list, std::string_view name) {
    std::vector<Feed> feeds;
    for (const Samples& samples : list) {
      if (const auto* view = std::get_if<ConstView>(&samples)) {
        feeds.push_back({scope.admit(*view, name)});
        continue;
      }
      const auto& dataset = std::get<Dataset>(samples);
      const std::size_t member = next++;
      const std::shared_ptr<const Source> source = group->source(member);
      ConstView view(nullptr, source->form().type, span_of(source->form().extents));
      view.set_name(dataset.name);
      view.set_origin(dataset.origin.value_or(0));
      feeds.push_back({view, source, dataset.origin.has_value()});
      if (dataset.fill) feeds.back().open_unfilled = [group, member] { return group->source(member, false); };
    }
    return feeds;
  };
  return {feeds_in(data.x, "x"), feeds_in(data.y, "y"), feeds_in(data.weights, "weights"), feeds_in(data.mask, "mask"),
          data.is_on_all_ranks && share.count == 1 && !ranks.is_first()};
}

}  // namespace neurtran
