"""The gateway's share of a bundle: the A-GNN, the two GTNs, and what evidence starts from."""
