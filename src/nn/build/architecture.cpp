#include "nn/build/architecture.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "control/scan.hpp"
#include "nn/build/assembly.hpp"
#include "nn/build/checker.hpp"
#include "nn/build/wiring.hpp"
#include "nn/layers/layer_kind.hpp"
#include "nn/layers/pooling_attributes.hpp"
#include "nn/layers/table.hpp"

namespace neurtran {
namespace {

/// The declared shapes, with their free extents left so.
Request declared_request(const Architecture& architecture, const BatchAxes& axes) {
  Request request{.batch_axes = axes};
  for (std::size_t i = 0; i < axes.size(); ++i) request.samples.push_back(without(architecture.declared[i], axes[i]));
  return request;
}

/// Whether it is worth building the layers in another way after this error.
bool may_try_again(const Error& error, const Assembly& assembly) {
  return error.status() != Status::out_of_memory && !assembly.is_full();
}

/// Builds `architecture.base` with the first axes of samples that no layer mixes.
void build_base(Architecture& architecture, bool is_fresh) {
  if (architecture.takes_any_shape()) {
    if (is_fresh) invalid("the inputs of a new network need shapes");
    // Each call finds its own axes. These only tell the shape of a sample, for the inputs that declare one.
    BatchAxes& axes = architecture.batch_axes.emplace_back();
    for (const Extents& shape : architecture.declared)
      axes.push_back(!shape.empty() && shape[0] == free_extent ? std::optional<std::size_t>(0) : std::nullopt);
    return;
  }
  std::vector<BatchAxes>& candidates = architecture.batch_axes = batch_axis_candidates(architecture);
  for (;; candidates.erase(candidates.begin())) {
    Request request = declared_request(architecture, candidates[0]);
    request.is_fresh = is_fresh;
    Assembly assembly(architecture, request);
    try {
      architecture.base = assembly.build();
      architecture.weights = assembly.weights();
      architecture.is_fixed = std::ranges::none_of(
          request.samples, [](const Extents& sample) { return std::ranges::count(sample, free_extent) > 0; });
      return;
    } catch (const Error& error) {
      if (!may_try_again(error, assembly)) throw;
      if (!is_fresh && assembly.needs_call()) return;
      if (candidates.size() == 1) throw;
      if (architecture.mixing.str().empty()) architecture.mixing << error;
    }
  }
}

/// The free axis along which the first loop goes, with those of the other inputs that have its name or, without one,
/// its place.
std::vector<AxisSet> find_length_axes(const Architecture& architecture) {
  const Specialization& base = *architecture.base;
  for (const Node& node : base.graph.nodes) {
    const auto* const scan = operator_of<ops::Scan>(node);
    if (scan == nullptr || scan->form.steps.free == nullptr) continue;
    const Atom& atom = base.sizes->atom_at(scan->form.steps.free->terms.begin()->first[0]);
    if (atom.kind != Atom::axis) continue;
    const std::string& name = architecture.axis_names[atom.input][atom.axis_number];
    std::vector<AxisSet> axes(base.inputs.size());
    for (std::size_t i = 0; i < axes.size(); ++i) {
      for (std::size_t axis = 0; axis < architecture.declared[i].size(); ++axis) {
        axes[i][axis] = architecture.declared[i][axis] == free_extent && axis != architecture.batch_axes[0][i] &&
                        architecture.axis_names[i][axis] == name && (!name.empty() || axis == atom.axis_number);
      }
    }
    return axes;
  }
  return {};
}

/// The graph for every length of a sequence, if there is one and it suits the request's arrays.
std::shared_ptr<const Specialization> for_every_length(const Architecture& architecture, Request request) {
  request.has_length = true;
  Assembly assembly(architecture, request);
  try {
    const std::shared_ptr<const Specialization> found = assembly.build();
    // An extent does not record where the samples lie among the steps, so only the base can tell where a reshape puts
    // them.
    const auto has_same_rows = [](const LayerResult& a, const LayerResult& b) {
      return std::ranges::equal(a.shape, b.shape, {}, &Extent::rows, &Extent::rows);
    };
    return found->accepts(request.arrays) &&
                   std::ranges::equal(found->results, architecture.base->results, has_same_rows)
               ? found
               : nullptr;
  } catch (const Error& error) {
    if (!may_try_again(error, assembly)) throw;
    return nullptr;
  }
}

/// A file must state the kernel of a pooling, so this spells out the default, whose rank is known only now.
void state_kernels(Architecture& architecture) {
  for (std::size_t index = 0; index < architecture.layers.size(); ++index) {
    const auto* const pooling = architecture.layer(index).as<layers::Pooling>();
    if (pooling == nullptr || !lacks_kernel(*pooling)) continue;
    const Extents kernel = each(architecture.base->results[index].placement, &PlacedAxis::kernel);
    architecture.layers[index].set("kernel_shape", std::vector(kernel.begin(), kernel.end()));
  }
}

/// The parameters come first, and the statistics after them, each by layer and then by slot.
void lay_out_weights(Architecture& architecture) {
  std::map<std::tuple<bool, std::size_t, std::ptrdiff_t>, Weight*> ordered;
  for (Weight& weight : architecture.weights) {
    const std::vector<Slot>& slots = architecture.layer(weight.layer).kind->slots;
    const auto slot = std::ranges::find(slots, weight.name, &Slot::name);
    const auto* const constant = architecture.layer(weight.layer).as<layers::Constant>();
    weight.is_statistic = slot->role == Slot::statistic || (constant != nullptr && constant->statistic);
    ordered[{weight.is_statistic, weight.layer, slot - slots.begin()}] = &weight;
  }
  for (const auto& [key, weight] : ordered) {
    weight->offset = architecture.value_count;
    architecture.value_count = checked_product(1, weight->offset + checked_product(span_of(weight->extents)));
    if (!weight->is_statistic) architecture.parameter_count = architecture.value_count;
  }
}

/// The extents of one sample of `array`, if they agree with the declared ones.
std::optional<Extents> declared_sample_in(const ConstView& array, const Extents& declared,
                                          std::optional<std::size_t> axis, bool is_whole) {
  Extents wanted = without(declared, axis);
  if (axis && wanted == Extents{1} && array.extents().size() <= 1) return wanted;
  auto found = sample_in(array, wanted.size(), axis.value_or(0), !axis && !is_whole);
  const auto agree = [&](std::int64_t given, std::int64_t stated) { return given == stated || stated == free_extent; };
  return found && std::ranges::equal(*found, wanted, agree) ? found : std::nullopt;
}

/// What a call asks for, if its samples lie along `axes`. It stops short at an array that does not fit. An array for an
/// input of any shape has no axis of samples if it `is_lone`.
Request request_for(const Architecture& architecture, const BatchAxes& axes, std::span<const ConstView> arrays,
                    bool is_lone) {
  Request request{.batch_axes = axes, .arrays = arrays};
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    const std::size_t rank = arrays[i].extents().size() - (axes[i] && !is_lone ? 1 : 0);
    const bool has_axis = !axes[i] || axes[i] < architecture.declared[i].size();
    const std::optional<Extents> sample =
        architecture.takes_any_shape(i) ? sample_in(arrays[i], rank, axes[i].value_or(0), !axes[i])
        : has_axis ? declared_sample_in(arrays[i], architecture.declared[i], axes[i], has_no_batch(axes))
                   : std::nullopt;
    if (!sample) break;
    request.samples.push_back(*sample);
  }
  return request;
}

/// A model without shapes cannot tell which of its arrays is at fault.
[[noreturn]] void advise_on_shapes(const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const Error& error) {
    if (error.status() != Status::invalid_argument) throw;
    invalid(error, "; the model declares no shapes, so check the order of each array's axes",
            Text::either("", " and batch_first"), ", or give load the option input_shapes");
  }
}

}  // namespace

