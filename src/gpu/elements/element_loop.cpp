#include "gpu/elements/element_loop.hpp"

#include <algorithm>
#include <limits>
#include <ranges>
#include <set>
#include <utility>

#include "base/data_type.hpp"
#include "gpu/elements/conversion.hpp"
#include "gpu/elements/formula.hpp"
#include "gpu/elements/loops.hpp"
#include "gpu/fusion.hpp"
#include "gpu/product/tensor_cores.hpp"
#include "ops/element_group.hpp"
#include "ops/shaping.hpp"

namespace neurtran::gpu {
namespace {

// For the type that takes the place of the dollar.
constexpr std::string_view run_moves = R"(
typedef union { u32x4 packs[sizeof($) / 4]; $ all[4]; } Run_$;
FUNCTION void take_$($* to, GLOBAL const $* from, int width, int is_aligned) {
  Run_$ run;
  const int packs = is_aligned ? width * sizeof($) / 16 : 0;
  UNROLLED(i, sizeof($) / 4) if (i < packs) run.packs[i] = ((GLOBAL const u32x4*)from)[i];
  UNROLLED(k, 4) if (k < width) to[k] = packs > 0 ? run.all[k] : from[k];
}
FUNCTION void give_$(GLOBAL $* to, const $* from, int width, int is_aligned) {
  Run_$ run;
  const int packs = is_aligned ? width * sizeof($) / 16 : 0;
  UNROLLED(k, 4) if (k < width) { if (packs > 0) run.all[k] = from[k]; else to[k] = from[k]; }
  UNROLLED(i, sizeof($) / 4) if (i < packs) ((GLOBAL u32x4*)to)[i] = run.packs[i];
}
)";

constexpr std::string_view rounded_run_moves = R"(
FUNCTION void take_u16(f32* to, const u16* from, int width, int is_aligned) {
  if (width < 4 || !is_aligned) { UNROLLED(k, 4) if (k < width) to[k] = from_bf16(from[k]); return; }
  const uint2 pairs = *(const uint2*)from;
  to[0] = as_f32(pairs.x << 16); to[1] = as_f32(pairs.x & 0xffff0000U);
  to[2] = as_f32(pairs.y << 16); to[3] = as_f32(pairs.y & 0xffff0000U);
}
FUNCTION void give_u16(u16* to, const f32* from, int width, int is_aligned) {
  if (width == 4 && is_aligned) write_rounded(to, from, 4);
  else UNROLLED(k, 4) if (k < width) write_rounded(to + k, from + k, 1);
}
)";

/// Whether the view names one element for all those of a line.
bool is_fixed_along(const ElementView& view, const SumShape& line) {
  const auto divides = [](Extent part, Extent whole) {
    return (part.is_fixed() || part.symbol == whole.symbol) && whole.factor % part.factor == 0;
  };
  Extent within;  // The elements between two steps of a level.
  for (const auto& [count, step] : view.levels) {
    if (!step.is_empty() && !divides(count * within, line.inner) && !divides(line.count * line.inner, within))
      return false;
    within = count * within;
  }
  return !view.is_dense();
}

/// Whether each run of four has one step, of 0 or 1, and then starts on a multiple of four.
bool has_runs(const ElementView& view, std::int64_t step) {
  if (view.is_dense()) return step == 1;
  const auto is_whole = [](Extent extent) { return extent.factor % 4 == 0; };
  const auto outer = view.levels | std::views::drop(1) | std::views::transform(&ElementView::Level::step);
  return view.levels[0].step == step && (view.levels.size() == 1 || is_whole(view.levels[0].count)) &&
         (step == 0 || (std::ranges::all_of(view.offsets, is_whole) && std::ranges::all_of(outer, is_whole)));
}

}  // namespace

void add_run_moves(Source& source, DataType type) {
  if (type == DataType::bfloat16) add_tensor_core_words(source);
  source.include(type == DataType::bfloat16 ? cat(rounded_run_moves) : replaced(run_moves, "$", cat(type)));
}

/// Adds the buffers and the function `compute`, and spells the accesses.
class ElementLoop::Writer {
 public:
  Writer(const ElementLoop& loop, KernelWriter& step, const Emitter& emitter)
      : loop_(loop), step_(step), emitter_(emitter) {
    ElementProgram program{std::vector<AxisSet>(loop.loads_.size()), {}};
    for (std::size_t i = loop.has_given_ ? 1 : 0; i < loop.loads_.size(); ++i) {
      if (product(emitter.type_of(loop.loads_[i].array).shape) == 1) program.inputs[i].set();
    }
    for (const auto& [function, first, second] : loop.instructions_)
      program.instructions.push_back({function, number_of(first), number_of(second)});
    std::vector<std::size_t> results;
    for (const Access& store : loop.stores_) results.push_back(number_of(store.slot));
    for (const Slot slot : loop.summed_) results.push_back(number_of(slot));
    add_function(step.source, "compute", program, loop.type, loop.accuracy, results);
  }

