#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/element_group.hpp"
#include "gpu/elements/formula.hpp"
#include "gpu/kernel_writer.hpp"

namespace neurtran::gpu {

/// The loads, functions, stores and sums of a loop over elements. It is a kernel of its own, or the end of one that
/// computes its first value.
///
/// `add_to` defines these macros, for a run of `width` elements from `at` on. A width is 1, 2 or 4, and divides `at`.
///
/// | Macro                      | Does                                                                              |
/// |----------------------------|-----------------------------------------------------------------------------------|
/// | HELD                       | The length of an array `x` for one run. A given value lies in its first four.     |
/// | TAKE(x, at, width)         | Loads all the other values into `x`                                               |
/// | TAKE_FIXED, TAKE_VARYING   | The same in two parts: those that are the same along a `line`, and the others     |
/// | VARYING                    | How many others there are                                                         |
/// | GIVE(x, at, width, totals) | Computes and stores, and adds element `k` of each sum `s` to `totals[4 * s + k]`  |
class ElementLoop {
 public:
  /// The loads count down from -1, and the instructions up from 0.
  using Slot = std::ptrdiff_t;

  /// The value that the kernel computes, if the loop has one.
  static constexpr Slot given = -1;

  ElementLoop(DataType of_type, Extent count, bool has_given = false);

  Slot load(ValueId array, ElementView view = {});
  Slot apply(Function function, Slot first, Slot second);
  void store(Slot slot, ValueId array, ElementView view = {});
  void add_up(Slot slot, ValueId result);

  /// Adds the work of a `GroupedElementwise` node, in which `slot` stands for the array `replaced`.
  void include(const Node& node, std::optional<ValueId> replaced = {}, Slot slot = given);

  /// The results of the sums. The kernel must write them.
  [[nodiscard]] const std::vector<ValueId>& sums() const { return sums_; }

  /// The array of its first store.
  [[nodiscard]] ValueId result() const { return stores_[0].array; }

  /// Whether it only stores the given value, as it is.
  [[nodiscard]] bool is_copy(const Emitter& emitter) const;

  /// The name of a buffer that it fills in order, and that has its type.
  [[nodiscard]] std::optional<std::string> plain_result(const Emitter& emitter) const;

  /// Whether a result may take the place of any operand of its size.
  [[nodiscard]] bool works_in_place(const Emitter& emitter) const;

  /// `line` is the axis along which a thread takes several runs, if it does.
  void add_to(KernelWriter& step, const Emitter& emitter, const std::optional<SumShape>& line = {}) const;

  /// In place of that, for a loop with one store: the macro `FINISH(value, at)`, which gives what to store.
  void add_as_expression(KernelWriter& step, const Emitter& emitter) const;

  DataType type;
  Extent size;
  Accuracy accuracy = Accuracy::full;

 private:
  struct Access {
    ValueId array;
    ElementView view;
    Slot slot = 0;
  };

  struct Instruction {
    Function function;
    Slot first;
    Slot second;
  };

  class Writer;

  bool has_given_;
  std::vector<Access> loads_;
  std::vector<Instruction> instructions_;
  std::vector<Access> stores_;
  std::vector<Slot> summed_;
  std::vector<ValueId> sums_;
};

/// Adds `take_f32(to, from, width, is_aligned)` and `give_f32`, or those for another type, which move a run between
/// registers and a probed buffer.
void add_run_moves(Source& source, DataType type);

/// Emits a loop that has sums along that axis, and no given value.
void emit_summing_loop(const ElementLoop& loop, const SumShape& sum, const Emitter& emitter);

/// Makes `source` a kernel for `TAKE` and `GIVE`, whose groups each take the returned number of elements. `first` runs
/// before each `TAKE`, with its `at`, and with `$X` for its array. No run crosses a multiple of `row`.
std::int64_t add_loop_body(Source& source, DataType type, Extent size, Extent row, const Driver::Traits& traits,
                           std::string_view first = {});

}  // namespace neurtran::gpu
