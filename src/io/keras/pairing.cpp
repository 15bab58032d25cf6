// Puts the weights of a Keras file into a network that exists already, with no architecture to say which are whose.
#include <algorithm>
#include <deque>
#include <map>
#include <optional>
#include <ranges>
#include <set>
#include <utility>

#include "base/attributes.hpp"
#include "io/files.hpp"
#include "io/keras/arrays.hpp"
#include "io/keras/bundles.hpp"
#include "io/keras/import.hpp"
#include "nn/layers/layer_kind.hpp"
#include "nn/layers/window_attributes.hpp"

namespace neurtran::io::keras {
namespace {

/// An array of the network, and the operand that it is.
struct Target {
  std::size_t user;
  std::string_view operand;
  Array* array;
};

/// The arrays that one bundle fills, in Keras's order.
struct Seat {
  std::size_t layer;
  std::string_view name;
  std::string_view op_type;
  std::vector<Target> targets;
};

class Pairing {
 public:
  explicit Pairing(const Model& model)
      : architecture_(model.architecture()), layers_(architecture_.layers), stored_(model.stored()) {
    for (std::size_t index = 0; index < layers_.size(); ++index) {
      follow_fields(index);
      add_seat(index);
    }
    for (const Weight& weight : architecture_.weights) {
      if (!seated_.contains(&stored_[weight.layer].at(weight.name)))
        unsupported("no Keras layer has weights like those of layer ",
                    Quoted{architecture_.name_of_layer(weight.layer)});
    }
  }

  StoredWeights fill(const std::vector<Bundle>& bundles) && {
    if (bundles.size() != seats_.size())
      invalid("the network has ", seats_.size(), " layers with weights, but the file has ", bundles.size());
    std::vector<const Bundle*> chosen = by_name(bundles);
    if (chosen.size() != seats_.size()) chosen = by_order(bundles);
    for (std::size_t i = 0; i < seats_.size(); ++i) {
      if (chosen[i]->is_from_theano) require_theano_padding(seats_[i]);
      std::vector<Array> arrays = converted(seats_[i], *chosen[i]);
      for (std::size_t j = 0; j < arrays.size(); ++j) *seats_[i].targets[j].array = std::move(arrays[j]);
    }
    return std::move(stored_);
  }

 private:
  /// What a layer's result has to do with a convolution's or a pooling's.
  struct Origin {
    bool is_field = false;
    std::int64_t channels = 1;  ///< Above 1 for a flattened channels-first field, which Keras has in another order.
    bool is_mixed = false;      ///< It holds such a field, but not as it was flattened.
  };

  [[nodiscard]] Origin origin_of_input(std::size_t index) const {
    Origin origin;
    for (const std::int64_t source : architecture_.layer(index).sources) {
      if (source < 0) continue;
      const Origin& other = origins_[static_cast<std::size_t>(source)];
      origin.is_field = origin.is_field || other.is_field;
      origin.is_mixed = origin.is_mixed || other.is_mixed ||
                        (origin.channels > 1 && other.channels > 1 && origin.channels != other.channels);
      origin.channels = std::max(origin.channels, other.channels);
    }
    return origin;
  }

  void follow_fields(std::size_t index) {
    const std::string& op_type = layers_[index].op_type;
    Origin origin = origin_of_input(index);
    if (architecture_.layer(index).kind->has(LayerKind::makes_field) || is_one_of(op_type, {"Padding", "Upsampling"}))
      origin.is_field = true;
    if (is_one_of(op_type, {"Reshaping", "Permutation"}) &&
        (!architecture_.base || architecture_.base->results[index].layout == Layout::channels_first))
      origin.is_mixed = true;
    if (op_type == "Gemm" || op_type == "MatMul") origin = {};
    if (origin.channels > 1 && is_one_of(op_type, {"Concat", "Slice", "Split", "Gather", "Pad", "Tile", "Reshape"}))
      origin.is_mixed = true;
    if (op_type == "Flatten" && origin.is_field) {
      if (!architecture_.base) unsupported("a network that flattens a field needs an input of a fixed shape");
      const LayerResult& field =
          architecture_.base->results[static_cast<std::size_t>(architecture_.layer(index).sources[0])];
      if (field.layout == Layout::channels_first &&
          std::ranges::any_of(axes_of(field.shape, 2), [](Extent extent) { return extent != 1; }))
        origin.channels = field.shape[1].factor;
    }
    origins_.push_back(origin);
  }

  /// The arrays among a layer's operands that it holds, or takes straight from a `Constant` layer.
  std::vector<Target> targets_of(std::size_t index) {
    std::vector<Target> targets;
    const std::vector<std::int64_t>& sources = architecture_.layer(index).sources;
    auto source = sources.begin();
    for (const Slot& slot : architecture_.layer(index).kind->slots) {
      const bool is_statistic = slot.name == "input_mean" || slot.name == "input_var";
      const auto own = stored_[index].find(slot.name);
      Array* array = own != stored_[index].end() ? &own->second : nullptr;
      if (array == nullptr && source != sources.end() && *source++ >= 0) {
        const auto holder = static_cast<std::size_t>(source[-1]);
        const Layer& layer = layers_[holder];
        if (layer.op_type == "Constant" && (is_statistic || read_flag(layer.attributes, "trainable").value_or(false)))
          array = &stored_[holder].at("value");
      }
      if (array != nullptr && (slot.role == Slot::weight || is_statistic) && seated_.insert(array).second)
        targets.push_back({index, slot.name, array});
    }
    return targets;
  }

