#include <chrono>
#include <exception>

#include "network.hpp"

namespace neurtran::python {
namespace {

/// The inputs, the targets, the weights and the masks.
using Lists = std::vector<std::vector<std::variant<Array, Dataset>>>;

Data data_of(const Lists& lists) {
  Data data;
  for (std::size_t i = 0; auto* samples : {&data.x, &data.y, &data.weights, &data.mask}) {
    for (const auto& entry : lists.at(i++)) {
      const auto* const array = std::get_if<Array>(&entry);
      samples->push_back(array != nullptr ? Samples(array->view()) : Samples(std::get<Dataset>(entry)));
    }
  }
  return data;
}

template <class T>
void take(const nb::dict& options, const char* name, T& member) {
  if (options[name].is_none() || nb::try_cast(options[name], member)) return;
  throw nb::type_error((std::string(name) + " cannot be " + nb::repr(options[name]).c_str()).c_str());
}

/// `function` fills the last two of four arrays.
LossFunction own_loss(nb::object function) {
  return [held = kept(std::move(function))](const LossBatch& batch) {
    const nb::gil_scoped_acquire gil;
    const auto rows = [&](std::span<const double> values) {
      const auto samples = static_cast<std::size_t>(batch.samples);
      return nb::ndarray<nb::numpy, double>(const_cast<double*>(values.data()), {samples, values.size() / samples})
          .cast(nb::rv_policy::reference);
    };
    (*held)(rows(batch.outputs), rows(batch.targets), rows(batch.losses), rows(batch.gradient));
  };
}

void compile(SharedNetwork& self, const std::string& loss, const Description& optimizer, const Description& schedule,
             const nb::dict& given) {
  CompileOptions options{.schedule = made_from<Schedule>(schedule)};
  take(given, "l1", options.l1);
  take(given, "l2", options.l2);
  take(given, "clip_norm", options.clip_norm);
  take(given, "clip_value", options.clip_value);
  take(given, "accumulate", options.accumulate);
  take(given, "huber_delta", options.huber_delta);
  take(given, "loss_weights", options.loss_weights);
  take(given, "metrics", options.metrics);
  take(given, "block_size", options.block_size);
  self.change([&](Network& net) { net.compile(loss, made_from<Optimizer>(optimizer), options); });
}

/// What a signal handler or the callback raises stops `fit` as the callback itself could, and is raised after that.
void fit(SharedNetwork& self, const Lists& data, const Lists& validation, const nb::dict& given) {
  FitOptions options{.validation = data_of(validation)};
  take(given, "epochs", options.epochs);
  take(given, "batch_size", options.batch_size);
  take(given, "shuffle", options.shuffle);
  take(given, "until_epoch", options.until_epoch);
  take(given, "validation_split", options.validation_split);
  take(given, "patience", options.patience);
  take(given, "min_delta", options.min_delta);
  take(given, "restore_best", options.restore_best);
  take(given, "checkpoint", options.checkpoint);
  take(given, "checkpoint_steps", options.checkpoint_steps);
  take(given, "buffer_bytes", options.buffer_bytes);
  const nb::object callback = given["callback"];
  options.is_callback_passive = callback.is_none();
  const bool has_ranks = nb::cast<bool>(given["has_ranks"]);
  std::exception_ptr raised;
  auto due = std::chrono::steady_clock::now();
  options.callback = [&](const Progress& progress) {
    // Waiting for the GIL can take longer than a batch.
    if (callback.is_none() && std::chrono::steady_clock::now() < due) return false;
    const nb::gil_scoped_acquire gil;
    due = std::chrono::steady_clock::now() + std::chrono::milliseconds(100);
    try {
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
      return !callback.is_none() &&
             nb::cast<bool>(callback(progress.epoch, progress.steps, progress.is_epoch_over, progress.loss,
                                     progress.validation_loss, progress.learning_rate));
    } catch (const nb::python_error& error) {
      if (has_ranks && error.matches(PyExc_Exception)) throw;  // The others then fail too.
      raised = std::current_exception();
      return true;
    }
  };
  self.change([&](Network& net) { net.fit(data_of(data), options); });
  if (raised) std::rethrow_exception(raised);
}

/// The name, the shape and the values of each metric.
nb::list evaluate_elements(SharedNetwork& self, const Lists& data, std::optional<std::int64_t> axis,
                           std::int64_t batch_size) {
  nb::list found;
  for (const auto& [name, scores] :
       self.change([&](Network& net) { return net.evaluate_elements(data_of(data), axis, batch_size); }))
    found.append(nb::make_tuple(name, scores.shape, scores.values));
  return found;
}

void predict_to_file(SharedNetwork& self, const Lists& data, const std::filesystem::path& path,
                     const std::vector<Dataset>& like, const std::vector<std::string>& names) {
  std::vector<OutputVariable> outputs;
  outputs.reserve(like.size());
  for (const Dataset& one : like) outputs.push_back({one, names.at(outputs.size())});
  self.read([&](const Network& net) { net.predict_to_file(data_of(data).x, path, outputs); });
}

}  // namespace

void bind_training(nb::class_<SharedNetwork>& network) {
  network.def("compile", compile)
      .def("fit", fit)
      .def("set_loss",
           [](SharedNetwork& self, nb::object function) {
             const LossFunction loss = own_loss(std::move(function));
             self.change([&](Network& net) { net.set_loss(loss); });
           })
      .def("train_step",
           [](SharedNetwork& self, const Lists& data, const Arrays& outputs) {
             return self.change([&](Network& net) { return net.train_step(data_of(data), views_of<View>(outputs)); });
           })
      .def("compute_gradients",
           [](SharedNetwork& self, const Lists& data) {
             return self.change([&](Network& net) { return net.compute_gradients(data_of(data)); });
           })
      .def("apply_gradients", [](SharedNetwork& self) { self.change([](Network& net) { net.apply_gradients(); }); })
      .def("evaluate",
           [](SharedNetwork& self, const Lists& data, std::int64_t batch_size) {
             return self.change([&](Network& net) { return net.evaluate(data_of(data), batch_size); });
           })
      .def("evaluate_elements", evaluate_elements, nb::arg(), nb::arg().none(), nb::arg())
      .def("adapt", [](SharedNetwork& self, const Lists& data,
                       bool accumulates) { self.change([&](Network& net) { net.adapt(data_of(data), accumulates); }); })
      .def("predict_to_file", predict_to_file)
      .def("accumulate_gradients",
           [](SharedNetwork& self, const Arrays& x, const Arrays& dy, const Arrays& dx) {
             self.read([&](const Network& net) {  // Threads may call it at once, as they may call `adjoint`.
               const_cast<Network&>(net).accumulate_gradients(views_of<ConstView>(x), views_of<ConstView>(dy),
                                                              views_of<View>(dx));
             });
           })
      .def("history", [](SharedNetwork& self) { return self.read([](const Network& net) { return net.history(); }); })
      .def("steps", [](SharedNetwork& self) { return self.read([](const Network& net) { return net.steps(); }); })
      .def("epochs", [](SharedNetwork& self) { return self.read([](const Network& net) { return net.epochs(); }); })
      .def("learning_rate",
           [](SharedNetwork& self) { return self.read([](const Network& net) { return net.learning_rate(); }); })
      .def("set_learning_rate",
           [](SharedNetwork& self, double rate) { self.change([&](Network& net) { net.set_learning_rate(rate); }); });
}

}  // namespace neurtran::python
