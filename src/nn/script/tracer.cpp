#include "nn/script/tracer.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace neurtran::script {
namespace {

/// The type that holds the numbers of both.
Type common_type(Type a, Type b) {
  if (category_of(a) < category_of(b)) std::swap(a, b);
  if (is_complex(a)) return is_double(a) || is_double(b) ? Type::complex128 : Type::complex64;
  if (category_of(a) != category_of(b)) return a;
  return std::min(a, b) == Type::uint8 && std::max(a, b) == Type::int8 ? Type::int16 : std::max(a, b);
}

/// The int64 `x`, wrapped round into the range of a smaller type.
Value wrapped_to(Value x, Type type) {
  if (type == Type::int64) return x;
  if (type == Type::int32) return wrapped_to_int32(x);
  const double count = type == Type::int16 ? 0x1p16 : 0x1p8;
  const double lowest = type == Type::uint8 ? 0 : -count / 2;
  return edge_cells(x - lowest, count, Edge::periodic) + lowest;
}

Extent row_extent(const Shape& shape) {
  const auto found = std::ranges::find_if(shape, &Extent::has_rows);
  return found == shape.end() ? Extent() : *found;
}

/// For each value of the builder, whether any of `results` depends on it.
std::vector<bool> values_behind(const Values& results) {
  const Builder& builder = results[0].builder();
  std::vector<bool> is_needed(builder.value_count());
  for (const Value result : results) is_needed[result.id()] = true;
  for (std::size_t i = builder.nodes().size(); i-- > 0;) {
    const Node& node = builder.nodes()[i];
    if (std::ranges::none_of(node.outputs, [&](ValueId id) -> bool { return is_needed[id]; })) continue;
    for (const ValueId input : node.inputs) is_needed[input] = true;
  }
  return is_needed;
}

}  // namespace

void ProgramFacts::require_supported() const {
  constexpr std::size_t most_shown = 5;
  if (unsupported.empty()) return;
  Text list;
  for (const auto& [name, places] : unsupported) {
    list << (list.str().empty() ? "" : "; ") << Quoted{name} << " at ";
    for (std::size_t i = 0; i < std::min(places.size(), most_shown); ++i) list << (i == 0 ? "" : ", and ") << places[i];
    if (places.size() > most_shown) list << ", and at more places";
  }
  neurtran::unsupported("it has unsupported operators: ", list);
}

void Tracer::spend(std::size_t steps) {
  work_ += static_cast<std::int64_t>(std::min<std::size_t>(steps, max_work + 1));
  if (!is_exhausted()) return;
  if (!is_survey()) context().give_up();
  unsupported("a program can take at most ", max_work, " steps, with all the turns of its loops");
}

Object Tracer::list(Objects items, bool is_tuple) {
  spend(items.size() + 1);
  return &lists_.emplace_back(List{std::move(items), is_tuple});
}

Object Tracer::list_of(const Sizes& sizes) {
  Objects items;
  for (const Size size : sizes) items.push_back(whole(size));
  return list(std::move(items));
}

std::string_view Tracer::text(std::string words) {
  spend(words.size() / 8 + 1);
  return texts_.emplace_back(std::move(words));
}

Tensor* Tracer::tensor(const Data& data) {
  constexpr std::size_t cost = 4;
  spend(cost);
  Tensor& made = tensors_.emplace_back(data);
  made.strides = contiguous_strides(data.shape());
  made.selected_by = selected_by;
  if (const Extent rows = row_extent(data.shape()); rows.has_rows()) row_extents_[rows.factor] = rows;
  return &made;
}

Tensor* Tracer::view(Tensor& base, ViewRule rule, std::optional<Sizes> strides) {
  constexpr std::size_t cost = 8;
  spend(cost);
  Tensor& made = tensors_.emplace_back(base, std::move(rule));
  made.strides = std::move(strides);
  if (const Extent rows = row_extent(made.shape()); rows.has_rows()) row_extents_[rows.factor] = rows;
  return &made;
}

