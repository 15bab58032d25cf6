#include "train/distributed/block_tree.hpp"

#include <algorithm>
#include <bit>

#include "base/data_type.hpp"
#include "base/team.hpp"

namespace neurtran {
namespace {

/// In each round, so many groups of ranks become one. A rank then sends about as many messages.
constexpr std::int64_t groups_per_round = 16;

/// A slice of fewer bytes is not worth a message of its own.
constexpr std::int64_t slice_grain = 16 << 10;

/// The largest subtrees into which consecutive blocks fall.
std::vector<Range> subtrees_of(Range blocks) {
  std::vector<Range> found;
  for (std::int64_t first = blocks.begin; first < blocks.end; first = found.back().end) {
    auto size = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(blocks.end - first)));
    while (first % size != 0) size /= 2;
    found.push_back({first, first + size});
  }
  return found;
}

/// Joins `subtrees` as far as they form larger ones or, if it is `final`, from the last to the first.
std::vector<Subtree> merged(const std::vector<Subtree>& subtrees, const SumLayout& layout, Range part, bool is_final,
                            const MemorySpace& space) {
  const auto merge = [&](Range own) {
    std::vector<Subtree> stack;
    for (const auto& [blocks, data] : subtrees)
      push_subtree(stack, {blocks, data + own.begin - part.begin}, layout, own, space);
    for (; is_final && stack.size() > 1; stack.pop_back())
      layout.add(stack[stack.size() - 2].data, stack.back().data, own, space);
    return stack;
  };
  if (subtrees.size() < 2) return subtrees;
  run_team(space.threads_for(part.size() / 4 * std::ssize(subtrees)), [&](Share share) {
    const Range mine = share.of(part.size(), cache_line);
    merge({part.begin + mine.begin, part.begin + mine.end});
  });
  return merge({part.begin, part.begin});
}

/// The ranks after a round. Those of a group hold the subtrees of all its blocks, each for one slice of the bytes.
struct RankGroups {
  [[nodiscard]] Range around(std::int64_t rank) const {
    return {rank / size * size, std::min(ranks, (rank / size + 1) * size)};
  }
  [[nodiscard]] Range slice_of(std::int64_t rank) const {
    return Share{rank % size, around(rank).size()}.of(bytes, slice_grain);
  }

  std::int64_t size;
  std::int64_t ranks;
  std::int64_t bytes;
};

/// From single ranks to one group of all.
std::vector<RankGroups> rounds_for(const Ranks& ranks, std::int64_t bytes) {
  std::vector<RankGroups> rounds{{1, ranks.size(), bytes}};
  while (rounds.back().size < ranks.size())
    rounds.push_back({rounds.back().size * groups_per_round, ranks.size(), bytes});
  return rounds;
}

Communicator::Message message_for(std::int64_t rank, std::byte* data, Range bytes) {
  return {static_cast<int>(rank),
          {reinterpret_cast<char*>(data) + bytes.begin, static_cast<std::size_t>(bytes.size())}};
}

/// Starts to take the subtrees of this rank's slice from the groups `before` a round to those `after` it.
std::vector<Subtree> regrouped(const std::vector<Subtree>& held, RankGroups before, RankGroups after,
                               std::int64_t blocks, TargetMemory& room, MemorySpace& space) {
  const Ranks& ranks = space.ranks();
  const Range members = after.around(ranks.rank());
  const Range old_slice = before.slice_of(ranks.rank());
  const Range slice = after.slice_of(ranks.rank());
  const auto within = [](Range a, Range b) {
    return Range{std::max(a.begin, b.begin) - b.begin, std::min(a.end, b.end) - b.begin};
  };
  std::vector<Subtree> found;
  std::vector<Range> holders;
  for (std::int64_t first = members.begin; first < members.end; first += before.size) {
    const Range group = before.around(first);
    for (const Range subtree : subtrees_of(
             {Share{group.begin, ranks.size()}.of(blocks).begin, Share{group.end - 1, ranks.size()}.of(blocks).end})) {
      found.push_back({subtree, nullptr});
      holders.push_back(group);
    }
  }
  const std::int64_t pitch = round_up(slice.size(), cache_line);
  std::byte* const memory = room.reserve(space.device(), std::max(cache_line, std::ssize(found) * pitch));
  std::vector<Communicator::Message> sent;
  std::vector<Communicator::Message> received;
  for (std::size_t i = 0; i < found.size(); ++i) {
    found[i].data = memory + static_cast<std::int64_t>(i) * pitch;
    for (std::int64_t rank = holders[i].begin; rank < holders[i].end; ++rank) {
      if (const Range part = within(before.slice_of(rank), slice); !part.empty())
        received.push_back(message_for(rank, found[i].data, part));
    }
  }
  for (std::int64_t rank = members.begin; rank < members.end; ++rank) {
    const Range part = within(after.slice_of(rank), old_slice);
    for (std::size_t i = 0; i < held.size() && !part.empty(); ++i)
      sent.push_back(message_for(rank, held[i].data, part));
  }
  space.post("sums", sent, received);
  return found;
}

