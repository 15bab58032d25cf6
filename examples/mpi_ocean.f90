!> A wind-driven ocean in a periodic channel with a coast, split over ranks. A convolutional network learns the model's
!> friction while that runs, and then takes its place. Run it as `mpirun -n 4 mpi_ocean`, or add the numbers of ranks along
!> x and y, as in `mpirun -n 6 mpi_ocean 1 6`. The checksum is the same on every decomposition.
program mpi_ocean
  use, intrinsic :: iso_fortran_env, only: int64, real64
  use mpi_f08, only: mpi_allreduce, mpi_bxor, mpi_cart_coords, mpi_cart_create, mpi_cart_shift, mpi_comm, mpi_comm_rank, &
    mpi_comm_size, mpi_comm_world, mpi_dims_create, mpi_finalize, mpi_in_place, mpi_init, mpi_integer8, mpi_real8, &
    mpi_sendrecv_replace, mpi_status_ignore
  use neurtran, only: adam, avgpool2d, conv2d, input, network, neurtran_array, pool_forward, pool_output_shape, rate_schedule
  use neurtran_mpi, only: neurtran_decompose
  implicit none(type, external)

  integer, parameter :: field(2) = [48, 32], learning_steps = 300, coupled_steps = 100
  real(real64), parameter :: dt = 0.2_real64, viscosity = 0.5_real64, coriolis = 0.1_real64
  type(mpi_comm) :: comm
  type(network) :: net
  real(real64), allocatable :: h(:, :), u(:, :), v(:, :), sea(:, :), wind(:)  ! With a halo of one cell.
  real(real64), allocatable, target :: state(:, :, :), friction(:, :, :), coarse(:, :)  ! Without.
  real(real64) :: first_loss, loss
  integer(int64) :: checksum
  integer :: me, first(2), last(2), nx, ny, step, i, j

  call mpi_init()
  call split_field()
  allocate (h(0:nx + 1, 0:ny + 1), u(0:nx + 1, 0:ny + 1), v(0:nx + 1, 0:ny + 1), sea(0:nx + 1, 0:ny + 1), source=0.0_real64)
  allocate (state(nx, ny, 3), friction(nx, ny, 2))
  do concurrent (i=1:nx, j=1:ny, is_sea(first(1) + i - 1, first(2) + j - 1))
    sea(i, j) = 1
  end do
  call fill_halo(sea)
  wind = [(real(j*(field(2) - j), real64)/field(2)**2/10, j=first(2), last(2))]

  ! The model keeps the halos of its own arrays, and neurtran those of the network.
  call net%init([input([-1, -1, 3]), conv2d(16, 3, padding="same", activation="tanh"), conv2d(2, 3, padding="same")], seed=1)
  call net%compile("mse", adam(1e-2), schedule=rate_schedule("cosine", steps=learning_steps))
  call neurtran_decompose(net, comm, field, first, last, periodic=[.true., .false.])

  do step = 1, learning_steps + coupled_steps
    state(:, :, 1) = u(1:nx, 1:ny)
    state(:, :, 2) = v(1:nx, 1:ny)
    state(:, :, 3) = sea(1:nx, 1:ny)
    if (step <= learning_steps) then
      friction(:, :, 1) = viscosity*laplacian(u)
      friction(:, :, 2) = viscosity*laplacian(v)
      call net%train_step(state, friction, loss, mask=neurtran_array(state(:, :, 3:3)))
      if (step == 1) first_loss = loss
    else
      call net%predict(state, friction)
    end if
    call advance()
  end do

  ! The mean height of the sea in blocks of 8 by 8 cells, of which some lie across the cuts.
  associate (extents => pool_output_shape(avgpool2d(8), [nx, ny], split=net))
    allocate (coarse(extents(1), extents(2)))
  end associate
  call pool_forward(avgpool2d(8), h(1:nx, 1:ny), coarse, mask=sea(1:nx, 1:ny) > 0, split=net)

  checksum = iparity(transfer([h(1:nx, 1:ny), u(1:nx, 1:ny), v(1:nx, 1:ny), coarse], [checksum]))
  call mpi_allreduce(mpi_in_place, checksum, 1, mpi_integer8, mpi_bxor, comm)
  if (me == 0) print "(2(a, es8.2), a, z16.16)", "The loss fell from ", first_loss, " to ", loss, "; the checksum is ", checksum
  deallocate (h, u, v, sea, wind, state, friction, coarse)
  call mpi_finalize()
  if (.not. loss < first_loss/100) error stop "The loss should fall a hundredfold"

