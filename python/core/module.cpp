// The module neurtran._core, which the Python package wraps. neurtran/_core.pyi declares it.
#include "network.hpp"

namespace neurtran::python {
namespace {

using Released = nb::call_guard<nb::gil_scoped_release>;
using Optional = const std::optional<Array>&;

/// A message may quote bytes of a file that are not UTF-8.
nb::object text_of(std::string_view text) {
  return nb::bytes(text.data(), text.size()).attr("decode")("utf-8", "replace");
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object kind = nb::module_::import_("neurtran._settings").attr("Error");
    PyErr_SetObject(kind.ptr(), kind(text_of(error.what()), static_cast<int>(error.status())).ptr());
  }
}

void bind_arrays(nb::module_& module) {
  nb::class_<Array>(module, "Array").def(nb::init<nb::ndarray<nb::ro>, std::string, std::uintptr_t>());
  nb::class_<Dataset>(module, "Dataset")
      .def(nb::init<std::filesystem::path, std::string, std::string, std::optional<double>, std::int64_t,
                    std::optional<std::int64_t>, std::optional<std::int64_t>, std::string, bool,
                    std::vector<std::filesystem::path>>(),
           nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg(),
           nb::arg(), nb::arg());
  const nb::class_<Cells> cells(module, "Cells");
  module.def("cells", cells_of, nb::arg().none(), nb::arg().none(), nb::arg(), nb::keep_alive<0, 1>(),
             nb::keep_alive<0, 2>());
}

void bind_graphs(nb::module_& module) {
  using Nodes = std::vector<LayerNode>;
  const nb::class_<LayerNode> node(module, "LayerNode");
  module.def("join",
             [](const std::vector<std::string>& parts, const std::vector<std::variant<LayerNode, double>>& given) {
               const auto at = [&](std::size_t i) {
                 return std::visit([](const auto& one) { return Expression(one); }, given.at(i));
               };
               if (given.size() == 1) return Expression::join({parts.at(0), parts.at(1)}, {at(0)});
               if (given.size() == 2) return Expression::join({parts.at(0), parts.at(1), parts.at(2)}, {at(0), at(1)});
               return Expression::join({parts.at(0), parts.at(1), parts.at(2), parts.at(3)}, {at(0), at(1), at(2)});
             });
  nb::class_<LayerGraph>(module, "LayerGraph")
      .def(nb::init<>())
      .def("add", [](LayerGraph& self, const std::vector<Description>& described,
                     const Nodes& inputs) { return self.add(layers_from(described), inputs); })
      .def("add_expression", [](LayerGraph& self, const LayerNode& expression) { return self.add(expression); })
      .def("again", [](LayerGraph& self, const LayerNode& last, const Nodes& inputs,
                       const Nodes& from) { return self.again(last, inputs, from); })
      .def("output", &LayerGraph::output)
      .def("layers", [](const LayerGraph& self) {
        std::vector<Description> described;
        for (const Layer& layer : self.layers())
          described.push_back({layer.op_type, {layer.attributes.begin(), layer.attributes.end()}});
        return described;
      });
}

void bind_pooling(const nb::module_& module) {
  nb::class_<Pooling>(module, "Pooling")
      .def_static(
          "create",
          [](const Description& layer, const std::string& dtype, const std::vector<std::int64_t>& shape,
             const std::string& device) {
            return Pooling(made_from<Layer>(layer), {nullptr, type_called(dtype), shape}, device);
          },
          Released())
      .def("output_shape",
           [](const Pooling& self) { return std::vector(self.output_shape().begin(), self.output_shape().end()); })
      .def(
          "forward",
          [](const Pooling& self, const Array& x, const Array& y, Optional indices, const Cells& cells) {
            const nb::gil_scoped_release released;
            indices ? self.forward(x.view(), y.view(), indices->view(), cells)
                    : self.forward(x.view(), y.view(), cells);
          },
          nb::arg(), nb::arg(), nb::arg().none(), nb::arg())
      .def(
          "backward",
          [](const Pooling& self, const Array& dy, const Array& dx, Optional indices, Optional x, const Cells& cells) {
            const nb::gil_scoped_release released;
            if (indices) return self.backward(dy.view(), dx.view(), indices->view(), cells);
            x ? self.backward_at(x->view(), dy.view(), dx.view(), cells) : self.backward(dy.view(), dx.view(), cells);
          },
          nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg())
      .def("unpool",
           [](const Pooling& self, bool is_forward, const Array& from, const Array& to, const Array& indices) {
             const nb::gil_scoped_release released;
             is_forward ? self.unpool_forward(from.view(), to.view(), indices.view())
                        : self.unpool_backward(from.view(), to.view(), indices.view());
           });
}

void bind_settings(nb::module_& module) {
  module.attr("version") = NEURTRAN_VERSION;
  module.def("set_num_threads", set_num_threads);
  module.def("set_verbosity", [](int level) { set_verbosity(static_cast<Verbosity>(level)); });
  module.def(
      "set_message_handler",
      [](nb::object function) {
        MessageHandler handler;
        if (!function.is_none()) {
          handler = [held = kept(std::move(function))](Verbosity level, const std::string& text) {
            const nb::gil_scoped_acquire gil;
            (*held)(static_cast<int>(level), text_of(text));
          };
        }
        const nb::gil_scoped_release released;
        set_message_handler(handler);
      },
      nb::arg().none());
  module.def("devices", [] {
    nb::list found;
    for (const DeviceInfo& one : devices())
      found.append(nb::make_tuple(one.name, one.model, one.is_gpu, one.has_float64, one.memory_bytes));
    return found;
  });
}

}  // namespace
}  // namespace neurtran::python

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param)
  using namespace neurtran::python;
  nb::set_leak_warnings(false);  // A loss that refers to its network is a cycle that Python cannot see.
  nb::register_exception_translator(translate);
  bind_arrays(module);
  bind_graphs(module);
  bind_pooling(module);
  bind_settings(module);
  bind_network(module);
}
