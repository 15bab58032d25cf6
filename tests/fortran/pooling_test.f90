!> Pooling on its own, against Fortran's intrinsics, with every extent different.
program pooling_test
  use, intrinsic :: iso_fortran_env, only: int8, int16, int32, int64, real32, real64
  use checks, only: check, check_error, wiggles
  use neurtran, only: avgpool1d, avgpool2d, avgpool3d, maxpool1d, maxpool2d, maxpool3d, neurtran_layer, pool_backward, &
    pool_forward, pool_output_shape, adaptive_pool, global_pool, window_pool, input, max_unpool, network, onnx_pool, &
    quantized_pool, unpool_backward, unpool_forward
  implicit none(type, external)

  call maxima_match_maxval()
  call channels_may_come_first_in_memory()
  call averages_match_sums()
  call a_field_is_periodic_in_longitude_only()
  call absent_arguments_may_be_passed_on()
  call powers_match_norm2()
  call masks_and_weights_match_masked_sums()
  call integers_hold_the_narrow_types()
  call unpooling_undoes_a_maximum()
  call texts_keep_the_axis_order_of_onnx()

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
    call check(stat == 1 .and. index(errmsg, "'median") > 0, "an unknown mode is named")
  end subroutine a_field_is_periodic_in_longitude_only

  subroutine absent_arguments_may_be_passed_on(indices, x)
    integer(int32), intent(inout), optional :: indices(:)
    real, intent(in), optional :: x(:)
    real :: y(1), dx(2)

    call pool_forward(avgpool1d(2), [1.0, 5.0], y, indices)
    call pool_backward(avgpool1d(2), y, dx, indices, x)
    call check(all(dx == 1.5), "absent indices, and an absent x")
  end subroutine absent_arguments_may_be_passed_on

  subroutine powers_match_norm2()
    real(real64) :: x(6, 4), y(2, 2), dx(6, 4)

    x = reshape(wiggles(size(x)), shape(x))
    call pool_forward(window_pool("rms", [3, 2]), x, y)
    call check(abs(y(2, 1) - norm2(x(4:, :2))/sqrt(6.0_real64)) < 1e-15_real64, "a root mean square")
    call pool_forward(adaptive_pool("LP", [2, 2], p=1), x, y)
    call check(abs(y(2, 1) - sum(abs(x(4:, :2)))) < 1e-15_real64, "an L1 norm")
    call pool_forward(window_pool("lp", [3, 2]), x, y)
    call pool_backward(window_pool("lp", [3, 2]), y, dx, x=x)
    call check(all(abs(dx - x) < 1e-15_real64), "half the squared L2 norm has the gradient x")
  end subroutine powers_match_norm2

  subroutine masks_and_weights_match_masked_sums()
    real(real64) :: halo(0:7, 0:5, 3), area(1, 4), y(2, 2, 3), from_network(2, 2, 3), dx(6, 4, 3), weights(3, 2)
    logical :: sea(6, 4, 3)
    integer :: indices(2, 2, 3), stat
    character(200) :: errmsg
    type(network) :: net

    halo = reshape(wiggles(size(halo)), shape(halo))
    area(1, :) = [1, 2, 3, 5]
    associate (x => halo(1:6, 1:4, :))
      sea = x > -0.5_real64
      sea(:3, :2, 3) = .false.
      call pool_forward(avgpool2d([3, 2]), x, y, mask=sea, weights=area, fill=-9)
      weights = merge(spread(area(1, 3:), 1, 3), 0.0_real64, sea(:3, 3:, 2))
      call check(abs(y(1, 2, 2) - sum(weights*x(:3, 3:, 2))/sum(weights)) < 1e-15_real64, "a mask for each level")
      call check(y(1, 1, 3) == -9, "the fill value")
      call pool_backward(avgpool2d([3, 2]), y, dx, mask=sea, weights=real(area, real32))
      call check(all(abs(dx(:3, 3:, 2) - y(1, 2, 2)*weights/sum(weights)) < 1e-15_real64), "its gradient")

      call net%init([input([6, 4, 3]), avgpool2d([3, 2], name="coarse")], dtype="float64")
      call net%set_cells("coarse", mask=sea, weights=area, fill=-9)
      call net%predict(x, from_network)
      call check(all(abs(from_network - y) < 1e-15_real64), "the same as a layer")

      call pool_forward(maxpool2d([3, 2]), -x, y, indices, mask=x > -0.5_real64 .and. sea)
      call check(y(2, 1, 1) == maxval(-x(4:, :2, 1), sea(4:, :2, 1)) .and. indices(1, 1, 3) == 0, "a masked maximum")
      call pool_forward(avgpool2d([3, 2]), x, y, mask=transpose(sea(:, :, 1)), stat=stat, errmsg=errmsg)
      call check_error(stat, 1, errmsg, "spatial shape (6, 4)")
    end associate
  end subroutine masks_and_weights_match_masked_sums

  subroutine integers_hold_the_narrow_types()
    integer(int16), parameter :: one = int(z"3C00", int16), two = int(z"4000", int16), one_and_a_half = int(z"3E00", int16)
    integer(int8) :: q(2)
    integer(int16) :: h(1), dh(2)
    integer :: stat
    character(200) :: errmsg

    call pool_forward(avgpool1d(2), int([2, 3, -3, -3], int8), q)
    call check(all(q == [2, -3]), "int8 rounds ties to even")
    call pool_forward(maxpool1d(2), int([2, 3, -3, 3], int8), q, dtype="uint8")
    call check(all(q == [3, -3]), "as uint8, the bits of -3 are 253")
    call pool_forward(quantized_pool(avgpool1d(2), 0.5, 1, 0.25, -10), int([2, 3, -3, -3], int8), q)
    call check(all(q == [-7, -18]), "scales and zero points")
    call check(all(pool_output_shape(quantized_pool(avgpool1d(2), 0.5), [4]) == [2]), "the shape of a quantised pooling")
    call pool_forward(avgpool1d(2), [one, two], h, dtype="float16")
    call pool_backward(avgpool1d(2), [two], dh, dtype="float16")
    call check(h(1) == one_and_a_half .and. all(dh == one), "float16")
    call pool_forward(avgpool1d(2), [one, two], h, stat=stat, errmsg=errmsg)
    call check_error(stat, 1, errmsg, "need the dtype")
    call pool_forward(avgpool1d(2), [one, two], h, dtype="uint8", stat=stat, errmsg=errmsg)
    call check_error(stat, 1, errmsg, "'uint8' is not one")
  end subroutine integers_hold_the_narrow_types

  subroutine unpooling_undoes_a_maximum()
    real :: x(5, 1), y(2, 1), back(5, 1)
    integer :: indices(2, 1)
    type(network) :: net

    x(:, 1) = [1, 4, 3, 2, 9]
    call pool_forward(maxpool1d(2), x, y, indices)
    call unpool_forward(maxpool1d(2), y, back, indices)
    call check(all(back(:, 1) == [0, 4, 3, 0, 0]), "unpooling")
    call unpool_backward(maxpool1d(2), 2*x, y, indices)
    call check(all(y(:, 1) == [8, 6]), "its gradient")
    call net%init([input([5, 1]), maxpool1d(2, name="down"), max_unpool("down")])
    call net%predict(-x, back)
    call check(all(back(:, 1) == [-1, 0, 0, -2, 0]), "unpooling as a layer")
  end subroutine unpooling_undoes_a_maximum

  subroutine texts_keep_the_axis_order_of_onnx()
    character(12), parameter :: names(2) = [character(12) :: "kernel_shape", "pads"]
    integer, allocatable :: extents(:)
    integer :: stat
    character(200) :: errmsg

    allocate (extents(0))
    extents = pool_output_shape(onnx_pool("MaxPool"), [9, 8, 7, 2, 1])
    call check(all(extents == [8, 7, 6, 2, 1]), "the defaults")
    extents = pool_output_shape(onnx_pool("AveragePool", names, [character(9) :: "[4, 3, 2]", "1 0 0"]), [9, 8, 7, 2, 1])
    call check(all(extents == [8, 6, 6, 2, 1]), "the first number is that of Fortran's last spatial axis")
    extents = pool_output_shape(onnx_pool("MaxPool", names, ["3x3", "0  "]), [9, 8, 2, 1], stat, errmsg)
    call check_error(stat, 1, errmsg, "'3x3'")
    extents = pool_output_shape(onnx_pool("MaxPool", names, ["3"]), [9, 2, 1], stat, errmsg)
    call check_error(stat, 1, errmsg, "the same size")
  end subroutine texts_keep_the_axis_order_of_onnx

end program pooling_test
