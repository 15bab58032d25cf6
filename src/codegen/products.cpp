// Dense layers, convolutions and matrix products. All add multiples of rows of the weights to a block of sums, in loops
// along the rows, which every compiler vectorises.
#include <algorithm>
#include <cmath>

#include "base/data_type.hpp"
#include "codegen/lowering.hpp"

namespace neurtran::codegen {
namespace {

using Result = ops::Convolution::Result;

constexpr std::int64_t vector_bytes = 32;

/// Weights that are known, dense and with whole vectors along their last axis. The last column fills those up, since it
/// raises no exception that is not raised anyway.
Tensor packed(const Tensor& weights, Writer& writer) {
  const std::size_t last = weights.shape.size() - 1;
  const std::int64_t columns = weights.shape[last];
  if (!weights.is_known()) {
    if (weights.strides[last] == 1 || columns == 1 || writer.has_lanes()) return weights;
    Tensor dense = writer.array(weights.type(), weights.shape);
    writer.copy(weights, dense);
    return dense;
  }
  const std::int64_t lanes = vector_bytes / size_of(weights.type());
  Extents shape = weights.shape;
  shape[last] = columns == 1 ? 1 : round_up(columns, columns <= lanes / 2 ? lanes / 2 : lanes);
  Tensor room = Tensor::known(Array(weights.type(), span_of(shape)).view());
  copy(weights.view(), writable(room.slice(last, 0, columns).view()));
  copy(weights.at(columns - 1, last).repeated(last, shape[last] - columns).view(),
       writable(room.slice(last, columns, shape[last] - columns).view()));
  return room;
}

bool is_finite(const Tensor& weights) {
  if (!weights.is_known()) return false;
  const Array values = Array::from(weights.view(), DataType::float64);
  return std::ranges::all_of(
      std::span(static_cast<const double*>(values.data()), static_cast<std::size_t>(weights.size())),
      [](double value) { return std::isfinite(value); });
}

/// The sums of some columns. A statement adds several terms, and adds them to each other first. So it matters little
/// whether a compiler keeps the sums in registers, and no statement waits long for the one before.
class Block {
 public:
  static constexpr std::int64_t together = 8;

  /// `padded` counts the columns that only fill a vector.
  Block(Writer& writer, DataType type, std::int64_t padded, std::int64_t columns)
      : writer_(writer), sums_(writer.array(type, {writer.has_lanes() ? columns : padded})) {
    writer.fill(sums_, writer.number(0, type));
  }

  /// `x` has the terms, and `weights` is (terms, columns).
  void add(const Tensor& x, const Tensor& weights) {
    const auto add_from = [&](const Index& first, std::int64_t count) {
      std::vector<Term> terms;
      for (std::int64_t i = 0; i < count; ++i) terms.push_back({x.at(first + i), weights.at(first + i)});
      add_terms(terms);
    };
    const std::int64_t turns = x.shape[0] / together;
    writer_.loop(turns, [&](const Index& turn) { add_from(turn * together, together); });
    add_from(turns * together, x.shape[0] - turns * together);
  }

  /// The same where `rows` lists the row of the weights for each term, up to a negative one.
  void add_chosen(const Tensor& x, const Tensor& weights, const Tensor& rows) {
    writer_.loop(x.shape[0] / together, [&](const Index& turn) {
      writer_.exit_if(spell(writer_.read(rows.at(turn * together)), " < 0"));
      std::vector<Term> terms;
      for (std::int64_t i = 0; i < together; ++i) {
        const Index at = turn * together + i;
        terms.push_back({x.at(at), weights.at(writer_.shared_index(writer_.read(rows.at(at))))});
      }
      add_terms(terms);
    });
  }

  std::string total(const Index& column) { return writer_.read(sums_.at(column)); }

 private:
  struct Term {
    Tensor factor;
    Tensor row;
  };