  /// The variables of an EinsumDense, or of an attention's projection or scores, follow each other.
  void add_plain_variable(std::size_t index) {
    const std::string_view name = architecture_.name_of_layer(index);
    const std::size_t slash = name.rfind('/');
    if (slash == std::string_view::npos || !read_flag(layers_[index].attributes, "trainable").value_or(false) ||
        !is_one_of(name.substr(slash + 1), {"kernel", "bias", "scale", "concat_score_weight"}))
      return;
    if (seats_.empty() || seats_.back().op_type != plain_variables || seats_.back().name != name.substr(0, slash))
      seats_.push_back({index, name.substr(0, slash), plain_variables});
    seats_.back().targets.push_back({index, "value", &stored_[index].at("value")});
    seated_.insert(seats_.back().targets.back().array);
  }

  void add_seat(std::size_t index) {
    const std::string_view op_type = layers_[index].op_type;
    const std::string_view name = architecture_.name_of_layer(index);
    if (op_type == "Constant" && name.ends_with(deviation_suffix) && layers_[index - 1].op_type == "Constant" &&
        architecture_.name_of_layer(index - 1).ends_with(mean_suffix)) {
      return seats_.push_back(
          {index,
           name.substr(0, name.size() - deviation_suffix.size()),
           statistics,
           {{index, "mean", &stored_[index - 1].at("value")}, {index, "deviation", &stored_[index].at("value")}}});
    }
    if (op_type == "Constant") add_plain_variable(index);
    if (op_type == "Input" || op_type == "Constant") return;
    const std::vector<Target> targets = targets_of(index);
    if (targets.empty()) return;
    const Attributes& attributes = layers_[index].attributes;
    if (op_type == "Gemm" &&
        (read_real(attributes, "alpha").value_or(1) != 1 || read_real(attributes, "beta").value_or(1) != 1))
      unsupported("layer ", Quoted{name}, " scales its weights by alpha or beta, as no Keras layer does");
    if (origin_of_input(index).is_mixed)
      unsupported("layer ", Quoted{name},
                  " takes a part of a flattened channels-first field, whose order in Keras is unknown; choose the "
                  "layout channels_last");
    const bool is_bias = op_type == "Add" && !seats_.empty() && layers_[seats_.back().layer].op_type == "MatMul" &&
                         std::cmp_equal(architecture_.layer(index).sources[0], seats_.back().layer);
    if (!is_bias) seats_.push_back({index, name, op_type == "MatMul" ? "Gemm" : op_type});
    std::ranges::copy(targets, std::back_inserter(seats_.back().targets));
  }

  /// `variable`, whose first axis runs through cells and then channels, with that axis the other way round.
  static Array with_channels_first(const ConstView& variable, std::int64_t channels) {
    const std::int64_t rows = variable.extents()[0];
    const std::int64_t columns = variable.size() / rows;
    const Extents extents{channels, rows / channels, columns};
    const Extents strides{columns, channels * columns, 1};
    Array result(variable.type(), variable.extents());
    copy({variable.data(), variable.type(), span_of(extents), span_of(strides)},
         {result.view().mutable_data(), variable.type(), span_of(extents)});
    return result;
  }

  [[nodiscard]] std::optional<Array> converted(const Target& target, ConstView variable) const {
    const Layer& layer = layers_[target.user];
    const Extents& wanted = target.array->extents();
    const std::size_t rank = variable.extents().size();
    if (variable.size() == 0) return std::nullopt;
    std::optional<Array> reordered;
    const std::int64_t channels = target.operand == "C" ? 1 : origin_of_input(target.user).channels;
    if (channels > 1 && rank > 0 && variable.extents()[0] % channels == 0)
      variable = reordered.emplace(with_channels_first(variable, channels)).view();
    if (layer.op_type == "Conv" && target.operand == "W" && rank > 2 && wanted[1] == 1 &&
        variable.extents()[rank - 2] == read_integer(layer.attributes, "group").value_or(1))
      variable = as_grouped(variable);
    if (!suits(layer, target.operand, variable)) return std::nullopt;
    Array array =
        target.operand == "deviation" ? deviation_from(variable) : operand_from(layer, target.operand, variable);
    if (array.extents() == wanted) return array;
    // A bias or a statistic may have axes of extent 1 for broadcasting.
    const auto is_long = [](std::int64_t extent) { return extent != 1; };
    if ((rank > 1 && layer.op_type != "Constant") ||
        !std::ranges::equal(array.extents() | std::views::filter(is_long), wanted | std::views::filter(is_long)))
      return std::nullopt;
    return Array::from({array.view().data(), array.view().type(), span_of(wanted)}, array.view().type());
  }

