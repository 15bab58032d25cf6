// The members of `Network` that share its work out among ranks.
#include "api/network_state.hpp"
#include "base/float_mode.hpp"
#include "io/checkpoint/checkpoint.hpp"
#include "nn/model/subdomains.hpp"
#include "train/optimizers/vectors.hpp"

namespace neurtran {

void NetworkInternals::join_ranks(Network& network, std::shared_ptr<Communicator> communicator, const Subdomain* own) {
  const OwnFloatMode mode;
  const Network::State& before = network.state();
  Host host{Ranks(std::move(communicator)), before.host.loss};
  std::shared_ptr<Network::State> joined = network.state_;
  host.ranks.together(own == nullptr ? "distribute" : "decompose", [&] {
    before.require_idle();
    const auto decomposition = own == nullptr ? nullptr : std::make_shared<const Decomposition>(host.ranks, *own);
    const bool sends = host.ranks.is_first() && !host.ranks.is_alone();
    std::string image = host.ranks.broadcast(sends ? io::checkpoint_image(before).joined() : "");
    if (!host.ranks.is_alone()) {  // The first reads it too, so that all build their graphs in the same order.
      joined = std::make_shared<Network::State>(io::read_checkpoint_image(image, {}));
    } else if (decomposition || before.model.decomposition()) {
      joined = Network(network).state_;  // A copy has no plans yet.
    }
    Target target = before.model.target();
    target.subdomains = target.subdomains || decomposition;
    if (joined == network.state_) return;
    joined->model.move_to(target);
    joined->model.decompose(decomposition);
  });
  network.state_ = std::move(joined);
  network.state_->host = std::move(host);
}

void Network::distribute(std::shared_ptr<Communicator> ranks) {
  NetworkInternals::join_ranks(*this, std::move(ranks), nullptr);
}

void Network::decompose(std::shared_ptr<Communicator> ranks, const Subdomain& own) {
  NetworkInternals::join_ranks(*this, std::move(ranks), &own);
}

void Network::refuse(std::string_view message) const {
  state().host.ranks.guarded([&] { invalid(message); });
  fail(Status::internal_error, "the ranks missed an error");
}

std::int64_t Network::shared_errors() const { return state().host.ranks.shared_errors(); }

void Network::State::require_same_weights() const {
  if (host.ranks.is_alone()) return;
  const auto hash = [&] {
    return Text::of(trainer ? trainer->state().steps : 0, " ", std::hash<std::string_view>()(bytes_of(model.values())))
        .str();
  };
  if (weights_hash.empty()) weights_hash = hash();
  if (!host.ranks.all_have(weights_hash)) host.ranks.require_same("weights", weights_hash = hash());
}

const Decomposition& Network::State::decomposition() const {
  if (!model.decomposition()) invalid("this network has no split field to pool; call decompose first");
  return *model.decomposition();
}

std::vector<std::int64_t> Network::pool_output_shape(const Layer& layer, const ConstView& x) const {
  const OwnFloatMode mode;
  const Extents extents = SplitPoolings::output_extents(state().decomposition(), layer, x);
  return {extents.begin(), extents.end()};
}

void Network::pool_forward(const Layer& layer, const ConstView& x, const View& y, const Cells& cells) const {
  const OwnFloatMode mode;
  const Decomposition& boxes = state().decomposition();
  state().host.ranks.together("pool_forward", [&] { state().poolings.forward(boxes, layer, x, y, cells); });
}

void Network::pool_backward(const Layer& layer, const ConstView& dy, const View& dx, const std::optional<ConstView>& x,
                            const Cells& cells) const {
  const OwnFloatMode mode;
  const Decomposition& boxes = state().decomposition();
  state().host.ranks.together("pool_backward",
                              [&] { state().poolings.backward(boxes, layer, dy, dx, x ? &*x : nullptr, cells); });
}

Reach Network::reach(std::span<const std::int64_t> field) const {
  const OwnFloatMode mode;
  return reach_of_network(state().model.architecture(), field);
}

}  // namespace neurtran
