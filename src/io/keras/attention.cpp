// Keras's attention layers, and EinsumDense. Their variables lie in `Constant` layers, with the shapes that Keras has.
#include <algorithm>
#include <array>
#include <cmath>

#include "io/files.hpp"
#include "io/keras/masks.hpp"
#include "io/keras/operations.hpp"
#include "io/keras/parameters.hpp"

namespace neurtran::io::keras {
namespace {

/// What Keras puts in place of a score that is masked.
constexpr double masked_score = -1e9;

/// For each query and each key along the first axis after the samples, how many steps later the query is.
Tensor steps_between(const Call& call, Tensor queries, Tensor keys) {
  const auto steps = [&](Tensor x) {
    return call.add("Range", {call.constant(0.0), call.extents(x, 1, 2), call.constant(1.0)}, {}, 1);
  };
  return call.unsqueezed(call.add("Sub", {call.unsqueezed(steps(queries), 1), steps(keys)}), 0);
}

Tensor causal_mask(const Call& call, Tensor queries, Tensor keys) {
  return compared(call, "GreaterOrEqual", steps_between(call, queries, keys), call.constant(0.0));
}

/// Attention under a mask, in the form that the core recognises and runs as one kernel.
class MaskedScores {
 public:
  /// `mask` may be absent. A query that may see no key gives them all one weight or, if it `clears`, none.
  MaskedScores(const Call& call, Tensor mask, bool clears) : call_(call), mask_(mask), clears_(clears) {
    if (mask.is_given()) sees_any_ = call.reduced("ReduceMax", mask, {mask.rank - 1}, true);
  }

  /// The queries or the scores, with zeros for a query that sees no key.
  [[nodiscard]] Tensor levelled(Tensor x) const { return both(call_, x, sees_any_); }

  /// The weighted sums of the values, and the weights. `scores` are levelled.
  [[nodiscard]] std::array<Tensor, 2> applied(Tensor scores, Tensor values, bool gives_dropped) const {
    if (mask_.is_given()) {
      const Tensor hidden = call_.add("Sub", {sees_any_, mask_});
      scores = call_.add("Add", {scores, call_.add("Mul", {hidden, call_.constant(masked_score)})});
    }
    const Tensor weights = call_.add("Softmax", {scores}, {{"axis", scores.rank - 1}});
    const Tensor dropped = with_dropout(call_, weights, call_["dropout"].real_or(0), {});
    const auto finished = [&](Tensor y) { return clears_ ? levelled(y) : y; };
    return {finished(call_.add("MatMul", {dropped, values})), finished(gives_dropped ? dropped : weights)};
  }

 private:
  const Call& call_;
  Tensor mask_;
  Tensor sees_any_;
  bool clears_;
};

Tensor with_last_axes_swapped(const Call& call, Tensor x) {
  return call.transposed(x, order_ending_in(x, {x.rank - 2}));
}

/// MultiHeadAttention or GroupedQueryAttention.
class HeadedAttention {
 public:
  explicit HeadedAttention(const Call& call)
      : call_(call),
        given_(call,
               "query value key query_mask value_mask key_mask attention_mask return_attention_scores training "
               "use_causal_mask"),
        query_(given_.tensor("query")),
        value_(given_.tensor("value")),
        key_(given_.has("key") ? given_.tensor("key") : value_),
        returns_scores_(given_["return_attention_scores"].flag_or(false)) {
    if (query_.rank < 3 || value_.rank != query_.rank || key_.rank != query_.rank)
      unsupported("its queries, keys and values must have the same number of axes, and at least 3");
    const Json setting = call["attention_axes"];
    if (!setting.is_null()) axes_ = integers_of(setting);
    for (std::int64_t axis = 1; setting.is_null() && axis + 1 < query_.rank; ++axis) axes_.push_back(axis);
    for (std::int64_t& axis : axes_) axis = axis_in(query_, axis);
    if (axes_.empty() || std::ranges::any_of(axes_, [&](std::int64_t axis) {
          return axis + 1 == query_.rank || std::ranges::count(axes_, axis) > 1;
        }))
      bad_file("'attention_axes' must name different axes between the samples and the features");
  }

