#include "base/messages.hpp"

#include <atomic>
#include <cstdio>
#include <mutex>
#include <utility>

#include "base/float_mode.hpp"

namespace neurtran {
namespace {

std::atomic<Verbosity> current_verbosity{Verbosity::progress};
std::mutex handler_mutex;

MessageHandler& current_handler() {
  static MessageHandler handler;
  return handler;
}

}  // namespace

void set_message_handler(MessageHandler handler) {
  const std::scoped_lock lock(handler_mutex);
  current_handler() = std::move(handler);
}

void set_verbosity(Verbosity verbosity) {
  if (verbosity < Verbosity::silent || verbosity > Verbosity::progress) {
    invalid("the verbosity must be 0, 1 or 2, but is ", static_cast<int>(verbosity));
  }
  current_verbosity = verbosity;
}

void say(Verbosity level, const std::string& text) {
  if (level > current_verbosity) return;
  std::unique_lock lock(handler_mutex);
  const MessageHandler handler = current_handler();
  lock.unlock();
  if (handler) {
    const HostFloatMode host;
    handler(level, text);
  } else {
    std::fprintf(stderr, "neurtran: %s%s\n", level == Verbosity::warnings ? "warning: " : "", text.c_str());
  }
}

}  // namespace neurtran
