#include <array>
#include <neurtran/neurtran.hpp>

int main() {
  namespace nt = neurtran;
  const nt::Network network({nt::input({1, 4}), nt::maxpool1d(3).stride(1)});
  const std::array<float, 4> x{1, 3, 2, 9};
  std::array<float, 2> y{};
  network.predict({x.data(), {1, 4}}, {y.data(), {1, 2}});
  try {
    network.predict({x.data(), {4}}, {y.data(), {1, 2}});
  } catch (const nt::Error& error) {
    return y == std::array<float, 2>{3, 9} && error.status() == nt::Status::invalid_argument ? 0 : 1;
  }
  return 1;
}
