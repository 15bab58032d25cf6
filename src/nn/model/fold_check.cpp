#include "nn/model/fold_check.hpp"

#include <array>

#include "base/pages.hpp"
#include "nn/model/model.hpp"
#include "transform/fold.hpp"
#include "transform/layouts.hpp"

namespace neurtran {

FoldCheck::FoldCheck(const Model& model, const Specialization& shapes) {
  if (const auto graph = folding_hazards(choose_layouts(shapes.graph), shapes.inputs.size()))
    hazards_ = std::make_unique<Executable>(*graph, Ports{.inputs = model.weight_ports(0), .outputs = {{1}}});
}

bool FoldCheck::check(const Model& model) const {
  if (version_.load(std::memory_order_acquire) == model.version()) return passes_;
  const std::scoped_lock lock(checking_);
  if (version_.load(std::memory_order_relaxed) == model.version()) return passes_;
  double count = 0;
  const std::array<void*, 2> arguments{const_cast<void*>(model.values().data()), &count};
  hazards_->run(arguments, 0, 0, workspace_);
  discard_pages(workspace_);
  passes_ = count == 0;
  version_.store(model.version(), std::memory_order_release);
  return passes_;
}

Graph folded_graph(const Specialization& shapes, bool folds_scales) {
  const Graph laid_out = choose_layouts(shapes.graph);
  return folds_scales ? fold_scales(laid_out, shapes.inputs.size()) : fold_biases(laid_out);
}

}  // namespace neurtran
