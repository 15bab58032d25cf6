#pragma once

#include "control/scan.hpp"
#include "runtime/backend.hpp"

namespace neurtran {

/// Compiles the body of a scan to a plan of its own, and emits a kernel that runs that plan once for each step. Only
/// addresses change between the steps, so this serves every back end.
void lower_scan(const ops::Scan& scan, const Node& node, const Backend& backend, Lowering& lowering);

}  // namespace neurtran
