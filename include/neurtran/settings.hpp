#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "neurtran/export.h"

namespace neurtran {

/// Selects which messages are reported. A message is passed on if its level is no higher than the verbosity.
enum class Verbosity : std::int32_t { silent = 0, warnings = 1, progress = 2 };

/// Receives one line, without its line end, on the thread that called neurtran.
using MessageHandler = std::function<void(Verbosity level, const std::string& text)>;

/// Sends warnings and progress to `handler`; an empty one sends them to standard error again.
NEURTRAN_API void set_message_handler(MessageHandler handler);

/// Sets which messages are reported. The default is `Verbosity::progress`.
NEURTRAN_API void set_verbosity(Verbosity verbosity);

/// Sets the most threads that one call may use. With 0, the default, it uses as many as OpenMP would give the caller.
/// The host's own OpenMP settings stay as they are.
NEURTRAN_API void set_num_threads(int count);

}  // namespace neurtran
