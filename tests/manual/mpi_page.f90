!> The fragments of the pages on MPI and on split fields.
program mpi_page
  use checks, only: check, wiggles
  use mpi_f08, only: mpi_comm, mpi_comm_rank, mpi_comm_size, mpi_comm_world, mpi_finalize, mpi_init
  use neurtran, only: adam, avgpool2d, conv2d, dense, input, network, pool_forward, pool_output_shape
  implicit none(type, external)

  type(network) :: net
  type(mpi_comm) :: comm
  real :: my_x(2, 64), my_y(1, 64)
  integer :: ranks

  call mpi_init()
  comm = mpi_comm_world
  call mpi_comm_size(comm, ranks)
  my_x = reshape(real(wiggles(size(my_x))), shape(my_x))
  my_y = my_x(:1, :)
  block
    include "mpi-1.f90"
  end block
  call net%load("model.h5")
  call check(net%steps() == 20*ranks, "a batch is 64 samples of all the ranks")
  call split_a_field()
  call mpi_finalize()

contains

  subroutine split_a_field()
    real, allocatable :: state(:, :, :), truth(:, :, :), forcing(:, :, :), sst(:, :), area(:, :), coarse(:, :)
    logical, allocatable :: sea(:, :)
    integer, allocatable :: extents(:)
    integer :: me, i1, i2, j1, j2, halo(2), multiple(2)

    call mpi_comm_rank(comm, me)
    i1 = 360*me/ranks + 1
    i2 = 360*(me + 1)/ranks
    j1 = 1
    j2 = 180
    allocate (state(360, 180, 2), truth(360, 180, 1), forcing(360, 180, 1), sst(i1:i2, 180), area(i1:i2, 180), source=2.0)
    block
      include "split_fields-1.f90"
    end block
    call check(all(forcing(i1:i2, 1, 1) == forcing(i1, 1, 1)), "a periodic axis has no ends")
    sea = sst > 0
    include "split_fields-2.f90"
    call check(all(coarse == 2), "the mean of a constant")
    call net%save("model.h5")
    include "split_fields-3.f90"
    call check(all(halo == 2) .and. all(multiple == 1), "the reach of two small convolutions")
    deallocate (state, truth, forcing, sst, area, coarse, sea, extents)
  end subroutine split_a_field

end program mpi_page
