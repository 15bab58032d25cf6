#include "train/distributed/block_runner.hpp"

#include <algorithm>
#include <functional>
#include <iterator>
#include <utility>

#include "base/data_type.hpp"
#include "base/team.hpp"

namespace neurtran {

BlockRunner::BlockRunner(const Graph& graph, const Ports& ports, const Executable& executable, const Roles& roles)
    : executable_(executable), roles_(roles) {
  std::vector<Output> outputs;
  arguments_.resize(std::max(roles.sample_count.argument, roles.statistics) + 1);
  arguments_[roles.sample_count.argument].fixed_bytes = roles.sample_count.offset + size_of(DataType::float64);
  const auto note = [&](ValueId value, const Port& port, bool is_output) {
    const TensorType& type = graph.types[value];
    const Extent count = product(type.shape);
    const Range bytes{port.offset, port.offset + count.factor * size_of(type.type)};
    arguments_.resize(std::max(arguments_.size(), port.argument + 1));
    Argument& argument = arguments_[port.argument];
    argument.is_written = argument.is_written || is_output;
    if (!count.is_fixed()) {
      argument.row_bytes = bytes.size();
      argument.rows = count.symbol;
      return;
    }
    argument.fixed_bytes = std::max(argument.fixed_bytes, bytes.end);
    is_output ? outputs.push_back({port.argument, {type.type, bytes}}) : argument.reads.push_back(bytes);
  };
  const std::vector<std::size_t> uses = graph.use_counts();
  for (std::size_t i = 0; i < graph.inputs.size(); ++i) {
    if (uses[graph.inputs[i]] > 0) note(graph.inputs[i], ports.inputs[i], false);
  }
  for (std::size_t i = 0; i < graph.outputs.size(); ++i) note(graph.outputs[i], ports.outputs[i], true);
  // The gradient has the first of the arguments, and comes last.
  std::ranges::sort(outputs, {}, [](const Output& one) { return std::pair(~one.argument, one.section.bytes.begin); });
  for (const Output& output : outputs) {
    if (!outputs_.empty() && outputs_.back().argument == output.argument &&
        outputs_.back().section.bytes.end == output.section.bytes.begin) {
      outputs_.back().section.bytes.end = output.section.bytes.end;
    } else {
      outputs_.push_back(output);
    }
  }
  const auto place_of = [&](Argument& argument) {
    if (argument.place < 0)
      argument.place = std::exchange(layout_.bytes, layout_.bytes + round_up(argument.fixed_bytes, device_alignment));
    return argument.place;
  };
  place_of(arguments_[roles.sample_count.argument]);  // Each block has its own count, even with no sum beside it.
  for (const auto& [index, section] : outputs_) {
    const std::int64_t place = place_of(arguments_[index]);
    layout_.sections.push_back({section.type, {place + section.bytes.begin, place + section.bytes.end}});
  }
  fill_buckets(ports);
  roles_.points_to.resize(arguments_.size(), Symbol::one);
  Text text = Text::of(layout_.bytes);
  for (std::size_t i = 0; i < graph.inputs.size(); ++i)
    text << " " << ports.inputs[i].argument << graph.types[graph.inputs[i]];
  for (const Argument& argument : arguments_) text << " " << argument.row_bytes;
  signature_ = text.str();
}

void BlockRunner::fill_buckets(const Ports& ports) {
  constexpr std::int64_t most_buckets = 4;
  const std::int64_t least_bytes = std::max<std::int64_t>(1 << 20, layout_.bytes / most_buckets);
  const Plan& plan = executable_.plan();
  std::vector<Port> gradients;
  std::ranges::copy_if(ports.outputs, std::back_inserter(gradients),
                       [&](const Port& port) { return port.argument == roles_.gradient; });
  std::ranges::sort(gradients, std::greater(), &Port::offset);
  Bucket next{{0, layout_.bytes}, plan.host_steps().empty() ? 1 : plan.host_steps().back() + 1};
  for (const Port& port : gradients) {
    const std::int64_t first = round_up(arguments_[port.argument].place + port.offset, cache_line);
    next.steps = std::max(next.steps, plan.steps_until_done(port));
    if (std::min(first, next.bytes.end - first) < least_bytes ||
        std::cmp_equal(next.steps, plan.step_count(Plan::main)))
      continue;
    buckets_.push_back({{first, std::exchange(next.bytes.end, first)}, next.steps});
  }
  buckets_.push_back({next.bytes, static_cast<std::int64_t>(plan.step_count(Plan::main))});
}

/// One call of `run`.
class BlockRunner::Job {
 public:
  Job(const BlockRunner& runner, std::span<void* const> arguments, const Batch& batch, const Cut& cut,
      std::uint64_t version, const Ranks& ranks, Scratch& scratch)
      : runner_(runner),
        plan_(runner.executable_.plan()),
        held_(arguments),
        dealt_(arguments.begin(), arguments.end()),
        held_count_(batch.size()),
        version_(version),
        on_device_(runner.executable_.on_device()),
        scratch_(scratch),
        space_(on_device_ != nullptr ? &on_device_->device() : nullptr, ranks, scratch.of_space),
        deal_(batch, cut, ranks, scratch.of_deal) {
    hand_out_arguments();
    constexpr std::int64_t most_copied_bytes = std::int64_t{1} << 30;
    SymbolValues block = with_samples(0);  // The most of each symbol in any.
    for (std::int64_t i = deal_.blocks().begin; i < deal_.blocks().end; ++i)
      std::ranges::transform(block, deal_.counts_of({i, i + 1}), block.begin(), std::ranges::max);
    teams_ = teams_for(
        deal_.blocks().size(), space_.threads_for(plan_.work(Plan::main, deal_.counts_of(deal_.blocks()))),
        std::max<std::int64_t>(1, most_copied_bytes / (runner.layout_.bytes + 1)), plan_.team_size(Plan::main, block));
    const std::int64_t rooms = goes_together() ? deal_.blocks().size() : std::min(teams_.count, deal_.blocks().size());
    const std::int64_t depth = goes_together() ? 1 : most_subtrees(ceil_divide(deal_.blocks().size(), teams_.count));
    scratch.rooms.resize(std::max(scratch.rooms.size(), static_cast<std::size_t>(rooms)));
    rooms_ = std::span(scratch.rooms).first(static_cast<std::size_t>(rooms));
    scratch.of_kernels.reserve(teams_.count * teams_.size * plan_.scratch_bytes());
    for (Room& room : rooms_) {
      room.workspace.reserve(space_.device(), plan_.workspace_bytes(block, 0));
      room.sums.reserve(space_.device(), std::max(cache_line, depth * runner.layout_.bytes));
      room.aligned.resize(std::max(room.aligned.size(), runner.arguments_.size()));
      room.subtrees.clear();
      room.arguments.resize(static_cast<std::size_t>(teams_.size));
      for (std::vector<void*>& own : room.arguments) own = dealt_;
    }
  }

