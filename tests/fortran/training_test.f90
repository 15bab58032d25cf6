!> The procedures that training calls, and what they see.
module training_hosts
  use, intrinsic :: ieee_arithmetic, only: ieee_get_halting_mode, ieee_invalid
  use, intrinsic :: iso_fortran_env, only: int32, real64
  use checks, only: check
  use neurtran, only: network, neurtran_progress
  implicit none(type, external)
  private
  public :: watched, bystander, host_traps, watch, pinball, check_mode

  type(network) :: watched, bystander
  logical(int32) :: host_traps = .false.

contains

  subroutine check_mode()
    logical(int32) :: traps

    call ieee_get_halting_mode(ieee_invalid, traps)
    call check(logical(traps .eqv. host_traps), "the host's procedures run in its mode")
  end subroutine check_mode

  !> For epochs of 3 batches.
  subroutine watch(progress)
    type(neurtran_progress), intent(inout) :: progress
    real :: y(3)

    call check_mode()
    call check(progress%steps == watched%steps() .and. progress%epoch == (progress%steps + 2)/3, "the place of a callback")
    call check(progress%is_epoch_over .eqv. mod(int(progress%steps), 3) == 0, "the end of an epoch")
    call check(progress%has_validation_loss .eqv. progress%validation_loss < 100, "no validation loss is a huge one")
    call check(logical(progress%has_validation_loss .eqv. progress%is_epoch_over), "validation ends an epoch")
    call check(size(watched%history("loss")) == progress%steps/3, "the history so far")
    call watched%predict([1.0, 2.0, 3.0, 4.0], y)
    call bystander%fit([1.0, 2.0, 3.0, 4.0], y)
    if (progress%steps == 4) call watched%save("watched.h5")
    if (progress%steps == 6) call watched%set_learning_rate(0.125)
    progress%stop = progress%steps == 7
  end subroutine watch

  !> Three quantiles of one target.
  subroutine pinball(output, target, loss, gradient)
    real(real64), intent(in) :: output(:, :), target(:, :)
    real(real64), intent(out) :: loss(:), gradient(:, :)
    real(real64), parameter :: levels(3) = [0.2_real64, 0.5_real64, 0.8_real64]
    integer :: sample

    call check_mode()
    call check(all(shape(target) == [1, size(loss)]) .and. all(shape(gradient) == [3, size(loss)]), "a column for each sample")
    do sample = 1, size(loss)
      gradient(:, sample) = merge(1 - levels, -levels, output(:, sample) > target(1, sample))
      loss(sample) = sum(gradient(:, sample)*(output(:, sample) - target(1, sample)))
    end do
  end subroutine pinball

end module training_hosts

!> Every option of training reaches the core, and means there what it should.
program training_test
  use, intrinsic :: ieee_arithmetic, only: ieee_get_halting_mode, ieee_invalid
  use, intrinsic :: iso_fortran_env, only: int32, int64, real32, real64
  use checks, only: check, check_error, squares, wiggles
  use neurtran, only: adam, dense, input, network, neurtran_array, neurtran_set_verbosity, rate_schedule, sgd, standardize
  use training_hosts, only: bystander, host_traps, pinball, watch, watched
  implicit none(type, external)

  integer, parameter :: invalid_argument = 1, not_finite = 6, samples = 11
  integer(int64), parameter :: nan_bits = -1
  real(real64), target :: x(4, samples), y(3, samples)
  character(300) :: errmsg
  integer :: stat

  call ieee_get_halting_mode(ieee_invalid, host_traps)
  call neurtran_set_verbosity(1)
  x = reshape(wiggles(size(x)), shape(x))
  y = x(:3, :)*x(2:, :)

  call weights_and_masks_count()
  call labels_count_from_1_in_every_form()
  call the_options_of_compile_arrive()
  call the_hosts_loss_trains()
  call a_callback_uses_the_network_and_stops()
  call fit_validates_stops_early_and_restarts()
  call several_inputs_go_by_name_or_place()
  call adapt_fits_the_inputs()
  call bad_arguments_change_nothing()

