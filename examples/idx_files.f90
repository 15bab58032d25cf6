!> Reads the IDX files of MNIST and Fashion-MNIST, as they are or compressed with gzip.
module idx_files
  use, intrinsic :: iso_c_binding, only: c_associated, c_char, c_int, c_int8_t, c_null_char, c_ptr, c_size_t
  use, intrinsic :: iso_fortran_env, only: error_unit, int8, int64
  implicit none(type, external)
  private
  public :: read_idx

  interface
    type(c_ptr) function popen(command, mode) bind(c)
      import :: c_char, c_ptr
      implicit none(type, external)
      ! allow(assumed-size)
      character(kind=c_char), intent(in) :: command(*), mode(*)
    end function popen

    integer(c_size_t) function fread(bytes, size, count, stream) bind(c)
      import :: c_int8_t, c_ptr, c_size_t
      implicit none(type, external)
      integer(c_size_t), value :: size, count
      integer(c_int8_t), intent(inout) :: bytes(count)
      type(c_ptr), value :: stream
    end function fread

    integer(c_int) function pclose(stream) bind(c)
      import :: c_int, c_ptr
      implicit none(type, external)
      type(c_ptr), value :: stream
    end function pclose
  end interface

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
    logical :: is_plain, is_packed
    integer :: unit, length

    inquire (file=path, exist=is_plain)
    inquire (file=path//".gz", exist=is_packed)
    if (.not. (is_plain .or. is_packed)) call give_up(path, "does not exist, with or without .gz")
    if (is_plain) then
      open (newunit=unit, file=path, access="stream", action="read", status="old")
      inquire (unit=unit, size=length)
      allocate (bytes(length))
      read (unit) bytes
      close (unit)
    else
      call unpack_bytes(path//".gz", bytes)
    end if
  end subroutine read_bytes

  !> It reads from gzip through a pipe, and so writes no file.
  subroutine unpack_bytes(path, bytes)
    character(*), intent(in) :: path
    integer(int8), allocatable, intent(out) :: bytes(:)
    integer(int8), allocatable :: room(:)
    integer(c_size_t) :: length
    type(c_ptr) :: pipe

    pipe = popen("gzip -dc < "//quoted(path)//c_null_char, "r"//c_null_char)
    if (.not. c_associated(pipe)) call give_up(path, "cannot be unpacked")
    allocate (room(65536))
    length = 0
    do
      length = length + fread(room(length + 1:), 1_c_size_t, size(room, kind=c_size_t) - length, pipe)
      if (length < size(room, kind=c_size_t)) exit
      room = [room, room]
    end do
    if (pclose(pipe) /= 0) call give_up(path, "cannot be unpacked")
    bytes = room(:length)
  end subroutine unpack_bytes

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
