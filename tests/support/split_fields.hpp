// Random networks on fields, and random ways to cut those.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <sstream>

#include "base/array.hpp"
#include "support/ranks.hpp"
#include "support/training.hpp"

namespace neurtran::test {

/// `usual`, or as many as the variable NEURTRAN_RANDOM_FIELDS asks for.
inline Range field_seeds(std::int64_t usual) {
  const char* const text = std::getenv("NEURTRAN_RANDOM_FIELDS");  // NOLINT(concurrency-mt-unsafe): no thread sets it.
  Range seeds{0, usual};
  if (text != nullptr) std::istringstream(text) >> seeds.end >> seeds.begin;
  return seeds;
}

/// Boxes that cover a field, from splitting one of them at a time. Some may be empty.
inline std::vector<Subdomain> random_boxes(Random& random, const Index& field, std::int64_t count,
                                           const std::vector<bool>& periodic = {}) {
  std::vector<Subdomain> boxes{{field, Index(field.size()), field, periodic}};
  while (std::ssize(boxes) < count) {
    Subdomain& old = boxes[random.between(0, std::ssize(boxes) - 1)];
    const std::int64_t dim = random.between(0, std::ssize(field) - 1);
    Subdomain next = old;
    old.end[dim] = next.begin[dim] = random.between(old.begin[dim], old.end[dim]);
    boxes.insert(boxes.begin() + random.between(0, std::ssize(boxes)), next);
  }
  return boxes;
}

/// The cells of `whole` that start in a box, where the field's axes lie from `first` on and may be coarser or finer.
inline Tensor cells_of(const Tensor& whole, const Subdomain& box, std::size_t first) {
  Index shape = whole.shape;
  Index begin(shape.size());
  for (std::size_t dim = 0; dim < box.field.size(); ++dim) {
    if (whole.shape[first + dim] == 1 && box.field[dim] > 1) continue;
    const auto scaled = [&](std::int64_t cell) { return ceil_divide(cell * whole.shape[first + dim], box.field[dim]); };
    begin[first + dim] = scaled(box.begin[dim]);
    shape[first + dim] = scaled(box.end[dim]) - begin[first + dim];
  }
  Tensor part(shape);
  reference::for_each_index(shape, [&](const Index& at) {
    Index from = at;
    std::ranges::transform(at, begin, from.begin(), std::plus());
    part[at] = whole[from];
  });
  return part;
}

/// A random network on a field with 1 to 3 axes, whose extents it leaves free.
class FieldNetwork {
 public:
  enum Kind : std::uint8_t {
    local,  ///< A cell depends only on those near it.
    any,
  };

  FieldNetwork(Random& random, Kind kind) : random_(random), kind_(kind) {
    const std::int64_t dims = random.between(1, 3);
    is_last_ = random.one_in(3);
    const std::int64_t levels = random.between(0, dims == 3 ? 1 : 2);
    const std::int64_t longest = kind == local ? Index{150, 40, 20}[dims - 1] : Index{700, 44, 13}[dims - 1];
    while (std::ssize(field) < dims) field.push_back(round_up(random.between(longest / 2, longest), 1 << levels));
    if (kind == any && dims > 1 && levels == 0 && random.one_in(4)) field[random.between(0, dims - 1)] = 1;
    channels_ = random.between(1, 5);
    LayerGraph graph;
    const Layer first = input(with_channels(Index(field.size(), -1), channels_));
    LayerNode y = level(graph, graph.add(first), levels);
    if (kind == any && random.one_in(4) && std::ranges::min(field) > 3)
      y = graph.add(placed(window_pool("Average", each(random.between(2, 3))).ceil_mode()), y);
    graph.output(graph.add(convolution(2, 1), y));
    layers = graph.layers();
  }

  [[nodiscard]] std::size_t first_axis() const { return is_last_ ? 1 : 2; }
  [[nodiscard]] Index input_shape(std::int64_t samples, const Index& cells) const {
    Index shape = with_channels(cells, channels_);
    shape.insert(shape.begin(), samples);
    return shape;
  }

