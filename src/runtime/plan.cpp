#include "runtime/plan.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <utility>

#include "base/data_type.hpp"
#include "base/memory.hpp"
#include "base/team.hpp"
#include "graph/operator.hpp"
#include "runtime/arena.hpp"

namespace neurtran {

/// Lowers a graph, and gives each buffer a location by its lifetime.
class Plan::Compiler {
 public:
  Compiler(const Graph& graph, const Ports& ports, const Backend& backend) : lowering_(graph) {
    for (const Node& node : graph.nodes) {
      const std::size_t first = lowering_.steps().size();
      backend.lower(node, lowering_);
      for (Lowering::Step& step : std::span(lowering_.steps()).subspan(first)) step.node = &node;
    }
    locations_.resize(lowering_.buffer_count() + graph.outputs.size());
    is_steady_.resize(locations_.size());
    for (std::size_t i = 0; i < graph.inputs.size(); ++i) {
      bind(graph.inputs[i], ports.inputs[i]);
      is_steady_[graph.inputs[i]] = ports.inputs[i].is_steady || ports.inputs[i].argument == ports.weights;
    }
    for (std::size_t i = 0; i < graph.outputs.size(); ++i) {
      ValueId buffer = lowering_.root_of(graph.outputs[i]);
      if (locations_[buffer]) {  // It is an input, or another output.
        const ValueId copy = lowering_.temporary(lowering_.type_of(buffer));
        backend.emit_copy(std::exchange(buffer, copy), copy, lowering_);
      }
      bind(buffer, ports.outputs[i]);
    }
    drop_idle_steps();
  }

  void write(Plan& plan) {
    std::vector<Lowering::Step>& steps = lowering_.steps();
    last_use_.resize(locations_.size());
    std::vector<bool> is_kept(locations_.size());  // The main stage reads it.
    for (std::size_t i = 0; i < steps.size(); ++i) {
      for (const ValueId buffer : operands_of(steps[i])) last_use_[buffer] = i;
    }
    for (std::size_t i = 0; i < steps.size(); ++i) {
      const Stage stage = is_preparation(steps[i]) ? prepare : main;
      for (const ValueId buffer : steps[i].writes) {
        is_steady_[buffer] = stage == prepare;
        if (!locations_[buffer]) locations_[buffer] = stage == prepare ? place_prepared(buffer) : place(buffer, i);
      }
      const Node* const node = steps[i].node;
      Step step{std::move(steps[i].kernel),
                {},
                node != nullptr ? node->op : nullptr,
                node != nullptr ? node->layer : 0,
                steps[i].writes.empty() ? TensorType{DataType::uint8, {0}} : lowering_.type_of(steps[i].writes[0])};
      for (const ValueId buffer : operands_of(steps[i])) {
        const Location location = location_of(buffer);
        step.operands.push_back(location);
        if (location.space == Location::workspace && last_use_[buffer] == i)
          arenas_[location.index].give_back(location.offset);
        if (stage == main) is_kept[buffer] = true;
        if (location.space == Location::prepared && last_use_[buffer] == i && !is_kept[buffer])
          prepared_.give_back(location.offset);
      }
      append(std::move(step), stage, plan);
    }
    plan.prepared_bytes_ = prepared_.size();
    std::ranges::transform(arenas_, plan.arena_bytes_.begin(), &Arena::size);
  }

 private:
  static void append(Step step, Stage stage, Plan& plan) {
    plan.scratch_bytes_ = std::max(plan.scratch_bytes_, round_up(step.kernel.scratch_bytes, cache_line));
    plan.work_[stage][static_cast<std::size_t>(step.kernel.items.symbol)] +=
        static_cast<double>(step.kernel.items.factor) * step.kernel.cost;
    plan.may_fault_ = plan.may_fault_ || step.kernel.may_fault;
    plan.waits_ = plan.waits_ || step.kernel.waits;
    if (step.kernel.calls_host) plan.host_steps_.push_back(std::ssize(plan.steps_[stage]));
    const Extent launches = step.kernel.launches;
    plan.launches_[stage][launches.has_length() ? 1 : 0] += launches.factor;
    plan.weights_[stage][launches.has_length() ? 1 : 0] += static_cast<double>(launches.factor) * step.kernel.weights;
    plan.most_operands_ = std::max(plan.most_operands_, step.operands.size());
    plan.steps_[stage].push_back(std::move(step));
  }

