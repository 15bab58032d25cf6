!> Pooling on its own, against Fortran's intrinsics, with every extent different.
program pooling_test
  use, intrinsic :: iso_fortran_env, only: int32, int64, real32, real64
  use checks, only: check, wiggles
  use neurtran, only: avgpool1d, avgpool2d, avgpool3d, maxpool1d, maxpool2d, maxpool3d, neurtran_layer, pool_backward, &
    pool_forward, pool_output_shape, adaptive_pool, global_pool, window_pool
  implicit none(type, external)

  call maxima_match_maxval()
  call channels_may_come_first_in_memory()
  call averages_match_sums()
  call a_field_is_periodic_in_longitude_only()
  call absent_arguments_may_be_passed_on()

contains

  subroutine maxima_match_maxval()
    type(neurtran_layer) :: layer
    real(real64) :: x(10, 7, 5, 2), y(5, 3, 3, 2), dx(10, 7, 5, 2), dx_from_x(10, 7, 5, 2), flat(size(x)), expected(size(x))
    integer :: indices(5, 3, 3, 2), i, j, k, c

    flat = wiggles(size(x))
    x = reshape(flat, shape(x))
    layer = maxpool3d([3, 3, 2], stride=2, ceil_mode=.true.)
    call check(all(pool_output_shape(layer, shape(x)) == shape(y)), "the output's shape")
    call pool_forward(layer, x, y, indices)
    expected = 0
    do c = 1, 2
      do k = 1, 3
        do j = 1, 3
          do i = 1, 5
            associate (window => x(2*i - 1:min(2*i + 1, 10), 2*j - 1:2*j + 1, 2*k - 1:min(2*k, 5), c), &
                       place => indices(i, j, k, c))
              call check(y(i, j, k, c) == maxval(window), "a maximum")
              call check(flat(place) == maxval(window), "an index is a position in x, counted from 1")
              expected(place) = expected(place) + y(i, j, k, c)
            end associate
          end do
        end do
      end do
    end do
    dx = 9
    call pool_backward(layer, y, dx, indices)
    call pool_backward(layer, y, dx_from_x, x=x)
    call check(all(abs(dx - reshape(expected, shape(x))) < 1e-14_real64), "the gradient from indices")
    call check(all(abs(dx - dx_from_x) < 1e-14_real64), "the gradient from x")
  end subroutine maxima_match_maxval

  subroutine channels_may_come_first_in_memory()
    real(real32) :: x(2, 4), y(2, 2), field(4, 6), pooled(3, 2)
    integer(int32) :: narrow(2, 2)
    integer(int64) :: wide(2, 2)

    x = reshape(real([1, 8, 2, 7, 4, 5, 3, 6], real32), shape(x))
    call pool_forward(maxpool1d(2, layout="nhwc"), x, y, narrow)
    call pool_forward(maxpool1d(2, layout="nhwc"), x, y, wide)
    call check(all(y == reshape(real([2, 8, 4, 6], real32), shape(y))), "maxima for each channel")
    call check(all(narrow == reshape([3, 2, 5, 8], shape(y))) .and. all(wide == narrow), "indices of both kinds")

    field = reshape(real(wiggles(size(field)), real32), shape(field))
    pooled = 9
    call pool_forward(maxpool2d([1, 3]), field(1:4:3, :), pooled(1:3:2, :))
    call check(pooled(3, 2) == maxval(field(4, 4:6)) .and. all(pooled(2, :) == 9), "sections")
  end subroutine channels_may_come_first_in_memory

  subroutine averages_match_sums()
    real :: x(6, 4), y(2, 2), dx(6, 4), line(3), cube(1, 1, 1)

    x = reshape(real(wiggles(size(x))), shape(x))
    call pool_forward(avgpool2d([3, 2]), x, y)
    call check(abs(y(2, 1) - sum(x(4:6, 1:2))/6) < 1e-6, "an average")
    call pool_backward(avgpool2d([3, 2]), y, dx)
    call check(all(abs(dx(4:6, 1:2) - y(2, 1)/6) < 1e-6), "its gradient")
    call pool_forward(avgpool1d(3, stride=1, padding=1), [1.0, 2.0, 3.0], line)
    call check(all(line == [1.5, 2.0, 2.5]), "padding is not counted")
    call pool_forward(avgpool1d(2, stride=1, padding_after=1, count_include_pad=.true.), [1.0, 2.0, 3.0], line)
    call check(all(line == [1.5, 2.5, 1.5]), "padding is counted if asked")
    call pool_forward(avgpool3d([4, 3, 2]), reshape(x, [4, 3, 2]), cube)
    call check(abs(cube(1, 1, 1) - sum(x)/24) < 1e-6, "an average of a volume")
    call pool_forward(avgpool1d(2, padding="valid", ceil_mode=.true.), [1.0, 2.0, 3.0], line(:2))
    call check(all(line(:2) == [1.5, 3.0]), "saying the default padding changes nothing")
  end subroutine averages_match_sums

  subroutine a_field_is_periodic_in_longitude_only()
    real(real64) :: x(7, 4), y(7, 4), zonal(7, 4), coarse(1, 2), total(1, 1, 1, 1)
    character(80) :: errmsg
    integer :: stat

    x = reshape(wiggles(size(x)), shape(x))
    zonal = cshift(x, -1, dim=1) + x + cshift(x, 1, dim=1)
    call pool_forward(window_pool("sum", [3, 3], stride=1, padding="same", edges="periodic, none"), x, y)
    call check(all(abs(y - eoshift(zonal, -1, dim=2) - zonal - eoshift(zonal, 1, dim=2)) < 1e-14_real64), "edges")
    call pool_forward(adaptive_pool("max", [1, 2]), x, coarse)
    call check(all(coarse(1, :) == [maxval(x(:, :2)), maxval(x(:, 3:))]), "an adaptive maximum")
    call pool_forward(global_pool("average"), reshape(x, [7, 4, 1, 1]), total)
    call check(abs(total(1, 1, 1, 1) - sum(x)/28) < 1e-15_real64, "a global average")
    call pool_forward(adaptive_pool("median", [1, 2]), x, coarse, stat=stat, errmsg=errmsg)
    call check(stat == 1 .and. index(errmsg, "'median'") > 0, "an unknown mode is named")
  end subroutine a_field_is_periodic_in_longitude_only

  subroutine absent_arguments_may_be_passed_on(indices, x)
    integer(int32), intent(inout), optional :: indices(:)
    real, intent(in), optional :: x(:)
    real :: y(1), dx(2)

    call pool_forward(avgpool1d(2), [1.0, 5.0], y, indices)
    call pool_backward(avgpool1d(2), y, dx, indices, x)
    call check(all(dx == 1.5), "absent indices, and an absent x")
  end subroutine absent_arguments_may_be_passed_on

end program pooling_test