contains

  subroutine build(net)
    type(network), intent(inout) :: net

    call net%init([input([4]), dense(3)], dtype=real64, seed=5)
    call net%compile("mse", sgd(0.25), metrics="mae rmse")
  end subroutine build

  function outputs_of(net) result(outputs)
    type(network), intent(in) :: net
    real(real64) :: outputs(3, samples)

    call net%predict(x, outputs)
  end function outputs_of

  !> The weights and the bias of a linear network.
  function numbers_of(net) result(numbers)
    type(network), intent(in) :: net
    real(real64) :: numbers(3, 5)
    integer :: i, j

    call net%predict(reshape([((merge(1, 0, i == j), i=1, 4), j=1, 5)], [4, 5])*1.0, numbers)
    numbers(:, :4) = numbers(:, :4) - spread(numbers(:, 5), 2, 4)
  end function numbers_of

  logical function is_near(found, expected)
    real(real64), intent(in) :: found, expected

    is_near = abs(found - expected) < 1e-12_real64
  end function is_near

  subroutine weights_and_masks_count()
    type(network) :: net, other, transposed
    real(real32), target :: weights(2*samples), shares(3)
    real(real64), target :: outputs(3, samples), holed(3, samples)
    logical, target :: mask(3, samples), mask_first(samples, 3)
    real(real64) :: errors(3, samples), factors(3, samples), loss, scores(3)
    real :: score

    call build(net)
    other = net
    transposed = net
    weights = real(1.5 + wiggles(size(weights)), real32)
    mask = x(2:, :) > -0.5
    mask_first = transpose(mask)
    holed = merge(y, transfer(nan_bits, loss), mask)
    errors = outputs_of(net) - y
    factors = merge(spread(real(weights(::2), real64), 1, 3), 0.0_real64, mask)

    scores = -1
    call net%evaluate(x, holed, loss, weights=neurtran_array(weights(::2)), mask=neurtran_array(mask), batch_size=4, &
                      metrics=" rmse  mae", scores=scores(::2))
    call check(is_near(loss, sum(factors*errors**2)/sum(factors)), "a weighted loss")
    call check(is_near(scores(1), sqrt(loss)) .and. scores(2) == -1 .and. &
               is_near(scores(3), sum(factors*abs(errors))/sum(factors)), "scores come in the order asked for")
    shares = [2.0_real32, 0.0_real32, 0.5_real32]
    call net%evaluate(x, y, mask=neurtran_array(shares), metrics="mae", scores=score)
    call check(abs(score - sum(matmul(shares, abs(errors)))/(2.5*samples)) < 1e-6, "a real mask for all the samples")

    call net%train_step(x, holed, scores(1), weights=neurtran_array(weights(::2)), mask=neurtran_array(mask), &
                        outputs=neurtran_array(outputs))
    call check(is_near(scores(1), loss) .and. all(abs(outputs - y - errors) < 1e-14), "what there was before a step")
    call other%compute_gradients(x, y, scores(2), weights=[neurtran_array(weights(::2))], mask=[neurtran_array(mask)])
    call check(all([scores(2) == scores(1), outputs_of(other) == outputs]), "computing gradients changes nothing")
    call other%apply_gradients()
    call check(all(outputs_of(other) == outputs_of(net)), "a step has two halves")
    call transposed%fit(transpose(x), transpose(y), batch_first=.true., weights=neurtran_array(weights(::2)), &
                        mask=neurtran_array(mask_first), shuffle=.false.)
    call check(all(outputs_of(transposed) == outputs_of(net)), "batch_first holds for the mask too")
  end subroutine weights_and_masks_count

  subroutine labels_count_from_1_in_every_form()
    type(network) :: net
    integer(int32), target :: labels(samples)
    logical, target :: truths(3, samples)
    real(real64) :: logits(3, samples), expected, losses(4)
    integer :: i

    call build(net)
    call net%compile("cross_entropy", adam())
    labels = maxloc(y, dim=1, kind=int32)
    logits = outputs_of(net)
    expected = sum([(log(sum(exp(logits(:, i)))) - logits(labels(i), i), i=1, samples)])/samples
    call net%evaluate(x, labels, losses(1))
    call net%evaluate(real(x, real32), int(labels, int64), losses(2))
    call net%evaluate(neurtran_array(x), neurtran_array(labels), losses(3))
    call net%fit(x, labels, loss=losses(4))
    call check(all(abs(losses - expected) < 1e-6), "labels")

    call build(net)
    call net%compile("binary_cross_entropy", adam())
    truths = y > 0
    call net%evaluate(neurtran_array(x), neurtran_array(truths), losses(1))
    call check(is_near(losses(1), sum(log(1 + exp(merge(-logits, logits, truths))))/size(y)), "logical targets")
  end subroutine labels_count_from_1_in_every_form

  subroutine the_options_of_compile_arrive()
    type(network) :: net
    real(real64) :: errors(3, samples), before(3, 5), loss

    call build(net)
    errors = abs(outputs_of(net) - y)
    before = numbers_of(net)
    call net%compile("huber", sgd(1), huber_delta=0.5, loss_weights=[3], l1=0.25, l2=0.125, clip_norm=0.0625, block_size=1)
    call net%train_step(x, y, loss)
    call check(is_near(loss, 3*sum(merge(errors**2/2, (errors - 0.25)/2, errors < 0.5))/size(y) &
                       + sum(abs(before(:, :4)))/4 + sum(before(:, :4)**2)/8), "huber_delta, loss_weights, l1 and l2")
    call check(abs(norm2(numbers_of(net) - before) - 0.0625) < 1e-6, "clip_norm")

    call build(net)
    call net%compile("mse", sgd(1), clip_value=0.03125, accumulate=2, schedule=rate_schedule("step", steps=1, factor=0.5))
    call net%train_step(x, y)
    call check(all([net%steps() == 0, numbers_of(net) == before]), "accumulate")
    call net%train_step(x, y)
    associate (changes => abs(numbers_of(net) - before))
      call check(all(changes < 0.03125_real64 + 1e-12_real64) .and. is_near(maxval(changes), 0.03125_real64), "clip_value")
    end associate
    call check(net%learning_rate() == 0.5, "schedule")
  end subroutine the_options_of_compile_arrive

  subroutine the_hosts_loss_trains()
    type(network) :: net, named, copy
    real(real64) :: spread_out(1, 101), quantiles(3)
    integer :: i

    call build(named)
    call build(net)
    call net%compile(squares, sgd(0.25))
    call named%fit(x, y, epochs=2, batch_size=4)
    call net%fit(x, y, batch_size=4)
    call net%save("own_loss.h5")
    copy = net
    call net%load("own_loss.h5")
    call net%fit(x, y, stat=stat, errmsg=errmsg)
    call check_error(stat, invalid_argument, errmsg, "set_loss")
    call net%set_loss(squares)
    call net%fit(x, y, batch_size=4)
    call copy%fit(x, y, batch_size=4)
    call check(all(abs(outputs_of(net) - outputs_of(named)) < 1e-13), "the host's mse is neurtran's, after a restart too")
    call check(all(outputs_of(copy) == outputs_of(net)), "a copy has the loss")

    spread_out(1, :) = [(i/100.0_real64, i=0, 100)]
    call net%compile(loss=pinball, optimizer=sgd(0.25))
    call net%fit(spread(0*x(:, 1), 2, 101), spread_out, epochs=60, batch_size=101)
    call net%predict(0*x(:, 1), quantiles)
    call check(all(abs(quantiles - [0.2, 0.5, 0.8]) < 0.02), "targets of another shape than the output")
  end subroutine the_hosts_loss_trains

  subroutine a_callback_uses_the_network_and_stops()
    type(network) :: saved

    call build(watched)
    call build(bystander)
    call watched%fit(x, y, epochs=9, batch_size=4, validation_x=neurtran_array(x), validation_y=neurtran_array(y), callback=watch)
    call check(all([watched%steps(), watched%epochs(), bystander%steps()] == [7, 2, 7]), "the callback stops fit")
    call check(watched%learning_rate() == 0.125, "it sets the rate")
    call saved%load("watched.h5")
    call saved%fit(x, y, batch_size=4)
    call check(all(saved%history("loss") == watched%history("loss")), "what it saves goes on in mid-epoch")
    call watched%destroy()
    call bystander%destroy()
  end subroutine a_callback_uses_the_network_and_stops

  subroutine fit_validates_stops_early_and_restarts()
    type(network) :: net, other
    real(real64), target :: weights(samples)
    logical, target :: mask(3)
    real(real64) :: loss, expected

    call build(net)
    other = net
    call net%fit(x(:, :10), y(:, :10), validation_split=0.2_real64, shuffle=.false.)
    call other%fit(x(:, :8), y(:, :8), shuffle=.false.)
    call other%evaluate(x(:, 9:10), y(:, 9:10), expected)
    call check(all(net%history("val_loss") == [expected]), "validation_split")

    call build(net)
    weights = 1 + x(1, :)
    mask = [.true., .false., .true.]
    call net%fit(x, y, validation_x=neurtran_array(x), validation_y=neurtran_array(y), &
                 validation_weights=neurtran_array(weights), validation_mask=neurtran_array(mask))
    call net%evaluate(x, y, weights=neurtran_array(weights), mask=neurtran_array(mask), metrics="mae", scores=expected)
    call check(all(net%history("val_mae") == [expected]), "the validation's weights and mask")

    call build(net)
    other = net
    call net%fit(x, y, epochs=50, patience=2, min_delta=100)
    call other%fit(x, y)
    call check(all([net%epochs() == 3, outputs_of(net) == outputs_of(other)]), "early stopping brings the best back")
    call build(net)
    call net%fit(x, y, epochs=50, patience=2, min_delta=100, restore_best=.false., checkpoint="fit.h5  ", checkpoint_steps=2)
    call other%fit(x, y, until_epoch=3)
    call check(all(outputs_of(net) == outputs_of(other)), "or keeps the last")

    call net%load("fit.h5")
    loss = -1
    call net%fit(x, y, until_epoch=3, loss=loss)
    call check(all([loss == -1, outputs_of(net) == outputs_of(other)]), "a job that is done does nothing")
  end subroutine fit_validates_stops_early_and_restarts

  subroutine several_inputs_go_by_name_or_place()
    type(network) :: net, other
    real(real32), target :: features(3, samples), found(2, samples), wanted(2, samples)
    integer, target :: kinds(2, samples)
    character(1024) :: root
    real :: loss

    call get_command_argument(1, root)
    call net%load(trim(root)//"/tests/data/torch/embedding_script.onnx")
    call net%compile("mse", adam())
    other = net
    features = real(x(:3, :), real32)
    wanted = real(y(:2, :), real32)
    kinds = merge(0, 2, y(2:, :) > 0)
    call net%predict([neurtran_array(features), neurtran_array(kinds)], [neurtran_array(found)])
    call net%train_step([neurtran_array("x1", kinds), neurtran_array("x0", features)], neurtran_array("y0", wanted), loss)
    call check(abs(loss - sum((found - wanted)**2)/size(found)) < 1e-5, "indices still count from 0")
    call other%fit([neurtran_array(features), neurtran_array(kinds)], [neurtran_array(wanted)], shuffle=.false.)
    call net%predict([neurtran_array(features), neurtran_array(kinds)], [neurtran_array(wanted)])
    call other%predict([neurtran_array(features), neurtran_array(kinds)], [neurtran_array(found)])
    call check(all(found == wanted), "places are as good as names")
  end subroutine several_inputs_go_by_name_or_place

  subroutine adapt_fits_the_inputs()
    type(network) :: net
    real(real64) :: scaled(4, samples)

    call net%init([input([4]), standardize()], dtype=real64)
    call net%adapt(transpose(5 + 3*x), batch_first=.true.)
    call net%predict(5 + 3*x, scaled)
    call check(all(abs(sum(scaled, dim=2)) < 1e-9 .and. abs(sum(scaled**2, dim=2)/samples - 1) < 1e-5), "adapt")
  end subroutine adapt_fits_the_inputs

  subroutine bad_arguments_change_nothing()
    type(network) :: net
    type(neurtran_array) :: table(1, 1)
    real(real64), allocatable :: no_x(:, :), no_y(:, :)
    real(real64) :: before(3, samples), scores(2)

    call build(net)
    call net%fit(x, y)
    before = outputs_of(net)
    call net%train_step(x, y + huge(y), stat=stat)
    call check(stat == not_finite, "a loss that overflows")
    allocate (no_x(4, 0), no_y(3, 3:-2))
    call net%train_step(no_x, no_y, stat=stat, errmsg=errmsg)
    call check_error(stat, invalid_argument, errmsg, "at least one sample")
    call net%fit(2*x(:, 1:0), y(:, 5:2), stat=stat, errmsg=errmsg)
    call check_error(stat, invalid_argument, errmsg, "at least one sample")
    call net%fit(x, y, weights=table, stat=stat, errmsg=errmsg)
    call check_error(stat, invalid_argument, errmsg, "one axis")
    call net%fit(x, y, patience=(1.0, 2.0), stat=stat, errmsg=errmsg)
    call check_error(stat, invalid_argument, errmsg, "fit: patience must be a number")
    call net%evaluate(x, y, metrics="mae", scores=scores, stat=stat, errmsg=errmsg)
    call check_error(stat, invalid_argument, errmsg, "a real for each name")
    call net%evaluate(x, y, metrics="mae accuracy", scores=scores, stat=stat, errmsg=errmsg)
    call check_error(stat, invalid_argument, errmsg, "no score 'accuracy', but only 'loss', 'mae', 'rmse'")
    call check(size(net%history("val_loss", stat, errmsg)) == 0, "no figures")
    call check_error(stat, invalid_argument, errmsg, "no 'val_loss'")
    call net%set_learning_rate("fast", stat, errmsg)
    call check_error(stat, invalid_argument, errmsg, "rate must be a number")
    call net%compile(squares, sgd(-1), stat, errmsg)
    call check_error(stat, invalid_argument, errmsg, "learning_rate")
    call check(all([net%steps() == 1, outputs_of(net) == before]), "the network is as it was")
  end subroutine bad_arguments_change_nothing

end program training_test