  /// With a stride or an even window, "same" puts Theano's windows elsewhere than ours.
  void require_theano_padding(const Seat& seat) const {
    const auto* const window = dynamic_cast<const layers::Windowed*>(&architecture_.layer(seat.layer));
    if (!architecture_.base || window == nullptr || read_padding(*window) <= Padding::valid) return;
    for (const PlacedAxis& axis : architecture_.base->results[seat.layer].placement) {
      if (axis.before == axis.span() / 2 && (architecture_.is_fixed || axis.stride == 1)) continue;
      unsupported("layer ", Quoted{seat.name}, " has the padding \"same\", for which Theano puts ", axis.span() / 2,
                  " cells in front; give that layer its padding as numbers, or open the whole model with load");
    }
  }

  /// Empty if the bundle does not fit.
  [[nodiscard]] std::vector<Array> converted(const Seat& seat, const Bundle& bundle) const {
    if (bundle.variables.size() != seat.targets.size() || !seat.name.ends_with(bundle.part) ||
        (!bundle.op_type.empty() && bundle.op_type != seat.op_type))
      return {};
    const bool resets_after = read_flag(layers_[seat.layer].attributes, "linear_before_reset").value_or(false);
    if (seat.op_type == "GRU" && seat.targets.size() == 3 &&
        resets_after != (bundle.variables[2].extents().size() == 2))
      return {};
    std::vector<Array> arrays;
    for (const Target& target : seat.targets) {
      const ConstView& variable = bundle.variables[arrays.size()];
      std::optional<Array> flipped;
      // Keras on Theano flips a depthwise kernel itself.
      if (bundle.is_from_theano && !bundle.is_depthwise && seat.op_type.starts_with("Conv") && target.operand == "W")
        flipped = Array::from(with_window_flipped(variable), variable.type());
      std::optional<Array> array = converted(target, flipped ? flipped->view() : variable);
      if (!array) return {};
      arrays.push_back(std::move(*array));
    }
    return arrays;
  }

  /// As far as each seat finds a bundle of its name.
  [[nodiscard]] std::vector<const Bundle*> by_name(const std::vector<Bundle>& bundles) const {
    std::multimap<std::string, const Bundle*> left;
    for (const Bundle& bundle : bundles) {
      if (!bundle.owners.empty()) left.emplace(steps_of(bundle.owners[0])[0], &bundle);
    }
    std::vector<const Bundle*> chosen;
    for (const Seat& seat : seats_) {
      const std::vector<std::string> steps = steps_of(seat.name);
      const auto [first, last] = left.equal_range(steps[0]);
      const auto found = std::find_if(first, last, [&](const auto& entry) {
        const auto is_owner = [&](const std::string& step) {
          return std::ranges::count(entry.second->owners, step) > 0;
        };
        return std::ranges::all_of(steps, is_owner) && !converted(seat, *entry.second).empty();
      });
      if (found == last) break;
      chosen.push_back(found->second);
      left.erase(found);
    }
    return chosen;
  }

  using Queue = std::deque<const Bundle*>;

  [[noreturn]] static void refuse_misfit(const Seat& seat, const std::map<std::string_view, Queue>& queues) {
    Text text = Text::of("layer ", Quoted{seat.name}, ", a ", seat.op_type, " with the shapes");
    for (const Target& target : seat.targets) text << " " << target.array->extents();
    text << ", fits none of the weights that can come next, which in Keras's form are";
    for (const auto& [key, queue] : queues) {
      if (queue.empty()) continue;
      text << " " << Quoted{queue.front()->title} << ":";
      for (const ConstView& variable : queue.front()->variables) text << " " << variable.extents();
    }
    invalid(text);
  }

  /// Each seat takes the one bundle that fits it among those that are next in their queues.
  [[nodiscard]] std::vector<const Bundle*> by_order(const std::vector<Bundle>& bundles) const {
    std::map<std::string_view, Queue> queues;
    for (const Bundle& bundle : bundles) queues[bundle.queue].push_back(&bundle);
    std::vector<const Bundle*> chosen;
    for (const Seat& seat : seats_) {
      Queue* source = nullptr;
      for (auto& [key, queue] : queues) {
        if (queue.empty() || converted(seat, *queue.front()).empty()) continue;
        if (source != nullptr) {
          unsupported("layer ", Quoted{seat.name}, " fits both ", Quoted{source->front()->title}, " and ",
                      Quoted{queue.front()->title},
                      ", and the file does not say which comes first; open the whole model with load instead");
        }
        source = &queue;
      }
      if (source == nullptr) refuse_misfit(seat, queues);
      chosen.push_back(source->front());
      source->pop_front();
    }
    return chosen;
  }

  const Architecture& architecture_;
  const std::vector<Layer>& layers_;
  StoredWeights stored_;
  std::vector<Origin> origins_;  ///< By layer.
  std::vector<Seat> seats_;
  std::set<const Array*> seated_;
};

}  // namespace

StoredWeights paired(const Model& model, const Weights& weights) { return Pairing(model).fill(bundles_of(weights)); }

}  // namespace neurtran::io::keras