  /// Its biases and scales are random too.
  [[nodiscard]] Network network(DataType type, bool subdomains) const {
    Network made(layers, {.dtype = type, .seed = 5, .subdomains = subdomains});
    Tensor values = Random(3).tensor({made.parameter_count()}, -0.05, 0.05);
    std::ranges::transform(values.values, values_of(made).values, values.values.begin(), std::plus());
    made.set_parameters(view(values));
    return made;
  }

  Index field;
  std::vector<Layer> layers;

 private:
  [[nodiscard]] Index with_channels(Index cells, std::int64_t channels) const {
    cells.insert(is_last_ ? cells.end() : cells.begin(), channels);
    return cells;
  }
  [[nodiscard]] Index each(std::int64_t number) const { return Index(field.size(), number); }
  [[nodiscard]] Layer placed(Layer layer) const { return is_last_ ? layer.layout("nhwc") : layer; }
  std::string pick(const std::vector<std::string>& words) { return words[random_.between(0, std::ssize(words) - 1)]; }

  [[nodiscard]] Layer convolution(std::int64_t filters, std::int64_t kernel) const {
    return placed(std::array{conv1d, conv2d, conv3d}[field.size() - 1](filters, kernel));
  }

  Layer with_edges(Layer layer) {
    if (std::ranges::min(field) < 12 || !random_.one_in(3)) return layer;
    return layer.edges(kind_ == any ? pick({"periodic", "reflect", "replicate"}) : pick({"reflect", "replicate"}));
  }

  /// Layers that keep the extents of the field, and give `width` channels.
  LayerNode block(LayerGraph& graph, LayerNode x, std::int64_t width) {
    Layer window = convolution(width, random_.between(1, 4)).padding("same");
    window = random_.one_in(5) && std::ranges::min(field) > 30 ? window.dilation(2) : with_edges(window);
    x = graph.add(window.activation(pick({"relu", "gelu", "tanh", "silu"})), x);
    switch (random_.between(0, kind_ == any ? 11 : 5)) {
      case 0: return graph.add(add_layer(), {x, graph.add(convolution(width, 3).padding("same").groups(width), x)});
      case 1:
        return graph.add(
            with_edges(placed(window_pool(pick({"Max", "Average", "Lp"}), each(3)).stride(1).padding("same"))), x);
      case 2: return graph.add(placed(batch_norm()), x);
      case 3: return is_last_ ? graph.add({layer_norm(), dense(width)}, x) : x;
      case 6: return graph.add(placed(instance_norm()), x);
      case 7: return graph.add(placed(group_norm(width % 2 == 0 ? 2 : 1)), x);
      case 8:
      case 9: {
        const Layer summary = placed(global_pool(pick({"Average", "Max"})));
        return graph.add(multiply_layer(), {x, graph.add({summary, convolution(width, 1).activation("sigmoid")}, x)});
      }
      default: return x;
    }
  }

  /// A U-Net with so many levels below this one.
  LayerNode level(LayerGraph& graph, LayerNode x, std::int64_t below) {
    const std::int64_t width = Index{3, 8, 16, 20, 34}[random_.between(0, field.size() == 3 ? 2 : 4)];
    x = block(graph, x, width);
    if (below == 0) return kind_ == any || random_.one_in(2) ? block(graph, x, width) : x;
    const Layer down = random_.one_in(3) ? convolution(width, 3).stride(2).padding(1)
                                         : placed(window_pool(pick({"Max", "Average"}), each(2)).stride(2));
    const auto transposed = std::array{conv_transpose1d, conv_transpose2d, conv_transpose3d}[field.size() - 1];
    const Layer up = random_.one_in(2)   ? upsample_layer(each(2), pick({"nearest", "linear"}))
                     : random_.one_in(2) ? transposed(width, 2).stride(2)
                                         : transposed(width, 4).stride(2).padding(1);
    const LayerNode deep = graph.add(placed(up), level(graph, graph.add(down, x), below - 1));
    const LayerNode both = graph.add(concatenate_layer(is_last_ ? std::ssize(field) : 0), {x, deep});
    return kind_ == any ? block(graph, both, width) : both;
  }

  Random& random_;
  Kind kind_;
  bool is_last_ = false;
  std::int64_t channels_ = 1;
};

}  // namespace neurtran::test
