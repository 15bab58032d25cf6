#pragma once

#include <bit>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/array.hpp"
#include "base/memory.hpp"
#include "runtime/backend.hpp"
#include "runtime/driver.hpp"

namespace neurtran {

/// What the factors of float32 products may be rounded to. The sums are always float32.
enum class Precision : std::uint8_t { full, tf32, bfloat16 };

/// Allocations on a device start on a multiple of this. The bits of a kernel may differ for arrays that do not.
inline constexpr std::int64_t device_alignment = 256;

inline bool is_aligned_for_devices(const void* address) {
  return std::bit_cast<std::uintptr_t>(address) % device_alignment == 0;
}

/// A GPU, or whatever else a driver runs kernels on. It lives until the process ends, and threads take turns on it.
class Device {
 public:
  /// Holds the device for this thread, and sends its work to the stream of the arrays that this thread's `CallScope`
  /// has admitted. Turns nest.
  class Lock {
   public:
    explicit Lock(Device& device);
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;
    ~Lock();

    Driver* operator->() const { return device_.driver_.get(); }

   private:
    Device& device_;
    std::unique_lock<std::recursive_mutex> lock_;
  };

  /// What a kernel writes if it meets an index out of range. The extent is not negative then.
  struct Fault {
    std::int64_t index = 0;
    std::int64_t extent = -1;
  };

  /// What a kernel that nobody waits for has found wrong with its input.
  enum class LateFault : std::uint8_t { none, position, weight };

  Device(std::string name, std::unique_ptr<Driver> driver) : name_(std::move(name)), driver_(std::move(driver)) {}
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  /// As in "cuda:0".
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const Driver::Traits& traits() const { return driver_->traits(); }

  [[nodiscard]] virtual const Backend& backend(Precision precision) const = 0;

  /// Calls `work`, whose kernels do nothing meanwhile, and then compiles all those that it lacked side by side.
  virtual void rehearse(const std::function<void()>& work) = 0;

  /// With the device locked, the address of this device's one `Fault`.
  [[nodiscard]] void* fault_cell();

  /// Waits for the kernels, and moves their fault, if there is one, to `report`.
  void collect_fault(KernelFault& report);

  /// With the device locked, the address of an int32 for a `LateFault`. The next call that waits for the device raises
  /// it.
  [[nodiscard]] void* late_fault_cell();

  /// `view`, whose data is an address of this device.
  template <class AnyView>
  [[nodiscard]] AnyView here(AnyView view) const {
    view.set_device(traits().kind);
    return view;
  }

  /// As `copy`, where either array or both may lie on this device. It takes `lowered_by` from each element.
  void transfer(const ConstView& from, const View& to, std::int64_t lowered_by = 0);

  // These copy bytes from the host's memory, and to it. `download` waits for the kernels.
  void upload(const void* from, void* to, std::int64_t bytes);
  void download(const void* from, void* to, std::int64_t bytes);

  /// Row `i` of the dense `to` becomes row `rows[i]` of `from`, in the type of `to`. Both lie on this device.
  virtual void gather_rows(const ConstView& from, std::span<const std::int64_t> rows, const View& to) = 0;

 private:
  /// `transfer` for two arrays on this device, neither of them empty.
  virtual void convert(const ConstView& from, const View& to, std::int64_t lowered_by) = 0;

  static int current_process();

  std::string name_;
  std::unique_ptr<Driver> driver_;
  std::recursive_mutex turns_;
  int depth_ = 0;
  void* fault_cell_ = nullptr;
  void* late_fault_cell_ = nullptr;
  bool may_have_late_fault_ = false;
  int process_ = current_process();  ///< A driver's threads and mappings do not survive a fork.
};

/// Where plans run: on the CPU if there is no device.
struct Target {
  /// As `copy`, where either array or both may lie on the device.
  void copy(const ConstView& from, const View& to) const {
    device == nullptr ? neurtran::copy(from, to) : device->transfer(from, to);
  }

  Device* device = nullptr;
  Precision precision = Precision::full;
  bool subdomains = false;  ///< The bits of a cell must not depend on where it lies in its array.
};

/// Bytes on a device, with any contents at first.
class DeviceMemory {
 public:
  DeviceMemory() = default;
  DeviceMemory(DeviceMemory&& other) noexcept { swap(other); }
  DeviceMemory& operator=(DeviceMemory&& other) noexcept {
    swap(other);
    return *this;
  }
  ~DeviceMemory();

  [[nodiscard]] Device* device() const { return device_; }
  [[nodiscard]] std::byte* data() const { return address_; }
  [[nodiscard]] std::int64_t size() const { return size_; }

  /// Makes room for at least `bytes`. Growing loses the contents.
  std::byte* reserve(Device& device, std::int64_t bytes);

 private:
  void swap(DeviceMemory& other) noexcept;

  Device* device_ = nullptr;
  std::byte* address_ = nullptr;
  std::int64_t size_ = 0;
};

/// Bytes where plans run: on one device, or with none in the host's memory.
class TargetMemory {
 public:
  [[nodiscard]] std::byte* data() { return on_device_.data() != nullptr ? on_device_.data() : on_host_.data(); }

  /// Makes room for at least `bytes`. Growing loses the contents.
  std::byte* reserve(Device* device, std::int64_t bytes) {
    return device != nullptr ? on_device_.reserve(*device, bytes) : on_host_.reserve(bytes);
  }

 private:
  Memory on_host_;
  DeviceMemory on_device_;
};

/// Lets the host's own device arrays into one public call.
class CallScope {
 public:
  /// Without a device, it admits only arrays in the host's memory.
  explicit CallScope(Device* device) : device_(device) {}
  CallScope(const CallScope&) = delete;
  CallScope& operator=(const CallScope&) = delete;
  ~CallScope() {
    if (is_latest_) end();
  }

  /// `view`, and if it lies on the device with its address there, which lasts as long as this. `name` serves errors.
  template <class AnyView>
  [[nodiscard]] AnyView admit(AnyView view, std::string_view name) {
    if (view.device() != DeviceKind::host) borrow(view, name);
    return view;
  }

 private:
  friend Device::Lock;
  friend class Fetched;

  void borrow(ConstView& view, std::string_view name);
  void end();

  Device* device_;
  bool is_latest_ = false;  ///< Of this thread's that have admitted an array on a device.
  CallScope* outer_ = nullptr;
  void* stream_ = nullptr;
  std::vector<void*> borrowed_;
};

/// An array that the host can read: the given one, or a copy if this thread's `CallScope` has admitted it on a device.
class Fetched {
 public:
  explicit Fetched(const ConstView& view);

  const ConstView& operator*() const { return view_; }

 private:
  ConstView view_;
  std::optional<Array> copy_;
};

}  // namespace neurtran
