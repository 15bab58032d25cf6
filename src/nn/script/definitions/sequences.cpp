// ATen's recurrent layers and attention.
#include "nn/script/operators.hpp"

constinit const std::string_view neurtran::script::sequence_definitions = R"python(
def rnn_tanh_cell(input, hx, w_ih, w_hh, b_ih=None, b_hh=None): return tanh(linear(input, w_ih, b_ih) + linear(hx, w_hh, b_hh))
def rnn_relu_cell(input, hx, w_ih, w_hh, b_ih=None, b_hh=None): return relu(linear(input, w_ih, b_ih) + linear(hx, w_hh, b_hh))
def lstm_cell(input, hx, w_ih, w_hh, b_ih=None, b_hh=None):
  admitted, kept, candidate, shown = chunk(linear(input, w_ih, b_ih) + linear(hx[0], w_hh, b_hh), 4, -1)
  cell = sigmoid(kept) * hx[1] + sigmoid(admitted) * tanh(candidate)
  return (sigmoid(shown) * tanh(cell), cell)
def gru_cell(input, hx, w_ih, w_hh, b_ih=None, b_hh=None):
  x, h = chunk(linear(input, w_ih, b_ih), 3, -1), chunk(linear(hx, w_hh, b_hh), 3, -1)
  candidate = tanh(x[2] + sigmoid(x[0] + h[0]) * h[2])
  return candidate + sigmoid(x[1] + h[1]) * (hx - candidate)

# `arrays` has a list of weights for each direction. This joins one of them, with its gates in ONNX's order.
def our_gates(arrays, place, order):
  return stack([cat([chunk(one[place], len(order))[gate] for gate in order]) for one in arrays])
# An LSTM with a projection, step by step. It gives what ONNX's operator does.
def our_projected(x, arrays, states):
  outputs, hiddens, cells = [], [], []
  for direction in range(len(arrays)):
    own = arrays[direction]
    h, c = [select(one, 0, direction) for one in states]
    steps = []
    for entry in unbind(flip(x, [0]) if direction == 1 else x):
      h, c = lstm_cell(entry, [h, c], own[0], own[1], own[2] if len(own) > 3 else None, own[3] if len(own) > 3 else None)
      h = linear(h, own[-1])
      insert(steps, 0 if direction == 1 else len(steps), h)
    append(outputs, stack(steps))
    append(hiddens, h)
    append(cells, c)
  return [stack(outputs, 1), stack(hiddens), stack(cells)]
def our_recurrence(name, order, options, x, states, params, has_biases, num_layers, p, train, bidirectional, batch_first):
  if not isinstance(has_biases, bool): our_refuse("it takes no packed sequence")
  directions = 2 if bidirectional else 1
  count = len(params) // (num_layers * directions)
  options["direction"] = "bidirectional" if bidirectional else "forward"
  x = transpose(x, 0, 1) if batch_first else x
  lasts = []
  for layer in range(num_layers):
    arrays = [slice(params, i * count, (i + 1) * count) for i in range(layer * directions, (layer + 1) * directions)]
    firsts = [narrow(one, 0, layer * directions, directions) for one in states]
    x = dropout(x, p, train) if layer > 0 else x
    if count % 2 == 1:
      results = our_projected(x, arrays, firsts)
    else:
      biases = cat([our_gates(arrays, 2, order), our_gates(arrays, 3, order)], 1) if has_biases else None
      results = our_results(name, [x, our_gates(arrays, 0, order), our_gates(arrays, 1, order), biases, None] + firsts, options)
    x = flatten(transpose(results[0], 1, 2), 2)
    append(lasts, slice(results, 1))
  return [transpose(x, 0, 1) if batch_first else x] + [cat([one[part] for one in lasts]) for part in range(len(states))]
def lstm(input, hx, params, has_biases, num_layers, dropout, train, bidirectional, batch_first):
  return our_recurrence("LSTM", [0, 3, 1, 2], {}, input, hx, params, has_biases, num_layers, dropout, train, bidirectional, batch_first)
def gru(input, hx, params, has_biases, num_layers, dropout, train, bidirectional, batch_first):
  options = {"linear_before_reset": True}
  return our_recurrence("GRU", [1, 0, 2], options, input, [hx], params, has_biases, num_layers, dropout, train, bidirectional, batch_first)
