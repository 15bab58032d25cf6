// Copies between arrays on a device, whatever their strides and types. The extents and strides are arguments, so a few
// kernels serve all shapes.
#include <algorithm>
#include <cstdlib>

#include "base/array.hpp"
#include "base/data_type.hpp"
#include "gpu/elements/conversion.hpp"
#include "gpu/elements/loops.hpp"

namespace neurtran::gpu {
namespace {

using Strides = ShortList<Axis<std::int64_t>>;

enum Method : std::uint8_t { by_elements, by_tiles, by_rows };

/// The axes from `first` on that move, with the target's shortest stride last, and joined where both arrays allow it.
Strides strides_of(const ConstView& from, const ConstView& to, std::size_t first) {
  Strides axes;
  for (std::size_t axis = first; axis < to.extents().size(); ++axis) {
    if (to.extents()[axis] > 1) axes.push_back({to.extents()[axis], from.strides()[axis], to.strides()[axis]});
  }
  std::ranges::stable_sort(axes, {}, [](const auto& axis) { return -std::abs(axis.to); });
  Strides joined;
  for (auto axis : axes) {
    if (!joined.empty() && joined.back().from == axis.count * axis.from && joined.back().to == axis.count * axis.to) {
      axis.count *= joined.back().count;
      joined.pop_back();
    }
    joined.push_back(axis);
  }
  return joined;
}

/// If a tile serves, this moves the axis along which the source runs before the last.
Tile tile_for(Strides& axes, std::int64_t group_size) {
  if (axes.empty() || axes.back().from == 0) return {};
  auto along = axes.end() - 1;
  for (auto axis = axes.begin(); axis != axes.end(); ++axis) {
    if (axis->from != 0 && std::abs(axis->from) < std::abs(along->from)) along = axis;
  }
  if (along == axes.end() - 1) return {};
  const Tile tile = Tile::of(along->count, axes.back().count, group_size);
  if (tile) std::rotate(along, along + 1, axes.end() - 1);
  return tile;
}

/// Offsets count from an array's lowest element, so with a negative stride they wrap round to what they should be.
Source copier(DataType from, DataType to, std::size_t rank, Method method, bool is_short, std::int64_t group_size) {
  Source source;
  source.group_size = group_size;
  source.buffers = {{"in", stored_type(from)}, {"out", stored_type(to), true}};
  if (method == by_rows) source.buffers.push_back({"rows", DataType::int64});
  source.numbers = {"elements", "from_start", "to_start", "lowered_by", "along_bits", "across_bits", "row_stride"};
  Axes axes;
  for (std::size_t i = 0; i < rank; ++i) {
    source.numbers.insert(source.numbers.end(), {cat("count", i), cat("from", i), cat("to", i)});
    axes.push_back({cat("(usize)count", i), cat("(usize)from", i), cat("(usize)to", i)});
  }
  source.head = is_short ? "typedef u32 usize;\n" : "typedef u64 usize;\n";
  const std::string value = converted("(x)", from, to, source);
  source.define("CONVERTED(x)", is_index(to) ? cat("(", to, ")((u64)", value, " - (u64)lowered_by)") : value);
  source.define("FROM_START", "(usize)from_start",
                method == by_rows ? " + (usize)rows[at / (usize)to0] * (usize)row_stride" : "");
  source.define("TO_START", "(usize)to_start");
  source.define("ALONG_BITS", "(int)along_bits");
  source.define("ACROSS_BITS", "(int)across_bits");
  source.body = method == by_tiles
                    ? for_each_tile(axes, stored_type(from))
                    : for_each_element(
                          "(usize)elements", stored_type(from),
                          std::array{cat("in[FROM_START + ", offset_along(axes, &Axis<std::string>::from), "]")},
                          cat("out[TO_START + ", offset_along(axes, &Axis<std::string>::to), "] = CONVERTED(x0[k])"));
  return source;
}

}  // namespace

void Context::copy_strided(const ConstView& from, const View& to, std::int64_t lowered_by, void* rows) {
  const std::int64_t group_size = group_size_for(traits());
  Strides axes = strides_of(from, to, rows == nullptr ? 0 : 1);
  if (rows != nullptr) axes.insert(axes.begin(), {to.extents()[0], 0, to.size() / to.extents()[0]});
  const Tile tile = rows == nullptr ? tile_for(axes, group_size) : Tile{};
  const Method method = rows != nullptr ? by_rows : tile ? by_tiles : by_elements;
  const Range read = reach_of(from);
  const Range written = reach_of(to);
  const bool is_short =
      std::max({to.size(), read.size() / size_of(from.type()), written.size() / size_of(to.type())}) <= most_in_32_bits;

  ShortList<std::int64_t, 7 + 3 * max_rank> numbers{to.size(),
                                                    -read.begin / size_of(from.type()),
                                                    -written.begin / size_of(to.type()),
                                                    lowered_by,
                                                    tile.along_bits,
                                                    tile.across_bits,
                                                    rows == nullptr ? 0 : from.strides()[0]};
  for (const auto& axis : axes) numbers.insert(numbers.end(), {axis.count, axis.from, axis.to});
  std::int64_t groups = ceil_divide(to.size(), group_size * elements_per_thread);
  if (tile) {
    const std::int64_t along = axes[axes.size() - 2].count;
    groups = to.size() / (along * axes.back().count) * tile.count_in(along, axes.back().count);
  }

  const Lock lock(*this);
  const std::array<std::int64_t, 5> key{static_cast<std::int64_t>(from.type()), static_cast<std::int64_t>(to.type()),
                                        std::ssize(axes), method, is_short ? 1 : 0};
  auto found = copiers_.find(key);
  if (found == copiers_.end())
    found = copiers_.try_emplace(key, *this, copier(from.type(), to.type(), axes.size(), method, is_short, group_size))
                .first;
  const std::array addresses{advance(const_cast<void*>(from.data()), read.begin, 1),
                             advance(to.mutable_data(), written.begin, 1), rows};
  found->second.launch(groups, std::span(addresses).first(rows == nullptr ? 2 : 3), {numbers.data(), numbers.size()});
}

void Context::convert(const ConstView& from, const View& to, std::int64_t lowered_by) {
  copy_strided(from, to, lowered_by, nullptr);
}

void Context::gather_rows(const ConstView& from, std::span<const std::int64_t> rows, const View& to) {
  if (to.size() == 0) return;
  const Lock lock(*this);
  const auto bytes = static_cast<std::int64_t>(rows.size_bytes());
  lock->upload(rows.data(), rows_.reserve(*this, bytes), bytes);
  copy_strided(from, to, 0, rows_.data());
}

}  // namespace neurtran::gpu
