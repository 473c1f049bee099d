"""Each model against its paper and its peers."""
