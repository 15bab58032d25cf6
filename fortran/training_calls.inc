  !> `loss` receives the mean loss of the last epoch, if there was one. Each `neurtran_array` may also be a list of them.
  recursive subroutine STEM(fit_)SUFFIX(self, x, y, epochs, batch_size, shuffle, loss, stat, errmsg, batch_first, weights, &
                                        mask, validation_x, validation_y, validation_weights, validation_mask, &
                                        validation_split, until_epoch, patience, min_delta, restore_best, checkpoint, &
                                        checkpoint_steps, buffer_bytes, callback)
    class(network), intent(inout) :: self
    X_TYPE, intent(in) :: x
    Y_TYPE, intent(in) :: y
    class(*), intent(in), optional :: epochs, batch_size, shuffle
    class(*), intent(inout), optional :: loss, stat
    character(*), intent(inout), optional :: errmsg
    class(*), intent(in), optional :: batch_first
    LIST, intent(in), optional :: weights, mask, validation_x, validation_y, &
      validation_weights, validation_mask
    class(*), intent(in), optional :: validation_split, until_epoch, patience, min_delta, restore_best
    character(*), intent(in), optional :: checkpoint
    class(*), intent(in), optional :: checkpoint_steps, buffer_bytes
    procedure(fit_callback), optional :: callback
    type(examples), target :: training, validation

    call gather(training, batch_first, ARRAYS(x), ARRAYS(y), LISTED(weights), LISTED(mask))
    validation%stream = training%stream
    call gather(validation, batch_first, LISTED(validation_x), LISTED(validation_y), &
                LISTED(validation_weights), LISTED(validation_mask))
    call run_fit(self%handle, training, validation, &
                 fit_options(epochs, batch_size, shuffle, validation_split, until_epoch, patience, min_delta, restore_best, &
                             checkpoint, checkpoint_steps, buffer_bytes), callback, loss, stat, errmsg)
  end subroutine

  !> `outputs` receives the network's outputs from before the update.
  recursive subroutine STEM(step_)SUFFIX(self, x, y, loss, stat, errmsg, batch_first, weights, mask, outputs)
    class(network), intent(inout) :: self
    X_TYPE, intent(in) :: x
    Y_TYPE, intent(in) :: y
    class(*), intent(inout), optional :: loss, stat
    character(*), intent(inout), optional :: errmsg
    class(*), intent(in), optional :: batch_first
    LIST, intent(in), optional :: weights, mask
    RESULTS, optional :: outputs
    type(examples), target :: batch

    call gather(batch, batch_first, ARRAYS(x), ARRAYS(y), &
                LISTED(weights), LISTED(mask), LISTED(outputs))
    call run_step(self%handle, batch, .true., loss, stat, errmsg)
  end subroutine

  recursive subroutine STEM(gradients_)SUFFIX(self, x, y, loss, stat, errmsg, batch_first, weights, mask)
    class(network), intent(inout) :: self
    X_TYPE, intent(in) :: x
    Y_TYPE, intent(in) :: y
    class(*), intent(inout), optional :: loss, stat
    character(*), intent(inout), optional :: errmsg
    class(*), intent(in), optional :: batch_first
    LIST, intent(in), optional :: weights, mask
    type(examples), target :: batch

    call gather(batch, batch_first, ARRAYS(x), ARRAYS(y), LISTED(weights), LISTED(mask))
    call run_step(self%handle, batch, .false., loss, stat, errmsg)
  end subroutine

  !> `metrics` holds names separated by blanks, and `scores`, a real or an array, receives one value for each. With
  !> `per_element`, each metric has a value for each element of a sample; with `axis`, for each index along that axis of a
  !> sample.
  recursive subroutine STEM(evaluate_)SUFFIX(self, x, y, loss, stat, errmsg, batch_first, weights, mask, batch_size, &
                                             metrics, scores, per_element, axis)
    class(network), intent(inout) :: self
    X_TYPE, intent(in) :: x
    Y_TYPE, intent(in) :: y
    class(*), intent(inout), optional :: loss, stat
    character(*), intent(inout), optional :: errmsg
    class(*), intent(in), optional :: batch_first
    LIST, intent(in), optional :: weights, mask
    class(*), intent(in), optional :: batch_size, per_element, axis
    character(*), intent(in), optional :: metrics
    class(*), intent(inout), optional :: scores(..)
    type(examples), target :: batch
    real(real64), allocatable :: figures(:)

    call gather(batch, batch_first, ARRAYS(x), ARRAYS(y), LISTED(weights), LISTED(mask))
    call run_evaluate(self%handle, batch, evaluate_options(batch_size, per_element, axis), loss, metrics, scores, figures, &
                      stat, errmsg)
    if (.not. (present(scores) .and. allocated(figures))) return
    select rank (scores)
    rank (0)
      call store_real(figures(1), scores)
    rank (1)
      call store_list(figures, scores)
    rank (2)
      call store_table(figures, scores)
    end select
  end subroutine
#undef SUFFIX
#undef Y_TYPE
