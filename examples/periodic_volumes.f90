!> A 3-D CNN learns the steepness of a field in a periodic box. Its convolutions wrap around as the box does, so it is
!> as good at the faces as inside, and a shifted field gives the shifted result.
program periodic_volumes
  use neurtran, only: adam, conv3d, input, network
  implicit none(type, external)

  integer, parameter :: nx = 10, ny = 8, nz = 6, volumes = 80, for_training = 64
  real, allocatable, dimension(:, :, :, :, :) :: fields, steepness
  real, dimension(nx, ny, nz, 1) :: plain, shifted
  type(network) :: net
  real :: loss, variance
  integer :: axis

  allocate (fields(nx, ny, nz, 1, volumes), steepness(nx, ny, nz, 1, volumes))
  call random_init(repeatable=.true., image_distinct=.false.)
  call random_number(fields)
  fields = 2*fields - 1
  steepness = 0
  do axis = 1, 3
    steepness = steepness + (cshift(fields, 1, axis) - cshift(fields, -1, axis))**2
  end do
  steepness = sqrt(steepness)

  call net%init([input([nx, ny, nz, 1]), conv3d(24, 3, padding="same", edges="periodic", activation="relu"), &
                 conv3d(1, 1)], seed=1)
  call net%compile("mse", adam(1e-2))
  call net%fit(fields(:, :, :, :, :for_training), steepness(:, :, :, :, :for_training), epochs=12, batch_size=2)

  call net%evaluate(fields(:, :, :, :, for_training + 1:), steepness(:, :, :, :, for_training + 1:), loss)
  variance = sum((steepness - sum(steepness)/size(steepness))**2)/size(steepness)
  print "(a, f4.1, a)", "On new volumes the network explains ", 100*(1 - loss/variance), "% of the variance."
  if (.not. loss <= variance/10) error stop "It should explain at least 90%"

  call net%predict(fields(:, :, :, :, volumes), plain)
  call net%predict(cshift(fields(:, :, :, :, volumes), 3, dim=2), shifted)
  if (.not. all(abs(shifted - cshift(plain, 3, dim=2)) <= 1e-5)) error stop "A shifted field should give the shifted result"
  deallocate (fields, steepness)
end program periodic_volumes