def rnn_tanh(input, hx, params, has_biases, num_layers, dropout, train, bidirectional, batch_first):
  return our_recurrence("RNN", [0], {}, input, [hx], params, has_biases, num_layers, dropout, train, bidirectional, batch_first)
def rnn_relu(input, hx, params, has_biases, num_layers, dropout, train, bidirectional, batch_first):
  options = {"activations": "Relu"}
  return our_recurrence("RNN", [0], options, input, [hx], params, has_biases, num_layers, dropout, train, bidirectional, batch_first)

# A query that may see no key gives zeros.
def scaled_dot_product_attention(query, key, value, attn_mask=None, dropout_p=0.0, is_causal=False, scale=None, enable_gqa=False):
  if enable_gqa: key, value = [repeat_interleave(one, size(query, -3) // size(one, -3), -3) for one in [key, value]]
  query = query * our_or(scale, 1 / sqrt(size(query, -1)))
  mask = attn_mask
  if mask is not None:
    mask = where(mask, new_zeros(query, []), -inf) if our_category(mask) == 0 else mask
    sees_any = any(mask != -inf, -1, True)
    mask = where(sees_any, mask, 0.0)
  if dropout_p > 0 and our_is_on(True):
    scores = query @ mT(key) if mask is None else query @ mT(key) + mask
    scores = where(tril(ones([size(query, -2), size(key, -2)], 11)), scores, -inf) if is_causal else scores
    y = dropout(softmax(scores, -1), dropout_p, True) @ value
  else:
    batch = our_common_shape([slice(size(one), 0, -2) for one in [query, key, value]])
    q, k, v = [expand(one, batch + slice(size(one), -2)) for one in [query, key, value]]
    y = our_attention(q, k, v, mask, is_causal)
  return y if mask is None else where(sees_any, y, 0.0)
def _scaled_dot_product_flash_attention_for_cpu(query, key, value, dropout_p=0.0, is_causal=False, attn_mask=None, scale=None):
  return (scaled_dot_product_attention(query, key, value, attn_mask, dropout_p, is_causal, scale), None)
# A mask of the type 1 marks the keys of each sample. Whatever is not 0 in a mask is hidden.
def _native_multi_head_attention(query, key, value, embed_dim, num_head, qkv_weight, qkv_bias, proj_weight, proj_bias,
                                 mask=None, need_weights=True, average_attn_weights=True, mask_type=None):
  given, weights, biases = [query, key, value], chunk(qkv_weight, 3), chunk(qkv_bias, 3)
  q, k, v = [transpose(unflatten(linear(given[i], weights[i], biases[i]), -1, [num_head, -1]), 1, 2) for i in range(3)]
  scores = q @ mT(k) * (1 / sqrt(embed_dim // num_head))
  if mask is not None:
    scores = scores + where(unsqueeze(unsqueeze(mask, 1), 1) if mask_type == 1 else mask, -inf, new_zeros(q, []))
  shares = softmax(scores, -1)
  y = linear(flatten(transpose(shares @ v, 1, 2), 2), proj_weight, proj_bias)
  return (y, mean(shares, 1) if average_attn_weights else shares)
def _transformer_encoder_layer_fwd(src, embed_dim, num_heads, qkv_weight, qkv_bias, proj_weight, proj_bias, use_gelu, norm_first,
                                   eps, norm_weight_1, norm_bias_1, norm_weight_2, norm_bias_2, ffn_weight_1, ffn_bias_1,
                                   ffn_weight_2, ffn_bias_2, mask=None, mask_type=None):
  x = layer_norm(src, [embed_dim], norm_weight_1, norm_bias_1, eps) if norm_first else src
  x = src + _native_multi_head_attention(x, x, x, embed_dim, num_heads, qkv_weight, qkv_bias, proj_weight, proj_bias, mask, False, True, mask_type)[0]
  x = x if norm_first else layer_norm(x, [embed_dim], norm_weight_1, norm_bias_1, eps)
  inner = linear(layer_norm(x, [embed_dim], norm_weight_2, norm_bias_2, eps) if norm_first else x, ffn_weight_1, ffn_bias_1)
  x = x + linear(gelu(inner) if use_gelu else relu(inner), ffn_weight_2, ffn_bias_2)
  return x if norm_first else layer_norm(x, [embed_dim], norm_weight_2, norm_bias_2, eps)
)python";