bool Architecture::takes_any_shape(std::size_t input) const { return layer(input).as<layers::Input>()->any_shape; }

bool Architecture::takes_any_shape() const {
  for (std::size_t input = 0; input < declared.size(); ++input) {
    if (takes_any_shape(input)) return true;
  }
  return false;
}

Architecture::Architecture(std::vector<Layer> description, DataType element_type, const StoredWeights& stored)
    : layers(std::move(description)), type(element_type) {
  if (is_index(type)) invalid("a network's dtype must be float32 or float64, but is ", type);
  if (layers.empty()) invalid("a network needs at least an input layer, but has no layers");
  if (layers.size() > max_layers)
    unsupported("a network can have at most ", max_layers, " layers, but has ", layers.size());
  const bool is_fresh = stored.empty();
  if (is_fresh) layers = wired(std::move(layers));
  check_layers(*this, stored);
  if (output_names.empty()) output_names.emplace_back(name_of_layer(layers.size() - 1));
  if (const std::size_t count = input_names.size() + output_names.size(); count > max_inputs_and_outputs)
    unsupported("a network can have at most ", max_inputs_and_outputs, " inputs and outputs, but has ", count);
  if (is_fresh) check_wiring(*this);
  build_base(*this, is_fresh);
  if (is_fresh) {
    check_sources(*this);
    state_kernels(*this);
  }
  if (base) length_axes = find_length_axes(*this);
  lay_out_weights(*this);
}

