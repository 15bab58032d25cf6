!> Each constructor of a layer for fields, against Fortran's own array expressions.
program spatial_test
  use, intrinsic :: iso_fortran_env, only: real64
  use checks, only: check, check_error, wiggles
  use neurtran, only: activation, conv1d, conv2d, conv3d, conv_transpose1d, conv_transpose2d, conv_transpose3d, dense, input, &
    locally_connected, network, neurtran_layer, pad_layer, permute_layer, reshape_layer, upsample_layer
  implicit none(type, external)

  real(real64) :: x(5, 4, 2)

  x = reshape(wiggles(size(x)), shape(x))
  call test_convolutions()
  call test_resizing()
  call test_shaping()
  call test_activations()
  call test_errors()

contains

  subroutine expect(layer, field, expected, what)
    type(neurtran_layer), intent(in) :: layer
    real(real64), intent(in) :: field(:, :, :), expected(:, :, :)
    character(*), intent(in) :: what
    type(network) :: net
    real(real64) :: y(size(expected, 1), size(expected, 2), size(expected, 3))

    call net%init([input(shape(field)), layer], dtype=real64)
    call net%predict(field, y)
    call check(all(abs(y - expected) < 1e-12_real64), what)
  end subroutine expect

  subroutine expect_shape(layers, expected, what)
    type(neurtran_layer), intent(in) :: layers(:)
    integer, intent(in) :: expected(:)
    character(*), intent(in) :: what
    type(network) :: net

    call net%init(layers)
    call check(all(net%output_shape() == expected), what)
  end subroutine expect_shape

  subroutine test_convolutions()
    real(real64) :: rows(5, 4, 2), spread_out(11, 4, 2)

    rows = cshift(x, -1, 1) + x + cshift(x, 1, 1)
    call expect(conv2d(2, 3, padding="same", edges="periodic zero", groups=2, init="ones", bias_init=0.5), x, &
                eoshift(rows, -1, dim=2) + rows + eoshift(rows, 1, dim=2) + 0.5_real64, "edges go in Fortran's order")
    call expect_shape([input([7, 4]), conv1d(6, 3, padding=2, edges="reflect", groups=2)], [9, 6], "conv1d")
    call expect_shape([input([7, 6, 5, 2]), conv3d(4, [1, 2, 3], padding="same", edges="periodic")], [7, 6, 5, 4], "conv3d")

    spread_out = 0
    spread_out(1:9:2, :, :) = 3*x
    spread_out(2:10:2, :, :) = 3*x
    call expect(conv_transpose2d(2, [2, 1], stride=[2, 1], output_padding=[1, 0], groups=2, init=3), x, spread_out, &
                "conv_transpose2d")
    call expect_shape([input([7, 4]), conv_transpose1d(6, 3, stride=2, padding="same")], [14, 6], "conv_transpose1d")
    call expect_shape([input([7, 6, 5, 2]), conv_transpose3d(4, [1, 2, 5])], [7, 7, 9, 4], "conv_transpose3d")

    call expect(locally_connected(2, [3, 1], stride=[2, 1], init="identity"), x, x(2:4:2, :, :), "locally_connected")
  end subroutine test_convolutions

  subroutine test_resizing()
    real(real64) :: framed(7, 6, 2), halves(5, 4, 1)

    call expect(upsample_layer([2, 1]), x, x([1, 1, 2, 2, 3, 3, 4, 4, 5, 5], :, :), "nearest")
    halves(:, :, 1) = matmul(x(:, 1:2, 1), reshape([3, 0, 2, 1, 1, 2, 0, 3]/3.0_real64, [2, 4]))
    call expect(upsample_layer([1, 2], "linear", align_corners=.true.), x(:, 1:2, 1:1), halves, "linear")

    call expect(pad_layer([2, 1], padding_after=[1, 0], edges="periodic reflect"), x, &
                x([4, 5, 1, 2, 3, 4, 5, 1], [2, 1, 2, 3, 4], :), "edges of a padding")
    framed = -2
    framed(2:6, 2:5, :) = x
    call expect(pad_layer(1, fill=-2), x, framed, "a constant padding")
  end subroutine test_resizing

  subroutine test_shaping()
    call expect(reshape_layer([2, -1, 4]), x, reshape(x, [2, 5, 4]), "reshape_layer")
    call expect(permute_layer([3, 1, 2]), x, reshape(x, [2, 5, 4], order=[2, 3, 1]), "permute_layer")
    call expect_shape([input(shape(x)), permute_layer([3, 1, 2], layout="nhwc"), conv2d(7, 2)], [7, 4, 3], "a new layout")
    call expect_shape([input([3, 9]), dense(5)], [5, 9], "a dense layer on a sequence")
  end subroutine test_shaping

  subroutine test_activations()
    call expect(activation("leaky_relu", alpha=0.25), x, max(x, x/4), "alpha")
    call expect(activation("hard_tanh", -0.5, 0.25), x, min(max(x, -0.5_real64), 0.25_real64), "beta")
    call expect(conv2d(2, 1, activation="glu", init="identity"), x, x(:, :, 1:1)/(1 + exp(-x(:, :, 2:2))), "glu")
  end subroutine test_activations

  subroutine test_errors()
    type(network) :: net
    integer :: stat
    character(400) :: errmsg

    call net%init([input(shape(x)), reshape_layer([3, 7])], stat=stat, errmsg=errmsg)
    call check_error(stat, 1, errmsg, "from (5, 4, 2) to (3, 7)")
    call net%init([input(shape(x)), permute_layer([0, 1, 2])], stat=stat, errmsg=errmsg)
    call check_error(stat, 1, errmsg, "each axis")
    call net%init([input(shape(x)), pad_layer([1, 2, 3, 4])], stat=stat, errmsg=errmsg)
    call check_error(stat, 1, errmsg, "one for each of the 2 axes")
    call net%init([input([3]), dense(2, init="he")], stat=stat, errmsg=errmsg)
    call check_error(stat, 2, errmsg, "he_normal")
  end subroutine test_errors

end program spatial_test
