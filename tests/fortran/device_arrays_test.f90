!> Calls on the host's own device memory give what they give for host arrays on the CPU.
program device_arrays_test
  use, intrinsic :: iso_c_binding, only: c_intptr_t
  use, intrinsic :: iso_fortran_env, only: int32, real32, real64
  use checks, only: check, check_error, wiggles
  use neurtran, only: adam, add_layer, avgpool2d, dense, device_array, embedding, input, layer_graph, layer_node, maxpool2d, &
    network, neurtran_array, neurtran_set_verbosity, pool_backward, pool_forward, unpool_backward, unpool_forward
  use own_device, only: download, is_cuda, open_own_device, own_array, own_close, stream, uploaded
  implicit none(type, external)

  integer, parameter :: invalid_argument = 1
  real(real32), target :: x(4, 6), y(3, 6)
  integer(int32), target :: labels(6)
  type(own_array) :: own_x, own_y, own_labels
  type(network) :: net, cpu
  character(64) :: device
  character(300) :: errmsg
  integer :: stat

  device = open_own_device()
  call neurtran_set_verbosity(1)
  x = reshape(real(wiggles(size(x)), real32), shape(x))
  y = 0
  labels = int([1, 3, 2, 2, 3, 1], int32)
  own_x = uploaded(x, "float32")
  own_y = uploaded(y, "float32")
  own_labels = uploaded(labels, "int32")
  call net%init([input([4]), dense(5, activation="tanh"), dense(3)], seed=1, device=device)
  call cpu%init([input([4]), dense(5, activation="tanh"), dense(3)], seed=1)

  call mistakes_are_refused()
  call inference_and_derivatives_match()
  call training_counts_labels_from_one()
  call named_inputs_count_ids_from_one()
  call pooling_counts_indices_from_one()
  call net%destroy()
  call own_close()

