#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "nn/model/model.hpp"
#include "train/data/feeds.hpp"

namespace neurtran {

/// What a loss asks of the arrays for one output.
struct Demand {
  enum Kind : std::uint8_t {
    nothing,
    values,         ///< In the output's shape, or class labels if there is a `class_axis`.
    probabilities,  ///< The same, from 0 to 1.
    any_shape,      ///< For the host's own loss.
  };

  Kind kind = nothing;
  std::optional<std::size_t> class_axis = std::nullopt;

  /// Along it, the output has the means and then the spreads, and the target is half as long.
  std::optional<std::size_t> spread_axis = std::nullopt;
};

/// The caller's arrays, checked, and seen with their samples first. Those in memory are checked in full at once, and
/// sources a part at a time, as they are read. Arrays on the device stay there, unless the host has to read them, and
/// are checked batch by batch.
class Examples {
 public:
  struct Field {
    enum Role : std::uint8_t { input, target, labels, weights, mask };

    [[nodiscard]] bool has_gaps() const { return source && source->form().has_gaps; }
    [[nodiscard]] std::int64_t row_size() const { return checked_product(rows.extents().subspan(1)); }

    Role role;
    std::size_t spec;
    ConstView rows;  ///< With no data if there is a source.
    std::shared_ptr<const Source> source;
    bool is_shared;  ///< Its one row serves all the samples.
    Symbol symbol;   ///< What its rows are.
  };

  /// The places among the fields of the arrays for one output.
  struct Output {
    Demand demand;
    std::optional<std::size_t> target = std::nullopt;
    std::optional<std::size_t> weights = std::nullopt;
    std::optional<std::size_t> mask = std::nullopt;
    std::int64_t classes = 1;
    std::int64_t terms = 1;    ///< Of a sample's loss.
    bool is_weighted = false;  ///< The terms differ in their weight.
  };

  /// `demands` has an entry for each output, or none at all.
  Examples(const Model& model, std::shared_ptr<const Specialization> shapes, const Feeds& feeds,
           std::span<const Demand> demands);

  [[nodiscard]] std::int64_t size() const { return counts_[index_of(Symbol::samples)]; }
  [[nodiscard]] const SymbolValues& counts() const { return counts_; }

  /// Numbers the samples through the ranks. On a split field, each rank has a part of them all.
  [[nodiscard]] Ranks::Census census(const Ranks& ranks) const {
    return shapes_->split ? Ranks().count(size()) : ranks.count(repeats_first_rank_ ? 0 : size());
  }

  /// The rows that belong to a sample: itself, or the nodes or the edges of that graph.
  [[nodiscard]] Range rows_in(std::int64_t sample, Symbol symbol) const;

  [[nodiscard]] Device* device() const { return device_; }
  [[nodiscard]] const Specialization& shapes() const { return *shapes_; }

  /// The inputs come first.
  [[nodiscard]] const std::vector<Field>& fields() const { return fields_; }
  [[nodiscard]] const std::vector<Output>& outputs() const { return outputs_; }

  /// That of the output, but for what its loss takes as spreads.
  [[nodiscard]] TensorSpec target_spec(std::size_t output) const;

  /// The type in which a batch holds a field.
  [[nodiscard]] DataType batch_type(const Field& field) const;

  /// Copies the labels, weights and masks on the device to the host, to check them in full.
  void check_device_arrays() const;

  /// Refuses bad values in `rows` of a field, which start at its sample `first`.
  void check(const Field& field, const ConstView& rows, std::int64_t first) const;

  /// What the caller calls an array.
  [[nodiscard]] std::string name_of(Field::Role role, std::size_t spec) const;

 private:
  [[nodiscard]] ConstView view_of(const Feed& feed) const;
  std::size_t add(Field::Role role, std::size_t spec, const Feed& feed, const ConstView& rows, bool is_shared);
  [[nodiscard]] bool can_stay_on_device(const Field& field) const;
  void add_inputs(const Feeds& feeds);
  void find_graphs();
  void add_target(std::size_t spec, const Feed& feed);
  void add_mask(std::size_t spec, const Feed& feed);

  const Architecture& architecture_;
  Device* device_;
  std::shared_ptr<const Specialization> shapes_;
  bool repeats_first_rank_;
  std::vector<Field> fields_;
  std::vector<Output> outputs_;
  std::vector<std::shared_ptr<const Array>> kept_;  ///< Sources with no axis of samples, and arrays from the device.
  SymbolValues counts_{};
  std::array<std::vector<std::int64_t>, symbol_count>
      starts_;  ///< Of the nodes and the edges of each graph, and their end.
  bool has_sample_axis_ = false;
};

/// Whether the terms of this output's loss will differ in their weight.
bool is_weighted(const Feeds::Output& output);

/// Refuses a label or a probability that lies outside `allowed`.
void require_within(Range allowed, bool is_label, std::int64_t sample, double value);

}  // namespace neurtran