std::shared_ptr<const Specialization> Architecture::symbolic(Purpose purpose) const {
  if (takes_any_shape()) invalid("an input declares no shape; give load the option input_shapes");
  Request request = declared_request(*this, batch_axes[0]);
  request.purpose = purpose;
  return Assembly(*this, request).build();
}

std::shared_ptr<const Specialization> Architecture::specialize(std::span<const ConstView> arrays, Purpose purpose,
                                                               Lengths lengths) const {
  std::exception_ptr failure;
  Text first_failure;
  std::optional<std::size_t> misfit;
  std::shared_ptr<const Specialization>
      unequal;  // It has other numbers of samples than the arrays, as the call then says.
  std::vector<BatchAxes> candidates = takes_any_shape() ? batch_axis_candidates(arrays) : batch_axes;
  // The last resort for arrays of any shape is that each is one sample.
  const bool may_be_lone = takes_any_shape() && has_no_batch(candidates.back());
  if (may_be_lone) candidates.emplace_back(arrays.size(), 0);
  for (const BatchAxes& axes : candidates) {
    Request request = request_for(*this, axes, arrays, may_be_lone && &axes == &candidates.back());
    request.purpose = purpose;
    request.mixing = first_failure;
    if (request.samples.size() < arrays.size()) {
      misfit = misfit.value_or(request.samples.size());
      continue;
    }
    if (lengths != Lengths::exact && !length_axes.empty() && axes == batch_axes[0]) {
      if (auto found = for_every_length(*this, request)) return found;
    }
    Assembly assembly(*this, request);
    try {
      auto found = assembly.build();
      if (!found->checks_counts() || !predicts(purpose) || found->accepts(arrays)) return found;
      if (const std::optional<Range> counts = found->sample_counts)
        invalid("the model takes batches of ", counts->begin,
                counts->end > max_elements ? Text::of(" or more") : Text::of(" to ", counts->end - 1), " samples");
      if (!unequal) unequal = found;
    } catch (const Error& error) {
      if (!may_try_again(error, assembly)) throw;
      if (!failure) first_failure << error;
      // That the samples do not lie here says less than what earlier axes have found.
      if (!failure || has_no_batch(axes)) failure = std::current_exception();
    }
  }
  if (unequal) return unequal;
  if (failure) takes_any_shape() ? advise_on_shapes(failure) : std::rethrow_exception(failure);
  const std::size_t i = misfit.value_or(0);
  invalid("the input ", Quoted{input_names[i]}, " must have the shape ", declared[i],
          ", where -1 stands for any extent, but has the shape ", arrays[i].extents());
}

}  // namespace neurtran
