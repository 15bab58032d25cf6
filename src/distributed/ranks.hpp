#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "base/range.hpp"
#include "neurtran/training.hpp"

namespace neurtran {

/// The processes that work together; by default this one alone, and then no member costs anything.
///
/// Every exchange starts with a small one of a fixed size, the roll call, in which each rank says what it is about to
/// do. A rank that fails answers the next roll call with that, whatever the others wanted, so none is left waiting.
class Ranks {
 public:
  Ranks() = default;
  explicit Ranks(std::shared_ptr<Communicator> communicator);

  [[nodiscard]] bool is_alone() const { return !link_; }
  [[nodiscard]] bool is_first() const { return rank() == 0; }
  [[nodiscard]] int rank() const { return link_ ? link_->communicator->rank() : 0; }
  [[nodiscard]] int size() const { return link_ ? link_->communicator->size() : 1; }

  [[nodiscard]] std::int64_t shared_errors() const { return link_ ? link_->shared_errors : 0; }

  /// Runs `body`. If that throws, the other ranks learn of it at their next exchange.
  template <class Body>
  decltype(auto) guarded(const Body& body) const {
    if (is_alone()) return body();
    try {
      return body();
    } catch (...) {
      if (std::exchange(link_->is_error_shared, false)) throw;
      announce_failure();
    }
  }

  /// Runs `body`, the `call` that all the ranks are making. It fails on all of them or on none.
  template <class Body>
  void together(std::string_view call, const Body& body) const {
    guarded([&] {
      require_same(call, {});
      body();
      require_same("end", {});
    });
  }

  /// Fails unless all the ranks have this `value` of the `thing`.
  void require_same(std::string_view thing, std::string_view value) const;

  [[nodiscard]] bool all_have(std::string_view value) const;

  /// As in `Communicator`, but messages may be empty, and a rank may send them to itself. `thing` is what they hold.
  void post(std::string_view thing, std::span<const Communicator::Message> sent,
            std::span<const Communicator::Message> received) const;
  void wait() const;
  void exchange(std::string_view thing, std::span<const Communicator::Message> sent,
                std::span<const Communicator::Message> received) const {
    post(thing, sent, received);
    wait();
  }

  /// Whether `sum` takes this rank's arrays on such a device.
  [[nodiscard]] bool takes_arrays_on(DeviceKind device) const {
    return link_ && link_->communicator->takes_arrays_on(device);
  }

  /// In place, on a dense array.
  void sum(const View& values) const;
  [[nodiscard]] std::int64_t maximum(std::int64_t value) const;
  void maximum(const View& values) const;

  /// This rank's share of some data, if all the ranks have the same `stamp` for them. Otherwise, and if it is empty,
  /// the data are all its own.
  [[nodiscard]] Share share_of(std::string_view stamp) const;

  /// That of the first rank.
  [[nodiscard]] std::string broadcast(std::string bytes) const;

  /// Samples are numbered through the ranks in their order.
  struct Census {
    [[nodiscard]] std::int64_t total() const { return starts.back(); }

    Range own;
    std::vector<std::int64_t> starts;  ///< The first sample of each rank, and then their number.
  };
  [[nodiscard]] Census count(std::int64_t own) const;

 private:
  struct Link {
    std::shared_ptr<Communicator> communicator;
    bool is_lost = false;          ///< The ranks are no longer in step, so a further exchange could wait for ever.
    bool is_error_shared = false;  ///< All the ranks are raising the error that is in flight.
    std::int64_t shared_errors = 0;
  };

  [[noreturn]] void announce_failure() const;
  [[noreturn]] void raise_shared(const Error& error) const;
  void communicate(const std::function<void()>& body) const;
  /// Gives the least and the greatest of the ranks' values.
  std::pair<std::int64_t, std::int64_t> call_roll(std::string_view thing, std::int64_t value,
                                                  const Error* failure = nullptr) const;
  void require_equal(std::string_view thing, std::int64_t value) const;
  void reduce(const View& values, Communicator::Reduction reduction) const;
  void pass_on(std::string& bytes, int root) const;

  std::shared_ptr<Link> link_;
};

}  // namespace neurtran