Data Tracer::unrecorded(const Data& now, const Data& before) const {
  if (!is_inexact(before.type)) return now;
  const auto one_part = [&](Value value, Value old) {
    value = ops::apply(Function::detach, value);
    if (!context().depends_on_data(old)) return value;
    const Value zero = old - ops::apply(Function::detach, old);
    return value + ops::apply(Function::keep, zero, ops::apply(Function::equal, zero, zero));
  };
  return {one_part(now.real, before.real),
          is_complex(now.type) ? one_part(now.imaginary(), before.imaginary()) : Value(), now.type};
}

Tensor* Tracer::detached(Tensor& base) {
  return view(base, {without_gradient, [this](const Data& before, const Data& now) { return unrecorded(now, before); }},
              base.strides);
}

std::optional<bool> Tracer::is_contiguous(const Tensor& tensor) const {
  if (!tensor.strides) return std::nullopt;
  const Sizes wanted = contiguous_strides(tensor.shape());
  for (std::size_t axis = 0; axis < wanted.size(); ++axis) {
    if (tensor.shape()[axis] != 1 && (*tensor.strides)[axis] != wanted[axis]) return false;
  }
  return true;
}

Tensor* Tracer::number_from(const Data& data) {
  Tensor* const made = tensor(without_gradient(data.map([](Value x) { return ops::reshape(x, {}); })));
  made->is_number = true;
  return made;
}

Object Tracer::operand(std::size_t slot, std::optional<Type> type, bool persists) {
  if (is_survey()) return Unknown{slot};
  if (slot >= context().inputs.size()) invalid("the layer has no operand number ", slot);
  Tensor*& made = operands_[slot];
  if (made != nullptr) return made;
  const ElementKind kind = context().element_kind_of(slot);
  const Type given = type.value_or(is_whole(kind)                ? Type::int64
                                   : kind == ElementKind::truths ? Type::boolean
                                                                 : conventions.file_type);
  const Data parts{given == Type::boolean ? context().need(slot) : ops::cast(context().need(slot), graph_type(given)),
                   {},
                   real_type(given)};
  made = tensor(is_complex(given) ? as_complex(parts) : parts);
  if (persists) persistent_[made] = {slot, made, made->read()};
  return made;
}

Data Tracer::data_of(const Object& object) {
  if (object.is<Number>()) return data_of(object, promoted({object}));
  const Data& data = object.tensor().read();
  if (!guard || !is_inexact(data.type) || !context().depends_on_data(data.real)) return data;
  // This keeps the NaNs of a branch that is not taken out of the derivatives.
  return data.map([&](Value x) { return ops::apply(Function::keep, x, ops::cast(guard, x.type())); });
}

Data Tracer::data_of(const Object& object, Type type) {
  if (!object.is<Number>()) return converted(data_of(object), type);
  const Number& number = object.number();
  const auto scalar = [&](Size value) { return scalar_of(context().builder(), value, graph_type(type)); };
  if (type == Type::boolean) return {scalar(1 - evaluate(Function::equal, number.value, 0)), {}, type};
  return {scalar(is_inexact(type) ? number.value : truncated(number.value)),
          is_complex(type) && number.imaginary != 0 ? scalar(number.imaginary) : Value(), type};
}

void Tracer::write(Tensor& tensor, const Data& data) {
  const Data before = tensor.read();
  Data after = converted(data, before.type).map([&](Value x) { return ops::broadcast_to(x, before.shape()); });
  if (before.type == Type::boolean) after.real = ops::cast(after.real, before.real.type());
  if (!has_gradients) after = unrecorded(after, before);
  tensor.write(guard ? chosen(guard, after, before) : after);
}

void Tracer::note_reading(Tensor& tensor, std::string_view reader) {
  const auto found = persistent_.find(&tensor.root());
  if (found == persistent_.end() || is_inexact(tensor.type())) return;
  // An export counts the batches of a normalisation with a sum, which it then writes back.
  if (reader == "add" && context().name_of_source(found->second.slot).ends_with("num_batches_tracked")) return;
  found->second.was_read = true;
}