  void run(const HostCalls& host) {
    if (!rooms_.empty() && on_device_ == nullptr) runner_.executable_.update(held_, version_, scratch_.preparing);
    const std::array all{Bucket{{0, runner_.layout_.bytes}, step_count()}};
    const auto buckets = space_.ranks().size() > 1 ? std::span<const Bucket>(runner_.buckets_) : all;
    scratch_.trees.resize(std::max(scratch_.trees.size(), buckets.size()));
    goes_together() ? run_together(host) : run_apart(buckets[0].steps);
    for (std::size_t i = 0; i < buckets.size(); ++i) {
      run_last_blocks(buckets[i].steps);
      std::vector<Subtree> subtrees;
      for (const Room& room : rooms_) {
        for (const auto& [blocks, data] : room.subtrees) subtrees.push_back({blocks, data + buckets[i].bytes.begin});
      }
      scratch_.trees[i].start(subtrees, deal_.cut().block_count(), runner_.layout_.part(buckets[i].bytes), space_);
    }
    for (std::size_t i = 0; i < buckets.size(); ++i) deliver(scratch_.trees[i].finish(space_), buckets[i].bytes);
    if (!results_.empty()) deal_.hand_back(results_);
  }

 private:
  [[nodiscard]] bool goes_together() const { return !plan_.host_steps().empty(); }

