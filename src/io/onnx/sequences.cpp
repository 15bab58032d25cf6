#include "io/onnx/sequences.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <optional>
#include <utility>

#include "base/attributes.hpp"
#include "io/files.hpp"
#include "io/onnx/rewriter.hpp"

namespace neurtran::io::onnx {
namespace {

/// A sequence is a list of arrays, or the parts of one array. Only that array's shape tells how many those are.
struct Sequence {
  Rewriter::Inputs list;
  std::string_view whole;  ///< Empty for a list.
  std::string_view split;
  Attributes how;  ///< The options of the layers that take the parts.

  /// Within a loop that carries a sequence, the name of the carry. `list` then has what this step has added to it.
  std::string_view carry;
};

/// The entries along the first axis of an array.
Sequence entries_of(std::string_view whole) { return {.whole = whole, .how = {{"keepdims", std::int64_t{0}}}}; }

class SequenceResolver {
 public:
  SequenceResolver(File& file, const std::filesystem::path& path) : file_(file), path_(path), out_(file) {
    out_.rewrite_all([&](Node& node) { return rewrite(node); });
    for (const ValueInfo& output : file.outputs) {
      if (sequences_.contains(output.name)) unsupported("the output ", Quoted{output.name}, " is a sequence");
    }
  }

 private:
  /// What a loop's start has found of the sequences that it carries.
  struct Carried {
    std::size_t place;  ///< Among the carries.
    std::string_view name;
    Rewriter::Inputs start;
  };

  bool rewrite(Node& node) {
    if (node.is_marker && node.op_type == "LoopStart") start_loop(node);
    if (node.is_marker && node.op_type == "LoopEnd" && end_loop(node)) return true;
    if (node.is_standard() && (makes_sequence(node) || reads_sequence(node))) return true;
    if (node.op_type == "Identity" || node.op_type == "Cast") {
      const bool stays_whole = node.op_type == "Identity" || read_integer(node.attributes, "to") == int64_type;
      if (stays_whole && node.inputs.size() == 1) copies_.emplace(node.outputs[0], original(node.inputs[0]));
    }
    for (const std::string_view input : node.inputs) {
      if (sequences_.contains(input) && node.op_type != "SequenceMap")  // That is refused by its name.
        unsupported("it cannot take the sequence ", Quoted{input});
    }
    return false;
  }

  static std::string_view operand(const Node& node, std::size_t place) {
    return place < node.inputs.size() ? node.inputs[place] : "";
  }

  [[nodiscard]] std::string_view original(std::string_view name) const {
    const auto found = copies_.find(name);
    return found == copies_.end() ? name : found->second;
  }

  [[nodiscard]] const Sequence& sequence_of(const Node& node) const {
    const auto found = sequences_.find(operand(node, 0));
    if (found == sequences_.end())
      unsupported(Quoted{operand(node, 0)}, " must be a sequence whose arrays the file lists, splits or stacks");
    const bool appends = node.op_type == "SequenceInsert" && node.inputs.size() == 2;
    if (!found->second.carry.empty() && !appends) unsupported("a loop can only append to a sequence that it carries");
    return found->second;
  }

  [[nodiscard]] std::optional<std::int64_t> known_position(std::string_view name) const {
    const auto found = file_.constants.find(original(name));
    if (found == file_.constants.end()) return std::nullopt;
    return Size(only_number(read_values(found->second, path_).view(), name)).fixed();
  }

  /// The operand `place` of a node as a position among `count`, in a list of `length` arrays. By default it is the
  /// last.
  [[nodiscard]] std::ptrdiff_t position_in(const Node& node, std::size_t place, std::int64_t length,
                                           std::int64_t count) const {
    const std::optional<std::int64_t> given =
        operand(node, place).empty() ? count - 1 : known_position(node.inputs[place]);
    if (!given) unsupported("its position must be a constant");
    if (!Range{-length, count}.contains(*given))
      invalid("the position ", *given, " lies outside a sequence of ", length, " arrays");
    return *given < 0 ? *given + length : *given;
  }

  std::string_view part_at(const Sequence& sequence, std::string_view position) {
    return out_.apply("SequenceAt", {sequence.whole, sequence.split, position}, {}, sequence.how);
  }

  Sequence as_list(const Sequence& sequence) {
    if (sequence.whole.empty()) return sequence;
    const auto sizes = file_.constants.find(sequence.split);
    if (sizes == file_.constants.end() || sizes->second.dims.size() != 1)
      unsupported("it can change only a sequence whose length the file states");
    Sequence result;
    for (std::int64_t i = 0; i < sizes->second.dims[0]; ++i)
      result.list.push_back(part_at(sequence, out_.integers({i}, {})));
    return result;
  }

  std::string_view joined_list(Rewriter::Inputs list, std::int64_t axis, bool on_new_axis) {
    if (list.empty()) invalid("its sequence is empty");
    const std::string_view axes = out_.integer_list({axis});
    for (std::string_view& name : list) name = on_new_axis ? out_.apply("Unsqueeze", {name, axes}) : name;
    return out_.apply("Concat", std::move(list), {{"axis", axis}});
  }

  void define(std::string_view name, Sequence sequence) {
    constexpr std::size_t most_listed = 1 << 24;
    listed_ += sequence.list.size();
    if (listed_ > most_listed) unsupported("its sequences can list at most ", most_listed, " arrays in all");
    if (!sequences_.emplace(name, std::move(sequence)).second)
      bad_file("it computes ", Quoted{name}, ", which exists already");
  }

