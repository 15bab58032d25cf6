#include "base/attributes.hpp"

#include "support/harness.hpp"

namespace neurtran::test {
namespace {

Index integers(const Attribute& value) {
  const IntegerList list = required(read_integers({{"pads", value}}, "pads"), "pads");
  return {list.begin(), list.end()};
}

TEST(Attributes, EveryUsualSpellingOfAListMeansTheSame) {
  for (const char* text :
       {"3 12", "3,12", "3, 12", " [3, 12] ", "(3 12)", "{3,12}", "3\t12\r\n", "+3 12.0", "3,12,", "3 1.2e1"}) {
    EXPECT_EQ(integers(text), (Index{3, 12})) << text;
  }
  EXPECT_EQ(integers(std::vector{3.0, 12.0}), (Index{3, 12}));
}

TEST(Attributes, TextThatIsNoListIsRefusedByName) {
  for (const char* text : {"3x3", "3,,3", "[3, 3", "3;3", "three", "3.5", "1e30", "nan", "[[3]]"}) {
    EXPECT_TRUE(fails([&] { integers(text); }, Status::invalid_argument, {"pads"})) << text;
  }
}

TEST(Attributes, FlagsAreZeroOrOne) {
  EXPECT_EQ(read_flag({{"on", "True"}}, "on"), true);
  EXPECT_EQ(read_flag({{"on", 0.0}}, "on"), false);
  EXPECT_EQ(read_flag({}, "on"), std::nullopt);
  EXPECT_TRUE(fails([] { read_flag({{"on", 2.0}}, "on"); }, Status::invalid_argument, {"0 or 1"}));
}

TEST(Messages, ListShapesInEachLanguagesOwnOrder) {
  try {
    invalid("axis ", AxisNumber{0, 3}, " of ", Shape{sample_count, 2, 5}, ", item ", Position{0}, ", ", Quoted{"a\nb"});
  } catch (const Error& error) {
    EXPECT_STREQ(error.what(), "axis 0 of (samples, 2, 5), item 0, 'a?b'");
    EXPECT_STREQ(error.what_in_fortran(), "axis 3 of (5, 2, samples), item 1, 'a?b'");
  }
}

}  // namespace
}  // namespace neurtran::test
