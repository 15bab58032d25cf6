#include "io/keras/masks.hpp"

#include <algorithm>
#include <array>

#include "base/attributes.hpp"
#include "io/files.hpp"

namespace neurtran::io::keras {
namespace {

Tensors masking(const Call& call) {
  const Tensor x = call.x();
  const Tensor differs = negated(call, compared(call, "Equal", x, call.constant(call["mask_value"].real_or(0))));
  const Tensor mask = call.reduced("ReduceMax", differs, {axis_in(x, -1)}, false);
  return {where_kept(call, mask, x, call.constant(0.0)).with_mask(mask)};
}

constexpr std::array<Rule, 1> mask_table{{{"Masking", masking}}};

/// Whether a layer hands the mask of its input on to its result. Most others drop it.
bool keeps_mask(const Call& call) {
  const std::string& kind = call.node.kind;
  return is_one_of(kind, {"Dense", "Activation", "ReLU", "LeakyReLU", "PReLU", "ELU", "ThresholdedReLU", "Softmax",
                          "BatchNormalization", "LayerNormalization", "GroupNormalization", "UnitNormalization",
                          "Dropout", "SpatialDropoutND", "AlphaDropout", "GaussianDropout", "GaussianNoise",
                          "ActivityRegularization"}) ||
         (call.release().is_keras_3() && is_one_of(kind, {"Identity", "Rescaling", "Normalization"}));
}

bool has_own_mask_rule(const Node& node) {
  return node.kind.ends_with("Attention") || is_one_of(node.kind, {"Masking", "Embedding", "SimpleRNN", "LSTM", "GRU",
                                                                   "RNN", "Bidirectional", "TimeDistributed"});
}

bool has_mask(const Tensor& x) { return x.mask().is_given(); }

/// In Keras 2 a step counts if it does in every input that has a mask. In Keras 3 it counts if it does in any
/// input.
Tensor mask_of_merge(const Call& call) {
  const bool takes_any = call.release().is_keras_3();
  if (takes_any && !std::ranges::all_of(call.inputs, has_mask)) return {};
  Tensor mask;
  for (const Tensor& x : call.inputs) {
    if (!has_mask(x)) continue;
    if (mask.is_given() && mask.rank != x.mask().rank) unsupported("the masks of its inputs differ in their axes");
    mask = takes_any && mask.is_given() ? call.add("Max", {mask, x.mask()}) : both(call, mask, x.mask());
  }
  return mask;
}

Tensor mask_of_concatenation(const Call& call) {
  const std::int64_t rank = call.inputs[0].rank;
  const std::int64_t axis = axes_in(call.inputs[0], call["axis"])[0];
  if (axis == rank - 1) return mask_of_merge(call);
  std::vector<Operand> masks;
  for (const Tensor& x : call.inputs) {
    masks.emplace_back(has_mask(x) ? x.mask() : call.reduced("ReduceMax", call.filled_like(x, 1), {rank - 1}, false));
  }
  return call.add("Concat", masks, {{"axis", axis}});
}

}  // namespace

std::span<const Rule> mask_rules() { return mask_table; }

Tensor compared(const Call& call, std::string op_type, Tensor a, Tensor b) {
  return call.cast(call.add(std::move(op_type), {a, b}), DataType::float32);
}

Tensor negated(const Call& call, Tensor mask) { return call.add("Sub", {call.constant(1.0), mask}); }

Tensor truth_in(const Call& call, Tensor x) { return negated(call, compared(call, "Equal", x, call.constant(0.0))); }

Tensor both(const Call& call, Tensor a, Tensor b) {
  return !a.is_given() ? b : !b.is_given() ? a : call.add("Mul", {a, b});
}

Tensor where_kept(const Call& call, Tensor mask, Tensor x, Tensor other) {
  return call.selected(call.unsqueezed(mask, mask.rank), x, other);
}

void attach_stated_masks(Call& call) {
  const bool has_mask_second =
      is_one_of(call.node.kind, {"Softmax", "GlobalAveragePoolingND", "Attention", "AdditiveAttention"});
  const Tensors given = std::exchange(call.inputs, {});
  std::vector<std::pair<const Argument*, Tensor>> masks;
  auto tensor = given.begin();
  for (const Argument& argument : call.invocation->arguments) {
    if (!argument.tensor || argument.is_among_constants) unsupported("it is called with a constant");
    if (argument.keyword == "mask" || (has_mask_second && argument.position == 1)) {
      masks.emplace_back(&argument, *tensor++);
    } else if (argument.keyword.empty() ? argument.position < 2
                                        : is_one_of(argument.keyword, {"inputs", "sequences", "x", "initial_state"})) {
      call.inputs.push_back(*tensor++);
    } else {
      unsupported("it is called with the argument ",
                  Quoted{argument.keyword.empty() ? "in the third place" : argument.keyword});
    }
  }
  if (call.inputs.empty()) bad_file("it has no input");
  for (const auto& [argument, mask] : masks) {
    const auto owner = mask.path.empty() ? call.inputs.begin() + std::min(std::ssize(call.inputs), argument->item)
                                         : std::ranges::find(call.inputs, mask.path, &Tensor::path);
    if (owner == call.inputs.end()) bad_file("it has a mask for which it has no input");
    *owner = owner->with_mask(truth_in(call, call.as_real(mask)));
    call.has_stated_mask = true;
  }
}

void propagate_mask(const Call& call, Tensors& results) {
  if (has_own_mask_rule(call.node)) return;
  const std::string& kind = call.node.kind;
  Tensor mask;
  if (std::ranges::any_of(call.inputs, has_mask) && (keeps_mask(call) || call.release().passes_masks_of_lists())) {
    if (keeps_mask(call)) mask = call.inputs[0].mask();
    if (is_one_of(kind, {"Add", "Subtract", "Multiply", "Average", "Maximum", "Minimum"})) mask = mask_of_merge(call);
    if (kind == "Concatenate") mask = mask_of_concatenation(call);
  }
  for (Tensor& result : results) result = result.with_mask(mask);
}

std::optional<Tensor> merged_under_masks(const Call& call, const std::string& op_type) {
  const Tensors& inputs = call.inputs;
  if (!call.release().is_at_least(3, 4) || std::ranges::none_of(inputs, has_mask)) return std::nullopt;
  if (std::ranges::any_of(inputs, [&](const Tensor& x) { return x.rank != inputs[0].rank; }))
    unsupported("it merges inputs that have masks, and that differ in their axes");
  const auto or_else = [&](const Tensor& x, Tensor other) {
    return has_mask(x) ? where_kept(call, x.mask(), x, other) : x;
  };
  Tensor y;
  if (op_type == "Mul") {
    for (const Tensor& x : inputs) y = both(call, y, or_else(x, call.constant(1.0)));
    return or_else(y.with_mask(mask_of_merge(call)), call.constant(0.0));
  }
  y = inputs[0];
  for (const Tensor& given : std::span(inputs).subspan(1)) {
    const Tensor x = or_else(given, y);
    const Tensor mask = has_mask(y) && has_mask(given) ? call.add("Max", {y.mask(), given.mask()}) : Tensor{};
    y = call.add(op_type, {or_else(y, x), x}).with_mask(mask);
  }
  return y;
}

}  // namespace neurtran::io::keras
