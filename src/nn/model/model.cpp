#include "nn/model/model.hpp"

#include <algorithm>

#include "base/attributes.hpp"
#include "base/data_type.hpp"
#include "base/random.hpp"
#include "nn/model/model_calls.hpp"

namespace neurtran {

View part_for(const Weight& weight, const View& vector) {
  View part(advance(vector.mutable_data(), weight.offset, size_of(vector.type())), vector.type(),
            span_of(weight.extents));
  part.set_device(vector.device());
  return part;
}

ConstView part_for(const Weight& weight, const ConstView& vector) { return part_for(weight, writable(vector)); }

Model::Model(std::vector<Layer> layers, DataType type, std::int64_t seed, const StoredWeights& stored)
    : architecture_(std::make_shared<Architecture>(std::move(layers), type, stored)),
      seed_(seed),
      values_(Array(type, {&architecture_->value_count, 1})),
      fixed_{architecture_->base} {
  if (const auto& base = architecture_->base;
      architecture_->is_fixed && !base->has_graphs && base->inputs.size() == 1 && base->outputs.size() == 1) {
    const auto is_vector = [](const TensorSpec& one) {
      return one.extents.size() == 1 && one.element_kind == ElementKind::reals && is_real(one.type);
    };
    if (is_vector(base->inputs[0]) && is_vector(base->outputs[0]))
      column_sizes_ = {base->inputs[0].extents[0], base->outputs[0].extents[0]};
  }
  std::int64_t number = 0;
  for (const Weight& weight : architecture_->weights) {
    const View values = part_for(weight, values_.change());
    if (!stored.empty()) {
      copy(stored[weight.layer].at(weight.name).view(), values);
    } else {
      initialize(values, weight.start, RandomStream(seed, RandomStream::Use::weights, number));
      if (weight.start.is_random()) ++number;
    }
  }
}

void Model::move_to(const Target& target) {
  if (target.device == nullptr) return;
  if (architecture_->type == DataType::float64 && !target.device->traits().has_float64)
    unsupported(target.device->name(), " (", target.device->traits().model, ") has no float64, so choose float32");
  static_cast<void>(values_.data(target.device));  // A lack of memory shows now.
  target_ = target;
  column_sizes_ = {-1, -1};
}

View Model::change_values(Device* device) {
  ++version_;
  return values_.change(device);
}

std::vector<Port> Model::weight_ports(std::size_t argument) const {
  std::vector<Port> ports;
  for (const Weight& weight : architecture_->weights)
    ports.push_back({argument, weight.offset * size_of(architecture_->type)});
  return ports;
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
  return std::make_unique<Executable>(folded_graph(shapes, folds), ports, target_);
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
    if (shapes.has_graphs) add_inputs(batches, given, shapes, *architecture_);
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
  const std::vector<std::string>& names = architecture_->output_names;
  if (y.size() > names.size() || (y.size() < names.size() && !has_names(y)))
    invalid("this network has ", names.size(), " outputs, but got arrays for ", y.size());
  with_plans(x, Lengths::any, [&](const Plans& plans, std::span<const ConstView> ordered) {
    const Specialization& shapes = *plans.specialization;
    Batches batches(shapes, shapes.length_in(ordered));
    add_inputs(batches, ordered, shapes, *architecture_);
    add_outputs(batches, y, shapes, *architecture_);
    const void* const weights = values_.data(target_.device);
    if (!shapes.has_graphs && layer_seconds == nullptr)
      return forward(plans).run_in_tiles(weights, version_, batches.views(), batches.length());
    batches.require_one_piece();
    forward(plans).run_whole(weights, version_, batches.counts(), batches.views(), ordered.size(), {},
                             {.layer_seconds = layer_seconds});
  });
}

bool Model::predict_column(const Column& x, const Column& y) const {
  const auto is_ordinary = [](const Column& column, std::int64_t size) {
    return column.size == size && size > 0 && column.data != nullptr && is_real(column.type) && column.stride > 0;
  };
  const auto reaches = [](const Column& from, const Column& to) {
    return std::less<>()(to.data, advance(from.data, from.size, from.type == DataType::float32 ? 4 : 8));
  };
  if (!is_ordinary(x, column_sizes_[0]) || !is_ordinary(y, column_sizes_[1]) || (reaches(x, y) && reaches(y, x)))
    return false;
  return forward(fixed_).run_column(values_.data(), version_, x, y);
}

}  // namespace neurtran
