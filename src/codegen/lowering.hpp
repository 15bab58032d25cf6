// From a graph for one sample to the statements of a routine.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "codegen/functions.hpp"
#include "graph/operator.hpp"
#include "graph/printing.hpp"
#include "ops/convolution.hpp"
#include "ops/indexing.hpp"
#include "ops/matmul.hpp"
#include "ops/pooling.hpp"
#include "ops/shaping.hpp"
#include "ops/softmax.hpp"
#include "ops/sort.hpp"

namespace neurtran::codegen {

/// What all the graphs of a routine share.
struct Context {
  /// Says, for each lane, that an index lay outside its axis or that a loop did not end, unless `is_right` holds.
  void require(const std::string& is_right);

  Writer& writer;
  LayerLabels labels;
  std::optional<Tensor> fault;
};

/// Writes the graph's outputs to `outputs`, which are dense.
void lower(const Graph& graph, const Tensors& inputs, const Tensors& outputs, Context& context);

/// Whether `lower` may call `require`.
bool may_fault(const Graph& graph);

/// What the library computes of known `inputs`.
Tensors evaluate(const Graph& graph, const Tensors& inputs);

Extents extents_of(const TensorType& type);

/// A tensor as (before, along, after), for the axes from `first` up to, but without, `last`.
Tensor around(Writer& writer, const Tensor& tensor, std::size_t first, std::size_t last);

/// A long sum of float32 is added up in float64.
constexpr DataType sum_type(DataType type, std::int64_t terms) {
  return type == DataType::float32 && terms > 256 ? DataType::float64 : type;
}

// The operators. Each fills the dense tensors `out`.

void lower(const ops::Sum& op, const Tensors& in, const Tensors& out, Context& context);
void lower(const ops::Softmax& op, const Tensors& in, const Tensors& out, Context& context);
void lower(const ops::ArgSort& op, const Tensors& in, const Tensors& out, Context& context);
void lower(const ops::Concatenate& op, const Tensors& in, const Tensors& out, Context& context);
void lower(const ops::Gather& op, const Tensors& in, const Tensors& out, Context& context);
void lower(const ops::Scatter& op, const Tensors& in, const Tensors& out, Context& context);
void lower(const ops::Unpool& op, const Tensors& in, const Tensors& out, Context& context);
void lower(const ops::Pool& op, const Tensors& in, const Tensors& out, Context& context);
void lower(const ops::Matmul& op, const Tensors& in, const Tensors& out, Context& context);
void lower(const ops::Convolution& op, const Tensors& in, const Tensors& out, Context& context);
void lower(const ops::FusedConvolution& op, const Tensors& in, const Tensors& out, Context& context);

// The windows of poolings and convolutions.

using Indices = std::vector<Index>;

void for_each_window(Writer& writer, const Placement& placement, const std::function<void(const Indices&)>& body);

/// Runs `body` for each tap of a window that falls on a cell, with that cell and the tap's row-major number.
void for_each_tap(Writer& writer, const Placement& placement, const Indices& window,
                  const std::function<void(const Indices& cell, const Index& tap)>& body);

}  // namespace neurtran::codegen
