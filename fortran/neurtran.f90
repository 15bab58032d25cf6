!> Neural networks for Fortran scientific codes. This module is the public interface, with `neurtran_expressions`.
!>
!> Every procedure behind it is `recursive`, or elemental with no local variable. Otherwise a compiler may keep local
!> variables in static memory, which the host's threads would share: ifx does so by default, and gfortran for large ones.
!> None uses a structure constructor, whose value ifx keeps there even in a recursive procedure.
module neurtran
  use neurtran_arrays, only: neurtran_array, neurtran_dataset, device_array
  use neurtran_callbacks, only: neurtran_progress
  use neurtran_copy_lists, only: neurtran_copies
  use neurtran_derivatives, only: neurtran_linearization
  use neurtran_graph_layers, only: node_input, edge_input, edge_list, node_graphs, graph_gather, graph_scatter, kipf_conv, &
    duvenaud_conv, message_passing, graph_kernel
  use neurtran_graphs, only: layer_graph, add_layer, multiply_layer, concatenate_layer, expression_layer, parameter_layer
  use neurtran_hardware, only: neurtran_device, neurtran_devices, opencl_device
  use neurtran_layers, only: neurtran_layer, input, dense, flatten, activation
  use neurtran_networks, only: network
  use neurtran_nodes, only: layer_node
  use neurtran_operator_layers, only: fourier_operator, deeponet, mean_field_operator, cosine_filter, laplace_operator, &
    orthogonal_attention
  use neurtran_optimizers, only: neurtran_optimizer, sgd, adam, adamw, rmsprop, adagrad, lbfgs, neurtran_schedule, &
    rate_schedule
  use neurtran_pooling, only: pool_forward, pool_backward, unpool_forward, unpool_backward, pool_output_shape
  use neurtran_pooling_layers, only: maxpool1d, maxpool2d, maxpool3d, avgpool1d, avgpool2d, avgpool3d, window_pool, &
    adaptive_pool, global_pool, onnx_pool, quantized_pool, max_unpool
  use neurtran_sequence_layers, only: embedding, rnn, lstm, gru, last_state, multi_head_attention, layer_norm, &
    group_norm, instance_norm
  use neurtran_settings, only: neurtran_set_message_handler, neurtran_set_verbosity, neurtran_set_num_threads
  use neurtran_spatial_layers, only: conv1d, conv2d, conv3d, conv_transpose1d, conv_transpose2d, conv_transpose3d, &
    locally_connected, upsample_layer, pad_layer, reshape_layer, permute_layer
  use neurtran_training_layers, only: batch_norm, dropout, drop_block, standardize
  implicit none(type, external)
  public
end module neurtran
