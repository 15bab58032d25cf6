! The peers of column.f90: each network with its sizes compiled in, in four forms. They are matmul with the weights in
! either order, loops, and loops that skip the inputs which are zero.
module cell_by_hand
  use, intrinsic :: iso_fortran_env, only: real32
  implicit none (type, external)
  private
  public :: read_cell, cell_column

  real(real32) :: w1(20, 27), t1(27, 20), b1(20)
  real(real32) :: w2(3, 20), t2(20, 3), b2(3)

contains

  subroutine read_cell(unit)
    integer, intent(in) :: unit

    read (unit) t1, b1, t2, b2
    w1 = transpose(t1)
    w2 = transpose(t2)
  end subroutine read_cell

  subroutine cell_column(form, x, y)
    integer, intent(in) :: form
    real(real32), intent(in) :: x(27)
    real(real32), intent(out) :: y(3)
    real(real32) :: h(20)
    integer :: i

    select case (form)
    case (1)
      h = max(matmul(w1, x) + b1, 0.0_real32)
      y = matmul(w2, h) + b2
    case (2)
      h = max(matmul(x, t1) + b1, 0.0_real32)
      y = matmul(h, t2) + b2
    case (3)
      h = b1
      do i = 1, 27
        h = h + w1(:, i) * x(i)
      end do
      h = max(h, 0.0_real32)
      y = b2
      do i = 1, 20
        y = y + w2(:, i) * h(i)
      end do
    case default
      h = b1
      do i = 1, 27
        h = h + w1(:, i) * x(i)
      end do
      h = max(h, 0.0_real32)
      y = b2
      do i = 1, 20
        if (h(i) /= 0) y = y + w2(:, i) * h(i)
      end do
    end select
  end subroutine cell_column

end module cell_by_hand

module tiny_by_hand
  use, intrinsic :: iso_fortran_env, only: real32
  implicit none (type, external)
  private
  public :: read_tiny, tiny_column

  real(real32) :: w1(32, 8), t1(8, 32), b1(32)
  real(real32) :: w2(32, 32), t2(32, 32), b2(32)
  real(real32) :: w3(4, 32), t3(32, 4), b3(4)

contains

  subroutine read_tiny(unit)
    integer, intent(in) :: unit

    read (unit) t1, b1, t2, b2, t3, b3
    w1 = transpose(t1)
    w2 = transpose(t2)
    w3 = transpose(t3)
  end subroutine read_tiny

  subroutine tiny_column(form, x, y)
    integer, intent(in) :: form
    real(real32), intent(in) :: x(8)
    real(real32), intent(out) :: y(4)
    real(real32) :: h1(32), h2(32)
    integer :: i

    select case (form)
    case (1)
      h1 = tanh(matmul(w1, x) + b1)
      h2 = tanh(matmul(w2, h1) + b2)
      y = matmul(w3, h2) + b3
    case (2)
      h1 = tanh(matmul(x, t1) + b1)
      h2 = tanh(matmul(h1, t2) + b2)
      y = matmul(h2, t3) + b3
    case (3)
      h1 = b1
      do i = 1, 8
        h1 = h1 + w1(:, i) * x(i)
      end do
      h1 = tanh(h1)
      h2 = b2
      do i = 1, 32
        h2 = h2 + w2(:, i) * h1(i)
      end do
      h2 = tanh(h2)
      y = b3
      do i = 1, 32
        y = y + w3(:, i) * h2(i)
      end do
    case default
      h1 = b1
      do i = 1, 8
        h1 = h1 + w1(:, i) * x(i)
      end do
      h1 = tanh(h1)
      h2 = b2
      do i = 1, 32
        if (h1(i) /= 0) h2 = h2 + w2(:, i) * h1(i)
      end do
      h2 = tanh(h2)
      y = b3
      do i = 1, 32
        if (h2(i) /= 0) y = y + w3(:, i) * h2(i)
      end do
    end select
  end subroutine tiny_column

end module tiny_by_hand

module convection_by_hand
  use, intrinsic :: iso_fortran_env, only: real32
  implicit none (type, external)
  private
  public :: read_convection, convection_column

  real(real32) :: w1(128, 61), t1(61, 128), b1(128)
  real(real32) :: w2(128, 128), t2(128, 128), b2(128)
  real(real32) :: w3(128, 128), t3(128, 128), b3(128)
  real(real32) :: w4(128, 128), t4(128, 128), b4(128)
  real(real32) :: w5(148, 128), t5(128, 148), b5(148)

contains

  subroutine read_convection(unit)
    integer, intent(in) :: unit

    read (unit) t1, b1, t2, b2, t3, b3, t4, b4, t5, b5
    w1 = transpose(t1)
    w2 = transpose(t2)
    w3 = transpose(t3)
    w4 = transpose(t4)
    w5 = transpose(t5)
  end subroutine read_convection

  subroutine convection_column(form, x, y)
    integer, intent(in) :: form
    real(real32), intent(in) :: x(61)
    real(real32), intent(out) :: y(148)
    real(real32) :: h1(128), h2(128), h3(128), h4(128)
    integer :: i

    select case (form)
    case (1)
      h1 = max(matmul(w1, x) + b1, 0.0_real32)
      h2 = max(matmul(w2, h1) + b2, 0.0_real32)
      h3 = max(matmul(w3, h2) + b3, 0.0_real32)
      h4 = max(matmul(w4, h3) + b4, 0.0_real32)
      y = matmul(w5, h4) + b5
    case (2)
      h1 = max(matmul(x, t1) + b1, 0.0_real32)
      h2 = max(matmul(h1, t2) + b2, 0.0_real32)
      h3 = max(matmul(h2, t3) + b3, 0.0_real32)
      h4 = max(matmul(h3, t4) + b4, 0.0_real32)
      y = matmul(h4, t5) + b5
    case (3)
      h1 = b1
      do i = 1, 61
        h1 = h1 + w1(:, i) * x(i)
      end do
      h1 = max(h1, 0.0_real32)
      h2 = b2
      do i = 1, 128
        h2 = h2 + w2(:, i) * h1(i)
      end do
      h2 = max(h2, 0.0_real32)
      h3 = b3
      do i = 1, 128
        h3 = h3 + w3(:, i) * h2(i)
      end do
      h3 = max(h3, 0.0_real32)
      h4 = b4
      do i = 1, 128
        h4 = h4 + w4(:, i) * h3(i)
      end do
      h4 = max(h4, 0.0_real32)
      y = b5
      do i = 1, 128
        y = y + w5(:, i) * h4(i)
      end do
    case default
      h1 = b1
      do i = 1, 61
        h1 = h1 + w1(:, i) * x(i)
      end do
      h1 = max(h1, 0.0_real32)
      h2 = b2
      do i = 1, 128
        if (h1(i) /= 0) h2 = h2 + w2(:, i) * h1(i)
      end do
      h2 = max(h2, 0.0_real32)
      h3 = b3
      do i = 1, 128
        if (h2(i) /= 0) h3 = h3 + w3(:, i) * h2(i)
      end do
      h3 = max(h3, 0.0_real32)
      h4 = b4
      do i = 1, 128
        if (h3(i) /= 0) h4 = h4 + w4(:, i) * h3(i)
      end do
      h4 = max(h4, 0.0_real32)
      y = b5
      do i = 1, 128
        if (h4(i) /= 0) y = y + w5(:, i) * h4(i)
      end do
    end select
  end subroutine convection_column

end module convection_by_hand
