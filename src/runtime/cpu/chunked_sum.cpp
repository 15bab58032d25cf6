#include "runtime/cpu/chunked_sum.hpp"

namespace neurtran::cpu {

ChunkedSum::ChunkedSum(const SumShape& shape, DataType type)
    : shape_(shape),
      inner_(shape.inner.fixed()),
      element_size_(size_of(type)),
      rows_(std::max<std::int64_t>(16, (16 << 10) / (inner_ * element_size_))),
      reduce_(reduce_kernel(type)) {
  if (shape.count.is_fixed()) most_parts_ = parts_for(shape.count.factor);
}

ValueId ChunkedSum::partial_sums(ValueId total, Lowering& lowering) const {
  return most_parts_ == 1 ? total
                          : lowering.temporary({lowering.type_of(total).type, {shape_.outer, most_parts_, inner_}});
}

void ChunkedSum::finish(ValueId partial, ValueId total, Lowering& lowering) const {
  if (partial == total) return;
  const auto run = [*this](const Call& call) {
    reduce_({call.operands[0], call.operands[1], shape_.outer.at(call.symbols),
             parts_for(shape_.count.at(call.symbols)), inner_},
            call.share);
  };
  lowering.emit({run, shape_.outer * inner_, static_cast<double>(most_parts_) / 2}, {partial}, {total});
}

}  // namespace neurtran::cpu
