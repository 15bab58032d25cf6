// The calls that share a network's work out among ranks.
#include <span>

#include "network.hpp"

namespace neurtran::python {
namespace {

/// Passes each call on to the `Transport` of _ranks.py, with the arrays as those of NumPy.
class PythonCommunicator final : public Communicator {
 public:
  explicit PythonCommunicator(const nb::object& transport)
      : transport_(kept(transport)),
        rank_(nb::cast<int>(transport.attr("rank"))),
        size_(nb::cast<int>(transport.attr("size"))) {}

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return size_; }

  void all_reduce(const View& values, Reduction reduction) override {
    const nb::gil_scoped_acquire gil;
    const std::size_t width = values.type() == DataType::float32 ? 4 : 8;
    const std::span bytes(static_cast<char*>(values.mutable_data()), static_cast<std::size_t>(values.size()) * width);
    transport_->attr("all_reduce")(array_of(bytes), name_of(values.type()), reduction == Reduction::sum);
  }

  void broadcast(std::span<char> bytes, int root) override {
    const nb::gil_scoped_acquire gil;
    transport_->attr("broadcast")(array_of(bytes), root);
  }

  void post(std::span<const Message> sent, std::span<const Message> received) override {
    const nb::gil_scoped_acquire gil;
    transport_->attr("post")(list_of(sent), list_of(received));
  }

  void wait() override {
    const nb::gil_scoped_acquire gil;
    transport_->attr("wait")();
  }

 private:
  static nb::object array_of(std::span<char> bytes) {
    return nb::ndarray<nb::numpy, std::uint8_t>(bytes.data(), {bytes.size()}).cast(nb::rv_policy::reference);
  }

  static nb::list list_of(std::span<const Message> messages) {
    nb::list entries;
    for (const Message& message : messages) entries.append(nb::make_tuple(message.rank, array_of(message.bytes)));
    return entries;
  }

  std::shared_ptr<nb::object> transport_;
  int rank_;
  int size_;
};

std::shared_ptr<Communicator> communicator_of(const nb::object& transport) {
  return transport.is_none() ? nullptr : std::make_shared<PythonCommunicator>(transport);
}

}  // namespace

void bind_ranks(nb::class_<SharedNetwork>& network) {
  using Numbers = std::vector<std::int64_t>;
  network
      .def(
          "distribute",
          [](SharedNetwork& self, const nb::object& transport) {
            const std::shared_ptr<Communicator> ranks = communicator_of(transport);
            self.change([&](Network& net) { net.distribute(ranks); });
          },
          nb::arg().none())
      .def(
          "decompose",
          [](SharedNetwork& self, const nb::object& transport, const Numbers& field, const Numbers& begin,
             const Numbers& end, const std::vector<bool>& periodic) {
            const std::shared_ptr<Communicator> ranks = communicator_of(transport);
            self.change([&](Network& net) { net.decompose(ranks, {field, begin, end, periodic}); });
          },
          nb::arg().none(), nb::arg(), nb::arg(), nb::arg(), nb::arg())
      .def("reach",
           [](SharedNetwork& self, const Numbers& field) {
             Reach found = self.read([&](const Network& net) { return net.reach(field); });
             return std::pair(std::move(found.halo), std::move(found.multiple));
           })
      .def("pool_output_shape",
           [](SharedNetwork& self, const Description& layer, const Numbers& shape) {
             return self.read([&](const Network& net) {
               return net.pool_output_shape(made_from<Layer>(layer), {nullptr, DataType::float32, shape});
             });
           })
      .def("pool_forward",
           [](SharedNetwork& self, const Description& layer, const Array& x, const Array& y, const Cells& cells) {
             self.read(
                 [&](const Network& net) { net.pool_forward(made_from<Layer>(layer), x.view(), y.view(), cells); });
           })
      .def(
          "pool_backward",
          [](SharedNetwork& self, const Description& layer, const Array& dy, const Array& dx, const Array* x,
             const Cells& cells) {
            const auto input = x == nullptr ? std::nullopt : std::optional<ConstView>(x->view());
            self.read([&](const Network& net) {
              net.pool_backward(made_from<Layer>(layer), dy.view(), dx.view(), input, cells);
            });
          },
          nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg())
      .def("shared_errors",
           [](SharedNetwork& self) { return self.read([](const Network& net) { return net.shared_errors(); }); })
      .def("refuse", [](SharedNetwork& self, const std::string& message) {
        self.read([&](const Network& net) { net.refuse(message); });
      });
}

}  // namespace neurtran::python
