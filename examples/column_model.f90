!> A small atmosphere with a scheme for moist mixing over the sea. docs/parameterisation.md uses it.
module moist_columns
  use, intrinsic :: iso_fortran_env, only: real64
  implicit none(type, external)
  private
  public :: wp, lons, lats, levels, dt, cp, latent_heat, pressure, is_sea, sea_temperature, weather, physics

  integer, parameter :: wp = real64, lons = 32, lats = 16, levels = 20
  real(wp), parameter :: dt = 1800, cp = 1004, latent_heat = 2.5e6_wp, pi = acos(-1.0_wp)

contains

  !> In Pa. The first level is the highest, and all have the same mass.
  elemental real(wp) function pressure(k)
    integer, intent(in) :: k

    pressure = 5000 + 4750*(k - 0.5_wp)
  end function pressure

  elemental logical function is_sea(i, j)
    integer, intent(in) :: i, j

    is_sea = sin(4*pi*i/lons) + cos(3*pi*j/lats) < 0.7_wp
  end function is_sea

  elemental real(wp) function sea_temperature(i, j)
    integer, intent(in) :: i, j

    sea_temperature = 290 + 10*sin(pi*(j - 0.5_wp)/lats) + 2*cos(2*pi*i/lons)
  end function sea_temperature

  elemental real(wp) function saturation(t, k)
    real(wp), intent(in) :: t
    integer, intent(in) :: k

    saturation = 380*exp(17.67_wp*(t - 273.15_wp)/(t - 29.65_wp))/pressure(k)
  end function saturation

  !> The profiles towards which travelling waves pull a column. They stand for the dynamics.
  pure subroutine weather(i, j, day, t, q)
    integer, intent(in) :: i, j
    real(wp), intent(in) :: day
    real(wp), intent(out) :: t(levels), q(levels)
    real(wp) :: waves(2)
    integer :: k, m

    do k = 1, levels
      waves = 0
      do m = 1, 4
        waves = waves + sin(2*pi*(m + [0, 2])*i/lons + [1.3_wp, 0.7_wp]*m*j - sqrt([2.0_wp, 3.0_wp] + 3*m)*day + m*pi*k/levels)/m
      end do
      t(k) = (sea_temperature(i, j) - 2)*(pressure(k)/1e5_wp)**0.2_wp + 1.5_wp*waves(1)
      q(k) = saturation(t(k), k)*(0.65_wp + 0.13_wp*waves(2))
    end do
  end subroutine weather

  !> Condensation, and a mixing that grows where the sea is warmer than the air. Both keep the sum of cp*t + latent_heat*q.
  pure subroutine physics(t, q, sst, dt_dt, dq_dt)
    real(wp), intent(in) :: t(levels), q(levels), sst
    real(wp), intent(out) :: dt_dt(levels), dq_dt(levels)
    real(wp) :: rate, heat, moisture
    integer :: k

    do k = 1, levels
      dq_dt(k) = -saturation(t(k), k)*log(1 + exp(10*(q(k)/saturation(t(k), k) - 0.75_wp)))/2e5_wp
    end do
    dt_dt = -latent_heat/cp*dq_dt
    do k = 1, levels - 1
      rate = 2e-5_wp*(1 + tanh((sst - t(levels))/4))*(real(k, wp)/levels)**4
      heat = rate*(t(k + 1)*(pressure(k)/pressure(k + 1))**0.2_wp - t(k))
      moisture = rate*(q(k + 1) - q(k))
      dt_dt(k:k + 1) = dt_dt(k:k + 1) + [heat, -heat]
      dq_dt(k:k + 1) = dq_dt(k:k + 1) + [moisture, -moisture]
    end do
  end subroutine physics

end module moist_columns

!> The model's output: a classic NetCDF file for each day.
module history_files
  use, intrinsic :: iso_fortran_env, only: real32
  use moist_columns, only: wp, lons, lats, levels, pressure, is_sea, sea_temperature
  use netcdf, only: nf90_64bit_offset, nf90_close, nf90_create, nf90_def_dim, nf90_def_var, nf90_double, nf90_enddef, &
    nf90_float, nf90_inq_varid, nf90_noerr, nf90_put_att, nf90_put_var, nf90_strerror, nf90_unlimited
  implicit none(type, external)
  private
  public :: create_history, write_field, write_time, close_history

  real(real32), parameter :: missing = -9999
  integer :: file

