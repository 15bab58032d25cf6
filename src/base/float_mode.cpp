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

void OwnFloatMode::enter() {
  active = this;
#ifdef __x86_64__
  // Saving the x87 environment is slow. A host in the default mode needs only its flags kept.
  constexpr unsigned int flags = 0x3f;
  constexpr unsigned int default_mode = 0x1f80;
  vector_state_ = _mm_getcsr();
  whole_environment_ = (vector_state_ & ~flags) != default_mode;
#endif
  if (whole_environment_) {
    std::fegetenv(&environment_);
    std::fesetenv(FE_DFL_ENV);
  }
}

void OwnFloatMode::leave() {
  active = nullptr;
  if (whole_environment_) std::fesetenv(&environment_);
#ifdef __x86_64__
  if (_mm_getcsr() != vector_state_) _mm_setcsr(vector_state_);
#endif
}

HostFloatMode::HostFloatMode() : suspended_(active) {
  if (suspended_ != nullptr) suspended_->leave();
}

HostFloatMode::~HostFloatMode() {
  if (suspended_ != nullptr) suspended_->enter();
}

}  // namespace neurtran
