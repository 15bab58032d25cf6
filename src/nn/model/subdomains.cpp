#include "nn/model/subdomains.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "nn/layers/table.hpp"
#include "nn/layers/window_attributes.hpp"
#include "nn/model/plain_windows.hpp"
#include "split/field_axes.hpp"
#include "split/fixed_sums.hpp"
#include "split/partition.hpp"
#include "split/reach.hpp"

namespace neurtran {
namespace {

/// The axes of a field follow each other. This is the first of them in a sample, if `fits` takes any. The layout says
/// where to look first.
template <class Predicate>
std::optional<std::size_t> first_field_axis(std::size_t rank, std::size_t dims, Layout layout, const Predicate& fits,
                                            std::string_view name) {
  std::vector<std::size_t> found;
  for (std::size_t first = 0; first + dims <= rank; ++first) {
    if (fits(first)) found.push_back(first);
  }
  const std::size_t usual = rank - dims - (layout == Layout::channels_last && rank > dims ? 1 : 0);
  if (std::ranges::count(found, usual) > 0) return usual;
  if (found.size() > 1)
    invalid("several axes of the input ", Quoted{name}, " could be those of the field; give its layer a layout");
  return found.empty() ? std::nullopt : std::optional(found[0]);
}

FieldPlace place_from(std::optional<std::size_t> first, std::size_t dims) {
  FieldPlace place;
  for (std::size_t dim = 0; first && dim < dims; ++dim) place.emplace_back(1 + *first + dim);
  return place;
}

/// What the network declares of an input's sample.
struct DeclaredSample {
  DeclaredSample(const Architecture& architecture, std::size_t input)
      : is_open(architecture.takes_any_shape(input)),
        batch_axis(is_open ? std::optional<std::size_t>(0) : architecture.batch_axes[0][input]),
        extents(is_open ? Extents() : without(architecture.declared[input], batch_axis)),
        layout(read_layout(architecture.layer(input).layout, Layout::channels_first)) {}

  [[nodiscard]] bool takes(const Extents& field, std::size_t first) const {
    const auto allows = [](std::int64_t stated, std::int64_t extent) {
      return stated == free_extent || stated == extent;
    };
    return is_open || std::ranges::equal(span_of(extents).subspan(first, field.size()), field, allows);
  }

  bool is_open;
  std::optional<std::size_t> batch_axis;
  Extents extents;
  Layout layout;
};

/// Stand-ins for the arrays of the whole field, and where that lies in the graph's inputs.
struct WholeArrays {
  WholeArrays(const Architecture& architecture, std::span<const ConstView> own, const Decomposition& decomposition) {
    const Extents& field = decomposition.field();
    Extents box;
    for (std::size_t dim = 0; dim < field.size(); ++dim)
      box.push_back(decomposition.owned(decomposition.ranks().rank(), dim, field[dim]).size());
    for (std::size_t i = 0; i < own.size(); ++i) {
      const DeclaredSample declared(architecture, i);
      const ConstView& array = own[i];
      const std::size_t rank =
          declared.is_open ? std::max<std::size_t>(1, array.extents().size()) - 1 : declared.extents.size();
      const Extents sample =
          sample_in(array, rank, declared.batch_axis.value_or(0), !declared.batch_axis).value_or(Extents());
      const auto fits = [&](std::size_t first) {
        return std::ranges::equal(span_of(sample).subspan(first, box.size()), box) && declared.takes(field, first);
      };
      const std::optional<std::size_t> first =
          first_field_axis(sample.size(), field.size(), declared.layout, fits, architecture.input_names[i]);
      places.push_back(place_from(first, field.size()));
      Extents extents(array.extents().begin(), array.extents().end());
      for (std::size_t dim = 0; first && dim < field.size(); ++dim) {
        const bool follows_samples =
            extents.size() > rank && !array.has_samples_last() && declared.batch_axis <= *first + dim;
        extents[*first + dim + (follows_samples ? 1 : 0)] = field[dim];
      }
      arrays.push_back(first ? ConstView(nullptr, array.type(), span_of(extents)) : array);
      arrays.back().set_samples_last(array.has_samples_last());
    }
    if (std::ranges::all_of(places, &FieldPlace::empty)) {
      invalid(
          "an input must hold this rank's box of the field, of the extents ", box,
          " and with no halo, but the first has the shape ", own[0].extents(),
          ". It also needs the network's axis of channels, and the network must take the whole field, of the extents ",
          field,
          architecture.takes_any_shape(0) ? Text()
                                          : Text::of("; it declares ", DeclaredSample(architecture, 0).extents,
                                                     ", where -1 would take any extent"));
    }
  }

