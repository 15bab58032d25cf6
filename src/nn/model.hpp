#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "base/lazy.hpp"
#include "neurtran/cells.hpp"
#include "nn/architecture.hpp"
#include "runtime/executable.hpp"

namespace neurtran {

/// An architecture with values for its weights. Any number of threads may call its const members at once.
class Model {
 public:
  /// With no `stored` weights, they are drawn from `seed`.
  Model(std::vector<Layer> layers, DataType type, std::int64_t seed, const StoredWeights& stored = {});

  [[nodiscard]] const Architecture& architecture() const { return *architecture_; }
  [[nodiscard]] std::int64_t seed() const { return seed_; }

  /// All the weights, as one vector.
  [[nodiscard]] ConstView parameters() const { return parameters_.view(); }

  /// Gives the weights a new version, so use the view before the next call of a const member.
  View change_parameters();
  [[nodiscard]] std::uint64_t version() const { return version_; }

  /// Where the weights lie, if `parameters()` is the given argument of a plan.
  [[nodiscard]] std::vector<Port> weight_ports(std::size_t argument) const;

  /// The same model, but with these cells for the pooling layer of the given name.
  [[nodiscard]] Model with_cells(std::string_view layer, const Cells& cells) const;

  void predict(std::span<const ConstView> x, std::span<const View> y) const;
  void tangent(const ConstView& x, const ConstView& dx, const View& dy) const;
  void adjoint(const ConstView& x, const ConstView& dy, const View& dx) const;

 private:
  enum Mode : std::uint8_t { forward, tangent_linear, adjoint_linear };

  struct Operand {
    const ConstView& view;
    std::string_view name;
    const Terminal& terminal;
  };
  using Operands = ShortList<Operand, max_terminals>;

  [[nodiscard]] std::unique_ptr<const Executable> compile(Mode mode) const;
  void check_indices(std::span<const ConstView> inputs) const;

  /// The first `inputs` operands are read, and the others written.
  void run(Mode mode, const Operands& operands, std::size_t inputs) const;

  std::shared_ptr<const Architecture> architecture_;
  std::int64_t seed_;
  Array parameters_;
  std::uint64_t version_ = 0;
  std::array<Lazy<Executable>, 3> executables_;  ///< By mode. The shape of a sample is fixed, so these are all.
};

/// The part of a vector like `Model::parameters()` that belongs to `weight`, in the weight's shape.
View part_for(const Weight& weight, const View& vector);
ConstView part_for(const Weight& weight, const ConstView& vector);

}  // namespace neurtran
