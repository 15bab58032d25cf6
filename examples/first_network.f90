program first_network
  use neurtran, only: network, input, dense, adam
  implicit none(type, external)
  type(network) :: net
  real :: x(2, 1000), y(1, 1000), guess(1)
  call random_number(x)
  y(1, :) = x(1, :)*x(2, :)
  call net%init([input([2]), dense(32, activation="tanh"), dense(1)])
  call net%compile(loss="mse", optimizer=adam(1e-2))
  call net%fit(x, y, epochs=100)
  call net%predict([0.5, 0.6], guess)
  print "(a, f4.2)", "0.5 * 0.6 is about ", guess
end program first_network
