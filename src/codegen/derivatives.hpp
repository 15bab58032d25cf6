// The graphs of a network's derivatives, by its real inputs and of its real outputs. Each takes the inputs and the
// weights of the network's own graph first.
#pragma once

#include "codegen/module.hpp"

namespace neurtran::codegen {

/// It also takes a tangent for each real input.
Graph tangent_of(const Network& network);

/// It also takes a cotangent for each real output.
Graph adjoint_of(const Network& network);

/// One matrix for all of them, or with `by_columns` its transpose. It runs the network once, and then its linear part
/// for each row or each column.
Graph jacobian_of(const Network& network, bool by_columns);

}  // namespace neurtran::codegen
