// Ranks that are threads of one process. The tests in tests/mpi have processes.
#pragma once

#include <barrier>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <utility>

#include "base/data_type.hpp"
#include "support/harness.hpp"

namespace neurtran::test {

struct Meeting {
  explicit Meeting(int ranks) : gate(ranks), offers(ranks), mail(static_cast<std::size_t>(ranks) * ranks) {}

  std::barrier<> gate;
  std::vector<const void*> offers;
  std::mutex mutex;
  std::condition_variable has_mail;
  std::vector<std::deque<std::string>> mail;  ///< By sender and receiver.
  std::int64_t sent_bytes = 0;
};

class ThreadRank final : public Communicator {
 public:
  ThreadRank(Meeting& meeting, int rank) : meeting_(meeting), rank_(rank) {}
  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return static_cast<int>(meeting_.offers.size()); }

  void all_reduce(const View& values, Reduction reduction) override {
    const auto reduce = [&]<class T>(T) {
      offer(values.data());
      std::vector<T> all(values.size());
      for (std::size_t i = 0; i < all.size(); ++i) {
        all[i] = static_cast<const T*>(meeting_.offers[0])[i];
        for (int rank = 1; rank < size(); ++rank) {
          const T other = static_cast<const T*>(meeting_.offers[rank])[i];
          all[i] = reduction == Reduction::sum ? all[i] + other : std::max(all[i], other);
        }
      }
      meeting_.gate.arrive_and_wait();
      std::ranges::copy(all, static_cast<T*>(values.mutable_data()));
    };
    is_real(values.type()) ? with_real_type(values.type(), reduce) : reduce(std::int64_t{});
  }

  void broadcast(std::span<char> bytes, int root) override {
    offer(bytes.data());
    if (rank_ != root) std::copy_n(static_cast<const char*>(meeting_.offers[root]), bytes.size(), bytes.begin());
    meeting_.gate.arrive_and_wait();
  }

  /// What is received is NaN until `wait`.
  void post(std::span<const Message> sent, std::span<const Message> received) override {
    const std::scoped_lock lock(meeting_.mutex);
    for (const auto& [to, bytes, device] : sent)
      meeting_.mail[rank_ * size() + to].emplace_back(bytes.begin(), bytes.end());
    for (const Message& message : sent) meeting_.sent_bytes += std::ssize(message.bytes);
    for (const Message& message : received) std::ranges::fill(awaited_.emplace_back(message).bytes, -1);
    meeting_.has_mail.notify_all();
  }

  void wait() override {
    std::unique_lock lock(meeting_.mutex);
    for (const auto& [from, bytes, device] : std::exchange(awaited_, {})) {
      std::deque<std::string>& box = meeting_.mail[from * size() + rank_];
      meeting_.has_mail.wait(lock, [&] { return !box.empty(); });
      ASSERT_EQ(box.front().size(), bytes.size());
      std::ranges::copy(box.front(), bytes.begin());
      box.pop_front();
    }
  }

 private:
  void offer(const void* data) {
    meeting_.offers[rank_] = data;
    meeting_.gate.arrive_and_wait();
  }

  Meeting& meeting_;
  int rank_;
  std::vector<Message> awaited_;
};

/// Runs `body` on so many ranks, each with one thread. Gives the bytes that they have posted.
inline std::int64_t on_ranks(std::int64_t count,
                             const std::function<void(int, const std::shared_ptr<Communicator>&)>& body) {
  const Threads one(1);
  Meeting meeting(static_cast<int>(count));
  std::vector<std::jthread> threads;
  for (int rank = 0; rank < count; ++rank)
    threads.emplace_back([&, rank] { EXPECT_NO_THROW(body(rank, std::make_shared<ThreadRank>(meeting, rank))); });
  threads.clear();
  return meeting.sent_bytes;
}

}  // namespace neurtran::test
