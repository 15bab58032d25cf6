#include "base/workers.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <string_view>
#include <system_error>
#include <thread>
#include <vector>

namespace neurtran {
namespace {

constexpr int eager_looks = 4096;
std::atomic<std::int64_t> nanoseconds_given_away{0};

/// Leaves the core's units to its other hardware thread for a moment.
void relax() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

void offer_core() {
  constexpr std::chrono::microseconds longest_refusal{20};
  const auto start = std::chrono::steady_clock::now();
  std::this_thread::yield();
  if (const std::chrono::nanoseconds away = std::chrono::steady_clock::now() - start; away > longest_refusal)
    nanoseconds_given_away.fetch_add(away.count(), std::memory_order_relaxed);
}

/// Threads that wait for tasks from the one that has made them.
class WorkerPool {
 public:
  using Call = void (*)(const void*, Share, Barrier&);

  WorkerPool() = default;
  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;

  ~WorkerPool() {
    call_ = nullptr;
    for (const auto& worker : workers_) worker->wake();
    for (const auto& worker : workers_) worker->thread.join();
  }

  void run(int threads, const void* task, Call call) {
    count_ = 1 + hire(threads - 1);
    task_ = task;
    call_ = call;
    std::for_each_n(workers_.begin(), count_ - 1, [](const auto& worker) { worker->wake(); });
    take_part(0);
  }

 private:
  struct alignas(cache_line) Worker {
    void wake() {
      is_wanted = true;
      if (!is_asleep) return;
      const std::scoped_lock lock(mutex);
      alarm.notify_one();
    }

    /// The next task often comes within microseconds, so the worker does not sleep at once.
    void wait_for_task() {
      const auto bedtime = std::chrono::steady_clock::now() + std::chrono::milliseconds(1);
      for (int looks = 0; !is_wanted; looks = std::min(looks + 1, eager_looks)) {
        if (looks < eager_looks) continue;
        std::this_thread::yield();
        if (std::chrono::steady_clock::now() < bedtime) continue;
        std::unique_lock lock(mutex);
        is_asleep = true;
        alarm.wait(lock, [&] { return is_wanted.load(); });
        is_asleep = false;
      }
      is_wanted = false;
    }

    std::atomic<bool> is_wanted{false};
    std::atomic<bool> is_asleep{false};
    std::mutex mutex;
    std::condition_variable alarm;
    std::thread thread;
  };

  /// Gives how many of the `wanted` workers there are.
  std::int64_t hire(std::int64_t wanted) {
    workers_.reserve(static_cast<std::size_t>(wanted));
    while (std::ssize(workers_) < wanted) {
      auto worker = std::make_unique<Worker>();
      try {
        worker->thread = std::thread([this, own = worker.get(), index = std::ssize(workers_) + 1] {
          for (own->wait_for_task(); call_ != nullptr; own->wait_for_task()) take_part(index);
        });
      } catch (const std::system_error&) {
        return std::ssize(workers_);
      }
      workers_.push_back(std::move(worker));
    }
    return wanted;
  }

  void take_part(std::int64_t index) {
    const Share share{index, count_};
    call_(task_, share, barrier_);
    barrier_.wait(share.count);
  }

  Barrier barrier_{128};  // These workers serve where cores are short.
  std::vector<std::unique_ptr<Worker>> workers_;
  std::int64_t count_ = 1;
  const void* task_ = nullptr;
  Call call_ = nullptr;  ///< Null tells the workers to end.
};

thread_local std::unique_ptr<WorkerPool> own_pool;
bool has_forked_since = false;

/// Linux keeps the flag PF_FORKNOEXEC in the ninth field of this file, of which the second is a name in brackets.
bool was_forked_before() {
  constexpr unsigned forked_without_exec = 0x40;
  std::array<char, 512> bytes{};
  const int file = ::open("/proc/self/stat", O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  std::string_view rest(bytes.data(),
                        static_cast<std::size_t>(std::max<ssize_t>(0, ::read(file, bytes.data(), bytes.size()))));
  ::close(file);
  rest.remove_prefix(rest.rfind(')') + 1);
  for (int field = 2; field < 9; ++field) rest.remove_prefix(rest.find(' ') + 1);
  unsigned process_flags = 0;
  std::from_chars(rest.data(), rest.data() + rest.size(), process_flags);
  return (process_flags & forked_without_exec) != 0;
}

// The child has none of the pool's threads, so it could not destroy the pool.
[[maybe_unused]] const int notes_forks = ::pthread_atfork(nullptr, nullptr, [] {
  has_forked_since = true;
  [[maybe_unused]] const WorkerPool* const abandoned = own_pool.release();
});

}  // namespace

void Barrier::wait(std::int64_t threads) {
  const unsigned round = round_.load(std::memory_order_relaxed);
  if (arrived_.fetch_add(1, std::memory_order_acq_rel) + 1 == threads) {
    arrived_.store(0, std::memory_order_relaxed);
    round_.store(round + 1, std::memory_order_release);
  }
  for (int looks = 0; round_.load(std::memory_order_acquire) == round; looks = std::min(looks + 1, patience_)) {
    looks == patience_ ? offer_core() : relax();
  }
}

std::chrono::nanoseconds Barrier::time_given_away() {
  return std::chrono::nanoseconds(nanoseconds_given_away.load(std::memory_order_relaxed));
}

bool is_forked() {
  static const bool was_loaded_by_a_fork = was_forked_before();
  return has_forked_since || was_loaded_by_a_fork;
}

void run_on_own_workers(int threads, const void* task, void (*call)(const void*, Share, Barrier&)) {
  if (!own_pool) own_pool = std::make_unique<WorkerPool>();
  own_pool->run(threads, task, call);
}

}  // namespace neurtran
