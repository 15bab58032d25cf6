// The members of `Network` that show and change its parameters.
#include <algorithm>
#include <cmath>

#include "api/network_state.hpp"
#include "base/data_type.hpp"
#include "base/float_mode.hpp"
#include "nn/layers/table.hpp"
#include "nn/model/summary.hpp"
#include "nn/model/weight_names.hpp"

namespace neurtran {
namespace {

/// What a name selects from a vector like `Model::values()`.
class Selection {
 public:
  Selection(const Architecture& architecture, std::string_view name)
      : weight_(name.empty() ? nullptr : &weight_named(architecture, name)),
        extents_(name.empty() ? Extents{architecture.parameter_count} : weight_->extents),
        title_(name.empty() ? "the vector of all the parameters" : Text::of("the array for ", Quoted{name}).str()) {}

  [[nodiscard]] bool is_statistic() const { return weight_ != nullptr && weight_->is_statistic; }
  [[nodiscard]] const Weight& weight() const { return *weight_; }

  template <class AnyView>
  [[nodiscard]] AnyView in(const AnyView& vector) const {
    return weight_ == nullptr ? rows_of(vector, {0, extents_[0]}) : part_for(*weight_, vector);
  }

  void read(const ConstView& vector, const View& to, const Target& target) const {
    require_fit(to);
    CallScope scope(target.device);
    target.copy(in(vector), scope.admit(to, title_));
  }

  /// A copy of the caller's values that is fit to be set.
  [[nodiscard]] Array checked(const ConstView& given, const Model& model) const {
    require_fit(given);
    const DataType type = model.architecture().type;
    CallScope scope(model.target().device);
    Array values(type, given.extents());
    model.target().copy(scope.admit(given, title_), values.view());
    require(values, [](double value) { return std::isfinite(value); }, Text::of("finite numbers of ", type));
    if (is_statistic() && weight_->name == "input_var")
      require(values, [](double value) { return value >= 0; }, "no negative number");
    if (is_statistic() && weight_->name == "deviation") {
      model.architecture().layer(weight_->layer).as<layers::Destandardize>() != nullptr
          ? require(
                values, [](double value) { return value >= 0; }, "no negative number")
          : require(values, [](double value) { return value > 0; }, "positive numbers");
    }
    return values;
  }

 private:
  void require_fit(const ConstView& array) const {
    require_real(array, title_);
    require_array(array, span_of(extents_), title_);
  }

  void require(const Array& values, const auto& holds, const auto& wanted) const {
    with_real_type(values.view().type(), [&]<class T>(T) {
      const std::span all(static_cast<const T*>(values.data()), static_cast<std::size_t>(values.view().size()));
      if (const auto bad = std::ranges::find_if_not(all, holds); bad != all.end())
        invalid(title_, " must hold ", wanted, ", but its element ", Position{bad - all.begin()}, " is ", double{*bad});
    });
  }

  const Weight* weight_;
  Extents extents_;
  std::string title_;
};

Selection select_gradients(const TrainableModel& net, std::string_view name) {
  if (!net.trainer) invalid("a network has no gradients before compile");
  Selection selection(net.model.architecture(), name);
  if (selection.is_statistic()) invalid(Quoted{name}, " is a statistic, and has no gradient");
  return selection;
}

/// Training would otherwise fit a `standardize` layer, and so overwrite what the caller has given it.
void mark_as_fitted(const Architecture& architecture, const Weight& given, const View& values) {
  const auto mark = find_array(architecture.weights, given.layer, "fitted");
  constexpr double yes = 1;
  if (mark && given.name != "fitted")
    copy({&yes, DataType::float64, {}}, part_for(architecture.weights[*mark], values));
}

}  // namespace

std::vector<std::string> Network::parameter_names() const {
  const Architecture& architecture = state().model.architecture();
  std::vector<std::string> names;
  for (const Weight* weight : parameters_of(architecture)) names.push_back(full_name(architecture, *weight));
  return names;
}

std::vector<std::int64_t> Network::parameter_shape(std::string_view name) const {
  const Extents& extents = weight_named(state().model.architecture(), name).extents;
  return {extents.begin(), extents.end()};
}

void Network::get_parameters(const View& values, std::string_view name) const {
  const OwnFloatMode mode;
  const Model& model = state().model;
  Selection(model.architecture(), name).read(model.values(state().device()), values, model.target());
}

void Network::set_parameters(const ConstView& values, std::string_view name) {
  const OwnFloatMode mode;
  state().require_idle();
  Model& model = state().model;
  const Selection selection(model.architecture(), name);
  const Array checked = selection.checked(values, model);
  const View all = model.change_values();
  state().weights_hash.clear();
  copy(checked.view(), selection.in(all));
  if (selection.is_statistic()) mark_as_fitted(model.architecture(), selection.weight(), all);
  if (state().trainer) state().trainer->state().stopping = {};  // Early stopping must not bring older weights back.
}

void Network::get_gradients(const View& values, std::string_view name) const {
  const OwnFloatMode mode;
  const Selection selection = select_gradients(state(), name);
  selection.read(state().trainer->gradient(), values, state().model.target());
}

void Network::set_gradients(const ConstView& values, std::string_view name) {
  const OwnFloatMode mode;
  state().require_idle();
  const Selection selection = select_gradients(state(), name);
  const Array checked = selection.checked(values, state().model);
  copy(checked.view(), selection.in(state().trainer->change_gradient()));
}

std::string Network::summary() const { return summary_of(state().model.architecture(), AxisOrder::row_major); }

}  // namespace neurtran
