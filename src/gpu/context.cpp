#include "gpu/context.hpp"

#include <algorithm>
#include <utility>

#include "base/float_mode.hpp"
#include "gpu/disk_cache.hpp"
#include "gpu/lowerings.hpp"

namespace neurtran::gpu {
namespace {

constexpr std::array<std::int64_t, 3> alignments{16, 4, 1};

std::unique_ptr<Driver::Handle> load_or_compile(const Device::Lock& lock, const std::string& text) {
  const OwnFloatMode mode;
  const std::string key = cat(lock->traits().compiler, "\n", text);
  if (const std::optional<std::string> binary = read_cached(key)) {
    try {
      return lock->load(*binary);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the driver may have changed more than it says.
    }
  }
  const std::string binary = lock->compile(text);
  write_cached(key, binary);
  return lock->load(binary);
}

}  // namespace

Program::Program(Context& context, Source source) : context_(context), source_(std::move(source)) {
  const Device::Lock lock(context_);
  variant(0);
}

const Driver::Handle& Program::variant(std::size_t index) const {
  if (!variants_[index])
    variants_[index] = context_.kernel_for(source_.text(context_.traits().kind, alignments[index]));
  return *variants_[index];
}

void Program::launch(std::int64_t groups, std::span<void* const> addresses,
                     std::span<const std::int64_t> numbers) const {
  if (groups == 0) return;
  std::size_t index = 0;
  for (std::size_t i = 0; i < addresses.size(); ++i) {
    while (source_.buffers[i].is_wide && reinterpret_cast<std::intptr_t>(addresses[i]) % alignments[index] != 0)
      ++index;
  }
  const Device::Lock lock(context_);
  lock->launch(variant(index), {groups, source_.group_size}, addresses, numbers);
}

Context::Context(std::string name, std::unique_ptr<Driver> driver)
    : Device(std::move(name), std::move(driver)), backends_{make_backend(*this, false), make_backend(*this, true)} {}

std::shared_ptr<const Driver::Handle> Context::kernel_for(const std::string& text) {
  const Lock lock(*this);
  auto found = kernels_.find(text);
  if (found == kernels_.end()) {
    forget_idle_kernels();
    found = kernels_.emplace(text, Kept{load_or_compile(lock, text)}).first;
  }
  found->second.last_use = ++requests_;
  return found->second.kernel;
}

void Context::forget_idle_kernels() {
  constexpr std::size_t most_idle = 256;
  std::vector<decltype(kernels_)::iterator> idle;
  for (auto at = kernels_.begin(); at != kernels_.end(); ++at) {
    if (at->second.kernel.use_count() == 1) {
      idle.push_back(at);
    } else {
      at->second.last_use = requests_;
    }
  }
  std::ranges::sort(idle, std::greater(), [](const auto& at) { return at->second.last_use; });
  for (std::size_t i = most_idle; i < idle.size(); ++i) kernels_.erase(idle[i]);
}

}  // namespace neurtran::gpu