  void add_terms(const std::vector<Term>& terms) {
    if (terms.empty()) return;
    const auto add_column = [&](const Index& column) {
      std::string sum;
      for (const auto& [factor, row] : terms)
        sum += spell(sum.empty() ? "" : " + ", writer_.read(row.at(column)), " * ", writer_.read(factor));
      writer_.write(sums_.at(column), spell(total(column), " + (", sum, ")"));
    };
    if (!writer_.has_lanes()) return writer_.loop(sums_.shape[0], add_column);
    for (std::int64_t column = 0; column < sums_.shape[0]; ++column) add_column(column);
  }

  Writer& writer_;
  Tensor sums_;
};

/// Adds its terms to a block, with the block's columns of the weights.
using Terms = std::function<void(Block& block, const Tensor& weights)>;
using Store = std::function<void(const Index& column, const std::string& sum)>;

/// `weights` are `packed`, with the terms and then the columns last.
void for_each_block(Writer& writer, const Tensor& weights, std::int64_t columns, const Terms& add_terms,
                    const Store& store) {
  const std::size_t last = weights.shape.size() - 1;
  const std::int64_t lanes = vector_bytes / size_of(weights.type());
  const std::int64_t vectors = ceil_divide(columns, lanes);
  const std::int64_t width = writer.has_lanes() ? 4 : lanes * ceil_divide(vectors, ceil_divide(vectors, 64));
  const auto add_block = [&](const Index& first, std::int64_t count, std::int64_t padded) {
    Block block(writer, weights.type(), padded, count);
    add_terms(block, weights.slice(last, first, padded));
    writer.loop(count, [&](const Index& column) { store(first + column, block.total(column)); });
  };
  const std::int64_t whole = columns / width;
  writer.loop(whole, [&](const Index& i) { add_block(i * width, width, width); });
  if (whole * width < columns) add_block(whole * width, columns - whole * width, weights.shape[last] - whole * width);
}

/// What becomes of a convolution's sums.
struct Ending {
  void store(Writer& writer, const Tensor& to, const Index& channel, std::string sum) const {
    if (bias) sum += " + " + writer.read(bias->at(channel));
    if (activation) sum = Functions(writer, to.type()).apply(*activation, writer.let(to.type(), sum));
    writer.write(to.at(channel), sum);
  }