/// The reverse of that for the total, of which each rank has its slice `after` the round.
void spread_total(std::byte* total, RankGroups before, RankGroups after, MemorySpace& space) {
  const Ranks& ranks = space.ranks();
  std::vector<Communicator::Message> sent;
  std::vector<Communicator::Message> received;
  const Range members = after.around(ranks.rank());
  for (std::int64_t rank = members.begin; rank < members.end; ++rank) {
    if (rank == ranks.rank()) continue;
    if (const Range part = intersect(after.slice_of(ranks.rank()), before.slice_of(rank)); !part.empty())
      sent.push_back(message_for(rank, total, part));
    if (const Range part = intersect(after.slice_of(rank), before.slice_of(ranks.rank())); !part.empty())
      received.push_back(message_for(rank, total, part));
  }
  space.post("totals", sent, received);
  space.wait();
}

}  // namespace

void SumLayout::add(std::byte* to, const std::byte* from, Range part, const MemorySpace& space) const {
  for (const Section& section : sections) {
    const Range own = intersect(section.bytes, part);
    if (own.empty()) continue;
    space.add(section.type, to + own.begin - part.begin, from + own.begin - part.begin,
              own.size() / size_of(section.type));
  }
}

SumLayout SumLayout::part(Range kept) const {
  SumLayout result{{}, kept.size()};
  for (const Section& section : sections) {
    if (const Range own = intersect(section.bytes, kept); !own.empty())
      result.sections.push_back({section.type, {own.begin - kept.begin, own.end - kept.begin}});
  }
  return result;
}

void push_subtree(std::vector<Subtree>& stack, Subtree next, const SumLayout& layout, Range part,
                  const MemorySpace& space) {
  for (; !stack.empty(); stack.pop_back()) {
    const auto [blocks, data] = stack.back();
    if (blocks.size() != next.blocks.size() || blocks.begin % (2 * blocks.size()) != 0) break;
    layout.add(data, next.data, part, space);
    next = {{blocks.begin, next.blocks.end}, data};
  }
  stack.push_back(next);
}

std::int64_t most_subtrees(std::int64_t blocks) {
  return std::min(blocks, 2 * static_cast<std::int64_t>(std::bit_width(static_cast<std::uint64_t>(blocks))));
}

void BlockTree::start(const std::vector<Subtree>& own, std::int64_t blocks, const SumLayout& layout,
                      MemorySpace& space) {
  const std::vector<RankGroups> rounds = rounds_for(space.ranks(), layout.bytes);
  layout_ = layout;
  blocks_ = blocks;
  rooms_.resize(rounds.size());
  held_ = merged(own, layout, {0, layout.bytes}, rounds.size() == 1, space);
  if (rounds.size() > 1) held_ = regrouped(held_, rounds[0], rounds[1], blocks, rooms_[0], space);
}

const std::byte* BlockTree::finish(MemorySpace& space) {
  const Ranks& ranks = space.ranks();
  const std::vector<RankGroups> rounds = rounds_for(ranks, layout_.bytes);
  if (rounds.size() == 1) return held_[0].data;
  for (std::size_t round = 1; round < rounds.size(); ++round) {
    if (round > 1) held_ = regrouped(held_, rounds[round - 1], rounds[round], blocks_, rooms_[round - 1], space);
    space.wait();
    held_ = merged(held_, layout_, rounds[round].slice_of(ranks.rank()), round + 1 == rounds.size(), space);
  }
  std::byte* const whole = rooms_.back().reserve(space.device(), layout_.bytes);
  const Range slice = rounds.back().slice_of(ranks.rank());
  space.copy(held_[0].data, whole + slice.begin, slice.size());
  for (std::size_t round = rounds.size(); --round > 0;) spread_total(whole, rounds[round - 1], rounds[round], space);
  return whole;
}

}  // namespace neurtran
