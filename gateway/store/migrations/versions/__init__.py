"""One file for each format after the first."""
