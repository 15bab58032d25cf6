#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/array.hpp"
#include "base/element_program.hpp"
#include "base/size.hpp"
#include "base/window.hpp"
#include "graph/graph.hpp"
#include "split/decomposition.hpp"

namespace neurtran {

struct SplitField;

/// What the numbers of a value stand for, as ONNX's element types. In a graph, both kinds of integers are int64, and
/// truth values are 1 and 0 in any type.
enum class ElementKind : std::uint8_t { reals = 1, int32 = 6, int64 = 7, truths = 9 };

constexpr bool is_whole(ElementKind element_kind) {
  return element_kind == ElementKind::int32 || element_kind == ElementKind::int64;
}

/// ONNX's number for float64. Its number for float32, `ElementKind::reals`, stands for the network's own type.
inline constexpr std::int64_t onnx_float64 = 11;

/// For one of ONNX's element types, which the option `name` holds. Without one, it is reals.
ElementKind element_kind_for(std::optional<std::int64_t> element_type, std::string_view name = "element_type");

/// What an input that declares no shape takes an array to hold.
ElementKind element_kind_in(const ConstView& array);

/// An extent that may differ from call to call.
inline constexpr std::int64_t free_extent = -1;

/// An input or an output of a network. In the graph, its first axis is the samples, or has the extent 1.
struct TensorSpec {
  Extents extents;  ///< Of one sample. Where it is a formula, it is `free_extent`.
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

  /// For an input that declares no shape, the axes of the array that the graph was built for.
  std::optional<std::size_t> given_rank = std::nullopt;

  bool holds_positions = false;  ///< This output has the indices of a max pooling.
  AxisSet
      by_length{};  // NOLINT(readability-redundant-member-init): the extents that are multiples of `Symbol::length`.
  FieldPlace field_axes{};  // NOLINT(readability-redundant-member-init): in the graph, if it holds a split field.

  [[nodiscard]] Extents extents_at(std::int64_t length) const {
    Extents found = extents;
    for (std::size_t axis = 0; by_length.any() && axis < found.size(); ++axis)
      found[axis] *= by_length[axis] ? length : 1;
    return found;
  }

  /// Whether it holds numbers that count from their array's origin.
  [[nodiscard]] bool has_origin() const { return id_count > 0 || points_to != Symbol::one; }
};

/// What a layer gives.
struct LayerResult {
  Shape shape;
  ElementKind element_kind;
  Layout layout;
  std::size_t channels;

  Placement placement;  ///< Of a convolution or a pooling.
};

/// The graph of a network for some shapes of its inputs. It can run only if none of their extents is a formula.
struct Specialization {
  std::shared_ptr<SizeTable> sizes = std::make_shared<SizeTable>();  ///< It owns those formulas.

  /// From the inputs and then the weights to the outputs. For training, evaluation and adapting, it also takes the keys
  /// and the samples of a `TrainingContext`, and gives its statistics.
  Graph graph;
  std::vector<std::size_t> statistics;  ///< The weights that those are about.
  std::vector<TensorSpec> inputs;
  std::vector<TensorSpec> outputs;
  std::vector<LayerResult> results;  ///< By layer.
  std::map<std::size_t, std::shared_ptr<const Array>>
      unsettled;  ///< For an export, the literals of the `Constant` layers that are so.

  /// False for a model that works across its batch. All of its input is then one sample.
  bool has_samples = true;
  Text mixing;  ///< Which layer then mixes the samples, and how.

  /// The file gives its axes of samples different names, so a call may give them different extents. This graph does not
  /// accept such a call.
  bool has_several_batches = false;

  /// The batches that it serves, if a layer has limited them.
  std::optional<Range> sample_counts;

  /// It draws random numbers in a prediction. Its last input then holds their keys, and is not the caller's.
  bool draws = false;

  /// If it has `Symbol::length`, the longest sequence for whose derivatives its loops may keep every step.
  std::optional<std::int64_t> longest_kept;

  /// Its samples are graphs, whose nodes and edges lie one after another in arrays of their own.
  bool has_graphs = false;

  /// Set if the ranks have split the field.
  std::shared_ptr<const SplitField> split;

  /// Whether `accepts` also looks at the numbers of samples.
  [[nodiscard]] bool checks_counts() const { return has_several_batches || sample_counts; }
  [[nodiscard]] bool accepts(std::span<const ConstView> arrays) const;

  /// The value of `Symbol::length` for these inputs.
  [[nodiscard]] std::int64_t length_in(std::span<const ConstView> arrays) const;

  /// For training and derivatives.
  void require_real_output(std::size_t index) const;
};

std::vector<FieldPlace> field_places(std::span<const TensorSpec> specs);

/// How many samples with `rank` axes `array` has.
std::int64_t sample_count_in(const ConstView& array, std::size_t rank, std::size_t sample_axis);

/// The extents of one sample of `array`, if it is a batch of samples with `rank` axes, or one such sample.
std::optional<Extents> sample_in(const ConstView& array, std::size_t rank, std::size_t sample_axis,
                                 bool is_shared = false);

}  // namespace neurtran
