#include "codegen/writer.hpp"

#include <algorithm>
#include <limits>
#include <tuple>
#include <utility>

#include "base/data_type.hpp"
#include "codegen/names.hpp"

namespace neurtran::codegen {

Writer::Writer(Language& in, Tables& tables, std::string name, std::int64_t lanes)
    : language(in), tables_(tables), routine_{.name = std::move(name), .lanes = lanes} {}

Tensor Writer::parameter(const std::string& name, DataType type, const Extents& shape, bool is_written) {
  routine_.parameters.push_back({name, held_type(type), checked_product(span_of(shape)), is_written});
  return Tensor::dense(std::make_shared<Storage>(Storage{held_type(type), name}), shape);
}

// A short array is taken again only at its own size, so that a compiler can keep it in registers.
Tensor Writer::array(DataType type, const Extents& shape) {
  constexpr std::int64_t most_short = 256;
  const std::int64_t size = std::max<std::int64_t>(1, checked_product(span_of(shape)));
  if (size * routine_.lanes > std::numeric_limits<std::int32_t>::max() / 8)
    unsupported("a sample has an array of ", size, " elements, which is too many for the stack");
  Local* best = nullptr;
  for (Local& local : arrays_) {
    const std::int64_t own = local.variable.size.value_or(0);
    const bool suits = local.holder.expired() && local.variable.type == held_type(type) &&
                       (own == size || std::min(own, size) > most_short);
    if (suits && (best == nullptr || std::abs(own - size) < std::abs(best->variable.size.value_or(0) - size)))
      best = &local;
  }
  if (best == nullptr) best = &arrays_.emplace_back(Local{{spell("a", arrays_.size() + 1), held_type(type), size}, {}});
  best->variable.size = std::max(size, best->variable.size.value_or(0));
  auto storage = std::make_shared<Storage>(Storage{held_type(type), best->variable.name});
  best->holder = storage;
  return Tensor::dense(std::move(storage), shape);
}

std::string Writer::name_of(Storage& storage) {
  if (!storage.values) return storage.name;
  if (storage.name.empty()) std::tie(storage.name, storage.start) = tables_.place_of(storage.values->view());
  return language.table(storage.name);
}

std::string Writer::read(const Tensor& scalar) {
  if (scalar.is_known() && is_real(scalar.type()))
    return language.real(only_number(scalar.view(), "a constant"), scalar.type());
  if (scalar.is_known()) {
    const Array value = Array::from(scalar.view(), DataType::int64);
    return language.integer(*static_cast<const std::int64_t*>(value.data()), scalar.type());
  }
  const std::string name = name_of(*scalar.storage);
  return language.element(name, scalar.offset + scalar.storage->start, has_lanes() && !scalar.storage->values);
}

void Writer::write(const Tensor& scalar, const std::string& value) {
  enter_lanes();
  add(language.statement(spell(read(scalar), " = ", value)));
}

std::string Writer::address(const Tensor& tensor) {
  const std::string name = name_of(*tensor.storage);
  return tensor.storage->values ? language.address(name, tensor.offset + tensor.storage->start, tensor.size()) : name;
}

std::string Writer::number(double value, DataType type) {
  return is_real(type) ? language.real(value, type) : language.integer(static_cast<std::int64_t>(value), type);
}

std::string Writer::scalar(const std::string& prefix, DataType type) {
  return scalars_.emplace(spell(prefix, ++used_[prefix]), type).first->first;
}

std::string Writer::let(DataType type, const std::string& value) {
  const std::string name = scalar(type == DataType::float32   ? "s"
                                  : type == DataType::float64 ? "d"
                                  : type == DataType::int64   ? "m"
                                                              : "k",
                                  held_type(type));
  enter_lanes();
  add(language.statement(spell(name, " = ", value)));
  return name;
}

Index Writer::index(const std::string& value) {
  return Index(let(DataType::int32, language.converted(value, DataType::int32)));
}

Index Writer::shared_index(const std::string& value) {
  const std::string name = scalar("j", DataType::int32);
  leave_lanes();
  add(language.statement(spell(name, " = ", value)));
  return Index(name);
}

void Writer::loop(const Index& count, const std::function<void(const Index&)>& body) {
  if (count == 0) return;
  if (count == 1) return body(0);
  const std::string variable = scalars_.emplace(spell("i", ++loops_), DataType::int32).first->first;
  open(language.loop(variable, count));
  body(Index(variable));
  close(language.end_of_loop());
  --loops_;
}

void Writer::when(const std::string& condition, const Body& body) {
  open(language.branch(condition));
  body();
  close(language.end_of_branch());
}

void Writer::exit_if(const std::string& condition) { add(language.exit_if(condition)); }

void Writer::apart(const Body& body) {
  enter_lanes();
  const bool was_apart = std::exchange(is_apart_, true);
  body();
  is_apart_ = was_apart;
}

// The axes along which all the tensors step as one become one loop.
void Writer::for_each(const Tensors& tensors, const std::function<void(const Tensors&)>& body) {
  const Extents& shape = tensors[0].shape;
  if (shape.empty()) return body(tensors);
  if (tensors[0].size() == 0) return;
  Tensors joined;
  for (const Tensor& tensor : tensors) {
    if (shape.size() < 2) break;
    Extents fewer(shape.begin() + 1, shape.end());
    fewer[0] *= shape[0];
    if (std::optional<Tensor> view = tensor.viewed_as(fewer)) joined.push_back(std::move(*view));
  }
  if (joined.size() == tensors.size()) return for_each(joined, body);
  loop(shape[0], [&](const Index& i) {
    Tensors parts;
    for (const Tensor& tensor : tensors) parts.push_back(tensor.at(i));
    for_each(parts, body);
  });
}

void Writer::copy(const Tensor& from, const Tensor& to) {
  for_each({to, from}, [&](const Tensors& at) {
    write(at[0], from.type() == to.type() ? read(at[1]) : language.converted(read(at[1]), to.type()));
  });
}

void Writer::fill(const Tensor& to, const std::string& value) {
  for_each({to}, [&](const Tensors& at) { write(at[0], value); });
}

Tensor Writer::reshaped(const Tensor& tensor, const Extents& shape) {
  if (std::optional<Tensor> view = tensor.viewed_as(shape)) return *view;
  if (tensor.is_known()) return Tensor::dense(Tensor::known(tensor.view()).storage, shape);
  const Tensor dense = array(tensor.type(), tensor.shape);
  copy(tensor, dense);
  return Tensor::dense(dense.storage, shape);
}

void Writer::heading(const std::string& text) {
  leave_lanes();
  used_.clear();
  if (!text.empty()) add(language.comment(text));
}

void Writer::invoke(const Routine& routine, const Tensors& arguments) {
  std::vector<std::string> list;
  for (const Tensor& argument : arguments) list.push_back(address(argument));
  add(language.invocation(routine.name, listed(list)));
}

void Writer::add(const std::string& line) {
  routine_.lines.push_back(std::string(2 * static_cast<std::size_t>(depth_), ' ') + line);
}

void Writer::open(const std::string& line) {
  leave_lanes();
  add(line);
  ++depth_;
}

void Writer::close(const std::string& line) {
  leave_lanes();
  --depth_;
  add(line);
}

void Writer::enter_lanes() {
  if (!has_lanes() || is_in_lanes_) return;
  open(language.loop(scalars_.emplace("lane", DataType::int32).first->first, routine_.lanes));
  is_in_lanes_ = true;
}

void Writer::leave_lanes() {
  if (!is_apart_ && std::exchange(is_in_lanes_, false)) close(language.end_of_loop());
}

Routine Writer::finish() {
  leave_lanes();
  std::string all;
  for (const std::string& line : routine_.lines) all += line + "\n";
  const std::set<std::string> words = words_of(all);
  for (const Local& local : arrays_) {
    if (words.contains(local.variable.name)) routine_.locals.push_back(local.variable);
  }
  for (const auto& [name, type] : scalars_) routine_.locals.push_back({name, type});
  return std::move(routine_);
}

std::int64_t stack_bytes(const Routine& routine) {
  std::int64_t bytes = 0;
  for (const Variable& local : routine.locals) bytes += local.size.value_or(0) * routine.lanes * size_of(local.type);
  return bytes;
}

}  // namespace neurtran::codegen
