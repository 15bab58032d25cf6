!> The host's procedures that training calls. The context that C hands back is the procedure's own address, so nothing
!> is stored here, and a copy of a network needs nothing of its original.
module neurtran_callbacks
  use, intrinsic :: iso_c_binding, only: c_f_pointer, c_f_procpointer, c_funloc, c_int32_t, c_null_funptr, c_null_ptr, c_ptr
  use, intrinsic :: iso_fortran_env, only: int64, real64
  use neurtran_abi, only: c_loss_batch, c_progress
  implicit none(type, external)
  private
  public :: neurtran_progress, loss_procedure, fit_callback, call_loss, call_callback, loss_context, callback_context

  !> Reports the state of `fit` to its callback after each batch.
  type :: neurtran_progress
    integer(int64) :: epoch = 0  !< The epoch that is under way or has just ended, counted from 1 since `compile`.
    integer(int64) :: steps = 0  !< The number of updates since `compile`.
    logical :: is_epoch_over = .false.
    logical :: has_validation_loss = .false.
    real(real64) :: loss = 0  !< The mean over the epoch so far.
    real(real64) :: validation_loss = huge(0.0_real64)  !< Huge if there is none: comparing a NaN could trap.
    real(real64) :: learning_rate = 0
    logical :: stop = .false.  !< Set it to stop `fit`. As an argument, its kind would have to be the host's default.
  end type neurtran_progress

  abstract interface
    !> A column holds the elements of one sample. `gradient` is that of each sample's loss by its output.
    subroutine loss_procedure(output, target, loss, gradient)
      import :: real64
      implicit none(type, external)
      real(real64), intent(in) :: output(:, :), target(:, :)
      real(real64), intent(out) :: loss(:), gradient(:, :)
    end subroutine loss_procedure

    !> It may use the network, but not train or replace it.
    subroutine fit_callback(progress)
      import :: neurtran_progress
      implicit none(type, external)
      type(neurtran_progress), intent(inout) :: progress
    end subroutine fit_callback
  end interface

  !> ifx keeps a local procedure pointer in static memory, but not a component.
  type :: host_procedures
    procedure(loss_procedure), pointer, nopass :: loss => null()
    procedure(fit_callback), pointer, nopass :: callback => null()
  end type host_procedures

contains

  recursive type(c_ptr) function loss_context(loss)
    procedure(loss_procedure) :: loss

    loss_context = transfer(c_funloc(loss), c_null_ptr)
  end function loss_context

  recursive type(c_ptr) function callback_context(callback)
    procedure(fit_callback) :: callback

    callback_context = transfer(c_funloc(callback), c_null_ptr)
  end function callback_context

  recursive function call_loss(batch, context) result(message) bind(c, name="")
    type(c_loss_batch), intent(in) :: batch
    type(c_ptr), value :: context
    type(c_ptr) :: message
    type(host_procedures) :: host
    real(real64), pointer :: outputs(:, :), targets(:, :), losses(:), gradient(:, :)

    call c_f_procpointer(transfer(context, c_null_funptr), host%loss)
    call c_f_pointer(batch%outputs, outputs, [batch%output_size, batch%samples])
    call c_f_pointer(batch%targets, targets, [batch%target_size, batch%samples])
    call c_f_pointer(batch%losses, losses, [batch%samples])
    call c_f_pointer(batch%gradient, gradient, [batch%output_size, batch%samples])
    call host%loss(outputs, targets, losses, gradient)
    message = c_null_ptr
  end function call_loss

  recursive function call_callback(given, context) result(stops) bind(c, name="")
    type(c_progress), intent(in) :: given
    type(c_ptr), value :: context
    integer(c_int32_t) :: stops
    type(host_procedures) :: host
    type(neurtran_progress) :: progress

    progress%epoch = given%epoch
    progress%steps = given%steps
    progress%is_epoch_over = given%is_epoch_over /= 0
    progress%has_validation_loss = given%has_validation_loss /= 0
    progress%loss = given%loss
    progress%validation_loss = given%validation_loss
    progress%learning_rate = given%learning_rate
    call c_f_procpointer(transfer(context, c_null_funptr), host%callback)
    call host%callback(progress)
    stops = merge(1_c_int32_t, 0_c_int32_t, progress%stop)
  end function call_callback

end module neurtran_callbacks