  std::optional<Tensor> bias;
  std::optional<Function> activation;
};

/// Lists the elements of `x` that are not zero, and their places. Zeros fill the last statement, and -1 ends the
/// places.
void list_terms(Writer& writer, const Tensor& x, const Tensor& factors, const Tensor& places) {
  const Tensor count = writer.array(DataType::int32, {});
  const Index end(writer.read(count));
  writer.write(count, "0");
  writer.loop(x.shape[0], [&](const Index& term) {
    writer.write(factors.at(end), writer.read(x.at(term)));
    writer.write(places.at(end), term.text());
    const std::string is_zero = Functions(writer, x.type()).is_zero(writer.read(x.at(term)));
    writer.write(count, spell(end.text(), " + ", writer.language.select(is_zero, "0", "1")));
  });
  writer.fill(factors.slice(0, end, Block::together), writer.number(0, x.type()));
  writer.fill(places.slice(0, end, Block::together), "0");
  const Index last = writer.shared_index(spell("(", end.text(), " + ", Block::together - 1, ") / ", Block::together));
  writer.write(places.at(last * Block::together), "-1");
}

/// `x` is (rows, terms), `weights` (terms, columns), and `y` (rows, columns). After a ReLU half the terms are zero, and
/// where a row of the weights is long, it pays to list the others first.
void multiply(Writer& writer, const Tensor& x, const Tensor& weights, const Tensor& y, const Ending& ending) {
  constexpr std::int64_t fewest_skipped_bytes = 256;
  const std::int64_t terms = x.shape[1];
  const Tensor right = packed(weights, writer);
  const bool skips = x.storage->has_zeros && !writer.has_lanes() &&
                     y.shape[1] * size_of(y.type()) >= fewest_skipped_bytes && is_finite(weights);
  const std::int64_t room = skips ? round_up(terms, Block::together) + Block::together : 0;
  const Tensor rows = writer.array(DataType::int32, {room});
  const Tensor factors = writer.array(x.type(), {room});
  writer.loop(x.shape[0], [&](const Index& row) {
    if (skips) list_terms(writer, x.at(row), factors, rows);
    for_each_block(
        writer, right, y.shape[1],
        [&](Block& block, const Tensor& own) {
          skips ? block.add_chosen(factors, own, rows) : block.add(x.at(row), own);
        },
        [&](const Index& column, const std::string& sum) { ending.store(writer, y.at(row), column, sum); });
  });
}

/// It sees the input and the output as (images, spatial..., groups, channels), and the weights as (groups, outputs,
/// inputs, taps).
class ConvolutionWriter {
 public:
  ConvolutionWriter(Writer& writer, Result result, const Placement& placement, std::int64_t groups, const Tensors& in,
                    const Tensor& out)
      : writer_(writer), placement_(placement), groups_(groups) {
    const auto grouped = [&](const Tensor& tensor) {
      Extents shape = tensor.shape;
      shape.back() = groups;
      shape.push_back(tensor.shape.back() / groups);
      return writer.reshaped(tensor, shape);
    };
    input_ = grouped(result == Result::input ? out : in[0]);
    output_ = grouped(result == Result::output ? out : result == Result::input ? in[0] : in[1]);
    weights_ = writer.reshaped(result == Result::weights ? out : in[1],
                               {groups, output_.shape.back(), input_.shape.back(), tap_count(placement)});
  }

  void write_output(const Ending& ending) {
    if (is_depthwise()) return write_depthwise(true);
    const Tensor weights = packed(weights_.moved(3, 1).moved(2, 3), writer_);
    for_each_output([&](const Tensor& image, const Indices& window, const Tensor& y) {
      writer_.loop(groups_, [&](const Index& group) {
        const auto add_taps = [&](Block& block, const Tensor& own) {
          for_each_tap(writer_, placement_, window, [&](const Indices& cell, const Index& tap) {
            block.add(image.at(cell).at(group), own.at(tap));
          });
        };
        for_each_block(writer_, weights.at(group), y.shape[1], add_taps,
                       [&](const Index& column, const std::string& sum) {
                         ending.store(writer_, writer_.reshaped(y, {y.size()}), group * y.shape[1] + column, sum);
                       });
      });
    });
  }

  void write_input() {
    if (is_depthwise()) return write_depthwise(false);
    const Tensor weights = packed(weights_.moved(3, 1), writer_);
    writer_.fill(input_, writer_.number(0, input_.type()));
    for_each_meeting([&](const Tensor& x, const Index& tap, const Tensor& y) {
      writer_.loop(groups_, [&](const Index& group) {
        for_each_block(
            writer_, weights.at(group).at(tap), x.shape[1],
            [&](Block& block, const Tensor& own) { block.add(y.at(group), own); },
            [&](const Index& column, const std::string& sum) { add_to(x.at(group).at(column), spell("(", sum, ")")); });
      });
    });
  }

  void write_weights() {
    writer_.fill(weights_, writer_.number(0, weights_.type()));
    for_each_meeting([&](const Tensor& x, const Index& tap, const Tensor& y) {
      add_products({weights_.at(tap, 3), x.repeated(1, y.shape[1]), y.repeated(2, x.shape[1])});
    });
  }

  [[nodiscard]] bool is_depthwise() const { return groups_ > 1 && weights_.shape[1] * weights_.shape[2] == 1; }

