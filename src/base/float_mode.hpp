#pragma once

#include <cfenv>
#include <optional>

namespace neurtran {

#ifdef __x86_64__
// Bits of the vector unit's control word.
inline constexpr unsigned int vector_flags = 0x3f;
inline constexpr unsigned int default_vector_mode = 0x1f80;
#endif

/// While it lives, this thread computes in IEEE's default mode: no traps, rounding to nearest, subnormals kept.
/// Afterwards the host has its mode and its exception flags back. Every public entry point holds one.
class OwnFloatMode {
 public:
  OwnFloatMode();
  ~OwnFloatMode();
  OwnFloatMode(const OwnFloatMode&) = delete;
  OwnFloatMode& operator=(const OwnFloatMode&) = delete;

 private:
  friend class HostFloatMode;

  void enter();
  void leave();

  bool nested_ = false;
#ifdef __x86_64__
  struct {
    unsigned int vector;
    unsigned int x87_flags;
    unsigned short x87_mode;
  } saved_{};
#else
  std::fenv_t saved_{};
#endif
};

#ifdef __x86_64__

/// As `OwnFloatMode`, for work that neither starts threads nor calls the host. If the host has the default mode, that
/// leaves only its flags to restore.
class LeafFloatMode {
 public:
  [[gnu::always_inline]] LeafFloatMode() {
    asm volatile("stmxcsr %0" : "=m"(saved_) : : "memory");
    if ((saved_ & ~vector_flags) != default_vector_mode) [[unlikely]]
      own_.emplace();
  }
  [[gnu::always_inline]] ~LeafFloatMode() {
    if (!own_) asm volatile("ldmxcsr %0" : : "m"(saved_) : "memory");
  }
  LeafFloatMode(const LeafFloatMode&) = delete;
  LeafFloatMode& operator=(const LeafFloatMode&) = delete;

 private:
  unsigned int saved_ = 0;
  std::optional<OwnFloatMode> own_;
};

#else

using LeafFloatMode = OwnFloatMode;

#endif

/// Returns to the host's mode for a while: to call the host back, or to start threads, which inherit the mode.
class HostFloatMode {
 public:
  HostFloatMode();
  ~HostFloatMode();
  HostFloatMode(const HostFloatMode&) = delete;
  HostFloatMode& operator=(const HostFloatMode&) = delete;

 private:
  OwnFloatMode* suspended_;
};

/// Within an `OwnFloatMode`, takes subnormal numbers as zero for a while, on the CPUs that are slow with them.
class NoSubnormals {
 public:
  explicit NoSubnormals(bool is_wanted);
  ~NoSubnormals();
  NoSubnormals(const NoSubnormals&) = delete;
  NoSubnormals& operator=(const NoSubnormals&) = delete;

 private:
  bool is_active_;
};

}  // namespace neurtran
