!> Arrays that are no plain sections give the right values or an error, and nothing else of the host's changes.
program arrays_test
  use checks, only: check, check_error
  use hosts, only: build_identity, cell, check_cells, fresh_cells, is_explained, point_at, q_values, view
  use neurtran, only: avgpool1d, dense, input, maxpool1d, network, neurtran_array, neurtran_linearization, &
    neurtran_set_verbosity, pool_forward, pool_output_shape, sgd
  implicit none(type, external)

  real, parameter :: untouched(2, 3) = -1
  type(network) :: net
  type(cell), target :: cells(2, 3)
  real, target :: x(2, 3), y(2, 3)
  real, pointer :: q(:, :), rain(:, :)
  character(300) :: errmsg
  integer :: stat

  ! Otherwise the compiler loses the spacing of a pointer to a component in a plain call, as in a call of any procedure.
#if defined(__GFORTRAN__) && __GNUC__ > 12
  logical, parameter :: sees_pointers = .false.
#else
  logical, parameter :: sees_pointers = .true.
#endif

  call neurtran_set_verbosity(1)
  call build_identity(net)
  x = q_values
  call plain_calls_take_any_array()
  if (sees_pointers) call plain_calls_with_pointers_to_components()
  call lists_take_plain_sections()
  call lists_with_components()
  call lists_with_lower_bounds_of_zero()
#ifdef __GFORTRAN__
  call lists_refuse_vector_subscripts()
#endif
  call training_with_components()
  call parameters_and_poolings_with_components()
  call options_with_components()

