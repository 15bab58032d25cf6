// From the arrays and datasets of a call to its feeds.
#pragma once

#include "io/data/dataset.hpp"
#include "train/trainer.hpp"

namespace neurtran {

/// What the network expects of the dataset at this place of `x`, or else of `y`.
io::Expectation expectation_for(const TrainableModel& net, const Dataset& dataset, std::size_t place, bool is_input);

/// The datasets of `data`, list by list. Without a network, nothing is expected of them.
std::shared_ptr<io::DatasetGroup> group_of(const Data& data, const TrainableModel* net);

/// All the ranks call it together, and share the samples if they all name the same files. `data` must outlive the
/// feeds.
FeedLists feeds_of(const Data& data, const TrainableModel& net, const Ranks& ranks, CallScope& scope);

/// For the datasets at the same places of two calls' lists.
void require_same_directions(const FeedLists& found, const FeedLists& training);

}  // namespace neurtran
