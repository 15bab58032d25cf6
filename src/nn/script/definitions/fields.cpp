// ATen's convolutions, poolings, paddings, resamplings and normalisations.
#include "nn/script/operators.hpp"

constinit const std::string_view neurtran::script::field_definitions = R"python(
def our_each(numbers, rank):
  numbers = list(numbers) if isinstance(numbers, (list, tuple)) else [numbers]
  return numbers * rank if len(numbers) == 1 else numbers
# A layer on a field with `rank` spatial axes, which may lack the axis of the samples.
def our_field(name, operands, attributes, rank):
  if dim(operands[0]) != rank + 1: return our_results(name, operands, attributes)
  return [select(one, 0, 0) for one in our_results(name, [unsqueeze(operands[0], 0)] + slice(operands, 1), attributes)]

def convolution(input, weight, bias, stride, padding, dilation, transposed, output_padding, groups, *ignored):
  rank = dim(weight) - 2
  options = {"strides": our_each(stride, rank), "dilations": our_each(dilation, rank), "group": groups}
  if padding == "same":
    options["auto_pad"] = "SAME_UPPER"
  elif padding != "valid":
    options["pads"] = our_each(padding, rank) * 2
  if transposed: options["output_padding"] = our_each(output_padding, rank)
  name = "ConvTranspose" if transposed else "Conv"
  if not is_complex(weight): return our_field(name, [input, weight, bias], options, rank)[0]
  y = our_product(name, [input, weight], options)
  return y if bias is None else y + view(bias, [-1] + [1] * rank)
def conv1d(input, weight, bias=None, stride=1, padding=0, dilation=1, groups=1):
  return convolution(input, weight, bias, stride, padding, dilation, False, 0, groups)
def conv_transpose1d(input, weight, bias=None, stride=1, padding=0, output_padding=0, groups=1, dilation=1):
  return convolution(input, weight, bias, stride, padding, dilation, True, output_padding, groups)
alias _convolution = convolution
alias conv2d = conv1d
alias conv3d = conv1d
alias _convolution_mode = conv1d
alias conv_transpose2d = conv_transpose1d
alias conv_transpose3d = conv_transpose1d

def our_window(rank, kernel, stride, padding, ceil_mode):
  return {"kernel_shape": our_each(kernel, rank), "strides": our_each(kernel if stride == [] else stride, rank),
          "pads": our_each(padding, rank) * 2, "ceil_mode": ceil_mode}
# Our positions count through the batch, and PyTorch's through one channel.
def our_maxima(x, options, rank):
  y, positions = our_field("MaxPool", [x], options, rank)
  return (y, positions % prod(slice(size(x), -rank)))
def our_max_pool(rank, x, kernel, stride, padding, dilation, ceil_mode):
  options = our_window(rank, kernel, stride, padding, ceil_mode)
  options["dilations"] = our_each(dilation, rank)
  return our_maxima(x, options, rank)
def max_pool1d_with_indices(self, kernel_size, stride=[], padding=0, dilation=1, ceil_mode=False):
  return our_max_pool(1, self, kernel_size, stride, padding, dilation, ceil_mode)
def max_pool2d_with_indices(self, kernel_size, stride=[], padding=0, dilation=1, ceil_mode=False):
  return our_max_pool(2, self, kernel_size, stride, padding, dilation, ceil_mode)
def max_pool3d_with_indices(self, kernel_size, stride=[], padding=0, dilation=1, ceil_mode=False):
  return our_max_pool(3, self, kernel_size, stride, padding, dilation, ceil_mode)
def max_pool1d(self, kernel_size, stride=[], padding=0, dilation=1, ceil_mode=False):
  return our_max_pool(1, self, kernel_size, stride, padding, dilation, ceil_mode)[0]
def max_pool2d(self, kernel_size, stride=[], padding=0, dilation=1, ceil_mode=False):
  return our_max_pool(2, self, kernel_size, stride, padding, dilation, ceil_mode)[0]
