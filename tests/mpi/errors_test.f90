!> An error on one rank reaches all, and they can go on afterwards. This uses the module `mpi`.
program errors_test
  use, intrinsic :: iso_fortran_env, only: int32, int64, real64
  use checks, only: check, check_error, wiggles
  use mpi, only: mpi_barrier, mpi_comm_null, mpi_comm_rank, mpi_comm_world, mpi_finalize, mpi_init
  use neurtran, only: batch_norm, dense, input, network, neurtran_array, neurtran_dataset, neurtran_set_verbosity, sgd
  use neurtran_mpi, only: neurtran_distribute
  implicit none(type, external)

  integer, parameter :: invalid_argument = 1, file_error = 3, stale_handle = 5, not_finite = 6
  integer(int64), parameter :: nan_bits = -1
  type(network), allocatable :: net
  type(neurtran_array) :: source
  real(real64), target :: x(4, 5), bad(4, 5), y(3, 5), before(3, 5)
  integer, target :: labels(5) = [1, 3, 2, 2, 1]
  character(400) :: errmsg
  integer(int32) :: me, ierror
  integer :: stat

  allocate (net)
  call neurtran_set_verbosity(1)
  call neurtran_distribute(net, mpi_comm_world, stat, errmsg)
  call check_error(stat, invalid_argument, errmsg, "MPI_Init")
  call mpi_init(ierror)
  call mpi_comm_rank(mpi_comm_world, me, ierror)
  x = reshape(wiggles(size(x)), shape(x)) + me

  if (me /= 1) call build()
  call neurtran_distribute(net, mpi_comm_world, stat, errmsg)
  call check_reached(stale_handle, "empty")
  call build()
  call neurtran_distribute(net, mpi_comm_null, stat, errmsg)
  call check_error(stat, invalid_argument, errmsg, "MPI_COMM_NULL")
  call neurtran_distribute(net, int(mpi_comm_world, int64))
  call net%predict(x, before)

  bad = x
  if (me == 1) bad(2, 3) = transfer(nan_bits, bad(2, 3))
  call net%train_step(bad, labels, stat=stat, errmsg=errmsg)
  call check_error(stat, not_finite, errmsg, "finite")
  call net%fit(bad, labels, batch_size=100, stat=stat, errmsg=errmsg)
  call check_error(stat, not_finite, errmsg, "finite")

  call net%train_step(x(:merge(3, 4, me == 1), :), labels, stat=stat, errmsg=errmsg)
  call check_reached(invalid_argument, "(3, 5)")
  call net%evaluate(x, labels(:merge(4, 5, me == 1)), stat=stat, errmsg=errmsg)
  call check_reached(invalid_argument, "samples")
  call net%fit(x, labels + merge(1, 0, me == 1), stat=stat, errmsg=errmsg)
  call check_reached(invalid_argument, "label 4")
  call net%fit(x, labels, epochs=merge(1.5, 1.0, me == 1), stat=stat, errmsg=errmsg)
  call check_reached(invalid_argument, "whole numbers")
  call net%fit(x, labels, batch_size=merge(3, 4, me == 1), stat=stat, errmsg=errmsg)
  call check_error(stat, invalid_argument, errmsg, "the ranks differ")
  if (me == 1) then
    call net%train_step(x, labels, batch_first=2, stat=stat, errmsg=errmsg)
  else
    call net%train_step(x, labels, stat=stat, errmsg=errmsg)
  end if
  call check_reached(invalid_argument, "batch_first must be a logical")
  source = neurtran_array(x)
  if (me == 1) source = neurtran_dataset("missing.nc", "x")
  call net%fit(source, neurtran_array(labels), stat=stat, errmsg=errmsg)
  call check_reached(file_error, "missing.nc")
  call net%train_step(x(:, :0), labels(:0), stat=stat, errmsg=errmsg)
  call check_error(stat, invalid_argument, errmsg, "sample")

  call net%save("no/such/folder.h5", stat, errmsg)
  call check_error(stat, file_error, errmsg, "rank 0")
  call net%predict(x, y)
  call check(all(y == before), "the network is as it was")
  call net%fit(x, labels, epochs=3, checkpoint="no/such/folder.h5", stat=stat, errmsg=errmsg)
  call check_error(stat, file_error, errmsg, "rank 0")

  call net%fit(x, labels, until_epoch=4)
  call check(net%epochs() == 4, "the ranks are still in step")

  if (me == 0) call net%destroy()
  call mpi_barrier(mpi_comm_world, ierror)
  call mpi_finalize(ierror)
  if (me /= 0) then
    call net%predict(x, y)
    call check(any(abs(y - before) > 0), "a network predicts after MPI has ended")
  end if
  deallocate (net)

contains

  subroutine build()
    call net%init([input([4]), dense(6, activation="tanh"), batch_norm(), dense(3)], seed=0, dtype=real64)
    call net%compile("cross_entropy", sgd(0.1))
  end subroutine build

  subroutine check_reached(status, phrase)
    integer, intent(in) :: status
    character(*), intent(in) :: phrase

    call check_error(stat, status, errmsg, phrase)
    call check_error(stat, status, errmsg, "rank 1")
  end subroutine check_reached

end program errors_test
