// Which kernels are compiled, which come from the disk, and which stay in memory.
#include <sys/wait.h>
#include <unistd.h>

#include <condition_variable>
#include <fstream>
#include <map>
#include <set>

#include "base/team.hpp"
#include "gpu/disk_cache.hpp"
#include "ops/softmax.hpp"
#include "support/graphs.hpp"
#include "support/harness.hpp"
#include "support/stand_in.hpp"

namespace neurtran::test {
namespace {

namespace fs = std::filesystem;

// NOLINTBEGIN(concurrency-mt-unsafe): no other thread reads the environment meanwhile.

/// Counts its compiles, and refuses any binary but its own.
class CountingDriver final : public StandInDriver {
 public:
  CountingDriver(const std::string& compiler, int& compiles)
      : StandInDriver({.compiler = compiler}, [&compiles](const std::string& source) {
          ++compiles;
          return "binary of " + source;
        }) {}

  std::unique_ptr<Handle> load(const std::string& binary) override {
    if (!binary.starts_with("binary of ")) fail(Status::device_error, "a foreign binary");
    return StandInDriver::load(binary);
  }
};

class KernelCache : public testing::Test {
 protected:
  void SetUp() override { set("NEURTRAN_CACHE_DIR", folder.path.c_str()); }

  void TearDown() override {
    for (const auto& [name, value] : before_) value ? setenv(name.c_str(), value->c_str(), 1) : unsetenv(name.c_str());
  }

  /// Null removes the variable.
  void set(const char* name, const char* value) {
    const char* const old = std::getenv(name);
    before_.emplace(name, old == nullptr ? std::nullopt : std::optional<std::string>(old));
    value == nullptr ? unsetenv(name) : setenv(name, value, 1);
  }

  /// As a new process would.
  static bool must_compile(const std::string& text, const std::string& compiler = "first") {
    int compiles = 0;
    gpu::Context("device", std::make_unique<CountingDriver>(compiler, compiles)).kernel_for(text);
    return compiles > 0;
  }

  [[nodiscard]] std::vector<fs::path> files(const fs::path& root = {}) const {
    std::error_code absent;
    return {fs::directory_iterator(folder.path / root / "neurtran" / "kernels", absent), fs::directory_iterator()};
  }

  static std::string contents_of(const fs::path& file) {
    std::ifstream stream(file, std::ios::binary);
    return {std::istreambuf_iterator<char>(stream), {}};
  }

  TemporaryFolder folder;

