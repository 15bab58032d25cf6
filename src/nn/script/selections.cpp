// How many elements `x[mask]` has depends on the data, and no plan can have such a shape. But mostly the program only
// works on each selected row, and writes the results back through the same mask. So a *selection* holds all the rows,
// and remembers which of them count. If the program does anything else with one, the pass starts again without them.
//
// A reduction of a whole batch is put off in the same way, since mostly only a check such as `assert
// x.isfinite().all()` needs it.
#include <algorithm>
#include <array>
#include <utility>

#include "nn/script/interpreter.hpp"

namespace neurtran::script {
namespace {

constexpr std::string_view elementwise_names =
    " abs add addcmul atan atan2 clamp clamp_max clamp_min clone contiguous cos detach div dropout elu eq erf exp "
    "expm1 fill full_like ge gelu gt hardtanh le leaky_relu lerp log log10 log1p log_sigmoid lt maximum minimum mish "
    "mul ne neg ones_like pow reciprocal relu rsqrt rsub selu sigmoid sign silu sin softplus sqrt square sub tanh to "
    "true_divide zeros_like ";

/// The operators that work along the dimension that an argument names, with the place of that.
constexpr auto dimension_places = std::to_array<std::pair<std::string_view, std::size_t>>({
    {"cat", 1},
    {"chunk", 2},
    {"log_softmax", 1},
    {"mean", 1},
    {"select", 1},
    {"slice", 1},
    {"softmax", 1},
    {"split", 2},
    {"stack", 1},
    {"squeeze", 1},
    {"sum", 1},
    {"unsqueeze", 1},
});

Value mask_of(const Object& object) { return object.is<Tensor*>() ? object.tensor().root().selected_by : Value(); }

/// The mask in the indices `x[mask]`, if that depends on the data.
Value only_mask(const Tracer& tracer, const Objects& given) {
  if (given.size() < 2 || !given[0].is<Tensor*>() || !given[1].is<List*>() || given[1].list().items.size() != 1)
    return {};
  const Object& index = given[1].list().items[0];
  if (!index.is<Tensor*>() || index.tensor().type() != Type::boolean || mask_of(index) || mask_of(given[0])) return {};
  const Value mask = index.tensor().read().real;
  const bool fits = mask.rank() > 0 && mask.shape() == axes_of(given[0].tensor().shape(), 0, mask.rank());
  return fits && tracer.context().depends_on_data(mask) ? mask : Value();
}

/// Whether the operator treats each entry along the first axis on its own.
bool works_by_rows(std::string_view name, const Objects& given, const Objects& operands, std::size_t rank) {
  const auto is_selected = [&](const Object& one) { return mask_of(one) && one.tensor().shape().size() == rank; };
  if (name == "linear" || name == "layer_norm")
    return rank > 1 && given.size() > 1 && std::ranges::count_if(operands, is_selected) == 1 && is_selected(given[0]) &&
           (name == "linear" || given[1].list().items.size() < rank);
  const auto suits_any_rows = [&](const Object& one) {
    return !one.is<Tensor*>() || is_selected(one) || (!mask_of(one) && one.tensor().shape().size() < rank);
  };
  if (!std::ranges::all_of(operands, suits_any_rows)) return false;
  if (elementwise_names.find(Text::of(" ", name, " ").str()) != std::string_view::npos ||
      (name == "where" && given.size() == 3))
    return true;
  const auto* const found = std::ranges::find(dimension_places, name, &std::pair<std::string_view, std::size_t>::first);
  if (found == dimension_places.end() || found->second >= given.size()) return false;
  if (name == "slice" && given.size() == 4 && given[2].is<Number>() && given[2].number().value == 0 &&
      given[3].is<Number>() && given[3].number().value.least() >= static_cast<double>(max_elements))
    return true;
  const Object& dims = given[found->second];
  const auto axes = static_cast<double>(rank + (name == "stack" || name == "unsqueeze" ? 1 : 0));
  const auto is_later = [&](const Object& dim) {
    return dim.is<Number>() && dim.number().value != 0 && dim.number().value != -axes;
  };
  return dims.is<List*>() ? !dims.list().items.empty() && std::ranges::all_of(dims.list().items, is_later)
                          : is_later(dims);
}

}  // namespace

std::optional<Object> Interpreter::apply_to_selections(const Meaning& meaning, std::string_view name,
                                                       const Arguments& arguments) {
  const Objects& given = arguments.positional;
  const Value mask = name == "index" || name == "index_put" ? only_mask(tracer_, given) : Value();
  const auto beside = [&](const Data& x) { return with_unit_axes(mask, mask.rank(), x.rank() - mask.rank()); };
  if (mask && name == "index") {
    // The other rows hold ones, as after `Tracer::with_idle_rows`.
    const Data x = tracer_.data_of(given[0]);
    const Shape rows = join({product(mask.shape())}, axes_of(x.shape(), mask.rank()));
    Tensor* const selection =
        tracer_.tensor(chosen(beside(x), x, tracer_.data_of(whole(1), x.type)).map([&](Value part) {
          return ops::reshape(part, rows);
        }));
    selection->selected_by = mask;
    tracer_.has_selections = true;
    return selection;
  }
  const bool reduces_all =
      given.size() == 1 && arguments.named.empty() && is_one_of(name, {"all", "any", "max", "mean", "min", "sum"});
  if (reduces_all && given[0].is<Tensor*>() && has_rows(given[0].tensor().shape())) {
    tracer_.has_selections = true;
    return Unknown();
  }
  if (!tracer_.has_selections) return std::nullopt;
  if (mask && given.size() > 2 && mask_of(given[2]) == mask &&
      given[2].tensor().shape().size() + mask.rank() == given[0].tensor().shape().size() + 1) {
    const Data x = tracer_.data_of(given[0]);
    const Shape shape = join(mask.shape(), axes_of(given[2].tensor().shape(), 1));
    Object values =
        tracer_.tensor(tracer_.data_of(given[2], x.type).map([&](Value part) { return ops::reshape(part, shape); }));
    if (given.size() > 3 && is_true(given[3])) values = apply("add", {{given[0], values}});
    return tracer_.tensor(chosen(beside(x), values.tensor().read(), x));
  }
  Objects operands;
  for (const Object& one : given) {
    const std::span items = one.is<List*>() ? std::span<const Object>(one.list().items) : std::span(&one, 1);
    operands.insert(operands.end(), items.begin(), items.end());
  }
  for (const auto& entry : arguments.named) operands.push_back(entry.second);
  const auto first = std::ranges::find_if(operands, [](const Object& one) { return static_cast<bool>(mask_of(one)); });
  if (first == operands.end()) return std::nullopt;
  const std::size_t rank = first->tensor().shape().size();
  if ((name == "size" || name == "sym_size") && given.size() == 2)
    return tracer_.axis_of(given[1], rank) == 0 ? Object(Unknown()) : apply_to_tensors(meaning, name, arguments);
  const auto has_other_mask = [&](const Object& one) { return mask_of(one) && mask_of(one) != mask_of(*first); };
  if (name == "dim" || name == "dtype") return std::nullopt;
  if (std::ranges::any_of(operands, has_other_mask) || !works_by_rows(name, given, operands, rank)) throw NeedsPlaces();
  tracer_.selected_by = mask_of(*first);
  return std::nullopt;
}

}  // namespace neurtran::script