contains

  subroutine start()
    cells = fresh_cells()
    call point_at(cells, q, rain)
    y = untouched
  end subroutine start

  !> After a call from `q` to `y`, or from `x` to `rain`, on the samples `first` to `last`.
  subroutine check_call(writes_rain, first, last, what)
    logical, intent(in) :: writes_rain
    integer, intent(in) :: first, last
    character(*), intent(in) :: what
    real :: expected(2, 3)

    expected = untouched
    if (.not. is_explained(stat, errmsg)) expected(:, first:last) = q_values(:, first:last)
    call check_cells(cells, merge(expected, untouched, writes_rain), what)
    call check(all(y == merge(untouched, expected, writes_rain)), what)
    call start()
  end subroutine check_call

  function doubled(array)
    real, intent(in) :: array(:, :)
    real, allocatable :: doubled(:, :)

    doubled = 2*array
  end function doubled

  subroutine plain_calls_take_any_array()
    type(neurtran_linearization) :: point
    integer :: deep(3), n

    call start()
    call net%predict(cells%q, cells%rain)
    call check_cells(cells, q_values, "components")
    call start()
    call net%predict(cells(:, 2)%q, cells(:, 3)%rain)
    call check_cells(cells, reshape([-1.0, -1.0, -1.0, -1.0, 3.0, 4.0], [2, 3]), "components of one column")
    call start()
    associate (from => cells%q, to => cells%rain)
      call net%predict(from, to, stat, errmsg)
    end associate
    call check_call(.true., 1, 3, "associate names of components")
    call net%linearize(cells%t, point)
    call net%adjoint(point, cells%q, cells%rain)
    call check_cells(cells, q_values, "components in a derivative")

    deep = [3, 1, 2]
    n = 1 + command_argument_count()
    call net%predict(x(:, deep), y)
    call check(all(y == q_values(:, deep)), "a vector subscript")
    call net%predict(doubled(x(:, deep(:n))), y(:, :n))
    call check(all(y(:, :n) == 2*q_values(:, deep(:n))), "a function's result")
    associate (sums => x + 1, picked => x(:, deep))
      call net%tangent(sums, picked - sums, y)
    end associate
    call check(all(y == q_values(:, deep) - q_values - 1), "associate names of expressions")
  end subroutine plain_calls_take_any_array

  subroutine plain_calls_with_pointers_to_components()
    type(view) :: held

    call start()
    call net%predict(q, y, stat, errmsg)
    call check_call(.false., 1, 3, "a pointer as the input")
    call net%predict(x, rain, stat, errmsg)
    call check_call(.true., 1, 3, "a pointer as the output")
    call net%predict(q(:, 2:), y(:, 2:), stat, errmsg)
    call check_call(.false., 2, 3, "a section of a pointer")
    call net%predict(q(:, 2), y(:, 2), stat, errmsg)
    call check_call(.false., 2, 2, "a pointer's column as the input")
    call net%predict(x(:, 2), rain(:, 2), stat, errmsg)
    call check_call(.true., 2, 2, "a pointer's column as the output")
    call net%adjoint(x, x, rain, stat, errmsg)
    call check_call(.true., 1, 3, "a pointer in a derivative")
    call point_at(cells, held%q, held%rain)
    call net%predict(held%q, held%rain, stat, errmsg)
    call check_call(.true., 1, 3, "pointers in a derived type")
    call net%predict((q), y)
    call check(all(y == q_values), "a copy of a pointer's values")
  end subroutine plain_calls_with_pointers_to_components

  subroutine lists_take_plain_sections()
    type :: state
      real :: before, fields(2, 3, 2)
      real, allocatable :: held(:, :)
    end type state
    type(state), target :: host
    type(neurtran_array) :: kept(1)
    real, target :: wide(-1:4, 0:2)
    real, pointer :: part(:, :)

    host%fields = -1
    allocate (host%held, source=q_values)
    call net%predict([neurtran_array(host%held)], [neurtran_array("y", host%fields(:, :, 2))])
    call check(all(host%fields(:, :, 2) == q_values) .and. all(host%fields(:, :, 1) == -1), "the arrays of one variable")
    wide = 0
    part => wide(4:0:-4, :)
    call net%predict([neurtran_array("x", x(:, 3:1:-1))], [neurtran_array(part)])
    call check(all(wide(4:0:-4, 2:0:-1) == q_values) .and. sum(wide) == sum(q_values), "a pointer to a reversed section")
    associate (from => wide(4:0:-4, :), to => y)
      call net%predict([neurtran_array(from)], [neurtran_array(to)])
    end associate
    call check(all(y == q_values(:, 3:1:-1)), "associate names of sections")
    kept = neurtran_array(host%held)
    host%held(:, :) = 5
    call net%predict(kept, [neurtran_array(y)])
    call check(all(y == 5), "a list refers to its arrays")
  end subroutine lists_take_plain_sections

  subroutine lists_with_components()
    type(network) :: single
    type(view) :: held

    call start()
    call net%predict([neurtran_array(cells%q)], [neurtran_array(y)], stat, errmsg)
    call check_call(.false., 1, 3, "a component as the input")
    call net%predict([neurtran_array(x)], [neurtran_array("y", cells%rain)], stat, errmsg)
    call check_call(.true., 1, 3, "a component as the output")
    call net%predict(neurtran_array(cells(:, 2)%q), neurtran_array(y(:, 2)), stat, errmsg)
    call check_call(.false., 2, 2, "a component of a section")
    call net%predict([neurtran_array(q(:, 2:))], [neurtran_array(rain(:, 2:))], stat, errmsg)
    call check_call(.true., 2, 3, "sections of pointers to components")
    call point_at(cells, held%q, held%rain)
    call net%tangent(neurtran_array(x), neurtran_array(held%q), neurtran_array(held%rain), stat, errmsg)
    call check_call(.true., 1, 3, "pointers in a derivative")
    associate (from => cells%q, to => cells%rain)
      call net%predict([neurtran_array(from)], [neurtran_array(to)], stat, errmsg)
    end associate
    call check_call(.true., 1, 3, "associate names of components")

    call single%init([input([1]), dense(1, init="identity")])
    call single%predict([neurtran_array(cells(2:2, 3)%q)], [neurtran_array(y(1:1, 1))], stat, errmsg)
    call check(is_explained(stat, errmsg) .or. y(1, 1) == 6, "one cell, which has no spacing to go by")
    call single%predict([neurtran_array(cells(2, 3)%q)], [neurtran_array(cells(1, 1)%rain)])
    call check(cells(1, 1)%rain == 6 .and. cells(1, 1)%t == 300, "a component of one variable")
  end subroutine lists_with_components

  subroutine lists_with_lower_bounds_of_zero()
    real, target :: from_zero(0:1, 0:2), mixed(0:1, 3)
    real, pointer :: strided(:)

    from_zero = q_values
    call net%predict([neurtran_array(from_zero(:, :))], [neurtran_array(mixed)])
    call check(all(mixed == q_values), "a section, and an array with one lower bound of 0")
    strided(0:) => from_zero(1, ::2)
    call net%predict([neurtran_array(strided)], [neurtran_array(y(:, 1))])
    call check(all(y(:, 1) == [2, 6]), "a pointer with a lower bound of 0 to a strided section")
    y = untouched
    call net%predict([neurtran_array(from_zero)], [neurtran_array(y)], stat, errmsg)
    if (stat /= 0) call check_error(stat, 1, errmsg, "x(:, :)")
    call check(all(y == merge(q_values, untouched, stat == 0)), "a whole array")
  end subroutine lists_with_lower_bounds_of_zero

