#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/lazy.hpp"
#include "base/random.hpp"
#include "base/shared_cache.hpp"
#include "neurtran/cells.hpp"
#include "nn/build/architecture.hpp"
#include "nn/model/derivative_plans.hpp"
#include "nn/model/fold_check.hpp"
#include "runtime/executable.hpp"
#include "runtime/mirror.hpp"

namespace neurtran {

class Batches;
class ColumnRunner;
struct Draw;

/// A model keeps plans for at most so many shapes of its inputs.
inline constexpr std::size_t max_cached_shapes = 128;

/// An architecture with values for its weights. Any number of threads may call its const members at once.
class Model {
 public:
  /// With no `stored` weights, they are drawn from `seed`. Each stored array is freed as soon as it has been copied.
  Model(std::vector<Layer> layers, DataType type, std::int64_t seed, StoredWeights stored = {});

  [[nodiscard]] const Architecture& architecture() const { return *architecture_; }
  [[nodiscard]] std::int64_t seed() const { return seed_; }

  /// How many predictions have drawn random numbers. Checkpoints keep it, so that a restart goes on with the next.
  [[nodiscard]] std::int64_t draws() const { return draws_.count; }
  void set_draws(std::int64_t count) { draws_.count = count; }

  /// The random numbers of a new prediction, or those of the last, at which a derivative is taken.
  [[nodiscard]] RandomStream noise(bool is_new) const {
    return {seed_, RandomStream::Use::noise, -1 - (is_new ? ++draws_.count : draws_.count.load())};
  }

  /// Where its plans run. It is chosen before the first of them is made.
  [[nodiscard]] const Target& target() const { return target_; }
  void move_to(const Target& target);

  /// How the ranks have split the field, or null. It is chosen with the target, which must be for subdomains.
  [[nodiscard]] const std::shared_ptr<const Decomposition>& decomposition() const { return decomposition_; }
  void decompose(std::shared_ptr<const Decomposition> decomposition) { decomposition_ = std::move(decomposition); }

  /// Refuses a call that needs the whole field.
  void require_whole_field(std::string_view call) const;

  /// All the weights, as one vector: the parameters, and then the statistics. They lie in the host's memory, or on the
  /// model's `device`.
  [[nodiscard]] ConstView values(Device* device = nullptr) const { return values_.view(device); }
  [[nodiscard]] ConstView parameters(Device* device = nullptr) const {
    return rows_of(values(device), {0, architecture_->parameter_count});
  }
  [[nodiscard]] ConstView statistics(Device* device = nullptr) const {
    return rows_of(values(device), {architecture_->parameter_count, architecture_->value_count});
  }

  /// These give the weights a new version, so use the view before the next call of a const member.
  View change_values(Device* device = nullptr);
  View change_parameters(Device* device = nullptr) {
    return rows_of(change_values(device), {0, architecture_->parameter_count});
  }
  View change_statistics(Device* device = nullptr) {
    return rows_of(change_values(device), {architecture_->parameter_count, architecture_->value_count});
  }
  [[nodiscard]] std::uint64_t version() const { return version_; }

  /// Where the weights lie, if `values()` is the given argument of a plan.
  [[nodiscard]] std::vector<Port> weight_ports(std::size_t argument) const;

  /// A plan for a graph whose argument 0 is `values()`, and which shares what it prepares with the model's others. It
  /// must run only with this model's weights and version, and not with those of a copy. `places` is as in
  /// `compile_plan`.
  [[nodiscard]] std::unique_ptr<Executable> compile(const Specialization& shapes, const Graph& graph,
                                                    const Ports& ports, std::span<const FieldPlace> places) const;

  /// As `Architecture::specialize`, for this model's target and decomposition.
  [[nodiscard]] std::shared_ptr<const Specialization> specialize(std::span<const ConstView> arrays, Purpose purpose,
                                                                 Lengths lengths = Lengths::exact) const;

  /// A copy of every weight and constant.
  [[nodiscard]] StoredWeights stored() const;

  /// The same model, but with these cells for the pooling layer of the given name.
  [[nodiscard]] Model with_cells(std::string_view layer, const Cells& cells) const;

  /// The same model, but with the weights of this name frozen, or thawed. Thawed by its whole name, a constant becomes
  /// a weight.
  [[nodiscard]] Model with_frozen(std::string_view name, bool is_frozen) const;

  /// The graph that serves these arrays, one for each input. They need no data unless their values decide a shape.
  [[nodiscard]] std::shared_ptr<const Specialization> specialization_for(std::span<const ConstView> x,
                                                                         Lengths lengths = Lengths::exact) const;

  /// A new plan for predictions, which `folds` the scales into the weights or not.
  [[nodiscard]] std::unique_ptr<Executable> compile_forward(const Specialization& shapes, bool folds) const;

  /// The extents of the array that `predict` fills for this output.
  [[nodiscard]] Extents output_extents(std::span<const ConstView> x, std::size_t output) const;

  /// Arrays go by name if they have one, and else by place. Named outputs may be left out.
  /// With `layer_seconds`, the batch goes in one piece, and each layer's time is added there.
  void predict(std::span<const ConstView> x, std::span<const View> y,
               std::vector<double>* layer_seconds = nullptr) const;

  /// The same with dropout and noise.
  void sample(std::span<const ConstView> x, std::span<const View> y, const Draw& draw) const;

