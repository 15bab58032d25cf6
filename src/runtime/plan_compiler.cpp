// The constructors of `Plan`.
#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>
#include <string>
#include <utility>

#include "base/data_type.hpp"
#include "base/memory.hpp"
#include "graph/operator.hpp"
#include "runtime/arena.hpp"
#include "runtime/plan.hpp"

namespace neurtran {

/// Lowers a graph, divides its steps between the stages, and gives each buffer a location by its lifetime.
class Plan::Compiler {
 public:
  /// `steady` says which inputs seldom change between calls.
  Compiler(const Graph& graph, const Ports& ports, const std::vector<bool>& steady, const Backend& backend)
      : lowering_(graph, steady, ports.has_fresh_weights) {
    std::vector<bool> is_lone;  // For each step, whether its node has no other.
    for (const Node& node : graph.nodes) {
      const std::size_t first = lowering_.steps().size();
      backend.lower(node, lowering_);
      for (Lowering::Step& step : std::span(lowering_.steps()).subspan(first))
        step.node = step.node != nullptr ? step.node : &node;
      is_lone.resize(lowering_.steps().size(), lowering_.steps().size() == first + 1);
    }
    locations_.resize(lowering_.buffer_count() + graph.outputs.size());
    is_steady_.resize(locations_.size());
    keys_.resize(locations_.size());
    for (std::size_t i = 0; i < graph.inputs.size(); ++i) {
      const Port& port = ports.inputs[i];
      bind(graph.inputs[i], port);
      if (port.argument == ports.weights) keys_[graph.inputs[i]] = "weights at " + std::to_string(port.offset);
      is_steady_[graph.inputs[i]] = steady[i];
    }
    for (std::size_t i = 0; i < ports.outputs.size(); ++i) {
      ValueId buffer = lowering_.root_of(graph.outputs[i]);
      if (locations_[buffer]) {  // It is an input, or another output.
        const ValueId copy = lowering_.temporary(lowering_.type_of(buffer));
        backend.emit_copy(std::exchange(buffer, copy), copy, lowering_);
      }
      bind(buffer, ports.outputs[i]);
    }
    is_lone.resize(lowering_.steps().size());
    divide_steps(is_lone);
  }

  /// Moves the preparing steps to `outer`, whose buffers `inputs` are the graph's. Gives the buffers there that the
  /// main stage reads, which become its arguments from `first_argument` on.
  std::vector<ValueId> hoist(Lowering& outer, std::span<const ValueId> inputs, std::size_t first_argument) {
    std::map<ValueId, ValueId> outside;
    for (std::size_t i = 0; i < inputs.size(); ++i) outside[lowering_.graph().inputs[i]] = inputs[i];
    std::vector<ValueId> hoisted;
    const std::vector<bool> is_kept = read_in(main);
    for (Lowering::Step& step : std::exchange(steps_[prepare], {})) {
      for (ValueId& buffer : step.reads) buffer = outside.at(buffer);
      for (ValueId& buffer : step.writes) {
        const ValueId own = std::exchange(buffer, outer.temporary(lowering_.type_of(buffer)));
        outside[own] = buffer;
        if (!is_kept[own]) continue;
        bind(own, {first_argument + hoisted.size()});
        hoisted.push_back(buffer);
      }
      outer.emit_wide(std::move(step.kernel), std::move(step.reads), std::move(step.writes));
    }
    return hoisted;
  }

  void write(Plan& plan) {
    order_preparations();
    place_blocks(plan);
    for (const Stage stage : {prepare, main}) write(stage, plan);
  }

