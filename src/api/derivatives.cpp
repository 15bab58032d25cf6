// The members of `Network` that differentiate.
#include <array>

#include "api/network_state.hpp"
#include "base/float_mode.hpp"
#include "train/inverse.hpp"

namespace neurtran {
namespace {

using Given = std::span<const ConstView>;
using Wanted = std::span<const View>;

/// One call, with its lists of arrays as the device has admitted them.
class Admission {
 public:
  Admission(Device* device, std::initializer_list<Given> lists, Wanted results) : scope(device) {
    for (const Given list : lists) {
      given[count_] = admit_all(scope, list, count_ == 0 ? "x" : "an array", rooms_[count_]);
      ++count_;
    }
    wanted = admit_all(scope, results, "a result", results_room_);
  }

  OwnFloatMode mode;
  CallScope scope;
  std::array<Given, 3> given;
  Wanted wanted;

 private:
  std::size_t count_ = 0;
  std::array<std::vector<ConstView>, 3> rooms_;
  std::vector<View> results_room_;
};

const Linearized& state_of(const std::shared_ptr<const Linearized>& point) {
  if (!point) fail(Status::stale_handle, "the linearisation is empty: call linearize first");
  return *point;
}

}  // namespace

void Network::tangent(const ConstView& x, const ConstView& dx, const View& dy) const {
  tangent(Given(&x, 1), Given(&dx, 1), Wanted(&dy, 1));
}

void Network::tangent(Given x, Given dx, Wanted dy) const {
  state().on_field("tangent", [&] {
    const Admission call(state().device(), {x, dx}, dy);
    state().model.tangent(call.given[0], call.given[1], call.wanted);
  });
}

void Network::adjoint(const ConstView& x, const ConstView& dy, const View& dx) const {
  adjoint(Given(&x, 1), Given(&dy, 1), Wanted(&dx, 1));
}

void Network::adjoint(Given x, Given dy, Wanted dx) const {
  state().on_field("adjoint", [&] {
    const Admission call(state().device(), {x, dy}, dx);
    state().model.adjoint(call.given[0], call.given[1], call.wanted);
  });
}

void Network::hessian_product(const ConstView& x, const ConstView& dy, const ConstView& dx, const View& product) const {
  hessian_product(Given(&x, 1), Given(&dy, 1), Given(&dx, 1), Wanted(&product, 1));
}

void Network::hessian_product(Given x, Given dy, Given dx, Wanted product) const {
  state().on_field("hessian_product", [&] {
    const Admission call(state().device(), {x, dy, dx}, product);
    state().model.hessian_product(call.given[0], call.given[1], call.given[2], call.wanted);
  });
}

void Network::jacobian(const ConstView& x, const View& matrices) const { jacobian(Given(&x, 1), matrices); }

void Network::jacobian(Given x, const View& matrices, const JacobianOptions& options) const {
  NetworkInternals::jacobian(*this, x, matrices, options, false);
}

void NetworkInternals::jacobian(const Network& network, Given x, const View& matrices, const JacobianOptions& options,
                                bool by_columns) {
  const Admission call(network.state().device(), {x}, {&matrices, 1});
  network.state().model.jacobian(call.given[0], call.wanted[0], options.output, options.input, by_columns);
}

Linearization Network::linearize(const ConstView& x) const { return linearize(Given(&x, 1)); }

Linearization Network::linearize(Given x, Wanted y, bool with_parameters) const {
  const Admission call(state().device(), {x}, y);
  Linearization point;
  point.state_ = state().model.linearize(call.given[0], call.wanted, with_parameters);
  return point;
}

void Network::tangent(const Linearization& point, const ConstView& dx, const View& dy) const {
  tangent(point, Given(&dx, 1), Wanted(&dy, 1));
}

void Network::tangent(const Linearization& point, Given dx, Wanted dy) const {
  const Admission call(state().device(), {{}, dx}, dy);
  state().model.tangent(state_of(point.state_), call.given[1], call.wanted);
}

void Network::adjoint(const Linearization& point, const ConstView& dy, const View& dx) const {
  adjoint(point, Given(&dy, 1), Wanted(&dx, 1));
}

void Network::adjoint(const Linearization& point, Given dy, Wanted dx) const {
  const Admission call(state().device(), {{}, dy}, dx);
  state().model.adjoint(state_of(point.state_), call.given[1], call.wanted);
}

double Network::optimize_input(const View& x, const ConstView& y, std::string_view loss, const Optimizer& optimizer,
                               std::int64_t steps) const {
  return optimize_input(x, Given(&y, 1), loss, optimizer, steps);
}

double Network::optimize_input(const View& x, Given y, std::string_view loss, const Optimizer& optimizer,
                               std::int64_t steps, Given fixed) const {
  const Admission call(state().device(), {fixed, y}, {&x, 1});
  return neurtran::optimize_input(state().model, call.wanted[0], {call.given[0], call.given[1], loss}, optimizer,
                                  steps);
}

}  // namespace neurtran
