// Keras's recurrent layers, their cells, and Bidirectional.
#include <algorithm>
#include <array>

#include "base/attributes.hpp"
#include "io/files.hpp"
#include "io/keras/masks.hpp"

namespace neurtran::io::keras {
namespace {

std::size_t state_count(const Call& cell) { return cell.node.kind.starts_with("LSTM") ? 2 : 1; }

/// The cells that each step goes through, in their order. A layer such as LSTM is its own cell.
void add_cells(const Call& call, std::vector<Call>& cells) {
  if (is_one_of(call.node.kind, {"RNN", "StackedRNNCells"})) {
    for (const Member& member : call.node.members) add_cells(call.inner(*member.node, call.name, {}), cells);
  } else if (is_one_of(call.node.kind, {"LSTM", "GRU", "SimpleRNN", "LSTMCell", "GRUCell", "SimpleRNNCell"})) {
    cells.push_back(call);
  } else {
    bad_file(call.node.class_name, " is not recurrent");
  }
}

/// One of ONNX's nodes. Gives the outputs of all the steps, and then the parts of the last state.
Tensors run_cell(const Call& cell, Tensor x, std::span<const Tensor> first_state, Tensor lengths, bool is_reverse) {
  const std::string& kind = cell.node.kind;
  const std::string op_type = kind.starts_with("LSTM") ? "LSTM" : kind.starts_with("GRU") ? "GRU" : "RNN";
  const std::int64_t units = cell.variable(1, 2).extents()[0];
  cell.require_setting("units", units);
  Attributes attributes{
      {"hidden_size", units}, {"batch_first", std::int64_t{1}}, {"direction", is_reverse ? "reverse" : "forward"}};
  if (op_type == "GRU" && cell["reset_after"].flag_or(false)) attributes["linear_before_reset"] = std::int64_t{1};
  if (op_type != "RNN") add_gate_activation(cell, cell["recurrent_activation"], "sigmoid", attributes);
  for (std::size_t i = 0; i < state_count(cell); ++i) add_gate_activation(cell, cell["activation"], "tanh", attributes);

  std::vector<Operand> operands{with_recurrent_dropout(cell, x, attributes), Variable{"W", cell.variable(0), "kernel"},
                                Variable{"R", cell.variable(1), "recurrent"}, cell.bias("B", 2), lengths};
  for (const Tensor state : first_state) operands.emplace_back(cell.unsqueezed(state, 1));
  const Tensor steps = cell.add(op_type, operands, attributes, 4);
  Tensors results{cell.squeezed(steps, 2)};
  while (results.size() <= state_count(cell))
    results.push_back(cell.squeezed(cell.add("Result", {steps}, {{"index", std::ssize(results)}}, 3), 1));
  return results;
}

/// Keras skips the steps that are masked, wherever they lie, while ONNX's nodes only stop early. So the steps that
/// count move to the front, and their outputs move back.
class Packing {
 public:
  Packing(const Call& call, Tensor mask)
      : call_(call),
        mask_(mask),
        counts_(call.add("CumSum", {mask, call.constant(1.0)})),
        length_(call.reduced("ReduceSum", mask, {1}, false)) {}

  [[nodiscard]] Tensor lengths() const { return call_.cast(length_, DataType::int64); }

  [[nodiscard]] Tensor packed(Tensor x) const {
    return call_.add("ScatterElements",
                     {call_.filled_like(x, 0), places_like(x), where_kept(call_, mask_, x, call_.constant(0.0))},
                     {{"axis", std::int64_t{1}}, {"reduction", "add"}});
  }

  /// A masked step repeats the output before it, unless it `clears` that.
  [[nodiscard]] Tensor unpacked(Tensor y, bool clears) const {
    const Tensor spread = call_.add("GatherElements", {y, places_like(y)}, {{"axis", std::int64_t{1}}});
    return where_kept(call_, clears ? mask_ : counts_, spread, call_.constant(0.0));
  }

  /// ONNX ends a sequence of no steps in zeros, and Keras in its first state.
  [[nodiscard]] Tensor last_or_first(Tensor last, Tensor first) const {
    return where_kept(call_, length_, last, first);
  }

  /// `y`, or zeros where the last step is masked.
  [[nodiscard]] Tensor if_last_counts(Tensor y) const {
    return call_.selected(call_.sliced(mask_, 1, -1, far_end), y, call_.constant(0.0));
  }

 private:
  /// For each element, the place in the packed sequence of its step, or of the last one before it that counts.
  [[nodiscard]] Tensor places_like(Tensor x) const {
    const Tensor places =
        call_.cast(call_.add("Relu", {call_.add("Sub", {counts_, call_.constant(1.0)})}), DataType::int64);
    return call_.add("Expand", {call_.unsqueezed(places, 2), call_.extents(x, 2, 3)});
  }