  static std::vector<ValueId> operands_of(const Lowering::Step& step) {
    std::vector<ValueId> operands = step.reads;
    operands.insert(operands.end(), step.writes.begin(), step.writes.end());
    return operands;
  }

  /// A kernel may have built in a constant, or computed an operand itself, which leaves the step for that unread.
  void drop_idle_steps() {
    std::vector<bool> is_read(locations_.size());
    const auto is_wanted = [&](ValueId buffer) { return is_read[buffer] || locations_[buffer]; };
    std::vector<Lowering::Step> kept;
    for (Lowering::Step& step : std::views::reverse(lowering_.steps())) {
      if (!step.kernel.calls_host && !step.writes.empty() && std::ranges::none_of(step.writes, is_wanted)) continue;
      for (const ValueId buffer : step.reads) is_read[buffer] = true;
      kept.push_back(std::move(step));
    }
    std::ranges::reverse(kept);
    lowering_.steps() = std::move(kept);
  }

  void bind(ValueId buffer, const Port& port) { locations_[buffer] = {Location::argument, port.argument, port.offset}; }

  [[nodiscard]] Location location_of(ValueId buffer) const {
    const std::optional<Location>& location = locations_[buffer];
    if (!location) fail(Status::internal_error, "a kernel reads a buffer that nothing has written");
    return *location;
  }

  [[nodiscard]] Extent bytes_of(ValueId buffer) const {
    const TensorType type = lowering_.type_of(buffer);
    const Extent count = product(type.shape);
    return {round_up(std::max<std::int64_t>(1, count.factor) * size_of(type.type), cache_line), count.symbol};
  }

  [[nodiscard]] bool is_preparation(const Lowering::Step& step) const {
    return !step.kernel.calls_host &&
           std::ranges::all_of(step.reads, [&](ValueId buffer) -> bool { return is_steady_[buffer]; }) &&
           std::ranges::all_of(step.writes,
                               [&](ValueId buffer) { return !locations_[buffer] && bytes_of(buffer).is_fixed(); });
  }

  Location place_prepared(ValueId buffer) {
    return {Location::prepared, prepared_index, prepared_.take(bytes_of(buffer).factor)};
  }

  Location place(ValueId buffer, std::size_t step_index) {
    const Lowering::Step& step = lowering_.steps()[step_index];
    const auto elements = [&](ValueId of) { return product(lowering_.type_of(of).shape); };
    for (const ValueId read : step.reads) {
      if (step.kernel.in_place && last_use_[read] == step_index && location_of(read).space == Location::workspace &&
          elements(read) == elements(buffer)) {
        last_use_[read] = lowering_.steps().size();  // Its bytes now belong to the output, which will free them.
        return location_of(read);
      }
    }
    const Extent bytes = bytes_of(buffer);
    const auto symbol = static_cast<std::size_t>(bytes.symbol);
    return {Location::workspace, symbol, arenas_[symbol].take(bytes.factor)};
  }

