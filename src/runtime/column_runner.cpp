#include "runtime/column_runner.hpp"

#include <bit>
#include <utility>

#include "base/float_mode.hpp"
#include "base/team.hpp"

namespace neurtran {
namespace {

template <class From, class To>
void convert_column(const void* from, std::int64_t from_stride, void* to, std::int64_t to_stride, std::int64_t size) {
  for (std::int64_t i = 0; i < size; ++i)
    static_cast<To*>(to)[i * to_stride] = static_cast<To>(static_cast<const From*>(from)[i * from_stride]);
}

auto column_converter(DataType from, DataType to) {
  if (from == DataType::float32) return to == from ? convert_column<float, float> : convert_column<float, double>;
  return to == from ? convert_column<double, double> : convert_column<double, float>;
}

}  // namespace

ColumnRunner::ColumnRunner(const Plan& plan, const void* weights, void* const* blocks, Vector input, Vector output)
    : input_(input),
      output_(output),
      work_(plan.work(Plan::main, with_samples(1))),
      output_offset_(round_up(input.size * size_of(input.type), cache_line)),
      scratch_offset_(output_offset_ + round_up(output.size * size_of(output.type), cache_line)) {
  std::array<std::int64_t, symbol_count> arenas{};
  for (std::size_t symbol = 0; symbol < symbol_count; ++symbol)
    arenas[symbol] = std::exchange(scratch_offset_, scratch_offset_ + plan.arena_bytes_[Plan::main][symbol]);
  workspace_bytes_ = scratch_offset_ + plan.scratch_bytes();

  const auto operand_at = [&](const Plan::Location& at) -> Operand {
    const auto offset = static_cast<std::uintptr_t>(at.offset);
    if (at.space == Plan::Location::workspace)
      return {Operand::of_workspace, static_cast<std::uintptr_t>(arenas[at.index]) + offset};
    if (at.space == Plan::Location::block)
      return {Operand::none, std::bit_cast<std::uintptr_t>(blocks[at.index]) + offset};
    if (at.index == 0) return {Operand::none, std::bit_cast<std::uintptr_t>(weights) + offset};
    return {at.index == 1 ? Operand::of_input : Operand::of_output, offset};
  };
  for (const Plan::Step& step : plan.steps_[Plan::main]) {
    groups_.emplace_back();
    for (std::size_t used = 0; const Plan::Location& at : step.operands) {
      if (used == groups_.back().operands.size()) {
        groups_.emplace_back();
        used = 0;
      }
      groups_.back().operands[used++] = operand_at(at);
    }
    groups_.back().kernel = &step.kernel;
  }
}

[[gnu::always_inline]] inline std::byte* ColumnRunner::room() const {
  if (work_ >= 2 * work_per_thread && threads_for(work_) > 1) return nullptr;
  Memory& workspace = thread_workspace();
  return workspace.size() < workspace_bytes_ ? nullptr : workspace.data();
}

[[gnu::always_inline]] inline void ColumnRunner::run_steps(void* source, void* target, std::byte* memory) const {
  static constexpr SymbolValues symbols = with_samples(1);
  const std::array<std::uintptr_t, 4> bases{0, std::bit_cast<std::uintptr_t>(source),
                                            std::bit_cast<std::uintptr_t>(target),
                                            std::bit_cast<std::uintptr_t>(memory)};
  std::array<void*, most_operands> addresses;
  KernelFault fault;
  const Call call{addresses.data(), symbols, {}, memory + scratch_offset_, 0, fault, nullptr};
  void** next = addresses.data();
  for (const Group& group : groups_) {
    for (const Operand& operand : group.operands) *next++ = std::bit_cast<void*>(bases[operand.base] + operand.offset);
    if (group.kernel == nullptr) continue;
    group.kernel->run(call);
    next = addresses.data();
  }
  fault.raise_if_reported();
}

bool ColumnRunner::run_in_place(void* x, void* y) const {
  std::byte* const memory = room();
  if (memory == nullptr) return false;
  const LeafFloatMode mode;
  run_steps(x, y, memory);
  return true;
}

bool ColumnRunner::run_on_copies(void* x, std::int64_t x_stride, void* y, std::int64_t y_stride,
                                 std::array<DataType, 2> types) const {
  std::byte* const memory = room();
  if (memory == nullptr) return false;
  void* const source = types[0] == input_.type && x_stride == 1 ? x : memory;
  void* const target = types[1] == output_.type && y_stride == 1 ? y : memory + output_offset_;
  const LeafFloatMode mode;
  if (source != x) column_converter(types[0], input_.type)(x, x_stride, source, 1, input_.size);
  run_steps(source, target, memory);
  if (target != y) column_converter(output_.type, types[1])(target, 1, y, y_stride, output_.size);
  return true;
}

}  // namespace neurtran