  /// The short way for one sample, of a network that takes a vector of reals to another. It is null for any other, and
  /// until `predict` has prepared this version of the weights. What it refuses is for `predict` to do, or to explain.
  [[nodiscard]] const ColumnRunner* column_runner() const { return columns_.current.load(std::memory_order_acquire); }

  // In the lists of derivatives, an array that is left out is zero or is not wanted. The name "parameters" stands for
  // the vector of those.

  using Given = std::span<const ConstView>;
  using Wanted = std::span<const View>;

  void tangent(Given x, Given dx, Wanted dy) const;
  void adjoint(Given x, Given dy, Wanted dx) const;

  /// The tangent, along `dx`, of the adjoint for `dy`.
  void hessian_product(Given x, Given dy, Given dx, Wanted product) const;

  /// For each sample, a matrix with a row for each element of an output, and a column for each of an input. Their names
  /// may be empty for the first ones.
  void jacobian(Given x, const View& matrices, std::string_view output, std::string_view input, bool by_columns) const;

  /// Keeps what the two calls below need of the pass through `x`, and fills the outputs `y`.
  [[nodiscard]] std::shared_ptr<const Linearized> linearize(Given x, Wanted y, bool with_parameters) const;
  void tangent(const Linearized& point, Given dx, Wanted dy) const;
  void adjoint(const Linearized& point, Given dy, Wanted dx) const;

 private:
  struct Plans {
    std::shared_ptr<const Specialization> specialization;
    bool is_exact = true;  ///< It was made for `Lengths::exact`.

    // NOLINTBEGIN(readability-redundant-member-init): so that they can be left out.
    Lazy<FoldCheck> fold_check{};
    std::array<Lazy<Executable>, 2> forward{};  ///< Without and with folded scales.
    SharedCache<DerivativePlan, 16> derivatives{};
    // NOLINTEND(readability-redundant-member-init)
    std::array<Lazy<std::shared_ptr<const LinearPlans>>, 3> linear{};  ///< As `forward`, and with the parameters.
  };

  /// The short way for columns. A copy starts empty.
  struct Columns {
    Columns() = default;
    Columns(const Columns& /*other*/) {}
    Columns& operator=(const Columns&) = delete;
    ~Columns() = default;

    Lazy<Plans> plans;  ///< For the first vector that an input of any shape has got.
    std::array<Lazy<std::shared_ptr<const ColumnRunner>>, 2> runners;  ///< As `Plans::forward`.
    mutable std::atomic<const ColumnRunner*> current{nullptr};
  };

  /// A number that no other model has, not even a copy.
  struct Identity {
    Identity();
    Identity(const Identity& /*other*/) : Identity() {}
    Identity& operator=(const Identity&) = delete;
    ~Identity() = default;

    std::uint64_t number;
  };

  struct Draws {
    Draws() = default;
    Draws(const Draws& other) : count(other.count.load()) {}
    Draws& operator=(const Draws&) = delete;
    ~Draws() = default;

    mutable std::atomic<std::int64_t> count = 0;
  };

  /// Calls `body(plans, arrays)` with the arrays in the order of the inputs.
  template <class Body>
  auto with_plans(std::span<const ConstView> x, Lengths lengths, const Body& body) const;

  /// The plans for each shape pack the weights of convolutions anew, and on a device have their own workspace, so
  /// those keep fewer.
  [[nodiscard]] std::size_t cached_shapes() const;

  [[nodiscard]] bool folds_scales(const Plans& plans) const;
  [[nodiscard]] const Executable& forward(const Plans& plans) const;

  /// On a split field, the ranks must make the same call, with the same values in the arrays that are no part of it.
  static void require_same_call(const Specialization& shapes, const Batches& batches,
                                std::span<const FieldPlace> inputs, std::string_view call);

  /// Runs a plan for predictions.
  void run_forward(const Executable& executable, const Specialization& shapes, const Batches& batches,
                   std::vector<double>* layer_seconds) const;

  /// The plans that the short way may use in place of these, since they last as long as the model. It may be null.
  [[nodiscard]] const Plans* lasting_plans(const Plans& plans) const;

  /// After a prediction with lasting plans, lets columns take the short way if the network suits that.
  void open_short_way(const Plans& plans) const;

  /// The tangents `dx` and the cotangents `dy` are left out where the mode takes none.
  void differentiate(Derivative::Mode mode, Given x, Given dx, Given dy, Wanted results) const;
  void apply(const Linearized& point, Derivative::Mode mode, Given seeds, Wanted results) const;

  std::shared_ptr<const Architecture> architecture_;
  std::int64_t seed_;
  Draws draws_;
  Identity identity_;
  Target target_;
  std::shared_ptr<const Decomposition> decomposition_;
  Mirror values_;
  std::uint64_t version_ = 0;
  Lazy<std::shared_ptr<PreparedStore>> prepared_;
  Plans fixed_;                                   ///< If the architecture is, and the target is not for subdomains.
  SharedCache<Plans, max_cached_shapes> cached_;  ///< Otherwise.
  SharedCache<Plans, 16> sampling_;
  Columns columns_;
};

/// The part of a vector like `Model::values()` that belongs to `weight`, in the weight's shape.
View part_for(const Weight& weight, const View& vector);
ConstView part_for(const Weight& weight, const ConstView& vector);

}  // namespace neurtran
