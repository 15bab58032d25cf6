#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/element_group.hpp"
#include "base/range.hpp"
#include "cpu/elements/assembler.hpp"

namespace neurtran::cpu {

/// Runs an `ElementGroup` in blocks, in each of which every operand is a line of memory or one number.
class ElementLoop {
 public:
  /// The arrays that are `cached` need not be fetched ahead.
  ElementLoop(const ElementGroup& group, DataType type, std::span<const std::size_t> cached = {});

  [[nodiscard]] std::int64_t scratch_bytes() const { return scratch_bytes_; }

  /// Whether a call of `run` costs only a few cycles besides its elements.
  [[nodiscard]] bool starts_quickly() const { return moving_.empty(); }

  /// Computes the given elements. The values of summed slot `i` go to `summed + i * summed_bytes`, from its start.
  void run(void* const* arrays, const SymbolValues& symbols, Range elements, std::byte* scratch,
           std::byte* summed = nullptr, std::int64_t summed_bytes = 0) const;

 private:
  /// A load or a store that is not a whole array or one number.
  struct Moving {
    enum Kind : std::uint8_t {
      in_place,  ///< Blocks end where its lines do.
      periodic,  ///< A short line that repeats is copied out for a block, and serves the next ones too.
      gathered,  ///< Each block is copied out.
    };

    Kind kind;
    std::size_t base;
    std::size_t array;
    ElementView view;
    std::int64_t buffer = 0;  ///< Its place in the scratch memory.
    std::int64_t most = 0;    ///< How many elements are copied there at most.
  };

  struct Contiguous {
    std::size_t base;
    std::size_t array;
    std::int64_t element_size;  ///< It is 0 for one number.
  };

  class Cursor;

  MachineOperand add_operand(std::size_t array, const ElementView& view, bool is_store, std::int64_t line,
                             std::int64_t& period);
  void* address(const Moving& operand, Cursor& cursor, void* array, std::int64_t count, std::byte* scratch) const;

  Machine machine_;
  std::int64_t element_size_;
  std::vector<Contiguous> contiguous_;
  std::vector<Moving> moving_;
  std::size_t sums_;
  MachineProgram program_;
  std::int64_t block_ = max_elements;
  std::int64_t bases_ = 0;  ///< The place of the machine's addresses in the scratch memory.
  std::int64_t cursors_ = 0;
  std::int64_t scratch_bytes_ = 0;
};

}  // namespace neurtran::cpu