contains

  subroutine check(status)
    integer, intent(in) :: status

    if (status /= nf90_noerr) error stop trim(nf90_strerror(status))
  end subroutine check

  integer function id_of(name)
    character(*), intent(in) :: name

    call check(nf90_inq_varid(file, name, id_of))
  end function id_of

  subroutine define(name, units, dimensions)
    character(*), intent(in) :: name, units
    integer, intent(in) :: dimensions(:)
    integer :: id

    call check(nf90_def_var(file, name, merge(nf90_double, nf90_float, size(dimensions) == 1), dimensions, id))
    call check(nf90_put_att(file, id, "units", units))
    if (size(dimensions) > 1) call check(nf90_put_att(file, id, "_FillValue", missing))
  end subroutine define

  subroutine create_history(path)
    character(*), intent(in) :: path
    integer :: lon, lat, lev, time, i, j

    call check(nf90_create(path, nf90_64bit_offset, file))
    call check(nf90_def_dim(file, "lon", lons, lon))
    call check(nf90_def_dim(file, "lat", lats, lat))
    call check(nf90_def_dim(file, "lev", levels, lev))
    call check(nf90_def_dim(file, "time", nf90_unlimited, time))
    call define("lon", "degrees_east", [lon])
    call define("lat", "degrees_north", [lat])
    call define("lev", "Pa", [lev])
    call define("time", "days since 2000-01-01", [time])
    call define("SST", "K", [lon, lat])
    call define("T", "K", [lon, lat, lev, time])
    call define("Q", "kg kg-1", [lon, lat, lev, time])
    call define("dT", "K s-1", [lon, lat, lev, time])
    call define("dQ", "kg kg-1 s-1", [lon, lat, lev, time])
    call check(nf90_enddef(file))
    call check(nf90_put_var(file, id_of("lon"), [(360.0_wp*(i - 1)/lons, i=1, lons)]))
    call check(nf90_put_var(file, id_of("lat"), [(80*((j - 0.5_wp)/lats - 0.5_wp), j=1, lats)]))
    call check(nf90_put_var(file, id_of("lev"), pressure([(i, i=1, levels)])))
    call check(nf90_put_var(file, id_of("SST"), reshape([((merge(real(sea_temperature(i, j), real32), missing, is_sea(i, j)), &
                                                           i=1, lons), j=1, lats)], [lons, lats])))
  end subroutine create_history

  subroutine write_time(record, day)
    integer, intent(in) :: record
    real(wp), intent(in) :: day

    call check(nf90_put_var(file, id_of("time"), [day], start=[record]))
  end subroutine write_time

  subroutine write_field(name, record, field)
    character(*), intent(in) :: name
    integer, intent(in) :: record
    real(wp), intent(in) :: field(levels, lons, lats)
    real(real32) :: stored(lons, lats, levels)
    integer :: i, j

    do j = 1, lats
      do i = 1, lons
        stored(i, j, :) = merge(real(field(:, i, j), real32), missing, is_sea(i, j))
      end do
    end do
    call check(nf90_put_var(file, id_of(name), stored, start=[1, 1, 1, record]))
  end subroutine write_field

  subroutine close_history()
    call check(nf90_close(file))
  end subroutine close_history

end module history_files

!> With no argument, it runs for twelve days, and writes day01.nc to day10.nc, held11.nc and held12.nc. With a checkpoint,
!> it runs with that network in place of its scheme, beside a run with the scheme, and compares the two.
program column_model
  use history_files, only: create_history, write_field, write_time, close_history
  use moist_columns, only: wp, lons, lats, levels, dt, cp, latent_heat, is_sea, sea_temperature, weather, physics
  use neurtran, only: network
  implicit none(type, external)
  integer, parameter :: steps_per_day = nint(86400/dt), steps_per_record = 6

  type :: atmosphere
    real(wp), dimension(levels, lons, lats) :: t = 0, q = 0, dt_dt = 0, dq_dt = 0
  end type atmosphere

  type(network) :: net
  type(atmosphere), allocatable :: air, twin
  character(1024) :: path
  integer :: calls = 0, fallbacks = 0
  real(wp) :: worst_leak = 0

  allocate (air)
  call start(air)
  if (command_argument_count() == 0) then
    call write_days()
  else
    call get_command_argument(1, path)
    call net%load(path)
    call compare_runs()
  end if

