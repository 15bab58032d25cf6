#include <algorithm>

#include "base/data_type.hpp"
#include "codegen/lowering.hpp"

namespace neurtran::codegen {
namespace {

using Logic = Language::Logic;

/// It sees its arrays as (outer, spatial..., inner).
class PoolWriter {
 public:
  PoolWriter(const ops::Pool& op, Writer& writer)
      : op_(op), placement_(op.rule.placement), writer_(writer), language_(writer.language) {}

  void write(const Tensors& given, const Tensors& wanted) {
    const bool is_max = op_.rule.mode == PoolMode::max;
    Tensors in = given;
    if (op_.pass == PoolPass::forward && in.size() == 2) {
      for (std::size_t axis = 0; axis < in[0].shape.size(); ++axis) {
        if (in[1].shape[axis] == 1) in[1] = in[1].at(0, axis).repeated(axis, in[0].shape[axis]);
      }
    }
    Tensors out = wanted;
    for (Tensors* const side : {&in, &out}) {
      for (Tensor& tensor : *side) tensor = lined(tensor);
    }
    type_ = out[0].type();
    inner_ = out[0].shape.back();
    if (op_.pass == PoolPass::backward) writer_.fill(out[0], writer_.number(0, type_));
    writer_.loop(out[0].shape[0], [&](const Index& outer) {
      Tensors from;
      Tensors to;
      for (const Tensor& tensor : in) from.push_back(tensor.at(outer));
      for (const Tensor& tensor : out) to.push_back(tensor.at(outer));
      for_each_window(writer_, placement_, [&](const Indices& window) {
        if (op_.pass == PoolPass::backward) return spread(from, to[0], window);
        if (op_.pass == PoolPass::pick) return pick(from, to[0].at(window), window);
        is_max ? take_maximum(from, to, outer, window) : add_up(from, to[0].at(window), window);
      });
    });
  }

 private:
  Tensor lined(const Tensor& tensor) {
    const std::span extents = span_of(tensor.shape);
    Extents shape{checked_product(extents.first(op_.first_axis))};
    for (const std::int64_t extent : extents.subspan(op_.first_axis, placement_.size())) shape.push_back(extent);
    shape.push_back(checked_product(extents.subspan(op_.first_axis + placement_.size())));
    return writer_.reshaped(tensor, shape);
  }

  /// What the sum of a window is divided by.
  std::string divisor(const Indices& window, DataType type) {
    std::string text;
    double alike = 1;
    for (std::size_t axis = 0; axis < placement_.size(); ++axis) {
      std::vector<double> each;
      while (std::ssize(each) < placement_[axis].output)
        each.push_back(static_cast<double>(op_.rule.divisor(placement_[axis], std::ssize(each))));
      if (std::ranges::count(each, each[0]) == std::ssize(each)) {
        alike *= each[0];
      } else {
        text +=
            " * " +
            writer_.read(Tensor::known(Array::from({each.data(), {std::ssize(each)}}, type).view()).at(window[axis]));
      }
    }
    return spell("(", writer_.number(alike, type), text, ")");
  }

  /// Runs `body` on the elements of `sources` at each cell of the window, with those of `others`.
  void for_each_cell(const Tensors& sources, const Tensors& others, const Indices& window,
                     const std::function<void(const Tensors& at, const Indices& cell, const Index& tap)>& body) {
    for_each_tap(writer_, placement_, window, [&](const Indices& cell, const Index& tap) {
      Tensors all = others;
      for (const Tensor& source : sources) all.push_back(source.at(cell));
      writer_.for_each(all, [&](const Tensors& at) { body(at, cell, tap); });
    });
  }

  std::string is_at(const Tensor& place, const Index& tap) { return spell(writer_.read(place), " == ", tap.text()); }

  void spread(const Tensors& from, const Tensor& to, const Indices& window) {
    Tensors sources;
    for (const Tensor& tensor : from) sources.push_back(tensor.at(window));
    for_each_cell({to}, sources, window, [&](const Tensors& at, const Indices& /*cell*/, const Index& tap) {
      const std::string value = writer_.read(at[0]);
      const std::string term = op_.rule.mode == PoolMode::max
                                   ? language_.select(is_at(at[1], tap), value, writer_.number(0, type_))
                                   : spell(value, " / ", divisor(window, type_));
      writer_.write(at.back(), spell(writer_.read(at.back()), " + ", term));
    });
  }

  void pick(const Tensors& from, const Tensor& to, const Indices& window) {
    writer_.fill(to, writer_.number(0, type_));
    for_each_cell({from[0]}, {to, from[1].at(window)}, window,
                  [&](const Tensors& at, const Indices& /*cell*/, const Index& tap) {
                    writer_.write(at[0], language_.select(is_at(at[1], tap), writer_.read(at[2]), writer_.read(at[0])));
                  });
  }