def max_pool3d(self, kernel_size, stride=[], padding=0, dilation=1, ceil_mode=False):
  return our_max_pool(3, self, kernel_size, stride, padding, dilation, ceil_mode)[0]
def our_average_pool(rank, x, kernel, stride, padding, ceil_mode, counts_padding, divisor):
  options = our_window(rank, kernel, stride, padding, ceil_mode)
  if divisor is not None: return our_field("SumPool", [x], options, rank)[0] / divisor
  options["count_include_pad"] = counts_padding
  return our_field("AveragePool", [x], options, rank)[0]
def avg_pool1d(self, kernel_size, stride=[], padding=0, ceil_mode=False, count_include_pad=True):
  return our_average_pool(1, self, kernel_size, stride, padding, ceil_mode, count_include_pad, None)
def avg_pool2d(self, kernel_size, stride=[], padding=0, ceil_mode=False, count_include_pad=True, divisor_override=None):
  return our_average_pool(2, self, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override)
def avg_pool3d(self, kernel_size, stride=[], padding=0, ceil_mode=False, count_include_pad=True, divisor_override=None):
  return our_average_pool(3, self, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override)
def our_adaptive_average(rank, x, extents): return our_field("AveragePool", [x], {"output_shape": our_each(extents, rank)}, rank)[0]
def adaptive_avg_pool1d(self, output_size): return our_adaptive_average(1, self, output_size)
def adaptive_avg_pool2d(self, output_size): return our_adaptive_average(2, self, output_size)
def adaptive_avg_pool3d(self, output_size): return our_adaptive_average(3, self, output_size)
def adaptive_max_pool1d(self, output_size): return our_maxima(self, {"output_shape": our_each(output_size, 1)}, 1)
def adaptive_max_pool2d(self, output_size): return our_maxima(self, {"output_shape": our_each(output_size, 2)}, 2)
def adaptive_max_pool3d(self, output_size): return our_maxima(self, {"output_shape": our_each(output_size, 3)}, 3)
def max_unpool2d(self, indices, output_size, *ignored):
  first = dim(self) - len(output_size)
  planes = slice(size(self), 0, first)
  y = scatter(new_zeros(self, planes + [prod(output_size)]), -1, flatten(indices, first), flatten(self, first))
  return view(y, planes + output_size)
alias _adaptive_avg_pool2d = adaptive_avg_pool2d
alias _adaptive_avg_pool3d = adaptive_avg_pool3d
alias max_unpool3d = max_unpool2d