Data Tracer::with_idle_rows(const Data& x) {
  if (!selected_by || category_of(x.type) != Category::real) return x;
  const Value mask = with_unit_axes(ops::reshape(selected_by, {x.shape()[0]}), 1, x.rank() - 1);
  return chosen(mask, x, data_of(whole(1), x.type));
}

// A network of the file's own type computes each tensor in the type that PyTorch does. One of the other type computes
// all in that.
DataType Tracer::graph_type(Type type) const {
  if (!is_inexact(type)) return DataType::int64;
  const DataType own = context().network_type();
  if (is_double(conventions.file_type) != (own == DataType::float64)) return own;
  return is_double(type) ? DataType::float64 : DataType::float32;
}

Data Tracer::converted(const Data& x, Type type) const {
  if (type == Type::boolean) {
    if (x.type == type) return x;
    return {x.imag ? ops::apply(Function::maximum, truth_of(x.real), truth_of(x.imag)) : truth_of(x.real), {}, type};
  }
  const Value real = ops::cast(x.real, graph_type(type));
  if (is_inexact(type)) return {real, is_complex(type) ? ops::cast(x.imag, real.type()) : Value(), type};
  return {x.type == Type::boolean || x.type == type ? real : wrapped_to(real, type), {}, type};
}

// Tensors with axes count most, then those without, and then numbers. A lesser one counts only if it is of a higher
// category.
Type Tracer::promoted(const Objects& operands) const {
  std::array<std::optional<Type>, 3> by_weight;
  // Among themselves, the numbers that depend on the data keep the precision of the file.
  const auto is_held_number = [](const Object& one) { return one.is<Tensor*>() && one.tensor().is_number; };
  const auto is_array = [](const Object& one) { return one.is<Tensor*>() && !one.tensor().is_number; };
  const Type usual = std::ranges::any_of(operands, is_held_number) && std::ranges::none_of(operands, is_array)
                         ? conventions.file_type
                         : conventions.default_type;
  for (const Object& operand : operands) {
    if (operand.is_none()) continue;
    const bool is_number = operand.is<Number>() || operand.tensor().is_number;
    const Category category =
        operand.is<Number>() ? operand.number().category : category_of(operand.tensor().read().type);
    const Type type = !is_number ? operand.tensor().read().type
                                 : std::array{Type::boolean, Type::int64, usual,
                                              complex_type(usual)}[static_cast<std::size_t>(category)];
    std::optional<Type>& found = by_weight[is_number ? 2 : operand.tensor().read().rank() == 0 ? 1 : 0];
    found = common_type(found.value_or(type), type);
  }
  std::optional<Type> result;
  for (const std::optional<Type> type : by_weight) {
    if (!type || (result && category_of(*type) <= category_of(*result))) continue;
    result = result && is_inexact(*result) ? complex_type(*result) : *type;
  }
  return result.value_or(conventions.default_type);
}

Number Tracer::number_of(const Object& object) const {
  if (!object.is<Tensor*>()) return object.number();
  const Data& data = object.tensor().read();
  if (product(data.shape()) != 1) invalid("it needs one number, but got a tensor of the shape ", data.shape());
  return {context().sizes_in(data.real)[0], category_of(real_type(data.type))};
}

Sizes Tracer::sizes_of(const Object& list) const {
  if (!list.is<List*>()) return {number_of(list).value};
  Sizes sizes;
  for (const Object& item : list.list().items) sizes.push_back(number_of(item).value);
  return sizes;
}

Sizes Tracer::sizes_of(const Shape& shape) const {
  Sizes sizes;
  for (const Extent extent : shape) sizes.push_back(context().size_of(extent));
  return sizes;
}

Shape Tracer::shape_of(const Object& list) const {
  const Sizes sizes = sizes_of(list);
  if (sizes.size() > max_rank)
    unsupported("an array can have at most ", max_rank, " axes, but this one has ", sizes.size());
  Shape shape;
  for (const Size size : sizes) {
    if (size.most() < 0) invalid("an extent cannot be ", text_of(size));
    const Extent extent = context().extent_of(size);
    const auto last = row_extents_.find(extent.factor);
    shape.push_back(last != row_extents_.end() && is_as_long(last->second, extent) ? last->second : extent);
  }
  static_cast<void>(product(shape));
  return shape;
}

