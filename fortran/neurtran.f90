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
  use neurtran_graphs, only: layer_graph
  use neurtran_hardware, only: neurtran_device, neurtran_devices, opencl_device
  use neurtran_layer_options, only: neurtran_layer
  ! allow(use-all)
  use neurtran_layers
  use neurtran_networks, only: network
  use neurtran_nodes, only: layer_node
  use neurtran_optimizers, only: neurtran_optimizer, sgd, adam, adamw, rmsprop, adagrad, lbfgs, neurtran_schedule, &
    rate_schedule
  use neurtran_pooling, only: pool_forward, pool_backward, unpool_forward, unpool_backward, pool_output_shape
  use neurtran_pooling_layers, only: onnx_pool, quantized_pool
  use neurtran_settings, only: neurtran_set_message_handler, neurtran_set_verbosity, neurtran_set_num_threads
  use neurtran_shapes, only: neurtran_shape
  implicit none(type, external)
  public
end module neurtran