contains

  subroutine split_field()
    integer :: ranks, cuts(2), place(2), axis
    character(8) :: word

    cuts = 0
    do axis = 1, min(2, command_argument_count())
      call get_command_argument(axis, word)
      read (word, *) cuts(axis)
    end do
    call mpi_comm_size(mpi_comm_world, ranks)
    call mpi_dims_create(ranks, 2, cuts)
    call mpi_cart_create(mpi_comm_world, 2, cuts, [.true., .false.], .false., comm)
    call mpi_comm_rank(comm, me)
    call mpi_cart_coords(comm, me, 2, place)
    first = field*place/cuts + 1
    last = field*(place + 1)/cuts
    nx = last(1) - first(1) + 1
    ny = last(2) - first(2) + 1
  end subroutine split_field

  !> A wall in the north, and in the south a coast with a peninsula.
  pure logical function is_sea(x, y)
    integer, intent(in) :: x, y

    is_sea = y < field(2) .and. y > max(6, 20 - abs(x - 16))
  end function is_sea

  subroutine fill_halo(cells)
    real(real64), intent(inout) :: cells(0:, 0:)

    cells(0, :) = passed_on(cells(nx, :), 0, 1)
    cells(nx + 1, :) = passed_on(cells(1, :), 0, -1)
    if (first(2) > 1 .or. last(2) < field(2)) then
      cells(:, 0) = merge(passed_on(cells(:, ny), 1, 1), 0.0_real64, first(2) > 1)
      cells(:, ny + 1) = merge(passed_on(cells(:, 1), 1, -1), 0.0_real64, last(2) < field(2))
    end if
  end subroutine fill_halo

  !> Sends `line` to the next rank along an axis, and gives that of the rank before.
  function passed_on(line, axis, direction) result(received)
    real(real64), intent(in) :: line(:)
    integer, intent(in) :: axis, direction
    real(real64) :: received(size(line))
    integer :: from, to

    received = line
    call mpi_cart_shift(comm, axis, direction, from, to)
    call mpi_sendrecv_replace(received, size(line), mpi_real8, to, 0, from, 0, comm, mpi_status_ignore)
  end function passed_on

  pure function laplacian(cells) result(sums)
    real(real64), intent(in) :: cells(0:, 0:)
    real(real64) :: sums(nx, ny)

    sums = (cells(:nx - 1, 1:ny) + cells(2:, 1:ny)) + (cells(1:nx, :ny - 1) + cells(1:nx, 2:)) - 4*cells(1:nx, 1:ny)
  end function laplacian

  !> One forward-backward step of the linear shallow-water equations, on a staggered grid.
  subroutine advance()
    u(1:nx, 1:ny) = sea(1:nx, 1:ny)*sea(2:, 1:ny)*(u(1:nx, 1:ny) + dt*(h(1:nx, 1:ny) - h(2:, 1:ny) + coriolis*v(1:nx, 1:ny) &
                                                                       + spread(wind, 1, nx) + friction(:, :, 1)))
    v(1:nx, 1:ny) = sea(1:nx, 1:ny)*sea(1:nx, 2:)*(v(1:nx, 1:ny) + dt*(h(1:nx, 1:ny) - h(1:nx, 2:) - coriolis*u(1:nx, 1:ny) &
                                                                       + friction(:, :, 2)))
    call fill_halo(u)
    call fill_halo(v)
    h(1:nx, 1:ny) = h(1:nx, 1:ny) - dt*(u(1:nx, 1:ny) - u(:nx - 1, 1:ny) + v(1:nx, 1:ny) - v(1:nx, :ny - 1))
    call fill_halo(h)
  end subroutine advance

end program mpi_ocean