  Tensors results() {
    const Tensor queries = projected(query_, "query");
    const std::int64_t heads = heads_;
    const double scale = 1 / std::sqrt(static_cast<double>(width_));
    const Tensor keys = for_heads(projected(key_, "key"), heads);
    const Tensor gate = call_["use_gate"].flag_or(false) ? call_.add("Sigmoid", {projected(query_, "gate")}) : Tensor{};
    const Tensor values = for_heads(projected(value_, "value"), heads);

    // The axes along which it attends go to the end, before the features, and become one.
    Integers ending = axes_;
    ending.push_back(query_.rank);
    Integers order = order_ending_in(queries, ending);
    const std::int64_t outer = queries.rank - std::ssize(ending);
    std::ranges::copy(ending, order.begin() + outer);
    const std::array<Tensor, 3> moved{call_.transposed(queries, order), call_.transposed(keys, order),
                                      call_.transposed(values, order)};
    const auto axes_of = [&](std::size_t which, std::int64_t start) {
      return call_.extents(moved[which], start, query_.rank);
    };
    const auto joined = [&](Tensor x) {
      const Tensor rows = call_.add("ReduceProd", {call_.extents(x, outer, query_.rank)});
      return axes_.size() == 1
                 ? x
                 : call_.reshaped(x, {call_.extents(x, 0, outer), rows, call_.extents(x, query_.rank, x.rank)},
                                  outer + 2);
    };
    const std::int64_t score_rank = outer + 2 * std::ssize(axes_);

    Tensor mask = whole_mask();
    while (mask.is_given() && mask.rank < score_rank)
      mask = call_.unsqueezed(mask, std::max<std::int64_t>(0, mask.rank - 2 * std::ssize(axes_)));
    const Tensor q = joined(moved[0]);
    const Tensor k = joined(moved[1]);
    if (mask.is_given() && axes_.size() > 1) {
      const Tensor shape = call_.add("Concat", {axes_of(0, 0), axes_of(1, outer)}, {{"axis", std::int64_t{0}}});
      mask = call_.reshaped(call_.add("Expand", {mask, shape}),
                            {call_.extents(q, 0, outer + 1), call_.extents(k, outer, outer + 1)}, outer + 2);
    }
    const MaskedScores masked(call_, mask, clears_blind_queries());
    const Tensor scores = call_.add(
        "MatMul", {masked.levelled(call_.add("Mul", {q, call_.constant(scale)})), with_last_axes_swapped(call_, k)});
    auto [mixed, weights] = masked.applied(scores, joined(moved[2]), false);
    if (axes_.size() > 1) {
      mixed = call_.reshaped(mixed, {axes_of(0, 0), call_.extents(mixed, outer + 1, outer + 2)}, queries.rank);
      if (returns_scores_) weights = call_.reshaped(weights, {axes_of(0, 0), axes_of(1, outer)}, score_rank);
    }

    const Tensor y = product(both(call_, call_.transposed(mixed, inverse(order)), gate), 2, "attention_output");
    Tensors results{y.with_mask(call_.release().is_at_least(2, 10) ? query_.mask() : Tensor{})};
    if (returns_scores_) results.push_back(weights);
    // From Keras 3.8 on, this layer takes the masks off its inputs, and the later layers that use those find none.
    if (strips_masks()) call_.network.unmasked.insert({query_.layer, key_.layer, value_.layer});
    return results;
  }

 private:
  [[nodiscard]] bool strips_masks() const {
    return call_.node.kind == "MultiHeadAttention" && call_.release().is_at_least(3, 8);
  }

  /// Keras's softmax does so from 3.10 on, but the back end's own attention, which plain cases take, does not.
  [[nodiscard]] bool clears_blind_queries() const {
    return call_.release().is_at_least(3, 10) &&
           (call_["dropout"].real_or(0) > 0 || returns_scores_ || query_.rank != 3);
  }

