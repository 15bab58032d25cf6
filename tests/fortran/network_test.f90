!> Networks from Fortran, with every extent different. It is built with the usual default kinds and with wide ones.
program network_test
  use, intrinsic :: iso_fortran_env, only: int32, int64, real32, real64
  use checks, only: check, wiggles
  use neurtran, only: activation, adam, avgpool1d, conv1d, conv2d, conv3d, dense, flatten, input, maxpool2d, network, &
    neurtran_set_num_threads, neurtran_set_verbosity, sgd
  implicit none(type, external)

  call neurtran_set_verbosity(1)
  call neurtran_set_num_threads(2)
  call options_are_in_fortrans_order()
  call both_layouts_agree()
  call labels_count_from_one_and_checkpoints_restore()
  call any_kinds_and_sections_work()
  call arrays_may_come_by_any_route()
  call derivatives_are_consistent()
  call the_hosts_threads_share_a_network()

contains

  subroutine options_are_in_fortrans_order()
    type(network) :: net

    call net%init([input([20, 13, 9, 2]), &
                   conv3d(4, [5, 3, 2], stride=[3, 2, 1], padding=[2, 0, 1], padding_after=[0, 1, 1], dilation=[1, 2, 1])])
    call check(all(net%input_shape() == [20, 13, 9, 2]), "the input's shape")
    call check(all(net%output_shape() == [6, 5, 10, 4]), "the output's shape")
    call check(net%parameter_count() == 4*2*30 + 4, "the number of parameters")
    call net%init([input([11, 3]), conv1d(5, 4, stride=2, padding="same", use_bias=.false.), avgpool1d(4, ceil_mode=.true.)])
    call check(all(net%output_shape() == [2, 5]), "same padding and ceil mode")
    call check(net%parameter_count() == 60, "no bias")
    call net%init([input(7), dense(2)])
    call check(all(net%input_shape() == [7]), "a scalar for a shape")
  end subroutine options_are_in_fortrans_order

  subroutine both_layouts_agree()
    type(network) :: first, last
    real(real64) :: x(8, 7, 3, 2), y(2, 3, 5, 2), y_last(5, 2, 3, 2)

    x = reshape(wiggles(size(x)), shape(x))
    call first%init([input([8, 7, 3]), conv2d(5, [3, 2]), maxpool2d([3, 2]), activation("softmax")], seed=0, dtype=real64)
    call last%init([input([3, 8, 7], layout="nhwc"), conv2d(5, [3, 2]), maxpool2d([3, 2]), activation("softmax")], seed=0, &
                   dtype="float64")
    call first%predict(x, y)
    call last%predict(reshape(x, [3, 8, 7, 2], order=[2, 3, 1, 4]), y_last)
    call check(all(abs(reshape(y, shape(y_last), order=[2, 3, 1, 4]) - y_last) < 1e-14_real64), "the layouts agree")
    call check(all(abs(sum(y, dim=3) - 1) < 1e-14_real64), "a softmax works over the channels")
  end subroutine both_layouts_agree

  subroutine labels_count_from_one_and_checkpoints_restore()
    integer, parameter :: samples = 90
    character(40), parameter :: padded_name = "restored.h5"
    type(network) :: net, restored
    real :: x(6, 4, 1, samples), scores(3, samples), again(3, samples), loss, loss_again
    integer :: labels(samples), i

    x = reshape(real(wiggles(size(x)))/4, shape(x))
    labels = [(mod(i, 3) + 1, i=1, samples)]
    do i = 1, samples
      x(2*labels(i), :, 1, i) = 2
    end do
    call net%init([input([6, 4, 1]), conv2d(4, 3, padding=1, activation="relu"), maxpool2d(2), flatten(), dense(3)], seed=1)
    call net%compile(loss="cross_entropy", optimizer=adam(2e-2))
    call net%fit(x, labels, epochs=20, batch_size=16, shuffle=.true., loss=loss)
    call net%predict(x, scores)
    call check(loss < 0.05 .and. all(maxloc(scores, dim=1) == labels), "it learns the labels")

    call net%save(padded_name)
    call restored%load("restored.h5")
    call net%train_step(x, int(labels, int32), loss)
    call restored%train_step(x, int(labels, int64), loss_again)
    call net%predict(x, scores)
    call restored%predict(x, again)
    call check(loss == loss_again .and. all(scores == again), "training goes on from a checkpoint with the same bits")
  end subroutine labels_count_from_one_and_checkpoints_restore

  subroutine any_kinds_and_sections_work()
    type(network) :: net
    real(real32) :: x(3, 4), y(2, 4), one(2), first_loss
    real(real64) :: wide(2, 4), table(4, 6), results(4, 4), last_loss
    integer :: step

    x = reshape(real(wiggles(size(x)), real32), shape(x))
    call net%init([input([3]), dense(2)], seed=huge(1_int64))
    call net%predict(x, y)
    call net%predict(real(x, real64), wide)
    call net%predict(x(:, 3), one)
    call check(all(wide == y) .and. all(one == y(:, 3)), "other kinds, and a single sample")

    table = 0
    results = 9
    table(:, 1:5:2) = transpose(x)
    call net%predict(transpose(table(:, 1:5:2)), results(1:4:3, :))
    call net%predict(table(2, 1:5:2), one)
    call check(all(results(1:4:3, :) == y) .and. all(results(2:3, :) == 9) .and. all(one == y(:, 2)), "sections")
    call net%predict(x(:, 1:0), y(:, 1:0))

    call net%compile("mse", sgd(0.2_real64, momentum=0.5_real32))
    call net%train_step(x, x(1:2, :), first_loss)
    call check(abs(first_loss - sum((y - x(1:2, :))**2)/8) < 1e-6, "the loss is that before the update")
    do step = 1, 50
      call net%train_step(real(x, real64), x(1:2, :), last_loss)
    end do
    call check(last_loss < first_loss/10, "steps from a loop lower the loss")
  end subroutine any_kinds_and_sections_work

  subroutine arrays_may_come_by_any_route()
    type :: cell
      real(real64) :: pressure, temperature, heating
    end type cell
    type(network) :: net
    type(cell), target :: cells(3, 2)
    real(real64), target :: x(3, 2), expected(3, 2), table(2, 3, 2), results(2, 3, 2)
    real(real64), allocatable :: shifted(:, :)
    real(real64), pointer :: picked(:, :)

    x = reshape(wiggles(6), shape(x))
    call net%init([input([3]), dense(3)], dtype=real64)
    call net%predict(x, expected)
    table = 9
    table(2, :, :) = x

    results = 7
    associate (a => table(2, :, :), b => results(1, :, :))
      call net%predict(a, b)
    end associate
    call check(all(results(1, :, :) == expected) .and. all(results(2, :, :) == 7), "names from associate")
    call net%predict(x(:, 2:1:-1), results(2, :, 2:1:-1))
    call check(all(results(2, :, :) == expected), "reversed sections")
    results = 7
    call through_any_rank(net, table(2, :, :), results(1, :, :))
    call check(all(results(1, :, :) == expected) .and. all(results(2, :, :) == 7), "an assumed-rank dummy")

    allocate (shifted(0:2, -5:-4), source=x)
    call net%predict(shifted, results(2, :, :))
    call check(all(results(2, :, :) == expected), "other lower bounds")
    picked(0:, 4:) => table(2, :, :)
    call net%predict(picked, shifted)
    call check(all(shifted == expected), "a pointer to a section")

    cells = cell(1, 2, 3)
    cells%temperature = x
    call net%predict(cells%temperature, cells%heating)
    call check(all(cells%heating == expected) .and. all(cells%pressure == 1), "components")
    picked => cells%temperature
    call net%predict(picked, results(1, :, :))
    call check(all(results(1, :, :) == expected), "a pointer to a component")
    cells%heating = 0
    associate (a => cells%temperature, b => cells%heating)
      call net%predict(a, b)
    end associate
    call check(all(cells%heating == expected) .and. all(cells%pressure == 1), "components from associate")
  end subroutine arrays_may_come_by_any_route

  subroutine through_any_rank(net, x, y)
    type(network), intent(in) :: net
    real(real64), intent(in) :: x(..)
    real(real64), intent(inout) :: y(..)

    call net%predict(x, y)
  end subroutine through_any_rank

  subroutine derivatives_are_consistent()
    real(real64), parameter :: step = 1e-6_real64
    type(network) :: net
    real(real64) :: x(5), dx(5), pulled(5), dy(3), pushed(3), ahead(3), behind(3)

    x = wiggles(5)
    dx = cos(7*x)
    dy = [1, -2, 4]
    call net%init([input([5]), dense(8, activation="tanh"), dense(3, activation="sigmoid")], dtype=real64)
    call net%tangent(x, dx, pushed)
    call net%adjoint(x, dy, pulled)
    call net%predict(x + step*dx, ahead)
    call net%predict(x - step*dx, behind)
    call check(all(abs(pushed - (ahead - behind)/(2*step)) < 1e-9_real64), "the tangent matches finite differences")
    call check(abs(dot_product(pushed, dy) - dot_product(dx, pulled)) < 1e-15_real64, "the adjoint identity")
  end subroutine derivatives_are_consistent

  subroutine the_hosts_threads_share_a_network()
    type(network) :: net
    real(real64) :: x(9, 500), batch(4, 500), columns(4, 500)
    integer :: i

    x = reshape(wiggles(size(x)), shape(x))
    call net%init([input([9]), dense(70, activation="relu"), dense(4)], dtype=real64)
    !$omp parallel do num_threads(4)
    do i = 1, size(x, 2)
      call net%predict(x(:, i), columns(:, i))
    end do
    call net%predict(x, batch)
    call check(all(columns == batch), "a column alone has the bits that it has in a batch")
  end subroutine the_hosts_threads_share_a_network

end program network_test
