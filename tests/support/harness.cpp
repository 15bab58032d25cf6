#include "support/harness.hpp"

#include <hwy/targets.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

#include "base/array.hpp"
#include "base/data_type.hpp"

namespace neurtran::test {

void on_each_instruction_set(const std::function<void()>& body) {
  static const std::vector<std::int64_t> targets = hwy::SupportedAndGeneratedTargets();
  for (const std::int64_t target : targets) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    body();
  }
  hwy::SetSupportedTargetsForTest(0);
}

Tensor Random::tensor(const Index& shape, double least, double most) {
  Tensor result(shape);
  for (double& value : result.values) {
    value = static_cast<float>(least + (most - least) * static_cast<double>(engine_() >> 11U) * 0x1p-53);
  }
  return result;
}

Buffer::Buffer(DataType type, Index shape)
    : type_(type),
      shape_(std::move(shape)),
      bytes_(static_cast<std::size_t>(checked_product(shape_) * size_of(type)), std::byte{0x7e}) {}

Buffer::Buffer(DataType type, const Tensor& tensor) : Buffer(type, tensor.shape) { copy(test::view(tensor), view()); }

Tensor Buffer::tensor() const {
  Tensor result(shape_);
  copy({bytes_.data(), type_, shape_}, test::view(result));
  return result;
}

Tensor predict(const Network& network, const Tensor& x) {
  Tensor y(network.output_shape(std::array{view(x)}));
  network.predict(view(x), view(y));
  return y;
}

testing::AssertionResult is_close(const Tensor& actual, const Tensor& expected, double tolerance) {
  if (actual.shape != expected.shape) {
    return testing::AssertionFailure() << "the shape is " << testing::PrintToString(actual.shape) << ", not "
                                       << testing::PrintToString(expected.shape);
  }
  double scale = 0;
  for (const double value : expected.values) scale = std::max(scale, std::isfinite(value) ? std::abs(value) : 0);
  for (std::size_t i = 0; i < actual.values.size(); ++i) {
    const double a = actual.values[i];
    const double e = expected.values[i];
    if (a == e || std::abs(a - e) <= tolerance * scale || (std::isnan(a) && std::isnan(e))) continue;
    return testing::AssertionFailure() << "element " << i << " is " << a << ", not " << e;
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult has_same_bits(const Tensor& a, const Tensor& b) {
  const auto bits = [](double value) { return std::isnan(value) ? -1 : std::bit_cast<std::int64_t>(value); };
  if (a.shape == b.shape && std::ranges::equal(a.values, b.values, {}, bits, bits)) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "the bits differ; " << is_close(a, b, 0).message();
}

testing::AssertionResult fails(const std::function<void()>& body, Status status,
                               const std::vector<std::string>& phrases) {
  try {
    body();
  } catch (const Error& error) {
    const std::string message = error.what();
    const bool says_all = std::ranges::all_of(
        phrases, [&](const std::string& phrase) { return message.find(phrase) != std::string::npos; });
    if (error.status() == status && says_all) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "status " << static_cast<int>(error.status()) << ": " << message;
  }
  return testing::AssertionFailure() << "it did not fail";
}

Messages::Messages() {
  set_message_handler([this](Verbosity level, const std::string& text) {
    (level == Verbosity::warnings ? warnings : progress).push_back(text);
  });
}

Messages::~Messages() { set_message_handler({}); }

TemporaryFolder::TemporaryFolder()
    : path(std::filesystem::temp_directory_path() / ("neurtran-test-" + std::to_string(std::random_device()()))) {
  std::filesystem::create_directory(path);
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path, ignored);
}

std::vector<Layer> small_cnn() {
  return {input({3, 12, 10}),
          conv2d(18, 3).padding("same").activation("relu"),
          maxpool2d({3, 2}).stride(2).ceil_mode(),
          conv2d(7, {2, 3}).activation("tanh"),
          avgpool2d(2).stride(1).padding({1, 0}),
          flatten(),
          dense(20).activation("sigmoid"),
          dense(5)};
}

}  // namespace neurtran::test
