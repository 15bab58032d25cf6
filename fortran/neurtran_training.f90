!> What the calls that train do with a network's handle, whatever the types of their arrays.
module neurtran_training
  use, intrinsic :: iso_c_binding, only: c_double, c_f_pointer, c_funloc, c_funptr, c_int32_t, c_int64_t, c_null_char, &
    c_null_funptr, c_null_ptr, c_ptr, c_size_t
  use, intrinsic :: iso_fortran_env, only: int64, real64
  use neurtran_abi, only: c_attribute, neurtran_network_adapt_with, neurtran_network_compile, &
    neurtran_network_compute_gradients, neurtran_network_fit_many, neurtran_network_history, neurtran_network_predict_to_file, &
    neurtran_network_refuse, neurtran_network_set_learning_rate, neurtran_network_set_loss, neurtran_network_train_step_many
  use neurtran_callbacks, only: call_callback, call_loss, callback_context, fit_callback, loss_context, loss_procedure
  use neurtran_descriptions, only: described, description, is_refused, max_attributes, number_in, read_numbers, set_numbers, &
    set_scalar, set_text, to_c
  use neurtran_examples, only: complaint_length, examples
  use neurtran_optimizers, only: neurtran_optimizer, neurtran_schedule, optimizer_description, schedule_description
  use neurtran_results, only: is_real, refuse, report, store_real
  implicit none(type, external)
  private
  public :: compile_options, fit_options, is_refused_by_all, read_history
  public :: run_adapt, run_compile, run_fit, run_predict_to_file, run_set_learning_rate, run_set_loss, run_step

