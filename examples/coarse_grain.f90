!> Coarse-grains a sea-surface temperature from a quarter of a degree to two degrees, over the sea only and weighted by
!> the cells' areas. The coarse cells are centred on the prime meridian, so the first one reaches round the globe.
program coarse_grain
  use, intrinsic :: ieee_arithmetic, only: ieee_quiet_nan, ieee_value
  use, intrinsic :: iso_fortran_env, only: real64
  use neurtran, only: neurtran_layer, pool_forward, window_pool
  implicit none(type, external)

  integer, parameter :: nlon = 1440, nlat = 720, factor = 8
  real(real64), parameter :: degree = acos(-1.0_real64)/180, radius = 6.371e6_real64, missing = -999
  real(real64), allocatable :: sst(:, :), area(:, :), coarse_sst(:, :), sea_area(:, :)
  logical, allocatable :: sea(:, :)
  real(real64) :: lon, lat, fine_integral, coarse_integral
  integer :: i, j

  allocate (sst(nlon, nlat), area(nlon, nlat), sea(nlon, nlat))
  allocate (coarse_sst(nlon/factor, nlat/factor), sea_area(nlon/factor, nlat/factor))
  do j = 1, nlat
    do i = 1, nlon
      lon = (i - 0.5_real64)*degree/4
      lat = (j - 0.5_real64)*degree/4 - 90*degree
      area(i, j) = (radius*degree/4)**2*cos(lat)
      sea(i, j) = sin(3*lon + 1)*cos(2*lat) + sin(7*lat)/3 < 0.4_real64
      sst(i, j) = 273 + 28*cos(lat)**2 + 2*sin(5*lon)
    end do
  end do
  where (.not. sea) sst = ieee_value(lon, ieee_quiet_nan)

  call pool_forward(blocks("average"), sst, coarse_sst, mask=sea, weights=area, fill=missing)
  call pool_forward(blocks("sum"), area, sea_area, mask=sea)

  fine_integral = sum(sst*area, mask=sea)
  coarse_integral = sum(coarse_sst*sea_area, mask=coarse_sst /= missing)
  print "(a, i0, a, i0)", "coarse cells with no sea: ", count(coarse_sst == missing), " of ", size(coarse_sst)
  print "(a, es22.14)", "integral on the fine grid:  ", fine_integral
  print "(a, es22.14)", "integral on the coarse grid:", coarse_integral
  if (.not. abs(coarse_integral/fine_integral - 1) < 1e-12_real64) error stop "the integral is not conserved"
  deallocate (sst, area, sea, coarse_sst, sea_area)

contains

  type(neurtran_layer) function blocks(mode)
    character(*), intent(in) :: mode

    blocks = window_pool(mode, [factor, factor], padding=[factor/2, 0], padding_after=0, edges="periodic none")
  end function blocks

end program coarse_grain