  /// Also makes room for the results.
  void hand_out_arguments() {
    std::vector<Deal::Rows> inputs;
    std::vector<std::pair<std::size_t, Deal::Rows>> numbers;
    scratch_.dealt.resize(runner_.arguments_.size());
    for (std::size_t i = 0; i < runner_.arguments_.size(); ++i) {
      const Argument& argument = runner_.arguments_[i];
      if (argument.row_bytes == 0) continue;
      const bool has_numbers = runner_.roles_.points_to[i] != Symbol::one;
      if (has_numbers || !deal_.is_in_place())
        dealt_[i] = scratch_.dealt[i].reserve(space_.device(),
                                              argument.row_bytes * deal_.rows_of(deal_.blocks(), argument.rows).size());
      const Deal::Rows rows{held_[i], deal_.is_in_place() ? held_[i] : dealt_[i], argument.row_bytes, argument.rows,
                            space_.device()};
      (argument.is_written ? results_ : inputs).push_back(rows);
      if (has_numbers) numbers.emplace_back(i, rows);
    }
    deal_.hand_out(inputs);
    for (const auto& [i, rows] : numbers) deal_.renumber(rows, runner_.roles_.points_to[i], dealt_[i]);
  }

  /// Where the rows of a block lie in an argument, and where its plan gets them. Those differ if the first are not
  /// aligned on a device, so that the kernels do not depend on the block's place.
  struct BlockRows {
    void* own;
    void* used;
    std::int64_t bytes;
  };
  [[nodiscard]] BlockRows rows_in(Room& room, std::int64_t block, std::size_t index) const {
    const Argument& argument = runner_.arguments_[index];
    const Range rows = deal_.rows_of({block, block + 1}, argument.rows);
    void* const own = advance(dealt_[index], rows.begin, argument.row_bytes);
    const std::int64_t bytes = rows.size() * argument.row_bytes;
    const bool serves = on_device_ == nullptr || is_aligned_for_devices(own);
    return {own, serves ? own : room.aligned[index].reserve(space_.device(), bytes), bytes};
  }

  /// Gives a block what it reads besides the weights.
  void begin_block(Room& room, std::int64_t block, std::byte* sums) const {
    for (std::size_t i = 0; i < runner_.arguments_.size(); ++i) {
      const Argument& argument = runner_.arguments_[i];
      if (argument.row_bytes > 0 && !argument.is_written) {
        if (const auto [own, used, bytes] = rows_in(room, block, i); used != own) space_.copy(own, used, bytes);
      }
      if (argument.place < 0) continue;
      for (const Range bytes : argument.reads)
        space_.copy(advance(held_[i], bytes.begin, 1), sums + argument.place + bytes.begin, bytes.size());
    }
    const Port port = runner_.roles_.sample_count;
    const auto count = static_cast<double>(deal_.rows_of({block, block + 1}).size());
    space_.upload(&count, sums + runner_.arguments_[port.argument].place + port.offset, sizeof count);
  }

  /// Only the first block keeps the statistics, so that their sum is their value.
  void end_block(Room& room, std::int64_t block, std::byte* sums) const {
    for (std::size_t i = 0; i < runner_.arguments_.size(); ++i) {
      if (runner_.arguments_[i].row_bytes == 0 || !runner_.arguments_[i].is_written) continue;
      if (const auto [own, used, bytes] = rows_in(room, block, i); used != own) space_.copy(used, own, bytes);
    }
    if (const Argument& statistics = runner_.arguments_[runner_.roles_.statistics]; statistics.place >= 0 && block > 0)
      space_.clear(sums + statistics.place, statistics.fixed_bytes);
  }

  /// Each thread of a team calls it, to run some steps of a block whose outputs go to `sums`.
  void run_steps(Room& room, std::int64_t block, std::byte* sums, Range steps, std::int64_t team, Share share,
                 const HostCalls* host = nullptr) {
    const SymbolValues counts = deal_.counts_of({block, block + 1});
    std::vector<void*>& arguments = room.arguments[static_cast<std::size_t>(share.index)];
    for (std::size_t i = 0; i < runner_.arguments_.size(); ++i) {
      const Argument& argument = runner_.arguments_[i];
      if (argument.row_bytes > 0) arguments[i] = rows_in(room, block, i).used;
      if (argument.place >= 0) arguments[i] = sums + argument.place;
    }
    if (steps.begin == 0 && share.index == 0) begin_block(room, block, sums);
    wait_for_team(share);
    if (on_device_ != nullptr) {
      on_device_->run_steps(arguments, counts, version_, steps, room.workspace.data(), host);
    } else {
      Plan::Frame frame = runner_.executable_.frame_for(arguments, room.workspace.data(), counts, fault_);
      frame.host = host;
      frame.scratch = scratch_.of_kernels.data() + team * teams_.size * plan_.scratch_bytes();
      plan_.run(Plan::main, steps, frame, share);
    }
    wait_for_team(share);
    if (steps.end == step_count() && share.index == 0) end_block(room, block, sums);
  }

