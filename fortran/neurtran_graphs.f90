!> Networks with branches, shared layers and several inputs and outputs.
module neurtran_graphs
  use, intrinsic :: iso_c_binding, only: c_intptr_t, c_loc
  use, intrinsic :: iso_fortran_env, only: int64, real64
  use neurtran_descriptions, only: complain, described, description, set_numbers, set_scalar, set_text
  use neurtran_layer_options, only: description_of, layer_from, neurtran_layer
  use neurtran_layers, only: expression_layer
  use neurtran_nodes, only: formula_of, layer_node, node_at, place_of, stamp_of
  use neurtran_results, only: refuse
  implicit none(type, external)
  private
  public :: layer_graph, has_layers

  type :: added_layer
    type(description) :: is
    integer(int64) :: stamp = 0
    integer :: call_inputs(2) = [1, 0]  ! The first and last place in `sources` of the inputs of the call that added it.
  end type added_layer

  !> Collects layers with their connections, for `net%init(graph)`, which reports any mistake in the graph.
  type :: layer_graph
    private
    type(added_layer), allocatable :: layers(:)
    real(real64), allocatable :: sources(:)
    integer :: count = 0
    logical :: has_output = .false.
  contains
    procedure, private :: add_one, add_one_to_several, add_list, add_list_to_several, add_expression
    !> Applies a layer, or a list of layers in sequence, to a node or a list of nodes, and returns the resulting node. An
    !> `input` layer has no `inputs`. Given an expression, it turns that into a layer, as any other use of the expression does.
    generic :: add => add_one, add_one_to_several, add_list, add_list_to_several, add_expression
    procedure, private :: again_on_one, again_on_several
    !> Applies the layers that lead from `from` to `node` to new `inputs`, with shared weights, and returns the resulting node.
    !> By default it repeats the layers of the call that returned `node`.
    generic :: again => again_on_one, again_on_several
    procedure :: output
  end type layer_graph

