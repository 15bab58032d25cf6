// What a plug-in supplies. Only inline code lies behind this header, so a plug-in links nothing of the core.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "base/range.hpp"
#include "neurtran/view.hpp"

namespace neurtran {

class Vendor;

/// One device's memory, compiler and queue.
///
/// An address is a number to which offsets in bytes may be added, and which the host never follows. Work runs in the
/// order of the calls, and a call may return before its work has ended. One thread at a time calls the members after
/// `traits`, between `enter` and `leave`, and only `compile` may have helpers. Failures are `Error`s that leave the
/// driver usable.
class Driver {
 public:
  struct Traits {
    DeviceKind kind = DeviceKind::host;
    std::string model;     ///< As its maker calls it.
    std::string compiler;  ///< All that decides the binary of a source.
    bool is_gpu = true;
    bool has_float64 = true;
    std::int64_t units = 1;  ///< Multiprocessors.
    std::int64_t max_group_size = 256;
    std::int64_t shared_bytes = 32 << 10;  ///< That a group can declare.
    std::int64_t memory_bytes = 0;
    std::int64_t max_allocation = 0;
    std::int64_t room_bytes = 32 << 10;  ///< The shared memory that a launch can ask for. It is most of a unit's.
    bool has_bfloat16_cores = false;     ///< It has the instructions of gpu/product/tensor_cores.hpp.
    bool has_warp_groups = false;  ///< It also has Hopper's, with which four warps multiply tiles of shared memory.
  };

  /// A row of groups of threads.
  struct Grid {
    std::int64_t groups;
    std::int64_t group_size;
    std::int64_t room_bytes = 0;  ///< Shared memory that the kernel has not declared. Only CUDA needs to be told.
  };

  /// A compiled kernel, or recorded work, which lives no longer than its driver. The device must be locked to destroy
  /// it.
  class Handle {
   public:
    Handle() = default;
    Handle(const Handle&) = delete;
    Handle& operator=(const Handle&) = delete;
    virtual ~Handle() = default;
  };

  Driver() = default;
  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;
  virtual ~Driver() = default;

  [[nodiscard]] virtual const Traits& traits() const = 0;

  /// Sends what follows to the host's `stream`, or with none to the driver's own, behind all the work before it.
  virtual void enter(std::optional<void*> stream) = 0;
  virtual void leave() noexcept = 0;

  /// On a multiple of 256 bytes. Work that has not ended may still use memory that is released.
  virtual void* allocate(std::int64_t bytes) = 0;
  virtual void release(void* address) noexcept = 0;

  /// The address of the host's own pointer or buffer, from which on `bytes` will be used. It refuses one that is not
  /// this device's, or is too small. A buffer that is borrowed twice has one address.
  virtual void* borrow(void* handle, Range bytes) = 0;
  virtual void give_back(void* address) noexcept = 0;

  /// The host's memory is free again on return, and after `download` holds the result.
  virtual void upload(const void* from, void* to, std::int64_t bytes) = 0;
  virtual void download(const void* from, void* to, std::int64_t bytes) = 0;
  virtual void copy(const void* from, void* to, std::int64_t bytes) = 0;
  virtual void clear(void* to, std::int64_t bytes) = 0;
  virtual void wait() = 0;

  /// An upload that need not wait for the work before it, none of which may use or allocate `to`.
  virtual void upload_aside(const void* from, void* to, std::int64_t bytes) { upload(from, to, bytes); }

  /// From a source with one kernel, which is called `run`, to bytes that `load` takes, also in another process.
  /// Several threads may call it at once.
  virtual std::string compile(const std::string& source) = 0;
  virtual std::unique_ptr<Handle> load(const std::string& binary) = 0;

  /// On OpenCL each address arrives as a buffer and a `long` offset in bytes, and on CUDA as a pointer.
  virtual void launch(const Handle& kernel, Grid grid, std::span<void* const> addresses,
                      std::span<const std::int64_t> numbers) = 0;

  /// Keeps the work that `enqueue` asks for, and does none of it. That has run once before, with the same addresses,
  /// and neither allocates nor touches the host's memory. Null, with no call, where the device cannot record.
  virtual std::unique_ptr<Handle> record(const std::function<void()>& enqueue) = 0;
  virtual void replay(const Handle& recording) = 0;

  /// The maker's libraries for products and convolutions, if there are any.
  virtual Vendor* vendor() = 0;
};

}  // namespace neurtran
