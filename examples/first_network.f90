program first_network
  use neurtran, only: network, input, dense, adam
  implicit none(type, external)
  type(network) :: net
  real :: x(2, 1000), guess(1)
  call random_number(x)
  call net%init([input([2]), dense(32, activation="tanh"), dense(1)])
  call net%compile(loss="mse", optimizer=adam(1e-2))
  call net%fit(x, x(1:1, :)*x(2:2, :), epochs=100)  ! Learns to multiply.
  call net%predict([0.5, 0.6], guess)
  print "(a, f4.2)", "0.5 * 0.6 is about ", guess
end program first_network
