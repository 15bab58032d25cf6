// For the program, which links no MPI and loads this library when a launcher has started it.
#include <memory>

#include "neurtran/mpi.hpp"

/// Starts MPI, and gives all its ranks. The host's main thread makes all the calls.
extern "C" NEURTRAN_API void neurtran_mpi_start(std::shared_ptr<neurtran::Communicator>* world) {
  int level = MPI_THREAD_SINGLE;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &level);
  *world = neurtran::mpi_communicator(MPI_COMM_WORLD);
}

extern "C" NEURTRAN_API void neurtran_mpi_finish() { MPI_Finalize(); }
