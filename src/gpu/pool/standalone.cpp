#include "gpu/pool/standalone.hpp"

#include <algorithm>

#include "base/array.hpp"
#include "base/data_type.hpp"
#include "cpu/pool/scatter.hpp"

namespace neurtran::gpu::pool {
namespace {

constexpr std::size_t most_recipes = 16;
constexpr std::size_t most_buffers = 12;

/// `view` with each of its elements once, where it repeats them along whole axes.
ConstView compact(const ConstView& view) {
  Extents extents(view.extents().begin(), view.extents().end());
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    if (view.strides()[axis] == 0) extents[axis] = 1;
  }
  return {view.data(), view.type(), span_of(extents), view.strides()};
}

Operand operand_for(std::size_t slot, const ConstView& view, std::size_t first_axis, std::size_t spatial_rank) {
  if (view.is_dense()) return {slot, view.type()};
  return {slot, view.type(), Strides(shape_of(view.extents()), view.strides(), first_axis, spatial_rank)};
}

std::int64_t bytes_of(const Recipe::Scratch& scratch, std::int64_t outer) {
  return round_up(std::min(outer, scratch.most_outer) * scratch.size * size_of(scratch.type), 256);
}

}  // namespace

void require_arithmetic(const PoolingRule& rule, DataType type, const Driver::Traits& traits) {
  require_arithmetic(Job{rule, PoolPass::forward, 1, {Slot::source, type}, {Slot::target, type}}.computed(), traits);
}

DevicePooling::DevicePooling(const PlacedPooling& pooling, DataType type, const Extents& input, Context& context)
    : StandalonePooling(pooling, type, input, &context), context_(context) {
  require_arithmetic(pooling.rule, type, context.traits());
}

template <class Work>
void DevicePooling::on_device(const Views& given, bool writes_places, const Work& work) const {
  const auto is_written = [&](std::size_t slot) {
    return slot == Slot::target || (slot == Slot::places && writes_places);
  };
  const Device::Lock lock(context_);
  Views there = given;
  for (std::size_t slot = 0; slot < given.size(); ++slot) {
    const std::optional<ConstView>& view = given[slot];
    if (!view || view->device() != DeviceKind::host) continue;
    const ConstView own = slot >= Slot::mask ? compact(*view) : *view;
    const View room = context_.here(
        View(copies_[slot].reserve(context_, own.size() * size_of(own.type())), own.type(), own.extents()));
    if (!is_written(slot)) context_.transfer(own, room);
    there[slot].emplace(broadcast(room, view->extents())).set_origin(view->origin());
  }
  work(there);
  for (std::size_t slot = 0; slot < given.size(); ++slot) {
    const std::optional<ConstView>& view = given[slot];
    if (view && view->device() == DeviceKind::host && is_written(slot))
      context_.transfer(needed(there[slot]), writable(*view));
  }
}

template <class Make>
void DevicePooling::launch(int kind, const Make& make, const Views& views, std::int64_t outer,
                           std::int64_t fill_bits) const {
  key_.assign({kind});
  for (const std::optional<ConstView>& view : views) {
    key_.push_back(view ? static_cast<int>(view->type()) * (view->is_dense() ? 1 : -1) : 0);
    if (!view || view->is_dense()) continue;
    key_.insert(key_.end(), view->strides().begin(), view->strides().end());
    key_.insert(key_.end(), view->extents().begin(), view->extents().end());
  }
  if (const auto found = std::ranges::find(compiled_, key_, &Compiled::key); found != compiled_.end()) {
    compiled_.splice(compiled_.begin(), compiled_, found);
  } else {
    Compiled made{key_, make(), {}};
    for (const Launch& one : made.recipe.launches) {
      Source source = one.source;
      source.numbers = {"outer_count", "origin", "no_position", "fill_bits"};
      source.define("FINISH(value, index)", "(value)");
      made.programs.emplace_back(context_, std::move(source));
    }
    compiled_.push_front(std::move(made));
    if (compiled_.size() > most_recipes) compiled_.pop_back();
  }
  const auto& [key, recipe, programs] = compiled_.front();

  ShortList<void*, Slot::scratch + most_buffers> by_slot;
  for (const std::optional<ConstView>& view : views)
    by_slot.push_back(view ? const_cast<void*>(view->data()) : nullptr);
  by_slot.push_back(stray_.data());
  by_slot.push_back(nullptr);
  std::int64_t bytes = 0;
  for (const Recipe::Scratch& scratch : recipe.scratch) bytes += bytes_of(scratch, outer);
  std::byte* room = bytes == 0 ? nullptr : scratch_.reserve(context_, bytes);
  for (const Recipe::Scratch& scratch : recipe.scratch)
    by_slot.push_back(std::exchange(room, room + bytes_of(scratch, outer)));

  const std::int64_t origin = views[Slot::places] ? needed(views[Slot::places]).origin() : 0;
  auto program = programs.begin();
  for (const Launch& one : recipe.launches) {
    ShortList<void*, most_buffers> addresses;
    for (const std::size_t slot : one.slots)
      addresses.push_back(slot == Slot::fault ? context_.late_fault_cell() : by_slot[slot]);
    (program++)->launch(one.grid.groups(outer), {addresses.data(), addresses.size()},
                        std::array{outer, origin, origin - 1, fill_bits});
  }
}

