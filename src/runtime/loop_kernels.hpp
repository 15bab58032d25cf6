#pragma once

#include "control/scan.hpp"
#include "control/while_loop.hpp"
#include "runtime/backend.hpp"

namespace neurtran {

// These compile the body of a loop to a plan of its own, and emit a kernel that runs that plan once for each step. Only
// addresses change between the steps, so they serve every back end.
void lower_scan(const ops::Scan& scan, const Node& node, const Backend& backend, Lowering& lowering);
void lower_while(const ops::While& loop, const Node& node, const Backend& backend, Lowering& lowering);

/// Emits a kernel that runs the body of `node` once, but only in the calls that have fewer than `limit` of `rows`,
/// which is the body's only symbol. The caller emits the kernel for the other calls.
void lower_body_for_few(const Node& node, Extent rows, std::int64_t limit, const Backend& backend, Lowering& lowering);

}  // namespace neurtran
