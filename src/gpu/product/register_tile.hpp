// Small matrix products within a kernel that does more. The left factor lies in shared memory, and each thread keeps a
// tile of the sums in registers. Elements move in *quads*: four neighbours in a row.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/range.hpp"
#include "gpu/source.hpp"
#include "runtime/driver.hpp"

namespace neurtran::gpu {

inline constexpr std::int64_t quad = 4;

/// The pitch in shared memory for rows of this width. It is an odd number of quads, so that neighbouring rows start in
/// different banks.
constexpr std::int64_t shared_pitch(std::int64_t width) { return (ceil_divide(width, quad) | 1) * quad; }

/// Adds the type `Real`, the functions that the tiles call, and `read_quad`, `write_quad`, `load_quad` and
/// `store_quad`, of which the first two are for shared memory.
void add_register_tiles(Source& source, DataType type);

/// How groups of threads fill a multiprocessor. Like the cycles, it is a model of NVIDIA's, and only serves to choose.
struct Occupancy {
  /// How many elements a thread can keep in registers, beside its indices.
  [[nodiscard]] std::int64_t held_elements(DataType type) const;

  /// The shared memory that each group can have.
  [[nodiscard]] std::int64_t room_bytes(const Driver::Traits& traits) const;

  /// How long one group holds a multiprocessor, if its work keeps that `busy` for so many cycles, and it waits `waits`
  /// times for a barrier or for memory.
  [[nodiscard]] double cycles(double busy, std::int64_t waits) const;

  std::int64_t threads;
  std::int64_t resident_groups;
};

/// A matrix in row-major order, in a kernel's text.
struct Factor {
  std::string start;
  std::int64_t pitch;
};

/// How the threads of a group share a product. The kernel must start with `DECLARE_THREAD`, which names its `thread`.
struct RegisterTile {
  enum class Form : std::uint8_t {
    shared,            ///< (rows, terms) times (terms, columns).
    global,            ///< The same, with the right factor in the device's memory.
    right_transposed,  ///< (rows, terms) times the transpose of (columns, terms).
    left_transposed,   ///< The transpose of (terms, rows), times (terms, columns).
  };

  /// The fastest tile with at most `most_sums` in a thread, if there is one.
  static std::optional<RegisterTile> best(Form form, DataType type, std::int64_t rows, std::int64_t columns,
                                          Occupancy occupancy, std::int64_t most_sums, bool on_tensor_cores = false);

  /// On tensor cores, the threads of a warp stand eight down and four across.
  [[nodiscard]] std::int64_t down() const { return round_up(ceil_divide(rows, thread_rows), on_tensor_cores ? 8 : 1); }
  [[nodiscard]] std::int64_t across() const {
    return round_up(ceil_divide(columns, thread_columns), on_tensor_cores ? 4 : 1);
  }
  [[nodiscard]] std::int64_t threads() const { return down() * across() * slices; }
  [[nodiscard]] std::int64_t sums() const { return thread_rows * thread_columns; }

  /// The elements of the factors that a thread holds beside its sums.
  [[nodiscard]] std::int64_t held_factors() const;

  /// The cycles for which so many terms hold a multiprocessor.
  [[nodiscard]] double cycles(DataType type, Occupancy occupancy, std::int64_t terms) const;

  /// Declares the array `name`, and sets it to zero.
  [[nodiscard]] std::string declare(std::string_view name) const;

  /// Adds the product to the array `name`. Only in the form `left_transposed` may `terms` be more than a number.
  [[nodiscard]] std::string multiply(std::string_view name, const Factor& left, const Factor& right,
                                     std::string_view terms) const;

  /// Runs `statements` for each of a thread's sums, which has the index `at`, and belongs to `slice`, `row` and
  /// `column`.
  [[nodiscard]] std::string for_each_sum(std::string_view statements) const;

  /// The same for the first sum of each quad, in a form other than `right_transposed`. Its end may lie beyond the
  /// row's.
  [[nodiscard]] std::string for_each_quad(std::string_view statements) const;

  Form form = Form::shared;
  std::int64_t rows = 1;
  std::int64_t columns = 1;
  std::int64_t thread_rows = 1;
  std::int64_t thread_columns = quad;
  std::int64_t slices = 1;  ///< The threads that share each sum, in the form `left_transposed`.

  /// Only for the forms `global`, whose right factor is then as `pack_for_tensor_cores` leaves it, and
  /// `left_transposed`.
  bool on_tensor_cores = false;
};

}  // namespace neurtran::gpu
