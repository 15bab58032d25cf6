#include "network.hpp"

namespace neurtran::python {
namespace {

using Path = std::filesystem::path;

NetworkOptions options_of(const std::optional<std::string>& dtype, std::optional<std::int64_t> seed, std::string device,
                          bool tf32, bool bfloat16, bool subdomains) {
  return {.dtype = dtype ? std::optional(type_called(*dtype)) : std::nullopt,
          .seed = seed,
          .device = std::move(device),
          .tf32 = tf32,
          .bfloat16 = bfloat16,
          .subdomains = subdomains};
}

std::vector<ConstView> in(const Arrays& arrays) { return views_of<ConstView>(arrays); }
std::vector<View> out(const Arrays& arrays) { return views_of<View>(arrays); }

/// A member that takes no arguments.
template <auto member>
auto asked(SharedNetwork& self) {
  return self.read([](const Network& network) { return (network.*member)(); });
}

/// The name, the type and the axis of samples of each, and whether it has a shape.
nb::list listed(const std::vector<Outline::Array>& arrays) {
  nb::list entries;
  for (const Outline::Array& array : arrays)
    entries.append(nb::make_tuple(array.name, array.is_logical ? "bool" : name_of(array.type), array.sample_axis,
                                  array.shape.has_value()));
  return entries;
}

void bind_derivatives(nb::class_<SharedNetwork>& network) {
  network
      .def("tangent",
           [](SharedNetwork& self, const Arrays& x, const Arrays& dx, const Arrays& dy) {
             self.read([&](const Network& net) { net.tangent(in(x), in(dx), out(dy)); });
           })
      .def("tangent",
           [](SharedNetwork& self, const Linearization& point, const Arrays& dx, const Arrays& dy) {
             self.read([&](const Network& net) { net.tangent(point, in(dx), out(dy)); });
           })
      .def("adjoint",
           [](SharedNetwork& self, const Arrays& x, const Arrays& dy, const Arrays& dx) {
             self.read([&](const Network& net) { net.adjoint(in(x), in(dy), out(dx)); });
           })
      .def("adjoint",
           [](SharedNetwork& self, const Linearization& point, const Arrays& dy, const Arrays& dx) {
             self.read([&](const Network& net) { net.adjoint(point, in(dy), out(dx)); });
           })
      .def("linearize",
           [](SharedNetwork& self, const Arrays& x, const Arrays& y, bool with_parameters) {
             return self.read([&](const Network& net) { return net.linearize(in(x), out(y), with_parameters); });
           })
      .def("hessian_product",
           [](SharedNetwork& self, const Arrays& x, const Arrays& dy, const Arrays& dx, const Arrays& product) {
             self.read([&](const Network& net) { net.hessian_product(in(x), in(dy), in(dx), out(product)); });
           })
      .def("jacobian",
           [](SharedNetwork& self, const Arrays& x, const Array& matrices, const std::string& output,
              const std::string& input) {
             self.read([&](const Network& net) { net.jacobian(in(x), matrices.view(), {output, input}); });
           })
      .def("optimize_input", [](SharedNetwork& self, const Array& x, const Arrays& y, const std::string& loss,
                                const Description& optimizer, std::int64_t steps, const Arrays& fixed) {
        return self.read([&](const Network& net) {
          return net.optimize_input(x.view(), in(y), loss, made_from<Optimizer>(optimizer), steps, in(fixed));
        });
      });
}

/// The variables, the dimensions that count samples, and the least and the greatest values of each.
nb::list provenance_of(const std::vector<Outline::Array>& arrays) {
  nb::list entries;
  for (const Outline::Array& array : arrays) {
    nb::list variables;
    for (const Provenance::Variable& one : array.trained_on.variables)
      variables.append(nb::make_tuple(one.name, one.units, one.dimensions, one.shape));
    entries.append(nb::make_tuple(array.name, variables, array.trained_on.sample_dims, array.trained_on.least,
                                  array.trained_on.most));
  }
  return entries;
}

void bind_coupling(nb::class_<SharedNetwork>& network) {
  network
      .def(
          "sample",
          [](SharedNetwork& self, const Arrays& x, const Arrays& y, std::int64_t step, const Array& columns,
             std::optional<std::int64_t> seed) {
            self.read([&](const Network& net) { net.sample(in(x), out(y), {step, columns.view(), seed}); });
          },
          nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def("extrapolation",
           [](SharedNetwork& self, const Arrays& x, const Array& distances) {
             self.read([&](const Network& net) { net.extrapolation(in(x), distances.view()); });
           })
      .def("trained_on", [](SharedNetwork& self, bool are_outputs) {
        const Outline outline = asked<&Network::outline>(self);
        return provenance_of(are_outputs ? outline.outputs : outline.inputs);
      });
}

void bind_parameters(nb::class_<SharedNetwork>& network) {
  network.def("parameter_count", asked<&Network::parameter_count>)
      .def("parameter_names", asked<&Network::parameter_names>)
      .def("parameter_shape",
           [](SharedNetwork& self, const std::string& name) {
             return self.read([&](const Network& net) { return net.parameter_shape(name); });
           })
      .def("get",
           [](SharedNetwork& self, bool is_gradient, const Array& values, const std::string& name) {
             self.read([&](const Network& net) {
               is_gradient ? net.get_gradients(values.view(), name) : net.get_parameters(values.view(), name);
             });
           })
      .def("set",
           [](SharedNetwork& self, bool is_gradient, const Array& values, const std::string& name) {
             self.change([&](Network& net) {
               is_gradient ? net.set_gradients(values.view(), name) : net.set_parameters(values.view(), name);
             });
           })
      .def("freeze",
           [](SharedNetwork& self, const std::string& name) { self.change([&](Network& net) { net.freeze(name); }); })
      .def("unfreeze",
           [](SharedNetwork& self, const std::string& name) { self.change([&](Network& net) { net.unfreeze(name); }); })
      .def(
          "load_weights",
          [](SharedNetwork& self, const Path& path, const std::string& names, std::optional<bool> transposed,
             const std::string& ignore) {
            self.change([&](Network& net) { net.load_weights(path, {names, transposed, ignore}); });
          },
          nb::arg(), nb::arg(), nb::arg().none(), nb::arg())
      .def("set_cells", [](SharedNetwork& self, const std::string& layer, const Cells& cells) {
        self.change([&](Network& net) { net.set_cells(layer, cells); });
      });
}

}  // namespace

SharedNetwork::Lock::Lock(SharedNetwork& owner, bool changes) : count_(changes ? owner.writers_ : owner.readers_) {
  if (owner.writers_ > 0 ? owner.writer_ != std::this_thread::get_id() : changes && owner.readers_ > 0) {
    const std::string message = "one thread cannot train or change a network while another uses it; give each a copy";
    throw Error(Status::invalid_argument, message, message);
  }
  if (changes) owner.writer_ = std::this_thread::get_id();
  ++count_;
}

std::shared_ptr<nb::object> kept(nb::object function) {
  return {new nb::object(std::move(function)), [](const nb::object* dropped) {
            const nb::gil_scoped_acquire held;
            delete dropped;
          }};
}

void bind_network(const nb::module_& module) {
  using Type = const std::optional<std::string>&;
  using Seed = std::optional<std::int64_t>;
  using Released = nb::call_guard<nb::gil_scoped_release>;
  const nb::class_<Linearization> linearization(module, "Linearization");
  nb::class_<SharedNetwork> network(module, "Network");
  network
      .def_static(
          "create",
          [](const std::vector<Description>& described, Type dtype, Seed seed, const std::string& device, bool tf32,
             bool bfloat16, bool subdomains) {
            return SharedNetwork(
                Network(layers_from(described), options_of(dtype, seed, device, tf32, bfloat16, subdomains)));
          },
          nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), Released())
      .def_static(
          "load",
          [](const Path& path, Type dtype, Seed seed, const std::string& device, bool tf32, bool bfloat16,
             bool subdomains, std::optional<std::int64_t> sample_axis,
             std::vector<std::vector<std::int64_t>> input_shapes, bool random_inputs) {
            NetworkOptions options = options_of(dtype, seed, device, tf32, bfloat16, subdomains);
            options.sample_axis = sample_axis;
            options.input_shapes = std::move(input_shapes);
            options.random_inputs = random_inputs;
            return SharedNetwork(Network::load(path, options));
          },
          nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
          nb::arg(), nb::arg(), Released())
      .def_static("from_bytes",
                  [](const nb::bytes& given, const std::string& device, bool tf32, bool bfloat16, bool subdomains) {
                    std::string bytes(given.c_str(), given.size());
                    const nb::gil_scoped_release released;
                    return SharedNetwork(
                        Network::from_bytes(std::move(bytes), options_of({}, {}, device, tf32, bfloat16, subdomains)));
                  })
      .def("to_bytes",
           [](SharedNetwork& self) {
             const std::string bytes = asked<&Network::to_bytes>(self);
             return nb::bytes(bytes.data(), bytes.size());
           })
      .def("copy", [](SharedNetwork& self) { return self.read([](const Network& net) { return SharedNetwork(net); }); })
      .def("save",
           [](SharedNetwork& self, const Path& path, std::vector<std::vector<std::int64_t>> input_shapes) {
             self.read([&](const Network& net) { net.save(path, {std::move(input_shapes)}); });
           })
      .def("device", asked<&Network::device>)
      .def("tf32", asked<&Network::tf32>)
      .def("bfloat16", asked<&Network::bfloat16>)
      .def("subdomains", asked<&Network::subdomains>)
      .def("summary", asked<&Network::summary>)
      .def("outline",
           [](SharedNetwork& self) {
             const Outline outline = asked<&Network::outline>(self);
             return nb::make_tuple(name_of(outline.dtype), listed(outline.inputs), listed(outline.outputs));
           })
      .def("sample_shape",
           [](SharedNetwork& self, bool is_output, std::size_t index) {
             return self.read(
                 [&](const Network& net) { return is_output ? net.output_shape(index) : net.input_shape(index); });
           })
      .def("output_shape",
           [](SharedNetwork& self, const Arrays& x, std::size_t index) {
             return self.read([&](const Network& net) { return net.output_shape(in(x), index); });
           })
      .def("predict", [](SharedNetwork& self, const Arrays& x, const Arrays& y) {
        self.read([&](const Network& net) { net.predict(in(x), out(y)); });
      });
  bind_coupling(network);
  bind_derivatives(network);
  bind_parameters(network);
  bind_ranks(network);
  bind_training(network);
}

}  // namespace neurtran::python
