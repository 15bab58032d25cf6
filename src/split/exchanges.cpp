#include "split/exchanges.hpp"

#include <algorithm>
#include <utility>

#include "ops/shaping.hpp"
#include "split/box_layout.hpp"

namespace neurtran {
namespace {

Text name_for(std::string_view action, const CellBox& box) {
  Text name = Text::of(action);
  for (const Range range : box) name << " " << range.begin << ":" << range.end;
  return name;
}

}  // namespace

/// Who sends which cells to whom, as far as this rank takes part. The pieces lie one after another in a buffer, and
/// those for one rank form one message.
class Exchanges::Route {
 public:
  Route(const TensorType& whole, const FieldAxes& axes, const Decomposition& decomposition,
        const std::vector<std::vector<CellBox>>& wanted)
      : layout(whole, axes), ranks_(decomposition.ranks()), own_(owned_box(axes, decomposition, ranks_.rank())) {
    for (int rank = 0; rank < ranks_.size(); ++rank) {
      if (rank == ranks_.rank()) continue;
      const CellBox theirs = owned_box(axes, decomposition, rank);
      for (const CellBox& box : wanted[static_cast<std::size_t>(ranks_.rank())])
        arriving_.add(rank, overlap(box, theirs));
      for (const CellBox& box : wanted[static_cast<std::size_t>(rank)]) leaving_.add(rank, overlap(box, own_));
    }
  }

  [[nodiscard]] std::vector<TensorType> buffers() const {
    return {layout.buffer_for(leaving_.cells), layout.buffer_for(arriving_.cells)};
  }

  /// The operands are the token and this rank's box, if it has cells. The results are the token and the `buffers`.
  void post(void* const* operands, const SymbolValues& symbols) const {
    void* const* const room = operands + (is_empty(own_) ? 2 : 3);
    for (const Piece& piece : leaving_.pieces)
      layout.copy_shared(operands[1], own_, layout.cell_in(room[0], piece.first, symbols), piece.box, symbols);
    ranks_.post("halos", messages_of(leaving_, room[0], symbols), messages_of(arriving_, room[1], symbols));
  }

  /// The operands are the token, the buffer that has arrived and this rank's box, if it has cells.
  void assemble(const CellBox& box, void* const* operands, const SymbolValues& symbols) const {
    void* const result = operands[is_empty(own_) ? 2 : 3];
    layout.copy_shared(operands[2], own_, result, box, symbols);
    for (const Piece& piece : arriving_.pieces)
      layout.copy_shared(layout.cell_in(operands[1], piece.first, symbols), piece.box, result, box, symbols);
  }

  const BoxLayout layout;

 private:
  struct Piece {
    int rank;
    CellBox box;
    std::int64_t first;  ///< The cells before it in the buffer.
  };

  struct Pieces {
    void add(int rank, const CellBox& box) {
      if (!is_empty(box)) pieces.push_back({rank, box, std::exchange(cells, cells + cells_in(box))});
    }

    std::vector<Piece> pieces;
    std::int64_t cells = 0;
  };

  [[nodiscard]] std::vector<Communicator::Message> messages_of(const Pieces& all, void* buffer,
                                                               const SymbolValues& symbols) const {
    std::vector<Communicator::Message> messages;
    for (const auto& [rank, box, first] : all.pieces) {
      if (messages.empty() || messages.back().rank != rank)
        messages.push_back({rank, {layout.cell_in(buffer, first, symbols), 0}});
      messages.back().bytes = {messages.back().bytes.data(), layout.cell_in(buffer, first + cells_in(box), symbols)};
    }
    return messages;
  }

  Ranks ranks_;
  CellBox own_;
  Pieces leaving_;
  Pieces arriving_;
};

Exchanges::Exchanges(Builder& builder, const Decomposition& decomposition)
    : decomposition_(decomposition), token_(ops::constant(builder, DataType::float32, 0)) {}

Values Exchanges::in_order(const Text& name, const Values& operands, std::vector<TensorType> results,
                           ops::Collective::Body body) {
  results.insert(results.begin(), token_.tensor_type());
  const Values all =
      token_.builder().apply(std::make_shared<ops::Collective>(name, std::move(results), std::move(body)),
                             joined({token_}, without_zeros(operands)));
  token_ = all[0];
  return part_of(all, 1);
}

Exchanges::Halos Exchanges::post(const TensorType& whole, const FieldAxes& axes, Value own,
                                 const std::vector<std::vector<CellBox>>& wanted) {
  const auto route = std::make_shared<const Route>(whole, axes, decomposition_, wanted);
  const Values buffers =
      in_order(Text::of("post halos"), {own}, route->buffers(), std::bind_front(&Route::post, route));
  under_way_ = joined(under_way_, buffers);
  return {route, own, buffers[1]};
}

Value Exchanges::finish() {
  if (under_way_.empty()) return token_;
  in_order(
      Text::of("wait for halos"), std::exchange(under_way_, {}), {},
      [ranks = decomposition_.ranks()](void* const* /*operands*/, const SymbolValues& /*symbols*/) { ranks.wait(); });
  ++wait_count_;
  return token_;
}

Value Exchanges::cells_of(const Halos& halos, const CellBox& box) {
  if (std::ranges::count(under_way_, halos.incoming) > 0) finish();
  return make_node<ops::Collective>(without_zeros({token_, halos.incoming, halos.own}), name_for("assemble", box),
                                    std::vector{halos.route->layout.type_of(box)},
                                    std::bind_front(&Route::assemble, halos.route, box));
}

Value Exchanges::reduce(Value x, Communicator::Reduction reduction) {
  if (decomposition_.ranks().size() == 1) return x;
  const bool is_sum = reduction == Communicator::Reduction::sum;
  const auto body = [is_sum, ranks = decomposition_.ranks(), type = x.type(), count = product(x.shape())](
                        void* const* operands, const SymbolValues& symbols) {
    const View result(operands[3], type, std::array{count.at(symbols)});
    copy({operands[1], type, result.extents()}, result);
    is_sum ? ranks.sum(result) : ranks.maximum(result);
  };
  return in_order(Text::of(is_sum ? "sum" : "maximum", " over ranks"), {x}, {x.tensor_type()}, body)[0];
}

Value patched(const TensorType& whole, const FieldAxes& axes, const BoxValue& base,
              const std::vector<BoxValue>& patches) {
  Values operands{base.value};
  std::vector boxes{base.box};
  for (const BoxValue& patch : patches) {
    operands.push_back(patch.value);
    boxes.push_back(patch.box);
  }
  const auto body = [boxes, layout = BoxLayout(whole, axes)](void* const* arrays, const SymbolValues& symbols) {
    void* const result = arrays[boxes.size()];
    for (std::size_t i = arrays[0] == result ? 1 : 0; i < boxes.size(); ++i)
      layout.copy_shared(arrays[i], boxes[i], result, boxes[0], symbols);
  };
  return make_node<ops::Collective>(operands, name_for("patch the rim of", base.box),
                                    std::vector{base.value.tensor_type()}, body, true);
}

}  // namespace neurtran
