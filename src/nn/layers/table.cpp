// Generated from src/nn/layers/layers.toml by ./run generate. Do not edit.
#include "nn/layers/table.hpp"

#include "nn/layers/layer_kind.hpp"

namespace neurtran {
namespace {

void describe_common(OptionVisitor& each, auto& layer) {
  each({.name = "name"}, layer.name);
  each({.name = "inputs"}, layer.inputs);
  each({.name = "layout"}, layer.layout);
  each({.name = "frozen"}, layer.frozen);
  each({.name = "weights_of"}, layer.weights_of);
  each({.name = "activity_penalty"}, layer.activity_penalty);
  each({.name = "activity_summed"}, layer.activity_summed);
  each({.name = "penalized_when_frozen"}, layer.penalized_when_frozen);
  each({.name = "unsupported_penalty"}, layer.unsupported_penalty);
  each({.name = "unsupported_in_training"}, layer.unsupported_in_training);
}

void describe_init(OptionVisitor& each, auto& layer) {
  each({.name = "init"}, layer.init);
  each({.name = "bias_init"}, layer.bias_init);
}

void describe_bias(OptionVisitor& each, auto& layer) { each({.name = "use_bias"}, layer.use_bias); }

void describe_activation(OptionVisitor& each, auto& layer) {
  each({.name = "activation"}, layer.activation);
  each({.name = "activation_alpha"}, layer.activation_alpha);
  each({.name = "activation_beta"}, layer.activation_beta);
}

void describe_outputs(OptionVisitor& each, auto& layer) {
  each({.name = "out_features", .least = 1}, layer.out_features);
}

void describe_filters(OptionVisitor& each, auto& layer) {
  each({.name = "out_channels", .least = 1}, layer.out_channels);
}

void describe_window(OptionVisitor& each, auto& layer) {
  each({.name = "kernel_shape", .in_onnx = true}, layer.kernel_shape);
  each({.name = "strides", .in_onnx = true}, layer.strides);
}

void describe_dilated(OptionVisitor& each, auto& layer) {
  each({.name = "dilations", .in_onnx = true}, layer.dilations);
}

void describe_pads(OptionVisitor& each, auto& layer) {
  each({.name = "pads", .in_onnx = true}, layer.pads);
  each({.name = "pads_after"}, layer.pads_after);
}

void describe_padding(OptionVisitor& each, auto& layer) {
  each({.name = "auto_pad", .in_onnx = true}, layer.auto_pad);
  each({.name = "padding"}, layer.padding);
}

void describe_edges(OptionVisitor& each, auto& layer) { each({.name = "edges"}, layer.edges); }

void describe_pool_window(OptionVisitor& each, auto& layer) {
  each({.name = "ceil_mode", .in_onnx = true}, layer.ceil_mode);
}

void describe_adaptive(OptionVisitor& each, auto& layer) { each({.name = "output_shape"}, layer.output_shape); }

void describe_counts_padding(OptionVisitor& each, auto& layer) {
  each({.name = "count_include_pad", .in_onnx = true}, layer.count_include_pad);
}

void describe_power(OptionVisitor& each, auto& layer) { each({.name = "p", .in_onnx = true, .above = 0}, layer.p); }

void describe_storage_order(OptionVisitor& each, auto& layer) {
  each({.name = "storage_order", .in_onnx = true}, layer.storage_order);
}

void describe_aligned(OptionVisitor& each, auto& layer) { each({.name = "axis", .in_onnx = true}, layer.axis); }

void describe_per_sample(OptionVisitor& each, auto& layer) { each({.name = "per_sample"}, layer.per_sample); }

void describe_alpha(OptionVisitor& each, auto& layer) { each({.name = "alpha", .in_onnx = true}, layer.alpha); }

void describe_beta(OptionVisitor& each, auto& layer) { each({.name = "beta", .in_onnx = true}, layer.beta); }

void describe_gamma(OptionVisitor& each, auto& layer) { each({.name = "gamma", .in_onnx = true}, layer.gamma); }

void describe_approximate(OptionVisitor& each, auto& layer) {
  each({.name = "approximate", .in_onnx = true}, layer.approximate, {"none", "tanh"});
}

void describe_epsilon(OptionVisitor& each, auto& layer) {
  each({.name = "epsilon", .in_onnx = true, .least = 0}, layer.epsilon);
}

void describe_affine(OptionVisitor& each, auto& layer) { each({.name = "affine"}, layer.affine); }

void describe_stash_type(OptionVisitor& each, auto& layer) {
  each({.name = "stash_type", .in_onnx = true}, layer.stash_type);
}

void describe_element_type(OptionVisitor& each, auto& layer) { each({.name = "element_type"}, layer.element_type); }

void describe_recurrent(OptionVisitor& each, auto& layer) {
  each({.name = "hidden_size", .in_onnx = true, .least = 1}, layer.hidden_size);
  each({.name = "recurrent_init"}, layer.recurrent_init);
}

void describe_resets(OptionVisitor& each, auto& layer) {
  each({.name = "linear_before_reset", .in_onnx = true}, layer.linear_before_reset);
}

void describe_couples(OptionVisitor& each, auto& layer) {
  each({.name = "input_forget", .in_onnx = true}, layer.input_forget);
}

void describe_messages(OptionVisitor& each, auto& layer) {
  each({.name = "hidden_size", .least = 1}, layer.hidden_size);
}

void describe_aggregate(OptionVisitor& each, auto& layer) {
  each({.name = "aggregate"}, layer.aggregate, {"sum", "mean", "max"});
}

void describe_modes(OptionVisitor& each, auto& layer) {
  each({.name = "modes", .is_required = true, .least = 1}, layer.modes);
}

void describe_rate(OptionVisitor& each, auto& layer) { each({.name = "rate", .least = 0, .below = 1}, layer.rate); }

void describe_quantized(OptionVisitor& each, auto& layer) {
  each({.name = "scale", .is_required = true, .above = 0}, layer.scale);
  each({.name = "zero_point"}, layer.zero_point);
}

void describe_scatters(OptionVisitor& each, auto& layer) {
  each({.name = "reduction", .in_onnx = true}, layer.reduction, {"none", "add", "mul", "max", "min"});
}

void describe_split(OptionVisitor& each, auto& layer) {
  each({.name = "split_axis"}, layer.split_axis);
  each({.name = "keepdims"}, layer.keepdims);
}

void describe_drawn(OptionVisitor& each, auto& layer) {
  each({.name = "dtype", .in_onnx = true}, layer.dtype);
  each({.name = "seed", .in_onnx = true}, layer.seed);
}

void describe_drawn_shape(OptionVisitor& each, auto& layer) { each({.name = "shape", .in_onnx = true}, layer.shape); }

void describe_normal(OptionVisitor& each, auto& layer) {
  each({.name = "mean", .in_onnx = true}, layer.mean);
  each({.name = "scale", .in_onnx = true}, layer.scale);
}

void describe_uniform(OptionVisitor& each, auto& layer) {
  each({.name = "low", .in_onnx = true}, layer.low);
  each({.name = "high", .in_onnx = true}, layer.high);
}

void describe_scanned(OptionVisitor& each, auto& layer) {
  each({.name = "axes"}, layer.axes);
  each({.name = "directions"}, layer.directions);
}

}  // namespace

void TypedLayer::describe_shared(OptionVisitor& each) { describe_common(each, *this); }

namespace layers {

void Input::describe(OptionVisitor& each) {
  describe_element_type(each, *this);
  each({.name = "shape"}, shape);
  each({.name = "whole_shape"}, whole_shape);
  each({.name = "axis_names"}, axis_names);
  each({.name = "sample_axis"}, sample_axis);
  each({.name = "any_shape"}, any_shape);
  each({.name = "id_count", .least = 1}, id_count);
  each({.name = "graph_part"}, graph_part, {"samples", "nodes", "edges", "edge_list", "node_graphs"});
}

void Output::describe(OptionVisitor& each) {
  describe_element_type(each, *this);
  each({.name = "channels"}, channels);
}

void Result::describe(OptionVisitor& each) {
  each({.name = "index", .is_required = true}, index);
  each({.name = "of"}, of);
}

void Constant::describe(OptionVisitor& each) {
  describe_element_type(each, *this);
  describe_init(each, *this);
  each({.name = "trainable"}, trainable);
  each({.name = "statistic"}, statistic);
  each({.name = "unsettled"}, unsettled);
  each({.name = "shape"}, shape);
}

void Identity::describe(OptionVisitor& each) { describe_activation(each, *this); }

void Flatten::describe(OptionVisitor& each) { each({.name = "axis", .in_onnx = true}, axis); }

void Reshape::describe(OptionVisitor& each) { each({.name = "allowzero", .in_onnx = true}, allowzero); }

void ShapeOf::describe(OptionVisitor& each) {
  each({.name = "start", .in_onnx = true}, start);
  each({.name = "end", .in_onnx = true}, end);
}

void Squeeze::describe(OptionVisitor& each) { each({.name = "drops_lone_sample"}, drops_lone_sample); }

void Transpose::describe(OptionVisitor& each) { each({.name = "perm", .in_onnx = true}, perm); }

void Add::describe(OptionVisitor& each) {
  describe_aligned(each, *this);
  describe_init(each, *this);
}

void Binary::describe(OptionVisitor& each) { describe_aligned(each, *this); }

void Comparison::describe(OptionVisitor& each) {
  if (op == Operator::equal || op == Operator::greater || op == Operator::less) describe_aligned(each, *this);
}

void Mul::describe(OptionVisitor& each) {
  describe_aligned(each, *this);
  describe_per_sample(each, *this);
}

void Mod::describe(OptionVisitor& each) { each({.name = "fmod", .in_onnx = true}, fmod); }

void Pow::describe(OptionVisitor& each) { describe_aligned(each, *this); }

void Variadic::describe(OptionVisitor& each) {
  if (op == Operator::sum) describe_per_sample(each, *this);
}

void Shrink::describe(OptionVisitor& each) {
  each({.name = "bias", .in_onnx = true}, bias);
  each({.name = "lambd", .in_onnx = true}, lambd);
}

void IsInf::describe(OptionVisitor& each) {
  each({.name = "detect_positive", .in_onnx = true}, detect_positive);
  each({.name = "detect_negative", .in_onnx = true}, detect_negative);
}

void Cast::describe(OptionVisitor& each) {
  each({.name = "to", .in_onnx = true, .is_required = true}, to);
  each({.name = "through_float32"}, through_float32);
}

void CastLike::describe(OptionVisitor& each) { each({.name = "through_float32"}, through_float32); }

void Activation::describe(OptionVisitor& each) {
  if (op == Operator::celu || op == Operator::elu || op == Operator::hard_sigmoid || op == Operator::leaky_relu ||
      op == Operator::selu || op == Operator::swish || op == Operator::thresholded_relu)
    describe_alpha(each, *this);
  if (op == Operator::gelu) describe_approximate(each, *this);
  if (op == Operator::hard_sigmoid) describe_beta(each, *this);
  if (op == Operator::selu) describe_gamma(each, *this);
}

void PRelu::describe(OptionVisitor& each) {
  describe_init(each, *this);
  each({.name = "axis"}, axis);
}

void Concat::describe(OptionVisitor& each) { each({.name = "axis", .in_onnx = true}, axis); }

void CenterCropPad::describe(OptionVisitor& each) { each({.name = "axes", .in_onnx = true}, axes); }

void DepthToSpace::describe(OptionVisitor& each) {
  each({.name = "blocksize", .in_onnx = true, .is_required = true, .least = 1, .most = 1048576}, blocksize);
  each({.name = "mode", .in_onnx = true}, mode, {"DCR", "CRD"});
}

void SpaceToDepth::describe(OptionVisitor& each) {
  each({.name = "blocksize", .in_onnx = true, .is_required = true, .least = 1, .most = 1048576}, blocksize);
}

void Gather::describe(OptionVisitor& each) {
  describe_init(each, *this);
  each({.name = "axis", .in_onnx = true}, axis);
}

void Pad::describe(OptionVisitor& each) {
  each({.name = "mode", .in_onnx = true}, mode, {"constant", "edge", "wrap", "reflect"});
}

void Split::describe(OptionVisitor& each) {
  each({.name = "axis", .in_onnx = true}, axis);
  each({.name = "num_outputs", .in_onnx = true, .least = 1, .most = 100000}, num_outputs);
}

void Trilu::describe(OptionVisitor& each) { each({.name = "upper", .in_onnx = true}, upper); }

void EyeLike::describe(OptionVisitor& each) {
  each({.name = "dtype", .in_onnx = true}, dtype);
  each({.name = "k", .in_onnx = true}, k);
}

void GatherElements::describe(OptionVisitor& each) { each({.name = "axis", .in_onnx = true}, axis); }

void GatherND::describe(OptionVisitor& each) { each({.name = "batch_dims", .in_onnx = true, .least = 0}, batch_dims); }

void ScatterElements::describe(OptionVisitor& each) {
  describe_scatters(each, *this);
  each({.name = "axis", .in_onnx = true}, axis);
}

void ScatterND::describe(OptionVisitor& each) { describe_scatters(each, *this); }

void TensorScatter::describe(OptionVisitor& each) {
  each({.name = "axis", .in_onnx = true}, axis);
  each({.name = "mode", .in_onnx = true}, mode, {"linear", "circular"});
}

void ReverseSequence::describe(OptionVisitor& each) {
  each({.name = "batch_axis", .in_onnx = true, .least = 0, .most = 1}, batch_axis);
  each({.name = "time_axis", .in_onnx = true, .least = 0, .most = 1}, time_axis);
}

void Col2Im::describe(OptionVisitor& each) {
  each({.name = "dilations", .in_onnx = true}, dilations);
  each({.name = "pads", .in_onnx = true}, pads);
  each({.name = "strides", .in_onnx = true}, strides);
}

void OneHot::describe(OptionVisitor& each) { each({.name = "axis", .in_onnx = true}, axis); }

void Compress::describe(OptionVisitor& each) { each({.name = "axis", .in_onnx = true}, axis); }

void Unique::describe(OptionVisitor& each) {
  each({.name = "axis", .in_onnx = true}, axis);
  each({.name = "sorted", .in_onnx = true}, sorted);
}

void SequenceAt::describe(OptionVisitor& each) { describe_split(each, *this); }

void SequenceLength::describe(OptionVisitor& each) { describe_split(each, *this); }

void ConcatFromSequence::describe(OptionVisitor& each) {
  describe_split(each, *this);
  each({.name = "axis", .in_onnx = true, .is_required = true}, axis);
  each({.name = "new_axis", .in_onnx = true}, new_axis);
}

void TopK::describe(OptionVisitor& each) {
  each({.name = "axis", .in_onnx = true}, axis);
  each({.name = "largest", .in_onnx = true}, largest);
  each({.name = "sorted", .in_onnx = true}, sorted);
}

void ArgExtreme::describe(OptionVisitor& each) {
  each({.name = "axis", .in_onnx = true}, axis);
  each({.name = "keepdims", .in_onnx = true}, keepdims);
  each({.name = "select_last_index", .in_onnx = true}, select_last_index);
}

void Hardmax::describe(OptionVisitor& each) {
  each({.name = "axis", .in_onnx = true}, axis);
  each({.name = "through_last_axis"}, through_last_axis);
}

void Einsum::describe(OptionVisitor& each) {
  each({.name = "equation", .in_onnx = true, .is_required = true}, equation);
}

void Gemm::describe(OptionVisitor& each) {
  describe_outputs(each, *this);
  describe_bias(each, *this);
  describe_activation(each, *this);
  describe_init(each, *this);
  each({.name = "alpha", .in_onnx = true}, alpha);
  each({.name = "beta", .in_onnx = true}, beta);
  each({.name = "transA", .in_onnx = true}, trans_a);
  each({.name = "transB", .in_onnx = true}, trans_b);
}

void MatMul::describe(OptionVisitor& each) {
  describe_outputs(each, *this);
  describe_init(each, *this);
}

void Conv::describe(OptionVisitor& each) {
  describe_filters(each, *this);
  describe_window(each, *this);
  describe_dilated(each, *this);
  describe_pads(each, *this);
  describe_padding(each, *this);
  describe_edges(each, *this);
  describe_bias(each, *this);
  describe_activation(each, *this);
  describe_init(each, *this);
  each({.name = "group", .in_onnx = true}, group);
}

void ConvTranspose::describe(OptionVisitor& each) {
  describe_filters(each, *this);
  describe_window(each, *this);
  describe_dilated(each, *this);
  describe_pads(each, *this);
  describe_padding(each, *this);
  describe_edges(each, *this);
  describe_bias(each, *this);
  describe_activation(each, *this);
  describe_init(each, *this);
  each({.name = "group", .in_onnx = true}, group);
  each({.name = "output_padding", .in_onnx = true}, output_padding);
  each({.name = "output_shape", .in_onnx = true}, output_shape);
}

void Pooling::describe(OptionVisitor& each) {
  if (op == Operator::average_pool || op == Operator::lp_pool || op == Operator::max_pool || op == Operator::rms_pool ||
      op == Operator::sum_pool)
    describe_window(each, *this);
  if (op == Operator::average_pool || op == Operator::lp_pool || op == Operator::max_pool || op == Operator::rms_pool ||
      op == Operator::sum_pool)
    describe_dilated(each, *this);
  if (op == Operator::average_pool || op == Operator::lp_pool || op == Operator::max_pool || op == Operator::rms_pool ||
      op == Operator::sum_pool)
    describe_pads(each, *this);
  if (op == Operator::average_pool || op == Operator::lp_pool || op == Operator::max_pool || op == Operator::rms_pool ||
      op == Operator::sum_pool)
    describe_padding(each, *this);
  if (op == Operator::average_pool || op == Operator::lp_pool || op == Operator::max_pool || op == Operator::rms_pool ||
      op == Operator::sum_pool)
    describe_edges(each, *this);
  if (op == Operator::average_pool || op == Operator::lp_pool || op == Operator::max_pool || op == Operator::rms_pool ||
      op == Operator::sum_pool)
    describe_pool_window(each, *this);
  if (op == Operator::average_pool || op == Operator::lp_pool || op == Operator::max_pool || op == Operator::rms_pool ||
      op == Operator::sum_pool)
    describe_adaptive(each, *this);
  if (op == Operator::average_pool || op == Operator::rms_pool) describe_counts_padding(each, *this);
  if (op == Operator::lp_pool || op == Operator::global_lp_pool) describe_power(each, *this);
  if (op == Operator::max_pool) describe_storage_order(each, *this);
  each({.name = "x_scale", .least = 1e-18, .most = 1e+18}, x_scale);
  each({.name = "x_zero_point"}, x_zero_point);
  each({.name = "y_scale", .least = 1e-18, .most = 1e+18}, y_scale);
  each({.name = "y_zero_point"}, y_zero_point);
  each({.name = "initializers"}, initializers);
  each({.name = "refuse_disputed"}, refuse_disputed);
}

void MaxUnpool::describe(OptionVisitor& each) {
  describe_window(each, *this);
  describe_pads(each, *this);
  each({.name = "pooling"}, pooling);
}

void GridSample::describe(OptionVisitor& each) {
  each({.name = "align_corners", .in_onnx = true}, align_corners);
  each({.name = "mode", .in_onnx = true}, mode, {"linear", "nearest", "cubic"});
  each({.name = "padding_mode", .in_onnx = true}, padding_mode, {"zeros", "border", "reflection"});
}

void AffineGrid::describe(OptionVisitor& each) { each({.name = "align_corners", .in_onnx = true}, align_corners); }

void Resize::describe(OptionVisitor& each) {
  each({.name = "axes", .in_onnx = true}, axes);
  each({.name = "mode", .in_onnx = true}, mode, {"nearest", "linear", "cubic"});
  each({.name = "coordinate_transformation_mode", .in_onnx = true}, coordinate_transformation_mode,
       {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric",
        "tf_half_pixel_for_nn"});
  each({.name = "nearest_mode", .in_onnx = true}, nearest_mode,
       {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil", "opset_10"});
  each({.name = "cubic_coeff_a", .in_onnx = true}, cubic_coeff_a);
  each({.name = "exclude_outside", .in_onnx = true}, exclude_outside);
  each({.name = "extrapolation_value", .in_onnx = true}, extrapolation_value);
  each({.name = "exact_scales"}, exact_scales);
  each({.name = "antialias", .in_onnx = true}, antialias);
  each({.name = "keep_aspect_ratio_policy", .in_onnx = true}, keep_aspect_ratio_policy,
       {"stretch", "not_larger", "not_smaller"});
}

void LocallyConnected::describe(OptionVisitor& each) {
  describe_filters(each, *this);
  describe_window(each, *this);
  describe_dilated(each, *this);
  describe_bias(each, *this);
  describe_activation(each, *this);
  describe_init(each, *this);
}

void FieldPadding::describe(OptionVisitor& each) {
  describe_pads(each, *this);
  describe_edges(each, *this);
  each({.name = "fill"}, fill);
}

void Permutation::describe(OptionVisitor& each) { each({.name = "order", .is_required = true}, order); }

void Reshaping::describe(OptionVisitor& each) { each({.name = "shape", .is_required = true}, shape); }

void Upsampling::describe(OptionVisitor& each) {
  each({.name = "factors", .is_required = true}, factors);
  each({.name = "mode"}, mode, {"nearest", "linear"});
  each({.name = "align_corners"}, align_corners);
}

void Reduction::describe(OptionVisitor& each) {
  each({.name = "keepdims", .in_onnx = true}, keepdims);
  each({.name = "noop_with_empty_axes", .in_onnx = true}, noop_with_empty_axes);
}

void Cumulative::describe(OptionVisitor& each) {
  each({.name = "exclusive", .in_onnx = true}, exclusive);
  each({.name = "reverse", .in_onnx = true}, reverse);
}

void LpNormalization::describe(OptionVisitor& each) {
  each({.name = "axis", .in_onnx = true}, axis);
  each({.name = "p", .in_onnx = true, .least = 1, .most = 2}, p);
}

void MeanVarianceNormalization::describe(OptionVisitor& each) { each({.name = "axes", .in_onnx = true}, axes); }

void Softmax::describe(OptionVisitor& each) {
  each({.name = "axis", .in_onnx = true}, axis);
  each({.name = "through_last_axis"}, through_last_axis);
}

void ClassLoss::describe(OptionVisitor& each) {
  each({.name = "ignore_index", .in_onnx = true}, ignore_index);
  each({.name = "reduction", .in_onnx = true}, reduction, {"mean", "sum", "none"});
}

void DFT::describe(OptionVisitor& each) {
  each({.name = "inverse", .in_onnx = true}, inverse);
  each({.name = "onesided", .in_onnx = true}, onesided);
}

void STFT::describe(OptionVisitor& each) { each({.name = "onesided", .in_onnx = true}, onesided); }

void CosineWindow::describe(OptionVisitor& each) {
  each({.name = "output_datatype", .in_onnx = true}, output_datatype);
  each({.name = "periodic", .in_onnx = true}, periodic);
}

void Random::describe(OptionVisitor& each) {
  describe_drawn(each, *this);
  if (op == Operator::random_normal || op == Operator::random_uniform) describe_drawn_shape(each, *this);
  if (op == Operator::random_normal || op == Operator::random_normal_like) describe_normal(each, *this);
  if (op == Operator::random_uniform || op == Operator::random_uniform_like) describe_uniform(each, *this);
}

void Bernoulli::describe(OptionVisitor& each) { describe_drawn(each, *this); }

void ScaledAttention::describe(OptionVisitor& each) {
  each({.name = "is_causal", .in_onnx = true}, is_causal);
  each({.name = "q_num_heads", .in_onnx = true, .least = 1, .most = 1048576}, q_num_heads);
  each({.name = "kv_num_heads", .in_onnx = true, .least = 1, .most = 1048576}, kv_num_heads);
  each({.name = "qk_matmul_output_mode", .in_onnx = true, .least = 0, .most = 3}, qk_matmul_output_mode);
  each({.name = "scale", .in_onnx = true}, scale);
  each({.name = "softcap", .in_onnx = true, .least = 0}, softcap);
  each({.name = "softmax_precision", .in_onnx = true}, softmax_precision);
}

void RotaryEmbedding::describe(OptionVisitor& each) {
  each({.name = "interleaved", .in_onnx = true}, interleaved);
  each({.name = "num_heads", .in_onnx = true, .least = 0, .most = 1048576}, num_heads);
  each({.name = "rotary_embedding_dim", .in_onnx = true, .least = 0, .most = 1048576}, rotary_embedding_dim);
}

void GroupNormalization::describe(OptionVisitor& each) {
  describe_epsilon(each, *this);
  describe_affine(each, *this);
  describe_stash_type(each, *this);
  describe_init(each, *this);
  each({.name = "num_groups", .in_onnx = true, .is_required = true}, num_groups);
}

void InstanceNormalization::describe(OptionVisitor& each) {
  describe_epsilon(each, *this);
  describe_affine(each, *this);
  describe_init(each, *this);
}

void LayerNormalization::describe(OptionVisitor& each) {
  describe_epsilon(each, *this);
  describe_affine(each, *this);
  describe_stash_type(each, *this);
  describe_init(each, *this);
  each({.name = "axis", .in_onnx = true}, axis);
}

void RMSNormalization::describe(OptionVisitor& each) {
  describe_epsilon(each, *this);
  describe_stash_type(each, *this);
  describe_init(each, *this);
  each({.name = "axis", .in_onnx = true}, axis);
}

void LRN::describe(OptionVisitor& each) {
  each({.name = "alpha", .in_onnx = true}, alpha);
  each({.name = "beta", .in_onnx = true}, beta);
  each({.name = "bias", .in_onnx = true}, bias);
  each({.name = "size", .in_onnx = true, .is_required = true, .least = 1, .most = 1048576}, size);
}

void BatchNormalization::describe(OptionVisitor& each) {
  describe_epsilon(each, *this);
  describe_init(each, *this);
  each({.name = "momentum", .in_onnx = true, .least = 0, .most = 1}, momentum);
  each({.name = "training_mode", .in_onnx = true}, training_mode);
  each({.name = "biased_variance"}, biased_variance);
  each({.name = "fixed_statistics"}, fixed_statistics);
}

void Dropout::describe(OptionVisitor& each) {
  describe_rate(each, *this);
  each({.name = "seed", .in_onnx = true}, seed);
  each({.name = "per_channel"}, per_channel);
  each({.name = "shared_axes"}, shared_axes);
  each({.name = "form"}, form, {"plain", "gaussian", "alpha"});
}

void DropBlock::describe(OptionVisitor& each) {
  describe_rate(each, *this);
  each({.name = "block_size", .is_required = true, .least = 1}, block_size);
}

void GaussianNoise::describe(OptionVisitor& each) { each({.name = "deviation", .least = 0}, deviation); }

void Destandardize::describe(OptionVisitor& each) { each({.name = "per_element"}, per_element); }

void Standardize::describe(OptionVisitor& each) { each({.name = "per_element"}, per_element); }

void DequantizeLinear::describe(OptionVisitor& each) { describe_quantized(each, *this); }

void QuantizeLinear::describe(OptionVisitor& each) {
  describe_quantized(each, *this);
  each({.name = "dtype"}, dtype, {"uint8", "int8"});
}

void Recurrence::describe(OptionVisitor& each) {
  describe_recurrent(each, *this);
  describe_bias(each, *this);
  describe_init(each, *this);
  if (op == Operator::gru) describe_resets(each, *this);
  if (op == Operator::lstm) describe_couples(each, *this);
  each({.name = "direction", .in_onnx = true}, direction, {"forward", "reverse", "bidirectional"});
  each({.name = "activations", .in_onnx = true}, activations);
  each({.name = "activation_alpha", .in_onnx = true}, alphas);
  each({.name = "activation_beta", .in_onnx = true}, betas);
  each({.name = "clip", .in_onnx = true}, clip);
  each({.name = "batch_first"}, batch_first);
  each({.name = "gate_dropout"}, gate_dropout);
}

void Recurrent::describe(OptionVisitor& each) {
  describe_recurrent(each, *this);
  describe_bias(each, *this);
  describe_init(each, *this);
  each({.name = "cell", .is_required = true}, cell, {"rnn_tanh", "rnn_relu", "lstm", "gru"});
  each({.name = "bidirectional"}, bidirectional);
  each({.name = "return_sequences"}, return_sequences);
}

void Embedding::describe(OptionVisitor& each) {
  describe_outputs(each, *this);
  describe_init(each, *this);
  each({.name = "id_count", .least = 1}, id_count);
}

void MultiHeadAttention::describe(OptionVisitor& each) {
  describe_bias(each, *this);
  describe_init(each, *this);
  each({.name = "num_heads", .is_required = true}, num_heads);
  each({.name = "causal"}, causal);
}

void Expression::describe(OptionVisitor& each) {
  describe_init(each, *this);
  each({.name = "formula", .is_required = true}, formula);
}

void Derivative::describe(OptionVisitor& each) {
  each({.name = "channel"}, channel);
  each({.name = "axis"}, axis);
}

void GraphGather::describe(OptionVisitor& each) { each({.name = "end"}, end, {"from", "to"}); }

void GraphScatter::describe(OptionVisitor& each) {
  describe_aggregate(each, *this);
  each({.name = "end"}, end, {"to", "from"});
}

void KipfConv::describe(OptionVisitor& each) {
  describe_outputs(each, *this);
  describe_bias(each, *this);
  describe_activation(each, *this);
  describe_init(each, *this);
}

void DuvenaudConv::describe(OptionVisitor& each) {
  describe_outputs(each, *this);
  describe_bias(each, *this);
  describe_activation(each, *this);
  describe_init(each, *this);
  each({.name = "max_degree", .is_required = true, .least = 0, .most = 1024}, max_degree);
}

void GraphNetwork::describe(OptionVisitor& each) {
  describe_outputs(each, *this);
  describe_bias(each, *this);
  describe_activation(each, *this);
  describe_messages(each, *this);
  describe_aggregate(each, *this);
  describe_init(each, *this);
}

void Fourier::describe(OptionVisitor& each) {
  describe_outputs(each, *this);
  describe_bias(each, *this);
  describe_activation(each, *this);
  describe_init(each, *this);
  each({.name = "modes", .is_required = true}, modes);
}

void DeepONet::describe(OptionVisitor& each) {
  describe_outputs(each, *this);
  describe_bias(each, *this);
  describe_activation(each, *this);
  describe_init(each, *this);
}

void MeanField::describe(OptionVisitor& each) {
  describe_outputs(each, *this);
  describe_bias(each, *this);
  describe_activation(each, *this);
  describe_init(each, *this);
}

void CosineFilter::describe(OptionVisitor& each) {
  describe_outputs(each, *this);
  describe_modes(each, *this);
  describe_bias(each, *this);
  describe_activation(each, *this);
  describe_init(each, *this);
}

void Laplace::describe(OptionVisitor& each) {
  describe_outputs(each, *this);
  describe_modes(each, *this);
  describe_bias(each, *this);
  describe_activation(each, *this);
  describe_init(each, *this);
  each({.name = "learn_poles"}, learn_poles);
}

void OrthogonalAttention::describe(OptionVisitor& each) {
  describe_outputs(each, *this);
  describe_modes(each, *this);
  describe_bias(each, *this);
  describe_activation(each, *this);
  describe_init(each, *this);
}

void Script::describe(OptionVisitor& each) { each({.name = "source", .is_required = true}, source); }

void LoopStart::describe(OptionVisitor& each) {
  describe_scanned(each, *this);
  each({.name = "sequences"}, sequences);
}

void LoopEnd::describe(OptionVisitor& each) { describe_scanned(each, *this); }

}  // namespace layers

std::vector<LayerKind> table_rows() {
  using enum LayerKind::Trait;
  return {
      {"Input", create<layers::Input>, 0, {}, not_in_onnx | moves | takes_any_type},
      {"Output", create<layers::Output>, 0, {{"input"}}, not_in_onnx | moves | takes_any_type},
      {"Result", create<layers::Result>, 0, {{"input"}}, not_in_onnx | moves | takes_any_type},
      {"Constant", create<layers::Constant>, 0, {{"value"}}, moves | takes_any_type},
      {"Identity", create<layers::Identity>, 0, {{"input"}}, moves | takes_any_type | elementwise},
      {"ConstantOfShape",
       create<layers::ConstantOfShape>,
       0,
       {{"input", Slot::setting}, {"value", Slot::setting}},
       moves | takes_any_type},
      {"Expand",
       create<layers::Expand>,
       0,
       {{"input"}, {"shape", Slot::setting, AttributeRule::integers}},
       moves | keeps_integers},
      {"Flatten", create<layers::Flatten>, 0, {{"input"}}, moves | takes_any_type},
      {"Range", create<layers::Arange>, 0, {{"start"}, {"limit"}, {"delta"}}, keeps_integers | passes_no_gradient},
      {"Reshape",
       create<layers::Reshape>,
       0,
       {{"data"}, {"shape", Slot::setting, AttributeRule::integers}},
       moves | takes_any_type | rearranges},
      {"Shape", create<layers::ShapeOf>, 0, {{"data"}}, moves | takes_any_type | reads_only_shapes},
      {"Size", create<layers::SizeOf>, 0, {{"data"}}, moves | takes_any_type | reads_only_shapes},
      {"Squeeze",
       create<layers::Squeeze>,
       0,
       {{"data"}, {"axes", Slot::setting, AttributeRule::integers}},
       moves | takes_any_type},
      {"Unsqueeze",
       create<layers::Unsqueeze>,
       0,
       {{"data"}, {"axes", Slot::setting, AttributeRule::integers}},
       moves | takes_any_type},
      {"Transpose", create<layers::Transpose>, 0, {{"data"}}, moves | keeps_integers | rearranges},
      {"Abs", create<layers::Unary>, 0, {{"X"}}, elementwise | keeps_integers},
      {"Neg", create<layers::Unary>, 1, {{"X"}}, elementwise | keeps_integers},
      {"Not", create<layers::Unary>, 2, {{"X"}}, elementwise | keeps_integers},
      {"Sign", create<layers::Unary>, 3, {{"X"}}, elementwise | keeps_integers},
      {"Acos", create<layers::RealFunction>, 0, {{"X"}}, elementwise},
      {"Acosh", create<layers::RealFunction>, 1, {{"X"}}, elementwise},
      {"Asin", create<layers::RealFunction>, 2, {{"X"}}, elementwise},
      {"Asinh", create<layers::RealFunction>, 3, {{"X"}}, elementwise},
      {"Atan", create<layers::RealFunction>, 4, {{"X"}}, elementwise},
      {"Atanh", create<layers::RealFunction>, 5, {{"X"}}, elementwise},
      {"Ceil", create<layers::RealFunction>, 6, {{"X"}}, elementwise},
      {"Cos", create<layers::RealFunction>, 7, {{"X"}}, elementwise},
      {"Cosh", create<layers::RealFunction>, 8, {{"X"}}, elementwise},
      {"Erf", create<layers::RealFunction>, 9, {{"X"}}, elementwise},
      {"Exp", create<layers::RealFunction>, 10, {{"X"}}, elementwise},
      {"Floor", create<layers::RealFunction>, 11, {{"X"}}, elementwise},
      {"Log", create<layers::RealFunction>, 12, {{"X"}}, elementwise},
      {"Reciprocal", create<layers::RealFunction>, 13, {{"X"}}, elementwise},
      {"Round", create<layers::RealFunction>, 14, {{"X"}}, elementwise},
      {"Sin", create<layers::RealFunction>, 15, {{"X"}}, elementwise},
      {"Sinh", create<layers::RealFunction>, 16, {{"X"}}, elementwise},
      {"Sqrt", create<layers::RealFunction>, 17, {{"X"}}, elementwise},
      {"Tan", create<layers::RealFunction>, 18, {{"X"}}, elementwise},
      {"Add", create<layers::Add>, 0, {{"A"}, {"B", Slot::weight}}, elementwise | keeps_integers},
      {"And", create<layers::Binary>, 0, {{"A"}, {"B"}}, elementwise | keeps_integers},
      {"Div", create<layers::Binary>, 1, {{"A"}, {"B"}}, elementwise | keeps_integers},
      {"Or", create<layers::Binary>, 2, {{"A"}, {"B"}}, elementwise | keeps_integers},
      {"Sub", create<layers::Binary>, 3, {{"A"}, {"B"}}, elementwise | keeps_integers},
      {"Xor", create<layers::Binary>, 4, {{"A"}, {"B"}}, elementwise | keeps_integers},
      {"Equal", create<layers::Comparison>, 0, {{"A"}, {"B"}}, elementwise | keeps_integers | passes_no_gradient},
      {"Greater", create<layers::Comparison>, 1, {{"A"}, {"B"}}, elementwise | keeps_integers | passes_no_gradient},
      {"GreaterOrEqual",
       create<layers::Comparison>,
       2,
       {{"A"}, {"B"}},
       elementwise | keeps_integers | passes_no_gradient},
      {"Less", create<layers::Comparison>, 3, {{"A"}, {"B"}}, elementwise | keeps_integers | passes_no_gradient},
      {"LessOrEqual", create<layers::Comparison>, 4, {{"A"}, {"B"}}, elementwise | keeps_integers | passes_no_gradient},
      {"Mul", create<layers::Mul>, 0, {{"A"}, {"B"}}, elementwise | keeps_integers | variadic},
      {"Mod", create<layers::Mod>, 0, {{"A"}, {"B"}}, elementwise | keeps_integers},
      {"Pow", create<layers::Pow>, 0, {{"X"}, {"Y"}}, elementwise | keeps_integers},
      {"Max", create<layers::Variadic>, 0, {{"X"}}, elementwise | keeps_integers | variadic},
      {"Mean", create<layers::Variadic>, 1, {{"X"}}, elementwise | keeps_integers | variadic},
      {"Min", create<layers::Variadic>, 2, {{"X"}}, elementwise | keeps_integers | variadic},
      {"Sum", create<layers::Variadic>, 3, {{"X"}}, elementwise | keeps_integers | variadic},
      {"Clip",
       create<layers::Clip>,
       0,
       {{"input"}, {"min", Slot::data, AttributeRule::real}, {"max", Slot::data, AttributeRule::real}},
       elementwise | keeps_integers},
      {"Shrink", create<layers::Shrink>, 0, {{"input"}}, elementwise},
      {"Where", create<layers::Where>, 0, {{"condition"}, {"X"}, {"Y"}}, elementwise | keeps_integers},
      {"IsNaN", create<layers::IsNaN>, 0, {{"X"}}, elementwise},
      {"IsInf", create<layers::IsInf>, 0, {{"X"}}, elementwise},
      {"Cast", create<layers::Cast>, 0, {{"X"}}, elementwise | keeps_integers | moves},
      {"CastLike",
       create<layers::CastLike>,
       0,
       {{"input"}, {"target_type", Slot::setting}},
       elementwise | keeps_integers},
      {"Celu", create<layers::Activation>, 0, {{"X"}}, elementwise},
      {"Elu", create<layers::Activation>, 1, {{"X"}}, elementwise},
      {"Gelu", create<layers::Activation>, 2, {{"X"}}, elementwise},
      {"HardSigmoid", create<layers::Activation>, 3, {{"X"}}, elementwise},
      {"HardSwish", create<layers::Activation>, 4, {{"X"}}, elementwise},
      {"LeakyRelu", create<layers::Activation>, 5, {{"X"}}, elementwise},
      {"Mish", create<layers::Activation>, 6, {{"X"}}, elementwise},
      {"Relu", create<layers::Activation>, 7, {{"X"}}, elementwise},
      {"Selu", create<layers::Activation>, 8, {{"X"}}, elementwise},
      {"Sigmoid", create<layers::Activation>, 9, {{"X"}}, elementwise},
      {"Softplus", create<layers::Activation>, 10, {{"X"}}, elementwise},
      {"Softsign", create<layers::Activation>, 11, {{"X"}}, elementwise},
      {"Swish", create<layers::Activation>, 12, {{"X"}}, elementwise},
      {"Tanh", create<layers::Activation>, 13, {{"X"}}, elementwise},
      {"ThresholdedRelu", create<layers::Activation>, 14, {{"X"}}, elementwise},
      {"PRelu", create<layers::PRelu>, 0, {{"X"}, {"slope", Slot::weight}}, elementwise},
      {"Concat", create<layers::Concat>, 0, {{"X"}}, moves | keeps_integers | variadic},
      {"CenterCropPad",
       create<layers::CenterCropPad>,
       0,
       {{"input_data"}, {"shape", Slot::setting, AttributeRule::integers}},
       keeps_integers},
      {"DepthToSpace", create<layers::DepthToSpace>, 0, {{"input"}}, keeps_integers},
      {"SpaceToDepth", create<layers::SpaceToDepth>, 0, {{"input"}}, keeps_integers},
      {"Gather",
       create<layers::Gather>,
       0,
       {{"data", Slot::weight}, {"indices", Slot::setting, AttributeRule::integers}},
       moves | keeps_integers},
      {"Pad",
       create<layers::Pad>,
       0,
       {{"data"},
        {"pads", Slot::setting, AttributeRule::integers},
        {"constant_value", Slot::data, AttributeRule::real},
        {"axes", Slot::setting, AttributeRule::integers}},
       keeps_integers},
      {"Slice",
       create<layers::Slice>,
       0,
       {{"data"},
        {"starts", Slot::setting, AttributeRule::integers},
        {"ends", Slot::setting, AttributeRule::integers},
        {"axes", Slot::setting, AttributeRule::integers},
        {"steps", Slot::setting, AttributeRule::integers}},
       moves | keeps_integers},
      {"Split",
       create<layers::Split>,
       0,
       {{"input"}, {"split", Slot::setting, AttributeRule::integers}},
       moves | keeps_integers},
      {"Tile",
       create<layers::Tile>,
       0,
       {{"input"}, {"repeats", Slot::setting, AttributeRule::integers}},
       keeps_integers},
      {"Trilu", create<layers::Trilu>, 0, {{"input"}, {"k", Slot::setting}}, keeps_integers},
      {"EyeLike", create<layers::EyeLike>, 0, {{"input"}}, takes_any_type | reads_only_shapes},
      {"GatherElements",
       create<layers::GatherElements>,
       0,
       {{"data"}, {"indices", Slot::setting}},
       moves | keeps_integers},
      {"GatherND", create<layers::GatherND>, 0, {{"data"}, {"indices", Slot::setting}}, moves | keeps_integers},
      {"ScatterElements",
       create<layers::ScatterElements>,
       0,
       {{"data"}, {"indices", Slot::setting}, {"updates"}},
       keeps_integers},
      {"ScatterND", create<layers::ScatterND>, 0, {{"data"}, {"indices", Slot::setting}, {"updates"}}, keeps_integers},
      {"TensorScatter",
       create<layers::TensorScatter>,
       0,
       {{"past_cache"}, {"update"}, {"write_indices", Slot::setting}},
       keeps_integers},
      {"ReverseSequence",
       create<layers::ReverseSequence>,
       0,
       {{"input"}, {"sequence_lens", Slot::setting}},
       keeps_integers},
      {"Col2Im",
       create<layers::Col2Im>,
       0,
       {{"input"},
        {"image_shape", Slot::setting, AttributeRule::integers},
        {"block_shape", Slot::setting, AttributeRule::integers}},
       keeps_integers},
      {"OneHot",
       create<layers::OneHot>,
       0,
       {{"indices", Slot::setting},
        {"depth", Slot::setting, AttributeRule::integers},
        {"values", Slot::setting, AttributeRule::reals}},
       keeps_integers | passes_no_gradient},
      {"NonZero", create<layers::NonZero>, 0, {{"X", Slot::setting}}, keeps_integers | passes_no_gradient},
      {"Compress", create<layers::Compress>, 0, {{"input"}, {"condition", Slot::setting}}, moves | keeps_integers},
      {"Unique", create<layers::Unique>, 0, {{"X", Slot::setting}}, keeps_integers},
      {"SequenceAt",
       create<layers::SequenceAt>,
       0,
       {{"input"}, {"split", Slot::setting}, {"position", Slot::setting}},
       moves | keeps_integers},
      {"SequenceLength",
       create<layers::SequenceLength>,
       0,
       {{"input"}, {"split", Slot::setting}},
       takes_any_type | reads_only_shapes},
      {"ConcatFromSequence",
       create<layers::ConcatFromSequence>,
       0,
       {{"input"}, {"split", Slot::setting}},
       moves | keeps_integers},
      {"TopK", create<layers::TopK>, 0, {{"X"}, {"k", Slot::setting, AttributeRule::integers}}, keeps_integers},
      {"ArgMax", create<layers::ArgExtreme>, 0, {{"data"}}, keeps_integers | passes_no_gradient},
      {"ArgMin", create<layers::ArgExtreme>, 1, {{"data"}}, keeps_integers | passes_no_gradient},
      {"Hardmax", create<layers::Hardmax>, 0, {{"input"}}, passes_no_gradient},
      {"Det", create<layers::Det>, 0, {{"X"}}, 0},
      {"Einsum", create<layers::Einsum>, 0, {{"X"}}, keeps_integers | variadic},
      {"Gemm",
       create<layers::Gemm>,
       0,
       {{"A", Slot::weight}, {"B", Slot::weight}, {"C", Slot::weight}},
       needs_features_last},
      {"MatMul", create<layers::MatMul>, 0, {{"A", Slot::weight}, {"B", Slot::weight}}, keeps_integers},
      {"Conv", create<layers::Conv>, 0, {{"X"}, {"W", Slot::weight}, {"B", Slot::weight}}, makes_field},
      {"ConvTranspose",
       create<layers::ConvTranspose>,
       0,
       {{"X"}, {"W", Slot::weight}, {"B", Slot::weight}},
       makes_field},
      {"AveragePool",
       create<layers::Pooling>,
       0,
       {{"X"}, {"mask", Slot::own}, {"cell_weights", Slot::own}, {"fill", Slot::own}},
       takes_any_type | makes_field},
      {"LpPool",
       create<layers::Pooling>,
       1,
       {{"X"}, {"mask", Slot::own}, {"cell_weights", Slot::own}, {"fill", Slot::own}},
       takes_any_type | makes_field},
      {"MaxPool",
       create<layers::Pooling>,
       2,
       {{"X"}, {"mask", Slot::own}, {"cell_weights", Slot::own}, {"fill", Slot::own}},
       takes_any_type | makes_field},
      {"RmsPool",
       create<layers::Pooling>,
       3,
       {{"X"}, {"mask", Slot::own}, {"cell_weights", Slot::own}, {"fill", Slot::own}},
       takes_any_type | makes_field | not_in_onnx},
      {"SumPool",
       create<layers::Pooling>,
       4,
       {{"X"}, {"mask", Slot::own}, {"cell_weights", Slot::own}, {"fill", Slot::own}},
       takes_any_type | makes_field | not_in_onnx},
      {"GlobalAveragePool",
       create<layers::Pooling>,
       5,
       {{"X"}, {"mask", Slot::own}, {"cell_weights", Slot::own}, {"fill", Slot::own}},
       takes_any_type | makes_field},
      {"GlobalLpPool",
       create<layers::Pooling>,
       6,
       {{"X"}, {"mask", Slot::own}, {"cell_weights", Slot::own}, {"fill", Slot::own}},
       takes_any_type | makes_field},
      {"GlobalMaxPool",
       create<layers::Pooling>,
       7,
       {{"X"}, {"mask", Slot::own}, {"cell_weights", Slot::own}, {"fill", Slot::own}},
       takes_any_type | makes_field},
      {"GlobalRmsPool",
       create<layers::Pooling>,
       8,
       {{"X"}, {"mask", Slot::own}, {"cell_weights", Slot::own}, {"fill", Slot::own}},
       takes_any_type | makes_field | not_in_onnx},
      {"GlobalSumPool",
       create<layers::Pooling>,
       9,
       {{"X"}, {"mask", Slot::own}, {"cell_weights", Slot::own}, {"fill", Slot::own}},
       takes_any_type | makes_field | not_in_onnx},
      {"MaxUnpool",
       create<layers::MaxUnpool>,
       0,
       {{"X"}, {"I", Slot::setting}, {"output_shape", Slot::setting, AttributeRule::integers}},
       takes_any_type},
      {"GridSample", create<layers::GridSample>, 0, {{"X"}, {"grid"}}, 0},
      {"AffineGrid", create<layers::AffineGrid>, 0, {{"theta"}, {"size", Slot::setting, AttributeRule::integers}}, 0},
      {"Resize",
       create<layers::Resize>,
       0,
       {{"X"},
        {"roi", Slot::setting},
        {"scales", Slot::setting, AttributeRule::reals},
        {"sizes", Slot::setting, AttributeRule::integers}},
       0},
      {"LocallyConnected",
       create<layers::LocallyConnected>,
       0,
       {{"X"}, {"W", Slot::weight}, {"B", Slot::weight}},
       not_in_onnx | makes_field},
      {"Padding", create<layers::FieldPadding>, 0, {{"X"}}, not_in_onnx},
      {"Permutation", create<layers::Permutation>, 0, {{"X"}}, not_in_onnx | keeps_integers | rearranges},
      {"Reshaping", create<layers::Reshaping>, 0, {{"X"}}, not_in_onnx | keeps_integers | rearranges},
      {"Upsampling", create<layers::Upsampling>, 0, {{"X"}}, not_in_onnx},
      {"ReduceL1",
       create<layers::Reduction>,
       0,
       {{"data"}, {"axes", Slot::setting, AttributeRule::integers}},
       keeps_integers},
      {"ReduceL2",
       create<layers::Reduction>,
       1,
       {{"data"}, {"axes", Slot::setting, AttributeRule::integers}},
       keeps_integers},
      {"ReduceLogSum",
       create<layers::Reduction>,
       2,
       {{"data"}, {"axes", Slot::setting, AttributeRule::integers}},
       keeps_integers},
      {"ReduceLogSumExp",
       create<layers::Reduction>,
       3,
       {{"data"}, {"axes", Slot::setting, AttributeRule::integers}},
       keeps_integers},
      {"ReduceMax",
       create<layers::Reduction>,
       4,
       {{"data"}, {"axes", Slot::setting, AttributeRule::integers}},
       keeps_integers},
      {"ReduceMean",
       create<layers::Reduction>,
       5,
       {{"data"}, {"axes", Slot::setting, AttributeRule::integers}},
       keeps_integers},
      {"ReduceMin",
       create<layers::Reduction>,
       6,
       {{"data"}, {"axes", Slot::setting, AttributeRule::integers}},
       keeps_integers},
      {"ReduceProd",
       create<layers::Reduction>,
       7,
       {{"data"}, {"axes", Slot::setting, AttributeRule::integers}},
       keeps_integers},
      {"ReduceSum",
       create<layers::Reduction>,
       8,
       {{"data"}, {"axes", Slot::setting, AttributeRule::integers}},
       keeps_integers},
      {"ReduceSumSquare",
       create<layers::Reduction>,
       9,
       {{"data"}, {"axes", Slot::setting, AttributeRule::integers}},
       keeps_integers},
      {"CumProd", create<layers::Cumulative>, 0, {{"x"}, {"axis", Slot::setting}}, keeps_integers},
      {"CumSum", create<layers::Cumulative>, 1, {{"x"}, {"axis", Slot::setting}}, keeps_integers},
      {"LpNormalization", create<layers::LpNormalization>, 0, {{"input"}}, 0},
      {"MeanVarianceNormalization", create<layers::MeanVarianceNormalization>, 0, {{"X"}}, 0},
      {"LogSoftmax", create<layers::Softmax>, 0, {{"input"}}, 0},
      {"Softmax", create<layers::Softmax>, 1, {{"input"}}, 0},
      {"NegativeLogLikelihoodLoss",
       create<layers::ClassLoss>,
       0,
       {{"scores"}, {"labels", Slot::setting}, {"weights"}},
       0},
      {"SoftmaxCrossEntropyLoss",
       create<layers::ClassLoss>,
       1,
       {{"scores"}, {"labels", Slot::setting}, {"weights"}},
       0},
      {"DFT",
       create<layers::DFT>,
       0,
       {{"input"},
        {"dft_length", Slot::setting, AttributeRule::integers},
        {"axis", Slot::setting, AttributeRule::integers}},
       0},
      {"STFT",
       create<layers::STFT>,
       0,
       {{"signal"},
        {"frame_step", Slot::setting, AttributeRule::integers},
        {"window"},
        {"frame_length", Slot::setting, AttributeRule::integers}},
       0},
      {"BlackmanWindow",
       create<layers::CosineWindow>,
       0,
       {{"size", Slot::setting}},
       keeps_integers | passes_no_gradient},
      {"HammingWindow",
       create<layers::CosineWindow>,
       1,
       {{"size", Slot::setting}},
       keeps_integers | passes_no_gradient},
      {"HannWindow", create<layers::CosineWindow>, 2, {{"size", Slot::setting}}, keeps_integers | passes_no_gradient},
      {"RandomNormal", create<layers::Random>, 0, {{"input"}, {"batch", Slot::setting}}, passes_no_gradient},
      {"RandomNormalLike", create<layers::Random>, 1, {{"input"}, {"batch", Slot::setting}}, passes_no_gradient},
      {"RandomUniform", create<layers::Random>, 2, {{"input"}, {"batch", Slot::setting}}, passes_no_gradient},
      {"RandomUniformLike", create<layers::Random>, 3, {{"input"}, {"batch", Slot::setting}}, passes_no_gradient},
      {"Bernoulli", create<layers::Bernoulli>, 0, {{"input"}, {"batch", Slot::setting}}, passes_no_gradient},
      {"Attention",
       create<layers::ScaledAttention>,
       0,
       {{"Q"}, {"K"}, {"V"}, {"attn_mask"}, {"past_key"}, {"past_value"}, {"nonpad_kv_seqlen", Slot::setting}},
       0},
      {"RotaryEmbedding",
       create<layers::RotaryEmbedding>,
       0,
       {{"X"}, {"cos_cache"}, {"sin_cache"}, {"position_ids", Slot::setting}},
       0},
      {"GroupNormalization",
       create<layers::GroupNormalization>,
       0,
       {{"X"}, {"scale", Slot::weight}, {"bias", Slot::weight}},
       takes_one_batch},
      {"InstanceNormalization",
       create<layers::InstanceNormalization>,
       0,
       {{"input"}, {"scale", Slot::weight}, {"B", Slot::weight}},
       takes_one_batch},
      {"LayerNormalization",
       create<layers::LayerNormalization>,
       0,
       {{"X"}, {"Scale", Slot::weight}, {"B", Slot::weight}},
       takes_one_batch},
      {"RMSNormalization", create<layers::RMSNormalization>, 0, {{"X"}, {"scale", Slot::weight}}, takes_one_batch},
      {"LRN", create<layers::LRN>, 0, {{"X"}}, 0},
      {"BatchNormalization",
       create<layers::BatchNormalization>,
       0,
       {{"X"},
        {"scale", Slot::weight},
        {"B", Slot::weight},
        {"input_mean", Slot::statistic},
        {"input_var", Slot::statistic}},
       learns_from_batch | takes_one_batch},
      {"Dropout",
       create<layers::Dropout>,
       0,
       {{"data"}, {"ratio", Slot::setting, AttributeRule::real}, {"training_mode", Slot::setting}},
       moves | elementwise | takes_one_batch},
      {"DropBlock", create<layers::DropBlock>, 0, {{"X"}}, not_in_onnx},
      {"GaussianNoise", create<layers::GaussianNoise>, 0, {{"X"}}, not_in_onnx},
      {"Destandardize",
       create<layers::Destandardize>,
       0,
       {{"X"}, {"mean", Slot::statistic}, {"deviation", Slot::statistic}, {"fitted", Slot::statistic}},
       not_in_onnx | takes_one_batch},
      {"Standardize",
       create<layers::Standardize>,
       0,
       {{"X"}, {"mean", Slot::statistic}, {"deviation", Slot::statistic}, {"fitted", Slot::statistic}},
       not_in_onnx | takes_one_batch},
      {"DequantizeLinear", create<layers::DequantizeLinear>, 0, {{"x"}}, 0},
      {"QuantizeLinear", create<layers::QuantizeLinear>, 0, {{"x"}}, 0},
      {"GRU",
       create<layers::Recurrence>,
       0,
       {{"X"},
        {"W", Slot::weight},
        {"R", Slot::weight},
        {"B", Slot::weight},
        {"sequence_lens", Slot::setting},
        {"initial_h"}},
       0},
      {"LSTM",
       create<layers::Recurrence>,
       1,
       {{"X"},
        {"W", Slot::weight},
        {"R", Slot::weight},
        {"B", Slot::weight},
        {"sequence_lens", Slot::setting},
        {"initial_h"},
        {"initial_c"},
        {"P", Slot::weight}},
       0},
      {"RNN",
       create<layers::Recurrence>,
       2,
       {{"X"},
        {"W", Slot::weight},
        {"R", Slot::weight},
        {"B", Slot::weight},
        {"sequence_lens", Slot::setting},
        {"initial_h"}},
       0},
      {"Recurrent",
       create<layers::Recurrent>,
       0,
       {{"X"}, {"initial_state"}, {"W", Slot::weight}, {"R", Slot::weight}, {"B", Slot::weight}},
       not_in_onnx | needs_features_last},
      {"Embedding", create<layers::Embedding>, 0, {{"ids"}, {"W", Slot::weight}}, not_in_onnx | takes_any_type},
      {"MultiHeadAttention",
       create<layers::MultiHeadAttention>,
       0,
       {{"query"},
        {"key"},
        {"value"},
        {"Wq", Slot::weight},
        {"Bq", Slot::weight},
        {"Wk", Slot::weight},
        {"Bk", Slot::weight},
        {"Wv", Slot::weight},
        {"Bv", Slot::weight},
        {"Wo", Slot::weight},
        {"Bo", Slot::weight}},
       not_in_onnx | needs_features_last},
      {"Expression",
       create<layers::Expression>,
       0,
       {{"x1"},
        {"x2"},
        {"x3"},
        {"x4"},
        {"x5"},
        {"x6"},
        {"x7"},
        {"x8"},
        {"x9"},
        {"x10"},
        {"x11"},
        {"x12"},
        {"x13"},
        {"x14"},
        {"x15"},
        {"x16"},
        {"p1", Slot::weight},
        {"p2", Slot::weight},
        {"p3", Slot::weight},
        {"p4", Slot::weight},
        {"p5", Slot::weight},
        {"p6", Slot::weight},
        {"p7", Slot::weight},
        {"p8", Slot::weight}},
       not_in_onnx},
      {"Derivative", create<layers::Derivative>, 0, {{"Y"}, {"X"}}, not_in_onnx},
      {"Gradient", create<layers::Gradient>, 0, {{"Y"}, {"X"}}, not_in_onnx},
      {"GraphGather", create<layers::GraphGather>, 0, {{"X"}, {"links", Slot::setting}}, not_in_onnx},
      {"GraphScatter", create<layers::GraphScatter>, 0, {{"X"}, {"links", Slot::setting}}, not_in_onnx},
      {"KipfConv",
       create<layers::KipfConv>,
       0,
       {{"X"}, {"edge_list", Slot::setting}, {"E"}, {"W", Slot::weight}, {"B", Slot::weight}},
       not_in_onnx},
      {"DuvenaudConv",
       create<layers::DuvenaudConv>,
       0,
       {{"X"}, {"edge_list", Slot::setting}, {"E"}, {"W", Slot::weight}, {"B", Slot::weight}},
       not_in_onnx},
      {"GraphKernel",
       create<layers::GraphNetwork>,
       0,
       {{"X"},
        {"edge_list", Slot::setting},
        {"E"},
        {"W", Slot::weight},
        {"B", Slot::weight},
        {"W1", Slot::weight},
        {"B1", Slot::weight},
        {"W2", Slot::weight},
        {"B2", Slot::weight}},
       not_in_onnx},
      {"MessagePassing",
       create<layers::GraphNetwork>,
       1,
       {{"X"},
        {"edge_list", Slot::setting},
        {"E"},
        {"W", Slot::weight},
        {"B", Slot::weight},
        {"W1", Slot::weight},
        {"B1", Slot::weight},
        {"W2", Slot::weight},
        {"B2", Slot::weight}},
       not_in_onnx},
      {"Fourier",
       create<layers::Fourier>,
       0,
       {{"X"}, {"W", Slot::weight}, {"B", Slot::weight}, {"R", Slot::weight}},
       not_in_onnx},
      {"DeepONet", create<layers::DeepONet>, 0, {{"branch"}, {"trunk"}, {"B", Slot::weight}}, not_in_onnx},
      {"MeanField",
       create<layers::MeanField>,
       0,
       {{"X"}, {"W", Slot::weight}, {"B", Slot::weight}, {"coupling", Slot::weight}},
       not_in_onnx},
      {"CosineFilter",
       create<layers::CosineFilter>,
       0,
       {{"X"}, {"W", Slot::weight}, {"B", Slot::weight}, {"filter", Slot::weight}},
       not_in_onnx},
      {"Laplace",
       create<layers::Laplace>,
       0,
       {{"X"}, {"W", Slot::weight}, {"B", Slot::weight}, {"residues", Slot::weight}, {"shifts", Slot::weight}},
       not_in_onnx},
      {"OrthogonalAttention",
       create<layers::OrthogonalAttention>,
       0,
       {{"X"},
        {"W", Slot::weight},
        {"B", Slot::weight},
        {"basis", Slot::weight},
        {"Wq", Slot::weight},
        {"Wk", Slot::weight},
        {"Wv", Slot::weight}},
       not_in_onnx},
      {"Script",
       create<layers::Script>,
       0,
       {{"X", Slot::setting}},
       not_in_onnx | takes_any_type | variadic | learns_from_batch},
      {"IfStart", create<layers::Branch>, 0, {{"condition", Slot::setting}}, not_in_onnx | variadic | marks_control},
      {"IfElse", create<layers::Branch>, 1, {{"condition", Slot::setting}}, not_in_onnx | variadic | marks_control},
      {"IfEnd", create<layers::Branch>, 2, {{"condition", Slot::setting}}, not_in_onnx | variadic | marks_control},
      {"LoopStart",
       create<layers::LoopStart>,
       0,
       {{"steps", Slot::setting}, {"condition", Slot::setting}},
       not_in_onnx | variadic | marks_control},
      {"LoopEnd", create<layers::LoopEnd>, 0, {{"condition", Slot::setting}}, not_in_onnx | variadic | marks_control},
  };
}

}  // namespace neurtran
