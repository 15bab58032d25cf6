!> Networks on graphs. A call takes the nodes of all its graphs in one array, and their edges in another.
module neurtran_graph_layers
  use neurtran_descriptions, only: description, set_scalar, set_text
  use neurtran_layers, only: description_of, input, layer_from, named, neurtran_layer, set_weights
  implicit none(type, external)
  private
  public :: node_input, edge_input, edge_list, node_graphs, graph_gather, graph_scatter
  public :: kipf_conv, duvenaud_conv, message_passing, graph_kernel

contains

  recursive function with_text(plain, attribute, text) result(layer)
    type(neurtran_layer), intent(in) :: plain
    character(*), intent(in) :: attribute
    character(*), intent(in), optional :: text
    type(neurtran_layer) :: layer
    type(description) :: is

    is = description_of(plain)
    call set_text(is, attribute, text)
    layer = layer_from(is)
  end function with_text

  !> An input with an entry of this shape for each node.
  recursive function node_input(shape, name) result(layer)
    class(*), intent(in) :: shape(..)
    character(*), intent(in), optional :: name
    type(neurtran_layer) :: layer

    layer = with_text(input(shape, name=name), "graph_part", "nodes")
  end function node_input

  !> An input with an entry of this shape for each edge.
  recursive function edge_input(shape, name) result(layer)
    class(*), intent(in) :: shape(..)
    character(*), intent(in), optional :: name
    type(neurtran_layer) :: layer

    layer = with_text(input(shape, name=name), "graph_part", "edges")
  end function edge_input

  !> The input of integers `(2, edges)`: the node that each edge comes from, and the one that it goes to.
  recursive function edge_list(name) result(layer)
    character(*), intent(in), optional :: name
    type(neurtran_layer) :: layer

    layer = with_text(named("Input", name), "graph_part", "edge_list")
  end function edge_list

  !> The input of integers `(nodes)`: the graph of each node. A network without it takes one graph.
  recursive function node_graphs(name) result(layer)
    character(*), intent(in), optional :: name
    type(neurtran_layer) :: layer

    layer = with_text(named("Input", name), "graph_part", "node_graphs")
  end function node_graphs

  !> With the `edge_list` as its second input, it gives each edge the entry of the node at its `end`, "from" (the default) or
  !> "to". With the `node_graphs`, it gives each node that of its graph.
  recursive function graph_gather(end, name) result(layer)
    character(*), intent(in), optional :: end, name
    type(neurtran_layer) :: layer

    layer = with_text(named("GraphGather", name), "end", end)
  end function graph_gather

  !> The other way: the "sum" (the default), "mean" or "max" of each graph's nodes, or of the edges whose `end`, by default
  !> "to", is a node.
  recursive function graph_scatter(aggregate, end, name) result(layer)
    character(*), intent(in), optional :: aggregate, end, name
    type(neurtran_layer) :: layer

    layer = with_text(with_text(named("GraphScatter", name), "aggregate", aggregate), "end", end)
  end function graph_scatter

  !> These take the nodes' features, the `edge_list`, and all but the first the edges' features.
  recursive function kipf_conv(features, activation, use_bias, init, bias_init, name) result(layer)
    class(*), intent(in) :: features
    class(*), intent(in), optional :: use_bias, init, bias_init
    character(*), intent(in), optional :: activation, name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = description_of(named("KipfConv", name))
    call set_weights(is, "out_features", features, activation, use_bias, init, bias_init)
    layer = layer_from(is)
  end function kipf_conv

  recursive function duvenaud_conv(features, max_degree, activation, use_bias, init, bias_init, name) result(layer)
    class(*), intent(in) :: features, max_degree
    class(*), intent(in), optional :: use_bias, init, bias_init
    character(*), intent(in), optional :: activation, name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = description_of(named("DuvenaudConv", name))
    call set_weights(is, "out_features", features, activation, use_bias, init, bias_init)
    call set_scalar(is, "max_degree", max_degree)
    layer = layer_from(is)
  end function duvenaud_conv

  recursive function message_passing(features, hidden, aggregate, activation, use_bias, init, bias_init, name) result(layer)
    class(*), intent(in) :: features
    class(*), intent(in), optional :: hidden, use_bias, init, bias_init
    character(*), intent(in), optional :: aggregate, activation, name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = description_of(named("MessagePassing", name))
    call set_weights(is, "out_features", features, activation, use_bias, init, bias_init)
    call set_scalar(is, "hidden_size", hidden)
    call set_text(is, "aggregate", aggregate)
    layer = layer_from(is)
  end function message_passing

  recursive function graph_kernel(features, hidden, aggregate, activation, use_bias, init, bias_init, name) result(layer)
    class(*), intent(in) :: features
    class(*), intent(in), optional :: hidden, use_bias, init, bias_init
    character(*), intent(in), optional :: aggregate, activation, name
    type(neurtran_layer) :: layer
    type(description) :: is

    is = description_of(named("GraphKernel", name))
    call set_weights(is, "out_features", features, activation, use_bias, init, bias_init)
    call set_scalar(is, "hidden_size", hidden)
    call set_text(is, "aggregate", aggregate)
    layer = layer_from(is)
  end function graph_kernel

end module neurtran_graph_layers
