  recursive subroutine compile_named(self, loss, optimizer, stat, errmsg, schedule, l1, l2, clip_norm, clip_value, accumulate, &
                                     huber_delta, loss_weights, metrics, block_size)
    class(network), intent(inout) :: self
    character(*), intent(in) :: loss
    type(neurtran_optimizer), intent(in) :: optimizer
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(neurtran_schedule), intent(in), optional :: schedule
    class(*), intent(in), optional :: l1, l2, clip_norm, clip_value, accumulate, huber_delta, loss_weights(..), block_size
    character(*), intent(in), optional :: metrics

    call run_compile(self%handle, loss, optimizer, schedule, &
                     compile_options(l1, l2, clip_norm, clip_value, accumulate, huber_delta, loss_weights, metrics, &
                                     block_size), stat, errmsg)
  end subroutine compile_named

  recursive subroutine compile_own(self, loss, optimizer, stat, errmsg, schedule, l1, l2, clip_norm, clip_value, accumulate, &
                                   huber_delta, loss_weights, metrics, block_size)
    class(network), intent(inout) :: self
    procedure(loss_procedure) :: loss
    type(neurtran_optimizer), intent(in) :: optimizer
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(neurtran_schedule), intent(in), optional :: schedule
    class(*), intent(in), optional :: l1, l2, clip_norm, clip_value, accumulate, huber_delta, loss_weights(..), block_size
    character(*), intent(in), optional :: metrics

    call run_compile(self%handle, "custom", optimizer, schedule, &
                     compile_options(l1, l2, clip_norm, clip_value, accumulate, huber_delta, loss_weights, metrics, &
                                     block_size), stat, errmsg, loss)
  end subroutine compile_own

  !> Sets the procedure that computes a custom loss. A checkpoint cannot hold a procedure, so call this after `load`.
  recursive subroutine set_loss(self, loss, stat, errmsg)
    class(network), intent(inout) :: self
    procedure(loss_procedure) :: loss
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call run_set_loss(self%handle, loss, stat, errmsg)
  end subroutine set_loss

  !> Updates the weights with the gradient from `compute_gradients`, `accumulate_gradients` or `set_gradients`.
  recursive subroutine apply_gradients(self, stat, errmsg)
    class(network), intent(inout) :: self
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call report(neurtran_network_apply_gradients(self%handle, c_null_ptr), stat, errmsg)
  end subroutine apply_gradients

  !> Returns the value of `name`, such as "loss" or "val_mae", for each epoch since `compile`.
  recursive function history(self, name, stat, errmsg) result(figures)
    class(network), intent(in) :: self
    character(*), intent(in) :: name
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    real(real64), allocatable :: figures(:)

    call read_history(self%handle, name, figures, stat, errmsg)
  end function history

  !> Returns the number of updates since `compile`.
  recursive integer(int64) function step_count(self, stat, errmsg)
    class(network), intent(in) :: self
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg

    step_count = 0
    call report(neurtran_network_steps(self%handle, step_count), stat, errmsg)
  end function step_count

  !> Returns the number of epochs that have ended since `compile`.
  recursive integer(int64) function epoch_count(self, stat, errmsg)
    class(network), intent(in) :: self
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg

    epoch_count = 0
    call report(neurtran_network_epochs(self%handle, epoch_count), stat, errmsg)
  end function epoch_count

  !> Returns the learning rate of the next update.
  recursive real(real64) function learning_rate(self, stat, errmsg)
    class(network), intent(in) :: self
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg

    learning_rate = 0
    call report(neurtran_network_learning_rate(self%handle, learning_rate), stat, errmsg)
  end function learning_rate

  !> Sets the optimiser's base learning rate, to which the schedule applies.
  recursive subroutine set_learning_rate(self, rate, stat, errmsg)
    class(network), intent(inout) :: self
    class(*), intent(in) :: rate
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call run_set_learning_rate(self%handle, rate, stat, errmsg)
  end subroutine set_learning_rate

