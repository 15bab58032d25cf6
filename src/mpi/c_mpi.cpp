#include <exception>
#include <utility>

#include "neurtran/c_ranks.hpp"
#include "neurtran/mpi.h"
#include "neurtran/mpi.hpp"

namespace {

neurtran_status join(neurtran_network network, MPI_Comm ranks, const neurtran_subdomain* own) {
  try {
    return neurtran::join_ranks(network, neurtran::mpi_communicator(ranks), own);
  } catch (const std::exception& error) {
    return neurtran_network_refuse(0, error.what());
  }
}

MPI_Comm from_fortran(int64_t ranks) {
  int has_begun = 0;
  int has_ended = 0;
  MPI_Initialized(&has_begun);
  MPI_Finalized(&has_ended);
  const bool can_convert = has_begun != 0 && has_ended == 0 && std::in_range<MPI_Fint>(ranks);
  return can_convert ? MPI_Comm_f2c(static_cast<MPI_Fint>(ranks)) : MPI_COMM_NULL;
}

}  // namespace

neurtran_status neurtran_network_distribute_mpi(neurtran_network network, MPI_Comm ranks) {
  return join(network, ranks, nullptr);
}

neurtran_status neurtran_network_distribute_mpi_fortran(neurtran_network network, int64_t ranks) {
  return join(network, from_fortran(ranks), nullptr);
}

neurtran_status neurtran_network_decompose_mpi(neurtran_network network, MPI_Comm ranks,
                                               const neurtran_subdomain* own) {
  const neurtran_subdomain none{};
  return join(network, ranks, own != nullptr ? own : &none);
}

neurtran_status neurtran_network_decompose_mpi_fortran(neurtran_network network, int64_t ranks,
                                                       const neurtran_subdomain* own) {
  return neurtran_network_decompose_mpi(network, from_fortran(ranks), own);
}