  /// Multiplies the last `inner` axes of `x` by the next kernel, and adds the next bias.
  Tensor product(Tensor x, std::size_t inner, const std::string& part) {
    const ConstView kernel = call_.variable(next_++);
    const std::span<const std::int64_t> extents = kernel.extents();
    if (extents.size() <= inner || kernel.size() == 0) bad_file("it has no use for a kernel of the shape ", extents);
    const auto flat = [&](Tensor array, Integers shape) {
      const std::int64_t rank = std::ssize(shape);
      return array.rank == rank ? array : call_.add("Reshape", {array}, {{"shape", std::move(shape)}}, rank);
    };
    Integers shape(static_cast<std::size_t>(x.rank) - inner, 0);
    const std::int64_t rows = checked_product(extents.first(inner));
    const Tensor matrix = flat(call_.weight({"value", kernel, "kernel"}, "/" + part + "/kernel"), {rows, -1});
    const Tensor added = call_["use_bias"].flag_or(true)
                             ? call_.weight({"value", call_.variable(next_++), "bias"}, "/" + part + "/bias")
                             : Tensor{};
    shape.push_back(rows);
    Tensor y = call_.add("MatMul", {flat(x, shape), matrix});
    if (added.is_given()) y = call_.add("Add", {y, flat(added, {-1})});
    shape.pop_back();
    std::ranges::copy(extents.subspan(inner), std::back_inserter(shape));
    return flat(y, shape);
  }

  /// With the heads and their features as the last two axes.
  Tensor projected(Tensor x, const std::string& part) {
    const ConstView kernel = call_.variable(next_, 3);
    heads_ = kernel.extents()[1];
    width_ = kernel.extents()[2];
    return product(x, 1, part);
  }

  /// The latest projection, with each head repeated for the heads of the queries that share it.
  [[nodiscard]] Tensor for_heads(Tensor x, std::int64_t heads) const {
    if (heads % heads_ != 0) bad_file(heads, " heads of queries cannot share ", heads_, " heads of keys");
    return heads == heads_ ? x : repeated(call_, x, x.rank - 2, heads / heads_);
  }

  /// Before TensorFlow 2.10, the layer ignores the masks of its inputs.
  [[nodiscard]] Tensor mask_of(Tensor x, std::string_view keyword, std::int64_t from_end) const {
    const bool is_stated = given_.has(keyword) && !(keyword == "query_mask" && strips_masks());
    const Tensor mask = is_stated ? truth_in(call_, given_.tensor(keyword)) : x.mask();
    if (!mask.is_given() || !call_.release().is_at_least(2, 10)) return {};
    return call_.unsqueezed(mask, mask.rank - from_end);
  }

  [[nodiscard]] Tensor whole_mask() const {
    Tensor mask = both(call_, mask_of(query_, "query_mask", 0), mask_of(value_, "value_mask", 1));
    mask = both(call_, mask, mask_of(given_.has("key") ? key_ : Tensor{}, "key_mask", 1));
    if (given_["use_causal_mask"].flag_or(false)) mask = both(call_, mask, causal_mask(call_, query_, value_));
    if (const Json window = call_["sliding_window"]; !window.is_null()) {
      const Tensor distances = call_.add("Abs", {steps_between(call_, query_, value_)});
      mask = both(call_, mask, compared(call_, "Less", distances, call_.constant(window.real())));
    }
    return given_.has("attention_mask") ? both(call_, mask, truth_in(call_, given_.tensor("attention_mask"))) : mask;
  }

