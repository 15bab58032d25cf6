#pragma once

#include <utility>

namespace neurtran {

/// Keeps a flag set while it lives.
class FlagGuard {
 public:
  explicit FlagGuard(bool& flag) : flag_(flag), was_set_(std::exchange(flag, true)) {}
  ~FlagGuard() { flag_ = was_set_; }
  FlagGuard(const FlagGuard&) = delete;
  FlagGuard& operator=(const FlagGuard&) = delete;

 private:
  bool& flag_;
  bool was_set_;
};

}  // namespace neurtran
