#include "runtime/plan.hpp"

#include <algorithm>
#include <utility>

#include "base/team.hpp"
#include "graph/operator.hpp"

namespace neurtran {

std::int64_t Plan::work(Stage stage, const SymbolValues& symbols) const {
  double total = 0;
  for (std::size_t symbol = 0; symbol < symbol_count; ++symbol)
    total += work_[stage][symbol] * static_cast<double>(symbols[symbol]);
  return static_cast<std::int64_t>(std::min(total, static_cast<double>(max_elements)));
}

int Plan::team_size(Stage stage, const SymbolValues& symbols) const {
  return threads_for(work(stage, symbols) / std::max<std::int64_t>(1, launch_count(stage, symbols) * 3 / 4));
}

std::int64_t Plan::workspace_bytes(const SymbolValues& symbols, std::int64_t threads, Stage stage) const {
  std::int64_t bytes = threads * scratch_bytes_;
  for (std::size_t symbol = 0; symbol < symbol_count; ++symbol)
    bytes += checked_product(arena_bytes_[stage][symbol], symbols[symbol]);
  return bytes;
}

std::array<Extent, symbol_count> Plan::arena_sizes() const {
  std::array<Extent, symbol_count> sizes;
  for (std::size_t symbol = 0; symbol < symbol_count; ++symbol) {
    if (arena_bytes_[main][symbol] > 0) sizes[symbol] = {arena_bytes_[main][symbol], static_cast<Symbol>(symbol)};
  }
  return sizes;
}

std::int64_t Plan::steps_until_done(const Port& output) const {
  const auto is_output = [&](const Location& at) {
    return at.space == Location::argument && at.index == output.argument && at.offset == output.offset;
  };
  const auto touches = [&](const Step& step) { return std::ranges::any_of(step.operands, is_output); };
  return steps_[main].rend() - std::find_if(steps_[main].rbegin(), steps_[main].rend(), touches);
}

void Plan::run(Stage stage, Range steps, const Frame& frame, Share share) const {
  // The arenas of the symbols lie one after another, and the threads' scratch memory after them.
  Nested memory{frame.arguments.data(), {}, frame.blocks};
  std::byte* end = frame.workspace;
  for (std::size_t symbol = 0; symbol < symbol_count; ++symbol)
    memory.arenas[symbol] = std::exchange(end, end + arena_bytes_[stage][symbol] * frame.symbols[symbol]);
  if (frame.scratch != nullptr) end = frame.scratch;
  run_steps(
      {steps_[stage].begin() + steps.begin, steps_[stage].begin() + steps.end}, memory,
      {nullptr, frame.symbols, share, end + share.index * scratch_bytes_, frame.first_sample, frame.fault, frame.host});
}

void Plan::run_steps(std::span<const Step> steps, Nested& memory, const Call& outer) const {
  const SymbolValues scales = outer.symbols;
  const auto address = [&](const Location& at) -> void* {
    if (at.space == Location::workspace) return memory.arenas[at.index] + at.offset * scales[at.index];
    return static_cast<std::byte*>((at.space == Location::block ? memory.blocks : memory.arguments)[at.index]) +
           at.offset;
  };
  AddressList operands(most_operands_);
  const Share share = outer.share;
  Call call{operands.data(), outer.symbols, {}, outer.scratch, outer.first_sample, outer.fault, outer.host};

  // The first thread does the small steps alone, and several in a row need no barrier between them.
  constexpr double smallest_shared_work = 4096;
  for (const Step& step : steps) {
    if (share.count > 1) {
      const bool is_shared =
          static_cast<double>(step.kernel.items.at(call.symbols)) * step.kernel.cost >= smallest_shared_work;
      if (std::exchange(memory.was_shared, is_shared) || is_shared) wait_for_team(share);
      if (!is_shared && share.index != 0) continue;
      call.share = is_shared ? share : Share{};
    }
    std::ranges::transform(step.operands, operands.data(), address);
    step.kernel.run(call);
  }
}

std::string Plan::listing(const LayerLabels& labels) const {
  Text text;
  for (const Stage stage : {prepare, main}) {
    if (steps_[stage].empty()) continue;
    Text lines;
    for (std::optional<std::size_t> layer; const Step& step : steps_[stage]) {
      if (step.op && std::exchange(layer, step.layer) != step.layer) lines << "# " << labels(step.layer) << "\n";
      lines << step.result << " = " << (step.op ? step.op->description() : Text::of("copy"));
      if (!step.kernel.name.empty()) lines << " [" << step.kernel.name << "]";
      if (step.kernel.epilogue) lines << ", then " << step.kernel.epilogue->description();
      lines << "\n";
      if (step.kernel.body != nullptr) lines << indented(step.kernel.body->listing(labels));
    }
    text << (stage == prepare ? "Once for each version of the weights:\n" : "Each time:\n") << indented(lines.str());
  }
  const std::int64_t fixed = workspace_bytes(with_samples(0), 0);
  text << "Bytes: " << prepared_bytes_ << " prepared, " << scratch_bytes_ << " for each thread, and a workspace of "
       << fixed << " + " << workspace_bytes(with_samples(1), 0) - fixed << " for each sample"
       << (arena_bytes_[main].back() > 0 ? " of one step" : "") << "\n";
  return text.str();
}

}  // namespace neurtran
