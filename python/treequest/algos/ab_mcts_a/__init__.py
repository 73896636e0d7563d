"""AB-MCTS-A and its priors."""