  std::vector<ConstView> arrays;
  std::vector<FieldPlace> places;
};

/// Where the field lies in an output. Where the layers have lost track of it, its extents tell.
FieldPlace place_of_output(const FieldAxes& axes, const Shape& shape, const Extents& field, Layout layout,
                           std::string_view name) {
  FieldPlace place(field.size());
  for (const FieldAxis& axis : axes) {
    if (shape[axis.axis] == axis.period) place[axis.dim] = axis.axis;
  }
  for (std::size_t pass = 0; pass < field.size(); ++pass) {  // An axis of one cell lies beside its neighbours.
    for (std::size_t dim = 0; dim + 1 < field.size(); ++dim) {
      const std::optional<std::size_t> outer = place[dim];
      const std::optional<std::size_t> inner = place[dim + 1];
      if (!outer && inner && field[dim] == 1 && *inner > 1 && shape[*inner - 1] == 1) place[dim] = *inner - 1;
      if (!inner && outer && field[dim + 1] == 1 && *outer + 1 < shape.size() && shape[*outer + 1] == 1)
        place[dim + 1] = *outer + 1;
    }
  }
  const auto missing = static_cast<std::size_t>(std::ranges::count(place, std::optional<std::size_t>()));
  if (missing == 0) return place;
  const auto fits = [&](std::size_t first) {
    return axes_of(shape, first + 1, first + 1 + field.size()) == shape_of(span_of(field));
  };
  const std::optional<std::size_t> first = first_field_axis(shape.size() - 1, field.size(), layout, fits, name);
  return first || missing == field.size() ? place_from(first, field.size()) : place;
}

void narrow_spec(TensorSpec& spec, const FieldPlace& place, const Decomposition& decomposition) {
  spec.field_axes = place;
  spec.extents = fixed_extents(axes_of(decomposition.own_shape(join({1}, shape_of(span_of(spec.extents))), place), 1));
}

Graph without_kernels_of_their_own(const Graph& graph) {
  return expanded(graph, [](const ops::Composite& /*op*/) { return false; });
}

}  // namespace

void SplitField::require_same(std::int64_t samples) const {
  decomposition->ranks().require_same("samples, or the shapes of their arrays",
                                      Text::of(signature, " ", samples).str());
}

FieldPlace SplitField::place_in(const Shape& shape, std::size_t channels) const {
  const Extents& field = decomposition->field();
  const std::size_t end = shape.size() - (channels + 1 == shape.size() ? 1 : 0);
  if (end <= field.size() || axes_of(shape, end - field.size(), end) != shape_of(span_of(field))) {
    unsupported(
        "on a split field, it can be fitted only by channel, and to arrays of the field's extents; call adapt before "
        "decompose, or set its mean and deviation with set_parameters");
  }
  return place_from(end - field.size() - 1, field.size());
}

std::shared_ptr<const Specialization> specialize_for_subdomains(
    const Architecture& architecture, std::span<const ConstView> arrays, Purpose purpose,
    const std::shared_ptr<const Decomposition>& decomposition) {
  if (!decomposition) {
    const auto shapes = std::make_shared<Specialization>(*architecture.specialize(arrays, purpose));
    shapes->graph = with_plain_windows(shapes->graph);
    return shapes;
  }
  const WholeArrays whole(architecture, arrays, *decomposition);
  const auto shapes = std::make_shared<Specialization>(*architecture.specialize(whole.arrays, purpose));
  if (shapes->has_graphs) unsupported("a network on graphs has no field to split");
  const Extents& field = decomposition->field();
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    const Shape& shape = shapes->graph.types[shapes->graph.inputs[i]].shape;
    for (std::size_t dim = 0; dim < whole.places[i].size(); ++dim) {
      if (const std::size_t axis = whole.places[i][dim].value_or(0); axis >= shape.size() || shape[axis] != field[dim])
        unsupported("the input ", Quoted{architecture.input_names[i]}, " needs an axis of samples as its ",
                    Text::either("first", "last"),
                    " to hold a split field, even for one sample; or give load the option input_shapes");
    }
  }
  if (decomposition->has_periodic_axis())
    shapes->graph = with_periodic_windows(shapes->graph, *decomposition, whole.places);
  const Graph& graph = shapes->graph = with_plain_windows(shapes->graph);
  const std::vector<FieldAxes> axes = survey_field(graph, localities_of(graph), whole.places).axes;
  Text signature;
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    signature << shapes->inputs[i].extents << (whole.places[i].empty() ? 0 : whole.places[i][0].value_or(0));
    narrow_spec(shapes->inputs[i], whole.places[i], *decomposition);
  }
  for (std::size_t i = 0; i < shapes->outputs.size(); ++i) {
    TensorSpec& spec = shapes->outputs[i];
    const Layout layout = spec.channels == spec.extents.size() ? Layout::channels_last : Layout::channels_first;
    narrow_spec(spec,
                place_of_output(axes[graph.outputs[i]], graph.types[graph.outputs[i]].shape, field, layout,
                                architecture.output_names[i]),
                *decomposition);
  }
  shapes->split = std::make_shared<SplitField>(SplitField{decomposition, signature.str()});
  return shapes;
}

