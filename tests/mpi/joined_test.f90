!> Ranks with uneven shares, and with none, train as one process does on the joined data. This uses `mpi_f08`.
program joined_test
  use, intrinsic :: iso_fortran_env, only: real64
  use checks, only: check, squares, wiggles
  use mpi_f08, only: mpi_allreduce, mpi_barrier, mpi_comm, mpi_comm_free, mpi_comm_rank, mpi_comm_size, mpi_comm_split, &
    mpi_comm_world, mpi_double_precision, mpi_finalize, mpi_init, mpi_max
  use neurtran, only: adam, batch_norm, conv2d, dense, drop_block, dropout, flatten, input, lbfgs, network, neurtran_array, &
    neurtran_progress, neurtran_set_verbosity, rate_schedule, sgd, standardize
  use neurtran_mpi, only: neurtran_distribute
  implicit none(type, external)

  integer, parameter :: samples = 23, classes = 3
  real(real64), target :: x(5, 4, 2, samples), y(classes, samples), weights(samples)
  logical, target :: mask(classes, samples)
  integer, target :: labels(samples)
  integer, save :: me  ! So that the callback needs no frame of its host.
  integer :: ranks

  call mpi_init()
  call mpi_comm_rank(mpi_comm_world, me)
  call mpi_comm_size(mpi_comm_world, ranks)
  call neurtran_set_verbosity(1)
  x = reshape(wiggles(size(x)), shape(x))
  y = x(1:3, 1, 1, :)*x(3:5, 2, 2, :)
  weights = 1.5_real64 + x(1, 4, 2, :)
  mask = x(1:3, 3, 1, :) > -0.5_real64
  labels = maxloc(y, dim=1)

  if (ranks == 2) then
    call compare([0, 5, 23])
    call compare([0, 0, 23])
    call compare([0, 23, 23])
  else
    call compare([0, 1, 9, 9, 23])
    call compare([0, 0, 20, 23, 23])
  end if
  call a_checkpoint_restarts_on_other_ranks()
  call mpi_finalize()

