#pragma once

#include <memory>

#include "neurtran/training.hpp"

namespace neurtran::cli {

/// The ranks of a program that `mpirun` or `srun` has started several times. Any other is on its own.
class World {
 public:
  World();

  /// Null for a program on its own.
  [[nodiscard]] const std::shared_ptr<Communicator>& ranks() const { return ranks_; }
  [[nodiscard]] bool is_first() const { return !ranks_ || ranks_->rank() == 0; }

  /// All the ranks call it. One that fails ends without it, and the launcher then ends the others.
  void finish() const;

 private:
  std::shared_ptr<Communicator> ranks_;
  void* library_ = nullptr;
};

}  // namespace neurtran::cli
