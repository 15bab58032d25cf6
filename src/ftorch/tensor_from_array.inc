  recursive subroutine STEM(from_array_)SUFFIX(tensor, data_in, device_type, device_index, requires_grad)
    type(torch_tensor), intent(out) :: tensor
    ELEMENT, intent(in), target :: data_in(..)
    integer(c_int), intent(in) :: device_type
    integer, intent(in), optional :: device_index
    logical, intent(in), optional :: requires_grad

    call refer_to(tensor, view_of(data_in), device_type, device_index, requires_grad)
  end subroutine STEM(from_array_)SUFFIX

  recursive subroutine STEM(with_layout_)SUFFIX(tensor, data_in, layout, device_type, device_index, requires_grad)
    type(torch_tensor), intent(out) :: tensor
    ELEMENT, intent(in), target :: data_in(..)
    integer(ftorch_int), intent(in) :: layout(:)
    integer(c_int), intent(in) :: device_type
    integer, intent(in), optional :: device_index
    logical, intent(in), optional :: requires_grad

    call refer_to(tensor, view_of(data_in), device_type, device_index, requires_grad, layout)
  end subroutine STEM(with_layout_)SUFFIX
#undef SUFFIX
#undef ELEMENT