  /// The position of a cell's first inner element in the whole array.
  [[nodiscard]] Index position_of(const Index& outer, const Indices& cell) const {
    Index position = outer;
    for (std::size_t i = 0; i < cell.size(); ++i) {
      const std::size_t axis = op_.rule.column_major ? cell.size() - 1 - i : i;
      position = position * placement_[axis].input + cell[axis];
    }
    return position * inner_;
  }

  // The first maximum wins, or the last NaN. The place stays -1 in a window with no weight.
  void take_maximum(const Tensors& from, const Tensors& to, const Index& outer, const Indices& window) {
    const Functions functions(writer_, type_);
    const Tensor places = to[1].at(window);
    writer_.fill(to[0].at(window), writer_.number(from.size() == 2 ? op_.fill : 0, type_));
    writer_.fill(places, writer_.number(-1, places.type()));
    for_each_tap(writer_, placement_, window, [&](const Indices& cell, const Index& tap) {
      writer_.loop(inner_, [&](const Index& i) {
        const Tensor best = to[0].at(window).at(i);
        const std::string place = writer_.read(places.at(i));
        const std::string has_weight = from.size() == 2 ? spell(writer_.read(from[1].at(cell).at(i)), " > 0") : "";
        const std::string given = writer_.read(from[0].at(cell).at(i));
        const std::string zero = writer_.number(0, type_);
        const std::string value =
            writer_.let(type_, from.size() == 2 ? language_.select(has_weight, given, zero) : given);
        const std::string before = writer_.let(type_, language_.select(spell(place, " < 0"), zero, writer_.read(best)));
        std::string wins = language_.logic(Logic::either, spell(value, " > ", before), functions.is_nan(value));
        wins = language_.logic(Logic::either, spell(place, " < 0"), wins);
        if (from.size() == 2) wins = language_.logic(Logic::both, has_weight, wins);
        const Index own = op_.gives_positions ? position_of(outer, cell) + i : tap;
        writer_.write(best, language_.select(wins, value, writer_.read(best)));
        writer_.write(places.at(i), language_.select(wins, language_.converted(own.text(), places.type()), place));
      });
    });
  }

  void add_up(const Tensors& from, const Tensor& to, const Indices& window) {
    const double power = op_.rule.power;
    const bool has_weights = from.size() == 2;
    const DataType type = power != 0 || from.back().type() == DataType::float64
                              ? DataType::float64
                              : sum_type(type_, tap_count(placement_));
    Functions functions(writer_, type);
    const auto widened = [&](const Tensor& element) {
      return element.type() == type ? writer_.read(element) : language_.converted(writer_.read(element), type);
    };
    const auto raised = [&](const std::string& value, double to_power) {
      return power == 0 ? value
                        : writer_.let(type, functions.apply(Function::power, {writer_.let(type, value)},
                                                            {writer_.number(to_power, type), to_power}));
    };
    const std::string zero = writer_.number(0, type);
    Tensors totals{writer_.array(type, {inner_})};
    if (has_weights) totals.push_back(writer_.array(type, {inner_}));
    for (const Tensor& total : totals) writer_.fill(total, zero);
    for_each_cell(from, totals, window, [&](const Tensors& at, const Indices& /*cell*/, const Index& /*tap*/) {
      if (!has_weights) return writer_.write(at[0], spell(writer_.read(at[0]), " + ", raised(widened(at[1]), power)));
      const std::string weight = writer_.let(type, widened(at[3]));
      const std::string term = raised(language_.select(spell(weight, " > 0"), widened(at[2]), zero), power);
      writer_.write(at[0], spell(writer_.read(at[0]), " + ", weight, " * ", term));
      writer_.write(at[1], spell(writer_.read(at[1]), " + ", weight));
    });
    writer_.for_each({to, totals[0], totals.back()}, [&](const Tensors& at) {
      const std::string has_cells = spell(writer_.read(at[2]), " > 0");
      std::string value = writer_.read(at[1]);
      if (op_.rule.mode == PoolMode::average)
        value += " / " + (has_weights ? language_.select(has_cells, writer_.read(at[2]), writer_.number(1, type))
                                      : divisor(window, type));
      value = raised(value, power == 0 ? 0 : 1 / power);
      if (type != type_) value = language_.converted(value, type_);
      writer_.write(at[0], has_weights ? language_.select(has_cells, value, writer_.number(op_.fill, type_)) : value);
    });
  }

  const ops::Pool& op_;
  const Placement& placement_;
  Writer& writer_;
  const Language& language_;
  DataType type_ = DataType::float32;
  std::int64_t inner_ = 1;
};

}  // namespace

void lower(const ops::Pool& op, const Tensors& in, const Tensors& out, Context& context) {
  if (!is_real(in[0].type())) unsupported("a pooling of ", in[0].type(), " cannot be written as source");
  PoolWriter(op, context.writer).write(in, out);
}

}  // namespace neurtran::codegen