  bool makes_sequence(const Node& node) {
    const std::string_view op = node.op_type;
    Sequence result;
    if (op == "SequenceConstruct") {
      result.list = node.inputs;
    } else if (op == "SplitToSequence" && !operand(node, 0).empty()) {
      result = {.whole = node.inputs[0], .split = operand(node, 1)};
      for (const auto& [name, value] : node.attributes) {
        if (name != "axis" && name != "keepdims") refuse_attribute(name, op);
        result.how[name == "axis" ? "split_axis" : name] = value;
      }
    } else if (op == "Identity" && sequences_.contains(operand(node, 0))) {
      result = sequences_.at(node.inputs[0]);
    } else if (op == "SequenceInsert") {
      if (operand(node, 1).empty()) bad_file("it has no array to insert");
      result = as_list(sequence_of(node));
      const std::int64_t length = std::ssize(result.list);
      result.list.insert(result.list.begin() + position_in(node, 2, length, length + 1), node.inputs[1]);
    } else if (op == "SequenceErase") {
      result = as_list(sequence_of(node));
      const std::int64_t length = std::ssize(result.list);
      result.list.erase(result.list.begin() + position_in(node, 1, length, length));
    } else if (op != "SequenceEmpty") {
      return false;
    }
    define(node.outputs[0], std::move(result));
    return true;
  }

  bool reads_sequence(Node& node) {
    const std::string_view op = node.op_type;
    if (op != "SequenceAt" && op != "SequenceLength" && op != "ConcatFromSequence") return false;
    const Sequence& sequence = sequence_of(node);
    const std::int64_t length = std::ssize(sequence.list);
    std::string_view result;
    if (!sequence.whole.empty()) {
      result = out_.apply(op, {sequence.whole, sequence.split, operand(node, 1)}, node.attributes, sequence.how);
    } else if (op == "SequenceLength") {
      result = out_.integers({length}, {});
      copies_.emplace(node.outputs[0], result);
    } else if (op == "ConcatFromSequence") {
      result = joined_list(sequence.list, required(read_integer(node.attributes, "axis"), "axis"),
                           read_flag(node.attributes, "new_axis").value_or(false));
    } else if (known_position(operand(node, 1))) {
      result = sequence.list[static_cast<std::size_t>(position_in(node, 1, length, length))];
    } else {
      result = part_at(entries_of(joined_list(sequence.list, 0, true)), operand(node, 1));
    }
    out_.finish(result, node.outputs[0]);
    return true;
  }

  // A sequence to which each step appends an array becomes one of the loop's stacked results. The inputs and the
  // outputs of the start are the count, the condition and the carries.
  void start_loop(Node& node) {
    std::vector<Carried>& carried = loops_.emplace_back();
    for (std::size_t i = std::min(node.inputs.size(), node.outputs.size()); i-- > 2;) {
      const auto found = sequences_.find(node.inputs[i]);
      if (found == sequences_.end()) continue;
      if (!found->second.carry.empty()) unsupported("loops within each other cannot append to one sequence");
      carried.push_back({i - 2, node.outputs[i], as_list(found->second).list});
      define(node.outputs[i], {.carry = node.outputs[i]});
      node.inputs.erase(node.inputs.begin() + static_cast<std::ptrdiff_t>(i));
      node.outputs.erase(node.outputs.begin() + static_cast<std::ptrdiff_t>(i));
    }
  }

  // The inputs of the end are the condition, the carries and what is stacked. Its outputs are the latter two.
  bool end_loop(Node& node) {
    if (loops_.empty()) return false;
    const std::vector<Carried> carried = std::move(loops_.back());
    loops_.pop_back();
    if (carried.empty()) return false;
    while (node.outputs.size() + 1 < node.inputs.size()) node.outputs.push_back(out_.new_name("unused"));
    Rewriter::Inputs results;
    for (const Carried& one : carried) {
      const auto found = sequences_.find(operand(node, one.place + 1));
      if (found == sequences_.end() || found->second.carry != one.name || found->second.list.size() != 1)
        unsupported("each step of a loop must append one array to a sequence that it carries");
      results.push_back(node.outputs[one.place]);
      node.inputs.erase(node.inputs.begin() + static_cast<std::ptrdiff_t>(one.place) + 1);
      node.outputs.erase(node.outputs.begin() + static_cast<std::ptrdiff_t>(one.place));
      node.inputs.push_back(found->second.list[0]);
      node.outputs.push_back(out_.new_name("stacked"));
    }
    if (std::ranges::any_of(node.inputs, [&](std::string_view name) { return sequences_.contains(name); }))
      unsupported("a loop cannot stack sequences");
    file_.nodes.push_back(node);
    for (std::size_t i = 0; i < carried.size(); ++i) {
      std::string_view all = node.outputs[node.outputs.size() - carried.size() + i];
      if (!carried[i].start.empty()) all = joined_list({joined_list(carried[i].start, 0, true), all}, 0, false);
      if (!results[i].empty()) define(results[i], entries_of(all));
    }
    return true;
  }

  File& file_;
  const std::filesystem::path& path_;
  Rewriter out_;
  std::map<std::string_view, Sequence> sequences_;
  std::map<std::string_view, std::string_view> copies_;  ///< From the result of an Identity or a Cast to its source.
  std::vector<std::vector<Carried>> loops_;
  std::size_t listed_ = 0;
};

}  // namespace

void resolve_sequences(File& file, const std::filesystem::path& path) { const SequenceResolver resolver(file, path); }

}  // namespace neurtran::io::onnx