contains

  recursive function compile_options(l1, l2, clip_norm, clip_value, accumulate, huber_delta, loss_weights, &
                                     metrics, block_size) result(options)
    class(*), intent(in), optional :: l1, l2, clip_norm, clip_value, accumulate, huber_delta, loss_weights(..), block_size
    character(*), intent(in), optional :: metrics
    type(description) :: options
    real(real64), allocatable :: factors(:)

    options = described("options")
    call set_scalar(options, "l1", l1)
    call set_scalar(options, "l2", l2)
    call set_scalar(options, "clip_norm", clip_norm)
    call set_scalar(options, "clip_value", clip_value)
    call set_scalar(options, "accumulate", accumulate)
    call set_scalar(options, "huber_delta", huber_delta)
    call set_scalar(options, "block_size", block_size)
    call set_text(options, "metrics", metrics)
    if (.not. present(loss_weights)) return
    call read_numbers(options, "loss_weights", loss_weights, factors)
    call set_numbers(options, "loss_weights", factors)
  end function compile_options

  recursive function fit_options(epochs, batch_size, shuffle, validation_split, until_epoch, patience, min_delta, restore_best, &
                                 checkpoint, checkpoint_steps, buffer_bytes) result(options)
    class(*), intent(in), optional :: epochs, batch_size, shuffle, validation_split, until_epoch, patience, min_delta, &
      restore_best, checkpoint_steps, buffer_bytes
    character(*), intent(in), optional :: checkpoint
    type(description) :: options

    options = described("options")
    call set_scalar(options, "epochs", epochs)
    call set_scalar(options, "batch_size", batch_size)
    call set_scalar(options, "shuffle", shuffle)
    call set_scalar(options, "validation_split", validation_split)
    call set_scalar(options, "until_epoch", until_epoch)
    call set_scalar(options, "patience", patience)
    call set_scalar(options, "min_delta", min_delta)
    call set_scalar(options, "restore_best", restore_best)
    call set_scalar(options, "checkpoint_steps", checkpoint_steps)
    call set_scalar(options, "buffer_bytes", buffer_bytes)
    call set_text(options, "checkpoint", checkpoint)
  end function fit_options

  recursive subroutine run_compile(handle, loss, optimizer, schedule, options, stat, errmsg, own_loss)
    integer(c_int64_t), intent(in) :: handle
    character(*), intent(in) :: loss
    type(neurtran_optimizer), intent(in) :: optimizer
    type(neurtran_schedule), intent(in), optional :: schedule
    type(description), intent(in), target :: options
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    procedure(loss_procedure), optional :: own_loss
    type(description), target :: rule, rates
    type(c_attribute), target :: attributes(max_attributes, 3)
    integer(c_int32_t) :: status

    rule = optimizer_description(optimizer)
    rates = described("constant")
    if (present(schedule)) rates = schedule_description(schedule)
    if (is_refused(rule, "optimizer", stat, errmsg)) return
    if (is_refused(rates, "schedule", stat, errmsg)) return
    if (is_refused(options, "compile", stat, errmsg)) return
    status = neurtran_network_compile(handle, trim(loss)//c_null_char, to_c(rule, attributes(:, 1)), &
                                      to_c(rates, attributes(:, 2)), to_c(options, attributes(:, 3)))
    call report(status, stat, errmsg)
    if (status == 0 .and. present(own_loss)) call run_set_loss(handle, own_loss, stat, errmsg)
  end subroutine run_compile

  recursive subroutine run_set_loss(handle, loss, stat, errmsg)
    integer(c_int64_t), intent(in) :: handle
    procedure(loss_procedure) :: loss
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call report(neurtran_network_set_loss(handle, c_funloc(call_loss), loss_context(loss)), stat, errmsg)
  end subroutine run_set_loss

  recursive subroutine run_set_learning_rate(handle, rate, stat, errmsg)
    integer(c_int64_t), intent(in) :: handle
    class(*), intent(in) :: rate
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(description) :: options
    real(c_double) :: number

    number = number_in(options, "rate", rate)
    if (is_refused(options, "set_learning_rate", stat, errmsg)) return
    call report(neurtran_network_set_learning_rate(handle, number), stat, errmsg)
  end subroutine run_set_learning_rate

  recursive subroutine read_history(handle, name, figures, stat, errmsg)
    integer(c_int64_t), intent(in) :: handle
    character(*), intent(in) :: name
    real(real64), allocatable, intent(out) :: figures(:)
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    real(c_double), pointer :: values(:)
    type(c_ptr) :: address
    integer(c_size_t) :: length

    address = c_null_ptr
    length = 0
    call report(neurtran_network_history(handle, trim(name)//c_null_char, address, length), stat, errmsg)
    allocate (figures(length))
    if (length == 0) return
    call c_f_pointer(address, values, [length])
    figures(:) = values
  end subroutine read_history

  !> Reports what is wrong with the arguments of a call that the ranks make together, to them too.
  recursive logical function is_refused_by_all(handle, complaint, loss, stat, errmsg, options, owner)
    integer(c_int64_t), intent(in) :: handle
    character(*), intent(in) :: complaint
    class(*), intent(in), optional :: loss
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(description), intent(in), optional :: options
    character(*), intent(in), optional :: owner
    character(complaint_length) :: message
    integer :: status

    message = complaint
    if (.not. is_real(loss)) message = "loss must be a variable of the kind real32 or real64"
    is_refused_by_all = message /= ""
    if (present(options) .and. .not. is_refused_by_all) is_refused_by_all = is_refused(options, owner, status, message)
    if (is_refused_by_all) call report(neurtran_network_refuse(handle, trim(message)//c_null_char), stat, errmsg)
  end function is_refused_by_all

  !> `validation` has the stream of the whole call.
  recursive subroutine run_fit(handle, training, validation, options, callback, loss, stat, errmsg)
    integer(c_int64_t), value :: handle
    type(examples), intent(in), target :: training, validation
    type(description), intent(in), target :: options
    procedure(fit_callback), optional :: callback
    class(*), intent(inout), optional :: loss, stat
    character(*), intent(inout), optional :: errmsg
    real(c_double), parameter :: untouched = -huge(0.0_c_double)  ! Not a NaN: flang does not keep the bits of a constant one.
    type(c_attribute), target :: attributes(max_attributes)
    type(c_funptr) :: caller
    type(c_ptr) :: context
    real(c_double) :: found
    integer(c_int32_t) :: status

    if (is_refused_by_all(handle, merge(training%complaint, validation%complaint, training%complaint /= ""), loss, stat, &
                          errmsg, options, "fit")) return
    caller = c_null_funptr
    context = c_null_ptr
    if (present(callback)) then
      caller = c_funloc(call_callback)
      context = callback_context(callback)
    end if
    found = untouched
    status = neurtran_network_fit_many(handle, training%c, validation%c, to_c(options, attributes), caller, context, found, &
                                       validation%stream%handle)
    if (transfer(found, 0_int64) /= transfer(untouched, 0_int64)) call store_real(found, loss)
    call report(status, stat, errmsg)
  end subroutine run_fit

  !> `train_step` if it `updates`, and else `compute_gradients`.
  recursive subroutine run_step(handle, batch, updates, loss, stat, errmsg)
    integer(c_int64_t), value :: handle
    type(examples), intent(in), target :: batch
    logical, intent(in) :: updates
    class(*), intent(inout), optional :: loss, stat
    character(*), intent(inout), optional :: errmsg
    real(c_double) :: found
    integer(c_int32_t) :: status

    if (is_refused_by_all(handle, batch%complaint, loss, stat, errmsg)) return
    found = 0
    if (updates) then
      status = neurtran_network_train_step_many(handle, batch%c, batch%outputs%views, size(batch%outputs%views, kind=c_size_t), &
                                                found, batch%stream%handle)
    else
      status = neurtran_network_compute_gradients(handle, batch%c, found, batch%stream%handle)
    end if
    if (status == 0) call store_real(found, loss)
    call report(status, stat, errmsg)
  end subroutine run_step

  recursive subroutine run_adapt(handle, given, accumulate, stat, errmsg)
    integer(c_int64_t), intent(in) :: handle
    type(examples), intent(in), target :: given
    class(*), intent(in), optional :: accumulate
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(description), target :: options
    type(c_attribute), target :: attributes(max_attributes)

    options = described("options")
    call set_scalar(options, "accumulate", accumulate)
    if (is_refused_by_all(handle, given%complaint, stat=stat, errmsg=errmsg, options=options, owner="adapt")) return
    call report(neurtran_network_adapt_with(handle, given%c, to_c(options, attributes), given%stream%handle), stat, errmsg)
  end subroutine run_adapt

  recursive subroutine run_predict_to_file(handle, given, path, names, stat, errmsg)
    integer(c_int64_t), intent(in) :: handle
    type(examples), intent(in), target :: given
    character(*), intent(in) :: path
    character(*), intent(in), optional :: names
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: chosen

    chosen = ""
    if (present(names)) chosen = trim(names)
    if (given%complaint /= "") then
      call refuse(trim(given%complaint), stat, errmsg)
    else
      call report(neurtran_network_predict_to_file(handle, given%c, trim(path)//c_null_char, chosen//c_null_char), stat, errmsg)
    end if
  end subroutine run_predict_to_file

end module neurtran_training
