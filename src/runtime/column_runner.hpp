#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "base/data_type.hpp"
#include "runtime/plan.hpp"

namespace neurtran {

/// An array with one axis, in so few words that a call on it costs next to nothing.
struct Column {
  void* data;
  DataType type;
  std::int64_t size;
  std::int64_t stride;
};

/// Runs one sample through a plan from a vector to a vector, on the calling thread. A small network takes only tens of
/// nanoseconds, so all that does not depend on the call is resolved beforehand. The rest passes in registers, since
/// copying a struct that has just been written stalls the CPU.
class ColumnRunner {
 public:
  struct Vector {
    DataType type;
    std::int64_t size;
  };

  static bool takes(const Plan& plan) { return plan.most_operands_ <= most_operands; }

  /// The plan's arguments are the weights, `input` and `output`. It must outlive this, as must the weights and
  /// `blocks`.
  ColumnRunner(const Plan& plan, const void* weights, void* const* blocks, Vector input, Vector output);

  /// The blocks must be current. It gives false, having done nothing, if the columns do not suit the plan, if this
  /// thread has no workspace yet, or if threads should share the work. It needs no `OwnFloatMode` around it.
  [[nodiscard, gnu::always_inline]] bool run(const Column& x, const Column& y) const {
    if (!suits(x, input_) || !suits(y, output_) || (reaches(x, y) && reaches(y, x))) return false;
    if (x.type == input_.type && y.type == output_.type && x.stride == 1 && y.stride == 1)
      return run_in_place(x.data, y.data);
    return run_on_copies(x.data, x.stride, y.data, y.stride, {x.type, y.type});
  }

 private:
  static constexpr std::size_t most_operands = 128;

  /// Its address is `offset` bytes from null, the input, the output or the workspace.
  struct Operand {
    enum Base : std::uint8_t { none, of_input, of_output, of_workspace };

    Base base = none;
    std::uintptr_t offset = 0;
  };

  /// Four operands, which is all that most kernels have. A kernel with more has several groups, and follows the last.
  struct Group {
    std::array<Operand, 4> operands{};
    const Kernel* kernel = nullptr;
  };

  static bool suits(const Column& column, Vector vector) {
    return column.size == vector.size && column.data != nullptr && is_real(column.type) && column.stride > 0;
  }

  static bool reaches(const Column& from, const Column& to) {
    return std::less<>()(to.data, advance(from.data, from.size, from.type == DataType::float32 ? 4 : 8));
  }

  [[nodiscard]] bool run_in_place(void* x, void* y) const;
  [[nodiscard]] bool run_on_copies(void* x, std::int64_t x_stride, void* y, std::int64_t y_stride,
                                   std::array<DataType, 2> types) const;

  /// This thread's workspace, or null if the call must go the long way.
  [[nodiscard]] std::byte* room() const;
  void run_steps(void* source, void* target, std::byte* memory) const;

  Vector input_;
  Vector output_;
  std::int64_t work_;

  // The workspace holds a stand-in for each column, the arenas, and the scratch memory.
  std::int64_t output_offset_;
  std::int64_t scratch_offset_;
  std::int64_t workspace_bytes_ = 0;

  std::vector<Group> groups_;
};

}  // namespace neurtran
