// A device's kernels for each operator. `backend.cpp` holds the table.
#pragma once

#include <memory>

#include "gpu/fusion.hpp"
#include "gpu/kernel_writer.hpp"
#include "gpu/rounding.hpp"
#include "gpu/rows/fused_rows.hpp"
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

namespace neurtran::gpu {

std::unique_ptr<const Backend> make_backend(Context& context, Precision precision);

void lower(const ops::Constant& op, const Node& node, const Emitter& emitter);
void lower(const ops::Literal& op, const Node& node, const Emitter& emitter);
void lower(const ops::Cast& op, const Node& node, const Emitter& emitter);
void lower(const ops::Permute& op, const Node& node, const Emitter& emitter);
void lower(const ops::Broadcast& op, const Node& node, const Emitter& emitter);
void lower(const ops::Sum& op, const Node& node, const Emitter& emitter);
void lower(const ops::Slice& op, const Node& node, const Emitter& emitter);
void lower(const ops::Concatenate& op, const Node& node, const Emitter& emitter);
void lower(const ops::GroupedElementwise& op, const Node& node, const Emitter& emitter);
void lower(const ops::ArgSort& op, const Node& node, const Emitter& emitter);
void lower(const ops::Fourier& op, const Node& node, const Emitter& emitter);
void lower(const ops::Softmax& op, const Node& node, const Emitter& emitter);
void lower(const ops::Noise& op, const Node& node, const Emitter& emitter);
void lower(const ops::Unpool& op, const Node& node, const Emitter& emitter);
void lower(const FusedRows& op, const Node& node, const Emitter& emitter);

// The only composites with kernels are an attention, a normalisation of rows, and their adjoints.
bool has_attention_kernel(const ops::Composite& op, const Driver::Traits& traits);
bool has_normalization_kernel(const ops::Composite& op, const Driver::Traits& traits);
void lower_attention(const ops::Composite& op, const Node& node, const Emitter& emitter);
void lower_normalization(const ops::Composite& op, const Node& node, const Epilogue& epilogue, const Emitter& emitter);

/// Whether the composite is a normalisation whose first result has an element for each of its input's.
bool normalization_leads(const ops::Composite& op);

void lower(const ops::Pool& op, const Node& node, const Epilogue& epilogue, const Emitter& emitter);
void lower(const ops::Gather& op, const Node& node, const Epilogue& epilogue, const Emitter& emitter);
void lower(const ops::ScatterAdd& op, const Node& node, const Epilogue& epilogue, const Emitter& emitter);
void lower(const ops::ScatterMax& op, const Node& node, const Epilogue& epilogue, const Emitter& emitter);
void lower(const ops::Matmul& op, const Node& node, const Epilogue& epilogue, const Emitter& emitter);
void lower(const ops::Convolution& op, const Node& node, const Epilogue& epilogue, const Emitter& emitter);
void lower(const ops::FusedConvolution& op, const Node& node, const Epilogue& epilogue, const Emitter& emitter);
void lower(const RoundedProduct& op, const Node& node, const Epilogue& epilogue, const Emitter& emitter);

}  // namespace neurtran::gpu
