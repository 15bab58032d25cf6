#include "base/array.hpp"
#include "cpu/pool/pool.hpp"
#include "cpu/pool/scatter.hpp"
#include "runtime/cpu/lowerings.hpp"

namespace neurtran::cpu {
namespace {

/// A dense operand of a pooling, which is repeated to the shape `whole`.
class FieldOf {
 public:
  FieldOf() = default;
  FieldOf(std::size_t operand, const TensorType& own, const Shape& whole, const PlacedPooling& pooling)
      : operand_(operand), type_(own.type), first_axis_(pooling.first_axis), rank_(pooling.rule.placement.size()) {
    const auto with_one_inner_axis = [&](const Shape& shape) {
      return join(axes_of(shape, 0, first_axis_ + rank_),
                  shape.size() > first_axis_ + rank_ ? Shape{product(shape, first_axis_ + rank_)} : Shape{});
    };
    own_ = with_one_inner_axis(own.shape);
    whole_ = with_one_inner_axis(whole);
  }

  Field operator()(const Call& call) const {
    if (whole_.empty()) return {};
    const ConstView view(call.operands[operand_], type_, span_of(extents_for(own_, call.symbols)));
    return {own_ == whole_ ? view : broadcast(view, span_of(extents_for(whole_, call.symbols))), first_axis_, rank_};
  }

 private:
  std::size_t operand_ = 0;
  DataType type_ = DataType::float32;
  std::size_t first_axis_ = 0;
  std::size_t rank_ = 0;
  Shape own_;
  Shape whole_;
};

}  // namespace

void lower(const ops::Pool& op, const Node& node, Lowering& lowering) {
  const PlacedPooling pooling = op.narrowed();
  const TensorType source = lowering.type_of(node.inputs[0]);
  const bool forward = op.pass == PoolPass::forward;
  const bool has_weights = forward && node.inputs.size() == 2;
  const bool writes_places = node.outputs.size() == 2 && lowering.is_used(node.outputs[1]);
  const bool has_places = writes_places || (!forward && node.inputs.size() == 2);
  PoolJob job{pooling.rule, op.pass, source.type,
              product(source.shape, pooling.first_axis + pooling.rule.placement.size()).fixed()};
  if (has_places) job.places = op.gives_positions ? PlaceFormat::positions64 : PlaceFormat::taps;
  if (has_weights) job.weighting = source.type == DataType::float64 ? Weighting::float64 : Weighting::float32;
  // A maximum is the same in any order, but for the sign of a zero.
  job.is_uniform = lowering.serves_subdomains() && (job.rule.mode != PoolMode::max || has_places || !job.is_global() ||
                                                    tap_count(job.rule.placement) <= ops::most_ordered_terms);
  const std::shared_ptr<const PoolKernel> kernel = pool_kernel(job);

  std::vector writes = writes_places ? node.outputs : std::vector{node.outputs[0]};
  std::vector operands = node.inputs;
  operands.insert(operands.end(), writes.begin(), writes.end());
  const auto field = [&](std::size_t operand) {
    const TensorType type = lowering.type_of(operands[operand]);
    return FieldOf(operand, type, has_weights && operand == 1 ? source.shape : type.shape, pooling);
  };
  const bool shares = kernel->shared_bytes() > 0;
  if (shares) writes.push_back(lowering.temporary({DataType::uint8, {kernel->shared_bytes()}}));
  const Extent outer = product(source.shape, 0, pooling.first_axis);
  const auto run = [=, from = field(0), to = field(node.inputs.size()), weights = has_weights ? field(1) : FieldOf(),
                    places = has_places ? field(forward ? operands.size() - 1 : 1) : FieldOf(), fill = op.fill,
                    sample_size = product(source.shape).factor, last = operands.size()](const Call& call) {
    kernel->run({.source = from(call),
                 .target = to(call),
                 .places = places(call),
                 .outer = outer.at(call.symbols),
                 .origin = call.first_sample * sample_size,
                 .weights = weights(call),
                 .fill = fill},
                call.share, {call.scratch, shares ? static_cast<std::byte*>(call.operands[last]) : nullptr});
  };
  lowering.emit({.run = run,
                 .items = outer,
                 .cost = static_cast<double>(pool_work(job)),
                 .scratch_bytes = kernel->scratch_bytes(),
                 .name = kernel->name},
                node.inputs, writes);
}

void lower(const ops::Unpool& op, const Node& node, Lowering& lowering) {
  const DataType type = lowering.type_of(node.inputs[0]).type;
  const Extent pooled = product(lowering.type_of(node.inputs[1]).shape);
  const Extent unpooled = product(op.fetches ? lowering.type_of(node.inputs[0]).shape : op.shape);
  const ValueId shared = lowering.temporary({DataType::uint8, {{Scatter::shared_bytes(pooled.factor), pooled.symbol}}});
  const auto run = [=, fetches = op.fetches](const Call& call) {
    const auto vector = [&](std::size_t operand, DataType of, Extent size) {
      return ConstView(call.operands[operand], of, std::array{size.at(call.symbols)});
    };
    const Scatter job{.pass = fetches ? ScatterPass::fetch : ScatterPass::assign,
                      .pooled = vector(fetches ? 2 : 0, type, pooled),
                      .positions = vector(1, DataType::int64, pooled),
                      .unpooled = vector(fetches ? 0 : 2, type, unpooled),
                      .origin = call.first_sample * unpooled.factor,
                      .outer = Extent(1, pooled.symbol).at(call.symbols)};
    // The positions come from a pooling, or the model has checked them.
    static_cast<void>(job.run(call.share, {call.scratch, static_cast<std::byte*>(call.operands[3])}));
  };
  lowering.emit({run, unpooled, 2, Scatter::scratch_bytes(unpooled.factor)}, node.inputs, {node.outputs[0], shared});
}

}  // namespace neurtran::cpu
