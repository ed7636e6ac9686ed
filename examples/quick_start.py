"""Record a simulated network, and find its wiring from the recordings alone."""

from sktree import ChowLiuSpectralTree, LTITreeSimulator, edge_recovery_score

network = LTITreeSimulator(n_nodes=8, filters="delay", random_state=0)
frame = network.sample(4000, as_frame=True)

tree = ChowLiuSpectralTree().fit(frame)
print(tree.edge_table().to_string(float_format="{:.3g}".format))
print(f"\nShare of the true edges found: {edge_recovery_score(network.edges, tree.edges_):.0%}")
