// Limits on the threads, and processes that fork.
#include <omp.h>
#include <sys/wait.h>
#include <unistd.h>

#include <set>
#include <thread>

#include "base/team.hpp"
#include "support/training.hpp"

namespace neurtran::test {
namespace {

/// The exit status of a forked child that runs `body`, or -1 if it hangs or dies.
int status_of_child(const std::function<int()>& body) {
  const pid_t child = ::fork();
  if (child == 0) {
    ::alarm(60);
    ::_exit(body());
  }
  int status = 0;
  return ::waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

/// How many threads take part in a team that deserves all, if each of them sees what all wrote before a barrier.
std::size_t threads_in_a_team() {
  std::vector<std::thread::id> ids(static_cast<std::size_t>(threads_for(max_elements)));
  std::vector<std::size_t> seen(ids.size());
  run_team(static_cast<int>(ids.size()), [&](Share share) {
    ids[share.index] = std::this_thread::get_id();
    wait_for_team(share);
    seen[share.index] = std::set(ids.begin(), ids.end()).size();
  });
  return std::ranges::min(seen);
}

class HostThreads : public testing::Test {
 protected:
  void SetUp() override { omp_set_num_threads(4); }
  void TearDown() override { omp_set_num_threads(before_); }

 private:
  int before_ = omp_get_max_threads();
};

TEST_F(HostThreads, KeepTheirPrivateDataUnderAnyLimit) {
  static thread_local int mark = 0;
  for (const int limit : {2, 3, 4, 7, 2, 1}) {
    const Threads threads(limit);
#pragma omp parallel default(none) firstprivate(limit)
    mark = limit + 10 * omp_get_thread_num();
    for (int call = 0; call < 50; ++call) ASSERT_EQ(threads_in_a_team(), limit);
    int kept = 0;
#pragma omp parallel default(none) firstprivate(limit) reduction(+ : kept)
    kept += mark == limit + 10 * omp_get_thread_num() ? 1 : 0;
    EXPECT_EQ(kept, 4) << limit;
  }
}

TEST_F(HostThreads, MayEachHaveATeamAtOnce) {
  const Threads threads(3);
  std::array<std::size_t, 3> sizes{};
  std::vector<std::thread> hosts;
  hosts.reserve(sizes.size());
  for (std::size_t& size : sizes) {
    hosts.emplace_back([&size] {
      for (int call = 0; call < 20; ++call) size += threads_in_a_team();
    });
  }
  for (std::thread& host : hosts) host.join();
  EXPECT_EQ(sizes, (std::array<std::size_t, 3>{60, 60, 60}));
}

TEST_F(HostThreads, AreNotMissedByAForkedProcess) {
  const EagerTeams eager;  // On a busy machine, teams would otherwise shrink.
  const Network network(small_cnn());
  const Tensor x = Random(1).tensor({200, 3, 12, 10});
  for (const int limit : {0, 3}) {
    const Threads threads(limit);
    const Tensor expected = predict(network, x);
    const auto team_that_is_right = [&] {
      omp_set_num_threads(4);  // LLVM's OpenMP starts afresh in a child.
      return has_same_bits(predict(network, x), expected) ? static_cast<int>(threads_in_a_team()) : 99;
    };
    const int size = omp_get_proc_bind() != omp_proc_bind_false ? 1 : limit == 0 ? 4 : limit;
    EXPECT_EQ(status_of_child([&] { return team_that_is_right() + 10 * status_of_child(team_that_is_right); }),
              11 * size);
  }
}

TEST(Seeds, DifferForEachNetworkThatHasNoneAndInEachForkedProcess) {
  const auto first_weight = [] { return values_of(Network({input({3}), dense(2)})).values[0]; };
  const TemporaryFolder folder;
  std::set<double> found;
  for (int member = 0; member < 5; ++member) {
    found.insert(first_weight());
    const auto save = [&] {
      Network({input({3}), dense(2)}).save(folder.path / "member.h5");
      return 0;
    };
    for (int worker = 0; worker < 2; ++worker) {
      ASSERT_EQ(status_of_child(save), 0);
      found.insert(values_of(Network::load(folder.path / "member.h5", {.seed = 1})).values[0]);
    }
    found.insert(values_of(Network({input({3}), dense(2)}, {.seed = member + 1})).values[0]);
  }
  EXPECT_EQ(found.size(), 20);
}

}  // namespace
}  // namespace neurtran::test
