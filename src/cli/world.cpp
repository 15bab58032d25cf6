#include "cli/world.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <string_view>

namespace neurtran::cli {
namespace {

/// The launchers of Open MPI, of MPICH and its relatives, and of Slurm say so in the environment.
bool is_one_of_several() {
  return std::ranges::any_of(
      std::array{"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}, [](const char* name) {
        const char* const count = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): no thread has started.
        return count != nullptr && std::string_view(count) != "1";
      });
}

}  // namespace

World::World() {
  if (!is_one_of_several()) return;
  library_ = dlopen(NEURTRAN_MPI_LIBRARY, RTLD_NOW | RTLD_GLOBAL);
  void* const start = library_ == nullptr ? nullptr : dlsym(library_, "neurtran_mpi_start");
  if (start == nullptr) {
    const std::string cause = dlerror();  // NOLINT(concurrency-mt-unsafe): as above.
    throw std::runtime_error("it was started on several ranks, but cannot load its library for MPI (" + cause +
                             "); start it once, or build neurtran from source with your MPI");
  }
  reinterpret_cast<void (*)(std::shared_ptr<Communicator>*)>(start)(&ranks_);
  if (ranks_->size() == 1)
    throw std::runtime_error(
        "it was started on several ranks, but MPI sees only one; use the launcher of the MPI that neurtran was built "
        "with");
}

void World::finish() const {
  if (library_ != nullptr) reinterpret_cast<void (*)()>(dlsym(library_, "neurtran_mpi_finish"))();
}

}  // namespace neurtran::cli
