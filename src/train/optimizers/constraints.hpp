#pragma once

#include <memory>

#include "nn/model/model.hpp"

namespace neurtran {

/// The first weight that trains and has a constraint, or null.
const Weight* first_constrained(const Architecture& architecture);

/// A plan that brings the weights that train back within their constraints. Its one argument is the parameters.
std::unique_ptr<const Executable> compile_constraints(const Model& model);

}  // namespace neurtran
