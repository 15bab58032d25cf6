#pragma once

#include "neurtran/network.hpp"
#include "nn/model/split_pooling.hpp"
#include "train/trainer.hpp"

namespace neurtran {

struct Network::State : TrainableModel {
  explicit State(TrainableModel net, Host lent = {}) : TrainableModel(std::move(net)), host(std::move(lent)) {}

  /// The first rank writes, and any that names another file; all learn how that went.
  void save(const std::filesystem::path& path, const SaveOptions& options = {}) const;

  [[nodiscard]] Device* device() const { return model.target().device; }

  void require_idle() const {
    if (is_busy) invalid("a callback or a loss cannot train, compile or replace the network that has called it");
  }

  /// Runs `body`, a call that all the ranks make if they have split the field.
  template <class Body>
  void on_field(std::string_view call, const Body& body) const {
    if (!model.decomposition()) return body();
    host.ranks.together(call, [&] {
      require_same_weights();
      body();
    });
  }

  /// Fails unless all the ranks have set their weights alike. It reads those only if the host has just changed them.
  void require_same_weights() const;

  /// It fails unless `decompose` has been called.
  [[nodiscard]] const Decomposition& decomposition() const;

  Host host;
  SplitPoolings poolings;
  mutable std::string weights_hash;  ///< From the first call after the host has last set any.
  bool is_busy = false;              ///< It is training, and may be calling the host.
};

/// `arrays`, or if any lies on a device their admitted forms, in `room`.
template <class AnyView>
std::span<const AnyView> admit_all(CallScope& scope, std::span<const AnyView> arrays, std::string_view name,
                                   std::vector<AnyView>& room) {
  if (std::ranges::count(arrays, DeviceKind::host, &ConstView::device) == std::ssize(arrays)) return arrays;
  for (const AnyView& array : arrays) room.push_back(scope.admit(array, name));
  return room;
}

/// What the C ABI needs beyond the public members.
struct NetworkInternals {
  /// For its shortest way, which makes no views.
  static const Model& model_of(const Network& network) { return network.state_->model; }

  static const TrainableModel& state_of(const Network& network) { return network.state(); }

  /// `Network::decompose` or, without `own`, `Network::distribute`.
  static void join_ranks(Network& network, std::shared_ptr<Communicator> communicator, const Subdomain* own);

  /// With `by_columns`, each matrix lies as Fortran stores it.
  static void jacobian(const Network& network, std::span<const ConstView> x, const View& matrices,
                       const JacobianOptions& options, bool by_columns);

  /// Runs `body`, which prepares and makes a call. If the ranks have split the field, they all learn of its failure.
  template <class Body>
  static void on_field(const Network& network, const Body& body) {
    if (!network.state().model.decomposition()) return body();
    const std::int64_t before = network.shared_errors();
    try {
      body();
    } catch (...) {
      if (network.shared_errors() == before) before_collective(network, [] { throw; });
      throw;
    }
  }

  /// Runs `body`, which prepares a call that all the ranks make. If it fails, the others learn of that.
  template <class Body>
  static decltype(auto) before_collective(const Network& network, const Body& body) {
    return network.state().host.ranks.guarded(body);
  }
};

}  // namespace neurtran
