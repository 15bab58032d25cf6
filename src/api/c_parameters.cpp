#include <string>

#include "api/c_boundary.hpp"
#include "api/handles.hpp"
#include "api/network_state.hpp"
#include "nn/model/summary.hpp"
#include "nn/model/weight_names.hpp"

using namespace neurtran;
using c::guarded;
using c::pointee;

namespace {

const Architecture& architecture_of(neurtran_network network) {
  return NetworkInternals::model_of(handles::get(network)).architecture();
}

template <class Member>
neurtran_status exchange(Member member, neurtran_network network, const neurtran_view* values, const char* name,
                         void* stream) {
  return guarded([&] {
    c::check_stream(stream, handles::get(network));
    (handles::get(network).*member)(c::view_of(values, "values", stream), name == nullptr ? "" : name);
  });
}

neurtran_status summarize(neurtran_network network, AxisOrder order, const char** text) {
  return guarded([&] {
    thread_local std::string kept;
    kept = summary_of(architecture_of(network), order);
    pointee(text, "the place for the text") = kept.c_str();
  });
}

}  // namespace

neurtran_status neurtran_network_parameter_name(neurtran_network network, size_t index, const char** name) {
  return guarded([&] {
    thread_local std::string kept;
    const Architecture& architecture = architecture_of(network);
    pointee(name, "the place for the name") = nullptr;
    const std::vector<const Weight*> parameters = parameters_of(architecture);
    if (index >= parameters.size()) return;
    kept = full_name(architecture, *parameters[index]);
    *name = kept.c_str();
  });
}

neurtran_status neurtran_network_parameter_shape(neurtran_network network, const char* name, neurtran_view* array) {
  return guarded([&] { c::set_extents(array, handles::get(network).parameter_shape(&pointee(name, "the name"))); });
}

neurtran_status neurtran_network_get_parameters(neurtran_network network, const neurtran_view* values, const char* name,
                                                void* stream) {
  return exchange(&Network::get_parameters, network, values, name, stream);
}

neurtran_status neurtran_network_set_parameters(neurtran_network network, const neurtran_view* values, const char* name,
                                                void* stream) {
  return exchange(&Network::set_parameters, network, values, name, stream);
}

neurtran_status neurtran_network_get_gradients(neurtran_network network, const neurtran_view* values, const char* name,
                                               void* stream) {
  return exchange(&Network::get_gradients, network, values, name, stream);
}

neurtran_status neurtran_network_set_gradients(neurtran_network network, const neurtran_view* values, const char* name,
                                               void* stream) {
  return exchange(&Network::set_gradients, network, values, name, stream);
}

neurtran_status neurtran_network_summary(neurtran_network network, const char** text) {
  return summarize(network, AxisOrder::row_major, text);
}

neurtran_status neurtran_network_summary_in_fortran(neurtran_network network, const char** text) {
  return summarize(network, AxisOrder::fortran, text);
}
