#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "gpu/kernel_writer.hpp"

namespace neurtran::gpu {

/// The parts of some sums, which lie in `buffer` as (parts, sums, lines).
struct PartialSums {
  ValueId buffer;
  Extent lines;
  std::int64_t most_parts;
  std::string parts;  ///< Their number, in a kernel's text.

  /// If there is one, it says for which calls the kernel that adds the parts up need not run.
  std::function<bool(const SymbolValues&)> is_done{};  // NOLINT(readability-redundant-member-init): it is optional.
};

/// Adds up the parts in a fixed order.
void emit_totals(const PartialSums& partial, std::span<const ValueId> results, const Emitter& emitter);

}  // namespace neurtran::gpu
