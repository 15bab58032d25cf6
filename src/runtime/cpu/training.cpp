#include <algorithm>
#include <vector>

#include "base/random.hpp"
#include "cpu/noise.hpp"
#include "runtime/cpu/lowerings.hpp"

namespace neurtran::cpu {

void lower(const ops::Noise& op, const Node& node, Lowering& lowering) {
  const Extent size = product(lowering.type_of(node.outputs[0]).shape);
  std::vector<std::int64_t> ends;  // Of the runs, within a row of the result.
  for (const Range run : op.places) ends.push_back((ends.empty() ? 0 : ends.back()) + run.size());
  const auto run = [size, ends, places = op.places, count = op.count, bytes = size_of(op.type),
                    draw = noise_kernel(op.type, !op.chance), bound = op.bound(),
                    random = RandomStream(0, RandomStream::Use::noise, op.stream)](const Call& call) {
    const Range mine = call.share.of(size.at(call.symbols), cache_line);
    for (std::int64_t next = mine.begin; next < mine.end;) {
      const std::int64_t row = next / count;
      const auto which = static_cast<std::size_t>(std::ranges::upper_bound(ends, next % count) - ends.begin());
      const std::int64_t end = std::min(mine.end, row * count + ends[which]);
      const std::int64_t shift = row * count + ends[which] - places[which].end;
      draw(random.bits(static_cast<const std::int64_t*>(call.operands[0])[row]), bound, {next - shift, end - shift},
           advance(call.operands[1], next, bytes));
      next = end;
    }
  };
  lowering.emit({run, size, 4}, node.inputs, node.outputs);
}

}  // namespace neurtran::cpu
