// The CPU's kernels for each operator. `backend.cpp` holds the table.
#pragma once

#include "control/composite.hpp"
#include "cpu/convolution/convolution.hpp"
#include "ops/convolution.hpp"
#include "ops/element_group.hpp"
#include "ops/elementwise.hpp"
#include "ops/fourier.hpp"
#include "ops/indexing.hpp"
#include "ops/matmul.hpp"
#include "ops/pooling.hpp"
#include "ops/shaping.hpp"
#include "ops/softmax.hpp"
#include "ops/sort.hpp"
#include "runtime/backend.hpp"

namespace neurtran::cpu {

void lower(const ops::Constant& op, const Node& node, Lowering& lowering);
void lower(const ops::Literal& op, const Node& node, Lowering& lowering);
void lower(const ops::Cast& op, const Node& node, Lowering& lowering);
void lower(const ops::Permute& op, const Node& node, Lowering& lowering);
void lower(const ops::Broadcast& op, const Node& node, Lowering& lowering);
void lower(const ops::Sum& op, const Node& node, Lowering& lowering);
void lower(const ops::Slice& op, const Node& node, Lowering& lowering);
void lower(const ops::Concatenate& op, const Node& node, Lowering& lowering);
void lower(const ops::Gather& op, const Node& node, Lowering& lowering);
void lower(const ops::ScatterAdd& op, const Node& node, Lowering& lowering);
void lower(const ops::ScatterMax& op, const Node& node, Lowering& lowering);
void lower(const ops::Matmul& op, const Node& node, Lowering& lowering);
void lower(const ops::FusedElementwise& op, const Node& node, Lowering& lowering);
void lower(const ops::GroupedElementwise& op, const Node& node, Lowering& lowering);
void lower(const ops::ArgSort& op, const Node& node, Lowering& lowering);
void lower(const ops::Fourier& op, const Node& node, Lowering& lowering);
void lower(const ops::Softmax& op, const Node& node, Lowering& lowering);
void lower(const ops::Pool& op, const Node& node, Lowering& lowering);
void lower(const ops::Unpool& op, const Node& node, Lowering& lowering);
void lower(const ops::Convolution& op, const Node& node, Lowering& lowering);
void lower(const ops::FusedConvolution& op, const Node& node, Lowering& lowering);
void lower(const ops::Noise& op, const Node& node, Lowering& lowering);

/// Emits a group of element-wise functions together with the convolution before it, if it suits that as an epilogue.
bool lower_as_epilogue(const Node& group, Lowering& lowering);

void emit_weight_gradient(const ops::Convolution& op, const Node& node, Lowering& lowering);
double work_per_sample(const ConvolutionShape& shape);

/// Only the composites for which there is a kernel reach `lower`.
bool has_kernel(const ops::Composite& op);
void lower(const ops::Composite& op, const Node& node, Lowering& lowering);

void emit_copy(ValueId from, ValueId to, Lowering& lowering);

/// `to` becomes `from`, seen as an array of `shape`, with its axes in `order`.
void emit_permute(ValueId from, const Shape& shape, const ops::AxisOrder& order, ValueId to, Lowering& lowering);

/// `to` becomes the sum over the middle axis of `from`, seen as an array `[outer, count, inner]`.
void emit_sum(ValueId from, Extent outer, Extent count, Extent inner, ValueId to, Lowering& lowering);

}  // namespace neurtran::cpu
