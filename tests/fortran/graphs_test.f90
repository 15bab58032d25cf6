!> Graphs of layers, and the layers for sequences.
program graphs_test
  use, intrinsic :: iso_fortran_env, only: int32, real64
  use checks, only: check, check_error, wiggles
  use neurtran, only: add_layer, adam, concatenate_layer, dense, embedding, flatten, group_norm, gru, input, instance_norm, &
    last_state, layer_graph, layer_node, layer_norm, lstm, multi_head_attention, multiply_layer, network, neurtran_array, &
    neurtran_set_verbosity, rnn
  implicit none(type, external)
  character(300) :: errmsg
  integer :: stat

  call neurtran_set_verbosity(0)
  call merges_follow_fortran_axes()
  call shared_layers_give_the_same_results()
  call mistakes_are_reported_by_init()
  call steps_with_a_state_give_the_whole_sequence()
  call ids_count_from_one()
  call options_reach_the_layers()

contains

  subroutine merges_follow_fortran_axes()
    type(layer_graph) :: g
    type(layer_node) :: field, gains, scaled
    type(network) :: net
    real(real64), target :: x(5, 4, 3, 2), gain(3, 2), by_channel(5, 4, 6, 2), by_row(5, 8, 3, 2)
    real(real64) :: expected(5, 4, 3, 2)

    field = g%add(input([5, 4, 3], name="x"))
    gains = g%add(input([3], name="gain"))
    scaled = g%add(multiply_layer(), [gains, field])
    call g%output(g%add(concatenate_layer(name="channels"), [field, scaled]))
    scaled = g%add(add_layer(), [scaled, field, field])
    call g%output(g%add(concatenate_layer(axis=2), [field, scaled]), "rows")
    call net%init(g, dtype=real64)
    x = reshape(wiggles(size(x)), shape(x))
    gain = reshape(wiggles(size(gain)), shape(gain))
    call net%predict([neurtran_array("x", x), neurtran_array("gain", gain)], &
                     [neurtran_array("channels", by_channel), neurtran_array("rows", by_row)])
    expected = x*spread(spread(gain, 1, 4), 1, 5)
    call check(all(abs(by_channel(:, :, :3, :) - x) + abs(by_channel(:, :, 4:, :) - expected) < 1e-14), "channels")
    call check(all(abs(by_row(:, 5:, :, :) - expected - 2*x) < 1e-14), "the second axis")
  end subroutine merges_follow_fortran_axes

  subroutine shared_layers_give_the_same_results()
    type(layer_graph) :: g, copy
    type(layer_node) :: first, stretch, residual, deep
    type(network) :: net, once
    real(real64) :: x(4, 3), y(4, 3), change(4, 3)
    integer :: i

    first = g%add(input([4]))
    stretch = g%add([dense(6, activation="tanh"), dense(4)], first)
    residual = g%add(add_layer(), [first, stretch])
    copy = g
    deep = residual
    do i = 2, 12
      deep = copy%again(residual, deep, from=first)
    end do
    call copy%output(copy%again(stretch, deep))
    call net%init(copy, seed=1, dtype=real64)
    call once%init([input([4]), dense(6, activation="tanh"), dense(4)], seed=1, dtype=real64)
    call check(net%parameter_count() == once%parameter_count(), "shared weights count once")
    x = reshape(wiggles(size(x)), shape(x))
    call net%predict(x, y)
    do i = 1, 13
      call once%predict(x, change)
      x = x + change
    end do
    call check(all(abs(y - change) < 1e-10), "a block applied again")
  end subroutine shared_layers_give_the_same_results

  subroutine mistakes_are_reported_by_init()
    type(layer_graph) :: g, other
    type(layer_node) :: x, foreign
    type(network) :: net

    call net%init(g, stat=stat, errmsg=errmsg)
    call check_error(stat, 1, errmsg, "the graph has no output")
    x = g%add(input([3]))
    call g%output(x)
    x = g%add(input([3], name="unused"))
    call net%init(g, stat=stat, errmsg=errmsg)
    call check_error(stat, 1, errmsg, "the input 'unused' leads to no output")
    foreign = other%add(input([3]))
    call g%output(g%add(dense(2), foreign))
    call net%init(g, stat=stat, errmsg=errmsg)
    call check_error(stat, 1, errmsg, "layer 4: a node belongs to another graph")
    call other%output(other%add(concatenate_layer(axis=0), [foreign, foreign]))
    call net%init(other, stat=stat, errmsg=errmsg)
    call check_error(stat, 1, errmsg, "axis must be at least 1")
  end subroutine mistakes_are_reported_by_init

  subroutine steps_with_a_state_give_the_whole_sequence()
    type(network) :: net
    real(real64), target :: x(4, 7, 5), whole(2, 7, 5), y(2, 5), memory(6, 5), last(6, 5)
    integer :: t

    call net%init([input([4, -1], name="x"), lstm(3, state="memory"), dense(2, name="y")], seed=2, dtype=real64)
    call check(all(net%input_shape(name="memory") == [6]), "the shape of the state")
    x = reshape(wiggles(size(x)), shape(x))
    memory = 0
    do t = 1, 7
      call net%predict([neurtran_array("x", x(:, t:t, :)), neurtran_array("memory", memory)], &
                       [neurtran_array("y", whole(:, t, :)), neurtran_array("next_memory", memory)])
    end do
    last = 0
    call net%predict([neurtran_array("x", x), neurtran_array("memory", last)], &
                     [neurtran_array("y", y), neurtran_array("next_memory", last)])
    call check(all(abs(y - whole(:, 7, :)) < 1e-14) .and. all(abs(last - memory) < 1e-14), "a carried state")
    call check(all(abs(memory) > 0), "the state has moved")
  end subroutine steps_with_a_state_give_the_whole_sequence

  subroutine ids_count_from_one()
    type(network) :: net, loaded
    integer(int32), target :: ids(3)
    real(real64), target :: y(3, 3)
    real(real64), parameter :: picked(3, 3) = reshape([0, 0, 1, 1, 0, 0, 0, 1, 0], [3, 3])
    real(real64) :: samples(1, 3), targets(3, 1, 3), column(9)

    ids = int([3, 1, 2], int32)
    call net%init([input([3], name="ids"), embedding(3, 3, init="identity", name="y")])
    call net%predict([neurtran_array("ids", ids)], [neurtran_array("y", y)])
    call check(all(abs(y - picked) <= 0), "integer ids")
    call net%save("embedding.onnx")
    call loaded%load("embedding.onnx")
    y = 0
    call loaded%predict(real(ids), y)
    call check(all(abs(y - picked) <= 0), "real ids, and an exported network")
    call net%predict(real(ids - 1), y, stat=stat, errmsg=errmsg)
    call check_error(stat, 1, errmsg, "whole ids from 1 to 3, but sample 1 has the id 0")
    call net%init([input([3]), embedding(3, 3, init="identity"), flatten()])
    call net%predict(real(ids), column)
    call check(all(column == [picked]), "ids in one column, which gives a column")

    call net%init([input([1]), embedding(3, 3)], dtype=real64)
    call net%compile("mse", adam(0.1))
    samples(1, :) = ids
    call net%fit(samples, reshape(picked, [3, 1, 3]), epochs=200)
    call net%predict(samples, targets)
    call check(all(abs(targets(:, 1, :) - picked) < 0.01), "training takes the same ids")
  end subroutine ids_count_from_one

  subroutine options_reach_the_layers()
    type(layer_graph) :: g
    type(network) :: net
    real(real64) :: x(6, 5, 4), y(6, 5, 4), changed(6, 5, 4)

    call net%init([input([4, 7]), rnn(3, "relu", return_sequences=.true., bidirectional=.true., use_bias=.false.)])
    call check(all(net%output_shape() == [6, 7]), "both directions")
    call check(net%parameter_count() == 2*3*(4 + 3), "no biases")
    call g%output(g%add([input([4, 7]), gru(5, return_sequences=.true., recurrent_init="identity"), last_state()]))
    call net%init(g)
    call check(all(net%output_shape() == [5]), "the last state")

    x = reshape(wiggles(size(x)), shape(x))
    call net%init([input([6, 5]), multi_head_attention(2, causal=.true.)], dtype=real64)
    call net%predict(x, y)
    x(:, 4, :) = 1
    call net%predict(x, changed)
    call check(all(abs(changed(:, :3, :) - y(:, :3, :)) <= 0) .and. all(abs(changed(:, 5, :) - y(:, 5, :)) > 0), "causal")

    x = reshape(wiggles(size(x)), shape(x))
    call net%init([input([6, 5]), layer_norm(epsilon=0)], dtype=real64)
    call net%predict(x, y)
    call check(all(abs(sum(y, 1)) + abs(sum(y**2, 1) - 6) < 1e-12), "a layer norm works along the first axis")
    call net%init([input([6, 5], layout="nhwc"), instance_norm(affine=.false.)], dtype=real64)
    call net%predict(x, y)
    call check(all(abs(sum(y, 2)) < 1e-12), "an instance norm works within a channel")
    call net%init([input([6, 5], layout="nhwc"), group_norm(3), layer_norm(axis_count=2)])
    call check(net%parameter_count() == 2*6 + 2*30, "scales and biases")
  end subroutine options_reach_the_layers

end program graphs_test
