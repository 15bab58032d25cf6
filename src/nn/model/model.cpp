#include "nn/model/model.hpp"

#include <algorithm>

#include "base/attributes.hpp"
#include "base/data_type.hpp"
#include "base/pages.hpp"
#include "base/random.hpp"
#include "nn/model/model_calls.hpp"
#include "nn/model/subdomains.hpp"
#include "runtime/column_runner.hpp"

namespace neurtran {
namespace {

void require_outputs(std::span<const View> y, const Architecture& architecture) {
  const std::size_t count = architecture.output_names.size();
  if (y.size() > count || (y.size() < count && !has_names(y)))
    invalid("this network has ", count, " outputs, but got arrays for ", y.size());
}

}  // namespace

View part_for(const Weight& weight, const View& vector) {
  View part(advance(vector.mutable_data(), weight.offset, size_of(vector.type())), vector.type(),
            span_of(weight.extents));
  part.set_device(vector.device());
  return part;
}

ConstView part_for(const Weight& weight, const ConstView& vector) { return part_for(weight, writable(vector)); }

Model::Model(std::vector<Layer> layers, DataType type, std::int64_t seed, StoredWeights stored)
    : architecture_(std::make_shared<Architecture>(std::move(layers), type, stored)),
      seed_(seed),
      values_(Array(type, {&architecture_->value_count, 1})),
      fixed_{architecture_->base} {
  std::int64_t number = 0;
  for (const Weight& weight : architecture_->weights) {
    const View values = part_for(weight, values_.change());
    if (!stored.empty()) {
      const auto entry = stored[weight.layer].extract(weight.name);
      copy(entry.mapped().view(), values);
      discard_pages(entry.mapped());
    } else {
      initialize(values, weight.start, RandomStream(seed, RandomStream::Use::weights, number));
      if (weight.start.is_random()) ++number;
    }
  }
}

void Model::move_to(const Target& target) {
  if (target.precision == Precision::bfloat16) {
    if (target.device == nullptr || !target.device->traits().has_bfloat16_cores) {
      unsupported(
          "bfloat16 needs the tensor cores of a CUDA device of compute capability 8.0 or later, but the device is ",
          target.device == nullptr ? "cpu" : target.device->name() + " (" + target.device->traits().model + ")");
    }
    if (architecture_->type != DataType::float32)
      invalid("bfloat16 serves only float32 networks, but this one is ", architecture_->type);
  }
  if (target.subdomains && target.device != nullptr)
    unsupported("subdomains and split fields need the device cpu, since the kernels for ", target.device->name(),
                " sum in an order that depends on the array's size");
  target_.subdomains = target.subdomains;
  if (target.device == nullptr) return;
  if (architecture_->type == DataType::float64 && !target.device->traits().has_float64)
    unsupported(target.device->name(), " (", target.device->traits().model, ") has no float64, so choose float32");
  static_cast<void>(values_.data(target.device));  // A lack of memory shows now.
  target_ = target;
}

View Model::change_values(Device* device) {
  ++version_;
  columns_.current = nullptr;
  return values_.change(device);
}

std::vector<Port> Model::weight_ports(std::size_t argument) const {
  std::vector<Port> ports;
  for (const Weight& weight : architecture_->weights)
    ports.push_back({argument, weight.offset * size_of(architecture_->type)});
  return ports;
}

std::unique_ptr<Executable> Model::compile(const Specialization& shapes, const Graph& graph, const Ports& ports,
                                           std::span<const FieldPlace> places) const {
  const auto make_store = [] {
    return std::make_unique<std::shared_ptr<PreparedStore>>(std::make_shared<PreparedStore>());
  };
  return compile_plan(shapes, graph, ports, places, target_, prepared_.get(make_store));
}

std::shared_ptr<const Specialization> Model::specialize(std::span<const ConstView> arrays, Purpose purpose,
                                                        Lengths lengths) const {
  return target_.subdomains ? specialize_for_subdomains(*architecture_, arrays, purpose, decomposition_)
                            : architecture_->specialize(arrays, purpose, lengths);
}

void Model::require_whole_field(std::string_view call) const {
  if (decomposition_)
    unsupported(call, " cannot work on a split field; call it on a network that has not been decomposed");
}

void Model::require_same_call(const Specialization& shapes, const Batches& batches, std::span<const FieldPlace> inputs,
                              std::string_view call) {
  if (!shapes.split) return;
  shapes.split->require_same(batches.samples());
  std::string bytes(call);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].empty()) continue;
    const Array dense = Array::from(batches.views()[i], DataType::float64);
    bytes.append(static_cast<const char*>(dense.data()),
                 static_cast<std::size_t>(dense.view().size()) * sizeof(double));
  }
  shapes.split->decomposition->ranks().require_same("choices of arrays, or their arrays that are no part of the field",
                                                    bytes);
}

