// The members of `Model` that differentiate.
#include <atomic>

#include "base/data_type.hpp"
#include "nn/model/model_calls.hpp"

namespace neurtran {
namespace {

constexpr std::string_view parameters_name = "parameters";

/// The arrays of one list of a call, each at the place of its variable or its output.
class Arranged {
 public:
  enum Side : std::uint8_t { variables, outputs };

  /// `title` is the list's name.
  template <class AnyView>
  Arranged(std::span<const AnyView> arrays, Side side, std::string_view title, const Specialization& shapes,
           const Architecture& architecture)
      : specs_(side == variables ? shapes.inputs : shapes.outputs),
        names_(side == variables ? architecture.input_names : architecture.output_names),
        title_(title),
        parameters_{.extents = {architecture.parameter_count}, .type = architecture.type, .is_shared = true} {
    const std::string_view kind = side == variables ? "input" : "output";
    if (arrays.empty()) invalid(title, " needs at least one array");
    for (std::size_t i = 0; i < arrays.size(); ++i) {
      const std::string_view name = arrays[i].name();
      const bool is_parameters = side == variables && name == parameters_name && std::ranges::count(names_, name) == 0;
      if (name.empty() && i >= names_.size())
        invalid("this network has ", names_.size(), " ", kind, "s, but ", title, " has ", arrays.size(), " arrays");
      const std::size_t place = is_parameters ? specs_.size() : name.empty() ? i : place_of(name, names_, kind);
      if (places[place]) invalid(title, " has two arrays for ", Quoted{name_at(place)});
      if (is_parameters && architecture.parameter_count == 0) invalid("this network has no parameters");
      if (side == outputs) shapes.require_real_output(place);
      if (!is_differentiable(spec_at(place)))
        unsupported("derivatives need an input of real numbers that decide no shape, which ", Quoted{name_at(place)},
                    " is not");
      places.set(place);
      arrays_[place] = &arrays[i];
    }
  }

  /// Adds the arrays for `all`, with zeros for those that are left out.
  void add_as_inputs(Batches& batches, const Derivative::Places& all) const {
    for (std::size_t place = 0; place <= specs_.size(); ++place) {
      if (places[place]) {
        batches.add_input(array_at(place), spec_at(place), label_at(place));
      } else if (all[place]) {
        batches.add_zeros(spec_at(place));
      }
    }
  }

  void add_as_outputs(Batches& batches, const Derivative::Places& all) const {
    for (std::size_t place = 0; place <= specs_.size(); ++place) {
      if (places[place]) {
        batches.add_output(array_at(place), spec_at(place), label_at(place));
      } else if (all[place]) {
        batches.add_unwanted_output(spec_at(place));
      }
    }
  }

  Derivative::Places places;

 private:
  [[nodiscard]] const TensorSpec& spec_at(std::size_t place) const {
    return place < specs_.size() ? specs_[place] : parameters_;
  }
  [[nodiscard]] std::string_view name_at(std::size_t place) const {
    return place < names_.size() ? std::string_view(names_[place]) : parameters_name;
  }
  [[nodiscard]] std::string_view label_at(std::size_t place) const {
    return names_.size() == 1 && place == 0 ? title_ : name_at(place);
  }

  [[nodiscard]] ConstView array_at(std::size_t place) const {
    ConstView array = *arrays_[place];
    if (place == specs_.size()) array.set_samples_last(false);
    return array;
  }

