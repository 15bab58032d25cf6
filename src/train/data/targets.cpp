#include "train/data/targets.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/data_type.hpp"
#include "ops/elementwise.hpp"
#include "ops/shaping.hpp"

namespace neurtran {
namespace {

enum TargetArgument : std::uint8_t {
  found_faults,
  given_targets,
  given_mask,
  given_weights,
  made_targets,
  made_factors
};

Shape without_axis(Shape shape, std::optional<std::size_t> axis) {
  if (axis) shape.erase(shape.begin() + static_cast<std::ptrdiff_t>(*axis));
  return shape;
}

Value is_at_most(Value a, Value b) { return ops::apply(Function::less_equal, a, b); }
Value number_like(Value x, double number) { return ops::constant(x.builder(), x.type(), number); }

/// 1 where an element lies outside the bounds. A NaN does not.
Value is_outside(Value x, double least, double most) {
  return ops::apply(Function::less, x, number_like(x, least)) + ops::apply(Function::less, number_like(x, most), x);
}

Value is_no_factor(Value x) {
  const Value infinity = number_like(x, std::numeric_limits<double>::infinity());
  return 1 - is_at_most(number_like(x, 0), x) * ops::apply(Function::less, x, infinity);
}

Value total_of(Value x, DataType type) { return ops::sum(ops::cast(x, type), 0, x.rank()); }

/// Brings `count` elements from where the plans run.
std::vector<double> fetched(const void* data, DataType type, std::int64_t count, Device* device) {
  std::vector<double> values(static_cast<std::size_t>(count));
  const ConstView view(data, type, std::array{count});
  Target{device}.copy(device != nullptr ? device->here(view) : view, {values.data(), {count}});
  return values;
}

}  // namespace

Targets::Form Targets::form_of(const Examples& examples, std::size_t output) {
  const Examples::Output& given = examples.outputs()[output];
  const TensorSpec spec = examples.target_spec(output);
  const Examples::Field& target = examples.fields()[given.target.value_or(0)];
  const Extent rows(1, spec.rows);
  Form form{.device = examples.device(),
            .output = {spec.type, join({rows}, shape_of(span_of(spec.extents)))},
            .class_axis = given.demand.class_axis,
            .are_probabilities = given.demand.kind == Demand::probabilities,
            .has_weights = given.weights.has_value(),
            .has_factors = given.is_weighted};
  if (target.role == Examples::Field::labels) form.first_label = target.rows.origin();
  if (target.has_gaps()) form.gap = is_real(target.rows.type()) ? 0 : static_cast<double>(missing_integer);
  if (given.mask) {
    const Examples::Field& mask = examples.fields()[*given.mask];
    Shape shape = join({mask.is_shared ? 1 : rows}, shape_of(mask.rows.extents().subspan(1)));
    shape.resize(without_axis(form.output.shape, form.class_axis).size(), 1);
    form.mask = shape;
    form.is_mask_real = is_real(mask.rows.type());
  }
  return form;
}

std::unique_ptr<const Executable> Targets::compile(const Form& form) {
  const DataType type = form.output.type;
  const Shape& shape = form.output.shape;
  const Shape terms = without_axis(shape, form.class_axis);
  Builder builder;
  Values inputs;
  Values outputs;
  Ports ports;
  const auto take = [&](DataType of, const Shape& extents, TargetArgument argument) {
    ports.inputs.push_back({argument});
    return inputs.emplace_back(builder.input({of, extents}));
  };
  const auto give = [&](Value value, Port port) {
    outputs.push_back(value);
    ports.outputs.push_back(port);
  };
  const auto for_each_class = [&](Value x) {
    return form.class_axis ? ops::broadcast(x, *form.class_axis, {shape[*form.class_axis]}) : x;
  };
  const auto over_classes = [&](Value x) {
    return form.class_axis ? ops::sum(x, *form.class_axis, *form.class_axis + 1) : x;
  };

  const Value given = take(form.first_label ? DataType::int64 : type, form.first_label ? terms : shape, given_targets);
  Value factors;
  Value faults = ops::constant(builder, type, 0);
  const auto weigh_by = [&](Value x) {
    const Value all = ops::broadcast_to(x, terms);
    factors = factors ? factors * all : all;
  };
  if (form.mask) {
    const Value mask = take(type, *form.mask, given_mask);
    weigh_by(form.is_mask_real ? mask : 1 - ops::apply(Function::equal, mask, number_like(mask, 0)));
    if (form.is_mask_real) faults = faults + total_of(is_no_factor(mask), type);
  }
  if (form.has_weights) {
    const Value weights = take(type, {shape[0]}, given_weights);
    weigh_by(ops::broadcast(weights, 1, axes_of(terms, 1)));
    faults = faults + total_of(is_no_factor(weights), type);
  }
  if (form.gap) {  // A missing value takes its term out.
    const Value is_missing = *form.gap == 0 ? 1 - ops::apply(Function::equal, given, given)
                                            : ops::apply(Function::equal, given, number_like(given, *form.gap));
    const Value count = form.first_label ? ops::cast(is_missing, type) : over_classes(is_missing);
    weigh_by(is_at_most(count, number_like(count, 0)));
  }
  if (form.has_factors && !factors) weigh_by(ops::constant(builder, type, 1));

  Value targets = given;
  Value is_bad = form.are_probabilities ? over_classes(is_outside(given, 0, 1)) : Value();
  if (form.first_label && form.class_axis) {
    const Extent classes = shape[*form.class_axis];
    const auto first = static_cast<double>(*form.first_label);
    const Value labels = ops::broadcast(ops::iota(builder, classes) + first, 1, axes_of(shape, *form.class_axis + 1));
    targets = ops::cast(ops::apply(Function::equal, for_each_class(given), labels), type);
    is_bad = ops::cast(is_outside(given, first, first + static_cast<double>(classes.fixed() - 1)), type);
  }
  if (factors) {
    targets = ops::apply(Function::gate, targets, for_each_class(factors));
    if (is_bad) is_bad = ops::apply(Function::gate, is_bad, factors);
    give(factors, {made_factors});
  }
  if (targets != given) give(targets, {made_targets});
  give(ops::cast(is_bad ? faults + total_of(is_bad, type) : faults, DataType::float64), {found_faults});
  return std::make_unique<Executable>(builder.finish(inputs, outputs), ports, Target{form.device});
}

bool Targets::prepare(const Examples& examples, const Batch& batch, std::size_t output, void* faults) {
  constexpr std::size_t most_plans = 8;
  const Examples::Output& given = examples.outputs()[output];
  const auto argument_of = [&](std::optional<std::size_t> field) {
    return field ? batch.part(*field).argument() : nullptr;
  };
  targets_ = argument_of(given.target);
  factors_ = argument_of(given.weights);
  if (!given.target || given.demand.kind == Demand::any_shape) return false;
  const Examples::Field& field = examples.fields()[*given.target];
  const bool is_changed = given.is_weighted || field.role == Examples::Field::labels;
  if (!is_changed && (given.demand.kind != Demand::probabilities || field.rows.device() == DeviceKind::host))
    return false;

  const Form form = form_of(examples, output);
  auto found = std::ranges::find_if(plans_, [&](const auto& one) { return one.first == form; });
  if (found == plans_.end()) {
    if (plans_.size() == most_plans) plans_.pop_back();
    found = plans_.emplace(plans_.end(), form, compile(form));
  }
  std::rotate(plans_.begin(), found, found + 1);
  const std::int64_t term_bytes =
      checked_product(batch.counts()[index_of(field.symbol)], given.terms * size_of(form.output.type));
  if (is_changed) targets_ = target_room_.reserve(form.device, checked_product(term_bytes, given.classes));
  if (given.is_weighted) factors_ = factor_room_.reserve(form.device, term_bytes);
  const std::array arguments{
      faults, argument_of(given.target), argument_of(given.mask), argument_of(given.weights), targets_, factors_};
  plans_[0].second->run(arguments, batch.counts(), 0, workspace_);
  return true;
}

std::vector<double> Targets::read_factors(const Examples& examples, const Batch& batch, std::size_t output) {
  Device* const device = examples.device();
  const TensorSpec& spec = examples.shapes().outputs[output];
  const Examples::Output& given = examples.outputs()[output];
  prepare(examples, batch, output, fault_room_.reserve(device, size_of(DataType::float64)));
  return fetched(factors_, given.demand.kind == Demand::any_shape ? DataType::float64 : spec.type,
                 batch.counts()[index_of(spec.rows)] * given.terms, device);
}

void Targets::refuse(const Examples& examples, const Batch& batch, std::size_t output) {
  examples.check_device_arrays();
  const Examples::Output& given = examples.outputs()[output];
  const std::size_t place = given.target.value_or(0);
  const Examples::Field& field = examples.fields()[place];
  const bool has_labels = field.role == Examples::Field::labels;
  if (given.is_weighted && (has_labels || given.demand.kind == Demand::probabilities)) {
    const std::vector<double> factors = read_factors(examples, batch, output);
    const std::vector<double> values =
        fetched(batch.part(place).argument(), examples.batch_type(field), std::ssize(factors), examples.device());
    const Range allowed = has_labels ? Range{field.rows.origin(), field.rows.origin() + given.classes} : Range{0, 2};
    std::size_t at = 0;
    for (const Pick& pick : batch.picks(field.symbol)) {
      for (std::int64_t term = 0; term < pick.count * given.terms; ++term, ++at) {
        if (factors[at] > 0) require_within(allowed, has_labels, pick.sample + term / given.terms, values[at]);
      }
    }
  }
  invalid("a weight or a mask is too large for ", examples.shapes().outputs[output].type);
}

}  // namespace neurtran