void Model::run_forward(const Executable& executable, const Specialization& shapes, const Batches& batches,
                        std::vector<double>* layer_seconds) const {
  const void* const weights = values_.data(target_.device);
  if (!shapes.has_graphs && !shapes.split && layer_seconds == nullptr)
    return executable.run_in_tiles(weights, version_, batches.views(), batches.length());
  batches.require_one_piece();
  if (shapes.split) require_same_call(shapes, batches, field_places(shapes.inputs), "predict");
  executable.run_whole(weights, version_, batches.counts(), batches.views(), shapes.inputs.size(), {},
                       {.layer_seconds = layer_seconds});
}

bool Model::folds_scales(const Plans& plans) const {
  return plans.fold_check.get([&] { return std::make_unique<FoldCheck>(*this, *plans.specialization); }).passes(*this);
}

std::unique_ptr<Executable> Model::compile_forward(const Specialization& shapes, bool folds) const {
  Ports ports{.weights = 0};
  std::size_t argument = 1;
  while (argument <= shapes.inputs.size()) ports.inputs.push_back({argument++});
  std::ranges::copy(weight_ports(0), std::back_inserter(ports.inputs));
  while (ports.outputs.size() < shapes.outputs.size()) ports.outputs.push_back({argument++});
  std::vector<FieldPlace> places(1);
  for (const auto* specs : {&shapes.inputs, &shapes.outputs})
    std::ranges::copy(field_places(*specs), std::back_inserter(places));
  return compile(shapes, folded_graph(shapes, folds), ports, places);
}

const Executable& Model::forward(const Plans& plans) const {
  const bool folds = folds_scales(plans);
  return plans.forward[folds ? 1 : 0].get([&] { return compile_forward(*plans.specialization, folds); });
}

std::size_t Model::cached_shapes() const {
  constexpr std::int64_t budget = 512 << 20;
  constexpr std::int64_t fewest = 16;
  if (target_.device != nullptr) return fewest;
  std::int64_t bytes = architecture_->value_count * size_of(architecture_->type);
  for (const Constant& constant : architecture_->constants) bytes += reach_of(constant.values.view()).end;
  return static_cast<std::size_t>(std::clamp<std::int64_t>(budget / (bytes + 1), fewest, max_cached_shapes));
}

std::shared_ptr<const Specialization> Model::specialization_for(std::span<const ConstView> x, Lengths lengths) const {
  return with_plans(x, lengths,
                    [](const Plans& plans, std::span<const ConstView> /*ordered*/) { return plans.specialization; });
}

Extents Model::output_extents(std::span<const ConstView> x, std::size_t output) const {
  return with_plans(x, Lengths::any, [&](const Plans& plans, std::span<const ConstView> given) {
    const Specialization& shapes = *plans.specialization;
    Batches batches(shapes, shapes.length_in(given));
    if (shapes.has_graphs) add_inputs(batches, given, shapes, *this);
    for (std::size_t i = 0; i < given.size() && !shapes.has_graphs; ++i)
      batches.add_shape(given[i], shapes.inputs[i], architecture_->input_names[i]);
    const TensorSpec& spec = shapes.outputs[output];
    Extents extents = spec.extents_at(batches.length());
    const bool is_last = std::ranges::any_of(given, &ConstView::has_samples_last);
    if (batches.has_sample_axis())
      extents.insert(extents.begin() + static_cast<std::ptrdiff_t>(is_last ? extents.size() : spec.sample_axis),
                     batches.counts()[index_of(spec.rows)]);
    return extents;
  });
}

