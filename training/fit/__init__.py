"""One file for each thing that a bundle holds."""
