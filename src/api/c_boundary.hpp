// What every function of the C ABI does: turn C's structs into C++'s, and exceptions into statuses.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "api/handles.hpp"
#include "api/network_state.hpp"
#include "base/error.hpp"
#include "neurtran/cells.hpp"
#include "neurtran/description.hpp"
#include "neurtran/network.hpp"
#include "neurtran/neurtran.h"
#include "neurtran/view.hpp"
#include "nn/build/architecture.hpp"

namespace neurtran::c {

/// Keeps the message of the exception in flight for `neurtran_last_error`, and gives its status.
neurtran_status record_exception() noexcept;

template <class Body>
neurtran_status guarded(const Body& body) noexcept {
  try {
    body();
    return NEURTRAN_OK;
  } catch (...) {
    return record_exception();
  }
}

template <class T>
T& pointee(T* pointer, std::string_view name) {
  if (pointer == nullptr) invalid(name, " is a null pointer");
  return *pointer;
}

/// `stream` is the call's, and serves an array on a device.
View view_of(const neurtran_view* view, std::string_view name, void* stream);

template <class AnyView>
ShortList<AnyView, max_inputs_and_outputs> views_of(const neurtran_view* given, size_t count, std::string_view name,
                                                    void* stream) {
  if (count > max_inputs_and_outputs)
    invalid(name, " can have at most ", max_inputs_and_outputs, " arrays, but has ", count);
  ShortList<AnyView, max_inputs_and_outputs> views;
  for (size_t i = 0; i < count; ++i) views.push_back(view_of(&pointee(given, name) + i, name, stream));
  return views;
}

/// None for a null pointer.
Attributes attributes_of(const neurtran_description* description);

Layer layer_of(const neurtran_description* description);

/// None for a null pointer.
Cells cells_of(const neurtran_cells* given, void* stream);

void set_extents(neurtran_view* view, std::span<const std::int64_t> extents);

/// Refuses a stream on the CPU.
void check_stream(const void* stream, std::string_view device);

inline void check_stream(const void* stream, const Network& network) {
  if (stream != nullptr) check_stream(stream, network.device());
}

/// As `guarded`, for a call that all the ranks make if they have split the field.
template <class Body>
neurtran_status guarded_on_field(neurtran_network network, const Body& body) noexcept {
  return guarded([&] { NetworkInternals::on_field(handles::get(network), body); });
}

inline Network& on_stream(neurtran_network network, const void* stream) {
  Network& found = handles::get(network);
  check_stream(stream, found);
  return found;
}

}  // namespace neurtran::c
