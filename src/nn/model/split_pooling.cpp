#include "nn/model/split_pooling.hpp"

#include <algorithm>
#include <optional>
#include <vector>

#include "base/attributes.hpp"
#include "base/cells.hpp"
#include "base/data_type.hpp"
#include "nn/layers/pooling_attributes.hpp"
#include "nn/layers/window_attributes.hpp"
#include "nn/model/plain_windows.hpp"
#include "ops/elementwise.hpp"
#include "ops/pooling.hpp"
#include "split/partition.hpp"
#include "transform/differentiate.hpp"

namespace neurtran {

/// A pooling, placed on the whole field.
struct SplitPoolings::Request {
  Request(const Decomposition& split, const Layer& layer, const ConstView& x)
      : decomposition(split), type(x.type()), whole(shape_of(x.extents())) {
    const Extents& field = decomposition.field();
    if (!is_real(type)) unsupported("a pooling on a split field takes float32 or float64, but x holds ", type);
    const bool has_channels_last =
        read_layout(read_text(layer.attributes, "layout"), Layout::channels_first) == Layout::channels_last;
    const std::size_t needed = field.size() + (has_channels_last ? 1 : 0);
    if (whole.size() < needed)
      invalid("x needs at least ", needed, " axes to hold this rank's box, but has the shape ", whole);
    for (std::size_t dim = 0; dim < field.size(); ++dim) {
      place.emplace_back(whole.size() - needed + dim);
      whole[whole.size() - needed + dim] = field[dim];
    }
    if (const Extents own = own_input(); !std::ranges::equal(own, x.extents()))
      invalid("x must hold this rank's box with no halo, and so have the shape ", own, ", but has the shape ",
              x.extents());
    pooling = place_pooling(layer, type, whole);
    if (pooling.rule.placement.size() != field.size())
      invalid("the pooling has ", pooling.rule.placement.size(), " spatial axes, but the field has ", field.size());
    pooled = whole;
    pooled_place = place;
    for (std::size_t dim = 0; dim < field.size(); ++dim) {
      pooled[pooling.first_axis + dim] = pooling.rule.placement[dim].output;
      if (pooling.rule.placement[dim].output == 1 && field[dim] > 1) pooled_place[dim].reset();
    }
  }

  [[nodiscard]] Extents own_input() const { return fixed_extents(decomposition.own_shape(whole, place)); }
  [[nodiscard]] Extents own_output() const { return fixed_extents(decomposition.own_shape(pooled, pooled_place)); }

  /// The weight of each of this rank's cells. Along the other axes it is as short as the mask and the weights are.
  [[nodiscard]] Array weights_of(const Cells& cells) const {
    Extents extents = own_input();
    const AlignedCells given(cells, pooling, type, shape_of(span_of(extents)));
    given.require_good_weights();
    Array exact(DataType::float64, span_of(given.extents));
    given.read({0, exact.view().size()}, static_cast<double*>(exact.view().mutable_data()));
    for (std::size_t axis = 0; axis < extents.size(); ++axis) {
      if (std::ranges::count(place, axis) == 0) extents[axis] = given.extents[axis];
    }
    const bool is_wide = cells.weights && cells.weights->type() == DataType::float64;
    return Array::from(broadcast(exact.view(), span_of(extents)), is_wide ? DataType::float64 : type);
  }

  /// From `x`, perhaps the weights, and in a backward pass `dy`.
  [[nodiscard]] Graph graph_for(const std::optional<TensorType>& weights, double fill, bool is_backward) const {
    Builder plain;
    Values inputs{plain.input({type, whole})};
    if (weights) inputs.push_back(plain.input(*weights));
    Values operands = inputs;
    operands[0] = ops::cast(inputs[0], inputs.back().type());
    Graph graph =
        plain.finish(inputs, {ops::cast(make_node<ops::Pool>(operands, pooling, PoolPass::forward, fill), type)});
    if (decomposition.has_periodic_axis())
      graph = with_periodic_windows(graph, decomposition, std::vector(inputs.size(), place));
    graph = with_plain_windows(graph);
    if (!is_backward) return graph;
    Builder builder;
    inputs = builder.inputs_like(graph);
    const Values outputs = builder.include(graph, inputs);
    inputs.push_back(builder.input(outputs[0].tensor_type()));
    return builder.finish(inputs, pull_back(outputs, {inputs[0]}, {inputs.back()}));
  }

