#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "gpu/context.hpp"

namespace neurtran::gpu {

/// What lowering a node for a device works with.
struct Emitter {
  [[nodiscard]] TensorType type_of(ValueId buffer) const { return lowering.type_of(buffer); }
  [[nodiscard]] const Driver::Traits& traits() const { return context.traits(); }

  Context& context;
  Lowering& lowering;
  Precision precision;
  const Backend* plain;  ///< For the body of a `FusedRows`: the same back end without those.
};

/// float64 as the i64 of its bits, and any other type as itself.
constexpr DataType stored_type(DataType type) { return type == DataType::float64 ? DataType::int64 : type; }

/// The most that a u32 may count, with room for the threads that overshoot.
inline constexpr std::int64_t most_in_32_bits = std::int64_t{1} << 31;

/// A lasting copy of the host's bytes.
std::shared_ptr<const DeviceMemory> uploaded(Device& device, const void* data, std::int64_t bytes);

/// Refuses float64 on a device that cannot compute in it.
void require_type(DataType type, const Device& device);

/// What the kernel of a `KernelWriter` knows by the names of the symbols, and as `first_sample`.
inline std::array<std::int64_t, symbol_count> numbers_of(const Call& call) {
  return {call.symbols[1], call.symbols[2], call.symbols[3], call.symbols[4], call.symbols[5], call.first_sample};
}

/// One kernel of a plan, while it is written.
class KernelWriter {
 public:
  /// With `stored` the pointer has the `stored_type`, and so needs no float64 of the device.
  enum Access : std::uint8_t { narrow, wide, probed, stored };

  using Groups = std::function<std::int64_t(const SymbolValues&)>;

  explicit KernelWriter(const Emitter& emitter) : emitter_(emitter) {}

  /// These add a pointer of the buffer's type to the source.
  void read(std::string name, ValueId buffer, Access access = narrow);
  void write(std::string name, ValueId buffer, Access access = narrow);

  /// Adds a pointer to these `i64`s, which stay on the device.
  void add_table(std::string name, std::span<const std::int64_t> values);

  /// Says that no index or offset goes far beyond `count`. The type `usize` is then u32 in the calls that allow it.
  void count_to(Extent count) { counts_.push_back(count); }

  /// Adds `GLOBAL i64* fault`, the device's `Fault`.
  void may_fault() { may_fault_ = true; }

  /// Adds the kernel to the plan. With `in_place`, what it writes may lie where something of that size did that it
  /// reads.
  void emit(Groups groups, bool in_place = false);

  /// The same, with a thread for each of `items`, and up to a group's worth more.
  void emit(Extent items, bool in_place = false);

  /// For kernels that each call chooses. `make` gets the source, with its buffers in the order of a call's operands.
  void emit_chosen(const std::function<decltype(Kernel::run)(const Source&)>& make);

  Source source;
  std::string key;  ///< As `Kernel::key`.

 private:
  const Emitter& emitter_;
  std::vector<ValueId> reads_;
  std::vector<ValueId> writes_;
  std::vector<Source::Buffer> written_;
  std::vector<Source::Buffer> table_names_;
  std::vector<std::shared_ptr<const DeviceMemory>> tables_;
  std::vector<Extent> counts_;
  bool may_fault_ = false;
};

}  // namespace neurtran::gpu