 private:
  static std::vector<ValueId> operands_of(const Lowering::Step& step) {
    std::vector<ValueId> operands = step.reads;
    operands.insert(operands.end(), step.writes.begin(), step.writes.end());
    return operands;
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

  [[nodiscard]] std::vector<bool> read_in(Stage stage) const {
    std::vector<bool> is_read(locations_.size());
    for (const Lowering::Step& step : steps_[stage]) {
      for (const ValueId buffer : step.reads) is_read[buffer] = true;
    }
    return is_read;
  }

  /// A kernel may have built in a constant, or computed an operand itself, which leaves the step for that unread.
  [[nodiscard]] std::vector<bool> idle_steps() {
    const std::vector<Lowering::Step>& steps = lowering_.steps();
    std::vector<bool> is_read(locations_.size());
    std::vector<bool> is_idle(steps.size());
    const auto is_wanted = [&](ValueId buffer) { return is_read[buffer] || locations_[buffer]; };
    for (std::size_t i = steps.size(); i-- > 0;) {
      const Lowering::Step& step = steps[i];
      is_idle[i] = !step.kernel.calls_host && !step.writes.empty() && std::ranges::none_of(step.writes, is_wanted);
      for (const ValueId buffer : step.reads) is_read[buffer] = is_read[buffer] || !is_idle[i];
    }
    return is_idle;
  }

  [[nodiscard]] bool is_preparation(const Lowering::Step& step, const std::vector<int>& writers) const {
    return !step.kernel.calls_host &&
           std::ranges::all_of(step.reads, [&](ValueId buffer) -> bool { return is_steady_[buffer]; }) &&
           std::ranges::all_of(step.writes, [&](ValueId buffer) {
             return writers[buffer] == 1 && !locations_[buffer] && bytes_of(buffer).is_fixed();
           });
  }

  /// The only step of a node computes what its operator says, if it takes just the node's operands.
  void name_after_node(Lowering::Step& step) const {
    const Node& node = *step.node;
    if (!step.kernel.key.empty() || step.writes != node.outputs ||
        !std::ranges::equal(step.reads, node.inputs, {}, {}, [&](ValueId input) { return lowering_.root_of(input); }))
      return;
    Text key = node.op->signature();
    for (const ValueId input : node.inputs) key << " of " << lowering_.type_of(input);
    step.kernel.key = key.str();
  }

  /// Says how a step's results follow from the weights. It is empty if that is not known, or takes too many words.
  [[nodiscard]] std::string key_of(const Lowering::Step& step) const {
    constexpr std::size_t longest = 4096;
    if (step.kernel.key.empty()) return {};
    std::string key = step.kernel.key;
    for (const ValueId buffer : step.writes) key += Text::of(" to ", lowering_.type_of(buffer)).str();
    for (const ValueId buffer : step.reads) {
      if (keys_[buffer].empty()) return {};
      key += " {" + keys_[buffer] + "}";
    }
    return key.size() <= longest ? key : std::string();
  }

  /// Of the preparing steps with one key, only the first remains.
  void divide_steps(const std::vector<bool>& is_lone) {
    const std::vector<bool> is_idle = idle_steps();
    std::vector<ValueId> originals(locations_.size());
    std::iota(originals.begin(), originals.end(), 0);
    std::vector<int> writers(locations_.size());
    for (const Lowering::Step& step : lowering_.steps()) {
      for (const ValueId buffer : step.writes) ++writers[buffer];
    }
    std::map<std::string, std::vector<ValueId>> results;
    for (std::size_t i = 0; i < is_idle.size(); ++i) {
      if (is_idle[i]) continue;
      Lowering::Step& step = lowering_.steps()[i];
      const Stage stage = is_preparation(step, writers) ? prepare : main;
      if (stage == prepare && is_lone[i]) name_after_node(step);
      for (ValueId& buffer : step.reads) buffer = originals[buffer];
      for (const ValueId buffer : step.writes) is_steady_[buffer] = stage == prepare;
      if (const std::string key = stage == prepare ? key_of(step) : std::string(); !key.empty()) {
        const auto [first, is_new] = results.try_emplace(key, step.writes);
        for (std::size_t k = 0; k < step.writes.size(); ++k) {
          originals[step.writes[k]] = first->second[k];
          keys_[step.writes[k]] = key + " result " + std::to_string(k);
        }
        if (!is_new) continue;
      }
      steps_[stage].push_back(std::move(step));
    }
  }

  /// Orders the preparing steps depth first. A temporary, such as a permuted matrix that is packed for a forward and
  /// for a backward pass, then lives only briefly.
  void order_preparations() {
    std::vector<Lowering::Step> steps = std::exchange(steps_[prepare], {});
    std::vector<std::vector<std::size_t>> readers(locations_.size());  // The latest first.
    std::vector<int> missing(steps.size());
    std::vector<std::size_t> ready;
    for (std::size_t i = steps.size(); i-- > 0;) {
      for (const ValueId buffer : steps[i].reads) {
        if (locations_[buffer]) continue;
        readers[buffer].push_back(i);
        ++missing[i];
      }
      if (missing[i] == 0) ready.push_back(i);
    }
    while (!ready.empty()) {
      steps_[prepare].push_back(std::move(steps[ready.back()]));
      ready.pop_back();
      for (const ValueId buffer : steps_[prepare].back().writes) {
        for (const std::size_t reader : readers[buffer]) {
          if (--missing[reader] == 0) ready.push_back(reader);
        }
      }
    }
  }

  /// If the main stage reads a result of a preparing step, all those that anything reads form a block. So a step whose
  /// block is current need never run.
  void place_blocks(Plan& plan) {
    const std::vector<bool> is_kept = read_in(main);
    const std::vector<bool> is_source = read_in(prepare);
    std::map<ValueId, std::size_t> writers;
    for (const Lowering::Step& step : steps_[prepare]) {
      const std::size_t index = plan.preparations_.size();
      Preparation& preparation = plan.preparations_.emplace_back();
      for (const ValueId buffer : step.reads) {
        if (const auto found = writers.find(buffer); found != writers.end())
          preparation.sources.push_back(found->second);
      }
      const bool has_block = std::ranges::any_of(step.writes, [&](ValueId buffer) -> bool { return is_kept[buffer]; });
      for (const ValueId buffer : step.writes) {
        writers[buffer] = index;
        if (!has_block || (!is_kept[buffer] && !is_source[buffer])) continue;
        locations_[buffer] = {Location::block, index, preparation.bytes};
        preparation.bytes += bytes_of(buffer).factor;
        preparation.key += keys_[buffer];
      }
      plan.prepared_bytes_ += preparation.bytes;
    }
  }

  void write(Stage stage, Plan& plan) {
    std::vector<Lowering::Step>& steps = steps_[stage];
    arenas_ = {};
    last_use_.assign(locations_.size(), 0);
    for (std::size_t i = 0; i < steps.size(); ++i) {
      for (const ValueId buffer : operands_of(steps[i])) last_use_[buffer] = i;
    }
    for (std::size_t i = 0; i < steps.size(); ++i) {
      for (const ValueId buffer : steps[i].writes) {
        if (!locations_[buffer]) locations_[buffer] = place(buffer, stage, i);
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
      }
      append(std::move(step), stage, plan);
    }
    std::ranges::transform(arenas_, plan.arena_bytes_[stage].begin(), &Arena::size);
  }

  Location place(ValueId buffer, Stage stage, std::size_t step_index) {
    const Lowering::Step& step = steps_[stage][step_index];
    const auto elements = [&](ValueId of) { return product(lowering_.type_of(of).shape); };
    for (const ValueId read : step.reads) {
      if (step.kernel.in_place && last_use_[read] == step_index && location_of(read).space == Location::workspace &&
          elements(read) == elements(buffer)) {
        last_use_[read] = steps_[stage].size();  // Its bytes now belong to the output, which will free them.
        return location_of(read);
      }
    }
    const Extent bytes = bytes_of(buffer);
    const auto symbol = static_cast<std::size_t>(bytes.symbol);
    return {Location::workspace, symbol, arenas_[symbol].take(bytes.factor)};
  }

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

  Lowering lowering_;
  std::array<std::vector<Lowering::Step>, 2> steps_;
  std::vector<std::optional<Location>> locations_;
  std::vector<bool> is_steady_;
  std::vector<std::string> keys_;  ///< Of the steady buffers, where they are known.
  std::vector<std::size_t> last_use_;
  std::array<Arena, symbol_count> arenas_;
};

Plan::Plan(const Graph& graph, const Ports& ports, const Backend& backend) {
  const std::vector<bool> steady = ports.steady_inputs();
  Compiler(backend.optimized(graph, steady), ports, steady, backend).write(*this);
}

Plan::Plan(const Graph& body, std::span<const ValueId> constants, const Backend& backend, Lowering& outer) {
  Ports ports;
  std::vector<bool> steady;
  for (std::size_t i = 0; i < body.inputs.size(); ++i) {
    ports.inputs.push_back({i});
    // A constant of a fixed size is most likely a weight.
    steady.push_back(i < constants.size() && product(body.types[body.inputs[i]].shape).is_fixed());
  }
  for (std::size_t i = 0; i < body.outputs.size(); ++i) ports.outputs.push_back({body.inputs.size() + i});
  const Graph optimized = backend.optimized(body, steady);
  Compiler compiler(optimized, ports, steady, backend);
  hoisted_ = compiler.hoist(outer, constants, body.inputs.size() + body.outputs.size());
  compiler.write(*this);
}

}  // namespace neurtran
