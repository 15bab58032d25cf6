// Channels first, the backward pass of a maximum with a stride of 1 along the rows. A vector of cells goes down the
// rows, and compares the place of each window that reads a cell with the tap that the cell is to that window.
#pragma once

#include <cstdint>

#include "base/window.hpp"
#include "neurtran/view.hpp"

namespace neurtran::cpu {

inline constexpr std::int64_t most_gathered_columns = 7;

struct MaxGather {
  const void* source;  ///< The whole array, as are the next two.
  const std::uint8_t* places;
  void* target;
  std::int64_t source_size;
  Range planes;
  Range target_rows;
  const PlacedAxis* rows;
  const PlacedAxis* columns;
};

struct MaxGatherLoop {
  void (*run)(const MaxGather& job) = nullptr;  ///< Null if there is no code for the window.
  std::int64_t lanes = 1;
};

MaxGatherLoop max_gather_loop(DataType type, const WindowAxis& rows);

}  // namespace neurtran::cpu
