  ! The procedures of `neurtran_networks` that make, copy, save and free a network.

  !> A list of `layers` starts with `input`. `dtype` is "float32" (the default) or "float64", or the kind `real32` or `real64`.
  !> `seed` fixes the initial weights and the shuffling; without one, each further network differs, and every run gives the same
  !> ones. `device` is "cpu" (the default), "cuda", "opencl" or a name that `neurtran_devices` lists. `tf32` lets CUDA round the
  !> factors of float32 products to 10 bits, and `bfloat16` to 7. With `subdomains`, a cell's result depends only on the cells
  !> in its receptive field, bit for bit, whatever the array around it.
  recursive subroutine init_from_list(self, layers, seed, dtype, device, tf32, stat, errmsg, bfloat16, subdomains)
    class(network), intent(inout) :: self
    type(neurtran_layer), intent(in) :: layers(:)
    class(*), intent(in), optional :: seed, dtype, tf32, bfloat16, subdomains
    character(*), intent(in), optional :: device
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(description), target :: options
    type(description), allocatable, target :: descriptions(:)
    type(c_attribute), allocatable, target :: attributes(:, :)
    type(c_description), allocatable :: c_layers(:)
    character(24) :: title
    integer(c_int64_t) :: created
    integer(c_int32_t) :: status
    integer :: i

    options = network_options(seed, dtype, device, tf32, bfloat16, subdomains)
    if (is_refused(options, "init", stat, errmsg)) return
    allocate (descriptions(size(layers)), attributes(max_attributes, 0:size(layers)), c_layers(size(layers)))
    do i = 1, size(layers)
      descriptions(i) = description_of(layers(i))
      write (title, "(a, i0)") "layer ", i
      if (is_refused(descriptions(i), trim(title), stat, errmsg)) return
      c_layers(i) = to_c(descriptions(i), attributes(:, i))
    end do
    status = neurtran_network_create(c_layers, size(layers, kind=c_size_t), to_c(options, attributes(:, 0)), created)
    if (status == 0) call adopt(self, created)
    call report(status, stat, errmsg)
  end subroutine init_from_list

  recursive subroutine init_from_graph(self, graph, seed, dtype, device, tf32, stat, errmsg, bfloat16, subdomains)
    class(network), intent(inout) :: self
    type(layer_graph), intent(in) :: graph
    class(*), intent(in), optional :: seed, dtype, tf32, bfloat16, subdomains
    character(*), intent(in), optional :: device
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(neurtran_layer), allocatable :: layers(:)

    if (.not. has_layers(graph, layers, stat, errmsg)) return
    call init_from_list(self, layers, seed, dtype, device, tf32, stat, errmsg, bfloat16, subdomains)
  end subroutine init_from_graph

  !> Reads a checkpoint, or a model from PyTorch, ONNX or Keras. The options are as for `init`, but `dtype` and `seed` are by
  !> default the file's. `sample_axis` is the axis of an ONNX model's first input that counts the samples. `input_shapes` gives
  !> a model that declares none, such as TorchScript, the whole shape of its input, as in `[40, -1]`, or a list of
  !> `neurtran_shape` for several; -1 is a free extent.
  !> `random_inputs` makes each draw of random numbers in a PyTorch model a further input.
  recursive subroutine load(self, path, seed, dtype, device, tf32, stat, errmsg, sample_axis, input_shapes, random_inputs, &
                            bfloat16, subdomains)
    class(network), intent(inout) :: self
    character(*), intent(in) :: path
    class(*), intent(in), optional :: seed, dtype, tf32, bfloat16, subdomains, sample_axis, input_shapes(..), random_inputs
    character(*), intent(in), optional :: device
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(description), target :: options
    type(c_attribute), target :: attributes(max_attributes)
    integer(c_int64_t) :: created
    integer(c_int32_t) :: status

    options = network_options(seed, dtype, device, tf32, bfloat16, subdomains)
    call set_axis(options, "sample_axis", sample_axis, "sample_axis")
    call set_shapes(options, "input_shapes", input_shapes)
    call set_scalar(options, "random_inputs", random_inputs)
    if (is_refused(options, "load", stat, errmsg)) return
    status = neurtran_network_load(trim(path)//c_null_char, to_c(options, attributes), created)
    if (status == 0) call adopt(self, created)
    call report(status, stat, errmsg)
  end subroutine load

  !> Loads the weights from a PyTorch state dictionary, or from a safetensors, .npz, NetCDF, HDF5 or Keras file. `names` maps
  !> the network's names to the file's, as in "fc*.weight=w* fc*.bias=b*". `transposed` says whether the file's matrices are
  !> transposed relative to `parameter_shape`. `ignore` names the arrays that may be missing from the file or the network.
  recursive subroutine load_weights(self, path, stat, errmsg, names, transposed, ignore)
    class(network), intent(inout) :: self
    character(*), intent(in) :: path
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(*), intent(in), optional :: names, ignore
    class(*), intent(in), optional :: transposed

    call read_weights(self%handle, path, names, transposed, ignore, stat, errmsg)
  end subroutine load_weights

  !> Writes a checkpoint or, depending on the extension, an ONNX file (".onnx") or source code (".f90" or ".c"), atomically. For
  !> source code, `input_shapes` fixes the free extents. It has the form that `load` takes, with -1 for the batch axis.
  recursive subroutine save(self, path, stat, errmsg, input_shapes)
    class(network), intent(in) :: self
    character(*), intent(in) :: path
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    class(*), intent(in), optional :: input_shapes(..)
    type(description), target :: options
    type(c_attribute), target :: attributes(max_attributes)

    options = described("options")
    call set_shapes(options, "input_shapes", input_shapes)
    if (is_refused(options, "save", stat, errmsg)) return
    call report(neurtran_network_save_with(self%handle, trim(path)//c_null_char, to_c(options, attributes)), stat, errmsg)
  end subroutine save

  !> Frees the network now, as leaving its scope would. It may be called twice.
  recursive subroutine destroy(self)
    class(network), intent(inout) :: self

    call adopt(self, 0_c_int64_t)
  end subroutine destroy

  impure elemental subroutine assign(self, other)
    class(network), intent(inout) :: self
    type(network), intent(in) :: other

    call adopt(self, copy_of(other%handle))
  end subroutine assign

  recursive integer(c_int64_t) function copy_of(handle)
    integer(c_int64_t), intent(in) :: handle

    copy_of = 0
    if (handle /= 0) call report(neurtran_network_copy(handle, copy_of))
  end function copy_of

  impure elemental subroutine finalize(self)
    type(network), intent(inout) :: self

    call adopt(self, 0_c_int64_t)
  end subroutine finalize

  !> For the module `neurtran_mpi`.
  recursive integer(c_int64_t) function handle_of(self)
    class(network), intent(in) :: self

    handle_of = self%handle
  end function handle_of

  !> Makes `self` the owner of `handle`, and frees what it owned before.
  recursive subroutine adopt(self, handle)
    type(network), intent(inout), target :: self
    integer(c_int64_t), intent(in) :: handle

    if (c_associated(self%owner, c_loc(self%handle))) call neurtran_network_destroy(self%handle)
    self%handle = handle
    self%owner = c_loc(self%handle)
  end subroutine adopt

  recursive function network_options(seed, dtype, device, tf32, bfloat16, subdomains) result(options)
    class(*), intent(in), optional :: seed, dtype, tf32, bfloat16, subdomains
    character(*), intent(in), optional :: device
    type(description) :: options

    options = described("options")
    call set_scalar(options, "seed", seed)
    call set_text(options, "device", device)
    call set_scalar(options, "tf32", tf32)
    call set_scalar(options, "bfloat16", bfloat16)
    call set_scalar(options, "subdomains", subdomains)
    if (.not. present(dtype)) return
    select type (dtype)
    type is (integer(int32))
      call set_kind(int(dtype, int64))
    type is (integer(int64))
      call set_kind(dtype)
    class default
      call set_scalar(options, "dtype", dtype)
    end select

  contains

    recursive subroutine set_kind(real_kind)
      integer(int64), intent(in) :: real_kind

      if (all(real_kind /= [real32, real64])) call complain(options, "as a kind, dtype must be real32 or real64")
      call set_text(options, "dtype", merge("float32", "float64", real_kind == real32))
    end subroutine set_kind

  end function network_options
