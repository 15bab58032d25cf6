// Saving on a disk that misbehaves, by processes that die. The linker sends the library's system calls through here.
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <fstream>
#include <iterator>
#include <set>
#include <string_view>
#include <utility>

#include "support/harness.hpp"

namespace {

/// Is told of each call. It gives true to make that fail as on a full disk.
std::function<bool(std::string_view call)> disk;

bool is_full(std::string_view call) {
  if (!disk || !disk(call)) return false;
  errno = ENOSPC;
  return true;
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming, misc-use-internal-linkage): the linker's.
extern "C" {
ssize_t __real_write(int file, const void* bytes, size_t count);
int __real_close(int file);
int __real_rename(const char* from, const char* to);

ssize_t __wrap_write(int file, const void* bytes, size_t count) {
  return is_full("write") ? -1 : __real_write(file, bytes, std::min<size_t>(count, 2048));
}

// What a killed process has written is there without it, and a real one would only take time.
int __wrap_fsync(int /*file*/) { return is_full("fsync") ? -1 : 0; }

int __wrap_close(int file) { return __real_close(file) != 0 || is_full("close") ? -1 : 0; }
int __wrap_rename(const char* from, const char* to) { return is_full("rename") ? -1 : __real_rename(from, to); }
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming, misc-use-internal-linkage)

namespace neurtran::test {
namespace {

namespace fs = std::filesystem;

std::string contents_of(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

class Saving : public testing::Test {
 protected:
  void SetUp() override {
    network.compile("mse", adam(0.01), {.schedule = rate_schedule("cosine", {.steps = 500})});
    network.save(path);
  }
  void TearDown() override { disk = {}; }

  void train(Network& learner, const FitOptions& options) const { learner.fit(view(x), view(y), options); }

  [[nodiscard]] std::vector<fs::path> leftovers() const {
    std::vector<fs::path> found;
    for (const fs::path& file : fs::directory_iterator(folder.path)) {
      if (file.extension() == ".tmp") found.push_back(file);
    }
    return found;
  }

  /// Starts a child that goes on from the checkpoint, and kills it `delay` microseconds after so many of its `calls`.
  void train_and_kill(std::int64_t calls, std::int64_t delay) {
    std::array<int, 2> ends{};
    ASSERT_EQ(::pipe(ends.data()), 0);
    const pid_t child = ::fork();
    ASSERT_GE(child, 0);
    if (child == 0) {
      ::alarm(60);  // In case its parent has gone.
      disk = [&](std::string_view /*call*/) {
        if (--calls == 0) __real_close(ends[1]);
        ::usleep(20);
        return false;
      };
      try {
        Network restored = Network::load(path);
        train(restored, {.batch_size = 4, .until_epoch = 1'000'000, .checkpoint = path, .checkpoint_steps = 1});
      } catch (const std::exception& error) {
        std::fputs(error.what(), stderr);
      }
      ::_exit(1);
    }
    ::close(ends[1]);
    char nothing = 0;
    EXPECT_EQ(::read(ends[0], &nothing, 1), 0);
    ::usleep(static_cast<useconds_t>(delay));
    ::kill(child, SIGKILL);
    ::close(ends[0]);
    int status = 0;
    ASSERT_EQ(::waitpid(child, &status, 0), child);
    ASSERT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
  }

  Messages messages;
  TemporaryFolder folder;
  fs::path path = folder.path / "model.h5";
  Network network{{input({3}), dense(40).activation("tanh"), batch_norm(), dropout(0.2), dense(2)}, {.seed = 5}};
  Tensor x = Random(1).tensor({70, 3});
  Tensor y = Random(2).tensor({70, 2});
};

TEST_F(Saving, AJobThatIsKilled300TimesEndsWithTheBitsOfOneThatNeverWas) {
  Random random(3);
  std::int64_t steps = 0;
  std::set<fs::path> torn;
  for (int kill = 0; kill < 300; ++kill) {
    const std::int64_t calls = random.between(1, 30);
    ASSERT_NO_FATAL_FAILURE(train_and_kill(calls, random.between(0, 2000)));
    const std::int64_t now = Network::load(path).steps();
    ASSERT_GE(now, steps) << "kill " << kill;
    steps = now;
    ASSERT_LE(leftovers().size(), 1) << "kill " << kill;
    for (const fs::path& file : leftovers()) {
      if (fs::file_size(file) > 0 && fs::file_size(file) < fs::file_size(path)) torn.insert(file);
    }
  }
  std::printf("%zu kills tore a file, in %lld steps\n", torn.size(), static_cast<long long>(steps));
  EXPECT_GE(torn.size(), 15);
  EXPECT_GE(steps, 50);

  Network restored = Network::load(path);
  const std::int64_t last = restored.epochs() + 1;
  train(restored, {.batch_size = 4, .until_epoch = last, .checkpoint = path});
  train(network, {.batch_size = 4, .until_epoch = last, .checkpoint = folder.path / "unbroken.h5"});
  EXPECT_TRUE(contents_of(path) == contents_of(folder.path / "unbroken.h5"));
  EXPECT_TRUE(leftovers().empty());
  EXPECT_TRUE(messages.warnings.empty());
}

TEST_F(Saving, ADiskThatFillsAtAnyPointKeepsTheOldCheckpoint) {
  Network unbroken = network;
  const std::string old = contents_of(path);
  std::set<std::string_view> failed;
  for (int room = 0; !failed.contains("rename"); ++room) {
    disk = [&, calls = 0](std::string_view call) mutable {
      if (calls == room) failed.insert(call);
      return calls++ >= room;
    };
    ASSERT_TRUE(
        fails([&] { train(network, {.batch_size = 4, .until_epoch = 3, .checkpoint = path, .checkpoint_steps = 1}); },
              Status::file_error, {"model.h5", "No space left on device"}));
    ASSERT_TRUE(contents_of(path) == old);
    ASSERT_TRUE(leftovers().empty());
    ASSERT_EQ(network.steps(), room + 1);
  }
  EXPECT_EQ(failed, (std::set<std::string_view>{"write", "fsync", "close", "rename"}));
  disk = {};
  train(network, {.batch_size = 4, .until_epoch = 3, .checkpoint = path});
  train(unbroken, {.batch_size = 4, .until_epoch = 3});
  EXPECT_TRUE(has_same_bits(predict(Network::load(path), x), predict(unbroken, x)));
}

TEST_F(Saving, AnotherSaveOfTheSamePathMayComeAtAnyPoint) {
  const Network other({input({3}), dense(1)});
  bool is_past_rename = false;
  for (int point = 0; !is_past_rename; ++point) {
    int calls = 0;
    disk = [&](std::string_view call) {
      if (calls++ != point) return false;
      is_past_rename = call == "rename";
      other.save(path);
      EXPECT_EQ(Network::load(path).parameter_count(), other.parameter_count());
      return false;
    };
    network.save(path);
    disk = {};
    ASSERT_EQ(Network::load(path).parameter_count(), network.parameter_count());
    ASSERT_TRUE(leftovers().empty());
  }
}

TEST_F(Saving, AWriterThatIsKilledWhileItStartsAgainLeavesNothingForGood) {
  const pid_t child = ::fork();
  if (child == 0) {
    int stage = 0;
    disk = [&](std::string_view call) {
      if (stage == 0 && call == "rename") {
        stage = 1;
        network.save(path);
        stage = 2;
      } else if (stage == 2 && call == "fsync") {
        ::_exit(0);
      }
      return false;
    };
    network.save(path);
    ::_exit(1);
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  ASSERT_EQ(status, 0);
  EXPECT_EQ(leftovers().size(), 1);
  network.save(path);
  EXPECT_TRUE(leftovers().empty());
}

TEST_F(Saving, AWriterThatOthersAlwaysOvertakeEndsWithTheirFile) {
  const Network other({input({3}), dense(1)});
  bool is_other = false;
  disk = [&](std::string_view call) {
    if (call != "rename" || std::exchange(is_other, true)) return false;
    other.save(path);
    is_other = false;
    return false;
  };
  network.save(path);
  EXPECT_EQ(Network::load(path).parameter_count(), other.parameter_count());
  EXPECT_TRUE(leftovers().empty());
}

TEST_F(Saving, ItLeavesTheFilesOfOtherSavesAlone) {
  disk = [&, is_first = true](std::string_view /*call*/) mutable {
    if (!std::exchange(is_first, false)) return false;
    network.save(folder.path / "other.h5");
    EXPECT_EQ(leftovers().size(), 1);
    return false;
  };
  network.save(path);
  EXPECT_TRUE(fs::exists(folder.path / "other.h5"));
}

}  // namespace
}  // namespace neurtran::test
