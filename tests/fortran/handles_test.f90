!> Who owns a network. Under valgrind, this also shows that nothing leaks or is freed twice.
program handles_test
  use checks, only: check, check_error
  use neurtran, only: dense, input, network, sgd
  implicit none(type, external)

  type :: model
    type(network) :: net
  end type model

  integer, parameter :: stale_handle = 5

  call assignment_copies()
  call aliases_become_stale()
  call destroying_twice_and_building_again_are_fine()
  call arrays_and_components_are_finalised()

contains

  subroutine build(net, seed)
    type(network), intent(inout) :: net
    integer, intent(in) :: seed

    call net%init([input([2]), dense(3, activation="tanh", name="hidden"), dense(1)], seed=seed)
    call net%compile("mse", sgd(0.1))
  end subroutine build

  real function output(net)
    type(network), intent(in) :: net
    real :: y(1)

    call net%predict([1.0, 2.0], y)
    output = y(1)
  end function output

  subroutine assignment_copies()
    type(network) :: net, best, empty
    real :: before, y(1)
    integer :: stat

    call build(net, 1)
    call build(best, 2)
    before = output(net)
    best = net
    call net%train_step([1.0, 2.0], [5.0])
    call check(abs(output(net) - before) > 0, "the original changes")
    call net%destroy()
    call check(output(best) == before, "the copy neither changes nor dies with it")
    best = best
    call check(output(best) == before, "assigning to itself")
    best = empty
    call best%predict([1.0, 2.0], y, stat)
    call check(stat == stale_handle, "assigning an empty network")
  end subroutine assignment_copies

  subroutine aliases_become_stale()
    type(network), allocatable :: net, alias, moved
    real :: before, y(1)
    character(200) :: errmsg
    integer :: stat

    allocate (net)
    call build(net, 1)
    before = output(net)
    allocate (alias, source=net)
    call check(output(alias) == before, "an alias works")
    deallocate (alias)
    call check(output(net) == before, "an alias frees nothing")

    call move_alloc(net, moved)
    allocate (alias, source=moved)
    deallocate (moved)
    allocate (net)
    call build(net, 2)  ! It takes the old slot, and perhaps the old address.
    call alias%predict([1.0, 2.0], y, stat, errmsg)
    call check_error(stat, stale_handle, errmsg, "destroyed")
    call alias%destroy()
    call check(abs(output(net) - before) > 0, "a stale alias frees nothing")
  end subroutine aliases_become_stale

  subroutine destroying_twice_and_building_again_are_fine()
    type(network) :: net
    real :: before
    integer :: stat

    call net%destroy()
    call build(net, 1)
    before = output(net)
    call net%save("handles.h5")
    call build(net, 2)
    call net%load("handles.h5")
    call check(output(net) == before, "loading over a network")
    call net%destroy()
    call net%destroy()
    call net%save("handles.h5", stat)
    call check(stat == stale_handle, "a destroyed network is an error")
  end subroutine destroying_twice_and_building_again_are_fine

  subroutine arrays_and_components_are_finalised()
    type(network), allocatable :: ensemble(:)
    type(network) :: copies(3)
    type(model) :: first, second
    integer :: i

    allocate (ensemble(3))
    do i = 1, 3
      call build(ensemble(i), i)
    end do
    copies = ensemble
    call build(first%net, 3)
    second = first
    call first%net%destroy()
    deallocate (ensemble)
    call check(output(copies(3)) == output(second%net), "elements and components are copied")
  end subroutine arrays_and_components_are_finalised

end program handles_test