contains

  subroutine check_holds(own, expected, what)
    type(own_array), intent(in) :: own
    real(real32), intent(in) :: expected(:, :)
    character(*), intent(in) :: what
    real(real32) :: found(size(expected, 1), size(expected, 2))

    found = huge(found)
    call download(own, found)
    call check(all(abs(found - expected) < 1e-5), what)
  end subroutine check_holds

  subroutine mistakes_are_refused()
    call cpu%predict(own_x%array, own_y%array, stat, errmsg)
    call check_error(stat, invalid_argument, errmsg, "the device is cpu")
    call pool_forward(maxpool2d(2), own_x%array, own_y%array, stat=stat, errmsg=errmsg)
    call check_error(stat, invalid_argument, errmsg, "the device is cpu")
    call net%predict(own_x%array, device_array(own_y%memory, shape(y), "float32"), stat, errmsg)
    call check_error(stat, invalid_argument, errmsg, "one stream")
    call net%fit(own_x%array, own_y%array, validation_x=device_array(own_x%memory, shape(x), "float32"), stat=stat, errmsg=errmsg)
    call check_error(stat, invalid_argument, errmsg, "one stream")
    call net%predict(device_array(own_x%memory, shape(x), "real"), own_y%array, stat, errmsg)
    call check_error(stat, invalid_argument, errmsg, "device_array: there is no dtype 'real'")
    call net%train_step(device_array(own_x%memory, [4.0, 6.0], "float32"), own_y%array, stat=stat, errmsg=errmsg)
    call check_error(stat, invalid_argument, errmsg, "device_array: shape must hold integers")
    call net%predict(device_array(own_x%memory, shape(x), "float32", stream, stream), own_y%array, stat, errmsg)
    call check_error(stat, invalid_argument, errmsg, "give one")
  end subroutine mistakes_are_refused

  subroutine inference_and_derivatives_match()
    type(own_array) :: own_dx
    real(real32), target :: dx(4, 6), found(3, 6)

    call cpu%predict(x, y)
    call net%predict(own_x%array, own_y%array)
    call check_holds(own_y, y, "predict")
    call check(all(net%output_shape(for_inputs=[own_x%array]) == shape(y)), "output_shape")
    call net%predict(own_x%array, neurtran_array(found))
    call check(all(abs(found - y) < 1e-5), "from the device to the host")

    found = 0
    call net%predict(device_array(own_x%memory, shape(x), "float32", transfer(stream, 0_c_intptr_t)), neurtran_array(found), &
                     stat, errmsg)
    if (is_cuda()) then
      call check(stat == 0 .and. all(abs(found - y) < 1e-5), "a stream as an integer")
    else
      call check_error(stat, invalid_argument, errmsg, "x lies in CUDA memory")
    end if

    dx = x(4:1:-1, :)
    own_dx = uploaded(dx, "float32")
    call cpu%tangent(x, dx, y)
    call net%tangent(own_x%array, own_dx%array, own_y%array)
    call check_holds(own_y, y, "tangent")
    call cpu%adjoint(x, y, dx)
    call net%adjoint(own_x%array, own_y%array, own_dx%array)
    call check_holds(own_dx, dx, "adjoint")
  end subroutine inference_and_derivatives_match

  subroutine training_counts_labels_from_one()
    type(own_array) :: from_zero
    real(real64) :: losses(3), expected(3)

    call cpu%compile("cross_entropy", adam(1e-2))
    call cpu%train_step(x, labels, expected(1), outputs=neurtran_array(y))
    call cpu%fit(x, labels, epochs=3, batch_size=6, loss=expected(2))
    call cpu%evaluate(x, labels, expected(3))

    call net%compile("cross_entropy", adam(1e-2))
    from_zero = uploaded(labels - 1_int32, "int32")
    call net%train_step(own_x%array, from_zero%array, stat=stat, errmsg=errmsg)
    call check_error(stat, invalid_argument, errmsg, "label")
    call net%train_step(own_x%array, own_labels%array, losses(1), outputs=own_y%array)
    call check_holds(own_y, y, "the outputs of train_step")
    call net%fit(own_x%array, own_labels%array, epochs=3, batch_size=6, loss=losses(2))
    call net%evaluate(own_x%array, own_labels%array, losses(3))
    call check(all(abs(losses - expected) < 1e-5), "train_step, fit and evaluate")
  end subroutine training_counts_labels_from_one

  subroutine named_inputs_count_ids_from_one()
    type(layer_graph) :: g
    type(layer_node) :: ids, offsets
    type(network) :: sums
    type(own_array) :: own_ids, own_offsets, own_sums
    integer(int32), target :: which(6, 1)
    real(real32), target :: added(4, 6, 1), expected(4, 6, 1)

    ids = g%add(input([6], name="ids"))
    offsets = g%add(input([4, 6], name="offsets"))
    call g%output(g%add(add_layer(), [g%add(embedding(3, 4), ids), offsets]))
    which(:, 1) = labels
    added(:, :, 1) = x
    own_ids = uploaded(which, "int32", "ids")
    own_offsets = uploaded(added, "float32", "offsets")
    own_sums = uploaded(added, "float32")
    call sums%init(g, seed=1)
    call sums%predict([neurtran_array(which), neurtran_array(added)], [neurtran_array(expected)])
    call sums%init(g, seed=1, device=device)
    call sums%predict([own_offsets%array, own_ids%array], [own_sums%array])
    call check_holds(own_sums, expected(:, :, 1), "several inputs")
  end subroutine named_inputs_count_ids_from_one

  subroutine pooling_counts_indices_from_one()
    real(real32), parameter :: field(4, 2) = reshape(real([1, 8, 3, 2, 5, 4, 7, 6], real32), [4, 2])
    real(real32), parameter :: peaks(4, 2) = reshape(real([0, 8, 0, 0, 0, 0, 7, 0], real32), [4, 2])
    real(real32) :: pooled(2, 1)
    integer(int32) :: places(2, 1), is_wet(4, 2)
    type(own_array) :: own_field, own_pooled, own_places, own_back, own_mask

    pooled = 0
    places = 0
    is_wet = int(reshape([1, 1, 0, 0, 0, 0, 0, 0], [4, 2]), int32)
    own_field = uploaded(field, "float32")
    own_back = uploaded(field, "float32")
    own_pooled = uploaded(pooled, "float32")
    own_places = uploaded(places, "int32")
    own_mask = uploaded(is_wet, "int32")
    call pool_forward(maxpool2d(2), own_field%array, own_pooled%array, own_places%array, device=device)
    call download(own_places, places)
    call check(all(places(:, 1) == [2, 7]), "the places of the maxima")
    call pool_backward(maxpool2d(2), own_pooled%array, own_back%array, own_places%array, device=device)
    call check_holds(own_back, peaks, "the backward pass")

    call pool_forward(avgpool2d(2), own_field%array, own_pooled%array, mask=own_mask%array, fill=-1, device=device)
    pooled(:, 1) = real([4.5, -1.0], real32)
    call check_holds(own_pooled, pooled, "a masked average")
    call unpool_forward(maxpool2d(2), own_pooled%array, own_back%array, own_places%array, device=device)
    call check_holds(own_back, reshape(real([0.0, 4.5, 0.0, 0.0, 0.0, 0.0, -1.0, 0.0], real32), [4, 2]), "unpooling")
    call unpool_backward(maxpool2d(2), own_field%array, own_pooled%array, own_places%array, device=device)
    call check_holds(own_pooled, reshape(real([8, 7], real32), [2, 1]), "its backward pass")
  end subroutine pooling_counts_indices_from_one

end program device_arrays_test
