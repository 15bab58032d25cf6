// Ranks whose communicator takes arrays on the device. They are processes, since each holds the device meanwhile.
#include <deque>

#include "neurtran/mpi.hpp"
#include "support/devices.hpp"
#include "support/training.hpp"

namespace neurtran::test {
namespace {

/// It counts the bytes that it gets on the device. If the MPI cannot take them there, it copies them as late as it may.
class DeviceAware final : public Communicator {
 public:
  [[nodiscard]] int rank() const override { return mpi_->rank(); }
  [[nodiscard]] int size() const override { return mpi_->size(); }
  [[nodiscard]] bool takes_arrays_on(DeviceKind kind) const override { return kind == device_.traits().kind; }
  void broadcast(std::span<char> bytes, int root) override { mpi_->broadcast(bytes, root); }

  void all_reduce(const View& values, Reduction reduction) override {
    if (values.device() != DeviceKind::host) reduced_bytes += values.size() * size_of(values.type());
    if (is_for_mpi(values.device())) return mpi_->all_reduce(values, reduction);
    Array copy(values.type(), values.extents());
    device_.transfer(values, copy.view());
    mpi_->all_reduce(copy.view(), reduction);
    device_.transfer(copy.view(), values);
  }

  void post(std::span<const Message> sent, std::span<const Message> received) override {
    std::vector<Message> outgoing(sent.begin(), sent.end());
    std::vector<Message> incoming(received.begin(), received.end());
    for (Message& message : outgoing) {
      (message.device == DeviceKind::host ? host_bytes : device_bytes) += std::ssize(message.bytes);
      if (is_for_mpi(message.device)) continue;
      std::string& copy = outgoing_.emplace_back(message.bytes.size(), 0);
      device_.download(message.bytes.data(), copy.data(), std::ssize(copy));
      message = {message.rank, copy};
    }
    for (Message& message : incoming) {
      if (!is_for_mpi(message.device))
        message = {message.rank,
                   incoming_.emplace_back(std::string(message.bytes.size(), 0), message.bytes.data()).first};
    }
    mpi_->post(outgoing, incoming);
  }

  void wait() override {
    mpi_->wait();
    for (const auto& [copy, place] : incoming_) device_.upload(copy.data(), place, std::ssize(copy));
    incoming_.clear();
    outgoing_.clear();
  }

  std::int64_t host_bytes = 0;
  std::int64_t device_bytes = 0;
  std::int64_t reduced_bytes = 0;

 private:
  [[nodiscard]] bool is_for_mpi(DeviceKind kind) const {
    return kind == DeviceKind::host || mpi_->takes_arrays_on(kind);
  }

  std::shared_ptr<Communicator> mpi_ = mpi_communicator(MPI_COMM_WORLD);
  Device& device_ = OnDevice::device();
  std::deque<std::string> outgoing_;
  std::deque<std::pair<std::string, void*>> incoming_;
};

TEST(DeviceMessages, TheGradientOfBlocksStaysOnTheDevice) {
  const auto ranks = std::make_shared<DeviceAware>();
  Random random(1);
  const Tensor x = random.tensor({std::int64_t{4} * ranks->size(), 60});
  const Tensor y = random.tensor({std::int64_t{4} * ranks->size(), 3});
  Network alone({input({60}), dense(400), dense(400), dense(400), dense(3)},
                {.dtype = float64, .seed = 2, .device = OnDevice::device_name()});
  alone.compile("mse", sgd(0.01), {.block_size = 4});
  Network own = alone;
  own.distribute(ranks);
  const Range mine = Share{ranks->rank(), ranks->size()}.of(x.shape[0]);
  for (int step = 0; step < 3; ++step)
    EXPECT_EQ(own.train_step(rows(x, mine), rows(y, mine)), alone.train_step(view(x), view(y)));
  EXPECT_TRUE(has_same_bits(values_of(own), values_of(alone)));
  EXPECT_EQ(ranks->host_bytes, 0);
  EXPECT_GT(ranks->device_bytes, own.parameter_count() * 8 * 3 * 9 / 10);
}

TEST(DeviceMessages, SoDoesThatOfFieldsWhichDifferInSize) {
  const auto ranks = std::make_shared<DeviceAware>();
  Random random(1);
  const std::int64_t cells = ranks->size() * (ranks->size() + 1) / 2;
  const Tensor x = random.tensor({1, 1, cells});
  const Tensor y = random.tensor({1, 1, cells});
  const std::vector<Layer> layers{input({1, -1}), conv1d(3, 1), conv1d(1, 1)};
  Network alone(layers, {.dtype = float64, .seed = 2});
  Network own(layers, {.dtype = float64, .seed = 2, .device = OnDevice::device_name()});
  for (Network* network : {&alone, &own}) network->compile("mse", sgd(0.1));
  own.distribute(ranks);
  const auto part = [rank = ranks->rank()](const Tensor& whole) {
    return ConstView(&whole.values[rank * (rank + 1) / 2], {1, 1, rank + 1});
  };
  alone.train_step(view(x), view(y));
  own.train_step(part(x), part(y));
  EXPECT_TRUE(is_close(values_of(own), values_of(alone), 1e-13));
  EXPECT_EQ(ranks->reduced_bytes, 8 * own.parameter_count());
}

}  // namespace
}  // namespace neurtran::test

int main(int count, char** arguments) {
  constexpr int skipped = 77;
  testing::InitGoogleTest(&count, arguments);
  MPI_Init(&count, &arguments);
  const int status = neurtran::test::OnDevice::is_present() ? RUN_ALL_TESTS() : skipped;
  MPI_Finalize();
  return status;
}