  /// An expression for the element `at` of a load, whose array has the loop's type.
  std::string element(const Access& load, std::string_view at) {
    if (const std::optional<std::string> value = scalar(load)) return *value;
    return cat(name_of(load.array, false), "[", place(load, at), "]");
  }

  std::string taking(const Access& load, std::string_view to) {
    const auto each = [&](const std::string& value) { return cat("UNROLLED(k, 4) (", to, ")[k] = ", value, "; "); };
    if (const std::optional<std::string> value = scalar(load)) return each(*value);
    const std::string name = name_of(load.array, false);
    const std::string call = cat("take_", mover_of(load.array), "(", to);
    if (has_runs(load.view, 1))
      return cat(call, ", ", name, " + ", place(load, "first_"), ", width, ", name, "_IS_ALIGNED); ");
    if (has_runs(load.view, 0))
      return cat(call, ", ", name, " + ", place(load, "first_"), ", 1, 0); ", each(cat("(", to, ")[0]")));
    return cat("UNROLLED(k, width) ", call, " + k, ", name, " + ", place(load, "first_ + k"), ", 1, 0); ");
  }

  std::string giving(const Access& store, std::string_view from) {
    const std::string name = name_of(store.array, true);
    const std::string call = cat("give_", mover_of(store.array), "(", name, " + ");
    if (has_runs(store.view, 1))
      return cat(call, place(store, "first_"), ", ", from, ", width, ", name, "_IS_ALIGNED); ");
    return cat("UNROLLED(k, width) ", call, place(store, "first_ + k"), ", ", from, " + k, 1, 0); ");
  }

  static std::string name_for(ValueId array, const std::vector<Access>& accesses, bool is_written) {
    return cat(is_written ? "stored" : "loaded", std::ranges::find(accesses, array, &Access::array) - accesses.begin());
  }

 private:
  [[nodiscard]] std::size_t number_of(Slot slot) const {
    return static_cast<std::size_t>(slot < 0 ? -1 - slot : std::ssize(loop_.loads_) + slot);
  }

  std::string name_of(ValueId array, bool is_written) {
    std::string name = name_for(array, is_written ? loop_.stores_ : loop_.loads_, is_written);
    if (known_.insert(name).second)
      (step_.*(is_written ? &KernelWriter::write : &KernelWriter::read))(name, array, KernelWriter::probed);
    return name;
  }

  DataType mover_of(ValueId array) {
    const DataType moved = emitter_.type_of(array).type;
    add_run_moves(step_.source, moved);
    return moved;
  }

  /// A constant is built in. A scalar in float32 is converted here, which saves a launch.
  std::optional<std::string> scalar(const Access& load) {
    if (load.array >= emitter_.lowering.graph().types.size()) return std::nullopt;
    const Node* const origin = origin_of(load.array, emitter_.lowering);
    if (const auto* const constant = operator_of<ops::Constant>(origin)) return literal(constant->value, loop_.type);
    const TensorType loaded = emitter_.type_of(load.array);
    if (operator_of<ops::Cast>(origin) == nullptr || loaded.type != DataType::float32 || product(loaded.shape) != 1)
      return std::nullopt;
    const std::string name = name_for(load.array, loop_.loads_, false);
    if (known_.insert(name).second) step_.read(name, origin->inputs[0], KernelWriter::stored);
    return converted(name + "[0]", emitter_.type_of(origin->inputs[0]).type, loaded.type, step_.source);
  }

  /// The indices of a kernel cover only its own elements, so those of a larger array have 64 bits.
  [[nodiscard]] std::string place(const Access& access, std::string_view at) const {
    if (access.view.is_dense()) return cat("(", at, ")");
    const Extent whole = product(emitter_.type_of(access.array).shape);
    const bool is_larger = whole.is_fixed() ? whole.factor > most_in_32_bits
                                            : whole.symbol != loop_.size.symbol || whole.factor > loop_.size.factor;
    const auto offset = [&](Extent extent) { return is_larger && !extent.is_empty() ? cat(extent) : as_usize(extent); };
    Axes axes;
    for (const auto& [count, step] : std::views::reverse(access.view.levels))
      axes.push_back({as_usize(count), offset(step), {}});
    std::string text = replaced(offset_along(axes, &Axis<std::string>::from), "(at)", cat("(", at, ")"));
    for (const Extent start : access.view.offsets) text += " + " + offset(start);
    return cat("(", text, ")");
  }

  const ElementLoop& loop_;
  KernelWriter& step_;
  const Emitter& emitter_;
  std::set<std::string> known_;  ///< The buffers that the source has.
};

ElementLoop::ElementLoop(DataType of_type, Extent count, bool has_given)
    : type(of_type), size(count), has_given_(has_given) {
  if (has_given) load(std::numeric_limits<ValueId>::max());
}

ElementLoop::Slot ElementLoop::load(ValueId array, ElementView view) {
  loads_.push_back({array, std::move(view)});
  return -std::ssize(loads_);
}

