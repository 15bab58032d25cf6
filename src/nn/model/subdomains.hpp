// A network on a part of a field.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "nn/build/architecture.hpp"
#include "runtime/executable.hpp"
#include "split/decomposition.hpp"

namespace neurtran {

/// What a specialisation for a split field adds. Its graph is that of the whole field, and its inputs and outputs are
/// this rank's parts.
struct SplitField {
  /// The ranks must call with the same samples of the same field.
  void require_same(std::int64_t samples) const;

  /// Where the field lies in the result of a layer that is to be fitted, whose channels are on the given axis. It fails
  /// if that does not have the field's extents.
  [[nodiscard]] FieldPlace place_in(const Shape& shape, std::size_t channels) const;

  std::shared_ptr<const Decomposition> decomposition;
  std::string signature;
};

/// The graph for these arrays, in the form that `Target::subdomains` asks for. With a decomposition, they are this
/// rank's parts of a field.
std::shared_ptr<const Specialization> specialize_for_subdomains(
    const Architecture& architecture, std::span<const ConstView> arrays, Purpose purpose,
    const std::shared_ptr<const Decomposition>& decomposition);

/// The plan for a graph that follows from that of `shapes`. `places` says, by argument, where the field lies.
std::unique_ptr<Executable> compile_plan(const Specialization& shapes, const Graph& graph, const Ports& ports,
                                         std::span<const FieldPlace> places, const Target& target,
                                         std::shared_ptr<PreparedStore> store = nullptr);

/// For inputs that hold a field of these extents.
Reach reach_of_network(const Architecture& architecture, std::span<const std::int64_t> extents);

}  // namespace neurtran
