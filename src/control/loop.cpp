#include "control/loop.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "control/while_loop.hpp"
#include "graph/printing.hpp"
#include "ops/indexing.hpp"
#include "ops/shaping.hpp"
#include "transform/layouts.hpp"

namespace neurtran {
namespace {

using ops::Scan;

std::size_t index_in(const Values& values, Value value) {
  return static_cast<std::size_t>(std::ranges::find(values, value) - values.begin());
}

/// `x`, with its first `count` axes replaced by `others`.
Value with_leading(Value x, std::size_t count, const Shape& others) {
  return ops::reshape(x, join(others, axes_of(x.shape(), count)));
}

/// A scan of no step or of one needs no loop.
Values apply_scan(Builder& builder, const Scan::Form& form, const Graph& body, Values operands) {
  if (form.steps != 0 && form.steps != 1) return builder.apply(std::make_shared<Scan>(form, body), operands);
  if (form.steps == 0) {
    Values results = part_of(operands, form.constants, form.first_sequence());
    for (const ValueId output : std::span(body.outputs).subspan(form.carries)) {
      const TensorType& type = body.types[output];
      results.push_back(ops::broadcast(ops::constant(builder, type.type, 0), 0, join({0}, type.shape)));
    }
    return results;
  }
  for (Value& sequence : std::span(operands).subspan(form.first_sequence())) sequence = with_leading(sequence, 1, {});
  Values results = builder.include(body, operands);
  for (Value& result : std::span(results).subspan(form.carries)) result = with_leading(result, 0, {1});
  return results;
}

/// The same as a loop over chunks of about sqrt(steps) steps, and a scan of the steps that are left over.
Values apply_in_chunks(Builder& builder, const Scan::Form& form, const Graph& body, const Values& operands) {
  const std::int64_t all = form.steps.fixed();
  const auto length = static_cast<std::int64_t>(std::sqrt(static_cast<double>(all)));
  const std::int64_t chunks = all / length;
  const std::int64_t left = all - chunks * length;
  const Range most = form.is_reversed ? Range{left, all} : Range{0, all - left};
  const Range rest = form.is_reversed ? Range{0, left} : Range{all - left, all};
  const auto scan = [&](std::int64_t steps, const Values& arguments) {
    Scan::Form shorter = form;
    shorter.steps = steps;
    return apply_scan(builder, shorter, body, joined(part_of(operands, 0, form.constants), arguments));
  };
  const Values sequences = part_of(operands, form.first_sequence());

  Loop outer(builder, {.steps = chunks, .is_reversed = form.is_reversed, .recomputes = true});
  Values arguments;
  for (const Value initial : part_of(operands, form.constants, form.first_sequence()))
    arguments.push_back(outer.carry(initial));
  for (const Value sequence : sequences)
    arguments.push_back(outer.entry_of(with_leading(ops::slice(sequence, 0, most), 1, {chunks, length})));
  const Values chunk = scan(length, arguments);
  const Loop::Results early = outer.finish(part_of(chunk, 0, form.carries), part_of(chunk, form.carries));

  arguments = early.last;
  for (const Value sequence : sequences) arguments.push_back(ops::slice(sequence, 0, rest));
  Values results = scan(left, arguments);
  for (std::size_t i = 0; i < early.stacked.size(); ++i) {
    Values parts{with_leading(early.stacked[i], 2, {most.size()}), results[form.carries + i]};
    if (form.is_reversed) std::ranges::reverse(parts);
    results[form.carries + i] = ops::concatenate(parts, 0);
  }
  return results;
}

bool mentions_length(const Graph& graph) {
  const auto in_type = [](const TensorType& type) { return product(type.shape).has_length(); };
  const auto in_node = [](const Node& node) {
    const auto* const scan = operator_of<Scan>(node);
    return (scan != nullptr && scan->form.steps.has_length()) ||
           (node.op->body() != nullptr && mentions_length(*node.op->body()));
  };
  return std::ranges::any_of(graph.types, in_type) || std::ranges::any_of(graph.nodes, in_node);
}

/// An upper estimate of what a derivative keeps of one sample in one step.
double bytes_of_step(const Graph& body) {
  double bytes = 0;
  for (const Node& node : body.nodes) {
    const Operator* const op = node.op.get();
    if (dynamic_cast<const ops::Broadcast*>(op) != nullptr || dynamic_cast<const ops::Reshape*>(op) != nullptr)
      continue;
    for (const ValueId output : node.outputs)
      bytes += static_cast<double>(product(body.types[output].shape).factor * size_of(body.types[output].type));
  }
  return bytes;
}

}  // namespace

Loop::Loop(Builder& builder, Extent steps, bool is_reversed, std::int64_t most_kept_bytes)
    : builder_(builder),
      form_{.steps = steps, .is_reversed = is_reversed, .recomputes = false},
      most_kept_bytes_(most_kept_bytes),
      first_node_(builder.nodes().size()) {}

Loop::Loop(Builder& builder, const Scan::Form& form)
    : Loop(builder, form.steps, form.is_reversed, std::numeric_limits<std::int64_t>::max()) {
  form_.recomputes = form.recomputes;
}

Value Loop::carry(Value initial) {
  initial_.push_back(initial);
  return carries_.emplace_back(builder_.input(initial.tensor_type()));
}

Value Loop::entry_of(Value sequence) {
  if (sequence.rank() == 0 || !may_be_equal(sequence.shape()[0], form_.steps))
    invalid("a loop of ", text_of(form_.steps), " steps cannot go along a sequence of the shape ", sequence.shape());
  require_no_rows(form_.steps);
  if (sequence.shape()[0] != form_.steps) sequence = with_leading(sequence, 1, {form_.steps});
  if (const std::size_t known = index_in(sequences_, sequence); known < entries_.size()) return entries_[known];
  sequences_.push_back(sequence);
  return entries_.emplace_back(builder_.input({sequence.type(), axes_of(sequence.shape(), 1)}));
}

Values Loop::capture(const Values& outputs) {
  std::vector<bool> varies(builder_.value_count());
  for (const Value value : joined(carries_, entries_)) varies[value.id()] = true;
  for (std::size_t i = first_node_; i < builder_.nodes().size(); ++i) {
    const Node& node = builder_.nodes()[i];
    const bool inherits = std::ranges::any_of(node.inputs, [&](ValueId input) -> bool { return varies[input]; });
    for (const ValueId output : node.outputs) varies[output] = inherits;
  }
  Values constants;
  std::vector<bool> is_met(varies.size());
  for (Values waiting = outputs; !waiting.empty();) {
    const Value value = waiting.back();
    waiting.pop_back();
    if (is_met[value.id()]) continue;
    is_met[value.id()] = true;
    // Numbers and broadcasts stay in the body, where the kernels that use them take them in.
    if (!varies[value.id()] && made_by<ops::Broadcast>(value) == nullptr && made_by<ops::Constant>(value) == nullptr) {
      constants.push_back(value);
    } else if (value.producer() != nullptr) {
      std::ranges::copy(builder_.values(value.producer()->inputs), std::back_inserter(waiting));
    }
  }
  for (std::ptrdiff_t i = std::ssize(entries_); i-- > 0;) {
    if (is_met[entries_.begin()[i].id()]) continue;
    entries_.erase(entries_.begin() + i);
    sequences_.erase(sequences_.begin() + i);
  }
  return constants;
}

Values Loop::as_carries(Values next) const {
  for (std::size_t i = 0; i < carries_.size(); ++i) {
    if (next[i].type() != carries_[i].type() || !ops::shared_shape(next[i].shape(), carries_[i].shape()))
      unsupported("a step of a loop turns ", carries_[i].tensor_type(), " into ", next[i].tensor_type());
    // With free extents, the two shapes may be equal without that being known.
    if (next[i].shape() != carries_[i].shape()) next[i] = ops::reshape(next[i], carries_[i].shape());
  }
  return next;
}

Values Loop::repeat_while(const Values& next) {
  const Values outputs = as_carries(next);
  const Values constants = capture(outputs);
  return builder_.apply(
      std::make_shared<ops::While>(choose_layouts(builder_.finish(joined(constants, carries_), outputs))),
      joined(constants, initial_));
}

Loop::Results Loop::finish(const Values& next, const Values& collected) {
  // An entry stacks to its own sequence, and a value that is wanted twice is stacked once.
  Values known = entries_;
  Values stacks = sequences_;
  for (const Value value : collected) {
    if (index_in(known, value) == known.size()) known.push_back(value);
  }
  const Values outputs = joined(as_carries(next), part_of(known, stacks.size()));
  Results results;
  if (!outputs.empty()) {
    const Values constants = capture(outputs);
    form_.constants = constants.size();
    form_.carries = carries_.size();
    const Graph body = choose_layouts(builder_.finish(joined(joined(constants, carries_), entries_), outputs));
    constexpr std::int64_t fewest_in_chunks = 16;
    const bool keeps_too_much =
        form_.steps.is_fixed() && form_.steps.factor >= fewest_in_chunks &&
        static_cast<double>(form_.steps.factor) * bytes_of_step(body) > static_cast<double>(most_kept_bytes_);
    const Values operands = joined(joined(constants, initial_), sequences_);
    const Values all =
        keeps_too_much ? apply_in_chunks(builder_, form_, body, operands) : apply_scan(builder_, form_, body, operands);
    results.last = part_of(all, 0, form_.carries);
    stacks = joined(stacks, part_of(all, form_.carries));
  }
  for (const Value value : collected) results.stacked.push_back(stacks[index_in(known, value)]);
  return results;
}

std::int64_t longest_without_recomputing(const Graph& graph) {
  auto longest = static_cast<double>(max_elements);
  for (const Node& node : graph.nodes) {
    const auto* const scan = operator_of<Scan>(node);
    if (scan == nullptr || !scan->form.steps.has_length()) continue;
    if (mentions_length(*scan->body())) return 0;  // What its steps keep would grow with the square of the length.
    const double bytes = static_cast<double>(scan->form.steps.factor) * bytes_of_step(*scan->body());
    longest = std::min(longest, Loop::usual_kept_bytes / (bytes + 1));
  }
  return static_cast<std::int64_t>(longest);
}

}  // namespace neurtran
