#include "nn/build/architecture.hpp"

#include <algorithm>
#include <exception>

#include "base/data_type.hpp"
#include "nn/build/assembly.hpp"
#include "nn/build/checker.hpp"
#include "nn/build/wiring.hpp"
#include "nn/layers/layer_kind.hpp"

namespace neurtran {
namespace {

/// Where the samples may lie, the likeliest first. A file does not say, so its layers must tell.
std::vector<SampleAxes> readings_of(const Architecture& architecture) {
  const std::vector<Extents>& declared = architecture.declared;
  const SampleAxes leading(declared.size(), 0);
  const Attributes& first = architecture.layers[0].attributes;
  if ((first.contains("shape") || first.contains("graph_part")) &&
      std::ranges::none_of(declared, [](const Extents& extents) { return extents.empty(); })) {
    return {leading};
  }
  std::vector<SampleAxes> readings;
  const auto add = [&](const SampleAxes& axes) {
    if (std::ranges::count(readings, axes) == 0) readings.push_back(axes);
  };
  if (std::ranges::all_of(declared, [&](const Extents& one) { return !one.empty() && one[0] == declared[0][0]; }))
    add(leading);
  for (const std::size_t wanted : {1U, 2U}) {  // The first free axis, and then the second, which follows time.
    SampleAxes axes(declared.size());
    for (std::size_t i = 0; i < declared.size(); ++i) {
      for (std::size_t axis = 0, found = 0; axis < declared[i].size() && found < wanted; ++axis) {
        if (declared[i][axis] != free_extent) continue;
        axes[i] = axis;
        ++found;
      }
    }
    add(axes);
  }
  add(SampleAxes(declared.size()));
  return readings;
}

Extents without(Extents extents, std::optional<std::size_t> axis) {
  if (axis) extents.erase(extents.begin() + static_cast<std::ptrdiff_t>(*axis));
  return extents;
}

bool has_free_extents(const Architecture& architecture, const SampleAxes& axes) {
  for (std::size_t i = 0; i < axes.size(); ++i) {
    if (std::ranges::count(without(architecture.declared[i], axes[i]), free_extent) > 0) return true;
  }
  return false;
}

/// Values for the free extents. A model that works across its batch may suit only the extent of one of its own arrays.
std::vector<std::int64_t> guesses_for(const Architecture& architecture, const SampleAxes& axes, bool is_fresh) {
  constexpr std::size_t most = 8;
  if (is_fresh) return {64, 384, 65, 63};
  std::vector<std::int64_t> guesses{64, 384};
  const auto add = [&](const Extents& extents) {
    if (!extents.empty() && extents[0] > 0 && guesses.size() < most && std::ranges::count(guesses, extents[0]) == 0)
      guesses.push_back(extents[0]);
  };
  if (axes != SampleAxes(axes.size())) return guesses;
  for (const Constant& constant : architecture.constants) add(constant.values.extents());
  for (const Weight& weight : architecture.weights) add(weight.extents);
  return guesses;
}

Request request_for(const Architecture& architecture, const SampleAxes& axes, std::int64_t guess, bool is_fresh) {
  Request request{.sample_axes = axes, .is_fresh = is_fresh};
  for (std::size_t i = 0; i < axes.size(); ++i)
    std::ranges::replace(request.samples.emplace_back(without(architecture.declared[i], axes[i])), free_extent, guess);
  return request;
}

/// Refuses new `weights` whose shapes have taken the `guess` for the free extents in.
void require_no_guess(const Architecture& architecture, const SampleAxes& axes, std::int64_t guess,
                      const std::vector<Weight>& weights) {
  constexpr std::int64_t multiple_of_strides = 192;
  const Request request = request_for(architecture, axes, guess + multiple_of_strides, true);
  Assembly other(architecture, request);
  try {
    other.build();
  } catch (const Error& error) {  // The weights up to that point still tell.
    if (error.status() == Status::out_of_memory) throw;
  }
  const auto odd = std::ranges::mismatch(weights, other.weights(), {}, &Weight::extents, &Weight::extents);
  if (odd.in1 == weights.end() || odd.in2 == other.weights().end()) return;
  unsupported("layer ", Quoted{architecture.name_of_layer(odd.in1->layer)},
              ": the size of its weights depends on an extent of the input, which therefore cannot be left free");
}

/// Builds `architecture.base`, and keeps what the layers then spell out and declare.
void build_base(Architecture& architecture, bool is_fresh) {
  const std::vector<SampleAxes> readings = readings_of(architecture);
  std::exception_ptr failure;
  bool may_suit_a_call = false;
  for (const SampleAxes& axes : readings) {
    const bool is_free = has_free_extents(architecture, axes);
    for (const std::int64_t guess : guesses_for(architecture, axes, is_fresh)) {
      const Request request = request_for(architecture, axes, guess, is_fresh);
      Assembly assembly(architecture, request);
      try {
        architecture.base = assembly.build();
        architecture.is_fixed = !is_free;
        if (is_fresh && is_free) require_no_guess(architecture, axes, guess, assembly.weights());
        return assembly.update(architecture);
      } catch (const Error& error) {
        if (error.status() == Status::out_of_memory || assembly.is_full()) throw;
        const bool is_trial = is_fresh && is_free && error.status() == Status::invalid_argument;
        if (!is_trial) failure = std::current_exception();
        if (is_trial && !failure) {
          const std::string trial = Text::of(" (with ", guess, " for each free extent)").str();
          failure =
              std::make_exception_ptr(Error(error.status(), error.what() + trial, error.what_in_fortran() + trial));
        }
        may_suit_a_call = assembly.needs_values() ||
                          (error.status() == Status::invalid_argument && has_free_extents(architecture, readings[0]));
        if (!is_free || error.status() != Status::invalid_argument) break;
      }
    }
  }
  if (is_fresh || !may_suit_a_call) std::rethrow_exception(failure);
}

/// The parameters come first, and the statistics after them, each by layer and then by slot.
void lay_out_weights(Architecture& architecture) {
  std::map<std::tuple<bool, std::size_t, std::ptrdiff_t>, Weight*> ordered;
  for (Weight& weight : architecture.weights) {
    const std::vector<Slot>& slots = find_layer_kind(architecture.layers[weight.layer].op_type)->slots;
    const auto slot = std::ranges::find(slots, weight.name, &Slot::name);
    weight.is_statistic = slot->role == Slot::statistic;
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
  const auto agree = [&](std::int64_t given, std::int64_t stated) {
    return given == stated || (stated == free_extent && (given > 0 || !axis));
  };
  return found && std::ranges::equal(*found, wanted, agree) ? found : std::nullopt;
}

}  // namespace

Architecture::Architecture(std::vector<Layer> description, DataType element_type, const StoredWeights& stored)
    : layers(std::move(description)), type(element_type) {
  if (is_index(type)) invalid("a network's dtype must be float32 or float64, but is ", type);
  if (layers.empty()) invalid("a network needs at least an input layer, but has no layers");
  if (layers.size() > max_layers)
    unsupported("a network can have at most ", max_layers, " layers, but has ", layers.size());
  if (stored.empty()) layers = wired(std::move(layers));
  check_layers(*this, stored);
  if (output_names.empty()) output_names.emplace_back(name_of_layer(layers.size() - 1));
  if (const std::size_t count = input_names.size() + output_names.size(); count > max_inputs_and_outputs)
    unsupported("a network can have at most ", max_inputs_and_outputs, " inputs and outputs, but has ", count);
  if (stored.empty()) check_wiring(*this);
  build_base(*this, stored.empty());
  if (stored.empty()) check_sources(*this);
  lay_out_weights(*this);
}

std::shared_ptr<const Specialization> Architecture::specialize(std::span<const ConstView> arrays,
                                                               Purpose purpose) const {
  std::exception_ptr failure;
  std::optional<std::size_t> misfit;
  for (const SampleAxes& axes : readings_of(*this)) {
    const bool is_whole = axes == SampleAxes(axes.size());
    Request request{.sample_axes = axes, .arrays = arrays, .purpose = purpose};
    for (std::size_t i = 0; i < arrays.size() && request.samples.size() == i; ++i) {
      if (const auto sample = declared_sample_in(arrays[i], declared[i], axes[i], is_whole))
        request.samples.push_back(*sample);
    }
    if (request.samples.size() < arrays.size()) {
      misfit = misfit.value_or(request.samples.size());
      continue;
    }
    Assembly assembly(*this, request);
    try {
      return assembly.build();
    } catch (const Error& error) {
      if (error.status() == Status::out_of_memory || assembly.is_full()) throw;
      // That the samples do not lie here says less than what an earlier reading found.
      if (!failure || is_whole) failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
  const std::size_t i = misfit.value_or(0);
  invalid("the input ", Quoted{input_names[i]}, " must have the shape ", declared[i],
          ", where -1 stands for any extent, but has the shape ", arrays[i].extents());
}

std::string_view Architecture::name_of_layer(std::size_t index) const {
  return required(read_text(layers[index].attributes, "name"), "name");
}

bool Architecture::is_frozen(const Weight& weight) const {
  return read_flag(layers[weight.layer].attributes, "frozen").value_or(false);
}

std::size_t Architecture::holder_of(std::size_t index) const {
  const auto holder = read_integer(layers[index].attributes, "weights_of");
  return holder ? static_cast<std::size_t>(*holder) : index;
}

std::vector<std::int64_t> sources_of(const std::vector<Layer>& layers, std::size_t index) {
  const Layer& layer = layers[index];
  if (layer.op_type == "Input" || layer.op_type == "Constant") return {};
  return read_integer_list(layer.attributes, "inputs").value_or(std::vector{static_cast<std::int64_t>(index) - 1});
}

std::vector<Origin> origins_of(const Architecture& architecture, std::size_t index) {
  const Layer& layer = architecture.layers[index];
  const LayerKind& kind = *find_layer_kind(layer.op_type);
  const std::vector<std::int64_t> sources = sources_of(architecture.layers, index);
  const std::size_t holder = architecture.holder_of(index);
  std::vector<Origin> origins;
  std::size_t taken = 0;
  for (const Slot& slot : kind.slots) {
    if (slot.role == Slot::own) continue;
    const bool is_held = layer.attributes.contains(slot.name) || find_array(architecture.weights, holder, slot.name) ||
                         find_array(architecture.constants, holder, slot.name);
    origins.push_back({slot.name, is_held || taken == sources.size() ? -1 : sources[taken++]});
  }
  for (; taken < sources.size(); ++taken) {
    if (!kind.has(LayerKind::variadic) || sources[taken] < 0)
      invalid(kind.name, " cannot take ", sources.size(), " inputs");
    origins.push_back({{}, sources[taken]});
  }
  return origins;
}

}  // namespace neurtran
