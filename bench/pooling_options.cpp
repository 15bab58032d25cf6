// Poolings that no peer has, or that are not in pooling.py's table, beside the floor. It runs the rows whose names
// hold its argument. docs/performance.md gives the method.
#include <omp.h>

#include <algorithm>
#include <cstdio>
#include <functional>
#include <neurtran/neurtran.hpp>
#include <random>
#include <string_view>
#include <vector>

#include "floor.hpp"

namespace {

using namespace neurtran;
using Extents = std::vector<std::int64_t>;

struct Row {
  const char* name;
  Layer layer;
  Extents shape;
  DataType type = DataType::float32;
  bool is_weighted = false;
  bool has_power = false;
};

std::vector<Row> rows() {
  using enum DataType;
  const Extents field{1, 1, 1440, 2880};
  const Extents first{4, 96, 56, 56};
  const Extents last{4, 56, 56, 96};
  const auto box = [](std::int64_t side) { return avgpool2d(side).stride(1).padding("same"); };
  const Layer halving = maxpool2d(3).stride(2).layout("nhwc");
  return {{"field: average 3, periodic", box(3).edges("none periodic"), field, float64},
          {"field: average 31, periodic", box(31).edges("none periodic"), field, float64},
          {"field: average 5, stride 3", avgpool2d(5).stride(3), field, float64},
          {"field: max 6", maxpool2d(6), field, float64},
          {"field: average 8, mask and weights", avgpool2d(8), field, float64, true},
          {"field: root mean square 4", window_pool("rms", {4, 4}), field, float64, false, true},
          {"field: adaptive average to 500×1000", adaptive_pool("average", {500, 1000}), field, float64},
          {"field: zonal mean", avgpool2d({1, 2880}), field, float64},
          {"field: global average", global_pool("average"), field, float64},
          {"field: global average, mask and weights", global_pool("average"), field, float64, true},
          {"field: global max", global_pool("max"), field, float64},
          {"first: max 5, stride 1", maxpool2d(5).stride(1).padding(2), first},
          {"first: max 3, dilation 2", maxpool2d(3).stride(1).dilation(2), first},
          {"first: global max", global_pool("max"), first},
          {"first: average 3, stride 1, float16", box(3), first, float16},
          {"first: max 2, uint8", maxpool2d(2), first, uint8},
          {"last: average 7, stride 1", box(7).layout("nhwc"), last},
          {"last: global max", global_pool("max").layout("nhwc"), last},
          {"last: L3 norm 2", window_pool("lp", {2, 2}).p(3).layout("nhwc"), last, float32, false, true},
          {"last: max 3, stride 2, bfloat16", halving, last, bfloat16},
          {"last: max 3, stride 2, int8", halving, last, int8},
          {"last: average 3, stride 1, uint8", box(3).layout("nhwc"), last, uint8}};
}

/// Small positive numbers in any type.
class Array {
 public:
  Array(DataType type, std::span<const std::int64_t> shape) : view_(nullptr, type, shape) {
    const bool is_half = type == DataType::float16 || type == DataType::bfloat16;
    const std::int64_t size = type == DataType::float64 ? 8 : type == DataType::float32 ? 4 : is_half ? 2 : 1;
    bytes_.resize(static_cast<std::size_t>(view_.size() * size));
    std::minstd_rand random(1);  // NOLINT(cert-*,bugprone-random-generator-seed): the same arrays in every run.
    for (std::size_t i = 0; i < bytes_.size(); ++i)
      bytes_[i] = static_cast<std::uint8_t>(
          size > 1 && (i + 1) % static_cast<std::size_t>(size) == 0 ? 0x3f : random() | 0x80U);
    view_ = {bytes_.data(), type, shape};
  }

  [[nodiscard]] const View& view() const { return view_; }
  [[nodiscard]] std::int64_t bytes() const { return std::ssize(bytes_); }

 private:
  std::vector<std::uint8_t> bytes_;
  View view_;
};

/// Prints the time on one thread, that over the floor's, and the gain from all the threads. The floor reads as many
/// bytes as all the pass's inputs have.
void measure(const std::function<void()>& pass, std::int64_t inputs, const Array& target, int threads) {
  const Array source(DataType::uint8, Extents{inputs});
  const std::function<void()> floor = [&] {
    read_and_write(source.view().data(), source.bytes(), target.view().mutable_data(), target.bytes());
  };
  const auto time = [](const std::function<void()>& call, int team, double& best) {
    omp_set_num_threads(team);
    for (int turn = 0; turn < 3; ++turn) {
      const double start = omp_get_wtime();
      call();
      best = std::min(best, omp_get_wtime() - start);
    }
  };
  double alone = 1e9;
  double least = 1e9;
  double shared = 1e9;
  for (int round = 0; round < 5; ++round) {
    time(pass, 1, alone);
    time(floor, 1, least);
    time(pass, threads, shared);
  }
  std::printf(" %.0f | %.1f | %.1f |", alone * 1e6, alone / least, alone / shared);
}

void run(const Row& row, int threads) {
  const Array x(row.type, row.shape);
  const Array dx(row.type, row.shape);
  const Pooling pooling(row.layer, x.view());
  const Array y(row.type, pooling.output_shape());
  const Array places(DataType::uint8, pooling.output_shape());
  const Array mask(DataType::uint8, row.shape);
  const Array areas(DataType::float64, Extents{row.shape[2], 1});
  const Cells cells = row.is_weighted ? Cells{mask.view(), areas.view()} : Cells{};
  const std::int64_t of_cells = row.is_weighted ? mask.bytes() + areas.bytes() : 0;
  std::printf("| %s |", row.name);
  measure([&] { pooling.forward(x.view(), y.view(), cells); }, x.bytes() + of_cells, y, threads);
  if (row.type == DataType::uint8 || row.type == DataType::int8) {
    std::printf(" | | |");
  } else if (row.layer.op_type == "MaxPool") {
    pooling.forward(x.view(), y.view(), places.view());
    measure([&] { pooling.backward(y.view(), dx.view(), places.view()); }, y.bytes() + places.bytes(), dx, threads);
  } else {
    const bool reads_x = std::string_view(row.name).find("max") != std::string_view::npos || row.has_power;
    measure([&] { pooling.backward_at(x.view(), y.view(), dx.view(), cells); },
            y.bytes() + of_cells + (reads_x ? x.bytes() : 0), dx, threads);
  }
  std::printf("\n");
}

}  // namespace

int main(int count, char** arguments) try {
  const int threads = omp_get_max_threads();
  std::printf(
      "| Pooling | Forward µs | Times the floor | Gain on %d threads | Backward µs | Times the floor | Gain |\n",
      threads);
  std::printf("|---|--:|--:|--:|--:|--:|--:|\n");
  for (const Row& row : rows()) {
    if (count < 2 || std::string_view(row.name).find(arguments[1]) != std::string_view::npos) run(row, threads);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
