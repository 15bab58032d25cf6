#include "runtime/device.hpp"

#include <pthread.h>

#include "base/array.hpp"
#include "base/data_type.hpp"
#include "cpu/transfer.hpp"

namespace neurtran {
namespace {

thread_local CallScope* latest_scope = nullptr;

int forks_behind = 0;
[[maybe_unused]] const int counts_generations = ::pthread_atfork(nullptr, nullptr, [] { ++forks_behind; });

std::string_view memory_of(DeviceKind kind) { return kind == DeviceKind::cuda ? "CUDA memory" : "an OpenCL buffer"; }

}  // namespace

int Device::current_process() { return forks_behind; }

Device::Lock::Lock(Device& device) : device_(device) {
  if (device.process_ != current_process()) {
    fail(Status::device_error, device.name(),
         " was opened before this process was forked, and serves only its parent; ",
         "start workers afresh, as Python's multiprocessing does with \"spawn\"");
  }
  lock_ = std::unique_lock(device.turns_);
  if (device.depth_ == 0) {
    const bool is_visited = latest_scope != nullptr && latest_scope->device_ == &device;
    device.driver_->enter(is_visited ? std::optional(latest_scope->stream_) : std::nullopt);
  }
  ++device.depth_;
}

Device::Lock::~Lock() {
  if (--device_.depth_ == 0) device_.driver_->leave();
}

void* Device::fault_cell() {
  if (fault_cell_ == nullptr) {
    const Fault none;
    void* const cell = driver_->allocate(sizeof none);
    driver_->upload(&none, cell, sizeof none);
    fault_cell_ = cell;
  }
  return fault_cell_;
}

void* Device::late_fault_cell() {
  if (late_fault_cell_ == nullptr) {
    void* const cell = driver_->allocate(sizeof(std::int32_t));
    driver_->clear(cell, sizeof(std::int32_t));
    late_fault_cell_ = cell;
  }
  may_have_late_fault_ = true;
  return late_fault_cell_;
}

void Device::upload(const void* from, void* to, std::int64_t bytes) {
  if (bytes > 0) Lock(*this)->upload(from, to, bytes);
}

void Device::download(const void* from, void* to, std::int64_t bytes) {
  if (bytes == 0) return;
  const Lock lock(*this);
  if (std::exchange(may_have_late_fault_, false)) {
    std::int32_t fault = 0;
    driver_->download(late_fault_cell_, &fault, sizeof fault);
    if (fault != 0) {
      driver_->clear(late_fault_cell_, sizeof fault);
      invalid("a pooling on ", name_, ", in this call or an earlier one, got ",
              fault == static_cast<std::int32_t>(LateFault::position)
                  ? "an index that lies outside its array"
                  : "a weight that is negative or not finite in a cell that is not masked",
              ", so its result is wrong");
    }
  }
  driver_->download(from, to, bytes);
}

void Device::collect_fault(KernelFault& report) {
  const Lock lock(*this);
  Fault fault;
  driver_->download(fault_cell(), &fault, sizeof fault);
  if (fault.extent < 0) return;
  report.report(fault.index, fault.extent);
  const Fault none;
  lock->upload(&none, fault_cell(), sizeof none);
}

void Device::transfer(const ConstView& from, const View& to, std::int64_t lowered_by) {
  if (from.size() == 0) return;
  const bool is_plain = from.type() == to.type() && from.is_dense() && to.is_dense() && lowered_by == 0;
  const bool from_host = from.device() == DeviceKind::host;
  const bool to_host = to.device() == DeviceKind::host;
  if (from_host && to_host) {
    copy(from, to);
    if (lowered_by != 0) cpu::count_from_zero(to, lowered_by);
    return;
  }
  const Lock lock(*this);
  const std::int64_t bytes = from.size() * size_of(from.type());
  if (!from_host && !to_host)
    return is_plain ? lock->copy(from.data(), to.mutable_data(), bytes) : convert(from, to, lowered_by);
  if (is_plain) {
    return from_host ? lock->upload(from.data(), to.mutable_data(), bytes)
                     : download(from.data(), to.mutable_data(), bytes);
  }
  // The host converts, so a device with no float64 can serve such arrays.
  const ConstView& remote = from_host ? to : from;
  if (remote.is_dense()) {
    Array between(remote.type(), remote.extents());
    transfer(from, between.view(), from_host ? lowered_by : 0);
    return transfer(between.view(), to, from_host ? 0 : lowered_by);
  }
  DeviceMemory room;
  const View between =
      here(View(room.reserve(*this, remote.size() * size_of(remote.type())), remote.type(), remote.extents()));
  transfer(from, between, from_host ? lowered_by : 0);
  transfer(between, to, from_host ? 0 : lowered_by);
}

DeviceMemory::~DeviceMemory() {
  if (address_ == nullptr) return;
  try {
    const Device::Lock lock(*device_);
    lock->release(address_);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a device that cannot be entered has lost its memory.
  }
}

void DeviceMemory::swap(DeviceMemory& other) noexcept {
  std::swap(device_, other.device_);
  std::swap(address_, other.address_);
  std::swap(size_, other.size_);
}

std::byte* DeviceMemory::reserve(Device& device, std::int64_t bytes) {
  if (address_ != nullptr && bytes <= size_) return address_;
  const Device::Lock lock(device);
  if (address_ != nullptr) lock->release(std::exchange(address_, nullptr));
  size_ = 0;
  device_ = &device;
  address_ = static_cast<std::byte*>(
      in_context([&] { return lock->allocate(std::max<std::int64_t>(1, bytes)); }, device.name()));
  size_ = bytes;
  return address_;
}

void CallScope::borrow(ConstView& view, std::string_view name) {
  if (view.device() != DeviceKind::cuda && view.device() != DeviceKind::opencl)
    invalid(name, " has the unknown device ", static_cast<int>(view.device()));
  if (device_ == nullptr || device_->traits().kind != view.device()) {
    invalid(name, " lies in ", memory_of(view.device()), ", but the device is ",
            device_ == nullptr ? "cpu" : device_->name());
  }
  if (!is_latest_) {
    stream_ = view.stream();
    outer_ = std::exchange(latest_scope, this);
    is_latest_ = true;
  }
  if (view.stream() != stream_) invalid("the arrays of a call must have one stream, but ", name, " has another");
  if (view.size() == 0 || view.data() == nullptr) return;
  borrowed_.reserve(borrowed_.size() + 1);
  in_context(
      [&] {
        const Device::Lock lock(*device_);
        borrowed_.push_back(lock->borrow(const_cast<void*>(view.data()), reach_of(view)));
      },
      name);
  view = moved_to(borrowed_.back(), view);
}

Fetched::Fetched(const ConstView& view) : view_(view) {
  if (view.device() == DeviceKind::host || view.data() == nullptr) return;
  view_ = copy_.emplace(view.type(), view.extents()).view();
  latest_scope->device_->transfer(view, copy_->view());
  view_.set_origin(view.origin());
  view_.set_samples_last(view.has_samples_last());
}

void CallScope::end() {
  try {
    if (!borrowed_.empty()) {
      const Device::Lock lock(*device_);
      for (void* const address : borrowed_) lock->give_back(address);
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the call itself has raised it.
  }
  latest_scope = outer_;
}

}  // namespace neurtran
