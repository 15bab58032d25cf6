#include "base/float_mode.hpp"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace neurtran {
namespace {

thread_local OwnFloatMode* active = nullptr;

}  // namespace

OwnFloatMode::OwnFloatMode() : nested_(active != nullptr) {
  if (!nested_) enter();
}

OwnFloatMode::~OwnFloatMode() {
  if (!nested_) leave();
}

#ifdef __x86_64__

// Saving the whole environment takes longer than a small network does, so these set the two control words alone. The
// x87 unit, which the C library may use, matters only for a host that has changed the mode.
namespace {

constexpr unsigned short default_x87_mode = 0x37f;

unsigned int x87_flags() {
  unsigned short status = 0;  // NOLINT(misc-const-correctness): the instruction writes it.
  asm volatile("fnstsw %0" : "=a"(status));
  return status & vector_flags;  // Both units have them in the same bits.
}

void flush_subnormals(bool on) {
  constexpr unsigned int both_ways = 0x8040;
  _mm_setcsr(on ? _mm_getcsr() | both_ways : _mm_getcsr() & ~both_ways);
}

}  // namespace

void OwnFloatMode::enter() {
  active = this;
  saved_.vector = _mm_getcsr();
  if ((saved_.vector & ~vector_flags) == default_vector_mode) return;
  _mm_setcsr(default_vector_mode | (saved_.vector & vector_flags));
  saved_.x87_flags = x87_flags();
  asm volatile("fnstcw %0" : "=m"(saved_.x87_mode));
  asm volatile("fldcw %0" : : "m"(default_x87_mode));
}

void OwnFloatMode::leave() {
  active = nullptr;
  if ((saved_.vector & ~vector_flags) == default_vector_mode) {
    _mm_setcsr(saved_.vector);
    return;
  }
  if (x87_flags() != saved_.x87_flags) {  // They would trap at once. The host's own move to the vector unit.
    asm volatile("fnclex");
    saved_.vector |= saved_.x87_flags;
  }
  asm volatile("fldcw %0" : : "m"(saved_.x87_mode));
  _mm_setcsr(saved_.vector);
}

#else

namespace {

void flush_subnormals(bool /*on*/) {}

}  // namespace

void OwnFloatMode::enter() {
  active = this;
  std::fegetenv(&saved_);
  std::fesetenv(FE_DFL_ENV);
}

void OwnFloatMode::leave() {
  active = nullptr;
  std::fesetenv(&saved_);
}

#endif

NoSubnormals::NoSubnormals(bool is_wanted) : is_active_(is_wanted) {
  if (is_active_) flush_subnormals(true);
}

NoSubnormals::~NoSubnormals() {
  if (is_active_) flush_subnormals(false);
}

HostFloatMode::HostFloatMode() : suspended_(active) {
  if (suspended_ != nullptr) suspended_->leave();
}

HostFloatMode::~HostFloatMode() {
  if (suspended_ != nullptr) suspended_->enter();
}

}  // namespace neurtran
