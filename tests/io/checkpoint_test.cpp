#include <hdf5.h>
#include <sys/resource.h>

#include <csignal>
#include <fstream>
#include <iterator>

#include "support/harness.hpp"

namespace neurtran::test {
namespace {

namespace fs = std::filesystem;

std::string contents_of(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

void write(const fs::path& path, const std::string& contents) { std::ofstream(path, std::ios::binary) << contents; }

class Checkpoint : public testing::Test {
 protected:
  Network trained(DataType type, const Optimizer& optimizer) {
    Network network(small_cnn(), {.dtype = type, .seed = 42});
    network.compile("mse", optimizer);
    network.fit(view(x), view(y), {.batch_size = 4});
    return network;
  }

  [[nodiscard]] std::ptrdiff_t file_count() const { return std::distance(fs::directory_iterator(folder.path), {}); }

  Messages messages;
  TemporaryFolder folder;
  fs::path path = folder.path / "model.h5";
  Tensor x = Random(19).tensor({10, 3, 12, 10});
  Tensor y = Random(20).tensor({10, 5});
};

TEST_F(Checkpoint, TrainingGoesOnWithTheSameBits) {
  for (const DataType type : real_types) {
    for (const Optimizer& optimizer : {adam(0.01), sgd(0.1), sgd(0.1, 0.9)}) {
      Network network = trained(type, optimizer);
      network.save(path);
      Network restored = Network::load(path);
      EXPECT_TRUE(has_same_bits(predict(restored, x), predict(network, x)));
      for (Network* each : {&network, &restored}) each->fit(view(x), view(y), {.epochs = 2, .batch_size = 4});
      EXPECT_TRUE(has_same_bits(predict(restored, x), predict(network, x)));
    }
  }
  EXPECT_TRUE(messages.warnings.empty());
}

TEST_F(Checkpoint, KeepsTheNamesOfColumns) {
  Network network({input({5000}), dense(3).name("last")});
  std::vector<std::string> inputs(5000);
  for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i] = "the temperature at level " + std::to_string(i);
  const std::vector<std::string> outputs{"", "850", "../pluie \u00e9"};
  network.set_input_columns(0, inputs);
  network.set_output_columns(0, outputs);
  network.freeze("last");
  Network(network).save(path);
  const Outline outline = Network::load(path).outline();
  EXPECT_EQ(outline.inputs[0].columns, inputs);
  EXPECT_EQ(outline.outputs[0].columns, outputs);
}

TEST_F(Checkpoint, KeepsEveryKindOfPooling) {
  const Network network({input({3, 12, 10}),
                         window_pool("sum", {3, 3}).stride(1).padding("same").edges("reflect periodic"),
                         adaptive_pool("max", {5, 3}), global_pool("sum")});
  network.save(path);
  EXPECT_TRUE(has_same_bits(predict(Network::load(path), x), predict(network, x)));
  EXPECT_TRUE(messages.warnings.empty());
}

TEST_F(Checkpoint, LoadsInAnotherPrecision) {
  const Network network = trained(DataType::float32, adam());
  network.save(path);
  const Tensor wide = predict(Network::load(path, {.dtype = DataType::float64}), x);
  EXPECT_TRUE(is_close(wide, predict(network, x), 1e-5));
  EXPECT_FALSE(has_same_bits(wide, predict(network, x)));
}

TEST_F(Checkpoint, SavingWhatWasLoadedGivesTheSameFileWhateverTheLayersAreCalled) {
  Network({input({2}).name("../../x"), dense(3).name("a/b \"ü\"\n")}).save(path);
  Network::load(path).save(folder.path / "again.h5");
  EXPECT_EQ(contents_of(folder.path / "again.h5"), contents_of(path));
  EXPECT_NE(contents_of(path).find("a/b \"ü\"\n"), std::string::npos);
  EXPECT_EQ(file_count(), 2);
}

TEST_F(Checkpoint, NoChangedByteGivesAnotherNetwork) {
  Network network({input({1, 4}), maxpool1d(2), flatten(), dense(2)});
  network.compile("mse", adam());
  network.save(path);
  const std::string good = contents_of(path);
  const fs::path other = folder.path / "other.h5";
  int refused = 0;
  for (std::size_t at = 0; at < good.size(); at += 3) {
    std::string damaged = good;
    damaged[at] = static_cast<char>(damaged[at] ^ 0x10);
    write(other, damaged);
    try {
      Network::load(other).save(other);
      ASSERT_EQ(contents_of(other), good) << "byte " << at;
    } catch (const Error& error) {
      ASSERT_EQ(error.status(), Status::file_error) << "byte " << at << ": " << error.what();
      ++refused;
    }
  }
  EXPECT_GT(refused, 500);
  EXPECT_EQ(H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_ALL), 0);
}

TEST_F(Checkpoint, AMissingTruncatedOrForeignFileIsNamed) {
  const auto refuses = [&](const std::string& reason) {
    return fails([&] { Network::load(path); }, Status::file_error, {"model.h5", reason});
  };
  EXPECT_TRUE(refuses("No such file"));
  trained(DataType::float32, adam()).save(path);
  const std::string good = contents_of(path);
  for (const std::size_t size : {std::size_t{20}, std::size_t{900}, good.size() / 2, good.size() - 1}) {
    write(path, good.substr(0, size));
    EXPECT_TRUE(refuses("truncated")) << size;
  }
  write(path, "");
  EXPECT_TRUE(refuses("is empty"));
  write(path, "time,value\n1,2\n");
  EXPECT_TRUE(refuses("expected an HDF5 checkpoint or a binary ONNX model, but it starts with 'time,value"));
  fs::remove(path);
  fs::create_directory(path);
  EXPECT_TRUE(refuses("folder"));
}

TEST_F(Checkpoint, AFailedSaveLeavesTheOldFileAndNoOther) {
  const Network network = trained(DataType::float32, adam());
  Network({input({2}), dense(3)}).save(path);
  const std::string precious = contents_of(path);
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  const rlimit small{4096, limit.rlim_max};
  const auto old_handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const auto result = fails([&] { network.save(path); }, Status::file_error, {"model.h5", "File too large"});
  setrlimit(RLIMIT_FSIZE, &limit);
  std::signal(SIGXFSZ, old_handler);
  EXPECT_TRUE(result);
  EXPECT_TRUE(fails([&] { network.save(folder.path / "no" / "model.h5"); }, Status::file_error, {"No such file"}));
  EXPECT_TRUE(fails([&] { network.save(folder.path); }, Status::file_error, {"not a regular file"}));
  EXPECT_TRUE(fails([&] { network.save(""); }, Status::file_error, {"not the name of a file"}));
  EXPECT_TRUE(fails([&] { network.save(folder.path / "model.keras"); }, Status::unsupported, {"Keras files"}));
  EXPECT_TRUE(contents_of(path) == precious);
  EXPECT_EQ(file_count(), 1);
}

TEST_F(Checkpoint, SavingKeepsLinksAndPermissionsAndIgnoresAReadersLock) {
  Network({input({2}), dense(3)}).save(path);
  fs::permissions(path, fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink(path, folder.path / "latest.h5");
  const hid_t reader = H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT);
  Network({input({2}), dense(4)}).save(folder.path / "latest.h5");
  EXPECT_EQ(Network::load(path).parameter_count(), 12);
  H5Fclose(reader);
  fs::create_symlink("future.h5", folder.path / "next.h5");
  Network({input({2}), dense(4)}).save(folder.path / "next.h5");
  EXPECT_TRUE(fs::is_regular_file(folder.path / "future.h5"));
  EXPECT_TRUE(fs::is_symlink(folder.path / "latest.h5"));
  EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

TEST_F(Checkpoint, LoadsWhileTheHostHasItOpenAndLeavesTheHostsHandler) {
  int calls = 0;
  const H5E_auto2_t handler = [](hid_t /*stack*/, void* count) -> herr_t { return ++*static_cast<int*>(count); };
  H5Eset_auto2(H5E_DEFAULT, handler, &calls);
  Network({input({2}), dense(3)}).save(path);
  const hid_t reader = H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT);
  EXPECT_EQ(Network::load(path).parameter_count(), 9);
  H5Fclose(reader);
  write(path, contents_of(path).substr(0, 100));
  EXPECT_THROW(Network::load(path), Error);
  EXPECT_EQ(calls, 0);
  EXPECT_EQ(H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_ALL), 0);
  EXPECT_LT(H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT), 0);
  EXPECT_EQ(calls, 1);
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
}

}  // namespace
}  // namespace neurtran::test
