#include "control/scan.hpp"

#include <algorithm>
#include <utility>

#include "control/linear_body.hpp"
#include "control/loop.hpp"
#include "graph/printing.hpp"
#include "ops/convolution.hpp"
#include "ops/elementwise.hpp"
#include "ops/shaping.hpp"
#include "transform/differentiate.hpp"

namespace neurtran::ops {
namespace {

/// The values of a step that the forward pass must keep for the tangent.
Values residuals_of_step(const LinearBody& step, const Scan::Form& form) {
  if (form.recomputes) return part_of(step.arguments, form.constants, form.first_sequence());
  const Values entries = part_of(step.arguments, form.first_sequence());
  Values kept =
      residuals_of(without_zeros(step.tangents), without_zeros(step.seeds), part_of(step.arguments, form.constants));
  std::erase_if(kept, [&](Value value) { return std::ranges::count(entries, value) > 0; });
  return kept;
}

/// Adds up the cotangent that a constant gets in each step. The gradient of a weight or a bias is taken for all the
/// steps at once after the loop, which is far quicker than a small product and a sum in each step.
class SumOverSteps {
 public:
  /// It adds what it needs of the loop to `next` and to `collected`.
  SumOverSteps(Value cotangent, Loop& loop, Values& next, Values& collected) {
    Value rest;
    for (Values waiting{cotangent}; cotangent && !waiting.empty();) {
      const Value term = waiting.back();
      waiting.pop_back();
      if (const auto* op = made_by<Elementwise>(term); op != nullptr && op->function == Function::add) {
        waiting.insert(waiting.end(), {term.operand(1), term.operand(0)});
      } else if (sums_first_axis(term) && !loop.recomputes()) {
        deferred_.emplace_back(term.producer(), collected.size());
        collected = joined(collected, term.builder().values(term.producer()->inputs));
      } else {
        rest = rest ? rest + term : term;
      }
    }
    if (!rest) return;
    carry_ = next.size();
    next.push_back(loop.carry(zeros_like(rest)) + rest);
  }

  [[nodiscard]] Value total(const Loop::Results& results) const {
    Value sum = carry_ ? results.last[*carry_] : Value();
    for (const auto& [node, first] : deferred_) {
      Values operands = part_of(results.stacked, first, first + node->inputs.size());
      for (Value& x : operands) x = reshape(x, join({product(x.shape(), 0, 2)}, axes_of(x.shape(), 2)));
      const Value term = operands[0].builder().apply(node->op, operands)[0];
      sum = sum ? sum + term : term;
    }
    return sum;
  }

 private:
  /// The steps can then join that axis.
  static bool sums_first_axis(Value term) {
    const auto* const product = made_by<Convolution>(term);
    const auto* const sum = made_by<Sum>(term);
    return (product != nullptr && product->result == Convolution::Result::weights) ||
           (sum != nullptr && sum->first == 0);
  }

  std::vector<std::pair<const Node*, std::size_t>> deferred_;  ///< With the place of their first stacked operand.
  std::optional<std::size_t> carry_;
};

}  // namespace

Scan::Scan(const Form& of_form, Graph step)
    : form(of_form), body_(std::move(step)), signature_(Text::of(description(), signature_of(body_))) {}

Text Scan::description() const {
  return Text::of("scan of ", text_of(form.steps), " steps", form.is_reversed ? ", reversed" : "",
                  form.recomputes ? ", recomputed" : "", ", constants ", form.constants, ", carries ", form.carries);
}

std::vector<TensorType> Scan::output_types(const Values& /*inputs*/) const {
  std::vector<TensorType> types;
  for (const ValueId output : body_.outputs) {
    TensorType& type = types.emplace_back(body_.types[output]);
    if (types.size() > form.carries) type.shape = join({form.steps}, type.shape);
  }
  return types;
}

Values Scan::linearize_all(const Values& inputs, const Values& outputs, const Values& tangents) const {
  Builder& builder = inputs[0].builder();
  const LinearBody step(body_, tangents, form.constants, form.carries);
  const Values linear = without_zeros(step.tangents);
  if (linear.empty()) return step.tangents;

  // This scan repeats the forward pass, with more results. `simplify_loops` joins the two.
  const Values residuals = residuals_of_step(step, form);
  const Values kept = part_of(
      builder.apply(std::make_shared<Scan>(form, step.builder.finish(step.arguments, joined(step.results, residuals))),
                    inputs),
      outputs.size());

  Loop loop(builder, form);
  Values parameters;
  Values arguments;
  const auto pass = [&](Value parameter, Value argument) {
    parameters.push_back(parameter);
    arguments.push_back(argument);
  };
  std::size_t carries = 0;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (i < form.constants) {
      pass(step.arguments[i], inputs[i]);
      if (step.seeds[i]) pass(step.seeds[i], tangents[i]);
    } else if (i >= form.first_sequence()) {
      pass(step.arguments[i], loop.entry_of(inputs[i]));
      if (step.seeds[i]) pass(step.seeds[i], loop.entry_of(tangents[i]));
    } else if (step.seeds[i]) {
      pass(step.seeds[i], loop.carry(tangents[i] ? tangents[i] : zeros_like(inputs[i])));
      ++carries;
    }
  }
  for (std::size_t i = 0; i < residuals.size(); ++i) pass(residuals[i], loop.entry_of(kept[i]));
  const Values found = builder.include(step.builder.finish(parameters, linear), arguments);
  return spread_over(step.tangents, loop.finish(part_of(found, 0, carries), part_of(found, carries)).all());
}

Values Scan::transpose_all(const Values& inputs, const std::vector<bool>& is_linear, const Values& cotangents) const {
  Builder& builder = inputs[0].builder();
  Form backwards = form;
  backwards.is_reversed = !form.is_reversed;
  Loop loop(builder, backwards);
  Values arguments;
  Values variables;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const bool is_carry = i >= form.constants && i < form.first_sequence();
    const Value variable = is_linear[i] || is_carry ? builder.input(body_.types[body_.inputs[i]]) : Value();
    variables.push_back(variable);
    arguments.push_back(variable ? variable : i < form.constants ? inputs[i] : loop.entry_of(inputs[i]));
  }
  Values seeds = cotangents;
  for (std::size_t i = 0; i < seeds.size(); ++i) {
    if (i < form.carries) seeds[i] = loop.carry(seeds[i] ? seeds[i] : zeros_like(inputs[form.constants + i]));
    if (i >= form.carries && seeds[i]) seeds[i] = loop.entry_of(seeds[i]);
  }
  const Values found = cotangents_of(builder.include(body_, arguments), variables, seeds);

  Values next;
  for (std::size_t i = form.constants; i < form.first_sequence(); ++i)
    next.push_back(found[i] ? found[i] : zeros_like(variables[i]));
  Values collected = without_zeros(part_of(found, form.first_sequence()));
  std::vector<SumOverSteps> sums;
  for (std::size_t i = 0; i < form.constants; ++i) sums.emplace_back(found[i], loop, next, collected);
  const Loop::Results results = loop.finish(next, collected);

  Values pulled;
  for (const SumOverSteps& sum : sums) pulled.push_back(sum.total(results));
  pulled = joined(pulled, part_of(results.last, 0, form.carries));
  for (auto stacked = results.stacked.begin(); pulled.size() < inputs.size();)
    pulled.push_back(found[pulled.size()] ? *stacked++ : Value());
  return pulled;
}

}  // namespace neurtran::ops