std::unique_ptr<Executable> compile_plan(const Specialization& shapes, const Graph& graph, const Ports& ports,
                                         std::span<const FieldPlace> places, const Target& target,
                                         std::shared_ptr<PreparedStore> store) {
  if (!target.subdomains) return std::make_unique<Executable>(graph, ports, target, std::move(store));
  const Graph plain = without_kernels_of_their_own(graph);
  const auto places_of = [&](const std::vector<Port>& list) {
    std::vector<FieldPlace> found;
    for (const Port& port : list) found.push_back(port.argument < places.size() ? places[port.argument] : FieldPlace());
    return found;
  };
  return std::make_unique<Executable>(
      shapes.split ? partition(plain, *shapes.split->decomposition, places_of(ports.inputs), places_of(ports.outputs))
                   : with_fixed_sums(plain),
      ports, target, std::move(store));
}

Reach reach_of_network(const Architecture& architecture, std::span<const std::int64_t> extents) {
  const Extents field = field_extents(extents);
  std::vector<ConstView> arrays;
  std::vector<FieldPlace> places;
  for (std::size_t i = 0; i < architecture.input_names.size(); ++i) {
    DeclaredSample declared(architecture, i);
    const std::string& name = architecture.input_names[i];
    if (declared.is_open) invalid("the input ", Quoted{name}, " declares no shape; give load the option input_shapes");
    const std::optional<std::size_t> first = first_field_axis(
        declared.extents.size(), field.size(), declared.layout,
        [&](std::size_t axis) { return declared.takes(field, axis); }, name);
    if (first) std::ranges::copy(field, declared.extents.begin() + static_cast<std::ptrdiff_t>(*first));
    if (std::ranges::count(declared.extents, free_extent) > 0)
      invalid("the field needs an extent for each free axis of the input ", Quoted{name}, ", whose shape is ",
              architecture.declared[i]);
    if (declared.batch_axis)
      declared.extents.insert(declared.extents.begin() + static_cast<std::ptrdiff_t>(*declared.batch_axis), 1);
    arrays.emplace_back(nullptr, architecture.type, span_of(declared.extents));
    places.push_back(place_from(first, field.size()));
  }
  if (std::ranges::all_of(places, &FieldPlace::empty))
    invalid("no input of the network takes a field of the extents ", field);
  const std::shared_ptr<const Specialization> shapes =
      specialize_for_subdomains(architecture, arrays, Purpose::prediction, nullptr);
  if (shapes->draws) unsupported("this network draws random numbers for each cell of its array, so no halo serves it");
  return reach_in(without_kernels_of_their_own(shapes->graph), field, places);
}

}  // namespace neurtran
