// Random poolings, for the tests that compare the public operator with the reference.
#pragma once

#include "support/harness.hpp"

namespace neurtran::test {

struct Trial {
  reference::Window window;
  Index shape;
  bool is_max = true;
  bool channels_last = false;

  [[nodiscard]] std::size_t first_axis() const { return channels_last ? 1 : 2; }
  [[nodiscard]] Layer layer() const;
  [[nodiscard]] std::string text() const;
};

/// `size` scales the extents: the larger trials are cut into several boxes, and shared between threads.
Trial random_trial(Random& random, std::int64_t size);

/// Often with ties, NaNs and infinities.
Tensor awkward_values(Random& random, const Index& shape);

}  // namespace neurtran::test
