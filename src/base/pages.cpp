#include "base/pages.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <memory>

namespace neurtran {

void discard_pages(void* data, std::int64_t bytes) {
  if (bytes <= large_block) return;
  const auto page = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  auto space = static_cast<std::size_t>(bytes);
  if (std::align(page, page, data, space) != nullptr) ::madvise(data, space / page * page, MADV_DONTNEED);
}

}  // namespace neurtran
