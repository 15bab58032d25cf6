#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>

#include "nn/build/specialization.hpp"
#include "runtime/executable.hpp"

namespace neurtran {

class Model;

/// Tells whether plans may fold a network's scales into its weights. It looks once at each version of the weights.
/// Any number of threads may ask at once.
class FoldCheck {
 public:
  FoldCheck(const Model& model, const Specialization& shapes);

  [[nodiscard]] bool passes(const Model& model) const { return !hazards_ || check(model); }

 private:
  [[nodiscard]] bool check(const Model& model) const;

  std::unique_ptr<const Executable> hazards_;  ///< Null if no scale is folded.
  mutable std::atomic<std::uint64_t> version_{~std::uint64_t{0}};
  mutable bool passes_ = false;
  mutable std::mutex checking_;
  mutable Memory workspace_;
};

/// The network's graph with its layouts chosen, its biases folded, and its scales too if it `folds_scales`.
Graph folded_graph(const Specialization& shapes, bool folds_scales);

}  // namespace neurtran
