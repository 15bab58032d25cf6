#include "cpu/elements/assembler.hpp"

#include <algorithm>
#include <array>
#include <optional>

namespace neurtran::cpu {
namespace {

using Code = MachineInstruction::Code;

/// The codes of a function of two operands, with the accumulator as the first and as the second.
std::optional<std::array<Code, 2>> codes_of(Function function) {
  switch (function) {
    case Function::add: return {{Code::add, Code::add}};
    case Function::subtract: return {{Code::subtract, Code::subtract_from}};
    case Function::multiply: return {{Code::multiply, Code::multiply}};
    case Function::divide: return {{Code::divide, Code::divide_into}};
    case Function::minimum: return {{Code::minimum, Code::minimum}};
    case Function::maximum: return {{Code::maximum, Code::maximum}};
    case Function::equal: return {{Code::equal, Code::equal}};
    case Function::less: return {{Code::less, Code::greater}};
    case Function::gate: return {{Code::gate, Code::gate_operand}};
    default: return std::nullopt;
  }
}

class Assembler {
 public:
  Assembler(const ElementGroup& group, const std::vector<MachineOperand>& operands, std::int64_t strip)
      : strip_(strip), places_(group.loads.size() + group.instructions.size()), uses_(places_.size()) {
    const std::size_t loads = group.loads.size();
    std::copy_n(operands.begin(), loads, places_.begin());
    for (const ElementProgram::Instruction& step : group.instructions) {
      ++uses_[step.first];
      ++uses_[step.second];
    }
    for (const ElementGroup::Store& store : group.stores)
      waiting_.push_back({store.slot, operands[loads + waiting_.size()], store.view.is_dense()});
    for (const std::size_t slot : group.summed) waiting_.push_back({slot, operands[loads + waiting_.size()], false});
    for (const Write& write : waiting_) ++uses_[write.slot];

    const auto reads_whole_input = [&] {
      for (std::size_t i = 0; i < loads; ++i) {
        if (uses_[i] > 0 && group.loads[i].view.is_dense()) return true;
      }
      return false;
    };
    for (std::size_t i = 0; i < loads; ++i) write(i, false);
    for (std::size_t slot = loads; const ElementProgram::Instruction& step : group.instructions) {
      compute(step);
      held_ = slot;
      write(slot++, !reads_whole_input());
    }
    while (!waiting_.empty()) write(waiting_.back().slot, true);
  }

  MachineProgram program;

 private:
  struct Write {
    std::size_t slot;
    MachineOperand place;
    bool may_overwrite;
  };

  void emit(int code, const MachineOperand& operand = {}, Function function = Function::add) {
    program.instructions.push_back(
        {static_cast<std::uint8_t>(code + (operand.is_scalar ? MachineInstruction::of_scalar : 0)), function,
         static_cast<std::uint16_t>(operand.base), operand.mask, operand.offset});
  }

  MachineOperand store_temporary() {
    if (free_.empty()) free_.push_back(static_cast<std::int32_t>(program.temporaries++ * strip_));
    const MachineOperand place{.offset = free_.back()};
    free_.pop_back();
    emit(Code::store, place);
    return place;
  }

  /// Gives the place of a slot, which the accumulator is saved to if need be.
  MachineOperand place_of(std::size_t slot) {
    std::optional<MachineOperand>& place = places_[slot];
    if (!place) place = store_temporary();
    return *place;
  }

  /// Keeps what the accumulator holds, if it has more uses than the `coming` ones.
  void save(int coming = 0) {
    if (held_ && uses_[*held_] > coming) place_of(*held_);
  }

  void load(std::size_t slot) {
    if (held_ == slot) return;
    save();
    emit(Code::load, place_of(slot));
    held_ = slot;
  }

  void release(std::size_t slot) {
    const std::optional<MachineOperand>& place = places_[slot];
    if (--uses_[slot] == 0 && place && place->base == 0) free_.push_back(place->offset);
  }

  void compute(const ElementProgram::Instruction& step) {
    const auto codes = codes_of(step.function);
    if (arity(step.function) == 1 || (step.function == Function::multiply && step.first == step.second)) {
      load(step.first);
      save(2);
      emit(step.function == Function::multiply ? Code::square
           : step.function == Function::negate ? Code::negate
           : step.function == Function::relu   ? Code::relu
                                               : Code::call,
           {}, step.function);
    } else if (codes) {
      const bool is_reversed = held_ == step.second;
      load(is_reversed ? step.second : step.first);
      save(1);
      emit((*codes)[is_reversed ? 1 : 0], place_of(is_reversed ? step.first : step.second));
    } else {
      load(step.second);
      const MachineOperand second = store_temporary();
      load(step.first);
      save(1);
      emit(Code::call, second, step.function);
      free_.push_back(second.offset);
    }
    release(step.first);
    release(step.second);
  }

  void write(std::size_t slot, bool may_overwrite) {
    std::erase_if(waiting_, [&](const Write& one) {
      if (one.slot != slot || (one.may_overwrite && !may_overwrite)) return false;
      load(slot);
      emit(Code::store, one.place);
      release(slot);
      if (!places_[slot]) places_[slot] = one.place;
      return true;
    });
  }

  std::int64_t strip_;
  std::vector<std::optional<MachineOperand>> places_;
  std::vector<int> uses_;  ///< Those that are yet to come.
  std::vector<Write> waiting_;
  std::vector<std::int32_t> free_{0};
  std::optional<std::size_t> held_;
};

}  // namespace

MachineProgram assemble(const ElementGroup& group, const std::vector<MachineOperand>& operands, std::int64_t strip) {
  MachineProgram program = Assembler(group, operands, strip).program;
  // The fetches are spread over the program, so that the arithmetic hides them.
  const auto is_fetched = [](const MachineOperand& operand) { return operand.ahead != 0; };
  const std::ptrdiff_t length = std::ssize(program.instructions);
  const std::ptrdiff_t count = std::ranges::count_if(operands, is_fetched);
  for (std::ptrdiff_t done = 0; const MachineOperand& operand : operands) {
    if (!is_fetched(operand)) continue;
    program.instructions.insert(
        program.instructions.begin() + done * length / count + done,
        {.code = Code::fetch, .base = static_cast<std::uint16_t>(operand.base), .ahead = operand.ahead});
    ++done;
  }
  return program;
}

}  // namespace neurtran::cpu
