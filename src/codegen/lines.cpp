// The operators that work along one axis.
#include "codegen/lowering.hpp"

#include <limits>

#include "base/data_type.hpp"

namespace neurtran::codegen {
namespace {

void for_each_line(Writer& writer, const Tensor& from, const Tensor& to, std::size_t axis,
                   const std::function<void(const Tensor& x, const Tensor& y)>& body) {
  const Tensor x = around(writer, from, axis, axis + 1);
  const Tensor y = around(writer, to, axis, axis + 1);
  writer.loop(x.shape[0], [&](const Index& i) {
    writer.loop(x.shape[2], [&](const Index& j) { body(x.at(j, 2).at(i), y.at(j, 2).at(i)); });
  });
}

}  // namespace

void lower(const ops::Sum& op, const Tensors& in, const Tensors& out, Context& context) {
  Writer& writer = context.writer;
  const Tensor x = around(writer, in[0], op.first, op.last);
  const Tensor y = writer.reshaped(out[0], {x.shape[0], x.shape[2]});
  const DataType type = sum_type(x.type(), x.shape[1]);
  const Tensor totals = writer.array(type, {x.shape[2]});
  writer.loop(x.shape[0], [&](const Index& i) {
    writer.fill(totals, writer.number(0, type));
    writer.for_each({totals.repeated(0, x.shape[1]), x.at(i)}, [&](const Tensors& at) {
      const std::string term = writer.read(at[1]);
      writer.write(at[0],
                   spell(writer.read(at[0]), " + ", type == x.type() ? term : writer.language.converted(term, type)));
    });
    writer.copy(totals, y.at(i));
  });
}

// The peak is finite, so that no infinity is taken from another. A line of -infinity alone gives NaNs.
void lower(const ops::Softmax& op, const Tensors& in, const Tensors& out, Context& context) {
  Writer& writer = context.writer;
  const Language& language = writer.language;
  const DataType type = out[0].type();
  const DataType wide = sum_type(type, in[0].shape[op.axis]);
  const Tensor peak = writer.array(type, {});
  const Tensor total = writer.array(wide, {});
  const double lowest =
      type == DataType::float32 ? std::numeric_limits<float>::lowest() : std::numeric_limits<double>::lowest();
  for_each_line(writer, in[0], out[0], op.axis, [&](const Tensor& x, const Tensor& y) {
    writer.write(peak, writer.number(lowest, type));
    writer.write(total, writer.number(0, wide));
    writer.for_each({x}, [&](const Tensors& at) {
      writer.write(peak, language.select(spell(writer.read(at[0]), " > ", writer.read(peak)), writer.read(at[0]),
                                         writer.read(peak)));
    });
    writer.for_each({y, x}, [&](const Tensors& at) {
      // Half the gap cannot overflow, though a mask holds the lowest number.
      const std::string half = writer.let(type, spell(writer.read(at[1]), " / 2 - ", writer.read(peak), " / 2"));
      const std::string is_far = spell(half, " < ", writer.number(lowest / 2, type));
      const std::string gap = writer.let(
          type,
          spell("2 * ", language.select(is_far, writer.number(-std::numeric_limits<double>::infinity(), type), half)));
      const std::string weight = writer.let(type, language.call("exp", type, gap));
      writer.write(at[0], op.logarithm ? gap : weight);
      writer.write(total, spell(writer.read(total), " + ", wide == type ? weight : language.converted(weight, wide)));
    });
    const std::string sum = writer.let(type, language.converted(writer.read(total), type));
    const std::string valid = writer.let(
        type, language.select(spell(sum, " > 0"), sum, writer.number(std::numeric_limits<double>::quiet_NaN(), type)));
    writer.write(peak, op.logarithm ? language.call("log", type, valid) : valid);
    writer.for_each({y}, [&](const Tensors& at) {
      writer.write(at[0], spell(writer.read(at[0]), op.logarithm ? " - " : " / ", writer.read(peak)));
    });
  });
}

// Each entry is the first of those that are left, so the time is the length times their number.
void lower(const ops::ArgSort& op, const Tensors& in, const Tensors& out, Context& context) {
  Writer& writer = context.writer;
  const Language& language = writer.language;
  const Functions functions(writer, in[0].type());
  const Tensor is_taken = writer.array(DataType::int32, {in[0].shape[op.axis]});
  const Tensor best = writer.array(DataType::int32, {});
  const Tensor leading = writer.array(in[0].type(), {});
  for_each_line(writer, in[0], out[0], op.axis, [&](const Tensor& x, const Tensor& y) {
    writer.fill(is_taken, writer.number(0, DataType::int32));
    writer.for_each({y}, [&](const Tensors& entry) {
      writer.write(best, writer.number(-1, DataType::int32));
      writer.write(leading, writer.number(0, x.type()));
      writer.loop(x.shape[0], [&](const Index& i) {
        const std::string value = writer.let(x.type(), writer.read(x.at(i)));
        const std::string beats = op.is_descending ? functions.precedes(writer.read(leading), value)
                                                   : functions.precedes(value, writer.read(leading));
        const std::string leads =
            language.logic(Language::Logic::both, spell(writer.read(is_taken.at(i)), " == 0"),
                           language.logic(Language::Logic::either, spell(writer.read(best), " < 0"), beats));
        const std::string place = writer.let(DataType::int32, language.select(leads, i.text(), writer.read(best)));
        writer.write(leading, language.select(spell(place, " == ", i.text()), value, writer.read(leading)));
        writer.write(best, place);
      });
      writer.write(is_taken.at(writer.index(writer.read(best))), writer.number(1, DataType::int32));
      writer.copy(best, entry[0]);
    });
  });
}

}  // namespace neurtran::codegen