contains

  !> Rank r holds the samples after `ends(r)`, up to `ends(r + 1)`.
  subroutine compare(ends)
    integer, intent(in) :: ends(0:)

    call steps_match(ends(me) + 1, ends(me + 1))
    call fits_match(ends(me) + 1, ends(me + 1))
    call other_ways_to_train_match(ends(me) + 1, ends(me + 1))
  end subroutine compare

  !> No bias comes just before a batch norm: its gradient is all rounding, which Adam would magnify.
  subroutine build(net, seed)
    type(network), intent(inout) :: net
    integer, intent(in) :: seed

    call net%init([input([5, 4, 2]), standardize(), conv2d(3, 2, activation="tanh"), batch_norm(), drop_block(0.2, 2), &
                   flatten(), dropout(0.3), dense(6, activation="tanh"), batch_norm(), dense(classes)], dtype=real64, seed=seed)
  end subroutine build

  subroutine check_same(net, alone, what)
    type(network), intent(in) :: net, alone
    character(*), intent(in) :: what
    real(real64), dimension(classes, samples) :: found, expected, largest

    call net%predict(x, found)
    call alone%predict(x, expected)
    call check(all(abs(found - expected) < 1e-10_real64), what//" matches one process")
    call mpi_allreduce(found, largest, size(found), mpi_double_precision, mpi_max, mpi_comm_world)
    call check(all(found == largest), what//" gives every rank the same bits")
  end subroutine check_same

  subroutine steps_match(first, last)
    integer, intent(in) :: first, last
    type(network) :: net, alone
    real(real64) :: loss, expected
    integer :: step

    call build(alone, 1)
    call alone%compile("mse", sgd(0.05, momentum=0.9), l2=1e-3, clip_norm=0.5)
    call alone%train_step(x, y)
    if (me == 0) then
      net = alone
    else
      call build(net, 2)
    end if
    call neurtran_distribute(net, mpi_comm_world)
    do step = 1, 3
      call alone%train_step(x, y, expected, weights=neurtran_array(weights), mask=neurtran_array(mask))
      call net%train_step(x(:, :, :, first:last), y(:, first:last), loss, weights=neurtran_array(weights(first:last)), &
                          mask=neurtran_array(mask(:, first:last)))
      call check(abs(loss - expected) < 1e-12_real64, "the loss is that of the joined batch")
    end do
    call check_same(net, alone, "train_step")

    call alone%adapt(2*x)
    call net%adapt(2*x(:, :, :, first:last))
    call alone%compute_gradients(x, y)
    call net%compute_gradients(x(:, :, :, first:last), y(:, first:last))
    call alone%apply_gradients()
    call net%apply_gradients()
    call check_same(net, alone, "adapt, and a step in halves,")

    call neurtran_distribute(net)
    if (me == 1) call net%train_step(x, y)
    call check(net%steps() == merge(6, 5, me == 1), "a rank can go on alone")
  end subroutine steps_match

  subroutine fits_match(first, last)
    integer, intent(in) :: first, last
    type(network) :: net, alone
    real(real64) :: scores(2), expected(2)

    call build(alone, 3)
    call alone%compile("cross_entropy", adam(1e-2), metrics="accuracy")
    net = alone
    call neurtran_distribute(net, mpi_comm_world)
    call alone%fit(x, labels, epochs=2, batch_size=7, validation_split=0.2)
    call net%fit(x(:, :, :, first:last), labels(first:last), epochs=2, batch_size=7, validation_split=0.2)
    call alone%fit(x, labels, batch_size=9, shuffle=.false., validation_x=neurtran_array(x), validation_y=neurtran_array(labels))
    call net%fit(x(:, :, :, first:last), labels(first:last), batch_size=9, shuffle=.false., &
                 validation_x=neurtran_array(x(:, :, :, first:last)), validation_y=neurtran_array(labels(first:last)))
    call check_same(net, alone, "fit")
    call check(all(abs(net%history("loss") - alone%history("loss")) < 1e-10_real64), "the history of the loss")
    call check(all(abs(net%history("val_loss") - alone%history("val_loss")) < 1e-10_real64), "that of the validation")

    call alone%evaluate(x, labels, metrics="loss accuracy", scores=expected)
    call net%evaluate(x(:, :, :, first:last), labels(first:last), metrics="loss accuracy", scores=scores, batch_size=4)
    call check(all(abs(scores - expected) < 1e-10_real64), "evaluate")
  end subroutine fits_match

  subroutine other_ways_to_train_match(first, last)
    integer, intent(in) :: first, last
    type(network) :: net, alone

    call alone%init([input([5, 4, 2]), flatten(), dense(4, activation="tanh"), dense(classes)], seed=0, dtype=real64)
    call alone%compile("mse", lbfgs())
    net = alone
    call neurtran_distribute(net, mpi_comm_world)
    call alone%train_step(x, y)
    call net%train_step(x(:, :, :, first:last), y(:, first:last))
    call check_same(net, alone, "L-BFGS")

    call alone%compile(squares, sgd(0.1), accumulate=2)
    call net%compile(squares, sgd(0.1), accumulate=2)
    call alone%fit(x, -y, batch_size=4)
    call net%fit(x(:, :, :, first:last), -y(:, first:last), batch_size=4)
    call check_same(net, alone, "a loss of the host's")
  end subroutine other_ways_to_train_match

  !> All the ranks begin, all but the first go on, and then each ends on its own.
  subroutine a_checkpoint_restarts_on_other_ranks()
    type(network) :: net, alone
    type(mpi_comm) :: others
    integer :: first, last

    call build(alone, 4)
    call alone%compile("mse", adam(1e-2), schedule=rate_schedule("cosine", steps=12))
    net = alone
    call alone%fit(x, y, until_epoch=3, batch_size=6)

    first = me*samples/ranks + 1
    last = (me + 1)*samples/ranks
    call neurtran_distribute(net, mpi_comm_world)
    call net%fit(x(:, :, :, first:last), y(:, first:last), until_epoch=3, batch_size=6, checkpoint="first.h5", &
                 callback=stop_on_rank_1)
    call check(all([net%steps(), net%epochs()] == [5, 1]), "one rank's callback stops all, in mid-epoch")

    call mpi_comm_split(mpi_comm_world, min(me, 1), me, others)
    if (me > 0) then
      first = (me - 1)*samples/(ranks - 1) + 1
      last = me*samples/(ranks - 1)
      call net%load("first.h5")
      call neurtran_distribute(net, others)
      call net%fit(x(:, :, :, first:last), y(:, first:last), until_epoch=2, batch_size=6)
      call net%save("second.h5")
    end if
    call mpi_comm_free(others)
    call mpi_barrier(mpi_comm_world)

    call net%load("second.h5")
    call net%fit(x, y, until_epoch=3, batch_size=6)
    call check_same(net, alone, "a restart")
    call check(all(abs(net%history("loss") - alone%history("loss")) < 1e-10_real64), "the history goes through a restart")
  end subroutine a_checkpoint_restarts_on_other_ranks

  subroutine stop_on_rank_1(progress)
    type(neurtran_progress), intent(inout) :: progress

    progress%stop = me == 1 .and. progress%steps == 5
  end subroutine stop_on_rank_1

end program joined_test
