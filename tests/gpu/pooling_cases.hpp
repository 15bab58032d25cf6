// Poolings with all their options, on a device and on the CPU.
#pragma once

#include <optional>
#include <string>

#include "gpu/context.hpp"
#include "runtime/standalone_pooling.hpp"
#include "support/pooling_trials.hpp"

namespace neurtran::test {

struct PoolingCase {
  /// Where the arrays lie that the device gets.
  enum Home : std::uint8_t { host, device, off_alignment, with_gaps };

  [[nodiscard]] Layer layer() const;
  [[nodiscard]] std::string text() const;

  Trial trial;
  DataType type = DataType::float32;
  std::optional<DataType> indices = std::nullopt;  ///< Without them, the backward pass takes x.
  Home home = device;
  bool column_major = false;
  std::optional<DataType> mask = std::nullopt;
  std::optional<DataType> weights = std::nullopt;
  bool unpools = false;
  bool shuffles = false;  ///< The indices that are handed back lie anywhere, and many are the same.
};

/// One that the CPU takes.
PoolingCase random_case(Random& random, std::int64_t size);

std::unique_ptr<StandalonePooling> standalone_pooling(const Layer& layer, DataType type, const Index& shape,
                                                      gpu::Context* device);

/// The results of each pass, on values that follow from `seed`. `device` must admit its own memory; null is the CPU.
Tensors results_of(const PoolingCase& given, std::uint64_t seed, gpu::Context* device);

/// Expects the CPU's results.
void check(const PoolingCase& given, std::uint64_t seed, gpu::Context& device);

/// Between them, these reach each kernel in each of its forms.
std::vector<PoolingCase> cases_for_each_kernel();

}  // namespace neurtran::test