  const Decomposition& decomposition;
  DataType type;
  Shape whole;
  Shape pooled;
  FieldPlace place;
  FieldPlace pooled_place;  ///< A single window along an axis belongs to all the ranks.
  PlacedPooling pooling;
};

Extents SplitPoolings::output_extents(const Decomposition& decomposition, const Layer& layer, const ConstView& x) {
  const Request request(decomposition, layer, x);
  return request.own_output();
}

void SplitPoolings::run(const Request& request, const Cells& cells, std::vector<ConstView> arrays) const {
  const bool is_backward = arrays.size() == 3;
  Text text = Text::of(ops::Pool(request.pooling, PoolPass::forward, cells.fill).signature(), " of ", request.type,
                       request.whole, arrays.size());
  std::optional<Array> weights;
  std::optional<TensorType> weight_type;
  if (cells.mask || cells.weights) {
    arrays.insert(arrays.begin() + 1, weights.emplace(request.weights_of(cells)).view());
    Shape shape = shape_of(arrays[1].extents());
    for (std::size_t dim = 0; dim < request.place.size(); ++dim)
      shape[request.pooling.first_axis + dim] = request.decomposition.field()[dim];
    text << " with " << weight_type.emplace(TensorType{arrays[1].type(), shape});
  }
  for (const ConstView& array : arrays) {
    if (array.device() != DeviceKind::host) unsupported("a pooling on a split field takes arrays in the host's memory");
  }
  const std::string signature = text.str();
  request.decomposition.ranks().require_same("poolings, or the shapes of their arrays", signature);
  const auto compile = [&] {
    const Graph graph = request.graph_for(weight_type, cells.fill, is_backward);
    Ports ports{.outputs = {{arrays.size()}}, .weights = 0};
    while (ports.inputs.size() < graph.inputs.size()) ports.inputs.push_back({1 + ports.inputs.size()});
    std::vector inputs(graph.inputs.size(), request.place);
    if (is_backward) inputs.back() = request.pooled_place;
    const std::array outputs{is_backward ? request.place : request.pooled_place};
    return std::make_unique<Entry>(signature, partition(graph, request.decomposition, inputs, outputs), ports);
  };
  plans_.get([&](const Entry& entry) { return entry.signature == signature; }, compile)
      ->executable.run_whole(nullptr, 1, with_samples(1), arrays, arrays.size() - 1);
}

void SplitPoolings::forward(const Decomposition& decomposition, const Layer& layer, const ConstView& x, const View& y,
                            const Cells& cells) const {
  const Request request(decomposition, layer, x);
  if (y.type() != x.type()) invalid("y must hold ", x.type(), ", but holds ", y.type());
  require_array(y, span_of(request.own_output()), "y");
  require_array(x, x.extents(), "x");
  require_apart(x, "x", y, "y");
  run(request, cells, {x, y});
}

void SplitPoolings::backward(const Decomposition& decomposition, const Layer& layer, const ConstView& dy,
                             const View& dx, const ConstView* x, const Cells& cells) const {
  const Request request(decomposition, layer, dx);
  const PoolingRule& rule = request.pooling.rule;
  if (x == nullptr && (rule.mode == PoolMode::max || rule.power != 0))
    invalid("on a split field, the backward pass of max, Lp or root-mean-square pooling needs x");
  if (dy.type() != dx.type() || (x != nullptr && x->type() != dx.type()))
    invalid("dy and x must hold ", dx.type(), ", as dx does");
  require_array(dy, span_of(request.own_output()), "dy");
  require_array(dx, dx.extents(), "dx");
  require_apart(dy, "dy", dx, "dx");
  const double zero = 0;
  if (x != nullptr) {
    require_array(*x, dx.extents(), "x");
    require_apart(*x, "x", dx, "dx");
  }
  run(request, cells,
      {x != nullptr ? *x : broadcast(ConstView(&zero, Extents(dx.extents().size(), 1)), dx.extents()), dy, dx});
}

}  // namespace neurtran