contains

  subroutine start(state)
    type(atmosphere), intent(inout) :: state
    integer :: i, j

    do j = 1, lats
      do i = 1, lons
        call weather(i, j, 0.0_wp, state%t(:, i, j), state%q(:, i, j))
      end do
    end do
  end subroutine start

  !> One column of the learned scheme. Far outside what the network was trained on, it leaves the work to the old one.
  subroutine learned_physics(t, q, sst, dt_dt, dq_dt, falls_back)
    real(wp), intent(in) :: t(levels), q(levels), sst
    real(wp), intent(out) :: dt_dt(levels), dq_dt(levels)
    logical, intent(out) :: falls_back
    real(wp) :: x(2*levels + 1), y(2*levels), distance

    x = [t, q, sst]
    call net%extrapolation(x, distance)
    falls_back = distance > 0.1_wp
    if (falls_back) then
      call physics(t, q, sst, dt_dt, dq_dt)
      return
    end if
    call net%predict(x, y)
    dq_dt = y(levels + 1:)
    ! The energy that the prediction gains or loses is taken from its heating, where that is largest.
    dt_dt = y(:levels) - abs(y(:levels))/sum(abs(y(:levels)))*sum(y(:levels) + latent_heat/cp*dq_dt)
  end subroutine learned_physics

  subroutine find_tendencies(state, is_learned)
    type(atmosphere), intent(inout) :: state
    logical, intent(in) :: is_learned
    logical :: falls_back
    integer :: i, j

    !$omp parallel do private(falls_back) reduction(+:calls, fallbacks) reduction(max:worst_leak)
    do j = 1, lats
      do i = 1, lons
        if (.not. is_sea(i, j)) cycle
        associate (t => state%t(:, i, j), q => state%q(:, i, j), dt_dt => state%dt_dt(:, i, j), dq_dt => state%dq_dt(:, i, j))
          if (is_learned) then
            call learned_physics(t, q, sea_temperature(i, j), dt_dt, dq_dt, falls_back)
            calls = calls + 1
            if (falls_back) fallbacks = fallbacks + 1
            worst_leak = max(worst_leak, abs(sum(cp*dt_dt + latent_heat*dq_dt))/sum(abs(cp*dt_dt)))
          else
            call physics(t, q, sea_temperature(i, j), dt_dt, dq_dt)
          end if
        end associate
      end do
    end do
  end subroutine find_tendencies

  subroutine advance(state, step)
    type(atmosphere), intent(inout) :: state
    integer, intent(in) :: step
    real(wp), parameter :: pull = dt/21600
    real(wp) :: t(levels), q(levels)
    integer :: i, j

    !$omp parallel do private(t, q)
    do j = 1, lats
      do i = 1, lons
        call weather(i, j, real(step, wp)/steps_per_day, t, q)
        state%t(:, i, j) = state%t(:, i, j) + dt*state%dt_dt(:, i, j) + pull*(t - state%t(:, i, j))
        state%q(:, i, j) = state%q(:, i, j) + dt*state%dq_dt(:, i, j) + pull*(q - state%q(:, i, j))
      end do
    end do
  end subroutine advance

  subroutine write_days()
    integer :: day, step, record

    do day = 1, 12
      write (path, "(a, i2.2, a)") trim(merge("day ", "held", day <= 10)), day, ".nc"
      call create_history(trim(path))
      do step = (day - 1)*steps_per_day, day*steps_per_day - 1
        call find_tendencies(air, is_learned=.false.)
        if (modulo(step, steps_per_record) == 0) then
          record = modulo(step, steps_per_day)/steps_per_record + 1
          call write_time(record, real(step, wp)/steps_per_day)
          call write_field("T", record, air%t)
          call write_field("Q", record, air%q)
          call write_field("dT", record, air%dt_dt)
          call write_field("dQ", record, air%dq_dt)
        end if
        call advance(air, step)
      end do
      call close_history()
    end do
  end subroutine write_days

  subroutine compare_runs()
    type(atmosphere), allocatable :: bare
    integer :: step

    twin = air
    bare = air
    do step = 0, 15*steps_per_day - 1
      call find_tendencies(air, is_learned=.false.)
      call find_tendencies(twin, is_learned=.true.)
      call advance(air, step)
      call advance(twin, step)
      call advance(bare, step)
    end do
    print "(a, es9.2)", "RMS difference from the scheme's run after 15 days, in K, with the network:", rms(twin%t - air%t)
    print "(a, es9.2)", "The same with no scheme at all:", rms(bare%t - air%t)
    print "(a, es9.2)", "Largest error in a column's energy, relative to its heating:", worst_leak
    print "(a, es9.2)", "Share of the columns that fell back on the scheme:", real(fallbacks, wp)/calls
  end subroutine compare_runs

  pure real(wp) function rms(field)
    real(wp), intent(in) :: field(:, :, :)

    rms = norm2(field)/sqrt(real(size(field), wp))
  end function rms

end program column_model
