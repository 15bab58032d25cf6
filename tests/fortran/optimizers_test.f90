!> Every option of an optimiser or a schedule arrives. The network is one weight `w`, whose loss is `(w - goal)**2`.
program optimizers_test
  use, intrinsic :: iso_fortran_env, only: real64
  use checks, only: check, check_error
  use neurtran, only: adagrad, adamw, dense, input, lbfgs, network, neurtran_optimizer, neurtran_schedule, &
    rate_schedule, rmsprop, sgd
  implicit none(type, external)
  type(network) :: net
  real(real64), parameter :: one(1) = 1
  real(real64) :: start(1), g, first
  integer :: stat
  character(200) :: errmsg

  ! The first gradient is 4.
  call check_moves(sgd(0.125, momentum=0.5, nesterov=.true.), 1, 0.75_real64, "sgd")
  call check_moves(adagrad(0.5, epsilon=4), 1, 0.25_real64, "adagrad")
  g = 3.5
  call check_moves(rmsprop(0.25, alpha=0.75, epsilon=2, momentum=0.5), 2, 0.375 + g/4/(sqrt(3 + g**2/4) + 2), "rmsprop")
  first = 0.25 + start(1)/8
  g = 4 - 2*first
  call check_moves(adamw(0.5, beta1=0.5, beta2=0.75, epsilon=4, weight_decay=0.25), 2, &
                   first + (start(1) - first)/8 + (2 + g)/3/(sqrt((48 + 4*g**2)/7) + 4), "adamw")
  call check_moves(lbfgs(), 1, 2.0_real64, "lbfgs")
  call check_moves(lbfgs(8, iterations=1, line_search="none"), 1, 8.0_real64, "lbfgs without a search")
  call check_moves(lbfgs(gradient_tolerance=5), 1, 0.0_real64, "gradient_tolerance")
  call check_moves(lbfgs(change_tolerance=17), 1, 0.0_real64, "change_tolerance")
  call net%compile("mse", lbfgs(history=0), stat=stat, errmsg=errmsg)
  call check_error(stat, 1, errmsg, "history must be at least 1")

  call check_rates(rate_schedule("step", steps=2, factor=0.5, minimum=0.375, warmup=2), [4, 8, 8, 8, 4, 4, 3])
  call check_rates(rate_schedule("plateau", steps=1, factor=0.5, patience=1, threshold=0.5), [8, 8, 8, 4, 4, 2])
  call net%compile("mse", sgd(), schedule=rate_schedule("cosine"), stat=stat, errmsg=errmsg)
  call check_error(stat, 1, errmsg, "steps is missing")

contains

  subroutine check_moves(optimizer, updates, distance, what)
    type(neurtran_optimizer), intent(in) :: optimizer
    integer, intent(in) :: updates
    real(real64), intent(in) :: distance
    character(*), intent(in) :: what
    real(real64) :: found(1)
    integer :: i

    call net%init([input([1]), dense(1, use_bias=.false.)], seed=0, dtype=real64)
    call net%predict(one, start)
    call net%compile("mse", optimizer)
    do i = 1, updates
      call net%train_step(one, start - 2)
    end do
    call net%predict(one, found)
    call check(abs(start(1) - found(1) - distance) < 1e-12, what)
  end subroutine check_moves

  !> With an input of zero, the loss is the target's square, which falls a little each time.
  subroutine check_rates(schedule, eighths)
    type(neurtran_schedule), intent(in) :: schedule
    integer, intent(in) :: eighths(:)
    integer :: i

    call net%compile("mse", sgd(1), schedule=schedule)
    do i = 1, size(eighths)
      call check(8*net%learning_rate() == eighths(i), "a schedule's rate")
      call net%train_step(0*one, (100 - i)*one)
    end do
  end subroutine check_rates

end program optimizers_test
