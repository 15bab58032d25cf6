  recursive function OPERATION(a, b) result(node)
    class(layer_node), intent(in) :: a
    class(*), intent(in) :: b
    type(layer_node) :: node

    node = joined("(", SIGN, a, b)
  end function

  ! A number on the left needs its type, to tell these from the above.
  recursive function STEM(OPERATION)_r32(a, b) result(node)
    real(real32), intent(in) :: a
    class(layer_node), intent(in) :: b
    type(layer_node) :: node

    node = joined("(", SIGN, a, b)
  end function

  recursive function STEM(OPERATION)_r64(a, b) result(node)
    real(real64), intent(in) :: a
    class(layer_node), intent(in) :: b
    type(layer_node) :: node

    node = joined("(", SIGN, a, b)
  end function

  recursive function STEM(OPERATION)_i32(a, b) result(node)
    integer(int32), intent(in) :: a
    class(layer_node), intent(in) :: b
    type(layer_node) :: node

    node = joined("(", SIGN, a, b)
  end function

  recursive function STEM(OPERATION)_i64(a, b) result(node)
    integer(int64), intent(in) :: a
    class(layer_node), intent(in) :: b
    type(layer_node) :: node

    node = joined("(", SIGN, a, b)
  end function
#undef OPERATION
#undef SIGN