ElementLoop::Slot ElementLoop::apply(Function function, Slot first, Slot second) {
  instructions_.push_back({function, first, second});
  return std::ssize(instructions_) - 1;
}

void ElementLoop::store(Slot slot, ValueId array, ElementView view) {
  stores_.push_back({array, std::move(view), slot});
}

void ElementLoop::add_up(Slot slot, ValueId result) {
  summed_.push_back(slot);
  sums_.push_back(result);
}

void ElementLoop::include(const Node& node, std::optional<ValueId> replaced, Slot slot) {
  const ElementGroup& group = operator_of<ops::GroupedElementwise>(node)->group;
  std::vector<Slot> slots;
  for (const auto& [input, view] : group.loads)
    slots.push_back(node.inputs[input] == replaced ? slot : load(node.inputs[input], view));
  for (const auto& [function, first, second] : group.instructions)
    slots.push_back(apply(function, slots[first], slots[second]));
  for (const auto& [stored, array, view] : group.stores)
    store(slots[stored], node.outputs[array - node.inputs.size()], view);
  std::size_t output = node.outputs.size() - group.summed.size();
  for (const std::size_t summed : group.summed) add_up(slots[summed], node.outputs[output++]);
}

bool ElementLoop::is_copy(const Emitter& emitter) const {
  return stores_.size() == 1 && stores_[0].slot == given && sums_.empty() && plain_result(emitter);
}

std::optional<std::string> ElementLoop::plain_result(const Emitter& emitter) const {
  for (const Access& one : stores_) {
    if (one.view.is_dense() && emitter.type_of(one.array).type == type)
      return Writer::name_for(one.array, stores_, true);
  }
  return std::nullopt;
}

// A scalar that is converted may have another type.
bool ElementLoop::works_in_place(const Emitter& emitter) const {
  const auto is_plain = [&](const Access& one) {
    return one.view.is_dense() && emitter.type_of(one.array).type == type;
  };
  const auto is_harmless = [&](const Access& one) {
    return is_plain(one) || !is_as_long(product(emitter.type_of(one.array).shape), size);
  };
  return size != 1 && sums_.empty() && std::ranges::all_of(stores_, is_plain) &&
         std::ranges::all_of(loads_, is_harmless);
}

void ElementLoop::add_to(KernelWriter& step, const Emitter& emitter, const std::optional<SumShape>& line) const {
  Writer writer(*this, step, emitter);
  std::string fixed;
  std::string varying;
  std::string arguments;
  int varying_count = 0;
  for (std::size_t i = 0; i < loads_.size(); ++i) {
    arguments += cat(", (x)[", 4 * i, " + k]");
    if (i == 0 && has_given_) continue;
    const bool is_fixed =
        product(emitter.type_of(loads_[i].array).shape) == 1 || (line && is_fixed_along(loads_[i].view, *line));
    (is_fixed ? fixed : varying) += writer.taking(loads_[i], cat("(x) + ", 4 * i));
    varying_count += is_fixed ? 0 : 1;
  }
  std::string giving;
  for (std::size_t i = 0; i < stores_.size(); ++i) giving += writer.giving(stores_[i], cat("runs_[", i, "]"));
  for (std::size_t i = 0; i < sums_.size(); ++i)
    giving += cat("UNROLLED(k, width) (totals)[", 4 * i, " + k] += runs_[", stores_.size() + i, "][k]; ");
  const std::size_t count = stores_.size() + sums_.size();
  step.source.define("HELD", 4 * loads_.size());
  step.source.define("VARYING", varying_count);
  step.source.define("TAKE_FIXED(x, at, width)", "{ const usize first_ = (at); ", fixed, "}");
  step.source.define("TAKE_VARYING(x, at, width)", "{ const usize first_ = (at); ", varying, "}");
  step.source.define("TAKE(x, at, width)", "{ TAKE_FIXED(x, at, width) TAKE_VARYING(x, at, width) }");
  step.source.define("GIVE(x, at, width, totals)", "{ const usize first_ = (at); ", type, " runs_[", count,
                     "][4]; UNROLLED(k, width) { ", type, " results_[", count, "]; compute(results_", arguments,
                     "); UNROLLED(r, ", count, ") runs_[r][k] = results_[r]; } ", giving, "}");
}

void ElementLoop::add_as_expression(KernelWriter& step, const Emitter& emitter) const {
  Writer writer(*this, step, emitter);
  std::string parameters = cat(type, " v0");
  std::string names = "v0";
  std::string arguments = "(value)";
  for (std::size_t i = 1; i < loads_.size(); ++i) {
    parameters += cat(", ", type, " v", i);
    names += cat(", v", i);
    arguments += ", " + writer.element(loads_[i], "at");
  }
  step.source.head += cat("FUNCTION ", type, " finished(", parameters, ") { ", type, " result; compute(&result, ",
                          names, "); return result; }\n");
  step.source.define("FINISH(value, at)", "finished(", arguments, ")");
}

}  // namespace neurtran::gpu