 private:
  void write_depthwise(bool is_forward) {
    Tensor weights = weights_.moved(3, 0).at(0, 3);
    if (weights.is_known()) weights = Tensor::known(weights.view());
    writer_.fill(is_forward ? output_ : input_, writer_.number(0, weights.type()));
    for_each_meeting([&](const Tensor& x, const Index& tap, const Tensor& y) {
      add_products({is_forward ? y : x, weights.at(tap), is_forward ? x : y});
    });
  }

  void add_to(const Tensor& sum, const std::string& term) { writer_.write(sum, spell(writer_.read(sum), " + ", term)); }

  /// Adds the products of the last two to the first.
  void add_products(const Tensors& tensors) {
    writer_.for_each(tensors,
                     [&](const Tensors& at) { add_to(at[0], spell(writer_.read(at[1]), " * ", writer_.read(at[2]))); });
  }

  void for_each_output(const std::function<void(const Tensor& image, const Indices& window, const Tensor& y)>& body) {
    writer_.loop(input_.shape[0], [&](const Index& i) {
      for_each_window(writer_, placement_,
                      [&](const Indices& window) { body(input_.at(i), window, output_.at(i).at(window)); });
    });
  }

  void for_each_meeting(const std::function<void(const Tensor& x, const Index& tap, const Tensor& y)>& body) {
    for_each_output([&](const Tensor& image, const Indices& window, const Tensor& y) {
      for_each_tap(writer_, placement_, window,
                   [&](const Indices& cell, const Index& tap) { body(image.at(cell), tap, y); });
    });
  }

  Writer& writer_;
  const Placement& placement_;
  std::int64_t groups_;
  Tensor input_;
  Tensor output_;
  Tensor weights_;
};

template <class Op>
void lower_convolution(const Op& op, const Tensors& in, const Tensor& out, std::optional<Function> activation,
                       Writer& writer) {
  Ending ending{{}, activation};
  if (in.size() > 2) ending.bias = writer.reshaped(in[2], {in[2].size()});
  const auto rows_of = [&](const Tensor& tensor) {
    return writer.reshaped(tensor, {tensor.size() / tensor.shape.back(), tensor.shape.back()});
  };
  out.storage->has_zeros = activation == Function::relu;
  if (op.result != Result::weights && op.groups == 1 && std::ranges::all_of(op.placement, &PlacedAxis::is_identity)) {
    const Tensor weights = writer.reshaped(in[1], {in[1].shape[0], in[1].shape[1]});
    return multiply(writer, rows_of(in[0]), op.result == Result::output ? weights.moved(0, 1) : weights, rows_of(out),
                    ending);
  }
  ConvolutionWriter convolution(writer, op.result, op.placement, op.groups, in, out);
  if (op.result == Result::weights) return convolution.write_weights();
  op.result == Result::output ? convolution.write_output(ending) : convolution.write_input();
  if ((op.result == Result::output && !convolution.is_depthwise()) || (!ending.bias && !activation)) return;
  const Tensor rows = rows_of(out);
  writer.loop(rows.shape[0], [&](const Index& row) {
    writer.loop(rows.shape[1], [&](const Index& channel) {
      ending.store(writer, rows.at(row), channel, writer.read(rows.at(row).at(channel)));
    });
  });
}

}  // namespace

void lower(const ops::Matmul& /*op*/, const Tensors& in, const Tensors& out, Context& context) {
  Writer& writer = context.writer;
  if (out[0].shape.size() == 2) return multiply(writer, in[0], in[1], out[0], {});
  writer.loop(out[0].shape[0],
              [&](const Index& i) { lower(ops::Matmul(), {in[0].at(i), in[1].at(i)}, {out[0].at(i)}, context); });
}

void lower(const ops::Convolution& op, const Tensors& in, const Tensors& out, Context& context) {
  lower_convolution(op, in, out[0], std::nullopt, context.writer);
}

void lower(const ops::FusedConvolution& op, const Tensors& in, const Tensors& out, Context& context) {
  lower_convolution(op, in, out[0], op.activation, context.writer);
}

}  // namespace neurtran::codegen
