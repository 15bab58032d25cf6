#include "cpu/integers.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace neurtran::cpu {
namespace {

// Unsigned arithmetic wraps round, where signed arithmetic is undefined.
std::uint64_t bits(std::int64_t number) { return static_cast<std::uint64_t>(number); }
std::int64_t wrapped(std::uint64_t number) { return static_cast<std::int64_t>(number); }

std::int64_t power(std::int64_t base, std::int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  std::uint64_t result = 1;
  std::uint64_t square = bits(base);
  for (std::uint64_t left = bits(exponent); left > 0; left /= 2, square *= square) result *= left % 2 == 1 ? square : 1;
  return wrapped(result);
}

std::int64_t on_integers(Function function, std::int64_t a, std::int64_t b) {
  switch (function) {
    case Function::add: return wrapped(bits(a) + bits(b));
    case Function::subtract: return wrapped(bits(a) - bits(b));
    case Function::multiply: return wrapped(bits(a) * bits(b));
    case Function::divide: return b == 0 ? 0 : b == -1 ? wrapped(0 - bits(a)) : a / b;
    case Function::general_power: return power(a, b);
    case Function::remainder: return b == 0 || b == -1 ? 0 : a % b;
    case Function::minimum: return std::min(a, b);
    case Function::maximum: return std::max(a, b);
    case Function::less: return a < b ? 1 : 0;
    case Function::less_equal: return a <= b ? 1 : 0;
    case Function::equal: return a == b ? 1 : 0;
    case Function::keep: return b == 0 ? 0 : a;
    case Function::gate: return b <= 0 ? 0 : a;
    case Function::negate: return wrapped(0 - bits(a));
    case Function::abs: return a < 0 ? wrapped(0 - bits(a)) : a;
    case Function::sign: return std::clamp<std::int64_t>(a, -1, 1);
    case Function::relu: return std::max<std::int64_t>(a, 0);
    default: return a;
  }
}

/// Where the element `at` of the output lies in an input that lacks some axes.
std::int64_t offset_without(AxisSet lacking, const Extents& extents, std::int64_t at) {
  if (lacking.none()) return at;
  std::int64_t offset = 0;
  std::int64_t pitch = 1;
  for (std::size_t axis = extents.size(); axis-- > 0; at /= extents[axis]) {
    if (!lacking[axis]) offset += at % extents[axis] * std::exchange(pitch, pitch * extents[axis]);
  }
  return offset;
}

}  // namespace

void run_on_integers(const ElementProgram& program, const Extents& extents, void* const* operands, Range elements) {
  std::array<std::int64_t, ElementProgram::max_slots> slots{};
  for (std::int64_t at = elements.begin; at < elements.end; ++at) {
    std::size_t slot = 0;
    for (; slot < program.inputs.size(); ++slot)
      slots[slot] = static_cast<const std::int64_t*>(operands[slot])[offset_without(program.inputs[slot], extents, at)];
    for (const auto& [function, first, second] : program.instructions)
      slots[slot++] = on_integers(function, slots[first], slots[second]);
    static_cast<std::int64_t*>(operands[program.inputs.size()])[at] = slots[slot - 1];
  }
}

void sum_integers(const Reduction& reduction, Share share) {
  const auto* const terms = static_cast<const std::int64_t*>(reduction.source);
  const Range mine = share.of(reduction.outer * reduction.inner);
  for (std::int64_t at = mine.begin; at < mine.end; ++at) {
    const std::int64_t first = at / reduction.inner * reduction.count * reduction.inner + at % reduction.inner;
    std::uint64_t total = 0;
    for (std::int64_t i = 0; i < reduction.count; ++i) total += bits(terms[first + i * reduction.inner]);
    static_cast<std::int64_t*>(reduction.target)[at] = wrapped(total);
  }
}

}  // namespace neurtran::cpu
