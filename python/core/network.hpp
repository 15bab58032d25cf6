#pragma once

#include <memory>
#include <thread>
#include <utility>

#include "arrays.hpp"

namespace neurtran::python {

/// A network that Python's threads share. Its calls release the GIL, so it refuses one that would meet a change.
class SharedNetwork {
 public:
  explicit SharedNetwork(Network network) : network_(std::move(network)) {}

  template <class Body>
  auto read(const Body& body) {
    const Lock lock(*this, false);
    const nb::gil_scoped_release released;
    return body(std::as_const(network_));
  }

  template <class Body>
  auto change(const Body& body) {
    const Lock lock(*this, true);
    const nb::gil_scoped_release released;
    return body(network_);
  }

 private:
  /// Begins and ends with the GIL held. A callback may come back in on the thread that trains.
  class Lock {
   public:
    Lock(SharedNetwork& owner, bool changes);
    ~Lock() { --count_; }
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;

   private:
    int& count_;
  };

  Network network_;
  int readers_ = 0;
  int writers_ = 0;
  std::thread::id writer_;
};

/// A Python function that C++ may copy and drop without the GIL.
std::shared_ptr<nb::object> kept(nb::object function);

void bind_network(const nb::module_& module);
void bind_ranks(nb::class_<SharedNetwork>& network);
void bind_training(nb::class_<SharedNetwork>& network);

}  // namespace neurtran::python
