#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/element_group.hpp"
#include "cpu/elements/machine.hpp"

namespace neurtran::cpu {

/// Where the machine finds a slot.
struct MachineOperand {
  std::size_t base = 0;
  std::int32_t mask = 0;
  std::int32_t offset = 0;
  bool is_scalar = false;
  std::int32_t ahead = 0;  ///< If not 0, the elements that lie so far on are fetched meanwhile.
};

struct MachineProgram {
  std::vector<MachineInstruction> instructions;
  std::int64_t temporaries = 1;  ///< How many strips it needs at base 0.
};

/// `operands` are those of the loads, then of the stores, and then of the slots that are summed. No store comes before
/// the last use of a whole input, so an output may lie where such an input does.
MachineProgram assemble(const ElementGroup& group, const std::vector<MachineOperand>& operands, std::int64_t strip);

}  // namespace neurtran::cpu
