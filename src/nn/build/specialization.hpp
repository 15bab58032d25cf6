#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/array.hpp"
#include "base/window.hpp"
#include "graph/graph.hpp"

namespace neurtran {

/// What the numbers of a value stand for, as ONNX's element types. In a graph, integers are float64 and so exact up to
/// 2^53, and truth values are 1 and 0.
enum class ElementKind : std::uint8_t { reals = 1, int32 = 6, int64 = 7, truths = 9 };

constexpr bool is_whole(ElementKind element_kind) {
  return element_kind == ElementKind::int32 || element_kind == ElementKind::int64;
}

/// An input or an output of a network. In the graph, its first axis is the samples, or has the extent 1.
struct TensorSpec {
  Extents extents;  ///< Of one sample.
  DataType type;    ///< In the graph.
  ElementKind element_kind = ElementKind::reals;
  std::size_t channels = 1;                    ///< The axis in the graph that holds the channels, or the classes.
  std::size_t sample_axis = 0;                 ///< Where the caller's array has the samples.
  bool is_shared = false;                      ///< One array serves all the samples.
  std::int64_t id_count = 0;                   ///< For the ids of an embedding, which count from their array's origin.
  std::int64_t positions = 0;                  ///< For the indices of an unpooling, how many there are in a sample.
  std::optional<Array> values = std::nullopt;  ///< Those that the graph was built for, if they decide a shape.
  Symbol rows = Symbol::samples;               ///< What its first axis counts.
  Symbol points_to = Symbol::one;              ///< For an edge list the nodes, and for the nodes' graphs the samples.
  bool is_scalar = false;                      ///< Each sample of this input is one number, in every specialisation.

  /// Whether it holds numbers that count from their array's origin.
  [[nodiscard]] bool has_origin() const { return id_count > 0 || points_to != Symbol::one; }
};

/// What a layer gives.
struct LayerResult {
  Shape shape;
  ElementKind element_kind;
  Layout layout;
  std::size_t channels;
  std::size_t count;    ///< Of its results.
  Placement placement;  ///< Of a convolution.
};

/// The graph of a network for one shape of a sample of each input.
struct Specialization {
  /// From the inputs and then the weights to the outputs. Unless it is for prediction, it also takes the keys and the
  /// samples of a `TrainingContext`, and gives its findings.
  Graph graph;
  std::vector<std::size_t> statistics;  ///< The weights that those are about.
  std::vector<TensorSpec> inputs;
  std::vector<TensorSpec> outputs;
  std::vector<LayerResult> results;         ///< By layer.
  std::vector<std::size_t> freed_reshapes;  ///< The layers whose shapes were written for the declared batch.

  /// False for a model that works across its batch. All of its input is then one sample.
  bool has_samples = true;

  /// Its samples are graphs, whose nodes and edges lie one after another in arrays of their own.
  bool has_graphs = false;

  [[nodiscard]] bool accepts(std::span<const ConstView> arrays) const;

  /// For training and derivatives.
  void require_real_output(std::size_t index) const;
};

/// The extents of one sample of `array`, if it is a batch of samples with `rank` axes, or one such sample.
std::optional<Extents> sample_in(const ConstView& array, std::size_t rank, std::size_t sample_axis,
                                 bool is_shared = false);

}  // namespace neurtran
