module network_procedures
  use, intrinsic :: iso_fortran_env, only: real64
  use neurtran, only: neurtran_progress
  implicit none(type, external)
  private
  public :: conserving, stop_at_once, my_loss, my_callback

  include "fortran-2.f90"

contains

  include "training-2.f90"

  subroutine stop_at_once(progress)
    type(neurtran_progress), intent(inout) :: progress

    progress%stop = .true.
  end subroutine stop_at_once

end module network_procedures

!> The manual's fragments on loading, training and derivatives, among the files that test_manual.py makes.
program network_pages
  use checks, only: check, wiggles
  use network_procedures, only: conserving, my_callback, my_loss, stop_at_once
  use neurtran, only: adam, adamw, add_layer, dense, input, layer_graph, lbfgs, network, neurtran_array, neurtran_copies, &
    neurtran_dataset, neurtran_layer, neurtran_linearization, neurtran_set_verbosity, rate_schedule, sgd
  implicit none(type, external)

  integer, parameter :: samples = 40
  type(network) :: net
  type(neurtran_layer) :: layers(3)
  real :: x(3, samples), y(2, samples)

  call neurtran_set_verbosity(1)
  x = reshape(real(wiggles(size(x))), shape(x))
  y = x(:2, :) - 2*x(2:, :)
  layers = [input([3]), dense(8, activation="tanh"), dense(2)]
  call loading()
  call training()
  call own_procedures()
  call parameters()
  call derivatives()
  call named_arrays()

contains

  subroutine loading()
    include "keras-1.f90"
    call check(size(net%output_names()) == 2, "the Keras model has two outputs")
  end subroutine loading

  subroutine training()
    real, target :: area(samples)
    logical, target :: is_ocean(2, samples)
    logical :: is_restart
    real :: loss
    integer :: job

    call net%init(layers)
    include "training-1.f90"
    call check(net%steps() == net%epochs() + 1 .and. loss > 0, "an epoch is one batch")
    do job = 1, 2
      include "training-3.f90"
      call check(net%epochs() == 500 .and. (is_restart .eqv. job == 2), "the second job finds the run finished")
    end do
    include "optimizers-1.f90"
    call check(net%learning_rate() < 1e-5, "the rate warms up")
    area = 2
    is_ocean = y > 0
    include "fortran-1.f90"
    include "datasets-1.f90"
    call check(net%epochs() == 31, "the epochs add up")
  end subroutine training

  subroutine own_procedures()
    procedure(my_loss), pointer :: own_loss
    procedure(my_callback), pointer :: own_callback
    real :: guess(2, samples), loss

    own_loss => conserving
    own_callback => stop_at_once
    call net%compile(own_loss, sgd())
    call net%predict(x, guess)
    call net%fit(x, y, epochs=5, batch_size=samples, loss=loss, callback=own_callback)
    call check(abs(loss*samples/(sum((guess - y)**2) + 10*sum(sum(guess, 1)**2)) - 1) < 1e-5, "the loss is the procedure's")
    call check(net%steps() == 1, "the callback stops it")
  end subroutine own_procedures

  subroutine parameters()
    real :: before(50), after(50), g(50), noise(50), guess(1)

    call net%init(layers)
    call net%compile("mse", sgd(0.5))
    call net%get_parameters(before)
    noise = 0.1
    include "parameters-2.f90"
    call net%get_parameters(after)
    call check(all(abs(after - before + 0.5*(g + noise)) < 1e-6), "the update takes the changed gradient")
    block
      include "parameters-1.f90"
      call net%predict([0.0, 0.0, 0.0], guess)
      call check(all(b == 0) .and. guess(1) == 0, "the biases start at zero")
    end block
    block
      real :: y(2)

      include "weights-1.f90"
      call net%predict([1.0, 2.0, 3.0], y)
      call check(all(y == [4, 5]), "each layer of the file adds 1")
    end block
  end subroutine parameters

  subroutine derivatives()
    real :: dx(3, samples), dy(2, samples), design(3), wanted(2), loss
    integer :: i, iterations

    call net%init(layers)
    iterations = 1
    dx = 1
    block
      include "derivatives-2.f90"
    end block
    call check(abs(sum(dx)/sum(dy**2) - 1) < 1e-4, "the adjoint is the tangent's transpose")
    call net%predict(x(:, 1)/2, wanted)
    design = 0
    include "derivatives-3.f90"
    call check(loss < 1e-8, "a design gives what is wanted")
  end subroutine derivatives

  subroutine named_arrays()
    type :: cell
      real :: t, q, heating
    end type cell
    type(layer_graph) :: g
    type(cell) :: cells(2)
    type(neurtran_copies) :: by_outputs, by_inputs
    real, target :: t(2), q(2), heating(2)
    real :: by_rain(2), by_q(2), by_weights(6)

    associate (t_node => g%add(input([2], name="t")), q_node => g%add(input([2], name="q")))
      call g%output(g%add(add_layer(), [t_node, q_node]), "heating")
      call g%output(g%add(add_layer(), [g%add(dense(2), t_node), q_node]), "rain")
    end associate
    call net%init(g)
    t = [1, 2]
    q = [10, 20]
    by_rain = [3, 4]
    by_q = 0
    by_weights = 0
    cells = [cell(1, 10, 0), cell(2, 20, 0)]
    block
      include "arrays-1.f90"
      include "derivatives-1.f90"
    end block
    call check(all(cells%heating == t + q) .and. all(by_q == by_rain) .and. all(by_weights == [3, 6, 4, 8, 3, 4]), "copies")
    include "arrays-2.f90"
    call check(all(heating == t + q), "names find arrays")
  end subroutine named_arrays

end program network_pages
