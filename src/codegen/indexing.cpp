// The operators that take elements by their positions, and put them back.
#include "codegen/lowering.hpp"

namespace neurtran::codegen {
namespace {

using Logic = Language::Logic;

/// The position that an index names. One outside the axis is a fault, and names the first.
Index position_of(const Tensor& index, std::int64_t least, std::int64_t extent, Context& context) {
  Writer& writer = context.writer;
  const Language& language = writer.language;
  const auto number = [&](std::int64_t value) { return language.integer(value, DataType::int64); };
  const std::string given = writer.let(DataType::int64, writer.read(index));
  const std::string is_inside =
      language.logic(Logic::both, spell(given, " >= ", number(least)), spell(given, " < ", number(extent)));
  context.require(is_inside);
  const std::string inside = writer.let(DataType::int64, language.select(is_inside, given, number(0)));
  return writer.index(least < 0 ? language.select(spell(inside, " < 0"), spell(inside, " + ", extent), inside)
                                : inside);
}

/// Runs `body` on each element of the gathered array, and on the element of the whole one that it stands for.
void for_each_entry(const Tensors& wholes, const Tensor& entries, const Tensor& indices, std::size_t axis,
                    bool is_batched, Context& context,
                    const std::function<void(const Tensors& wholes, const Tensor& entry)>& body) {
  Writer& writer = context.writer;
  const Extents& shape = wholes[0].shape;
  if (shape[axis] == 0 && entries.size() > 0) invalid("its indices name positions on an empty axis");
  const std::size_t end = is_batched ? indices.shape.size() : axis + 1;
  const std::int64_t outer = checked_product(span_of(shape).first(axis));
  const std::int64_t count = is_batched ? indices.shape[axis] : indices.size();
  const std::int64_t middle = checked_product(span_of(shape).subspan(axis + 1, end - axis - 1));
  const std::int64_t inner = checked_product(span_of(shape).subspan(end));
  const Tensor places = is_batched ? writer.reshaped(indices, {outer, count, middle})
                                   : writer.reshaped(indices, {count, 1}).repeated(0, outer);
  const Tensor lined = writer.reshaped(entries, {outer, count, middle, inner});
  Tensors arrays;
  for (const Tensor& whole : wholes) arrays.push_back(writer.reshaped(whole, {outer, shape[axis], middle, inner}));
  writer.loop(outer, [&](const Index& i) {
    writer.loop(count, [&](const Index& j) {
      writer.loop(middle, [&](const Index& k) {
        writer.apart([&] {
          const Index position = position_of(places.at(i).at(j).at(k), -shape[axis], shape[axis], context);
          writer.loop(inner, [&](const Index& element) {
            Tensors at;
            for (const Tensor& array : arrays) at.push_back(array.at(i).at(position).at(k).at(element));
            body(at, lined.at(i).at(j).at(k).at(element));
          });
        });
      });
    });
  });
}

}  // namespace

void lower(const ops::Concatenate& op, const Tensors& in, const Tensors& out, Context& context) {
  Writer& writer = context.writer;
  std::int64_t done = 0;
  const auto fill_until = [&](std::int64_t end) {
    writer.fill(out[0].slice(op.axis, done, end - done), writer.number(0, out[0].type()));
  };
  for (std::size_t i = 0; i < in.size(); ++i) {
    const Range place = op.places[i].fixed();
    fill_until(place.begin);
    writer.copy(in[i], out[0].slice(op.axis, place.begin, place.size()));
    done = place.end;
  }
  fill_until(out[0].shape[op.axis]);
}

void lower(const ops::Gather& op, const Tensors& in, const Tensors& out, Context& context) {
  for_each_entry({in[0]}, out[0], in[1], op.axis, op.is_batched, context,
                 [&](const Tensors& wholes, const Tensor& entry) { context.writer.copy(wholes[0], entry); });
}

void lower(const ops::Scatter& op, const Tensors& in, const Tensors& out, Context& context) {
  Writer& writer = context.writer;
  Functions functions(writer, out[0].type());
  const bool takes_max = dynamic_cast<const ops::ScatterMax*>(&op) != nullptr;
  Tensors arrays = out;
  if (takes_max) arrays.push_back(writer.array(DataType::int32, out[0].shape));  // Whether a position has an entry yet.
  for (const Tensor& array : arrays) writer.fill(array, writer.number(0, array.type()));
  for_each_entry(arrays, in[0], in[1], op.axis, op.is_batched, context, [&](const Tensors& at, const Tensor& entry) {
    const std::string joined =
        functions.apply(takes_max ? Function::maximum : Function::add, {writer.read(at[0])}, functions.load(entry));
    if (!takes_max) return writer.write(at[0], joined);
    writer.write(at[0], writer.language.select(spell(writer.read(at[1]), " == 0"), writer.read(entry),
                                               writer.let(out[0].type(), joined)));
    writer.write(at[1], writer.number(1, DataType::int32));
  });
}

// Of several elements with one position, the last stays. The position -1 is that of a window with no cell.
void lower(const ops::Unpool& op, const Tensors& in, const Tensors& out, Context& context) {
  Writer& writer = context.writer;
  const std::int64_t count = in[1].size();
  const Tensor places = writer.reshaped(in[1], {count});
  const Tensor pooled = writer.reshaped(op.fetches ? out[0] : in[0], {count});
  const Tensor whole = op.fetches ? writer.array(in[0].type(), in[0].shape) : out[0];
  const Tensor unpooled = writer.reshaped(whole, {whole.size()});
  const std::string zero = writer.number(0, whole.type());
  if (op.fetches) writer.copy(in[0], whole);
  writer.fill(out[0], zero);
  writer.loop(count, [&](const Index& step) {
    const Index i = op.fetches ? step * -1 + (count - 1) : step;
    writer.apart([&] {
      writer.when(writer.language.logic(Logic::negation, spell(writer.read(places.at(i)), " == -1")), [&] {
        const Tensor cell = unpooled.at(position_of(places.at(i), 0, whole.size(), context));
        if (op.fetches) writer.copy(cell, pooled.at(i));
        writer.write(cell, op.fetches ? zero : writer.read(pooled.at(i)));
      });
    });
  });
}

}  // namespace neurtran::codegen
