#include "base/shared_cache.hpp"

#include <gtest/gtest.h>

#include <map>

namespace neurtran::test {
namespace {

class Cache : public testing::Test {
 protected:
  void use(int key) {
    const auto make = [&] {
      ++made[key];
      return std::make_unique<int>(key);
    };
    EXPECT_EQ(*cache.get([&](int value) { return value == key; }, make), key);
  }

  SharedCache<int, 8> cache;
  std::map<int, int> made;  ///< How often each value was.
};

TEST_F(Cache, KeepsAValueInSteadyUseAmidAnyNumberOfNewOnes) {
  for (int step = 0, fresh = 1; step < 30; ++step) {
    use(0);
    for (int i = 0; i <= step; ++i, ++fresh) {
      use(fresh);
      use(fresh);  // One call may ask twice.
    }
  }
  EXPECT_EQ(made[0], 1);
}

TEST_F(Cache, GivesWayToANewSetOfValues) {
  for (const int first : {0, 100}) {
    for (int round = 0; round < 20; ++round) {
      for (int key = first; key < first + (first == 0 ? 8 : 5); ++key) use(key);
    }
  }
  for (const auto& [key, count] : made) EXPECT_LE(count, key < 100 ? 1 : 3) << key;
}

}  // namespace
}  // namespace neurtran::test
