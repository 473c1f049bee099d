"""What happens to a recording before any model is fitted to it."""
