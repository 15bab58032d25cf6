// Derivatives, as more nodes in the same builder. They can be differentiated again.
#pragma once

#include "graph/builder.hpp"

namespace neurtran {

/// The tangent-linear model: the tangents of `outputs`, given the `tangents` of `inputs`.
Values linearize(const Values& outputs, const Values& inputs, const Values& tangents);

/// For `outputs` that are linear in `inputs`, the cotangents of the inputs, given those of the outputs.
Values transpose(const Values& outputs, const Values& inputs, const Values& cotangents);

// The same two, but a result that is zero is empty. An empty input gets no cotangent.
Values tangents_of(const Values& outputs, const Values& inputs, const Values& tangents);
Values cotangents_of(const Values& outputs, const Values& inputs, const Values& cotangents);

/// What `results`, which are linear in `seeds`, need of the values that follow from `points`.
Values residuals_of(const Values& results, const Values& seeds, const Values& points);

/// The adjoint model, which is the transpose of the tangent-linear one.
Values pull_back(const Values& outputs, const Values& inputs, const Values& cotangents);

}  // namespace neurtran
