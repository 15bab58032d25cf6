#include "runtime/backend.hpp"

#include <numeric>
#include <utility>

namespace neurtran {

Lowering::Lowering(const Graph& graph) : types_(graph.types), uses_(graph.use_counts()), roots_(types_.size()) {
  std::iota(roots_.begin(), roots_.end(), 0);
}

ValueId Lowering::temporary(const TensorType& type) {
  types_.push_back(type);
  return roots_.emplace_back(roots_.size());
}

void Lowering::emit(Kernel kernel, std::vector<ValueId> reads, std::vector<ValueId> writes) {
  if (reads.size() + writes.size() > max_operands) fail(Status::internal_error, "a kernel has too many operands");
  for (ValueId& read : reads) read = roots_[read];
  steps_.push_back({std::move(kernel), std::move(reads), std::move(writes)});
}

}  // namespace neurtran