  std::span<const TensorSpec> specs_;
  std::span<const std::string> names_;
  std::string_view title_;
  TensorSpec parameters_;
  std::array<const ConstView*, max_inputs_and_outputs> arrays_{};
};

/// A batch of arrays with the extents `sample`, whose elements lie `step` apart.
View unflattened(void* data, DataType type, std::int64_t count, std::int64_t pitch, const Extents& sample,
                 std::int64_t step) {
  Extents extents = sample;
  Extents strides(sample.size());
  for (std::size_t axis = sample.size(); axis-- > 0; step *= sample[axis]) strides[axis] = step;
  extents.push_back(count);
  strides.push_back(pitch);
  View view(data, type, span_of(extents), span_of(strides));
  view.set_samples_last();
  return view;
}

}  // namespace

Model::Identity::Identity() {
  static std::atomic<std::uint64_t> last = 0;
  number = ++last;
}

void Model::differentiate(Derivative::Mode mode, Given x, Given dx, Given dy, Wanted results) const {
  with_plans(x, Lengths::any_short_enough, [&](const Plans& plans, Given ordered) {
    const Specialization& shapes = *plans.specialization;
    Batches batches(shapes, shapes.length_in(ordered));
    add_inputs(batches, ordered, shapes, *this);
    const auto take = [&](Given seeds, Arranged::Side side, std::string_view title) {
      const Arranged arranged(seeds, side, title, shapes, *architecture_);
      arranged.add_as_inputs(batches, {});
      return arranged.places;
    };
    Derivative wanted{mode, {}, {}, {}};
    if (mode != Derivative::adjoint) wanted.moved = take(dx, Arranged::variables, "dx");
    if (mode != Derivative::tangent) wanted.outputs = take(dy, Arranged::outputs, "dy");
    const std::size_t inputs = batches.views().size();
    const Arranged found(results, mode == Derivative::tangent ? Arranged::outputs : Arranged::variables,
                         std::array{"dy", "dx", "the product"}[mode], shapes, *architecture_);
    found.add_as_outputs(batches, {});
    (mode == Derivative::tangent ? wanted.outputs : wanted.examined) = found.places;

    // What all the samples share gets a sum over them, and its own work is not worth repeating for each tile.
    bool is_whole = shapes.has_graphs || shapes.split || (wanted.moved | wanted.examined)[shapes.inputs.size()];
    for (std::size_t i = 0; i < ordered.size(); ++i)
      is_whole = is_whole || (wanted.examined[i] && shapes.inputs[i].is_shared);
    if (is_whole) batches.require_one_piece();
    wanted.folds_scales = !(wanted.moved | wanted.examined)[shapes.inputs.size()] && folds_scales(plans);
    const auto plan = plans.derivatives.get([&](const DerivativePlan& one) { return one.derivative == wanted; },
                                            [&] { return std::make_unique<DerivativePlan>(*this, shapes, wanted); });
    if (shapes.split) {
      require_same_call(shapes, batches, std::span(plan->places).first(inputs),
                        wanted.moved.to_string() + wanted.outputs.to_string() + wanted.examined.to_string());
    }
    const void* const weights = values_.data(target_.device);
    is_whole ? plan->executable->run_whole(weights, version_, batches.counts(), batches.views(), inputs)
             : plan->executable->run_in_tiles(weights, version_, batches.views(), batches.length());
  });
}

void Model::tangent(Given x, Given dx, Wanted dy) const { differentiate(Derivative::tangent, x, dx, {}, dy); }

void Model::adjoint(Given x, Given dy, Wanted dx) const { differentiate(Derivative::adjoint, x, {}, dy, dx); }

void Model::hessian_product(Given x, Given dy, Given dx, Wanted product) const {
  differentiate(Derivative::hessian, x, dx, dy, product);
}

// Each pass gives a row or a column of every sample's matrix, or all of one sample's, whichever takes fewer.
void Model::jacobian(Given x, const View& matrices, std::string_view output, std::string_view input,
                     bool by_columns) const {
  require_whole_field("jacobian");
  const Architecture& a = *architecture_;
  const std::size_t of = output.empty() ? 0 : place_of(output, a.output_names, "output");
  const std::size_t by = input.empty() ? 0 : place_of(input, a.input_names, "input");
  ShortList<ConstView, max_inputs_and_outputs> rows;  // With their samples last, which suits any network.
  std::shared_ptr<const Specialization> shapes;
  std::int64_t samples = 0;
  std::int64_t length = 1;
  with_plans(x, Lengths::any_short_enough, [&](const Plans& plans, Given ordered) {
    shapes = plans.specialization;
    length = shapes->length_in(ordered);
    if (shapes->has_graphs || shapes->inputs[by].is_shared)
      unsupported(
          "a Jacobian for each sample needs an input and an output of a fixed size for each; use tangent or adjoint");
    if (shapes->draws)
      unsupported("this network draws random numbers, so it has no one Jacobian; use tangent or adjoint");
    Batches batches(*shapes, length);
    add_inputs(batches, ordered, *shapes, *this);
    samples = batches.samples();
    for (std::size_t i = 0; i < ordered.size(); ++i)
      rows.emplace_back(shapes->inputs[i].is_shared ? ordered[i] : with_samples_last(batches.views()[i])).set_name({});
  });
  const std::array sides{shapes->outputs[of].extents_at(length), shapes->inputs[by].extents_at(length)};
  const Extents sizes{checked_product(span_of(sides[0])), checked_product(span_of(sides[1]))};
  const ConstView all = as_batch(matrices, by_columns ? Extents{sizes[1], sizes[0]} : sizes, "the Jacobian");
  const std::array strides{all.strides()[0], all.strides()[by_columns ? 2 : 1], all.strides()[by_columns ? 1 : 2]};
  if (all.extents()[0] != samples)
    invalid("the Jacobian must have as many samples as x, which has ", samples, ", but has ", all.extents()[0]);
  for (const ConstView& array : x) require_apart(array, "x", all, "the Jacobian");
  if (all.size() == 0) return;

  const std::size_t seeded = sizes[0] < sizes[1] ? 0 : 1;
  const std::int64_t count = sizes[seeded];
  thread_local std::vector<double> unit;  // Each window on it is a unit vector.
  unit.assign(static_cast<std::size_t>(2 * count - 1), 0);
  unit[static_cast<std::size_t>(count - 1)] = 1;
  const bool by_samples = samples < count;
  const auto [pitch, step] = std::pair(strides[by_samples ? 1 + seeded : 0], strides[by_samples ? 0 : 1 + seeded]);
  ShortList<ConstView, max_inputs_and_outputs> point = rows;
  for (std::int64_t pass = 0; pass < std::min(samples, count); ++pass) {
    const std::int64_t batch = std::max(samples, count);
    for (std::size_t i = 0; by_samples && i < rows.size(); ++i) {
      if (!shapes->inputs[i].is_shared)
        point[i] =
            with_samples_last(repeated_row(as_batch(rows[i], shapes->inputs[i].extents_at(length), "x"), pass, batch));
    }
    View seed = unflattened(unit.data() + count - 1 - (by_samples ? 0 : pass), DataType::float64, batch,
                            by_samples ? -1 : 0, sides[seeded], 1);
    View found = unflattened(advance(const_cast<void*>(all.data()), pass * step, size_of(all.type())), all.type(),
                             batch, pitch, sides[1 - seeded], strides[2 - seeded]);
    found.set_device(all.device(), all.stream());
    (seeded == 0 ? seed : found).set_name(a.output_names[of]);
    (seeded == 0 ? found : seed).set_name(a.input_names[by]);
    const std::array<ConstView, 1> seeds{seed};
    seeded == 0 ? adjoint({point.data(), point.size()}, seeds, {&found, 1})
                : tangent({point.data(), point.size()}, seeds, {&found, 1});
  }
}

std::shared_ptr<const Linearized> Model::linearize(Given x, Wanted y, bool with_parameters) const {
  constexpr std::int64_t alignment = 256;
  require_whole_field("linearize");
  return with_plans(x, Lengths::any_short_enough, [&](const Plans& plans, Given ordered) {
    const Specialization& shapes = *plans.specialization;
    Batches batches(shapes, shapes.length_in(ordered));
    add_inputs(batches, ordered, shapes, *this, true);
    add_outputs(batches, y, shapes, *architecture_);
    batches.require_one_piece();
    const auto point = std::make_shared<Linearized>();
    const bool folds = !with_parameters && folds_scales(plans);
    point->plans = plans.linear[with_parameters ? 2 : static_cast<std::size_t>(folds)].get([&] {
      return std::make_unique<std::shared_ptr<const LinearPlans>>(
          std::make_shared<LinearPlans>(*this, plans.specialization, with_parameters, folds));
    });
    point->model = identity_.number;
    point->version = version_;
    point->counts = batches.counts();
    std::int64_t bytes = alignment;
    for (const Extent size : point->plans->residual_bytes) bytes += round_up(size.at(point->counts), alignment);
    std::byte* room =
        target_.device != nullptr ? point->device_memory.reserve(*target_.device, bytes) : point->memory.reserve(bytes);
    for (const Extent size : point->plans->residual_bytes)
      point->residuals.push_back(std::exchange(room, room + round_up(size.at(point->counts), alignment)));
    point->plans->forward->run_whole(values_.data(target_.device), version_, point->counts, batches.views(),
                                     shapes.inputs.size(), point->residuals);
    return point;
  });
}

void Model::apply(const Linearized& point, Derivative::Mode mode, Given seeds, Wanted results) const {
  if (point.model != identity_.number || point.version != version_)
    invalid("the linearisation belongs to another network, or the network has changed since; linearise again");
  const LinearPlans& plans = *point.plans;
  const bool is_tangent = mode == Derivative::tangent;
  const Arranged given(seeds, is_tangent ? Arranged::variables : Arranged::outputs, is_tangent ? "dx" : "dy",
                       *plans.shapes, *architecture_);
  const Arranged found(results, is_tangent ? Arranged::outputs : Arranged::variables, is_tangent ? "dy" : "dx",
                       *plans.shapes, *architecture_);
  if (((is_tangent ? given : found).places & ~plans.variables).any())
    invalid("derivatives by the parameters need a linearisation that was made with them");
  Batches batches(*plans.shapes, point.counts[index_of(Symbol::length)]);
  batches.expect(point.counts, "the linearisation");
  given.add_as_inputs(batches, is_tangent ? plans.variables : plans.outputs);
  const std::size_t inputs = batches.views().size();
  found.add_as_outputs(batches, is_tangent ? plans.outputs : plans.variables);
  (is_tangent ? plans.tangent : plans.adjoint)
      ->run_whole(values_.data(target_.device), version_, point.counts, batches.views(), inputs, point.residuals);
}

void Model::tangent(const Linearized& point, Given dx, Wanted dy) const { apply(point, Derivative::tangent, dx, dy); }

void Model::adjoint(const Linearized& point, Given dy, Wanted dx) const { apply(point, Derivative::adjoint, dy, dx); }

}  // namespace neurtran