  [[nodiscard]] std::int64_t step_count() const { return static_cast<std::int64_t>(plan_.step_count(Plan::main)); }

  /// Calls `body(blocks, team, share)` on each thread, with the blocks of its team.
  template <class Body>
  void in_teams(const Body& body) {
    if (rooms_.empty()) return;
    run_teams(teams_, [&](std::int64_t team, Share share) {
      const Range mine = Share{team, teams_.count}.of(deal_.blocks().size());
      body(Range{deal_.blocks().begin + mine.begin, deal_.blocks().begin + mine.end}, team, share);
    });
    fault_.raise_if_reported();
  }

  /// Takes the last block of each team only through so many steps. Each thread keeps the stack for its own slice of the
  /// sums.
  void run_apart(std::int64_t steps) {
    const SumLayout& layout = runner_.layout_;
    in_teams([&](Range blocks, std::int64_t team, Share share) {
      Room& room = rooms_[static_cast<std::size_t>(team)];
      const Range slice = share.of(layout.bytes, cache_line);
      std::vector<Subtree> stack;
      for (std::int64_t block = blocks.begin; block < blocks.end; ++block) {
        std::byte* const sums = room.sums.data() + std::ssize(stack) * layout.bytes;
        const bool is_last = block + 1 == blocks.end;
        run_steps(room, block, sums, {0, is_last ? steps : step_count()}, team, share);
        wait_for_team(share);
        is_last ? stack.push_back({{block, block + 1}, sums})
                : push_subtree(stack, {{block, block + 1}, sums + slice.begin}, layout, slice, space_);
        wait_for_team(share);
      }
      if (share.index == 0) room.subtrees = std::move(stack);
    });
    done_ = steps;
  }

  /// Takes the blocks that are under way up to the step `end`.
  void run_last_blocks(std::int64_t end) {
    if (end == done_) return;
    in_teams([&](Range blocks, std::int64_t team, Share share) {
      if (!goes_together()) blocks.begin = blocks.end - 1;
      for (std::int64_t i = 0; i < blocks.size(); ++i) {
        const std::int64_t block = goes_back_ ? blocks.end - 1 - i : blocks.begin + i;
        Room& room = goes_together() ? room_of(block) : rooms_[static_cast<std::size_t>(team)];
        run_steps(room, block, room.subtrees.back().data, {done_, end}, team, share);
      }
    });
    done_ = end;
    goes_back_ = !goes_back_;
  }

  [[nodiscard]] Room& room_of(std::int64_t block) const {
    return rooms_[static_cast<std::size_t>(block - deal_.blocks().begin)];
  }

  /// Takes all the blocks past the last call of the host.
  void run_together(const HostCalls& host) {
    for (std::int64_t block = deal_.blocks().begin; block < deal_.blocks().end; ++block)
      room_of(block).subtrees = {{{block, block + 1}, room_of(block).sums.data()}};
    for (const std::int64_t step : plan_.host_steps()) {
      run_last_blocks(step);
      call_host(done_++, host);
    }
  }

