!> A graph network learns the energies of clusters of Lennard-Jones atoms. It never sees a force, but the gradient of its
!> energy gives them, also in larger clusters than it has met.
program lennard_jones
  use, intrinsic :: iso_fortran_env, only: real64
  use neurtran, only: dense, edge_list, graph_gather, graph_scatter, layer_graph, layer_node, lbfgs, network, neurtran_copies, &
    node_graphs, node_input
  use neurtran_expressions, only: gradient, sum
  implicit none(type, external)

  type(layer_graph) :: g
  type(layer_node) :: atoms, pairs, owners, apart, bond, energy
  type(network) :: net
  type(neurtran_copies) :: inputs, targets, outputs
  real(real64), allocatable :: positions(:, :), energies(:), forces(:, :), found_energies(:), found_forces(:, :)
  integer, allocatable :: edges(:, :), clusters(:)
  real(real64) :: errors(2)
  integer :: step

  atoms = g%add(node_input(3, name="positions"))
  pairs = g%add(edge_list(name="edges"))
  owners = g%add(node_graphs(name="clusters"))
  apart = g%add(graph_gather("to"), [atoms, pairs]) - g%add(graph_gather("from"), [atoms, pairs])
  bond = g%add([dense(16, activation="silu"), dense(16, activation="silu"), dense(1)], 4/sum(apart**2) - 2)
  energy = g%add(graph_scatter("sum"), [g%add(graph_scatter("sum"), [bond, pairs]), owners])
  call g%output(energy, "energy")
  call g%output(-gradient(energy, atoms), "forces")
  call net%init(g, dtype=real64, seed=1)

  call draw_clusters(400, 2, 5)
  call targets%put("energy", energies)
  call net%compile("mse", lbfgs(change_tolerance=0))
  do step = 1, 120
    call net%train_step(inputs, targets)
  end do

  call draw_clusters(20, 6, 8)
  allocate (found_energies, source=0*energies)
  allocate (found_forces, source=0*forces)
  call outputs%put("energy", found_energies)
  call outputs%put("forces", found_forces)
  call net%predict(inputs, outputs)
  call outputs%get("energy", found_energies)
  call outputs%get("forces", found_forces)
  errors = [norm2(found_energies - energies)/norm2(energies), norm2(found_forces - forces)/norm2(forces)]
  print "(a, f5.3, a, f5.3, a)", "Relative errors: ", 100*errors(1), "% in the energies, ", 100*errors(2), "% in the forces"
  if (.not. all(errors <= 0.02)) error stop "Both should be within 2%"
  deallocate (positions, energies, forces, found_energies, found_forces, edges, clusters)

contains

  !> The atoms lie near the corners of a cube, and each pair of a cluster has one edge.
  subroutine draw_clusters(count, fewest, most)
    integer, intent(in) :: count, fewest, most
    real(real64) :: d(3), r2
    integer :: c, i, j, k

    clusters = [((c, i=1, fewest + mod(c, most - fewest + 1)), c=1, count)]
    edges = reshape([((i, j, i=findloc(clusters, clusters(j), dim=1), j - 1), j=1, size(clusters))], &
                    [2, sum([(j - findloc(clusters, clusters(j), dim=1), j=1, size(clusters))])])
    positions = reshape([((1.25_real64*ibits(i, k, 1) + 0.13_real64*sin(real(3*i + k + count, real64)**2), k=0, 2), &
                          i=1, size(clusters))], [3, size(clusters)])
    energies = [(0.0_real64, c=1, count)]
    forces = 0*positions
    do k = 1, size(edges, 2)
      i = edges(1, k)
      j = edges(2, k)
      d = positions(:, j) - positions(:, i)
      r2 = sum(d**2)
      energies(clusters(i)) = energies(clusters(i)) + 4*(1/r2**6 - 1/r2**3)
      forces(:, j) = forces(:, j) + 24*(2/r2**7 - 1/r2**4)*d
      forces(:, i) = forces(:, i) - 24*(2/r2**7 - 1/r2**4)*d
    end do
    call inputs%put("positions", positions)
    call inputs%put("edges", edges)
    call inputs%put("clusters", clusters)
  end subroutine draw_clusters

end program lennard_jones
