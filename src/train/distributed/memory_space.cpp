#include "train/distributed/memory_space.hpp"

#include <algorithm>
#include <array>

#include "base/team.hpp"
#include "cpu/reduce.hpp"
#include "ops/elementwise.hpp"

namespace neurtran {
namespace {

/// It adds its second argument to the first, and takes their length for the number of samples.
std::unique_ptr<const Executable> adder_for(DataType type, Device& device) {
  Builder builder;
  const Values terms{builder.input({type, {sample_count}}), builder.input({type, {sample_count}})};
  return std::make_unique<Executable>(builder.finish(terms, {terms[0] + terms[1]}),
                                      Ports{.inputs = {{0}, {1}}, .outputs = {{0}}}, Target{&device});
}

}  // namespace

MemorySpace::MemorySpace(Device* device, const Ranks& ranks, Scratch& scratch)
    : device_(device), ranks_(ranks), scratch_(scratch) {
  if (device != nullptr && ranks.size() > 1 && ranks.takes_arrays_on(device->traits().kind)) direct_.emplace(*device);
}

int MemorySpace::threads_for(std::int64_t work) const { return device_ != nullptr ? 1 : neurtran::threads_for(work); }

void MemorySpace::copy(const void* from, void* to, std::int64_t bytes) const {
  if (device_ == nullptr) return upload(from, to, bytes);
  if (bytes > 0) Device::Lock(*device_)->copy(from, to, bytes);
}

void MemorySpace::clear(void* to, std::int64_t bytes) const {
  if (device_ == nullptr) {
    std::fill_n(static_cast<std::byte*>(to), bytes, std::byte{0});
  } else if (bytes > 0) {
    Device::Lock(*device_)->clear(to, bytes);
  }
}

void MemorySpace::add(DataType type, void* to, const void* from, std::int64_t count) const {
  if (device_ == nullptr) return cpu::add_vector(type, to, from, count);
  std::unique_ptr<const Executable>& adder = scratch_.adders[type];
  if (!adder) adder = adder_for(type, *device_);
  Memory unused;
  adder->run(std::array{to, const_cast<void*>(from)}, count, 0, unused);
}

void MemorySpace::upload(const void* from, void* to, std::int64_t bytes) const {
  if (device_ != nullptr) return device_->upload(from, to, bytes);
  std::copy_n(static_cast<const std::byte*>(from), bytes, static_cast<std::byte*>(to));
}

void MemorySpace::download(const void* from, void* to, std::int64_t bytes) const {
  device_ != nullptr ? device_->download(from, to, bytes) : upload(from, to, bytes);
}

std::span<char> MemorySpace::next_staging(std::size_t bytes) {
  if (staged_count_ == scratch_.staging.size()) scratch_.staging.emplace_back();
  return {reinterpret_cast<char*>(scratch_.staging[staged_count_++].reserve(static_cast<std::int64_t>(bytes))), bytes};
}

void MemorySpace::post(std::string_view thing, Messages sent, Messages received) {
  if (device_ == nullptr) return ranks_.post(thing, sent, received);
  const auto is_own = [&](const Communicator::Message& message) { return message.rank == ranks_.rank(); };
  std::vector<Communicator::Message> outgoing;
  std::vector<Communicator::Message> incoming;
  std::ranges::remove_copy_if(received, std::back_inserter(incoming), is_own);
  auto own = received.begin();
  std::span<char> last;  // Often all the ranks get the same bytes.
  for (const Communicator::Message& message : sent) {
    const int rank = message.rank;
    const std::span<char> bytes = message.bytes;
    if (is_own(message)) {
      own = std::find_if(own, received.end(), is_own);
      copy(bytes.data(), own++->bytes.data(), std::ssize(bytes));
    } else if (direct_) {
      outgoing.push_back({rank, bytes, device_->traits().kind});
    } else if (!outgoing.empty() && bytes.data() == last.data() && bytes.size() == last.size()) {
      outgoing.push_back({rank, outgoing.back().bytes});
    } else {
      last = bytes;
      outgoing.push_back({rank, next_staging(bytes.size())});
      download(bytes.data(), outgoing.back().bytes.data(), std::ssize(bytes));
    }
  }
  if (direct_) {
    for (Communicator::Message& message : incoming) message.device = device_->traits().kind;
    (*direct_)->wait();
  } else {
    for (Communicator::Message& message : incoming) {
      arrivals_.push_back({next_staging(message.bytes.size()), message.bytes.data()});
      message.bytes = arrivals_.back().staged;
    }
  }
  ranks_.post(thing, outgoing, incoming);
}

void MemorySpace::wait() {
  ranks_.wait();
  for (const auto& [staged, place] : arrivals_) upload(staged.data(), place, std::ssize(staged));
  arrivals_.clear();
  staged_count_ = 0;
}

}  // namespace neurtran
