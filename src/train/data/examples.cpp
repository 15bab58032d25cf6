#include "train/data/examples.hpp"

#include <algorithm>
#include <cmath>

#include "base/data_type.hpp"
#include "nn/model/batches.hpp"

namespace neurtran {
namespace {

using Field = Examples::Field;

/// Calls `visit(sample, value)` for each element.
template <class Visitor>
void for_each_value(const ConstView& rows, const Visitor& visit) {
  with_type(rows.type(), [&]<class T>(T) {
    for (std::int64_t i = 0, row = checked_product(rows.extents().subspan(1)); i < rows.size(); ++i)
      visit(i / row, static_cast<double>(static_cast<const T*>(rows.data())[offset_of(rows, i)]));
  });
}

/// The extents of one sample's terms, and where the caller's array of them has the samples.
std::pair<Extents, std::size_t> terms_of(const TensorSpec& output, std::optional<std::size_t> class_axis) {
  Extents extents = output.extents;
  if (!class_axis) return {extents, output.sample_axis};
  extents.erase(extents.begin() + static_cast<std::ptrdiff_t>(*class_axis) - 1);
  return {extents, output.sample_axis - (*class_axis <= output.sample_axis ? 1 : 0)};
}

/// One number for each sample needs no axis of its own.
Extents squeezed(const Extents& sample, const ConstView& view) {
  return sample == Extents{1} && view.extents().size() == 1 ? Extents{} : sample;
}

}  // namespace

bool is_weighted(const Feeds::Output& output) {
  return output.is_weighted_elsewhere || output.weights || output.mask ||
         (output.target && output.target->source && output.target->source->form().has_gaps);
}

Examples::Examples(const Model& model, std::shared_ptr<const Specialization> shapes, const Feeds& feeds,
                   std::span<const Demand> demands)
    : architecture_(model.architecture()),
      device_(model.target().device),
      shapes_(std::move(shapes)),
      repeats_first_rank_(feeds.repeats_first_rank) {
  add_inputs(feeds);
  for (std::size_t i = 0; i < demands.size(); ++i) {
    const Feeds::Output& given = feeds.outputs[i];
    Output& output = outputs_.emplace_back(Output{demands[i]});
    if (output.demand.kind == Demand::nothing) continue;
    output.is_weighted = is_weighted(given);
    if (given.target) add_target(i, *given.target);
    if (given.weights) {
      const ConstView rows = as_batch(view_of(*given.weights), {}, name_of(Field::weights, i));
      output.weights = add(Field::weights, i, *given.weights, rows, false);
    }
    if (given.mask) add_mask(i, *given.mask);
  }
  // A target counts for nothing where its weight is zero, so weighted targets are checked as they are used.
  for (const Field& field : fields_) {
    if (!field.source && field.role != Field::input && field.rows.device() == DeviceKind::host)
      check(field, field.rows, 0);
  }
}

void Examples::check_device_arrays() const {
  for (const Field& field : fields_) {
    if (field.role == Field::input || field.rows.device() == DeviceKind::host) continue;
    if (field.role != Field::target || outputs_[field.spec].demand.kind == Demand::probabilities)
      check(field, *Fetched(field.rows), 0);
  }
}

TensorSpec Examples::target_spec(std::size_t output) const {
  TensorSpec spec = shapes_->outputs[output];
  if (const std::optional<std::size_t> axis = outputs_[output].demand.spread_axis) spec.extents[*axis - 1] /= 2;
  return spec;
}

DataType Examples::batch_type(const Field& field) const {
  if (field.role == Field::input) return shapes_->inputs[field.spec].type;
  if (field.role == Field::labels) return DataType::int64;
  return outputs_[field.spec].demand.kind == Demand::any_shape ? DataType::float64 : shapes_->outputs[field.spec].type;
}

std::string Examples::name_of(Field::Role role, std::size_t spec) const {
  constexpr std::array words{"x", "y", "y", "weights", "mask"};
  const auto& names = role == Field::input ? architecture_.input_names : architecture_.output_names;
  return names.size() == 1 ? words[role] : Text::of(words[role], " for ", Quoted{names[spec]}).str();
}

/// A source has a stand-in, which is never read.
ConstView Examples::view_of(const Feed& feed) const {
  if (!feed.source) return feed.view;
  ConstView view(this, feed.view.type(), feed.view.extents());
  view.set_origin(feed.view.origin());
  return view;
}

std::size_t Examples::add(Field::Role role, std::size_t spec, const Feed& feed, const ConstView& rows, bool is_shared) {
  if (is_half(rows.type()) && role != Field::input) require_real(rows, name_of(role, spec));
  if (feed.source && shapes_->has_graphs)
    unsupported("a network on graphs needs its arrays in memory, and takes no dataset");
  const Symbol symbol = (role == Field::input ? shapes_->inputs : shapes_->outputs)[spec].rows;
  if (role != Field::input && !is_shared && rows.extents()[0] != counts_[index_of(symbol)]) {
    invalid(name_of(role, spec), " must have as many ", neurtran::name_of(symbol), " as x, which has ",
            counts_[index_of(symbol)], ", but has ", rows.extents()[0]);
  }
  if (feed.source && !rows.is_dense())
    unsupported(feed.source->form().title, " must have its samples first, but the network has them elsewhere");
  Field& field = fields_.emplace_back(Field{role, spec, rows, feed.source, is_shared, symbol});
  const bool has_scalars =
      !is_shared && feed.view.extents().size() == 1 && rows.extents().size() == 2 && rows.extents()[1] == 1;
  if (feed.source && feed.view.extents().size() < rows.extents().size() &&
      !has_scalars) {  // It is one sample, so it is read now.
    const auto whole = std::make_shared<Array>(feed.view.type(), feed.view.extents());
    feed.source->read({0, whole->extents()[0]}, whole->view());
    field.rows = {kept_.emplace_back(whole)->data(), rows.type(), rows.extents()};
    field.rows.set_origin(rows.origin());
    check(field, field.rows, 0);
    field.source = nullptr;
  }
  if (rows.device() != DeviceKind::host && !can_stay_on_device(field)) {
    const auto copied = std::make_shared<Array>(rows.type(), rows.extents());
    device_->transfer(rows, copied->view());
    field.rows = kept_.emplace_back(copied)->view();
    field.rows.set_origin(rows.origin());
  }
  return fields_.size() - 1;
}

bool Examples::can_stay_on_device(const Field& field) const {
  if (field.role == Field::input)
    return !field.is_shared && field.rows.origin() == 0 && shapes_->inputs[field.spec].points_to == Symbol::one;
  return outputs_[field.spec].demand.kind != Demand::any_shape;
}

void Examples::add_inputs(const Feeds& feeds) {
  Batches batches(*shapes_);
  std::vector<std::string> names;
  names.reserve(feeds.inputs.size());  // The batches point to them.
  for (std::size_t i = 0; i < feeds.inputs.size(); ++i) {
    const TensorSpec& spec = shapes_->inputs[i];
    ConstView view = view_of(feeds.inputs[i]);
    if (!spec.has_origin()) view.set_origin(0);
    names.push_back(name_of(Field::input, i));
    if (!feeds.inputs[i].source) {
      batches.add_input(view, spec, names[i]);
      add(Field::input, i, feeds.inputs[i], batches.views()[i], spec.is_shared);
      continue;
    }
    if (spec.id_count > 0 && !feeds.inputs[i].has_origin)
      invalid(feeds.inputs[i].source->form().title, " holds ids, so it needs the option origin: what they count from");
    batches.add_shape(view, spec, names[i]);
    add(Field::input, i, feeds.inputs[i], as_batch(view, spec.extents, names[i], spec.sample_axis), spec.is_shared);
  }
  if (shapes_->has_graphs) batches.link(shapes_->inputs);
  counts_ = batches.counts();
  has_sample_axis_ = batches.has_sample_axis();
  if (shapes_->has_graphs) find_graphs();
}

void Examples::find_graphs() {
  const auto numbers_of = [&](Symbol target, std::int64_t count) {
    std::vector<std::int64_t> numbers(static_cast<std::size_t>(count));
    for (const Field& field : fields_) {
      if (shapes_->inputs[field.spec].points_to != target || count == 0) continue;
      copy(field.rows, {numbers.data(), field.rows.extents()});
      for (std::int64_t& number : numbers) number -= field.rows.origin();
    }
    return numbers;
  };
  const auto note_starts = [&](Symbol symbol, const std::vector<std::int64_t>& graphs) {
    if (const auto odd = std::ranges::is_sorted_until(graphs); odd != graphs.end()) {
      invalid("for training, the ", neurtran::name_of(symbol), " must come graph by graph, but number ",
              Position{odd - graphs.begin()}, " belongs to an earlier graph than the one before it");
    }
    for (std::int64_t graph = 0; graph <= size(); ++graph)
      starts_[index_of(symbol)].push_back(std::ranges::lower_bound(graphs, graph) - graphs.begin());
  };
  const std::vector<std::int64_t> of_nodes = numbers_of(Symbol::samples, counts_[index_of(Symbol::nodes)]);
  note_starts(Symbol::nodes, of_nodes);
  const std::vector<std::int64_t> ends = numbers_of(Symbol::nodes, 2 * counts_[index_of(Symbol::edges)]);
  std::vector<std::int64_t> of_edges;
  for (std::size_t i = 0; i < ends.size(); i += 2) {
    if (of_edges.emplace_back(of_nodes[static_cast<std::size_t>(ends[i])]) !=
        of_nodes[static_cast<std::size_t>(ends[i + 1])])
      invalid("edge ", Position{std::ssize(of_edges) - 1}, " joins the nodes of two graphs");
  }
  note_starts(Symbol::edges, of_edges);
}

Range Examples::rows_in(std::int64_t sample, Symbol symbol) const {
  if (symbol == Symbol::samples) return {sample, sample + 1};
  const std::int64_t* const start = starts_[index_of(symbol)].data() + sample;
  return {start[0], start[1]};
}

void Examples::add_target(std::size_t spec, const Feed& feed) {
  Output& output = outputs_[spec];
  const TensorSpec shape = target_spec(spec);
  const std::string name = name_of(Field::target, spec);
  const std::optional<std::size_t> class_axis = output.demand.class_axis;
  if (output.demand.kind == Demand::any_shape) {
    const std::size_t rank = feed.view.extents().size();
    const Extents sample = sample_in(feed.view, rank - (has_sample_axis_ && rank > 0 ? 1 : 0), 0).value_or(Extents{});
    output.target = add(Field::target, spec, feed, as_batch(view_of(feed), sample, name), false);
    return;
  }
  const auto [terms, terms_axis] = terms_of(shape, class_axis);
  output.terms = checked_product(span_of(terms));
  if (class_axis) output.classes = shape.extents[*class_axis - 1];
  const bool has_integers = is_integer(feed.view.type());
  const bool has_labels = class_axis && has_integers;
  const Extents sample = has_labels ? terms : squeezed(shape.extents, feed.view);
  const char* const form = has_labels                  ? ", as class labels,"
                           : class_axis                ? ", as class probabilities (labels are integers),"
                           : has_integers              ? ", since only the losses cross_entropy and nll take labels,"
                           : output.demand.spread_axis ? ", for an output of means and then spreads,"
                                                       : "";
  const std::size_t axis = std::min(sample.size(), has_labels ? terms_axis : shape.sample_axis);
  output.target = add(has_labels ? Field::labels : Field::target, spec, feed,
                      as_batch(view_of(feed), sample, name + form, axis), false);
}

void Examples::add_mask(std::size_t spec, const Feed& feed) {
  Output& output = outputs_[spec];
  if (output.demand.kind == Demand::any_shape) unsupported("a custom loss takes no mask; pass that among its targets");
  auto [terms, axis] = terms_of(target_spec(spec), output.demand.class_axis);
  if (has_sample_axis_) terms = squeezed(terms, feed.view);
  ConstView view = view_of(feed);
  const bool is_shared = view.extents().size() == terms.size();
  if (is_shared) view.set_samples_last(false);
  axis = std::min(axis, terms.size());
  Extents sample = sample_in(view, terms.size(), axis).value_or(terms);
  for (std::size_t i = 0; i < terms.size(); ++i) sample[i] = sample[i] == 1 ? 1 : terms[i];
  output.mask = add(Field::mask, spec, feed, as_batch(view, sample, name_of(Field::mask, spec), axis), is_shared);
}

void Examples::check(const Field& field, const ConstView& rows, std::int64_t first) const {
  const auto refuse = [&](std::int64_t sample, const auto&... parts) {
    invalid(field.source ? field.source->form().title : name_of(field.role, field.spec), ": ", parts...,
            field.is_shared ? Text() : Text::of(", in sample ", Position{first + sample}));
  };
  const bool is_target = field.role == Field::target || field.role == Field::labels;
  if (field.has_gaps() && (!is_target || outputs_[field.spec].demand.kind == Demand::any_shape)) {
    with_type(rows.type(), [&]<class T>(T) {
      if constexpr (std::is_floating_point_v<T> || std::is_same_v<T, std::int64_t>) {
        const std::span values(static_cast<const T*>(rows.data()), static_cast<std::size_t>(rows.size()));
        const std::int64_t at = std::ranges::find_if(values, is_gap<T>) - values.begin();
        if (at == rows.size()) return;
        invalid(name_of(field.role, field.spec), ": a value is missing or a NaN in ",
                field.source->place_of(first + at / field.row_size(), at % field.row_size()),
                "; it needs the option fill", field.role == Field::input ? ", or skip_missing" : "");
      }
    });
  }
  if (field.role == Field::input) {
    TensorSpec spec = shapes_->inputs[field.spec];
    spec.sample_axis = 0;
    spec.is_shared = false;
    return Batches(*shapes_).add_input(rows, spec, name_of(field.role, field.spec));
  }
  const Output& output = outputs_[field.spec];
  if (field.role == Field::weights || (field.role == Field::mask && is_real(rows.type()))) {
    for_each_value(rows, [&](std::int64_t sample, double value) {
      if (!(value >= 0) || std::isinf(value))
        refuse(sample, "a factor must be finite and not negative, but is ", value);
    });
  }
  const bool is_bounded = field.role == Field::labels || (is_target && output.demand.kind == Demand::probabilities);
  if (!is_bounded || output.is_weighted) return;
  const Range allowed =
      field.role == Field::labels ? Range{rows.origin(), rows.origin() + output.classes} : Range{0, 2};
  for_each_value(rows, [&](std::int64_t sample, double value) {
    require_within(allowed, field.role == Field::labels, first + sample, value);
  });
}

void require_within(Range allowed, bool is_label, std::int64_t sample, double value) {
  if (!(value < static_cast<double>(allowed.begin)) && !(value > static_cast<double>(allowed.end - 1))) return;
  invalid(is_label ? "class labels" : "the targets of this loss", " must be from ", allowed.begin, " to ",
          allowed.end - 1, ", but sample ", Position{sample}, " has the ", is_label ? "label " : "target ", value);
}

}  // namespace neurtran
