#include "io/onnx/narrow_casts.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "base/attributes.hpp"
#include "io/onnx/rewriter.hpp"
#include "nn/layers/layer_kind.hpp"

namespace neurtran::io::onnx {
namespace {

struct NarrowType {
  std::int64_t element_type;
  Range codes;
};

constexpr std::array<NarrowType, 4> narrow_types{
    {{2, {0, 256}}, {3, {-128, 128}}, {4, {0, 65536}}, {5, {-32768, 32768}}}};

}  // namespace

void widen_narrow_casts(File& file) {
  Rewriter out(file);
  std::set<std::string_view> narrow;
  out.rewrite_all([&](const Node& node) {
    const bool is_cast = node.is_standard() && node.op_type == "Cast" && node.inputs.size() == 1;
    const std::int64_t to = is_cast ? read_integer(node.attributes, "to").value_or(0) : 0;
    if (const auto* const type = std::ranges::find(narrow_types, to, &NarrowType::element_type);
        type != narrow_types.end()) {
      const std::string_view least = out.integers({type->codes.begin}, {});
      const std::string_view above = out.apply("Sub", {out.apply("Cast", node.inputs, {{"to", int64_type}}), least});
      out.finish(out.apply("Add", {out.apply("Mod", {above, out.integers({type->codes.size()}, {})}), least}),
                 node.outputs[0]);
      narrow.insert(node.outputs[0]);
      return true;
    }
    const LayerKind* const kind = find_layer_kind(node.op_type);
    if (kind == nullptr || is_cast || kind->has(LayerKind::reads_only_shapes) ||
        is_one_of(node.op_type,
                  {"ArgMax", "ArgMin", "Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "NonZero"}) ||
        std::ranges::none_of(node.inputs, [&](std::string_view name) { return narrow.contains(name); }))
      return false;
    if (!kind->has(LayerKind::moves) && !is_one_of(node.op_type, {"Max", "Min", "Where"}))
      unsupported("integers of 8 or 16 bits can only be moved, compared and cast");
    narrow.insert(node.outputs.begin(), node.outputs.end());
    return false;
  });
}

}  // namespace neurtran::io::onnx