contains

  recursive function add_one(self, layers, inputs) result(node)
    class(layer_graph), intent(inout) :: self
    type(neurtran_layer), intent(in) :: layers
    type(layer_node), intent(in), optional :: inputs
    type(layer_node) :: node

    node = add_list(self, [layers], inputs)
  end function add_one

  recursive function add_one_to_several(self, layers, inputs) result(node)
    class(layer_graph), intent(inout) :: self
    type(neurtran_layer), intent(in) :: layers
    type(layer_node), intent(in) :: inputs(:)
    type(layer_node) :: node

    node = add_list_to_several(self, [layers], inputs)
  end function add_one_to_several

  recursive function add_list(self, layers, inputs) result(node)
    class(layer_graph), intent(inout) :: self
    type(neurtran_layer), intent(in) :: layers(:)
    type(layer_node), intent(in), optional :: inputs
    type(layer_node) :: node, none(0)

    if (present(inputs)) then
      node = add_list_to_several(self, layers, [inputs])
    else
      node = add_list_to_several(self, layers, none)
    end if
  end function add_list

  recursive function add_list_to_several(self, layers, inputs) result(node)
    class(layer_graph), intent(inout) :: self
    type(neurtran_layer), intent(in) :: layers(:)
    type(layer_node), intent(in) :: inputs(:)
    type(layer_node) :: node
    type(description) :: is
    real(real64) :: places(size(inputs))
    integer :: call_inputs(2), i

    if (size(layers) > 0) then
      is = description_of(layers(1))
    else
      is = described("Identity")
      call complain(is, "add needs at least one layer")
    end if
    call set_nodes(self, is, "inputs", inputs, places)
    if (.not. allocated(self%sources)) allocate (self%sources(0))
    call_inputs = size(self%sources) + [1, size(inputs)]
    self%sources = [self%sources, places]
    node = appended(self, is, call_inputs)
    do i = 2, size(layers)
      node = appended(self, description_of(layers(i)), call_inputs)
    end do
  end function add_list_to_several

  recursive function add_expression(self, expression, name) result(node)
    class(layer_graph), intent(inout) :: self
    type(layer_node), intent(in) :: expression
    character(*), intent(in), optional :: name
    type(layer_node) :: node
    type(description) :: is

    node = expression
    if (formula_of(expression) == "") return
    is = description_of(expression_layer(formula_of(expression), name))
    if (.not. owns(self, expression)) call complain(is, "a node belongs to another graph, or to none")
    if (formula_of(expression) == "!") call complain(is, "an expression is too long; give a part of it to the graph's add first")
    if (formula_of(expression) == "?") call complain(is, "an expression can hold only nodes, and numbers of at most 64 bits")
    node = appended(self, is, [1, 0])
  end function add_expression

  recursive function again_on_one(self, node, inputs, from) result(other)
    class(layer_graph), intent(inout) :: self
    type(layer_node), intent(in) :: node, inputs
    type(layer_node), intent(in), optional :: from
    type(layer_node) :: other

    if (present(from)) then
      other = again_on_several(self, node, [inputs], [from])
    else
      other = again_on_several(self, node, [inputs])
    end if
  end function again_on_one

  recursive function again_on_several(self, node, inputs, from) result(other)
    class(layer_graph), intent(inout) :: self
    type(layer_node), intent(in) :: node, inputs(:)
    type(layer_node), intent(in), optional :: from(:)
    type(layer_node) :: other
    type(description) :: is
    integer :: bounds(2)

    is = described("Again")
    call set_nodes(self, is, "to", [node])
    if (present(from)) then
      call set_nodes(self, is, "from", from)
    else if (owns(self, node) .and. formula_of(node) == "") then
      bounds = self%layers(place_of(node))%call_inputs
      call set_numbers(is, "from", self%sources(bounds(1):bounds(2)))
    end if
    other = add_list_to_several(self, [layer_from(is)], inputs)
  end function again_on_several

  !> Makes `node` an output of the network. By default the output has the name of its layer.
  recursive subroutine output(self, node, name)
    class(layer_graph), intent(inout) :: self
    type(layer_node), intent(in) :: node
    character(*), intent(in), optional :: name
    type(layer_node) :: unused
    type(description) :: is

    is = described("Output")
    call set_text(is, "name", name)
    unused = add_one(self, layer_from(is), node)
    self%has_output = .true.
  end subroutine output

  !> Gives the graph's layers, or reports that it has no output.
  recursive logical function has_layers(graph, layers, stat, errmsg)
    type(layer_graph), intent(in) :: graph
    type(neurtran_layer), allocatable, intent(out) :: layers(:)
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer :: i

    has_layers = graph%has_output
    if (.not. has_layers) call refuse("the graph has no output; choose one with its call output", stat, errmsg)
    allocate (layers(graph%count))
    do i = 1, graph%count
      layers(i) = layer_from(graph%layers(i)%is)
    end do
  end function has_layers

  elemental logical function owns(graph, node)
    type(layer_graph), intent(in) :: graph
    type(layer_node), intent(in) :: node

    owns = place_of(node) >= 1 .and. place_of(node) <= graph%count
    if (owns) owns = graph%layers(place_of(node))%stamp == stamp_of(node)
  end function owns

  recursive subroutine set_nodes(graph, is, name, nodes, places)
    type(layer_graph), intent(inout) :: graph
    type(description), intent(inout) :: is
    character(*), intent(in) :: name
    type(layer_node), intent(in) :: nodes(:)
    real(real64), intent(out), optional :: places(:)
    real(real64) :: found(size(nodes))
    integer :: i

    if (.not. all(owns(graph, nodes))) call complain(is, "a node belongs to another graph, or to none")
    do i = 1, size(nodes)
      found(i) = place_of(add_expression(graph, nodes(i))) - 1
    end do
    call set_numbers(is, name, found)
    if (present(places)) places = found
  end subroutine set_nodes

  recursive function appended(graph, is, call_inputs) result(node)
    type(layer_graph), intent(inout), target :: graph
    type(description), intent(in) :: is
    integer, intent(in) :: call_inputs(2)
    type(layer_node) :: node
    type(added_layer), allocatable :: longer(:)
    integer(int64) :: now

    if (.not. allocated(graph%layers)) allocate (graph%layers(8))
    if (graph%count == size(graph%layers)) then
      allocate (longer(2*graph%count))
      longer(:graph%count) = graph%layers
      call move_alloc(longer, graph%layers)
    end if
    graph%count = graph%count + 1
    ! A time and an address need no counter, which the host's threads would share.
    call system_clock(now)
    now = ieor(now, ishftc(int(transfer(c_loc(graph%count), 0_c_intptr_t), int64), 32))
    graph%layers(graph%count)%is = is
    graph%layers(graph%count)%stamp = now
    graph%layers(graph%count)%call_inputs = call_inputs
    node = node_at(graph%count, now, graph%layers(1)%stamp)
  end function appended

end module neurtran_graphs
