#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "distributed/ranks.hpp"
#include "runtime/executable.hpp"

namespace neurtran {

/// Copies, adds and sends bytes that lie where a batch's blocks are computed: on a device, or else in the host's
/// memory. One serves one step.
///
/// Messages leave from the device if the communicator takes them there, and the device is then held for the whole
/// step. Otherwise they pass through the host's memory.
class MemorySpace {
 public:
  using Messages = std::span<const Communicator::Message>;

  /// What outlasts a step.
  struct Scratch {
    std::map<DataType, std::unique_ptr<const Executable>> adders;
    std::deque<Memory> staging;  ///< For each message that is under way.
  };

  MemorySpace(Device* device, const Ranks& ranks, Scratch& scratch);

  [[nodiscard]] Device* device() const { return device_; }
  [[nodiscard]] const Ranks& ranks() const { return ranks_; }

  /// How many threads may share the const members, for so much work.
  [[nodiscard]] int threads_for(std::int64_t work) const;

  void copy(const void* from, void* to, std::int64_t bytes) const;
  void clear(void* to, std::int64_t bytes) const;
  void add(DataType type, void* to, const void* from, std::int64_t count) const;

  // These copy from the host's memory, and to it.
  void upload(const void* from, void* to, std::int64_t bytes) const;
  void download(const void* from, void* to, std::int64_t bytes) const;

  // These work as those of `Ranks` do.
  void post(std::string_view thing, Messages sent, Messages received);
  void wait();

 private:
  /// A message that arrives in the host's memory, and its place on the device.
  struct Arrival {
    std::span<char> staged;
    void* place;
  };

  std::span<char> next_staging(std::size_t bytes);

  Device* device_;
  const Ranks& ranks_;
  Scratch& scratch_;
  std::optional<Device::Lock> direct_;  ///< It is held if messages leave from the device.
  std::size_t staged_count_ = 0;
  std::vector<Arrival> arrivals_;
};

}  // namespace neurtran
