// The parts of a `RegisterTile`'s text that differ on tensor cores. A warp has whole blocks, and rounds its factors as
// it reads them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "gpu/product/register_tile.hpp"

namespace neurtran::gpu {

/// Declares a thread's `slice`, its `g` and `t`, and the `top` and `left` of its warp's blocks.
std::string tensor_lanes(const RegisterTile& tile);

/// The declarators of `row` and `column`, for the thread's sum `i`, `j`.
std::string tensor_place(const RegisterTile& tile);

/// The loop over the terms, with `$A`, `$B` and `$C` for the factors and the sums.
std::string tensor_loop(const RegisterTile& tile, std::string_view terms);

/// The f32 elements that a right factor of the form `global` takes up.
std::int64_t packed_for_tensor_cores(std::int64_t terms, std::int64_t columns);

/// Statements that set `target` to the element `at` of such a factor, from the macro `WEIGHT(term, column)`.
std::string pack_for_tensor_cores(std::string_view target, std::int64_t columns);

}  // namespace neurtran::gpu
