!> Without `stat`, a failure stops the program with its message.
program stop_test
  use neurtran, only: network
  implicit none(type, external)
  type(network) :: net

  call net%load("missing.h5")
end program stop_test
