include "pytorch-1.f90"
