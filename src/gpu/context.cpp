#include "gpu/context.hpp"

#include <algorithm>
#include <atomic>
#include <exception>
#include <utility>

#include "base/float_mode.hpp"
#include "base/team.hpp"
#include "gpu/disk_cache.hpp"
#include "gpu/lowerings.hpp"

namespace neurtran::gpu {
namespace {

std::string cache_key(const Driver::Traits& traits, const std::string& text) {
  return cat(traits.compiler, "\n", text);
}

/// Null if the disk does not have the kernel.
KernelHandle load_cached(const Device::Lock& lock, const std::string& text) {
  const std::optional<std::string> binary = read_cached(cache_key(lock->traits(), text));
  try {
    return binary ? lock->load(*binary) : nullptr;
  } catch (const Error&) {  // The driver may have changed more than it says.
    return nullptr;
  }
}

/// Gives the binaries, and keeps them on the disk. The longest texts should come first, so that the threads end evenly.
std::vector<std::string> compile_all(const Device::Lock& lock, std::span<const std::string> texts) {
  std::vector<std::string> binaries(texts.size());
  std::vector<std::exception_ptr> failures(texts.size());
  std::atomic<std::size_t> next = 0;
  run_team(threads_for(std::ssize(texts) * work_per_thread), [&](Share /*share*/) {
    for (std::size_t i = next++; i < texts.size(); i = next++) {
      try {
        binaries[i] = lock->compile(texts[i]);
        write_cached(cache_key(lock->traits(), texts[i]), binaries[i]);
      } catch (...) {
        failures[i] = std::current_exception();
      }
    }
  });
  if (!texts.empty()) trim_cache();
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
  return binaries;
}

}  // namespace

void Program::launch(std::int64_t groups, std::span<void* const> addresses,
                     std::span<const std::int64_t> numbers) const {
  if (groups == 0) return;
  const Source::Alignment alignment = source_.alignment_of(addresses);
  const Device::Lock lock(context_);
  KernelHandle& kernel = variants_[alignment];
  const auto text = [&] { return source_.text(context_.traits().kind, alignment); };
  if (std::optional<Context::Requests>& wanted = context_.wanted_) {
    if (!kernel && !wanted->contains(&kernel)) wanted->emplace(&kernel, text());
    return;
  }
  if (!kernel) kernel = context_.kernel_for(text());
  lock->launch(*kernel, {groups, source_.group_size, source_.room_bytes}, addresses, numbers);
}

Context::Context(std::string name, std::unique_ptr<Driver> driver)
    : Device(std::move(name), std::move(driver)),
      backends_{make_backend(*this, Precision::full), make_backend(*this, Precision::tf32),
                make_backend(*this, Precision::bfloat16)} {}

void Context::rehearse(const std::function<void()>& work) {
  const Lock lock(*this);
  const Requests& wanted = wanted_.emplace();
  try {
    work();
    provide(wanted);
  } catch (...) {
    wanted_.reset();
    throw;
  }
  wanted_.reset();
}

void Context::copy(const void* from, void* to, std::int64_t bytes) {
  const Lock lock(*this);
  if (!is_rehearsing()) lock->copy(from, to, bytes);
}

KernelHandle Context::kernel_for(const std::string& text) {
  KernelHandle kernel;
  provide({{&kernel, text}});
  return kernel;
}

void Context::provide(const Requests& requests) {
  const Lock lock(*this);
  const OwnFloatMode mode;
  std::vector<std::string> missing;
  for (const auto& [handle, text] : requests) {
    if (kernels_.contains(text) || std::ranges::find(missing, text) != missing.end()) continue;
    if (KernelHandle kernel = load_cached(lock, text)) {
      kernels_.emplace(text, Kept{std::move(kernel)});
    } else {
      missing.push_back(text);
    }
  }
  std::ranges::sort(missing, std::greater(), &std::string::size);
  const std::vector<std::string> binaries = compile_all(lock, missing);
  for (std::size_t i = 0; i < missing.size(); ++i) kernels_.emplace(missing[i], Kept{lock->load(binaries[i])});
  for (const auto& [handle, text] : requests) {
    Kept& kept = kernels_.at(text);
    kept.last_use = ++requests_;
    *handle = kept.kernel;
  }
  if (!requests.empty()) forget_idle_kernels();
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