Job DevicePooling::job_for(PoolPass pass, const Views& views, bool has_positions) const {
  const auto operand = [&](std::size_t slot) -> std::optional<Operand> {
    if (!views[slot]) return std::nullopt;
    return operand_for(slot, needed(views[slot]), pooling().first_axis, pooling().rule.placement.size());
  };
  return {pooling().rule,
          pass,
          inner(),
          needed(operand(Slot::source)),
          needed(operand(Slot::target)),
          operand(Slot::places),
          has_positions,
          operand(Slot::input),
          operand(Slot::mask),
          operand(Slot::weights)};
}

Scatter DevicePooling::scatter_for(ScatterPass pass, const Views& views) const {
  const std::size_t pooled = pass == ScatterPass::fetch ? Slot::target : Slot::source;
  const std::size_t unpooled = pass == ScatterPass::fetch ? Slot::source : Slot::target;
  const auto flat = [](std::size_t slot, const ConstView& view) {
    return operand_for(slot, view, view.extents().size(), 0);
  };
  return {pass,
          flat(pooled, needed(views[pooled])),
          flat(Slot::places, needed(views[Slot::places])),
          flat(unpooled, in_order_of_positions(needed(views[unpooled]))),
          needed(views[pooled]).size() / scattered_outer(),
          needed(views[unpooled]).size() / scattered_outer(),
          pooling().rule.output,
          pooling().rule.input,
          true};
}

void DevicePooling::check_weights(const Views& views) const {
  constexpr int kind = -100;
  Views cells{};
  Extents extents(needed(views[Slot::weights]).extents().size(), 1);
  for (const std::size_t slot : {Slot::mask, Slot::weights}) {
    for (std::size_t axis = 0; views[slot] && axis < extents.size(); ++axis) {
      if (needed(views[slot]).strides()[axis] != 0) extents[axis] = needed(views[slot]).extents()[axis];
    }
  }
  for (const std::size_t slot : {Slot::mask, Slot::weights}) {
    if (const std::optional<ConstView>& view = views[slot])
      cells[slot].emplace(view->data(), view->type(), span_of(extents), view->strides());
  }
  const auto make = [&] {
    const auto flat = [&](std::size_t slot) { return operand_for(slot, needed(cells[slot]), extents.size(), 0); };
    return check_of_weights(flat(Slot::weights), cells[Slot::mask] ? std::optional(flat(Slot::mask)) : std::nullopt,
                            context_.traits());
  };
  launch(kind, make, cells, checked_product(span_of(extents)));
}

void DevicePooling::run(PoolPass pass, const Arrays& arrays) const {
  const auto maybe = [](const ConstView* view) { return view == nullptr ? std::nullopt : std::optional(*view); };
  const Cells& cells = arrays.cells;
  const Views given{arrays.source, arrays.target, maybe(arrays.indices), maybe(arrays.x), cells.mask, cells.weights};
  on_device(given, pass == PoolPass::forward, [&](const Views& views) {
    // The host has checked the weights if it could read them and their mask.
    if (cells.weights &&
        (cells.weights->device() != DeviceKind::host || (cells.mask && cells.mask->device() != DeviceKind::host)))
      check_weights(views);
    const auto job = [&] {
      return job_for(pass, views, arrays.indices != nullptr && is_index(arrays.indices->type()));
    };
    launch(
        static_cast<int>(pass), [&] { return recipe_for(job(), context_.traits()); }, views, outer(),
        cells.mask || cells.weights ? fill_bits(job(), cells.fill) : 0);
  });
}

void DevicePooling::scatter(ScatterPass pass, const ConstView& pooled, const ConstView& unpooled,
                            const ConstView& indices) const {
  if (indices.device() == DeviceKind::host)
    cpu::require_positions(indices, indices.origin(), scattered_outer(), unpooled.size() / scattered_outer());
  const bool fetches = pass == ScatterPass::fetch;
  on_device({fetches ? unpooled : pooled, fetches ? pooled : unpooled, indices}, false, [&](const Views& views) {
    if (pass == ScatterPass::add) {
      const Device::Lock lock(context_);
      lock->clear(stray_.reserve(context_, sizeof(std::int32_t)), sizeof(std::int32_t));
      launch(
          static_cast<int>(PoolPass::backward),
          [&] { return recipe_for(job_for(PoolPass::backward, views, true), context_.traits()); }, views, outer());
    }
    launch(
        -1 - static_cast<int>(pass), [&] { return recipe_for(scatter_for(pass, views), context_.traits()); }, views,
        scattered_outer());
  });
}

}  // namespace neurtran::gpu::pool
