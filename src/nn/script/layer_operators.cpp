// The ways from the definitions of ATen's operators to our own layers and kernels.
#include <algorithm>
#include <array>
#include <utility>

#include "nn/layers/attention.hpp"
#include "nn/layers/batch_statistics.hpp"
#include "nn/layers/fourier.hpp"
#include "nn/layers/layer_kind.hpp"
#include "nn/script/operators.hpp"

namespace neurtran::script {
namespace {

using LayerValues = std::vector<LayerContext::Typed>;

Attribute attribute_from(const Tracer& tracer, const Object& object) {
  if (object.is<std::string_view>()) return std::string(object.text());
  if (!object.is<List*>()) {
    const Number number = tracer.number_of(object);
    return number.category == Category::real ? Attribute(number.value.number()) : Attribute(number.value.fixed());
  }
  std::vector<std::int64_t> numbers;
  for (const Size size : tracer.sizes_of(object)) numbers.push_back(size.fixed());
  return numbers;
}

ElementKind kind_for(Type type) {
  return type == Type::boolean ? ElementKind::truths : is_inexact(type) ? ElementKind::reals : ElementKind::int64;
}

/// An operand that keeps its own type. A list of numbers becomes a vector.
LayerContext::Typed setting_from(Tracer& tracer, const Object& object) {
  if (!object.is<List*>()) {
    const Data data = tracer.data_of(object);
    return {data.real, kind_for(data.type)};
  }
  const bool has_reals = std::ranges::any_of(object.list().items, [](const Object& one) {
    return one.is<Number>() && one.number().category == Category::real;
  });
  return {tracer.context().list(tracer.sizes_of(object), has_reals ? DataType::float64 : DataType::int64),
          has_reals ? ElementKind::reals : ElementKind::int64};
}

/// `our_layer(name, operands, attributes)` gives the first result of a layer, and `our_results` a list of all.
/// `our_linear` serves a layer that is linear in all its data together, and so also takes complex numbers.
Object layer_results(const Call& call) {
  Tracer& tracer = call.tracer;
  Layer layer{std::string(call[0].text())};
  if (call.has(2)) {
    for (const Dictionary::Entry& entry : call[2].dictionary().entries)
      layer.set(std::string(entry.key.text()), attribute_from(tracer, entry.value));
  }
  const LayerKind& kind = *find_layer_kind(layer.op_type);
  const Objects& given = call.items(1);
  const auto is_setting = [&](std::size_t slot) {
    return slot < kind.slots.size() && kind.slots[slot].role == Slot::setting;
  };
  Objects promoting;
  for (std::size_t slot = 0; slot < given.size(); ++slot) {
    if (!is_setting(slot)) promoting.push_back(given[slot]);
  }
  const Type type = tracer.promoted(promoting);
  if (is_complex(type) && call.name != "our_linear") unsupported("it takes no complex numbers");
  LayerValues reals(given.size());
  LayerValues imaginaries(given.size());
  for (std::size_t slot = 0; slot < given.size(); ++slot) {
    if (given[slot].is_none()) continue;
    if (is_setting(slot)) {
      imaginaries[slot] = reals[slot] = setting_from(tracer, given[slot]);
      continue;
    }
    const Data data = tracer.data_of(given[slot], type);
    reals[slot] = {data.real, kind_for(type)};
    if (is_complex(type)) imaginaries[slot] = {data.imaginary()};
  }
  const LayerValues found = tracer.context().apply(layer, reals);
  if (is_complex(type)) return call.give({found[0].value, tracer.context().apply(layer, imaginaries)[0].value, type});
  Objects results;
  for (const auto& [value, element_kind] : std::span(found).first(call.name == "our_results" ? found.size() : 1)) {
    const bool is_like_input =
        results.empty() && kind_for(type) == element_kind && !kind.has(LayerKind::passes_no_gradient);
    const Type own = element_kind == ElementKind::truths        ? Type::boolean
                     : is_whole(element_kind) && !is_like_input ? Type::int64
                                                                : type;
    results.push_back(call.give(tracer.converted({value, {}, is_whole(element_kind) ? Type::int64 : own}, own)));
  }
  return call.name == "our_results" ? tracer.list(std::move(results)) : results[0];
}

/// The queries, keys and values have the same leading axes.
Object fused_attention(const Call& call) {
  const Type type = call.tracer.promoted({call[0], call[1], call[2]});
  if (category_of(type) != Category::real) unsupported("it takes only real numbers");
  const auto at = [&](std::size_t place) {
    return call.has(place) ? call.tracer.data_of(call[place], type).real : Value();
  };
  const Attention attention{at(0), at(1), at(2), at(3), call.flag(4)};
  for (const Value x : {attention.queries, attention.keys, attention.values}) {
    if (x.rank() < 2 || x.rank() != attention.queries.rank()) invalid("it cannot attend with the shape ", x.shape());
    require_no_rows(product(x.shape(), x.rank() - 2));
  }
  if (!may_be_equal(attention.queries.shape().back(), attention.keys.shape().back()) ||
      !may_be_equal(transposed(attention.keys).shape().back(), transposed(attention.values).shape().back()))
    invalid("the shapes ", attention.queries.shape(), ", ", attention.keys.shape(), " and ", attention.values.shape(),
            " do not fit");
  const bool is_exported = call.tracer.context().purpose() == Purpose::exporting;
  return call.give({is_exported ? attention.defined() : attention.fused(), {}, type});
}

/// A batch normalisation in training, which also updates its running statistics.
Object batch_norm_in_training(const Call& call) {
  const Type type = call.tracer.promoted({call[0], call[1]});
  Values operands;
  for (std::size_t place = 0; place < 5; ++place) operands.push_back(call.tracer.data_of(call[place], type).real);
  const BatchNormalized found = normalized_by_batch(call.tracer.context(), operands, axis_of(operands[0], 1),
                                                    {1 - call.size(5).number(), call.size(6).number(), false});
  call.tracer.write(call.tensor(3), without_gradient({found.running_mean, {}, type}));
  call.tracer.write(call.tensor(4), without_gradient({found.running_variance, {}, type}));
  return call.give({found.y, {}, type});
}

Object transformed(const Call& call) {
  const Type given = call.tensor().type();
  const Data x = call.tracer.data_of(call[0], is_inexact(given) ? given : call.tracer.conventions.default_type);
  const std::size_t axis = axis_of(x.real, call.size(1).fixed());
  require_no_rows(x.shape()[axis]);
  if (call.name == "our_irfft")
    return call.give({inverse_real_fourier_transform({x.real, x.imag}, axis, call.size(2)), {}, real_type(x.type)});
  if (call.name == "our_rfft" && is_complex(x.type)) invalid("it needs real numbers");
  const Complex y = call.name == "our_rfft" ? real_fourier_transform(x.real, axis)
                                            : fourier_transform({x.real, x.imag}, axis, call.flag(2));
  return call.give({y.real, y.imag, complex_type(x.type)});
}

constexpr auto layer_table = std::to_array<Native>({
    {"our_layer our_linear our_results", "name operands attributes", layer_results},
    {"our_attention", "query key value mask is_causal", fused_attention},
    {"our_batch_norm", "input weight bias running_mean running_var momentum eps", batch_norm_in_training,
     Native::sums_batch},
    {"our_follows_data", "statistic", [](const Call& c) { return truth(c.tracer.follows_data(c.tensor())); }},
    {"our_fft our_rfft our_irfft", "self dim option", transformed},
});

}  // namespace

Natives layer_operators() { return layer_table; }

}  // namespace neurtran::script
