// One case of ranks.py, under mpirun. It prints the seconds of a call.
//
//     ranks_benchmark MODEL SHARING LOSS SAMPLES [HEIGHT WIDTH]
//
// SHARING is "samples" or "field"; or "subdomains" or "none", for ranks that work alone. LOSS is "none" to predict.
// SAMPLES are those of each rank, and HEIGHT and WIDTH are the extents of the whole field.
#include <array>
#include <iostream>
#include <neurtran/mpi.hpp>
#include <string>

#include "batch.hpp"

namespace {

/// The best of four bursts, or of two long calls. Each takes as long as its slowest rank.
double seconds_together(const std::function<void()>& call) {
  double best = 1e30;
  for (int burst = 0, calls = 1; burst < (best > 0.5 ? 2 : 4);) {
    MPI_Barrier(MPI_COMM_WORLD);
    double seconds = -MPI_Wtime();
    for (int i = 0; i < calls; ++i) call();
    seconds += MPI_Wtime();
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    best = std::min(best, seconds / calls);
    seconds < 0.1 ? calls *= 2 : ++burst;
  }
  return best;
}

void measure(const std::vector<std::string>& words) {
  const auto ranks = neurtran::mpi_communicator(MPI_COMM_WORLD);
  const std::string& sharing = words.at(1);
  const std::string& loss = words.at(2);
  neurtran::Network network = neurtran::Network::load(words[0], {.subdomains = sharing == "subdomains"});
  if (loss != "none") network.compile(loss, neurtran::adam(1e-3));
  std::vector<std::int64_t> sample = network.input_shape();
  neurtran::Subdomain box;
  std::array<int, 2> cuts{};
  MPI_Dims_create(sharing == "field" ? ranks->size() : 1, 2, cuts.data());
  for (std::size_t dim = 0; dim + 4 < words.size(); ++dim) {
    const std::int64_t place = (dim == 0 ? ranks->rank() / cuts[1] : ranks->rank()) % cuts.at(dim);
    box.field.push_back(std::stoll(words[4 + dim]));
    box.begin.push_back(box.field[dim] * place / cuts.at(dim));
    box.end.push_back(box.field[dim] * (place + 1) / cuts.at(dim));
    sample[1 + dim] = box.end[dim] - box.begin[dim];
  }
  if (sharing == "samples") network.distribute(ranks);
  if (sharing == "field") network.decompose(ranks, box);

  const std::int64_t samples = std::stoll(words.at(3));
  Batch x(samples, sample, 1 + static_cast<unsigned>(ranks->rank()));
  const std::vector<std::int64_t> shape = network.output_shape(std::array<neurtran::ConstView, 1>{x.view()});
  Batch y(samples, {shape.begin() + 1, shape.end()}, 0);
  std::vector<std::int64_t> labels(static_cast<std::size_t>(samples));
  std::ranges::generate(labels, [&, next = std::int64_t{0}]() mutable { return next++ % shape[1]; });
  const neurtran::View target = loss == "cross_entropy" ? neurtran::View(labels.data(), {samples}) : y.view();
  const double seconds = seconds_together([&] {
    loss == "none" ? network.predict(x.view(), target) : static_cast<void>(network.train_step(x.view(), target));
  });
  if (ranks->rank() == 0) std::cout << seconds << "\n";
}

}  // namespace

int main(int count, char** words) try {
  MPI_Init(nullptr, nullptr);
  neurtran::set_num_threads(1);
  measure({words + 1, words + count});
  MPI_Finalize();
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
