#include <bit>

#include "base/random.hpp"
#include "gpu/elements/loops.hpp"
#include "gpu/lowerings.hpp"

namespace neurtran::gpu {
namespace {

// `RandomStream::bits` gives each row its key, and the hash of cpu/noise.cpp each place its number.
constexpr std::string_view noise_functions = R"(
FUNCTION u64 mixed(u64 z) {
  z += 0x9e3779b97f4a7c15UL;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9UL;
  z = (z ^ z >> 27) * 0x94d049bb133111ebUL;
  return z ^ z >> 31;
}
FUNCTION u32 scrambled(u32 z) {
  z = (z ^ z >> 16) * 0x85ebca6bU;
  z = (z ^ z >> 13) * 0xc2b2ae35U;
  return z ^ z >> 16;
}
FUNCTION u32 draw(u64 stream, i64 row, u32 place) {
  const u64 key = mixed(stream ^ mixed((u64)row));
  return scrambled(scrambled(place + (u32)key) ^ (u32)(key >> 32));
}
)";

}  // namespace

void lower(const ops::Noise& op, const Node& node, const Emitter& emitter) {
  const auto stream = std::bit_cast<std::uint64_t>(RandomStream(0, RandomStream::Use::noise, op.stream));
  const std::string bits = cat("draw(", stream, "UL, x0[k], (u32)(at % ", op.count, "))");
  KernelWriter step(emitter);
  step.read("keys", node.inputs[0]);
  step.write("out", node.outputs[0]);
  step.source.head = noise_functions;
  emit_elements(
      step, emitter, product(emitter.type_of(node.outputs[0]).shape), DataType::int64,
      std::array{cat("keys[at / ", op.count, "]")},
      op.chance ? cat(bits, " < ", op.bound(), "U ? 1 : 0") : cat("(float)(", bits, " >> 8 | 1U) * (1.0f / 16777216)"));
}

}  // namespace neurtran::gpu
