// Generated from src/nn/layers/layers.toml by ./run generate. Do not edit.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "nn/layers/typed_layer.hpp"

namespace neurtran::layers {

struct Windowed {
  std::optional<IntegerList> kernel_shape;
  std::optional<IntegerList> strides;
  std::optional<IntegerList> dilations;
  std::optional<IntegerList> pads;
  std::optional<IntegerList> pads_after;
  std::optional<std::string_view> auto_pad;
  std::optional<std::string_view> padding;
  std::optional<std::string_view> edges;
  bool ceil_mode = false;
};

struct Input final : TypedLayer {
  std::optional<std::int64_t> element_type;
  std::optional<IntegerList> shape;
  std::optional<IntegerList> whole_shape;
  std::optional<std::string_view> axis_names;
  std::optional<std::int64_t> sample_axis;
  bool any_shape = false;
  std::optional<std::int64_t> id_count;
  enum class GraphPart : std::uint8_t { samples, nodes, edges, edge_list, node_graphs };
  GraphPart graph_part{};
  void describe(OptionVisitor& each) override;
};

struct Output final : TypedLayer {
  std::optional<std::int64_t> element_type;
  std::optional<std::int64_t> channels;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct Result final : TypedLayer {
  std::int64_t index{};
  std::optional<std::string_view> of;
  void describe(OptionVisitor& each) override;
};

struct Constant final : TypedLayer {
  std::optional<std::int64_t> element_type;
  bool trainable = false;
  bool statistic = false;
  std::optional<std::string_view> unsettled;
  std::optional<IntegerList> shape;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct Identity final : TypedLayer {
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct ConstantOfShape final : TypedLayer {
  Value build(LayerContext& context) const override;
};

struct Expand final : TypedLayer {
  Value build(LayerContext& context) const override;
};

struct Flatten final : TypedLayer {
  std::int64_t axis = 1;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct Arange final : TypedLayer {
  Value build(LayerContext& context) const override;
};

struct Reshape final : TypedLayer {
  bool allowzero = false;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct ShapeOf final : TypedLayer {
  std::int64_t start = 0;
  std::optional<std::int64_t> end;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct SizeOf final : TypedLayer {
  Value build(LayerContext& context) const override;
};

struct Squeeze final : TypedLayer {
  bool drops_lone_sample = false;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct Unsqueeze final : TypedLayer {
  Value build(LayerContext& context) const override;
};

struct Transpose final : TypedLayer {
  std::optional<IntegerList> perm;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct Unary final : TypedLayer {
  enum class Operator : std::uint8_t { abs, neg, not_, sign };
  static constexpr std::array names{"Abs", "Neg", "Not", "Sign"};
  Operator op{};
  Value build(LayerContext& context) const override;
};

struct RealFunction final : TypedLayer {
  enum class Operator : std::uint8_t {
    acos,
    acosh,
    asin,
    asinh,
    atan,
    atanh,
    ceil,
    cos,
    cosh,
    erf,
    exp,
    floor,
    log,
    reciprocal,
    round,
    sin,
    sinh,
    sqrt,
    tan
  };
  static constexpr std::array names{"Acos",  "Acosh", "Asin", "Asinh", "Atan",  "Atanh", "Ceil",
                                    "Cos",   "Cosh",  "Erf",  "Exp",   "Floor", "Log",   "Reciprocal",
                                    "Round", "Sin",   "Sinh", "Sqrt",  "Tan"};
  Operator op{};
  Value build(LayerContext& context) const override;
};

struct Add final : TypedLayer {
  std::optional<std::int64_t> axis;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct Binary final : TypedLayer {
  enum class Operator : std::uint8_t { and_, div, or_, sub, xor_ };
  static constexpr std::array names{"And", "Div", "Or", "Sub", "Xor"};
  Operator op{};
  std::optional<std::int64_t> axis;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct Comparison final : TypedLayer {
  enum class Operator : std::uint8_t { equal, greater, greater_or_equal, less, less_or_equal };
  static constexpr std::array names{"Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"};
  Operator op{};
  std::optional<std::int64_t> axis;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct Mul final : TypedLayer {
  std::optional<std::int64_t> axis;
  bool per_sample = false;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct Mod final : TypedLayer {
  bool fmod = false;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct Pow final : TypedLayer {
  std::optional<std::int64_t> axis;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct Variadic final : TypedLayer {
  enum class Operator : std::uint8_t { max, mean, min, sum };
  static constexpr std::array names{"Max", "Mean", "Min", "Sum"};
  Operator op{};
  bool per_sample = false;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct Clip final : TypedLayer {
  Value build(LayerContext& context) const override;
};

struct Shrink final : TypedLayer {
  double bias = 0;
  double lambd = 0.5;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct Where final : TypedLayer {
  Value build(LayerContext& context) const override;
};

struct IsNaN final : TypedLayer {
  Value build(LayerContext& context) const override;
};

struct IsInf final : TypedLayer {
  bool detect_positive = true;
  bool detect_negative = true;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct Cast final : TypedLayer {
  std::int64_t to{};
  bool through_float32 = false;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct CastLike final : TypedLayer {
  bool through_float32 = false;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct Activation final : TypedLayer {
  enum class Operator : std::uint8_t {
    celu,
    elu,
    gelu,
    hard_sigmoid,
    hard_swish,
    leaky_relu,
    mish,
    relu,
    selu,
    sigmoid,
    softplus,
    softsign,
    swish,
    tanh,
    thresholded_relu
  };
  static constexpr std::array names{"Celu",      "Elu",      "Gelu",  "HardSigmoid", "HardSwish",
                                    "LeakyRelu", "Mish",     "Relu",  "Selu",        "Sigmoid",
                                    "Softplus",  "Softsign", "Swish", "Tanh",        "ThresholdedRelu"};
  Operator op{};
  std::optional<double> alpha;
  enum class Approximate : std::uint8_t { none, tanh };
  Approximate approximate{};
  std::optional<double> beta;
  std::optional<double> gamma;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct PRelu final : TypedLayer {
  std::optional<std::int64_t> axis;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct Concat final : TypedLayer {
  std::optional<std::int64_t> axis;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct CenterCropPad final : TypedLayer {
  std::optional<std::vector<std::int64_t>> axes;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct DepthToSpace final : TypedLayer {
  std::int64_t blocksize{};
  enum class Mode : std::uint8_t { dcr, crd };
  Mode mode{};
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct SpaceToDepth final : TypedLayer {
  std::int64_t blocksize{};
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct Gather final : TypedLayer {
  std::int64_t axis = 0;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct Pad final : TypedLayer {
  enum class Mode : std::uint8_t { constant, edge, wrap, reflect };
  Mode mode{};
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct Slice final : TypedLayer {
  Value build(LayerContext& context) const override;
};

struct Split final : TypedLayer {
  std::int64_t axis = 0;
  std::optional<std::int64_t> num_outputs;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct Tile final : TypedLayer {
  Value build(LayerContext& context) const override;
};

struct Trilu final : TypedLayer {
  bool upper = true;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct EyeLike final : TypedLayer {
  std::optional<std::int64_t> dtype;
  std::int64_t k = 0;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct GatherElements final : TypedLayer {
  std::int64_t axis = 0;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct GatherND final : TypedLayer {
  std::int64_t batch_dims = 0;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct ScatterElements final : TypedLayer {
  enum class Reduction : std::uint8_t { none, add, mul, max, min };
  Reduction reduction{};
  std::int64_t axis = 0;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct ScatterND final : TypedLayer {
  enum class Reduction : std::uint8_t { none, add, mul, max, min };
  Reduction reduction{};
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct TensorScatter final : TypedLayer {
  std::int64_t axis = -2;
  enum class Mode : std::uint8_t { linear, circular };
  Mode mode{};
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct ReverseSequence final : TypedLayer {
  std::int64_t batch_axis = 1;
  std::int64_t time_axis = 0;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct Col2Im final : TypedLayer {
  std::optional<IntegerList> dilations;
  std::optional<IntegerList> pads;
  std::optional<IntegerList> strides;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct OneHot final : TypedLayer {
  std::int64_t axis = -1;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct NonZero final : TypedLayer {
  Value build(LayerContext& context) const override;
};

struct Compress final : TypedLayer {
  std::optional<std::int64_t> axis;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct Unique final : TypedLayer {
  std::optional<std::int64_t> axis;
  bool sorted = true;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct SequenceAt final : TypedLayer {
  std::int64_t split_axis = 0;
  bool keepdims = true;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct SequenceLength final : TypedLayer {
  std::int64_t split_axis = 0;
  bool keepdims = true;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct ConcatFromSequence final : TypedLayer {
  std::int64_t split_axis = 0;
  bool keepdims = true;
  std::int64_t axis{};
  bool new_axis = false;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct TopK final : TypedLayer {
  std::int64_t axis = -1;
  bool largest = true;
  bool sorted = true;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct ArgExtreme final : TypedLayer {
  enum class Operator : std::uint8_t { arg_max, arg_min };
  static constexpr std::array names{"ArgMax", "ArgMin"};
  Operator op{};
  std::int64_t axis = 0;
  bool keepdims = true;
  bool select_last_index = false;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct Hardmax final : TypedLayer {
  std::int64_t axis = -1;
  bool through_last_axis = false;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct Det final : TypedLayer {
  Value build(LayerContext& context) const override;
};

struct Einsum final : TypedLayer {
  std::string_view equation;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct Gemm final : TypedLayer {
  std::optional<std::int64_t> out_features;
  std::optional<double> alpha;
  std::optional<double> beta;
  std::optional<bool> trans_a;
  bool trans_b = false;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct MatMul final : TypedLayer {
  std::optional<std::int64_t> out_features;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct Conv final : TypedLayer, Windowed {
  std::optional<std::int64_t> out_channels;
  std::int64_t group = 1;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct ConvTranspose final : TypedLayer, Windowed {
  std::optional<std::int64_t> out_channels;
  std::int64_t group = 1;
  std::optional<IntegerList> output_padding;
  std::optional<IntegerList> output_shape;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct Pooling final : TypedLayer, Windowed {
  enum class Operator : std::uint8_t {
    average_pool,
    lp_pool,
    max_pool,
    rms_pool,
    sum_pool,
    global_average_pool,
    global_lp_pool,
    global_max_pool,
    global_rms_pool,
    global_sum_pool
  };
  static constexpr std::array names{
      "AveragePool",       "LpPool",       "MaxPool",       "RmsPool",       "SumPool",
      "GlobalAveragePool", "GlobalLpPool", "GlobalMaxPool", "GlobalRmsPool", "GlobalSumPool"};
  Operator op{};
  std::optional<IntegerList> output_shape;
  bool count_include_pad = false;
  double p = 2;
  bool storage_order = false;
  std::optional<double> x_scale;
  std::optional<std::int64_t> x_zero_point;
  std::optional<double> y_scale;
  std::optional<std::int64_t> y_zero_point;
  std::optional<std::string_view> initializers;
  bool refuse_disputed = false;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct MaxUnpool final : TypedLayer, Windowed {
  std::optional<std::string_view> pooling;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct GridSample final : TypedLayer {
  bool align_corners = false;
  enum class Mode : std::uint8_t { linear, nearest, cubic };
  Mode mode{};
  enum class PaddingMode : std::uint8_t { zeros, border, reflection };
  PaddingMode padding_mode{};
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct AffineGrid final : TypedLayer {
  bool align_corners = false;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct Resize final : TypedLayer {
  std::optional<std::vector<std::int64_t>> axes;
  enum class Mode : std::uint8_t { nearest, linear, cubic };
  Mode mode{};
  enum class CoordinateTransformationMode : std::uint8_t {
    half_pixel,
    half_pixel_symmetric,
    pytorch_half_pixel,
    align_corners,
    asymmetric,
    tf_half_pixel_for_nn
  };
  CoordinateTransformationMode coordinate_transformation_mode{};
  enum class NearestMode : std::uint8_t { round_prefer_floor, round_prefer_ceil, floor, ceil, opset_10 };
  NearestMode nearest_mode{};
  double cubic_coeff_a = -0.75;
  bool exclude_outside = false;
  std::optional<double> extrapolation_value;
  bool exact_scales = false;
  bool antialias = false;
  enum class KeepAspectRatioPolicy : std::uint8_t { stretch, not_larger, not_smaller };
  KeepAspectRatioPolicy keep_aspect_ratio_policy{};
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct LocallyConnected final : TypedLayer, Windowed {
  std::optional<std::int64_t> out_channels;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct FieldPadding final : TypedLayer, Windowed {
  double fill = 0;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct Permutation final : TypedLayer {
  IntegerList order;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct Reshaping final : TypedLayer {
  IntegerList shape;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct Upsampling final : TypedLayer {
  IntegerList factors;
  enum class Mode : std::uint8_t { nearest, linear };
  Mode mode{};
  bool align_corners = false;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct Reduction final : TypedLayer {
  enum class Operator : std::uint8_t {
    reduce_l1,
    reduce_l2,
    reduce_log_sum,
    reduce_log_sum_exp,
    reduce_max,
    reduce_mean,
    reduce_min,
    reduce_prod,
    reduce_sum,
    reduce_sum_square
  };
  static constexpr std::array names{"ReduceL1",   "ReduceL2",  "ReduceLogSum", "ReduceLogSumExp", "ReduceMax",
                                    "ReduceMean", "ReduceMin", "ReduceProd",   "ReduceSum",       "ReduceSumSquare"};
  Operator op{};
  bool keepdims = true;
  bool noop_with_empty_axes = false;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct Cumulative final : TypedLayer {
  enum class Operator : std::uint8_t { cum_prod, cum_sum };
  static constexpr std::array names{"CumProd", "CumSum"};
  Operator op{};
  bool exclusive = false;
  bool reverse = false;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct LpNormalization final : TypedLayer {
  std::int64_t axis = -1;
  std::int64_t p = 2;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct MeanVarianceNormalization final : TypedLayer {
  std::optional<std::vector<std::int64_t>> axes;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct Softmax final : TypedLayer {
  enum class Operator : std::uint8_t { log_softmax, softmax };
  static constexpr std::array names{"LogSoftmax", "Softmax"};
  Operator op{};
  std::optional<std::int64_t> axis;
  bool through_last_axis = false;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct ClassLoss final : TypedLayer {
  enum class Operator : std::uint8_t { negative_log_likelihood_loss, softmax_cross_entropy_loss };
  static constexpr std::array names{"NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"};
  Operator op{};
  std::optional<std::int64_t> ignore_index;
  enum class Reduction : std::uint8_t { mean, sum, none };
  Reduction reduction{};
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct DFT final : TypedLayer {
  bool inverse = false;
  bool onesided = false;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct STFT final : TypedLayer {
  bool onesided = true;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct CosineWindow final : TypedLayer {
  enum class Operator : std::uint8_t { blackman_window, hamming_window, hann_window };
  static constexpr std::array names{"BlackmanWindow", "HammingWindow", "HannWindow"};
  Operator op{};
  std::int64_t output_datatype = 1;
  bool periodic = true;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct Random final : TypedLayer {
  enum class Operator : std::uint8_t { random_normal, random_normal_like, random_uniform, random_uniform_like };
  static constexpr std::array names{"RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"};
  Operator op{};
  std::optional<std::int64_t> dtype;
  std::optional<double> seed;
  std::optional<IntegerList> shape;
  double mean = 0;
  double scale = 1;
  double low = 0;
  double high = 1;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct Bernoulli final : TypedLayer {
  std::optional<std::int64_t> dtype;
  std::optional<double> seed;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct ScaledAttention final : TypedLayer {
  bool is_causal = false;
  std::optional<std::int64_t> q_num_heads;
  std::optional<std::int64_t> kv_num_heads;
  std::int64_t qk_matmul_output_mode = 0;
  std::optional<double> scale;
  double softcap = 0;
  std::optional<std::int64_t> softmax_precision;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct RotaryEmbedding final : TypedLayer {
  bool interleaved = false;
  std::optional<std::int64_t> num_heads;
  std::int64_t rotary_embedding_dim = 0;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct GroupNormalization final : TypedLayer {
  double epsilon = 1e-05F;
  bool affine = true;
  std::optional<std::int64_t> stash_type;
  std::int64_t num_groups{};
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct InstanceNormalization final : TypedLayer {
  double epsilon = 1e-05F;
  bool affine = true;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct LayerNormalization final : TypedLayer {
  double epsilon = 1e-05F;
  bool affine = true;
  std::optional<std::int64_t> stash_type;
  std::int64_t axis = -1;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct RMSNormalization final : TypedLayer {
  double epsilon = 1e-05F;
  std::optional<std::int64_t> stash_type;
  std::int64_t axis = -1;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct LRN final : TypedLayer {
  double alpha = 0.0001F;
  double beta = 0.75;
  double bias = 1;
  std::int64_t size{};
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct BatchNormalization final : TypedLayer {
  double epsilon = 1e-05F;
  double momentum = 0.9;
  bool training_mode = false;
  bool biased_variance = false;
  std::optional<bool> fixed_statistics;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct Dropout final : TypedLayer {
  double rate = 0;
  std::optional<std::int64_t> seed;
  bool per_channel = false;
  std::optional<std::vector<std::int64_t>> shared_axes;
  enum class Form : std::uint8_t { plain, gaussian, alpha };
  Form form{};
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct DropBlock final : TypedLayer {
  double rate = 0;
  std::int64_t block_size{};
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct GaussianNoise final : TypedLayer {
  double deviation = 0;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct Destandardize final : TypedLayer {
  bool per_element = true;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct Standardize final : TypedLayer {
  bool per_element = false;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct DequantizeLinear final : TypedLayer {
  double scale{};
  std::int64_t zero_point = 0;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct QuantizeLinear final : TypedLayer {
  double scale{};
  std::int64_t zero_point = 0;
  enum class Dtype : std::uint8_t { uint8, int8 };
  Dtype dtype{};
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct Recurrence final : TypedLayer {
  enum class Operator : std::uint8_t { gru, lstm, rnn };
  static constexpr std::array names{"GRU", "LSTM", "RNN"};
  Operator op{};
  std::optional<std::int64_t> hidden_size;
  std::optional<std::string_view> recurrent_init;
  bool linear_before_reset = false;
  bool input_forget = false;
  enum class Direction : std::uint8_t { forward, reverse, bidirectional };
  Direction direction{};
  std::optional<std::string_view> activations;
  std::optional<std::vector<double>> alphas;
  std::optional<std::vector<double>> betas;
  std::optional<double> clip;
  bool batch_first = false;
  std::optional<std::vector<double>> gate_dropout;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct Recurrent final : TypedLayer {
  std::optional<std::int64_t> hidden_size;
  std::optional<std::string_view> recurrent_init;
  enum class Cell : std::uint8_t { rnn_tanh, rnn_relu, lstm, gru };
  Cell cell{};
  bool bidirectional = false;
  bool return_sequences = false;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct Embedding final : TypedLayer {
  std::optional<std::int64_t> out_features;
  std::optional<std::int64_t> id_count;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct MultiHeadAttention final : TypedLayer {
  std::int64_t num_heads{};
  bool causal = false;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct Expression final : TypedLayer {
  std::string_view formula;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct Derivative final : TypedLayer {
  std::int64_t channel = -1;
  std::int64_t axis = 1;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct Gradient final : TypedLayer {
  Value build(LayerContext& context) const override;
};

struct GraphGather final : TypedLayer {
  enum class End : std::uint8_t { from, to };
  End end{};
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct GraphScatter final : TypedLayer {
  enum class Aggregate : std::uint8_t { sum, mean, max };
  Aggregate aggregate{};
  enum class End : std::uint8_t { to, from };
  End end{};
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct KipfConv final : TypedLayer {
  std::optional<std::int64_t> out_features;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct DuvenaudConv final : TypedLayer {
  std::optional<std::int64_t> out_features;
  std::int64_t max_degree{};
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct GraphNetwork final : TypedLayer {
  enum class Operator : std::uint8_t { graph_kernel, message_passing };
  static constexpr std::array names{"GraphKernel", "MessagePassing"};
  Operator op{};
  std::optional<std::int64_t> out_features;
  std::optional<std::int64_t> hidden_size;
  enum class Aggregate : std::uint8_t { sum, mean, max };
  Aggregate aggregate{};
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct Fourier final : TypedLayer {
  std::optional<std::int64_t> out_features;
  IntegerList modes;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct DeepONet final : TypedLayer {
  std::optional<std::int64_t> out_features;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct MeanField final : TypedLayer {
  std::optional<std::int64_t> out_features;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct CosineFilter final : TypedLayer {
  std::optional<std::int64_t> out_features;
  std::int64_t modes{};
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct Laplace final : TypedLayer {
  std::optional<std::int64_t> out_features;
  std::int64_t modes{};
  bool learn_poles = true;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct OrthogonalAttention final : TypedLayer {
  std::optional<std::int64_t> out_features;
  std::int64_t modes{};
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct Script final : TypedLayer {
  std::string_view source;
  void describe(OptionVisitor& each) override;
  Value build(LayerContext& context) const override;
};

struct Branch final : TypedLayer {
  enum class Operator : std::uint8_t { if_start, if_else, if_end };
  static constexpr std::array names{"IfStart", "IfElse", "IfEnd"};
  Operator op{};
};

struct LoopStart final : TypedLayer {
  std::optional<std::vector<std::int64_t>> axes;
  std::optional<std::vector<std::int64_t>> directions;
  std::int64_t sequences = 0;
  void describe(OptionVisitor& each) override;
};

struct LoopEnd final : TypedLayer {
  std::optional<std::vector<std::int64_t>> axes;
  std::optional<std::vector<std::int64_t>> directions;
  void describe(OptionVisitor& each) override;
};

}  // namespace neurtran::layers
