#include <array>
#include <utility>

#include "api/c_boundary.hpp"
#include "api/handles.hpp"
#include "api/network_state.hpp"
#include "base/attributes.hpp"
#include "base/data_type.hpp"
#include "base/float_mode.hpp"
#include "cpu/transfer.hpp"
#include "neurtran/neurtran.hpp"
#include "nn/build/architecture.hpp"
#include "runtime/column_runner.hpp"

using namespace neurtran;
using c::guarded;
using c::on_stream;
using c::pointee;
using c::view_of;
using c::views_of;

namespace {

/// A text may hold several shapes, and numbers are one.
std::vector<std::vector<std::int64_t>> read_shapes(const Attributes& attributes, std::string_view name) {
  const auto found = attributes.find(name);
  if (found == attributes.end()) return {};
  const auto* const text = std::get_if<std::string>(&found->second);
  if (text != nullptr) return in_context([&] { return parse_shapes(*text); }, name);
  return {required(read_integer_list(attributes, name), name)};
}

NetworkOptions network_options(const neurtran_description* given) {
  constexpr std::array<AttributeRule, 9> rules{{{"dtype", AttributeRule::text},
                                                {"seed", AttributeRule::integer},
                                                {"device", AttributeRule::text},
                                                {"tf32", AttributeRule::flag},
                                                {"bfloat16", AttributeRule::flag},
                                                {"subdomains", AttributeRule::flag},
                                                {"sample_axis", AttributeRule::integer},
                                                {"input_shapes", AttributeRule::text},
                                                {"random_inputs", AttributeRule::flag}}};
  const OwnFloatMode mode;
  const Attributes attributes = c::attributes_of(given);
  require_known(attributes, rules, "the network's options");
  NetworkOptions options{.seed = read_integer(attributes, "seed")};
  if (const auto name = read_text(attributes, "dtype")) options.dtype = parse_type(*name);
  options.device = read_text(attributes, "device").value_or("cpu");
  options.sample_axis = read_integer(attributes, "sample_axis");
  options.tf32 = read_flag(attributes, "tf32").value_or(options.tf32);
  options.bfloat16 = read_flag(attributes, "bfloat16").value_or(options.bfloat16);
  options.subdomains = read_flag(attributes, "subdomains").value_or(false);
  options.input_shapes = read_shapes(attributes, "input_shapes");
  options.random_inputs = read_flag(attributes, "random_inputs").value_or(false);
  return options;
}

SaveOptions save_options(const neurtran_description* given) {
  constexpr std::array<AttributeRule, 1> rules{{{"input_shapes", AttributeRule::text}}};
  const OwnFloatMode mode;
  const Attributes attributes = c::attributes_of(given);
  require_known(attributes, rules, "the options of save");
  return {read_shapes(attributes, "input_shapes")};
}

WeightOptions weight_options(const neurtran_description* given) {
  constexpr std::array<AttributeRule, 3> rules{
      {{"names", AttributeRule::text}, {"transposed", AttributeRule::flag}, {"ignore", AttributeRule::text}}};
  const OwnFloatMode mode;
  const Attributes attributes = c::attributes_of(given);
  require_known(attributes, rules, "the options of load_weights");
  return {std::string(read_text(attributes, "names").value_or("")), read_flag(attributes, "transposed"),
          std::string(read_text(attributes, "ignore").value_or(""))};
}

// Out of line, so that the short way needs no room for views.
[[gnu::noinline]] neurtran_status predict_column_as_views(neurtran_network network, const neurtran_column* x,
                                                          const neurtran_column* y) {
  return guarded([&] {
    const auto whole = [](const neurtran_column* given, std::string_view name) {
      const neurtran_column& column = pointee(given, name);
      const neurtran_view view{column.data, column.type, 1, {column.size}, {column.stride}, column.origin};
      return view_of(&view, name, nullptr);
    };
    const ConstView input = whole(x, "x");
    handles::get(network).predict(input, whole(y, "y"));
  });
}

/// Stores the handle of the network that `make` returns.
template <class Make>
neurtran_status create(neurtran_network* created, const Make& make) {
  return guarded([&] {
    neurtran_network& handle = pointee(created, "the place for the handle");
    handle = handles::add(make());
  });
}

const char* name_at(std::span<const std::string> names, size_t index) {
  return index < names.size() ? names[index].c_str() : nullptr;
}

}  // namespace

neurtran_status neurtran_set_message_handler(neurtran_message_handler handler, void* context) {
  return guarded([&] {
    const auto forward = [=](Verbosity level, const std::string& text) {
      handler(static_cast<std::int32_t>(level), text.c_str(), context);
    };
    set_message_handler(handler == nullptr ? MessageHandler() : forward);
  });
}

neurtran_status neurtran_set_verbosity(int32_t level) {
  return guarded([&] { set_verbosity(static_cast<Verbosity>(level)); });
}

neurtran_status neurtran_set_num_threads(int32_t count) {
  return guarded([&] { set_num_threads(count); });
}

neurtran_status neurtran_copy(const neurtran_view* from, const neurtran_view* to) {
  return guarded([&] {
    const OwnFloatMode mode;
    const ConstView source = view_of(from, "the source", nullptr);
    const View target = view_of(to, "the array", nullptr);
    require_array(source, source.extents(), "the source");
    require_array(target, source.extents(), "the array");
    if (source.device() != DeviceKind::host || target.device() != DeviceKind::host)
      unsupported("both arrays must lie in the host's memory");
    cpu::transfer(source, target);
  });
}

