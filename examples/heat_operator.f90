!> A Fourier neural operator learns to advance the heat equation on a ring of 32 cells, and then does so on 256.
program heat_operator
  use, intrinsic :: iso_fortran_env, only: real64
  use neurtran, only: adam, fourier_operator, input, network, neurtran_set_verbosity, rate_schedule
  implicit none(type, external)

  real(real64), parameter :: pi = acos(-1.0_real64), spread_time = 0.1_real64  ! The diffusivity times the time.
  integer, parameter :: grids(2) = [32, 256], waves = 6
  type(network) :: net
  real :: error
  integer :: i

  call net%init([input([-1, 1]), fourier_operator(8, [8], activation="gelu"), fourier_operator(1, [8])], seed=1)
  call neurtran_set_verbosity(1)
  call net%compile("mse", adam(1e-2), schedule=rate_schedule("cosine", steps=1600))
  call net%fit(fields(grids(1), 1, 512, 0.0_real64), fields(grids(1), 1, 512, spread_time), epochs=100)

  do i = 1, size(grids)
    block
      real, dimension(grids(i), 1, 50) :: found, exact

      call net%predict(fields(grids(i), 1001, 1050, 0.0_real64), found)
      exact = fields(grids(i), 1001, 1050, spread_time)
      error = norm2(found - exact)/norm2(exact)
    end block
    print "(a, i3, a, f5.3, a)", "On ", grids(i), " cells, the relative error on new fields is ", 100*error, "%"
    if (.not. error <= 0.02) error stop "It should be within 2%"
  end do

contains

  !> The exact solutions with the numbers `first` to `last`: sums of waves, each of which decays at its own rate.
  function fields(cells, first, last, time) result(u)
    integer, intent(in) :: cells, first, last
    real(real64), intent(in) :: time
    real :: u(cells, 1, first:last)
    real(real64) :: x(cells), chance
    integer :: j, k

    x = [(2*pi*j/cells, j=0, cells - 1)]
    u = 0
    do j = first, last
      do k = 0, waves
        chance = real((waves + 1)*j + k, real64)**2
        u(:, 1, j) = u(:, 1, j) + real(sin(chance)/(1 + k)*exp(-k**2*time)*cos(k*x + sqrt(2.0_real64)*chance))
      end do
    end do
  end function fields

end program heat_operator
