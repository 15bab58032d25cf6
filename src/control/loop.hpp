#pragma once

#include <cstddef>
#include <cstdint>

#include "control/scan.hpp"

namespace neurtran {

/// Builds a `Scan`. The body is written once, in the builder of the graph around it, and may use any value of that
/// graph. Whatever does not change from step to step is computed before the loop. This is a running sum:
///
///     Loop loop(builder, steps);
///     const Value sum = loop.carry(zero) + loop.entry_of(terms);
///     const Value sums = loop.finish({sum}, {sum}).stacked[0];
class Loop {
 public:
  static constexpr std::int64_t usual_kept_bytes = 32 << 20;

  struct Results {
    [[nodiscard]] Values all() const { return joined(last, stacked); }

    Values last;     ///< The carries after the last step.
    Values stacked;  ///< Each has the steps on a new first axis.
  };

  /// If its derivatives would keep more than `most_kept_bytes` for a sample, the loop becomes a loop of loops. They
  /// then keep the carries only every sqrt(steps) steps, and compute the steps between those again.
  Loop(Builder& builder, Extent steps, bool is_reversed = false, std::int64_t most_kept_bytes = usual_kept_bytes);

  /// A loop for `repeat_while`.
  explicit Loop(Builder& builder) : Loop(builder, 0) {}

  /// One scan with the steps, the direction and the recomputation of `form`.
  Loop(Builder& builder, const ops::Scan::Form& form);

  /// A new carry, as a step finds it.
  Value carry(Value initial);

  /// A step's entry along the first axis of `sequence`.
  Value entry_of(Value sequence);

  [[nodiscard]] bool recomputes() const { return form_.recomputes; }

  /// `next` has what a step leaves in each carry, and `collected` the values to stack.
  Results finish(const Values& next, const Values& collected);

  /// Makes it a `While`, whose first carry is the condition, and gives the last carries.
  Values repeat_while(const Values& next);

 private:
  /// `next`, which must have the types of the carries.
  [[nodiscard]] Values as_carries(Values next) const;

  /// Finds the constants that `outputs` need, and leaves out the sequences that they do not.
  Values capture(const Values& outputs);

  Builder& builder_;
  ops::Scan::Form form_;
  std::int64_t most_kept_bytes_;
  std::size_t first_node_;  ///< No earlier node belongs to the body.
  Values initial_;
  Values carries_;
  Values sequences_;
  Values entries_;
};

/// The most steps that the loops of `graph` whose length is a symbol can take before they would recompute.
std::int64_t longest_without_recomputing(const Graph& graph);

}  // namespace neurtran
