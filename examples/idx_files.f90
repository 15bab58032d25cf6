!> Reads the IDX files of MNIST and Fashion-MNIST, as they are or compressed with gzip.
module idx_files
  use, intrinsic :: iso_fortran_env, only: error_unit, int8, int64
  implicit none(type, external)
  private
  public :: read_idx

contains

  !> Gives the bytes of the file `path`, or of `path`.gz, as numbers from 0 to 255, and their extents in Fortran's
  !> order. The size of `extents` is the rank that the file must have.
  subroutine read_idx(path, values, extents)
    character(*), intent(in) :: path
    integer, allocatable, intent(out) :: values(:)
    integer, intent(out) :: extents(:)
    integer(int8), allocatable :: bytes(:)
    integer :: axis, header

    call read_bytes(path, bytes)
    header = 4 + 4*size(extents)
    if (size(bytes) < header) call give_up(path, "is too short to be an IDX file")
    if (any(bytes(:4) /= [0, 0, 8, size(extents)]) .or. any(bytes(5:header:4) < 0)) then
      call give_up(path, "does not start like an IDX file of bytes of the expected rank")
    end if
    do axis = 1, size(extents)
      extents(size(extents) + 1 - axis) = sum(iand(int(bytes(4*axis + 1:4*axis + 4)), 255)*256**[3, 2, 1, 0])
    end do
    if (product(int(extents, int64)) /= size(bytes) - header) call give_up(path, "is not as long as its header says")
    values = iand(int(bytes(header + 1:)), 255)
  end subroutine read_idx

  subroutine read_bytes(path, bytes)
    character(*), intent(in) :: path
    integer(int8), allocatable, intent(out) :: bytes(:)
    character(*), parameter :: unpacked = "idx_files.unpacked"
    logical :: is_plain, is_packed
    integer :: unit, length, status

    inquire (file=path, exist=is_plain)
    inquire (file=path//".gz", exist=is_packed)
    if (.not. (is_plain .or. is_packed)) call give_up(path, "does not exist, with or without .gz")
    if (is_plain) then
      open (newunit=unit, file=path, access="stream", action="read", status="old")
    else
      status = 0
      call execute_command_line("gzip -dc < "//quoted(path//".gz")//" > "//unpacked, exitstat=status)
      if (status /= 0) call give_up(path//".gz", "cannot be unpacked into the current folder")
      open (newunit=unit, file=unpacked, access="stream", action="read", status="old")
    end if
    inquire (unit=unit, size=length)
    allocate (bytes(length))
    read (unit) bytes
    close (unit, status=merge("keep  ", "delete", is_plain))
  end subroutine read_bytes

  !> `text` as one word of the shell.
  function quoted(text) result(word)
    character(*), intent(in) :: text
    character(:), allocatable :: word
    integer :: i

    word = "'"
    do i = 1, len(text)
      word = word//text(i:i)
      if (text(i:i) == "'") word = word//"\''"
    end do
    word = word//"'"
  end function quoted

  subroutine give_up(path, reason)
    character(*), intent(in) :: path, reason

    write (error_unit, "(a)") path//" "//reason
    stop 1, quiet=.true.
  end subroutine give_up

end module idx_files