neurtran_status neurtran_network_create(const neurtran_description* layers, size_t count,
                                        const neurtran_description* options, neurtran_network* created) {
  return create(created, [&] {
    std::vector<Layer> description;
    for (size_t i = 0; i < count; ++i) {
      description.push_back(c::layer_of(&pointee(layers, "layers") + i));
      if (description.back().attributes.contains("device"))
        invalid("layer ", Position{static_cast<std::int64_t>(i)},
                " cannot have a device: that is an option of the whole network");
    }
    return Network(std::move(description), network_options(options));
  });
}

neurtran_status neurtran_network_load(const char* path, const neurtran_description* options,
                                      neurtran_network* created) {
  return create(created, [&] { return Network::load(&pointee(path, "the path"), network_options(options)); });
}

neurtran_status neurtran_network_copy(neurtran_network network, neurtran_network* created) {
  return create(created, [&] { return handles::get(network); });
}

void neurtran_network_destroy(neurtran_network network) { handles::remove(network); }

neurtran_status neurtran_network_save(neurtran_network network, const char* path) {
  return neurtran_network_save_with(network, path, nullptr);
}

neurtran_status neurtran_network_save_with(neurtran_network network, const char* path,
                                           const neurtran_description* options) {
  return guarded([&] {
    const Network& found = handles::get(network);
    SaveOptions chosen;
    NetworkInternals::before_collective(found, [&] {
      pointee(path, "the path");
      chosen = save_options(options);
    });
    found.save(path, chosen);
  });
}

neurtran_status neurtran_network_load_weights(neurtran_network network, const char* path) {
  return neurtran_network_load_weights_with(network, path, nullptr);
}

neurtran_status neurtran_network_load_weights_with(neurtran_network network, const char* path,
                                                   const neurtran_description* options) {
  return guarded([&] { handles::get(network).load_weights(&pointee(path, "the path"), weight_options(options)); });
}

neurtran_status neurtran_network_freeze(neurtran_network network, const char* name) {
  return guarded([&] { handles::get(network).freeze(&pointee(name, "the name")); });
}

neurtran_status neurtran_network_unfreeze(neurtran_network network, const char* name) {
  return guarded([&] { handles::get(network).unfreeze(&pointee(name, "the name")); });
}

neurtran_status neurtran_network_set_cells(neurtran_network network, const char* layer, const neurtran_cells* cells,
                                           void* stream) {
  return guarded(
      [&] { on_stream(network, stream).set_cells(&pointee(layer, "the layer's name"), c::cells_of(cells, stream)); });
}

neurtran_status neurtran_network_predict(neurtran_network network, const neurtran_view* x, const neurtran_view* y,
                                         void* stream) {
  return c::guarded_on_field(
      network, [&] { on_stream(network, stream).predict(view_of(x, "x", stream), view_of(y, "y", stream)); });
}

neurtran_status neurtran_network_predict_column(neurtran_network network, const neurtran_column* x,
                                                const neurtran_column* y) {
  const auto column = [](const neurtran_column& given) {
    return Column{given.data, static_cast<DataType>(given.type), given.size, given.stride};
  };
  try {
    const ColumnRunner* const runner = NetworkInternals::model_of(handles::get(network)).column_runner();
    if (runner != nullptr && x != nullptr && y != nullptr && runner->run(column(*x), column(*y))) return NEURTRAN_OK;
  } catch (...) {
    return c::record_exception();
  }
  return predict_column_as_views(network, x, y);
}

neurtran_status neurtran_network_predict_many(neurtran_network network, const neurtran_view* x, size_t x_count,
                                              const neurtran_view* y, size_t y_count, void* stream) {
  return c::guarded_on_field(network, [&] {
    const auto inputs = views_of<ConstView>(x, x_count, "x", stream);
    const auto outputs = views_of<View>(y, y_count, "y", stream);
    on_stream(network, stream).predict({inputs.data(), inputs.size()}, {outputs.data(), outputs.size()});
  });
}

neurtran_status neurtran_network_input_shape(neurtran_network network, size_t index, neurtran_view* sample) {
  return guarded([&] { c::set_extents(sample, handles::get(network).input_shape(index)); });
}

neurtran_status neurtran_network_output_shape(neurtran_network network, size_t index, neurtran_view* sample) {
  return guarded([&] { c::set_extents(sample, handles::get(network).output_shape(index)); });
}

neurtran_status neurtran_network_output_shape_for(neurtran_network network, const neurtran_view* x, size_t x_count,
                                                  size_t index, neurtran_view* y, void* stream) {
  return guarded([&] {
    const auto inputs = views_of<ConstView>(x, x_count, "x", stream);
    c::set_extents(y, on_stream(network, stream).output_shape({inputs.data(), inputs.size()}, index));
  });
}

neurtran_status neurtran_network_input_name(neurtran_network network, size_t index, const char** name) {
  return guarded(
      [&] { pointee(name, "the place for the name") = name_at(handles::get(network).input_names(), index); });
}

neurtran_status neurtran_network_output_name(neurtran_network network, size_t index, const char** name) {
  return guarded(
      [&] { pointee(name, "the place for the name") = name_at(handles::get(network).output_names(), index); });
}

neurtran_status neurtran_network_parameter_count(neurtran_network network, int64_t* count) {
  return guarded([&] { pointee(count, "count") = handles::get(network).parameter_count(); });
}
