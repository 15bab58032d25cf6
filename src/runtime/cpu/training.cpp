#include "base/random.hpp"
#include "cpu/noise.hpp"
#include "runtime/cpu/lowerings.hpp"

namespace neurtran::cpu {

void lower(const ops::Noise& op, const Node& node, Lowering& lowering) {
  const Extent size = product(lowering.type_of(node.outputs[0]).shape);
  const auto run = [size, count = op.count, bytes = size_of(op.type), draw = noise_kernel(op.type, !op.chance),
                    bound = op.bound(),
                    random = RandomStream(0, RandomStream::Use::noise, op.stream)](const Call& call) {
    const Range mine = call.share.of(size.at(call.symbols), cache_line);
    for (std::int64_t row = mine.begin / count; row * count < mine.end; ++row) {
      draw(random.bits(static_cast<const std::int64_t*>(call.operands[0])[row]), bound,
           intersect({0, count}, {mine.begin - row * count, mine.end - row * count}),
           advance(call.operands[1], row * count, bytes));
    }
  };
  lowering.emit({run, size, 4}, node.inputs, node.outputs);
}

}  // namespace neurtran::cpu
