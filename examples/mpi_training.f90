!> Each rank holds a band of a grid, and together they train one network on all its points.
!> Run it as `mpirun -n 4 mpi_training`. The result has the same bits on any number of ranks.
program mpi_training
  use, intrinsic :: iso_fortran_env, only: real64
  use mpi_f08, only: mpi_comm_rank, mpi_comm_size, mpi_comm_world, mpi_finalize, mpi_init
  use neurtran, only: adam, dense, input, network, rate_schedule
  use neurtran_mpi, only: neurtran_distribute
  implicit none(type, external)

  integer, parameter :: columns = 32, rows = 30, epochs = 30, batch_size = 32
  type(network) :: net
  real(real64), allocatable :: places(:, :), heights(:, :)
  real(real64) :: error
  integer :: me, ranks, first, last, i, j

  call mpi_init()
  call mpi_comm_rank(mpi_comm_world, me)
  call mpi_comm_size(mpi_comm_world, ranks)

  first = me*rows/ranks + 1
  last = (me + 1)*rows/ranks
  allocate (places(2, columns*(last - first + 1)), heights(1, columns*(last - first + 1)))
  places(1, :) = [((2*real(i, real64)/columns - 1, i=1, columns), j=first, last)]
  places(2, :) = [((2*real(j, real64)/rows - 1, i=1, columns), j=first, last)]
  heights(1, :) = sin(2*places(1, :) + places(2, :))

  call net%init([input([2]), dense(24, activation="relu"), dense(24, activation="relu"), dense(1)], dtype=real64, seed=1)
  call net%compile("mse", adam(1e-2), schedule=rate_schedule("cosine", steps=epochs*columns*rows/batch_size), metrics="rmse")
  call neurtran_distribute(net, mpi_comm_world)

  ! All the ranks make these calls. A batch has `batch_size` points of the whole grid, and the error is that over it all.
  call net%fit(places, heights, epochs=epochs, batch_size=batch_size)
  call net%evaluate(places, heights, metrics="rmse", scores=error)

  if (me == 0) print "(a, i0, a, f10.8)", "On ", ranks, " ranks the root-mean-square error is ", error
  deallocate (places, heights)
  call mpi_finalize()
  if (.not. error <= 0.05_real64) error stop "The error should be below 0.05"
end program mpi_training
