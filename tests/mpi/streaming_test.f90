!> Ranks that each stream a stretch of one file, or none of it, train as one process does on the whole.
program streaming_test
  use, intrinsic :: iso_fortran_env, only: real64
  use checks, only: check
  use mpi_f08, only: mpi_comm_rank, mpi_comm_size, mpi_comm_world, mpi_finalize, mpi_init
  use neurtran, only: dense, input, network, neurtran_dataset, neurtran_set_verbosity, sgd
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

end program streaming_test
