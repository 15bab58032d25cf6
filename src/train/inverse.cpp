#include "train/inverse.hpp"

#include <cmath>

#include "nn/model/batches.hpp"
#include "ops/elementwise.hpp"
#include "ops/indexing.hpp"
#include "ops/shaping.hpp"
#include "train/criterion.hpp"
#include "train/optimizers/updater.hpp"
#include "transform/differentiate.hpp"
#include "transform/fold.hpp"
#include "transform/layouts.hpp"

namespace neurtran {
namespace {

/// From the inputs and the targets to the loss, and to its gradient by one input.
std::unique_ptr<const Executable> compile(const Model& model, const Specialization& shapes, std::size_t free,
                                          const Criterion& criterion, std::span<const ConstView* const> targets,
                                          const SymbolValues& counts) {
  Builder builder;
  Values inputs = builder.inputs_like(shapes.graph);
  const Values outputs = builder.include(fold_biases(choose_layouts(shapes.graph)), inputs);
  Ports ports{.weights = 0};
  std::size_t argument = 1;
  while (argument <= shapes.inputs.size()) ports.inputs.push_back({argument++});
  std::ranges::copy(model.weight_ports(0), std::back_inserter(ports.inputs));
  Values means;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (targets[i] == nullptr) continue;
    if (criterion.loss(i).has_spread) unsupported("optimize_input does not take the loss ", criterion.loss(i).name);
    ports.inputs.push_back({argument++});
    const Value target = inputs.emplace_back(builder.input(outputs[i].tensor_type()));
    const LossTerms loss =
        criterion.loss(i).build({outputs[i], target, shapes.outputs[i].channels, criterion.huber_delta()});
    const std::int64_t count =
        product(target.shape()).at(counts) / (loss.class_axis ? target.shape()[*loss.class_axis].fixed() : 1);
    means.push_back(ops::cast(ops::sum(loss.terms, 0, target.rank()), DataType::float64) /
                    static_cast<double>(std::max<std::int64_t>(1, count)));
  }
  const Value total = ops::add_up(means);
  ports.outputs = {{argument}, {argument + 1}};
  const Value gradient = pull_back({total}, {inputs[free]}, {ops::constant(builder, DataType::float64, 1)})[0];
  return std::make_unique<Executable>(builder.finish(inputs, {total, gradient}), ports, model.target());
}

}  // namespace

double optimize_input(const Model& model, const View& x, const InverseProblem& problem, const Optimizer& optimizer,
                      std::int64_t steps) {
  const Architecture& architecture = model.architecture();
  model.require_whole_field("optimize_input");
  if (steps < 0) invalid("steps cannot be negative, but is ", steps);
  if (problem.targets.empty()) invalid("y needs at least one array");
  const Criterion criterion(architecture, problem.loss, {});
  if (criterion.is_custom()) unsupported("optimising an input needs a loss with a name or a formula");
  std::vector<ConstView> given{x};
  given.insert(given.end(), problem.fixed.begin(), problem.fixed.end());
  const std::shared_ptr<const Specialization> shapes = model.specialization_for(given);
  std::vector<ConstView> ordered;
  for (const ConstView* array : in_order<ConstView>(given, architecture.input_names, "input"))
    ordered.push_back(*array);
  const std::size_t free = x.name().empty() ? 0 : place_of(x.name(), architecture.input_names, "input");
  if (!is_differentiable(shapes->inputs[free])) unsupported("x must be an input of real numbers that decide no shape");
  Batches batches(*shapes);
  add_inputs(batches, ordered, *shapes, model);
  const auto targets = in_order(problem.targets, architecture.output_names, "output");
  for (std::size_t i = 0; i < targets.size(); ++i) {
    if (targets[i] == nullptr) continue;
    shapes->require_real_output(i);
    batches.add_input(*targets[i], shapes->outputs[i],
                      targets.size() == 1 ? std::string_view("y") : architecture.output_names[i]);
  }
  batches.require_one_piece();
  const auto plan = compile(model, *shapes, free, criterion, {targets.data(), targets.size()}, batches.counts());

  // The input is the one weight of another model, which the usual optimisers then update.
  const ConstView start = batches.views()[free];
  if (start.size() == 0) invalid("x has no elements");
  const std::array size{start.size()};
  const Layer unknowns{"Constant", {{"shape", std::vector{size[0]}}}};
  Model holder({Layer{"Input"}.set("shape", std::int64_t{1}), unknowns,
                Layer{"Sum"}.set("inputs", std::vector<std::int64_t>{0, 1})},
               shapes->inputs[free].type, 0);
  const DataType type = holder.architecture().type;
  const auto shaped = [&](const ConstView& vector) { return writable({vector.data(), type, start.extents()}); };
  model.target().copy(start, shaped(holder.change_parameters()));
  const Updater updater(holder.architecture(), optimizer, {});
  TrainingState state{Array(type, std::array{std::ssize(updater.rule().slots()), size[0]})};
  Mirror gradient(Array(type, size));
  std::vector<ConstView> arrays(batches.views().begin(), batches.views().end());
  const auto measure = [&] {
    double loss = 0;
    arrays.resize(batches.views().size(), start);
    arrays[free] = shaped(holder.parameters());
    arrays.insert(arrays.end(), {ConstView(&loss, DataType::float64, {}), shaped(gradient.change())});
    plan->run_whole(model.values(model.target().device).data(), model.version(), batches.counts(), arrays,
                    batches.views().size());
    return loss;
  };
  Memory workspace;
  for (std::int64_t step = 0;; ++step) {
    const double loss = measure();
    if (!std::isfinite(loss) || !updater.vectors().is_finite(gradient.view(), {}))
      fail(Status::not_finite, "the loss or its gradient is not finite after ", step, " steps");
    if (step == steps) {
      model.target().copy(shaped(holder.parameters()), writable(start));
      return loss;
    }
    updater.rule().is_lbfgs() ? updater.search(holder, gradient, loss, measure, state)
                              : updater.apply(holder, gradient.view(), loss, state, workspace);
  }
}

}  // namespace neurtran
