// What a `Communicator` does for a transport that has no messages from one rank to another.
#include <algorithm>
#include <cstdint>
#include <vector>

#include "neurtran/training.hpp"

namespace neurtran {

void Communicator::post(std::span<const Message> sent, std::span<const Message> received) {
  std::vector<std::int64_t> starts(static_cast<std::size_t>(size()) + 1);
  std::vector<char> all;
  for (int root = 0; root < size(); ++root) {
    all.clear();
    for (int to = 0; to < size() && root == rank(); ++to) {
      for (const Message& message : sent) {
        if (message.rank == to) all.insert(all.end(), message.bytes.begin(), message.bytes.end());
      }
      starts[static_cast<std::size_t>(to) + 1] = std::ssize(all);
    }
    broadcast({reinterpret_cast<char*>(starts.data()), starts.size() * sizeof(std::int64_t)}, root);
    if (starts.back() == 0) continue;
    all.resize(static_cast<std::size_t>(starts.back()));
    broadcast(all, root);
    auto next = all.begin() + starts[static_cast<std::size_t>(rank())];
    for (const Message& message : received) {
      if (message.rank == root) next = std::ranges::copy_n(next, std::ssize(message.bytes), message.bytes.begin()).in;
    }
  }
}

}  // namespace neurtran
