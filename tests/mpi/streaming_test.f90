!> Ranks that each stream a stretch of one file, or none of it, train as one process does on the whole.
program streaming_test
  use, intrinsic :: iso_fortran_env, only: real64
  use checks, only: check, wiggles
  use mpi_f08, only: mpi_comm_rank, mpi_comm_size, mpi_comm_world, mpi_finalize, mpi_init
  use neurtran, only: dense, destandardize, input, network, neurtran_array, neurtran_dataset, neurtran_set_verbosity, sgd, &
    standardize
  use neurtran_mpi, only: neurtran_distribute
  implicit none(type, external)

  character(*), parameter :: path = "../samples.h5"
  integer, parameter :: ends(0:4) = [0, 2, 9, 9, 13]
  type(network) :: net, alone
  integer :: me, ranks, first, length

  call mpi_init()
  call mpi_comm_rank(mpi_comm_world, me)
  call mpi_comm_size(mpi_comm_world, ranks)
  call neurtran_set_verbosity(1)
  first = ends(me) + 1
  length = ends(merge(4, me + 1, me + 1 == ranks)) - ends(me)

  call alone%init([input([4]), dense(3)], seed=0, dtype=real64)
  call alone%compile("cross_entropy", sgd(0.1))
  net = alone
  call neurtran_distribute(net, mpi_comm_world)
  call train(shuffle=.false., buffer_bytes=200)
  call train(shuffle=.true., buffer_bytes=100000)
  call train(shuffle=.true., buffer_bytes=200)
  call share_files()
  call add_adjoints()
  call mpi_finalize()

contains

  subroutine train(shuffle, buffer_bytes)
    logical, intent(in) :: shuffle
    integer, intent(in) :: buffer_bytes

    call alone%fit(neurtran_dataset(path, "fields/x"), neurtran_dataset(path, "labels"), epochs=2, batch_size=3, &
                   shuffle=shuffle, buffer_bytes=buffer_bytes)
    call net%fit(neurtran_dataset(path, "fields/x", first=first, count=length), &
                 neurtran_dataset(path, "labels", first=first, count=length), epochs=2, batch_size=3, shuffle=shuffle, &
                 buffer_bytes=buffer_bytes)
    call check(all(abs(net%history("loss") - alone%history("loss")) < 1e-12_real64), "the losses match one process")
  end subroutine train

  subroutine share_files()
    type(neurtran_array) :: state, targets
    real(real64) :: scores(3, 2), distances(2)

    state = neurtran_dataset("../day*.nc", "T ps", sample_dims="time lat lon", skip_missing=.true.)
    targets = neurtran_dataset("../day*.nc", "T", sample_dims="time lat lon")
    call alone%init([input([4]), standardize(), dense(3), destandardize()], seed=0, dtype=real64)
    call alone%compile("mse", sgd(0.1), metrics="r2")
    net = alone
    call neurtran_distribute(net, mpi_comm_world)
    call alone%fit(state, targets, epochs=2, batch_size=5)
    call net%fit(state, targets, epochs=2, batch_size=5)
    call check(net%steps() == 6, "ranks that name the same files take each of their 12 columns once")
    call check(all(abs(net%history("r2") - alone%history("r2")) < 1e-12_real64), "their scores match one process")
    call alone%evaluate(state, targets, metrics="rmse", scores=scores(:, 1), per_element=.true.)
    call net%evaluate(state, targets, metrics="rmse", scores=scores(:, 2), per_element=.true.)
    call check(all(abs(scores(:, 1) - scores(:, 2)) < 1e-12_real64), "and so do those of each level")
    call alone%extrapolation([9.0, 0.0, 1.0, 1.0], distances(1))
    call net%extrapolation([9.0, 0.0, 1.0, 1.0], distances(2))
    call check(distances(1) > 0 .and. distances(1) == distances(2), "each rank knows the ranges of all")
  end subroutine share_files

  !> The first rank has no column.
  subroutine add_adjoints()
    real(real64) :: x(4, ranks - 1), wanted(15), found(15)

    x = reshape(wiggles(size(x)), shape(x))
    call alone%init([input([4]), dense(3, activation="tanh")], seed=0, dtype=real64)
    call alone%compile("adjoint", sgd(0.1), l2=0.1, clip_norm=0.5)
    net = alone
    call neurtran_distribute(net, mpi_comm_world)
    call alone%accumulate_gradients(x, x(2:, :))
    if (me > 0) call net%accumulate_gradients(x(:, me), x(2:, me))
    call alone%apply_gradients()
    call net%apply_gradients()
    call alone%get_parameters(wanted)
    call net%get_parameters(found)
    call check(all(abs(found - wanted) < 1e-14_real64), "the adjoints are summed over the ranks")
  end subroutine add_adjoints

end program streaming_test
