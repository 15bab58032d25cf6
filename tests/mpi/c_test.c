// Training over MPI, from a C compiler.
#include "../support/c_checks.h"
#include "neurtran/mpi.h"

static neurtran_network compiled(const char* seed) {
  const neurtran_description optimizer = {"adam"};
  const neurtran_network network = plane(seed);
  CHECK(neurtran_network_compile(network, "mse", &optimizer, NULL, NULL) == NEURTRAN_OK);
  return network;
}

int main(void) {
  const neurtran_network alone = compiled("1");
  CHECK(fails_with(neurtran_network_distribute_mpi(alone, MPI_COMM_WORLD), NEURTRAN_INVALID_ARGUMENT, "MPI_Init"));
  int rank = 0;
  int size = 0;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const neurtran_network shared = compiled(rank == 0 ? "1" : "2");
  CHECK(neurtran_network_distribute_mpi(shared, MPI_COMM_WORLD) == NEURTRAN_OK);

  // Of up to 4 ranks, each holds as many samples as its number.
  double x[] = {0, 1, 2, -1, 3, 5, -2, 4, 1, 1, -3, 0};
  double y[] = {1, -2, 3, 0, 2, -1};
  const ptrdiff_t first = rank * (rank - 1) / 2;
  const neurtran_view all_x = {x, NEURTRAN_FLOAT64, 2, {size * (size - 1) / 2, 2}};
  const neurtran_view all_y = {y, NEURTRAN_FLOAT64, 2, {size * (size - 1) / 2, 1}};
  const neurtran_view own_x = {x + 2 * first, NEURTRAN_FLOAT64, 2, {rank, 2}};
  const neurtran_view own_y = {y + first, NEURTRAN_FLOAT64, 2, {rank, 1}};
  for (int step = 0; step < 3; ++step) {
    double expected = 0;
    double loss = -1;
    CHECK(fails_with(neurtran_network_train_step(shared, &own_x, &own_y, NULL, rank == 1 ? x : NULL),
                     NEURTRAN_INVALID_ARGUMENT, "takes no stream"));
    CHECK(neurtran_network_train_step(alone, &all_x, &all_y, &expected, NULL) == NEURTRAN_OK);
    CHECK(neurtran_network_train_step(shared, &own_x, &own_y, &loss, NULL) == NEURTRAN_OK);
    CHECK(loss == expected);
  }

  MPI_Finalize();
  CHECK(fails_with(neurtran_network_train_step(shared, &own_x, &own_y, NULL, NULL), NEURTRAN_INVALID_ARGUMENT,
                   "MPI_Finalize"));
  neurtran_network_destroy(shared);
  neurtran_network_destroy(alone);
  return failures != 0;
}