// Half precision is only a way to store, so a program computes in float32 instead.
Type Tracer::type_of(const Object& dtype) const {
  const std::int64_t number = number_of(dtype).value.fixed();
  if (!Range{0, static_cast<int>(Type::boolean) + 1}.contains(number) && number != static_cast<int>(Type::bfloat16))
    unsupported("it uses PyTorch's element type number ", number);
  const auto type = static_cast<Type>(number);
  return type == Type::float16 || type == Type::bfloat16 ? Type::float32
         : type == Type::complex32                       ? Type::complex64
                                                         : type;
}

std::size_t Tracer::axis_of(const Object& dim, std::size_t rank) const {
  const std::int64_t axis = number_of(dim).value.fixed();
  const auto count = static_cast<std::int64_t>(std::max<std::size_t>(rank, 1));
  if (!Range{-count, count}.contains(axis)) invalid("a tensor with ", rank, " axes has no dimension ", axis);
  return static_cast<std::size_t>(axis < 0 ? axis + count : axis);
}

Sizes Tracer::contiguous_strides(const Shape& shape) const {
  Sizes strides(shape.size(), 1);
  for (std::size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * context().size_of(shape[axis]);
  return strides;
}

bool Tracer::follows_data(Tensor& tensor) const {
  const auto found = persistent_.find(&tensor);
  return found == persistent_.end() || context().place_of_statistic(found->second.slot).has_value();
}

void Tracer::finish(const Values& results) {
  std::vector<bool> is_needed;
  for (const auto& [key, one] : persistent_) {
    const Data now = one.tensor->read();
    if (now == one.first) continue;
    const Value given = context().inputs[one.slot];
    if (is_sampling() && context().is_statistic(one.slot)) continue;
    if (is_training() && context().is_statistic(one.slot)) {
      if (const std::optional<std::size_t> place = context().place_of_statistic(one.slot))
        context().training().statistics[*place] = ops::cast(as_pairs(now).real, given.type());
      continue;
    }
    if (is_needed.empty()) is_needed = values_behind(results);
    if (!one.was_read && !is_needed[given.id()]) continue;
    if (context().name_of_source(one.slot).ends_with("num_batches_tracked"))
      unsupported("it reads a counter that it also changes, as a batch normalisation with momentum=None does");
    unsupported("it changes its own array ", Quoted{context().name_of_source(one.slot)},
                ", so each call would depend on the one before. Save the model in evaluation mode, and make any state "
                "an input and an output");
  }
}

Data as_complex(const Data& pairs) {
  if (pairs.rank() == 0 || !may_be_equal(pairs.shape().back(), Extent(2)))
    invalid("complex numbers need a last axis of 2, but there is the shape ", pairs.shape());
  const std::size_t last = pairs.rank() - 1;
  const auto part = [&](int which) {
    return ops::reshape(part_of(pairs.real, last, which, which + 1), axes_of(pairs.shape(), 0, last));
  };
  return {part(0), part(1), complex_type(pairs.type)};
}

Data without_gradient(const Data& x) {
  if (!is_inexact(x.type)) return x;
  return x.map([](Value part) {
    const bool is_one_number = made_by<ops::Constant>(ops::repetition_of(part).source) != nullptr;
    return is_one_number ? part : ops::apply(Function::detach, part);
  });
}

Data as_pairs(const Data& x) {
  return is_complex(x.type) ? Data{stacked({x.real, x.imaginary()}, x.rank()), {}, real_type(x.type)} : x;
}

Data chosen(Value condition, const Data& a, const Data& b) {
  return {ops::select(condition, a.real, ops::cast(b.real, a.real.type())),
          a.imag || b.imag ? ops::select(condition, a.imaginary(), b.imaginary()) : Value(), a.type};
}

}  // namespace neurtran::script
