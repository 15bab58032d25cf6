// What a group of threads does with a tile of rows, while it keeps their values in its shared memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/element_program.hpp"
#include "base/range.hpp"
#include "control/scan.hpp"

namespace neurtran::gpu {

struct RowProgram {
  /// Consecutive columns of an array, from `first` on.
  struct Columns {
    enum class Space : std::uint8_t { constant, input, output, chip, sums };

    friend bool operator==(const Columns&, const Columns&) = default;

    Space space = Space::constant;
    std::size_t index = 0;  ///< Of the node's input or output, or in `arrays`.
    std::int64_t first = 0;
    std::int64_t pitch = 1;  ///< The width of the whole array.
    bool has_rows = true;
    bool has_columns = true;  ///< Without them, the element at `first` stands for all.
    double value = 0;         ///< Of a constant.
  };

  struct Assignment {
    ElementProgram formula;  ///< Without instructions, it copies its one operand.
    std::vector<Columns> operands;
    Columns target;
  };

  /// The threads share the elements of a stage, and do all its assignments to one element before the next.
  struct Stage {
    enum class Kind : std::uint8_t {
      elements,
      product,          ///< Of `factors[0]` and the weights. Its assignments may read the `sums`.
      weight_gradient,  ///< It adds the transpose of `factors[0]` times `factors[1]` to sums that last for all tiles.
      sum,              ///< It adds the rows of `factors[0]` to such sums.
    };

    [[nodiscard]] bool joins_rows() const { return kind == Kind::weight_gradient || kind == Kind::sum; }

    /// Whether an assignment before the one at `position` has computed `operand`, which is then still in registers.
    [[nodiscard]] std::optional<std::size_t> source_of(const Columns& operand, std::size_t position) const;

    Kind kind = Kind::elements;
    std::int64_t width = 1;  ///< Of its results.
    std::int64_t depth = 1;  ///< The width of `factors[0]`.
    std::vector<Columns> factors;
    std::size_t array = 0;            ///< The input that holds the weights, or the output of what joins the rows.
    bool transposes_weights = false;  ///< They are (width, depth).
    bool adds_columns = false;        ///< A sum gives one number.
    std::vector<Assignment> assignments;

    /// Whether the threads meet before the stage, and between its product and its assignments.
    bool meets_first = false;
    bool meets_after_product = false;
  };

  /// A matrix on the chip.
  struct Array {
    std::int64_t width;
    bool is_carry = false;

    /// Its place in shared memory, in elements for each row of the tile. It has none if it stays in registers.
    std::optional<std::int64_t> offset = std::nullopt;
  };

  /// For a graph of nodes that all have a `RowForm`. With `scan`, the graph is the body of such a scan.
  static std::optional<RowProgram> of(const Graph& graph, Extent rows, const std::optional<ops::Scan::Form>& scan);

  /// The elements that the weights of a stage take up once they are packed, and those of all the stages.
  [[nodiscard]] std::int64_t weight_count(const Stage& stage) const;
  [[nodiscard]] std::int64_t weight_count() const;

  DataType type = DataType::float32;
  Extent rows;
  std::optional<ops::Scan::Form> scan;
  std::vector<Array> arrays;
  std::vector<Stage> stages;
  Range loop;             ///< The stages of a scan's step.
  std::int64_t room = 0;  ///< In elements for each row of the tile.
  bool on_tensor_cores = false;
};

/// Gives the arrays their places, and the stages their meetings. `RowProgram::of` ends with it.
void lay_out(RowProgram& program);

}  // namespace neurtran::gpu