  Lowering lowering_;
  std::vector<std::optional<Location>> locations_;
  std::vector<bool> is_steady_;
  std::vector<std::size_t> last_use_;
  std::array<Arena, symbol_count> arenas_;
  Arena prepared_;
};

Plan::Plan(const Graph& graph, const Ports& ports, const Backend& backend) {
  Compiler(backend.optimized(graph), ports, backend).write(*this);
  std::array<std::int64_t, symbol_count> starts{};
  std::exclusive_scan(arena_bytes_.begin(), arena_bytes_.end(), starts.begin(), std::int64_t{0});
  column_scratch_ = starts.back() + arena_bytes_.back();
  for (const Step& step : steps_[main]) {
    for (const Location& at : step.operands) {
      column_operands_.push_back(at.space == Location::argument   ? ColumnOperand{at.index, at.offset}
                                 : at.space == Location::prepared ? ColumnOperand{3, at.offset}
                                                                  : ColumnOperand{4, starts[at.index] + at.offset});
    }
  }
}

std::int64_t Plan::work(Stage stage, const SymbolValues& symbols) const {
  double total = 0;
  for (std::size_t symbol = 0; symbol < symbol_count; ++symbol)
    total += work_[stage][symbol] * static_cast<double>(symbols[symbol]);
  return static_cast<std::int64_t>(std::min(total, static_cast<double>(max_elements)));
}

int Plan::team_size(Stage stage, const SymbolValues& symbols) const {
  return threads_for(work(stage, symbols) / std::max<std::int64_t>(1, launch_count(stage, symbols) * 3 / 4));
}

std::int64_t Plan::workspace_bytes(const SymbolValues& symbols, std::int64_t threads) const {
  std::int64_t bytes = threads * scratch_bytes_;
  for (std::size_t symbol = 0; symbol < symbol_count; ++symbol)
    bytes += checked_product(arena_bytes_[symbol], symbols[symbol]);
  return bytes;
}

void Plan::run_column(const std::array<void*, 3>& arguments, std::byte* prepared_memory, std::byte* memory) const {
  static constexpr SymbolValues symbols = with_samples(1);
  const std::array<void*, 5> bases{arguments[0], arguments[1], arguments[2], prepared_memory, memory};
  AddressList operands(most_operands_);
  KernelFault fault;
  const Call call{operands.data(), symbols, {}, memory + column_scratch_, 0, fault, nullptr};
  const ColumnOperand* source = column_operands_.data();
  for (const Step& step : steps_[main]) {
    for (void*& operand : std::span(operands.data(), step.operands.size())) {
      operand = static_cast<std::byte*>(bases[source->base]) + source->offset;
      ++source;
    }
    step.kernel.run(call);
  }
  fault.raise_if_reported();
}

std::array<Extent, symbol_count> Plan::arena_sizes() const {
  std::array<Extent, symbol_count> sizes;
  for (std::size_t symbol = 0; symbol < symbol_count; ++symbol) {
    if (arena_bytes_[symbol] > 0) sizes[symbol] = {arena_bytes_[symbol], static_cast<Symbol>(symbol)};
  }
  return sizes;
}

void Plan::run(Stage stage, Range steps, const Frame& frame, Share share) const {
  // The arenas of the symbols lie one after another, and the threads' scratch memory after them.
  Nested memory{frame.arguments.data(), {}};
  std::byte* end = frame.workspace;
  for (std::size_t symbol = 0; symbol < symbol_count; ++symbol)
    memory.arenas[symbol] = std::exchange(end, end + arena_bytes_[symbol] * frame.symbols[symbol]);
  memory.arenas[prepared_index] = frame.prepared;
  run_steps(
      {steps_[stage].begin() + steps.begin, steps_[stage].begin() + steps.end}, memory,
      {nullptr, frame.symbols, share, end + share.index * scratch_bytes_, frame.first_sample, frame.fault, frame.host});
}

void Plan::run_steps(std::span<const Step> steps, Nested& memory, const Call& outer) const {
  std::array<std::int64_t, symbol_count + 1> scales;
  std::ranges::copy(outer.symbols, scales.begin());
  scales[prepared_index] = 1;
  const auto address = [&](const Location& at) -> void* {
    if (at.space == Location::argument) return static_cast<std::byte*>(memory.arguments[at.index]) + at.offset;
    return memory.arenas[at.index] + at.offset * scales[at.index];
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
      lines << "\n";
      if (step.kernel.body != nullptr) lines << indented(step.kernel.body->listing(labels));
    }
    text << (stage == prepare ? "Once for each version of the weights:\n" : "Each time:\n") << indented(lines.str());
  }
  const std::int64_t fixed = workspace_bytes(with_samples(0), 0);
  text << "Bytes: " << prepared_bytes_ << " prepared, " << scratch_bytes_ << " for each thread, and a workspace of "
       << fixed << " + " << workspace_bytes(with_samples(1), 0) - fixed << " for each sample"
       << (arena_bytes_.back() > 0 ? " of one step" : "") << "\n";
  return text.str();
}

}  // namespace neurtran
