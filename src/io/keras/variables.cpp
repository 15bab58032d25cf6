#include "io/keras/variables.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/attributes.hpp"
#include "io/files.hpp"
#include "io/keras/emitter.hpp"

namespace neurtran::io::keras {
namespace {

/// A variable, by its layer and its number there.
using VariableReference = std::pair<Node*, std::size_t>;

/// The variables within a layer: in a listed file, all the first kind come before all the second.
struct Listing {
  std::vector<VariableReference> trainable;
  std::vector<VariableReference> fixed;
};

/// Keras 2 puts a frozen model's trainable weights before its others. Keras 3 goes by each layer's own flag, unless the
/// outermost one is frozen.
Listing listing_of(Node& node, bool is_keras_3, bool is_all_frozen, std::set<const Node*>& seen) {
  Listing listing;
  if (!seen.insert(&node).second) return listing;
  const VariableCount count = variable_count(node);
  for (std::size_t i = 0; i < count.trainable + count.fixed; ++i)
    (i < count.trainable && !node.is_frozen && !is_all_frozen ? listing.trainable : listing.fixed)
        .emplace_back(&node, i);
  for (const Member& member : node.members) {
    const Listing inner = listing_of(*member.node, is_keras_3, is_all_frozen, seen);
    std::ranges::copy(inner.trainable, std::back_inserter(listing.trainable));
    std::ranges::copy(inner.fixed, std::back_inserter(listing.fixed));
  }
  if (node.is_frozen && !is_keras_3) {
    listing.fixed.insert(listing.fixed.begin(), listing.trainable.begin(), listing.trainable.end());
    listing.trainable.clear();
  }
  return listing;
}

[[noreturn]] void refuse_count(std::string_view layer, std::size_t wanted, std::size_t found) {
  bad_file("layer ", Quoted{layer}, " needs ", wanted, " arrays of weights, but the file has ", found, " for it");
}

/// Pairs by order, as Keras does.
void assign_listed(const Node& root, std::vector<Group>& groups, bool is_keras_3) {
  auto group = groups.begin();
  for (const Member& member : root.members) {
    std::set<const Node*> seen;
    Listing listing = listing_of(*member.node, is_keras_3, is_keras_3 && member.node->is_frozen, seen);
    std::vector<VariableReference>& places = listing.trainable;
    std::ranges::copy(listing.fixed, std::back_inserter(places));
    if (places.empty()) continue;
    const std::size_t found = group == groups.end() ? 0 : group->arrays.size();
    if (found != places.size()) refuse_count(member.name, places.size(), found);
    for (std::size_t i = 0; i < found; ++i) {
      // A layer that is in two models has its weights in the file twice.
      std::vector<Array>& variables = places[i].first->variables;
      if (variables.size() == places[i].second) variables.push_back(std::move(group->arrays[i]));
    }
    ++group;
  }
  if (group != groups.end()) bad_file("no layer has a use for the weights of ", Quoted{group->title});
}

/// Finds each layer's weights by its class and its number among those of that class.
class TreeAssignment {
 public:
  TreeAssignment(Node& root, std::vector<Group>& groups, bool is_keras_3) : is_keras_3_(is_keras_3) {
    for (Group& group : groups) left_.emplace(group.path, &group);
    assign(root, "", {});
    if (!left_.empty()) bad_file("no layer has a use for the weights in ", Quoted{left_.begin()->second->title});
  }

 private:
  static Path extended(Path path, std::initializer_list<PathPart> steps) {
    path.insert(path.end(), steps);
    return path;
  }

  /// The groups that hold the variables of a layer, in the order of a listed file.
  static std::vector<Path> holders_of(const Node& node, const Path& path) {
    if (is_one_of(node.kind, {"LSTM", "GRU", "SimpleRNN"})) return {extended(path, {{"cell"}})};
    if (!node.has_heads()) return {path};
    std::vector<Path> holders;
    for (const char* part : {"querydense", "keydense", "gatedense", "valuedense", "outputdense"})
      holders.push_back(extended(path, {{part}}));
    return holders;
  }

  void assign(Node& node, std::string_view name, const Path& path) {
    if (!seen_.insert(&node).second) return;
    if (const VariableCount count = variable_count(node); count.trainable + count.fixed > 0) {
      for (const Path& holder : holders_of(node, path)) {
        if (const auto entry = left_.extract(holder))
          std::ranges::move(entry.mapped()->arrays, std::back_inserter(node.variables));
      }
      if (node.variables.size() != count.trainable + count.fixed)
        refuse_count(name, count.trainable + count.fixed, node.variables.size());
    }
    if (node.kind == "TimeDistributed") return assign(*node.members[0].node, name, extended(path, {{"layer"}}));
    if (node.kind == "RNN") return assign(*node.members[0].node, name, extended(path, {{"cell"}}));
    if (node.kind == "Bidirectional") {
      assign(*node.members[0].node, name, extended(path, {{"forwardlayer"}}));
      return assign(*node.members[1].node, name, extended(path, {{"backwardlayer"}}));
    }
    std::map<std::string, std::int64_t> counts;
    for (const Member& member : node.members) {
      if (member.node->is_operation() || (!is_keras_3_ && seen_.contains(member.node.get()))) continue;
      const std::string word = bare_word(member.node->class_name);
      assign(*member.node, node.is_model() ? member.name : name,
             extended(path, {{node.is_model() ? "layers" : "cells"}, {word, counts[word]++}}));
    }
  }

  bool is_keras_3_;
  std::map<Path, Group*> left_;
  std::set<const Node*> seen_;
};

}  // namespace

void assign_variables(Node& root, Weights& weights, bool is_keras_3) {
  if (weights.is_listed) return assign_listed(root, weights.groups, is_keras_3);
  const TreeAssignment assignment(root, weights.groups, is_keras_3);
}

}  // namespace neurtran::io::keras
