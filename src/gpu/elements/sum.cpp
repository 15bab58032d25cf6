// A sum takes one launch, or for long lines two: one for the sums of their parts, and one that adds those.
#include <algorithm>

#include "gpu/elements/conversion.hpp"
#include "gpu/elements/formula.hpp"
#include "gpu/elements/lanes.hpp"
#include "gpu/elements/loops.hpp"
#include "gpu/fusion.hpp"
#include "gpu/lowerings.hpp"

namespace neurtran::gpu {
namespace {

/// Into how many parts the lines are cut. The host and the kernels work it out alike.
struct Parts {
  [[nodiscard]] std::int64_t at(const SymbolValues& symbols) const {
    return count.at(symbols) <= longest_whole ? 1 : std::min(most, ceil_divide(count.at(symbols), shortest));
  }

  [[nodiscard]] std::string text() const {
    return cat("(usize)(", count, " <= ", longest_whole, " ? 1 : ", count, " > ", most * shortest, " ? ", most, " : (",
               count, " + ", shortest - 1, ") / ", shortest, ")");
  }

  Extent count;
  std::int64_t longest_whole;
  std::int64_t shortest;
  std::int64_t most;
};

/// Adds up `TERM(at)` along each line, in runs that are added pairwise, and then runs `store` on the `total`.
void add_up(KernelWriter& step, const Lanes& lanes, DataType type, const std::string& store) {
  static_assert(Lanes::run == 8);
  lanes.start(step);
  step.source.body += cat(type, " total = 0;\n", R"(
for (usize first = part * (8 * LANES) + lane; first < COUNT; first += PARTS * (8 * LANES)) {
  )",
                          type, R"( x[8];
  #pragma unroll
  for (int k = 0; k < 8; ++k) {
    const usize at = ELEMENT(first + k * LANES < COUNT ? first + k * LANES : first);
    x[k] = TERM(at);
    if (first + k * LANES >= COUNT) x[k] = 0;
  }
  total += ((x[0] + x[1]) + (x[2] + x[3])) + ((x[4] + x[5]) + (x[6] + x[7]));
}
)",
                          lanes.combine("total", type, "PLUS", false), "if (lane == 0 && is_real) { ", store, "; }\n");
}

/// The statement that stores the `total`, of the given type, in `output`, which may have the other.
std::string add_output(KernelWriter& step, const Emitter& emitter, DataType type, ValueId output) {
  step.write("out", output, KernelWriter::stored);
  const std::string_view total = type == DataType::float64 ? "(i64)bits_of_f64(total)" : "total";
  return "out[line] = " + converted(total, type, emitter.type_of(output).type, step.source);
}

void add_terms(KernelWriter& step, const Node& node, const Emitter& emitter) {
  const Node* const terms = terms_of(node, emitter.lowering);
  if (terms == nullptr) step.read("in", node.inputs[0]);
  const std::string term = terms == nullptr ? "in[at]" : formula_of(add_formula(step, emitter, *terms));
  step.source.define("TERM(at)", term);
}

}  // namespace

void lower(const ops::Sum& op, const Node& node, const Emitter& emitter) {
  const auto [type, shape] = emitter.type_of(node.inputs[0]);
  const Node* const cast = cast_after(node, emitter.lowering);
  const ValueId output = (cast == nullptr ? node : *cast).outputs[0];
  const Extent count = product(shape, op.first, op.last);
  require_type(type, emitter.context);

  const Lanes lanes(product(shape, 0, op.first), count.is_fixed() ? count.factor : max_elements,
                    product(shape, op.last), emitter.traits());
  const std::int64_t run = Lanes::run * lanes.lanes;
  Parts parts{count, 6 * run, 2 * run, lanes.parts_to_fill()};
  if (count.is_fixed()) parts.most = parts.at(with_samples(1));

  KernelWriter step(emitter);
  add_terms(step, node, emitter);
  step.count_to(product(shape));
  step.source.define("COUNT", as_usize(count));
  step.source.define("PARTS", parts.text());
  const auto groups = [=](const SymbolValues& symbols) { return lanes.groups(symbols, parts.at(symbols)); };
  if (parts.most == 1) {
    add_up(step, lanes, type, add_output(step, emitter, type, output));
    return step.emit(groups);
  }
  const ValueId partial = emitter.lowering.temporary({type, {parts.most, lanes.lines}});
  step.write("partial", partial);
  const std::string alone =
      count.is_fixed() ? "" : cat("if (PARTS == 1) ", add_output(step, emitter, type, output), "; else ");
  add_up(step, lanes, type, alone + "partial[part * LINES + line] = total");
  step.emit(groups);

  const Lanes last_lanes(1, parts.most, lanes.lines, emitter.traits());
  KernelWriter last(emitter);
  last.read("in", partial);
  last.count_to(parts.most * lanes.lines);
  last.source.define("TERM(at)", "in[at]");
  last.source.define("COUNT", parts.text());
  last.source.define("PARTS", 1);
  add_up(last, last_lanes, type, add_output(last, emitter, type, output));
  last.emit([=](const SymbolValues& symbols) { return parts.at(symbols) == 1 ? 0 : last_lanes.groups(symbols, 1); });
}

}  // namespace neurtran::gpu
