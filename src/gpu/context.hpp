#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "gpu/source.hpp"
#include "runtime/device.hpp"

namespace neurtran::gpu {

class Context;

using KernelHandle = std::shared_ptr<const Driver::Handle>;

/// A kernel, which is compiled when it is first needed. Any number of threads may launch it. It must outlive a
/// recording or a rehearsal that launches it.
class Program {
 public:
  Program(Context& context, Source source) : context_(context), source_(std::move(source)) {}

  /// The addresses and the numbers are in the order of the source. No groups mean no launch.
  void launch(std::int64_t groups, std::span<void* const> addresses, std::span<const std::int64_t> numbers = {}) const;

 private:
  Context& context_;
  Source source_;
  mutable std::map<Source::Alignment, KernelHandle> variants_;
};

/// A device that runs generated kernels.
class Context final : public Device {
 public:
  Context(std::string name, std::unique_ptr<Driver> driver);

  [[nodiscard]] const Backend& backend(Precision precision) const override {
    return *backends_[static_cast<std::size_t>(precision)];
  }
  void gather_rows(const ConstView& from, std::span<const std::int64_t> rows, const View& to) override;

  void rehearse(const std::function<void()>& work) override;

  /// With the device locked, whether the steps of a plan must leave its memory alone.
  [[nodiscard]] bool is_rehearsing() const { return wanted_.has_value(); }

  /// `Driver::copy`, for a step of a plan.
  void copy(const void* from, void* to, std::int64_t bytes);

  /// The kernel with this whole text: one that is in use or was lately, or else from the disk, or else compiled.
  KernelHandle kernel_for(const std::string& text);

 private:
  friend Program;

  /// The text of the kernel that each of these handles is to get.
  using Requests = std::map<KernelHandle*, std::string>;

  struct Kept {
    KernelHandle kernel;
    std::int64_t last_use = 0;  ///< Counted in requests for a kernel.
  };

  void provide(const Requests& requests);
  void forget_idle_kernels();
  void convert(const ConstView& from, const View& to, std::int64_t lowered_by) override;

  /// With `rows`, the address of an i64 for each entry of the first axis of `to`, which names that of `from`.
  void copy_strided(const ConstView& from, const View& to, std::int64_t lowered_by, void* rows);

  std::map<std::array<std::int64_t, 5>, Program> copiers_;
  DeviceMemory rows_;
  std::array<std::unique_ptr<const Backend>, 3> backends_;
  std::map<std::string, Kept> kernels_;
  std::int64_t requests_ = 0;
  std::optional<Requests> wanted_;  ///< During a rehearsal.
};

}  // namespace neurtran::gpu
