program consumer
  use neurtran, only: avgpool1d, input, network
  implicit none(type, external)
  type(network) :: net
  real :: y(2, 1)

  call net%init([input([4, 1]), avgpool1d(2)])
  call net%predict(reshape([1.0, 3.0, 5.0, 9.0], [4, 1]), y)
  if (any(y(:, 1) /= [2.0, 7.0])) error stop "wrong averages"
end program consumer