# PyTorch lists the two ends of the last axis first.
def pad(self, pad, mode="constant", value=None):
  axes = [dim(self) - 1 - i for i in range(len(pad) // 2)]
  rule = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}[mode]
  fill = our_cast(our_or(value, 0), dtype(self))
  return our_linear("Pad", [self, slice(pad, 0, None, 2) + slice(pad, 1, None, 2), fill, axes], {"mode": rule})
def constant_pad_nd(self, pad, value=0): return pad(self, pad, "constant", value)
def reflection_pad1d(self, padding): return pad(self, padding, "reflect")
def replication_pad1d(self, padding): return pad(self, padding, "replicate")
def _pad_circular(self, pad): return pad(self, pad, "circular")
alias reflection_pad2d = reflection_pad1d
alias reflection_pad3d = reflection_pad1d
alias replication_pad2d = replication_pad1d
alias replication_pad3d = replication_pad1d

# `scales` holds a list of factors, or one factor for each axis. Where there are factors, they place the cells.
def our_resize(x, extents, scales, options):
  factors = scales[0] if len(scales) > 0 and isinstance(scales[0], list) else scales
  has_factors = len(factors) > 0 and all([one is not None for one in factors])
  options["axes"] = range(2, dim(x))
  if extents is None: extents = [floor(size(x, 2 + i) * factors[i]) for i in range(len(factors))]
  if not has_factors or options["coordinate_transformation_mode"] == "align_corners":
    return our_layer("Resize", [x, None, None, list(extents)], options)
  y = our_layer("Resize", [x, None, [float(one) for one in factors]], options)
  for i in range(len(extents)): y = slice(y, 2 + i, 0, extents[i])
  return y
def our_nearest(x, extents, scales, rule):
  return our_resize(x, extents, scales, {"mode": "nearest", "nearest_mode": "floor", "coordinate_transformation_mode": rule})
def our_smooth(x, extents, align_corners, scales, mode, antialias):
  if antialias and align_corners: our_refuse("it does not take align_corners together with antialias")
  rule = "align_corners" if align_corners else "half_pixel"
  return our_resize(x, extents, scales, {"mode": mode, "coordinate_transformation_mode": rule, "antialias": antialias,
                                         "exact_scales": True, "exclude_outside": antialias, "cubic_coeff_a": -0.5 if antialias else -0.75})
def upsample_nearest1d(self, output_size, *scales): return our_nearest(self, output_size, scales, "asymmetric")
def _upsample_nearest_exact1d(self, output_size, *scales): return our_nearest(self, output_size, scales, "tf_half_pixel_for_nn")
def upsample_linear1d(self, output_size, align_corners, *scales): return our_smooth(self, output_size, align_corners, scales, "linear", False)
def upsample_bicubic2d(self, output_size, align_corners, *scales): return our_smooth(self, output_size, align_corners, scales, "cubic", False)
def _upsample_bilinear2d_aa(self, output_size, align_corners, *scales): return our_smooth(self, output_size, align_corners, scales, "linear", True)
def _upsample_bicubic2d_aa(self, output_size, align_corners, *scales): return our_smooth(self, output_size, align_corners, scales, "cubic", True)
def grid_sampler(input, grid, interpolation_mode, padding_mode, align_corners):
  return our_layer("GridSample", [input, grid], {"mode": ["linear", "nearest", "cubic"][interpolation_mode],
                   "padding_mode": ["zeros", "border", "reflection"][padding_mode], "align_corners": align_corners})
def affine_grid_generator(theta, size, align_corners): return our_layer("AffineGrid", [theta, size], {"align_corners": align_corners})
alias upsample_nearest2d = upsample_nearest1d
alias upsample_nearest3d = upsample_nearest1d
alias _upsample_nearest_exact2d = _upsample_nearest_exact1d
alias _upsample_nearest_exact3d = _upsample_nearest_exact1d
alias upsample_bilinear2d = upsample_linear1d
alias upsample_trilinear3d = upsample_linear1d
alias grid_sampler_2d = grid_sampler
alias grid_sampler_3d = grid_sampler

def pixel_shuffle(self, upscale_factor):
  r, lead = upscale_factor, slice(size(self), 0, -3)
  channels, height, width = slice(size(self), -3)
  blocks = movedim(view(self, lead + [channels // (r * r), r, r, height, width]), [-4, -3], [-3, -1])
  return reshape(blocks, lead + [channels // (r * r), height * r, width * r])
def pixel_unshuffle(self, downscale_factor):
  r, lead = downscale_factor, slice(size(self), 0, -3)
  channels, height, width = slice(size(self), -3)
  blocks = movedim(view(self, lead + [channels, height // r, r, width // r, r]), [-3, -1], [-4, -3])
  return reshape(blocks, lead + [channels * r * r, height // r, width // r])
def channel_shuffle(self, groups): return flatten(transpose(unflatten(self, 1, [groups, -1]), 1, 2), 1, 2)
def im2col(self, kernel_size, dilation, padding, stride):
  kernel, gaps, pads, steps = [our_each(one, 2) for one in [kernel_size, dilation, padding, stride]]
  y = constant_pad_nd(self, [pads[1], pads[1], pads[0], pads[0]])
  for i in range(2):
    count = (size(y, i - 2) - gaps[i] * (kernel[i] - 1) - 1) // steps[i] + 1
    places = our_fold(unsqueeze(our_iota(kernel[i]) * gaps[i], 1) + our_iota(count) * steps[i])
    y = our_linear("Gather", [y, places], {"axis": i - 2})
  return flatten(flatten(transpose(y, -3, -2), -2), -4, -2)
def col2im(self, output_size, kernel_size, dilation, padding, stride):
  options = {"dilations": our_each(dilation, 2), "pads": our_each(padding, 2) * 2, "strides": our_each(stride, 2)}
  return our_field("Col2Im", [self, our_each(output_size, 2), our_each(kernel_size, 2)], options, 1)[0]

# Normalisations.
def our_affine(x, weight, bias, shape): return [our_or(weight, new_ones(x, shape)), our_or(bias, new_zeros(x, shape))]
def batch_norm(input, weight, bias, running_mean, running_var, training, momentum, eps, cudnn_enabled=False):
  scale, shift = our_affine(input, weight, bias, [size(input, 1)])
  if running_mean is not None:
    if not our_is_on(training) or our_is_sampling() or our_is_training() and not our_follows_data(running_mean):
      return our_layer("BatchNormalization", [input, scale, shift, running_mean, running_var], {"epsilon": eps, "fixed_statistics": True})
    if our_is_training(): return our_batch_norm(input, scale, shift, running_mean, running_var, momentum, eps)
  variance, average = var_mean(input, [0] + range(2, dim(input)), False, True)
  return (input - average) * rsqrt(variance + eps) * view_as(scale, average) + view_as(shift, average)
def native_batch_norm(input, weight, bias, running_mean, running_var, training, momentum, eps):
  return (batch_norm(input, weight, bias, running_mean, running_var, training, momentum, eps), None, None)
def _native_batch_norm_legit(input, weight, bias, *rest):
  running_mean, running_var, training, momentum, eps = [None] * (5 - len(rest)) + rest
  return native_batch_norm(input, weight, bias, running_mean, running_var, training, momentum, eps)
def _native_batch_norm_legit_functional(input, weight, bias, running_mean, running_var, training, momentum, eps):
  return native_batch_norm(input, weight, bias, running_mean, running_var, training, momentum, eps) + (running_mean, running_var)
def _native_batch_norm_legit_no_training(input, weight, bias, running_mean, running_var, momentum, eps):
  return native_batch_norm(input, weight, bias, running_mean, running_var, False, momentum, eps)
def instance_norm(input, weight, bias, running_mean, running_var, use_input_stats, momentum, eps, cudnn_enabled=False):
  if running_mean is not None:
    if not our_is_on(use_input_stats): return batch_norm(input, weight, bias, running_mean, running_var, False, momentum, eps)
    our_refuse("it cannot update the running statistics of an instance normalisation; keep that module in evaluation mode")
  return our_layer("InstanceNormalization", [input] + our_affine(input, weight, bias, [size(input, 1)]), {"epsilon": eps})
def group_norm(input, num_groups, weight=None, bias=None, eps=1e-05, cudnn_enabled=True):
  operands = [input] + our_affine(input, weight, bias, [size(input, 1)])
  return our_layer("GroupNormalization", operands, {"num_groups": num_groups, "epsilon": eps})
def native_group_norm(input, weight, bias, N, C, HxW, group, eps): return (group_norm(input, group, weight, bias, eps), None, None)
def native_layer_norm(input, normalized_shape, weight, bias, eps):
  if our_is_certain(slice(size(input), -len(normalized_shape)) != normalized_shape):
    our_refuse(format("it normalises over the shape {}, but got {}", normalized_shape, size(input)))
  operands = [input] + our_affine(input, weight, bias, normalized_shape)
  return our_results("LayerNormalization", operands, {"axis": -len(normalized_shape), "epsilon": eps})
def layer_norm(input, normalized_shape, weight=None, bias=None, eps=1e-05, cudnn_enable=True):
  return native_layer_norm(input, normalized_shape, weight, bias, eps)[0]
def rms_norm(input, normalized_shape, weight=None, eps=None):
  options = {"axis": -len(normalized_shape), "epsilon": our_or(eps, our_extremes(dtype(input))[0])}
  return our_layer("RMSNormalization", [input, our_or(weight, new_ones(input, normalized_shape))], options)
)python";