  const Call& call_;
  Parameters given_;
  Tensor query_;
  Tensor value_;
  Tensor key_;
  bool returns_scores_;
  Integers axes_;
  std::size_t next_ = 0;    ///< The variable that comes next.
  std::int64_t heads_ = 1;  ///< Of the latest projection, as is the next.
  std::int64_t width_ = 1;
};

bool has_option(const Call& call, std::string_view key) {
  return call.invocation != nullptr && std::ranges::any_of(call.invocation->options, [&](const Json& option) {
           return option.key() == key && option.flag_or(false);
         });
}

Tensor scores_of(const Call& call, Tensor query, Tensor key) {
  const bool is_additive = call.node.kind == "AdditiveAttention";
  const bool has_scale = call["use_scale"].flag_or(false);
  const Tensor scale = has_scale ? call.weight({"value", call.variable(0, is_additive ? 1 : 0)}, "/scale") : Tensor{};
  const std::string_view mode = call["score_mode"].text_or("dot");
  if (!is_additive && mode == "dot")
    return call.add("MatMul", {both(call, query, scale), with_last_axes_swapped(call, key)});
  if (!is_additive && mode != "concat") unsupported("the score mode cannot be ", Quoted{mode});
  const Tensor gain =
      is_additive ? Tensor{} : call.weight({"value", call.variable(has_scale ? 1 : 0, 0)}, "/concat_score_weight");
  const Tensor sums = call.add("Add", {call.unsqueezed(query, query.rank - 1), call.unsqueezed(key, key.rank - 2)});
  const Tensor terms =
      is_additive ? both(call, call.add("Tanh", {sums}), scale) : call.add("Tanh", {both(call, sums, scale)});
  return both(call, call.reduced("ReduceSum", terms, {terms.rank - 1}, false), gain);
}

/// Attention or AdditiveAttention.
Tensors plain_attention(const Call& call) {
  const Tensors& inputs = call.inputs;
  if (inputs.size() != 2 && inputs.size() != 3) bad_file("it takes queries, values and perhaps keys");
  if (std::ranges::any_of(inputs, [](const Tensor& x) { return x.rank < 3; }))
    unsupported("its inputs must have samples, steps and features");
  const Release& release = call.release();
  const bool is_causal = call["causal"].flag_or(false) || has_option(call, "use_causal_mask");
  Tensor mask = inputs[1].mask();
  if (mask.is_given() && !is_causal && release.is_keras_3() && (mask.rank != 2 || !release.is_at_least(3, 12)))
    unsupported("this release of Keras lines the samples of the values' mask up with the queries");
  if (mask.is_given()) mask = call.unsqueezed(mask, mask.rank - 1);
  if (is_causal && inputs[0].rank != 3) unsupported("with a causal mask, its inputs must have 3 axes");
  if (is_causal) mask = both(call, mask, causal_mask(call, inputs[0], inputs[1]));
  const MaskedScores masked(call, mask, release.is_at_least(3, 16));
  auto [y, weights] = masked.applied(masked.levelled(scores_of(call, inputs[0], inputs.back())), inputs[1], true);
  if (const Tensor kept = inputs[0].mask(); kept.is_given())
    y = where_kept(call, kept, y, call.constant(0.0)).with_mask(release.passes_masks_of_lists() ? kept : Tensor{});
  return has_option(call, "return_attention_scores") ? Tensors{y, weights} : Tensors{y};
}

/// Keras has given the bias the axes that it needs to broadcast.
Tensors einsum_dense(const Call& call) {
  const Tensor kernel = call.weight({"value", call.variable(0), "kernel"}, "/kernel");
  const Tensor added =
      call.node.variables.size() > 1 ? call.weight({"value", call.variable(1), "bias"}, "/bias") : Tensor{};
  const Tensor y = contracted(call, call["equation"].text(), {call.x(), kernel});
  return {activated(call, call["activation"], added.is_given() ? call.add("Add", {y, added}) : y)};
}

Tensors headed_attention(const Call& call) { return HeadedAttention(call).results(); }

VariableCount projections(const Json& config) {
  return {std::size_t{config["use_gate"].flag_or(false) ? 5U : 4U} * (config["use_bias"].flag_or(true) ? 2 : 1)};
}

VariableCount score_weights(const Json& config) {
  return {(config["use_scale"].flag_or(false) ? 1U : 0U) + (config["score_mode"].text_or("dot") == "concat" ? 1U : 0U)};
}

VariableCount kernel_and_bias_axes(const Json& config) { return {config["bias_axes"].is_null() ? 1U : 2U}; }

constexpr auto attention_table = std::to_array<Rule>({
    {"MultiHeadAttention", headed_attention, projections},
    {"GroupedQueryAttention", headed_attention, projections},
    {"Attention", plain_attention, score_weights},
    {"AdditiveAttention", plain_attention,
     [](const Json& config) { return VariableCount{config["use_scale"].flag_or(false) ? 1U : 0U}; }},
    {"EinsumDense", einsum_dense, kernel_and_bias_axes},
});

}  // namespace

std::span<const Rule> attention_rules() { return attention_table; }

Tensor masked_softmax(const Call& call, Tensor (*softmax)(const Call&, Tensor)) {
  const Tensor x = call.x();
  const Tensor mask = x.mask();
  if (!mask.is_given()) return softmax(call, x);
  if (mask.rank != x.rank)
    unsupported("its mask has ", mask.rank, " axes, which Keras lines up with the last ones of its input");
  const Tensor y = softmax(call, call.selected(mask, x, call.constant(masked_score)));
  return call.release().is_at_least(3, 10) ? both(call, y, mask) : y;
}

}  // namespace neurtran::io::keras