#ifdef __GFORTRAN__
  !> Other compilers refuse these themselves, as refused_array.F90 shows.
  subroutine lists_refuse_vector_subscripts()
    real, target :: weights(3)
    integer :: deep(3), n

    deep = [3, 1, 2]
    n = 1 + command_argument_count()
    weights = 1
    call start()
    call net%predict([neurtran_array(x(:, deep))], [neurtran_array(y)], stat, errmsg)
    call check_error(stat, 1, errmsg, "vector subscript")
    call net%predict([neurtran_array(x(:, :n))], [neurtran_array("y", y(:, deep(:n)))], stat, errmsg)
    call check_error(stat, 1, errmsg, "neurtran_copies")
    call net%adjoint(neurtran_array(x), neurtran_array(x), neurtran_array(y(:, deep)), stat, errmsg)
    call check_error(stat, 1, errmsg, "vector subscript")
    call net%compile("mse", sgd())
    call net%fit(x, x, weights=neurtran_array(weights(deep)), stat=stat, errmsg=errmsg)
    call check_error(stat, 1, errmsg, "x(:, :)")
    call check(all(y == untouched), "a refused call writes nothing")
    call check(net%steps() == 0, "a refused call trains nothing")
  end subroutine lists_refuse_vector_subscripts
#endif

  subroutine training_with_components()
    real, parameter :: zeros(2, 3) = 0
    type(cell) :: figures(2)
    real :: loss

    call start()
    call net%compile("mse", sgd(0), metrics="mae")
    call net%evaluate(cells%q, 0*cells%t, loss)
    call check(abs(loss - 91.0/6) < 1e-5, "a component and an expression")
    call net%evaluate(x, zeros, loss, stat, errmsg, mask=neurtran_array(cells%is_wet))
    call check(is_explained(stat, errmsg) .or. abs(loss - 86.0/4) < 1e-5, "a mask")
    call net%evaluate(x, zeros, loss, stat, errmsg, weights=neurtran_array(cells(1, :)%q))
    call check(is_explained(stat, errmsg) .or. abs(loss - (5 + 3*25 + 5*61)/18.0) < 1e-5, "weights")
    call net%evaluate(q, zeros, loss, stat, errmsg)
    if (sees_pointers) call check(is_explained(stat, errmsg) .or. abs(loss - 91.0/6) < 1e-5, "a pointer")
    call net%fit(x, x, validation_x=neurtran_array(cells%q), validation_y=neurtran_array(y), stat=stat, errmsg=errmsg)
    if (.not. is_explained(stat, errmsg)) call check(all(abs(net%history("val_loss") - 139.0/6) < 1e-5), "validation")
    call net%train_step(x, x, loss, stat, errmsg, outputs=neurtran_array(cells%rain))
    call check_call(.true., 1, 3, "the outputs of a step")

    figures = cell(0, 0, 0, .false., 0)
    call net%evaluate(x, zeros, stat=stat, errmsg=errmsg, metrics="loss mae", scores=figures%q)
    call check(is_explained(stat, errmsg) .or. all(abs(figures%q - [91.0/6, 3.5]) < 1e-5), "scores")
    call check(all(figures%t == 0 .and. figures%rain == 0), "scores leave the other components alone")
  end subroutine training_with_components

  subroutine parameters_and_poolings_with_components()
    real, parameter :: identity(2, 3) = reshape([1, 0, 0, 1, -1, -1], [2, 3])
    type(network) :: pooling
    real :: means(1, 3)

    call start()
    call net%get_parameters(cells(:, :2)%rain, "y.B")
    call check_cells(cells, identity, "parameters")
    call start()
    call pool_forward(avgpool1d(2), cells%q, means, mask=cells(:, 2)%is_wet, weights=cells(:, 1)%q)
    call check(all(abs(means(1, :) - [5, 11, 17]/3.0) < 1e-5), "a pooling")
    call pool_forward(maxpool1d(1), neurtran_array(x), neurtran_array(cells%rain), stat=stat, errmsg=errmsg)
    call check_call(.true., 1, 3, "a pooling into a list's component")
    if (.not. sees_pointers) return

    call net%get_parameters(rain(:, :2), "y.B", stat, errmsg)
    call check_cells(cells, merge(untouched, identity, is_explained(stat, errmsg)), "a pointer")
    call start()
    call pool_forward(maxpool1d(1), q, y, stat=stat, errmsg=errmsg)
    call check_call(.false., 1, 3, "a pooling of a pointer")
    call pool_forward(avgpool1d(2), x, means, weights=q(:, 1), stat=stat, errmsg=errmsg)
    call check(is_explained(stat, errmsg) .or. all(abs(means(1, :) - [5, 11, 17]/3.0) < 1e-5), "weights by a pointer")

    call pooling%init([input([2, 3]), avgpool1d(2, name="mean")])
    call pooling%set_cells("mean", weights=q(:, 1), stat=stat, errmsg=errmsg)
    if (is_explained(stat, errmsg)) call pooling%set_cells("mean", weights=cells(:, 1)%q)
    call pooling%predict(x, means)
    call check(all(abs(means(1, :) - [5, 11, 17]/3.0) < 1e-5), "the cells of a layer")
  end subroutine parameters_and_poolings_with_components

  subroutine options_with_components()
    type(network) :: other
    type(cell) :: axes(2)
    integer, allocatable :: extents(:)
    real :: loss

    axes = [cell(9, 3, 9, .true., 2), cell(9, 9, 9, .true., 5)]
    call other%init([input(axes%kind)], stat=stat, errmsg=errmsg)
    if (.not. is_explained(stat, errmsg)) call check(all(other%input_shape() == [2, 5]), "a layer's option")
    call other%init([input([axes%kind])])
    call check(all(other%input_shape() == [2, 5]), "a copy of a layer's option")
    allocate (extents, source=net%output_shape(for_shape=axes%kind, stat=stat, errmsg=errmsg))
    if (.not. is_explained(stat, errmsg)) call check(all(extents == [2, 5]), "for_shape")
    extents = pool_output_shape(maxpool1d(2), axes%kind, stat, errmsg)
    if (.not. is_explained(stat, errmsg)) call check(all(extents == [1, 5]), "the shape of a pooling")
    call net%compile("mse", sgd(), stat, errmsg, loss_weights=axes(:1)%q)
    if (is_explained(stat, errmsg)) return
    call net%evaluate(x, x + 1, loss)
    call check(abs(loss - 3) < 1e-5, "loss_weights")
  end subroutine options_with_components

end program arrays_test
