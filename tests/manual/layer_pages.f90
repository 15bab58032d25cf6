!> The manual's fragments on layers and pooling.
program layer_pages
  use checks, only: check, wiggles
  use neurtran, only: add_layer, avgpool2d, deeponet, dense, edge_list, embedding, graph_scatter, gru, input, layer_graph, &
    layer_node, lstm, maxpool3d, message_passing, network, neurtran_array, neurtran_layer, node_graphs, node_input, onnx_pool, &
    parameter_layer, pool_backward, pool_forward, pool_output_shape
  implicit none(type, external)

  type(network) :: net

  call graphs()
  call expressions()
  call graph_networks()
  call operators()
  call sequences()
  call cells_and_edges()
  call pooling_alone()

contains

  subroutine graphs()
    type(layer_node) :: deep
    integer :: i
    include "graphs-1.f90"

    call check(all(net%output_names() == ["heating   ", "moistening"]), "there are two outputs")
    include "graphs-2.f90"
    call g%output(deep, "deep")
    call net%init(g)
    call check(net%parameter_count() == 9*16 + 17*8, "the layers are shared")
  end subroutine graphs

  subroutine expressions()
    type(layer_graph) :: g
    type(layer_node) :: point, u, nu, u_x

    block
      include "expressions-1.f90"
    end block
    call net%init(g)
    call check(net%parameter_count() == 3*20 + 21 + 1, "the viscosity trains too")
  end subroutine expressions

  subroutine graph_networks()
    type(layer_graph) :: g
    type(layer_node) :: atoms, bonds, owners, h
    real, target :: features(5, 4), energies(1, 2)
    integer, target :: pairs(2, 2), molecules(4)

    include "graph_networks-1.f90"
    call net%init(g)
    features = reshape(real([wiggles(10), wiggles(10)]), shape(features))
    pairs = reshape([1, 2, 3, 4], shape(pairs))
    molecules = [1, 1, 2, 2]
    call net%predict([neurtran_array(features), neurtran_array(pairs), neurtran_array(molecules)], [neurtran_array(energies)])
    call check(energies(1, 1) == energies(1, 2) .and. abs(energies(1, 1)) > 0, "equal molecules have equal energies")
  end subroutine graph_networks

  subroutine operators()
    type(layer_graph) :: g
    type(layer_node) :: branch, trunk

    include "operators-1.f90"
    call net%init(g)
    call check(all(net%output_shape() == [1]), "there is one value at a point")
  end subroutine operators

  subroutine sequences()
    integer, parameter :: steps = 4, n = 2
    integer :: ids(20), t
    real :: scores(5)

    ids = 1000
    include "sequences-1.f90"
    call check(all(abs(scores) > 0), "the last id is 1000")
    block
      include "sequences-2.f90"
      call check(all(abs(memory) > 0), "the state goes on")
    end block
  end subroutine sequences

  subroutine cells_and_edges()
    type(neurtran_layer) :: smooth
    real :: sst(16, 8, 1), coarse(2, 1, 1), again(2, 1, 1), smoothed(16, 8, 1), area(16, 8)
    logical :: sea(16, 8)

    sst = 0
    sst(1, :, 1) = 3
    include "pooling-1.f90"
    call pool_forward(smooth, sst, smoothed)
    call check(abs(smoothed(16, 4, 1) - 1) < 1e-6, "the first axis is periodic")
    area = 2
    sea = sst(:, :, 1) > 0
    call net%init([input(shape(sst)), avgpool2d(8, name="coarse")])
    include "pooling-2.f90"
    call net%predict(sst, again)
    call check(all(abs(coarse(:, 1, 1) - [3, -999]) < 1e-6) .and. all(again == coarse), "only the sea counts")
  end subroutine cells_and_edges

  subroutine pooling_alone()
    type(neurtran_layer) :: layer
    real :: x(6, 6, 4, 1, 1), dx(6, 6, 4, 1, 1), y(3, 3, 2, 1, 1), dy(3, 3, 2, 1, 1)
    integer :: extents(5), indices(3, 3, 2, 1, 1)

    x = reshape(real(wiggles(size(x))), shape(x))
    dy = 1
    include "pooling-3.f90"
    call check(all(pool_output_shape(layer, shape(x)) == [3, 2, 1, 1, 1]), "the texts are in ONNX's order")
    include "pooling-4.f90"
    call check(all(extents == shape(y)) .and. all(y <= maxval(x)) .and. maxval(y) == maxval(x) .and. sum(dx) == sum(dy), &
               "it pools both ways")
  end subroutine pooling_alone

end program layer_pages
