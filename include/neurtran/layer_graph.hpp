// Networks with branches, shared layers and several inputs and outputs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <vector>

#include "neurtran/description.hpp"
#include "neurtran/export.h"
#include "neurtran/layers.hpp"

namespace neurtran {

/// Represents the result of a layer in a `LayerGraph`, or an expression in such nodes. It is a plain value, which is
/// valid for that graph and its copies.
class LayerNode {
  friend class LayerGraph;
  friend class Expression;

  std::string formula_;       ///< Empty for a layer's own result. Otherwise the place is that of its latest layer.
  std::uint64_t family_ = 0;  ///< The stamp of the graph's first layer.
  std::size_t place_ = 0;
  std::uint64_t stamp_ = 0;
};

/// Collects layers with their connections, for `Network(graph.layers())`.
class NEURTRAN_API LayerGraph {
 public:
  /// Holds one node, or several.
  struct Nodes {
    Nodes() = default;
    Nodes(LayerNode one) : all{std::move(one)} {}
    Nodes(std::initializer_list<LayerNode> several) : all(several) {}
    Nodes(std::vector<LayerNode> several) : all(std::move(several)) {}

    std::vector<LayerNode> all;
  };

  /// Applies a layer to `inputs`, and returns the resulting node. An `input` layer has no inputs.
  LayerNode add(Layer layer, const Nodes& inputs = {});

  /// Applies layers in sequence to `inputs`, and returns the node of the last.
  LayerNode add(const std::vector<Layer>& layers, const Nodes& inputs = {});

  /// Turns an expression into a layer, as any other use of the expression does.
  LayerNode add(const LayerNode& expression);

  /// Applies the layers that lead from `from` to `node` to new `inputs`, with shared weights. By default it repeats the
  /// layers of the call that returned `node`.
  LayerNode again(const LayerNode& node, const Nodes& inputs, const Nodes& from = {});

  /// Makes `node` an output of the network. By default the output has the name of its layer.
  void output(const LayerNode& node, const std::string& name = {});

  /// Returns the layers, for the constructor of `Network`. It throws if the graph has no output.
  [[nodiscard]] const std::vector<Layer>& layers() const;

 private:
  struct Entry {
    std::uint64_t stamp;
    std::vector<std::int64_t> call_inputs;
  };

  std::vector<std::int64_t> places_of(const Nodes& nodes);

  std::vector<Layer> layers_;
  std::vector<Entry> entries_;
};

}  // namespace neurtran