void Model::predict(std::span<const ConstView> x, std::span<const View> y, std::vector<double>* layer_seconds) const {
  require_outputs(y, *architecture_);
  with_plans(x, Lengths::any, [&](const Plans& plans, std::span<const ConstView> ordered) {
    const Specialization& shapes = *plans.specialization;
    Batches batches(shapes, shapes.length_in(ordered));
    add_inputs(batches, ordered, shapes, *this, true);
    add_outputs(batches, y, shapes, *architecture_);
    const Plans* const lasting =
        shapes.has_graphs || shapes.split || layer_seconds != nullptr ? nullptr : lasting_plans(plans);
    run_forward(forward(lasting == nullptr ? plans : *lasting), shapes, batches, layer_seconds);
    if (lasting != nullptr && columns_.current.load(std::memory_order_relaxed) == nullptr) open_short_way(*lasting);
  });
}

void Model::sample(std::span<const ConstView> x, std::span<const View> y, const Draw& draw) const {
  require_outputs(y, *architecture_);
  with_plans(x, Lengths::any, [&](const Plans& /*plans*/, std::span<const ConstView> ordered) {
    const auto plans =
        sampling_.get([&](const Plans& one) { return one.specialization->accepts(ordered); },
                      [&] { return std::make_unique<Plans>(Plans{specialize(ordered, Purpose::sampling)}); });
    const Specialization& shapes = *plans->specialization;
    if (!shapes.draws) invalid("this network has no dropout and no noise to sample, so call predict");
    Batches batches(shapes);
    add_inputs(batches, ordered, shapes, *this, true, &draw);
    add_outputs(batches, y, shapes, *architecture_);
    run_forward(forward(*plans), shapes, batches, nullptr);
  });
}

const Model::Plans* Model::lasting_plans(const Plans& plans) const {
  const TensorSpec& input = plans.specialization->inputs[0];
  if (&plans == &fixed_) return &fixed_;
  if (input.given_rank != 1 || input.extents.size() != 1 || input.values) return nullptr;
  const Plans& kept = columns_.plans.get([&] { return std::make_unique<Plans>(Plans{plans.specialization}); });
  return kept.specialization == plans.specialization ? &kept : nullptr;
}

void Model::open_short_way(const Plans& plans) const {
  const Specialization& shapes = *plans.specialization;
  const auto is_one_vector = [](const std::vector<TensorSpec>& specs) {
    return specs.size() == 1 && specs[0].extents.size() == 1 && specs[0].extents[0] > 0 &&
           specs[0].element_kind == ElementKind::reals && is_real(specs[0].type);
  };
  if (!is_one_vector(shapes.inputs) || !is_one_vector(shapes.outputs)) return;
  const Executable& executable = forward(plans);
  const std::optional<void* const*> blocks = executable.blocks_for(version_);
  if (!blocks || !ColumnRunner::takes(executable.plan())) return;
  const auto make = [&] {
    const auto vector = [](const TensorSpec& spec) { return ColumnRunner::Vector{spec.type, spec.extents[0]}; };
    return std::make_unique<std::shared_ptr<const ColumnRunner>>(std::make_shared<ColumnRunner>(
        executable.plan(), values_.data(), *blocks, vector(shapes.inputs[0]), vector(shapes.outputs[0])));
  };
  columns_.current.store(columns_.runners[folds_scales(plans) ? 1 : 0].get(make).get(), std::memory_order_release);
}

}  // namespace neurtran