  const Call& call_;
  Tensor mask_;
  Tensor counts_;  ///< Of the steps that count, up to each step.
  Tensor length_;
};

/// Keras 3 hands an input's mask to a layer only if no other argument is a tensor.
Tensor mask_in_use(const Call& call) {
  const Tensor mask = call.inputs[0].mask();
  if (call.release().is_keras_3() && call.inputs.size() > 1 && !call.has_stated_mask) return {};
  if (mask.is_given() && mask.rank != 2)
    unsupported("its mask must have samples and steps, but has ", mask.rank, " axes");
  return mask;
}

enum class Half : std::uint8_t { none, forward, backward };

/// The backward half of a Bidirectional gives its sequence reversed, as that merges it.
Tensors run_recurrent(const Call& call, Half half) {
  std::vector<Call> cells;
  add_cells(call, cells);
  std::size_t states = 0;
  for (const Call& cell : cells) states += state_count(cell);
  if (cells.empty() || (call.inputs.size() != 1 && call.inputs.size() != 1 + states) || call.inputs[0].rank != 3)
    bad_file("it takes a sequence of vectors, and no or ", states, " initial states");
  const bool goes_backwards = call["go_backwards"].flag_or(false) != call.node.is_turned;
  const bool returns_sequences = call["return_sequences"].flag_or(false);

  Tensor y = call.inputs[0];
  std::optional<Packing> packing;
  if (const Tensor mask = mask_in_use(call); mask.is_given()) {
    packing.emplace(call, goes_backwards ? call.flipped(mask, 1) : mask);
    y = packing->packed(goes_backwards ? call.flipped(y, 1) : y);
  }
  const bool is_reverse = goes_backwards && !packing;
  Tensors results(1);
  std::span<const Tensor> first = std::span(call.inputs).subspan(1);
  for (const Call& cell : cells) {
    const std::span<const Tensor> own = first.first(first.empty() ? 0 : state_count(cell));
    first = first.subspan(own.size());
    const Tensors found = run_cell(cell, y, own, packing ? packing->lengths() : Tensor{}, is_reverse);
    y = found[0];
    results[0] = found[1];
    for (std::size_t i = 1; i < found.size() && call["return_state"].flag_or(false); ++i)
      results.push_back(packing && !own.empty() ? packing->last_or_first(found[i], own[i - 1]) : found[i]);
  }

  const bool clears = half == Half::none ? call["zero_output_for_mask"].flag_or(false) : returns_sequences;
  if (!returns_sequences) {
    if (packing && clears) results[0] = packing->if_last_counts(results[0]);
    return results;
  }
  if (packing) y = packing->unpacked(y, clears);
  // ONNX puts each step where its input is, and Keras in the order in which it was computed.
  results[0] = (is_reverse != (half == Half::backward) ? call.flipped(y, 1) : y);
  results[0] = results[0].with_mask(call.release().is_at_least(3, 16) ? Tensor{} : call.inputs[0].mask());
  return results;
}

Tensors recurrent(const Call& call) { return run_recurrent(call, Half::none); }

Tensors lone_cell(const Call& /*call*/) { unsupported("a cell can only be a part of an RNN layer"); }

Tensors bidirectional(const Call& call) {
  const std::size_t states = (call.inputs.size() - 1) / 2;
  if (call.inputs.size() % 2 == 0) bad_file("it needs as many initial states for each direction");
  std::array<Tensors, 2> halves;
  for (std::size_t side = 0; side < 2; ++side) {
    Call half = call.inner(*call.node.members[side].node, call.name, {call.inputs[0]});
    half.has_stated_mask = call.has_stated_mask;
    std::ranges::copy(std::span(call.inputs).subspan(1 + side * states, states), std::back_inserter(half.inputs));
    halves[side] = with_activity_penalty(half, run_recurrent(half, side == 0 ? Half::forward : Half::backward));
  }
  Tensors results{halves[0][0], halves[1][0]};
  const std::string_view mode = call["merge_mode"].text_or("none");
  if (mode == "concat") {
    results = {call.add("Concat", {results[0], results[1]}, {{"axis", results[0].rank - 1}})};
  } else if (mode == "sum" || mode == "mul" || mode == "ave") {
    results = {call.add(mode == "sum" ? "Add" : mode == "mul" ? "Mul" : "Mean", {results[0], results[1]})};
  } else if (mode != "none") {
    unsupported("the merge mode cannot be ", Quoted{mode});
  }
  for (Tensor& result : results) result = result.with_mask(halves[0][0].mask());
  for (const Tensors& half : halves) results.insert(results.end(), half.begin() + 1, half.end());
  return results;
}

VariableCount cell_variables(const Json& config) { return {config["use_bias"].flag_or(true) ? 3U : 2U}; }

constexpr auto recurrent_table = std::to_array<Rule>({
    {"SimpleRNN", recurrent, cell_variables},
    {"LSTM", recurrent, cell_variables},
    {"GRU", recurrent, cell_variables},
    {"RNN", recurrent},
    {"SimpleRNNCell", lone_cell, cell_variables},
    {"LSTMCell", lone_cell, cell_variables},
    {"GRUCell", lone_cell, cell_variables},
    {"StackedRNNCells", lone_cell},
    {"Bidirectional", bidirectional},
});

}  // namespace

std::span<const Rule> recurrent_rules() { return recurrent_table; }

}  // namespace neurtran::io::keras
