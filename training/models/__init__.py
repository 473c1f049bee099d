"""The three networks and the neighbour predictor, in torch. They know arrays, not sites."""
