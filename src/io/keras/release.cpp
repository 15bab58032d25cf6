#include "io/keras/release.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/attributes.hpp"
#include "io/files.hpp"

namespace neurtran::io::keras {
namespace {

constexpr std::int64_t release_number(std::int64_t major, std::int64_t minor, std::int64_t patch = 0) {
  return (major * 1000 + minor) * 1000 + patch;
}

/// Classes and functions that Keras 2.0 lacks. Before they were built in, authors wrote their own under these names.
struct Newcomers {
  std::int64_t since;
  std::string_view names;
  bool needs_tensorflow = false;  ///< The standalone Keras 2 never had them.
};

constexpr auto newcomers = std::to_array<Newcomers>({
    {release_number(2, 0, 5), "selu"},
    {release_number(2, 0, 6), "Conv3DTranspose DepthwiseConv2D"},
    {release_number(2, 0, 7), "Subtract Minimum"},
    {release_number(2, 1, 3), "Softmax SeparableConv1D"},
    {release_number(2, 1, 6), "ReLU"},
    {release_number(2, 2, 3), "exponential"},
    {release_number(2, 2, 4), "Attention AdditiveAttention LayerNormalization Normalization softmax_v2 log_softmax_v2",
     true},
    {release_number(2, 3), "EinsumDense Rescaling swish", true},
    {release_number(2, 4), "MultiHeadAttention Conv1DTranspose L1 L2 gelu"},
    {release_number(2, 6), "leaky_relu log_softmax relu6 silu"},
    {release_number(2, 7), "DepthwiseConv1D"},
    {release_number(2, 9), "UnitNormalization"},
    {release_number(2, 11), "GroupNormalization"},
    {release_number(2, 12), "Identity"},
    {release_number(2, 13), "mish"},
    {release_number(3, 0), "GroupedQueryAttention"},
    {release_number(3, 0, 2), "hard_silu hard_swish"},
    {release_number(3, 7), "celu hard_shrink hard_tanh log_sigmoid soft_shrink squareplus tanh_shrink"},
    {release_number(3, 9), "RMSNormalization"},
    {release_number(3, 10), "sparse_sigmoid"},
    {release_number(3, 13),
     "AdaptiveAveragePooling1D AdaptiveAveragePooling2D AdaptiveAveragePooling3D AdaptiveMaxPooling1D "
     "AdaptiveMaxPooling2D AdaptiveMaxPooling3D"},
    {release_number(4, 0), "DepthwiseConv3D SeparableConv3D"},
});

/// The settings that are honoured, or that change no number. Those that are left out, such as `stateful`, are refused.
struct KnownSettings {
  std::string_view kinds;
  std::string_view keys;
};

constexpr std::string_view common_settings =
    "name trainable dtype autocast dynamic seed batch_input_shape batch_shape batch_size input_shape input_dim";

constexpr auto known_settings = std::to_array<KnownSettings>({
    {"InputLayer", "optional"},
    {"Dense", "units activation use_bias lora_rank lora_alpha"},
    {"Embedding", "output_dim input_length mask_zero lora_rank lora_alpha"},
    {"ConvND ConvNDTranspose DepthwiseConvND SeparableConvND",
     "rank filters kernel_size strides padding data_format dilation_rate groups activation use_bias"},
    {"ConvND", "lora_rank lora_alpha"},
    {"ConvNDTranspose", "output_padding"},
    {"DepthwiseConvND SeparableConvND", "depth_multiplier"},
    {"MaxPoolingND AveragePoolingND", "pool_size strides padding data_format"},
    {"GlobalMaxPoolingND GlobalAveragePoolingND", "keepdims data_format"},
    {"AdaptiveMaxPoolingND AdaptiveAveragePoolingND", "output_size data_format"},
    {"BatchNormalization LayerNormalization GroupNormalization", "axis epsilon center scale"},
    {"BatchNormalization", "momentum synchronized renorm_clipping renorm_momentum virtual_batch_size"},
    {"GroupNormalization", "groups"},
    {"RMSNormalization", "axis epsilon"},
    {"UnitNormalization Softmax Concatenate UnitNorm", "axis"},
    {"Normalization", "axis invert mean variance"},
    {"Rescaling", "scale offset"},
    {"Masking", "mask_value"},
    {"SimpleRNN LSTM GRU RNN",
     "return_sequences return_state go_backwards unroll use_cudnn zero_output_for_mask input_length"},
    {"SimpleRNN LSTM GRU SimpleRNNCell LSTMCell GRUCell",
     "units activation use_bias dropout recurrent_dropout implementation"},
    {"LSTM LSTMCell", "recurrent_activation unit_forget_bias"},
    {"GRU GRUCell", "recurrent_activation reset_after"},
    {"RNN", "cell"},
    {"StackedRNNCells", "cells"},
    {"MultiHeadAttention GroupedQueryAttention", "dropout use_bias use_gate sliding_window flash_attention"},
    {"MultiHeadAttention",
     "num_heads key_dim value_dim output_shape attention_axes query_shape key_shape value_shape "
     "softmax_robust_masking"},
    {"GroupedQueryAttention", "head_dim num_query_heads num_key_value_heads"},
    {"Attention AdditiveAttention", "use_scale score_mode dropout causal"},
    {"EinsumDense", "equation output_shape activation bias_axes lora_rank lora_alpha"},
    {"Bidirectional", "layer backward_layer merge_mode"},
    {"TimeDistributed", "layer"},
    {"Dot", "axes normalize"},
    {"Flatten", "data_format"},
    {"Reshape", "target_shape"},
    {"Permute", "dims"},
    {"RepeatVector", "n"},
    {"ZeroPaddingND", "padding data_format"},
    {"CroppingND", "cropping data_format"},
    {"UpSamplingND", "size interpolation data_format"},
    {"Activation", "activation"},
    {"ReLU", "max_value negative_slope threshold"},
    {"LeakyReLU", "alpha negative_slope"},
    {"ELU", "alpha"},
    {"PReLU", "shared_axes"},
    {"ThresholdedReLU", "theta"},
    {"Softmax", "robust_masking"},
    {"Dropout SpatialDropoutND AlphaDropout", "rate noise_shape"},
    {"SpatialDropoutND", "data_format"},
    {"GaussianDropout", "rate"},
    {"GaussianNoise", "stddev"},
    {"ActivityRegularization L1L2 L1", "l1"},
    {"ActivityRegularization L1L2 L2", "l2"},
    {"MaxNorm MinMaxNorm", "max_value axis"},
    {"MinMaxNorm", "min_value rate"},
});

}  // namespace

bool is_listed_in(std::string_view words, std::string_view word, char separator) {
  for (std::size_t start = 0; start < words.size();) {
    const std::size_t end = std::min(words.find(separator, start), words.size());
    if (words.substr(start, end - start) == word) return true;
    start = end + 1;
  }
  return false;
}

Release::Release(std::string_view version, std::string_view backend) : backend_(backend) {
  std::array<std::uint8_t, 3> parts{0, 255, 255};
  const char* next = version.data();
  const char* const end = next + version.size();
  for (std::uint8_t& part : parts) {
    next = std::from_chars(next, end, part).ptr;
    if (next == end || *next++ != '.') break;
    is_known_exactly_ = true;
  }
  if (parts[0] != 2 && parts[0] != 3)
    unsupported("it must come from Keras 2 or 3, but comes from version ", Quoted{version});
  number_ = release_number(parts[0], parts[1], parts[2]);
  is_standalone_ = !is_at_least(2, 4) && !version.ends_with("-tf");
}

bool Release::is_at_least(int major, int minor, int patch) const {
  return number_ >= release_number(major, minor, patch);
}

bool Release::is_built_in(const Json& serialized, std::string_view name) const {
  // Keras writes a null module for the author's script. It registers those of its own objects that are not public.
  if (serialized.contains("module")) {
    const std::string_view module = serialized["module"].text_or("");
    if (!is_listed_in("keras tf_keras tensorflow", module.substr(0, module.find('.'))) ||
        serialized["registered_name"].text_or(name) != name)
      return false;
    if (serialized["class_name"].text_or("") == "function") return true;
  } else if (!serialized["registered_name"].is_null()) {
    return false;
  }
  return std::ranges::none_of(newcomers, [&](const Newcomers& row) {
    return (number_ < row.since || (row.needs_tensorflow && is_standalone_)) && is_listed_in(row.names, name);
  });
}

std::string unknown_setting(std::string_view kind, const Json& config) {
  for (const Json& setting : config.is_object() ? config.members() : std::vector<Json>()) {
    const std::string& key = setting.key();
    const auto has_it = [&](const KnownSettings& row) {
      return is_listed_in(row.kinds, kind) && is_listed_in(row.keys, key);
    };
    if (setting.is_null() || (setting.is_flag() && !setting.flag_or(false)) || key.ends_with("_initializer") ||
        key.ends_with("_regularizer") || key.ends_with("_constraint") || is_listed_in(common_settings, key) ||
        std::ranges::any_of(known_settings, has_it))
      continue;
    return setting.is_flag() ? key + "=True" : Text::of("the setting ", Quoted{key}).str();
  }
  return "";
}

}  // namespace neurtran::io::keras