  /// Each block leaves a copy of what it hands to the host in the place of the answer.
  void call_host(std::int64_t step, const HostCalls& host) {
    std::vector<Subtree> places;
    for (std::int64_t block = deal_.blocks().begin; block < deal_.blocks().end; ++block) {
      const HostCalls note = [&](ops::HostCall::Task /*task*/, const ConstView& from, const View& to) {
        space_.copy(from.data(), to.mutable_data(), from.size() * size_of(from.type()));
        places.push_back({{block, block + 1}, static_cast<std::byte*>(to.mutable_data())});
      };
      run_steps(room_of(block), block, room_of(block).sums.data(), {step, step + 1}, 0, {}, &note);
    }
    const TensorType& type = plan_.result_of(step);
    const Extent count = product(type.shape);
    const std::int64_t bytes = count.factor * size_of(type.type);
    if (!count.is_fixed()) return call_for_samples(places, type, bytes, host);
    scratch_.trees[0].start(places, deal_.cut().block_count(), {{{type.type, {0, bytes}}}, bytes}, space_);
    const std::byte* const total = scratch_.trees[0].finish(space_);
    for (const Subtree& place : places) {
      if (place.data != total) space_.copy(total, place.data, bytes);
    }
  }

  /// The host's loss sees the samples that its rank holds, all at once.
  void call_for_samples(const std::vector<Subtree>& places, const TensorType& type, std::int64_t row_bytes,
                        const HostCalls& host) {
    const Extents extents = extents_for(type.shape, with_samples(held_count_));
    Array given(type.type, span_of(extents));
    Array answer(type.type, span_of(extents));
    Memory room(deal_.is_in_place() ? 0 : row_bytes * deal_.rows_of(deal_.blocks()).size());
    const auto rows_for = [&](Array& held) {
      void* const data = held.view().mutable_data();
      return Deal::Rows{data, deal_.is_in_place() ? data : room.data(), row_bytes};
    };
    const std::array rows{rows_for(given), rows_for(answer)};
    const auto bytes_of = [&](const Subtree& place, const Deal::Rows& all) {
      const Range own = deal_.rows_of(place.blocks);
      return std::span(static_cast<std::byte*>(all.dealt) + own.begin * row_bytes,
                       static_cast<std::size_t>(own.size() * row_bytes));
    };
    for (const Subtree& place : places) {
      const std::span to = bytes_of(place, rows[0]);
      space_.download(place.data, to.data(), std::ssize(to));
    }
    deal_.hand_back(std::span(rows).first(1));
    host(ops::HostCall::differentiate, given.view(), answer.view());
    deal_.hand_out(std::span(rows).last(1));
    for (const Subtree& place : places) {
      const std::span from = bytes_of(place, rows[1]);
      space_.upload(from.data(), place.data, std::ssize(from));
    }
  }

  /// `total` holds the bytes `part` of the sums.
  void deliver(const std::byte* total, Range part) const {
    run_team(space_.threads_for(part.size() / 4), [&](Share share) {
      const Range mine = share.of(part.size(), cache_line);
      for (const auto& [index, section] : runner_.outputs_) {
        const std::int64_t shift = runner_.arguments_[index].place - part.begin;
        const Range bytes = intersect(section.bytes, {mine.begin - shift, mine.end - shift});
        if (!bytes.empty())
          space_.copy(total + bytes.begin + shift, advance(held_[index], bytes.begin, 1), bytes.size());
      }
    });
  }

  const BlockRunner& runner_;
  const Plan& plan_;
  std::span<void* const> held_;
  std::vector<void*> dealt_;
  std::int64_t held_count_;
  std::uint64_t version_;
  DeviceRunner* on_device_;
  Scratch& scratch_;
  MemorySpace space_;
  Deal deal_;
  std::vector<Deal::Rows> results_;
  Teams teams_;
  std::span<Room> rooms_;
  std::int64_t done_ = 0;   ///< The steps that the blocks under way have behind them.
  bool goes_back_ = false;  ///< Each pass over them starts with those that are still in the cache.
  KernelFault fault_;
};

void BlockRunner::run(std::span<void* const> arguments, const Batch& batch, const Cut& cut, std::uint64_t version,
                      const Ranks& ranks, const HostCalls& host, Scratch& scratch) const {
  if (ranks.size() > 1 || cut.block_count() > 1)
    return Job(*this, arguments, batch, cut, version, ranks, scratch).run(host);
  const HostCalls answer = [&](ops::HostCall::Task task, const ConstView& from, const View& to) {
    task == ops::HostCall::sum_over_ranks ? copy(from, to) : host(task, from, to);
  };
  executable_.run(arguments, cut.rows, version, scratch.preparing, {&answer});
}

}  // namespace neurtran