 private:
  std::map<std::string, std::optional<std::string>> before_;
};

// NOLINTEND(concurrency-mt-unsafe)

TEST_F(KernelCache, ServesTheSameTextAndCompilerOnly) {
  EXPECT_TRUE(must_compile("a"));
  EXPECT_FALSE(must_compile("a"));
  EXPECT_TRUE(must_compile("b"));
  EXPECT_TRUE(must_compile("a", "second"));
  EXPECT_FALSE(must_compile("a"));
}

TEST_F(KernelCache, TakesAnyDamagedFileAsAMissAndMendsIt) {
  must_compile("a");
  const fs::path file = files().at(0);
  const std::string whole = contents_of(file);
  for (std::size_t i = 0; i < whole.size(); ++i) {
    std::string changed = whole;
    changed[i] ^= 1;
    for (const std::string& damaged : {changed, whole.substr(0, i), whole + whole[i]}) {
      std::ofstream(file, std::ios::binary) << damaged;
      EXPECT_TRUE(must_compile("a")) << damaged;
      EXPECT_EQ(contents_of(file), whole);
    }
  }
}

TEST_F(KernelCache, TakesAnotherKernelsFileAsAMiss) {
  must_compile("a");
  const fs::path file = files().at(0);
  fs::remove(file);
  must_compile("b");
  fs::rename(files().at(0), file);
  EXPECT_TRUE(must_compile("a"));
}

TEST_F(KernelCache, CompilesAgainWhatTheDriverRefuses) {
  gpu::write_cached("first\na", "stale");
  EXPECT_TRUE(must_compile("a"));
  EXPECT_EQ(files().size(), 1);
  EXPECT_FALSE(must_compile("a"));
}

TEST_F(KernelCache, LiesWhereTheEnvironmentSays) {
  set("HOME", (folder.path / "home").c_str());
  set("XDG_CACHE_HOME", (folder.path / "xdg").c_str());
  set("NEURTRAN_CACHE_DIR", "");
  EXPECT_TRUE(must_compile("a") && must_compile("a"));
  EXPECT_TRUE(fs::is_empty(folder.path));
  set("NEURTRAN_CACHE_DIR", nullptr);
  must_compile("a");
  EXPECT_EQ(files("xdg").size(), 1);
  set("XDG_CACHE_HOME", nullptr);
  must_compile("a");
  EXPECT_EQ(files("home/.cache").size(), 1);
}

TEST_F(KernelCache, IsNoFailureWhereItCannotBeWritten) {
  std::ofstream(folder.path / "neurtran") << "a file in the folder's place";
  EXPECT_TRUE(must_compile("a") && must_compile("a"));
}

TEST_F(KernelCache, ShowsManyProcessesOnlyWholeFiles) {
  std::vector<pid_t> ranks;
  for (char letter = 'a'; letter < 'g'; ++letter) {
    ranks.push_back(fork());
    ASSERT_GE(ranks.back(), 0);
    if (ranks.back() != 0) continue;
    const std::string binary(100000, letter);
    for (int round = 0; round < 30; ++round) {
      gpu::write_cached("key", binary);
      const std::optional<std::string> found = gpu::read_cached("key");
      if (!found || *found != std::string(binary.size(), found->front())) std::_Exit(1);
    }
    std::_Exit(0);
  }
  for (const pid_t rank : ranks) {
    int status = -1;
    waitpid(rank, &status, 0);
    EXPECT_EQ(status, 0);
  }
  EXPECT_EQ(files().size(), 1);
}

TEST_F(KernelCache, LosesWhatWasUnusedForLongestAndNoOtherFile) {
  for (const char* const text : {"a", "b", "c"}) {
    must_compile(text);
    for (const fs::path& file : files()) fs::last_write_time(file, fs::last_write_time(file) - std::chrono::hours(1));
  }
  const std::uintmax_t bytes = fs::file_size(files().at(0));
  const fs::path foreign = files().at(0).parent_path() / "notes";
  std::ofstream(foreign) << std::string(1000, 'x');
  EXPECT_FALSE(must_compile("a"));
  gpu::trim_cache(2 * bytes + bytes / 2);
  EXPECT_FALSE(must_compile("a") || must_compile("c"));
  EXPECT_TRUE(must_compile("b"));
  EXPECT_TRUE(fs::exists(foreign));
}

// Each compile waits until a second one has begun.
TEST_F(KernelCache, CompilesThoseOfAPlanSideBySideAndOnce) {
  if (threads_for(max_elements) < 2) GTEST_SKIP() << "there is only one thread";
  std::mutex mutex;
  std::condition_variable arrival;
  std::multiset<std::string> begun;
  bool have_met = true;
  gpu::Context device(
      "device",
      std::make_unique<StandInDriver>(Driver::Traits{.kind = DeviceKind::cuda}, [&](const std::string& source) {
        std::unique_lock lock(mutex);
        begun.insert(source);
        arrival.notify_all();
        have_met &= arrival.wait_for(lock, std::chrono::minutes(1), [&] { return begun.size() > 1; });
        return source;
      }));
  Builder builder;
  const Value x = builder.input({float32, {sample_count, 9}});
  const Graph graph = builder.finish({x}, {ops::softmax(ops::softmax(ops::softmax(x, 1), 1), 1, true)});
  run(graph, {Tensor({2, 9})}, 2, {&device});
  EXPECT_TRUE(have_met);
  EXPECT_EQ(begun.size(), 2);
}

TEST_F(KernelCache, KeepsInMemoryWhatIsInUseOrWasLately) {
  set("NEURTRAN_CACHE_DIR", "");
  int compiles = 0;
  gpu::Context device("device", std::make_unique<CountingDriver>("first", compiles));
  const auto in_use = device.kernel_for("in use");
  const std::weak_ptr forgotten = device.kernel_for("once");
  for (int i = 0; i < 400; ++i) {
    device.kernel_for(std::to_string(i));
    device.kernel_for("often");
  }
  EXPECT_TRUE(forgotten.expired());
  EXPECT_EQ(device.kernel_for("in use"), in_use);
  EXPECT_EQ(compiles, 403);
}

}  // namespace
}  // namespace neurtran::test
