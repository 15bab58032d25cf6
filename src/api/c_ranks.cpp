#include "neurtran/c_ranks.hpp"

#include <algorithm>
#include <memory>

#include "api/c_boundary.hpp"
#include "api/handles.hpp"

using namespace neurtran;
using c::guarded;
using c::pointee;

namespace {

static_assert(NEURTRAN_MAXIMUM == static_cast<int>(Communicator::Reduction::maximum));

void release(const neurtran_communicator& ranks) {
  if (ranks.release != nullptr) ranks.release(ranks.context);
}

class HostCommunicator final : public Communicator {
 public:
  explicit HostCommunicator(const neurtran_communicator& ranks) : ranks_(ranks) {}
  ~HostCommunicator() override { release(ranks_); }

  [[nodiscard]] int rank() const override { return ranks_.rank; }
  [[nodiscard]] int size() const override { return ranks_.size; }

  void all_reduce(const View& values, Reduction reduction) override {
    check(ranks_.all_reduce(values.mutable_data(), static_cast<size_t>(values.size()),
                            static_cast<int32_t>(values.type()), static_cast<int32_t>(reduction), ranks_.context));
  }

  void broadcast(std::span<char> bytes, int root) override {
    check(ranks_.broadcast(bytes.data(), bytes.size(), root, ranks_.context));
  }

 private:
  static void check(const char* message) {
    if (message != nullptr) fail(Status::internal_error, message);
  }

  neurtran_communicator ranks_;
};

std::shared_ptr<Communicator> adopt(const neurtran_communicator& ranks) {
  try {
    pointee(ranks.all_reduce, "the communicator's all_reduce");
    pointee(ranks.broadcast, "the communicator's broadcast");
    if (ranks.rank < 0 || ranks.rank >= ranks.size) invalid("there is no rank ", ranks.rank, " among ", ranks.size);
    return std::make_shared<HostCommunicator>(ranks);
  } catch (...) {
    release(ranks);
    throw;
  }
}

void require_networks(Communicator& ranks, neurtran_network own) {
  std::int64_t lacking = handles::is_valid(own) ? -1 : ranks.rank();
  ranks.all_reduce({&lacking, {1}}, Communicator::Reduction::maximum);
  if (lacking >= 0)
    fail(Status::stale_handle, "on rank ", lacking, ": the network is empty: build it or load it on every rank first");
}

/// A box with too many axes becomes one with none, which the ranks refuse together.
Subdomain subdomain_of(const neurtran_subdomain& own) {
  const std::size_t axes = own.axes <= std::size(own.field) ? own.axes : 0;
  return {{own.field, own.field + axes},
          {own.begin, own.begin + axes},
          {own.end, own.end + axes},
          std::vector<bool>(own.periodic, own.periodic + axes)};
}

neurtran_status join_host_ranks(neurtran_network network, const neurtran_communicator* ranks,
                                const neurtran_subdomain* own) {
  std::shared_ptr<Communicator> adopted;
  const neurtran_status status = guarded([&] { adopted = ranks == nullptr ? nullptr : adopt(*ranks); });
  return status != NEURTRAN_OK ? status : join_ranks(network, adopted, own);
}

}  // namespace

neurtran_status neurtran::join_ranks(neurtran_network network, const std::shared_ptr<Communicator>& ranks,
                                     const neurtran_subdomain* own) noexcept {
  return guarded([&] {
    if (ranks) require_networks(*ranks, network);
    own == nullptr ? handles::get(network).distribute(ranks)
                   : handles::get(network).decompose(ranks, subdomain_of(*own));
  });
}

neurtran_status neurtran_network_distribute(neurtran_network network, const neurtran_communicator* ranks) {
  return join_host_ranks(network, ranks, nullptr);
}

neurtran_status neurtran_network_decompose(neurtran_network network, const neurtran_communicator* ranks,
                                           const neurtran_subdomain* own) {
  const neurtran_subdomain none{};
  return join_host_ranks(network, ranks, own != nullptr ? own : &none);
}

neurtran_status neurtran_network_reach(neurtran_network network, const int64_t* field, size_t field_count,
                                       neurtran_reach* found) {
  return guarded([&] {
    const Reach reach = handles::get(network).reach({&pointee(field, "field"), field_count});
    std::ranges::copy(reach.halo, std::begin(pointee(found, "the place for the reach").halo));
    std::ranges::copy(reach.multiple, std::begin(found->multiple));
  });
}

neurtran_status neurtran_network_refuse(neurtran_network network, const char* message) {
  return guarded([&] {
    const std::string_view text = message != nullptr ? message : "the message is a null pointer";
    handles::is_valid(network) ? handles::get(network).refuse(text) : invalid(text);
  });
}

neurtran_status neurtran_network_refuse_on_field(neurtran_network network, const char* message) {
  const bool is_split = handles::is_valid(network) && NetworkInternals::model_of(handles::get(network)).decomposition();
  return neurtran_network_refuse(is_split ? network : 0, message);
}

neurtran_status neurtran_network_pool_forward(neurtran_network network, const neurtran_description* layer,
                                              const neurtran_view* x, const neurtran_view* y,
                                              const neurtran_cells* cells) {
  return c::guarded_on_field(network, [&] {
    handles::get(network).pool_forward(c::layer_of(layer), c::view_of(x, "x", nullptr), c::view_of(y, "y", nullptr),
                                       c::cells_of(cells, nullptr));
  });
}

neurtran_status neurtran_network_pool_backward(neurtran_network network, const neurtran_description* layer,
                                               const neurtran_view* dy, const neurtran_view* dx, const neurtran_view* x,
                                               const neurtran_cells* cells) {
  return c::guarded_on_field(network, [&] {
    handles::get(network).pool_backward(
        c::layer_of(layer), c::view_of(dy, "dy", nullptr), c::view_of(dx, "dx", nullptr),
        x == nullptr ? std::nullopt : std::optional<ConstView>(c::view_of(x, "x", nullptr)),
        c::cells_of(cells, nullptr));
  });
}

neurtran_status neurtran_network_pool_output_shape(neurtran_network network, const neurtran_description* layer,
                                                   const neurtran_view* x, neurtran_view* y) {
  return guarded([&] {
    const ConstView like(nullptr, DataType::float32, c::view_of(x, "x", nullptr).extents());
    c::set_extents(y, handles::get(network).pool_output_shape(c::layer_of(layer), like));
  });
}
