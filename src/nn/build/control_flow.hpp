// Branches and loops over layers. They lie in the flat list of layers, between markers:
//
// | Marker    | Inputs                                        | Results                                |
// |-----------|-----------------------------------------------|----------------------------------------|
// | IfStart   | condition                                     |                                        |
// | IfElse    | condition                                     |                                        |
// | IfEnd     | condition, the results of each branch in turn | the chosen results                     |
// | LoopStart | steps, condition, first carries, sequences    | step, condition, carries, entries      |
// | LoopEnd   | next condition, next carries, values to stack | last carries, stacked values           |
//
// A loop's steps and conditions may be left out. The attributes of its markers are those of ONNX's Scan.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "nn/build/assembly.hpp"

namespace neurtran {

inline constexpr int max_control_depth = 32;

class ControlFlow {
 public:
  /// Builds the layers from the marker `start` to its end, and gives the number of the last of them.
  static std::size_t build(Assembly& assembly, std::size_t start);

 private:
  using Operand = Assembly::Operand;
  using Operands = std::vector<Operand>;

  ControlFlow(Assembly& assembly, std::size_t start);

  Operands branch();
  Operands loop();

  /// A loop as one `Scan` or, without a number of `steps`, as one `While`. That ends by its condition, or else at the
  /// `limit`, if there is one. All the steps must have the same shapes.
  Operands rolled(std::optional<Extent> steps, Value limit, const Operands& first, const Operands& sequences);

  /// A loop as a copy of its body for each step. Shapes and conditions may then depend on the step. If it
  /// `may_give_up`, it gives nothing for a loop that is long, or whose condition depends on the data.
  Operands unrolled(std::optional<std::int64_t> steps, Operands carries, const Operands& sequences, bool may_give_up);

  /// The carries, with the condition first, and then the stacked results.
  Operands loop_results(const Operand& count, const Operands& first, const Operands& sequences);

  /// The results of one branch, from 0.
  [[nodiscard]] Operands results_of(std::size_t side) const;
  Operands both_branches(const Operand& condition);

  /// Builds a loop's body for these results of its start, and gives the inputs of its end.
  Operands step(const Operands& given, Value is_running = {});

  /// Builds the layers between two markers. Where `is_taken` turns out to be 0, no derivative passes through them.
  void build_between(std::size_t first, std::size_t last, Value is_taken = {});

  /// Builds only those that hand on a value from outside, since later layers may use them too.
  void skip_between(std::size_t first, std::size_t last);

  [[nodiscard]] Operands inputs_of(std::size_t marker) const;

  /// Only the first `optional` of `operands` may be left out.
  static void require_given(const Operands& operands, std::size_t optional = 0);

  [[nodiscard]] Size size_in(const Operand& operand) const;
  [[nodiscard]] const TypedLayer& layer(std::size_t index) const { return assembly_.architecture_.layer(index); }
  [[nodiscard]] Operand scalar(double number, ElementKind kind) const;
  [[nodiscard]] bool reads_what_varies() const;

  /// Whether a loop's body gives the condition for its next step.
  [[nodiscard]] bool has_condition() const;

  Assembly& assembly_;
  std::size_t start_;
  std::size_t middle_ = 0;  ///< The IfElse.
  std::size_t end_ = 0;
};

}  // namespace neurtran
